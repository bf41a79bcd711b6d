// The address after `#`, which holds all that a view shows: `#/profile?service=shop&type=cpu`.
import type { Range } from "../profile/samples";
import { type Query, queryText } from "./api";

/** What stays chosen on the way to another view. */
const SHARED = ["service", "endpoint", "latest", "from", "to"];

export class Route {
  readonly view: string;
  private readonly parameters: URLSearchParams;

  constructor(hash = location.hash) {
    const [, view, query] = /^#?\/?([^?]*)(.*)$/s.exec(hash) ?? [];
    this.view = view || "requests";
    this.parameters = new URLSearchParams(query);
  }

  get(key: string): string | null {
    return this.parameters.get(key) || null;
  }

  all(key: string): string[] {
    return this.parameters.getAll(key);
  }

  /** From the parameters `PREFIXfrom` and `PREFIXto`, if both are times and in order. */
  range(prefix = ""): Range | null {
    const [from, to] = ["from", "to"].map((end) => Date.parse(this.get(prefix + end) ?? "") * 1e3);
    return from >= 0 && from < to ? { from, to } : null;
  }

  /** The address of this view, with some parameters changed. */
  with(changes: Query): string {
    return this.address(this.view, [...this.parameters.keys()], changes);
  }

  to(view: string, changes: Query = {}): string {
    return this.address(view, SHARED, changes);
  }

  private address(view: string, keys: string[], changes: Query): string {
    const kept = keys.filter((key) => /^[\w.]+$/.test(key)).map((key) => [key, this.all(key)]);
    return `#/${view}${queryText({ ...Object.fromEntries(kept), ...changes })}`;
  }
}

/** The reverse of `Route.range`. */
export function rangeParameters(range: Range | null, prefix = ""): Query {
  const text = (time: number): string => new Date(time / 1e3).toISOString();
  return { [`${prefix}from`]: range && text(range.from), [`${prefix}to`]: range && text(range.to) };
}

/** Changes parameters of the view, as a step that the back button undoes. */
export function go(changes: Query): void {
  location.hash = new Route().with(changes);
}

/** Notes in the address what the view already shows. It is no step of its own. */
export function amend(changes: Query): void {
  history.replaceState(null, "", new Route().with(changes));
}
