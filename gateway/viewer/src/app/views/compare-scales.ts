// Makes two sides comparable, and says when one of them is too small for that.
import { countText, nanosecondsText } from "../../widgets/text";
import type { ComparedWeights, Diff } from "../api";
import type { Side } from "./compare-sides";

/** With fewer, chance alone colours frames. */
const LEAST_REQUESTS = 5;
const LEAST_SAMPLES = 30;
/** A range with less of it recorded is worth a word. */
const WHOLLY_RECORDED_SHARE = 0.9;

export const SCALE_IDS = ["request", "second", "share", "none"] as const;

export interface Scale {
  id: (typeof SCALE_IDS)[number];
  label: string;
  factor(weights: ComparedWeights): number;
}

/** Two sides seldom hold the same amount of work. The first that applies is the default. */
export function scalesFor(diff: Diff, mode: string): Scale[] {
  const sides = [diff.base, diff];
  const scales: (Scale | false)[] = [
    sides.every(({ requests }) => requests) && {
      id: "request",
      label: "Per request",
      factor: ({ requests }) => 1 / (requests ?? 1),
    },
    mode === "time" &&
      sides.every(({ recorded_ns }) => recorded_ns) && {
        id: "second",
        label: "Per recorded second",
        factor: ({ recorded_ns }) => 1e9 / recorded_ns,
      },
    sides.every(({ total }) => Number(total)) && {
      id: "share",
      label: "Scaled to equal totals",
      factor: ({ total }) => Number(diff.total) / Number(total),
    },
    { id: "none", label: "As measured", factor: () => 1 },
  ];
  return scales.filter((scale) => scale !== false);
}

/** Why nothing can be compared with this side, or null. */
export function whyEmpty({ name }: Side, { total, requests, recorded_ns }: ComparedWeights): string | null {
  if (Number(total)) return null;
  if (!recorded_ns) return `Nothing was recorded on the side “${name}”.`;
  return requests === 0 ? `The side “${name}” has no requests.` : null;
}

export function whyDoubtful({ name }: Side, { requests, samples }: ComparedWeights): string | null {
  if (!samples) return `The side “${name}” has no samples, so all of the other side shows as a change.`;
  const few =
    requests !== null && requests < LEAST_REQUESTS
      ? countText(requests, "request")
      : samples < LEAST_SAMPLES && countText(samples, "sample");
  return few ? `The side “${name}” has only ${few}, so a difference may be chance.` : null;
}

export function recordedText({ range }: Side, { recorded_ns }: ComparedWeights): string {
  const isWhole = recorded_ns >= WHOLLY_RECORDED_SHARE * (range.to - range.from) * 1e3;
  return isWhole ? "" : `, in ${nanosecondsText(recorded_ns)} of recording`;
}
