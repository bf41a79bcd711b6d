"""`profgate bench`: what it sends, and what it says of the replies."""

import collections
import json
import signal
import time
import urllib.parse

import pytest

from support import net, otlp, paths
from support.process import Process
from support.recordings import split_chunks

AGENT_CHUNK = paths.ROOT / "tests/bench/recordings/agent-spring.jfr.gz"
START, DURATION = slice(32, 40), slice(40, 48)


@pytest.fixture
def bench(profgate):
    def run(url, path, flags, exit_code=0):
        done = profgate("bench", "--json", "--endpoint", url, *flags.split(), path)
        assert done.returncode == exit_code, done
        return json.loads(done.stdout)

    return run


def resource_of(request):
    return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(request.path).query))


def test_each_jvm_has_its_own_connection_and_sends_the_recording_with_fresh_times(bench, backend, recording):
    played, before = recording("jdk17-profile"), time.time_ns()

    report = bench(backend.url, played.path, "--jvms 3 --services 2 --chunks 2 --interval 0 --header a=b=c")

    assert report["chunks"]["accepted"] == len(backend.requests) == 6
    senders = collections.Counter((r.peer, resource_of(r)["service.instance.id"]) for r in backend.requests)
    assert list(senders.values()) == [2, 2, 2]
    assert len({peer for peer, _ in senders}) == len({instance for _, instance in senders}) == 3
    assert {resource_of(r)["service.name"] for r in backend.requests} == {"bench-0", "bench-1"}
    for request in backend.requests:
        assert request.headers["a"] == "b=c"
        assert request.body[START.stop :] in [chunk[START.stop :] for chunk in played.chunks]
        end = int.from_bytes(request.body[START], "big") + int.from_bytes(request.body[DURATION], "big")
        assert before <= end <= time.time_ns()


@pytest.mark.parametrize("compression", ["gzip", "zstd", "none"])
def test_every_replayed_sample_arrives(bench, gateway, backend, profgate, recording, compression):
    played = recording("ap45-spans")
    once = profgate("convert", played.path, "--format", "otlp", "--type", "wall").stdout
    gate = gateway(exporters={"otlp_http": backend.exporter})
    chunks = len(split_chunks(played.data))

    flags = f"--jvms 2 --chunks {2 * chunks} --interval 0 --compression {compression}"
    report = bench(gate.url("jfr"), played.path, flags)

    gate.wait_for_metric("otelcol_exporter_sent_profile_samples", report["chunks"]["samples"])
    wall = otlp.totals(otlp.samples_of([otlp.ProfilesRequest.FromString(once)]))["wall"]
    assert otlp.totals(backend.samples())["wall"] == 4 * wall


def test_spans_match_their_chunks_labels_and_never_repeat(bench, gateway, backend):
    gate = gateway(processors={"correlate": {}}, exporters={"otlp_http": backend.exporter})

    flags = f"--jvms 2 --chunks 2 --interval 0 --spans 100 --spans-endpoint {gate.url('otlp.http')}"
    report = bench(gate.url("jfr"), AGENT_CHUNK, flags)
    assert gate.stop() == 0

    real = {(span.trace_id, span.span_id): span for span in backend.spans() if not span.inferred}
    assert len(real) == report["spans"]["spans"] == 400
    assert sum((span.trace_id, span.parent_id) in real for span in real.values()) >= 400 // 3
    linked = [sample for sample in backend.samples() if sample.span_id]
    assert len({sample.span_id for sample in linked}) >= 4 * 20
    for sample in linked:
        span = real[sample.trace_id, sample.span_id]
        assert span.resource["service.instance.id"] == sample.resource["service.instance.id"]
        assert all(span.start_ns <= at <= span.end_ns for at in sample.timestamps)
    assert any("span.name" in sample.attributes for sample in linked)


def test_jvms_are_staggered_and_stop_in_time(bench, backend, recording):
    started = time.monotonic()

    report = bench(backend.url, recording("ap45-native").path, "--jvms 10 --interval 1s --duration 450ms")

    assert 1 <= report["chunks"]["requests"] <= 5
    for request in backend.requests:
        number = int(resource_of(request)["service.instance.id"].rpartition("-")[2])
        assert number < 5 and request.time >= started + number / 10 - 0.01


def test_refusals_partial_replies_and_silence_are_told_apart(bench, backend, recording):
    backend.answer(503, times=2, body=b"the queue is full\n")
    backend.answer(200, times=1, body=b"one chunk is damaged")
    backend.answer(drop=True, times=1)

    report = bench(
        backend.url, recording("ap45-native").path, "--jvms 1 --chunks 5 --interval 0", exit_code=1
    )

    chunks = report["chunks"]
    assert [chunks[key] for key in ("accepted", "refused", "partial", "failed")] == [1, 2, 1, 1]
    assert chunks["causes"][0] == {"status": 503, "count": 2, "text": "the queue is full"}
    assert 0 < chunks["reply_ms"]["p50"] <= chunks["reply_ms"]["p99"] <= chunks["reply_ms"]["max"]


def test_a_server_that_hangs_does_not_hold_it_up(profgate, backend, recording):
    backend.answer(hang=True)

    flags = ["--jvms", "2", "--chunks", "1", "--interval", "0", "--timeout", "50ms"]
    done = profgate("bench", "--endpoint", backend.url, *flags, recording("ap45-native").path)

    assert done.returncode == 1
    assert b"2 with no reply, the first: no reply came within --timeout" in done.stdout


def test_a_signal_ends_it_with_a_report(backend, recording, watch, tmp_path):
    command = [paths.binary(), "bench", "--endpoint", backend.url, recording("ap45-native").path]
    running = watch(Process("bench", command, tmp_path))
    backend.wait_for_request(3)

    assert running.stop(signal.SIGINT) == 0
    assert "reply ms  p50" in running.log


def test_it_speaks_tls_and_checks_the_certificate(bench, gateway, backend, ca, recording):
    receivers = {"jfr": {"tls": ca.issue().settings}}
    url = gateway(receivers=receivers, exporters={"otlp_http": backend.exporter}).url("jfr", tls=True)
    path, flags = recording("jdk17-profile").path, "--jvms 2 --chunks 2 --interval 0"

    assert bench(url, path, f"{flags} --ca-file {ca.ca_file}")["chunks"]["accepted"] == 4
    assert "CA" in bench(url, path, flags, exit_code=1)["chunks"]["causes"][0]["text"]


@pytest.mark.parametrize(
    "arguments, exit_code, says",
    [
        ("{jfr}", 2, "--endpoint http://"),
        ("--endpoint {url}", 2, "name a recording"),
        ("--endpoint {url} --jmvs 2 {jfr}", 2, "jvms"),
        ("--endpoint {url} --jvms 0 {jfr}", 2, '--jvms: "0" is not a number from 1'),
        (
            "--endpoint {url} --interval 10 {jfr}",
            2,
            '--interval: "10" is not a duration; write it with its unit',
        ),
        ("--endpoint {url} --spans 5 {jfr}", 2, "needs --spans-endpoint"),
        ("--endpoint {url} missing.jfr", 1, "missing.jfr"),
        ("--endpoint {url} --spans-endpoint {url} {jfr}", 1, "name no span"),
        ("--endpoint {url} {jfr}", 1, "refused"),
    ],
)
def test_a_wrong_command_says_why(profgate, recording, arguments, exit_code, says):
    places = {"url": f"http://{net.free_address()}", "jfr": recording("jdk17-profile").path}

    done = profgate("bench", *(word.format(**places) for word in arguments.split()))

    assert (done.returncode, done.stdout) == (exit_code, b"")
    assert says in done.stderr.decode()
