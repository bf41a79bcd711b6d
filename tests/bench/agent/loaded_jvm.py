"""A JVM that runs bench.Load with one contender, and the board that they share."""

import ctypes
import mmap
import os
import re
import signal
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from contenders import Contender
from sink import Sink

from support.process import Process, environment

ROW_LONGS = 16_384
TURN, REQUESTS, LATENCIES = 0, 1, 2

_THREAD_NAMES = {"Workers": "worker-", "Compilers": "Compiler", "Idle threads": "idle-"}
THREAD_KINDS = [*_THREAD_NAMES, "Others"]

_WORKLOAD_OPTIONS = [
    # A compiler thread that ended would take its CPU time out of the count.
    "-XX:-UseDynamicNumberOfCompilerThreads",
    "-XX:CompileCommand=quiet",
    # Else a profiler's hooks change what is inlined into the work, which makes it faster or slower by chance.
    "-XX:CompileCommand=dontinline,bench.Service::*",
]


def _write_settings(folder: Path, settings: Mapping[str, str]) -> None:
    if settings:
        (folder / "profgate.properties").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))


class LoadedJvm(Process):
    def __init__(
        self, folder: Path, classes: Path, contender: Contender, sink: Sink, workers: int, pause_us: int = 0
    ) -> None:
        self.contender, self.sink = contender, sink
        folder = folder / re.sub(r"\W+", "-", contender.name)
        self.temp = folder / "temp"
        self.temp.mkdir(parents=True)
        _write_settings(folder, contender.warm_up_settings)
        with (folder / "board").open("w+b") as board:
            board.truncate(workers * ROW_LONGS * 8)
            longs = memoryview(mmap.mmap(board.fileno(), 0)).cast("q")
        self._rows = [longs[i * ROW_LONGS : (i + 1) * ROW_LONGS] for i in range(workers)]
        command = [*contender.command(classes, self.temp), *_WORKLOAD_OPTIONS]
        super().__init__("jvm", [*command, "bench.Load", str(workers), str(pause_us)], folder)
        self._cpu_clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(self._cpu_clock))

    @property
    def requests(self) -> int:
        return sum(row[REQUESTS] for row in self._rows)

    @property
    def cpu_seconds(self) -> float:
        """Of all threads: the profiler's, the collector's and the compilers' too."""
        return time.clock_gettime(self._cpu_clock.value)

    def cpu_seconds_by_kind(self) -> dict[str, float]:
        """Only while frozen, since threads come and go."""
        seconds = dict.fromkeys(THREAD_KINDS, 0.0)
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            name = (thread / "comm").read_text()
            for kind, part in _THREAD_NAMES.items():
                if part in name:
                    seconds[kind] += int((thread / "schedstat").read_text().split()[0]) / 1e9
        seconds["Others"] = self.cpu_seconds - sum(seconds.values())
        return seconds

    def latencies(self) -> list[int]:
        """How many requests took 0, 1, 2 and more microseconds."""
        return [sum(counts) for counts in zip(*(row[LATENCIES:] for row in self._rows))]

    def freeze(self) -> None:
        self.signal(signal.SIGSTOP)
        _, status = os.waitpid(self.pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            raise ChildProcessError(f"{self.contender.name} ended:\n{self.log[-4000:]}")
        for row in self._rows:
            row[TURN] += 1

    def thaw(self) -> None:
        self.signal(signal.SIGCONT)

    def live_heap_bytes(self) -> int:
        """Thaws it for a full collection."""
        command = ["jcmd", "-J-XX:TieredStopAtLevel=1", str(self.pid), "GC.class_histogram"]
        self.thaw()
        histogram = subprocess.check_output(command, env=environment())
        self.freeze()
        return int(histogram.split()[-1])

    def end_warm_up(self) -> None:
        _write_settings(self.folder, self.contender.settings)
        # Else each young collection would still be copying what the start left alive.
        self.live_heap_bytes()

    def has_recorded(self) -> bool:
        """Whether the profiler, if any, has something to show."""
        if self.contender.uploads:
            return bool(self.sink.uploads)
        return not self.contender.jars or any(f.stat().st_size for f in self.temp.glob("*.jfr"))
