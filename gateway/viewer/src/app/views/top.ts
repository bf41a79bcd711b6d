// What costs most, by method, endpoint, thread pool, version or any attribute, as `profgate top` ranks it.
import { causeBadge } from "../../widgets/causes";
import { Choice, type Options, optionsOf } from "../../widgets/controls";
import { element, fill, link } from "../../widgets/dom";
import { type Column, meter, numberColumn, Table } from "../../widgets/table";
import { countText, percentText, quantityText } from "../../widgets/text";
import { noSamples } from "../advice";
import { ask, type Label, type Query, type RankedRow, type Ranking } from "../api";
import { FilterBar } from "../filter-bar";
import { Filters, loadChoices, type WhyNot } from "../filters";
import { noProfiles } from "../notices";
import { go, methodAddress, Route } from "../route";
import type { View, Visit } from "../view";

const MOST_ROWS = 200;
const OF_SPANS = "…";
const BUILT_IN: Options = [
  ["method", "Method"],
  ["frame", "Frame"],
  ["endpoint", "Endpoint"],
  ["thread", "Thread pool"],
  ["version", "Version"],
  ["instance", "Instance"],
  ["cause", "Cause"],
];
const ATTRIBUTES = new Map(Object.entries({ version: "service.version", instance: "service.instance.id" }));
/** The name of the row for the samples that have no such value. */
const NO_VALUE = "[none]";

const whyNot: WhyNot = ({ key }) => (key === "pool" || key === "stripe" ? "rankings do not take it" : null);

/** The filter that keeps a row's samples. */
function filterFor(by: string, name: string, labels: Label[]): Query {
  if (by === "endpoint" || by === "cause") return { [by]: name };
  if (by === "thread") return { pool: name };
  const attribute = ATTRIBUTES.get(by) ?? by;
  const isLabel = attribute.startsWith("thread.") || labels.some(({ key }) => key === attribute);
  const key = isLabel ? "attribute" : "span_attribute";
  const others = new Route().all(key).filter((pair) => !pair.startsWith(`${attribute}=`));
  return { [key]: [...others, `${attribute}=${name}`] };
}

function rankingTable({ by, type, unit, sum, rows }: Ranking, labels: Label[]): HTMLElement {
  const amount = (value: number): string => (value ? quantityText(value, unit) : "–");
  const nameCell = ({ name }: RankedRow): Node | string => {
    if (name === NO_VALUE) return by === "endpoint" ? "Background work" : "Samples that have none";
    if (by === "method" || by === "frame") return link(methodAddress(name, { type }), name);
    const href = new Route().to("profile", { ...filterFor(by, name, labels), type });
    return link(href, by === "cause" ? causeBadge(name) : name);
  };
  const hasRequests = rows.some(({ requests }) => requests);
  const columns: (Column<RankedRow> | false)[] = [
    { title: "Name", order: ({ name }) => name, cell: nameCell },
    numberColumn(
      type,
      150,
      ({ value }) => value,
      (value) => meter(`${amount(value)} · ${percentText(value, sum)}`, value / rows[0].value),
    ),
    hasRequests && numberColumn("Per request", 100, ({ per_request }) => per_request ?? 0, amount),
    rows[0].with_callees !== undefined &&
      numberColumn("With callees", 100, (row) => row.with_callees ?? 0, amount),
    hasRequests &&
      numberColumn(
        "Requests",
        84,
        ({ requests }) => requests,
        (count) => (count ? quantityText(count, "count") : "–"),
      ),
  ];
  const table = new Table(
    "Ranking",
    columns.filter((column) => column !== false),
    1,
  );
  table.show(rows);
  return table.root;
}

export class TopView implements View {
  readonly keys = ["by"];
  private readonly bar = new FilterBar();
  private readonly by = new Choice("Rank by", (by) => this.chooseKey(by));
  private readonly key = element("input", {
    type: "search",
    required: "",
    placeholder: "http.request.header.x-tenant",
    "aria-label": "The span attribute to rank by",
  });
  private readonly form = element("form", { class: "choice" }, this.key, element("button", {}, "Rank"));
  private readonly total = element("output", { class: "total" });
  private readonly notes = element("div");
  private readonly ranking = element("div");
  readonly root = element(
    "div",
    { class: "top" },
    this.bar.root,
    element("div", { class: "toolbar" }, this.by.root, this.form, this.total),
    this.notes,
    this.ranking,
  );

  constructor() {
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      go({ by: this.key.value.trim() });
    });
  }

  async show(visit: Visit): Promise<void> {
    const { route, signal } = visit;
    const scope = await visit.scope();
    const { name, types } = scope.service;
    if (!types.length) throw noProfiles(name);
    const filters = new Filters(route, whyNot);
    const [type, by] = [route.get("type") ?? types[0], route.get("by") ?? BUILT_IN[0][0]];
    const rowsWanted = { by, limit: MOST_ROWS, show_idle: route.oneOf("idle", ["shown"]) ? "true" : null };
    const query = { service: name, ...scope.window, ...filters.query(), type, ...rowsWanted };
    const [choices, ranking] = await Promise.all([loadChoices(visit, scope), ask("top", query, signal)]);

    visit.reveal(`What costs most in ${name}`);
    this.bar.show({ visit, scope, choices, filters, type });
    const labels = optionsOf(choices.labels.map(({ key }) => key));
    this.by.show([...BUILT_IN, ...labels, [OF_SPANS, "An attribute of spans…"]], by);
    this.form.hidden = true;
    const { sum, unit, requests, rows, left_out } = ranking;
    this.total.value = rows.length
      ? quantityText(sum, unit) + (requests ? `, for ${countText(requests, "request")}` : "")
      : "";
    const notes = [
      ...ranking.notes,
      left_out > 0 && `${countText(left_out, "smaller row")} ${left_out === 1 ? "is" : "are"} left out.`,
    ];
    fill(
      this.notes,
      ...notes.flatMap((note) => (note ? [element("p", { class: "note caveat" }, note)] : [])),
    );
    const emptiness = { route, scope, filters, type, hidIdle: ranking.idle > 0 };
    fill(this.ranking, rows.length ? rankingTable(ranking, choices.labels) : noSamples(emptiness));
  }

  private chooseKey(by: string): void {
    this.form.hidden = by !== OF_SPANS;
    if (by === OF_SPANS) this.key.focus();
    else go({ by });
  }
}
