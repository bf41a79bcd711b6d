"""Native memory stays bounded while an application generates classes without end."""

import re
import subprocess

import pytest

from support import paths
from support.agent_jvm import CPU, matrix, of_type, work_method

# The heap is resident from the start, so that only native memory can grow.
FIXED_HEAP = ["-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch"]
# Unguarded, six rounds cost more than 24 MB.
MAX_GROWTH = 8 << 20


def growth_over_six_rounds(jvm):
    def run(rounds):
        for number in rounds:
            (jvm.folder / f"round-{number}").touch()
        jvm.wait_for(lambda: jvm.log_lines(f"^round {rounds[-1]}"), "the rounds' end", timeout=300)
        return jvm.rss_bytes

    warm = run(range(1, 4))
    return run(range(4, 10)) - warm


@pytest.mark.parametrize(("jdk", "engine"), matrix((17, "async-profiler")))
def test_resident_memory_is_bounded_and_profiling_goes_on(workload, backend, events, jdk, engine):
    jvm = workload("Strain generateClasses", jdk=jdk, engine=engine, options=FIXED_HEAP, upload_interval="1s")

    growth = growth_over_six_rounds(jvm)

    print(f"48,000 classes cost {growth >> 10} kB")
    assert growth < MAX_GROWTH
    recorded = events(jvm.wait_for_chunks(backend, 3))
    assert any(work_method(sample.stack) == 0 for sample in of_type(recorded, CPU))
    assert any("Allocation" in event.type for event in recorded)
    assert bool(of_type(recorded, "profiler.WallClockSample")) == (engine == "async-profiler")
    assert len(jvm.log_lines("keeps generating classes")) == (engine == "async-profiler")


@pytest.mark.slow
def test_resident_memory_is_bounded_after_the_agent_has_stopped(workload):
    jvm = workload("Strain generateClasses", options=FIXED_HEAP)
    jvm.wait_for_log("^ready")
    stop = ["jcmd", str(jvm.pid), "JVMTI.agent_load", paths.agent_jar(), "stop"]
    subprocess.run(stop, check=True, capture_output=True)

    assert growth_over_six_rounds(jvm) < MAX_GROWTH


@pytest.mark.parametrize("jdk", [25, pytest.param(8, marks=pytest.mark.slow)])
def test_agent_changes_engines_when_the_work_is_in_classes_it_can_no_longer_name(
    workload, backend, events, jdk
):
    jvm = workload("Strain workInGeneratedClasses", jdk=jdk, cpu_interval="2ms")
    jvm.wait_for_log("keeps generating classes")
    (jvm.folder / "work").touch()
    jvm.wait_for_log("using the JDK's recorder from now on")

    def named():
        frames = (frame for s in of_type(events(jvm.wait_for_chunks(backend, 3)), CPU) for frame in s.stack)
        return any(re.fullmatch(r"generated\.Script\d+\.run", frame) for frame in frames)

    jvm.wait_for(named, "samples that name a generated class", timeout=180)
