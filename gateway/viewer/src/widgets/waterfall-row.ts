// One span of a waterfall: its name, its bar on the timeline, and where its time went.
import type { Range } from "../profile/samples";
import { type Span, type SpanRow, TIME_PARTS, type TimePart } from "../trace/span-tree";
import { element, styled } from "./dom";
import { durationText } from "./text";

export const PART_LABELS: Record<TimePart, string> = { cpu: "CPU", lock: "Lock", wait: "Waiting", gc: "GC" };
const INDENT_PX = 14;
const MAX_INDENTS = 14;
/** The share of the timeline that a bar's label needs. */
const LABEL_SHARE = 0.14;

const percent = (share: number): string => `${100 * share}%`;

/** A name that does not fit loses the end of its class first, since the method says more. */
function nameParts(name: string): HTMLElement[] {
  const at = name.indexOf("#");
  if (at <= 0) return [element("span", {}, name)];
  return [element("span", { class: "owner" }, name.slice(0, at)), element("span", {}, name.slice(at))];
}

function nameCell({ span, parent, depth, descendants }: SpanRow, folded: boolean): HTMLElement {
  const cell = element("div", { class: "span-name", title: span.name });
  cell.style.paddingLeft = `${Math.min(depth, MAX_INDENTS) * INDENT_PX}px`;
  cell.append(element("i", { class: descendants ? "fold" : "" }), ...nameParts(span.name));
  if (folded) cell.append(element("small", {}, `+${descendants}`));
  if (span.failed) cell.append(element("small", { class: "tag bad" }, "error"));
  if (span.service !== parent?.span.service) cell.append(element("small", { class: "tag" }, span.service));
  return cell;
}

function timelineCell(span: Span, window: Range): HTMLElement {
  const share = (time: number): number =>
    Math.max(0, Math.min(1, (time - window.from) / (window.to - window.from)));
  const [from, to] = [share(span.start), share(span.start + span.duration)];
  const cell = element("div", { class: "timeline" });
  if (span.start > window.to || span.start + span.duration < window.from) return cell;
  const side = to < 1 - LABEL_SHARE ? "after" : from > LABEL_SHARE ? "before" : "inside";
  const bar = element("div", { class: "bar" }, element("span", { class: side }, durationText(span.duration)));
  cell.append(styled(bar, { left: percent(from), width: percent(to - from) }));
  return cell;
}

/** What stays empty is time that nothing sampled. */
function splitCells({ split, duration }: Span): HTMLElement[] {
  const measured = TIME_PARTS.reduce((sum, part) => sum + (split[part] ?? 0), 0);
  const parts = TIME_PARTS.filter((part) => split[part]).map((part) =>
    styled(element("i", { class: part }), {
      width: percent((split[part] ?? 0) / Math.max(measured, duration)),
    }),
  );
  const figures = TIME_PARTS.map((part) => {
    const time = split[part];
    const text = time ? durationText(time) : "–";
    return element("div", { class: `figure ${time ? "" : "none"}`, "data-part": part }, text);
  });
  return [element("div", { class: "split" }, ...parts), ...figures];
}

function spoken({ name, duration, inferred, failed, split }: Span): string {
  const parts = TIME_PARTS.map((part) => split[part] && `${PART_LABELS[part]} ${durationText(split[part])}`);
  return [name, inferred && "inferred", failed && "error", durationText(duration), ...parts]
    .filter(Boolean)
    .join(", ");
}

export function spanElement(row: SpanRow, folded: boolean, window: Range): HTMLElement {
  const { span } = row;
  const made = element(
    "div",
    { class: "span", role: "treeitem", "aria-level": String(row.depth + 1), "aria-label": spoken(span) },
    nameCell(row, folded),
    timelineCell(span, window),
    ...splitCells(span),
  );
  made.classList.toggle("inferred", span.inferred);
  made.classList.toggle("failed", span.failed);
  if (row.descendants) made.setAttribute("aria-expanded", String(!folded));
  return made;
}
