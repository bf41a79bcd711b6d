// The controls that choose a service's samples: profile type, endpoint and labels.
import { button, element } from "../widgets/dom";
import { ask, type Endpoint, type Label, type Query } from "./api";
import { Choice, type Options, optionsOf, Segments } from "./controls";
import { go, Route } from "./route";
import type { Scope, Visit } from "./view";

const MOST_ATTRIBUTES = 15;

/** Wall time explains a request, since it counts waiting too. */
export const typeForRequests = (types: string[]): string | null =>
  types.includes("wall") ? "wall" : (types[0] ?? null);

export function typeControl(): Segments {
  return new Segments("Profile type", (type) => go({ type }));
}

export interface Choices {
  endpoints: Endpoint[];
  labels: Label[];
}

export async function loadChoices({ signal }: Visit, { service, range }: Scope): Promise<Choices> {
  const query = { service: service.name, ...range };
  const [{ endpoints }, { labels }] = await Promise.all([
    ask("endpoints", query, signal),
    ask("labels", query, signal),
  ]);
  return { endpoints, labels };
}

export interface SampleSelection extends Query {
  service: string;
  type: string | null;
  endpoint: string | null;
  attribute: string[];
}

export function selectionOf(route: Route, { service }: Scope, defaultType: string | null): SampleSelection {
  return {
    service: service.name,
    type: route.get("type") ?? defaultType,
    endpoint: route.get("endpoint"),
    attribute: route.all("attribute"),
  };
}

export class SampleFilter {
  private readonly types = typeControl();
  private readonly endpoints = new Choice("Endpoint", (endpoint) => go({ endpoint: endpoint || null }));
  private readonly keys = new Choice("Label", (key) => this.offerValues(key));
  private readonly values = new Choice("Value", (value) => this.add(value), false);
  private readonly chips = element("span", { class: "chips" });
  readonly root = element("div", { class: "toolbar" }, this.types.root, this.endpoints.root);
  private labels: Label[] = [];
  private key = "";

  constructor() {
    this.root.append(this.keys.root, this.values.root, this.chips);
  }

  show(
    { service }: Scope,
    selection: SampleSelection,
    { endpoints, labels }: Choices,
    needsEndpoint = false,
  ): void {
    this.labels = labels;
    this.types.show(optionsOf(service.types), selection.type ?? "");
    const all: Options = needsEndpoint ? [] : [["", "All, and background work"]];
    this.endpoints.show([...all, ...optionsOf(endpoints.map(({ name }) => name))], selection.endpoint ?? "");
    this.keys.root.hidden = !labels.length || selection.attribute.length >= MOST_ATTRIBUTES;
    this.offerValues("");
    this.chips.replaceChildren(
      ...selection.attribute.map((pair) => {
        const chip = button(pair, () =>
          go({ attribute: selection.attribute.filter((other) => other !== pair) }),
        );
        chip.title = chip.ariaLabel = `Remove the filter ${pair}`;
        chip.className = "chip";
        return chip;
      }),
    );
  }

  private offerValues(key: string): void {
    this.key = key;
    const label = this.labels.find((known) => known.key === key);
    this.keys.show([["", "Add a filter…"], ...optionsOf(this.labels.map((known) => known.key))], key);
    const prompt = label?.truncated ? `Choose among the first ${label.values.length}…` : "Choose a value…";
    this.values.show([["", prompt], ...optionsOf(label?.values ?? [])], "");
    this.values.root.hidden = !label;
  }

  private add(value: string): void {
    const others = new Route().all("attribute").filter((pair) => !pair.startsWith(`${this.key}=`));
    this.keys.root.querySelector("select")?.focus();
    go({ attribute: [...others, `${this.key}=${value}`] });
  }
}
