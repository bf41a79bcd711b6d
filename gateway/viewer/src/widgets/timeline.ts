// Places stretches of time on the timeline that the waterfall and the lanes share.
import type { Range } from "../profile/samples";
import { styled } from "./dom";

/** About a pixel. Stretches that lie closer together are drawn as one. */
const FINEST_SHARE = 0.002;

export const percent = (share: number): string => `${100 * share}%`;

export const shareAt = (time: number, window: Range): number =>
  Math.max(0, Math.min(1, (time - window.from) / (window.to - window.from)));

export const isInSight = ({ from, to }: Range, window: Range): boolean =>
  from <= window.to && to >= window.from;

export function placed<Made extends HTMLElement>(made: Made, { from, to }: Range, window: Range): Made {
  const left = shareAt(from, window);
  return styled(made, { left: percent(left), width: percent(shareAt(to, window) - left) });
}

/** Those in sight, joined where they touch, so that their number follows the screen's width. */
export function joined(stretches: Range[], window: Range): Range[] {
  const gap = (window.to - window.from) * FINEST_SHARE;
  const result: Range[] = [];
  for (const { from, to } of stretches.toSorted((a, b) => a.from - b.from)) {
    const last = result.at(-1);
    if (last && from - last.to <= gap) last.to = Math.max(last.to, to);
    else if (isInSight({ from, to }, window)) result.push({ from, to });
  }
  return result;
}
