// The time range that all views of a service share.
import type { Range } from "../profile/samples";
import { element } from "../widgets/dom";
import { SECOND } from "../widgets/heat-grid";
import { instantText } from "../widgets/text";
import type { Service } from "./api";
import { Choice, type Options } from "./controls";
import { go, type Route, rangeParameters } from "./route";

const DEFAULT = "1h";
const CUSTOM = "custom";
const LATEST = new Map<string, [number, string]>([
  ["5m", [300, "Latest 5 minutes"]],
  ["15m", [900, "Latest 15 minutes"]],
  ["1h", [3600, "Latest hour"]],
  ["6h", [21600, "Latest 6 hours"]],
  ["24h", [86400, "Latest day"]],
  ["all", [Infinity, "All that is stored"]],
]);

const latestOf = (route: Route): string =>
  [...LATEST.keys()].find((id) => id === route.get("latest")) ?? DEFAULT;

/** "Latest" counts back from the service's newest data, so one that has stopped still shows something. */
export function rangeOf(route: Route, { first_us, last_us }: Service): Range {
  const to = (Math.floor(last_us / SECOND) + 1) * SECOND;
  const [seconds] = LATEST.get(latestOf(route)) ?? [0];
  return (
    route.range() ?? { from: Math.max(Math.floor(first_us / SECOND) * SECOND, to - seconds * SECOND), to }
  );
}

export const secondText = (time: number): string => instantText(time / 1e3).slice(0, 19);

export function rangeText({ from, to }: Range): string {
  const [start, end] = [secondText(from), secondText(to)];
  return `${start} to ${end.startsWith(start.slice(0, 10)) ? end.slice(11) : end} UTC`;
}

export const WIDEST_RANGE = {
  ...rangeParameters(null),
  ...rangeParameters(null, "selected."),
  latest: "all",
};

export class TimeRangeControl {
  private readonly choice = new Choice("Time range", (id) => this.choose(id), false);
  private readonly ends = ["From", "To"].map((end) =>
    element("input", { type: "datetime-local", step: "1", required: "", "aria-label": `${end}, in UTC` }),
  );
  private readonly form = element(
    "form",
    {},
    this.ends[0],
    "to",
    this.ends[1],
    "UTC",
    element("button", {}, "Apply"),
  );
  readonly root = element("div", { class: "time-range" }, this.choice.root, this.form);

  constructor() {
    this.form.addEventListener("input", () => {
      this.ends[1].setCustomValidity(this.typed() ? "" : "The end must come after the start.");
    });
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.apply(this.typed(), null);
    });
  }

  show(route: Route, range: Range): void {
    const custom = route.range() !== null;
    const options: Options = [...LATEST].map(([id, [, label]]) => [id, label]);
    this.choice.show([...options, [CUSTOM, "From … to …"]], custom ? CUSTOM : latestOf(route));
    this.choice.root.title = rangeText(range);
    this.form.hidden = !custom;
    [range.from, range.to].forEach((time, i) => {
      if (this.form.contains(document.activeElement) && custom) return;
      this.ends[i].value = secondText(time).replace(" ", "T");
      this.ends[i].setCustomValidity("");
    });
  }

  private typed(): Range | null {
    const [from, to] = this.ends.map((end) => end.valueAsNumber * 1e3);
    return from < to ? { from, to } : null;
  }

  private choose(id: string): void {
    if (id === CUSTOM) this.apply(this.typed(), null);
    else this.apply(null, id === DEFAULT ? null : id);
  }

  private apply(range: Range | null, latest: string | null): void {
    go({
      ...rangeParameters(range),
      ...rangeParameters(null, "selected."),
      ...rangeParameters(null, "base."),
      latest,
    });
  }
}
