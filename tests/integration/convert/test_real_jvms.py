"""Real JVMs write recordings, and our reading is held against the JDK's own."""

import collections
import json
import subprocess
from pathlib import Path

import pytest

from support import otlp, paths
from support.process import environment

JAVA = Path(__file__).parent / "java"
SECRET = "hunter2-must-stay-inside"
VERSIONS = [8, *(pytest.param(version, marks=pytest.mark.slow) for version in (11, 17, 21)), 25]

# Each event's weight field, and the sample type that we make of it.
EVENTS = {
    "jdk.ExecutionSample": ("none", "cpu"),
    "jdk.CPUTimeSample": ("samplingPeriod", "cpu"),
    "jdk.ObjectAllocationInNewTLAB": ("tlabSize", "alloc_in_new_tlab_bytes"),
    "jdk.ObjectAllocationOutsideTLAB": ("allocationSize", "alloc_outside_tlab_bytes"),
    "jdk.ObjectAllocationSample": ("weight", "jdk.ObjectAllocationSample"),
    "jdk.OldObjectSample": ("objectSize", "live"),
    "jdk.JavaMonitorEnter": ("duration", "lock"),
    "jdk.ThreadPark": ("duration", "park"),
    "jdk.JavaExceptionThrow": ("none", "exceptions"),
    "jdk.SocketRead": ("duration", "socket_read"),
    "jdk.SocketWrite": ("duration", "socket_write"),
    "jdk.FileRead": ("duration", "file_read"),
    "jdk.FileWrite": ("duration", "file_write"),
    "shop.Query": ("rows", "shop.Query"),
}
KINDS = {
    "interpreted": "Interpreted",
    "compiled": "JIT compiled",
    "inlined": "Inlined",
    "java_native": "Native",
}
PRIMITIVES = {
    "B": "byte",
    "C": "char",
    "I": "int",
    "J": "long",
    "Z": "boolean",
    "S": "short",
    "D": "double",
    "F": "float",
}

Event = collections.namedtuple("Event", "thread thread_id state frames object_class time value")


def java(home, tool, *arguments):
    command = [home / "bin" / tool, *arguments]
    run = subprocess.run(command, capture_output=True, env=environment({"PASSWORD": SECRET}))
    assert run.returncode == 0, run.stderr.decode()
    return run.stdout.decode()


def source_type(name):
    element = name.lstrip("[")
    if element == name:
        return name.replace("/", ".")
    return PRIMITIVES.get(element, element[1:-1].replace("/", ".")) + "[]" * (len(name) - len(element))


def events_of_the_jdk(home, folder, path):
    wanted = (f"{name}={field}" for name, (field, _) in EVENTS.items())
    found = collections.defaultdict(list)
    for line in java(home, "java", "-cp", folder, "Reference", path, *wanted).splitlines():
        name, time, value, thread, thread_id, state, object_class, *frames = line.split("\t")
        state = state.removeprefix("STATE_").lower()
        stack = tuple(frames or ["[no stack] 0 "])
        found[name].append(
            Event(thread, int(thread_id), state, stack, source_type(object_class), int(time), int(value))
        )
    return found


def our_events(request):
    tables = request.dictionary
    strings = tables.string_table

    def attributes(indices):
        table = (tables.attribute_table[index] for index in indices)
        return {strings[a.key_strindex]: a.value.string_value or a.value.int_value for a in table}

    def frame(location):
        [line] = location.lines
        kind = KINDS.get(attributes(location.attribute_indices).get("profgate.frame.kind"), "")
        return f"{strings[tables.function_table[line.function_index].name_strindex]} {line.line} {kind}"

    frames = ["", *map(frame, tables.location_table[1:])]
    found = collections.defaultdict(list)
    for profile in request.resource_profiles[0].scope_profiles[0].profiles:
        events = found[strings[profile.sample_type.type_strindex].replace("live_bytes", "live")]
        for sample in profile.samples:
            own = attributes(sample.attribute_indices)
            stack = tuple(frames[index] for index in tables.stack_table[sample.stack_index].location_indices)
            thread = (own.get("thread.name", ""), own.get("thread.id", 0), own.get("thread.state", ""))
            for time, value in zip(sample.timestamps_unix_nano, sample.values, strict=True):
                events.append(Event(*thread, stack, own.get("object.class", ""), time, value))
    return found


def assert_same(name, ours, theirs):
    assert theirs, f"the workload made no {name}"
    ours, theirs = sorted(ours), sorted(theirs)
    assert [event[:5] for event in ours] == [event[:5] for event in theirs], name
    for our, their in zip(ours, theirs):
        # Newer JDKs time all chunks by the first one's header, and we time each by its own.
        assert abs(our.time - their.time) < 50 * 10**6, name
        assert abs(our.value - their.value) <= 1 + their.value * 1e-6, name


@pytest.mark.parametrize("version", VERSIONS)
def test_every_event_reads_as_the_jdk_reads_it(convert, profgate, jdk, tmp_path, version):
    home, path = jdk(version), tmp_path / "busy.jfr"
    java(
        home,
        "javac",
        "-encoding",
        "UTF-8",
        "-Xlint:all",
        "-Werror",
        "-d",
        tmp_path,
        JAVA / "Busy.java",
        JAVA / "Reference.java",
    )
    java(home, "java", "-XX:+UseSerialGC", f"-Dtoken={SECRET}", "-cp", tmp_path, "Busy", path)
    theirs = events_of_the_jdk(home, tmp_path, path)

    report = profgate("inspect", "--json", path).stdout
    request = convert.request(path, "--raw-names")
    ours = our_events(request)
    # Some events count only in a chunk that lacks a better kind, as a very short one may.
    ours.pop("alloc_sample_bytes", None)
    for name in ("shop.Query", *theirs.keys() & {"jdk.ObjectAllocationSample"}):
        ours |= our_events(convert.request(path, "--raw-names", "--event", name, "--weight", EVENTS[name][0]))
        theirs[name] = [event._replace(object_class="") for event in theirs[name]]
    # The JDK records an Error twice, the second time in Error's own constructor.
    thrown = theirs["jdk.JavaExceptionThrow"]
    thrown[:] = [event for event in thrown if not event.frames[0].startswith("java.lang.Error.<init>")]
    executions = theirs.pop("jdk.ExecutionSample", [])
    if version < 25:
        theirs["jdk.ExecutionSample"] = [event._replace(value=10**7) for event in executions]
    else:
        chunks = [{e["name"]: e["count"] for e in chunk["events"]} for chunk in json.loads(report)["chunks"]]
        stand_ins = sum(c.get("jdk.ExecutionSample", 0) for c in chunks if "jdk.CPUTimeSample" not in c)
        assert sum(bool(event.state) for event in ours["cpu"]) == stand_ins
        ours["cpu"] = [event for event in ours["cpu"] if not event.state]
    assert (
        {EVENTS[name][1] for name in theirs}
        == set(ours)
        >= {kind for _, kind in EVENTS.values()} - {"jdk.ObjectAllocationSample"}
    )
    for name, events in theirs.items():
        assert_same(name, ours[EVENTS[name][1]], events)
    assert not otlp.has_unknown_fields(request)

    assert len(json.loads(report)["chunks"]) > 1 and "OpenJDK" in json.loads(report)["jvm_version"]
    assert SECRET.encode() in path.read_bytes()
    assert SECRET.encode() not in report + request.SerializeToString() + profgate("inspect", path).stdout


@pytest.mark.alone
def test_a_five_second_sleep_totals_five_seconds_at_any_interval(convert, jdk, tmp_path):
    home, class_path = jdk(25), f"{paths.jar('async-profiler')}:{tmp_path}"
    java(home, "javac", "-cp", class_path, "-d", tmp_path, JAVA / "Sleeper.java")
    command = [
        home / "bin/java",
        "--enable-native-access=ALL-UNNAMED",
        "-XX:+UseSerialGC",
        "-cp",
        class_path,
        "Sleeper",
    ]
    intervals = ("5ms", "20ms", "100ms")
    runs = [subprocess.Popen([*command, each, tmp_path / each], env=environment()) for each in intervals]
    assert [run.wait() for run in runs] == [0, 0, 0]
    for each in intervals:
        total = convert.total(tmp_path / each, "--type", "wall", "--include", "Sleeper.nap")
        assert 4e9 <= total <= 5.6e9, each
