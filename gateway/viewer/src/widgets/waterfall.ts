// A trace's spans on a timeline. Only the rows in sight are drawn, so its size costs nothing.
import type { Range } from "../profile/samples";
import { causeLabel, type Step } from "../trace/causes";
import { withLikeSpansGrouped } from "../trace/like-spans";
import { type Span, type SpanRow, spanRows, TIME_PARTS, unfoldedRows } from "../trace/span-tree";
import { actOnKey, button, element, onWidthChange, styled } from "./dom";
import { clamp } from "./heat-grid";
import { matcher } from "./search";
import { durationText, roundSteps, withoutPackage } from "./text";
import { isInSight, percent, placed } from "./timeline";
import { PART_LABELS, rangeOfSpan, spanElement } from "./waterfall-row";
import "./causes.css";
import "./waterfall.css";

const ROW_PX = 24;
const TICK_PX = 80;
const PAGE_ROWS = 10;
const SPARE_ROWS = 8;
/** A held arrow key chooses only the span that it stops at. */
const KEY_PAUSE_MS = 150;

export interface WaterfallOwner {
  /** A click, or Enter. */
  onChoose(span: string): void;
  /** The arrow keys or a search came to rest on a span. */
  onMove?(span: string): void;
  onZoom?(window: Range): void;
}

function legend(): HTMLElement {
  const bar = (kind: string, label: string): HTMLElement =>
    element("li", { class: kind }, element("i", { class: "bar" }), label);
  const parts = TIME_PARTS.map((part) =>
    element("li", { class: "part" }, element("i", { class: part }), PART_LABELS[part]),
  );
  return element(
    "ul",
    { class: "legend", "aria-label": "Key" },
    bar("", "Real"),
    bar("inferred", "Inferred"),
    bar("waiting", "Wait"),
    element("li", {}, element("i", { class: "critical" }), "Critical path"),
    ...parts,
  );
}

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
  private readonly pathSteps = element("div", { class: "timeline" });
  private readonly pathRow = element("div", { class: "span-head path" }, "Critical path", this.pathSteps);
  private readonly body = element("div", { class: "spans" });
  private readonly scroller = element(
    "div",
    { class: "span-scroller", tabindex: "0", role: "tree", "aria-label": "Waterfall", "data-place": "spans" },
    this.body,
  );
  private subject = "";
  private rows: SpanRow[] = [];
  private shown: SpanRow[] = [];
  /** By span ID, the rows that are not as they began: like spans begin folded, and the others open. */
  private readonly toggled = new Set<string>();
  private drawn = new Map<SpanRow, HTMLElement>();
  private chosen = "";
  /** Where the keyboard is. It may be a row of like spans, which cannot be chosen. */
  private cursor: SpanRow | null = null;
  private path: Step[] = [];
  private whole: Range = { from: 0, to: 1 };
  private zoomed: Range | null = null;
  /** Of the timeline. */
  private widthPx = 0;
  private keyTimer = 0;

  constructor(
    parent: HTMLElement,
    private readonly owner: WaterfallOwner,
  ) {
    this.toolbar.append(this.find, this.zoomButton, this.found, legend());
    const parts = TIME_PARTS.map((part) =>
      element("div", { class: "figure" }, element("i", { class: part }), PART_LABELS[part]),
    );
    const head = element("div", { class: "span-head" }, element("div", {}, "Span"), this.axis);
    head.append(element("div", {}, "Spent"), ...parts);
    parent.append(this.toolbar, element("div", { class: "waterfall" }, head, this.pathRow, this.scroller));
    this.scroller.addEventListener("scroll", () => this.draw());
    this.scroller.addEventListener("keydown", (event) => this.key(event));
    this.find.addEventListener("input", () => this.findFrom(0));
    this.find.addEventListener("keydown", (event) =>
      actOnKey(event, { Enter: () => this.findFrom(this.cursor ? this.rows.indexOf(this.cursor) + 1 : 0) }),
    );
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    onWidthChange(this.axis, () => {
      if (this.axis.clientWidth !== this.widthPx) this.zoom(this.zoomed);
    });
  }

  get window(): Range {
    return this.zoomed ?? this.whole;
  }

  /** While `subject` stays the same, so do the folds, the zoom, the search and the scrolling. */
  show(subject: string, spans: Span[]): void {
    this.rows = spanRows(withLikeSpansGrouped(spans));
    const from = spans.reduce((first, { start }) => Math.min(first, start), Infinity);
    this.whole = { from, to: spans.reduce((end, span) => Math.max(end, rangeOfSpan(span).to), from + 1) };
    if (subject !== this.subject) {
      this.toggled.clear();
      this.cursor = this.zoomed = null;
      this.chosen = this.find.value = this.found.value = "";
      this.scroller.scrollTop = 0;
    }
    this.subject = subject;
    this.cursor = this.rowOf(this.cursor?.span.id ?? "") ?? null;
    this.zoom(this.zoomed);
  }

  /** The steps that the strip above the spans shows. */
  showPath(path: Step[]): void {
    this.path = path;
    this.pathRow.hidden = !path.length;
    const steps = path.filter((step) => isInSight(step, this.window));
    this.pathSteps.replaceChildren(...steps.map((step) => this.stepElement(step)));
  }

  /** Marks that span, or none if it is not there. It tells the owner nothing. */
  select(id: string): void {
    if (id === this.chosen) return;
    this.chosen = id;
    const row = this.rowOf(id);
    if (row) this.point(row);
    else this.draw();
  }

  focus(): void {
    this.scroller.focus({ preventScroll: true });
  }

  private rowOf(id: string): SpanRow | undefined {
    return this.rows.find(({ span }) => span.id === id);
  }

  private stepElement(step: Step): HTMLElement {
    const label = `${causeLabel(step.cause)} ${durationText(step.to - step.from)}`;
    const title = step.method ? `${label}, in ${step.method}` : label;
    const made = element(
      "div",
      { class: "step", "data-cause": step.cause, title },
      element("span", {}, title),
    );
    made.addEventListener("click", () => this.choose(this.rowOf(step.span)));
    return placed(made, step, this.window);
  }

  private zoom(window: Range | null): void {
    this.zoomed = window;
    this.widthPx = this.axis.clientWidth;
    this.zoomButton.textContent = window ? "Whole trace" : "Zoom to span";
    this.drawAxis();
    this.showPath(this.path);
    this.layOut();
    this.owner.onZoom?.(this.window);
  }

  private toggleZoom(): void {
    const span = this.zoomed ? null : this.cursor?.span;
    this.zoom(span ? { from: span.start, to: span.start + Math.max(span.duration, 1) } : null);
  }

  private drawAxis(): void {
    const { from, to } = this.window;
    const origin = from > this.whole.from ? `at ${durationText(from - this.whole.from)}` : "0";
    const most = Math.max(2, Math.min(6, Math.floor(this.widthPx / TICK_PX)));
    const hasRoom = (time: number): boolean => !time || (1 - time / (to - from)) * this.widthPx > TICK_PX / 2;
    const ticks = roundSteps(to - from, most)
      .filter(hasRoom)
      .map((time) =>
        styled(element("span", {}, time ? durationText(time) : origin), {
          left: percent(time / (to - from)),
        }),
      );
    this.axis.replaceChildren(...ticks);
  }

  private readonly isFolded = ({ span }: SpanRow): boolean =>
    Boolean(span.members) !== this.toggled.has(span.id);

  private layOut(): void {
    this.shown = unfoldedRows(this.rows, this.isFolded);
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
      made.setAttribute("aria-selected", String(row.span.id === this.chosen));
      made.classList.toggle("cursor", row === this.cursor);
      previous = made;
    }
    this.zoomButton.disabled = !this.cursor && !this.zoomed;
  }

  private rowElement(row: SpanRow, index: number): HTMLElement {
    const made = styled(spanElement(row, this.isFolded(row), this.window, this.widthPx), {
      top: `${index * ROW_PX}px`,
    });
    made.id = `span-${row.span.id}`;
    made.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.matches(".fold")) this.toggle([row]);
      else this.choose(row);
    });
    return made;
  }

  private toggle(rows: SpanRow[]): void {
    for (const { span } of rows) if (!this.toggled.delete(span.id)) this.toggled.add(span.id);
    if (rows.length) this.layOut();
  }

  private point(row: SpanRow): void {
    this.cursor = row;
    const hiding = [];
    for (let above = row.parent; above; above = above.parent) if (this.isFolded(above)) hiding.push(above);
    this.toggle(hiding);
    const top = this.shown.indexOf(row) * ROW_PX;
    const { scrollTop, clientHeight } = this.scroller;
    this.scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_PX - clientHeight));
    this.scroller.setAttribute("aria-activedescendant", `span-${row.span.id}`);
    this.draw();
  }

  private choose(row: SpanRow | undefined): void {
    if (!row) return;
    clearTimeout(this.keyTimer);
    this.point(row);
    if (row.span.members) this.toggle([row]);
    else this.owner.onChoose(row.span.id);
  }

  private move(row: SpanRow | null | undefined): void {
    if (!row) return;
    this.point(row);
    clearTimeout(this.keyTimer);
    if (row.span.members) return;
    const { subject } = this;
    this.keyTimer = setTimeout(() => {
      if (this.scroller.isConnected && this.subject === subject) this.owner.onMove?.(row.span.id);
    }, KEY_PAUSE_MS);
  }

  /** A method may be pasted with its package, which a span's name lacks. */
  private findFrom(start: number): void {
    const { value } = this.find;
    const tests = [matcher(value), matcher(withoutPackage(value))];
    const matches = ({ span }: SpanRow): boolean => !span.members && tests.some((test) => test(span.name));
    const all = this.rows.filter(matches);
    const next = all.length ? (this.rows.slice(start).find(matches) ?? all[0]) : undefined;
    this.found.value = next ? `${all.indexOf(next) + 1} of ${all.length}` : value && "No match";
    this.move(next);
  }

  private key(event: KeyboardEvent): void {
    const row = this.cursor ?? this.shown[0];
    if (!row) return;
    const at = this.cursor ? this.shown.indexOf(row) : -1;
    const step = (rows: number) => (): void => this.move(this.shown[clamp(at + rows, this.shown.length)]);
    const open = row.descendants > 0 && !this.isFolded(row);
    actOnKey(event, {
      ArrowUp: step(-1),
      ArrowDown: step(1),
      PageUp: step(-PAGE_ROWS),
      PageDown: step(PAGE_ROWS),
      Home: step(-Infinity),
      End: step(Infinity),
      ArrowLeft: () => (open ? this.toggle([row]) : this.move(row.parent)),
      ArrowRight: () => (this.isFolded(row) ? this.toggle([row]) : open && step(1)()),
      Enter: () => this.choose(row),
      z: () => this.toggleZoom(),
    });
  }
}
