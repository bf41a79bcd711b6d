// The tables of top methods that stand beside a flame graph.
import type { ComparedMethod } from "../profile/difference";
import type { MethodTotals } from "../profile/methods";
import { button, element } from "./dom";
import { type Column, meter, numberColumn, Table } from "./table";
import { changeText, percentText, quantityText, withoutPackage } from "./text";

export interface MethodActions {
  mark(method: string): void;
  /** The address of a method's own page, where there are such pages. */
  pageOf?(method: string): string;
}

/** The unit, and the amount that fills a bar. */
export interface Scale {
  unit: string;
  total: number;
}

function nameColumn({ mark }: MethodActions): Column<{ name: string }> {
  return {
    title: "Method",
    order: ({ name }) => withoutPackage(name),
    cell: ({ name }) =>
      Object.assign(
        button(withoutPackage(name), () => mark(name)),
        { title: name },
      ),
  };
}

function pageColumn({ pageOf }: MethodActions): Column<{ name: string; isClass: boolean }>[] {
  if (!pageOf) return [];
  const cell = ({ name, isClass }: { name: string; isClass: boolean }): Node | string => {
    const label = `The page of ${withoutPackage(name)}`;
    return isClass
      ? ""
      : element("a", { href: pageOf(name), class: "to-page", title: label, "aria-label": label });
  };
  return [{ title: "", px: 28, cell }];
}

/** Methods that a person can act on come first, however little they weigh. */
const ranked = (amount: number, leads: boolean, { total }: Scale): number =>
  leads && amount ? amount : amount - total;

export class MethodTable {
  private scale: Scale = { unit: "", total: 0 };
  private readonly table: Table<MethodTotals>;
  readonly root: HTMLElement;

  constructor(actions: MethodActions) {
    const amount = (value: number): Node =>
      Object.assign(meter(value ? quantityText(value, this.scale.unit) : "–", value / this.scale.total), {
        title: percentText(value, this.scale.total),
      });
    const columns: Column<MethodTotals>[] = [
      nameColumn(actions),
      {
        ...numberColumn<MethodTotals>("Self", 76, ({ self }) => self, amount),
        order: ({ self, leads }) => ranked(self, leads, this.scale),
      },
      numberColumn("Total", 76, ({ total }) => total, amount),
      ...pageColumn(actions),
    ];
    this.table = new Table("Top methods", columns, 1);
    this.root = this.table.root;
  }

  show(methods: MethodTotals[], scale: Scale): void {
    this.scale = scale;
    this.table.show(methods.toSorted((a, b) => b.total - a.total));
  }
}

export class ComparedMethodTable {
  private scale: Scale = { unit: "", total: 0 };
  private readonly table: Table<ComparedMethod>;
  readonly root: HTMLElement;

  constructor(actions: MethodActions) {
    const plain = (value: number): string => (value ? quantityText(value, this.scale.unit) : "–");
    const bar = (value: number): Node =>
      meter(
        value ? changeText(value, this.scale.unit) : "–",
        Math.abs(value) / this.scale.total,
        value > 0 ? "more" : "less",
      );
    const columns: Column<ComparedMethod>[] = [
      nameColumn(actions),
      numberColumn("", 70, ({ before }) => before, plain),
      numberColumn("", 70, ({ after }) => after, plain),
      {
        ...numberColumn<ComparedMethod>("Total Δ", 84, ({ before, after }) => after - before, bar),
        hint: "The change of the method with all that it calls",
        order: ({ before, after }) => Math.abs(after - before),
      },
      {
        ...numberColumn<ComparedMethod>("Self Δ", 84, ({ selfChange }) => selfChange, bar),
        hint: "The change of the method's own weight",
        order: ({ selfChange, leads }) => ranked(Math.abs(selfChange), leads, this.scale),
      },
      ...pageColumn(actions),
    ];
    this.table = new Table("Top methods", columns, 4);
    this.root = this.table.root;
  }

  show(methods: ComparedMethod[], sideNames: string[], scale: Scale): void {
    this.scale = scale;
    for (const [i, name] of sideNames.entries()) this.table.setTitle(1 + i, name);
    const change = ({ before, after }: ComparedMethod): number => Math.abs(after - before);
    this.table.show(methods.toSorted((a, b) => change(b) - change(a)));
  }
}
