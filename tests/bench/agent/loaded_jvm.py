"""A JVM that runs bench.Load with one contender, and the board that they share."""

import ctypes
import mmap
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from contenders import Contender
from sink import Sink

from support.process import Process, environment

ROW_LONGS = 16_384
TURN, REQUESTS, LATENCIES = 0, 1, 2

_WORKLOAD_OPTIONS = [
    "-XX:CompileCommand=quiet",
    # Else a profiler's hooks change what is inlined into the work, which makes it faster or slower by chance.
    "-XX:CompileCommand=dontinline,bench.Service::*",
]


class LoadedJvm(Process):
    def __init__(
        self, folder: Path, classes: Path, contender: Contender, sink: Sink, workers: int, pause_us: int = 0
    ) -> None:
        self.contender, self.sink = contender, sink
        folder = folder / re.sub(r"\W+", "-", contender.name)
        self.temp = folder / "temp"
        self.temp.mkdir(parents=True)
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

    @property
    def compiler_seconds(self) -> float:
        """Only while frozen, since threads come and go."""
        threads = Path(f"/proc/{self.pid}/task").iterdir()
        compilers = (thread for thread in threads if "Compiler" in (thread / "comm").read_text())
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in compilers) / 1e9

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
        command = ["jcmd", "-J-XX:TieredStopAtLevel=1", str(self.pid), "GC.class_histogram"]
        return int(subprocess.check_output(command, env=environment()).split()[-1])

    def has_recorded(self, uploads: int = 1) -> bool:
        """Whether the profiler, if any, has something to show."""
        if self.contender.uploads:
            return len(self.sink.uploads) >= uploads
        return not self.contender.jars or any(f.stat().st_size for f in self.temp.glob("*.jfr"))
