// Finds requests: their latency over time, the endpoints, the slowest traces, and the slowest one's waterfall.
import { causeBadge } from "../../widgets/causes";
import { button, element, fill, link } from "../../widgets/dom";
import { type LatencyBox, LatencyMap } from "../../widgets/latency-map";
import { meter, numberColumn, Table } from "../../widgets/table";
import { countText, nanosecondsText, quantityText } from "../../widgets/text";
import { type Emptiness, waysOn } from "../advice";
import { ApiError, ask, type Endpoint, type ListedRequest, type Query } from "../api";
import { FilterBar } from "../filter-bar";
import { durationOf, Filters, loadChoices, onlyOfRequests, servedFirst } from "../filters";
import { code, emptyState, paragraph, statusLink } from "../notices";
import { durationParameter } from "../parsing";
import { causeColumn, requestColumn, startColumn } from "../request-columns";
import { go, Route, rangeParameters, slide } from "../route";
import { rangeText } from "../time-range";
import type { Scope, View, Visit } from "../view";
import { RequestPreview } from "./request-preview";

/** The last is the most that the API gives at once. */
const LIMITS = ["50", "200", "1000"];
const MOST_CAUSES = 2;
const LATENCY_COLUMNS = 120;

const plainCount = (count: number): string => quantityText(count, "count");

function failures(count: number, { name }: Endpoint): Node | string {
  const href = new Route().with({ endpoint: name, failed: "true", limit: null });
  return count
    ? element("a", { href, class: "bad", title: "List the failed requests" }, plainCount(count))
    : "–";
}

function commonestCauses({ name, requests }: Endpoint, causes: Record<string, number> = {}): Node | string {
  const commonest = Object.entries(causes).sort(([, a], [, b]) => b - a);
  const links = commonest.slice(0, MOST_CAUSES).map(([cause, count]) => {
    const share = `${Math.max(1, Math.round((100 * count) / requests))}%`;
    return link(new Route().with({ endpoint: name, cause, limit: null }), causeBadge(cause, share));
  });
  return links.length ? element("span", { class: "causes" }, ...links) : "–";
}

function noRequests(emptiness: Emptiness): HTMLElement {
  const { route, scope, filters } = emptiness;
  const { service, window } = scope;
  if (service.has_spans) {
    const which = filters.applied.length ? "no request that passes the filters" : "no requests";
    const fact = paragraph(`${service.name} has ${which} from ${rangeText(window)}.`);
    return emptyState(
      `No requests of ${route.get("endpoint") ?? service.name} here`,
      fact,
      ...waysOn(emptiness),
    );
  }
  return emptyState(
    `${service.name} has sent no spans`,
    paragraph(
      "Spans come from the OpenTelemetry agent, some 20 seconds after a request. Point ",
      code("OTEL_EXPORTER_OTLP_ENDPOINT"),
      " at this gateway; the ",
      statusLink(),
      " tells what arrives. For a recording, give ",
      code("profgate view"),
      " its spans with ",
      code("--spans"),
      ".",
    ),
    service.types.length ? paragraph(link(route.to("profile"), "Its flame graphs"), " need no spans.") : "",
  );
}

function selectBox({ range, leastNs, belowNs }: LatencyBox): void {
  const [slower_than, faster_than] = [leastNs, belowNs].map((ns) => (ns ? durationParameter(ns) : null));
  go({ ...rangeParameters(range, "selected."), slower_than, faster_than, limit: null });
}

export class RequestsView implements View {
  readonly keys = ["limit"];
  private slowestEndpoint = 1;
  private slowestRequest = 1;
  private causeCell: (endpoint: Endpoint) => Node | string = () => "";
  private readonly bar = new FilterBar();
  private readonly latency = new LatencyMap(selectBox);
  private readonly endpoints = new Table<Endpoint>("Endpoints", [
    {
      title: "Name",
      order: ({ name }) => name,
      cell: ({ name, served }) =>
        link(
          new Route().with({ endpoint: name, limit: null }),
          name,
          served ? "" : element("small", { class: "note", title: "It answers no caller." }, " internal"),
        ),
    },
    numberColumn("Requests", 74, (row) => row.requests, plainCount),
    numberColumn("Failed", 54, (row) => row.failed, failures),
    numberColumn("Median", 68, (row) => row.p50_ns, nanosecondsText),
    numberColumn("p90", 68, (row) => row.p90_ns, nanosecondsText),
    numberColumn(
      "p99",
      78,
      (row) => row.p99_ns,
      (time) => meter(nanosecondsText(time), time / this.slowestEndpoint),
    ),
    { title: "Commonest causes", px: 236, cell: (endpoint) => this.causeCell(endpoint) },
  ]);
  private readonly traces = new Table<ListedRequest>(
    "Slowest traces",
    [
      requestColumn,
      numberColumn(
        "Duration",
        80,
        (row) => row.duration_ns,
        (time) => meter(nanosecondsText(time), time / this.slowestRequest),
      ),
      causeColumn,
      startColumn,
    ],
    1,
    Infinity,
  );
  private readonly listed = element("output", { class: "note listed" });
  private readonly more = element("span");
  private readonly empty = element("div");
  private readonly endpointSection = element(
    "section",
    {},
    element("div", { class: "toolbar" }, element("h2", {}, "Endpoints, by latency")),
    this.endpoints.root,
  );
  private readonly traceSection = element(
    "section",
    {},
    element("div", { class: "toolbar" }, element("h2", {}, "Slowest traces"), this.listed, this.more),
    this.traces.root,
  );
  private readonly preview = new RequestPreview();
  readonly root = element(
    "div",
    { class: "requests" },
    this.bar.root,
    this.latency.root,
    element("div", { class: "lists" }, this.endpointSection, this.traceSection),
    this.empty,
    this.preview.root,
  );

  async show(visit: Visit): Promise<void> {
    const { route, signal } = visit;
    const scope = await visit.scope();
    const choices = await loadChoices(visit, scope);
    const filters = new Filters(route, onlyOfRequests(choices.labels));
    const limit = route.oneOf("limit", LIMITS) ?? LIMITS[0];
    const where = { service: scope.service.name, ...scope.window };
    const ofAllEndpoints = { ...where, ...filters.query(({ key }) => key !== "endpoint") };
    const [{ endpoints }, { traces }] = await Promise.all([
      ask("endpoints", ofAllEndpoints, signal),
      ask("traces", { ...where, ...filters.query(), limit }, signal),
    ]);

    if (!this.root.isConnected || !traces.length) this.preview.root.hidden = true;
    visit.reveal(`Requests of ${scope.service.name}`);
    this.bar.show({ visit, scope, choices, filters });
    this.bar.root.hidden = this.latency.root.hidden = !scope.service.has_spans;
    const chosen = endpoints.filter(({ name }) => name === (route.get("endpoint") ?? name));
    const first = this.showTraces(traces, chosen, limit);
    fill(this.empty, ...(first ? [] : [noRequests({ route, scope, filters })]));
    if (!first) visit.poll();
    await Promise.all([
      this.showEndpoints(visit, endpoints, ofAllEndpoints),
      this.showLatency(visit, scope, filters),
      first && this.preview.show(visit, scope, filters, first),
    ]);
  }

  /** Their causes take longer to count, and follow. */
  private async showEndpoints({ route, signal }: Visit, endpoints: Endpoint[], query: Query): Promise<void> {
    const rows = servedFirst(endpoints);
    const draw = (causeCell: typeof this.causeCell): void => {
      this.causeCell = causeCell;
      this.endpoints.show(rows, ({ name }) => name === route.get("endpoint"));
    };
    this.slowestEndpoint = rows[0]?.p99_ns;
    this.endpointSection.hidden = !rows.length;
    draw(() => "…");
    try {
      const counted = (await ask("causes", query, signal)).endpoints;
      const causes = new Map(counted.map(({ name, causes }) => [name, causes]));
      draw((endpoint) => commonestCauses(endpoint, causes.get(endpoint.name)));
    } catch (failure) {
      if (!(failure instanceof ApiError)) throw failure;
      draw(() => `Not counted: ${failure.message}`);
    }
  }

  /** Gives the slowest that it lists. */
  private showTraces(
    traces: ListedRequest[],
    endpoints: Endpoint[],
    limit: string,
  ): ListedRequest | undefined {
    const internal = new Set(endpoints.filter(({ served }) => !served).map(({ name }) => name));
    const served = traces.filter(({ name }) => !internal.has(name));
    const rows = served.length ? served : traces;
    const total = endpoints.reduce((sum, { requests }) => sum + requests, 0);
    const leftOut = traces.length - rows.length;
    this.slowestRequest = rows[0]?.duration_ns;
    this.traces.show(rows, (row) => row === rows[0]);
    this.traceSection.hidden = !rows.length;
    this.listed.value =
      `${plainCount(rows.length)} of ${countText(total, "request")}` +
      (leftOut ? `, without ${plainCount(leftOut)} internal` : "");
    this.more.replaceChildren(
      traces.length === Number(limit) && total > traces.length ? moreButton(traces, limit) : "",
    );
    return rows[0];
  }

  /** It has all times and durations, since it is where those are chosen. */
  private async showLatency({ signal }: Visit, scope: Scope, filters: Filters): Promise<void> {
    const query: Query = {
      service: scope.service.name,
      ...scope.range,
      ...filters.query(({ key }) => !key.endsWith("_than")),
      points: LATENCY_COLUMNS,
    };
    const [leastNs, belowNs] = ["slower_than", "faster_than"].map((wanted) => {
      const filter = filters.list.find(({ key }) => key === wanted);
      return filter ? durationOf(filter) * 1e3 : null;
    });
    try {
      const { bounds_ns, cells } = await ask("latency", query, signal);
      const latencies = { range: scope.range, columns: LATENCY_COLUMNS, bounds: bounds_ns, cells };
      this.latency.show(latencies, { range: scope.selected, leastNs, belowNs });
    } catch (failure) {
      if (!(failure instanceof ApiError)) throw failure;
      this.latency.showFailure(failure.message);
    }
  }
}

function moreButton(traces: ListedRequest[], limit: string): HTMLElement {
  const next = LIMITS[LIMITS.indexOf(limit) + 1];
  if (next) return button("List more", () => slide({ limit: next }));
  // Requests as slow as the last may follow it, so they are listed again, unless that would be all of these.
  const lastNs = traces[traces.length - 1].duration_ns;
  const belowNs = traces[0].duration_ns > lastNs ? lastNs + 1 : lastNs;
  return button("List the faster ones", () => go({ faster_than: durationParameter(belowNs) }));
}
