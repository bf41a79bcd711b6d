"""From a real JVM, through the gateway, to real backends."""

import collections
import re

import pytest

from support import jvm, net
from support.traces import Forest

CHECKOUTS = 6
SLOW_METHODS = {
    "Pricing#applyDiscounts": "GET /checkout",
    "Inventory#reserve": "GET /checkout",
    "Payments#authorize": "GET /checkout",
    "Invoices#render": "GET /checkout",
    "Carriers#askPost": "GET /rates",
    "Carriers#askCourier": "GET /rates",
}
# Longer than any test, so that a span can leave only because its chunks are in.
CORRELATE = {"correlate": {"wait": "10m"}}

pytestmark = pytest.mark.alone


def assert_slow_methods_are_under_their_requests(spans, methods=SLOW_METHODS):
    forest = Forest(spans)
    forest.assert_valid()
    assert len(forest.named("GET /checkout")) == CHECKOUTS
    for method in methods:
        assert {forest.real_parent(span).name for span in forest.named(method)} == {SLOW_METHODS[method]}
    return forest


def frames_by_type(samples):
    frames = collections.defaultdict(set)
    for sample in samples:
        frames[sample.type].update(frame.replace("/", ".") for frame in sample.stack)
    return frames


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_a_collector_gets_inferred_spans_and_linked_profiles(collector, pyroscope, gateway, shop, protocol):
    backend = collector()
    to_collector = {
        "grpc": {"otlp_grpc": {"endpoint": backend.grpc_address, "tls": {"insecure": True}}},
        "http/protobuf": {"otlp_http": {"endpoint": backend.url}},
    }[protocol]
    gate = gateway(processors=CORRELATE, exporters=to_collector | {"pyroscope": {"endpoint": pyroscope.url}})
    service = shop(jvm.reporting_to(gate, protocol))
    backend.output.wait_for_samples()

    service.drive(CHECKOUTS)

    forest = assert_slow_methods_are_under_their_requests(jvm.wait_for_checkouts(backend.output, CHECKOUTS))
    assert {span.scope for span in forest.spans if span.inferred} == {"profgate.inferred"}
    roots = {span.span_id for span in forest.named("GET /checkout")}
    assert {forest.by_id[root].attributes.get("pyroscope.profile.id") for root in roots} == roots

    service.stop()
    assert gate.stop() == 0
    assert backend.stop() == 0
    real = {(span.trace_id, span.span_id): span for span in backend.output.spans() if not span.inferred}
    linked = [sample for sample in backend.output.samples() if sample.span_id]
    assert {(sample.trace_id, sample.span_id) for sample in linked} <= real.keys()
    frames = frames_by_type(sample for sample in linked if sample.span_id in roots)
    assert "com.example.shop.Pricing.applyDiscounts" in frames["cpu"]
    assert "com.example.shop.Payments.authorize" in frames["wall"]
    assert any("com.example.shop.Invoices.render" in frames[kind] for kind in frames if "alloc" in kind)
    assert any("com.example.shop.Inventory.reserve" in frames[kind] for kind in frames if "lock" in kind)

    assert pyroscope.refused() == pyroscope.losses() == []
    wall_id = "wall:wall:nanoseconds:wall:nanoseconds"
    wall = [sample for sample in backend.output.samples() if sample.type == "wall"]
    assert pyroscope.totals()[wall_id] == sum(sample.value for sample in wall)
    # Grafana's link selects by the local root's ID, so time in a child span must carry that too.
    quoting = {
        sample["labels"].get("span_id")
        for profile in pyroscope.accepted()
        if profile["type_ids"] == [wall_id] and profile["labels"]["service_name"] == "shop"
        for sample in profile["samples"]
        if "com/example/shop/Shipping.quote" in sample["stack"]
    }
    assert quoting and quoting <= roots


def test_jaeger_shows_the_tree_behind_a_tail_sampler(jaeger, backend, gateway, collector, shop):
    to_jaeger = {"endpoint": jaeger.grpc_address, "tls": {"insecure": True}}
    gate = gateway(
        processors=CORRELATE,
        exporters={"otlp_grpc": to_jaeger, "otlp_http": backend.exporter},
        pipelines={
            "profiles": {"receivers": ["jfr"], "processors": ["correlate"], "exporters": ["otlp_http"]},
            "traces": {
                "receivers": ["otlp"],
                "processors": ["correlate"],
                "exporters": ["otlp_grpc", "otlp_http"],
            },
        },
    )
    checkouts_only = {"key": "http.route", "values": ["/checkout"]}
    policy = {"name": "checkouts", "type": "string_attribute", "string_attribute": checkouts_only}
    sampler = collector(
        processors={"tail_sampling": {"decision_wait": "5s", "policies": [policy]}, "batch": {}},
        exporters={"otlp_grpc": {"endpoint": gate.addresses["otlp.grpc"], "tls": {"insecure": True}}},
    )
    spans_to_sampler = jvm.opentelemetry_options(f"http://{sampler.grpc_address}")
    service = shop(spans_to_sampler + jvm.profgate_options(gate.url("jfr")))
    backend.wait_for_samples()

    service.drive(CHECKOUTS)

    forest = assert_slow_methods_are_under_their_requests(jvm.wait_for_checkouts(backend, CHECKOUTS))
    assert "GET /catalog" not in {span.name for span in backend.spans()}
    for root in forest.named("GET /checkout"):
        sent = {span.span_id: span.parent_id for span in forest.spans if span.trace_id == root.trace_id}

        def whole_trace(root=root, sent=sent):
            trace = jaeger.trace(root.trace_id)
            return trace if trace and len(trace["spans"]) >= len(sent) else None

        trace = jaeger.wait_for(whole_trace, "the whole trace")
        parents = {s["spanID"]: "".join(r["spanID"] for r in s["references"]) for s in trace["spans"]}
        assert parents == sent
        warnings = [w for part in (trace, *trace["spans"]) for w in part["warnings"] or []]
        assert [warning for warning in warnings if "parent" in warning] == []


def test_stock_pyroscope_java_gives_inferred_spans(backend, gateway, shop):
    gate = gateway(
        receivers={"pyroscope": {}, "otlp": {}},
        processors=CORRELATE,
        exporters={"otlp_http": backend.exporter},
    )
    options = jvm.opentelemetry_options(gate.url("otlp.grpc")) + jvm.pyroscope_options(gate.url("pyroscope"))
    service = shop(options)
    backend.wait_for_samples()

    service.drive(CHECKOUTS)

    # Its span processor clears the thread's label when a child span ends, so later calls have none.
    labelled = SLOW_METHODS.keys() - {"Payments#authorize", "Invoices#render"}
    spans = jvm.wait_for_checkouts(backend, CHECKOUTS)
    forest = assert_slow_methods_are_under_their_requests(spans, labelled)
    roots = {(span.trace_id, span.span_id) for span in forest.named("GET /checkout")}
    gate.wait_for(lambda: roots <= {(s.trace_id, s.span_id) for s in backend.samples()}, "linked samples")


def test_the_jvm_runs_unharmed_without_a_gateway_and_says_so_once(gateway, backend, shop):
    address = net.free_address()
    options = jvm.opentelemetry_options(backend.url, "http/protobuf")
    service = shop(options + jvm.profgate_options(f"http://{address}"))
    service.wait_for_log(re.escape(address))

    service.drive(CHECKOUTS)  # Outlasts several uploads.

    jvm.wait_for_checkouts(backend, CHECKOUTS)
    assert len(service.log_lines(f"(?i)(warn|error).*{address}")) == 1, service.log
    assert not service.log_lines(r"^\s+at ")
    gateway(receivers={"jfr": {"endpoint": address}}, exporters={"otlp_http": backend.exporter})
    backend.wait_for_samples()
