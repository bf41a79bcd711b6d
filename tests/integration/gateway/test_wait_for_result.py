"""`sending_queue.wait_for_result`: a reply that waits for the backend's."""

import concurrent.futures

import pytest

from support import load, otlp

WAITS = {"sending_queue": {"wait_for_result": True}}


@pytest.mark.parametrize("processors", [None, {"batch": {"timeout": "20ms"}}])
def test_a_failure_goes_back_to_the_sender_whose_retry_is_no_duplicate(gateway, backend, chunk, processors):
    gate = gateway(exporters={"otlp_http": backend.exporter | WAITS}, processors=processors)
    backend.answer(503, times=1)

    refused = gate.post_jfr(chunk)

    assert refused.status == 503 and "otlp_http" in refused.text and refused.headers["Retry-After"]
    assert gate.post_jfr(chunk).ok and backend.samples()
    assert gate.post_jfr(chunk).ok and len(backend.requests) == 2
    assert not load.imbalances(gate)


def test_no_reply_waits_for_what_correlate_holds(gateway, backend):
    gate = gateway(
        exporters={"otlp_http": backend.exporter | WAITS}, processors={"correlate": {"wait": "10m"}}
    )

    assert gate.post_spans([otlp.Span()]).ok and not backend.requests


def test_a_shutdown_does_not_acknowledge_what_a_stalled_backend_has_not(gateway, backend):
    exporter = backend.exporter | WAITS | {"timeout": "10m"}
    gate = gateway(exporters={"otlp_http": exporter}, service={"drain_timeout": "400ms"})
    backend.answer(hang=True)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        request = otlp.traces_request([otlp.Span()])
        status = pool.submit(load.Client(gate.addresses["otlp.http"]).post_traces, request)
        backend.wait_for_request()

        assert gate.stop() == 0

        assert status.result() in (0, 503)


def test_a_request_that_was_merged_with_a_files_data_hears_of_a_refusal(gateway, backend, chunk, tmp_path):
    backend.answer(400)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/one.jfr").write_bytes(chunk)
    gate = gateway(
        receivers={
            "jfr": {},
            "jfr_files": {"directory": str(tmp_path / "in"), "resource": dict(otlp.RESOURCE)},
        },
        processors={"batch": {"timeout": "10m", "send_batch_size": 1_000_000}},
        exporters={"otlp_http": backend.exporter | WAITS},
    )
    held = gate.wait_for_metric("profgate_component_held_items", component="batch")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        answer = pool.submit(gate.post_jfr, chunk)
        gate.wait_for_metric("profgate_component_held_items", held + 1, component="batch")

        assert gate.reload(gate.config | {"processors": {"batch": {"timeout": "1m"}}})

        assert answer.result().status == 503 and len(backend.requests) == 1
