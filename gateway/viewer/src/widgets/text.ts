// Numbers and times as people read them.

const SCALES = new Map<string, Record<string, number>>([
  ["nanoseconds", { h: 3600e9, min: 60e9, s: 1e9, ms: 1e6, µs: 1e3, ns: 1 }],
  ["bytes", { TiB: 2 ** 40, GiB: 2 ** 30, MiB: 2 ** 20, KiB: 2 ** 10, B: 1 }],
]);

/** From this share of the next unit, a value would be printed as "1,000 ms". */
const ROUNDS_UP = 0.9995;

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

const numberText = (value: number): string => (value >= 100 ? whole : rounded).format(value);

export function quantityText(value: number, unit: string): string {
  const scales = Object.entries(SCALES.get(unit) ?? {});
  const scale = scales.find(([, size]) => value >= size * ROUNDS_UP) ?? scales.at(-1);
  if (scale) return `${numberText(value / scale[1])} ${scale[0]}`;
  if (unit === "samples" && value === 1) return "1 sample";
  return unit === "count" ? numberText(value) : `${numberText(value)} ${unit}`.trim();
}

export const durationText = (microseconds: number): string => nanosecondsText(microseconds * 1e3);

export function percentText(part: number, total: number): string {
  const percent = total ? (100 * part) / total : 0;
  return percent > 0 && percent < 0.01 ? "<0.01%" : `${percent.toFixed(2)}%`;
}

/** "2026-03-01 12:00:00.250", in UTC as `convert --from` takes it. */
export function instantText(epochMs: number): string {
  return new Date(epochMs).toISOString().slice(0, 23).replace("T", " ");
}

/** A time in microseconds since 1970, as finely as an axis over `range` needs it. */
export function timeText(time: number, { from, to }: { from: number; to: number }): string {
  const text = instantText(time / 1e3);
  return to - from > 86400e6 ? text.slice(5, 16) : text.slice(11, to - from < 10e6 ? 21 : 19);
}

/** Round numbers from 0 up to below `length`, and at most `most` of them. */
export function roundSteps(length: number, most: number): number[] {
  const power = 10 ** Math.floor(Math.log10(length / most));
  const step = power * ([1, 2, 5].find((factor) => factor * power * most >= length) ?? 10);
  return Array.from({ length: Math.ceil(length / step) }, (_, i) => i * step);
}

export const withoutPackage = (method: string): string => method.replace(/^(?:[a-z]\w*[./])+(?=[A-Z])/, "");

/** "1 span", "2,000 spans". */
export const countText = (count: number, noun: string): string =>
  `${whole.format(count)} ${noun}${count === 1 ? "" : "s"}`;

export const changeText = (change: number, unit: string): string =>
  `${change < 0 ? "−" : change > 0 ? "+" : ""}${quantityText(Math.abs(change), unit)}`;

export const nanosecondsText = (nanoseconds: number): string => quantityText(nanoseconds, "nanoseconds");

export const stripeText = ({ period, from, to }: { period: number; from: number; to: number }): string =>
  `${from ? durationText(from) : "0"} to ${durationText(to)} of each ${durationText(period)}`;

export function idleText(idle: number, shown: number, unit: string): string {
  const share = Math.min(shown ? 99 : 100, Math.max(1, Math.round((100 * idle) / (idle + shown))));
  const what = "threads that wait outside any request, with none of your code on their stack";
  return `Idle threads are hidden: ${quantityText(idle, unit)} (${share}%) of ${what}.`;
}
