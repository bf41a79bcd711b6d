"""What goes into the chunks, and how settings change it."""

import collections
import json
import math
import re
import struct

import pytest

from support import jvm as jvms
from support import paths
from support.agent_jvm import CPU, ENGINES, chunks, of_type, query, work_method

SAMPLE_TYPES = {
    CPU: "cpu",
    "profiler.WallClockSample": "wall",
    "jdk.ObjectAllocationInNewTLAB": "alloc",
    "jdk.ObjectAllocationOutsideTLAB": "alloc",
}


def settings_by_chunk(recorded):
    found = collections.defaultdict(dict)
    for setting in of_type(recorded, "jdk.ActiveSetting"):
        found[setting.chunk][setting.fields["name"]] = setting.fields.get("value")
    return list(found.values())


def start_and_duration_ns(chunk):
    return struct.unpack_from(">qq", chunk, 32)


def test_every_chunk_has_its_intervals_and_starts_where_the_last_ended(workload, backend, events):
    jvm = workload("Plain busy", cpu_interval="5ms", wall_interval="7ms", stack_depth=3)
    jvm.wait_for_log("^ready")
    jvm.wait_for_chunks(backend, 4)
    jvm.finish()

    recorded = events()
    stated = settings_by_chunk(recorded)
    assert len(stated) == len(chunks(backend))
    assert {(one["interval"], one["wall"], one["jstackdepth"]) for one in stated} == {
        ("5000000", "7000000", "3")
    }
    assert {SAMPLE_TYPES.get(event.type) for event in recorded} >= {"cpu", "wall", "alloc"}
    times = [start_and_duration_ns(chunk) for chunk in chunks(backend)]
    assert all(start + duration == after for (start, duration), (after, _) in zip(times, times[1:]))


def test_fast_allocation_widens_the_interval_and_keeps_the_total(workload, backend, events):
    jvm = workload("Plain churn", options=["-XX:ActiveProcessorCount=1"], events="alloc", alloc_max_rate=20)

    def samples(recorded):
        allocations = of_type(recorded, "jdk.ObjectAllocationInNewTLAB")
        return [one.fields["tlabSize"] for one in allocations if "workloads.Plain.churn" in one.stack]

    wide = []

    def has_wide_samples():
        wide.extend(size for size in samples(events(jvm.wait_for_chunks(backend, 5))) if size > 512 << 10)
        return len(wide) >= 60

    jvm.wait_for(has_wide_samples, "samples at a wider interval", timeout=180)
    jvm.finish()

    recorded = events()
    intervals = {int(one["alloc"]) for one in settings_by_chunk(recorded)}
    assert set(samples(recorded)) == intervals
    assert min(intervals) == 512 << 10 and max(intervals) >= 1 << 20
    allocated = int(jvm.log_lines("^allocated ")[0].split()[1])
    # Each sample is a draw, so the sum's deviation is the root of the weights' squares.
    deviation = math.hypot(*samples(recorded))
    assert abs(sum(samples(recorded)) - allocated) < 5 * deviation
    assert jvm.complaints() == []


def test_live_objects_and_native_allocations_are_in_ordinary_chunks(workload, backend, events):
    jvm = workload(
        "Plain retain", events="live,native-alloc", alloc_interval="10k", native_alloc_interval="10k"
    )
    jvm.wait_for_log("^ready")

    def seen():
        recorded = events(jvm.wait_for_chunks(backend, 2))
        return {event.type for event in recorded if "workloads.Plain.retain" in event.stack}

    jvm.wait_for(lambda: seen() >= {"profiler.LiveObject", "profiler.Malloc"}, "both kinds of event")


@pytest.mark.parametrize("engine", ENGINES)
def test_chunks_hold_memory_and_gc_pauses(workload, backend, events, engine):
    jvm = workload("Plain collect", engine=engine, upload_interval="1s")
    jvm.wait_for_log("^gc ", 6)
    jvm.finish()

    recorded = events()
    memory = of_type(recorded, "profgate.JvmMemory")[-1].fields
    assert 0 < memory["heapUsed"] <= memory["heapCommitted"] <= memory["heapMax"] <= 256 << 20
    assert 0 < memory["metaspaceUsed"] <= memory["metaspaceCommitted"] < memory["residentSize"]
    asked = [[int(millis) * 10**6 for millis in line.split()[1:]] for line in jvm.log_lines("^gc ")]
    pauses = [
        pause for pause in of_type(recorded, "profgate.GcPause") if pause.fields["cause"] == "System.gc()"
    ]
    assert len(asked) - 1 <= len(pauses) <= len(asked)
    slack = 15 * 10**6
    assert any(
        start - slack <= p.start_ns and p.end_ns <= end + slack for p in pauses for start, end in asked
    )


@pytest.mark.parametrize(("engine", "jdk"), [("async-profiler", None), ("jfr", 8), ("jfr", 25)])
def test_environment_properties_and_command_line_stay_in_the_jvm(
    workload, backend, events, tmp_path, engine, jdk
):
    # The application's own recording puts all three into the chunks that the JDK's recorder shares.
    own = tmp_path / "own.jfr"
    options = ["-Dpassword=hunter-property", f"-XX:StartFlightRecording=dumponexit=true,filename={own}"]
    env = {"PASSWORD": "hunter-variable", "OTEL_RESOURCE_ATTRIBUTES": "process.command_line=hunter,zone=a"}
    settings = {"jfr_settings": "default"} if jdk == 25 else {}
    jvm = workload("Plain busy hunter-argument", engine=engine, jdk=jdk, options=options, env=env, **settings)
    jvm.wait_for_chunks(backend, 2)
    jvm.finish()

    assert set(re.findall(rb"hunter-(property|variable|argument)", own.read_bytes())) == {
        b"property",
        b"variable",
        b"argument",
    }
    assert not any(b"hunter" in request.body or "hunter" in request.path for request in backend.requests)
    assert query(backend.requests[0].path)["zone"] == "a"
    assert of_type(events(), "jdk.ActiveSetting")


@pytest.mark.parametrize("jdk", [8, 17, 25])
def test_jdk_engine_names_a_thread_that_ended_before_the_cut(workload, events, jdk):
    jvm = workload("Plain exitSoon", jdk=jdk, engine="jfr", upload_interval="1h", options=["-Dmillis=500"])
    jvm.finish()

    samples = [sample for sample in of_type(events(), CPU) if work_method(sample.stack) == 0]
    assert samples and all(sample.thread != 0 for sample in samples)


def test_bad_values_are_named_and_the_application_starts(workload, backend):
    env = {"PROFGATE_CPU_INTERVAL": "fast", "PROFGATE_HEADERS": "hunter", "PROFGATE_TENNANT": "a"}
    jvm = workload("Plain idle", env=env)
    jvm.wait_for_chunks(backend)
    jvm.finish()

    assert len(jvm.complaints()) == 3
    assert jvm.log_lines('PROFGATE_CPU_INTERVAL in the environment is "fast": expected a duration')
    assert jvm.log_lines("PROFGATE_TENNANT .* did you mean PROFGATE_TENANT")
    assert "hunter" not in jvm.log


def test_changed_file_retunes_and_switches_profiling_without_a_restart(workload, backend, events, tmp_path):
    link = tmp_path / "profgate.properties"

    def publish(text):
        """Swaps a link, as Kubernetes does for a ConfigMap."""
        target = tmp_path / f"version-{len(list(tmp_path.iterdir()))}"
        target.write_text(text)
        (tmp_path / "next").symlink_to(target)
        (tmp_path / "next").rename(link)

    def recorded_from_now():
        # Those before may have been queued before the change.
        jvm.wait_for_chunks(backend, 3)
        return events(jvm.wait_for_chunks(backend, 2))

    publish("enabled=false")
    jvm = workload("Plain busy", config_file=link)
    jvm.wait_for_log("profiling is off")
    assert backend.requests == []

    publish("profgate.events=cpu\nPROFGATE_CPU_INTERVAL=3ms")
    recorded = recorded_from_now()
    assert {one["interval"] for one in settings_by_chunk(recorded)} == {"3000000"}
    assert {SAMPLE_TYPES.get(event.type) for event in recorded} == {"cpu", None}

    publish("events=wall\nwall.interval=9ms")
    jvm.wait_for_log("settings changed: events, cpu.interval, wall.interval")
    assert {SAMPLE_TYPES.get(event.type) for event in recorded_from_now()} == {"wall", None}

    publish("engine=jfr")
    jvm.wait_for_log("records .* with jfr")
    assert all("period" in one for one in settings_by_chunk(recorded_from_now()))

    publish("enabled=false")
    jvm.wait_for_log("profiling is off", 2)
    jvm.finish()
    assert jvm.complaints() == []


def test_duty_cycle_records_one_event_after_another_and_then_rests(workload, backend, events):
    settings = {"upload_interval": "1500ms", "duty_duration": "200ms", "duty_order": "wall,cpu"}
    jvm = workload("Plain busy", events="cpu,wall", **settings)
    sent = jvm.wait_for_chunks(backend, 6)[:6]

    assert ["wall" if "wall" in one else "cpu" for one in settings_by_chunk(events(sent))] == [
        "wall",
        "cpu",
    ] * 3
    (_, _, _, fourth, fifth, _) = map(start_and_duration_ns, sent)
    assert fifth[0] - sum(fourth) > 500 * 10**6


@pytest.mark.parametrize("way", ["autoconfigured", "underTracingAgent"])
def test_nested_labels_and_the_span_reach_a_task_with_its_submitters_stack(workload, backend, events, way):
    # Under the tracing agent the jar is there twice: as its extension, and as the application's library.
    options = jvms.opentelemetry_options(backend.url, "http/protobuf")
    options = options[1:] if way == "autoconfigured" else options + jvms.profgate_options(backend.url)
    more = ["-Dotel.traces.exporter=none"] if way == "autoconfigured" else []
    jvm = workload(
        f"Library {way}", options=options + more, events="cpu", cpu_interval="1ms", profile_id="root"
    )
    by_method = collections.defaultdict(list)
    while not all(by_method[method] for method in range(4)):
        for sample in of_type(events(jvm.wait_for_chunks(backend, 3)), CPU):
            by_method[work_method(sample.stack)].append(sample)
    jvm.finish()

    assert jvm.complaints() == []
    assert len(jvm.log_lines(r"\[profgate\] INFO agent")) == 1
    assert all(s.tag.labels == {"tenant": "a&b=ü", "step": "inner"} for s in by_method[0])
    assert all(s.tag.labels == {"tenant": "a&b=ü", "step": "outer"} for s in by_method[1])
    assert all(s.tag.span_id == s.tag.root_id != "" for method in range(3) for s in by_method[method])
    assert all(s.tag.span_id == "" and s.tag.labels == {} for s in by_method[3])
    task = by_method[2][0]
    assert task.tag.labels["step"] == "outer"
    assert re.match(
        r"workloads.Library.submitTask:\d+;workloads.Library.traced:\d+;", task.tag.labels["profgate.caller"]
    )

    resource = query(next(r.path for r in backend.requests if "/v1/jfr" in r.path))
    assert resource["service.name"] == "shop" and resource["telemetry.sdk.language"] == "java"
    assert "process.command_args" not in resource
    if way == "underTracingAgent":
        spans = backend.wait_for_spans(2)
        assert resource["service.instance.id"] == spans[0].resource["service.instance.id"]
        assert all(
            s.attributes.get("pyroscope.profile.id") == (None if s.parent_id else s.span_id) for s in spans
        )


# With this engine the agent must keep every activation until the cut.
def test_labels_with_endless_distinct_values_fit_a_small_heap(workload, backend, events):
    options = ["-Xms48m", "-Xmx48m", "-XX:+ExitOnOutOfMemoryError"]
    jvm = workload(
        "Library endlessLabels",
        options=options,
        upload_interval="1h",
        label_buffer_size="4m",
        engine="jfr",
        cpu_interval="1ms",
    )
    jvm.wait_for_chunks(backend)
    jvm.finish()

    assert jvm.log_lines("^errors") == ["errors 0"]
    assert any("request" in sample.tag.labels for sample in of_type(events(), CPU))


@pytest.mark.parametrize(("engine", "jdk"), [("async-profiler", None), ("jfr", None), ("jfr", 8)])
def test_example_interrupts_the_thread_that_allocates_too_much(workload, backend, engine, jdk):
    jvm = workload("AllocationGuard", engine=engine, jdk=jdk)
    jvm.finish()

    assert [line.split()[1] for line in jvm.log_lines("^interrupting")] == ["greedy"]
    assert jvm.log_lines("modest is still running: true")
    assert backend.requests == []


def test_sdk_that_is_configured_by_a_yaml_file_gets_labels_too(workload, backend, events, tmp_path):
    config = tmp_path / "otel.yaml"
    exporter = {"otlp_http": {"endpoint": f"{backend.url}/v1/traces"}}
    model = {
        "file_format": "1.0",
        "resource": {"attributes": [{"name": "service.name", "value": "from-yaml"}]},
        "tracer_provider": {"processors": [{"simple": {"exporter": exporter}}]},
    }
    config.write_text(json.dumps(model))
    options = [f"-javaagent:{paths.jar('opentelemetry-javaagent')}", f"-Dotel.config.file={config}"]
    options += jvms.profgate_options(backend.url)
    jvm = workload("Library underTracingAgent", options=options, events="cpu", profile_id="root")
    jvm.wait_for(lambda: len(backend.spans()) >= 2, "spans", timeout=240)

    def labelled():
        return [s for s in of_type(events(jvm.wait_for_chunks(backend, 3)), CPU) if work_method(s.stack) == 1]

    samples = jvm.wait_for(labelled, "samples inside a span")
    jvm.finish()

    stamped = {span.attributes.get("pyroscope.profile.id") for span in backend.spans() if not span.parent_id}
    assert {sample.tag.root_id for sample in samples} <= stamped
    last_upload = [request for request in backend.requests if "/v1/jfr" in request.path][-1]
    assert query(last_upload.path)["service.name"] == "from-yaml"
