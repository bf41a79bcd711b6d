// What has reached this gateway since its start, and how its exporters fare.
import { element, link } from "../../widgets/dom";
import { SECOND } from "../../widgets/heat-grid";
import { type Column, meter, Table } from "../../widgets/table";
import { durationText, quantityText } from "../../widgets/text";
import { ask, type ExporterStatus, type JvmStatus, type Status } from "../api";
import { code, emptyState, flagsText, howToConnect, Notice, paragraph } from "../notices";
import { NO_FILTERS, Route } from "../route";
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
  return { title, px: 84, numeric: true, cell };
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
  // Not by their shares, which would swap lines as the page updates.
  const items = outcomes
    .toSorted((a, b) => Number(b.problem) - Number(a.problem) || a.outcome.localeCompare(b.outcome))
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
  { title: "Exporter", cell: ({ id }) => id },
  {
    title: "Health",
    px: 84,
    cell: ({ health }) => marked(`health ${health === "ok" ? "good" : "bad"}`, health),
  },
  number("Sent", ({ sent }) => count(sent)),
  number("Dropped", ({ dropped }) => marked(dropped ? "bad" : "", count(dropped))),
  number("Queued", ({ queued, queue_percent }) => meter(count(queued), queue_percent / 100)),
  { title: "Queue", px: 84, cell: ({ durable }) => (durable ? "on disk" : "in memory") },
  { title: "Last error", share: 3, cell: ({ error }) => (error ? marked("reasons", error) : "–") },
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

function showsRecordings(): Notice {
  const why = paragraph(
    code("profgate view"),
    " receives no data, so it has no JVMs or exporters to report on.",
  );
  return new Notice("This viewer shows recordings", false, why);
}

export class StatusView implements View {
  readonly keys = [];
  private now = 0;
  private readonly jvms = new Table<JvmStatus>(
    "JVMs",
    [
      {
        title: "Service",
        order: ({ service }) => service,
        cell: ({ service }) => link(new Route().to("requests", { ...NO_FILTERS, service }), service),
      },
      { title: "Instance", px: 120, cell: ({ instance }) => instance || "–" },
      { title: "Agent", px: 170, cell: agentText },
      { ...number("Last chunk", (jvm) => this.lastChunk(jvm)), order: (jvm) => -(jvm.last_chunk_us ?? 0) },
      number("Chunks", ({ chunks }) => count(chunks)),
      number("Spans", ({ spans }) => count(spans)),
      {
        ...number("Correlated", ({ correlated, spans }) =>
          spans ? meter(share(correlated, spans), correlated / spans, "ok") : "–",
        ),
        order: ({ correlated, spans }) => correlated / (spans || 1),
      },
      { title: "What became of the spans", share: 5, cell: reasons },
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
    if (!status.receivers.length) throw showsRecordings();
    visit.reveal("Status");
    visit.poll();
    this.now = status.now_us;
    const since = `Seen in the ${durationText(status.now_us - status.started_us)} since the gateway started.`;
    const some = status.truncated ? " There are too many to list them all." : "";
    const stored = status.store ? ` The store holds ${quantityText(status.store.bytes, "bytes")}.` : "";
    this.summary.textContent = since + some + stored;
    // The API gives those first that sent data last.
    this.jvms.show(
      status.jvms.toSorted((a, b) => a.instance.localeCompare(b.instance, "en", { numeric: true })),
    );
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
