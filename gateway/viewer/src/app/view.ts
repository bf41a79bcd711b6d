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
  /** For work that `show` does not wait for. Shows its failure, and then gives null. */
  attempt<Result>(work: Promise<Result>): Promise<Result | null>;
}

export interface Scope {
  services: Service[];
  service: Service;
  /** Microseconds since 1970. */
  range: Range;
}

export interface View {
  readonly root: HTMLElement;
  /** Called for each change of the address. */
  show(visit: Visit): Promise<void>;
}
