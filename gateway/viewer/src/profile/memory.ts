// A recording's heap readings and GC pauses, as curves. gateway/extensions/viewer/series.c does the same for a store.
import type { Recording } from "./recording";
import type { Range } from "./samples";

/** One JVM's figures, for each of some equal parts of a range. */
export interface JvmCurves {
  name: string;
  used: (number | null)[];
  afterGc: (number | null)[];
  committed: (number | null)[];
  pauseNs: number[];
  pauses: number[];
}

export interface Memory {
  jvms: JvmCurves[];
  truncated: boolean;
}

/** The lowest reading from a pause's start up to the first after its end. Recorders differ in when they read. */
function heapsAfterGc({ readings, pauses }: Recording): (number | null)[] {
  let first = 0;
  return pauses.map(({ time, duration }) => {
    while (first < readings.length && readings[first].time < time) first++;
    let lowest: number | null = null;
    for (let i = first; i < readings.length; i++) {
      const { used } = readings[i];
      if (used !== null) lowest = Math.min(lowest ?? used, used);
      if (readings[i].time >= time + duration) break;
    }
    return lowest;
  });
}

export function memoryIn(recording: Recording, { from, to }: Range, points: number): Memory {
  const pointAt = (time: number): number =>
    time < from || time >= to ? -1 : Math.floor(((time - from) * points) / (to - from));
  const filled = <Value>(value: Value): Value[] => Array.from({ length: points }, () => value);
  const [used, afterGc, committed] = [0, 1, 2].map(() => filled<number | null>(null));
  const jvm = { name: "", used, afterGc, committed, pauseNs: filled(0), pauses: filled(0) };
  const note = (curve: (number | null)[], point: number, value: number | null, pick = Math.max): void => {
    if (point >= 0 && value !== null) curve[point] = pick(curve[point] ?? value, value);
  };
  for (const reading of recording.readings) {
    note(used, pointAt(reading.time), reading.used);
    note(committed, pointAt(reading.time), reading.committed);
  }
  const heaps = heapsAfterGc(recording);
  recording.pauses.forEach(({ time, duration }, i) => {
    const point = pointAt(time);
    if (point < 0) return;
    note(afterGc, point, heaps[i], Math.min);
    jvm.pauseNs[point] += duration * 1e3;
    jvm.pauses[point]++;
  });
  const hasFigures = used.some((value) => value !== null) || jvm.pauses.some(Boolean);
  return { jvms: hasFigures ? [jvm] : [], truncated: false };
}
