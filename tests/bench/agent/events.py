"""What each event costs on its own, from async-profiler with no agent around it."""

import contextlib
from pathlib import Path

import contenders
import turns

WARM_UP_ROUNDS = 16
VARIANTS = {
    **contenders.EVENTS,
    "cpu, by ctimer": "event=ctimer,interval=10ms",
    "alloc, every 2 MB": "alloc=2m",
}


def maker(name: str, events: str) -> turns.Maker:
    return lambda _, folder: contenders.async_profiler(name, folder, events)


def run(folder: Path, classes: Path, seconds: float) -> None:
    with contextlib.ExitStack() as stack:
        makers = [*turns.BASELINES, *(maker(*variant) for variant in VARIANTS.items())]
        jvms = turns.start(makers, folder, classes, stack)
        turns.warm_up(jvms, WARM_UP_ROUNDS)
        turns.measure(jvms, seconds)
