import gzip
import zlib

import lz4.frame
import pytest
import zstandard

from support import net, otlp


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        (None, bytes),
        (None, gzip.compress),
        ("gzip", gzip.compress),
        ("zstd", zstandard.compress),
        ("deflate", zlib.compress),
        ("lz4", lz4.frame.compress),
    ],
)
def test_chunk_arrives_whole_however_it_is_packed(receiving, delivered, totals_of, chunk, encoding, pack):
    gate = receiving(jfr={})
    answer = gate.post_jfr(pack(chunk), headers={"Content-Encoding": encoding} if encoding else {})
    assert (answer.status, answer.text) == (200, "")
    assert otlp.totals(delivered(gate)) == totals_of(chunk)


def test_query_becomes_the_resource(gateway, backend, delivered, chunk):
    gate = gateway(exporters={"otlp_http": backend.lossless_exporter})
    resource = {"service.name": "läden & co", "a=b": "1+1 %", "process.pid": "42", "version": "7"}
    assert gate.post_jfr(chunk, resource).ok
    assert delivered(gate)[0].resource == resource | {"process.pid": 42}


def test_sender_without_a_name_is_an_unknown_service(receiving, delivered, chunk):
    gate = receiving(jfr={})
    assert gate.post_jfr(chunk, {}).ok
    assert delivered(gate)[0].resource == {"service.name": "unknown_service:java"}


def test_bad_body_gets_a_400_with_its_cause_and_the_gateway_goes_on(receiving, delivered, totals_of, chunk):
    gate = receiving(jfr={})
    for body, headers, cause in [
        (b"", {}, "empty"),
        (chunk[:5000], {}, f"5000 of its {len(chunk)} bytes"),
        (b"<html>" * 50, {}, "JFR"),
        (gzip.compress(chunk)[:3000], {}, "gzip"),
        (chunk, {"Content-Encoding": "gzip"}, "gzip"),
        (chunk, {"Content-Type": "multipart/form-data; boundary=x"}, "--data-binary"),
    ]:
        answer = gate.post_jfr(body, headers=headers)
        assert answer.status == 400 and cause in answer.text, answer.text
    unknown = gate.post_jfr(chunk, headers={"Content-Encoding": "br"})
    assert unknown.status == 415 and '"br"' in unknown.text
    assert gate.post_jfr(chunk).ok
    assert otlp.totals(delivered(gate)) == totals_of(chunk)


def test_good_chunks_of_a_damaged_body_are_delivered(receiving, delivered, totals_of, recording):
    gate = receiving(jfr={})
    killed = recording("ap45-killed")
    good = b"".join(killed.chunks[:2])
    answer = gate.post_jfr(killed.data)
    assert answer.status == 200 and f"at byte {len(good)}" in answer.text
    assert otlp.totals(delivered(gate)) == totals_of(good)


def test_chunks_before_a_cut_in_the_compression_are_delivered(receiving, delivered, totals_of, recording):
    gate = receiving(jfr={})
    first, second = recording("ap45-spans").chunks[:2]
    answer = gate.post_jfr(gzip.compress(first + second)[:-200])
    assert answer.status == 200 and "gzip" in answer.text
    assert otlp.totals(delivered(gate)) == totals_of(first)


def test_profile_types_and_events_choose_what_is_made(receiving, delivered, recording):
    sleeps = {"name": "jdk.ThreadSleep", "weight": "duration", "type": "sleep", "attributes": ["time"]}
    gate = receiving(jfr={"profile_types": ["cpu"], "events": [sleeps]})
    assert gate.post_jfr(recording("jdk17-profile").data).ok
    samples = delivered(gate)
    assert set(otlp.totals(samples)) == {"cpu", "sleep"}
    assert all("time" in sample.attributes for sample in samples if sample.type == "sleep")


@pytest.mark.parametrize(
    ("settings", "has_leaks"),
    [
        ({}, False),
        ({"native_leaks": True}, True),
        ({"native_leaks": True, "native_leak_min_size": "1GiB"}, False),
    ],
)
def test_native_leaks_are_made_on_request(receiving, delivered, recording, settings, has_leaks):
    gate = receiving(jfr=settings)
    assert gate.post_jfr(recording("ap45-native").data).ok
    totals = otlp.totals(delivered(gate))
    assert totals["malloc_bytes"] and ("malloc_live_bytes" in totals) == has_leaks


def test_deep_stacks_are_cut_with_a_marker(receiving, delivered, chunk):
    gate = receiving(jfr={"max_stack_depth": 3})
    assert gate.post_jfr(chunk).ok
    deepest = max((sample.stack for sample in delivered(gate)), key=len)
    assert deepest[0] == "[truncated]" and len(deepest) <= 4


@pytest.mark.parametrize(("limit", "value"), [("max_pool_entries", 10), ("max_metadata_depth", 2)])
def test_chunk_past_a_limit_of_the_reader_is_refused_by_name(receiving, chunk, limit, value):
    answer = receiving(jfr={limit: value}).post_jfr(chunk)
    assert answer.status in (400, 413) and limit in answer.text, answer.text


def test_wrong_path_or_method_says_what_is_served(receiving):
    gate = receiving(jfr={})
    lost = net.post(gate.url("jfr") + "/ingest", b"x")
    assert lost.status == 404 and "/v1/jfr" in lost.text
    looked = net.get(gate.url("jfr") + "/v1/jfr")
    assert looked.status == 405 and looked.headers["allow"] == "POST"


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("{endpoint: 'http://localhost:1'}", "write only host:port"),
        ("{endpoint: localhost}", "no port"),
        ("{profile_types: [cup]}", '"cup" is none of cpu'),
        ("{tls: {cert_file: a.pem}}", "key_file"),
        ("{tls: {client_ca_file: a.pem}}", "cert_file"),
        ("{tls: {min_version: '1.0'}}", "1.2 or 1.3"),
        ("{auth: {authenticator: basicauth}}", "basicauth"),
    ],
)
def test_validate_refuses_wrong_settings(profgate, tmp_path, settings, complaint):
    path = tmp_path / "config.yaml"
    pipeline = "{profiles: {receivers: [jfr], exporters: [debug]}}"
    path.write_text(
        f"receivers:\n  jfr: {settings}\nexporters: {{debug: }}\nservice: {{pipelines: {pipeline}}}\n"
    )
    run = profgate("validate", "--config", path)
    assert run.returncode and complaint in run.stderr.decode() and b"config.yaml:2" in run.stderr, run.stderr
