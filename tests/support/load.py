"""Senders that behave as agents do, and a reading of the gateway's counters."""

import collections
import gzip
import http.client
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from typing import Self

from prometheus_client.parser import text_string_to_metric_families

from support import otlp
from support.gateway import Gateway
from support.waiting import DEADLINE_S


class Client:
    """One kept-alive connection, from a loopback address of the caller's choice."""

    def __init__(self, address: str, source: str = "127.0.0.1") -> None:
        self._connection = http.client.HTTPConnection(address, timeout=DEADLINE_S, source_address=(source, 0))

    def post(self, path: str, body: bytes, content_type: str = "application/octet-stream") -> int:
        """The status, or 0 if the connection failed."""
        try:
            self._connection.request("POST", path, body, {"Content-Type": content_type})
            answer = self._connection.getresponse()
            answer.read()
        except (OSError, http.client.HTTPException):
            self.close()
            return 0
        return answer.status

    def post_chunk(self, body: bytes, instance: str, service: str = "shop") -> int:
        return self.post(f"/v1/jfr?service.name={service}&service.instance.id={instance}", body)

    def post_traces(self, request: otlp.TracesRequest) -> int:
        return self.post("/v1/traces", request.SerializeToString(), "application/x-protobuf")

    def close(self) -> None:
        self._connection.close()


class Threads:
    """Runs `work(number)` on `count` threads, which should end once `stopping` is set."""

    def __init__(self, count: int, work: Callable[[int], None]) -> None:
        self.stopping = threading.Event()
        self._failures: list[Exception] = []
        self._threads = [
            threading.Thread(target=self._run, args=(work, n), daemon=True) for n in range(count)
        ]

    def _run(self, work: Callable[[int], None], number: int) -> None:
        try:
            work(number)
        except Exception as failure:
            self._failures.append(failure)

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        for thread in self._threads:
            thread.join()
        if self._failures:
            raise self._failures[0]


class Fleet(Threads):
    """JVMs that each send one chunk and one span, and try again until that is acknowledged.

    `acknowledged` has their instance IDs, under "chunks" and "spans".
    """

    def __init__(
        self, addresses: dict[str, str], chunk: bytes, senders: int = 2, pause_s: float = 0.01
    ) -> None:
        super().__init__(senders, self._send)
        self.acknowledged: dict[str, set[str]] = {"chunks": set(), "spans": set()}
        self.statuses: collections.Counter[int] = collections.Counter()
        self._addresses, self._chunk, self._pause_s = addresses, gzip.compress(chunk, 1), pause_s
        self._lock = threading.Lock()

    def _attempts(self) -> Iterator[None]:
        while not self.stopping.wait(self._pause_s):
            yield

    def _settled(self, kind: str, instance: str, status: int) -> bool:
        with self._lock:
            self.statuses[status] += 1
        assert status in (0, 200, 202, 429, 503), status
        if status in (200, 202):
            self.acknowledged[kind].add(instance)
        return status in (200, 202)

    def _send(self, sender: int) -> None:
        chunks, traces = Client(self._addresses["jfr"]), Client(self._addresses["otlp.http"])
        for number in itertools.takewhile(lambda _: not self.stopping.is_set(), itertools.count()):
            instance = f"{sender}-{number}"
            request = otlp.traces_request(
                [otlp.Span()], {"service.name": "shop", "service.instance.id": instance}
            )
            any(self._settled("spans", instance, traces.post_traces(request)) for _ in self._attempts())
            any(
                self._settled("chunks", instance, chunks.post_chunk(self._chunk, instance))
                for _ in self._attempts()
            )
        chunks.close()
        traces.close()

    def wait_for_more(self, count: int = 1) -> None:
        wanted, deadline = len(self.acknowledged["chunks"]) + count, time.monotonic() + DEADLINE_S
        while len(self.acknowledged["chunks"]) < wanted:
            assert time.monotonic() < deadline and not self._failures, (self.statuses, self._failures)
            time.sleep(0.002)


def arrivals(received: otlp.Received) -> dict[str, collections.Counter[str]]:
    """How often each instance's profiles and real spans have arrived."""
    groups = (group for request in received.profile_requests() for group in request.resource_profiles)
    return {
        "chunks": collections.Counter(
            otlp.plain(g.resource.attributes)["service.instance.id"] for g in groups
        ),
        "spans": collections.Counter(
            s.resource["service.instance.id"] for s in received.spans() if not s.inferred
        ),
    }


def imbalances(gate: Gateway) -> dict[tuple[str, ...], float]:
    """For each component and kind of item: in + created - out - merged - dropped - held, unless that is 0."""
    sums: dict[tuple[str, ...], float] = collections.defaultdict(float)
    for family in text_string_to_metric_families(gate.metrics_page()):
        for sample in family.samples:
            if family.name in ("profgate_component_items", "profgate_component_held_items"):
                key = tuple(sample.labels.get(name, "") for name in ("kind", "component", "pipeline", "item"))
                sums[key] += sample.value if sample.labels.get("flow") in ("in", "created") else -sample.value
    assert sums
    return {key: value for key, value in sums.items() if value}
