// Sums of samples: by stack for the flame graph, by time for the heat map.
import type { Profile } from "./recording";

/** Microseconds from the recording's start; `to` is not included. */
export interface Range {
  from: number;
  to: number;
}

export interface Selection {
  profile: Profile;
  /** The profile's `value` or its `count`. */
  weights: Float64Array;
  thread: number | null;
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

/** The weight of the stack that ends at each node. */
export function sumByNode(selection: Selection, range: Range | null, nodeCount: number): Float64Array {
  const { profile, weights, thread } = selection;
  const sums = new Float64Array(nodeCount);
  for (let i = 0; i < weights.length; i++) {
    if (thread !== null && profile.thread[i] !== thread) continue;
    const share = range ? shareBefore(range.to, profile, i) - shareBefore(range.from, profile, i) : 1;
    sums[profile.node[i]] += weights[i] * share;
  }
  return sums;
}

/** The weight in each of `cellCount` equal parts of the range. A batched sample is spread evenly. */
export function sumByTime(selection: Selection, range: Range, cellCount: number): Float64Array {
  const { profile, weights, thread } = selection;
  const cellTime = (range.to - range.from) / cellCount;
  const sums = new Float64Array(cellCount);
  // A long sample is noted where it starts and stops covering whole cells, so its length costs nothing.
  const rateChange = new Float64Array(cellCount + 1);
  const openChange = new Int32Array(cellCount + 1);
  for (let i = 0; i < weights.length; i++) {
    if (thread !== null && profile.thread[i] !== thread) continue;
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

/** The threads that have samples, heaviest first. */
export function threadsByWeight(profile: Profile): number[] {
  const sums = new Map<number, number>();
  profile.thread.forEach((thread, i) => {
    sums.set(thread, (sums.get(thread) ?? 0) + profile.value[i]);
  });
  return [...sums].sort((a, b) => b[1] - a[1]).map(([thread]) => thread);
}
