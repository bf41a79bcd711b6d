"""Correlation of real recordings, through the gateway and through `convert`."""

import dataclasses

import pytest

from support import otlp

WAIT_LONG = {"correlate": {"wait": "10m"}}


def inferred(spans):
    return {(s.span_id, s.parent_id, s.name, s.start_ns, s.end_ns) for s in spans if s.inferred}


def wait_for_real_spans(gate, backend, count):
    gate.wait_for(lambda: sum(not s.inferred for s in backend.spans()) >= count, f"{count} real spans")
    return backend.spans()


@pytest.fixture
def shop_run(recording):
    run = recording("ap45-spans")
    return run, otlp.true_spans(run.truth)


@pytest.fixture
def offline_spans(profgate, shop_run, tmp_path):
    run, spans = shop_run
    traces, out = tmp_path / "traces.json", tmp_path / "out.json"
    traces.write_bytes(otlp.to_json(otlp.traces_request(spans)) + b"\n")
    done = profgate("convert", run.path, "--format", "pprof", "--spans", traces, "--spans-out", out)
    assert done.returncode == 0, done.stderr
    return otlp.JsonLines(out).spans()


def test_convert_makes_the_spans_that_the_gateway_does(gateway, backend, shop_run, offline_spans):
    run, spans = shop_run
    gate = gateway(exporters={"otlp_http": backend.exporter}, processors=WAIT_LONG)
    assert gate.post_jfr(run.data).ok and gate.post_spans(spans).ok

    live = wait_for_real_spans(gate, backend, len(spans))

    assert inferred(live) == inferred(offline_spans)
    assert sum(s.name == "Shop#chargeCard" for s in live) == 21
    assert gate.metric("profgate_correlate_spans") == len(spans)
    assert gate.metric("profgate_correlate_inferred_spans") == len(inferred(live))
    assert gate.metric("profgate_correlate_children_moved") == 21


@pytest.mark.parametrize("shift_ns", [-3 * 10**9, 40 * 10**6, 7200 * 10**9])
def test_a_clock_offset_changes_no_span(gateway, backend, shop_run, offline_spans, shift_ns):
    run, spans = shop_run
    shifted = [
        dataclasses.replace(s, start_ns=s.start_ns + shift_ns, end_ns=s.end_ns + shift_ns) for s in spans
    ]
    gate = gateway(exporters={"otlp_http": backend.exporter}, processors=WAIT_LONG)
    assert gate.post_spans(shifted).ok and gate.post_jfr(run.data).ok

    live = inferred(wait_for_real_spans(gate, backend, len(spans)))

    assert {(*s[:3], s[3] - shift_ns, s[4] - shift_ns) for s in live} == inferred(offline_spans)


def test_inferred_only_sends_no_real_span(gateway, backend, shop_run, offline_spans):
    run, spans = shop_run
    processors = {"correlate": {"mode": "inferred_only"}}
    gate = gateway(exporters={"otlp_http": backend.exporter}, processors=processors)
    assert gate.post_spans(spans).ok and gate.post_jfr(run.data).ok
    gate.stop()

    assert all(span.inferred for span in backend.spans())
    assert inferred(backend.spans()) == inferred(offline_spans)


def test_samples_carry_their_endpoint(gateway, backend, shop_run):
    run, spans = shop_run
    for span in spans:
        span.attributes["http.route"] = span.name.split()[-1]
    gate = gateway(exporters={"otlp_http": backend.exporter}, processors=WAIT_LONG)
    assert gate.post_jfr(run.data).ok and gate.post_spans(spans).ok
    gate.stop()

    mail = [s for s in backend.samples() if s.span_id and "com.example.shop.Shop.composeMail" in s.stack]

    assert {(s.attributes["span.name"], s.attributes["http.route"]) for s in mail} == {
        ("POST /checkout", "/checkout")
    }


def test_samples_carry_a_captured_header_which_is_an_array(gateway, backend, shop_run):
    run, spans = shop_run
    header = "http.request.header.x-tenant"
    for span in spans:
        span.attributes[header] = ["acme", "second"]
    settings = WAIT_LONG["correlate"] | {"endpoints": {"attributes": [header]}}
    gate = gateway(exporters={"otlp_http": backend.exporter}, processors={"correlate": settings})
    assert gate.post_jfr(run.data).ok and gate.post_spans(spans).ok
    gate.stop()

    assert {s.attributes.get(header) for s in backend.samples() if "span.name" in s.attributes} == {"acme"}


def test_differing_instance_ids_are_named_once(gateway, backend, shop_run):
    run, spans = shop_run
    gate = gateway(exporters={"otlp_http": backend.exporter}, processors={"correlate": {"wait": "200ms"}})
    assert gate.post_jfr(run.data, otlp.RESOURCE | {"service.instance.id": "agent"}).ok
    for span in spans[:5]:
        assert gate.post_spans([span]).ok

    gate.wait_for_metric("profgate_correlate_spans", 5, outcome="instance_ids_differ")

    (line,) = gate.log_lines("no inferred spans")
    assert all(part in line for part in ("instance IDs differ", "one", "agent", "match_by"))


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        (b"", 1, "holds no spans"),
        (b"not traces", 1, "neither OTLP JSON nor OTLP protobuf"),
        (b"LINE\n{broken\n", 3, "line 2"),
        (b'{"resourceLogs": []}\nLINE\n', 0, "108 real spans"),
    ],
)
def test_convert_says_what_is_wrong_with_a_file_of_spans(profgate, shop_run, tmp_path, text, code, message):
    run, spans = shop_run
    traces = tmp_path / "traces.json"
    traces.write_bytes(text.replace(b"LINE", otlp.to_json(otlp.traces_request(spans))))

    done = profgate("convert", run.path, "--format", "collapsed", "--spans", traces)

    assert (done.returncode, message in done.stderr.decode()) == (code, True), done.stderr
