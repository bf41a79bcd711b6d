// A sub-second heat map: seconds across, the offset within the second down. Dragging selects a range,
// or a stripe: the same part of each column.
import { ALL_TIMES, overlaps, type Range, type TimeSelection, within } from "../profile/samples";
import { actOnKey, button, element, onWidthChange } from "./dom";
import { clamp, HeatGrid } from "./heat-grid";
import { AXIS_BOTTOM_PX, AXIS_LEFT_PX, paintHeat, SHADES } from "./heat-paint";
import { durationText, instantText, quantityText, stripeText } from "./text";
import "./heat-map.css";

const MAP_HEIGHT_PX = 180;

export interface HeatSource {
  /** The second since the epoch that all ranges count from. */
  startSecond: number;
  extent: Range;
  /** The map stays zoomed for as long as this stays the same. */
  subject: string;
  /** The weight in each of `cellCount` equal parts of the range. */
  sum(range: Range, cellCount: number): Cells | Promise<Cells>;
  /** Draws the charts that share the map's time axis. It is told each new geometry. */
  onGrid?(grid: HeatGrid): Promise<void>;
}

export interface Cells {
  values: Float64Array;
  unit: string;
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
  private readonly clear = button("Clear selection", () => this.commit(ALL_TIMES));
  private readonly zoomIn = button("Zoom to selection", () => this.zoom(this.selected.range));
  private readonly byStripe = element("input", { type: "checkbox" });
  private readonly zoomOut = button("Zoom out", () => this.zoom(null));
  private readonly status = element("output", { class: "heat-status" });
  private readonly scale = element("span", { class: "heat-scale" });
  private source: HeatSource | null = null;
  private grid = new HeatGrid({ from: 0, to: 1 }, 0, 1);
  /** The newest grid asked for. Sums may come out of order. */
  private wanted = this.grid;
  private values: Float64Array = new Float64Array();
  private unit = "";
  private peak = 0;
  private zoomed: Range | null = null;
  private selected = ALL_TIMES;
  /** Where the selection that is being made began. */
  private anchor: number | null = null;
  private cursor: number | null = null;

  constructor(
    parent: HTMLElement,
    private readonly onSelect: (selected: TimeSelection) => void,
    private readonly heightPx = MAP_HEIGHT_PX,
    offersStripes = true,
  ) {
    const toolbar = element("div", { class: "toolbar" }, this.clear, this.zoomIn, this.zoomOut);
    const title = "A drag then selects only the rows that it crosses, in each column.";
    if (offersStripes) toolbar.append(element("label", { title }, this.byStripe, " Pick a stripe"));
    toolbar.append(this.status, this.scale);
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

  /** Does not call `onSelect`. It never fails: the map itself says what went wrong. */
  show(source: HeatSource, selected: TimeSelection): Promise<void> {
    if (source.subject !== this.source?.subject || !overlaps(this.zoomed ?? source.extent, source.extent))
      this.zoomed = null;
    this.source = source;
    this.selected = selected;
    if (selected.stripe) this.byStripe.checked = true;
    return this.measure();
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
    const charts = source.onGrid?.(grid);
    try {
      const cells = await source.sum(grid.range, grid.cellCount);
      if (this.wanted === grid) this.take(grid, cells);
    } catch (failure) {
      if (this.wanted === grid && (failure as Error).name !== "AbortError") this.fail(failure as Error);
    }
    await charts;
  }

  private take(grid: HeatGrid, { values, unit }: Cells): void {
    if (grid.range.from !== this.grid.range.from || grid.range.to !== this.grid.range.to) {
      this.anchor = this.cursor = null;
    }
    this.grid = grid;
    this.values = values;
    this.unit = unit;
    this.peak = peakOf(values);
    const shades = Array.from({ length: SHADES }, (_, shade) => {
      const swatch = element("i");
      swatch.style.background = `var(--heat-${shade + 1})`;
      return swatch;
    });
    const peak = `${quantityText(this.peak, unit)} per ${durationText(this.grid.cellTime)} cell`;
    this.scale.replaceChildren("0 ", ...shades, ` ${peak}`);
    this.paint();
  }

  private fail({ message }: Error): void {
    this.values = new Float64Array();
    this.canvas.getContext("2d")?.reset();
    this.scale.replaceChildren();
    this.status.value = this.status.title = `The heat map cannot be shown: ${message}`;
  }

  private paint(): void {
    const { grid, values, peak, selected, cursor, heightPx } = this;
    if (!values.length) return;
    paintHeat(this.canvas, { grid, values, peak, selected, cursor, heightPx });
    this.clear.disabled = !selected.range && !selected.stripe;
    this.zoomIn.disabled = !selected.range;
    this.zoomOut.hidden = !this.zoomed;
    this.status.value = this.status.title = this.statusText();
  }

  private statusText(): string {
    const clock = (time: number): string => instantText(this.grid.startSecond * 1e3 + time / 1e3).slice(11);
    const { range, stripe } = this.selected;
    const parts = [];
    if (range)
      parts.push(
        `Selected ${clock(range.from)} to ${clock(range.to)} (${durationText(range.to - range.from)})`,
      );
    if (stripe) parts.push(stripeText(stripe));
    if (this.cursor !== null && this.anchor === null) {
      const { from } = this.grid.rangeOf(this.cursor, this.cursor);
      parts.push(`At ${clock(from)}: ${quantityText(this.values[this.cursor], this.unit)}`);
    }
    return parts.join(" · ") || "Drag over the map to narrow the graph, or use Shift and the arrow keys.";
  }

  /** The grid's columns may overhang the source's extent, and a selection must not. */
  private between(one: number, other: number): TimeSelection {
    const { range, stripe } = this.byStripe.checked
      ? this.grid.boxOf(one, other)
      : { range: this.grid.rangeOf(one, other), stripe: null };
    return { range: within(range, this.source?.extent ?? range) ?? range, stripe };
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
    if (cell !== null && this.anchor !== null) this.selected = this.between(this.anchor, cell);
    this.paint();
  }

  private finish(): void {
    if (this.anchor !== null) this.commit(this.selected);
  }

  private commit(selected: TimeSelection): void {
    this.anchor = null;
    this.selected = selected;
    this.paint();
    this.onSelect(selected);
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
      Enter: () => this.commit(this.between(at, at)),
      Escape: () => this.commit(ALL_TIMES),
    });
  }
}
