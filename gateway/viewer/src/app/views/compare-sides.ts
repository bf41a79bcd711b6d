// The three ways to choose the two sides of a comparison, each with its own controls.
import type { Range } from "../../profile/samples";
import { Choice, optionsOf } from "../../widgets/controls";
import { element, link } from "../../widgets/dom";
import { HeatMap } from "../../widgets/heat-map";
import { countText, nanosecondsText } from "../../widgets/text";
import { waysOn } from "../advice";
import { ask, type Endpoint, type Query } from "../api";
import {
  type Choices,
  durationOf,
  type Filter,
  type Filters,
  onlyOfRequests,
  type SampleSelection,
} from "../filters";
import { heatSource } from "../heat-source";
import { code, emptyState, paragraph } from "../notices";
import { go, type Route, rangeParameters } from "../route";
import { holdsAllData, rangeIn, rangeText, WIDEST_RANGE } from "../time-range";
import type { Scope, Visit } from "../view";

const HEAT_PX = 100;
const VERSION = "service.version";
const PERCENTILES = ["p90", "p95", "p99"] as const;

export const SIDE_KEYS = ["slow", "base.from", "base.to", "by", "base", "other"];

export interface Setting {
  visit: Visit;
  scope: Scope;
  choices: Choices;
  filters: Filters;
  samples: SampleSelection;
}

export interface Side {
  name: string;
  description: string;
  /** What it changes in the selection. Both sides must give the same keys. */
  selection: Query;
  range: Range;
  /** What `profgate diff` calls it, if that can compare such sides. */
  term?: string;
}

/** The base and the other side, or an explanation of why there are not two. */
export type Sides = [Side, Side] | HTMLElement;

export interface Mode {
  readonly label: string;
  readonly hint: string;
  readonly root: HTMLElement;
  sides(setting: Setting): Sides | Promise<Sides>;
  /** The reason why it does not apply a filter, or null. */
  whyNot?(filter: Filter, route: Route): string | null;
  /** Called once the controls are on the page. */
  show?(setting: Setting, sides: [Side, Side]): Promise<unknown>;
}

export class SlowAgainstTypical implements Mode {
  readonly label = "Slow against typical";
  readonly hint = "Red is where slow requests spend more.";
  private readonly slow = new Choice("Slow from the", (slow) => go({ slow }));
  readonly root = element("div", { class: "toolbar" }, this.slow.root);

  /** A filter for slow requests is the slow side. Any other narrows the requests that both sides come from. */
  async sides(setting: Setting): Promise<Sides> {
    const { visit, scope, filters } = setting;
    const [least, below] = ["slower_than", "faster_than"].map((key) =>
      filters.list.find((one) => one.key === key),
    );
    const percentile = visit.route.oneOf("slow", PERCENTILES) ?? PERCENTILES[0];
    this.slow.show(optionsOf([...PERCENTILES]), percentile);
    this.slow.root.hidden = Boolean(least);
    const endpoint = await this.population(
      setting,
      (filter) => !least || (filter !== least && filter !== below),
    );
    if (!endpoint || (!least && endpoint.max_ns <= endpoint.p50_ns)) return tooFew(setting, endpoint);

    const slowNs = least
      ? Math.round(durationOf(least) * 1e3)
      : Math.max(endpoint[`${percentile}_ns`], endpoint.p50_ns + 1);
    const typicalBelowNs = Math.max(1, Math.min(endpoint.p50_ns + 1, slowNs));
    const upTo = below ? ` to ${nanosecondsText(durationOf(below) * 1e3)}` : "";
    const typical =
      typicalBelowNs > endpoint.p50_ns
        ? `up to the median, ${nanosecondsText(endpoint.p50_ns)}`
        : `below ${nanosecondsText(typicalBelowNs)}`;
    const slow = least
      ? `from ${nanosecondsText(slowNs)}${upTo}`
      : slowNs > endpoint[`${percentile}_ns`]
        ? "above the median"
        : `from the ${percentile}, ${nanosecondsText(slowNs)}`;
    const range = scope.window;
    return [
      {
        name: "Typical",
        description: typical,
        selection: { slower_than: "", faster_than: `${typicalBelowNs}ns` },
        range,
      },
      {
        name: "Slow",
        description: slow,
        selection: { slower_than: `${slowNs}ns`, faster_than: below?.value ?? "" },
        range,
      },
    ];
  }

  private async population(
    { visit, scope, choices, filters, samples }: Setting,
    passes: (filter: Filter) => boolean,
  ): Promise<Endpoint | undefined> {
    if (!samples.endpoint) return undefined;
    const whyNot = onlyOfRequests(choices.labels);
    const ofRequests = filters.query((filter) => passes(filter) && !whyNot(filter));
    const query = { service: samples.service, ...scope.window, ...ofRequests, endpoint: samples.endpoint };
    return (await ask("endpoints", query, visit.signal)).endpoints[0];
  }
}

function tooFew({ visit: { route }, scope, filters }: Setting, endpoint: Endpoint | undefined): HTMLElement {
  const found = endpoint
    ? `Of ${countText(endpoint.requests, "request")} to ${endpoint.name}, none is slower than the median.`
    : "No request matches.";
  return emptyState("Too few requests to compare", paragraph(found), ...waysOn({ route, scope, filters }));
}

export class TwoRanges implements Mode {
  readonly label = "Two time ranges";
  readonly hint = "Drag over each map to choose its range. Red has grown.";
  readonly root = element("div", { class: "two-ranges" });
  private readonly maps = ["base.", "selected."].map((prefix, i) => {
    const section = element("section", { "aria-label": ["Before", "After"][i] });
    this.root.append(section);
    return new HeatMap(section, ({ range }) => go(rangeParameters(range, prefix)), HEAT_PX, false);
  });

  sides({ visit: { route }, scope }: Setting): [Side, Side] {
    const { from, to } = scope.range;
    const middle = Math.round((from + to) / 2e3) * 1e3;
    const side = (name: string, range: Range): Side => ({
      name,
      description: rangeText(range),
      selection: {},
      range,
      term: `${range.from}..${range.to}`,
    });
    return [
      side("Before", rangeIn(route, scope.service, "base.") ?? { from, to: middle }),
      side("After", scope.selected ?? { from: middle, to }),
    ];
  }

  show({ visit, scope, samples }: Setting, sides: [Side, Side]): Promise<unknown> {
    const source = heatSource(visit, samples, scope.range);
    return Promise.all(this.maps.map((map, i) => map.show(source, { range: sides[i].range, stripe: null })));
  }
}

export class TwoVersions implements Mode {
  readonly label = "Two versions";
  readonly hint = "Red has grown.";
  private readonly key = new Choice("Told apart by", (by) => go({ by, base: null, other: null }));
  private readonly base = new Choice("Before", (base) => go({ base }));
  private readonly other = new Choice("After", (other) => go({ other }));
  readonly root = element("div", { class: "toolbar" }, this.key.root, this.base.root, this.other.root);

  whyNot({ key, value }: Filter, route: Route): string | null {
    const by = route.get("by") ?? VERSION;
    return key === "attribute" && value.startsWith(`${by}=`) ? `each side has its own ${by}` : null;
  }

  sides({ visit: { route }, scope, choices, samples }: Setting): Sides {
    const key = route.get("by") ?? VERSION;
    const varied = choices.labels.filter(({ values }) => values.length > 1);
    this.key.show(optionsOf(varied.map((label) => label.key)), key);
    const values = (choices.labels.find((label) => label.key === key)?.values ?? []).toSorted((a, b) =>
      a.localeCompare(b, "en", { numeric: true }),
    );
    const after = route.get("other") ?? values.findLast((value) => value !== route.get("base"));
    const before = route.get("base") ?? values.findLast((value) => value !== after);
    this.base.root.hidden = this.other.root.hidden = !before || !after;
    if (!before || !after) return noTwoValues(route, scope, key, values, varied.length > 0);
    const side = (name: string, choice: Choice, value: string): Side => {
      choice.show(optionsOf(values), value);
      return {
        name,
        description: `${key} ${value}`,
        selection: { attribute: [...[samples.attribute ?? []].flat().map(String), `${key}=${value}`] },
        range: scope.window,
        term: `${key}=${value}`,
      };
    };
    return [side("Before", this.base, before), side("After", this.other, after)];
  }
}

function noTwoValues(
  route: Route,
  scope: Scope,
  key: string,
  values: string[],
  hasOthers: boolean,
): HTMLElement {
  const setting = code(`OTEL_RESOURCE_ATTRIBUTES=${VERSION}=1.5.0`);
  return emptyState(
    `No two values of ${key} in this time range`,
    values.length ? paragraph(`It has only ${values[0]}.`) : "",
    key === VERSION && !values.length ? paragraph("Give each release its version with ", setting, ".") : "",
    hasOthers ? paragraph("The sides can be told apart by another label.") : "",
    holdsAllData(scope.range, scope.service)
      ? ""
      : paragraph(link(route.with(WIDEST_RANGE), "Look at all that is stored"), "."),
  );
}
