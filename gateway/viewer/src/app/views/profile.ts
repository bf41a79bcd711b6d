// A service's flame graph and top methods, under its heat map and its heap and GC curves.
import type { Range } from "../../profile/samples";
import { Curves } from "../../widgets/curves";
import { element } from "../../widgets/dom";
import type { HeatGrid } from "../../widgets/heat-grid";
import { HeatMap } from "../../widgets/heat-map";
import { countText, quantityText } from "../../widgets/text";
import { ask, type Query } from "../api";
import { FlamePanel } from "../flame-panel";
import { heatSource } from "../heat-source";
import { emptyState, link, noProfiles, paragraph } from "../notices";
import { go, type Route, rangeParameters } from "../route";
import { loadChoices, SampleFilter, selectionOf } from "../sample-filter";
import { rangeText, WIDEST_RANGE } from "../time-range";
import type { View, Visit } from "../view";

const HEAT_PX = 100;
const PX_PER_POINT = 4;

function noSamples(route: Route, type: string | null): HTMLElement {
  const everything = route.with({ ...WIDEST_RANGE, endpoint: null, attribute: null });
  return emptyState(
    `No ${type} samples match`,
    paragraph(
      "Choose another profile type, or ",
      link(everything, "clear the filters and look at all times"),
      ".",
    ),
  );
}

export class ProfileView implements View {
  private readonly filter = new SampleFilter();
  readonly root = element("div", { class: "profile" }, this.filter.root);
  private readonly heat = new HeatMap(this.root, (range) => go(rangeParameters(range, "selected.")), HEAT_PX);
  private readonly curves = new Curves(this.root);
  private readonly total = element("output", { class: "total" });
  private readonly when = element("span", { class: "note" });
  private readonly panel = new FlamePanel("self");

  constructor() {
    this.panel.heading.append(this.total, this.when);
    this.root.append(this.panel.root);
  }

  async show(visit: Visit): Promise<void> {
    const { route, signal } = visit;
    const scope = await visit.scope();
    if (!scope.service.types.length) throw noProfiles(scope.service.name);
    const filter = selectionOf(route, scope, scope.service.types[0]);
    const selected = route.range("selected.");
    const selection = { ...filter, ...(selected ?? scope.range) };
    const choices = await loadChoices(visit, scope);

    if (!this.root.isConnected) this.panel.showEmpty();
    visit.reveal(`${filter.type} of ${filter.service}`);
    this.filter.show(scope, filter, choices);
    // Other labels, such as a thread's name, say nothing of a heap.
    const ofJvms = (pair: string): boolean =>
      choices.labels.some(({ key, of_resource }) => of_resource && pair.startsWith(`${key}=`));
    const jvms = { service: filter.service, attribute: filter.attribute.filter(ofJvms) };
    const onGrid = (grid: HeatGrid): void => void visit.attempt(this.showCurves(visit, jvms, grid, selected));
    this.heat.show(Object.assign(heatSource(visit, filter, scope.range), { onGrid }), selected);
    this.total.value = "";
    this.when.textContent = rangeText(selected ?? scope.range);

    const flame = await this.panel.load(ask("flame", selection, signal));
    if (!flame) return;
    const requests = flame.requests === null ? "" : ` in ${countText(flame.requests, "request")}`;
    this.total.value = quantityText(Number(flame.total), flame.unit) + requests;
    if (Number(flame.total)) this.panel.show(flame, selection);
    else this.panel.showEmpty(noSamples(route, filter.type));
  }

  private async showCurves(
    visit: Visit,
    which: Query,
    grid: HeatGrid,
    selected: Range | null,
  ): Promise<void> {
    const points = Math.min(2000, Math.ceil((grid.columns * grid.columnPx) / PX_PER_POINT));
    const { jvms, truncated } = await ask("memory", { ...which, ...grid.range, points }, visit.signal);
    const curves = jvms.map((jvm) => ({
      used: jvm.heap_used,
      committed: jvm.heap_committed,
      pauseNs: jvm.gc_pause_ns,
      pauses: jvm.gc_pauses,
    }));
    this.curves.show(curves, grid, selected, truncated);
  }
}
