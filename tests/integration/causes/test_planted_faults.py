"""The quick part of `make accuracy-causes`, and where else the causes must show."""

import collections
import contextlib
import json
import re
import uuid
from pathlib import Path

import pytest

from support import kafka, otlp, planted_faults

pytestmark = pytest.mark.alone
slow = pytest.mark.slow
QUICK_ROUNDS = ("waits", "monitors", "loops")


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return planted_faults.compile_service(tmp_path_factory.mktemp("classes"))


@pytest.fixture(scope="module")
def quick_run(classes, tmp_path_factory):
    """Its folder and its score. A short run may miss by chance, and a fault also shows in a longer one."""
    for seconds in (2, 10):
        folder = tmp_path_factory.mktemp("faults")
        score = planted_faults.run(
            folder, classes, jdk=25, virtual=True, rounds=QUICK_ROUNDS, seconds=seconds
        )
        if not score.shortfalls():
            break
    return folder, score


def summaries(spans):
    return {
        span.span_id: span.attributes.get("profgate.cause.summary") for span in spans if not span.parent_id
    }


def test_causes_methods_and_parties_are_those_that_the_program_measured(quick_run):
    _, score = quick_run

    assert len(score.by_fault) == 15
    assert score.shortfalls() == [], "\n".join([str(score), *score.mistakes])


def test_the_parts_add_up_to_the_request_and_the_metric_to_the_parts(quick_run):
    folder, score = quick_run
    on_spans = collections.Counter()
    for root in (root for root in score.roots.values() if "profgate.cause" in root.attributes):
        parts = {
            m[1]: ms
            for key, ms in root.attributes.items()
            if (m := re.match(r"profgate\.path\.(\w+)_ms", key))
        }
        assert sum(parts.values()) == pytest.approx(root.duration_ns / 1e6)
        on_spans.update({(root.name, cause): ms / 1000 for cause, ms in parts.items()})

    in_metric = collections.Counter()
    for line in (folder / "metrics.json").read_text().splitlines():
        for metric in json.loads(line)["resourceMetrics"][0]["scopeMetrics"][0]["metrics"]:
            for point in metric["sum"]["dataPoints"] if metric["name"] == "profgate.request.time" else []:
                labels = {each["key"]: each["value"]["stringValue"] for each in point["attributes"]}
                in_metric[labels["span.name"], labels["profgate.cause"]] += point["asDouble"]
    for key in [("GET /database-pool", "pool"), ("GET /executor", "queue"), ("GET /monitor", "lock")]:
        assert in_metric[key] == pytest.approx(on_spans[key]) != 0


def test_jaeger_finds_requests_by_their_cause_and_shows_the_wait_and_its_holder(quick_run, gateway, jaeger):
    folder, score = quick_run
    wanted = {trace for trace, root in score.roots.items() if root.attributes.get("profgate.cause") == "pool"}
    exporter = {"endpoint": jaeger.grpc_address, "tls": {"insecure": True}}
    gate = gateway(receivers={"otlp": {}}, exporters={"otlp_grpc": exporter})
    for request in otlp.JsonLines(folder / "traces.json").trace_requests():
        assert gate.post_otlp(request).ok
    assert gate.stop() == 0

    def found():
        return {trace["traceID"].zfill(32) for trace in jaeger.find("faults", {"profgate.cause": "pool"})}

    jaeger.wait_for(lambda: found() == wanted, "the requests that waited for a pool")
    root = max(
        (
            root
            for root in score.roots.values()
            if root.name == "GET /database-pool" and "profgate.cause.by.span_id" in root.attributes
        ),
        key=lambda root: root.duration_ns,
    )

    def holders_of_waits():
        waits = [
            s
            for s in jaeger.trace(root.trace_id)["spans"]
            if s["operationName"] == "Waiting for a database connection"
        ]
        return [reference["spanID"].zfill(16) for wait in waits for reference in wait["references"]]

    jaeger.wait_for(lambda: root.attributes["profgate.cause.by.span_id"] in holders_of_waits(), "the wait")


@slow
def test_a_replay_from_kafka_gives_the_same_causes(quick_run, gateway, backend, tmp_path, cleanup):
    folder, score = quick_run
    broker = kafka.Broker(tmp_path)
    cleanup.callback(broker.kill)
    topic = kafka.Topic(broker)
    edge = gateway(exporters={"kafka": topic.exporter})
    planted_faults.replay(folder, edge)
    assert edge.stop() == 0

    worker = gateway(
        receivers={"kafka": topic.receiver},
        processors={"correlate": {}},
        exporters={"otlp_http": backend.lossless_exporter},
    )

    live = summaries(score.spans)
    worker.wait_for(lambda: len(summaries(backend.spans())) == len(live), "every request")
    replayed = summaries(backend.spans())
    slow_ones = [score.roots[fact.trace_id].span_id for fact in score.slow]
    assert [replayed[span] for span in slow_ones] == [live[span] for span in slow_ones]


@contextlib.contextmanager
def control_group():
    """A new one beneath our own, which needs root. Gives its folder, and a way to set a 20% limit."""
    own = Path("/proc/self/cgroup").read_text()
    version_one = re.search(r"^\d+:(?:.*,)?cpu(?:,.*)?:/(.*)$", own, re.MULTILINE)
    mount = Path("/sys/fs/cgroup/cpu" if version_one else "/sys/fs/cgroup")
    folder = (
        mount / (version_one or re.search(r"^0::/(.*)$", own, re.MULTILINE))[1] / f"profgate-{uuid.uuid4()}"
    )
    limit = folder / ("cpu.cfs_quota_us" if version_one else "cpu.max")
    folder.mkdir()
    try:
        yield folder, lambda: limit.write_text("20000")
    finally:
        folder.rmdir()


@slow
def test_a_containers_throttling_is_measured(classes, gateway, new_folder):
    gate = gateway(planted_faults.gateway_config())
    with control_group() as (group, throttle):
        launcher = ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"]
        options = {"jdk": 17, "virtual": False, "rounds": ["quota"], "seconds": 12, "launcher": launcher}
        service = planted_faults.Service(new_folder("faults"), classes, gate, **options)
        service.wait_for(lambda: service.log_lines("^warm$"), "the warm-up", timeout=180)
        throttle()
        facts = service.finish()
    assert gate.stop() == 0

    score = planted_faults.Score(facts, otlp.JsonLines(gate.folder / "traces.json").spans())
    told = [score.roots[fact.trace_id].attributes for fact in score.slow]
    print(score, *score.mistakes, sep="\n")
    assert len(told) >= 10 and score.total.right >= 0.9 * len(told)
    assert sum("container's CPU limit" in each["profgate.cause.summary"] for each in told) >= 0.9 * len(told)
