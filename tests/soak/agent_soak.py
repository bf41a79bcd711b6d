"""The agent's soak: one JVM for each engine, 1 s chunks, and a gateway that keeps failing.

A third JVM has no agent and leaks on purpose. The run fails unless it is caught on every measure.
"""

import argparse
import contextlib
import dataclasses
import itertools
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from support import agent_jvm, net, paths
from support.backends import HttpBackend
from support.gateway import Gateway, build_config
from support.process import Process, environment

Reading = dict[str, float]

KB = 1024
MB = 1024 * KB
CONTROL = "leaking control"
WARM_UP_S = 240
PHASE_S = 20
READING_S = 5
LEAST_CHUNKS = 1000


@dataclasses.dataclass(frozen=True)
class Measure:
    """How far the floor and the peak of the readings may rise, from the first third to the last."""

    key: str
    title: str
    unit: int
    floor_rise: float
    peak_rise: float
    floor: Callable[[list[float]], float] = min


def lower_quartile(counts: list[float]) -> float:
    """The floor of a count. Its minimum is chance: a restart closes each thread's descriptor for a moment."""
    return sorted(counts)[len(counts) // 4]


# A third outlasts async-profiler's five minutes on one file, so each holds the whole of that sawtooth.
MEASURES = [
    Measure("heap", "heap after GC, kB", KB, 512 * KB, 1 * MB),
    Measure("nmt", "native memory by NMT, kB", KB, 2 * MB, 6 * MB),
    Measure("rss", "resident memory, kB", KB, 5 * MB, 8 * MB),
    Measure("threads", "threads", 1, 1, 4, lower_quartile),
    Measure("descriptors", "file descriptors", 1, 1, 4, lower_quartile),
    Measure("disk", "disk, kB", KB, 1 * MB, 8 * MB),
]


class SoakJvm(Process):
    def __init__(self, folder: Path, java: str | Path, class_path: str, options: list[str]) -> None:
        self.temp = folder / "temp"
        self.temp.mkdir(parents=True)
        self.readings: list[Reading] = []
        # With a touched heap and no optimising compiler, what moves the resident size is the agent.
        steady = ["-Xms96m", "-Xmx96m", "-XX:+AlwaysPreTouch", "-XX:TieredStopAtLevel=1"]
        exact = ["-XX:+UseG1GC", "-XX:MarkSweepDeadRatio=0", "-XX:NativeMemoryTracking=summary"]
        command = [java, *steady, *exact, f"-Djava.io.tmpdir={self.temp}", *options, "-cp", class_path]
        super().__init__("jvm", [*command, "AgentSoak"], folder)

    def read(self, seconds: float) -> None:
        if not self.running:
            raise ChildProcessError(f"the JVM in {self.folder} ended:\n{self.log[-4000:]}")
        descriptors = list(Path(f"/proc/{self.pid}/fd").iterdir())
        reading = json.loads((self.folder / "reading.json").read_text()) | {
            "seconds": seconds,
            "rss": self.rss_bytes,
            "threads": len(os.listdir(f"/proc/{self.pid}/task")),
            "descriptors": len(descriptors),
            "disk": self._disk_bytes(descriptors),
        }
        self.readings.append(reading)
        with (self.folder / "readings.jsonl").open("a") as out:
            print(json.dumps(reading), file=out)

    def warm_readings(self) -> list[Reading]:
        warm_up = min(WARM_UP_S, self.readings[-1]["seconds"] / 4)
        return [reading for reading in self.readings if reading["seconds"] >= warm_up]

    def _disk_bytes(self, descriptors: list[Path]) -> int:
        """All under the temp folder, and each open file that no longer has a name."""
        named = [Path(folder, name) for folder, _, names in os.walk(self.temp) for name in names]
        sizes = {}
        for path in named + descriptors:
            with contextlib.suppress(FileNotFoundError):
                file = path.stat()
                if stat.S_ISREG(file.st_mode) and (path in named or file.st_nlink == 0):
                    sizes[file.st_dev, file.st_ino] = max(file.st_size, 4 * KB)
        return sum(sizes.values())


class FailingGateway:
    """The real gateway, but for refusals: a stand-in on its port gives those."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.address = net.free_address()

    def phases(self) -> Iterator[None]:
        """Yields once a second, for ever."""
        while True:
            yield from self._up_then_slow()
            yield from itertools.repeat(None, 2 * PHASE_S)  # Down.
            yield from self._refusing()

    def _up_then_slow(self) -> Iterator[None]:
        config = build_config(receivers={"jfr": {"endpoint": self.address}}, exporters={"debug": {}})
        gate = Gateway(self.folder, config)
        try:
            yield from itertools.repeat(None, 2 * PHASE_S)
            # Frozen, it still accepts connections. The first stall outlasts the upload's timeout.
            for stall in (12, 3, 3):
                gate.signal(signal.SIGSTOP)
                yield from itertools.repeat(None, stall)
                gate.signal(signal.SIGCONT)
                yield
        finally:
            gate.signal(signal.SIGCONT)
            gate.close()

    def _refusing(self) -> Iterator[None]:
        backend = HttpBackend(self.address)
        try:
            for status in (503, 429, 401, 413):
                backend.answer(status, headers={"Retry-After": 1})
                yield from itertools.repeat(None, PHASE_S // 2)
        finally:
            backend.stop()


def start_jvms(folder: Path, java: str | Path, address: str, stack: contextlib.ExitStack) -> list[SoakJvm]:
    # A copy, since a build during the run would replace the jar under the JVMs.
    jar = shutil.copy(paths.agent_jar(), folder)
    class_path = os.pathsep.join(map(str, [folder, jar, *map(paths.jar, agent_jvm.SDK_JARS)]))
    source = Path(__file__).with_name("agent") / "AgentSoak.java"
    compiler = ["javac", "--release", "11", "-Xlint:all,-try,-classfile", "-Werror", "-cp", class_path]
    subprocess.run([*compiler, "-d", folder, source], check=True, env=environment())

    # The queue is small, so that each outage fills it.
    common = {"endpoint": f"http://{address}", "upload_interval": "1s", "upload_queue_size": "128k"}
    options = {name: agent_jvm.as_properties(common | {"engine": name}) for name in agent_jvm.ENGINES}
    options[CONTROL] = ["-Dleak=true"]
    jvms = []
    for name, own in options.items():
        jvms.append(SoakJvm(folder / name, java, class_path, own))
        stack.callback(jvms[-1].kill)
    for jvm in jvms:
        jvm.wait_for((jvm.folder / "reading.json").exists, "its first reading", timeout=300)
    return jvms


def has_enough_chunks(jvm: SoakJvm) -> bool:
    counts = [reading["chunks.recorded"] for reading in jvm.warm_readings()]
    return jvm.folder.name == CONTROL or counts[-1] - counts[0] >= LEAST_CHUNKS


def soak(folder: Path, java: str | Path, seconds: float) -> list[SoakJvm]:
    gateway = FailingGateway(folder / "gateway")
    with contextlib.ExitStack() as stack:
        jvms = start_jvms(folder, java, gateway.address, stack)
        start = time.monotonic()
        for tick, _ in enumerate(stack.enter_context(contextlib.closing(gateway.phases()))):
            elapsed = time.monotonic() - start
            if tick % READING_S == 0:
                for jvm in jvms:
                    jvm.read(elapsed)
            # A busy machine cuts fewer than one chunk a second, and gets longer.
            if elapsed > seconds and (elapsed > 2 * seconds or all(map(has_enough_chunks, jvms))):
                break
            time.sleep(1)
        for jvm in jvms:
            jvm.stop()
    return jvms


def growing(readings: list[Reading]) -> list[Measure]:
    """Prints each measure's range early and late, and returns those that rose too far."""
    third = len(readings) // 3
    found = []
    for measure in MEASURES:
        early, late = ([r[measure.key] for r in part] for part in (readings[:third], readings[-third:]))
        floor_rise = measure.floor(late) - measure.floor(early)
        grew = floor_rise > measure.floor_rise or max(late) - max(early) > measure.peak_rise
        ranges = (f"{min(v) / measure.unit:,.0f} to {max(v) / measure.unit:,.0f}" for v in (early, late))
        print(f"  {measure.title:26}", *(f"{r:>20}" for r in ranges), " GROWS" if grew else " flat")
        found += [measure] * grew
    return found


def agent_faults(jvm: SoakJvm, readings: list[Reading]) -> list[str]:
    """A flat line proves nothing unless the agent was at work, and met the failures."""
    done = {key: value - readings[0][key] for key, value in readings[-1].items()}
    counted = ["requests", "chunks.recorded", "chunks.sent", "chunks.dropped", "uploads.failed"]
    print(" ", ", ".join(f"{key} {done[key]:,}" for key in counted))
    wanted = {
        f"fewer than {LEAST_CHUNKS} chunks were judged": has_enough_chunks(jvm),
        **{f"{key} stayed at 0": done[key] > 0 for key in counted},
        **{f"{key} is not 0": readings[-1][key] == 0 for key in ("errors", "activations.dropped")},
        "it left temp files": not any(jvm.temp.iterdir()),
    }
    return [fault for fault, holds in wanted.items() if not holds]


def judge(jvm: SoakJvm) -> list[str]:
    name = jvm.folder.name
    readings = jvm.warm_readings()
    print(f"{name:28} {'first third':>20} {'last third':>20}")
    grown = growing(readings)
    if name == CONTROL:
        faults = [f"its leak went unseen: {measure.title}" for measure in MEASURES if measure not in grown]
    else:
        faults = [f"growth: {measure.title}" for measure in grown] + agent_faults(jvm, readings)
    return [f"{name}: {fault}" for fault in faults]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for logs and readings; emptied first")
    parser.add_argument("--minutes", type=float, default=22, help="the warm-up included")
    parser.add_argument("--jdk", type=int, help="11 or later; else the java on the path")
    arguments = parser.parse_args()
    folder, seconds = arguments.folder.absolute(), arguments.minutes * 60
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    jvms = soak(folder, agent_jvm.java(arguments.jdk), seconds)
    faults = [fault for jvm in jvms for fault in judge(jvm)]
    print("\n".join(f"FAILED {fault}" for fault in faults) or "The soak passed.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
