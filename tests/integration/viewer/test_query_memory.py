"""Queries and their answers stay inside the memory budget."""

import concurrent.futures
import socket

import pytest

from support import otlp
from support.raw_clients import Http1
from support.store import novelty, wait_until_stored

MIB = 1 << 20
BUDGET = 192 * MIB


def held_mib(gate):
    return gate.metric("profgate_memory_used_bytes", share="requests") / MIB


@pytest.fixture
def restarted(viewed):
    """Stores the requests, and gives a new gateway on that store, so that its peak is the queries' alone."""

    def start(requests, budget=BUDGET):
        gate, _ = viewed()
        for request in requests:
            assert gate.post_otlp(request).ok
        wait_until_stored(gate)
        gate.stop()
        exporters = {"store": {"path": str(gate.folder / "store.db")}}
        return viewed(exporters=exporters, service={"memory_budget": budget})

    return start


@pytest.mark.release_build
@pytest.mark.parametrize("connection", ["keep-alive", "close"])
def test_stalled_downloads_are_bounded_and_leave_room_for_the_page_and_for_uploads(
    restarted, cleanup, chunk, connection
):
    gate, api = restarted(novelty(count=1000) for _ in range(8))
    size = len(api.get("query", format="collapsed").body)
    assert size > 6 * MIB
    clients = [Http1(gate.addresses["viewer"]) for _ in range(25)]
    for client in clients:
        cleanup.callback(client.close)
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        lines = "GET /api/v1/query?format=collapsed HTTP/1.1", "Host: localhost", f"Connection: {connection}"
        client.send("\r\n".join([*lines, "", ""]).encode())
    gate.wait_for(lambda: not any(client.is_silent() for client in clients), "every reply to begin")

    assert gate.peak_rss_bytes < BUDGET / 2 and held_mib(gate) >= size / MIB
    assert api("services")["services"] and gate.post_jfr(chunk).ok
    statuses = [int(client.socket.recv(12, socket.MSG_PEEK).split()[1]) for client in clients]
    assert set(statuses) == {200, 503}
    assert "ask again later" in clients[statuses.index(503)].reply().text

    for client in clients:
        client.close()
    gate.wait_for(lambda: not held_mib(gate), "the answers' memory to be given back")
    assert api.get("query", format="collapsed").ok


@pytest.mark.release_build
def test_two_views_of_a_trace_larger_than_the_budget_show_all_its_spans(restarted):
    root = otlp.Span("GET /report")
    detail = {"db.statement": "SELECT " * 1500, "thread.id": 7}
    children = (
        otlp.traces_request(root.child("SELECT", attributes=detail) for _ in range(250)) for _ in range(40)
    )
    gate, api = restarted([otlp.traces_request([root]), *children])

    with concurrent.futures.ThreadPoolExecutor() as pool:
        views = list(pool.map(lambda _: api("trace", trace=root.trace_id)["spans"], range(2)))

    assert gate.peak_rss_bytes < BUDGET / 2
    for spans in views:
        shapes = {(span["abridged"], tuple(span["attributes"])) for span in spans[1:]}
        assert len(spans) == 10_001 and shapes == {(False, tuple(detail)), (True, ("thread.id",))}


def test_at_any_budget_an_answer_is_whole_or_names_the_setting(restarted):
    gate, api = restarted(novelty(count=1000) for _ in range(3))
    questions = [("flame", {}), ("diff", {"base_service": "shop"})]
    questions += [("query", {"format": name}) for name in ("collapsed", "otlp", "otlp-json", "nflx", "html")]
    assert gate.reload(gate.config | {"service": gate.config["service"] | {"memory_budget": "2GiB"}})
    sizes = [len(api.get(route, **parameters).body) for route, parameters in questions]
    statuses = set()

    for budget in range(32, 128, 12):
        assert gate.reload(
            gate.config | {"service": gate.config["service"] | {"memory_budget": budget * MIB}}
        )
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            answers = list(pool.map(lambda question: api.get(question[0], **question[1]), questions))
        for answer, size in zip(answers, sizes, strict=True):
            assert (
                len(answer.body) == size
                if answer.ok
                else "service.memory_budget" in answer.text or "ask again" in answer.text
            )
            statuses.add(answer.status)

    assert {200, 422} <= statuses
    gate.wait_for(lambda: not held_mib(gate), "all memory to be given back")
