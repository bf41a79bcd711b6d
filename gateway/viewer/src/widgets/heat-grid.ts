// The geometry of a heat map. Cells are numbered in time order: down each column, then across.
import type { Range, Stripe } from "../profile/samples";

export const SECOND = 1e6;
const MIN_COLUMN_PX = 3;
const MAX_COLUMN_PX = 120;
const COLUMN_SECONDS = [1, 5, 10, 30, 60, 300, 600, 1800, 3600, 21600, 86400];

export class HeatGrid {
  /** The extent, widened to whole columns. */
  readonly range: Range;
  readonly columnTime: number;
  readonly columns: number;
  readonly rows: number;
  readonly columnPx: number;

  /** A column is a second, or as many as it takes to fit. `startSecond` aligns columns with the clock. */
  constructor(
    readonly extent: Range,
    readonly startSecond: number,
    widthPx: number,
  ) {
    const room = Math.max(1, Math.floor(widthPx / MIN_COLUMN_PX) - 1);
    const needed = (extent.to - extent.from) / SECOND / room;
    const seconds = COLUMN_SECONDS.find((size) => size >= needed) ?? Math.ceil(needed / 86400) * 86400;
    this.columnTime = seconds * SECOND;
    this.rows = seconds < 30 ? 50 : 60;
    const lead = (startSecond % seconds) * SECOND;
    const from = Math.floor((extent.from + lead) / this.columnTime) * this.columnTime - lead;
    this.columns = Math.max(1, Math.ceil((extent.to - from) / this.columnTime));
    this.range = { from, to: from + this.columns * this.columnTime };
    this.columnPx = Math.min(MAX_COLUMN_PX, widthPx / this.columns);
  }

  get cellCount(): number {
    return this.columns * this.rows;
  }

  get cellTime(): number {
    return this.columnTime / this.rows;
  }

  /** The cell at `xPx` across and a share of the height down, or the nearest one. */
  cellAt(xPx: number, down: number): number {
    const column = clamp(Math.floor(xPx / this.columnPx), this.columns);
    return column * this.rows + clamp(Math.floor(down * this.rows), this.rows);
  }

  /** The time from one cell to another, both included, in either order. */
  rangeOf(one: number, other: number): Range {
    const startOf = (cell: number): number => this.range.from + cell * this.cellTime;
    return { from: startOf(Math.min(one, other)), to: startOf(Math.max(one, other) + 1) };
  }

  /** The whole columns from one cell to another, and in each of them the rows from the one to the other. */
  boxOf(one: number, other: number): { range: Range; stripe: Stripe } {
    const [first, last] = [Math.min(one, other), Math.max(one, other)];
    const rows = [first % this.rows, last % this.rows];
    return {
      range: this.rangeOf(first - rows[0], last - rows[1] + this.rows - 1),
      stripe: {
        period: this.columnTime,
        from: Math.min(...rows) * this.cellTime,
        to: (Math.max(...rows) + 1) * this.cellTime,
      },
    };
  }
}

export function clamp(index: number, count: number): number {
  return Math.max(0, Math.min(count - 1, index));
}
