"""Many JVMs to a server that answers twice a second, and refuses each series of a request by itself."""

import json
import subprocess
import time

import pytest

from support import net, paths, peers
from support.exporting import FAILED_SAMPLES, QUICK_RETRY, SENT_SAMPLES, Row, profiles_request
from support.pyroscope_totals import CPU

HELD = "profgate_component_held_items"


def profile_of(jvm, rows=None, **options):
    resource = {"service.name": "shop", "service.instance.id": f"jvm-{jvm}"}
    return profiles_request(rows or [Row(["main"], 7)], resource, **options)


@pytest.fixture
def after_an_outage(gateway, start_peer):
    """Queues the requests while the server is down, so that they all wait together. Then starts it."""

    def run(requests, settings=None, **options):
        address = net.free_address()
        gate = gateway(
            exporters={"pyroscope": {"endpoint": f"http://{address}", **QUICK_RETRY, **(settings or {})}}
        )
        for request in requests:
            assert gate.post_otlp(request).ok
        pyroscope = start_peer(peers.Pyroscope, address=address, **options)
        gate.wait_for(lambda: gate.metric(HELD, component="pyroscope") == 0, "an empty queue")
        return gate, pyroscope.report()

    return run


def test_profiles_that_wait_together_share_a_request(after_an_outage):
    gate, report = after_an_outage(profile_of(jvm) for jvm in range(300))

    assert report["totals"] == {CPU: 300 * 7} and report["requests"] < 60
    assert gate.metric(SENT_SAMPLES) == 300 and not report["losses"] + report["refused"]


@pytest.mark.parametrize("version", ["1.14", "2.2"])
def test_backlog_that_meets_the_rate_limit_arrives_exactly_once(after_an_outage, version):
    rows = [Row([f"{number:04}" * 1000]) for number in range(20)]

    _, report = after_an_outage(
        (profile_of(jvm, rows) for jvm in range(100)), version=version, totals_only=True
    )

    assert report["totals"] == {CPU: 100 * 20} and not report["losses"]
    assert {refusal["status"] for refusal in report["refused"]} == {429}


def test_profiles_that_are_too_old_or_too_new_do_not_make_the_others_come_twice(after_an_outage):
    ages = [0] * 20 + [7200] + [0] * 20 + [-3600] + [0] * 20

    gate, report = after_an_outage(
        profile_of(jvm, time_ns=time.time_ns() - age * 10**9) for jvm, age in enumerate(ages)
    )

    assert report["totals"] == {CPU: 60 * 7} and not report["losses"] and report["requests"] < 40
    assert gate.metric(FAILED_SAMPLES) == len(report["refused"]) == 2


def test_request_that_an_older_server_refuses_whole_costs_only_its_bad_profile(after_an_outage):
    requests = [profile_of(jvm) for jvm in range(60)]
    requests[40] = profile_of(40, [Row(["main"], 7, {f"label{n}": "x" for n in range(40)})])

    gate, report = after_an_outage(requests, {"max_labels": 100}, version="1.14")

    assert report["totals"] == {CPU: 59 * 7} and not report["losses"]
    assert gate.metric(FAILED_SAMPLES) == 1


def test_only_the_series_that_an_answer_lists_are_sent_again(gateway, backend):
    def jvms_in(request):
        return [jvm for jvm in range(6) if f"jvm-{jvm}".encode() in request.body]

    backend.answer(hang=True)
    settings = {"endpoint": backend.url, "sending_queue": {"num_consumers": 1}, **QUICK_RETRY}
    gate = gateway(exporters={"pyroscope": settings})
    assert gate.post_otlp(profile_of("first")).ok
    backend.wait_for_request()
    for jvm in range(6):
        assert gate.post_otlp(profile_of(jvm)).ok
    listed = (
        "2 errors: push series with index 1 and id  failed: a; push series with index 4 and id  failed: b"
    )
    backend.answer(200, times=1)
    backend.answer(500, times=1, body=json.dumps({"code": "unknown", "message": listed}).encode())

    backend.answer(200)

    gate.wait_for_metric(SENT_SAMPLES, 7)
    failed = next(request for request in backend.requests[1:] if not request.accepted)
    order = sorted(jvms_in(failed), key=lambda jvm: failed.body.index(f"jvm-{jvm}".encode()))
    later = backend.requests[backend.requests.index(failed) + 1 :]
    assert sorted(jvm for request in later for jvm in jvms_in(request) if jvm in order) == sorted(
        [order[1], order[4]]
    )


@pytest.mark.parametrize(
    ("jvms", "chunks", "optimised"),
    [(100, 1, False), pytest.param(2000, 12, True, marks=pytest.mark.slow)],
    ids=["small", "large"],
)
def test_fleet_through_one_gateway_has_exact_totals_and_a_flat_queue(
    gateway, start_peer, tmp_path, recording, jvms, chunks, optimised
):
    path = tmp_path / "chunk.jfr"
    path.write_bytes(recording("ap45-spans").chunks[0])

    def run(count, chunks_each, interval):
        pyroscope = start_peer(peers.Pyroscope, limit_scale=100, totals_only=True, optimised=optimised)
        gate = gateway(receivers={"jfr": {}}, exporters={"pyroscope": {"endpoint": pyroscope.url}})
        options = ["--endpoint", gate.url("jfr"), "--jvms", str(count), "--chunks", str(chunks_each)]
        queued = []
        with subprocess.Popen([paths.binary(), "bench", *options, "--interval", interval, path]) as bench:
            while bench.poll() is None:
                queued.append(gate.metric(HELD, component="pyroscope"))
                time.sleep(0.2)
        assert bench.returncode == 0
        gate.wait_for(lambda: gate.metric(HELD, component="pyroscope") == 0, "an empty queue")
        return pyroscope.report(), queued, gate.metric(SENT_SAMPLES)

    one, _, rows_a_chunk = run(1, 1, "0")
    report, queued, _ = run(jvms, chunks, "10s" if chunks > 1 else "1s")

    assert report["totals"] == {kind: total * jvms * chunks for kind, total in one["totals"].items()}
    assert not report["losses"] + report["refused"]
    if chunks > 1:
        quarters = [queued[len(queued) * n // 4 : len(queued) * (n + 1) // 4] for n in range(4)]
        seconds = [round(max(part) / rows_a_chunk / (jvms / 10), 2) for part in quarters]
        print(f"{report['profiles']} profiles in {report['requests']} requests")
        print(f"the most seconds of data in the queue, by quarter of the run: {seconds}")
        assert max(seconds) < 5 and report["requests"] < report["profiles"] / 4
