// Controls that show a choice which is kept elsewhere, as in the address. Each is made once, so that it keeps the focus.
import { button, element } from "./dom";

/** Pairs of a value and its label. */
export type Options = [string, string][];

export const optionsOf = (values: string[]): Options => values.map((value) => [value, value]);

/** A value that is not among the options is added, since the address may name anything. */
const including = (options: Options, value: string): Options =>
  options.some(([known]) => known === value) ? options : [...options, [value, value]];

export class Choice {
  readonly root: HTMLElement;
  private readonly select: HTMLSelectElement;
  private listed = "";

  constructor(label: string, onChoose: (value: string) => void, labelShown = true) {
    this.select = element("select", { "aria-label": label });
    this.select.addEventListener("change", () => onChoose(this.select.value));
    this.root = element("span", { class: "choice" }, labelShown ? label : "", this.select);
  }

  show(options: Options, value: string): void {
    const all = including(options, value);
    const listed = JSON.stringify(all);
    if (listed !== this.listed)
      this.select.replaceChildren(...all.map(([id, label]) => new Option(label, id)));
    this.listed = listed;
    this.select.value = value;
  }
}

export class Segments {
  readonly root: HTMLElement;
  private buttons = new Map<string, HTMLElement>();

  constructor(
    label: string,
    private readonly onChoose: (value: string) => void,
  ) {
    this.root = element("div", { class: "segments", role: "group", "aria-label": label });
  }

  show(given: Options, value: string): void {
    const options = value ? including(given, value) : given;
    if (String([...this.buttons.keys()]) !== String(options.map(([id]) => id))) {
      this.buttons = new Map(options.map(([id, label]) => [id, button(label, () => this.onChoose(id))]));
      this.root.replaceChildren(...this.buttons.values());
    }
    for (const [id, made] of this.buttons) made.setAttribute("aria-pressed", String(id === value));
  }
}
