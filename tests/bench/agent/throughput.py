"""Throughput, CPU time, latency and memory, from JVMs that take short turns at all the cores.

One runs at a time and the rest are frozen, so a profiler pays for all its own threads and for no one
else's. A machine's speed drifts, but hardly within a round, so each turn is set against its round's baseline.
"""

import contextlib
import dataclasses
import itertools
import os
import random
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import contenders
from contenders import NO_AGENT, Contender
from loaded_jvm import LoadedJvm
from sink import Sink

TURN_S = 0.2
WARM_UP_REQUESTS = 15_000
WARM_UP_TURNS = 5
WARM_UP_UPLOADS = 3
WORKERS = len(os.sched_getaffinity(0))

# A frozen JVM's timers run on. Periods this many times as long hold the usual amount of running time.
JVMS = 7
CONTENDERS: list[Callable[[str], Contender]] = [
    lambda url: Contender(NO_AGENT),
    lambda url: Contender(f"{NO_AGENT}, again"),
    lambda url: contenders.profgate("profgate", url, 10 * JVMS),
    lambda url: contenders.pyroscope(url, 10 * JVMS),
    lambda url: contenders.profgate("profgate, wall only", url, 10 * JVMS, events="wall"),
    lambda url: contenders.inferred_spans(5 * JVMS),
    lambda url: contenders.profgate("profgate, jfr engine", url, 10 * JVMS, engine="jfr"),
]
PAIRS = [("profgate", "pyroscope-java"), ("profgate, wall only", "inferred-spans")]


@dataclasses.dataclass
class Turn:
    requests: int
    seconds: float
    cpu_seconds: float


def take_turn(jvm: LoadedJvm) -> Turn:
    requests, cpu_seconds, start = jvm.requests, jvm.cpu_seconds, time.perf_counter()
    jvm.thaw()
    time.sleep(TURN_S)
    jvm.freeze()
    return Turn(jvm.requests - requests, time.perf_counter() - start, jvm.cpu_seconds - cpu_seconds)


def warm_up(jvm: LoadedJvm) -> bool:
    """Gives it some turns. Warm means idle compilers, and enough cuts to have compiled their code."""
    before = jvm.compiler_seconds
    used = sum(take_turn(jvm).cpu_seconds for _ in range(WARM_UP_TURNS))
    compiled = abs(jvm.compiler_seconds - before) < used / 100
    return compiled and jvm.requests >= WARM_UP_REQUESTS and jvm.has_recorded(WARM_UP_UPLOADS)


def start_warm(folder: Path, classes: Path, stack: contextlib.ExitStack) -> list[LoadedJvm]:
    jvms = []
    for make in CONTENDERS:
        sink = stack.enter_context(Sink())
        stack.callback(sink.shutdown)
        jvms.append(LoadedJvm(folder, classes, make(sink.url), sink, WORKERS))
        stack.callback(jvms[-1].kill)
        jvms[-1].freeze()
    deadline = time.monotonic() + 900
    cold = jvms
    while cold := [jvm for jvm in cold if not warm_up(jvm)]:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{cold[0].contender.name} never got warm:\n{cold[0].log[-4000:]}")
    return jvms


def rate(turns: Sequence[Turn]) -> float:
    return sum(turn.requests for turn in turns) / sum(turn.seconds for turn in turns)


def cpu_per_request(turns: Sequence[Turn]) -> float:
    return sum(turn.cpu_seconds for turn in turns) / sum(turn.requests for turn in turns)


def change(figure: Callable[[Sequence[Turn]], float], turns: list[Turn], baseline: list[Turn]) -> str:
    """The change in percent, with a 95% interval from resampling whole rounds.

    It compares totals, because a median would hide the rare turn with a cut in it.
    """

    def percent(rounds: Sequence[tuple[Turn, Turn]]) -> float:
        own, base = zip(*rounds)
        return 100 * (figure(own) / figure(base) - 1)

    rounds, chance = list(zip(turns, baseline)), random.Random(1)
    resampled = [percent(chance.choices(rounds, k=len(rounds))) for _ in range(1000)]
    low, *_, high = statistics.quantiles(resampled, n=40)
    return f"{percent(rounds):+.1f}% ± {(high - low) / 2:.1f}"


def percentile(counts: Sequence[int], share: float) -> int:
    wanted = share * sum(counts)
    return next(micros for micros, below in enumerate(itertools.accumulate(counts)) if below >= wanted)


def take_rounds(jvms: list[LoadedJvm], seconds: float) -> dict[str, list[Turn]]:
    turns: dict[str, list[Turn]] = {jvm.contender.name: [] for jvm in jvms}
    chance, end = random.Random(1), time.monotonic() + seconds
    while time.monotonic() < end:
        for jvm in chance.sample(jvms, len(jvms)):
            turns[jvm.contender.name].append(take_turn(jvm))
    return turns


def report_speed(jvms: list[LoadedJvm], seconds: float) -> None:
    before = [(jvm.latencies(), len(jvm.sink.uploads)) for jvm in jvms]
    turns = take_rounds(jvms, seconds)
    baseline = turns[NO_AGENT]
    spread = statistics.stdev(rate([turn]) for turn in baseline) / rate(baseline)
    print(f"{len(baseline)} rounds on {WORKERS} cores. The baseline's turns vary by {spread:.1%}.\n")
    print("| JVM | Requests/s | Change | CPU µs a request | Change | p50 µs | p99 µs | p99.9 µs | Uploads |")
    print("| --- " * 9 + "|")
    for jvm, (earlier, uploads) in zip(jvms, before):
        own = turns[jvm.contender.name]
        latencies = [now - then for now, then in zip(jvm.latencies(), earlier)]
        cells = [
            *(jvm.contender.name, f"{rate(own):,.0f}", change(rate, own, baseline)),
            *(f"{cpu_per_request(own) * 1e6:.1f}", change(cpu_per_request, own, baseline)),
            *(percentile(latencies, share) for share in (0.5, 0.99, 0.999)),
            len(jvm.sink.uploads) - uploads,
        ]
        print("|", " | ".join(map(str, cells)), "|")
    print()
    for ours, peer in PAIRS:
        print(f"Throughput of {ours} against {peer}: {change(rate, turns[ours], turns[peer])}", flush=True)


def report_memory(jvms: list[LoadedJvm]) -> None:
    sizes = []
    for jvm in jvms:
        resident = jvm.rss_bytes
        jvm.thaw()
        sizes.append((resident, jvm.live_heap_bytes()))
        jvm.freeze()
    print("\n| JVM | Added outside the heap, MB | Added live heap, MB |\n| --- | --- | --- |")
    for jvm, own in zip(jvms[1:], sizes[1:]):
        resident, heap = ((size - base) / 2**20 for size, base in zip(own, sizes[0]))
        print(f"| {jvm.contender.name} | {resident:.0f} | {heap:.1f} |")


def run(folder: Path, classes: Path, seconds: float) -> None:
    with contextlib.ExitStack() as stack:
        jvms = start_warm(folder, classes, stack)
        report_speed(jvms, seconds)
        report_memory(jvms)
