"""What the gateway's benchmarks share: a sink that counts, `profgate bench` as the load, and CPU clocks.

The contestant has one core to itself. The load and the sink share another.
"""

import collections
import contextlib
import dataclasses
import functools
import itertools
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml

from support import net, otlp, paths, totals
from support.gateway import Config, Gateway, build_config
from support.process import Process, environment

BUILD = paths.binary().parent
CORES = sorted(os.sched_getaffinity(0))
CONTESTANTS_CORE, OTHER_CORE = CORES[0], CORES[-1]

Totals = collections.Counter[str]
P = TypeVar("P", bound=Process)


@contextlib.contextmanager
def on_cores(*cores: int) -> Iterator[None]:
    """This process, and those that it starts meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def cpu_seconds(process: Process) -> float:
    """User and system, of all its threads. The number is what clock_getcpuclockid() gives."""
    return time.clock_gettime(~process.pid << 3 | 2)


@functools.cache
def totals_of(path: Path) -> Totals:
    """A recording's sum for each sample type, as the official protobuf library reads it from `convert`."""
    return Totals(
        otlp.totals(otlp.samples_of([otlp.ProfilesRequest.FromString(totals.convert(path, "otlp"))]))
    )


@dataclasses.dataclass
class Load:
    """Each file has one chunk. Each JVM sends `chunks` of them, and `spans` spans with each."""

    files: Sequence[Path]
    jvms: int
    chunks: int
    compression: str
    interval_s: int = 0
    spans: int = 0

    def sum_of(self, totals_in: Callable[[Path], Totals]) -> Totals:
        plays = ((jvm + chunk) % len(self.files) for jvm in range(self.jvms) for chunk in range(self.chunks))
        sums = Totals()
        for position, times in collections.Counter(plays).items():
            sums.update({kind: times * value for kind, value in totals_in(self.files[position]).items()})
        return sums

    @property
    def all_spans(self) -> int:
        return self.jvms * self.chunks * self.spans

    def send(self, chunks_to: str, spans_to: str = "") -> Any:
        """Gives the report of `profgate bench`."""
        flags = f"--jvms {self.jvms} --chunks {self.chunks} --interval {self.interval_s}s"
        flags += f" --json --timeout 2m --compression {self.compression} --endpoint {chunks_to}"
        if self.spans:
            flags += f" --spans {self.spans} --spans-endpoint {spans_to}"
        command: list[str | Path] = [paths.binary(), "bench", *flags.split(), *self.files]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=environment()).stdout)


class Refused(Exception):
    def __init__(self, name: str, causes: list[Any]) -> None:
        super().__init__(f"{name} did not take everything: {causes}")
        self.requests = sum(cause["count"] for cause in causes)


@dataclasses.dataclass
class Turn:
    cpu_s: float
    wall_s: float
    report: Any
    arrived: Totals


class Rig(contextlib.ExitStack):
    """Stops all that it started."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self._folders = (scratch / str(number) for number in itertools.count())
        self.enter_context(on_cores(OTHER_CORE))
        address = net.free_address()
        self.sink_url = f"http://{address}"
        self._sink = self._keep(Process("sink", [BUILD / "sink_bench", address], next(self._folders)))
        self._sink.wait_until_listening(address)

    def _keep(self, process: P) -> P:
        self.callback(process.kill)
        return process

    def _start(self, name: str, command: Sequence[str | Path], address: str) -> Process:
        with on_cores(CONTESTANTS_CORE):
            process = self._keep(Process(name, command, next(self._folders)))
        process.wait_until_listening(address)
        return process

    def gateway(
        self, compression: str, correlates: bool = False, durable: bool = True, wait: bool = True
    ) -> Gateway:
        """Beside a peer that keeps its queue in memory, `durable` is False."""
        folder = next(self._folders)
        queue: Config = {} if durable else {"sending_queue": {"storage": "none"}}
        config = build_config(
            processors={"correlate": {}} if correlates else None,
            exporters={"otlp_http": {"endpoint": self.sink_url, "compression": compression} | queue},
        )
        with on_cores(CONTESTANTS_CORE):
            return self._keep(Gateway(folder, config, wait=wait))

    def go_server(self) -> tuple[Process, str]:
        address = net.free_address()
        command: list[str | Path] = [BUILD / "bench/jfr-parser", address, f"{self.sink_url}/pprof"]
        return self._start("go-server", command, address), f"http://{address}"

    def collector(self, compression: str) -> tuple[Process, str]:
        address, folder = net.free_address(), next(self._folders)
        pipeline = {"receivers": ["otlp"], "processors": ["batch"], "exporters": ["otlp_http"]}
        config = {
            "receivers": {"otlp": {"protocols": {"http": {"endpoint": address}}}},
            "processors": {"batch": {}},
            "exporters": {"otlp_http": {"endpoint": self.sink_url, "compression": compression}},
            "service": {"pipelines": {"traces": pipeline}, "telemetry": {"metrics": {"level": "none"}}},
        }
        folder.mkdir(parents=True)
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        command: list[str | Path] = [paths.peer("collector-optimised"), f"--config={folder}/config.yaml"]
        return self._start("collector", command, address), f"http://{address}"

    def _arrived(self) -> Totals:
        return Totals(net.get(f"{self.sink_url}/totals").json())

    def turn(self, contestant: Process, send: Callable[[], Any], expected: Totals) -> Turn:
        """From the first request until the sink has exactly what is expected."""
        before, cpu_s = self._arrived(), cpu_seconds(contestant)
        started = time.monotonic()
        report = send()
        if causes := report["chunks"]["causes"] + report["spans"]["causes"]:
            raise Refused(contestant.name, causes)
        contestant.wait_for(lambda: self._arrived() - before >= expected, f"{expected} at the sink")
        turn = Turn(
            cpu_seconds(contestant) - cpu_s, time.monotonic() - started, report, self._arrived() - before
        )
        if any(turn.arrived[kind] != value for kind, value in expected.items()):
            raise RuntimeError(f"{contestant.name} sent {turn.arrived}, not {expected}")
        return turn

    def our_turn(self, gate: Gateway, load: Load) -> Turn:
        expected = load.sum_of(totals_of) + Totals(spans=load.all_spans)
        return self.turn(gate, lambda: load.send(gate.url("jfr"), gate.url("otlp.http")), expected)
