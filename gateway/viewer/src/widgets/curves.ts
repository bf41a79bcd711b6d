// Heap and GC curves, on the time axis of the heat map above them.
import type { JvmCurves, Memory } from "../profile/memory";
import type { Range } from "../profile/samples";
import { highest } from "./bars";
import { element, shape, styled } from "./dom";
import { clamp, type HeatGrid, SECOND } from "./heat-grid";
import { AXIS_LEFT_PX } from "./heat-paint";
import { countText, instantText, nanosecondsText, quantityText } from "./text";
import { shareAt } from "./timeline";
import "./curves.css";

const HEAP_PX = 56;
const GC_PX = 22;
const GAP_PX = 6;
const HEIGHT_PX = HEAP_PX + GAP_PX + GC_PX;
const PX_PER_POINT = 4;
const MOST_POINTS = 2000;
/** As many as curves.css has. Further JVMs share a grey, and are named when pointed at. */
const COLOURS = 6;
/** A JVM that is silent for longer was not running, so its line breaks. */
const LONGEST_SILENCE = 120 * SECOND;

/** Gives the figures of `points` equal parts of the range. */
export type MemorySource = (range: Range, points: number) => Memory | Promise<Memory>;

const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);
const colourOf = (jvm: number): string => (jvm < COLOURS ? `var(--jvm-${jvm})` : "var(--wait)");

function figuresText(jvms: JvmCurves[], point: number): string {
  const latest = (values: (number | null)[]): number =>
    values.findLast((v, i) => i <= point && v !== null) ?? 0;
  const heaps = jvms.map(({ used }) => latest(used));
  const heap = highest(heaps);
  const whose = jvms.length > 1 ? ` in ${jvms[heaps.indexOf(heap)].name}` : "";
  const count = sum(jvms.map(({ pauses }) => pauses[point]));
  const paused = sum(jvms.map(({ pauseNs }) => pauseNs[point]));
  return [
    count ? `${countText(count, "GC pause")}, ${nanosecondsText(paused)} in all` : "no GC pause",
    heap ? `heap up to ${quantityText(heap, "bytes")}${whose}` : "no heap figures",
  ].join(" · ");
}

export class Curves {
  private readonly chart = shape("svg", {
    height: HEIGHT_PX,
    role: "img",
    "aria-label": "Heap and GC pauses",
  });
  private readonly status = element("output", { class: "heat-status" });
  private readonly legend = element("ul", { class: "legend", "aria-label": "Curves" });
  private readonly root = element(
    "div",
    { class: "curves" },
    this.chart,
    element("div", { class: "toolbar" }, this.status, this.legend),
  );
  private jvms: JvmCurves[] = [];
  private grid: HeatGrid | null = null;
  private caption = "";

  constructor(parent: HTMLElement) {
    parent.append(this.root);
    this.chart.addEventListener("pointermove", ({ clientX }) => this.describeAt(clientX));
    this.chart.addEventListener("pointerleave", () => {
      this.status.value = this.caption;
    });
  }

  private get points(): number {
    return this.jvms[0]?.used.length ?? 0;
  }

  /** The caption counts the selection, or else the grid's extent, which the grid's columns may overhang. */
  async show(source: MemorySource, grid: HeatGrid, selected: Range | null): Promise<void> {
    this.grid = grid;
    const points = Math.min(MOST_POINTS, Math.ceil((grid.columns * grid.columnPx) / PX_PER_POINT));
    try {
      const [drawn, counted] = await Promise.all([
        source(grid.extent, points),
        source(selected ?? grid.extent, 1),
      ]);
      if (this.grid !== grid) return;
      const jvms = `${counted.truncated ? "Only the first " : ""}${countText(counted.jvms.length, "JVM")}`;
      this.jvms = drawn.jvms;
      this.caption = counted.jvms.length
        ? `${selected ? "In the selection: " : ""}${jvms} · ${figuresText(counted.jvms, 0)}`
        : "No heap or GC figures in this range. They come from JFR chunks.";
    } catch (failure) {
      if (this.grid !== grid || (failure as Error).name === "AbortError") return;
      this.jvms = [];
      this.caption = `The heap and GC curves cannot be shown: ${(failure as Error).message}`;
    }
    this.status.value = this.status.title = this.caption;
    this.root.classList.toggle("bare", !this.jvms.length);
    this.draw(grid, selected);
    this.drawLegend();
  }

  private draw(grid: HeatGrid, selected: Range | null): void {
    const { jvms } = this;
    const pauses = Array.from({ length: this.points }, (_, i) => highest(jvms.map((jvm) => jvm.pauseNs[i])));
    const mostHeap = highest(jvms.flatMap(({ used, committed }) => [highest(used), highest(committed)]));
    const mostPause = highest(pauses);
    const bars = pauses.map((pause, i) =>
      pause ? `M${this.x(grid, i)} ${HEIGHT_PX}v${-Math.max(2, (GC_PX * pause) / mostPause)}` : "",
    );
    const label = (y: number, text: string): SVGElement => shape("text", { x: AXIS_LEFT_PX - 6, y }, text);
    const band = (kind: string, { from, to }: Range, y: number, height: number): SVGElement => {
      const x = xAt(grid, from);
      return shape("rect", { class: kind, x, y, width: xAt(grid, to) - x, height });
    };
    const lines = (["committed", "used", "afterGc"] as const).flatMap((curve) =>
      jvms.map((jvm, i) => {
        const path = shape("path", {
          class: curve,
          stroke: colourOf(i),
          d: this.line(grid, jvm[curve], mostHeap),
        });
        path.append(shape("title", {}, jvm.name));
        return path;
      }),
    );
    this.chart.replaceChildren(
      band("ground", grid.extent, 0, HEAP_PX),
      band("ground", grid.extent, HEAP_PX + GAP_PX, GC_PX),
      ...(selected ? [band("band", selected, 0, HEIGHT_PX)] : []),
      ...lines,
      shape("path", { class: "pauses", d: bars.join("") }),
      label(10, mostHeap ? quantityText(mostHeap, "bytes") : "Heap"),
      label(HEAP_PX + GAP_PX + 10, mostPause ? nanosecondsText(mostPause) : "GC"),
    );
  }

  private drawLegend(): void {
    const key = (swatch: HTMLElement, label: string): HTMLElement =>
      element("li", { title: label }, swatch, element("span", {}, label));
    const rest = this.jvms.length - COLOURS;
    const names = this.jvms.slice(0, COLOURS).flatMap(({ name }) => name || []);
    const jvms = [...names, ...(rest > 0 ? [`${rest} more`] : [])].map((name, i) =>
      key(styled(element("i"), { background: colourOf(i) }), name),
    );
    const curves = Object.entries({ used: "Heap used", afterGc: "After GC", committed: "Committed" })
      .filter(([curve]) => this.jvms.some((jvm) => highest(jvm[curve as "used"])))
      .map(([curve, label]) => key(element("i", { class: `line ${curve}` }), label));
    this.legend.replaceChildren(...jvms, ...curves, key(element("i", { class: "gc" }), "GC pauses"));
  }

  private timeAt({ extent }: HeatGrid, point: number): number {
    return extent.from + (point * (extent.to - extent.from)) / this.points;
  }

  private x(grid: HeatGrid, point: number): number {
    return xAt(grid, this.timeAt(grid, point + 0.5));
  }

  private line(grid: HeatGrid, values: (number | null)[], most: number): string {
    const longestGap = Math.max(2, (LONGEST_SILENCE * this.points) / (grid.extent.to - grid.extent.from));
    let last = -Infinity;
    const steps = values.map((value, i) => {
      if (value === null) return "";
      const place = `${this.x(grid, i)} ${HEAP_PX - 2 - ((HEAP_PX - 4) * value) / (most || 1)}`;
      const step = i - last > longestGap ? `M${place}h0` : `L${place}`;
      last = i;
      return step;
    });
    return steps.join("");
  }

  private describeAt(clientX: number): void {
    const { grid } = this;
    if (!grid || !this.points) return;
    const [left, right] = [xAt(grid, grid.extent.from), xAt(grid, grid.extent.to)];
    const share = (clientX - this.chart.getBoundingClientRect().left - left) / (right - left);
    const point = clamp(Math.floor(share * this.points), this.points);
    const time = instantText(grid.startSecond * 1e3 + this.timeAt(grid, point) / 1e3).slice(11, 21);
    this.status.value = `At ${time} · ${figuresText(this.jvms, point)}`;
  }
}

const xAt = ({ range, columns, columnPx }: HeatGrid, time: number): number =>
  AXIS_LEFT_PX + columns * columnPx * shareAt(time, range);
