// A flame graph beside its table of methods, for one set of samples or for two.
import { callTree } from "../profile/call-tree";
import { comparedMethods, comparedTree } from "../profile/difference";
import { type Frames, shownStacks, topMethods, type WeightedStacks } from "../profile/methods";
import { Choice } from "./controls";
import { byChange } from "./difference-style";
import { element } from "./dom";
import { FlameGraph } from "./flame-graph";
import { ComparedMethodTable, MethodTable } from "./method-tables";
import { exactQuery } from "./search";
import "./flame-panel.css";

export const FRAME_LABELS: Record<Frames, string> = {
  down: "From your code down",
  own: "Your code only",
  all: "All frames",
};

const SELF_NOTE = "Self includes the library and native code that a method calls.";

export interface PanelChoices {
  frames: Frames;
  leavesFirst: boolean;
  search: string;
}

export interface PanelOwner {
  /** The panel already shows the change. */
  onChoose?(change: Partial<PanelChoices>): void;
  pageOf?(method: string): string;
}

/** One side is a profile. Two are a base and what is compared with it, and have names. */
export interface PanelContent {
  sides: WeightedStacks[];
  names?: [string, string];
  unit: string;
}

export class FlamePanel {
  /** Before the panel's own controls. The owner fills it. */
  readonly heading = element("div", { class: "heading" });
  /** Under the heading. The owner fills it. */
  readonly notes = element("div", { class: "panel-notes" });
  /** Above the table. The owner fills it. */
  readonly extras = element("div");
  private readonly frames = new Choice("Frames", (id) => this.choose({ frames: id as Frames }), false);
  private readonly reversed = element("input", { type: "checkbox" });
  /** The owner may add controls of its own. */
  readonly controls = element("div", { class: "panel-controls" }, this.frames.root);
  private readonly graph = element("section");
  private readonly tables = element("div");
  private readonly selfNote = element("p", { class: "note self-note" }, SELF_NOTE);
  private readonly empty = element("div");
  private readonly flame = new FlameGraph(this.graph, (search) => this.choose({ search }));
  private readonly table: MethodTable;
  private readonly comparedTable: ComparedMethodTable;
  private choices: PanelChoices = { frames: "down", leavesFirst: false, search: "" };
  private content: PanelContent | null = null;
  readonly root = element(
    "div",
    { class: "panel" },
    element("div", { class: "toolbar panel-head" }, this.heading, this.controls),
    this.notes,
    element(
      "div",
      { class: "panel-body" },
      element("div", {}, this.graph, this.empty),
      element("aside", {}, this.extras, this.tables),
    ),
  );

  constructor(private readonly owner: PanelOwner = {}) {
    const actions = { mark: (method: string) => this.mark(method), pageOf: owner.pageOf };
    this.table = new MethodTable(actions);
    this.comparedTable = new ComparedMethodTable(actions);
    this.controls.append(element("label", {}, this.reversed, " Leaves first"));
    this.reversed.addEventListener("change", () => this.choose({ leavesFirst: this.reversed.checked }));
  }

  forgetZoom(): void {
    this.flame.forgetZoom();
  }

  search(search: string): void {
    this.choose({ search });
  }

  startSearch(): void {
    this.flame.startSearch();
  }

  showEmpty(explanation: HTMLElement = element("div")): void {
    this.content = null;
    this.setEmpty(explanation);
  }

  /** Draws only if the content is another object, or a choice needs it. Does not call `onChoose`. */
  show(content: PanelContent, choices = this.choices): void {
    const isDrawn =
      content === this.content &&
      choices.frames === this.choices.frames &&
      choices.leavesFirst === this.choices.leavesFirst;
    this.content = content;
    this.choices = choices;
    this.setEmpty(null);
    this.frames.show(Object.entries(FRAME_LABELS), choices.frames);
    this.reversed.checked = choices.leavesFirst;
    this.flame.setSearch(choices.search);
    if (!isDrawn) this.draw(content);
  }

  private choose(change: Partial<PanelChoices>): void {
    if (this.content) this.show(this.content, { ...this.choices, ...change });
    this.owner.onChoose?.(change);
  }

  /** A second choice of the same method ends the search. */
  private mark(method: string): void {
    const search = exactQuery(method);
    this.search(search === this.choices.search ? "" : search);
  }

  private setEmpty(explanation: HTMLElement | null): void {
    this.empty.replaceChildren(explanation ?? "");
    this.graph.hidden = this.tables.hidden = this.controls.hidden = explanation !== null;
  }

  private draw({ sides, names, unit }: PanelContent): void {
    const { frames, leavesFirst } = this.choices;
    const trees = sides
      .map((side) => shownStacks(side, frames))
      .map(({ stacks, self }) => callTree(stacks, self, leavesFirst));
    const methods = sides.map((side) => topMethods(side, frames));
    const scale = { unit, total: Math.max(...trees.map(({ root }) => root.value)) };
    if (names) {
      const tree = comparedTree(trees[0], trees[1]);
      this.flame.show(tree, unit, byChange(tree.root, names));
      this.comparedTable.show(comparedMethods(methods[0], methods[1]), names, scale);
    } else {
      this.flame.show(trees[0], unit);
      this.table.show(methods[0], scale);
    }
    const table = (names ? this.comparedTable : this.table).root;
    if (this.tables.firstChild !== table) this.tables.replaceChildren(table, this.selfNote);
    this.selfNote.hidden = frames === "all";
  }
}
