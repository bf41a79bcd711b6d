// What `profgate diff` says of two sides: the changes that are more than noise, and each endpoint's.
import { element, fill, link } from "../../widgets/dom";
import { findingList } from "../../widgets/findings";
import { type Column, numberColumn, Table } from "../../widgets/table";
import { changeText, quantityText } from "../../widgets/text";
import { ApiError, ask, type ComparedAmount, type EndpointChange } from "../api";
import { findingLinks } from "../finding-links";
import { Route } from "../route";
import type { Setting, Side } from "./compare-sides";

const note = (text: string): HTMLElement => element("p", { class: "note caveat" }, text);

function amountCell(
  { before, after, change, margin, beyond_noise }: ComparedAmount,
  unit: string,
): Node | string {
  if (before === null || after === null || change === null || margin === null) return "–";
  const percent = `${changeText(Math.round(100 * change), "count")}% ±${Math.round(100 * margin)}%`;
  const kind = !beyond_noise ? "note" : change > 0 ? "bad" : "good";
  const amounts = `${quantityText(before, unit)} → ${quantityText(after, unit)} `;
  return element("span", {}, amounts, element("span", { class: kind }, percent));
}

export class Verdict {
  private unit = "";
  private readonly findings = element("div");
  private readonly endpoints = new Table<EndpointChange>("Endpoints", [
    { title: "Endpoint", cell: ({ name }) => link(new Route().with({ endpoint: name }), name) },
    numberColumn(
      "Requests",
      130,
      ({ requests_after }) => requests_after,
      (after, row) => [row.requests_before, after].map((count) => quantityText(count, "count")).join(" → "),
    ),
    this.amountColumn("Mean duration", "latency", () => "nanoseconds"),
    this.amountColumn("Cost per request", "cost", () => this.unit),
  ]);
  readonly root = element("section", { class: "verdict", hidden: "" }, this.findings, this.endpoints.root);

  async show({ visit, scope, filters, samples }: Setting, sides: [Side, Side]): Promise<void> {
    const [before, after] = sides.map(({ term }) => term);
    this.root.hidden = !before || !after;
    if (!before || !after) return;
    this.endpoints.root.hidden = true;
    if (samples.pool || samples.stripe)
      return fill(this.findings, note("Changes are not judged for a pool or a stripe."));
    fill(this.findings, note("Judging the changes…"));
    // Sides that are ranges have their own times.
    const times = sides[0].range === sides[1].range ? scope.window : {};
    const query = {
      service: samples.service,
      type: samples.type,
      ...times,
      ...filters.query(),
      before,
      after,
    };
    try {
      const changes = await ask("changes", query, visit.signal);
      const nothing = element("p", { class: "sentence" }, "Nothing grew by more than noise.");
      fill(
        this.findings,
        ...(changes.findings.length ? [] : [nothing]),
        ...findingList(changes, findingLinks),
      );
      this.unit = changes.unit;
      this.endpoints.show(changes.endpoints);
      this.endpoints.root.hidden = !changes.endpoints.length;
    } catch (failure) {
      if (!(failure instanceof ApiError)) throw failure;
      fill(this.findings, note(`The changes cannot be judged: ${failure.message}.`));
    }
  }

  private amountColumn(title: string, key: "latency" | "cost", unit: () => string): Column<EndpointChange> {
    return numberColumn(
      title,
      260,
      (row) => row[key].change ?? 0,
      (_, row) => amountCell(row[key], unit()),
    );
  }
}
