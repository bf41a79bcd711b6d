// What the shell and its views know of each other.
import type { Range } from "../profile/samples";
import type { Service } from "./api";
import type { Route } from "./route";

export interface Visit {
  route: Route;
  /** Aborted when the user moves on. */
  signal: AbortSignal;
  /** All that are stored, with the chosen one and its time range. Throws a Notice if there is none. */
  scope(): Promise<Scope>;
  /** Puts the view on the page. Widgets can measure themselves only after this. */
  reveal(title: string): void;
  /** Asks to be shown again soon, with new answers. */
  poll(): void;
}

/** Times are microseconds since 1970. */
export interface Scope {
  services: Service[];
  service: Service;
  /** What the header's control says. A chart over time shows all of it. */
  range: Range;
  /** What was dragged on such a chart. */
  selected: Range | null;
  /** What the rest of a view shows: the selection, or else the range. */
  window: Range;
}

export interface View {
  readonly root: HTMLElement;
  /** The parameters that it reads, besides those that all views share. */
  readonly keys: string[];
  /** Called for each change of the address, and ends when all of the view is drawn. */
  show(visit: Visit): Promise<void>;
}
