// Colours a compared frame by its change: red where it grew, blue where it shrank.
import type { Frame } from "../profile/call-tree";
import { ComparedFrame } from "../profile/difference";
import type { FlameStyle } from "./flame-graph";
import { changeText, quantityText } from "./text";

/** A change below these shares, of the frame or of the whole, is likely the luck of sampling. */
const LEAST_OWN_CHANGE = 0.1;
const LEAST_WHOLE_CHANGE = 0.005;

const larger = (frame: Frame): number =>
  frame instanceof ComparedFrame ? Math.max(frame.before, frame.after) : frame.value;

function changeColour(frame: Frame, root: Frame): string {
  const change = frame instanceof ComparedFrame ? frame.after - frame.before : 0;
  const own = Math.abs(change) / larger(frame);
  if (!(own >= LEAST_OWN_CHANGE) || Math.abs(change) < LEAST_WHOLE_CHANGE * larger(root))
    return "var(--same)";
  const strength = Math.min(100, Math.round(20 + 130 * own));
  return `color-mix(in srgb, var(${change > 0 ? "--more" : "--less"}) ${strength}%, var(--same))`;
}

function ratioText(before: number, after: number): string {
  if (!before || !after) return before ? "gone" : "new";
  return `${changeText(Math.round((100 * (after - before)) / before), "count")}%`;
}

export function byChange(root: Frame, [base, other]: [string, string]): FlameStyle {
  return {
    colour: (frame) => changeColour(frame, root),
    describe: (frame, _, unit) => {
      if (!(frame instanceof ComparedFrame)) return [];
      const { before, after } = frame;
      return [
        `${base} ${quantityText(before, unit)}`,
        `${other} ${quantityText(after, unit)}`,
        `${changeText(after - before, unit)} (${ratioText(before, after)})`,
      ];
    },
    summed: false,
    legend: () => [
      ["less", "var(--less)"],
      ["same", "var(--same)"],
      ["more", "var(--more)"],
    ],
  };
}
