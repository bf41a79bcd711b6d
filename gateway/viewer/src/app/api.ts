// The JSON API of docs/viewer-api.md.

export interface Service {
  name: string;
  first_us: number;
  last_us: number;
  jvms: number;
  types: string[];
}

export interface Endpoint {
  name: string;
  requests: number;
  failed: number;
  p50_ns: number;
  p90_ns: number;
  p99_ns: number;
  max_ns: number;
}

export interface SlowRequest {
  trace: string;
  span: string;
  name: string;
  start_us: number;
  duration_ns: number;
  failed: boolean;
}

export interface StoredSpan {
  span: string;
  parent: string | null;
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
  spans: StoredSpan[];
}

export interface Label {
  key: string;
  values: string[];
  of_resource: boolean;
  truncated: boolean;
}

export interface Weights {
  total: string;
  requests: number | null;
  self: number[];
}

export interface Flame extends Weights {
  unit: string;
  lower_bounds: string[];
  stacks: { names: string[]; parent: number[]; name: number[]; kind: number[]; application: number[] };
}

export interface Diff extends Flame {
  base: Weights;
}

export interface JvmMemory {
  heap_used: (number | null)[];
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

interface Answers {
  services: { services: Service[] };
  endpoints: { endpoints: Endpoint[] };
  traces: { traces: SlowRequest[] };
  trace: Trace;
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

export const forgetAnswers = (): void => kept.clear();

/** Whether any recent answer had to leave out a part of the store. */
export const sawDamage = (): boolean => [...kept.values()].some((answer) => Object(answer).damaged_parts > 0);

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
  kept.delete(url);
  kept.set(url, answer);
  for (const old of [...kept.keys()].slice(0, -KEPT_ANSWERS)) kept.delete(old);
  return answer as Answers[Route];
}
