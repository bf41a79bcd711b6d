// The causes that `correlate` splits a request's time into. gateway/model/cause.h names the same.

export const CAUSE_LABELS = new Map(
  Object.entries({
    cpu: "CPU",
    cpu_wait: "No core",
    gc: "GC",
    lock: "Lock",
    pool: "Pool",
    queue: "Queue",
    io: "I/O",
    remote: "Remote call",
    repeated_calls: "Repeated calls",
    sleep: "Sleep",
    wait: "Other wait",
    unknown: "Not sampled",
  }),
);

export const causeLabel = (cause: string): string => CAUSE_LABELS.get(cause) ?? cause;

/** A stretch of a critical path, in microseconds from the trace's start. */
export interface Step {
  from: number;
  to: number;
  cause: string;
  /** The real span that it was spent in. */
  span: string;
  /** Java's ID of its thread, or 0. */
  thread: number;
  method: string;
}
