// One span of a waterfall: its name, its bar on the timeline, and where its time went.
import type { Range } from "../profile/samples";
import { causeLabel } from "../trace/causes";
import { type Span, type SpanRow, TIME_PARTS, type TimePart } from "../trace/span-tree";
import { element, styled } from "./dom";
import { durationText, quantityText } from "./text";
import { isInSight, joined, percent, placed, shareAt } from "./timeline";

export const PART_LABELS: Record<TimePart, string> = { cpu: "CPU", lock: "Lock", wait: "Waiting", gc: "GC" };
const MAX_INDENTS = 14;
const LABEL_LETTER_PX = 7;

export const rangeOfSpan = ({ start, duration }: Span): Range => ({ from: start, to: start + duration });

/** Of like spans, their sum. */
const timeOf = (span: Span): number =>
  (span.members ?? [span]).reduce((sum, { duration }) => sum + duration, 0);

const tag = (text: string, kind = ""): HTMLElement => element("small", { class: `tag ${kind}` }, text);

/** A name that does not fit loses the end of its class first, since the method says more. */
function nameParts(name: string): HTMLElement[] {
  const at = name.indexOf("#");
  if (at <= 0) return [element("span", {}, name)];
  return [element("span", { class: "owner" }, name.slice(0, at)), element("span", {}, name.slice(at))];
}

function nameCell({ span, parent, depth, descendants }: SpanRow, folded: boolean): HTMLElement {
  const cell = element("div", { class: "span-name", title: span.name });
  cell.style.setProperty("--depth", String(Math.min(depth, MAX_INDENTS)));
  cell.append(element("i", { class: descendants ? "fold" : "" }), ...nameParts(span.name));
  if (span.members) cell.append(element("b", {}, `×${quantityText(span.members.length, "count")}`));
  else if (folded) cell.append(element("small", {}, `+${descendants}`));
  const failures = span.members?.filter(({ failed }) => failed).length;
  if (span.failed) cell.append(tag(failures ? `${failures} failed` : "error", "bad"));
  if (span.lacksParent) cell.append(tag("no parent", "bad"));
  if (span.service !== parent?.span.service) cell.append(tag(span.service, "service"));
  return cell;
}

function barLabel(span: Span, window: Range, widthPx: number): HTMLElement {
  const time = durationText(timeOf(span)) + (span.members ? " in all" : "");
  const text = span.wait ? `${time} · ${causeLabel(span.wait)}` : time;
  const needed = (text.length * LABEL_LETTER_PX) / widthPx;
  const { from, to } = rangeOfSpan(span);
  const side =
    shareAt(to, window) < 1 - needed ? "after" : shareAt(from, window) > needed ? "before" : "inside";
  return element("span", { class: side }, text);
}

function timelineCell(span: Span, window: Range, widthPx: number): HTMLElement {
  const cell = element("div", { class: "timeline" });
  const whole = rangeOfSpan(span);
  if (!isInSight(whole, window)) return cell;
  const draw = (kind: string, stretches: Range[]): HTMLElement[] =>
    joined(stretches, window).map((stretch) => placed(element("div", { class: kind }), stretch, window));
  const spans = span.members ?? [span];
  cell.append(
    ...draw("bar", spans.filter(({ failed }) => !failed).map(rangeOfSpan)),
    ...draw("bar failed", spans.filter(({ failed }) => failed).map(rangeOfSpan)),
    ...draw("critical", span.steps),
    placed(element("div", { class: "bar-label" }, barLabel(span, window, widthPx)), whole, window),
  );
  return cell;
}

/** What stays empty is time that nothing sampled. */
function splitCells(span: Span): HTMLElement[] {
  const { split } = span;
  const measured = TIME_PARTS.reduce((sum, part) => sum + (split[part] ?? 0), 0);
  const parts = TIME_PARTS.filter((part) => split[part]).map((part) =>
    styled(element("i", { class: part }), {
      width: percent((split[part] ?? 0) / Math.max(measured, timeOf(span))),
    }),
  );
  const figures = TIME_PARTS.map((part) => {
    const time = split[part];
    const text = time ? durationText(time) : "–";
    return element("div", { class: `figure ${time ? "" : "none"}`, "data-part": part }, text);
  });
  return [element("div", { class: "split" }, ...parts), ...figures];
}

function spoken(span: Span): string {
  const { name, members, wait, inferred, failed, steps, split } = span;
  const parts = TIME_PARTS.map((part) => split[part] && `${PART_LABELS[part]} ${durationText(split[part])}`);
  const traits = [
    members && `${members.length} times`,
    wait ? `a wait: ${causeLabel(wait)}` : inferred && "inferred",
    failed && "error",
    steps.length && "on the critical path",
  ];
  return [name, ...traits, durationText(timeOf(span)), ...parts].filter(Boolean).join(", ");
}

export function spanElement(row: SpanRow, folded: boolean, window: Range, widthPx: number): HTMLElement {
  const { span } = row;
  const made = element(
    "div",
    { class: "span", role: "treeitem", "aria-level": String(row.depth + 1), "aria-label": spoken(span) },
    nameCell(row, folded),
    timelineCell(span, window, widthPx),
    ...splitCells(span),
  );
  made.classList.toggle("inferred", span.inferred && !span.wait);
  made.classList.toggle("waiting", Boolean(span.wait));
  if (span.wait) made.dataset.cause = span.wait;
  if (row.descendants) made.setAttribute("aria-expanded", String(!folded));
  return made;
}
