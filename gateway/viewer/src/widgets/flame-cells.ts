// Chooses the frames that a flame graph draws. The library makes four elements for each, hence the limits.
import { type Frame, pathTo } from "../profile/call-tree";
import { withoutPackage } from "./text";

const MAX_CELLS = 3000;
/** Rows drawn above and below the zoomed frame. Zooming to the last row shows the next ones. */
const MAX_ROWS = 1000;
const LETTER_PX = 7;

/** In the shape that d3-flame-graph reads. */
export interface FlameCell {
  name: string;
  value: number;
  children: FlameCell[];
  fade: boolean;
  frame: Frame;
}

/** A label is cut at its end, which for a Java method would leave only the package. */
function cellOf(frame: Frame, widthPx: number): FlameCell {
  const fits = frame.name.length * LETTER_PX <= widthPx;
  const name = fits ? frame.name : withoutPackage(frame.name);
  return { name, value: frame.value, children: [], fade: false, frame };
}

function grow(focus: Frame, widthPx: number, minPx: number): FlameCell | null {
  const widthOf = (frame: Frame): number => (widthPx * frame.value) / focus.value;
  const top = cellOf(focus, widthPx);
  let row = [top];
  for (let depth = 1, count = 1; row.length && depth < MAX_ROWS; depth++) {
    row = row.flatMap((cell) => {
      cell.children = cell.frame
        .children()
        .filter((child) => widthOf(child) >= minPx)
        .map((child) => cellOf(child, widthOf(child)));
      return cell.children;
    });
    count += row.length;
    if (count > MAX_CELLS) return null;
  }
  return top;
}

/** The callers of `focus`, and under it the frames of a pixel or more, or the widest if those are too many. */
export function visibleCells(focus: Frame, widthPx: number): FlameCell {
  let top: FlameCell | null = null;
  for (let minPx = 1; !top; minPx *= 1.5) top = grow(focus, widthPx, minPx);
  for (const caller of pathTo(focus).slice(-MAX_ROWS, -1).reverse()) {
    top = { ...cellOf(caller, widthPx), fade: true, children: [top] };
  }
  return top;
}
