// The findings of `profgate explain` and `profgate diff`, as they wrote them.
import { CAUSE_LABELS } from "../trace/causes";
import { causeBadge } from "./causes";
import { element } from "./dom";
import "./findings.css";

/** docs/answers.md describes it. What is not known is absent. */
export interface Finding {
  kind: string;
  method: string;
  summary: string;
  evidence: string[];
  endpoint?: string;
  by_method?: string;
  type?: string;
  trace?: string;
  span?: string;
  command?: string;
}

export interface Findings {
  findings: Finding[];
  notes: string[];
}

function kindBadge(kind: string): HTMLElement {
  if (CAUSE_LABELS.has(kind)) return causeBadge(kind);
  const words = kind.replaceAll("_", " ").replace(/^gc\b/, "GC");
  return element("span", { class: "cause" }, words.charAt(0).toUpperCase() + words.slice(1));
}

/** `waysOn` gives the links or buttons that show a finding. */
export function findingList(
  { findings, notes }: Findings,
  waysOn: (finding: Finding) => HTMLElement[],
): HTMLElement[] {
  const items = findings.map((finding) => {
    const { kind, summary, evidence, command } = finding;
    const ways = waysOn(finding);
    return element(
      "li",
      { class: "finding", "data-cause": kind },
      element("div", { class: "finding-kind" }, kindBadge(kind)),
      element(
        "div",
        {},
        element("p", { class: "sentence" }, summary),
        ...evidence.map((sentence) => element("p", {}, sentence)),
        ways.length ? element("div", { class: "toolbar" }, ...ways) : "",
        command ? element("code", { class: "note" }, command) : "",
      ),
    );
  });
  return [
    ...(items.length ? [element("ol", { class: "findings", "aria-label": "Findings" }, ...items)] : []),
    ...notes.map((note) => element("p", { class: "note caveat" }, note)),
  ];
}
