"""The gateway between other people's clients and servers."""

import collections

import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.trace import Link, StatusCode

from support import net, otlp
from support.totals import convert
from support.traces import Forest

PROTOBUF = {"Content-Type": "application/x-protobuf"}


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_spans_of_the_python_sdk_arrive_as_if_sent_directly(gateway, new_backend, protocol):
    direct, behind = new_backend(), new_backend()
    gate = gateway(processors={"correlate": {"wait": "100ms"}}, exporters={"otlp_http": behind.exporter})
    to_gateway = (
        GrpcExporter(gate.url("otlp.grpc"), timeout=60)
        if protocol == "grpc"
        else HttpExporter(f"{gate.url('otlp.http')}/v1/traces", timeout=60)
    )
    provider = TracerProvider(resource=Resource({"service.name": "billing"}), shutdown_on_exit=False)
    for exporter in (HttpExporter(f"{direct.url}/v1/traces", timeout=60), to_gateway):
        provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("invoices", "1.2")

    with tracer.start_as_current_span("Überweisung", attributes={"sum": 1.5, "tags": ["a", "b"]}) as root:
        root.add_event("approved", {"by": "rule"})
        tracer.start_span("retry", links=[Link(root.get_span_context(), {"try": 2})]).end()
        root.set_status(StatusCode.ERROR, "declined")
    provider.shutdown()

    def by_id(spans):
        return {span.span_id: (span.raw, span.resource, span.scope) for span in spans}

    assert by_id(behind.wait_for_spans(2)) == by_id(direct.wait_for_spans(2))


@pytest.mark.parametrize("mutual_tls", [False, True], ids=["plain", "mutual-tls"])
@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_between_two_collectors(collector, gateway, ca, recording, protocol, mutual_tls):
    server_tls = ca.issue().settings | {"client_ca_file": ca.ca_file} if mutual_tls else None

    def exporter_to(address):
        client_tls = ca.issue().settings | {"ca_file": ca.ca_file} if mutual_tls else {"insecure": True}
        scheme = "" if protocol == "grpc" else "https://" if mutual_tls else "http://"
        return {f"otlp_{protocol}": {"endpoint": scheme + address, "tls": client_tls}}

    downstream = collector(tls=server_tls)
    gate = gateway(
        receivers={"jfr": {}, "otlp": {"protocols": {protocol: {"tls": server_tls} if mutual_tls else {}}}},
        processors={"correlate": {"wait": "10m"}},
        exporters=exporter_to(downstream.grpc_address if protocol == "grpc" else downstream.http_address),
    )
    upstream = collector(exporters=exporter_to(gate.addresses[f"otlp.{protocol}"]))
    source, other = recording("ap45-spans"), recording("jdk17-profile")
    real = otlp.true_spans(source.truth)
    profiles = otlp.ProfilesRequest.FromString(convert(other.path, "otlp"))
    for group in profiles.resource_profiles:
        group.resource.Clear()
        group.resource.attributes.extend(otlp.key_values({"service.name": "relayed"}))

    assert net.post(f"{upstream.url}/v1/traces", otlp.traces_request(real).SerializeToString(), PROTOBUF).ok
    assert net.post(f"{upstream.url}/v1development/profiles", profiles.SerializeToString(), PROTOBUF).ok
    gate.wait_for_metric("otelcol_receiver_accepted_spans", len(real))
    gate.wait_for(lambda: downstream.output.samples(), "the relayed profiles")
    assert gate.post_jfr(source.data).ok
    assert gate.stop() == 0
    assert downstream.stop() == 0

    forest = Forest(downstream.output.spans())
    forest.assert_valid()
    assert {span.span_id for span in forest.spans if not span.inferred} == {span.span_id for span in real}
    assert forest.named("Shop#loadCart")

    def weights(samples):
        sums = collections.Counter()
        for sample in samples:
            sums[sample.type, sample.stack] += sample.value
        return sums

    relayed = (s for s in downstream.output.samples() if s.resource["service.name"] == "relayed")
    assert weights(relayed) == weights(otlp.samples_of([profiles]))
