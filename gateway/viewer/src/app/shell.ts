// The header, and the showing of whichever view the address names.
import { actOnKey, button, element } from "../widgets/dom";
import { ask, forgetAnswers, sawDamage } from "./api";
import { Choice, optionsOf } from "./controls";
import { howToConnect, link, Notice, noticeOf, paragraph, statusLink } from "./notices";
import { Route } from "./route";
import { rangeOf, TimeRangeControl } from "./time-range";
import type { Scope, View, Visit } from "./view";

const POLL_MS = 3000;
const TABS = Object.entries({
  requests: "Requests",
  profile: "Profile",
  compare: "Compare",
  status: "Status",
});

export class Shell {
  private readonly tabs = TABS.map(([view, label]) => link(`#/${view}`, label));
  private readonly services = new Choice("Service", (service) => this.chooseService(service));
  private readonly timeRange = new TimeRangeControl();
  private readonly scopeControls = element(
    "div",
    { class: "scope" },
    this.services.root,
    this.timeRange.root,
  );
  private readonly traceId = element("input", {
    type: "search",
    placeholder: "Open a trace ID",
    "aria-label": "Open a trace ID",
    pattern: String.raw`\s*[0-9a-fA-F]{16,32}\s*`,
    title: "A trace ID is 32 hex digits.",
    required: "",
  });
  private readonly main = element("main", { tabindex: "-1" });
  private readonly damage = element(
    "p",
    { class: "warning", role: "alert", hidden: "" },
    "Parts of the store are damaged and were left out, so totals may be low. Check the disk that holds it.",
  );
  private visiting = new AbortController();
  private viewName = "";
  private timer = 0;

  constructor(
    parent: HTMLElement,
    private readonly views: Map<string, View>,
  ) {
    const brand = element("a", { class: "brand", href: "#/" }, element("i"), "profgate");
    const opener = element("form", {}, this.traceId);
    const refresh = button("Refresh", () => this.refresh());
    const nav = element("nav", {}, ...this.tabs);
    this.scopeControls.hidden = true;
    parent.replaceChildren(
      element("header", {}, brand, nav, this.scopeControls, opener, refresh),
      this.damage,
      this.main,
    );
    opener.addEventListener("submit", (event) => {
      event.preventDefault();
      const trace = this.traceId.value.trim().toLowerCase().padStart(32, "0");
      location.hash = new Route().to("trace", { trace });
      opener.reset();
    });
    addEventListener("hashchange", () => this.visit(false));
    document.addEventListener("keydown", (event) => this.key(event));
    this.visit(false);
  }

  private refresh(quietly = false): void {
    forgetAnswers();
    this.visit(quietly);
  }

  private chooseService(service: string): void {
    const route = new Route();
    location.hash = route.to(route.view, { service, endpoint: null, mode: route.get("mode") });
  }

  private key(event: KeyboardEvent): void {
    if (event.target instanceof Element && event.target.matches("select, input:not([type=checkbox])")) return;
    actOnKey(event, {
      ...Object.fromEntries(this.tabs.map((tab, i) => [i + 1, () => tab.click()])),
      r: () => this.refresh(),
      "/": () => this.main.querySelector<HTMLElement>(".panel:not([hidden]) [type=search]")?.focus(),
    });
  }

  private async visit(quietly: boolean): Promise<void> {
    clearTimeout(this.timer);
    this.visiting.abort();
    this.visiting = new AbortController();
    const { signal } = this.visiting;
    const route = new Route();
    if (route.view !== this.viewName) forgetAnswers();
    this.viewName = route.view;
    this.markTabs(route);
    this.main.ariaBusy = String(!quietly);
    const view = this.views.get(route.view);
    const visit: Visit = {
      route,
      signal,
      scope: () => this.scope(route, signal),
      reveal: (title) => view && this.reveal(view.root, title),
      poll: () => this.poll(),
      attempt: (work) =>
        work.catch((failure) => {
          if (!signal.aborted) this.explain(noticeOf(failure));
          return null;
        }),
    };
    const unknown = new Notice(
      "There is no such view",
      false,
      paragraph("Choose one at the top of the page."),
    );
    await visit.attempt(view ? view.show(visit) : Promise.reject(unknown));
    if (signal.aborted) return;
    this.main.ariaBusy = "false";
    this.damage.hidden = !sawDamage();
  }

  private markTabs(route: Route): void {
    TABS.forEach(([view], i) => {
      this.tabs[i].href = route.to(view);
      this.tabs[i].ariaCurrent = view === (route.view === "trace" ? "requests" : route.view) ? "page" : null;
    });
    if (route.view === "trace" || route.view === "status") this.scopeControls.hidden = true;
  }

  private async scope(route: Route, signal: AbortSignal): Promise<Scope> {
    const { services } = await ask("services", {}, signal);
    const name = route.get("service");
    const service = name ? services.find((known) => known.name === name) : services[0];
    this.scopeControls.hidden = !service;
    if (!services.length) {
      const cure = paragraph("If it does not, the ", statusLink(), " tells what has reached the gateway.");
      throw new Notice(
        "Waiting for the first JVM",
        true,
        ...howToConnect(await ask("status", {}, signal)),
        cure,
      );
    }
    if (!service) {
      const cure = paragraph(
        "Its data may have expired. ",
        link("#/", "See the services that are stored"),
        ".",
      );
      throw new Notice(`Nothing is stored of “${name}”`, true, cure);
    }
    const range = rangeOf(route, service);
    this.services.show(optionsOf(services.map((known) => known.name)), service.name);
    this.timeRange.show(route, range);
    return { services, service, range };
  }

  private poll(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => (document.hidden ? this.poll() : this.refresh(true)), POLL_MS);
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
