// Remembers how far each step of the history was scrolled, and which link led on from it.

const MOST_PLACES = 100;

interface Place {
  windowTop: number;
  /** By `data-place`. */
  tops: Map<string, number>;
  link: string | null;
}

const scrollersOf = (main: HTMLElement): HTMLElement[] => [
  ...main.querySelectorAll<HTMLElement>("[data-place]"),
];

export class Places {
  private readonly places = new Map<number, Place>();
  /** The step whose view is on the page, whole, or null. */
  private shown: number | null = null;

  constructor(private readonly main: HTMLElement) {
    // The browser would scroll before the view has its data.
    history.scrollRestoration = "manual";
  }

  /** Call this before the view changes. */
  leave(): void {
    if (this.shown === null) return;
    const tops = new Map(scrollersOf(this.main).map((part) => [part.dataset.place ?? "", part.scrollTop]));
    const link = this.main.querySelector("a:focus")?.getAttribute("href") ?? null;
    this.places.set(this.shown, { windowTop: scrollY, tops, link });
    for (const old of [...this.places.keys()].slice(0, -MOST_PLACES)) this.places.delete(old);
    this.shown = null;
  }

  /** Call this once the view is whole. `hasMoved` is false for a refresh, which leaves all where it is. */
  arrive(hasMoved: boolean): void {
    if (!history.state) history.replaceState({ step: Math.random() }, "");
    this.shown = history.state.step;
    const place = this.places.get(history.state.step);
    if (!place || !hasMoved) return;
    for (const part of scrollersOf(this.main)) part.scrollTop = place.tops.get(part.dataset.place ?? "") ?? 0;
    const links = [...this.main.querySelectorAll("a")];
    links.find((link) => link.getAttribute("href") === place.link)?.focus({ preventScroll: true });
    scrollTo(0, place.windowTop);
  }
}
