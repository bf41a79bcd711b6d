// The tables of top methods that stand beside a flame graph.
import type { ComparedMethod } from "../profile/difference";
import type { MethodTotals } from "../profile/methods";
import { button, element } from "../widgets/dom";
import { type Column, meter, Table } from "../widgets/table";
import { changeText, percentText, quantityText, withoutPackage } from "../widgets/text";

interface TableOptions {
  unit: string;
  /** The amount that fills a bar. */
  total: number;
  onChoose(method: string): void;
}

function nameColumn({ onChoose }: TableOptions): Column<{ name: string }> {
  return {
    title: "Method",
    order: ({ name }) => withoutPackage(name),
    cell: ({ name }) =>
      Object.assign(
        button(withoutPackage(name), () => onChoose(name)),
        { title: name },
      ),
  };
}

function amountColumn<Row>(
  title: string,
  amount: (row: Row) => number,
  cell: (value: number) => Node,
): Column<Row> {
  return { title, width: "76px", numeric: true, order: amount, cell: (row) => cell(amount(row)) };
}

function filled<Row>(columns: Column<Row>[], sortedBy: number, rows: Row[]): HTMLElement {
  const table = new Table("Top methods", columns, sortedBy);
  table.show(rows);
  return table.root;
}

export function methodTable(
  methods: MethodTotals[],
  order: "self" | "total",
  options: TableOptions,
): HTMLElement {
  const { unit, total } = options;
  const cell = (value: number): Node =>
    Object.assign(meter(value ? quantityText(value, unit) : "–", value / total), {
      title: percentText(value, total),
    });
  const columns: Column<MethodTotals>[] = [
    nameColumn(options),
    amountColumn("Self", (method) => method.self, cell),
    amountColumn("Total", (method) => method.total, cell),
  ];
  return filled(columns, order === "self" ? 1 : 2, methods);
}

export function comparedMethodTable(
  methods: ComparedMethod[],
  [base, other]: [string, string],
  options: TableOptions,
): HTMLElement {
  const { unit, total } = options;
  const plain = (value: number): Node => element("span", {}, value ? quantityText(value, unit) : "–");
  const change = ({ before, after }: ComparedMethod): number => after - before;
  const bar = (value: number): Node =>
    meter(changeText(value, unit), Math.abs(value) / total, value > 0 ? "more" : "less");
  const columns: Column<ComparedMethod>[] = [
    nameColumn(options),
    amountColumn(base, (method) => method.before, plain),
    amountColumn(other, (method) => method.after, plain),
    { ...amountColumn("Change", change, bar), width: "88px", order: (method) => Math.abs(change(method)) },
  ];
  return filled(columns, 3, methods);
}
