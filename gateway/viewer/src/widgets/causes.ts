// A cause's colour and name, wherever it shows.
import { causeLabel } from "../trace/causes";
import { element } from "./dom";
import "./causes.css";

export const causeSwatch = (cause: string): HTMLElement =>
  element("i", { class: "swatch", "data-cause": cause });

export const causeBadge = (cause: string, detail = ""): HTMLElement =>
  element("span", { class: "cause" }, causeSwatch(cause), `${causeLabel(cause)} ${detail}`.trim());
