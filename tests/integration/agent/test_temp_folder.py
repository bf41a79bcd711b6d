"""Whatever happens to the temp folder, the application lives, and profiling comes back."""

import random
import struct
import time

import pytest

from support.agent_jvm import CPU, chunks, matrix, of_type, work_method
from support.agent_volumes import Volume, launcher


@pytest.fixture
def confined(workload):
    """Starts a JVM whose temp folder is a small volume. By default it has no other place to write."""

    def start(main, temp, shared_memory="ro", **settings):
        jvm = workload(main, launcher=lambda at: launcher({at: temp, "/dev/shm": shared_memory}), **settings)
        jvm.wait_for_log("^ready")
        return jvm, Volume(jvm.pid, jvm.temp)

    return start


@pytest.fixture
def wait_for_samples(backend, events):
    """Waits for samples of a method, in a chunk that begins from now on."""

    def wait(jvm, method=0):
        now = time.time_ns()

        def sampled():
            new = [c for c in jvm.wait_for_chunks(backend, 2) if struct.unpack_from(">q", c, 32)[0] > now]
            return any(work_method(sample.stack) == method for sample in of_type(events(new), CPU))

        jvm.wait_for(sampled, f"samples of method {method}", timeout=180)

    return wait


def finish_quietly(jvm):
    jvm.finish()
    assert jvm.log_lines(r"^\[(?!profgate)|^#|Exception in") == []


def failures(jvm):
    """At the debug level each failure is logged, also one like the last."""
    return len(jvm.log_lines("could not record"))


def fill_until_it_fails(jvm, volume):
    """One filling may not do: the agent can give back room that it held just then."""
    before = failures(jvm)
    jvm.wait_for(lambda: volume.fill() or failures(jvm) > before, "a failure")


@pytest.mark.parametrize(("jdk", "engine"), matrix((8, "jfr"), (25, "async-profiler")))
def test_profiling_returns_after_the_folder_was_full_cleaned_and_read_only(
    confined, wait_for_samples, jdk, engine
):
    jvm, volume = confined("Plain busy", "size=8m", jdk=jdk, engine=engine, log_level="debug")
    wait_for_samples(jvm)

    fill_until_it_fails(jvm, volume)
    volume.free()
    wait_for_samples(jvm)

    volume.remove_all()
    wait_for_samples(jvm)

    before = failures(jvm)
    volume.make_read_only()
    # async-profiler's file is open already, so it goes on.
    jvm.wait_for(lambda: failures(jvm) > before or engine == "async-profiler", "a failure")
    volume.make_writable()
    wait_for_samples(jvm)

    volume.fill()
    finish_quietly(jvm)


@pytest.mark.parametrize(("jdk", "engine"), matrix((17, "async-profiler")))
def test_folder_that_is_filled_and_cleaned_at_random_moments_spoils_no_chunk(
    confined, wait_for_samples, backend, events, jdk, engine
):
    settings = {"upload_interval": "100ms", "cpu_interval": "1ms"}
    jvm, volume = confined("Plain busy", "size=4m", jdk=jdk, engine=engine, **settings)
    moments = random.Random(1)
    for _ in range(60):
        time.sleep(moments.uniform(0, 0.12))
        volume.fill()
        volume.remove_files_in_folders()
        time.sleep(moments.uniform(0, 0.01))
        volume.free()
        assert jvm.running, jvm.log
    wait_for_samples(jvm)
    finish_quietly(jvm)

    assert len(of_type(events(), "profgate.Chunk")) == len(chunks(backend))


@pytest.mark.parametrize(("jdk", "engine"), matrix((17, "async-profiler")))
def test_folder_that_is_full_at_the_start_only_delays_profiling(confined, wait_for_samples, jdk, engine):
    chosen = "auto" if engine == "async-profiler" else engine
    jvm, volume = confined("Plain busy", "size=8m,full", jdk=jdk, engine=chosen)
    assert "is full" in jvm.wait_for_log("could not record")

    volume.free()

    wait_for_samples(jvm)
    assert jvm.log_lines(f"records .* with {engine}")
    finish_quietly(jvm)


@pytest.mark.parametrize(("jdk", "engine"), matrix((17, "jfr")))
def test_profiling_goes_on_in_shared_memory_while_the_folder_is_full(confined, wait_for_samples, jdk, engine):
    # On a noexec volume the agent chooses the JDK's recorder by itself.
    temp = "size=16m,noexec" if engine == "jfr" else "size=16m"
    jvm, volume = confined("Plain busy", temp, "size=4m,noexec", jdk=jdk)
    jvm.wait_for_log(f"records .* with {engine}")

    volume.fill()

    wait_for_samples(jvm)
    finish_quietly(jvm)


@pytest.mark.parametrize("jdk", [17, *(pytest.param(jdk, marks=pytest.mark.slow) for jdk in (8, 25))])
def test_jdk_engine_cuts_chunks_before_they_outgrow_a_small_volume(confined, backend, jdk):
    jvm, _ = confined("Strain deepStacks", "size=16m", jdk=jdk, engine="jfr", upload_interval="1h")

    jvm.wait_for(lambda: sum(map(len, chunks(backend))) > 20 << 20, "more than the volume holds", timeout=240)

    finish_quietly(jvm)


@pytest.mark.parametrize(
    ("jdk", "disk"),
    [
        (25, "true"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [(8, "true"), (17, "true"), (8, "false"), (25, "false")]
        ),
    ],
)
def test_jdk_engine_goes_on_beside_the_applications_recording_and_is_safe_again_after_it(
    confined, wait_for_samples, backend, jdk, disk
):
    settings = {"engine": "jfr", "log_level": "debug", "options": [f"-Ddisk={disk}"]}
    jvm, volume = confined("Strain ownRecording", "size=64m", jdk=jdk, **settings)
    wait_for_samples(jvm, 0)
    (jvm.folder / "begin").touch()
    wait_for_samples(jvm, 1)
    (jvm.folder / "end").touch()
    wait_for_samples(jvm, 2)

    fill_until_it_fails(jvm, volume)

    finish_quietly(jvm)
    assert len(set(chunks(backend))) == len(chunks(backend))


@pytest.mark.parametrize("jdk", [8, pytest.param(25, marks=pytest.mark.slow)])
def test_last_chunk_is_sent_beside_a_recording_of_the_applications(workload, backend, events, jdk):
    options = ["-XX:StartFlightRecording=name=own"]
    jvm = workload(
        "Plain exitSoon", jdk=jdk, engine="jfr", upload_interval="1h", options=[*options, "-Dmillis=1000"]
    )
    jvm.wait_for_log("records")
    jvm.finish()

    assert any(work_method(sample.stack) == 0 for sample in of_type(events(), CPU))
    assert jvm.complaints() == []
