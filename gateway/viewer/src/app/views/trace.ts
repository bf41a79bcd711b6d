// One trace: why it was slow, its waterfall, its threads, and the flame graph of the chosen span.
import { optionsOf } from "../../widgets/controls";
import { element, fill } from "../../widgets/dom";
import { type Lane, Lanes } from "../../widgets/lanes";
import { countText, nanosecondsText, quantityText } from "../../widgets/text";
import { Waterfall } from "../../widgets/waterfall";
import { ApiError, ask, type StoredLane, type StoredSpan, type Trace } from "../api";
import { explanation, isExplained, pageChangesFor } from "../explanation";
import { typeControl } from "../filter-bar";
import { typeForRequests } from "../filters";
import { code, noProfiles } from "../notices";
import { parseTraceId } from "../parsing";
import { PANEL_KEYS, ProfilePanel } from "../profile-panel";
import { AddressError, go, type Route, slide, traceAddress } from "../route";
import { pathOf, TraceIndex } from "../spans";
import { secondText } from "../time-range";
import type { View, Visit } from "../view";
import { SpanDetails } from "./span-details";
import { incompleteness, isRecent, noSamplesInSpan, spanNotStored, traceNotStored } from "./trace-notices";

const MOST_EXPLANATIONS = 3;
/** The panel's controls and the first rows of its graph. */
const PANEL_IN_SIGHT_PX = 240;

function traceIdOf(route: Route): string {
  const given = route.get("trace") ?? "";
  const id = parseTraceId(given);
  if (id) return id;
  throw new AddressError(`“${given}” is no trace ID. Give 32 hex digits, or a traceparent header.`, []);
}

/** The first request's, those of the longest that it waited for, and that of the request which is looked at. */
function explanations(index: TraceIndex, request: StoredSpan | undefined): HTMLElement[] {
  const [first, ...others] = index.criticalRequests;
  const longest = others.toSorted((a, b) => b.duration_ns - a.duration_ns).slice(0, MOST_EXPLANATIONS - 1);
  const requests = [...new Set([first, ...longest, request])].filter((one) => one !== undefined);
  return requests.filter(isExplained).map((one) => explanation(one, one !== index.trace.spans[0]));
}

function laneOf({ name, id, pool, holder, runs }: StoredLane): Lane {
  return {
    name: name || `#${id}`,
    pool,
    isHolder: holder,
    runs: runs.map(({ offset_ns, duration_ns, state, method, callee, own, trace, span }) => ({
      from: offset_ns / 1e3,
      to: (offset_ns + duration_ns) / 1e3,
      state,
      method,
      callee,
      isOwn: own,
      href: trace && !own ? traceAddress(trace, span) : "",
    })),
  };
}

export class TraceView implements View {
  readonly keys = ["trace", "span", ...PANEL_KEYS];
  private readonly heading = element("div", { class: "toolbar heading" });
  private readonly warnings = element("div");
  private readonly explanations = element("div");
  private readonly spanName = element("h2");
  private readonly total = element("output", { class: "total" });
  private readonly types = typeControl();
  private readonly details = new SpanDetails();
  private readonly lanes = new Lanes();
  private readonly panel = new ProfilePanel(() => (this.span ? pageChangesFor(this.span) : {}));
  readonly root = element("div", { class: "trace" }, this.heading, this.warnings, this.explanations);
  private readonly waterfall = new Waterfall(this.root, {
    onChoose: (span) => {
      this.clicked = span;
      go({ span });
    },
    onMove: (span) => slide({ span }),
    onZoom: (window) => this.lanes.setWindow(window),
  });
  private index: TraceIndex | null = null;
  private span: StoredSpan | undefined;
  private lanesOf = "";
  private clicked = "";

  constructor() {
    this.panel.heading.append(this.spanName, this.types.root, this.total);
    this.panel.extras.append(this.details.root);
    this.root.append(this.lanes.root, this.panel.root);
  }

  async show(visit: Visit): Promise<void> {
    const { route, signal } = visit;
    const id = traceIdOf(route);
    const [trace, { services }] = await Promise.all([
      ask("trace", { trace: id }, signal),
      ask("services", {}, signal),
    ]);
    if (!trace.spans.length) throw traceNotStored(route, id);

    const arriving = !this.root.isConnected;
    visit.reveal(trace.spans[0].name);
    const index = this.index?.trace === trace ? this.index : this.showTrace(trace);
    const span = route.get("span") ? index.get(route.get("span")?.toLowerCase() ?? "") : trace.spans[0];
    const request = span && index.requestOf(span);
    const warnings = [...incompleteness(index), ...(span ? [] : [spanNotStored(route)])];
    if (warnings.length && isRecent(trace)) visit.poll();
    fill(this.warnings, ...warnings);
    fill(this.explanations, ...explanations(index, request));
    this.waterfall.showPath(pathOf(request ?? trace.spans[0]));
    this.waterfall.select(span?.span ?? "");
    if (arriving) this.waterfall.focus();
    if (span?.span !== this.span?.span) this.panel.forgetZoom();
    this.span = span;
    this.panel.root.hidden = !span;
    if (request?.span !== this.lanesOf) this.lanes.root.hidden = true;
    if (!span || !request) return;
    const types = services.find(({ name }) => name === span.service)?.types ?? [];
    await Promise.all([this.showSpan(visit, index, span, types), this.showLanes(visit, index, request)]);
    if (this.clicked === span.span) this.bringPanelIntoSight();
    this.clicked = "";
  }

  /** On a low screen, a click on a span would otherwise seem to do nothing. */
  private bringPanelIntoSight(): void {
    const lacking = this.panel.root.getBoundingClientRect().top + PANEL_IN_SIGHT_PX - innerHeight;
    if (lacking > 0) scrollBy(0, lacking);
  }

  private showTrace(trace: Trace): TraceIndex {
    const { spans, duration_ns, start_us, truncated } = trace;
    if (trace.trace !== this.index?.trace.trace) this.panel.clear();
    this.index = new TraceIndex(trace);
    const count = `${truncated ? "only the first " : ""}${countText(spans.length, "span")}`;
    const summary = `${nanosecondsText(duration_ns)} · ${count} · ${secondText(start_us)} UTC · `;
    fill(
      this.heading,
      element("h1", { title: spans[0].name }, spans[0].name),
      element("span", { class: "note" }, summary, code(trace.trace)),
    );
    this.waterfall.show(trace.trace, this.index.waterfallSpans());
    return this.index;
  }

  private async showSpan(
    { route, signal }: Visit,
    index: TraceIndex,
    span: StoredSpan,
    types: string[],
  ): Promise<void> {
    const type = route.get("type") ?? typeForRequests(types);
    this.spanName.textContent = this.spanName.title = span.name;
    this.details.show(index.trace, span);
    this.types.show(optionsOf(types), type ?? "");
    this.total.value = "";
    if (!type || !types.length) return this.panel.clear(noProfiles(span.service).element());

    const selection = { service: span.service, type, trace: index.trace.trace, span: span.span };
    const flame = await this.panel.load(ask("flame", selection, signal));
    if (!flame) return;
    if (!Number(flame.total)) return this.panel.showEmpty(noSamplesInSpan(index, span, type));
    this.total.value = `${quantityText(Number(flame.total), flame.unit)} sampled`;
    this.panel.showProfile(flame, selection);
  }

  private async showLanes({ signal }: Visit, { trace }: TraceIndex, request: StoredSpan): Promise<void> {
    try {
      const { threads, truncated } = await ask("lanes", { trace: trace.trace, span: request.span }, signal);
      const some = truncated ? " There are too many to show them all." : "";
      this.lanes.show(threads.map(laneOf), `During ${request.name} in ${request.service}.${some}`);
      this.lanes.root.hidden = !threads.length;
    } catch (failure) {
      if (!(failure instanceof ApiError)) throw failure;
      this.lanes.show([], `They cannot be shown: ${failure.message}`);
      this.lanes.root.hidden = false;
    }
    this.lanesOf = request.span;
  }
}
