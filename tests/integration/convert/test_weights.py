"""What one event stands for, on written chunks whose right totals are known exactly."""

import math

import pytest

from support import otlp
from support.jfr_writer import Chunk, Frame

MS = 10**6
KB = 1024
_EVENT = "startTime:time duration:ticks eventThread:Thread* stackTrace:StackTrace*"
_EVENTS = {
    "jdk.ThreadPark": f"{_EVENT} parkedClass:Class*",
    "jdk.SocketRead": _EVENT,
    "jdk.JavaExceptionThrow": f"{_EVENT} thrownClass:Class*",
    "jdk.ExceptionStatistics": "startTime:time throwables:long",
    "jdk.ObjectAllocationOutsideTLAB": f"{_EVENT} objectClass:Class* allocationSize:bytes",
    "jdk.ThreadAllocationStatistics": "startTime:time allocated:bytes thread:Thread*",
    "jdk.JVMInformation": "startTime:time jvmName:String jvmVersion:String",
    "profiler.NativeLock": _EVENT,
    "profiler.LiveObject": f"{_EVENT} objectClass:Class* allocationSize:bytes allocationTime:time",
    "profgate.Chunk": "startTime:time agentVersion:String labelsComplete:boolean",
    "profgate.Sampling": "startTime:time cpuWeight:long unsampledCpuTime:long lockInterval:long"
    " collectedUntil:time javaVersion:long carrierThreads:long allocationPermille:long",
    "profgate.ThreadSampling": "startTime:time eventThread:Thread* cpuWeight:long",
}
_JDK_THREAD = {
    "java.lang.Thread": "osName:String osThreadId:long javaName:String javaThreadId:long group:long"
}


def profiler_chunk(**settings):
    return Chunk(events=_EVENTS).settings(**{"event": "cpu", **settings})


def agent_chunk(**settings):
    return profiler_chunk(**settings).event("profgate.Chunk", labelsComplete=True)


def jdk_chunk(**settings):
    """SocketRead={"throttle": "100/s"} enables that event, with that setting."""
    chunk = Chunk(_JDK_THREAD, _EVENTS).settings(period="10 ms")
    for event, values in settings.items():
        for name, value in {"enabled": "true", **values}.items():
            chunk.event("ActiveSetting", id=chunk.ids[f"jdk.{event}"], name=name, value=value)
    return chunk


def add(chunk, event, *frames, **fields):
    chunk.event(event, stackTrace=chunk.stack(*frames), **fields)


@pytest.fixture
def shown(profgate):
    """The values by stack, and whether `convert` calls them a lower bound."""

    def read(chunk, kind, *flags):
        run = profgate("convert", "-", "--type", kind, *flags, stdin=bytes(chunk))
        assert run.returncode == 0 or b"no sample matches" in run.stderr, run.stderr
        lines = (line.rsplit(" ", 1) for line in run.stdout.decode().splitlines())
        return {stack: int(value) for stack, value in lines}, b"lower bound" in run.stderr

    return read


def test_a_kept_wait_stands_for_the_interval_unless_it_is_longer(shown):
    chunk = profiler_chunk(lock=10 * MS, nativelock=5 * MS)
    for event in ("JavaMonitorEnter", "NativeLock"):
        add(chunk, event, "App.brief", duration=MS // 2)
        add(chunk, event, "App.slow", duration=70 * MS)

    assert shown(chunk, "lock") == ({"App.brief": 10 * MS, "App.slow": 70 * MS}, False)
    assert shown(chunk, "native-lock") == ({"App.brief": 5 * MS, "App.slow": 70 * MS}, False)


def test_a_span_is_charged_the_interval_but_its_event_keeps_the_real_length(gateway, backend):
    chunk = agent_chunk(lock=100 * MS)
    span = otlp.Span(start_ns=chunk.clock[0] + 1000 * MS, end_ns=chunk.clock[0] + 2000 * MS)
    chunk.event(
        "profiler.Span", startTime=1000 * MS, duration=1000 * MS, tag=f"{span.trace_id}-{span.span_id}"
    )
    add(chunk, "JavaMonitorEnter", "App.wait", startTime=1100 * MS, duration=30 * MS)
    add(chunk, "JavaMonitorEnter", "App.wait", startTime=1500 * MS, duration=1 * MS)
    gate = gateway(processors={"correlate": {}}, exporters={"otlp_http": backend.exporter})

    assert gate.post_jfr(bytes(chunk)).ok and gate.post_spans([span]).ok

    (sent,) = backend.wait_for_spans()
    assert sent.attributes["profgate.lock_wait_ms"] == 200
    assert [otlp.plain(event.attributes)["duration_ms"] for event in sent.raw.events] == [30]


@pytest.mark.parametrize("make", [profiler_chunk, jdk_chunk])
def test_lock_has_the_parks_on_locks_and_none_of_idle_threads(shown, make):
    chunk = make()
    blockers = {
        "App.locked": "java/util/concurrent/locks/ReentrantLock$NonfairSync",
        "App.reading": "java/util/concurrent/locks/ReentrantReadWriteLock$FairSync",
        "App.idle": "java/util/concurrent/locks/AbstractQueuedSynchronizer$ConditionObject",
        "App.joining": "java/util/concurrent/FutureTask",
    }
    for method, blocker in blockers.items():
        add(chunk, "ThreadPark", method, duration=20 * MS, parkedClass=chunk.class_key(blocker))

    assert shown(chunk, "lock")[0] == {"App.locked": 20 * MS, "App.reading": 20 * MS}
    assert shown(chunk, "park")[0] == dict.fromkeys(blockers, 20 * MS)


def test_wall_samples_stand_in_for_the_missing_events_of_a_stamped_lock(shown):
    chunk = profiler_chunk(lock=10 * MS, wall=20 * MS)
    acquiring = ("App.write", "java/util/concurrent/locks/StampedLock.acquireWrite")
    add(chunk, "WallClockSample", *acquiring, samples=5, timeSpan=80 * MS)
    add(chunk, "WallClockSample", "App.sleep", samples=7)

    assert list(shown(chunk, "lock")[0].values()) == [100 * MS]


@pytest.mark.parametrize(("version", "virtual_ms"), [("21.0.8+9", 300), ("25.0.1+8", 0)])
def test_a_monitor_wait_that_may_have_changed_carriers_invents_no_time(shown, version, virtual_ms):
    chunk = profiler_chunk(lock=10 * MS).event("JVMInformation", jvmVersion=version)
    add(chunk, "JavaMonitorEnter", "java/lang/VirtualThread.run", "App.wait", duration=300 * MS)
    add(chunk, "JavaMonitorEnter", "java/lang/Thread.run", "App.wait", duration=40 * MS)

    stacks, is_lower_bound = shown(chunk, "lock")

    assert sum(stacks.values()) == (virtual_ms + 40) * MS
    assert is_lower_bound


@pytest.mark.parametrize("size", [24, 8 * KB, 500_000, 512 * KB, 4000 * KB])
@pytest.mark.parametrize(("setting", "interval"), [(512 * KB, 512 * KB), (0, 512 * KB - 1)])
def test_a_picked_object_stands_for_its_size_over_its_chance(shown, size, setting, interval):
    chunk = profiler_chunk(alloc=setting)
    add(chunk, "ObjectAllocationInNewTLAB", "App.make", allocationSize=size, tlabSize=max(size, interval))

    expected = size / (1 - math.exp(-size / interval))
    assert shown(chunk, "alloc")[0] == {"App.make": pytest.approx(expected, rel=1e-4)}


def test_a_kept_tlab_stands_for_the_interval_unless_it_is_larger(shown):
    chunk = profiler_chunk(alloc=512 * KB)
    add(chunk, "ObjectAllocationInNewTLAB", "App.small", allocationSize=24, tlabSize=16 * KB)
    add(chunk, "ObjectAllocationInNewTLAB", "App.large", allocationSize=24, tlabSize=900 * KB)
    add(chunk, "ObjectAllocationOutsideTLAB", "App.outside", allocationSize=100 * KB)

    assert shown(chunk, "alloc")[0] == {"App.small": 512 * KB, "App.large": 900 * KB, "App.outside": 512 * KB}


def test_native_memory_is_scaled_and_its_floor_goes_by_the_real_size(shown):
    chunk = profiler_chunk(nativemem=2048 * KB)
    add(chunk, "Malloc", "App.small", address=1, size=KB)
    add(chunk, "Malloc", "App.large", address=2, size=5000 * KB)
    add(chunk, "Malloc", "App.freed", address=3, size=KB)
    chunk.event("Free", startTime=1, address=3)

    kept = {"App.small": 2048 * KB, "App.large": 5000 * KB}
    assert shown(chunk, "native-alloc")[0] == kept | {"App.freed": 2048 * KB}
    assert shown(chunk, "native-live")[0] == kept
    assert shown(chunk, "native-live", "--min-size", "4096")[0] == {"App.large": 5000 * KB}


@pytest.mark.parametrize("is_stated", [True, False])
def test_objects_that_no_collection_has_met_count_as_their_elders_survived(shown, is_stated):
    chunk = profiler_chunk(alloc=512 * KB)
    if is_stated:
        chunk.event("profgate.Sampling", collectedUntil=6000 * MS)
    for time in range(0, 10_000 * MS, 100 * MS):
        for method in ("App.leak", "App.churn"):
            add(
                chunk,
                "ObjectAllocationInNewTLAB",
                method,
                startTime=time,
                allocationSize=16,
                tlabSize=512 * KB,
            )
            if method == "App.leak" or time >= 6000 * MS:
                add(
                    chunk, "LiveObject", method, startTime=10_000 * MS, allocationSize=16, allocationTime=time
                )

    assert shown(chunk, "live") == ({"App.leak": pytest.approx(100 * 512 * KB, rel=1e-4)}, False)


def test_with_no_collection_nothing_is_known_to_be_live(shown):
    chunk = profiler_chunk(alloc=512 * KB).event("profgate.Sampling")
    add(chunk, "LiveObject", "App.make", startTime=9000 * MS, allocationSize=16, allocationTime=MS)

    assert shown(chunk, "live") == ({}, True)


@pytest.mark.parametrize("counted", ["at both ends", "at the start", "since another recording", "never"])
def test_a_first_allocation_sample_leaves_out_what_came_before_the_recording(shown, counted):
    chunk, earlier = jdk_chunk(), 4000 * 1000 * KB
    add(chunk, "ObjectAllocationSample", "App.first", startTime=MS, weight=earlier + 1000 * KB)
    for i in range(50):
        add(chunk, "ObjectAllocationSample", "App.later", startTime=(2 + i) * MS, weight=1000 * KB)
    before = earlier * (3 if counted == "since another recording" else 1)
    counts = {0: before, 10_000 * MS: before + 51 * 1000 * KB}
    for time in {"never": [], "at the start": [0]}.get(counted, counts):
        fields = {"startTime": time, "allocated": counts[time], "thread": chunk.thread()}
        chunk.write("ThreadAllocationStatistics", fields)

    assert shown(chunk, "alloc")[0] == {"App.first": 1000 * KB, "App.later": 50 * 1000 * KB}


def throw_for_ten_seconds(chunk):
    for i in range(100):
        add(
            chunk,
            "JavaExceptionThrow",
            "App.fail",
            "java/lang/Throwable.<init>",
            startTime=(50 + 100 * i) * MS,
        )


def test_throttled_exceptions_are_scaled_to_the_count_of_all(shown):
    chunk = jdk_chunk(JavaExceptionThrow={"throttle": "10/s"})
    throw_for_ten_seconds(chunk)
    for second in range(1, 10):
        chunk.event("ExceptionStatistics", startTime=second * 1000 * MS, throwables=7 + second * 2505)

    assert shown(chunk, "exception") == ({"App.fail;java.lang.Throwable.<init>": 25_050}, False)


@pytest.mark.parametrize(("throttle", "is_lower_bound"), [("10/s", True), ("off", False)])
def test_throttled_exceptions_that_nothing_counts_are_a_lower_bound(shown, throttle, is_lower_bound):
    chunk = jdk_chunk(JavaExceptionThrow={"throttle": throttle})
    throw_for_ten_seconds(chunk)

    assert shown(chunk, "exception") == ({"App.fail;java.lang.Throwable.<init>": 100}, is_lower_bound)


def test_an_error_counts_once(shown):
    chunk = jdk_chunk()
    add(chunk, "JavaExceptionThrow", "App.fail", "java/lang/Error.<init>", "java/lang/Throwable.<init>")
    add(chunk, "JavaExceptionThrow", "App.fail", "java/lang/Error.<init>")

    assert sum(shown(chunk, "exception")[0].values()) == 1


@pytest.mark.parametrize(
    ("setting", "is_lower_bound"),
    [({"throttle": "100/s"}, True), ({"threshold": "20 ms"}, True), ({"threshold": "0 ms"}, False)],
)
def test_a_threshold_or_a_throttle_makes_a_lower_bound(shown, setting, is_lower_bound):
    chunk = jdk_chunk(SocketRead=setting)
    add(chunk, "SocketRead", "App.read", duration=30 * MS)

    assert shown(chunk, "socket-read") == ({"App.read": 30 * MS}, is_lower_bound)


def test_cpu_samples_weigh_what_the_agent_measured(shown):
    chunk = agent_chunk(interval=10 * MS).event(
        "profgate.Sampling", cpuWeight=13 * MS, unsampledCpuTime=90 * MS
    )
    busy = chunk.thread("busy", 2)
    chunk.event("ThreadSampling", thread=busy, cpuWeight=40 * MS)
    chunk.sample("App.pooled").sample("App.pooled").sample("App.busy", thread=busy)

    assert shown(chunk, "cpu")[0] == {"App.pooled": 26 * MS, "App.busy": 40 * MS, "[not sampled]": 90 * MS}
    assert sum(shown(chunk, "cpu", "--count")[0].values()) == 3


@pytest.mark.parametrize(("unsampled_ms", "is_lower_bound"), [(5, False), (50, True)])
def test_much_cpu_time_in_no_method_makes_each_method_a_lower_bound(shown, unsampled_ms, is_lower_bound):
    chunk = agent_chunk().event("profgate.Sampling", cpuWeight=100 * MS, unsampledCpuTime=unsampled_ms * MS)

    assert shown(chunk.sample("App.run"), "cpu")[1] == is_lower_bound


def test_allocations_are_scaled_to_what_the_jvm_counted(shown):
    chunk = agent_chunk(alloc=512 * KB).event("profgate.Sampling", allocationPermille=875, javaVersion=17)
    add(chunk, "ObjectAllocationInNewTLAB", "App.write", allocationSize=16, tlabSize=512 * KB)

    assert shown(chunk, "alloc") == ({"App.write": 448 * KB + 7}, False)


@pytest.mark.parametrize(
    ("event", "gap_ms", "weight_ms"), [("ctimer", 4, 4), ("itimer", 10, 10), ("cpu", 4, 1)]
)
def test_a_timer_that_is_finer_than_the_kernels_tick_weighs_the_tick(shown, event, gap_ms, weight_ms):
    chunk = profiler_chunk(event=event, interval=MS)
    for i in range(100):
        chunk.sample("App.run", startTime=(i + i // 10) * gap_ms * MS + i % 7 * 10_000)

    assert shown(chunk, "cpu")[0] == {"App.run": 100 * weight_ms * MS}


@pytest.mark.parametrize(("threads", "is_lower_bound"), [(5, False), (6, True)])
def test_the_jdks_own_cpu_samples_are_a_lower_bound_past_five_threads(shown, threads, is_lower_bound):
    chunk = jdk_chunk()
    for i in range(20 * threads):
        chunk.sample("App.run", thread=chunk.thread("worker", 1 + i % threads))

    assert shown(chunk, "cpu")[1] == is_lower_bound


def test_a_cpu_sample_of_the_wall_samplers_handler_takes_the_stack_beneath_it(shown):
    chunk = profiler_chunk(interval=10 * MS, wall=20 * MS)
    handler = Frame("libasyncProfiler.so", "WallClock::signalHandler", type="C++", descriptor="()L;")
    chunk.sample(handler, startTime=50 * MS)
    for time, method in ((30 * MS, "App.before"), (50 * MS + 9000, "App.run"), (70 * MS, "App.after")):
        add(chunk, "WallClockSample", method, startTime=time, samples=1, state=1)

    assert shown(chunk, "cpu")[0] == {"App.run": 10 * MS}


def test_wall_samples_weigh_the_turns_that_a_thread_with_no_core_missed(shown):
    chunk = agent_chunk(wall=20 * MS)
    # It loses its core in `starved` at 110 ms, and takes five turns' signals as one at 212 ms.
    for time in (20, 40, 60, 80, 100, 212, 220, 240):
        method = "App.starved" if time == 212 else "App.run"
        add(chunk, "WallClockSample", method, startTime=time * MS, samples=1, state=1)

    assert shown(chunk, "wall")[0] == {"App.run": 140 * MS, "App.starved": 100 * MS}


def test_a_sampler_that_falls_behind_still_gives_each_thread_its_time(shown):
    chunk = agent_chunk(wall=20 * MS)
    add(chunk, "WallClockSample", "App.idle", samples=334, timeSpan=9990 * MS, thread=chunk.thread("idle", 2))
    for time in range(0, 10_000, 30):
        add(chunk, "WallClockSample", "App.run", startTime=time * MS, samples=1, state=1)

    assert shown(chunk, "wall")[0] == {"App.idle": 10_000 * MS, "App.run": 10_000 * MS}
