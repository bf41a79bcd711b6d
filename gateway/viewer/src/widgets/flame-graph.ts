// A flame graph with its search box, legend and details line. It knows only the CallTree interface.
import flamegraph, { type Cell } from "d3-flame-graph";
import { select } from "d3-selection";
import { type CallTree, counterpart, FRAME_KINDS, type Frame, widestMatch } from "../profile/call-tree";
import { actOnKey, button, element, onWidthChange } from "./dom";
import { type FlameCell, visibleCells } from "./flame-cells";
import { matcher } from "./search";
import { percentText, quantityText } from "./text";
import "./flame-graph.css";

const ROW_PX = 18;
const MIN_LABEL_PX = 35;
const HINT = "Click a frame to zoom. Keys: arrows move, Enter zooms, Esc zooms out, / searches.";

export interface FlameStyle {
  /** Any CSS colour. */
  colour(frame: Frame): string;
  /** What the details line says after the frame's name. */
  describe(frame: Frame, root: Frame, unit: string): string[];
  /** Whether a frame's width is an amount worth telling. */
  summed: boolean;
  /** Pairs of a label and a colour. */
  legend(tree: CallTree): [string, string][];
}

const kindColour = (kind: number): string => `var(--kind-${kind})`;

export const BY_KIND: FlameStyle = {
  colour: ({ kinds }) => kindColour(kinds.indexOf(Math.max(...kinds))),
  describe: ({ kinds, value }, root, unit) => [
    quantityText(value, unit),
    percentText(value, root.value),
    FRAME_KINDS.flatMap((label, kind) => {
      if (kind === 0 || !kinds[kind]) return [];
      return kinds[kind] === value ? label : `${percentText(kinds[kind], value)} ${label}`;
    }).join(", "),
  ],
  summed: true,
  legend: ({ kinds }) => [...kinds].sort().map((kind) => [FRAME_KINDS[kind], kindColour(kind)]),
};

function legendItem([label, colour]: [string, string]): HTMLElement {
  const swatch = element("i");
  swatch.style.background = colour;
  return element("li", {}, swatch, label);
}

export class FlameGraph {
  private readonly toolbar = element("div", { class: "toolbar" });
  private readonly search = element("input", {
    type: "search",
    placeholder: "Search: text or a pattern",
    "aria-label": "Search frames",
  });
  private readonly matched = element("output", { class: "matched" });
  private readonly reset = button("Reset zoom", () => this.zoom(this.tree?.root ?? null));
  private readonly legend = element("ul", { class: "legend", "aria-label": "Colours" });
  private readonly details = element("div", { class: "details", role: "status" }, HINT);
  private readonly graph = element("div", {
    class: "flame",
    tabindex: "0",
    role: "application",
    "aria-label": "Flame graph",
  });
  private readonly chart = flamegraph<FlameCell>()
    .cellHeight(ROW_PX)
    .inverted(true)
    .resetHeightOnZoom(true)
    .transitionDuration(0)
    .setLabelHandler(({ data }) => `${data.frame.name}\n${this.figures(data.frame)}`)
    .setColorMapper(({ data }) => this.colour(data.frame));
  private tree: CallTree | null = null;
  private unit = "";
  private style = BY_KIND;
  private focus: Frame | null = null;
  private cursor: Frame | null = null;
  private matches = matcher("");
  private drawn = new Map<Frame, SVGGElement>();

  constructor(
    parent: HTMLElement,
    private readonly onSearch: (query: string) => void = () => {},
  ) {
    this.toolbar.append(this.search, this.reset, this.matched, this.legend);
    parent.append(element("div", { class: "flame-head" }, this.toolbar, this.details), this.graph);
    this.search.addEventListener("input", () => {
      this.highlight();
      this.onSearch(this.search.value);
    });
    this.search.addEventListener("keydown", (event) => actOnKey(event, { Enter: () => this.zoomToMatch() }));
    // The library would zoom among the frames it has. Ours must add those that were too narrow before.
    this.graph.addEventListener("click", (event) => this.click(event), { capture: true });
    this.graph.addEventListener("mouseover", (event) => this.describe(frameAt(event)));
    this.graph.addEventListener("mouseleave", () => this.describe(this.cursor));
    this.graph.addEventListener("keydown", (event) => this.key(event));
    onWidthChange(this.graph, () => this.draw());
  }

  /** Keeps the search, and the zoom as far as the new tree has the same frames. */
  show(tree: CallTree, unit: string, style: FlameStyle = BY_KIND): void {
    this.tree = tree;
    this.unit = unit;
    this.style = style;
    this.cursor = null;
    this.legend.replaceChildren(...style.legend(tree).map(legendItem));
    this.zoom(this.focus ? counterpart(tree.root, this.focus) : tree.root);
    this.countMatches();
  }

  /** The next tree will be shown whole. */
  forgetZoom(): void {
    this.focus = null;
  }

  /** Does not call `onSearch`. */
  setSearch(query: string): void {
    if (query === this.search.value) return;
    this.search.value = query;
    this.highlight();
  }

  startSearch(): void {
    this.search.select();
    this.search.focus();
  }

  private colour(frame: Frame): string {
    return frame.parent && this.matches(frame.name) ? "var(--match)" : this.style.colour(frame);
  }

  private figures(frame: Frame): string {
    return this.style
      .describe(frame, this.tree?.root ?? frame, this.unit)
      .filter(Boolean)
      .join(" · ");
  }

  private describe(frame: Frame | null): void {
    if (!frame) this.details.replaceChildren(HINT);
    else this.details.replaceChildren(element("b", {}, frame.name), element("span", {}, this.figures(frame)));
  }

  private zoom(frame: Frame | null): void {
    this.focus = frame;
    this.reset.disabled = !frame?.parent;
    this.draw();
  }

  private draw(): void {
    this.drawn = new Map();
    const width = this.graph.clientWidth;
    if (this.focus?.value && !width) return;
    if (!this.focus?.value) {
      this.graph.replaceChildren(element("p", { class: "empty" }, "No samples here."));
    } else {
      // Starting afresh is cheaper than the library's animated update.
      this.graph.replaceChildren();
      const graph = select<HTMLElement, unknown>(this.graph).datum(visibleCells(this.focus, width));
      this.chart.width(width)(graph);
      for (const group of this.graph.querySelectorAll("g")) {
        this.drawn.set(frameOf(group), group);
        settle(group);
      }
    }
    this.point(this.cursor && this.drawn.has(this.cursor) ? this.cursor : null);
  }

  private point(frame: Frame | null): void {
    this.cursor = frame;
    this.graph.querySelector(".cursor")?.classList.remove("cursor");
    if (frame) this.drawn.get(frame)?.classList.add("cursor");
    this.describe(frame);
  }

  private highlight(): void {
    this.matches = matcher(this.search.value);
    for (const [frame, group] of this.drawn)
      group.firstElementChild?.setAttribute("fill", this.colour(frame));
    this.countMatches();
  }

  private countMatches(): void {
    this.matched.value = "";
    if (!this.tree || !this.search.value) return;
    const value = this.tree.matching(this.matches);
    const share = percentText(value, this.tree.root.value);
    const amount = this.style.summed ? ` (${quantityText(value, this.unit)})` : "";
    this.matched.value = value ? `Matched ${share}${amount}` : "No match";
  }

  private zoomToMatch(): void {
    if (!this.tree?.matching(this.matches)) return;
    this.cursor = widestMatch(this.tree.root, this.matches);
    this.zoom(this.cursor);
    this.graph.focus({ preventScroll: true });
    requestAnimationFrame(() => this.move(this.cursor));
  }

  private click(event: MouseEvent): void {
    event.stopPropagation();
    const frame = frameAt(event);
    if (!frame) return;
    this.cursor = frame;
    this.zoom(frame);
  }

  private move(frame: Frame | null | undefined): void {
    const group = frame && this.drawn.get(frame);
    if (!frame || !group) return;
    this.point(frame);
    group.scrollIntoView({ block: "nearest" });
  }

  private key(event: KeyboardEvent): void {
    const at = this.cursor ?? this.focus;
    if (!at) return;
    const shown = (frames: Frame[] = []): Frame[] => frames.filter((frame) => this.drawn.has(frame));
    const siblings = shown(at.parent?.children());
    actOnKey(event, {
      ArrowUp: () => this.move(at.parent),
      ArrowDown: () => this.move(shown(at.children()).sort((a, b) => b.value - a.value)[0]),
      ArrowLeft: () => this.move(siblings[siblings.indexOf(at) - 1]),
      ArrowRight: () => this.move(siblings[siblings.indexOf(at) + 1]),
      Enter: () => this.zoom(at),
      Escape: () => this.zoom(this.tree?.root ?? null),
    });
  }
}

/** The library sizes a frame a moment later, which flickers, and lays out labels that it then hides. */
function settle(group: SVGGElement): void {
  const width = group.getAttribute("width") ?? "0";
  group.firstElementChild?.setAttribute("width", width);
  if (Number(width) < MIN_LABEL_PX) group.querySelector("foreignObject")?.remove();
}

function frameOf(group: SVGGElement): Frame {
  return select<SVGGElement, Cell<FlameCell>>(group).datum().data.frame;
}

function frameAt(event: Event): Frame | null {
  const group = event.target instanceof Element && event.target.closest("g");
  return group ? frameOf(group) : null;
}
