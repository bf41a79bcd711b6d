import type { Range } from "../profile/samples";
import type { HeatSource } from "../widgets/heat-map";
import { ask, type Query } from "./api";
import type { Visit } from "./view";

/** A heat map's cells from the API. Its times are microseconds since 1970. */
export function heatSource({ route, signal }: Visit, selection: Query, extent: Range): HeatSource {
  return {
    startSecond: 0,
    extent,
    subject: route.timeSubject,
    sum: async (range, count) => {
      const { cells, unit } = await ask("heat", { ...selection, ...range, cells: count }, signal);
      return { values: Float64Array.from(cells), unit };
    },
  };
}
