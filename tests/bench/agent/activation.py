"""The nanoseconds that a profiler adds to a span, by JMH. The contenders' forks take turns."""

import collections
import json
import statistics
import subprocess
from pathlib import Path

import contenders
from contenders import NO_AGENT, Contender
from sink import Sink

from support.process import environment

BENCHMARKS = {"activate": "Activation", "startActivateEnd": "Start, activation and end"}
ITERATIONS = ["-wi", "4", "-w", "250ms", "-i", "8", "-r", "100ms"]


def fork(folder: Path, classes: Path, contender: Contender, benchmark: str) -> float:
    """The median iteration, in nanoseconds."""
    java, *options, _, class_path = contender.command(classes, folder, contenders.JMH_JARS)
    results = folder / "jmh.json"
    command = [
        *(java, "-XX:TieredStopAtLevel=1", f"-Djava.io.tmpdir={folder}", "-cp", class_path),
        *("org.openjdk.jmh.Main", f"\\.{benchmark}$", "-jvmArgs", " ".join(options), "-f", "1", *ITERATIONS),
        *("-bm", "avgt", "-tu", "ns", "-foe", "true", "-rf", "json", "-rff", results),
    ]
    with (folder / "jmh.log").open("a") as log:
        subprocess.run(command, check=True, stdout=log, stderr=log, cwd=folder, env=environment())
    return statistics.median(json.loads(results.read_text())[0]["primaryMetric"]["rawData"][0])


def run(folder: Path, classes: Path, forks: int) -> None:
    times = collections.defaultdict(list)
    with Sink() as sink:
        # Not the jfr engine: it keeps each activation, and a bare loop overruns its buffer.
        field = [
            Contender(NO_AGENT),
            contenders.profgate("profgate", sink.url),
            contenders.pyroscope(sink.url, spans=True),
            contenders.inferred_spans(),
        ]
        for benchmark in [*BENCHMARKS] * forks:
            for contender in field:
                times[contender.name, benchmark].append(fork(folder, classes, contender, benchmark))
        sink.shutdown()
    clock = fork(folder, classes, field[0], "readClock")

    print("| JVM |", " | ".join(f"{title}, ns | Added" for title in BENCHMARKS.values()), "|")
    print("| --- " * 5 + "|")
    for contender in field:
        cells = [contender.name]
        for benchmark in BENCHMARKS:
            own = times[contender.name, benchmark]
            added = statistics.mean(own) - statistics.mean(times[NO_AGENT, benchmark])
            cells += [f"{min(own):.0f} to {max(own):.0f}", f"{added:.0f}"]
        print("|", " | ".join(cells), "|")
    print(f"\nSystem.nanoTime() takes {clock:.0f} ns.")
