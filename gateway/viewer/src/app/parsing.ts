// Times, durations and IDs as people write them in an address. The API and the commands take the same forms.

/** In microseconds. */
const UNITS = new Map(
  Object.entries({ ns: 1e-3, us: 1, µs: 1, ms: 1e3, s: 1e6, m: 60e6, h: 3600e6, d: 86400e6 }),
);
const DURATION_PART = /(\d+(?:\.\d+)?)(ns|us|µs|ms|s|m|h|d)/g;
/** An address turns a plus sign into a space. */
const DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[-+ ]\d\d:?\d\d)?)?$/i;

/** The API tells the unit of a time by its size, and these bound the microseconds: 1973 and 2255. */
const EARLIEST = 1e14;
const LATEST = 9e15;

/** `1m30s` in microseconds, or null. */
export function parseDuration(text: string): number | null {
  const parts = [...text.matchAll(DURATION_PART)];
  if (!text || parts.map(([part]) => part).join("") !== text) return null;
  return parts.reduce((sum, [, number, unit]) => sum + Number(number) * (UNITS.get(unit) ?? 0), 0);
}

/** The reverse of `parseDuration`, and exact. */
export function durationParameter(nanoseconds: number): string {
  const units = Object.entries({ s: 1e9, ms: 1e6, us: 1e3, ns: 1 });
  const whole = Math.round(nanoseconds);
  const [unit, size] = units.find(([, size]) => whole % size === 0) ?? ["ns", 1];
  return `${whole / size}${unit}`;
}

/** Seconds, milliseconds, microseconds or nanoseconds since 1970. */
function parseEpoch(text: string): number | null {
  if (!/^\d+(\.\d+)?$/.test(text)) return null;
  const number = Number(text);
  return number < 1e11 ? number * 1e6 : number < 1e14 ? number * 1e3 : number < 1e17 ? number : number / 1e3;
}

/** With no zone it is in UTC, as all times of the page are. */
function parseDate(text: string): number | null {
  const [, day, time = "00:00", zone = "Z"] = DATE.exec(text) ?? [];
  const offset = zone.replace(/^(.\d\d):?/, "$1:").replace(" ", "+");
  const ms = Date.parse(`${day}T${time}${offset.toUpperCase()}`);
  // Browsers take 31 February for a day in March.
  return Number.isNaN(ms) || !new Date(day).toISOString().startsWith(day) ? null : ms * 1e3;
}

export interface Origins {
  now: number;
  /** Of the service's data. */
  start: number;
}

function parseRelative(text: string, { now, start }: Origins): number | null {
  if (text === "now") return now;
  const length = parseDuration(text.replace(/^(now-|[-+ ])/, ""));
  if (length === null) return null;
  return /^[+ ]/.test(text) ? start + length : now - length;
}

/** Whole microseconds since 1970, or null. */
export function parseInstant(text: string, origins: Origins): number | null {
  const time = parseEpoch(text) ?? parseDate(text) ?? parseRelative(text, origins);
  return time === null || time > LATEST ? null : Math.round(Math.max(time, EARLIEST));
}

/** The trace ID of an ID in any usual form, or of a W3C `traceparent` header. */
export function parseTraceId(text: string): string | null {
  const plain = text.trim().toLowerCase();
  const inHeader = /(?:^|[\s:="'])[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}/.exec(plain)?.[1];
  const id = inHeader ?? plain.replaceAll("-", "");
  return /^[0-9a-f]{16,32}$/.test(id) ? id.padStart(32, "0") : null;
}
