"""What a Pyroscope client pushes leaves the gateway as a direct push would have arrived."""

import gzip
import json
import time

import grpc
import pytest

from support import jfr_writer, net, paths
from support.exporting import Row, profiles_request
from support.pyroscope_totals import CPU, TYPE_IDS
from support.pyroscope_wire import FORM, field, form, pprof

PUSH = "/push.v1.PusherService/Push"


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def message(*fields):
    """Protobuf from pairs of a field's number and an int, a str or bytes."""
    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        else:
            raw = value.encode() if isinstance(value, str) else value
            out += varint(number << 3 | 2) + varint(len(raw)) + raw
    return out


def push_request(name, columns, period):
    strings = {"": 0}

    def string(text):
        return strings.setdefault(text, len(strings))

    def value_type(text):
        return message(*zip((1, 2), map(string, text.split(":"))))

    labels = [
        (3, message((1, string(k)), (2, string(v)))) for k, v in [("team", "red"), ("span_id", "ab" * 8)]
    ]
    values = [(2, 7 * 10**column) for column in range(len(columns))]
    fields = [
        *((1, value_type(column)) for column in columns),
        (2, message((1, 1), *values, *labels)),
        (4, message((1, 1), (4, message((1, 1))))),
        (5, message((1, 1), (2, string("com/example/Shop.sell")))),
        (9, time.time_ns()),
        (11, value_type(period)),
    ]
    pprof = message(*fields, *((6, text) for text in strings))
    series = {
        "__name__": name,
        "__delta__": "false",
        "service_name": "shop",
        "pyroscope_spy": "alloy.java",
        "zone": "b",
    }
    pairs = [(1, message((1, key), (2, value))) for key, value in series.items()]
    return message((1, message(*pairs, (2, message((1, pprof))))))


def stored(pyroscope, tenant):
    return {
        type_id: (
            profile["labels"],
            [(s["stack"], s["labels"], s["values"][column]) for s in profile["samples"]],
        )
        for profile in pyroscope.accepted()
        if profile["tenant"] == tenant
        for column, type_id in enumerate(profile["type_ids"])
    }


@pytest.mark.parametrize(
    ("name", "columns", "period"),
    [
        ("process_cpu", "cpu:nanoseconds", "cpu:nanoseconds"),
        ("process_cpu", "samples:count cpu:nanoseconds", "cpu:nanoseconds"),
        ("mutex", "contentions:count delay:nanoseconds", "mutex:count"),
        ("block", "contentions:count delay:nanoseconds", "contentions:count"),
        ("memory", "alloc_in_new_tlab_objects:count alloc_in_new_tlab_bytes:bytes", "space:bytes"),
        (
            "memory",
            "alloc_objects:count alloc_space:bytes inuse_objects:count inuse_space:bytes",
            "space:bytes",
        ),
        ("memory", "live:count", "objects:count"),
        ("goroutine", "goroutine:count", "goroutine:count"),
    ],
)
def test_type_ids_labels_and_values_are_those_of_a_direct_push(gateway, pyroscope, name, columns, period):
    gate = gateway(receivers={"pyroscope": {}}, exporters={"pyroscope": {"endpoint": pyroscope.url}})
    body = push_request(name, columns.split(), period)

    for tenant, url in {"direct": pyroscope.url, "relayed": gate.url("pyroscope")}.items():
        assert net.post(url + PUSH, body, {"Content-Type": "application/proto", "X-Scope-OrgID": tenant}).ok

    assert gate.stop() == 0
    assert stored(pyroscope, "relayed") == stored(pyroscope, "direct") != {}


@pytest.fixture
def relay(gateway, pyroscope):
    return gateway(receivers={"pyroscope": {}}, exporters={"pyroscope": {"endpoint": pyroscope.url}})


def ingest(gate, query="name=shop", **parts):
    return net.post(f"{gate.url('pyroscope')}/ingest?{query}", form(**parts), FORM)


def display_names(**names):
    return json.dumps({column: {"display-name": name} for column, name in names.items()}).encode()


# A client, its columns, its sample_type_config, and the one name that Pyroscope gives all those columns.
CLIENTS = [
    (
        "dotnet",
        "cpu:nanoseconds lock_time:nanoseconds",
        display_names(lock_time="mutex_duration"),
        "process_cpu",
    ),
    (
        "dotnet-locks",
        "lock_count:count lock_time:nanoseconds",
        display_names(lock_count="mutex_count"),
        "mutex",
    ),
    ("dotnet-exceptions", "exception:count", b"{}", "exception"),
    ("python", "samples:count", display_names(samples="cpu"), "process_cpu"),
    ("go", "samples:count cpu:nanoseconds", b"", "process_cpu"),
    ("go-mutex", "contentions:count delay:nanoseconds", b"", "mutex"),
    ("go-goroutines", "goroutine:count", b"", "goroutines"),
    ("node", "samples:count wall:microseconds", b"", "wall"),
    ("node-with-cpu", "samples:count wall:nanoseconds cpu:nanoseconds", b"", "wall"),
    ("node-heap", "objects:count space:bytes", b"", "memory"),
    ("unnamed-samples", "samples:count", b"{}", "samples"),
    ("other", "first:count last:count", b"", "last"),
]


def test_ingested_pprof_leaves_under_pyroscopes_own_type_ids(relay, pyroscope):
    expected = {}
    for client, columns, config, name in CLIENTS:
        values = {column: 7 * 10**n for n, column in enumerate(columns.split())}
        assert ingest(relay, f"name={client}", profile=pprof(values, "a:b"), sample_type_config=config).ok
        expected |= {(client, f"{name}:{column}:a:b"): value for column, value in values.items()}

    assert relay.stop() == 0

    assert expected == {
        (profile["labels"]["service_name"], type_id): total
        for profile in pyroscope.accepted()
        for type_id, total in zip(profile["type_ids"], profile["totals"])
    }


@pytest.mark.parametrize("config", [b"{", b"[]"])
def test_sample_type_config_that_is_no_json_object_is_refused(relay, config):
    answer = ingest(relay, profile=pprof({"cpu:nanoseconds": 1}), sample_type_config=config)

    assert answer.status == 422 and "sample_type_config" in answer.text


def test_scripts_functions_and_an_old_clients_time_come_out_as_from_pyroscope(relay, pyroscope):
    now = int(time.time())
    for spy, file in [
        ("pyspy", "app.py"),
        ("pyspy", "/srv/app.py"),
        ("rbspy", "/a.rb"),
        ("gospy", "main.go"),
    ]:
        profile = pprof({"samples:count": 1}, file=file) + field(9, now * 10**6)
        assert ingest(relay, f"name={file}&spyName={spy}&from={now}", profile=profile).ok

    assert relay.stop() == 0

    frames = {p["labels"]["service_name"]: p["samples"][0]["stack"][0] for p in pyroscope.accepted()}
    assert frames == {
        "app.py": "app.py work",
        "/srv/app.py": "work",
        "/a.rb": "/a.rb work",
        "main.go": "work",
    }
    assert {profile["time_ns"] for profile in pyroscope.accepted()} == {now * 10**9}


@pytest.mark.parametrize("kind", ["ExecutionSample", "WallClockSample"])
def test_recording_in_wall_mode_keeps_the_cpu_profile_that_pyroscope_derives(relay, pyroscope, kind):
    chunk = jfr_writer.Chunk(start_ns=time.time_ns()).settings(event="wall", interval=10**7)
    for frame, state, times in [("App.compute", "STATE_RUNNABLE", 3), ("App.sleep", "STATE_SLEEPING", 5)]:
        for _ in range(times):
            chunk.event(kind, stackTrace=chunk.stack(frame), state=jfr_writer.STATES.index(state), samples=1)
    query = "name=shop&format=jfr&spyName=javaspy&sampleRate=100"

    assert net.post(f"{relay.url('pyroscope')}/ingest?{query}", bytes(chunk)).ok

    assert relay.stop() == 0
    assert pyroscope.totals() == {CPU: 3 * 10**7, TYPE_IDS["wall"]: 8 * 10**7}


def test_real_pyroscope_java_in_wall_mode_has_cpu_samples_as_when_it_sends_directly(
    relay, pyroscope, backend, shop
):
    settings = {
        "server.address": backend.url,
        "format": "jfr",
        "upload.interval": "1s",
        "profiler.event": "wall",
    }
    options = (f"-Dpyroscope.{key}={value}" for key, value in settings.items())
    service = shop([f"-javaagent:{paths.jar('pyroscope')}", *options])
    service.drive(1)
    backend.wait_for_request(len(backend.requests) + 1)
    service.stop()

    for upload in backend.requests:
        for tenant, url in {"direct": pyroscope.url, "relayed": relay.url("pyroscope")}.items():
            headers = {"Content-Type": upload.headers["content-type"], "X-Scope-OrgID": tenant}
            assert net.post(url + upload.path, upload.body, headers).ok

    assert relay.stop() == 0
    shares = {"direct": {CPU: 0, TYPE_IDS["wall"]: 0}, "relayed": {CPU: 0, TYPE_IDS["wall"]: 0}}
    for profile in pyroscope.accepted():
        shares[profile["tenant"]][profile["type_ids"][0]] += profile["totals"][0]
    direct, relayed = (totals[CPU] / totals[TYPE_IDS["wall"]] for totals in shares.values())
    assert direct > 0 and relayed == pytest.approx(direct, rel=0.25)


@pytest.mark.parametrize(
    ("sample_type", "period_type"),
    [(("samples", "count"), ("cpu", "nanoseconds")), (("itimer", "ns"), ("itimer", "ns"))],
)
def test_otlp_route_gives_what_pyroscopes_own_would(relay, pyroscope, sample_type, period_type):
    def request(jvm):
        made = profiles_request(
            [Row(["main"], 3)], {"service.name": "shop", "jvm": jvm}, sample_type, period_type
        )
        made.resource_profiles[0].scope_profiles[0].profiles[0].period = 1000
        return made.SerializeToString()

    export = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"
    for tenant, address in {"direct": pyroscope.address, "relayed": relay.addresses["pyroscope"]}.items():
        headers = {
            "Content-Type": "application/x-protobuf",
            "Content-Encoding": "gzip",
            "X-Scope-OrgID": tenant,
        }
        assert net.post(f"http://{address}/v1development/profiles", gzip.compress(request("a")), headers).ok
        with grpc.insecure_channel(address) as channel:
            channel.unary_unary(export)(request("b"), metadata=[("x-scope-orgid", tenant)])

    assert relay.stop() == 0
    direct, relayed = (
        sorted(
            (p["labels"]["jvm"], p["type_ids"], p["totals"])
            for p in pyroscope.accepted()
            if p["tenant"] == tenant
        )
        for tenant in ("direct", "relayed")
    )
    assert relayed == direct and len(direct) == 2


def test_real_pyroscope_java_can_send_otlp(relay, pyroscope, shop):
    settings = {
        "server.address": relay.url("pyroscope"),
        "format": "otlp",
        "upload.interval": "1s",
        "application.name": "shop",
    }
    options = (f"-Dpyroscope.{key}={value}" for key, value in settings.items())
    service = shop([f"-javaagent:{paths.jar('pyroscope')}", *options])

    def shop_profiles():
        service.drive(1)
        return [profile for profile in pyroscope.accepted() if "Pricing" in str(profile["samples"])]

    assert relay.wait_for(shop_profiles, "samples of the shop")[0]["totals"][0] > 0
    assert not relay.log_lines("warn|error") and not pyroscope.refused()
