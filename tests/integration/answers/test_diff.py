"""`profgate diff`, on samples that are drawn at random with known rates."""

from xml.etree import ElementTree

import pytest

from support import otlp
from support.made_up import START
from support.made_up_fleet import Orders
from support.traffic import Step, cpu_samples, named, request

USUAL = {f"Shop.serve;Shop.{name}": 0.2 for name in ("price", "search", "render", "sign", "validate")}
SIGN = "Shop.serve;Shop.sign"


def run_version(served, version, cores, requests=0, latency_ms=20, endpoint="GET /cart"):
    """For the minute with that number."""
    resource = otlp.RESOURCE | {"service.version": f"v{version}"}
    samples = cpu_samples(version, cores, 60 * version, 60, resource, endpoint if requests else "")
    spans = [
        request(endpoint, 60_000 * (version + i / requests), [Step("cpu", latency_ms + i % 5)])
        for i in range(requests)
    ]
    served.send(spans, samples, resource)


def scaled(cores, factor):
    return {stack: busy * factor for stack, busy in cores.items()}


def test_a_grown_method_is_named_with_its_uncertainty_and_fails_the_gate(served):
    run_version(served, 1, USUAL)
    run_version(served, 2, USUAL | {SIGN: 0.3})

    answer = served.ask("diff", "v1", "v2", "--fail-above", "20%", code=4)

    assert named(answer) == [("regression", "Shop#sign")]
    assert abs(answer["findings"][0]["change"] - 0.5) < answer["findings"][0]["margin"] < 0.2
    assert served.ask("diff", "--fail-above", "80%") == answer
    assert served.api("changes", before="v1", after="v2")["methods"] == answer["methods"]
    first_s = START // 10**9 + 60
    assert named(served.ask("diff", f"{first_s}..{first_s + 60}", f"{first_s + 60}..")) == named(answer)
    backwards = served.ask("diff", "v2", "v1", "--fail-above", "0%")
    assert [(row["verdict"], row["method"]) for row in backwards["methods"]] == [("improvement", "Shop#sign")]


def test_the_same_code_passes_the_gate(served):
    for version in range(7):
        run_version(served, version, scaled(USUAL, 0.8 + version / 20))

    pairs = [(f"v{a}", f"v{b}") for a in range(7) for b in range(a)]
    kinds = [kind for a, b in pairs for kind, _ in named(served.api("changes", before=a, after=b))]

    assert kinds.count("regression") <= 1


def test_more_traffic_or_another_mix_is_no_alarm(served):
    for version, carts, searches in [(1, 300, 300), (2, 900, 150)]:
        run_version(served, version, scaled(USUAL, carts / 600), carts)
        run_version(
            served, version, {"Shop.serve;Index.scan": searches / 600}, searches, endpoint="GET /search"
        )

    answer = served.ask("diff", "--fail-above", "0%")

    assert answer["per_request"] and not answer["findings"]


TIMER, MAILER = "Timer.tick", "Mailer.send"


def run_mix(served, version, carts, searches, timer=0.2, labels=True, jvms=1):
    """A timer keeps pace with the clock in each JVM, and a mailer with the carts."""
    resource = otlp.RESOURCE | {"service.version": f"v{version}"}
    work = {
        "GET /cart": (carts, scaled(USUAL, carts / 600)),
        "GET /search": (searches, {"Index.scan": searches / 600}),
    }
    spans, samples = [], cpu_samples(version, {MAILER: carts / 3000}, 60 * version, 60, resource)
    for seed, (name, (count, cores)) in enumerate(work.items(), 10 * version):
        spans += [request(name, 60_000 * (version + i / count), [Step("cpu", 20)]) for i in range(count)]
        samples += cpu_samples(seed, cores, 60 * version, 60, resource, name if labels else "")
    served.send(spans, samples, resource)
    for jvm in range(jvms):
        own = resource | ({"service.instance.id": str(jvm)} if jvm else {})
        served.send(samples=cpu_samples(100 * version + jvm, {TIMER: timer}, 60 * version, 60, own))


@pytest.mark.parametrize("labels", [True, False])
def test_background_work_is_no_regression_whatever_the_traffic_does(served, labels):
    for version, (carts, searches, jvms) in enumerate(
        [(300, 300, 1), (6, 6, 1), (900, 900, 1), (550, 50, 1), (300, 300, 3)], 1
    ):
        run_mix(served, version, carts, searches, labels=labels, jvms=jvms)

    for other in "v2", "v3", "v4", "v5":
        for before, after in ("v1", other), (other, "v1"):
            changes = served.api("changes", before=before, after=after)["methods"]
            assert not [each for each in changes if each["verdict"] != "suspect"], (before, after)


@pytest.mark.parametrize("labels", [True, False])
def test_background_work_that_grew_is_judged_by_time(served, labels):
    run_mix(served, 1, 300, 300, labels=labels)
    run_mix(served, 2, 30, 30, timer=0.4, labels=labels)

    answer = served.ask("diff", "--fail-above", "50%", code=4)

    (timer,) = (each for each in answer["methods"] if each["verdict"] == "regression")
    assert (timer["method"], timer["per_second"]) == ("Timer#tick", True)
    assert (timer["before"], timer["after"]) == pytest.approx((0.2e9, 0.4e9), rel=0.12)
    assert "more cpu each second" in answer["findings"][0]["summary"]


def test_the_flame_graph_does_not_scale_a_timer_by_the_traffic(served, tmp_path):
    run_mix(served, 1, 300, 300)
    run_mix(served, 2, 30, 30)

    served.ask("diff", "-o", tmp_path / "diff.txt")

    lines = [line.split() for line in (tmp_path / "diff.txt").read_text().splitlines()]
    ratios = {stack.split(".")[-1]: int(after) / int(before) for stack, before, after in lines}
    assert 0.7 < ratios["tick"] < 1.7 and 0.7 < ratios["scan"] < 1.4


def test_without_requests_a_timer_does_not_grow_when_the_other_work_falls(served):
    run_version(served, 1, USUAL | {TIMER: 0.1})
    run_version(served, 2, scaled(USUAL, 0.4) | {TIMER: 0.1})

    assert "Timer#tick" not in str(served.ask("diff", "--fail-above", "0%")["methods"])


def test_a_growth_is_only_a_suspect_where_other_methods_scatter_as_much(served):
    run_version(served, 1, USUAL)
    run_version(served, 2, USUAL | {SIGN: 0.25, "Shop.serve;Shop.price": 0.14})
    run_version(served, 3, USUAL | {SIGN: 0.4, "Shop.serve;Shop.price": 0.05})

    assert named(served.ask("diff", "v1", "v2", "--fail-above", "10%"))[0] == ("suspect", "Shop#sign")
    assert named(served.ask("diff", "v1", "v3", "--fail-above", "10%", code=4))[0] == (
        "regression",
        "Shop#sign",
    )


@pytest.mark.parametrize(("by_wall_samples", "expected"), [(0.2, []), (0.25, [("suspect", "Shop#sign")])])
def test_a_suspect_is_dropped_if_the_wall_samples_speak_against_it(served, by_wall_samples, expected):
    scattered = {SIGN: 0.25, "Shop.serve;Shop.price": 0.14}
    for version, cpu, wall in (1, USUAL, USUAL), (2, USUAL | scattered, USUAL | {SIGN: by_wall_samples}):
        run_version(served, version, cpu)
        samples = cpu_samples(
            10 + version, wall, 60 * version, 60, otlp.RESOURCE | {"service.version": f"v{version}"}
        )
        running = {"thread.state": "runnable"}
        served.send(
            samples=[
                otlp.Sample(
                    "wall",
                    "nanoseconds",
                    each.stack,
                    each.value,
                    each.timestamps,
                    running,
                    "",
                    "",
                    each.resource,
                )
                for each in samples
            ]
        )

    assert [each for each in named(served.ask("diff")) if each[1] == "Shop#sign"] == expected


def test_the_fleets_timer_and_idle_threads_are_no_regression(served):
    Orders().send(served.gate)
    served.send()

    cpu, wall = (
        served.ask("diff", "--service", "orders", "1", "2", "--type", kind) for kind in ("cpu", "wall")
    )

    assert not cpu["methods"]
    assert {each["method"] for each in wall["methods"]} <= {"Orders#convert", "Orders#count"}
    assert "regression" not in dict(named(served.ask("explain", "--service", "orders")))


def test_with_requests_even_the_only_method_can_grow(served):
    run_version(served, 1, {SIGN: 0.4}, 600)
    run_version(served, 2, {SIGN: 0.4}, 300)

    answer = served.ask("diff", "--fail-above", "50%", code=4)

    assert named(answer) == [("regression", "Shop#sign")]
    assert answer["endpoints"][0]["cost"]["change"] == pytest.approx(1, abs=0.15)


def test_an_endpoint_that_only_waits_longer_is_a_slowdown(served):
    run_version(served, 1, USUAL, 300)
    run_version(served, 2, USUAL, 300, latency_ms=60)

    (finding,) = served.ask("diff", "--fail-above", "0%")["findings"]

    assert (finding["kind"], finding["endpoint"]) == ("slowdown", "GET /cart")
    assert finding["change"] == pytest.approx(40 / 22, rel=0.02)


def test_a_renaming_is_no_regression_but_a_new_method_is_one(served):
    renamed = {stack.replace("Shop.sign", "Receipts.seal"): busy for stack, busy in USUAL.items()}
    run_version(served, 1, USUAL)
    run_version(served, 2, renamed)
    run_version(served, 3, USUAL | {"Shop.serve;Fraud.review": 0.2})

    assert not served.ask("diff", "v1", "v2", "--fail-above", "0%")["findings"]
    assert named(served.ask("diff", "v1", "v3", "--fail-above", "10%", code=4)) == [
        ("regression", "Fraud#review")
    ]


def test_loading_classes_at_the_start_is_no_regression(served):
    resource = otlp.RESOURCE | {"service.version": "v2"}
    loading, slow = cpu_samples(9, {f"{SIGN};Keys.<clinit>": 1, SIGN: 1}, 120, 10, resource)
    run_version(served, 1, USUAL)
    run_version(served, 2, USUAL)
    served.send(samples=[loading, slow])

    answer = served.ask("diff", "--fail-above", "0%")

    assert not answer["findings"] and "warming up" in answer["notes"][0]


def test_it_writes_a_flame_graph_and_markdown(served, profgate, tmp_path):
    run_version(served, 1, USUAL)
    run_version(served, 2, USUAL | {SIGN: 0.4})

    run = profgate("diff", "--store", served.store.path, "--markdown", "-o", tmp_path / "diff.svg")

    titles = [title.text for title in ElementTree.parse(tmp_path / "diff.svg").iterfind(".//{*}title")]
    assert any("Shop.sign" in title for title in titles)
    assert "| Shop#sign | regression |" in run.stdout.decode().replace("\\", "")


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        (["v1", "v9"], "the newest versions are v1"),
        ([], "name two ranges of time"),
        (["v1"], "name two sides"),
        (["v1", "v1", "--fail-above", "10"], "10%"),
        (["1h..2h", "1h.."], "the earlier time first"),
    ],
)
def test_bad_input_gets_its_cure(served, profgate, flags, cure):
    run_version(served, 1, {SIGN: 0.1})

    run = profgate("diff", "--store", served.store.path, *flags)

    assert run.returncode in (1, 2) and cure in run.stderr.decode()
