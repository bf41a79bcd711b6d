// The first view: services, a service's endpoints, an endpoint's slowest traces, and the slowest one's waterfall.
import { element } from "../../widgets/dom";
import { type Column, meter, Table } from "../../widgets/table";
import { countText, nanosecondsText, quantityText } from "../../widgets/text";
import { Waterfall } from "../../widgets/waterfall";
import { ask, type Endpoint, pprofAddress, type Service, type SlowRequest, type Trace } from "../api";
import { pprofLink } from "../flame-panel";
import { code, emptyState, link, paragraph, statusLink } from "../notices";
import { Route } from "../route";
import { typeForRequests } from "../sample-filter";
import { spansOf } from "../spans";
import { rangeText, secondText, WIDEST_RANGE } from "../time-range";
import type { Scope, View, Visit } from "../view";

const section = (title: string, ...content: Node[]): HTMLElement =>
  element("section", {}, element("h2", {}, title), ...content);

function figure<Row>(
  title: string,
  width: number,
  value: (row: Row) => number,
  text: (value: number) => Node | string,
): Column<Row> {
  return { title, width: `${width}px`, numeric: true, order: value, cell: (row) => text(value(row)) };
}

const plainCount = (count: number): string => quantityText(count, "count");
const failures = (count: number): Node | string =>
  count ? element("span", { class: "bad" }, plainCount(count)) : "–";

function noRequests(route: Route, { service, range }: Scope): HTMLElement {
  return emptyState(
    "No requests in this time range",
    paragraph(
      `${service.name} has no spans from ${rangeText(range)}. `,
      link(route.with(WIDEST_RANGE), "Look at all that is stored"),
      ".",
    ),
    paragraph(
      "Spans come from the OpenTelemetry agent, some 20 seconds after a request. Point ",
      code("OTEL_EXPORTER_OTLP_ENDPOINT"),
      " at this gateway; the ",
      statusLink(),
      " tells what arrives.",
    ),
    service.types.length ? paragraph(link(route.to("profile"), "Its flame graphs"), " need no spans.") : "",
  );
}

export class RequestsView implements View {
  private slowestEndpoint = 1;
  private slowestRequest = 1;
  private readonly services = new Table<Service>("Services", [
    {
      title: "Name",
      cell: ({ name }) => link(new Route().with({ service: name, endpoint: null }), name),
    },
    { title: "JVMs", width: "52px", numeric: true, cell: ({ jvms }) => plainCount(jvms) },
  ]);
  private readonly endpoints = new Table<Endpoint>(
    "Endpoints",
    [
      {
        title: "Name",
        order: ({ name }) => name,
        cell: ({ name }) => link(new Route().with({ endpoint: name }), name),
      },
      figure("Requests", 80, (row) => row.requests, plainCount),
      figure("Failed", 60, (row) => row.failed, failures),
      figure("Median", 74, (row) => row.p50_ns, nanosecondsText),
      figure("p90", 74, (row) => row.p90_ns, nanosecondsText),
      figure(
        "p99",
        110,
        (row) => row.p99_ns,
        (time) => meter(nanosecondsText(time), time / this.slowestEndpoint),
      ),
    ],
    5,
  );
  private readonly traces = new Table<SlowRequest>(
    "Slowest traces",
    [
      {
        title: "Trace",
        cell: ({ trace, span, failed }) =>
          link(
            new Route().to("trace", { trace, span }),
            element("code", { class: failed ? "bad" : "" }, failed ? `✕ ${trace}` : trace),
          ),
      },
      figure(
        "Start, UTC",
        124,
        (row) => row.start_us,
        (time) => secondText(time).slice(5),
      ),
      figure(
        "Duration",
        110,
        (row) => row.duration_ns,
        (time) => meter(nanosecondsText(time), time / this.slowestRequest),
      ),
    ],
    2,
  );
  private readonly endpointSection = section("Endpoints, by latency", this.endpoints.root);
  private readonly traceSection = section("Slowest traces", this.traces.root);
  private readonly empty = element("div", { class: "no-requests" });
  private readonly title = element("h2");
  private readonly next = element("div", { class: "toolbar next" });
  private readonly preview = element("section", { class: "preview" });
  private readonly waterfall = new Waterfall(this.preview, ({ id }) => this.open(id), false);
  private trace: Trace | null = null;
  readonly root = element("div", { class: "requests" }, section("Services", this.services.root));

  constructor() {
    this.waterfall.toolbar.prepend(
      element(
        "div",
        { class: "heading" },
        this.title,
        element("span", { class: "note" }, "Click a span for its flame graph."),
      ),
    );
    this.preview.append(this.next);
    this.root.append(this.endpointSection, this.traceSection, this.empty, this.preview);
  }

  async show(visit: Visit): Promise<void> {
    const { route, signal } = visit;
    const scope = await visit.scope();
    const query = { service: scope.service.name, ...scope.range };
    const { endpoints } = await ask("endpoints", query, signal);
    const endpoint = endpoints.find(({ name }) => name === route.get("endpoint")) ?? endpoints.at(0);
    const { traces } = endpoint
      ? await ask("traces", { ...query, endpoint: endpoint.name }, signal)
      : { traces: [] };

    if (!this.root.isConnected || !traces.length) this.preview.hidden = true;
    visit.reveal(scope.service.name);
    this.slowestEndpoint = endpoints[0]?.p99_ns;
    this.slowestRequest = traces[0]?.duration_ns;
    this.services.show(scope.services, (row) => row === scope.service);
    this.endpoints.show(endpoints, (row) => row === endpoint);
    this.traces.show(traces, (row) => row === traces[0]);
    this.endpointSection.hidden = this.traceSection.hidden = !endpoint;
    this.empty.hidden = Boolean(endpoint);
    if (!endpoint) {
      const notice = noRequests(route, scope);
      if (!notice.isEqualNode(this.empty.firstChild)) this.empty.replaceChildren(notice);
      visit.poll();
    } else if (traces.length) {
      this.showPreview(route, scope, endpoint, await ask("trace", { trace: traces[0].trace }, signal));
    }
  }

  private showPreview(
    route: Route,
    { service, range }: Scope,
    { name, requests }: Endpoint,
    trace: Trace,
  ): void {
    this.preview.hidden = false;
    if (trace !== this.trace) this.waterfall.show(spansOf(trace));
    this.trace = trace;
    this.title.textContent = this.title.title = `The slowest ${name}`;
    const chosen = { service: service.name, endpoint: name };
    const type = typeForRequests(service.types);
    const href = pprofAddress({ ...chosen, ...range, type });
    const action = (view: string, label: string): HTMLElement =>
      element("a", { class: "button", href: route.to(view, { ...chosen, type }) }, label);
    this.next.hidden = !type;
    this.next.replaceChildren(
      element("span", { class: "note" }, `Of its ${countText(requests, "request")} together:`),
      action("profile", "Flame graph"),
      action("compare", "Slow against typical"),
      trace.spans.some(({ split }) => split) ? Object.assign(pprofLink(), { href }) : "",
    );
  }

  private open(span: string): void {
    location.hash = new Route().to("trace", { trace: this.trace?.trace ?? null, span });
  }
}
