// The JSON API of docs/viewer-api.md.
import type { Findings } from "../widgets/findings";

export interface Service {
  name: string;
  first_us: number;
  last_us: number;
  jvms: number;
  has_spans: boolean;
  types: string[];
}

export interface Endpoint {
  name: string;
  requests: number;
  failed: number;
  served: boolean;
  p50_ns: number;
  p90_ns: number;
  p95_ns: number;
  p99_ns: number;
  max_ns: number;
}

export interface ListedRequest {
  trace: string | null;
  span: string;
  name: string;
  start_us: number;
  duration_ns: number;
  failed: boolean;
  cause: string | null;
}

export interface SampledRequest extends ListedRequest {
  total: string;
}

export interface StoredStep {
  offset_ns: number;
  duration_ns: number;
  cause: string;
  span: string;
  thread_id: number;
  method: string;
}

export interface StoredSpan {
  span: string;
  parent: string | null;
  depth: number;
  local_root: boolean;
  resource: number;
  error: string;
  path: StoredStep[];
  name: string;
  service: string;
  instance: string;
  kind: string;
  inferred: boolean;
  failed: boolean;
  abridged: boolean;
  offset_ns: number;
  duration_ns: number;
  split: { cpu_ns: number; lock_ns: number; wait_ns: number; gc_ns: number } | null;
  attributes: Record<string, string>;
  events: { name: string; offset_ns: number; attributes: Record<string, string> }[];
}

export interface Trace {
  trace: string;
  start_us: number;
  duration_ns: number;
  truncated: boolean;
  resources: Record<string, string>[];
  spans: StoredSpan[];
}

export interface StoredRun {
  offset_ns: number;
  duration_ns: number;
  state: string;
  method: string;
  callee: string;
  own: boolean;
  trace: string | null;
  span: string | null;
}

export interface StoredLane {
  name: string;
  id: number;
  pool: string;
  holder: boolean;
  runs: StoredRun[];
}

export interface Threads {
  unit: string;
  total: string;
  idle: string;
  lower_bounds: string[];
  truncated: boolean;
  lanes: { name: string; threads: number; total: string; cells: number[] }[];
}

export interface Latency {
  bounds_ns: number[];
  cells: { column: number; row: number; requests: number; failed: number }[];
}

export interface Label {
  key: string;
  values: string[];
  of_resource: boolean;
  truncated: boolean;
}

export interface Weights {
  total: string;
  idle: string;
  samples: number;
  requests: number | null;
  self: number[];
}

export interface Flame extends Weights {
  unit: string;
  lower_bounds: string[];
  stacks: { names: string[]; parent: number[]; name: number[]; kind: number[]; application: number[] };
}

export interface ComparedWeights extends Weights {
  recorded_ns: number;
}

export interface Diff extends Flame, ComparedWeights {
  base: ComparedWeights;
}

export interface JvmMemory {
  instance: string;
  host: string;
  version: string;
  heap_used: (number | null)[];
  heap_after_gc: (number | null)[];
  heap_committed: (number | null)[];
  gc_pause_ns: number[];
  gc_pauses: number[];
}

export interface JvmStatus {
  service: string;
  instance: string;
  chunks: number;
  last_chunk_us: number | null;
  agent: { way_in: string; engine: string; obstacles: string[] } | null;
  spans: number;
  correlated: number;
  outcomes: { outcome: string; spans: number; correlated: boolean; problem: boolean; explanation: string }[];
}

export interface ExporterStatus {
  id: string;
  health: string;
  sent: number;
  dropped: number;
  queued: number;
  queue_percent: number;
  durable: boolean;
  error: string | null;
}

export interface Status {
  version: string;
  now_us: number;
  started_us: number;
  jvm_flags: string;
  jvm_flags_without_traces: string;
  store: { path: string; bytes: number } | null;
  /** Why the state folder could not be used, or null. */
  queues_in_memory: string | null;
  receivers: { id: string; endpoints: string[] }[];
  truncated: boolean;
  jvms: JvmStatus[];
  exporters: ExporterStatus[];
}

export interface RankedRow {
  name: string;
  value: number;
  with_callees?: number;
  requests: number;
  per_request: number | null;
}

export interface Ranking {
  by: string;
  type: string;
  unit: string;
  idle: number;
  sum: number;
  requests: number;
  left_out: number;
  rows: RankedRow[];
  notes: string[];
}

export interface ComparedAmount {
  before: number | null;
  after: number | null;
  change: number | null;
  margin: number | null;
  beyond_noise: boolean;
}

export interface EndpointChange {
  name: string;
  requests_before: number;
  requests_after: number;
  latency: ComparedAmount;
  cost: ComparedAmount;
}

interface Answers {
  findings: Findings & { requests: number; from_us?: number };
  top: Ranking;
  changes: Findings & { unit: string; endpoints: EndpointChange[] };
  services: { services: Service[] };
  endpoints: { endpoints: Endpoint[] };
  traces: { traces: ListedRequest[] };
  causes: { endpoints: { name: string; causes: Record<string, number> }[] };
  latency: Latency;
  trace: Trace;
  lanes: { truncated: boolean; threads: StoredLane[] };
  threads: Threads;
  sampled_requests: { requests: number; traces: SampledRequest[] };
  labels: { types: string[]; labels: Label[] };
  flame: Flame;
  diff: Diff;
  heat: { unit: string; cells: number[] };
  memory: { truncated: boolean; jvms: JvmMemory[] };
  status: Status;
}

/** A list is a repeated parameter. Null leaves one out. */
export type Query = Record<string, string | number | string[] | null>;

export function queryText(query: Query): string {
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    [value ?? []].flat().map((item) => `${key}=${encodeURIComponent(item).replaceAll("%3A", ":")}`),
  );
  return pairs.length ? `?${pairs.join("&")}` : "";
}

/** Relative, so that the page works under a proxy's prefix. */
const address = (route: string, query: Query): string => `api/v1/${route}${queryText(query)}`;

export const pprofAddress = (selection: Query): string => address("query", { ...selection, format: "pprof" });

/** The status is 0 if nothing answered. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

const KEPT_ANSWERS = 24;
const kept = new Map<string, unknown>();
const underWay = new WeakMap<AbortSignal, Map<string, Promise<unknown>>>();

let keptSince = Date.now();

export function forgetAnswers(): void {
  kept.clear();
  keptSince = Date.now();
}

/** What "now" means in an address, in microseconds since 1970. It stands still for as long as answers are kept. */
export const askedAt = (): number => Math.ceil(keptSince / 1e3) * 1e6;

/** What any answer may say of the store. */
export interface StoreCaveats {
  damaged_parts?: number;
  rolled_up_until_us?: number;
}

const caveatsBySignal = new WeakMap<AbortSignal, StoreCaveats>();

/** Of all the answers that were asked for with this signal. */
export const storeCaveats = (signal: AbortSignal): StoreCaveats => caveatsBySignal.get(signal) ?? {};

async function request(url: string, signal: AbortSignal): Promise<unknown> {
  // fetch() refuses to resolve against an address that holds a user name and password.
  const response = await fetch(location.origin + location.pathname.replace(/[^/]*$/, "") + url, {
    signal,
  }).catch(() => null);
  const body = await response?.json().catch(() => null);
  signal.throwIfAborted();
  if (!response) throw new ApiError("Nothing answers at this address.", 0);
  if (response.ok && body) return body;
  throw new ApiError(
    body?.error ?? `The answer, with status ${response.status}, was no JSON.`,
    response.status,
  );
}

/** Gives the very same object for the same question, so that a view can tell that it has nothing to redraw. */
export async function ask<Route extends keyof Answers>(
  route: Route,
  query: Query,
  signal: AbortSignal,
): Promise<Answers[Route]> {
  const url = address(route, query);
  const asked = underWay.get(signal) ?? new Map<string, Promise<unknown>>();
  underWay.set(signal, asked);
  if (!kept.has(url) && !asked.has(url))
    asked.set(
      url,
      request(url, signal).finally(() => asked.delete(url)),
    );
  const answer = await (kept.get(url) ?? asked.get(url));
  signal.throwIfAborted();
  const { damaged_parts, rolled_up_until_us } = { ...storeCaveats(signal), ...(answer as StoreCaveats) };
  caveatsBySignal.set(signal, { damaged_parts, rolled_up_until_us });
  kept.delete(url);
  kept.set(url, answer);
  for (const old of [...kept.keys()].slice(0, -KEPT_ANSWERS)) kept.delete(old);
  return answer as Answers[Route];
}
