// Frames for a flame graph. They are made on demand, so a huge tree costs only what is on the screen.
import type { Stacks } from "./recording";

/** In the order of the kinds that formats/html writes. */
export const FRAME_KINDS = ["other", "interpreted", "compiled", "inlined", "native", "C++", "kernel", "Java"];

export interface Frame {
  readonly name: string;
  readonly value: number;
  /** The value by frame kind: a method is one frame, however it ran. */
  readonly kinds: number[];
  readonly parent: Frame | null;
  /** Sorted by name. */
  children(): Frame[];
}

export interface CallTree {
  readonly root: Frame;
  /** The frame kinds that occur. */
  readonly kinds: Set<number>;
  /** The weight of the stacks that have a matching frame, each counted once. */
  matching(matches: (name: string) => boolean): number;
}

/** Calls `visit` for each node that follows `node` in the graph, with the weight that goes there. */
type Step = (node: number, weight: number, visit: (next: number, weight: number) => void) => void;

class MergedFrame implements Frame {
  value = 0;
  readonly kinds = FRAME_KINDS.map(() => 0);
  private nodes: number[] = [];
  private weights: number[] = [];
  private expanded: Frame[] | null = null;

  constructor(
    readonly name: string,
    readonly parent: Frame | null,
    private readonly stacks: Stacks,
    private readonly step: Step,
  ) {}

  add(node: number, weight: number): void {
    this.nodes.push(node);
    this.weights.push(weight);
    this.value += weight;
    this.kinds[this.stacks.kind[node]] += weight;
  }

  children(): Frame[] {
    if (this.expanded) return this.expanded;
    const byName = new Map<number, MergedFrame>();
    const visit = (next: number, weight: number): void => {
      if (weight <= 0) return;
      const name = this.stacks.name[next];
      let child = byName.get(name);
      if (!child) {
        child = new MergedFrame(this.stacks.names[name], this, this.stacks, this.step);
        byName.set(name, child);
      }
      child.add(next, weight);
    };
    for (let i = 0; i < this.nodes.length; i++) this.step(this.nodes[i], this.weights[i], visit);
    this.nodes = [];
    this.weights = [];
    this.expanded = [...byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
    return this.expanded;
  }
}

interface LinkedNodes {
  /** The weight of each node with its descendants. */
  total: Float64Array;
  firstChild: Uint32Array;
  nextSibling: Uint32Array;
}

export function linkedNodes({ parent }: Stacks, self: Float64Array): LinkedNodes {
  const total = self.slice();
  const firstChild = new Uint32Array(parent.length);
  const nextSibling = new Uint32Array(parent.length);
  for (let node = parent.length - 1; node > 0; node--) {
    total[parent[node]] += total[node];
    nextSibling[node] = firstChild[parent[node]];
    firstChild[parent[node]] = node;
  }
  return { total, firstChild, nextSibling };
}

function stepToCallees(stacks: Stacks, self: Float64Array): Step {
  const { total, firstChild, nextSibling } = linkedNodes(stacks, self);
  return (node, _, visit) => {
    for (let child = firstChild[node]; child; child = nextSibling[child]) visit(child, total[child]);
  };
}

function stepToCallers({ parent }: Stacks, self: Float64Array): Step {
  return (node, weight, visit) => {
    if (node === 0) for (let leaf = 1; leaf < self.length; leaf++) visit(leaf, self[leaf]);
    else if (parent[node]) visit(parent[node], weight);
  };
}

/** `self` is the weight of the stack that ends at each node. Reversed, the tree starts at the leaves. */
export function callTree(stacks: Stacks, self: Float64Array, reversed: boolean): CallTree {
  const root = new MergedFrame("all", null, stacks, (reversed ? stepToCallers : stepToCallees)(stacks, self));
  const total = self.reduce((sum, weight) => sum + weight, 0);
  root.add(0, total);
  const matching = (matches: (name: string) => boolean): number => {
    const named = stacks.names.map(matches);
    const inside = new Uint8Array(self.length);
    let sum = 0;
    for (let node = 1; node < self.length; node++) {
      if (!inside[stacks.parent[node]] && !named[stacks.name[node]]) continue;
      inside[node] = 1;
      sum += self[node];
    }
    return sum;
  };
  return { root, kinds: new Set(stacks.kind), matching };
}

/** The frame and its ancestors, root first. */
export function pathTo(frame: Frame): Frame[] {
  const path = [];
  for (let at: Frame | null = frame; at; at = at.parent) path.push(at);
  return path.reverse();
}

/** The frame under `root` that has the same callers as a frame of another tree, or the nearest to it. */
export function counterpart(root: Frame, other: Frame): Frame {
  let found = root;
  for (const { name } of pathTo(other).slice(1)) {
    const child = found.children().find((frame) => frame.name === name);
    if (!child) break;
    found = child;
  }
  return found;
}

export function widestMatch(root: Frame, matches: (name: string) => boolean): Frame | null {
  let best: Frame | null = null;
  const pending = [...root.children()];
  for (let frame = pending.pop(); frame; frame = pending.pop()) {
    if (best && frame.value <= best.value) continue;
    if (matches(frame.name)) best = frame;
    else for (const child of frame.children()) pending.push(child);
  }
  return best;
}
