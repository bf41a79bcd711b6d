// The differential flame graph.
import { Choice, Segments } from "../../widgets/controls";
import { element, fill } from "../../widgets/dom";
import { countText, quantityText } from "../../widgets/text";
import { waysOn } from "../advice";
import { ask, type ComparedWeights, type Diff, type Query } from "../api";
import { FilterBar } from "../filter-bar";
import { Filters, loadChoices, sampleSelection, typeForRequests } from "../filters";
import { emptyState, noProfiles, paragraph, warning } from "../notices";
import { PANEL_KEYS, ProfilePanel } from "../profile-panel";
import { go, Route, rangeParameters } from "../route";
import type { View, Visit } from "../view";
import { recordedText, SCALE_IDS, scalesFor, whyDoubtful, whyEmpty } from "./compare-scales";
import {
  type Mode,
  type Setting,
  SIDE_KEYS,
  type Side,
  SlowAgainstTypical,
  TwoRanges,
  TwoVersions,
} from "./compare-sides";
import { Verdict } from "./compare-verdict";

const MODES = ["slow", "time", "version"] as const;
type ModeId = (typeof MODES)[number];

function diffSelection(samples: Query, [base, other]: [Side, Side]): Query {
  const ofBase = Object.entries({ ...base.selection, ...base.range }).map(([key, value]) => [
    `base.${key}`,
    value,
  ]);
  return { ...samples, ...other.selection, ...other.range, ...Object.fromEntries(ofBase) };
}

function sideCard(side: Side, weights: ComparedWeights, unit: string, mode: ModeId): HTMLElement {
  const { total, requests } = weights;
  const amount =
    quantityText(Number(total), unit) +
    (requests === null ? "" : ` in ${countText(requests, "request")}`) +
    (mode === "time" ? recordedText(side, weights) : "");
  return element(
    "div",
    { class: "side" },
    element("b", {}, side.name),
    element("span", { title: side.description }, side.description),
    element("output", { class: "note" }, amount),
  );
}

export class CompareView implements View {
  readonly keys = ["mode", "scale", ...SIDE_KEYS, ...PANEL_KEYS];
  private readonly modes: Record<ModeId, Mode> = {
    slow: new SlowAgainstTypical(),
    time: new TwoRanges(),
    version: new TwoVersions(),
  };
  private readonly modeControl = new Segments("Compare", (mode) => this.chooseMode(mode));
  private readonly bar = new FilterBar();
  private readonly cards = element("div", { class: "sides" });
  private readonly warnings = element("div");
  private readonly verdict = new Verdict();
  private readonly scale = new Choice("Amounts", (scale) => go({ scale }));
  private readonly hint = element("span", { class: "note" });
  private readonly panel = new ProfilePanel(() => this.pageChanges);
  readonly root = element(
    "div",
    { class: "compare" },
    element(
      "div",
      { class: "toolbar" },
      this.modeControl.root,
      this.modes.slow.root,
      this.modes.version.root,
    ),
    this.bar.root,
    this.cards,
    this.modes.time.root,
    this.warnings,
    this.verdict.root,
    this.panel.root,
  );
  private pageChanges: Query = {};

  constructor() {
    this.panel.heading.append(this.scale.root, this.hint);
  }

  async show(visit: Visit): Promise<void> {
    const { route, signal } = visit;
    const scope = await visit.scope();
    const { name, types } = scope.service;
    if (!types.length) throw noProfiles(name);
    const choices = await loadChoices(visit, scope);
    const id = route.oneOf("mode", MODES) ?? (choices.endpoints.length ? "slow" : "time");
    const mode = this.modes[id];
    const filters = new Filters(route, (filter) => mode.whyNot?.(filter, route) ?? null);
    const samples = sampleSelection(
      route,
      scope,
      filters.query(),
      (id === "slow" && typeForRequests(types)) || types[0],
    );
    const endpoint = id === "slow" ? (route.get("endpoint") ?? choices.endpoints[0]?.name) : null;
    if (endpoint) samples.endpoint = endpoint;
    const setting = { visit, scope, choices, filters, samples };
    const sides = await mode.sides(setting);

    if (!this.root.isConnected || mode.root.hidden) this.clear();
    visit.reveal(`${mode.label}, ${name}`);
    this.pageChanges = { type: samples.type, endpoint: samples.endpoint ?? null };
    this.showControls(id, setting, endpoint);
    this.panel.heading.hidden = !Array.isArray(sides);
    if (!Array.isArray(sides)) return this.clear(sides);
    const charts = mode.show?.(setting, sides);
    const diff = await this.panel.load(ask("diff", diffSelection(samples, sides), signal));
    if (!diff) this.clearSides();
    this.verdict.root.hidden = true;
    if (diff && this.showDiff(diff, setting, sides, id)) await this.verdict.show(setting, sides);
    await charts;
  }

  /** Two dragged ranges are sides, and would become a filter of another mode. */
  private chooseMode(mode: string): void {
    const wereSides = !this.modes.time.root.hidden && mode !== "time" && new Route().get("base.from");
    const ranges = wereSides
      ? { ...rangeParameters(null, "base."), ...rangeParameters(null, "selected.") }
      : {};
    go({ mode, scale: null, ...ranges });
  }

  private clearSides(): void {
    fill(this.cards);
    fill(this.warnings);
    this.verdict.root.hidden = true;
  }

  private clear(explanation?: HTMLElement): void {
    this.clearSides();
    this.panel.clear(explanation);
  }

  private showControls(id: ModeId, setting: Setting, endpoint: string | null): void {
    this.modeControl.show(
      MODES.map((other) => [other, this.modes[other].label]),
      id,
    );
    // With two ranges, the selected time is a side and no filter.
    const scope = id === "time" ? { ...setting.scope, selected: null } : setting.scope;
    this.bar.show({ ...setting, scope, type: setting.samples.type, endpoint });
    for (const other of MODES) this.modes[other].root.hidden = other !== id;
    this.hint.textContent = this.modes[id].hint;
  }

  /** Says whether there was anything to compare. */
  private showDiff(
    diff: Diff,
    { visit, scope, filters, samples }: Setting,
    sides: [Side, Side],
    mode: ModeId,
  ): boolean {
    const { route } = visit;
    const weights = [diff.base, diff];
    fill(this.cards, ...sides.map((side, i) => sideCard(side, weights[i], diff.unit, mode)));
    const reasons = sides.map((side, i) => whyEmpty(side, weights[i])).filter((reason) => reason !== null);
    if (!reasons.length && !diff.samples && !diff.base.samples)
      reasons.push(`Neither side has ${samples.type} samples.`);
    if (reasons.length) {
      const ways = waysOn({
        route,
        scope,
        filters,
        type: diff.samples || diff.base.samples ? undefined : samples.type,
      });
      fill(this.warnings);
      this.panel.heading.hidden = true;
      this.panel.showEmpty(emptyState("There is nothing to compare", paragraph(reasons.join(" ")), ...ways));
      return false;
    }
    const scales = scalesFor(diff, mode);
    const wanted = route.oneOf("scale", SCALE_IDS);
    const scale = scales.find(({ id }) => id === wanted) ?? scales[0];
    this.scale.show(
      scales.map(({ id, label }) => [id, label]),
      scale.id,
    );
    const doubts = [
      ...sides.map((side, i) => whyDoubtful(side, weights[i])),
      sides[0].description === sides[1].description && "Both sides are the same.",
      wanted &&
        wanted !== scale.id &&
        `These sides cannot be scaled by ${wanted}, so the amounts are: ${scale.label}.`,
    ].filter(Boolean);
    fill(this.warnings, ...(doubts.length ? [warning(doubts.join(" "))] : []));
    this.panel.showComparison(diff, diffSelection(samples, sides), {
      names: [sides[0].name, sides[1].name],
      factors: [scale.factor(diff.base), scale.factor(diff)],
    });
    return true;
  }
}
