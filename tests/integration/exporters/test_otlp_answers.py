"""What the OTLP exporters make of a backend's answers."""

import email.utils
import time

import grpc
import pytest
from google.protobuf import any_pb2
from google.rpc import error_details_pb2, status_pb2
from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import (
    ExportProfilesServiceResponse,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from support import otlp
from support.exporting import (
    FAILED_SAMPLES,
    FAILED_SPANS,
    SENT_SAMPLES,
    SENT_SPANS,
    Row,
    profiles_request,
    wide_spans,
)

Code = grpc.StatusCode
RETRYABLE = {
    "otlp_http": [429, 502, 503, 504],
    "otlp_grpc": [
        Code.CANCELLED,
        Code.DEADLINE_EXCEEDED,
        Code.ABORTED,
        Code.OUT_OF_RANGE,
        Code.UNAVAILABLE,
        Code.DATA_LOSS,
    ],
}
FINAL = {
    "otlp_http": [303, 400, 401, 403, 404, 413, 500, 501],
    "otlp_grpc": [code for code in Code if code not in [Code.OK, *RETRYABLE["otlp_grpc"]]],
}


def test_retryable_answers_are_retried_until_the_data_is_in(protocol):
    backend = protocol.new_backend()
    for status in RETRYABLE[protocol.name]:
        backend.answer(status, times=1)
    gate = protocol.gateway(backend.address)

    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_metric(SENT_SPANS)
    assert len(backend.requests) == len(RETRYABLE[protocol.name]) + 1 and gate.metric(FAILED_SPANS) == 0


def test_other_answers_are_final_and_counted(protocol):
    backend = protocol.new_backend()
    gate = protocol.gateway(backend.address)

    for count, status in enumerate(FINAL[protocol.name], 1):
        backend.answer(status, times=1)
        assert gate.post_spans([otlp.Span()]).ok
        gate.wait_for_metric(FAILED_SPANS, count)

    assert len(backend.requests) == len(FINAL[protocol.name]) and gate.metric(SENT_SPANS) == 0


def test_lost_connection_is_retried(over_http, backend):
    backend.answer(drop=True, times=2)

    assert over_http.gateway(backend.address).post_spans([otlp.Span()]).ok

    assert len(backend.wait_for_spans()) == 1


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(over_http, backend, as_date):
    gate = over_http.gateway(backend.address)
    not_before = time.monotonic() + 1
    when = email.utils.formatdate(time.time() + 3, usegmt=True) if as_date else 1
    backend.answer(429, times=1, headers={"Retry-After": when})

    assert gate.post_spans([otlp.Span()]).ok

    assert backend.wait_for_request(2).time >= not_before


def test_retry_info_makes_resource_exhausted_retryable_after_its_delay(over_grpc, grpc_backend):
    detail = any_pb2.Any()
    detail.Pack(error_details_pb2.RetryInfo(retry_delay={"nanos": 700_000_000}))
    status = status_pb2.Status(code=8, details=[detail]).SerializeToString()
    grpc_backend.answer(Code.RESOURCE_EXHAUSTED, times=1, headers={"grpc-status-details-bin": status})

    assert over_grpc.gateway(grpc_backend.address).post_spans([otlp.Span()]).ok

    assert grpc_backend.wait_for_request(2).time - grpc_backend.requests[0].time >= 0.7


def test_exhausted_quota_is_not_mistaken_for_a_size_limit(over_grpc, grpc_backend):
    grpc_backend.answer(Code.RESOURCE_EXHAUSTED, message="RATE_LIMITED: ingestion rate limit")
    gate = over_grpc.gateway(grpc_backend.address)

    assert gate.post_spans(wide_spans(100, 1000)).ok

    assert gate.wait_for_metric(FAILED_SPANS) == 100 and len(grpc_backend.requests) == 1


PARTIAL = ExportTraceServiceResponse(partial_success={"rejected_spans": 2, "error_message": "too old"})


def test_partial_success_is_counted_and_never_retried(protocol):
    backend = protocol.new_backend()
    backend.answer(body=PARTIAL.SerializeToString())
    gate = protocol.gateway(backend.address)

    assert gate.post_spans(wide_spans(5, 1)).ok

    assert gate.wait_for_metric(FAILED_SPANS) == 2 and gate.wait_for_metric(SENT_SPANS) == 3
    gate.wait_for_log("too old")
    assert len(backend.requests) == 1


@pytest.mark.parametrize(("rejected", "failed"), [(1, 10), (2, 20), (9, 20)])
def test_rejected_profiles_are_counted_by_their_samples(over_http, backend, rejected, failed):
    response = ExportProfilesServiceResponse(partial_success={"rejected_profiles": rejected})
    backend.answer(body=response.SerializeToString())
    request = profiles_request([Row([f"f{n}"]) for n in range(10)])
    profiles = request.resource_profiles[0].scope_profiles[0].profiles
    profiles.add().CopyFrom(profiles[0])
    gate = over_http.gateway(backend.address)

    assert gate.post_otlp(request).ok

    assert gate.wait_for_metric(FAILED_SAMPLES) == failed and gate.metric(SENT_SAMPLES) == 20 - failed


def test_partial_success_is_read_from_json(over_http, backend):
    backend.answer(body=otlp.to_json(PARTIAL))
    gate = over_http.gateway(backend.address, encoding="json")

    assert gate.post_spans(wide_spans(5, 1)).ok

    assert gate.wait_for_metric(FAILED_SPANS) == 2


def test_refusal_is_logged_in_the_peers_words_but_without_our_secret(protocol):
    backend, words = protocol.new_backend(), "unknown token hunter2-hunter2\nsecond line"
    status = {"otlp_http": 401, "otlp_grpc": Code.UNAUTHENTICATED}[protocol.name]
    backend.answer(status, message=words, body=status_pb2.Status(message=words).SerializeToString())
    gate = protocol.gateway(backend.address, headers={"Authorization": "Bearer hunter2-hunter2"})

    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_log(r"(HTTP 401|gRPC unauthenticated): unknown token \*+.*second line")
    assert "hunter2" not in gate.log + gate.metrics_page()


def test_redirect_on_the_same_server_is_followed_with_the_body(over_http, backend):
    backend.answer(307, times=1, headers={"Location": "/moved/v1/traces"})
    spans = [otlp.Span()]

    assert over_http.gateway(backend.address).post_spans(spans).ok

    assert backend.wait_for_spans() == spans and backend.requests[1].path == "/moved/v1/traces"


def test_redirect_to_another_server_does_not_take_our_headers_there(over_http, backend, new_backend):
    other = new_backend()
    backend.answer(308, headers={"Location": f"{other.url}/v1/traces"})
    gate = over_http.gateway(backend.address)

    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_log(f"redirected to another server, {other.url}")
    assert gate.wait_for_metric(FAILED_SPANS) == 1 and not other.requests
