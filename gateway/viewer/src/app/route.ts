// The address after `#`, which holds all that a view shows: `#/profile?service=shop&type=cpu`.
import type { Range } from "../profile/samples";
import { type Query, queryText } from "./api";

/** These choose requests or samples, and mean what the API's parameters of the same names mean. */
export const FILTER_KEYS = [
  "endpoint",
  "failed",
  "cause",
  "slower_than",
  "faster_than",
  "span_attribute",
  "attribute",
  "pool",
  "thread",
  "stripe",
] as const;

const TIME_KEYS = ["latest", "from", "to", "selected.from", "selected.to"];

/** What stays chosen on the way to another view. */
const SHARED_KEYS = ["service", ...TIME_KEYS, ...FILTER_KEYS, "type", "idle", "frames"];

export const NO_FILTERS: Query = Object.fromEntries(FILTER_KEYS.map((key) => [key, null]));

/** The address has a value that means nothing. The page says so, and offers to go on without it. */
export class AddressError extends Error {
  constructor(
    message: string,
    readonly keys: string[],
  ) {
    super(message);
  }
}

export class Route {
  readonly view: string;
  private readonly parameters: URLSearchParams;

  constructor(hash = location.hash) {
    const [, view, query] = /^#?\/?([^?]*)(.*)$/s.exec(hash) ?? [];
    this.view = view || "findings";
    this.parameters = new URLSearchParams(query);
  }

  get(key: string): string | null {
    return this.parameters.get(key) || null;
  }

  all(key: string): string[] {
    return this.parameters.getAll(key).filter(Boolean);
  }

  /** Null if the address does not have the key. */
  oneOf<Value extends string>(key: string, values: readonly Value[]): Value | null {
    const given = this.get(key);
    const known = values.find((value) => value === given);
    if (given && !known) throw new AddressError(`${key}=${given} is none of ${values.join(", ")}.`, [key]);
    return known ?? null;
  }

  /** Those that are neither shared by all views nor among a view's `own`. */
  unknownKeys(own: string[]): string[] {
    return [...new Set(this.parameters.keys())].filter(
      (key) => !SHARED_KEYS.includes(key) && !own.includes(key),
    );
  }

  /** The same for any two addresses that ask for the same service and time range. */
  get timeSubject(): string {
    return JSON.stringify(["service", "latest", "from", "to"].map((key) => this.get(key)));
  }

  /** The address of this view, with some parameters changed. */
  with(changes: Query): string {
    return this.address(this.view, [...this.parameters.keys()], changes);
  }

  to(view: string, changes: Query = {}): string {
    return this.address(view, SHARED_KEYS, changes);
  }

  private address(view: string, keys: string[], changes: Query): string {
    const kept = keys.filter((key) => /^[\w.]+$/.test(key)).map((key) => [key, this.all(key)]);
    return `#/${view}${queryText({ ...Object.fromEntries(kept), ...changes })}`;
  }
}

export function rangeParameters(range: Range | null, prefix = ""): Query {
  const text = (time: number): string => new Date(Math.round(time / 1e3)).toISOString();
  return { [`${prefix}from`]: range && text(range.from), [`${prefix}to`]: range && text(range.to) };
}

/** Changes parameters of the view, as a step that the back button undoes. */
export function go(changes: Query): void {
  location.hash = new Route().with(changes);
}

/** Changes parameters of the view, in place of the last step. */
export function slide(changes: Query): void {
  location.replace(new Route().with(changes));
}

/** Notes in the address what the view already shows. It is no step of its own. */
export function amend(changes: Query): void {
  history.replaceState(history.state, "", new Route().with(changes));
}

export const traceAddress = (trace: string | null, span: string | null): string =>
  new Route().to("trace", { trace, span, type: null });

export const methodAddress = (method: string, changes: Query = {}): string =>
  new Route().to("method", { method, ...changes });
