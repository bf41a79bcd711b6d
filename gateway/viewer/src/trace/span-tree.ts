// A trace's spans as rows of a tree. No recursion: a trace may be thousands of spans deep.
import type { Step } from "./causes";

export const TIME_PARTS = ["cpu", "lock", "wait", "gc"] as const;
export type TimePart = (typeof TIME_PARTS)[number];

/** Times are microseconds, and `start` counts from the trace's start. */
export interface Span {
  id: string;
  parentId: string;
  name: string;
  service: string;
  start: number;
  duration: number;
  inferred: boolean;
  failed: boolean;
  /** Its cause, if it stands for a wait, or else "". */
  wait: string;
  /** It names a parent that is not there. */
  lacksParent: boolean;
  /** The parts of the critical path that lie in it. */
  steps: Step[];
  /** The like spans that it stands for, if it is no span itself. */
  members?: Span[];
  /** Has only the parts that were measured. */
  split: Partial<Record<TimePart, number>>;
}

export interface SpanRow {
  span: Span;
  parent: SpanRow | null;
  depth: number;
  /** Its descendants are the next this many rows. */
  descendants: number;
}

/** Depth first, and by start. A span whose parent is missing, or that lies on a cycle, becomes a root. */
export function spanRows(spans: Span[]): SpanRow[] {
  const ordered = spans.toSorted((a, b) => a.start - b.start || b.duration - a.duration);
  const children = new Map(ordered.map((span) => [span.id, [] as Span[]]));
  for (const span of ordered) children.get(span.parentId)?.push(span);
  const rows: SpanRow[] = [];
  const placed = new Set<string>();
  for (const root of [...ordered.filter((span) => !children.has(span.parentId)), ...ordered]) {
    const pending: SpanRow[] = [{ span: root, parent: null, depth: 0, descendants: 0 }];
    for (let row = pending.pop(); row; row = pending.pop()) {
      if (placed.has(row.span.id)) continue;
      placed.add(row.span.id);
      rows.push(row);
      for (const span of children.get(row.span.id)?.toReversed() ?? []) {
        pending.push({ span, parent: row, depth: row.depth + 1, descendants: 0 });
      }
    }
  }
  for (const { parent, descendants } of rows.toReversed()) if (parent) parent.descendants += descendants + 1;
  return rows;
}

export function unfoldedRows(rows: SpanRow[], isFolded: (row: SpanRow) => boolean): SpanRow[] {
  const shown = [];
  for (let i = 0; i < rows.length; i += 1 + (isFolded(rows[i]) ? rows[i].descendants : 0)) {
    shown.push(rows[i]);
  }
  return shown;
}
