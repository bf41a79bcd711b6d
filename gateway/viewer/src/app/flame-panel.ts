// A flame graph beside its table of methods, for one selection of samples or for two.
import { callTree } from "../profile/call-tree";
import { comparedMethods, comparedTree } from "../profile/difference";
import { applicationStacks, methodTotals, type WeightedStacks } from "../profile/methods";
import { byChange } from "../widgets/difference-style";
import { element } from "../widgets/dom";
import { FlameGraph } from "../widgets/flame-graph";
import { ApiError, type Diff, type Flame, pprofAddress, type Query } from "./api";
import { Choice, type Options } from "./controls";
import { comparedMethodTable, methodTable } from "./method-tables";
import { noticeOf } from "./notices";
import { amend, go, Route } from "./route";
import "./flame-panel.css";

const FRAME_OPTIONS: Options = [
  ["", "From your code down"],
  ["own", "Your code only"],
  ["all", "All frames"],
];

export interface Comparison {
  /** Of the base, and of what is compared with it. So are the factors. */
  names: [string, string];
  factors: [number, number];
}

function weighted({ stacks }: Flame, self: number[], factor: number, frames: string): WeightedStacks {
  const whole = {
    stacks: {
      names: stacks.names,
      parent: Uint32Array.from(stacks.parent),
      name: Uint32Array.from(stacks.name),
      kind: Uint8Array.from(stacks.kind),
    },
    self: Float64Array.from(self).map((weight) => weight * factor),
  };
  return frames === "all" ? whole : applicationStacks(whole, stacks.application, frames === "own");
}

export function pprofLink(): HTMLAnchorElement {
  return element("a", { class: "button", download: "" }, "Download pprof");
}

export class FlamePanel {
  /** Before the panel's own controls. The owner fills it. */
  readonly heading = element("div", { class: "heading" });
  /** Above the table. The owner fills it. */
  readonly extras = element("div");
  private readonly frames = new Choice("Frames", (frames) => go({ frames: frames || null }), false);
  private readonly reversed = element("input", { type: "checkbox" });
  private readonly download = pprofLink();
  private readonly controls = element("div", { class: "panel-controls" }, this.frames.root);
  private readonly graph = element("section");
  private readonly table = element("div");
  private readonly empty = element("div");
  private readonly lowerBounds = element("p", { class: "note lower-bounds", hidden: "" });
  private readonly flame = new FlameGraph(this.graph, (search) => amend({ search: search || null }));
  private drawn: unknown[] = [];
  readonly root = element(
    "div",
    { class: "panel" },
    element("div", { class: "toolbar panel-head" }, this.heading, this.controls),
    this.lowerBounds,
    element(
      "div",
      { class: "panel-body" },
      element("div", {}, this.graph, this.empty),
      element("aside", {}, this.extras, this.table),
    ),
  );

  constructor(private readonly methodOrder: "self" | "total") {
    this.controls.append(element("label", {}, this.reversed, " Leaves first"), this.download);
    this.reversed.addEventListener("change", () => go({ leaves: this.reversed.checked ? "first" : null }));
  }

  forgetZoom(): void {
    this.flame.forgetZoom();
  }

  /** If the gateway refuses, says why in the panel and gives null. The controls around it, the way on, stay. */
  async load<Answer extends Flame>(answer: Promise<Answer>): Promise<Answer | null> {
    try {
      const loaded = await answer;
      this.noteLowerBounds(loaded.lower_bounds);
      return loaded;
    } catch (failure) {
      if (!(failure instanceof ApiError) || failure.status === 0) throw failure;
      this.noteLowerBounds([]);
      this.showEmpty(noticeOf(failure).element());
      return null;
    }
  }

  showEmpty(explanation?: HTMLElement): void {
    this.drawn = [];
    if (!explanation) this.noteLowerBounds([]);
    this.setEmpty(explanation ?? element("div"));
  }

  show(answer: Flame, selection: Query): void {
    if (!this.prepare(selection, answer)) return;
    const samples = weighted(answer, answer.self, 1, this.frameChoice());
    this.flame.show(callTree(samples.stacks, samples.self, this.reversed.checked), answer.unit);
    const options = { unit: answer.unit, total: Number(answer.total), onChoose: this.search };
    this.table.replaceChildren(methodTable(methodTotals(samples), this.methodOrder, options));
  }

  compare(answer: Diff, selection: Query, { names, factors }: Comparison): void {
    if (!this.prepare(selection, answer, ...names, ...factors)) return;
    const sides = [answer.base, answer].map(({ self }, i) =>
      weighted(answer, self, factors[i], this.frameChoice()),
    );
    const [before, after] = sides.map(({ stacks, self }) => callTree(stacks, self, this.reversed.checked));
    const tree = comparedTree(before, after);
    this.flame.show(tree, answer.unit, byChange(tree.root, names));
    const methods = comparedMethods(methodTotals(sides[0]), methodTotals(sides[1]));
    const options = {
      unit: answer.unit,
      total: Math.max(before.root.value, after.root.value),
      onChoose: this.search,
    };
    this.table.replaceChildren(comparedMethodTable(methods, names, options));
  }

  private noteLowerBounds(sentences: string[]): void {
    this.lowerBounds.textContent = sentences.map((sentence) => `${sentence}.`).join(" ");
    this.lowerBounds.hidden = !sentences.length;
  }

  private frameChoice(): string {
    return FRAME_OPTIONS.find(([id]) => id === new Route().get("frames"))?.[0] ?? "";
  }

  /** A second choice of the same method ends the search. */
  private readonly search = (method: string): void => {
    const search = new Route().get("search") === method ? null : method;
    this.flame.setSearch(search ?? "");
    amend({ search });
  };

  private setEmpty(explanation: HTMLElement | null): void {
    this.empty.replaceChildren(explanation ?? "");
    this.graph.hidden = this.table.hidden = this.controls.hidden = explanation !== null;
  }

  /** Sets the controls, and tells whether the picture differs from the one that is shown. */
  private prepare(selection: Query, ...sources: unknown[]): boolean {
    const route = new Route();
    this.setEmpty(null);
    this.frames.show(FRAME_OPTIONS, this.frameChoice());
    this.reversed.checked = route.get("leaves") === "first";
    this.download.href = pprofAddress(selection);
    this.flame.setSearch(route.get("search") ?? "");
    const before = this.drawn;
    this.drawn = [...sources, this.frameChoice(), this.reversed.checked];
    return this.drawn.some((source, i) => source !== before[i]);
  }
}
