"""A full store keeps old data as roll-ups, and its slowest and failed requests whole."""

import pytest

from support import otlp
from support.made_up import MS, START
from support.store import bulky_span, wait_until_stored
from support.traffic import Step, ask, cpu_samples, named, request, send
from support.viewer import Api

USUAL = {f"Shop.serve;Shop.{name}": 0.1 for name in ("price", "search", "render", "sign")}
START_S = START // 10**9


def run_version(gate, version, cores):
    """For two minutes, with 200 requests. Gives the slowest request and the failed one."""
    resource = otlp.RESOURCE | {"service.version": f"v{version}"}
    spans = [
        request(
            "GET /cart", 120_000 * version + 600 * i, [Step("lock", 900 if i == 50 else 20, "Stock#take")]
        )
        for i in range(200)
    ]
    traces = otlp.traces_request(spans, resource)
    traces.resource_spans[0].scope_spans[0].spans[70].status.code = 2
    assert gate.post_otlp(traces).ok
    waiting = ("com.example.Stock.take",), 900 * MS, (spans[50].start_ns + 1,), {"span.name": "GET /cart"}
    wall = otlp.Sample("wall", "nanoseconds", *waiting, spans[50].trace_id, spans[50].span_id, resource)
    send(gate, samples=[wall, *cpu_samples(version, cores, 120 * version, 120, resource, "GET /cart")])
    wait_until_stored(gate)
    return spans[50], spans[70], spans[90]


def crowd_out(gate, store):
    """Sends another service's data until none of the blocks before it is left."""
    last_block = store.ask("SELECT max(id) FROM blocks")
    while store.ask("SELECT min(id) FROM blocks") <= last_block:
        for _ in range(10):
            root = otlp.Span(start_ns=START + 3600_000 * MS, end_ns=START + 3600_001 * MS)
            bulk = bulky_span(100, parent_id=root.span_id, start_ns=root.start_ns, end_ns=root.end_ns)
            assert gate.post_spans([bulk], {"service.name": "other"}).ok
        wait_until_stored(gate)


@pytest.fixture
def gate(gateway, store):
    return gateway(exporters=store.exporters(retention={"max_size": "4MiB"}), extensions={"viewer": {}})


def test_totals_stay_exact_by_minute_version_and_endpoint(gate, store):
    run_version(gate, 1, USUAL)
    run_version(gate, 2, USUAL | {"Shop.serve;Shop.sign": 0.2})
    minute = (START_S + 180) // 60 * 60
    shop = ["--store", store.path, "--service", "shop"]

    def answers():
        return [
            *(ask("top", *shop, "--by", by)["rows"] for by in ("method", "version", "endpoint")),
            store.total("--type", "wall"),
            store.total("--type", "cpu", "--from", str(minute), "--to", str(minute + 60)),
            store.total("--type", "cpu", "--attribute", "service.version=v1", "--endpoint", "GET /cart"),
            sorted(store.query("--type", "cpu").splitlines()),
            [
                (row["name"], row["requests"], row["failed"])
                for row in Api(gate.url("viewer"))("endpoints", service="shop")["endpoints"]
            ],
            named(ask("diff", *shop, "v1", "v2")),
        ]

    before = answers()
    crowd_out(gate, store)

    assert answers() == before and all(before)
    assert "rolled up" in ask("top", *shop)["notes"][0] and store.size <= 4 << 20


def test_the_slowest_and_the_failed_requests_stay_whole(gate, store, profgate):
    slowest, failed, usual = run_version(gate, 1, USUAL)

    crowd_out(gate, store)

    api = Api(gate.url("viewer"))
    assert api("traces", service="shop")["traces"][0]["trace"] == slowest.trace_id
    assert named(ask("explain", "--store", store.path, "--trace", slowest.trace_id)) == [
        ("lock", "Stock#take")
    ]
    assert store.total("--type", "wall", "--trace", slowest.trace_id) == 900 * MS
    assert api("trace", trace=failed.trace_id)["spans"][0]["failed"]
    gone = profgate("explain", "--store", store.path, "--trace", usual.trace_id)
    assert b"only the slowest and the failed requests are kept" in gone.stderr


def test_hours_of_roll_ups_hide_no_detail_of_the_data_that_is_still_whole(gate, store):
    def send_minute(from_s):
        resource = otlp.RESOURCE | {"processor": "card"}
        samples = cpu_samples(from_s, USUAL, from_s, 60, resource)
        for sample in samples:
            sample.attributes = {"thread.name": "exec-3"}
        send(gate, samples=samples)
        wait_until_stored(gate)
        return sum(sample.value * len(sample.timestamps) for sample in samples)

    old = send_minute(-7200)
    crowd_out(gate, store)
    whole = send_minute(7200) + send_minute(7500) + send_minute(7800)
    shop = ["--store", store.path, "--service", "shop"]

    assert store.total("--type", "cpu", "--thread", "exec-3") == whole
    for by, name, total in [
        ("instance", "one", whole),
        ("thread.name", "exec-3", whole),
        ("processor", "card", old + whole),
    ]:
        assert [(row["name"], row["value"]) for row in ask("top", *shop, "--by", by)["rows"]] == [
            (name, total)
        ]


def test_without_roll_ups_old_data_is_deleted(gateway, store):
    gate = gateway(exporters=store.exporters(retention={"max_size": "4MiB", "roll_up": False}))
    run_version(gate, 1, USUAL)

    crowd_out(gate, store)

    assert store.total() == 0
