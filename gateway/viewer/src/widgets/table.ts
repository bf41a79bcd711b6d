// A table that sorts by any column. A row's link or button is clickable across the whole row.
import { actOnKey, button, element, styled } from "./dom";
import "./table.css";

const PAGE_ROWS = 100;
/** In a narrower window the table scrolls sideways, so that its names stay readable. */
const LEAST_TEXT_PX = 150;

export interface Column<Row> {
  title: string;
  /** What the title leaves unsaid. */
  hint?: string;
  /** Its width. Columns without one divide the rest by their `share`, and cut their text. */
  px?: number;
  share?: number;
  numeric?: boolean;
  cell(row: Row): Node | string;
  /** Numbers sort from the largest, and text from A. */
  order?(row: Row): number | string;
}

/** A figure over a bar that is `share` of its cell. */
export function meter(text: string, share: number, kind = ""): HTMLElement {
  const made = element("span", { class: `meter ${kind}` }, text);
  made.style.setProperty("--share", `${100 * Math.min(1, share || 0)}%`);
  return made;
}

export function numberColumn<Row>(
  title: string,
  px: number,
  value: (row: Row) => number,
  text: (value: number, row: Row) => Node | string,
): Column<Row> {
  return { title, px, numeric: true, order: value, cell: (row) => text(value(row), row) };
}

/** Browsers take no calc() of a percentage for a column, so this counts from the table's container. */
function widthsOf<Row>(columns: Column<Row>[]): string[] {
  const fixedPx = columns.reduce((sum, { px }) => sum + (px ?? 0), 0);
  const shares = columns.reduce((sum, { px, share }) => sum + (px ? 0 : (share ?? 1)), 0);
  return columns.map(({ px, share }, i) => {
    if (px) return `${px}px`;
    const isLast = columns.findLastIndex((column) => !column.px) === i;
    const part = `(100cqw - ${fixedPx}px) * ${(share ?? 1) / shares}`;
    return isLast ? "auto" : `max(${LEAST_TEXT_PX}px, ${part})`;
  });
}

export class Table<Row> {
  readonly root: HTMLElement;
  private readonly heads: HTMLElement[];
  private readonly body = element("tbody");
  private readonly more = button("Show more", () => this.showMore());
  private given: Row[] = [];
  private rows: Row[] = [];
  private isCurrent: (row: Row) => boolean = () => false;

  /** `sortedBy` is a column's index. Without it, and among equals, the rows keep their order. */
  constructor(
    label: string,
    private readonly columns: Column<Row>[],
    private sortedBy = -1,
    private mostRows = PAGE_ROWS,
  ) {
    const widths = widthsOf(columns);
    this.heads = columns.map(({ title, hint, numeric, order }, index) => {
      const head = element("th", { scope: "col", class: numeric ? "number" : "", title: hint ?? "" });
      head.append(order ? button(title, () => this.sort(index)) : title);
      return styled(head, { width: widths[index] });
    });
    const head = element("thead", {}, element("tr", {}, ...this.heads));
    const table = element("table", { "aria-label": label }, head, this.body);
    table.style.setProperty(
      "--least",
      `${columns.reduce((sum, { px }) => sum + (px ?? LEAST_TEXT_PX), 0)}px`,
    );
    this.root = element("div", { class: "table", "data-place": label }, table, this.more);
    this.body.addEventListener("keydown", (event) => this.key(event));
  }

  show(rows: Row[], isCurrent: (row: Row) => boolean = () => false): void {
    this.given = rows;
    this.isCurrent = isCurrent;
    this.sort(this.sortedBy);
  }

  setTitle(index: number, title: Node | string): void {
    (this.heads[index].querySelector("button") ?? this.heads[index]).replaceChildren(title);
  }

  private sort(index: number): void {
    this.sortedBy = index;
    const order = this.columns[index]?.order;
    this.rows = this.given;
    if (order) {
      const keyed = this.given.map((row) => ({ row, key: order(row) }));
      keyed.sort(({ key: a }, { key: b }) =>
        typeof a === "number" ? Number(b) - a : a.localeCompare(`${b}`),
      );
      this.rows = keyed.map(({ row }) => row);
    }
    this.heads.forEach((head, i) => {
      head.ariaSort = i !== index ? null : this.columns[i].numeric ? "descending" : "ascending";
    });
    this.draw();
  }

  private showMore(): void {
    this.mostRows = this.body.rows.length + PAGE_ROWS;
    this.draw();
  }

  private draw(): void {
    const current = this.rows.findIndex(this.isCurrent);
    const count = Math.max(this.mostRows, current + 1);
    const focused = [...this.body.rows].findIndex((row) => row.contains(document.activeElement));
    this.body.replaceChildren(...this.rows.slice(0, count).map((row) => this.rowElement(row)));
    this.more.hidden = count >= this.rows.length;
    // One stop for Tab in the whole table; the arrow keys do the rest.
    const stop = this.body.rows[focused >= 0 ? focused : Math.max(0, current)];
    for (const action of actionsOf(stop)) action.removeAttribute("tabindex");
    if (focused >= 0) actionsOf(stop)[0]?.focus({ preventScroll: true });
  }

  private rowElement(row: Row): HTMLElement {
    const cells = this.columns.map(({ title, cell, numeric }) => {
      const made = element("td", { class: numeric ? "number" : "", "data-title": title }, cell(row));
      if (!numeric) made.title = made.textContent ?? "";
      return made;
    });
    const made = element("tr", this.isCurrent(row) ? { "aria-current": "true" } : {}, ...cells);
    const actions = actionsOf(made);
    for (const action of actions) action.setAttribute("tabindex", "-1");
    made.addEventListener("click", ({ target }) => {
      if (!(target instanceof Element) || target.closest("a, button")) return;
      actions[0]?.focus({ preventScroll: true });
      actions[0]?.click();
    });
    return made;
  }

  private key(event: KeyboardEvent): void {
    if (!(event.target instanceof HTMLElement)) return;
    const row = event.target.closest("tr");
    const inRow = actionsOf(row);
    const at = inRow.indexOf(event.target);
    actOnKey(event, {
      ArrowUp: () => actionsOf(row?.previousElementSibling)[0]?.focus(),
      ArrowDown: () => actionsOf(row?.nextElementSibling)[0]?.focus(),
      ArrowLeft: () => inRow[at - 1]?.focus(),
      ArrowRight: () => inRow[at + 1]?.focus(),
      Home: () => actionsOf(this.body.firstElementChild)[0]?.focus(),
      End: () => actionsOf(this.body.lastElementChild)[0]?.focus(),
    });
  }
}

const actionsOf = (row: Element | null | undefined): HTMLElement[] => [
  ...(row?.querySelectorAll<HTMLElement>("a, button") ?? []),
];
