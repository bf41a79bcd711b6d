// The first view: the services, and what to look at first in one of them.
import { element, fill, link } from "../../widgets/dom";
import { findingList } from "../../widgets/findings";
import { numberColumn, Table } from "../../widgets/table";
import { quantityText } from "../../widgets/text";
import { waysOn } from "../advice";
import { ApiError, ask, type Service } from "../api";
import { FilterBar } from "../filter-bar";
import { Filters, loadChoices, onlyOfRequests } from "../filters";
import { findingLinks } from "../finding-links";
import { emptyState, noticeOf, paragraph } from "../notices";
import { NO_FILTERS, Route } from "../route";
import { rangeText } from "../time-range";
import type { Scope, View, Visit } from "../view";

function otherViews(route: Route, { service }: Scope): HTMLElement {
  const way = (view: string, label: string): HTMLElement =>
    element("a", { class: "button", href: route.to(view) }, label);
  return element(
    "div",
    { class: "toolbar" },
    service.has_spans ? way("requests", "The slowest requests") : "",
    service.types.length ? way("top", "What costs most") : "",
    service.types.length ? way("profile", "The flame graph") : "",
  );
}

export class FindingsView implements View {
  readonly keys = [];
  private readonly bar = new FilterBar();
  private readonly services = new Table<Service>("Services", [
    {
      title: "Service",
      cell: ({ name }) => link(new Route().with({ ...NO_FILTERS, service: name, type: null }), name),
    },
    numberColumn(
      "JVMs",
      52,
      ({ jvms }) => jvms,
      (jvms) => quantityText(jvms, "count"),
    ),
  ]);
  private readonly title = element("h1");
  private readonly when = element("span", { class: "note" });
  private readonly list = element("div");
  readonly root = element(
    "div",
    { class: "overview" },
    element(
      "section",
      {},
      this.bar.root,
      element("div", { class: "toolbar heading" }, this.title, this.when),
      this.list,
    ),
    this.services.root,
  );
  private subject = "";

  async show(visit: Visit): Promise<void> {
    const { route, signal } = visit;
    const scope = await visit.scope();
    const choices = await loadChoices(visit, scope);
    const filters = new Filters(route, onlyOfRequests(choices.labels));
    const { service, window } = scope;

    visit.reveal(`Findings of ${service.name}`);
    this.bar.show({ visit, scope, choices, filters });
    this.services.show(scope.services, (row) => row === service);
    this.title.textContent = `What to look at first in ${route.get("endpoint") ?? service.name}`;
    this.when.textContent = rangeText(window);
    // Findings take longer than any other view, so the ways to the others are there meanwhile.
    if (this.subject !== location.hash) fill(this.list, paragraph("Looking…"), otherViews(route, scope));
    this.subject = location.hash;
    try {
      const answer = await ask("findings", { service: service.name, ...window, ...filters.query() }, signal);
      const isEmpty =
        !answer.from_us || (filters.applied.length > 0 && !answer.requests && !answer.findings.length);
      const nothing = isEmpty
        ? emptyState("There is nothing to judge", ...waysOn({ route, scope, filters }))
        : element("p", { class: "sentence" }, "Nothing stands out.");
      const list = findingList(answer, findingLinks);
      fill(this.list, ...(answer.findings.length ? [] : [nothing]), ...list, otherViews(route, scope));
    } catch (failure) {
      if (!(failure instanceof ApiError) || failure.status === 0) throw failure;
      fill(this.list, noticeOf(failure).element(), otherViews(route, scope));
    }
  }
}
