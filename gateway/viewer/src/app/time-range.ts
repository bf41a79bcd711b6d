// The time range that all views of a service share.
import { overlaps, type Range } from "../profile/samples";
import { Choice, type Options } from "../widgets/controls";
import { element } from "../widgets/dom";
import { SECOND } from "../widgets/heat-grid";
import { instantText } from "../widgets/text";
import { askedAt, type Query, type Service } from "./api";
import { parseDuration, parseInstant } from "./parsing";
import { AddressError, go, Route, rangeParameters } from "./route";

const DEFAULT = "1h";
const CUSTOM = "custom";
const LATEST: Options = [
  ["5m", "Latest 5 minutes"],
  ["15m", "Latest 15 minutes"],
  ["1h", "Latest hour"],
  ["6h", "Latest 6 hours"],
  ["24h", "Latest day"],
  ["7d", "Latest week"],
  ["all", "All that is stored"],
];
/** Of the ranges that are dragged within the time range. */
const SELECTION_PREFIXES = ["selected.", "base."];

const TIME_FORMS = "Write 2026-01-31T12:00:00Z, a time since 1970, or 15m for that long ago.";

function storedRange({ first_us, last_us }: Service): Range {
  return { from: Math.floor(first_us / SECOND) * SECOND, to: (Math.floor(last_us / SECOND) + 1) * SECOND };
}

/** "Latest" counts back from the service's newest data, so one that has stopped still shows something. */
function latestRange(latest: string, service: Service): Range {
  const length = latest === "all" ? Infinity : parseDuration(latest);
  if (!length)
    throw new AddressError(`latest=${latest} is no duration. Write 15m, 2h, 7d or all.`, ["latest"]);
  const { from, to } = storedRange(service);
  return { from: Math.max(from, Math.floor(to - length)), to };
}

/** From the parameters `PREFIXfrom` and `PREFIXto`. An end that is not given is that of the service's data. */
export function rangeIn(route: Route, service: Service, prefix = ""): Range | null {
  const keys = [`${prefix}from`, `${prefix}to`];
  const [from, to] = keys.map((key) => {
    const text = route.get(key);
    const time = text ? parseInstant(text, { now: askedAt(), start: service.first_us }) : null;
    if (text && time === null) throw new AddressError(`${key}=${text} is no time. ${TIME_FORMS}`, [key]);
    return time;
  });
  const stored = storedRange(service);
  if (from === null) return to === null ? null : { from: Math.min(stored.from, to - SECOND), to };
  if (to === null) return { from, to: from < stored.to ? stored.to : Math.max(askedAt(), from + SECOND) };
  if (from >= to) throw new AddressError(`${keys[0]} must be earlier than ${keys[1]}.`, keys);
  return { from, to };
}

export const rangeOf = (route: Route, service: Service): Range =>
  rangeIn(route, service) ?? latestRange(route.get("latest") ?? DEFAULT, service);

export const holdsAllData = ({ from, to }: Range, { first_us, last_us }: Service): boolean =>
  from <= first_us && to > last_us;

export const secondText = (time: number): string => instantText(time / 1e3).slice(0, 19);

export function rangeText({ from, to }: Range): string {
  const size = from % SECOND || to % SECOND ? 23 : 19;
  const [start, end] = [from, to].map((time) => instantText(time / 1e3).slice(0, size));
  return `${start} to ${end.startsWith(start.slice(0, 10)) ? end.slice(11) : end} UTC`;
}

export const WIDEST_RANGE = {
  ...rangeParameters(null),
  ...rangeParameters(null, "selected."),
  ...rangeParameters(null, "base."),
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
  private shown: { service: Service; range: Range; address: string } | null = null;

  constructor() {
    this.form.addEventListener("input", () => {
      this.ends[1].setCustomValidity(this.typed() ? "" : "The end must come after the start.");
    });
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      const range = this.typed();
      if (range) this.apply(range, { ...rangeParameters(range), latest: null });
    });
  }

  show(route: Route, service: Service, range: Range): void {
    const custom = rangeIn(route, service) !== null;
    const latest = route.get("latest") ?? DEFAULT;
    const unlisted: Options =
      custom || LATEST.some(([id]) => id === latest) ? [] : [[latest, `Latest ${latest}`]];
    this.choice.show([...LATEST, ...unlisted, [CUSTOM, "From … to …"]], custom ? CUSTOM : latest);
    this.choice.root.title = rangeText(range);
    this.form.hidden = !custom;
    // A view that updates itself must not undo what is being typed.
    const isTyping = this.shown?.address === location.hash && this.form.contains(document.activeElement);
    this.shown = { service, range, address: location.hash };
    if (isTyping) return;
    [range.from, Math.ceil(range.to / SECOND) * SECOND].forEach((time, i) => {
      this.ends[i].value = secondText(time).replace(" ", "T");
      this.ends[i].setCustomValidity("");
    });
  }

  private typed(): Range | null {
    const [from, to] = this.ends.map((end) => end.valueAsNumber * 1e3);
    return from < to ? { from, to } : null;
  }

  private choose(id: string): void {
    if (!this.shown) return;
    const { service, range } = this.shown;
    if (id === CUSTOM) this.apply(range, { ...rangeParameters(range), latest: null });
    else
      this.apply(latestRange(id, service), { ...rangeParameters(null), latest: id === DEFAULT ? null : id });
  }

  /** What was dragged stays, unless the new range has none of it. */
  private apply(range: Range, changes: Query): void {
    const gone = SELECTION_PREFIXES.filter((prefix) => {
      const selected = this.shown && rangeIn(new Route(), this.shown.service, prefix);
      return selected && !overlaps(selected, range);
    });
    go(Object.assign(changes, ...gone.map((prefix) => rangeParameters(null, prefix))));
  }
}
