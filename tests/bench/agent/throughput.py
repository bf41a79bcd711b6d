"""Throughput, CPU time, latency and memory of the agent, its sampler alone, and its peers."""

import contextlib
import dataclasses
import re
from pathlib import Path

import contenders
import turns
from contenders import Contender
from loaded_jvm import LoadedJvm

WARM_UP_ROUNDS = 26

# A frozen JVM's clock runs on. So periods are this many times as long, and rates as many times lower.
JVMS = 9
PERIOD_S = 10 * JVMS
ALLOC_MAX_RATE = str(round(100 / JVMS))
# A JVM compiles the code that labels chunks once, in its first minutes. These fit them into the warm-up.
AGEING = {"upload.interval": "1s", "cpu.interval": "1ms"}


def aged_profgate(name: str, url: str, period_s: int = PERIOD_S, **settings: str) -> Contender:
    contender = contenders.profgate(name, url, None, **settings)
    return dataclasses.replace(
        contender, warm_up_settings=AGEING, settings={"upload.interval": f"{period_s}s"}
    )


CONTENDERS: list[turns.Maker] = [
    *turns.BASELINES,
    lambda url, _: aged_profgate("profgate", url, alloc_max_rate=ALLOC_MAX_RATE),
    lambda url, _: aged_profgate("profgate, alloc.interval=512k", url, alloc_interval="512k"),
    lambda url, _: contenders.pyroscope(url, PERIOD_S),
    lambda _, folder: contenders.async_profiler("async-profiler alone", folder),
    lambda url, _: aged_profgate("profgate, wall only", url, events="wall"),
    lambda *_: contenders.inferred_spans(PERIOD_S // 2),
    lambda url, _: aged_profgate("profgate, jfr engine", url, engine="jfr"),
]
PAIRS = [
    ("profgate", "pyroscope-java"),
    ("profgate, alloc.interval=512k", "pyroscope-java"),
    ("profgate, alloc.interval=512k", "async-profiler alone"),
    ("profgate, wall only", "inferred-spans"),
]


def report_alloc_intervals(jvm: LoadedJvm, first_upload: int) -> None:
    """The default follows the allocation rate, so the chunks must tell what was measured."""
    chunks = jvm.sink.recordings()[first_upload:]
    # A jdk.ActiveSetting ends in its name and its value, each after a kind and a length.
    stated = [value for chunk in chunks for value in re.findall(rb"\x03\x05alloc\x03.(\d+)", chunk)]
    print(f"Allocation intervals of {jvm.contender.name}, kB: {[int(value) // 1024 for value in stated]}")


def report_memory(jvms: list[LoadedJvm]) -> None:
    sizes = [(jvm.rss_bytes, jvm.live_heap_bytes()) for jvm in jvms]
    print("\n| JVM | Added outside the heap, MB | Added live heap, MB |\n| --- | --- | --- |")
    for jvm, own in zip(jvms[1:], sizes[1:]):
        resident, heap = ((size - base) / 2**20 for size, base in zip(own, sizes[0]))
        print(f"| {jvm.contender.name} | {resident:.0f} | {heap:.1f} |")


def run(folder: Path, classes: Path, seconds: float) -> None:
    assert len(CONTENDERS) == JVMS
    with contextlib.ExitStack() as stack:
        jvms = turns.start(CONTENDERS, folder, classes, stack)
        turns.warm_up(jvms, WARM_UP_ROUNDS)
        by_default = jvms[len(turns.BASELINES)]
        uploads = len(by_default.sink.uploads)
        taken = turns.measure(jvms, seconds)
        print()
        for ours, peer in PAIRS:
            change = turns.change(turns.rate, taken[ours], taken[peer])
            print(f"Throughput of {ours} against {peer}: {change}")
        report_alloc_intervals(by_default, uploads)
        report_memory(jvms)
