// The flame panel, with its choices in the address and its samples from the API.
import type { Frames, WeightedStacks } from "../profile/methods";
import { element, fill } from "../widgets/dom";
import { FlamePanel, FRAME_LABELS, type PanelChoices, type PanelContent } from "../widgets/flame-panel";
import { idleText } from "../widgets/text";
import { ApiError, type Diff, type Flame, pprofAddress, type Query, type Threads } from "./api";
import { noticeOf } from "./notices";
import { amend, go, methodAddress, Route } from "./route";

export const PANEL_KEYS = ["leaves", "search"];

export interface Comparison {
  /** Of the base, and of what is compared with it. So are the factors. */
  names: [string, string];
  factors: [number, number];
}

export function weighted({ stacks }: Flame, self: number[], factor = 1): WeightedStacks {
  return {
    stacks: {
      names: stacks.names,
      parent: Uint32Array.from(stacks.parent),
      name: Uint32Array.from(stacks.name),
      kind: Uint8Array.from(stacks.kind),
      application: Uint8Array.from(stacks.application),
    },
    self: Float64Array.from(self).map((weight) => weight * factor),
  };
}

export function pprofLink(): HTMLAnchorElement {
  return element("a", { class: "button", download: "" }, "Download pprof");
}

/** What a person must know to read an answer rightly. */
export function caveats(answer: Flame | Diff | Threads): HTMLElement[] {
  const { lower_bounds, unit } = answer;
  const sides = "base" in answer ? [answer.base, answer] : [answer];
  const [idle, total] = (["idle", "total"] as const).map((key) =>
    sides.reduce((sum, side) => sum + Number(side[key]), 0),
  );
  const hidden = idle ? [idleText(idle, total, unit)] : [];
  return [...lower_bounds.map((sentence) => `${sentence}.`), ...hidden].map((text) =>
    element("p", { class: "note caveat" }, text),
  );
}

function choicesOf(route: Route): PanelChoices {
  return {
    frames: route.oneOf("frames", Object.keys(FRAME_LABELS) as Frames[]) ?? "down",
    leavesFirst: route.oneOf("leaves", ["first"]) !== null,
    search: route.get("search") ?? "",
  };
}

function noteInAddress({ frames, leavesFirst, search }: Partial<PanelChoices>): void {
  if (search !== undefined) amend({ search: search || null });
  if (frames !== undefined) go({ frames: frames === "down" ? null : frames });
  if (leavesFirst !== undefined) go({ leaves: leavesFirst ? "first" : null });
}

export class ProfilePanel extends FlamePanel {
  private readonly download = pprofLink();
  /** The content is made anew only if one of these has changed. */
  private sources: unknown[] = [];
  private made: PanelContent = { sides: [], unit: "" };

  /** `pageChanges` gives what the address of a method's page must have besides the view's own filters. */
  constructor(pageChanges: () => Query = () => ({})) {
    super({ onChoose: noteInAddress, pageOf: (method) => methodAddress(method, pageChanges()) });
    this.controls.append(this.download);
  }

  clear(explanation?: HTMLElement): void {
    fill(this.notes);
    this.showEmpty(explanation);
  }

  /** If the gateway refuses, says why in the panel and gives null. The controls around it, the way on, stay. */
  async load<Answer extends Flame>(answer: Promise<Answer>): Promise<Answer | null> {
    try {
      const loaded = await answer;
      fill(this.notes, ...caveats(loaded));
      return loaded;
    } catch (failure) {
      if (!(failure instanceof ApiError) || failure.status === 0) throw failure;
      this.clear(noticeOf(failure).element());
      return null;
    }
  }

  showProfile(answer: Flame, selection: Query): void {
    this.present(selection, [answer], () => ({ sides: [weighted(answer, answer.self)], unit: answer.unit }));
  }

  showComparison(answer: Diff, selection: Query, { names, factors }: Comparison): void {
    this.present(selection, [answer, ...names, ...factors], () => ({
      sides: [answer.base, answer].map(({ self }, i) => weighted(answer, self, factors[i])),
      names,
      unit: answer.unit,
    }));
  }

  private present(selection: Query, given: unknown[], make: () => PanelContent): void {
    // The table's links hold the address, so they are among what can change.
    const sources = [...given, methodAddress("")];
    if (sources.some((source, i) => source !== this.sources[i])) this.made = make();
    this.sources = sources;
    this.download.href = pprofAddress(selection);
    this.show(this.made, choicesOf(new Route()));
  }
}
