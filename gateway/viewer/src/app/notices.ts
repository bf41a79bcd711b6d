// Empty and error states. Each says what to do next.
import { element, link } from "../widgets/dom";
import { ApiError, type Status } from "./api";
import { AddressError, Route } from "./route";

type Content = Node | string;

/** Thrown by a view that has nothing to show. One that `waits` goes away by itself when data comes. */
export class Notice extends Error {
  private readonly content: Content[];

  constructor(
    title: string,
    readonly waits: boolean,
    ...content: Content[]
  ) {
    super(title);
    this.content = content;
  }

  element(): HTMLElement {
    return emptyState(this.message, ...this.content);
  }
}

export const paragraph = (...content: Content[]): HTMLElement => element("p", {}, ...content);
export const code = (text: string): HTMLElement => element("code", {}, text);
export const statusLink = (): HTMLElement => link("#/status", "status page");

export const warning = (...content: Content[]): HTMLElement =>
  element("p", { class: "warning", role: "status" }, ...content);

export function emptyState(title: string, ...content: Content[]): HTMLElement {
  return element("div", { class: "notice" }, element("h2", {}, title), ...content);
}

/** A line may break between flags, but not after one's hyphen. */
export const flagsText = (flags: string): (HTMLElement | string)[] =>
  flags.split(/( )/).map((part) => (part === " " ? part : element("span", { class: "flag" }, part)));

export function howToConnect({ jvm_flags, jvm_flags_without_traces }: Status): HTMLElement[] {
  if (!jvm_flags_without_traces) {
    return [
      paragraph(
        "Send data to one of the receivers. For profgate's agent, add a ",
        code("jfr"),
        " receiver to a pipeline.",
      ),
    ];
  }
  const way = (text: string, flags: string): HTMLElement[] =>
    flags
      ? [paragraph(text), element("pre", { tabindex: "0" }, ...flagsText(`java ${flags} -jar app.jar`))]
      : [];
  return [
    ...way(
      "For traces and profiles, start your application with OpenTelemetry's Java agent and profgate's:",
      jvm_flags,
    ),
    ...way(
      "For profiles alone, or if the application has its own OpenTelemetry tracing, as Spring Boot and Quarkus can:",
      jvm_flags_without_traces,
    ),
    paragraph("The first data comes within about 30 seconds, and this page then shows it."),
  ];
}

export function noticeOf(failure: unknown): Notice {
  if (failure instanceof Notice) return failure;
  const cause = paragraph(failure instanceof Error ? failure.message : String(failure));
  if (failure instanceof AddressError) {
    const without = new Route().with(Object.fromEntries(failure.keys.map((key) => [key, null])));
    const way = failure.keys.length ? link(without, "go on without it") : link("#/", "start again");
    return new Notice("The address is wrong", false, cause, paragraph("Correct it, go back, or ", way, "."));
  }
  const status = failure instanceof ApiError ? failure.status : 500;
  if (status === 0) {
    const cure = paragraph("Check that ", code("profgate"), " is running. This page keeps trying.");
    return new Notice("The gateway does not answer", true, cause, cure);
  }
  if (status === 404)
    return new Notice(
      "This gateway keeps no data",
      false,
      cause,
      paragraph("Its ", statusLink(), " works all the same."),
    );
  if (status === 422 || status === 503) {
    // A trace has no time range and no filters.
    const less =
      new Route().view === "trace" ? "" : paragraph("Choose a shorter time range, or add a filter.");
    const again = status === 503 ? paragraph("Press Refresh to try again.") : "";
    return new Notice("That is too much at once", false, cause, less, again);
  }
  if (status === 401 || status === 403) {
    return new Notice(
      "The gateway refuses this browser",
      false,
      cause,
      paragraph("Reload the page to sign in."),
    );
  }
  const cure =
    status < 500 ? "Correct the address, go back, or " : "Press Refresh, read the gateway's log, or ";
  return new Notice("This cannot be shown", false, cause, paragraph(cure, link("#/", "start again"), "."));
}

export function noProfiles(service: string): Notice {
  const cure = paragraph(
    "If it runs on a JVM, add profgate's agent to it. The ",
    statusLink(),
    " has the flags.",
  );
  return new Notice(`${service} has sent no profiles`, true, cure);
}
