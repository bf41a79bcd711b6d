"""Where a request's time shows while it waits, in the rows that make that hard to see."""

import concurrent.futures
import dataclasses
import statistics
import time

import pytest

from support import frameworks

pytestmark = [pytest.mark.slow, pytest.mark.alone]
ORDERS = range(1, 7)
PAUSE_MS = 200  # As in Steps.java.
CLIENT = 3


def place_orders(name, service, finish):
    """One at a time, so that no order waits for a core or for another's thread."""
    row = frameworks.row(name)
    orders = service(row)
    orders.get(f"{row.prefix}/order", 0)
    times = orders.get_all(f"{row.prefix}/order", ORDERS, clients=1)
    return times, finish(orders, ORDERS)


def path_ms(request, *causes):
    return sum(request.attributes.get(f"profgate.path.{cause}_ms", 0) for cause in causes)


@pytest.mark.parametrize(
    "name",
    [
        "boot-3-webflux-otel",
        "boot-3-webflux-with-coroutines-own",
        "boot-4-webflux-own",
        "quarkus-reactive-own",
    ],
)
def test_time_on_no_thread_is_waiting_and_no_methods(name, service, finish):
    times, outcome = place_orders(name, service, finish)

    for step in ("price", "reserve", "pack"):
        shares = [
            sum(
                span.duration_ns
                for span in outcome.inferred(number, step)
                if "profgate.wait" not in span.attributes
            )
            / times[number][step]
            for number in ORDERS
        ]
        assert statistics.median(shares) == pytest.approx(1, abs=0.25), step
    requests = [outcome.request(number) for number in ORDERS]
    # The pause is a timer's, and the bank takes as long.
    assert statistics.median(path_ms(each, "wait", "queue") for each in requests) >= 0.8 * PAUSE_MS
    assert statistics.median(path_ms(each, "remote") for each in requests) >= 0.8 * PAUSE_MS


@pytest.mark.parametrize("name", ["boot-3-mvc-otel", "boot-3-mvc-own", "boot-4-mvc-on-virtual-threads-own"])
def test_a_client_span_gets_the_samples_of_the_thread_that_waited(name, service, finish):
    _, outcome = place_orders(name, service, finish)

    calls = [span for number in ORDERS for span in outcome.of_order(number) if span.kind == CLIENT]
    assert len(calls) == len(ORDERS)
    sampled_ms = [
        call.attributes.get("profgate.other_wait_ms", 0) + call.attributes.get("profgate.cpu_ms", 0)
        for call in calls
    ]
    assert statistics.median(sampled_ms) >= 0.8 * PAUSE_MS


@pytest.mark.parametrize("name", ["boot-3-webflux-otel", "boot-3-webflux-own"])
def test_a_blocked_event_loop_is_named_and_its_victims_backend_is_not_blamed(name, service, finish):
    row = frameworks.row(name)
    orders = service(dataclasses.replace(row, flags=(*row.flags, "-Dreactor.netty.ioWorkerCount=1")))
    for path in ("/block", "/downstream"):
        orders.get(path, 0)
    victims, blockers = range(1, 7), range(101, 119)
    with concurrent.futures.ThreadPoolExecutor(1) as other_client:
        for turn, victim in enumerate(victims):
            waiting = other_client.submit(orders.get, "/downstream", victim)
            time.sleep(0.75 * PAUSE_MS / 1000)
            orders.get_all("/block", blockers[3 * turn : 3 * turn + 3], clients=3)
            waiting.result()

    outcome = finish(orders, [*victims, *blockers])

    print(
        *(outcome.request(n).attributes.get("profgate.cause.summary") for n in (*victims, *blockers)),
        sep="\n",
    )
    requests = [outcome.request(number) for number in victims]
    assert statistics.median(path_ms(each, "remote") for each in requests) <= 1.25 * PAUSE_MS
    waits = [s for n in victims for s in outcome.of_order(n) if s.name == "Waiting for a blocked event loop"]
    assert len(waits) >= len(victims) - 1
    assert {wait.attributes["profgate.cause.by.trace_id"] for wait in waits} <= set(
        map(frameworks.trace_id, blockers)
    )
    told = [outcome.request(number).attributes["profgate.cause.summary"] for number in blockers]
    assert sum("which blocks its event loop" in summary for summary in told) >= 0.9 * len(told)
