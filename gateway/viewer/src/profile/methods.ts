// Totals by method, and the difference between an application's code and what it runs on.
import { FRAME_KINDS, linkedNodes } from "./call-tree";
import type { Stacks } from "./recording";

/** Each stack from its first application frame, only its application frames, or all of it. */
export type Frames = "down" | "own" | "all";

/** `self` is the weight of the stack that ends at each node. */
export interface WeightedStacks {
  stacks: Stacks;
  self: Float64Array;
}

export interface MethodTotals {
  name: string;
  self: number;
  /** Of the stacks that hold the method, each counted once however deep it recurses. */
  total: number;
  /** Whether it belongs at the top of a list, which native code does not. */
  leads: boolean;
  /** It is the class that was allocated, locked or thrown. */
  isClass: boolean;
}

const OTHER = FRAME_KINDS.indexOf("other");
const NATIVE_KINDS = ["native", "C++", "kernel"].map((kind) => FRAME_KINDS.indexOf(kind));
// pprof and collapsed stacks do not say which frames are Java's, so their looks must.
const JAVA_METHOD = /(?:^|[./])[A-Z][^./:( ]*\.[a-z_<$][^./( ]*$/;
const JAVA_CLASS = /^(?:[a-z]\w*\.)+[A-Z][^.]*$|\[\]$/;

function isJava({ names, name, kind }: Stacks, node: number): boolean {
  return kind[node] === OTHER ? JAVA_METHOD.test(names[name[node]]) : !NATIVE_KINDS.includes(kind[node]);
}

/** By the position of each name. */
function totalsByName({ stacks, self }: WeightedStacks): Float64Array {
  const { total, firstChild, nextSibling } = linkedNodes(stacks, self);
  const totals = new Float64Array(stacks.names.length);
  const open = new Uint32Array(totals.length);
  for (let node = firstChild[0] ?? 0; node; ) {
    if (open[stacks.name[node]]++ === 0) totals[stacks.name[node]] += total[node];
    let next = firstChild[node];
    for (; node && !next; node = stacks.parent[node]) {
      open[stacks.name[node]]--;
      next = nextSibling[node];
    }
    node = next;
  }
  return totals;
}

/** For each node, the innermost one of its stack that passes, or 0. */
function innermost({ parent }: Stacks, passes: (node: number) => boolean): Uint32Array {
  const found = new Uint32Array(parent.length);
  for (let node = 1; node < parent.length; node++) found[node] = passes(node) ? node : found[parent[node]];
  return found;
}

/**
 * The methods of the graph that `frames` gives. Unless that has all frames, a stack's weight is the Self of its
 * innermost application method, or else of its innermost Java method, since that is code to act on.
 */
export function topMethods(samples: WeightedStacks, frames: Frames): MethodTotals[] {
  const { stacks, self } = samples;
  const totals = totalsByName(shownStacks(samples, frames));
  const methods = stacks.names.map((name, i) => ({
    name,
    self: 0,
    total: totals[i],
    leads: frames === "all",
    isClass: JAVA_CLASS.test(name),
  }));
  const own = innermost(stacks, (node) => frames === "all" || stacks.application[node] > 0);
  const java = innermost(stacks, (node) => !own[node] && isJava(stacks, node));
  const isListed = new Uint8Array(methods.length);
  const listsAll = !own.some(Boolean);
  for (let node = 1; node < self.length; node++) {
    const leader = own[node] || java[node];
    const name = stacks.name[leader || node];
    methods[name].self += self[node];
    methods[name].leads ||= leader > 0;
    if (own[node] || self[node]) isListed[name] = 1;
  }
  return methods.filter(({ total }, name) => total > 0 && (listsAll || isListed[name]));
}

/** A stack with no application frame stays whole, so no total changes. */
export function shownStacks({ stacks, self }: WeightedStacks, frames: Frames): WeightedStacks {
  if (frames === "all") return { stacks, self };
  const parent = stacks.parent.slice();
  const weights = self.slice();
  const own = innermost(stacks, (node) => stacks.application[node] > 0);
  for (let node = 1; node < parent.length; node++) {
    const above = own[stacks.parent[node]];
    if (own[node] === node && (frames === "own" || !above)) parent[node] = above;
    if (frames === "own" && above && own[node] !== node) {
      weights[above] += weights[node];
      weights[node] = 0;
    }
  }
  return { stacks: { ...stacks, parent }, self: weights };
}
