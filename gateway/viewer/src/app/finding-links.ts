// The views that show a finding.
import { CAUSE_LABELS } from "../trace/causes";
import { element } from "../widgets/dom";
import type { Finding } from "../widgets/findings";
import type { Query } from "./api";
import { methodAddress, Route, traceAddress } from "./route";

const OF_TWO_VERSIONS = ["regression", "suspect", "slowdown"];

export function findingLinks({
  kind,
  method,
  by_method,
  endpoint,
  type,
  trace,
  span,
}: Finding): HTMLElement[] {
  const route = new Route();
  const where = { ...(endpoint ? { endpoint } : {}), type: type ?? null };
  const cause: Query = CAUSE_LABELS.has(kind) ? { cause: kind } : {};
  const isChange = OF_TWO_VERSIONS.includes(kind);
  const ways: [string, string | false | undefined][] = [
    ["Open an example", trace && traceAddress(trace, span ?? null)],
    ["List the requests", endpoint && route.to("requests", { endpoint, ...cause })],
    [method, method && methodAddress(method, where)],
    [by_method ?? "", by_method && methodAddress(by_method, { endpoint: null, cause: null, type: null })],
    [
      "Compare the versions",
      isChange && route.view !== "compare" && route.to("compare", { ...where, mode: "version" }),
    ],
    ["Flame graph", !isChange && type && route.to("profile", where)],
  ];
  return ways.flatMap(([label, href]) => (href ? [element("a", { class: "button", href }, label)] : []));
}
