// What has reached this gateway since its start, and how its exporters fare.
import { element } from "../../widgets/dom";
import { SECOND } from "../../widgets/heat-grid";
import { type Column, meter, Table } from "../../widgets/table";
import { durationText, quantityText } from "../../widgets/text";
import { ask, type ExporterStatus, type JvmStatus, type Status } from "../api";
import { code, emptyState, flagsText, howToConnect, link } from "../notices";
import { Route } from "../route";
import type { View, Visit } from "../view";

/** Several of the agent's upload intervals. */
const SILENT_AFTER = 60 * SECOND;

const count = (value: number): string => quantityText(value, "count");
const share = (part: number, whole: number): string => {
  const percent = (100 * part) / whole;
  return percent > 0 && percent < 1 ? "<1%" : `${Math.floor(percent)}%`;
};
const marked = (kind: string, text: string): HTMLElement => element("span", { class: kind }, text);

function number<Row>(title: string, cell: (row: Row) => Node | string): Column<Row> {
  return { title, width: "96px", numeric: true, cell };
}

function agentText({ agent }: JvmStatus): string {
  return agent ? `${agent.way_in.replaceAll(",", " and ")}, ${agent.engine}` : "–";
}

/** What the agent cannot do in its JVM, unless an outcome says so already. */
function obstacles({ agent, outcomes }: JvmStatus): HTMLElement[] {
  return (agent?.obstacles ?? [])
    .filter((obstacle) => !outcomes.some(({ explanation }) => explanation.includes(obstacle)))
    .map((obstacle) => element("li", { class: "note" }, `The agent says: ${obstacle}`));
}

function reasons(jvm: JvmStatus): Node | string {
  const { outcomes, spans, chunks } = jvm;
  const notes = obstacles(jvm);
  if (!spans && chunks)
    notes.unshift(element("li", { class: "note" }, "No spans yet. Flame graphs work without them."));
  const missed = outcomes.filter(({ correlated, problem }) => !correlated || problem);
  const items = missed
    .toSorted((a, b) => b.spans - a.spans)
    .map(({ outcome, spans: part, problem, explanation }) =>
      element(
        "li",
        {},
        element("b", { class: problem ? "bad" : "" }, share(part, spans)),
        " ",
        code(outcome),
        ` ${explanation}`,
      ),
    );
  return items.length || notes.length ? element("ul", { class: "reasons" }, ...items, ...notes) : "–";
}

const EXPORTER_COLUMNS: Column<ExporterStatus>[] = [
  { title: "Exporter", width: "24%", cell: ({ id }) => id },
  {
    title: "Health",
    width: "96px",
    cell: ({ health }) => marked(`health ${health === "ok" ? "good" : "bad"}`, health),
  },
  number("Sent", ({ sent }) => count(sent)),
  number("Dropped", ({ dropped }) => marked(dropped ? "bad" : "", count(dropped))),
  number("Queued", ({ queued, queue_percent }) => meter(count(queued), queue_percent / 100)),
  { title: "Queue", width: "96px", cell: ({ durable }) => (durable ? "on disk" : "in memory") },
  { title: "Last error", cell: ({ error }) => (error ? marked("reasons", error) : "–") },
];

function gatewayFacts({
  version,
  store,
  receivers,
  jvm_flags,
  jvm_flags_without_traces,
}: Status): HTMLElement[] {
  const pairs = [
    ["Version", version],
    ["Store", store?.path ?? "none"],
    ...receivers.map(({ id, endpoints }) => [`Receiver ${id}`, endpoints.join(", ") || "no port"]),
    ["JVM flags", jvm_flags],
    ["For profiles alone", jvm_flags_without_traces],
  ].filter(([, value]) => value);
  return pairs.flatMap(([key, value]) => [
    element("dt", {}, key),
    element("dd", {}, element("code", {}, ...flagsText(value))),
  ]);
}

export class StatusView implements View {
  private now = 0;
  private readonly jvms = new Table<JvmStatus>(
    "JVMs",
    [
      {
        title: "Service",
        width: "12%",
        order: ({ service }) => service,
        cell: ({ service }) => link(new Route().to("requests", { service, endpoint: null }), service),
      },
      { title: "Instance", width: "12%", cell: ({ instance }) => instance || "–" },
      { title: "Agent", width: "12%", cell: agentText },
      { ...number("Last chunk", (jvm) => this.lastChunk(jvm)), order: (jvm) => -(jvm.last_chunk_us ?? 0) },
      number("Chunks", ({ chunks }) => count(chunks)),
      number("Spans", ({ spans }) => count(spans)),
      {
        ...number("Correlated", ({ correlated, spans }) =>
          spans ? meter(share(correlated, spans), correlated / spans, "ok") : "–",
        ),
        order: ({ correlated, spans }) => correlated / (spans || 1),
      },
      { title: "Why the rest were not", cell: reasons },
    ],
    0,
  );
  private readonly exporters = new Table("Exporters", EXPORTER_COLUMNS);
  private readonly queueWarning = element("p", { class: "bad", role: "alert" });
  private readonly summary = element("span", { class: "note" });
  private readonly noJvms = element("div");
  private readonly facts = element("dl");
  private described = "";
  readonly root = element(
    "div",
    { class: "status" },
    element("div", { class: "toolbar heading" }, element("h2", {}, "JVMs"), this.summary),
    this.jvms.root,
    this.noJvms,
    element("h2", {}, "Exporters"),
    this.queueWarning,
    this.exporters.root,
    element("h2", {}, "This gateway"),
    this.facts,
  );

  async show(visit: Visit): Promise<void> {
    const status = await ask("status", {}, visit.signal);
    visit.reveal("Status");
    visit.poll();
    this.now = status.now_us;
    const since = `Seen in the ${durationText(status.now_us - status.started_us)} since the gateway started.`;
    const some = status.truncated ? " There are too many to list them all." : "";
    const stored = status.store ? ` The store holds ${quantityText(status.store.bytes, "bytes")}.` : "";
    this.summary.textContent = since + some + stored;
    this.jvms.show(status.jvms);
    this.exporters.show(status.exporters);
    this.queueWarning.hidden = !status.queues_in_memory;
    const cause = status.queues_in_memory;
    const warning = cause ? `The queues are in memory, and a crash loses what they hold: ${cause}.` : "";
    if (this.queueWarning.textContent !== warning) this.queueWarning.textContent = warning;
    this.jvms.root.hidden = !status.jvms.length;
    this.noJvms.hidden = status.jvms.length > 0;
    // Left in place while they hold, so that the flags can be selected and copied.
    const facts = gatewayFacts(status);
    const described = facts.map(({ textContent }) => textContent).join();
    if (described === this.described) return;
    this.described = described;
    this.facts.replaceChildren(...facts);
    this.noJvms.replaceChildren(emptyState("No JVM has reported yet", ...howToConnect(status)));
  }

  private lastChunk({ last_chunk_us }: JvmStatus): HTMLElement {
    if (last_chunk_us === null) return marked("bad", "never");
    const age = Math.max(1, Math.round((this.now - last_chunk_us) / SECOND)) * SECOND;
    return marked(age > SILENT_AFTER ? "bad" : "", `${durationText(age)} ago`);
  }
}
