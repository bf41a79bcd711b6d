// A sub-second heat map: seconds across, the offset within the second down. Dragging selects a range.
import type { Range } from "../profile/samples";
import { actOnKey, button, element, onWidthChange } from "./dom";
import { clamp, HeatGrid } from "./heat-grid";
import { AXIS_BOTTOM_PX, AXIS_LEFT_PX, paintHeat, SHADES } from "./heat-paint";
import { durationText, instantText, quantityText } from "./text";
import "./heat-map.css";

const MAP_HEIGHT_PX = 180;

export interface HeatSource {
  /** The second since the epoch that all ranges count from. */
  startSecond: number;
  extent: Range;
  unit: string;
  /** The weight in each of `cellCount` equal parts of the range. Null if it could not be had. */
  sum(range: Range, cellCount: number): Float64Array | Promise<Float64Array | null>;
  /** Told each new geometry, for charts that share the map's time axis. */
  onGrid?(grid: HeatGrid): void;
}

/** The 99th percentile of the cells in use, so that one spike does not wash out the rest. */
function peakOf(values: Float64Array): number {
  const used = values.filter((value) => value > 0).sort();
  return used[Math.floor(used.length * 0.99)] ?? 0;
}

export class HeatMap {
  private readonly canvas = element("canvas", {
    class: "heat",
    tabindex: "0",
    role: "application",
    "aria-label": "Heat map. Arrows move, Shift with arrows selects, Esc clears.",
  });
  private readonly clear = button("Clear selection", () => this.commit(null));
  private readonly zoomIn = button("Zoom to selection", () => this.zoom(this.selected));
  private readonly zoomOut = button("Zoom out", () => this.zoom(null));
  private readonly status = element("output", { class: "heat-status" });
  private readonly scale = element("span", { class: "heat-scale" });
  private source: HeatSource | null = null;
  private grid = new HeatGrid({ from: 0, to: 1 }, 0, 1);
  /** The newest grid asked for. Sums may come out of order. */
  private wanted = this.grid;
  private values: Float64Array = new Float64Array();
  private peak = 0;
  private zoomed: Range | null = null;
  private selected: Range | null = null;
  /** Where the selection that is being made began. */
  private anchor: number | null = null;
  private cursor: number | null = null;

  constructor(
    parent: HTMLElement,
    private readonly onSelect: (range: Range | null) => void,
    private readonly heightPx = MAP_HEIGHT_PX,
  ) {
    const toolbar = element("div", { class: "toolbar" });
    toolbar.append(this.clear, this.zoomIn, this.zoomOut, this.status, this.scale);
    this.canvas.style.height = `${heightPx + AXIS_BOTTOM_PX}px`;
    this.clear.disabled = this.zoomIn.disabled = this.zoomOut.hidden = true;
    parent.append(toolbar, this.canvas);
    this.canvas.addEventListener("pointerdown", (event) => this.press(event));
    this.canvas.addEventListener("pointermove", (event) => this.moveTo(this.cellAt(event)));
    this.canvas.addEventListener("pointerup", () => this.finish());
    this.canvas.addEventListener("pointercancel", () => this.finish());
    this.canvas.addEventListener("pointerleave", () => this.moveTo(null));
    this.canvas.addEventListener("keydown", (event) => this.key(event));
    this.canvas.addEventListener("keyup", (event) => event.key === "Shift" && this.finish());
    this.canvas.addEventListener("blur", () => this.finish());
    onWidthChange(this.canvas, () => this.measure());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.paint());
  }

  /** Does not call `onSelect`. The map stays zoomed, unless the extent has changed. */
  show(source: HeatSource, selected: Range | null): void {
    const before = this.source?.extent;
    if (before?.from !== source.extent.from || before.to !== source.extent.to) this.zoomed = null;
    this.source = source;
    this.selected = selected;
    this.measure();
  }

  private zoom(range: Range | null): void {
    this.zoomed = range;
    this.measure();
  }

  private async measure(): Promise<void> {
    const { source } = this;
    const width = this.canvas.clientWidth - AXIS_LEFT_PX;
    if (!source || width <= 0) return;
    const grid = new HeatGrid(this.zoomed ?? source.extent, source.startSecond, width);
    this.wanted = grid;
    source.onGrid?.(grid);
    const values = await source.sum(grid.range, grid.cellCount);
    if (!values || this.wanted !== grid) return;
    if (grid.range.from !== this.grid.range.from || grid.range.to !== this.grid.range.to) {
      this.anchor = this.cursor = null;
    }
    this.grid = grid;
    this.values = values;
    this.peak = peakOf(values);
    const shades = Array.from({ length: SHADES }, (_, shade) => {
      const swatch = element("i");
      swatch.style.background = `var(--heat-${shade + 1})`;
      return swatch;
    });
    const peak = `${quantityText(this.peak, source.unit)} per ${durationText(this.grid.cellTime)} cell`;
    this.scale.replaceChildren("0 ", ...shades, ` ${peak}`);
    this.paint();
  }

  private paint(): void {
    if (!this.source || !this.values.length) return;
    const { grid, values, peak, selected, cursor, heightPx } = this;
    const { startSecond } = this.source;
    paintHeat(this.canvas, { grid, values, peak, selected, cursor, startSecond, heightPx });
    this.clear.disabled = this.zoomIn.disabled = !selected;
    this.zoomOut.hidden = !this.zoomed;
    this.status.value = this.statusText(this.source);
  }

  private statusText({ startSecond, unit }: HeatSource): string {
    const clock = (time: number): string => instantText(startSecond * 1e3 + time / 1e3).slice(11);
    const parts = [];
    if (this.selected) {
      const { from, to } = this.selected;
      parts.push(`Selected ${clock(from)} to ${clock(to)} (${durationText(to - from)})`);
    }
    if (this.cursor !== null && this.anchor === null) {
      const { from } = this.grid.rangeOf(this.cursor, this.cursor);
      parts.push(`At ${clock(from)}: ${quantityText(this.values[this.cursor], unit)}`);
    }
    return parts.join(" · ") || "Drag over the map to narrow the graph, or use Shift and the arrow keys.";
  }

  private cellAt(event: PointerEvent): number {
    const box = this.canvas.getBoundingClientRect();
    return this.grid.cellAt(
      event.clientX - box.left - AXIS_LEFT_PX,
      (event.clientY - box.top) / this.heightPx,
    );
  }

  private press(event: PointerEvent): void {
    if (event.button !== 0 || !this.values.length) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.anchor = this.cellAt(event);
    this.moveTo(this.anchor);
  }

  private moveTo(cell: number | null): void {
    if (cell === this.cursor && this.anchor === null) return;
    this.cursor = cell;
    if (cell !== null && this.anchor !== null) this.selected = this.grid.rangeOf(this.anchor, cell);
    this.paint();
  }

  private finish(): void {
    if (this.anchor !== null) this.commit(this.selected);
  }

  private commit(range: Range | null): void {
    this.anchor = null;
    this.selected = range;
    this.paint();
    this.onSelect(range);
  }

  private key(event: KeyboardEvent): void {
    const at = this.cursor ?? 0;
    const { rows, cellCount } = this.grid;
    const step = (cells: number) => (): void => {
      if (event.shiftKey) this.anchor ??= at;
      this.moveTo(clamp(at + cells, cellCount));
    };
    actOnKey(event, {
      ArrowUp: step(-1),
      ArrowDown: step(1),
      ArrowLeft: step(-rows),
      ArrowRight: step(rows),
      PageUp: step(-10 * rows),
      PageDown: step(10 * rows),
      Home: step(-cellCount),
      End: step(cellCount),
      Enter: () => this.commit(this.grid.rangeOf(at, at)),
      Escape: () => this.commit(null),
    });
  }
}
