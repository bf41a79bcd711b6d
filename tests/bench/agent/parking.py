"""What following virtual threads costs beside async-profiler alone, and beside a parked crowd.

Two JVMs run at once, each on a core of its own, and change cores every second. So the machine's drift
touches both alike.
"""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import contenders
from contenders import Contender
from sink import Sink

from support import paths
from support.process import environment

# About 8 µs, so that one core parks over 100,000 times a second.
STEPS = 4500
WARM_UP_S = 12
CROWDS = (1000, 100_000)


class Jvm:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def move_to(self, core: int) -> None:
        for task in Path(f"/proc/{self._process.pid}/task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(task.name), {core})

    def read(self) -> tuple[int, int, float]:
        """Its parks, the CPU nanoseconds of the agent's threads, and those of the whole JVM."""
        assert self._process.stdin and self._process.stdout
        print(file=self._process.stdin, flush=True)
        answers = (line for line in self._process.stdout if line[0].isdigit())
        parks, agent_ns = map(int, next(answers).split())
        user, system = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return parks, agent_ns, (int(user) + int(system)) * 1e9 / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def started(folder: Path, classes: Path, contender: Contender, jdk: int, *arguments: int) -> Iterator[Jvm]:
    (folder / "temp").mkdir(exist_ok=True)
    _, *options = contender.command(classes, folder / "temp")
    command: list[str | Path] = [paths.jdk(jdk) / "bin/java", "-XX:ActiveProcessorCount=1", *options]
    command += ["-Xlog:disable", "bench.Parking", *map(str, arguments)]
    with (
        (folder / "jvms.log").open("a") as log,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=folder,
            env=environment(),
            text=True,
        ) as process,
    ):
        try:
            yield Jvm(process)
        finally:
            process.kill()


def run_side_by_side(jvms: list[Jvm], seconds: int) -> None:
    cores = sorted(os.sched_getaffinity(0))[:2]
    for second in range(seconds):
        for place, jvm in enumerate(jvms):
            jvm.move_to(cores[(place + second) % 2])
        time.sleep(1)


def measure(jvms: list[Jvm], warm_up: int, seconds: int) -> list[list[float]]:
    run_side_by_side(jvms, warm_up)
    before = [jvm.read() for jvm in jvms]
    run_side_by_side(jvms, seconds)
    return [[now - then for now, then in zip(jvm.read(), earlier)] for jvm, earlier in zip(jvms, before)]


def run(folder: Path, classes: Path, seconds: int) -> None:
    with Sink() as sink:
        flags = [f"-javaagent:{paths.agent_jar()}", f"-Dprofgate.endpoint={sink.url}"]
        ours, alone = Contender("profgate", options=flags), contenders.async_profiler("alone", folder)
        for jdk in (21, 25):
            with (
                started(folder, classes, ours, jdk, STEPS, 0) as one,
                started(folder, classes, alone, jdk, STEPS, 0) as other,
            ):
                (parks, agent_ns, cpu_ns), (base_parks, _, base_ns) = measure(
                    [one, other], WARM_UP_S, seconds
                )
            change = cpu_ns / parks / (base_ns / base_parks) - 1
            print(f"JDK {jdk}, {parks / seconds:,.0f} parks a second: {change:+.1%} CPU a park,", end=" ")
            print(f"of which the agent's threads {agent_ns / cpu_ns:.1%}", flush=True)
        with contextlib.ExitStack() as stack:
            jvms = [stack.enter_context(started(folder, classes, ours, 25, 0, crowd)) for crowd in CROWDS]
            for crowd, (_, agent_ns, _) in zip(CROWDS, measure(jvms, WARM_UP_S, seconds)):
                share = agent_ns / seconds / 1e9
                print(f"{crowd:,} parked threads: the agent's threads use {share:.2%} of a core")
        sink.shutdown()
