// The three ways to choose the two sides of a comparison, each with its own controls.
import type { Range } from "../../profile/samples";
import { element } from "../../widgets/dom";
import { HeatMap } from "../../widgets/heat-map";
import { nanosecondsText } from "../../widgets/text";
import type { Query } from "../api";
import { Choice, optionsOf } from "../controls";
import { heatSource } from "../heat-source";
import { code, emptyState, link, paragraph } from "../notices";
import { go, rangeParameters } from "../route";
import type { Choices, SampleSelection } from "../sample-filter";
import { rangeText, WIDEST_RANGE } from "../time-range";
import type { Scope, Visit } from "../view";

const HEAT_PX = 100;
const VERSION = "service.version";

export interface Setting {
  visit: Visit;
  scope: Scope;
  choices: Choices;
  filter: SampleSelection;
}

export interface Side {
  name: string;
  description: string;
  /** What it adds to the filter. Both sides must give the same keys. */
  selection: Query;
  range: Range;
}

export interface Mode {
  readonly label: string;
  readonly hint: string;
  readonly root: HTMLElement;
  /** The base and the other side, or an explanation of why there are not two. */
  sides(setting: Setting): [Side, Side] | HTMLElement;
  /** Called once the controls are on the page. */
  show?(setting: Setting, sides: [Side, Side]): void;
}

export class SlowAgainstTypical implements Mode {
  readonly label = "Slow against typical";
  readonly hint = "Red is where slow requests spend more.";
  readonly root = element("div");

  sides({ visit, scope: { range }, choices, filter }: Setting): [Side, Side] | HTMLElement {
    const endpoint = choices.endpoints.find(({ name }) => name === filter.endpoint);
    if (!endpoint || endpoint.max_ns <= endpoint.p50_ns) {
      const widest = link(visit.route.with(WIDEST_RANGE), "look at all that is stored");
      return emptyState(
        "Too few requests to compare",
        paragraph(
          "This needs an endpoint with some requests slower than its median. Choose another, or ",
          widest,
          ".",
        ),
      );
    }
    const typicalBelow = endpoint.p50_ns + 1;
    const slowFrom = Math.max(endpoint.p90_ns, typicalBelow);
    return [
      {
        name: "Typical",
        description: `the faster half, up to ${nanosecondsText(endpoint.p50_ns)}`,
        selection: { slower_than: "", faster_than: `${typicalBelow}ns` },
        range,
      },
      {
        name: "Slow",
        description: `the slowest tenth, from ${nanosecondsText(slowFrom)}`,
        selection: { slower_than: `${slowFrom}ns`, faster_than: "" },
        range,
      },
    ];
  }
}

export class TwoRanges implements Mode {
  readonly label = "Two time ranges";
  readonly hint = "Drag over each map to choose its range. Red has grown.";
  readonly root = element("div", { class: "two-ranges" });
  private readonly maps = ["base.", "selected."].map((prefix, i) => {
    const section = element("section", { "aria-label": ["Before", "After"][i] });
    this.root.append(section);
    return new HeatMap(section, (range) => go(rangeParameters(range, prefix)), HEAT_PX);
  });

  sides({ visit: { route }, scope }: Setting): [Side, Side] {
    const { from, to } = scope.range;
    const middle = Math.round((from + to) / 2e3) * 1e3;
    const side = (name: string, range: Range): Side => ({
      name,
      description: rangeText(range),
      selection: {},
      range,
    });
    return [
      side("Before", route.range("base.") ?? { from, to: middle }),
      side("After", route.range("selected.") ?? { from: middle, to }),
    ];
  }

  show({ visit, scope, filter }: Setting, sides: [Side, Side]): void {
    this.maps.forEach((map, i) => {
      map.show(heatSource(visit, filter, scope.range), sides[i].range);
    });
  }
}

export class TwoVersions implements Mode {
  readonly label = "Two versions";
  readonly hint = "Red has grown.";
  private readonly key = new Choice("Told apart by", (by) => go({ by, base: null, other: null }));
  private readonly base = new Choice("Before", (base) => go({ base }));
  private readonly other = new Choice("After", (other) => go({ other }));
  readonly root = element("div", { class: "toolbar" }, this.key.root, this.base.root, this.other.root);

  sides({ visit: { route }, scope: { range }, choices, filter }: Setting): [Side, Side] | HTMLElement {
    const key = route.get("by") ?? VERSION;
    const varied = choices.labels.filter(({ values }) => values.length > 1);
    this.key.show(optionsOf(varied.map((label) => label.key)), key);
    const values = (varied.find((label) => label.key === key)?.values ?? []).toSorted((a, b) =>
      a.localeCompare(b, "en", { numeric: true }),
    );
    this.base.root.hidden = this.other.root.hidden = !values.length;
    if (!values.length) {
      return emptyState(
        `No two values of ${key} in this time range`,
        paragraph(
          "Give each release its version with ",
          code(`OTEL_RESOURCE_ATTRIBUTES=${VERSION}=1.5.0`),
          ".",
        ),
        paragraph(
          "Or tell JVMs apart by another label, or ",
          link(route.with(WIDEST_RANGE), "look at all that is stored"),
          ".",
        ),
      );
    }
    const others = filter.attribute.filter((pair) => !pair.startsWith(`${key}=`));
    const side = (name: string, choice: Choice, value: string): Side => {
      choice.show(optionsOf(values), value);
      return {
        name,
        description: `${key} ${value}`,
        selection: { attribute: [...others, `${key}=${value}`] },
        range,
      };
    };
    const [previous, newest] = values.slice(-2);
    return [
      side("Before", this.base, route.get("base") ?? previous),
      side("After", this.other, route.get("other") ?? newest),
    ];
  }
}
