"""Several made-up services whose sums are known, with the conclusions that `correlate` would have written.

`orders` runs for a minute: version 1 on host-a for its first 40 s, and version 2 on host-b for its last 40.
`web` calls it, and sends only spans. `bank`, `timer` and a service with odd names are small.
"""

import dataclasses
import datetime
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from support import jfr_writer, net, otlp
from support.gateway import Gateway, build_config
from support.jfr_writer import Frame

MS, SECOND, MIB = 10**6, 10**9, 2**20
START = (time.time_ns() // (60 * SECOND) - 10) * 60 * SECOND
INTERNAL, SERVER, CLIENT = 1, 2, 3
MARKUP = "<img src=x onerror=alert(1)></script>"
SQL = "x'); DROP TABLE spans; -- &a=b#c%+"
LONG = "Long" * 1000
PLUMBING = ("java.lang.Thread.run", "org.apache.Server.serve")
HANDLER = (*PLUMBING, "java.lang.reflect.Method.invoke", "shop.Orders.handle")
PARK = ("java.util.concurrent.locks.LockSupport.park", "jdk.internal.misc.Unsafe.park")
EXECUTOR = "http-nio-8080-exec"
POOL = f"{EXECUTOR}-*"
POOL_SENTENCE = (
    "600 ms waiting for a database connection, in Orders#count. "
    "The pool was held by 4 requests to GET /export, in Orders#slowExport."
)
ERROR = "no stock left for item 7"
PINGS = 1200

Resource = dict[str, str]


def _jvm(version: str, host: str) -> Resource:
    names = {"service.instance.id": f"jvm-{version}", "service.version": version, "host.name": host}
    return {"service.name": "orders", **names}


OLD, NEW = _jvm("1", "host-a"), _jvm("2", "host-b")
WEB = {"service.name": "web", "service.instance.id": "web-1"}


def instant(second: float) -> str:
    """So many seconds after the start, as an address has it."""
    moment = datetime.datetime.fromtimestamp(START // SECOND, datetime.UTC) + datetime.timedelta(
        seconds=second
    )
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def request(name: str, start_ns: int, ms: float, **fields: Any) -> otlp.Span:
    fields.setdefault("kind", SERVER)
    return otlp.Span(name, start_ns=start_ns, end_ns=start_ns + round(ms * MS), **fields)


def part(parent: otlp.Span, name: str, start_ms: float, ms: float, **fields: Any) -> otlp.Span:
    start_ns = parent.start_ns + round(start_ms * MS)
    return parent.child(name, start_ns=start_ns, end_ns=start_ns + round(ms * MS), **fields)


def samples(
    span: otlp.Span,
    resource: Resource,
    *stack: str,
    start_ms: int = 0,
    ms: int = 100,
    kind: str = "wall",
    **attributes: Any,
) -> otlp.Sample:
    """One in the middle of every 10 ms. An underscore in an attribute's name stands for a dot."""
    first = span.start_ns + (start_ms + 5) * MS
    times = tuple(range(first, first + ms * MS, 10 * MS))
    named = {key.replace("_", "."): value for key, value in attributes.items()} | {"span.name": span.name}
    return otlp.Sample(
        kind, "nanoseconds", stack, 10 * MS, times, named, span.trace_id, span.span_id, resource
    )


def send(
    gate: Gateway, resource: Resource, spans: Sequence[otlp.Span], profile: Sequence[otlp.Sample] = ()
) -> None:
    """A span with the attribute `error.type` has failed."""
    traces = otlp.traces_request(spans, resource)
    for span, message in zip(spans, traces.resource_spans[0].scope_spans[0].spans):
        if "error.type" in span.attributes:
            message.status.CopyFrom(Status(code=Status.STATUS_CODE_ERROR, message=ERROR))
    assert gate.post_otlp(traces).ok
    assert not profile or gate.post_otlp(otlp.profiles_request(profile)).ok


Step = tuple[int, int, str, otlp.Span, int, str]  # The start and length, cause, span, thread and method.


def conclude(root: otlp.Span, summary: str, *steps: Step) -> None:
    _, _, cause, _, _, method = max(steps, key=lambda step: step[1])
    times = {kind: float(sum(step[1] for step in steps if step[2] == kind)) for _, _, kind, *_ in steps}
    root.attributes |= {f"profgate.path.{kind}_ms": ms for kind, ms in times.items()}
    root.attributes |= {"profgate.cause": cause, "profgate.cause.ms": times[cause]}
    root.attributes |= {"profgate.cause.method": method, "profgate.cause.summary": summary}
    if len(steps) > 1:
        root.attributes["profgate.critical_path"] = ";".join(
            f"{at}.0,{ms}.0,{kind},{span.span_id},{thread},{name}"
            for at, ms, kind, span, thread, name in steps
        )


def _on(number: int, state: str = "runnable") -> dict[str, Any]:
    return {"thread_name": f"{EXECUTOR}-{number}", "thread_id": number, "thread_state": state}


@dataclasses.dataclass
class Jvm:
    resource: Resource
    first_second: int
    spans: list[otlp.Span] = dataclasses.field(default_factory=list)
    profile: list[otlp.Sample] = dataclasses.field(default_factory=list)

    def serve(self, name: str, second: float, ms: float, **fields: Any) -> otlp.Span:
        self.spans.append(request(name, START + round(second * SECOND), ms, **fields))
        return self.spans[-1]

    def add(self, parent: otlp.Span, name: str, start_ms: float, ms: float, **fields: Any) -> otlp.Span:
        self.spans.append(part(parent, name, start_ms, ms, **fields))
        return self.spans[-1]

    def run(self, span: otlp.Span, *stack: str, **fields: Any) -> None:
        self.profile.append(samples(span, self.resource, *HANDLER, *stack, **fields))

    def background(self, kind: str, unit: str, stack: Sequence[str], each: int, **attributes: Any) -> None:
        """One sample in each of its seconds."""
        times = tuple(START + (self.first_second + second) * SECOND + 500 * MS for second in range(40))
        named = {key.replace("_", "."): value for key, value in attributes.items()}
        self.profile.append(otlp.Sample(kind, unit, tuple(stack), each, times, named, "", "", self.resource))


def _chunk(first_second: int, ticking: otlp.Span | None = None) -> bytes:
    """10 s. `Pricing.total` takes 100 ms of CPU a second, and `Timer.tick` runs from 200 to 300 ms of each.
    A pause of 5 ms in every other second takes the heap from 200 MiB down to 100."""
    events = {
        "profgate.JvmMemory": "startTime:time heapUsed:bytes heapCommitted:bytes",
        "profgate.GcPause": "startTime:time duration:ticks name:String cause:String",
    }
    chunk = jfr_writer.Chunk(events=events, start_ns=START + first_second * SECOND)
    chunk.settings(event="cpu", interval=20 * MS)
    total = [Frame("shop.Pricing", "total", line) for line in (41, 41, 41, 47, 47)]
    tasks = [chunk.stack(*HANDLER[:-1], "shop.Orders.price", total[0], "java.math.BigDecimal.add")] * 3
    tasks += [
        chunk.stack(*HANDLER[:-1], caller, total[3]) for caller in ("shop.Orders.price", "shop.Cart.sum")
    ]
    tick = chunk.stack(PLUMBING[0], "shop.Timer.tick")
    worker, timer = chunk.thread(f"{EXECUTOR}-1", 1), chunk.thread("timer", 70)
    for start in range(0, 10 * SECOND, SECOND):
        for i, stack in enumerate(tasks):
            chunk.event(
                "ExecutionSample", stackTrace=stack, thread=worker, startTime=start + (610 + 20 * i) * MS
            )
            chunk.event(
                "ExecutionSample", stackTrace=tick, thread=timer, startTime=start + (210 + 20 * i) * MS
            )
        collects = start % (2 * SECOND) == 0
        if collects:
            chunk.event("GcPause", startTime=start + 400 * MS, duration=5 * MS, name="G1 Young Generation")
        used = (100 if collects else 200) * MIB
        chunk.event("JvmMemory", startTime=start + 450 * MS, heapUsed=used, heapCommitted=256 * MIB)
    if ticking:
        tag = f"{ticking.trace_id}-{ticking.span_id}"
        chunk.event("Span", thread=timer, startTime=200 * MS, duration=100 * MS, tag=tag)
    return bytes(chunk)


def recording(seconds: int = 40) -> bytes:
    """The chunks of version 1."""
    return b"".join(_chunk(second) for second in range(0, seconds, 10))


class Orders:
    """The services `orders` and `web`. The attributes are the spans that tests open."""

    def __init__(self) -> None:
        self.old, self.new, self.web = Jvm(OLD, 0), Jvm(NEW, 20), Jvm(WEB, 0)
        self._serve_version_1()
        self._serve_version_2()
        self._repeat_queries()
        self._fan_out()
        self._call_from_web()
        self._work_in_the_background()
        self.old.serve("Transaction.commit", 0, 3000, kind=INTERNAL)
        for i in range(PINGS):
            self.old.serve("GET /ping", i / 40, 1 + i / 1000)
        unsent = request("GET /unfinished", START + 5 * SECOND, 900)
        self.orphan = self.old.add(unsent, "Stock#reserve", 100, 300)

    def send(self, gate: Gateway) -> None:
        for jvm in (self.old, self.new):
            for second in range(jvm.first_second, jvm.first_second + 40, 10):
                assert gate.post_jfr(_chunk(second), jvm.resource).ok
        for jvm in (self.old, self.new, self.web):
            send(gate, jvm.resource, jvm.spans, jvm.profile)

    def _serve_version_1(self) -> None:
        """40 requests of 20 to 24 ms. Every tenth takes 200 ms, in `audit`, and three fail."""
        for i in range(40):
            attributes = {"tenant": "acme" if i < 5 else "other"}
            attributes |= {"error.type": "500"} if i in (3, 13, 23) else {}
            is_slow = i % 10 == 9
            span = self.old.serve("GET /orders", i, 200 if is_slow else 20 + i / 10, attributes=attributes)
            self.old.run(span, "shop.Orders.load", ms=20, **_on(1))
            if is_slow:
                self.old.run(span, "shop.Orders.audit", start_ms=20, ms=180, **_on(1))
            conclude(span, "Running.", (0, 20, "cpu", span, 1, "Orders#load"))
            if i == 3:
                self.failed = span

    def _serve_version_2(self) -> None:
        """40 requests of 300 to 339 ms, in `convert`. Every tenth also waits 600 ms for an export."""
        for i in range(40):
            is_slow = i % 10 == 9
            span = self.new.serve("GET /orders", 20 + i, 900 + i / 100 if is_slow else 300 + i)
            self.new.run(span, "shop.Orders.convert", ms=300, **_on(2))
            converting: Step = (0, 300, "cpu", span, 2, "Orders#convert")
            if not is_slow:
                conclude(span, "300 ms running, in Orders#convert.", converting)
                continue
            self.holder = self.new.serve("GET /export", 19.9 + i, 1050)
            self.new.run(self.holder, "shop.Orders.slowExport", ms=1050, **_on(9))
            conclude(self.holder, "1.05 s running.", (0, 1050, "cpu", self.holder, 9, "Orders#slowExport"))
            holder = {"method": "Orders#slowExport", "thread": f"{EXECUTOR}-9"}
            holder |= {"trace_id": self.holder.trace_id, "span_id": self.holder.span_id}
            by = {f"profgate.cause.by.{key}": value for key, value in holder.items()}
            inferred = {"is_inferred": True, "thread.id": 2}
            self.new.add(span, "Orders#convert", 0, 300, attributes=inferred)
            count = self.new.add(span, "Orders#count", 300, 600, attributes=inferred)
            wait = inferred | by | {"profgate.wait": "pool"}
            self.new.add(count, "database connection", 0, 600, attributes=wait)
            self.new.add(span, "send audit", 50, 100, kind=CLIENT)
            stack = ("shop.Orders.count", "com.zaxxer.hikari.HikariPool.getConnection", *PARK)
            self.new.run(span, *stack, start_ms=300, ms=600, **_on(2, "sleeping"))
            conclude(span, POOL_SENTENCE, converting, (300, 600, "pool", span, 2, "Orders#count"))
            span.attributes |= by
            self.starved = span

    def _repeat_queries(self) -> None:
        self.repeating = span = self.old.serve("GET /list", 10.3, 610)
        for i in range(300):
            attributes = {"error.type": "timeout"} if i == 150 else {}
            self.query = self.old.add(
                span, "SELECT orders", 5 + 2 * i, 1.5, kind=CLIENT, attributes=attributes
            )
        self.old.run(span, "shop.Orders.list", *PARK, ms=600, **_on(3, "sleeping"))
        conclude(span, "610 ms in 300 like queries.", (0, 610, "repeated_calls", span, 3, "Orders#list"))

    def _fan_out(self) -> None:
        self.fanned = span = self.old.serve("GET /quotes", 12.3, 400)
        self.old.run(span, "shop.Quotes.all", *PARK, ms=400, **_on(4, "sleeping"))
        for i in range(100):
            state = {0: "pinned", 1: "waiting_for_carrier"}.get(i, "runnable")
            thread: dict[str, Any] = {
                "thread_name": f"quote-{i}",
                "thread_id": 1000 + i,
                "thread_state": state,
            }
            self.old.profile.append(samples(span, OLD, "shop.Quotes.one", start_ms=3 * i, ms=20, **thread))

    def _call_from_web(self) -> None:
        """`web` waits for the stock, and not for the prices that it asks for at the same time."""
        self.page = self.web.serve("GET /page", 15.3, 500)
        calls = {}
        for name, start_ms, ms in (("GET /stock", 100, 380), ("GET /prices", 100, 100)):
            client = self.web.add(self.page, f"call {name}", start_ms, ms, kind=CLIENT)
            served = self.old.add(client, name, 10, ms - 20, kind=SERVER, flags=0x301)
            self.old.add(served, f"SELECT for {name}", 10, 50, kind=CLIENT)
            self.old.run(served, "shop.Stock.read", *PARK, ms=ms - 20, **_on(5 + ms // 380, "sleeping"))
            conclude(
                served, f"{ms - 20} ms waiting for a lock.", (0, ms - 20, "lock", served, 5, "Stock#read")
            )
            calls[name] = client
        own: list[Step] = [(0, 100, "cpu", self.page, 1, "Page#render"), (480, 20, "cpu", self.page, 1, "")]
        remote: Step = (100, 380, "remote", calls["GET /stock"], 1, "Page#render")
        conclude(self.page, "380 ms in a call to orders.", own[0], remote, own[1])

    def _work_in_the_background(self) -> None:
        for jvm in (self.old, self.new):
            idle = (PLUMBING[0], "java.util.concurrent.ThreadPoolExecutor.getTask", *PARK)
            for number in range(10, 30):
                jvm.background("wall", "nanoseconds", idle, SECOND, **_on(number, "sleeping"))
            mailer: dict[str, Any] = {"thread_name": "mailer", "thread_id": 71, "thread_state": "sleeping"}
            jvm.background("wall", "nanoseconds", (PLUMBING[0], "shop.Mail.send", *PARK), 10 * MS, **mailer)
            for each, name in ((MIB, "java.lang.String"), (9 * MIB, "byte[]")):
                stack = (*HANDLER, "shop.Orders.render", "java.lang.StringBuilder.toString")
                jvm.background("alloc_sample_bytes", "bytes", stack, each, object_class=name)


def send_bank(gate: Gateway) -> None:
    """A request each second for 10 s. Version 1.9 hashes for 100 ms; 1.10, from second 5, caches for 40 ms.
    All then sleep for 100 ms, and the last also retries for 500 ms. Each version ends with a request that
    lasts until its fifth second is over."""
    for version, seconds in (("1.9", range(5)), ("1.10", range(5, 10))):
        resource = {"service.name": "bank", "service.instance.id": version, "service.version": version}
        work, ms = ("bank.Pay.hash", 100) if version == "1.9" else ("bank.Pay.cache", 40)
        stack = (*PLUMBING, "bank.Pay.pay")
        spans, profile = [request("GET /ping", START + seconds.stop * SECOND - MS - 1000, 1)], []
        for second in seconds:
            span = request("POST /pay", START + second * SECOND, 700 if second == 9 else 200)
            spans += [span, span.child("SELECT")]
            profile += [
                samples(span, resource, *stack, work, ms=ms, region="north"),
                samples(span, resource, *stack, work, ms=ms, kind="cpu"),
                samples(span, resource, *stack, "bank.Pay.pay", "java.lang.Thread.sleep", start_ms=100),
            ]
            if second == 9:
                profile.append(samples(span, resource, *stack, "bank.Pay.retry", start_ms=200, ms=500))
        send(gate, resource, spans, profile)


def send_odd_names(gate: Gateway) -> None:
    resource = {"service.name": f"z{MARKUP}{SQL}", "service.instance.id": MARKUP, MARKUP: SQL}
    for ms in (400, 300):
        root = request(SQL + MARKUP, START, ms)
        children = [root.child(name, attributes={MARKUP: SQL, LONG: LONG}) for name in (MARKUP, SQL, LONG)]
        conclude(root, MARKUP + LONG, (0, 100, "cpu", root, 1, MARKUP), (100, 200, "lock", root, 1, LONG))
        profile = [
            samples(root, resource, name, start_ms=100 * i, thread_name=name)
            for i, name in enumerate((MARKUP, SQL, LONG))
        ]
        send(gate, resource, [root, *children], profile)


def send_timer(gate: Gateway) -> None:
    """One method fills its only span, so that `correlate` has nothing to add."""
    resource = {"service.name": "timer", "service.instance.id": "timer-1"}
    span = request("tick", START + 200 * MS, 100)
    assert gate.post_jfr(_chunk(0, span), resource).ok
    send(gate, resource, [span])


class Fleet(Gateway):
    """The store gets the data as it is sent. `correlate` gets it too, for the status page, and its exporter
    fails."""

    def __init__(self, folder: Path) -> None:
        stored = {"receivers": ["otlp"], "exporters": ["store"]}
        correlated = {"receivers": ["otlp"], "processors": ["correlate"], "exporters": ["otlp_http"]}
        config = build_config(
            receivers={"jfr": {}, "otlp": {}, "pyroscope": {}},
            processors={"correlate": {"wait": "1s"}},
            exporters={
                "store": {"path": "store.db"},
                "otlp_http": {"endpoint": f"http://{net.free_address()}"},
            },
            extensions={"viewer": {}},
            pipelines={
                "profiles": stored | {"receivers": ["jfr", "otlp", "pyroscope"]},
                "traces": stored,
                "profiles/correlated": correlated | {"receivers": ["jfr", "otlp"]},
                "traces/correlated": correlated,
            },
        )
        super().__init__(folder, config)
        self.orders = Orders()

    def stock(self) -> None:
        send_bank(self)
        send_odd_names(self)
        send_timer(self)
        self.orders.send(self)
        self.wait_until_stored()

    def wait_until_stored(self) -> None:
        self.wait_for(
            lambda: not self.metric("profgate_component_held_items", component="store"), "the store"
        )
