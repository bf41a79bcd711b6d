"""The stand-in must refuse what Pyroscope refuses, or the tests that use it prove nothing."""

import gzip
import time

import pytest

from support import net, peers
from support.exporting import Row, profiles_request
from support.pyroscope_totals import CPU
from support.pyroscope_wire import FORM, field, form, series


def pprof(samples=1, depth=1, age_s=0, frame=b"main", kind=b"cpu"):
    value_type = field(1, 1) + field(2, 2)
    return b"".join(
        [
            field(1, value_type),
            field(2, field(1, b"\x01" * depth) + field(2, 7)) * samples,
            field(4, field(1, 1) + field(4, field(1, 1))),
            field(5, field(1, 1) + field(2, 3)),
            *(field(6, text) for text in (b"", kind, b"nanoseconds", frame)),
            field(9, time.time_ns() - age_s * 10**9),
            field(11, value_type),
        ]
    )


def push(pyroscope, profile, labels=(("__name__", "process_cpu"),)):
    pairs = b"".join(field(1, field(1, name.encode()) + field(2, value.encode())) for name, value in labels)
    body = field(1, pairs + field(2, field(1, profile)))
    return net.post(
        f"{pyroscope.url}/push.v1.PusherService/Push", body, {"Content-Type": "application/proto"}
    )


def test_takes_a_profile_at_the_limits(pyroscope):
    assert push(pyroscope, pprof(samples=16000, age_s=3400)).ok
    assert push(pyroscope, pprof(depth=1000)).ok
    assert pyroscope.totals() == {"process_cpu:cpu:nanoseconds:cpu:nanoseconds": 7 * 16001}
    assert pyroscope.refused() == pyroscope.losses() == []


def test_refuses_a_profile_past_a_limit(pyroscope):
    cases = [
        ({"samples": 16001}, 400, "16001 samples"),
        ({"age_s": 3700}, 400, "ingestion window"),
        ({"age_s": -800}, 400, "ingestion window"),
        ({"frame": b"\xff"}, 400, "UTF-8"),
        ({"kind": b"native-alloc"}, 400, "contains -"),
        ({"frame": b"x" * (4 << 20)}, 400, "limit 4194304"),
        ({"frame": b"x" * (2 << 20)}, 429, "rate limit"),
    ]
    for shape, status, cause in cases:
        answer = push(pyroscope, pprof(**shape))
        assert (answer.status, cause in answer.json()["message"]) == (status, True), answer.text
    assert (len(pyroscope.refused()), pyroscope.accepted()) == (len(cases), [])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([("a.b", "1"), ("a_b", "2")], "duplicate"),
        ([("a-b", "1")], "invalid label name"),
        ([("a", "x" * 2049)], "too long"),
        ([(f"l{i}", "1") for i in range(30)], "more than 30"),
    ],
)
def test_refuses_bad_labels(pyroscope, labels, cause):
    answer = push(pyroscope, pprof(), [("__name__", "wall"), *labels])
    assert (answer.status, cause in answer.json()["message"]) == (400, True), answer.text


def test_reports_what_a_server_would_lose_silently(pyroscope):
    twice = pprof()
    for profile in (twice, twice, pprof(depth=1001, age_s=5)):
        assert push(pyroscope, profile).ok
    overwritten, cut = pyroscope.losses()
    assert "one millisecond" in overwritten
    assert "1001 frames" in cut


def push_all(pyroscope, *profiles):
    body = b"".join(series({"__name__": "process_cpu", "jvm": str(n)}, one) for n, one in enumerate(profiles))
    return net.post(
        f"{pyroscope.url}/push.v1.PusherService/Push", body, {"Content-Type": "application/proto"}
    )


@pytest.mark.parametrize(("version", "taken"), [("1.14", 0), ("1.21", 2), ("2.2", 2)])
def test_answer_does_not_say_which_series_failed(start_peer, version, taken):
    pyroscope = start_peer(peers.Pyroscope, version=version)

    answer = push_all(pyroscope, pprof(), pprof(age_s=3700), pprof())

    assert answer.status == 400 and answer.json()["message"].startswith("profile is outside")
    assert len(pyroscope.accepted()) == taken


def test_version_2_answers_once_a_flush_for_256_series(pyroscope):
    started = time.monotonic()

    assert push_all(pyroscope, *[pprof()] * 513).ok

    assert time.monotonic() - started >= 1


def test_otlp_route_needs_one_value_a_sample_and_a_period(pyroscope):
    def export(period, values):
        request = profiles_request([Row(["main"])], sample_type=("samples", "count"))
        [profile] = request.resource_profiles[0].scope_profiles[0].profiles
        profile.period, profile.samples[0].values[:] = period, values
        headers = {"Content-Type": "application/x-protobuf"}
        return net.post(f"{pyroscope.url}/v1development/profiles", request.SerializeToString(), headers)

    assert "length mismatch" in export(10, [1, 2]).text
    assert "__name__" in export(0, [3]).text
    assert export(10, [3]).ok and pyroscope.totals() == {CPU: 30}


def test_ingest_weighs_jfr_by_the_sample_rate_and_limits_its_size(start_peer, chunk):
    def ingest(rate, jfr):
        pyroscope = start_peer(peers.Pyroscope)
        url = f"{pyroscope.url}/ingest?name=shop&format=jfr&sampleRate={rate}"
        return net.post(url, form(jfr=gzip.compress(jfr, 1)), FORM), pyroscope.totals()

    assert ingest(50, chunk)[1][CPU] == 2 * ingest(100, chunk)[1][CPU] > 0
    answer, totals = ingest(100, chunk * ((4 << 20) // len(chunk) + 1))
    assert (answer.status, "exceeds maximum" in answer.text, totals) == (422, True, {})
