// The controls that add a filter to the address: first its kind, and then its value.
import { CAUSE_LABELS } from "../trace/causes";
import { Choice, type Options, optionsOf } from "../widgets/controls";
import { element } from "../widgets/dom";
import { ask, type Label } from "./api";
import type { Filter, FilterKey, WhyNot } from "./filters";
import { parseDuration } from "./parsing";
import { go, Route } from "./route";
import type { Scope } from "./view";

/** One less than the API takes, since a comparison adds one. */
const MOST_ATTRIBUTES = 15;

/** It has a fixed value, a list of them, or a text box. */
interface Offer {
  label: string;
  key: FilterKey;
  /** What comes before each value, as an attribute's key does. */
  prefix?: string;
  value?: string;
  options?(): Options | Promise<Options>;
  prompt?: string;
  isValid?(text: string): boolean;
}

const duration = (label: string, key: FilterKey): Offer => ({
  label,
  key,
  prompt: "250ms or 2s",
  isValid: (text) => Boolean(parseDuration(text)),
});

const REQUEST_OFFERS: Offer[] = [
  { label: "Failed requests", key: "failed", value: "true" },
  { label: "Cause", key: "cause", options: () => [...CAUSE_LABELS] },
  duration("At least this slow", "slower_than"),
  duration("Faster than", "faster_than"),
  {
    label: "Span attribute",
    key: "span_attribute",
    prompt: "key=value",
    isValid: (text) => /^[^=]+=/.test(text),
  },
];

function labelOffer({ key, values, truncated }: Label): Offer {
  const offer = { label: key, key: "attribute", prefix: `${key}=` } as const;
  return truncated
    ? { ...offer, prompt: `A value, such as ${values[0]}` }
    : { ...offer, options: () => optionsOf(values) };
}

export class FilterAdder {
  private readonly kinds = new Choice("Filter", (label) => this.offerValues(label), false);
  private readonly values = new Choice("Value", (value) => this.add(value), false);
  private readonly text = element("input", {
    type: "search",
    required: "",
    "aria-label": "Value to filter by",
  });
  private readonly form = element("form", { class: "choice" }, this.text, element("button", {}, "Add"));
  readonly root = element("span", { class: "chips" }, this.kinds.root, this.values.root, this.form);
  private offers: Offer[] = [];
  private offer: Offer | undefined;
  private address = "";

  constructor() {
    this.text.addEventListener("input", () => {
      const isValid = this.offer?.isValid?.(this.text.value.trim()) ?? true;
      this.text.setCustomValidity(isValid ? "" : `Write ${this.offer?.prompt}.`);
    });
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.add(this.text.value.trim());
    });
  }

  /** It offers what the view would apply. `type` is that of the view's samples, if it shows any. */
  show(scope: Scope, labels: Label[], whyNot: WhyNot, type: string | null, signal: AbortSignal): void {
    const pools = async (): Promise<Options> => {
      const { lanes } = await ask(
        "threads",
        { service: scope.service.name, ...scope.range, type, points: 1 },
        signal,
      );
      return optionsOf(lanes.map(({ name }) => name).filter(Boolean));
    };
    const hasRoom = new Route().all("attribute").length < MOST_ATTRIBUTES;
    const offers: Offer[] = [
      ...REQUEST_OFFERS,
      { label: "Thread pool", key: "pool", options: pools },
      { label: "Thread", key: "thread", prompt: "Part of a name, or an ID" },
      ...(hasRoom ? labels.map(labelOffer) : []),
    ];
    const example = ({ key, prefix }: Offer): Filter => ({ key, value: prefix ?? "" });
    this.offers = offers.filter((offer) => !whyNot(example(offer)));
    // A view that updates itself must not close what is being chosen.
    if (this.address !== location.hash || !this.offer) this.offerValues("");
    this.address = location.hash;
  }

  private async offerValues(label: string): Promise<void> {
    const offer = this.offers.find((known) => known.label === label);
    this.offer = offer;
    this.kinds.show([["", "Add a filter…"], ...optionsOf(this.offers.map((known) => known.label))], label);
    this.values.root.hidden = !offer?.options;
    this.form.hidden = !offer?.prompt;
    this.text.value = "";
    this.text.placeholder = offer?.prompt ?? "";
    if (offer?.value) this.add(offer.value);
    if (!offer?.options) return;
    this.values.show([["", "Loading…"]], "");
    const options = await Promise.resolve(offer.options()).then(
      (loaded): Options => [["", loaded.length ? "Choose a value…" : "There is none"], ...loaded],
      (failure: Error): Options => [["", `No values: ${failure.message}`]],
    );
    if (this.offer === offer) this.values.show(options, "");
  }

  /** It takes the place of the filter of the same kind. */
  private add(value: string): void {
    if (!this.offer) return;
    const { key, prefix = "" } = this.offer;
    const added = prefix + value;
    const name = key.endsWith("attribute") ? added.slice(0, added.indexOf("=") + 1) : "";
    const others = new Route().all(key).filter((other) => !other.startsWith(name));
    this.kinds.root.querySelector("select")?.focus();
    this.offerValues("");
    go({ [key]: [...others, added] });
  }
}
