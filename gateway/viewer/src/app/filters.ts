// The filters of the address. They go along to every view, which applies each or says why it does not.
import type { Stripe } from "../profile/samples";
import { causeLabel } from "../trace/causes";
import { durationText, stripeText } from "../widgets/text";
import { ask, type Endpoint, type Label, type Query } from "./api";
import { durationParameter, parseDuration } from "./parsing";
import { AddressError, FILTER_KEYS, type Route } from "./route";
import type { Scope, Visit } from "./view";

export type FilterKey = (typeof FILTER_KEYS)[number];

export interface Filter {
  key: FilterKey;
  value: string;
}

/** Gives the reason why a view does not apply a filter, or null if it does. */
export type WhyNot = (filter: Filter) => string | null;

/** What there is to filter by. */
export interface Choices {
  /** Those that serve callers come first, and then the slowest. */
  endpoints: Endpoint[];
  labels: Label[];
}

/** Start-up work and jobs are local roots too, but seldom what a person came for. */
export const servedFirst = (endpoints: Endpoint[]): Endpoint[] =>
  endpoints.toSorted((a, b) => Number(b.served) - Number(a.served));

export async function loadChoices({ signal }: Visit, { service, range }: Scope): Promise<Choices> {
  const query = { service: service.name, ...range };
  const [{ endpoints }, { labels }] = await Promise.all([
    ask("endpoints", query, signal),
    ask("labels", query, signal),
  ]);
  return { endpoints: servedFirst(endpoints), labels };
}

/** In microseconds. */
export function durationOf({ key, value }: Filter): number {
  const length = parseDuration(value);
  if (length === null) throw new AddressError(`${key}=${value} is no duration. Write 250ms or 2s.`, [key]);
  return length;
}

export function stripeOf(value: string): Stripe {
  const [period, from, to] = value.split(",").map((part) => parseDuration(part) ?? Number.NaN);
  if (from < to && to <= period) return { period, from, to };
  throw new AddressError(`stripe=${value} is no period with a part of it. Write 1s,200ms,300ms.`, ["stripe"]);
}

export const stripeParameter = (stripe: Stripe | null): string | null =>
  stripe && [stripe.period, stripe.from, stripe.to].map((time) => durationParameter(time * 1e3)).join(",");

export function filterText(filter: Filter): string {
  const { key, value } = filter;
  const texts: Record<FilterKey, () => string> = {
    endpoint: () => value,
    failed: () => "Failed requests",
    cause: () => `Cause: ${causeLabel(value)}`,
    slower_than: () => `From ${durationText(durationOf(filter))}`,
    faster_than: () => `Below ${durationText(durationOf(filter))}`,
    span_attribute: () => `Span: ${value}`,
    attribute: () => value,
    pool: () => `Pool: ${value}`,
    thread: () => `Threads: ${value}`,
    stripe: () => stripeText(stripeOf(value)),
  };
  return texts[key]();
}

export const isOfJvms = ({ key, value }: Filter, labels: Label[]): boolean =>
  key === "attribute" && labels.some((label) => label.of_resource && value.startsWith(`${label.key}=`));

/** For a view of requests, which knows nothing of their samples. */
export function onlyOfRequests(labels: Label[]): WhyNot {
  return (filter) => {
    if (filter.key === "attribute") return isOfJvms(filter, labels) ? null : "no JVM has this attribute";
    return ["pool", "thread", "stripe"].includes(filter.key) ? "it chooses samples, not requests" : null;
  };
}

export class Filters {
  readonly list: Filter[];

  constructor(
    route: Route,
    readonly whyNot: WhyNot = () => null,
  ) {
    route.oneOf("failed", ["true"]);
    this.list = FILTER_KEYS.flatMap((key) => route.all(key).map((value) => ({ key, value })));
    // A value that means nothing is refused here, before the API is asked.
    this.list.forEach(filterText);
  }

  get applied(): Filter[] {
    return this.list.filter((filter) => !this.whyNot(filter));
  }

  /** The API's parameters for the filters that apply and that pass. */
  query(passes: (filter: Filter) => boolean = () => true): Query {
    const query: Record<string, string[]> = {};
    for (const { key, value } of this.applied.filter(passes)) query[key] = [...(query[key] ?? []), value];
    return query;
  }
}

/** Wall time explains a request, since it counts waiting too. */
export const typeForRequests = (types: string[]): string | null =>
  types.includes("wall") ? "wall" : (types[0] ?? null);

export interface SampleSelection extends Query {
  service: string;
  type: string;
}

/** All of a selection of samples but its times. */
export function sampleSelection(
  route: Route,
  scope: Scope,
  filters: Query,
  usualType: string,
): SampleSelection {
  const type = route.get("type") ?? usualType;
  const hidesIdle = type === "wall" && !route.oneOf("idle", ["shown"]);
  return { service: scope.service.name, type, ...filters, hide_idle: hidesIdle ? "true" : null };
}
