"""The profilers under test, as JVM options. Each hooks into a plain, autoconfigured OpenTelemetry SDK."""

import dataclasses
import os
import platform
import subprocess
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from support import agent_jvm, paths
from support.process import environment

NO_AGENT = "no agent"
JMH_JARS = ["jmh-core", "jopt-simple", "commons-math3"]
INFERRED_SPANS_JARS = [
    *("inferred-spans", "async-profiler-4.1", "agrona", "disruptor", "jctools", "weak-lock-free"),
    "opentelemetry-semconv",
]
# The agent's defaults, in async-profiler's words.
EVENTS = {"cpu": "event=cpu,interval=10ms", "wall": "wall=20ms", "alloc": "alloc=512k", "lock": "lock=10ms"}

_COMMON_OPTIONS = [
    # A touched heap of fixed shape, so that resident memory shows what a profiler adds beside it.
    *("-XX:+UseG1GC", "-Xms512m", "-Xmx512m", "-Xmn256m", "-XX:+AlwaysPreTouch"),
    *(f"-Dotel.{signal}.exporter=none" for signal in ("traces", "metrics", "logs")),
    "-Dotel.service.name=bench",
]


@dataclasses.dataclass(frozen=True)
class Contender:
    name: str
    jars: Sequence[Path] = ()
    options: Sequence[str] = ()
    uploads: bool = False
    # What profgate's properties file holds during the warm-up, and after it.
    warm_up_settings: Mapping[str, str] = dataclasses.field(default_factory=dict)
    settings: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def command(self, classes: Path, temp: Path, tools: Sequence[str] = ()) -> list[str]:
        """All but the main class."""
        jars = [*self.jars, *map(paths.jar, [*agent_jvm.SDK_JARS, *tools])]
        class_path = os.pathsep.join(map(str, [classes, *jars]))
        return ["java", *_COMMON_OPTIONS, f"-Djava.io.tmpdir={temp}", *self.options, "-cp", class_path]


def profgate(name: str, url: str, period_s: int | None = 10, **settings: str) -> Contender:
    """By default CPU every 10 ms, wall every 20 ms, allocations every 512 kB and locks every 10 ms."""
    period = {"upload_interval": f"{period_s}s"} if period_s else {}
    options = agent_jvm.as_properties({"endpoint": url, **period, **settings})
    return Contender(name, [paths.agent_jar()], options, uploads=True)


def async_profiler(name: str, folder: Path, events: str = ",".join(EVENTS.values())) -> Contender:
    """The agent's sampler alone, with no cuts, labels or uploads: the least that these events can cost."""
    machine = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
    library = folder / f"linux-{machine}/libasyncProfiler.so"
    if not library.exists():
        with zipfile.ZipFile(paths.jar("async-profiler")) as jar:
            jar.extract(str(library.relative_to(folder)), folder)
    arguments = f"start,jfr,clock=monotonic,jfropts=15,{events},file=temp/alone.jfr"
    return Contender(name, [], [f"-agentpath:{library}={arguments}"])


def pyroscope(url: str, period_s: int = 10, wall: str = "wall=20ms", spans: bool = False) -> Contender:
    """With the events of profgate's default.

    The span integration brings an older agent of its own, and beside the current one both would record.
    """
    settings = {
        "server.address": url,
        "application.name": "bench",
        "format": "jfr",
        "upload.interval": f"{period_s}s",
        "profiler.event": "cpu",
        "profiling.interval": "10ms",
        "profiler.alloc": "512k",
        "profiler.lock": "10ms",
        "ap.extra.arguments": wall,
    }
    options = [f"-Dpyroscope.{key}={value}" for key, value in settings.items()]
    if spans:
        return Contender("pyroscope-java's span integration", [paths.jar("pyroscope-otel")], options, True)
    return Contender("pyroscope-java", [], [f"-javaagent:{paths.jar('pyroscope')}", *options], uploads=True)


def inferred_spans(period_s: int = 5, keep_recordings: bool = False) -> Contender:
    """It has wall samples only."""
    settings = {
        "enabled": "true",
        "sampling.interval": "20ms",
        "interval": f"{period_s}s",
        "duration": f"{period_s}s",
        "backup.diagnostic.files": str(keep_recordings).lower(),
    }
    options = [f"-Dotel.inferred.spans.{key}={value}" for key, value in settings.items()]
    return Contender("inferred-spans", [*map(paths.jar, INFERRED_SPANS_JARS)], options)


def compile_benchmarks(classes: Path) -> Path:
    class_path = os.pathsep.join(str(paths.jar(n)) for n in [*agent_jvm.SDK_JARS, *JMH_JARS, "jmh-generator"])
    checks = ["-Xlint:all,-try,-classfile,-processing", "-Werror"]
    processor = ["-processor", "org.openjdk.jmh.generators.BenchmarkProcessor"]
    command = ["javac", "-J-XX:TieredStopAtLevel=1", *checks, *processor, "-cp", class_path, "-d", classes]
    subprocess.run([*command, *Path(__file__).parent.glob("java/*/*.java")], check=True, env=environment())
    return classes
