// Heap and GC curves, on the time axis of the heat map above them.
import type { Range } from "../profile/samples";
import { element } from "./dom";
import { clamp, type HeatGrid, SECOND } from "./heat-grid";
import { AXIS_LEFT_PX } from "./heat-paint";
import { countText, instantText, nanosecondsText, quantityText } from "./text";
import "./curves.css";

const HEAP_PX = 44;
const GC_PX = 24;
const GAP_PX = 8;
const HEIGHT_PX = HEAP_PX + GAP_PX + GC_PX;
/** A JVM that is silent for longer was not running, so its line breaks. */
const LONGEST_SILENCE = 120 * SECOND;

/** One JVM's figures, for each of some equal parts of the grid's range. */
export interface JvmCurves {
  used: (number | null)[];
  committed: (number | null)[];
  pauseNs: number[];
  pauses: number[];
}

function shape(tag: string, attributes: Record<string, string | number>, text = ""): SVGElement {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return made;
}

const highest = (values: (number | null)[]): number =>
  values.reduce<number>((a, b) => Math.max(a, b ?? 0), 0);
const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);

export class Curves {
  private readonly chart = shape("svg", {
    height: HEIGHT_PX,
    role: "img",
    "aria-label": "Heap and GC pauses",
  });
  private readonly status = element("output", { class: "heat-status" });
  private jvms: JvmCurves[] = [];
  private range: Range = { from: 0, to: 1 };
  private widthPx = 1;
  private subject = "";

  constructor(parent: HTMLElement) {
    const keys = Object.entries({ used: "Heap used", committed: "Committed", gc: "GC pauses" }).map(
      ([kind, label]) => element("li", {}, element("i", { class: kind }), label),
    );
    const caption = element(
      "div",
      { class: "toolbar" },
      this.status,
      element("ul", { class: "legend" }, ...keys),
    );
    parent.append(element("div", { class: "curves" }, this.chart, caption));
    this.chart.addEventListener("pointermove", ({ clientX }) => {
      const share = (clientX - this.chart.getBoundingClientRect().left - AXIS_LEFT_PX) / this.widthPx;
      this.describe(clamp(Math.floor(share * this.points), this.points));
    });
    this.chart.addEventListener("pointerleave", () => this.describe(null));
  }

  private get points(): number {
    return this.jvms[0]?.used.length ?? 0;
  }

  show(jvms: JvmCurves[], grid: HeatGrid, selected: Range | null, truncated: boolean): void {
    this.jvms = jvms;
    this.subject = `${truncated ? "Only the first " : ""}${countText(jvms.length, "JVM")}`;
    this.range = grid.range;
    this.widthPx = grid.columns * grid.columnPx;
    const pauses = Array.from({ length: this.points }, (_, i) => highest(jvms.map((jvm) => jvm.pauseNs[i])));
    const mostHeap = highest(jvms.flatMap(({ used, committed }) => [highest(used), highest(committed)]));
    const mostPause = highest(pauses);
    const bars = pauses.map((pause, i) =>
      pause ? `M${this.x(i)} ${HEIGHT_PX}v${-Math.max(2, (GC_PX * pause) / mostPause)}` : "",
    );
    const label = (y: number, text: string): SVGElement => shape("text", { x: AXIS_LEFT_PX - 6, y }, text);
    const lane = (y: number, height: number): SVGElement =>
      shape("rect", { class: "lane", x: AXIS_LEFT_PX, y, width: this.widthPx, height });
    this.chart.replaceChildren(
      lane(0, HEAP_PX),
      lane(HEAP_PX + GAP_PX, GC_PX),
      ...(selected ? [this.band(selected)] : []),
      ...jvms.map((jvm) => shape("path", { class: "committed", d: this.line(jvm.committed, mostHeap) })),
      ...jvms.map((jvm) => shape("path", { class: "used", d: this.line(jvm.used, mostHeap) })),
      shape("path", { class: "pauses", d: bars.join("") }),
      label(10, mostHeap ? quantityText(mostHeap, "bytes") : "Heap"),
      label(HEAP_PX + GAP_PX + 10, mostPause ? nanosecondsText(mostPause) : "GC"),
    );
    this.describe(null);
  }

  private x(point: number): number {
    return AXIS_LEFT_PX + ((point + 0.5) * this.widthPx) / this.points;
  }

  private band({ from, to }: Range): SVGElement {
    const across = (time: number): number =>
      this.widthPx * Math.max(0, Math.min(1, (time - this.range.from) / (this.range.to - this.range.from)));
    const width = across(to) - across(from);
    return shape("rect", { class: "band", x: AXIS_LEFT_PX + across(from), width, height: HEIGHT_PX });
  }

  private line(values: (number | null)[], most: number): string {
    const longestGap = Math.max(2, (LONGEST_SILENCE * this.points) / (this.range.to - this.range.from));
    let last = -Infinity;
    const steps = values.map((value, i) => {
      if (value === null) return "";
      const place = `${this.x(i)} ${HEAP_PX - 2 - ((HEAP_PX - 4) * value) / (most || 1)}`;
      const step = i - last > longestGap ? `M${place}h0` : `L${place}`;
      last = i;
      return step;
    });
    return steps.join("");
  }

  /** The whole range, or one point of it. */
  private describe(point: number | null): void {
    if (!this.jvms.length) {
      this.status.value = "No heap or GC figures in this range. They come from JFR chunks.";
      return;
    }
    const part = <Value>(values: Value[]): Value[] => (point === null ? values : [values[point]]);
    const latest = (values: (number | null)[]): number =>
      point === null ? highest(values) : (values.findLast((value, i) => i <= point && value !== null) ?? 0);
    const heap = highest(this.jvms.map(({ used }) => latest(used)));
    const count = sum(this.jvms.flatMap(({ pauses }) => part(pauses)));
    const paused = sum(this.jvms.flatMap(({ pauseNs }) => part(pauseNs)));
    const time = this.range.from + ((point ?? 0) * (this.range.to - this.range.from)) / this.points;
    this.status.value = [
      point === null ? this.subject : `At ${instantText(time / 1e3).slice(11, 21)}`,
      heap ? `heap up to ${quantityText(heap, "bytes")}` : "no heap figures",
      count ? `${countText(count, "GC pause")}, ${nanosecondsText(paused)} in all` : "no GC pause",
    ].join(" · ");
  }
}
