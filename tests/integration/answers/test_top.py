"""`profgate top`, and the selection of requests by what their spans say."""

import pytest

from support import otlp
from support.made_up import MS
from support.made_up_fleet import Orders
from support.totals import collapsed_total
from support.traffic import Step, ask, request

TENANT = "http.request.header.x-tenant"


def sample_of(span, method, ms, thread="http-nio-8080-exec-1"):
    stack = (
        "java.lang.Thread.run",
        "com.example.Shop.serve",
        f"com.example.{method}",
        "java.util.HashMap.get",
    )
    labels = {"span.name": span.name, "thread.name": thread}
    ids = span.trace_id, span.span_id
    return otlp.Sample(
        "cpu", "nanoseconds", stack, ms * MS, (span.start_ns + 1,), labels, *ids, otlp.RESOURCE
    )


@pytest.fixture
def shop_day(served):
    """Ten cheap carts of acme, and two costly searches of initech, of which the slower one failed."""
    carts = [
        request("GET /cart", 100 * i, [Step("cpu", 20)], attributes={TENANT: ["acme"], "http.status": 200})
        for i in range(10)
    ]
    searches = [
        request("GET /search", 2000 + ms, [Step("lock", ms)], attributes={TENANT: ["initech"]})
        for ms in (300, 900)
    ]
    traces = otlp.traces_request(carts + searches)
    traces.resource_spans[0].scope_spans[0].spans[-1].status.code = 2
    assert served.gate.post_otlp(traces).ok
    samples = [sample_of(span, "Cart.total", 10, f"http-nio-8080-exec-{i}") for i, span in enumerate(carts)]
    served.send(samples=samples + [sample_of(span, "Search.rank", 150, "search-1") for span in searches])
    return served


def rows(answer):
    return [(row["name"], row["value"] // MS, row["requests"]) for row in answer["rows"]]


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("method", [("Search#rank", 300, 12), ("Cart#total", 100, 12)]),
        ("endpoint", [("GET /search", 300, 2), ("GET /cart", 100, 10)]),
        ("thread", [("search-*", 300, 12), ("http-nio-8080-exec-*", 100, 12)]),
        ("instance", [("one", 400, 12)]),
        ("cause", [("lock", 300, 2), ("cpu", 100, 10)]),
        (TENANT, [("initech", 300, 2), ("acme", 100, 10)]),
    ],
)
def test_costs_are_ranked_in_total_and_for_each_request(shop_day, by, expected):
    answer = shop_day.ask("top", "--by", by)

    assert rows(answer) == expected and answer["sum"] == 400 * MS
    assert answer["rows"][0]["per_request"] == pytest.approx(expected[0][1] * MS / expected[0][2])
    assert shop_day.api("top", by=by)["rows"] == answer["rows"]


@pytest.mark.parametrize(
    ("flags", "ms"),
    [
        (["--span-attribute", f"{TENANT}=acme"], 100),
        (["--span-attribute", "http.status=200"], 100),
        (["--cause", "lock"], 300),
        (["--failed"], 150),
        (["--slower-than", "100ms", "--faster-than", "500ms"], 150),
    ],
)
def test_requests_are_selected_by_their_spans(shop_day, flags, ms):
    assert shop_day.ask("top", *flags)["sum"] == shop_day.store.total(*flags) == ms * MS


def test_the_viewer_selects_requests_in_the_same_way(shop_day):
    assert int(shop_day.api("flame", span_attribute=f"{TENANT}=initech")["total"]) == 300 * MS
    assert [trace["failed"] for trace in shop_day.api("traces", service="shop", failed="true")["traces"]] == [
        True
    ]
    assert len(shop_day.api("traces", service="shop", cause="cpu")["traces"]) == 10


def test_a_recordings_total_is_that_of_convert(profgate, recording):
    path = recording("ap45-spans").path

    answer = ask("top", path, "--type", "wall", "--by", "thread", "--limit", "1000", "--show-idle")

    converted = profgate("convert", path, "--type", "wall", "--format", "collapsed").stdout
    assert answer["sum"] == sum(row["value"] for row in answer["rows"]) == collapsed_total(converted)


@pytest.mark.parametrize("by", ["method", "thread", "endpoint"])
def test_idle_threads_are_left_out_as_in_the_viewers_flame_graph(served, by):
    Orders().send(served.gate)
    served.send()
    wall = {"service": "orders", "type": "wall"}

    answer = served.ask("top", "--service", "orders", "--type", "wall", "--by", by)

    assert answer["idle"] == 2 * 20 * 40 * 1000 * MS and "idle threads" in answer["notes"][0]
    assert answer["sum"] == int(served.api("flame", hide_idle="true", **wall)["total"])
    assert served.api("top", by=by, show_idle="true", **wall)["sum"] == answer["sum"] + answer["idle"]


def test_the_file_exporters_folder_is_an_input(gateway, profgate, recording, tmp_path):
    run, folder = recording("ap45-spans"), tmp_path / "chunks"
    gate = gateway(receivers={"jfr": {}}, exporters={"file": {"path": str(folder), "format": "jfr"}})
    for service, instance in ("my shop", "a"), ("my shop", "b"), ("stock", "c"):
        assert gate.post_jfr(run.data, {"service.name": service, "service.instance.id": instance}).ok
    gate.stop()
    each = ask("top", run.path)["sum"]

    assert [
        row["value"] for row in ask("top", folder, "--service", "my shop", "--by", "instance")["rows"]
    ] == [each] * 2
    assert ask("top", folder, "--service", "stock")["sum"] == each
    assert (
        collapsed_total(profgate("convert", folder, "--type", "cpu", "--format", "collapsed").stdout)
        == 3 * each
    )


def test_a_name_stays_text_in_a_terminal_and_in_markdown(served, profgate):
    span = request("GET /\x1b[2J|<b>", 0, [Step("cpu", 20)])
    served.send([span], [sample_of(span, "Cart.total", 10)])
    command = ["top", "--store", served.store.path, "--by", "endpoint"]

    assert b"\x1b" not in profgate(*command).stdout
    assert rb"\|\<b\>" in profgate(*command, "--markdown").stdout


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        (["--type", "alloc"], "cpu"),
        (["--cause", "slow"], "cpu_wait"),
        (["--span-attribute", "tenant"], "KEY=VALUE"),
        (["--limit", "0"], "1"),
    ],
)
def test_bad_input_gets_its_cure(shop_day, profgate, flags, cure):
    run = profgate("top", "--store", shop_day.store.path, *flags)

    assert run.returncode in (1, 2) and cure in run.stderr.decode()


def test_an_unknown_key_is_said_to_be_unknown(shop_day):
    assert (
        "No sample, resource or request has the attribute tenant"
        in shop_day.ask("top", "--by", "tenant")["notes"][0]
    )
