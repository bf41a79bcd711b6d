// A table that sorts by any column. A row's link or button is clickable across the whole row.
import { actOnKey, button, element, styled } from "./dom";
import "./table.css";

const PAGE_ROWS = 100;

export interface Column<Row> {
  title: string;
  /** A CSS width. Columns without one share the rest, and cut their text. */
  width?: string;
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

export class Table<Row> {
  readonly root: HTMLElement;
  private readonly heads: HTMLElement[];
  private readonly body = element("tbody");
  private readonly more = button("Show more", () => this.draw(this.body.rows.length + PAGE_ROWS));
  private rows: Row[] = [];
  private isCurrent: (row: Row) => boolean = () => false;

  /** `sortedBy` is a column's index. Without it, the rows keep their order. */
  constructor(
    label: string,
    private readonly columns: Column<Row>[],
    private sortedBy = -1,
  ) {
    this.heads = columns.map(({ title, width, numeric, order }, index) => {
      const head = element("th", { scope: "col", class: numeric ? "number" : "" });
      head.append(order ? button(title, () => this.sort(index)) : title);
      return styled(head, { width: width ?? "auto" });
    });
    const head = element("thead", {}, element("tr", {}, ...this.heads));
    const table = element("table", { "aria-label": label }, head, this.body);
    this.root = element("div", { class: "table" }, table, this.more);
    this.body.addEventListener("keydown", (event) => this.key(event));
  }

  show(rows: Row[], isCurrent = this.isCurrent): void {
    this.rows = rows;
    this.isCurrent = isCurrent;
    this.sort(this.sortedBy);
  }

  private sort(index: number): void {
    this.sortedBy = index;
    const order = this.columns[index]?.order;
    if (order) {
      const keyed = this.rows.map((row) => ({ row, key: order(row) }));
      keyed.sort(({ key: a }, { key: b }) =>
        typeof a === "number" ? Number(b) - a : a.localeCompare(`${b}`),
      );
      this.rows = keyed.map(({ row }) => row);
    }
    this.heads.forEach((head, i) => {
      head.ariaSort = i !== index ? null : this.columns[i].numeric ? "descending" : "ascending";
    });
    this.draw(Math.max(PAGE_ROWS, this.rows.findIndex(this.isCurrent) + 1));
  }

  private draw(count: number): void {
    const focused = [...this.body.rows].findIndex((row) => row.contains(document.activeElement));
    this.body.replaceChildren(...this.rows.slice(0, count).map((row) => this.rowElement(row)));
    this.more.hidden = count >= this.rows.length;
    // One stop for Tab in the whole table; the arrow keys do the rest.
    const stop = focused >= 0 ? focused : Math.max(0, this.rows.findIndex(this.isCurrent));
    const action = actionOf(this.body.rows[stop]);
    action?.removeAttribute("tabindex");
    if (focused >= 0) action?.focus({ preventScroll: true });
  }

  private rowElement(row: Row): HTMLElement {
    const cells = this.columns.map(({ cell, numeric }) => {
      const made = element("td", { class: numeric ? "number" : "" }, cell(row));
      if (!numeric) made.title = made.textContent ?? "";
      return made;
    });
    const made = element("tr", this.isCurrent(row) ? { "aria-current": "true" } : {}, ...cells);
    const action = actionOf(made);
    action?.setAttribute("tabindex", "-1");
    made.addEventListener("click", ({ target }) => {
      if (target instanceof Element && !target.closest("a, button")) action?.click();
    });
    return made;
  }

  private key(event: KeyboardEvent): void {
    const row = event.target instanceof Element ? event.target.closest("tr") : null;
    actOnKey(event, {
      ArrowUp: () => actionOf(row?.previousElementSibling)?.focus(),
      ArrowDown: () => actionOf(row?.nextElementSibling)?.focus(),
      Home: () => actionOf(this.body.firstElementChild)?.focus(),
      End: () => actionOf(this.body.lastElementChild)?.focus(),
    });
  }
}

const actionOf = (row: Element | null | undefined): HTMLElement | null | undefined =>
  row?.querySelector<HTMLElement>("a, button");
