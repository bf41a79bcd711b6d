// Amounts by time, as bars that fill whatever box they are given.
import type { Range } from "../profile/samples";
import { element, shape } from "./dom";
import { timeText } from "./text";
import "./bars.css";

/** A bar that is there at all must be visible. */
const LEAST_SHARE = 0.06;

export const highest = (values: ArrayLike<number | null>): number =>
  Array.from(values).reduce<number>((most, value) => Math.max(most, value ?? 0), 0);

/** A value of `most` fills the height. */
export function bars(values: ArrayLike<number>, most: number, label: string): SVGElement {
  const steps = Array.from(values, (value, i) =>
    value > 0 ? `M${i} 1h1v${-Math.max(LEAST_SHARE, value / most)}h-1z` : "",
  );
  const box = { viewBox: `0 0 ${values.length} 1`, preserveAspectRatio: "none" };
  const chart = shape("svg", { ...box, class: "bars", role: "img", "aria-label": label });
  chart.append(shape("path", { d: steps.join("") }));
  return chart;
}

/** The start, the middle and the end of a range, whose times are microseconds since 1970. */
export function timeAxis(range: Range): HTMLElement {
  const times = [range.from, (range.from + range.to) / 2, range.to];
  const labels = times.map((time) => element("span", {}, timeText(time, range)));
  return element("div", { class: "time-axis" }, ...labels);
}
