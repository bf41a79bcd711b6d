"""Inferred spans and links from a live JVM, held against what the workload timed itself."""

import pytest

from support import agent_jvm, jvm
from support.timed_workload import Orders
from support.traces import Forest


@pytest.mark.alone
@pytest.mark.parametrize("virtual_jdk", [None, pytest.param(21, marks=pytest.mark.slow), 25])
def test_what_leaves_a_running_gateway_is_true(backend, gateway, start_peer, virtual_jdk):
    gate = gateway(
        processors={"correlate": {"wait": "10m"}}, exporters={"otlp_http": backend.lossless_exporter}
    )
    options = [*jvm.reporting_to(gate), f"-Dvirtual={bool(virtual_jdk)}"]
    orders = start_peer(Orders, options=options, orders=60, java=agent_jvm.java(virtual_jdk))
    backend.wait_for_samples()

    truth = orders.run()

    score = truth.wait_for_score(backend)
    print(score)
    forest = Forest(score.spans)
    forest.assert_valid()
    real_parents = {s.span_id: forest.real_parent(s) for s in score.spans if not s.inferred}
    assert {span_id: parent.span_id if parent else "" for span_id, parent in real_parents.items()} == {
        span_id: span.parent_id for span_id, span in truth.spans.items()
    }
    assert score.recall >= 0.97, score.missed
    assert score.precision >= 0.98, score.invented
    assert score.edge_error <= 0.5
    assert score.reparented >= 0.9
    assert 0.75 <= score.linked_time <= 1.1
    assert score.mislinked_time <= 0.1
    assert all(
        root.attributes["pyroscope.profile.id"] == root.span_id for root in forest.named("POST /order")
    )
