// A trace's spans on a timeline. Only the rows in sight are drawn, so its size costs nothing.
import type { Range } from "../profile/samples";
import { type Span, type SpanRow, spanRows, TIME_PARTS, unfoldedRows } from "../trace/span-tree";
import { actOnKey, button, element, styled } from "./dom";
import { clamp } from "./heat-grid";
import { durationText, roundSteps } from "./text";
import { PART_LABELS, spanElement } from "./waterfall-row";
import "./waterfall.css";

const ROW_PX = 24;
const PAGE_ROWS = 10;
const SPARE_ROWS = 8;
/** A held arrow key chooses only the span that it stops at. */
const KEY_PAUSE_MS = 150;

const key = (kind: string, label: string): HTMLElement =>
  element("li", { class: kind }, element("i", { class: "bar" }), label);

export class Waterfall {
  /** The owner may add a title and controls of its own. */
  readonly toolbar = element("div", { class: "toolbar" });
  private readonly find = element("input", {
    type: "search",
    placeholder: "Find a span",
    "aria-label": "Find a span",
  });
  private readonly found = element("output", { class: "note" });
  private readonly zoomButton = button("Zoom to span", () => this.toggleZoom());
  private readonly axis = element("div", { class: "timeline axis" });
  private readonly body = element("div", { class: "spans" });
  private readonly scroller = element(
    "div",
    { class: "span-scroller", tabindex: "0", role: "tree", "aria-label": "Waterfall" },
    this.body,
  );
  private rows: SpanRow[] = [];
  private shown: SpanRow[] = [];
  private readonly folded = new Set<SpanRow>();
  private drawn = new Map<SpanRow, HTMLElement>();
  private current: SpanRow | null = null;
  private whole: Range = { from: 0, to: 1 };
  private window = this.whole;
  private keyTimer = 0;

  /** With `choosesOnMove`, the arrow keys choose a span as a click does. Otherwise only Enter does. */
  constructor(
    parent: HTMLElement,
    private readonly onChoose: (span: Span) => void,
    private readonly choosesOnMove: boolean,
  ) {
    const legend = element(
      "ul",
      { class: "legend" },
      key("", "Real"),
      key("inferred", "Inferred from samples"),
    );
    this.toolbar.append(legend, this.found, this.find, this.zoomButton);
    const parts = TIME_PARTS.map((part) =>
      element("div", { class: "figure" }, element("i", { class: part }), PART_LABELS[part]),
    );
    const head = element("div", { class: "span-head" }, element("div", {}, "Span"), this.axis);
    head.append(element("div", {}, "Time spent"), ...parts);
    parent.append(this.toolbar, element("div", { class: "waterfall" }, head, this.scroller));
    this.scroller.addEventListener("scroll", () => this.draw());
    this.scroller.addEventListener("keydown", (event) => this.key(event));
    this.find.addEventListener("input", () => this.findFrom(0));
    this.find.addEventListener("keydown", (event) =>
      actOnKey(event, { Enter: () => this.findFrom(this.current ? this.rows.indexOf(this.current) + 1 : 0) }),
    );
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  show(spans: Span[]): void {
    this.rows = spanRows(spans);
    this.whole = { from: 0, to: spans.reduce((end, span) => Math.max(end, span.start + span.duration), 1) };
    this.folded.clear();
    this.current = null;
    this.find.value = this.found.value = "";
    this.scroller.scrollTop = 0;
    this.setWindow(this.whole);
  }

  /** Marks that span, or else the first, and returns it. Does not call `onChoose`. */
  select(id: string): Span | undefined {
    const row = this.rows.find(({ span }) => span.id === id) ?? this.rows[0];
    if (row) this.point(row);
    return row?.span;
  }

  focus(): void {
    this.scroller.focus({ preventScroll: true });
  }

  private setWindow(window: Range): void {
    this.window = window;
    this.zoomButton.textContent = window === this.whole ? "Zoom to span" : "Whole trace";
    const length = window.to - window.from;
    const ticks = roundSteps(length, 6).map((time) =>
      styled(
        element(
          "span",
          {},
          time ? durationText(time) : window.from ? `at ${durationText(window.from)}` : "0",
        ),
        {
          left: `${(100 * time) / length}%`,
        },
      ),
    );
    this.axis.replaceChildren(...ticks);
    this.layOut();
  }

  private toggleZoom(): void {
    const span = this.current?.span;
    const zoomIn = span && this.window === this.whole;
    this.setWindow(zoomIn ? { from: span.start, to: span.start + Math.max(span.duration, 1) } : this.whole);
  }

  private layOut(): void {
    this.shown = unfoldedRows(this.rows, this.folded);
    this.body.style.height = `${this.shown.length * ROW_PX}px`;
    this.body.replaceChildren();
    this.drawn.clear();
    this.draw();
  }

  private draw(): void {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / ROW_PX) - SPARE_ROWS);
    const rows = this.shown.slice(first, Math.ceil((scrollTop + clientHeight) / ROW_PX) + SPARE_ROWS);
    const before = this.drawn;
    this.drawn = new Map(rows.map((row, i) => [row, before.get(row) ?? this.rowElement(row, first + i)]));
    // Rows that stay are left in place, or a click that spans a redraw would be lost.
    for (const [row, made] of before) if (!this.drawn.has(row)) made.remove();
    let previous: HTMLElement | null = null;
    for (const [row, made] of this.drawn) {
      if (!before.has(row))
        this.body.insertBefore(made, previous ? previous.nextSibling : this.body.firstChild);
      made.setAttribute("aria-selected", String(row === this.current));
      previous = made;
    }
    this.zoomButton.disabled = !this.current && this.window === this.whole;
  }

  private rowElement(row: SpanRow, index: number): HTMLElement {
    const made = styled(spanElement(row, this.folded.has(row), this.window), { top: `${index * ROW_PX}px` });
    made.id = `span-${row.span.id}`;
    made.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.matches(".fold")) this.fold(row, !this.folded.has(row));
      else this.choose(row);
    });
    return made;
  }

  private fold(row: SpanRow, folded: boolean): void {
    if (folded) this.folded.add(row);
    else this.folded.delete(row);
    this.layOut();
  }

  private point(row: SpanRow): void {
    this.current = row;
    const foldedBefore = this.folded.size;
    for (let above = row.parent; above; above = above.parent) this.folded.delete(above);
    if (this.folded.size !== foldedBefore) this.layOut();
    const top = this.shown.indexOf(row) * ROW_PX;
    const { scrollTop, clientHeight } = this.scroller;
    this.scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_PX - clientHeight));
    this.scroller.setAttribute("aria-activedescendant", `span-${row.span.id}`);
    this.draw();
  }

  private choose(row: SpanRow): void {
    clearTimeout(this.keyTimer);
    this.point(row);
    this.onChoose(row.span);
  }

  private move(row: SpanRow | null | undefined): void {
    if (!row) return;
    this.point(row);
    clearTimeout(this.keyTimer);
    if (!this.choosesOnMove) return;
    this.keyTimer = setTimeout(() => this.scroller.isConnected && this.onChoose(row.span), KEY_PAUSE_MS);
  }

  private findFrom(start: number): void {
    const text = this.find.value.toLowerCase();
    const matches = ({ span }: SpanRow): boolean => span.name.toLowerCase().includes(text);
    const all = text ? this.rows.filter(matches) : [];
    const next = all.length ? (this.rows.slice(start).find(matches) ?? all[0]) : undefined;
    this.found.value = next ? `${all.indexOf(next) + 1} of ${all.length}` : text && "No match";
    this.move(next);
  }

  private key(event: KeyboardEvent): void {
    const row = this.current ?? this.shown[0];
    if (!row) return;
    const at = this.current ? this.shown.indexOf(row) : -1;
    const step = (rows: number) => (): void => this.move(this.shown[clamp(at + rows, this.shown.length)]);
    const open = row.descendants > 0 && !this.folded.has(row);
    actOnKey(event, {
      ArrowUp: step(-1),
      ArrowDown: step(1),
      PageUp: step(-PAGE_ROWS),
      PageDown: step(PAGE_ROWS),
      Home: step(-Infinity),
      End: step(Infinity),
      ArrowLeft: () => (open ? this.fold(row, true) : this.move(row.parent)),
      ArrowRight: () => (this.folded.has(row) ? this.fold(row, false) : open && step(1)()),
      Enter: () => this.choose(row),
      z: () => this.toggleZoom(),
    });
  }
}
