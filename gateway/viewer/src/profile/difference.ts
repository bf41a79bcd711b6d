// Two profiles as one tree. A frame is as wide as both together, so one that vanished still shows.
import type { CallTree, Frame } from "./call-tree";
import type { MethodTotals } from "./methods";

export class ComparedFrame implements Frame {
  readonly name: string;
  readonly before: number;
  readonly after: number;
  readonly value: number;
  readonly kinds = [];
  private expanded: Frame[] | null = null;

  constructor(
    readonly parent: Frame | null,
    private readonly sides: (Frame | undefined)[],
  ) {
    this.name = (sides[0] ?? sides[1])?.name ?? "";
    this.before = sides[0]?.value ?? 0;
    this.after = sides[1]?.value ?? 0;
    this.value = this.before + this.after;
  }

  children(): Frame[] {
    this.expanded ??= pairByName(this.sides.map((side) => side?.children() ?? []))
      .map((sides) => new ComparedFrame(this, sides))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    return this.expanded;
  }
}

function pairByName<Item extends { name: string }>(sides: Item[][]): (Item | undefined)[][] {
  const pairs = new Map<string, (Item | undefined)[]>();
  sides.forEach((items, side) => {
    for (const item of items)
      pairs.set(item.name, (pairs.get(item.name) ?? [undefined, undefined]).with(side, item));
  });
  return [...pairs.values()];
}

export function comparedTree(before: CallTree, after: CallTree): CallTree {
  return {
    root: new ComparedFrame(null, [before.root, after.root]),
    kinds: new Set(),
    matching: (matches) => before.matching(matches) + after.matching(matches),
  };
}

export interface ComparedMethod extends Pick<MethodTotals, "name" | "leads" | "isClass"> {
  before: number;
  after: number;
  selfChange: number;
}

/** Scaling leaves a trace of rounding where nothing changed. */
const settled = (was = 0, is = 0): number => (Math.abs(is - was) < 1e-9 * is ? was : is);

export function comparedMethods(before: MethodTotals[], after: MethodTotals[]): ComparedMethod[] {
  return pairByName([before, after]).map(([was, is]) => ({
    name: (was ?? is)?.name ?? "",
    leads: Boolean(was?.leads || is?.leads),
    isClass: Boolean((was ?? is)?.isClass),
    before: was?.total ?? 0,
    after: settled(was?.total, is?.total),
    selfChange: settled(was?.self, is?.self) - (was?.self ?? 0),
  }));
}
