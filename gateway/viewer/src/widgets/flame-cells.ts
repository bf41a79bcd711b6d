// Chooses the frames that a flame graph draws. The library makes four elements for each, hence the limits.
import { type Frame, pathTo } from "../profile/call-tree";

const MAX_CELLS = 3000;
/** Rows drawn above and below the zoomed frame. Zooming to the last row shows the next ones. */
const MAX_ROWS = 1000;

/** In the shape that d3-flame-graph reads. */
export interface FlameCell {
  name: string;
  value: number;
  children: FlameCell[];
  fade: boolean;
  frame: Frame;
}

function cellOf(frame: Frame): FlameCell {
  return { name: frame.name, value: frame.value, children: [], fade: false, frame };
}

function grow(focus: Frame, minValue: number): FlameCell | null {
  const top = cellOf(focus);
  let row = [top];
  for (let depth = 1, count = 1; row.length && depth < MAX_ROWS; depth++) {
    row = row.flatMap((cell) => {
      cell.children = cell.frame
        .children()
        .filter((child) => child.value >= minValue)
        .map(cellOf);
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
  for (let minPx = 1; !top; minPx *= 1.5) top = grow(focus, (focus.value * minPx) / widthPx);
  for (const caller of pathTo(focus).slice(-MAX_ROWS, -1).reverse()) {
    top = { ...cellOf(caller), fade: true, children: [top] };
  }
  return top;
}
