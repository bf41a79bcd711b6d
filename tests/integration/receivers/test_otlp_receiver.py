import gzip

import grpc
import pytest
import zstandard
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from support import net, otlp
from support.pyroscope_wire import field

SERVICE = "/opentelemetry.proto.collector.{}Service/Export"
TRACES, PROFILES = SERVICE.format("trace.v1.Trace"), SERVICE.format("profiles.v1development.Profiles")
PROTOBUF, JSON = {"Content-Type": "application/x-protobuf"}, {"Content-Type": "application/json"}


def framed(message, flag=0):
    return bytes([flag]) + len(message).to_bytes(4, "big") + message


@pytest.fixture
def profiles(profgate, chunk):
    return otlp.ProfilesRequest.FromString(profgate("convert", "-", "--format", "otlp", stdin=chunk).stdout)


def test_python_sdk_sends_over_grpc_and_http(receiving, backend):
    gate = receiving(otlp={})
    provider = TracerProvider()
    for exporter in (
        GrpcExporter(gate.url("otlp.grpc")),
        GrpcExporter(gate.url("otlp.grpc"), compression=grpc.Compression.Gzip),
        HttpExporter(gate.url("otlp.http") + "/v1/traces"),
    ):
        provider.add_span_processor(BatchSpanProcessor(exporter))
    for number in range(600):
        provider.get_tracer("test").start_span("work", attributes={"number": number}).end()
    provider.shutdown()
    assert gate.stop() == 0
    assert sorted(span.attributes["number"] for span in backend.spans()) == sorted([*range(600)] * 3)


def test_collector_feeds_us_over_mutual_tls(receiving, backend, collector, ca, profiles):
    secured = {"tls": ca.issue().settings | {"client_ca_file": ca.ca_file}}
    gate = receiving(otlp={"protocols": {"grpc": dict(secured), "http": dict(secured)}})
    client = {"tls": ca.issue().settings | {"ca_file": ca.ca_file}, "compression": "zstd"}
    upstream = collector(
        exporters={
            "otlp_grpc": {"endpoint": gate.addresses["otlp.grpc"]} | client,
            "otlp_http": {"endpoint": gate.url("otlp.http", tls=True)} | client,
            "otlp_http/json": {"endpoint": gate.url("otlp.http", tls=True), "encoding": "json"} | client,
        }
    )
    span = otlp.Span(attributes={"list": [1, 2]})
    assert net.post(upstream.url + "/v1/traces", otlp.traces_request([span]).SerializeToString(), PROTOBUF).ok
    assert net.post(upstream.url + "/v1development/profiles", profiles.SerializeToString(), PROTOBUF).ok
    assert backend.wait_for_spans(3) == [span] * 3
    thrice = otlp.totals(otlp.samples_of([profiles] * 3))
    gate.wait_for(lambda: otlp.totals(backend.samples()) == thrice, "the profiles, three times")


def test_json_in_gets_json_back(receiving, backend):
    gate, span = receiving(otlp={}), otlp.Span("naïve")
    url, body = gate.url("otlp.http") + "/v1/traces", otlp.to_json(otlp.traces_request([span]))
    answer = net.post(
        url,
        gzip.compress(body),
        {"Content-Type": "application/json; charset=utf-8", "Content-Encoding": "gzip"},
    )
    assert (answer.status, answer.headers["content-type"], answer.json()) == (200, "application/json", {})
    assert backend.wait_for_spans() == [span]
    refusal = net.post(url, body[:-9], JSON)
    assert refusal.status == 400 and refusal.json()["code"] == 3 and "JSON" in refusal.json()["message"]


def test_http_errors_are_statuses(receiving):
    gate = receiving(otlp={})
    for path, body, headers, status, cause in [
        ("/v1/traces", b"\x0a\xff", PROTOBUF, 400, "protobuf"),
        ("/v1/traces", b"", {"Content-Type": "text/plain"}, 415, "application/x-protobuf"),
        ("/v1/metrics", b"", PROTOBUF, 404, "metrics"),
    ]:
        answer = net.post(gate.url("otlp.http") + path, body, headers)
        assert answer.status == status and cause in Status.FromString(answer.body).message
    assert net.post(gate.url("otlp.http") + "/v1/traces", b"", PROTOBUF).ok


def test_malformed_span_is_a_partial_success(receiving, backend):
    gate, good = receiving(otlp={}), otlp.Span()
    body = otlp.traces_request([good]).SerializeToString() + field(1, field(2, field(2, b"\x0a\x7f")))
    answer = net.post(gate.url("otlp.http") + "/v1/traces", body, PROTOBUF)
    outcome = ExportTraceServiceResponse.FromString(answer.body).partial_success
    assert answer.ok and outcome.rejected_spans == 1 and outcome.error_message
    assert backend.wait_for_spans() == [good]


def test_grpc_framing_and_encodings(receiving, backend, http2):
    gate = receiving(otlp={})
    client, message = (
        http2(gate.addresses["otlp.grpc"]),
        otlp.traces_request([otlp.Span()]).SerializeToString(),
    )
    for path, body, encoding, code, cause in [
        (TRACES, framed(zstandard.compress(message), 1), "zstd", "0", ""),
        (TRACES, framed(message), "gzip", "0", ""),
        (TRACES, framed(message, 1), "snappy", "12", "snappy"),
        (TRACES, framed(message, 1), "identity", "3", "grpc-encoding"),
        (TRACES, framed(message)[:-1], "identity", "3", f"of its {len(message)} bytes"),
        (TRACES, framed(message) * 2, "identity", "3", "more than one"),
        (TRACES, b"", "identity", "3", "no message"),
        ("/other.Service/Call", framed(b""), "identity", "12", "nothing is served"),
    ]:
        headers = client.post(
            path, body, {"content-type": "application/grpc+proto", "grpc-encoding": encoding}
        ).headers
        assert headers["grpc-status"] == code and cause in headers.get("grpc-message", ""), headers
    assert gate.stop() == 0 and len(backend.spans()) == 2


def test_profiles_come_in_over_grpc(receiving, delivered, profiles):
    gate = receiving(otlp={})
    with grpc.insecure_channel(gate.addresses["otlp.grpc"]) as channel:
        channel.unary_unary(PROFILES)(profiles.SerializeToString())

    def summary(samples):
        return sorted((s.type, s.stack, s.span_id, s.value) for s in samples)

    assert summary(delivered(gate)) == summary(otlp.samples_of([profiles]))


@pytest.mark.parametrize(("choice", "total"), [("current", 1), ("older", 2)])
def test_setting_decides_for_profiles_that_fit_both_numberings(receiving, delivered, choice, total):
    gate, request = receiving(otlp={"ambiguous_profiles": choice}), otlp.ProfilesRequest()
    tables = request.dictionary
    tables.string_table.extend(["", "events", "count", "key"])
    for table in (tables.mapping_table, tables.location_table, tables.function_table, tables.link_table):
        table.add()
    tables.stack_table.add()
    tables.attribute_table.add()
    for value in (1, 2):
        tables.attribute_table.add(key_strindex=3, value={"int_value": value})
    profile = request.resource_profiles.add().scope_profiles.add().profiles.add()
    profile.sample_type.type_strindex, profile.sample_type.unit_strindex = 1, 2
    profile.samples.add(attribute_indices=[2], timestamps_unix_nano=[10**18])  # Or, of old, the value 2.
    assert gate.post_otlp(request).ok and gate.post_otlp(request).ok
    assert otlp.totals(delivered(gate)) == {"events": 2 * total}
    assert len(gate.log_lines("ambiguous_profiles")) == 1


def metrics_and_logs():
    metrics, logs = ExportMetricsServiceRequest(), ExportLogsServiceRequest()
    metrics.resource_metrics.add(schema_url="url").scope_metrics.add().metrics.add(name="requests")
    logs.resource_logs.add().scope_logs.add().log_records.add(severity_text="INFO")
    return metrics, logs


def with_all_signals(gateway, backend, receivers):
    route = {"receivers": ["otlp"], "exporters": ["otlp_http"]}
    pipelines = dict.fromkeys(["traces", "metrics", "logs"], route) | {
        "profiles": route | {"receivers": list(receivers)}
    }
    return gateway(receivers=receivers, exporters={"otlp_http": backend.exporter}, pipelines=pipelines)


def test_metrics_and_logs_pass_through_byte_for_byte(gateway, backend):
    gate = with_all_signals(gateway, backend, {"otlp": {}})
    metrics, logs = (request.SerializeToString() + field(99, "new") for request in metrics_and_logs())
    assert net.post(gate.url("otlp.http") + "/v1/metrics", metrics, PROTOBUF).ok
    assert net.post(gate.url("otlp.http") + "/v1/metrics", b"rubbish", PROTOBUF).status == 400
    with grpc.insecure_channel(gate.addresses["otlp.grpc"]) as channel:
        channel.unary_unary(SERVICE.format("logs.v1.Logs"))(logs)
    assert gate.stop() == 0
    assert {request.path: request.body for request in backend.requests} == {
        "/v1/metrics": metrics,
        "/v1/logs": logs,
    }


def test_sender_address_is_stamped_on_every_signal(gateway, backend, chunk, profiles):
    stamp, ours = {"sender_attribute": "k8s.pod.ip"}, {"k8s.pod.ip": "127.0.0.1"}
    receivers = {"otlp": {"protocols": {"http": dict(stamp)}}, "jfr": dict(stamp), "pyroscope": dict(stamp)}
    gate = with_all_signals(gateway, backend, receivers)
    metrics, logs = metrics_and_logs()
    assert gate.post_otlp(metrics).ok and gate.post_otlp(profiles).ok and gate.post_jfr(chunk).ok
    assert net.post(gate.url("otlp.http") + "/v1/logs", b'{"resourceLogs":[}', JSON).status == 400
    assert net.post(gate.url("otlp.http") + "/v1/logs", otlp.to_json(logs), JSON).ok
    assert net.post(gate.url("pyroscope") + "/ingest?name=x", b"a 1").ok
    assert gate.post_spans([otlp.Span()]).ok and gate.post_spans([otlp.Span()], {"k8s.pod.ip": "told"}).ok
    assert gate.stop() == 0

    assert {sample.resource["k8s.pod.ip"] for sample in backend.samples()} == {"127.0.0.1"}
    assert {span.resource["k8s.pod.ip"] for span in backend.spans()} == {"127.0.0.1", "told"}
    metrics.resource_metrics[0].resource.attributes.extend(otlp.key_values(ours))
    logs.resource_logs[0].resource.attributes.extend(otlp.key_values(ours))
    got = {request.path: request for request in backend.requests}
    assert got["/v1/metrics"].decode(type(metrics)) == metrics and got["/v1/logs"].decode(type(logs)) == logs
