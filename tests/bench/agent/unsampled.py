"""The share of time in which a profiler takes no samples, from the gaps between one thread's wall samples.

Freezing would make gaps of its own, so these JVMs run side by side, each under a light load.
"""

import contextlib
import itertools
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import contenders
from contenders import Contender
from loaded_jvm import LoadedJvm
from sink import Sink

from support.process import environment

INTERVAL_S = 0.02
PAUSE_US = 2000

# Batches would hide when a sleeping thread was sampled. The extension never batches.
CONTENDERS: list[Callable[[str], Contender]] = [
    lambda url: contenders.profgate("profgate", url, profiler_args="nobatch"),
    lambda url: contenders.profgate("profgate, 1 s chunks", url, 1, profiler_args="nobatch"),
    lambda url: contenders.pyroscope(url, wall="wall=20ms,nobatch"),
    lambda url: contenders.inferred_spans(keep_recordings=True),
]


def probe_samples(jvm: LoadedJvm, classes: Path, since: float) -> list[tuple[float, int]]:
    """Each sample's time, and the number of its recording."""
    files = sorted(jvm.temp.glob("profiler/*.jfr"))
    for number, recording in enumerate(jvm.sink.recordings()):
        files.append(jvm.folder / f"{number}.jfr")
        files[-1].write_bytes(recording)
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", classes, "bench.ProbeSamples", *files]
    lines = map(bytes.split, subprocess.check_output(command, env=environment()).splitlines())
    return sorted((float(at), int(number)) for number, at in lines if float(at) >= since)


def report(name: str, samples: list[tuple[float, int]]) -> None:
    pairs = list(itertools.pairwise(samples))
    at_cuts = [after - before - INTERVAL_S for (before, one), (after, other) in pairs if one != other]
    if not at_cuts:
        raise ValueError(f"{name} gave no two recordings with samples; run for longer")
    seconds = samples[-1][0] - samples[0][0]
    missing = 1 - len(pairs) * INTERVAL_S / seconds
    # By the recordings' length, since the first and the last are cut off by the run.
    cut_times = [after for (_, one), (after, other) in pairs if one != other]
    period = (cut_times[-1] - cut_times[0]) / (len(cut_times) - 1) if len(cut_times) > 1 else seconds
    gap = statistics.mean(at_cuts)
    print(f"| {name} | {missing:.2%} | {len(at_cuts)} | {gap * 1000:.0f} | {gap / period:.2%} |")


def run(folder: Path, classes: Path, seconds: float) -> None:
    with contextlib.ExitStack() as stack:
        jvms = []
        for make in CONTENDERS:
            sink = stack.enter_context(Sink())
            stack.callback(sink.shutdown)
            jvms.append(LoadedJvm(folder, classes, make(sink.url), sink, 1, PAUSE_US))
            stack.callback(jvms[-1].kill)
        for jvm in jvms:
            jvm.wait_for(lambda jvm=jvm: jvm.requests > 1500 and jvm.has_recorded(), "its warm-up", 300)
        since = time.time()
        time.sleep(seconds)
    print("| Profiler | Samples missing in all | Cuts | Gap at a cut, ms | Time in those gaps |")
    print("| --- " * 5 + "|")
    for jvm in jvms:
        report(jvm.contender.name, probe_samples(jvm, classes, since))
