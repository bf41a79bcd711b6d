// The columns that the lists of requests share.
import { causeBadge } from "../widgets/causes";
import { element, link } from "../widgets/dom";
import { type Column, numberColumn } from "../widgets/table";
import type { ListedRequest } from "./api";
import { traceAddress } from "./route";
import { secondText } from "./time-range";

const SHORT_ID_DIGITS = 8;

export const requestColumn: Column<ListedRequest> = {
  title: "Request",
  order: ({ name }) => name,
  cell: ({ trace, span, name, failed }) =>
    link(
      traceAddress(trace, span),
      element("span", { class: failed ? "bad" : "" }, failed ? `✕ ${name}` : name),
      " ",
      element("code", { class: "note", title: trace ?? "" }, trace?.slice(0, SHORT_ID_DIGITS) ?? ""),
    ),
};

export const causeColumn: Column<ListedRequest> = {
  title: "Cause",
  px: 116,
  order: ({ cause }) => cause ?? "~",
  cell: ({ cause }) => (cause ? causeBadge(cause) : "–"),
};

export const startColumn: Column<ListedRequest> = numberColumn(
  "Start, UTC",
  118,
  ({ start_us }) => start_us,
  (time) => secondText(time).slice(5),
);
