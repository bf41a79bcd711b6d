// Requests by their start and their duration. Dragging selects a rectangle of both.
import type { Range } from "../profile/samples";
import { highest, timeAxis } from "./bars";
import { element, shape, styled } from "./dom";
import { clamp } from "./heat-grid";
import { countText, nanosecondsText, timeText } from "./text";
import { percent, shareAt } from "./timeline";
import "./latency-map.css";

const MOST_LABELS = 4;
/** One request, and one failure, must be visible among many. */
const LEAST_OPACITY = 0.2;
const LEAST_FAILED_SHARE = 0.4;
const HINT = "Drag a box to choose a time and a range of durations. Failed requests are red.";

export interface Latencies {
  /** Microseconds since 1970. */
  range: Range;
  columns: number;
  /** Row N has the durations from bound N up to the next, in nanoseconds. */
  bounds: number[];
  cells: { column: number; row: number; requests: number; failed: number }[];
}

/** An end that is null is open. */
export interface LatencyBox {
  range: Range | null;
  leastNs: number | null;
  belowNs: number | null;
}

type Point = { column: number; row: number };

export class LatencyMap {
  private readonly labels = element("div", { class: "latency-labels" });
  private readonly chart = shape("svg", {
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": "Latency over time",
  });
  private readonly box = element("div", { class: "latency-box", hidden: "" });
  private readonly area = element("div", { class: "latency-area" }, this.chart, this.box);
  private readonly axis = element("div", { class: "latency-axis" });
  private readonly status = element("output", { class: "heat-status" });
  private readonly picture = element("div", { class: "latency" }, this.labels, this.area, this.axis);
  readonly root = element(
    "section",
    {},
    element("div", { class: "toolbar" }, element("h2", {}, "Latency"), this.status),
    this.picture,
  );
  private data: Latencies = { range: { from: 0, to: 1 }, columns: 1, bounds: [0, 1], cells: [] };
  private anchor: Point | null = null;

  constructor(private readonly onSelect: (box: LatencyBox) => void) {
    this.area.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.area.setPointerCapture(event.pointerId);
      this.anchor = this.pointAt(event);
    });
    this.area.addEventListener("pointermove", (event) => this.move(this.pointAt(event)));
    this.area.addEventListener("pointerup", (event) => {
      if (this.anchor) this.onSelect(this.boxBetween(this.anchor, this.pointAt(event)));
      this.anchor = null;
    });
    this.area.addEventListener("pointercancel", () => {
      this.anchor = null;
    });
    this.area.addEventListener("pointerleave", () => {
      this.status.value = HINT;
    });
  }

  private get rows(): number {
    return this.data.bounds.length - 1;
  }

  show(data: Latencies, selected: LatencyBox): void {
    this.data = data;
    this.picture.hidden = !data.cells.length;
    this.status.value = data.cells.length ? HINT : "No requests match.";
    if (!data.cells.length) return;
    // By the logarithm, or the few slow requests would be too pale beside the many others.
    const most = Math.log1p(highest(data.cells.map(({ requests }) => requests)));
    const cells = data.cells.flatMap(({ column, row, requests, failed }) => {
      const place = { x: column, y: this.rows - 1 - row, width: 1, height: 1 };
      const opacity = LEAST_OPACITY + ((1 - LEAST_OPACITY) * Math.log1p(requests)) / most;
      const cell = shape("rect", { ...place, opacity });
      const mark = { ...place, width: Math.max(LEAST_FAILED_SHARE, failed / requests), class: "failed" };
      return failed ? [cell, shape("rect", mark)] : [cell];
    });
    this.chart.setAttribute("viewBox", `0 0 ${data.columns} ${this.rows}`);
    this.chart.replaceChildren(...cells);
    this.labels.replaceChildren(...this.rowLabels());
    this.axis.replaceChildren(timeAxis(data.range));
    this.drawBox(selected);
  }

  showFailure(message: string): void {
    this.picture.hidden = true;
    this.status.value = `It cannot be shown: ${message}`;
  }

  private rowLabels(): HTMLElement[] {
    const every = Math.ceil(this.rows / MOST_LABELS);
    return this.data.bounds.flatMap((bound, row) =>
      row % every || row === this.rows
        ? []
        : styled(element("span", {}, nanosecondsText(bound)), { bottom: percent(row / this.rows) }),
    );
  }

  private pointAt({ clientX, clientY }: PointerEvent): Point {
    const { left, bottom, width, height } = this.area.getBoundingClientRect();
    return {
      column: clamp(Math.floor(((clientX - left) / width) * this.data.columns), this.data.columns),
      row: clamp(Math.floor(((bottom - clientY) / height) * this.rows), this.rows),
    };
  }

  private timeAt(column: number): number {
    const { range, columns } = this.data;
    return range.from + ((range.to - range.from) * column) / columns;
  }

  private boxBetween(one: Point, other: Point): LatencyBox {
    const [left, right] = [Math.min(one.column, other.column), Math.max(one.column, other.column) + 1];
    const [bottom, top] = [Math.min(one.row, other.row), Math.max(one.row, other.row) + 1];
    return {
      range: right - left < this.data.columns ? { from: this.timeAt(left), to: this.timeAt(right) } : null,
      leastNs: bottom > 0 ? this.data.bounds[bottom] : null,
      belowNs: top < this.rows ? this.data.bounds[top] : null,
    };
  }

  private move(point: Point): void {
    if (this.anchor) this.drawBox(this.boxBetween(this.anchor, point));
    const { range, bounds, cells } = this.data;
    const cell = cells.find(({ column, row }) => column === point.column && row === point.row);
    const durations = `${nanosecondsText(bounds[point.row])} to ${nanosecondsText(bounds[point.row + 1])}`;
    const count = countText(cell?.requests ?? 0, "request") + (cell?.failed ? `, ${cell.failed} failed` : "");
    this.status.value = `At ${timeText(this.timeAt(point.column), range)}, ${durations}: ${count}`;
  }

  /** The share of the height that lies below a duration. */
  private heightOf(ns: number): number {
    const { bounds } = this.data;
    const row = bounds.findLastIndex((bound) => bound <= ns);
    if (row < 0 || row === this.rows) return row < 0 ? 0 : 1;
    return (row + (ns - bounds[row]) / (bounds[row + 1] - bounds[row])) / this.rows;
  }

  private drawBox({ range, leastNs, belowNs }: LatencyBox): void {
    this.box.hidden = !range && !leastNs && !belowNs;
    const { from, to } = range ?? this.data.range;
    styled(this.box, {
      left: percent(shareAt(from, this.data.range)),
      right: percent(1 - shareAt(to, this.data.range)),
      bottom: percent(this.heightOf(leastNs ?? 0)),
      top: percent(1 - this.heightOf(belowNs ?? Infinity)),
    });
  }
}
