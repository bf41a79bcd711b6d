"""Start, health, metrics, logs, routing and shutdown."""

import json
import signal
import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support import net, otlp
from support.load import Client, Fleet, arrivals, imbalances
from support.waiting import wait_for


@pytest.mark.release_build
def test_an_idle_gateway_takes_under_20_mb(gateway, backend, grpc_backend):
    exporters = {"otlp_grpc": grpc_backend.exporter, "pyroscope": backend.exporter}
    gate = gateway(processors={"correlate": {}}, exporters=exporters, extensions={"health_check": {}})
    gate.wait_for_log("is ready")
    assert gate.rss_bytes < 20e6


def test_a_busy_port_stops_the_start_and_is_named(gateway):
    address = net.free_address()
    with socket.create_server(("127.0.0.1", int(address.split(":")[1]))):
        gate = gateway(receivers={"jfr": {"endpoint": address}}, exporters={"debug": {}}, wait=False)
        assert gate.wait() == 1
    assert gate.log_lines(f"cannot start: receiver jfr.*{address}")


def test_metrics_have_the_collectors_names_and_agree_with_the_backend(gateway, backend, chunk):
    gate = gateway(processors={"batch": {}}, exporters={"otlp_http/a": backend.exporter})
    assert gate.post_jfr(chunk).ok and gate.post_spans([otlp.Span(), otlp.Span()]).ok
    assert gate.post_jfr(b"not a recording").status == 400
    assert gate.wait_for_metric("otelcol_exporter_sent_spans", exporter="otlp_http/a") == 2
    samples = gate.wait_for_metric("otelcol_exporter_sent_profile_samples")
    assert gate.metric("otelcol_receiver_accepted_profile_samples", receiver="jfr") == samples
    assert gate.metric("otelcol_processor_incoming_items", processor="batch", otel_signal="traces") == 2
    assert gate.metric("profgate_receiver_refused_requests", receiver="jfr") == 1
    assert gate.metric("otelcol_process_memory_rss") == pytest.approx(gate.rss_bytes, rel=0.5)
    assert len(backend.spans()) == 2 and imbalances(gate) == {}

    families = list(text_string_to_metric_families(gate.metrics_page()))
    series = [
        (sample.name, *sorted(sample.labels.items())) for family in families for sample in family.samples
    ]
    assert len({family.name for family in families}) == len(families) and len(set(series)) == len(series)
    assert all(family.documentation and family.type in ("counter", "gauge") for family in families)


def test_the_metrics_page_can_be_set_as_the_collector_sets_it(gateway):
    port = net.free_port()
    readers = [{"pull": {"exporter": {"prometheus": {"host": "127.0.0.1", "port": port}}}}]
    service = {"telemetry": {"metrics": {"level": "basic", "readers": readers}}}
    unset = ["--set", "service.telemetry.metrics.address="]
    gate = gateway(exporters={"debug": {}}, service=service, arguments=unset, wait=False)
    gate.wait_until_listening(f"127.0.0.1:{port}")
    page = net.get(f"http://127.0.0.1:{port}/metrics").text
    assert "otelcol_exporter_queue_size" in page and "profgate_component_items" not in page


def test_json_logs_are_rate_limited_and_say_what_they_held_back(gateway):
    service = {"telemetry": {"logs": {"encoding": "json"}}}
    gate = gateway(exporters={"debug": {}}, service=service, arguments=["--set", "processors.batch={}"])
    client = Client(gate.addresses["jfr"])
    assert {client.post_chunk(b'"\n', "one") for _ in range(200)} == {400}
    lines = [json.loads(line) for line in gate.log.splitlines()]
    assert lines[0]["msg"].startswith("processors.batch is defined, but")
    assert 1 <= sum(line["level"] == "warn" and line["component"] == "jfr" for line in lines) < 100
    assert gate.metric("profgate_receiver_refused_requests") == 200


def test_pipelines_that_share_a_receiver_do_not_see_each_others_changes(gateway, new_backend, chunk):
    changed, plain = new_backend(), new_backend()
    gate = gateway(
        processors={
            "frames": {"max_depth": 2},
            "resource": {"attributes": [{"key": "team", "value": "a", "action": "upsert"}]},
        },
        exporters={"otlp_http/changed": changed.exporter, "otlp_http/plain": plain.exporter},
        receivers={"jfr": {}},
        pipelines={
            "profiles/changed": {
                "receivers": ["jfr"],
                "processors": ["resource", "frames"],
                "exporters": ["otlp_http/changed"],
            },
            "profiles/plain": {"receivers": ["jfr"], "exporters": ["otlp_http/plain"]},
        },
    )
    assert gate.post_jfr(chunk).ok
    short, whole = changed.wait_for_samples(), plain.wait_for_samples()
    assert otlp.totals(short) == otlp.totals(whole)
    assert max(len(s.stack) for s in short) <= 3 < max(len(s.stack) for s in whole)
    assert short[0].resource["team"] == "a" and "team" not in whole[0].resource
    assert gate.metric("otelcol_receiver_accepted_jfr_chunks") == 1


def test_a_signal_with_no_pipeline_is_refused_by_name(gateway):
    pipelines = {"profiles": {"receivers": ["otlp"], "exporters": ["debug"]}}
    answer = gateway(receivers={"otlp": {}}, exporters={"debug": {}}, pipelines=pipelines).post_spans(
        [otlp.Span()]
    )
    assert answer.status == 404 and "no traces pipeline" in answer.text


def test_tenants_neither_merge_nor_correlate(gateway, backend, recording):
    spans = recording("ap45-spans")
    gate = gateway(
        processors={"correlate": {}, "batch": {"timeout": "1m"}}, exporters={"otlp_http": backend.exporter}
    )
    for tenant in ("with-chunks", "without"):
        assert gate.post_spans(otlp.true_spans(spans.truth), headers={"X-Scope-OrgID": tenant}).ok
    assert gate.post_jfr(spans.data, headers={"X-Scope-OrgID": "with-chunks"}).ok
    assert gate.stop() == 0

    def spans_of(tenant):
        own = [r for r in backend.requests if r.headers["x-scope-orgid"] == tenant and "trace" in r.path]
        return otlp.spans_of(r.decode(otlp.TracesRequest) for r in own)

    assert any(span.inferred for span in spans_of("with-chunks"))
    assert len(spans_of("without")) == len(spans.truth["spans"])


def test_a_chunk_sent_again_counts_once_for_its_own_tenant_and_instance(gateway, backend, chunk):
    gate = gateway(exporters={"otlp_http": backend.exporter})
    for _ in range(2):
        assert gate.post_jfr(chunk).ok
        assert gate.post_jfr(chunk, otlp.RESOURCE | {"service.instance.id": "two"}).ok
        assert gate.post_jfr(chunk, headers={"X-Scope-OrgID": "other"}).ok
    assert gate.metric("profgate_duplicate_chunks") == 3
    assert gate.stop() == 0
    assert arrivals(backend)["chunks"] == {"one": 2, "two": 1}


def test_senders_with_no_instance_id_are_told_apart_by_their_other_attributes(gateway, chunk):
    gate = gateway(exporters={"debug": {}})
    assert all(gate.post_jfr(chunk, {"service.name": "shop", "zone": zone}).ok for zone in "aba")
    assert gate.metric("profgate_duplicate_chunks") == 1


def test_what_is_kept_for_a_jvm_expires(gateway, chunk):
    gate = gateway(exporters={"debug": {}}, service={"jvm_expiry": "1s", "duplicate_window": "100ms"})
    assert gate.post_jfr(chunk).ok
    gate.wait_for(lambda: gate.metric("profgate_memory_used_bytes") == 0, "all state to expire")
    assert gate.metric("profgate_jvms") == 0
    assert gate.post_jfr(chunk).ok and gate.metric("otelcol_receiver_accepted_jfr_chunks") == 2


def test_shutdown_fails_readiness_and_serves_on_until_told_again(gateway, backend):
    gate = gateway(
        exporters={"otlp_http": backend.exporter},
        extensions={"health_check": {}},
        service={"drain_delay": "10m"},
    )
    assert net.get(gate.url("health_check")).ok
    gate.signal(signal.SIGTERM)
    wait_for(lambda: net.get(gate.url("health_check")).status == 503, "readiness to fail")
    assert net.get(gate.url("health_check") + "/livez").ok
    assert gate.post_spans([otlp.Span()]).ok and backend.wait_for_spans()
    assert gate.stop() == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_shutdown_sends_what_is_held_without_sitting_out_a_backoff(gateway, backend, number):
    backend.answer(503, times=1)
    patient = backend.exporter | {
        "retry_on_failure": {"initial_interval": "2m", "max_interval": "2m", "max_elapsed_time": 0}
    }
    holding = {"batch": {"timeout": "10m", "send_batch_size": 2}}
    gate = gateway(processors=holding, exporters={"otlp_http": patient})
    assert gate.post_spans([otlp.Span(), otlp.Span()]).ok
    gate.wait_for_log("will retry")
    assert gate.post_spans([otlp.Span()]).ok
    assert gate.stop(number) == 0
    assert len(backend.spans()) == 3


@pytest.mark.parametrize("answer", [{"status": 503}, {"hang": True}], ids=["failing", "stalled"])
def test_shutdown_with_a_dead_backend_ends_and_says_what_it_left(gateway, backend, tmp_path, answer):
    backend.answer(**answer)
    in_memory = {"timeout": "10m", "sending_queue": {"storage": "none"}}
    service = {"drain_timeout": "500ms", "dead_letters": {"directory": str(tmp_path / "letters")}}
    gate = gateway(exporters={"otlp_http": backend.exporter | in_memory}, service=service)
    assert gate.post_spans([otlp.Span()] * 3).ok
    assert gate.stop() == 0
    assert gate.log_lines(f"dropped 3 spans that were not sent.*kept in {tmp_path}/letters")
    assert len(list((tmp_path / "letters").iterdir())) == 1


def test_a_rolling_restart_under_load_loses_nothing(gateway, backend, chunk):
    gate = gateway(processors={"correlate": {}}, exporters={"otlp_http": backend.exporter})
    with Fleet(gate.addresses, chunk) as fleet:
        for _ in range(4):
            fleet.wait_for_more(5)
            assert gate.stop() == 0
            gate = gateway(gate.config)
    assert gate.stop() == 0
    for kind, counts in arrivals(backend).items():
        assert counts == dict.fromkeys(fleet.acknowledged[kind], 1)


@pytest.mark.parametrize("level, lines", [("info", 0), ("debug", 1)])
def test_the_debug_level_shows_each_request_that_is_taken(gateway, chunk, level, lines):
    gate = gateway(exporters={"debug": {}}, service={"telemetry": {"logs": {"level": level}}})
    assert gate.post_jfr(chunk).ok
    assert len(gate.log_lines("debug jfr: took the profiles from 127.0.0.1")) == lines


@pytest.mark.parametrize("order", [["otlp", "pyroscope"], ["pyroscope", "otlp"]])
def test_on_a_shared_port_otlp_profiles_go_to_the_otlp_receiver(gateway, backend, chunk, order):
    source = gateway(exporters={"otlp_http": backend.exporter})
    assert source.post_jfr(chunk).ok and backend.wait_for_samples()
    shared = {"endpoint": net.free_address()}
    settings = {"otlp": {"protocols": {"http": shared}}, "pyroscope": shared}
    gate = gateway(receivers={name: settings[name] for name in order}, exporters={"debug": {}})

    assert gate.post_otlp(backend.profile_requests()[0]).ok

    accepted = {
        name: gate.metric("otelcol_receiver_accepted_profile_samples", receiver=name) for name in order
    }
    assert accepted["otlp"] > 0 == accepted["pyroscope"]
