"""What `live` adds to the agent's default events, between two of its listings."""

import contextlib
from pathlib import Path

import throughput
import turns

WARM_UP_ROUNDS = 16
USUAL, WITH_LIVE = "profgate", "profgate, with live"

# A frozen JVM's clock runs on. So periods are this many times as long, and rates as many times lower.
JVMS = 4
PERIOD_S = 10 * JVMS
ALLOC_MAX_RATE = str(round(100 / JVMS))


def maker(name: str, events: str) -> turns.Maker:
    return lambda url, _: throughput.aged_profgate(
        name, url, PERIOD_S, events=events, alloc_max_rate=ALLOC_MAX_RATE
    )


def run(folder: Path, classes: Path, seconds: float) -> None:
    makers = [
        *turns.BASELINES,
        maker(USUAL, "cpu,wall,alloc,lock"),
        maker(WITH_LIVE, "cpu,wall,alloc,lock,live"),
    ]
    with contextlib.ExitStack() as stack:
        jvms = turns.start(makers, folder, classes, stack)
        turns.warm_up(jvms, WARM_UP_ROUNDS)
        taken = turns.measure(jvms, seconds)
        print()
        for title, figure in ("Throughput", turns.rate), ("CPU time a request", turns.cpu_per_request):
            print(
                f"{title} with `live` against without: {turns.change(figure, taken[WITH_LIVE], taken[USUAL])}"
            )
        for jvm in jvms[len(turns.BASELINES) :]:
            throughput.report_alloc_intervals(jvm, 0)
