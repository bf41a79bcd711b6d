"""The whole gateway beside its peers and its targets. docs/benchmarks.md has the method."""

import argparse
import dataclasses
import functools
import json
import statistics
import subprocess
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gateway_rig import BUILD, CONTESTANTS_CORE, CORES, Load, Refused, Rig, Totals, on_cores

from support import net, paths, recordings, totals
from support.gateway import Gateway
from support.process import Process

AGENT_CHUNKS = [Path(__file__).parent / "recordings/agent-spring.jfr.gz"]
KAFKA_CHUNKS = sorted((paths.SHARED / "recordings/public").glob("kafka-[0-3].jfr.gz"))
TYPICAL_CHUNKS = KAFKA_CHUNKS or AGENT_CHUNKS
INTERVAL_S = 10
MB = 1e6


@dataclasses.dataclass
class Options:
    turns: int
    seconds: int


@dataclasses.dataclass
class Result:
    """One line of the table. `figures` are what `value` was made from."""

    work: str
    measure: str
    value: float
    figures: dict[str, Any] = dataclasses.field(default_factory=dict)
    at_least: float | None = None
    at_most: float | None = None

    @property
    def verdict(self) -> str:
        if self.at_least is not None:
            return f"at least {self.at_least:g}: {'met' if self.value >= self.at_least else 'MISSED'}"
        if self.at_most is not None:
            return f"at most {self.at_most:g}: {'met' if self.value <= self.at_most else 'MISSED'}"
        return ""


def interleaved(turns: int, contestants: Mapping[str, Callable[[], float]]) -> dict[str, dict[str, float]]:
    """The first turn of each only warms it up."""
    rounds = [{name: run() for name, run in contestants.items()} for _ in range(turns + 1)][1:]
    series = {name: [each[name] for each in rounds] for name in contestants}
    return {
        name: {"median": statistics.median(values), "least": min(values), "most": max(values)}
        for name, values in series.items()
    }


def ratio(figures: Mapping[str, Mapping[str, float]], over: str, under: str) -> float:
    return figures[over]["median"] / figures[under]["median"]


def peaks_mb(processes: Mapping[str, Process]) -> dict[str, float]:
    return {name: process.peak_rss_bytes / MB for name, process in processes.items()}


def our_chunk_ms(rig: Rig, gate: Gateway, load: Load) -> float:
    return rig.our_turn(gate, load).cpu_s * 1000 / (load.jvms * load.chunks)


@functools.cache
def deflated_chunks() -> list[tuple[bytes, int]]:
    plain = [recordings.Recording(path).data for path in TYPICAL_CHUNKS]
    return [(zlib.compress(chunk), len(chunk)) for chunk in plain] * (100 // len(plain))


def zlib_ms() -> float:
    """The yardstick, on the contestant's core."""
    chunks = deflated_chunks()
    with on_cores(CONTESTANTS_CORE):
        started = time.thread_time()
        for chunk, size in chunks:
            zlib.decompress(chunk, bufsize=size + 1)
        return (time.thread_time() - started) * 1000 / len(chunks)


def plain_chunks(rig: Rig, options: Options) -> Iterator[Result]:
    gate, load = rig.gateway("none", durable=False), Load(TYPICAL_CHUNKS, 8, 25, "none")
    cpu = interleaved(options.turns, {"profgate": lambda: our_chunk_ms(rig, gate, load), "zlib": zlib_ms})
    figures = {"CPU ms a chunk": cpu, "peak MB": peaks_mb({"profgate": gate})}
    yield Result(
        "Chunks, uncompressed", "profgate / zlib", ratio(cpu, "profgate", "zlib"), figures, at_most=2
    )


@functools.cache
def counts_of(path: Path) -> Totals:
    """What Pyroscope's parser has first in its profiles."""
    lines = totals.convert(path, "collapsed", "--type", "cpu", "--count")
    return Totals(cpu=totals.collapsed_total(lines))


def gzipped_chunks(rig: Rig, options: Options) -> Iterator[Result]:
    gate, (server, url) = rig.gateway("gzip", durable=False), rig.go_server()
    ours, theirs = Load(TYPICAL_CHUNKS, 8, 25, "gzip"), Load(TYPICAL_CHUNKS, 8, 5, "gzip")

    def go_ms() -> float:
        turn = rig.turn(server, lambda: theirs.send(url), theirs.sum_of(counts_of))
        return turn.cpu_s * 1000 / (theirs.jvms * theirs.chunks)

    cpu = interleaved(options.turns, {"profgate": lambda: our_chunk_ms(rig, gate, ours), "Go server": go_ms})
    figures = {"CPU ms a chunk": cpu, "peak MB": peaks_mb({"profgate": gate, "Go server": server})}
    value = ratio(cpu, "Go server", "profgate")
    yield Result("Chunks, gzip in and out", "Go server / profgate", value, figures, at_least=5)


def spans_with(rig: Rig, options: Options, compression: str) -> Result:
    gate, (collector, url) = (
        rig.gateway(compression, correlates=True, durable=False),
        rig.collector(compression),
    )
    load = Load(AGENT_CHUNKS, 4, 2, compression, spans=10_240)

    def theirs() -> float:
        return rig.turn(collector, lambda: load.send(rig.sink_url, url), Totals(spans=load.all_spans)).cpu_s

    contestants = {
        "profgate": lambda: rig.our_turn(gate, load).cpu_s * 1e6 / load.all_spans,
        "Collector": lambda: theirs() * 1e6 / load.all_spans,
    }
    cpu = interleaved(options.turns, contestants)
    figures = {"CPU µs a span": cpu, "peak MB": peaks_mb({"profgate": gate, "Collector": collector})}
    if (
        not gate.metric("profgate_correlate_spans", outcome="no_samples")
        > 0.9 * load.all_spans * options.turns
    ):
        raise RuntimeError("the spans were not held for their chunks")
    work = "Spans, uncompressed" if compression == "none" else f"Spans, {compression} in and out"
    return Result(work, "Collector / profgate", ratio(cpu, "Collector", "profgate"), figures, at_least=4)


def spans(rig: Rig, options: Options) -> Iterator[Result]:
    yield spans_with(rig, options, "none")
    yield spans_with(rig, options, "gzip")


@dataclasses.dataclass
class Use:
    cores: float
    peak_mb: float
    idle_mb: float
    reply_ms: dict[str, float]
    sent_mb_a_second: float


def use_by_fleet(rig: Rig, load: Load, compression: str) -> Use:
    """The core's share is of the time in which each JVM sent its chunks."""
    gate = rig.gateway(compression, correlates=load.spans > 0)
    idle_mb, seconds = gate.rss_bytes / MB, load.chunks * load.interval_s
    turn = rig.our_turn(gate, load)
    use = Use(
        turn.cpu_s / seconds,
        gate.peak_rss_bytes / MB,
        idle_mb,
        turn.report["chunks"]["reply_ms"],
        turn.arrived["bytes"] / MB / seconds,
    )
    gate.close()
    return use


def use_by_plain_fleet(rig: Rig, jvms: int, seconds: int) -> Use:
    return use_by_fleet(
        rig, Load(TYPICAL_CHUNKS, jvms, max(seconds // INTERVAL_S, 1), "gzip", INTERVAL_S), "zstd"
    )


def fleet(rig: Rig, options: Options) -> Iterator[Result]:
    work = "5,000 JVMs"
    try:
        use = use_by_plain_fleet(rig, 5000, options.seconds // 2)
    except Refused as refusal:
        yield Result(work, "requests refused", refusal.requests, at_most=0)
        return
    yield Result(work, "requests refused", 0, at_most=0)
    yield Result(work, "cores", use.cores, dataclasses.asdict(use) | {"zlib ms": zlib_ms()}, at_most=1)
    yield Result(work, "peak MB", use.peak_mb, at_most=256)
    yield Result(work, "p99 reply, ms", use.reply_ms["p99"], at_most=50)


def senders(rig: Rig, options: Options) -> Iterator[Result]:
    many, few = (use_by_plain_fleet(rig, jvms, options.seconds // 3) for jvms in (3000, 300))
    figures = {"3,000": dataclasses.asdict(many), "300": dataclasses.asdict(few)}
    yield Result("3,000 JVMs / 300", "CPU time", many.cores / few.cores, figures, at_most=12)
    growth = (many.peak_mb - many.idle_mb) / (few.peak_mb - few.idle_mb)
    yield Result("3,000 JVMs / 300", "memory above idle", growth, at_most=12)


def correlated_fleet(rig: Rig, options: Options) -> Iterator[Result]:
    load = Load(
        AGENT_CHUNKS, 1000, max(options.seconds // INTERVAL_S, 1), "gzip", INTERVAL_S, 50 * INTERVAL_S
    )
    use = use_by_fleet(rig, load, "gzip")
    yield Result("1,000 JVMs with spans", "cores", use.cores, dataclasses.asdict(use), at_most=1)
    yield Result("1,000 JVMs with spans", "peak MB", use.peak_mb, at_most=1000)


def held_spans(rig: Rig, options: Options) -> Iterator[Result]:
    growth_mb = {}

    def cpu_ms(held: int) -> float:
        gate = rig.gateway("none", correlates=True)
        idle = gate.rss_bytes
        turn = rig.our_turn(gate, Load(AGENT_CHUNKS, 1, 1, "none", spans=held))
        growth_mb[f"{held:,}"] = (gate.peak_rss_bytes - idle) / MB
        gate.close()
        return turn.cpu_s * 1000

    cpu = interleaved(options.turns, {f"{n:,}": functools.partial(cpu_ms, n) for n in (200_000, 20_000)})
    work = "200,000 held spans / 20,000"
    yield Result(work, "CPU time", ratio(cpu, "200,000", "20,000"), {"CPU ms": cpu}, at_most=12)
    value = growth_mb["200,000"] / growth_mb["20,000"]
    yield Result(work, "memory above idle", value, {"MB": growth_mb}, at_most=12)


def workers(rig: Rig, options: Options) -> Iterator[Result]:
    def chunks_a_second(processes: int, each: int) -> float:
        chunks = 400 * each
        command: list[str | Path] = [BUILD / "workers_bench", str(each), str(chunks), *TYPICAL_CHUNKS]
        running = []
        for number in range(processes):
            with on_cores(*(CORES if processes == 1 else [CORES[-number]])):
                running.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        return sum(chunks / float(json.loads(run.communicate()[0])["seconds"]) for run in running)

    # Two processes share nothing, so they show what the machine allows.
    shapes = {"one": (1, 1), "two": (1, 2), "two processes": (2, 1)}
    rates = interleaved(
        options.turns, {name: functools.partial(chunks_a_second, *shape) for name, shape in shapes.items()}
    )
    figures = {"chunks a second": rates}
    yield Result("Two workers / one", "chunks a second", ratio(rates, "two", "one"), figures, at_least=1.8)
    yield Result("Two processes / one", "chunks a second", ratio(rates, "two processes", "one"))


def options_cost(rig: Rig, options: Options) -> Iterator[Result]:
    gates = {
        "zstd": rig.gateway("zstd"),
        "gzip": rig.gateway("gzip"),
        "zstd, storage none": rig.gateway("zstd", durable=False),
    }
    load = Load(TYPICAL_CHUNKS, 32, 4, "gzip")
    runs = {name: functools.partial(our_chunk_ms, rig, gate, load) for name, gate in gates.items()}
    for name, cpu in interleaved(options.turns, runs).items():
        yield Result(f"Chunks, gzip in; out {name}", "CPU ms a chunk", cpu["median"], {"range": cpu})


def durability_with(rig: Rig, options: Options, work: str, load: Load) -> Result:
    def chunks_a_second(gate: Gateway) -> float:
        return load.jvms * load.chunks / rig.our_turn(gate, load).wall_s

    gates = {
        name: rig.gateway("zstd", correlates=load.spans > 0, durable=durable)
        for name, durable in (("default", True), ("none", False))
    }
    rates = interleaved(options.turns, {n: functools.partial(chunks_a_second, g) for n, g in gates.items()})
    value, figures = ratio(rates, "default", "none"), {"chunks a second": rates}
    return Result(f"Default queue / storage none: {work}", "chunks a second", value, figures, at_least=0.8)


def durability(rig: Rig, options: Options) -> Iterator[Result]:
    """By the clock, so that waiting for the disk counts."""
    yield durability_with(rig, options, "chunks", Load(TYPICAL_CHUNKS, 32, 20, "gzip"))
    yield durability_with(
        rig, options, "with spans, correlate", Load(AGENT_CHUNKS, 32, 10, "gzip", spans=500)
    )


def start(rig: Rig, options: Options) -> Iterator[Result]:
    idle_mb = []

    def start_ms() -> float:
        gate, started = rig.gateway("gzip", correlates=True, wait=False), time.monotonic()
        while gate.running and not net.is_listening(gate.metrics_address):
            time.sleep(0.0005)
        gate.metrics_page()
        elapsed = time.monotonic() - started
        idle_mb.append(gate.rss_bytes / MB)
        gate.close()
        return elapsed * 1000

    times = interleaved(options.turns, {"range": start_ms})
    yield Result("Start", "ms to the first answer", times["range"]["median"], times)
    yield Result("Idle", "MB", max(idle_mb))


ROWS = [
    plain_chunks,
    gzipped_chunks,
    spans,
    fleet,
    senders,
    correlated_fleet,
    held_spans,
    workers,
    options_cost,
    durability,
    start,
]


def describe(figure: Any) -> str:
    if not isinstance(figure, dict):
        return f"{figure:.3g}"
    if "median" in figure:
        return f"{figure['median']:.4g} ±{(figure['most'] - figure['least']) / 2 / figure['median']:.0%}"
    return ", ".join(f"{name} {describe(value)}" for name, value in figure.items())


def main() -> None:
    names = [row.__name__ for row in ROWS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument(
        "--seconds", type=int, default=60, help="of the fleet with spans; the others take less"
    )
    parser.add_argument("--json", type=Path, default=BUILD / "bench/gateway.json")
    parser.add_argument("rows", nargs="*", help=f"some of {', '.join(names)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(names):
        parser.error(f"there is no row named {unknown.pop()}")
    chunks, results = [path.name for path in TYPICAL_CHUNKS], []
    print(f"Typical chunks: {', '.join(chunks)}. Figures are medians, with half their range.\n")
    print("| Work | Measure | Result | Target | From |\n" + "| --- " * 5 + "|")
    for row in (row for row in ROWS if row.__name__ in (arguments.rows or names)):
        # Beside the binary, since /tmp may be in memory.
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch, Rig(Path(scratch)) as rig:
            for result in row(rig, Options(arguments.turns, arguments.seconds)):
                figures = "; ".join(f"{name}: {describe(each)}" for name, each in result.figures.items())
                cells = [result.work, result.measure, f"{result.value:.3g}", result.verdict, figures]
                print(f"| {' | '.join(cells)} |", flush=True)
                results.append(dataclasses.asdict(result))
    arguments.json.parent.mkdir(exist_ok=True)
    arguments.json.write_text(json.dumps({"chunks": chunks, "results": results}, indent=1))


if __name__ == "__main__":
    main()
