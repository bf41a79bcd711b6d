// One method within stacks whose names end in `:line`: its callers, its callees and its lines.
import type { WeightedStacks } from "./methods";
import type { Stacks } from "./recording";

export interface LineTotals {
  /** 0 if the recorder gave none. */
  line: number;
  total: number;
  /** The callee that took the most there, or "" if the line's own work did. */
  callee: string;
}

export interface OneMethod {
  /** The whole names of the frames that matched. */
  names: string[];
  /** Stacks that end at the method. */
  callers: WeightedStacks;
  /** Stacks that start at the method. */
  callees: WeightedStacks;
  lines: LineTotals[];
  /** The weight of the stacks that end in the method itself. */
  self: number;
}

const LINE = /:(\d+)$/;

/** As the API's `method` parameter: `Class#method` stands for that class in any package. */
function isNamed(frame: string, method: string): boolean {
  const dotted = method.replace("#", ".");
  return frame === method || (dotted !== method && (frame === dotted || frame.endsWith(`.${dotted}`)));
}

function withoutLines(stacks: Stacks): Stacks {
  const positions = new Map<string, number>();
  const renamed = stacks.names.map((name) => {
    const method = name.replace(LINE, "");
    if (!positions.has(method)) positions.set(method, positions.size);
    return positions.get(method) ?? 0;
  });
  return { ...stacks, names: [...positions.keys()], name: stacks.name.map((name) => renamed[name]) };
}

function lineTotals(byLine: Map<number, Map<string, number>>): LineTotals[] {
  return [...byLine].map(([line, callees]) => ({
    line,
    total: [...callees.values()].reduce((sum, weight) => sum + weight, 0),
    callee: [...callees].reduce((most, next) => (next[1] > most[1] ? next : most))[0],
  }));
}

/** In a recursion, callers and callees count from the outermost call, and lines from the innermost. */
export function oneMethod({ stacks: lined, self }: WeightedStacks, method: string): OneMethod {
  const stacks = withoutLines(lined);
  const matches = stacks.names.map((name) => isNamed(name, method));
  const [outermost, innermost, callee] = [0, 1, 2].map(() => new Uint32Array(self.length));
  const parent = stacks.parent.slice();
  const [atCall, inside] = [0, 1].map(() => new Float64Array(self.length));
  const byLine = new Map<number, Map<string, number>>();
  let own = 0;
  for (let node = 1; node < self.length; node++) {
    const above = stacks.parent[node];
    const isIt = matches[stacks.name[node]];
    outermost[node] = outermost[above] || (isIt ? node : 0);
    innermost[node] = isIt ? node : innermost[above];
    callee[node] = isIt ? 0 : callee[above] || (innermost[above] ? node : 0);
    if (outermost[node] === node) parent[node] = 0;
    if (!outermost[node] || !self[node]) continue;
    atCall[outermost[node]] += self[node];
    inside[node] = self[node];
    if (isIt) own += self[node];
    const line = Number(LINE.exec(lined.names[lined.name[innermost[node]]])?.[1] ?? 0);
    const callees = byLine.get(line) ?? new Map<string, number>();
    const called = callee[node] ? stacks.names[stacks.name[callee[node]]] : "";
    byLine.set(line, callees.set(called, (callees.get(called) ?? 0) + self[node]));
  }
  return {
    names: stacks.names.filter((_, i) => matches[i]),
    callers: { stacks, self: atCall },
    callees: { stacks: { ...stacks, parent }, self: inside },
    lines: lineTotals(byLine),
    self: own,
  };
}
