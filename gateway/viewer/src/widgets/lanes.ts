// What each thread did during a request, on the waterfall's timeline. The threads of a large pool share a lane.
import type { Range } from "../profile/samples";
import { causeSwatch } from "./causes";
import { button, element } from "./dom";
import { countText, durationText } from "./text";
import { isInSight, joined, placed } from "./timeline";
import "./lanes.css";

/** A pool with more threads than this is folded. */
const MOST_OPEN_THREADS = 4;

/** Samples of one thread that follow each other and are alike. Microseconds from the trace's start. */
export interface Run extends Range {
  state: string;
  /** The innermost application method, if the stack has one, and what it called, or "". */
  method: string;
  callee: string;
  /** Whether it worked for the request that is shown. */
  isOwn: boolean;
  /** The address of the other request that it worked for, or "". */
  href: string;
}

export interface Lane {
  name: string;
  pool: string;
  /** It held what the request waited for. */
  isHolder: boolean;
  runs: Run[];
}

/** Each with the cause whose colour it borrows. */
const LOOKS = {
  running: { label: "Running", cause: "cpu" },
  waiting: { label: "Waiting", cause: "wait" },
  pinned: { label: "Pinned", cause: "lock" },
  waiting_for_carrier: { label: "No carrier", cause: "cpu_wait" },
};
type Look = (typeof LOOKS)[keyof typeof LOOKS];

const lookOf = ({ state }: Run): Look =>
  Object.hasOwn(LOOKS, state) ? LOOKS[state as "running"] : LOOKS.waiting;

function runElement(run: Run, isHolder: boolean, window: Range): HTMLElement {
  const { label, cause } = lookOf(run);
  const place = run.callee ? `${run.method}, in ${run.callee}` : run.method;
  const whose = run.href ? "\nFor another request. Click to open it." : "";
  const made = element(
    run.href ? "a" : "div",
    {
      class: "run",
      "data-cause": cause,
      title: `${label} ${durationText(run.to - run.from)}: ${place}${whose}`,
    },
    element("span", {}, run.method),
  );
  if (run.href) Object.assign(made, { href: run.href, tabIndex: isHolder ? 0 : -1 });
  made.classList.toggle("aside", !run.isOwn && !isHolder);
  return placed(made, run, window);
}

function laneElement(name: (Node | string)[], runs: HTMLElement[]): HTMLElement {
  return element(
    "div",
    { class: "lane", role: "listitem" },
    element("div", { class: "lane-name" }, ...name),
    element("div", { class: "timeline" }, ...runs),
  );
}

export class Lanes {
  private readonly body = element("div", { class: "lanes", role: "list", "aria-label": "Threads" });
  private readonly note = element("span", { class: "note" });
  private readonly legend = element("ul", { class: "legend" });
  readonly root = element(
    "section",
    {},
    element("div", { class: "toolbar" }, element("h2", {}, "Threads"), this.note, this.legend),
    this.body,
  );
  private readonly openPools = new Set<string>();
  private lanes: Lane[] = [];
  private window: Range = { from: 0, to: 1 };

  show(lanes: Lane[], note: string): void {
    this.lanes = lanes;
    this.note.textContent = note;
    this.body.hidden = !lanes.length;
    const looks = new Set(lanes.flatMap(({ runs }) => runs.map(lookOf)));
    const keys = Object.values(LOOKS).filter((look) => looks.has(look));
    this.legend.replaceChildren(
      ...keys.map(({ label, cause }) => element("li", {}, causeSwatch(cause), label)),
    );
    this.draw();
  }

  setWindow(window: Range): void {
    this.window = window;
    this.draw();
  }

  private draw(): void {
    const pools = new Map<string, Lane[]>();
    for (const lane of this.lanes.filter(({ isHolder }) => !isHolder))
      pools.set(lane.pool, [...(pools.get(lane.pool) ?? []), lane]);
    const [first = [], ...others] = [...pools].map(([pool, lanes]) => this.poolElements(pool, lanes));
    const holders = this.lanes.filter(({ isHolder }) => isHolder).map((lane) => this.threadElement(lane));
    this.body.replaceChildren(...first, ...holders, ...others.flat());
  }

  private threadElement({ name, isHolder, runs }: Lane): HTMLElement {
    const label = element("span", { title: name }, name);
    const inSight = runs.filter((run) => isInSight(run, this.window));
    return laneElement(
      isHolder ? [label, element("small", { class: "tag bad" }, "holder")] : [label],
      inSight.map((run) => runElement(run, isHolder, this.window)),
    );
  }

  private poolElements(pool: string, lanes: Lane[]): HTMLElement[] {
    const threads = (): HTMLElement[] => lanes.map((lane) => this.threadElement(lane));
    if (lanes.length <= MOST_OPEN_THREADS) return threads();
    const isOpen = this.openPools.has(pool);
    const toggle = button(`${pool}, ${countText(lanes.length, "thread")}`, () => {
      if (!this.openPools.delete(pool)) this.openPools.add(pool);
      this.draw();
      [...this.body.querySelectorAll("button")].find(({ title }) => title === pool)?.focus();
    });
    Object.assign(toggle, { title: pool, ariaExpanded: String(isOpen) });
    // Where any of its threads runs, the pool is drawn as running.
    const own = lanes.flatMap(({ runs }) => runs.filter(({ isOwn }) => isOwn));
    const stretches = Object.values(LOOKS)
      .toReversed()
      .flatMap((look) =>
        joined(
          own.filter((run) => lookOf(run) === look),
          this.window,
        ).map((stretch) => {
          const made = element("div", { class: "run", "data-cause": look.cause, title: look.label });
          return placed(made, stretch, this.window);
        }),
      );
    return [laneElement([toggle], stretches), ...(isOpen ? threads() : [])];
  }
}
