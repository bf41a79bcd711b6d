// A service's flame graph and top methods, under its heat map and its heap and GC curves.
import type { TimeSelection } from "../../profile/samples";
import { Curves, type MemorySource } from "../../widgets/curves";
import { element } from "../../widgets/dom";
import { HeatMap } from "../../widgets/heat-map";
import { countText, quantityText } from "../../widgets/text";
import { noSamples } from "../advice";
import { ask, type JvmMemory, type Query } from "../api";
import { FilterBar } from "../filter-bar";
import { Filters, isOfJvms, loadChoices, sampleSelection, stripeOf, stripeParameter } from "../filters";
import { heatSource } from "../heat-source";
import { noProfiles } from "../notices";
import { PANEL_KEYS, ProfilePanel } from "../profile-panel";
import { go, rangeParameters } from "../route";
import { rangeText } from "../time-range";
import type { View, Visit } from "../view";

const HEAT_PX = 100;

/** A host says more than an instance ID, which is often random, unless several JVMs share it. */
function nameOf({ instance, host, version }: JvmMemory, all: JvmMemory[]): string {
  const isAlone = host && all.filter((other) => other.host === host).length === 1;
  const name = isAlone ? host : instance.replace(/^([0-9a-f]{8})-[-0-9a-f]{27}$/, "$1");
  return version && all.some((other) => other.version !== version) ? `${name} (${version})` : name;
}

function memorySource(which: Query, signal: AbortSignal): MemorySource {
  return async (range, points) => {
    const { jvms, truncated } = await ask("memory", { ...which, ...range, points }, signal);
    return {
      truncated,
      jvms: jvms.map((jvm, i) => ({
        name: nameOf(jvm, jvms) || `JVM ${i + 1}`,
        used: jvm.heap_used,
        afterGc: jvm.heap_after_gc,
        committed: jvm.heap_committed,
        pauseNs: jvm.gc_pause_ns,
        pauses: jvm.gc_pauses,
      })),
    };
  };
}

function select({ range, stripe }: TimeSelection): void {
  go({ ...rangeParameters(range, "selected."), stripe: stripeParameter(stripe) });
}

export class ProfileView implements View {
  readonly keys = PANEL_KEYS;
  private readonly bar = new FilterBar();
  readonly root = element("div", { class: "profile" }, this.bar.root);
  private readonly heat = new HeatMap(this.root, select, HEAT_PX);
  private readonly curves = new Curves(this.root);
  private readonly total = element("output", { class: "total" });
  private readonly when = element("span", { class: "note" });
  private readonly panel = new ProfilePanel(() => ({ type: this.type }));
  private type = "";

  constructor() {
    this.panel.heading.append(this.total, this.when);
    this.root.append(this.panel.root);
  }

  async show(visit: Visit): Promise<void> {
    const { route, signal } = visit;
    const scope = await visit.scope();
    if (!scope.service.types.length) throw noProfiles(scope.service.name);
    const filters = new Filters(route);
    const samples = sampleSelection(route, scope, filters.query(), scope.service.types[0]);
    const { service, type } = samples;
    const choices = await loadChoices(visit, scope);

    if (!this.root.isConnected) this.panel.clear();
    visit.reveal(`${type} of ${service}`);
    this.type = type;
    this.bar.show({ visit, scope, choices, filters, type });
    this.total.value = "";
    this.when.textContent = rangeText(scope.window);
    // Other filters, such as a thread's name, say nothing of a heap.
    const memory = memorySource(
      { service, ...filters.query((filter) => isOfJvms(filter, choices.labels)) },
      signal,
    );
    const source = heatSource(visit, { ...samples, stripe: null }, scope.range);
    source.onGrid = (grid) => this.curves.show(memory, grid, scope.selected);
    const stripe = route.get("stripe");
    const charts = this.heat.show(source, {
      range: scope.selected,
      stripe: stripe ? stripeOf(stripe) : null,
    });

    const selection = { ...samples, ...scope.window };
    const flame = await this.panel.load(ask("flame", selection, signal));
    if (flame) {
      const requests = flame.requests === null ? "" : ` in ${countText(flame.requests, "request")}`;
      this.total.value = quantityText(Number(flame.total), flame.unit) + requests;
      if (Number(flame.total)) this.panel.showProfile(flame, selection);
      else this.panel.showEmpty(noSamples({ route, scope, filters, type, hidIdle: Number(flame.idle) > 0 }));
    }
    await charts;
  }
}
