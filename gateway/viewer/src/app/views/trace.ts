// One trace: its waterfall, and the flame graph of the chosen span.
import { element } from "../../widgets/dom";
import { countText, nanosecondsText, quantityText } from "../../widgets/text";
import { Waterfall } from "../../widgets/waterfall";
import { ask, type StoredSpan, type Trace } from "../api";
import { optionsOf } from "../controls";
import { FlamePanel } from "../flame-panel";
import { code, emptyState, link, Notice, noProfiles, paragraph, statusLink } from "../notices";
import { go, type Route } from "../route";
import { typeControl, typeForRequests } from "../sample-filter";
import { spansOf } from "../spans";
import { secondText } from "../time-range";
import type { View, Visit } from "../view";

/** A chunk's length and the default `wait` of correlate, twice over. */
const SAMPLES_DUE_MS = 60_000;

const terms = (pairs: [string, string][]): HTMLElement =>
  element("dl", {}, ...pairs.flatMap(([key, value]) => [element("dt", {}, key), element("dd", {}, value)]));

function facts({ span, service, instance, kind, attributes, events, abridged }: StoredSpan): HTMLElement[] {
  const pairs = Object.entries(attributes);
  const own = Object.entries({ Span: span, Service: service, Instance: instance, Kind: kind });
  const counts = `${countText(pairs.length, "attribute")}, ${countText(events.length, "event")}`;
  return [
    element("summary", {}, abridged ? `${counts}; the trace is too large to show the others` : counts),
    terms([...own.filter(([, value]) => value), ...pairs]),
    ...events.flatMap((event) => [
      element("h3", {}, `${event.name}, at ${nanosecondsText(event.offset_ns)}`),
      terms(Object.entries(event.attributes)),
    ]),
  ];
}

/** A chunk waits for all of its requests, so the first of them are stored before it. */
function mayAwaitSamples({ start_us, duration_ns }: Trace): boolean {
  return Date.now() - (start_us / 1e3 + duration_ns / 1e6) < SAMPLES_DUE_MS;
}

/** Three of the agent's wall intervals. */
const MISSABLE_NS = 60e6;

function whyNoSamples({ split, duration_ns }: StoredSpan): HTMLElement {
  if (split && (split.cpu_ns || split.lock_ns || split.wait_ns))
    return paragraph("It has samples of another kind. Choose another profile type.");
  if (duration_ns <= MISSABLE_NS)
    return paragraph("A span this short can fall between two samples. Choose a longer span.");
  return paragraph("No sample carries its ID. The ", statusLink(), " says why, for each JVM.");
}

function noSamples(trace: Trace, span: StoredSpan, type: string): HTMLElement {
  return emptyState(
    `No ${type} samples in this span`,
    mayAwaitSamples(trace)
      ? paragraph("This request is so recent that they may still be on their way. Press Refresh in a moment.")
      : "",
    whyNoSamples(span),
  );
}

function notStored(route: Route): Notice {
  return new Notice(
    "This trace is not in the store",
    true,
    paragraph(
      code(route.get("trace") ?? ""),
      " may still be on its way: spans wait for their samples, some 20 seconds. This page shows it when it comes.",
    ),
    paragraph(
      "Otherwise it was not sampled, or has expired. ",
      link(route.to("requests"), "See the slowest traces"),
      ".",
    ),
  );
}

export class TraceView implements View {
  private readonly heading = element("div", { class: "heading" });
  private readonly spanName = element("h2");
  private readonly total = element("output", { class: "total" });
  private readonly types = typeControl();
  private readonly facts = element("details", { class: "facts" });
  private readonly panel = new FlamePanel("total");
  readonly root = element("div");
  private readonly waterfall = new Waterfall(this.root, ({ id }) => go({ span: id }), true);
  private trace: Trace | null = null;
  private span: StoredSpan | null = null;

  constructor() {
    this.waterfall.toolbar.prepend(this.heading);
    this.panel.heading.append(this.spanName, this.types.root, this.total);
    this.panel.extras.append(this.facts);
    this.root.append(this.panel.root);
  }

  async show(visit: Visit): Promise<void> {
    const { route, signal } = visit;
    const [trace, { services }] = await Promise.all([
      ask("trace", { trace: route.get("trace") }, signal),
      ask("services", {}, signal),
    ]);
    if (!trace.spans.length) throw notStored(route);
    const span = trace.spans.find((known) => known.span === route.get("span")) ?? trace.spans[0];
    const types = services.find(({ name }) => name === span.service)?.types ?? [];
    const type = types.find((known) => known === route.get("type")) ?? typeForRequests(types);
    const selection = { service: span.service, type, trace: trace.trace, span: span.span };

    const arriving = !this.root.isConnected;
    visit.reveal(trace.spans[0].name);
    if (trace !== this.trace) this.showTrace(trace);
    if (span !== this.span) this.showSpan(span);
    this.waterfall.select(span.span);
    if (arriving) this.waterfall.focus();
    this.types.show(optionsOf(types), type ?? "");
    this.total.value = "";
    if (!type) return this.panel.showEmpty(noProfiles(span.service).element());

    const flame = await this.panel.load(ask("flame", selection, signal));
    if (!flame) return;
    if (!Number(flame.total)) return this.panel.showEmpty(noSamples(trace, span, type));
    this.total.value = `${quantityText(Number(flame.total), flame.unit)} sampled`;
    this.panel.show(flame, selection);
  }

  private showTrace(trace: Trace): void {
    this.trace = trace;
    const { spans, duration_ns, start_us, truncated } = trace;
    const count = `${truncated ? "only the first " : ""}${countText(spans.length, "span")}`;
    const summary = `${nanosecondsText(duration_ns)} · ${count} · ${secondText(start_us)} UTC · `;
    this.heading.replaceChildren(
      element("h1", { title: spans[0].name }, spans[0].name),
      element("span", { class: "note" }, summary, code(trace.trace)),
    );
    this.waterfall.show(spansOf(trace));
    this.panel.showEmpty();
  }

  private showSpan(span: StoredSpan): void {
    this.span = span;
    this.spanName.textContent = this.spanName.title = span.name;
    this.facts.replaceChildren(...facts(span));
    this.panel.forgetZoom();
  }
}
