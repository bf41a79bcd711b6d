// One request under the lists: why it was slow, and its own part of its trace.
import { element, fill, link } from "../../widgets/dom";
import { Waterfall } from "../../widgets/waterfall";
import { ApiError, ask, type ListedRequest, pprofAddress, type StoredSpan } from "../api";
import { explanation, isExplained } from "../explanation";
import { type Filters, typeForRequests } from "../filters";
import { paragraph } from "../notices";
import { pprofLink } from "../profile-panel";
import { type Route, traceAddress } from "../route";
import { pathOf, TraceIndex } from "../spans";
import type { Scope, Visit } from "../view";

function callerNote(index: TraceIndex, request: StoredSpan): HTMLElement[] {
  const parent = index.get(request.parent);
  if (!parent) return [];
  const { service, name } = index.requestOf(parent);
  const whole = link(traceAddress(index.trace.trace, request.span), "Open the whole trace");
  return [element("p", { class: "note" }, `It was called by ${name} of ${service}. `, whole, ".")];
}

export class RequestPreview {
  private readonly title = element("h2");
  private readonly notes = element("div");
  private readonly spans = element("div");
  private readonly next = element("div", { class: "toolbar next" });
  private readonly waterfall = new Waterfall(this.spans, {
    onChoose: (span) => location.assign(traceAddress(this.index?.trace.trace ?? null, span)),
  });
  readonly root = element(
    "section",
    { class: "preview" },
    element("div", { class: "toolbar heading" }, this.title),
    this.notes,
    this.spans,
    this.next,
  );
  private index: TraceIndex | null = null;

  constructor() {
    this.waterfall.toolbar.prepend(element("span", { class: "note" }, "Click a span for its flame graph."));
  }

  async show({ route, signal }: Visit, scope: Scope, filters: Filters, listed: ListedRequest): Promise<void> {
    const trace = await ask("trace", { trace: listed.trace }, signal).catch((failure) => {
      if (failure instanceof ApiError) return failure;
      throw failure;
    });
    this.root.hidden = false;
    this.title.textContent = this.title.title = `The slowest ${listed.name}`;
    this.showWaysOn(route, scope, filters, listed.name);
    this.index = trace instanceof ApiError ? null : new TraceIndex(trace);
    const request = this.index?.get(listed.span);
    this.spans.hidden = !request;
    if (!this.index || !request) {
      const reason =
        trace instanceof ApiError ? trace.message : "its span is not among those that can be shown";
      return fill(this.notes, paragraph(`It cannot be shown: ${reason}.`));
    }
    const explained = isExplained(request) ? [explanation(request, false)] : [];
    fill(this.notes, ...explained, ...callerNote(this.index, request));
    this.waterfall.show(request.span, this.index.waterfallSpans(request));
    this.waterfall.showPath(pathOf(request));
  }

  private showWaysOn(route: Route, { service, window }: Scope, filters: Filters, endpoint: string): void {
    const type = typeForRequests(service.types);
    const chosen = { service: service.name, endpoint, type };
    const href = pprofAddress({ ...filters.query(), ...chosen, ...window });
    const action = (view: string, label: string, mode: string | null): HTMLElement =>
      element("a", { class: "button", href: route.to(view, { ...chosen, mode }) }, label);
    this.next.hidden = !type;
    this.next.replaceChildren(
      element("span", { class: "note" }, "Of this endpoint's requests together:"),
      action("profile", "Flame graph", null),
      action("compare", "Slow against typical", "slow"),
      Object.assign(pprofLink(), { href }),
    );
  }
}
