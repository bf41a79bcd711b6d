// One method: its trend, its callers, callees and lines, the requests that ran it, and its flame graph.
import { callTree, type Frame } from "../../profile/call-tree";
import { type LineTotals, type OneMethod, oneMethod } from "../../profile/one-method";
import { bars, highest, timeAxis } from "../../widgets/bars";
import { Segments } from "../../widgets/controls";
import { element, fill, link } from "../../widgets/dom";
import { FlameGraph } from "../../widgets/flame-graph";
import { type Column, meter, numberColumn, Table } from "../../widgets/table";
import { countText, durationText, nanosecondsText, quantityText, withoutPackage } from "../../widgets/text";
import { noSamples } from "../advice";
import { ApiError, ask, type Flame, type Query, type SampledRequest } from "../api";
import { FilterBar } from "../filter-bar";
import { Filters, loadChoices, sampleSelection, typeForRequests } from "../filters";
import { noProfiles } from "../notices";
import { caveats, weighted } from "../profile-panel";
import { causeColumn, requestColumn, startColumn } from "../request-columns";
import { AddressError, amend, go, Route } from "../route";
import type { Scope, View, Visit } from "../view";

const TREND_CELLS = 120;
const GRAPHS = ["callees", "callers"] as const;

const section = (title: string, ...content: Node[]): HTMLElement =>
  element("section", {}, element("h2", {}, title), ...content);

const methodLink = (name: string): HTMLElement =>
  Object.assign(link(new Route().with({ method: name, search: null }), withoutPackage(name)), {
    title: name,
  });

/** A frame next to the method. Its name is "" for the method's own work, or for no caller. */
type Neighbour = Pick<Frame, "name" | "value">;

/** The frames one step from the method, which itself is one step from the root. */
function neighbours(root: Frame): Neighbour[] {
  const sums = new Map<string, number>();
  let rest = root.value;
  for (const { name, value } of root.children().flatMap((frame) => frame.children())) {
    sums.set(name, (sums.get(name) ?? 0) + value);
    rest -= value;
  }
  if (rest > 0) sums.set("", rest);
  return [...sums].map(([name, value]) => ({ name, value }));
}

/** Says in its place why a part could not be had, so that the rest of the page stays. */
async function orExplain(place: HTMLElement, work: Promise<void>): Promise<void> {
  try {
    await work;
  } catch (failure) {
    if (!(failure instanceof ApiError)) throw failure;
    place.textContent = `This cannot be shown: ${failure.message}`;
  }
}

export class MethodView implements View {
  readonly keys = ["method", "graph", "search"];
  private unit = "";
  private weight = 0;
  private mostInARequest = 0;
  private readonly bar = new FilterBar();
  private readonly name = element("h1");
  private readonly total = element("output", { class: "total" });
  private readonly fullName = element("span", { class: "note" });
  private readonly notes = element("div");
  private readonly trend = element("div", { class: "trend" });
  private readonly trendNote = element("p", { class: "note" });
  private readonly callers = this.neighbourTable("Callers", "No caller");
  private readonly callees = this.neighbourTable("Callees", "Its own work");
  private readonly lines = new Table<LineTotals>(
    "Lines",
    [
      { title: "Line", px: 56, order: ({ line }) => -line, cell: ({ line }) => (line ? String(line) : "–") },
      { title: "Mostly in", cell: ({ callee }) => (callee ? methodLink(callee) : "Its own work") },
      this.amountColumn(({ total }) => total),
    ],
    2,
  );
  private readonly requests = new Table<SampledRequest>(
    "Requests that ran it",
    [
      requestColumn,
      numberColumn<SampledRequest>(
        "In the method",
        120,
        ({ total }) => Number(total),
        (amount) => meter(quantityText(amount, this.unit), amount / this.mostInARequest),
      ),
      numberColumn<SampledRequest>("Duration", 80, ({ duration_ns }) => duration_ns, nanosecondsText),
      causeColumn,
      startColumn,
    ],
    1,
  );
  private readonly requestNote = element("p", { class: "note" });
  private readonly direction = new Segments("Graph", (graph) => go({ graph }));
  private readonly graph = element("section", {}, element("div", { class: "toolbar" }, this.direction.root));
  private readonly flame = new FlameGraph(this.graph, (search) => amend({ search: search || null }));
  private readonly body = element(
    "div",
    {},
    section("Trend", this.trend, this.trendNote),
    element(
      "div",
      { class: "neighbours" },
      section("Callers", this.callers.root),
      section("Callees", this.callees.root),
      section("Lines", this.lines.root),
    ),
    section("Requests that ran it", this.requestNote, this.requests.root),
    this.graph,
  );
  readonly root = element(
    "div",
    { class: "method" },
    this.bar.root,
    element("div", { class: "toolbar heading" }, this.name, this.total, this.fullName),
    this.notes,
    this.body,
  );
  private graphed = "";

  async show(visit: Visit): Promise<void> {
    const { route, signal } = visit;
    const method = route.get("method");
    if (!method) throw new AddressError("This view needs a method, as in method=Orders%23count.", []);
    const scope = await visit.scope();
    const usualType = typeForRequests(scope.service.types);
    if (!usualType) throw noProfiles(scope.service.name);
    const filters = new Filters(route);
    const samples = sampleSelection(route, scope, filters.query(), usualType);
    const selection = { ...samples, ...scope.window, method };
    const [choices, flame] = await Promise.all([
      loadChoices(visit, scope),
      ask("flame", { ...selection, lines: "true" }, signal),
    ]);

    visit.reveal(withoutPackage(method));
    const { type } = samples;
    this.bar.show({ visit, scope, choices, filters, type });
    this.unit = flame.unit;
    this.weight = Number(flame.total);
    const parts = oneMethod(weighted(flame, flame.self), method);
    this.showHeading(method, parts);
    const emptiness = { route, scope, filters, type, hidIdle: Number(flame.idle) > 0 };
    fill(this.notes, ...caveats(flame), ...(this.weight ? [] : [noSamples(emptiness)]));
    this.body.hidden = !this.weight;
    if (!this.weight) return;
    this.showParts(route, flame, parts);
    await Promise.all([
      orExplain(this.trendNote, this.showTrend(selection, scope, signal)),
      orExplain(this.requestNote, this.showRequests(selection, signal)),
    ]);
  }

  private amountColumn<Row>(amount: (row: Row) => number): Column<Row> {
    return numberColumn("Total", 90, amount, (value) =>
      meter(quantityText(value, this.unit), value / this.weight),
    );
  }

  private neighbourTable(label: string, nobody: string): Table<Neighbour> {
    const name: Column<Neighbour> = {
      title: "Method",
      cell: ({ name }) => (name ? methodLink(name) : nobody),
    };
    return new Table(label, [name, this.amountColumn(({ value }) => value)], 1);
  }

  private showHeading(method: string, { names, self }: OneMethod): void {
    this.name.textContent = this.name.title = withoutPackage(method);
    this.total.value = quantityText(this.weight, this.unit);
    const several = names.length > 1 ? `${names.length} methods together: ` : "";
    const own = self
      ? `${quantityText(self, this.unit)} of it in the method itself`
      : "all of it in what it calls";
    this.fullName.textContent = this.fullName.title = this.weight
      ? `${own} · ${several}${names.join(", ")}`
      : "";
  }

  private showParts(route: Route, { unit }: Flame, { callers, callees, lines }: OneMethod): void {
    const trees = {
      callers: callTree(callers.stacks, callers.self, true),
      callees: callTree(callees.stacks, callees.self, false),
    };
    this.callers.show(neighbours(trees.callers.root));
    this.callees.show(neighbours(trees.callees.root));
    this.lines.show(lines);
    const graph = route.oneOf("graph", GRAPHS) ?? GRAPHS[0];
    this.direction.show(Object.entries({ callees: "What it calls", callers: "Who calls it" }), graph);
    const subject = `${graph} ${route.get("method")}`;
    if (subject !== this.graphed) this.flame.forgetZoom();
    this.graphed = subject;
    this.flame.setSearch(route.get("search") ?? "");
    this.flame.show(trees[graph], unit);
  }

  private async showTrend(selection: Query, { window }: Scope, signal: AbortSignal): Promise<void> {
    this.trend.replaceChildren();
    const { cells, unit } = await ask("heat", { ...selection, cells: TREND_CELLS }, signal);
    const most = highest(cells);
    const cellTime = durationText((window.to - window.from) / TREND_CELLS);
    this.trend.replaceChildren(bars(cells, most, "The method over time"), timeAxis(window));
    this.trendNote.textContent = `Each bar is ${cellTime}, and the highest has ${quantityText(most, unit)}.`;
  }

  private async showRequests(selection: Query, signal: AbortSignal): Promise<void> {
    this.requests.root.hidden = true;
    const { requests, traces } = await ask("sampled_requests", selection, signal);
    this.mostInARequest = Number(traces[0]?.total);
    this.requests.show(traces);
    this.requests.root.hidden = !traces.length;
    const some = traces.length < requests ? ` These ${traces.length} had the most of it.` : "";
    this.requestNote.textContent = requests
      ? `It was sampled in ${countText(requests, "request")}.${some}`
      : "None of its samples is of a stored request.";
  }
}
