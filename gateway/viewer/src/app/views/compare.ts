// The differential flame graph.
import { element } from "../../widgets/dom";
import { SECOND } from "../../widgets/heat-grid";
import { countText, quantityText } from "../../widgets/text";
import { ask, type Diff, type Query, type Weights } from "../api";
import { Choice, Segments } from "../controls";
import { FlamePanel } from "../flame-panel";
import { emptyState, noProfiles, paragraph } from "../notices";
import { go, rangeParameters } from "../route";
import { loadChoices, SampleFilter, selectionOf, typeForRequests } from "../sample-filter";
import type { View, Visit } from "../view";
import { type Mode, type Side, SlowAgainstTypical, TwoRanges, TwoVersions } from "./compare-sides";

const MODES = ["slow", "time", "version"] as const;

interface Scale {
  id: string;
  label: string;
  factor(weights: Weights, side: Side): number;
}

/** Two sides seldom hold the same amount of work. The first that applies is the default. */
function scalesFor(diff: Diff, mode: string): Scale[] {
  const scales: (Scale | false)[] = [
    Boolean(diff.requests && diff.base.requests) && {
      id: "request",
      label: "Per request",
      factor: ({ requests }) => 1 / (requests ?? 1),
    },
    mode === "time" && {
      id: "second",
      label: "Per second",
      factor: (_, { range }) => SECOND / (range.to - range.from),
    },
    {
      id: "share",
      label: "Scaled to equal totals",
      factor: ({ total }) => Number(diff.total) / Number(total),
    },
    { id: "none", label: "As measured", factor: () => 1 },
  ];
  return scales.filter((scale) => scale !== false);
}

function diffSelection(filter: Query, [base, other]: [Side, Side]): Query {
  const ofBase = Object.entries({ ...base.selection, ...base.range }).map(([key, value]) => [
    `base.${key}`,
    value,
  ]);
  return { ...filter, ...other.selection, ...other.range, ...Object.fromEntries(ofBase) };
}

function sideCard({ name, description }: Side, { total, requests }: Weights, unit: string): HTMLElement {
  const amount =
    quantityText(Number(total), unit) + (requests === null ? "" : ` in ${countText(requests, "request")}`);
  const text = element("span", { title: description }, description);
  return element(
    "div",
    { class: "side" },
    element("b", {}, name),
    text,
    element("span", { class: "note" }, amount),
  );
}

export class CompareView implements View {
  private readonly modes: Record<(typeof MODES)[number], Mode> = {
    slow: new SlowAgainstTypical(),
    time: new TwoRanges(),
    version: new TwoVersions(),
  };
  private readonly modeControl = new Segments("Compare", (mode) =>
    go({ mode, scale: null, ...rangeParameters(null, "base."), ...rangeParameters(null, "selected.") }),
  );
  private readonly filter = new SampleFilter();
  private readonly cards = element("div", { class: "sides" });
  private readonly scale = new Choice("Amounts", (scale) => go({ scale }));
  private readonly hint = element("span", { class: "note" });
  private readonly panel = new FlamePanel("total");
  readonly root = element("div", { class: "compare" }, this.filter.root);

  constructor() {
    this.filter.root.prepend(this.modeControl.root);
    this.panel.heading.append(this.scale.root, this.hint);
    this.root.append(this.modes.version.root, this.cards, this.modes.time.root, this.panel.root);
  }

  async show(visit: Visit): Promise<void> {
    const { route, signal } = visit;
    const scope = await visit.scope();
    const { name, types } = scope.service;
    if (!types.length) throw noProfiles(name);
    const choices = await loadChoices(visit, scope);
    const known = MODES.find((other) => other === route.get("mode"));
    const id = known ?? (choices.endpoints.length ? "slow" : "time");
    const mode = this.modes[id];
    const filter = selectionOf(route, scope, id === "slow" ? typeForRequests(types) : types[0]);
    if (id === "slow") filter.endpoint ??= choices.endpoints[0]?.name ?? null;
    const setting = { visit, scope, choices, filter };
    const sides = mode.sides(setting);

    if (!this.root.isConnected || mode.root.hidden) {
      this.panel.showEmpty();
      this.cards.replaceChildren();
    }
    visit.reveal(`${mode.label}, ${name}`);
    this.modeControl.show(
      MODES.map((other) => [other, this.modes[other].label]),
      id,
    );
    this.filter.show(scope, filter, choices, id === "slow");
    for (const other of MODES) this.modes[other].root.hidden = other !== id;
    this.hint.textContent = mode.hint;
    this.cards.hidden = this.panel.heading.hidden = !Array.isArray(sides);
    if (!Array.isArray(sides)) return this.panel.showEmpty(sides);
    mode.show?.(setting, sides);

    const diff = await this.panel.load(ask("diff", diffSelection(filter, sides), signal));
    if (diff) this.showDiff(diff, filter, sides, scalesFor(diff, id), route.get("scale"));
    else this.cards.replaceChildren();
  }

  private showDiff(
    diff: Diff,
    filter: Query,
    sides: [Side, Side],
    scales: Scale[],
    scaleId: string | null,
  ): void {
    const weights = [diff.base, diff];
    this.cards.replaceChildren(...sides.map((side, i) => sideCard(side, weights[i], diff.unit)));
    const scale = scales.find(({ id }) => id === scaleId) ?? scales[0];
    this.scale.show(
      scales.map(({ id, label }) => [id, label]),
      scale.id,
    );
    if (!Number(diff.total) && !Number(diff.base.total)) {
      const cure = paragraph("Choose another profile type, remove a filter, or widen the time range.");
      this.panel.showEmpty(emptyState(`No ${filter.type} samples on either side`, cure));
      return;
    }
    // An empty side cannot be scaled, and leaves nothing to scale the other to.
    const [before, after] = sides
      .map((side, i) => scale.factor(weights[i], side))
      .map((factor) => (factor > 0 && factor < Infinity ? factor : 1));
    this.panel.compare(diff, diffSelection(filter, sides), {
      names: [sides[0].name, sides[1].name],
      factors: [before, after],
    });
  }
}
