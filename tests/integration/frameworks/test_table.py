"""Each row of docs/frameworks.md, with the flags that it has there."""

import re

import pytest

from support import frameworks

QUICK = {"boot-3-mvc-own", "boot-3-webflux-dependency"}
ORDERS = range(1, 13)
STEPS = ("price", "reserve", "pack")
# Where the threads of these frameworks wait for their next task.
IDLE = re.compile(
    r"\.getTask$|Selector\w*\.select$|\.epollWait|CoroutineScheduler\$Worker\.park$|ForkJoinPool\.awaitWork"
)


def test_the_table_is_whole():
    names = set(map(str, frameworks.rows()))
    kinds = ("mvc", "mvc-on-virtual-threads", "webflux", "webflux-with-coroutines")
    boot = {f"boot-{version}-{kind}-{way}" for version in "34" for kind in kinds for way in ("otel", "own")}
    assert names >= boot | QUICK | {"quarkus-blocking-own", "quarkus-reactive-own"}


def assert_idle_threads_keep_no_span(samples):
    labelled = [s for s in samples if s.type == "wall" and s.trace_id]
    idle = [s for s in labelled if any(map(IDLE.search, s.stack))]
    # A sample from the moment of waking can fall on either side.
    assert sum(s.value for s in idle) <= 0.02 * sum(s.value for s in labelled), idle[:3]


@pytest.mark.parametrize(
    "row",
    [pytest.param(row, marks=[] if str(row) in QUICK else [pytest.mark.slow]) for row in frameworks.rows()],
    ids=str,
)
def test_requests_get_their_own_samples_and_inferred_spans(row, service, finish):
    orders = service(row)
    orders.get(f"{row.prefix}/order", 0)
    orders.get_all(f"{row.prefix}/order", ORDERS)

    outcome = finish(orders, ORDERS)

    outcome.assert_samples_carry_their_own_trace(ORDERS)
    assert_idle_threads_keep_no_span(outcome.samples)
    for step in STEPS:
        # On a busy machine, the sampler can miss a step.
        assert sum(bool(outcome.inferred(number, step)) for number in ORDERS) >= len(ORDERS) / 2, step
    [jvm] = outcome.jvms
    assert (jvm["service"], bool(jvm["instance"])) == ("orders", True)
    assert {span.resource["service.instance.id"] for span in outcome.spans} == {jvm["instance"]}
    way_in = (
        "library"
        if row.is_dependency
        else "extension"
        if row.tracer == frameworks.OPENTELEMETRY
        else "javaagent"
    )
    assert (jvm["agent"]["way_in"], jvm["agent"]["engine"]) == (way_in, "async-profiler")
    assert outcome.problems() == {}
    assert orders.complaints() == []
