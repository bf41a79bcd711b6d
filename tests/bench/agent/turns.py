"""JVMs that take short turns at all the cores.

One runs at a time and the rest are frozen, so a profiler pays for all its own threads and for no one
else's. A machine's speed drifts, but hardly within a round, so each turn is set against its round's baseline.
"""

import contextlib
import dataclasses
import itertools
import operator
import os
import random
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from contenders import NO_AGENT, Contender
from loaded_jvm import THREAD_KINDS, LoadedJvm
from sink import Sink

TURN_S = 0.25
WORKERS = len(os.sched_getaffinity(0))
WARM_UP_REQUESTS = 15_000
WARM_UP_LIMIT_S = 900
SETTLING_ROUNDS = 5

# Each is made from its sink's URL and the run's folder.
Maker = Callable[[str, Path], Contender]
# Two starts of one JVM differ by chance. These show by how much, and their sum is the baseline.
BASELINES: list[Maker] = [lambda *_: Contender(NO_AGENT), lambda *_: Contender(f"{NO_AGENT}, again")]


@dataclasses.dataclass
class Turn:
    requests: int
    seconds: float
    cpu_seconds: float

    def __add__(self, other: "Turn") -> "Turn":
        return Turn(*map(operator.add, dataclasses.astuple(self), dataclasses.astuple(other)))


def take_turn(jvm: LoadedJvm) -> Turn:
    requests, cpu_seconds, start = jvm.requests, jvm.cpu_seconds, time.perf_counter()
    jvm.thaw()
    time.sleep(TURN_S)
    jvm.freeze()
    return Turn(jvm.requests - requests, time.perf_counter() - start, jvm.cpu_seconds - cpu_seconds)


def start(makers: list[Maker], folder: Path, classes: Path, stack: contextlib.ExitStack) -> list[LoadedJvm]:
    jvms = []
    for make in makers:
        sink = stack.enter_context(Sink())
        stack.callback(sink.shutdown)
        jvms.append(LoadedJvm(folder, classes, make(sink.url, folder), sink, WORKERS))
        stack.callback(jvms[-1].kill)
        jvms[-1].freeze()
    return jvms


def warm_up(jvms: list[LoadedJvm], least_rounds: int) -> None:
    """Until the workload is compiled, and each profiler has been through its whole cycle."""
    deadline = time.monotonic() + WARM_UP_LIMIT_S
    for done in itertools.count():
        cold = [jvm for jvm in jvms if jvm.requests < WARM_UP_REQUESTS or not jvm.has_recorded()]
        if done >= least_rounds and not cold:
            break
        if cold and time.monotonic() > deadline:
            raise TimeoutError(f"{cold[0].contender.name} never got warm:\n{cold[0].log[-4000:]}")
        for jvm in jvms:
            take_turn(jvm)
    for jvm in jvms:
        jvm.end_warm_up()
    for jvm in jvms * SETTLING_ROUNDS:
        take_turn(jvm)


def take_rounds(jvms: list[LoadedJvm], seconds: float) -> dict[str, list[Turn]]:
    turns: dict[str, list[Turn]] = {jvm.contender.name: [] for jvm in jvms}
    chance, end = random.Random(1), time.monotonic() + seconds
    while time.monotonic() < end:
        for jvm in chance.sample(jvms, len(jvms)):
            turns[jvm.contender.name].append(take_turn(jvm))
    return turns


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


def measure(jvms: list[LoadedJvm], seconds: float) -> dict[str, list[Turn]]:
    """Prints a row for each JVM. The first two must be the baselines."""
    before = [(jvm.latencies(), jvm.cpu_seconds_by_kind(), len(jvm.sink.uploads)) for jvm in jvms]
    turns = take_rounds(jvms, seconds)
    pairs = zip(*(turns[jvm.contender.name] for jvm in jvms[: len(BASELINES)]))
    baseline = [one + other for one, other in pairs]
    spread = statistics.stdev(rate([turn]) for turn in baseline) / rate(baseline)
    print(f"{len(baseline)} rounds on {WORKERS} cores. The baseline's rounds vary by {spread:.1%}.\n")
    titles = [
        *("JVM", "Requests/s", "Change", "p50 µs", "p99 µs", "p99.9 µs", "Uploads"),
        *("CPU µs a request", "Change", *THREAD_KINDS),
    ]
    print("|", " | ".join(titles), "|\n" + "| --- " * len(titles) + "|")
    for jvm, (earlier, cpu_before, uploads) in zip(jvms, before):
        own, cpu = turns[jvm.contender.name], jvm.cpu_seconds_by_kind()
        latencies = [now - then for now, then in zip(jvm.latencies(), earlier)]
        requests = sum(turn.requests for turn in own)
        cells = [
            *(jvm.contender.name, f"{rate(own):,.0f}", change(rate, own, baseline)),
            *(percentile(latencies, share) for share in (0.5, 0.99, 0.999)),
            len(jvm.sink.uploads) - uploads,
            *(f"{cpu_per_request(own) * 1e6:.1f}", change(cpu_per_request, own, baseline)),
            *(f"{(cpu[kind] - cpu_before[kind]) / requests * 1e6:.1f}" for kind in THREAD_KINDS),
        ]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    return turns
