// What `correlate` concluded of a request or a wait, with the ways on from there.
import { CAUSE_LABELS } from "../trace/causes";
import { causeBadge } from "../widgets/causes";
import { element, link } from "../widgets/dom";
import { durationText } from "../widgets/text";
import type { Query, StoredSpan } from "./api";
import { methodAddress, NO_FILTERS, traceAddress } from "./route";

/** A method's page is reached from a span with that span's service, whatever the address has. */
export const pageChangesFor = ({ service }: StoredSpan): Query => ({ ...NO_FILTERS, service, type: null });

function methodLink(span: StoredSpan, method: string): HTMLElement {
  return link(methodAddress(method, pageChangesFor(span)), element("code", {}, method));
}

/** Who held what the span waited for. Empty if nobody is named. */
export function otherParty(span: StoredSpan): HTMLElement[] {
  const [method, thread, trace, id] = ["method", "thread", "trace_id", "span_id"].map(
    (key) => span.attributes[`profgate.cause.by.${key}`],
  );
  const held = [method ? [" in ", methodLink(span, method)] : [], thread ? [` on ${thread}`] : []].flat();
  const request = trace && link(traceAddress(trace, id ?? null), "Open the other request");
  return [
    ...(held.length ? [element("span", {}, "Held", ...held)] : []),
    ...(request ? [Object.assign(request, { className: "button" })] : []),
  ];
}

function pathBadges({ attributes }: StoredSpan): HTMLElement[] {
  return [...CAUSE_LABELS.keys()]
    .map((cause) => ({ cause, ms: Number(attributes[`profgate.path.${cause}_ms`]) }))
    .filter(({ ms }) => ms > 0)
    .sort((a, b) => b.ms - a.ms)
    .map(({ cause, ms }) => causeBadge(cause, durationText(ms * 1e3)));
}

export const isExplained = ({ attributes }: StoredSpan): boolean => "profgate.cause" in attributes;

/** With `isNamed`, it says which request it is about. */
export function explanation(request: StoredSpan, isNamed: boolean): HTMLElement {
  const { attributes, service, name } = request;
  const cause = attributes["profgate.cause"];
  const method = attributes["profgate.cause.method"];
  const sentence = attributes["profgate.cause.summary"] ?? causeBadge(cause);
  const subject = isNamed ? [element("span", { class: "note" }, `${service}, ${name}: `)] : [];
  return element(
    "div",
    { class: "explanation", "data-cause": cause },
    element("p", { class: "sentence" }, ...subject, sentence),
    element(
      "div",
      { class: "toolbar" },
      ...pathBadges(request),
      method ? element("span", {}, "Mostly in ", methodLink(request, method)) : "",
      ...otherParty(request),
    ),
  );
}
