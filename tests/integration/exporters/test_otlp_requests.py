"""What the OTLP exporters send."""

import json

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from support import net, otlp
from support.exporting import (
    FAILED_SPANS,
    ONE_SENDER,
    SENT_SAMPLES,
    SENT_SPANS,
    Row,
    profiles_request,
    wide_spans,
)
from support.waiting import wait_for

OPAQUE = ("metrics", "logs")


def forwarding(gateway, exporters):
    pipelines = {signal: {"receivers": ["otlp"], "exporters": list(exporters)} for signal in OPAQUE}
    return gateway(receivers={"otlp": {}}, exporters=exporters, pipelines=pipelines)


def logs_request(texts):
    request = ExportLogsServiceRequest()
    for half in (texts[: len(texts) // 2], texts[len(texts) // 2 :]):
        group = request.resource_logs.add(resource={"attributes": otlp.key_values({"first": half[0][:4]})})
        group.scope_logs.add(scope={"name": "app"}, log_records=[{"body": {"string_value": t}} for t in half])
    return request


@pytest.mark.parametrize(
    ("exporter", "settings"),
    [
        ("otlp_grpc", {}),
        ("otlp", {"compression": "zstd"}),
        ("otlp_grpc", {"compression": "none"}),
        ("otlp_http", {}),
        ("otlphttp", {"compression": "zstd", "encoding": "json"}),
    ],
)
def test_real_collector_gets_every_span_and_sample(gateway, collector, chunk, profgate, exporter, settings):
    peer = collector()
    address = peer.http_address if "http" in exporter else peer.grpc_address
    gate = gateway(exporters={exporter: {"endpoint": f"http://{address}", **settings}})
    spans = wide_spans(3, 10)
    converted = profgate("convert", "-", "--format", "otlp", stdin=chunk).stdout

    assert gate.post_jfr(chunk).ok and gate.post_spans(spans).ok

    assert peer.output.wait_for_spans(3) == spans
    expected = otlp.totals(otlp.samples_of([otlp.ProfilesRequest.FromString(converted)]))
    assert otlp.totals(peer.output.wait_for_samples()) == expected


def test_real_jaeger_shows_the_trace(over_grpc, jaeger):
    root = otlp.Span("GET /cart")

    assert over_grpc.gateway(jaeger.grpc_address).post_spans([root, root.child("query")]).ok

    wait_for(lambda: len((jaeger.trace(root.trace_id) or {"spans": []})["spans"]) == 2)


def test_headers_and_the_senders_tenant_go_with_each_request(protocol):
    backend = protocol.new_backend()
    headers = {"X-Api-Key": "from a file\n", "X-Scope-OrgID": "default"}
    gate = protocol.gateway(backend.address, headers=headers, **ONE_SENDER)

    assert gate.post_spans([otlp.Span()], headers={"X-Scope-OrgID": "blue"}).ok
    assert gate.post_spans([otlp.Span()]).ok

    backend.wait_for_request(2)
    assert [r.headers["x-scope-orgid"] for r in backend.requests] == ["blue", "default"]
    assert {r.headers["x-api-key"] for r in backend.requests} == {"from a file"}
    assert backend.requests[0].headers["user-agent"].startswith("profgate/")
    assert len({r.peer for r in backend.requests}) == 1, "the connection is kept"


def test_senders_tenant_can_be_kept_from_the_backend(over_http, backend):
    gate = over_http.gateway(backend.address, forward_tenant=False, headers={"X-Scope-OrgID": "ours"})

    assert gate.post_spans([otlp.Span()], headers={"X-Scope-OrgID": "theirs"}).ok

    assert backend.wait_for_request().headers["x-scope-orgid"] == "ours"


def test_signal_can_have_a_url_of_its_own(gateway, backend, chunk):
    urls = {"endpoint": f"{backend.url}/base/", "traces_endpoint": f"{backend.url}/traces?key=1"}
    gate = gateway(exporters={"otlp_http": urls})

    assert gate.post_spans([otlp.Span()]).ok and gate.post_jfr(chunk).ok

    backend.wait_for_request(2)
    assert {r.path for r in backend.requests} == {"/traces?key=1", "/base/v1development/profiles"}


def test_batch_past_the_default_grpc_limit_is_split_by_uncompressed_size(over_grpc, grpc_backend):
    gate = over_grpc.gateway(grpc_backend.address)
    spans = wide_spans(100, 60_000)

    assert gate.post_spans(spans).ok

    assert gate.wait_for_metric(SENT_SPANS, 100) == 100
    assert sorted(s.span_id for s in grpc_backend.spans()) == sorted(s.span_id for s in spans)
    assert len(grpc_backend.requests) == 2 and not gate.log_lines("too large")


@pytest.mark.parametrize("encoding", ["proto", "json"])
def test_profiles_are_split_at_the_stated_limit(over_http, backend, encoding):
    gate = over_http.gateway(backend.address, max_request_size="16KiB", encoding=encoding)
    rows = [Row(["main", f"method{number}" * 10], number + 1) for number in range(500)]

    assert gate.post_otlp(profiles_request(rows)).ok

    gate.wait_for_metric(SENT_SAMPLES, len(rows))
    assert {s.stack: s.value for s in backend.samples()} == {tuple(r.stack): r.value for r in rows}
    assert len(backend.samples()) == len(rows)
    assert max(len(r.body) for r in backend.requests) <= 16 * 1024


def test_resource_that_alone_fills_the_limit_is_not_repeated_for_every_item(over_http, backend):
    gate = over_http.gateway(backend.address, max_request_size="16KiB")
    resource = {"service.name": "shop", "huge": "x" * 20_000}

    assert gate.post_spans(wide_spans(50, 1), resource).ok
    assert gate.post_otlp(profiles_request([Row([f"m{number}"]) for number in range(50)], resource)).ok

    assert gate.wait_for_metric(SENT_SPANS, 50) and gate.wait_for_metric(SENT_SAMPLES, 50)
    assert len(backend.requests) == 2


def test_grpc_peer_with_a_lower_limit_gets_smaller_pieces(over_grpc):
    backend = over_grpc.new_backend(options=[("grpc.max_receive_message_length", 50_000)])
    gate = over_grpc.gateway(backend.address, compression="none")
    spans, giant = wide_spans(200, 1000), wide_spans(1, 100_000)
    rows = [Row(["main", f"method{number}" * 10]) for number in range(2000)]

    assert gate.post_spans(spans[:100] + giant + spans[100:]).ok and gate.post_otlp(profiles_request(rows)).ok

    assert gate.wait_for_metric(SENT_SPANS, 200) == 200 and gate.wait_for_metric(FAILED_SPANS) == 1
    gate.wait_for_metric(SENT_SAMPLES, len(rows))
    assert backend.spans() == spans and len(backend.samples()) == len(rows)
    gate.wait_for_log("set max_request_size")


def test_request_whose_pieces_are_all_refused_is_a_dead_letter(gateway, backend, tmp_path):
    folder = tmp_path / "letters"
    backend.answer(413)
    gate = gateway(
        exporters={"otlp_http": backend.exporter}, service={"dead_letters": {"directory": str(folder)}}
    )

    assert gate.post_spans(wide_spans(40, 1000)).ok

    assert gate.wait_for_metric(FAILED_SPANS, 40) == 40
    assert len(backend.requests) > 1 and len(list(folder.iterdir())) == 1


def test_a_piece_that_is_refused_is_a_dead_letter_of_its_own(gateway, over_grpc, profgate, tmp_path):
    strict = over_grpc.new_backend(options=[("grpc.max_receive_message_length", 50_000)])
    gate = gateway(
        exporters={"otlp_grpc": strict.exporter | {"compression": "none"}},
        service={"dead_letters": {"directory": str(tmp_path / "letters")}},
    )
    spans, giant = wide_spans(40, 1000), wide_spans(1, 100_000)

    assert gate.post_spans(spans[:20] + giant + spans[20:]).ok

    assert gate.wait_for_metric(FAILED_SPANS) == 1 and strict.spans() == spans
    lenient = over_grpc.new_backend()
    moved = f"exporters.otlp_grpc.endpoint={lenient.address}"
    assert profgate("queue", "replay", "--config", gate.config_path, "--set", moved).returncode == 0
    assert lenient.spans() == giant


def test_a_replay_keeps_the_pieces_that_are_refused_again(gateway, over_grpc, profgate, tmp_path):
    tiny, strict, lenient = (
        over_grpc.new_backend(options=[("grpc.max_receive_message_length", size)])
        for size in (100, 50_000, 2**20)
    )
    gate = gateway(
        exporters={"otlp_grpc": tiny.exporter | {"compression": "none"}},
        service={"dead_letters": {"directory": str(tmp_path / "letters")}},
    )
    spans, giant = wide_spans(40, 1000), wide_spans(1, 100_000)
    assert gate.post_spans(spans + giant).ok and gate.wait_for_metric(FAILED_SPANS, 41) == 41

    def replay(backend):
        moved = f"exporters.otlp_grpc.endpoint={backend.address}"
        return profgate("queue", "replay", "--config", gate.config_path, "--set", moved).returncode

    assert replay(strict) == 1 and strict.spans() == spans
    assert replay(lenient) == 0 and lenient.spans() == giant


def test_real_collector_past_its_http_limit_gets_smaller_pieces(over_http, collector):
    peer = collector()
    gate = over_http.gateway(peer.http_address, max_request_size="64MiB")

    assert gate.post_spans(wide_spans(22, 2**20)).ok

    assert gate.wait_for_metric(SENT_SPANS, 22) == 22
    gate.wait_for_log("set max_request_size")


def test_metrics_and_logs_pass_byte_for_byte(gateway, protocol):
    backend = protocol.new_backend()
    gate = forwarding(gateway, protocol.exporters(backend.address))
    metrics = ExportMetricsServiceRequest(
        resource_metrics=[{"scope_metrics": [{"metrics": [{"name": "up"}]}]}]
    )
    metrics.MergeFromString(b"\xf8\x07\x01")  # A field of the future.
    logs = logs_request(["one", "two"])

    assert gate.post_otlp(metrics).ok and gate.post_otlp(logs).ok

    backend.wait_for_request(2)
    bodies = {signal: r.body for r in backend.requests for signal in OPAQUE if signal in r.path}
    assert bodies == {"metrics": metrics.SerializeToString(), "logs": logs.SerializeToString()}


def test_logs_in_json_become_protobuf_for_grpc(gateway, over_grpc, grpc_backend):
    gate = forwarding(gateway, over_grpc.exporters(grpc_backend.address))
    logs = logs_request(["one", "two"])
    text = json.dumps(json.loads(otlp.to_json(logs)), indent=2).encode()

    assert net.post(f"{gate.url('otlp.http')}/v1/logs", text, {"Content-Type": "application/json"}).ok

    assert grpc_backend.wait_for_request().decode(ExportLogsServiceRequest) == logs


def test_logs_that_the_peer_finds_too_large_are_split_under_their_own_resources(gateway, over_http, backend):
    backend.answer(413, times=2)
    gate = forwarding(gateway, over_http.exporters(backend.address))
    texts = [f"{number:04}" * 250 for number in range(100)]

    assert gate.post_otlp(logs_request(texts)).ok

    def received():
        return [
            (otlp.plain(group.resource.attributes)["first"], scope.scope.name, record.body.string_value)
            for request in list(backend.requests)
            if request.accepted
            for group in request.decode(ExportLogsServiceRequest).resource_logs
            for scope in group.scope_logs
            for record in scope.log_records
        ]

    wait_for(lambda: len(received()) >= len(texts))
    assert received() == [("0000" if n < 50 else "0050", "app", text) for n, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("exporter", "complaint"),
    [
        ("otlp_grpc: {endpoint: collector}", "port is missing"),
        ("otlp_grpc: {endpoint: 'http://collector:4318/v1/traces'}", "otlp_http"),
        ("otlp_http: {endpoint: 'collector:4318'}", "must start with http://"),
        ("otlp_http: {}", "set endpoint"),
        ("otlp_http: {endpoint: 'https://me:hunter2@collector'}", "use auth"),
        ('otlp_http: {endpoint: "http://a", headers: {key: "hunter2\\r\\nHost: b"}}', "line break"),
        ("otlp_http: {traces_endpoint: 'http://a'}", "profiles"),
        (
            "pyroscope: {endpoint: 'http://a', bearer_token: a, basic_auth: {username: a, password: b}}",
            "only one",
        ),
    ],
)
def test_wrong_setting_is_refused_with_its_cause(profgate, tmp_path, exporter, complaint):
    pipeline = f"{{receivers: [jfr], exporters: [{exporter.split(':')[0]}]}}"
    config = tmp_path / "config.yaml"
    config.write_text(
        f"receivers: {{jfr: }}\nexporters:\n  {exporter}\nservice: {{pipelines: {{profiles: {pipeline}}}}}"
    )

    run = profgate("validate", "--config", config)

    assert run.returncode != 0 and complaint in run.stderr.decode() and b"hunter2" not in run.stderr


def test_retry_of_a_piece_does_not_repeat_those_that_arrived(over_http, backend):
    for status in (413, 200, 503, 413):
        backend.answer(status, times=1)
    spans = wide_spans(40, 1000)
    gate = over_http.gateway(backend.address)

    assert gate.post_spans(spans).ok

    gate.wait_for_metric(SENT_SPANS, 40)
    assert [span.name for span in backend.spans()] == [span.name for span in spans]
