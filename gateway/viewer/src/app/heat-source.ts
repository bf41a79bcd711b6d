import type { Range } from "../profile/samples";
import type { HeatSource } from "../widgets/heat-map";
import { ask, type Query } from "./api";
import type { Visit } from "./view";

/** A heat map's cells from the API. Its times are microseconds since 1970. */
export function heatSource(visit: Visit, selection: Query, extent: Range): HeatSource {
  const load = async (range: Range, cells: number): Promise<Float64Array> => {
    const answer = await ask("heat", { ...selection, ...range, cells }, visit.signal);
    source.unit = answer.unit;
    return Float64Array.from(answer.cells);
  };
  const source: HeatSource = {
    startSecond: 0,
    extent,
    unit: "",
    sum: (range, cells) => visit.attempt(load(range, cells)),
  };
  return source;
}
