"""The agent as a guest: starting, stopping, and sharing a JVM."""

import concurrent.futures
import random
import re
import signal
import subprocess
import zipfile

import pytest

from support import agent_jvm, paths
from support.agent_jvm import CPU, ENGINES, chunks, of_type, query
from support.process import Process

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("engine", "cycles"), [("async-profiler", 100), ("jfr", 20), pytest.param("jfr", 100, marks=slow)]
)
def test_stops_and_starts_leave_no_thread_and_the_jvm_exits_when_main_returns(
    workload, backend, engine, cycles
):
    jvm = workload("Library cycles", engine=engine, options=[f"-Dcycles={cycles}"])
    jvm.finish()

    assert jvm.log_lines("^threads") == ["threads 0"]
    assert int(jvm.log_lines("^descriptors")[0].split()[1]) < 5
    assert jvm.complaints() == []
    assert len(chunks(backend)) > cycles
    assert list(jvm.temp.iterdir()) == []


@pytest.mark.parametrize("jdk", [25, pytest.param(21, marks=slow)])
def test_ten_restarts_with_lock_profiling_add_nothing_to_the_output(workload, jdk):
    jvm = workload("Library cycles", jdk=jdk, log_level="warn", options=["-Dcycles=10"])
    jvm.finish()

    assert [line.split()[0] for line in jvm.log.splitlines()] == ["threads", "descriptors"]


@pytest.mark.parametrize("count", [8, pytest.param(100, marks=slow)])
def test_jvms_that_exit_at_random_moments_send_only_whole_chunks(workload, backend, events, count):
    def run(number):
        options = [f"-Dmillis={random.Random(number).randrange(400)}", f"-Dexit={number % 4 < 2}"]
        settings = {"engine": ENGINES[number % 2], "upload_interval": "100ms"}
        jvm = workload("Plain exitSoon", options=options, service_name=number, **settings)
        jvm.wait_for_log("records")
        jvm.finish()
        return jvm.complaints() + list(jvm.temp.iterdir())

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, range(count))) == [[]] * count

    assert {query(request.path)["service.name"] for request in backend.requests} == set(
        map(str, range(count))
    )
    assert len(of_type(events(), "profgate.Chunk")) == len(chunks(backend))


@pytest.mark.parametrize("engine", ENGINES)
def test_last_chunk_is_sent_on_sigterm(workload, backend, events, engine):
    jvm = workload("Plain busy", engine=engine, upload_interval="1h", cpu_interval="1ms")
    jvm.wait_for_log("^ready")
    jvm.wait_for_log("records")

    jvm.stop()

    assert of_type(events(), "profgate.JvmMemory")
    assert jvm.complaints() == []


def test_shutdown_is_bounded_when_the_gateway_hangs(workload, backend):
    backend.answer(hang=True)
    jvm = workload("Plain idle", upload_timeout="10m", shutdown_timeout="500ms")
    backend.wait_for_request()

    assert jvm.stop() == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    ("jdk", "engine"), [(8, "async-profiler"), (8, "jfr"), (25, "async-profiler"), (25, "jfr")]
)
def test_application_can_still_install_its_own_log_manager(workload, backend, jdk, engine):
    jvm = workload("Plain logManager", jdk=jdk, engine=engine)
    jvm.wait_for_chunks(backend, 2)
    jvm.finish()

    assert jvm.log_lines("^manager") == ["manager OwnLogManager"]


def test_beside_another_async_profiler_no_second_copy_starts(workload, backend):
    jvm = workload("Library besideAnotherProfiler")
    jvm.wait_for_chunks(backend)
    with open(f"/proc/{jvm.pid}/maps") as maps:
        libraries = set(re.findall(r"\S*libasyncProfiler\S*", maps.read()))
    jvm.finish()

    assert len(libraries) == 1
    [complaint] = jvm.complaints()
    assert "using the JDK's recorder" in complaint and "another async-profiler" in complaint
    assert jvm.log_lines("Profiling is running")


def test_platform_without_a_native_library_gets_the_jdks_recorder(workload, backend):
    jvm = workload("Plain idle", options=["-Dos.arch=riscv64"])
    jvm.wait_for_chunks(backend)

    [complaint] = jvm.complaints()
    assert "using the JDK's recorder" in complaint and "no build for Linux on riscv64" in complaint


def test_loading_the_jar_twice_starts_one_agent(workload, backend):
    jvm = workload("Plain idle", options=[f"-javaagent:{paths.agent_jar()}"])
    jvm.wait_for_chunks(backend, 2)
    jvm.finish()

    assert len(jvm.log_lines(r"\[profgate\]")) == 1


@pytest.mark.parametrize("jdk", [8, 25])
def test_redeployed_application_finds_the_agent_again(workload, backend, events, jdk):
    options = [f"-Djar={paths.agent_jar()}"]
    jvm = workload("Redeploy", jdk=jdk, with_agent=False, options=options)

    for deployment in "23":
        while not any(
            s.tag.labels == {"deployment": deployment} for s in events(jvm.wait_for_chunks(backend, 3))
        ):
            pass
        (jvm.folder / f"end-{deployment}").touch()
    jvm.finish()

    assert jvm.complaints() == []
    assert len(jvm.log_lines("with async-profiler")) == 3


def test_few_file_descriptors_are_left_to_the_application(watch, new_folder, classes, backend, events):
    settings = agent_jvm.as_properties(
        {"endpoint": backend.url, "upload_interval": "300ms", "cpu_timer": "perf"}
    )
    java = ["java", f"-javaagent:{paths.agent_jar()}", *settings, "-cp", classes, "workloads.Plain", "idle"]
    watch(Process("jvm", ["prlimit", "--nofile=1024", *java], new_folder("jvm")))
    backend.wait_for_request()

    assert {"itimer"} == {e.fields["value"] for e in events() if e.fields.get("name") == "engine"}


@pytest.mark.parametrize(("timer", "engine"), [(None, "itimer"), ("perf", "perf_events")])
def test_the_timer_is_the_one_of_the_process_unless_kernel_frames_are_wanted(
    workload, backend, events, timer, engine
):
    workload("Plain idle", cpu_timer=timer).wait_for_chunks(backend)

    assert {engine} == {e.fields["value"] for e in events() if e.fields.get("name") == "engine"}


def test_jar_holds_nothing_outside_its_own_package():
    with zipfile.ZipFile(paths.agent_jar()) as jar:
        files = [name for name in jar.namelist() if not name.endswith("/")]
        versions = {jar.read(name)[7] for name in files if name.endswith(".class")}
        nested = set(zipfile.ZipFile(jar.open("io/profgate/internal/engine/async-profiler.zip")).namelist())

    assert [name for name in files if not name.startswith(("io/profgate/", "META-INF/"))] == []
    assert "io/profgate/internal/asm/ClassReader.class" in files
    assert max(versions) == 52  # Java 8.
    assert {f"{platform}/libasyncProfiler.so" for platform in ("linux-x64", "linux-arm64", "macos")} <= nested


def test_agent_joins_a_running_jvm_and_leaves_it(workload, backend, events):
    jvm = workload("Plain busy", with_agent=False, endpoint=None)
    jvm.wait_for_log("^ready")

    def load(options):
        command = ["jcmd", str(jvm.pid), "JVMTI.agent_load", paths.agent_jar(), f'"{options}"']
        subprocess.run(command, check=True, capture_output=True)

    load(f"endpoint={backend.url},service.name=late%2C%20but%20here")
    jvm.wait_for_chunks(backend, 3)
    load("stop")

    dump = subprocess.run(["jcmd", str(jvm.pid), "Thread.print"], check=True, capture_output=True).stdout
    assert b'"main"' in dump and b'"profgate-' not in dump
    assert query(backend.requests[0].path)["service.name"] == "late, but here"
    assert any(agent_jvm.work_method(sample.stack) == 0 for sample in of_type(events(), CPU))


@pytest.mark.parametrize("engine", ENGINES)
def test_temp_files_are_private_and_a_crashed_jvms_are_removed_by_the_next(
    workload, backend, tmp_path, engine
):
    shared = tmp_path / "chosen"
    crashing, surviving = (workload("Plain idle", engine=engine, temp_dir=shared) for _ in range(2))
    for jvm in (crashing, surviving):
        jvm.wait_for_log("^ready")
        jvm.wait_for_log("records")
    crashing.kill()
    before = set(shared.iterdir())
    assert [folder.stat().st_mode & 0o777 for folder in before] == [0o700] * 2

    workload("Plain exitSoon", engine=engine, temp_dir=shared, options=["-Dmillis=0"]).finish()

    assert len(set(shared.iterdir()) & before) == 1
    surviving.wait_for_chunks(backend, 2)
    assert list(surviving.temp.iterdir()) == []
    surviving.finish()
    assert surviving.complaints() == []
    assert list(shared.iterdir()) == []


def followed_threads(jvm):
    command = [paths.jdk(25) / "bin/jcmd", str(jvm.pid), "GC.class_histogram"]
    histogram = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "labels.ThreadLog" in histogram
    return sum(map(int, re.findall(r"(\d+) +\d+ +\S+Collector\$Tracked", histogram)))


def test_idle_virtual_threads_are_let_go_and_get_labels_again_later(workload, backend, events):
    jvm = workload("Library virtualCrowd", jdk=25, engine="jfr")
    jvm.wait_for_log("^crowded")
    samples = []

    def turns():
        recorded = of_type(events(jvm.wait_for_chunks(backend, 4)), CPU)
        samples.extend(sample for sample in recorded if agent_jvm.work_method(sample.stack) == 1)
        return len({sample.tag.labels.get("turn") for sample in samples})

    jvm.wait_for(lambda: turns() >= 3, "samples of three turns")

    assert all("turn" in sample.tag.labels for sample in samples)
    assert followed_threads(jvm) <= 1


def test_virtual_threads_inside_scopes_are_bounded_by_the_label_buffer(workload):
    jvm = workload(
        "Library virtualCrowd", jdk=25, engine="jfr", label_buffer_size="1m", options=["-Dinside=true"]
    )
    jvm.wait_for_log("^crowded")

    assert followed_threads(jvm) <= (1 << 20) // 128
    jvm.wait_for_log("activations were dropped.* raise PROFGATE_LABEL_BUFFER_SIZE")


@slow
def test_native_memory_is_flat_over_1000_chunks_of_the_jdk_engine(workload, backend):
    jvm = workload(
        "Plain busy", engine="jfr", upload_interval="100ms", options=["-XX:NativeMemoryTracking=summary"]
    )

    def native_kb():
        command = ["jcmd", str(jvm.pid), "VM.native_memory", "summary"]
        summary = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        committed = dict(re.findall(r"(Total|Java Heap):? \(?reserved=\d+KB, committed=(\d+)KB", summary))
        return int(committed["Total"]) - int(committed["Java Heap"])

    jvm.wait_for_chunks(backend, 200)
    warm = native_kb()
    for _ in range(5):
        jvm.wait_for_chunks(backend, 200)
    after = native_kb()

    print(f"native memory: {warm} kB after 200 chunks, {after} kB after 1,000 more")
    assert after - warm < 2048
