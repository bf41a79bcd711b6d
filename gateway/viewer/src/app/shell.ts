// The header, and the showing of whichever view the address names.
import { Choice, optionsOf } from "../widgets/controls";
import { actOnKey, button, element, fill, link } from "../widgets/dom";
import { ask, forgetAnswers, type StoreCaveats, storeCaveats } from "./api";
import { howToConnect, Notice, noticeOf, paragraph, statusLink, warning } from "./notices";
import { parseTraceId } from "./parsing";
import { Places } from "./places";
import { NO_FILTERS, Route, traceAddress } from "./route";
import { rangeIn, rangeOf, secondText, TimeRangeControl } from "./time-range";
import type { Scope, View, Visit } from "./view";

const POLL_MS = 3000;
const TABS = [
  { view: "findings", label: "Findings", key: "f" },
  { view: "requests", label: "Requests", key: "1" },
  { view: "profile", label: "Profile", key: "2" },
  { view: "threads", label: "Threads", key: "h" },
  { view: "top", label: "Top", key: "t" },
  { view: "compare", label: "Compare", key: "3" },
  { view: "status", label: "Status", key: "4" },
];
/** The views that have no tab, and the tab that leads to each. */
const PARENT_TABS = new Map(Object.entries({ trace: "requests", method: "profile" }));

type Occasion = "move" | "refresh" | "poll";

function traceOpener(): HTMLElement {
  const label = "Open a trace ID";
  const box = element("input", { type: "search", placeholder: label, "aria-label": label, required: "" });
  const form = element("form", {}, box);
  box.addEventListener("input", () => {
    box.setCustomValidity(
      parseTraceId(box.value) ? "" : "Give a trace ID of 32 hex digits, or a traceparent header.",
    );
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = traceAddress(parseTraceId(box.value), null);
    form.reset();
  });
  return form;
}

function storeWarnings({ damaged_parts, rolled_up_until_us }: StoreCaveats): HTMLElement[] {
  const texts = [
    damaged_parts &&
      "Parts of the store are damaged and were left out, so totals may be low. Check the disk that holds it.",
    rolled_up_until_us &&
      `The data before ${secondText(rolled_up_until_us)} UTC is rolled up: it has totals by the minute, and only ` +
        "its slowest and failed requests. Filters on single requests, threads or JVMs may leave it out.",
  ];
  return texts.flatMap((text) => (text ? [warning(text)] : []));
}

function unknownKeysWarning(route: Route, view: View | undefined): HTMLElement[] {
  const keys = view ? route.unknownKeys(view.keys) : [];
  if (!keys.length) return [];
  const without = link(route.with(Object.fromEntries(keys.map((key) => [key, null]))), "Remove it");
  return [
    warning(`This view does not know ${keys.join(", ")} in the address, and ignores it. `, without, "."),
  ];
}

export class Shell {
  private readonly tabs = TABS.map(({ view, label }) => link(`#/${view}`, label));
  private readonly services = new Choice("Service", (service) => this.chooseService(service));
  private readonly timeRange = new TimeRangeControl();
  private readonly scopeControls = element(
    "div",
    { class: "scope" },
    this.services.root,
    this.timeRange.root,
  );
  private readonly main = element("main", { tabindex: "-1" });
  private readonly warnings = element("div", { class: "warnings" });
  private readonly places = new Places(this.main);
  private visiting = new AbortController();
  private viewName = "";
  private timer = 0;

  constructor(
    parent: HTMLElement,
    private readonly views: Map<string, View>,
  ) {
    const brand = element("a", { class: "brand", href: "#/" }, element("i"), "profgate");
    const refresh = button("Refresh", () => this.visit("refresh"));
    const nav = element("nav", {}, ...this.tabs);
    this.scopeControls.hidden = true;
    parent.replaceChildren(
      element("header", {}, brand, nav, this.scopeControls, traceOpener(), refresh),
      this.warnings,
      this.main,
    );
    addEventListener("hashchange", () => this.visit("move"));
    document.addEventListener("keydown", (event) => this.key(event));
    this.visit("move");
  }

  /** One service's endpoints, threads and versions say nothing of another's. */
  private chooseService(service: string): void {
    const route = new Route();
    const view = PARENT_TABS.get(route.view) ?? route.view;
    location.hash = route.to(view, { ...NO_FILTERS, service, type: null, mode: route.get("mode") });
  }

  private key(event: KeyboardEvent): void {
    if (event.target instanceof Element && event.target.matches("select, input:not([type=checkbox])")) return;
    actOnKey(event, {
      ...Object.fromEntries(TABS.map(({ key }, i) => [key, () => this.tabs[i].click()])),
      r: () => this.visit("refresh"),
      "/": () => this.main.querySelector<HTMLElement>(".flame-head [type=search]")?.focus(),
    });
  }

  private async visit(occasion: Occasion): Promise<void> {
    clearTimeout(this.timer);
    this.places.leave();
    this.visiting.abort();
    this.visiting = new AbortController();
    const { signal } = this.visiting;
    const route = new Route();
    if (occasion !== "move" || route.view !== this.viewName) forgetAnswers();
    this.viewName = route.view;
    this.markTabs(route);
    this.main.ariaBusy = String(occasion !== "poll");
    const view = this.views.get(route.view);
    const visit: Visit = {
      route,
      signal,
      scope: () => this.scope(route, signal),
      reveal: (title) => view && this.reveal(view.root, title),
      poll: () => this.poll(),
    };
    try {
      if (!view)
        throw new Notice("There is no such view", false, paragraph("Choose one at the top of the page."));
      await view.show(visit);
    } catch (failure) {
      if (!signal.aborted) this.explain(noticeOf(failure));
    }
    if (signal.aborted) return;
    fill(this.warnings, ...storeWarnings(storeCaveats(signal)), ...unknownKeysWarning(route, view));
    this.places.arrive(occasion === "move");
    this.main.ariaBusy = "false";
    this.main.dataset.address = location.hash;
  }

  private markTabs(route: Route): void {
    TABS.forEach(({ view }, i) => {
      this.tabs[i].href = route.to(view);
      this.tabs[i].ariaCurrent = view === (PARENT_TABS.get(route.view) ?? route.view) ? "page" : null;
    });
    if (route.view === "trace" || route.view === "status") this.scopeControls.hidden = true;
  }

  private async scope(route: Route, signal: AbortSignal): Promise<Scope> {
    const { services } = await ask("services", {}, signal);
    const name = route.get("service");
    const service = name ? services.find((known) => known.name === name) : services[0];
    try {
      if (!service) throw await missingService(services.length ? name : null, signal);
      const range = rangeOf(route, service);
      const selected = rangeIn(route, service, "selected.");
      this.services.show(optionsOf(services.map((known) => known.name)), service.name);
      this.timeRange.show(route, service, range);
      this.scopeControls.hidden = false;
      return { services, service, range, selected, window: selected ?? range };
    } catch (failure) {
      if (!signal.aborted) this.scopeControls.hidden = true;
      throw failure;
    }
  }

  private poll(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => (document.hidden ? this.poll() : this.visit("poll")), POLL_MS);
  }

  private reveal(content: HTMLElement, title: string): void {
    document.title = `${title} · profgate`;
    if (content.isConnected) return;
    const focusIsLost = this.main.contains(document.activeElement);
    this.main.replaceChildren(content);
    scrollTo(0, 0);
    if (focusIsLost) this.main.focus({ preventScroll: true });
  }

  private explain(reason: Notice): void {
    const notice = reason.element();
    notice.role = "alert";
    // The same notice stays in place, or a poll would undo the selecting of its text.
    if (!notice.isEqualNode(this.main.firstChild)) this.reveal(notice, reason.message);
    if (reason.waits) this.poll();
  }
}

/** `name` is null if the store has no service at all. */
async function missingService(name: string | null, signal: AbortSignal): Promise<Notice> {
  if (name) {
    const cure = paragraph(
      "Its data may have expired. ",
      link("#/", "See the services that are stored"),
      ".",
    );
    return new Notice(`Nothing is stored of “${name}”`, true, cure);
  }
  const cure = paragraph("If it does not, the ", statusLink(), " tells what has reached the gateway.");
  return new Notice(
    "Waiting for the first JVM",
    true,
    ...howToConnect(await ask("status", {}, signal)),
    cure,
  );
}
