// Totals by method, and the difference between an application's code and what it runs on.
import { linkedNodes } from "./call-tree";
import type { Stacks } from "./recording";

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
}

export function methodTotals({ stacks, self }: WeightedStacks): MethodTotals[] {
  const { total, firstChild, nextSibling } = linkedNodes(stacks, self);
  const methods = stacks.names.map((name) => ({ name, self: 0, total: 0 }));
  const open = new Uint32Array(methods.length);
  for (let node = firstChild[0] ?? 0; node; ) {
    const method = methods[stacks.name[node]];
    method.self += self[node];
    if (open[stacks.name[node]]++ === 0) method.total += total[node];
    let next = firstChild[node];
    for (; node && !next; node = stacks.parent[node]) {
      open[stacks.name[node]]--;
      next = nextSibling[node];
    }
    node = next;
  }
  return methods.filter((method) => method.total > 0);
}

/**
 * Cuts the callers above each stack's first application frame, and with `only` all other platform frames too.
 * A stack with no application frame stays whole, so no total changes.
 */
export function applicationStacks(
  { stacks, self }: WeightedStacks,
  isApplication: number[],
  only: boolean,
): WeightedStacks {
  const parent = stacks.parent.slice();
  const weights = self.slice();
  const innermost = new Uint32Array(parent.length);
  for (let node = 1; node < parent.length; node++) {
    const above = innermost[stacks.parent[node]];
    innermost[node] = isApplication[node] ? node : above;
    if (innermost[node] === node && (only || !above)) parent[node] = above;
    if (only && above && innermost[node] !== node) {
      weights[above] += weights[node];
      weights[node] = 0;
    }
  }
  return { stacks: { ...stacks, parent }, self: weights };
}
