// Joins the controls, the heat map and the flame graph over one recording.
import { callTree } from "../profile/call-tree";
import type { Profile, Recording } from "../profile/recording";
import {
  extentOf,
  type Range,
  type Selection,
  sumByNode,
  sumByTime,
  threadsByWeight,
} from "../profile/samples";
import { actOnKey, button, element } from "../widgets/dom";
import { FlameGraph } from "../widgets/flame-graph";
import { HeatMap } from "../widgets/heat-map";
import { durationText, instantText, percentText, quantityText } from "../widgets/text";

/** The year 1990. Earlier times are by a clock that starts at boot, such as perf's. */
const FIRST_DATED_SECOND = 631152000;

export class RecordingView {
  private readonly types: HTMLButtonElement[];
  private readonly threads = element("select", { "aria-label": "Thread" });
  private readonly byCount = element("input", { type: "checkbox" });
  private readonly reversed = element("input", { type: "checkbox" });
  private readonly total = element("output", { class: "total" });
  private readonly heatSection = element("section");
  private readonly untimed = element(
    "p",
    { class: "note" },
    "No heat map: the input does not give each sample a time.",
  );
  private readonly lowerBound = element("p", { class: "note", role: "note" });
  private readonly heat: HeatMap;
  private readonly flame: FlameGraph;
  private readonly extent: Range;
  private profile: Profile;
  private range: Range | null = null;

  constructor(
    parent: HTMLElement,
    private readonly recording: Recording,
  ) {
    this.profile = recording.profiles[0];
    this.extent = extentOf(recording.profiles);
    this.types = recording.profiles.map((profile) => button(profile.type, () => this.choose(profile)));
    const controls = element("div", { class: "toolbar controls" }, ...this.types, this.threads);
    controls.append(element("label", {}, this.byCount, " Count samples"), this.total);
    const flameSection = element("section");
    parent.append(this.header(), controls, this.lowerBound, this.heatSection, this.untimed, flameSection);
    this.heat = new HeatMap(this.heatSection, (range) => {
      this.range = range;
      this.showFlame();
    });
    this.flame = new FlameGraph(flameSection);
    this.flame.toolbar.prepend(element("label", {}, this.reversed, " Leaves first"));
    this.threads.addEventListener("change", () => this.showBoth());
    this.byCount.addEventListener("change", () => this.showBoth());
    this.reversed.addEventListener("change", () => this.showFlame());
    document.addEventListener("keydown", (event) => {
      const typing = event.target instanceof HTMLInputElement && event.target.type === "search";
      if (!typing) actOnKey(event, { "/": () => this.flame.startSearch() });
    });
    this.choose(this.profile);
  }

  private header(): HTMLElement {
    const { title, startSecond, profiles } = this.recording;
    const header = element("header", {}, element("h1", {}, title));
    if (profiles.some(({ timed }) => timed)) {
      const start = instantText(startSecond * 1e3).slice(0, 19);
      const clock = startSecond < FIRST_DATED_SECOND ? "Times count from boot" : `${start} UTC`;
      header.append(element("span", {}, `${clock} · ${durationText(this.extent.to)}`));
    }
    return header;
  }

  private choose(profile: Profile): void {
    this.profile = profile;
    this.types.forEach((type, i) => {
      type.setAttribute("aria-pressed", String(this.recording.profiles[i] === profile));
    });
    const chosen = this.threads.value;
    const threads = threadsByWeight(profile);
    this.threads.replaceChildren(new Option("All threads", ""));
    for (const thread of threads) {
      const id = String(thread);
      this.threads.add(new Option(this.recording.threads[thread] || "(no thread)", id, false, id === chosen));
    }
    this.threads.hidden = threads.every((thread) => !this.recording.threads[thread]);
    this.lowerBound.hidden = !profile.lowerBoundReason;
    this.lowerBound.textContent = `${profile.type} is a lower bound: ${profile.lowerBoundReason}.`;
    this.heatSection.hidden = !profile.timed;
    this.untimed.hidden = profile.timed;
    this.showBoth();
  }

  private selection(): Selection & { unit: string } {
    const { profile } = this;
    const thread = this.threads.value ? Number(this.threads.value) : null;
    if (this.byCount.checked) return { profile, thread, weights: profile.count, unit: "samples" };
    return { profile, thread, weights: profile.value, unit: profile.unit };
  }

  private showBoth(): void {
    const selection = this.selection();
    const sum = (range: Range, cells: number): Float64Array => sumByTime(selection, range, cells);
    const { startSecond } = this.recording;
    this.heat.show({ startSecond, extent: this.extent, unit: selection.unit, sum }, this.range);
    this.showFlame();
  }

  private showFlame(): void {
    const selection = this.selection();
    const { stacks } = this.recording;
    const range = this.profile.timed ? this.range : null;
    const tree = callTree(stacks, sumByNode(selection, range, stacks.parent.length), this.reversed.checked);
    this.flame.show(tree, selection.unit);
    const shown = quantityText(tree.root.value, selection.unit);
    const all = selection.weights.reduce((sum, weight) => sum + weight, 0);
    const part = `${shown} of ${quantityText(all, selection.unit)} (${percentText(tree.root.value, all)})`;
    this.total.value = range || selection.thread !== null ? part : `Total ${shown}`;
  }
}
