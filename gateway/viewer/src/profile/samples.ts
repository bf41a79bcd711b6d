// Sums of samples: by stack for the flame graph, by time for the heat map.
import type { Profile, Recording } from "./recording";

/** Microseconds from the recording's start; `to` is not included. */
export interface Range {
  from: number;
  to: number;
}

/** The same part of each period. Periods count from 1970. */
export interface Stripe extends Range {
  period: number;
}

export interface TimeSelection {
  range: Range | null;
  stripe: Stripe | null;
}

export const ALL_TIMES: TimeSelection = { range: null, stripe: null };

export interface Selection {
  profile: Profile;
  /** The profile's `value` or its `count`. */
  weights: Float64Array;
  /** Takes a sample's position. */
  passes(sample: number): boolean;
}

export const overlaps = (one: Range, other: Range): boolean => one.to > other.from && one.from < other.to;

/** The part of one range that lies in another. */
export const within = (one: Range, other: Range): Range | null =>
  overlaps(one, other) ? { from: Math.max(one.from, other.from), to: Math.min(one.to, other.to) } : null;

/** `time` counts from `startSecond`. */
export function isInStripe(time: number, { period, from, to }: Stripe, startSecond: number): boolean {
  const phase = (startSecond * 1e6 + time) % period;
  return phase >= from && phase < to;
}

export function extentOf(profiles: Profile[]): Range {
  let to = 1;
  for (const { time, duration } of profiles) {
    for (let i = 0; i < time.length; i++) to = Math.max(to, time[i] + duration[i] + 1);
  }
  return { from: 0, to };
}

/** Counts a batch's single samples, as `convert --from --to` does. */
function shareBefore(limit: number, { time, duration, count }: Profile, i: number): number {
  if (limit <= time[i]) return 0;
  if (limit > time[i] + duration[i]) return 1;
  return Math.ceil(((limit - time[i]) * (count[i] - 1)) / duration[i]) / count[i];
}

function shareOf(profile: Profile, i: number, { range, stripe }: TimeSelection, startSecond: number): number {
  if (!stripe) return range ? shareBefore(range.to, profile, i) - shareBefore(range.from, profile, i) : 1;
  const count = profile.duration[i] ? profile.count[i] : 1;
  let inside = 0;
  for (let number = 0; number < count; number++) {
    const time = profile.time[i] + (profile.duration[i] * number) / Math.max(count - 1, 1);
    if (isInStripe(time, stripe, startSecond) && (!range || (time >= range.from && time < range.to)))
      inside++;
  }
  return inside / count;
}

/** The weight of the stack that ends at each node. */
export function sumByNode(
  { stacks, startSecond }: Recording,
  { profile, weights, passes }: Selection,
  times: TimeSelection,
): Float64Array {
  const sums = new Float64Array(stacks.parent.length);
  for (let i = 0; i < weights.length; i++)
    if (passes(i)) sums[profile.node[i]] += weights[i] * shareOf(profile, i, times, startSecond);
  return sums;
}

/** The weight of some samples in each of `cellCount` equal parts of the range. A batched sample is spread evenly. */
export function sumByTime(
  { profile, weights }: Selection,
  samples: Iterable<number>,
  range: Range,
  cellCount: number,
): Float64Array {
  const cellTime = (range.to - range.from) / cellCount;
  const sums = new Float64Array(cellCount);
  // A long sample is noted where it starts and stops covering whole cells, so its length costs nothing.
  const rateChange = new Float64Array(cellCount + 1);
  const openChange = new Int32Array(cellCount + 1);
  for (const i of samples) {
    const start = (profile.time[i] - range.from) / cellTime;
    if (profile.duration[i] === 0) {
      if (start >= 0 && start < cellCount) sums[Math.floor(start)] += weights[i];
      continue;
    }
    const length = profile.duration[i] / cellTime;
    const from = Math.max(start, 0);
    const to = Math.min(start + length, cellCount);
    if (from >= to) continue;
    const rate = weights[i] / length;
    const first = Math.floor(from);
    const last = Math.ceil(to) - 1;
    sums[first] += rate * (Math.min(to, first + 1) - from);
    if (last === first) continue;
    sums[last] += rate * (to - last);
    rateChange[first + 1] += rate;
    rateChange[last] -= rate;
    openChange[first + 1]++;
    openChange[last]--;
  }
  for (let cell = 0, rate = 0, open = 0; cell < cellCount; cell++) {
    open += openChange[cell];
    // Without the count, rounding would leave a trace of weight in empty cells.
    rate = open ? rate + rateChange[cell] : 0;
    sums[cell] += rate;
  }
  return sums;
}

/** The positions of the samples that pass, by a key of theirs. */
export function samplesBy<Key>(
  { weights, passes }: Selection,
  keyOf: (sample: number) => Key,
): Map<Key, number[]> {
  const groups = new Map<Key, number[]>();
  for (let i = 0; i < weights.length; i++) {
    if (!passes(i)) continue;
    const key = keyOf(i);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(i);
  }
  return groups;
}
