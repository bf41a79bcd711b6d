// Joins the controls, the heat map, the curves, the lanes and the flame panel over one recording.
import { memoryIn } from "../profile/memory";
import type { Profile, Recording } from "../profile/recording";
import { ALL_TIMES, extentOf, type Range, type Selection, sumByNode, sumByTime } from "../profile/samples";
import { Segments } from "../widgets/controls";
import { Curves } from "../widgets/curves";
import { actOnKey, button, element } from "../widgets/dom";
import { type Finding, type Findings, findingList } from "../widgets/findings";
import { FlamePanel } from "../widgets/flame-panel";
import { HeatMap } from "../widgets/heat-map";
import { countText, durationText, idleText, instantText, percentText, quantityText } from "../widgets/text";
import { ThreadChooser } from "./thread-chooser";

/** The year 1990. Earlier times are by a clock that starts at boot, such as perf's. */
const FIRST_DATED_SECOND = 631152000;
const HEAT_PX = 120;

const sum = (values: Float64Array): number => values.reduce((a, b) => a + b, 0);

export class RecordingView {
  private readonly types = new Segments("Profile type", (position) => this.choose(Number(position)));
  private readonly byCount = element("input", { type: "checkbox" });
  private readonly idle = element("input", { type: "checkbox" });
  private readonly idleLabel = element("label", {}, this.idle, " Idle threads");
  private readonly total = element("output", { class: "total" });
  private readonly heatSection = element("section");
  private readonly untimed = element(
    "p",
    { class: "note" },
    "No heat map: the input does not give each sample a time.",
  );
  private readonly lowerBound = element("p", { class: "note caveat", role: "note" });
  private readonly idleNote = element("p", { class: "note caveat", role: "note" });
  private readonly heat: HeatMap;
  private readonly curves: Curves | null;
  private readonly threads: ThreadChooser;
  private readonly panel = new FlamePanel();
  private readonly extent: Range;
  private profile: Profile;
  private times = ALL_TIMES;

  constructor(
    parent: HTMLElement,
    private readonly recording: Recording,
  ) {
    this.profile = recording.profiles[0];
    this.extent = extentOf(recording.profiles);
    this.threads = new ThreadChooser(recording, () => this.showAll());
    const controls = element("div", { class: "toolbar controls" }, this.types.root, this.threads.list.root);
    controls.append(this.idleLabel, element("label", {}, this.byCount, " Count samples"));
    parent.append(
      this.header(),
      this.findings(),
      controls,
      this.heatSection,
      this.untimed,
      this.threads.lanes,
      this.panel.root,
    );
    this.panel.heading.append(this.total);
    this.panel.notes.append(this.lowerBound, this.idleNote);
    this.heat = new HeatMap(
      this.heatSection,
      (times) => {
        this.times = times;
        this.showAll();
      },
      HEAT_PX,
    );
    this.curves = recording.readings.length || recording.pauses.length ? new Curves(this.heatSection) : null;
    for (const box of [this.byCount, this.idle]) box.addEventListener("change", () => this.showAll());
    document.addEventListener("keydown", (event) => {
      const typing = event.target instanceof HTMLInputElement && event.target.type === "search";
      if (!typing) actOnKey(event, { "/": () => this.panel.startSearch() });
    });
    this.choose(0);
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

  private findings(): HTMLElement | string {
    if (!this.recording.findings) return "";
    const answer: Findings | { error: string } = JSON.parse(this.recording.findings);
    if ("error" in answer)
      return element("p", { class: "note" }, `This page has no findings: ${answer.error}.`);
    const { length } = answer.findings;
    const title = element(
      "summary",
      {},
      length ? `What to look at first: ${countText(length, "finding")}` : "No findings",
    );
    const list = findingList(answer, (finding) => this.waysToShow(finding));
    return element(
      "details",
      { class: "recording-findings", ...(length ? { open: "" } : {}) },
      title,
      ...list,
    );
  }

  private waysToShow({ type = "wall", method }: Finding): HTMLElement[] {
    const position = this.recording.profiles.findIndex((profile) => profile.type === type);
    const show = (): void => {
      this.choose(position);
      this.panel.search(method);
      this.panel.root.scrollIntoView();
    };
    return position < 0 ? [] : [button("Show it in the flame graph", show)];
  }

  private choose(position: number): void {
    const { profiles } = this.recording;
    const profile = profiles[position];
    this.profile = profile;
    this.types.show(
      profiles.map(({ type }, i) => [String(i), type]),
      String(position),
    );
    this.idleLabel.hidden = !profile.idle.includes(1);
    this.lowerBound.hidden = !profile.lowerBoundReason;
    this.lowerBound.textContent = `${profile.type} is a lower bound: ${profile.lowerBoundReason}.`;
    this.heatSection.hidden = !profile.timed;
    this.untimed.hidden = profile.timed;
    this.showAll();
  }

  private showAll(): void {
    const { profile } = this;
    const [weights, unit] = this.byCount.checked ? [profile.count, "samples"] : [profile.value, profile.unit];
    const selection = (passes: Selection["passes"]): Selection => ({ profile, weights, passes });
    const showsIdle = this.idle.checked;
    const threads = this.threads.passing();
    const isBusy = (i: number): boolean => showsIdle || !profile.idle[i];
    const shown = selection((i) => isBusy(i) && threads[profile.thread[i]]);
    this.showHeat(shown, unit);
    this.threads.show(selection(isBusy), unit, this.extent);
    this.showFlame(
      shown,
      selection((i) => !isBusy(i) && threads[profile.thread[i]]),
      unit,
    );
  }

  private showHeat(selection: Selection, unit: string): void {
    const { recording, extent, curves, times } = this;
    const samples = Uint32Array.from(selection.weights.keys()).filter((i) => selection.passes(i));
    this.heat.show(
      {
        startSecond: recording.startSecond,
        extent,
        subject: "",
        sum: (range, cells) => ({ values: sumByTime(selection, samples, range, cells), unit }),
        onGrid: async (grid) =>
          curves?.show((range, points) => memoryIn(recording, range, points), grid, times.range),
      },
      times,
    );
  }

  private showFlame(selection: Selection, hidden: Selection, unit: string): void {
    const times = this.profile.timed ? this.times : ALL_TIMES;
    const self = sumByNode(this.recording, selection, times);
    const [total, all] = [sum(self), sum(selection.weights)];
    const idle = this.idleLabel.hidden ? 0 : sum(sumByNode(this.recording, hidden, times));
    this.idleNote.hidden = !idle;
    this.idleNote.textContent = idleText(idle, total, unit);
    this.panel.show({ sides: [{ stacks: this.recording.stacks, self }], unit });
    const isPart = times.range || times.stripe || this.threads.isNarrowed || idle;
    const part = `${quantityText(total, unit)} of ${quantityText(all, unit)} (${percentText(total, all)})`;
    this.total.value = isPart ? part : `Total ${quantityText(total, unit)}`;
  }
}
