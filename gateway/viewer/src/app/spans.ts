import type { Span } from "../trace/span-tree";
import type { Trace } from "./api";

/** The API's spans as the waterfall takes them. */
export function spansOf({ spans }: Trace): Span[] {
  return spans.map(({ span, parent, name, service, offset_ns, duration_ns, inferred, failed, split }) => ({
    id: span,
    parentId: parent ?? "",
    name,
    service,
    start: offset_ns / 1e3,
    duration: duration_ns / 1e3,
    inferred,
    failed,
    split: split
      ? {
          cpu: split.cpu_ns / 1e3,
          lock: split.lock_ns / 1e3,
          wait: split.wait_ns / 1e3,
          gc: split.gc_ns / 1e3,
        }
      : {},
  }));
}
