// What the trace view says where a trace, a span or its samples are missing.
import { element, link } from "../../widgets/dom";
import { countText } from "../../widgets/text";
import type { StoredSpan, Trace } from "../api";
import { code, emptyState, Notice, paragraph, statusLink, warning } from "../notices";
import type { Route } from "../route";
import type { TraceIndex } from "../spans";

/** A chunk's length and the default `wait` of correlate, twice over. */
const DUE_MS = 60_000;
/** Three of the agent's wall intervals. */
const MISSABLE_NS = 60e6;

/** Spans wait for their samples, and a chunk waits for all of its requests. */
export function isRecent({ start_us, duration_ns }: Trace): boolean {
  return Date.now() - (start_us / 1e3 + duration_ns / 1e6) < DUE_MS;
}

export function incompleteness(index: TraceIndex): HTMLElement[] {
  const orphans = index.orphans();
  if (!orphans.length) return [];
  const hasRoot = index.trace.spans.some(({ parent }) => !parent);
  const what = hasRoot
    ? `The parent of ${countText(orphans.length, "span")} is not in the store`
    : orphans.every(({ local_root }) => local_root)
      ? "Its caller's spans, with the root span, are not in the store"
      : "Its root span is not in the store";
  const why = isRecent(index.trace)
    ? "They may still be running or on their way, and this page then shows them."
    : "They went to another backend, were lost or have expired, or the request has not ended.";
  return [
    warning(
      element("b", {}, "This trace is incomplete. "),
      `${what}, so the trace may be longer than it looks. ${why}`,
    ),
  ];
}

export function spanNotStored(route: Route): HTMLElement {
  return warning(
    "This trace has no span ",
    code(route.get("span") ?? ""),
    " in the store. Choose one below, or ",
    link(route.with({ span: null }), "open its first"),
    ".",
  );
}

/** A pause alone gives a span a split, and is no sample. */
const isSampled = ({ split }: StoredSpan): boolean =>
  Boolean(split && (split.cpu_ns || split.lock_ns || split.wait_ns));

function whyNoSamples({ trace }: TraceIndex, span: StoredSpan): HTMLElement {
  if (isSampled(span)) return paragraph("It has samples of another kind. Choose another profile type.");
  if (span.duration_ns > MISSABLE_NS)
    return paragraph("No sample carries its ID. The ", statusLink(), " says why, for each JVM.");
  const hasLonger = trace.spans.some((other) => isSampled(other) && other.duration_ns > span.duration_ns);
  return paragraph(
    `A span this short can fall between two samples.${hasLonger ? " Choose a longer span." : ""}`,
  );
}

export function noSamplesInSpan(index: TraceIndex, span: StoredSpan, type: string): HTMLElement {
  return emptyState(
    `No ${type} samples in this span`,
    isRecent(index.trace)
      ? paragraph("This request is so recent that they may still be on their way. Press Refresh in a moment.")
      : whyNoSamples(index, span),
  );
}

export function traceNotStored(route: Route, trace: string): Notice {
  return new Notice(
    "This trace is not in the store",
    true,
    paragraph(
      code(trace),
      " may still be on its way: spans wait for their samples, some 20 seconds. This page shows it when it comes.",
    ),
    paragraph(
      "Otherwise it was not sampled, or has expired. ",
      link(route.to("requests"), "See the slowest traces"),
      ".",
    ),
  );
}
