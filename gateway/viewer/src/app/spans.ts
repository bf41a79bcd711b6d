// The API's spans as the waterfall takes them. What is critical, and why, is `correlate`'s word.
import type { Step } from "../trace/causes";
import type { Span } from "../trace/span-tree";
import type { StoredSpan, Trace } from "./api";

export function pathOf({ path }: StoredSpan): Step[] {
  return path.map(({ offset_ns, duration_ns, cause, span, thread_id, method }) => ({
    from: offset_ns / 1e3,
    to: (offset_ns + duration_ns) / 1e3,
    cause,
    span,
    thread: thread_id,
    method,
  }));
}

export class TraceIndex {
  private readonly byId = new Map<string, StoredSpan>();
  /** By span ID: its local root, and the real span that it is or was inferred from. */
  private readonly homes = new Map<string, { request: StoredSpan; real: StoredSpan }>();
  /** By the ID of the real span that they were spent in. */
  private readonly steps = new Map<string, Step[]>();
  /** The requests that the first one waited for, directly or not, with itself. */
  readonly criticalRequests: StoredSpan[] = [];

  constructor(readonly trace: Trace) {
    // A parent comes before its children.
    for (const span of trace.spans) {
      const above = this.homes.get(span.parent ?? "");
      this.byId.set(span.span, span);
      this.homes.set(span.span, {
        request: above && !span.local_root ? above.request : span,
        real: above && span.inferred ? above.real : span,
      });
      // A path of one step does not say in which of its calls a request waited.
      const isCritical = !above || this.steps.has(above.real.span) || above.request.path.length < 2;
      if (span.path.length && isCritical) this.addPath(span);
    }
  }

  get(id: string | null): StoredSpan | undefined {
    return this.byId.get(id ?? "");
  }

  requestOf(span: StoredSpan): StoredSpan {
    return this.homes.get(span.span)?.request ?? span;
  }

  /** The spans that name a parent which is not there. */
  orphans(): StoredSpan[] {
    return this.trace.spans.filter(({ parent }) => parent && !this.byId.has(parent));
  }

  /** All spans, or only `top` and those under it. */
  waterfallSpans(top?: StoredSpan): Span[] {
    const { spans } = this.trace;
    const first = top ? spans.indexOf(top) : 0;
    const end = top ? spans.findIndex(({ depth }, i) => i > first && depth <= top.depth) : -1;
    return spans.slice(first, end < 0 ? undefined : end).map((span) => this.waterfallSpan(span));
  }

  private addPath(request: StoredSpan): void {
    this.criticalRequests.push(request);
    for (const step of pathOf(request))
      this.steps.set(step.span, [...(this.steps.get(step.span) ?? []), step]);
  }

  /** An inferred span has its real span's steps, as far as they lie in its time and on its thread. */
  private stepsIn(span: StoredSpan, from: number, to: number): Step[] {
    const steps = this.steps.get(this.homes.get(span.span)?.real.span ?? "") ?? [];
    if (!span.inferred) return steps;
    const thread = Number(span.attributes["thread.id"] ?? 0);
    const wait = span.attributes["profgate.wait"];
    return steps
      .filter((step) => step.from < to && step.to > from)
      .filter((step) => step.cause === wait || !thread || !step.thread || step.thread === thread)
      .map((step) => ({ ...step, from: Math.max(step.from, from), to: Math.min(step.to, to) }));
  }

  private waterfallSpan(span: StoredSpan): Span {
    const { parent, name, service, inferred, failed, split, attributes } = span;
    const [start, duration] = [span.offset_ns / 1e3, span.duration_ns / 1e3];
    return {
      id: span.span,
      parentId: parent ?? "",
      name,
      service,
      start,
      duration,
      inferred,
      failed,
      wait: attributes["profgate.wait"] ?? "",
      lacksParent: parent !== null && !this.byId.has(parent),
      steps: this.stepsIn(span, start, start + duration),
      split: split
        ? {
            cpu: split.cpu_ns / 1e3,
            lock: split.lock_ns / 1e3,
            wait: split.wait_ns / 1e3,
            gc: split.gc_ns / 1e3,
          }
        : {},
    };
  }
}
