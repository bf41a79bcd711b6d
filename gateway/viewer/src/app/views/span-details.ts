// What is known of one span besides its samples: its error, the other party, its attributes and its resource.
import { element, fill } from "../../widgets/dom";
import { countText, nanosecondsText } from "../../widgets/text";
import type { StoredSpan, Trace } from "../api";
import { otherParty } from "../explanation";

/** These say at a glance what served the span. */
const PLACE_WORDS = Object.entries({
  "service.version": "version",
  "host.name": "on",
  "k8s.pod.name": "in pod",
});

const terms = (pairs: [string, string][]): HTMLElement =>
  element("dl", {}, ...pairs.flatMap(([key, value]) => [element("dt", {}, key), element("dd", {}, value)]));

/** Many instrumentations leave the status's message empty, and tell of the exception in an event. */
function errorText({ error, events, attributes }: StoredSpan): string {
  const thrown = events.findLast(({ name }) => name === "exception")?.attributes ?? {};
  const exception = [thrown["exception.type"], thrown["exception.message"]].filter(Boolean).join(": ");
  return [error, exception].filter(Boolean).join("\n") || attributes["error.type"] || "It gives no message.";
}

export class SpanDetails {
  private readonly lead = element("div", { class: "span-lead" });
  private readonly facts = element("details", { class: "facts" });
  readonly root = element("div", {}, this.lead, this.facts);

  show({ resources }: Trace, span: StoredSpan): void {
    const { attributes, events, abridged } = span;
    const resource = resources[span.resource] ?? {};
    const known = PLACE_WORDS.filter(([key]) => resource[key]);
    const place = [span.service, ...known.map(([key, word]) => `${word} ${resource[key]}`)].join(", ");
    const party = attributes["profgate.wait"] ? otherParty(span) : [];
    fill(
      this.lead,
      ...(span.failed
        ? [element("p", { class: "bad error" }, element("b", {}, "Failed: "), errorText(span))]
        : []),
      ...(party.length ? [element("div", { class: "toolbar" }, ...party)] : []),
      element("p", { class: "place" }, place),
    );
    const pairs = Object.entries(attributes);
    const counts = `${countText(pairs.length, "attribute")}, ${countText(events.length, "event")}`;
    const summary = abridged
      ? `${counts}; the trace is too large to show the others`
      : `${counts}, and the resource`;
    fill(
      this.facts,
      element("summary", {}, summary),
      terms([["Span", span.span], ["Kind", span.kind], ...pairs]),
      ...events.flatMap((event) => [
        element("h3", {}, `${event.name}, at ${nanosecondsText(event.offset_ns)}`),
        terms(Object.entries(event.attributes)),
      ]),
      element("h3", {}, "Resource"),
      terms(Object.entries(resource)),
    );
  }
}
