// When each thread pool of a service had samples, and within a pool each thread.
import { element, fill, link } from "../../widgets/dom";
import { quantityText } from "../../widgets/text";
import { type ThreadLoad, ThreadTable } from "../../widgets/thread-table";
import { noSamples } from "../advice";
import { ask } from "../api";
import { FilterBar } from "../filter-bar";
import { Filters, loadChoices, sampleSelection, typeForRequests } from "../filters";
import { noProfiles } from "../notices";
import { caveats } from "../profile-panel";
import { Route } from "../route";
import type { View, Visit } from "../view";

const CELLS = 120;

export class ThreadsView implements View {
  readonly keys = [];
  private readonly bar = new FilterBar();
  private readonly title = element("h2");
  private readonly total = element("output", { class: "total" });
  private readonly hint = element("span", { class: "note" });
  private readonly flameLink = element("a", { class: "button" }, "Flame graph");
  private readonly notes = element("div");
  private readonly table = new ThreadTable((lane) => this.laneLink(lane));
  readonly root = element(
    "div",
    { class: "threads" },
    this.bar.root,
    element("div", { class: "toolbar" }, this.title, this.total, this.flameLink, this.hint),
    this.notes,
    this.table.root,
  );
  private type = "";

  async show(visit: Visit): Promise<void> {
    const { route, signal } = visit;
    const scope = await visit.scope();
    const usualType = typeForRequests(scope.service.types);
    if (!usualType) throw noProfiles(scope.service.name);
    const filters = new Filters(route);
    const samples = sampleSelection(route, scope, filters.query(), usualType);
    const { service, type } = samples;
    const [choices, answer] = await Promise.all([
      loadChoices(visit, scope),
      ask("threads", { ...samples, ...scope.window, points: CELLS }, signal),
    ]);

    visit.reveal(`Threads of ${service}`);
    this.type = type;
    this.bar.show({ visit, scope, choices, filters, type });
    const pool = route.get("pool");
    const { lanes, unit, truncated } = answer;
    const total = Number(answer.total);
    this.title.textContent = pool ? `The threads of ${pool}` : "Thread pools";
    this.total.value = quantityText(total, unit);
    this.flameLink.href = route.to("profile", { type });
    this.hint.textContent =
      (pool ? "Click a thread for its flame graph." : "Click a pool for its threads.") +
      (truncated ? ` Only the ${lanes.length} largest are listed.` : "");
    const emptiness = { route, scope, filters, type, hidIdle: Number(answer.idle) > 0 };
    fill(this.notes, ...caveats(answer), ...(total ? [] : [noSamples(emptiness)]));
    this.table.root.hidden = this.hint.hidden = !total;
    this.table.show(
      lanes.map((lane) => ({ ...lane, total: Number(lane.total) })),
      unit,
      scope.window,
    );
  }

  private laneLink({ name }: ThreadLoad): Node | string {
    const route = new Route();
    if (!name) return "No thread is named";
    if (!route.get("pool")) return link(route.with({ pool: name }), name);
    const others = route.all("attribute").filter((pair) => !pair.startsWith("thread."));
    const thread = /^#\d+$/.test(name) ? `thread.id=${name.slice(1)}` : `thread.name=${name}`;
    return link(route.to("profile", { type: this.type, attribute: [...others, thread] }), name);
  }
}
