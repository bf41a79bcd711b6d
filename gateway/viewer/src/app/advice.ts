// What to try when a selection has nothing. Each piece of advice appears only where it can help.
import { link } from "../widgets/dom";
import type { Filters } from "./filters";
import { emptyState, paragraph } from "./notices";
import { NO_FILTERS, type Route } from "./route";
import { holdsAllData, WIDEST_RANGE } from "./time-range";
import type { Scope } from "./view";

export interface Emptiness {
  route: Route;
  scope: Scope;
  filters: Filters;
  /** Of the samples that were looked for, if any were. */
  type?: string;
  /** Whether some were left out as idle. */
  hidIdle?: boolean;
}

export function waysOn({ route, scope, filters, type, hidIdle }: Emptiness): HTMLElement[] {
  const { service, window } = scope;
  const ways = [
    hidIdle && link(route.with({ idle: "shown" }), "Show the idle threads"),
    filters.applied.length > 0 && link(route.with(NO_FILTERS), "Clear the filters"),
    !holdsAllData(window, service) && link(route.with(WIDEST_RANGE), "Look at all that is stored"),
    type && service.types.some((other) => other !== type) && "Choose another profile type",
  ];
  return ways.flatMap((way) => (way ? [paragraph(way, ".")] : []));
}

export function noSamples(emptiness: Emptiness): HTMLElement {
  const { scope, type, hidIdle } = emptiness;
  const title = !scope.service.types.includes(type ?? "")
    ? `${scope.service.name} has no ${type} profile`
    : `No ${type} samples match${hidIdle ? ", but for those of idle threads" : ""}`;
  return emptyState(title, ...waysOn(emptiness));
}
