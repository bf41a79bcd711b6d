// The bar above a view: the profile type, the endpoint, and a chip for each other filter.
import { Choice, type Options, optionsOf, Segments } from "../widgets/controls";
import { button, element } from "../widgets/dom";
import type { Query } from "./api";
import { FilterAdder } from "./filter-adder";
import { type Choices, type Filters, filterText } from "./filters";
import { go, rangeParameters } from "./route";
import { rangeText } from "./time-range";
import type { Scope, Visit } from "./view";

export const typeControl = (): Segments => new Segments("Profile type", (type) => go({ type }));

export interface BarSetting {
  visit: Visit;
  scope: Scope;
  choices: Choices;
  filters: Filters;
  /** Of the samples that the view shows, if it shows any. */
  type?: string;
  /** What the view chose, where it cannot do without an endpoint. */
  endpoint?: string | null;
}

function chip(text: string, removal: Query, whyNot: string | null = null): HTMLElement {
  const made = button("", () => go(removal));
  made.className = "chip";
  made.title = `Remove the filter ${text}`;
  if (whyNot) made.append(element("s", {}, text), ` Not applied: ${whyNot}`);
  else made.append(text);
  made.classList.toggle("unapplied", Boolean(whyNot));
  return made;
}

export class FilterBar {
  private readonly types = typeControl();
  private readonly endpoints = new Choice("Endpoint", (endpoint) => go({ endpoint: endpoint || null }));
  private readonly adder = new FilterAdder();
  private readonly idle = element("input", { type: "checkbox" });
  private readonly idleLabel = element("label", {}, this.idle, " Idle threads");
  private readonly chips = element("span", { class: "chips" });
  readonly root = element(
    "div",
    { class: "toolbar filters" },
    this.types.root,
    this.endpoints.root,
    this.idleLabel,
    this.adder.root,
    this.chips,
  );

  constructor() {
    this.idle.addEventListener("change", () => go({ idle: this.idle.checked ? "shown" : null }));
  }

  show({ visit: { route, signal }, scope, choices, filters, type, endpoint }: BarSetting): void {
    this.types.root.hidden = !type;
    this.types.show(optionsOf(scope.service.types), type ?? "");
    this.idleLabel.hidden = type !== "wall";
    this.idle.checked = route.get("idle") === "shown";
    const all: Options = endpoint ? [] : [["", type ? "All, and background work" : "All"]];
    const names = optionsOf(choices.endpoints.map(({ name }) => name));
    this.endpoints.show([...all, ...names], endpoint ?? route.get("endpoint") ?? "");
    this.endpoints.root.hidden = !names.length && !route.get("endpoint");
    this.adder.show(scope, choices.labels, filters.whyNot, type ?? null, signal);
    const chips = filters.list
      .filter((filter) => filter.key !== "endpoint" || filters.whyNot(filter))
      .map((filter) => {
        const others = route.all(filter.key).filter((value) => value !== filter.value);
        return chip(filterText(filter), { [filter.key]: others }, filters.whyNot(filter));
      });
    if (scope.selected) chips.push(chip(rangeText(scope.selected), rangeParameters(null, "selected.")));
    this.chips.replaceChildren(...chips);
  }
}
