"""What a new user meets first: an idle gateway, and a wrong upload."""

import gzip
import re
from pathlib import Path

import pytest


@pytest.mark.release_build
def test_an_idle_gateway_is_small_and_took_little_cpu_to_start(gateway, backend, grpc_backend):
    exporters = {"otlp_grpc": grpc_backend.exporter, "pyroscope": {"endpoint": backend.url}}
    gate = gateway(processors={"correlate": {}}, exporters=exporters)

    threads = Path(f"/proc/{gate.pid}/task").iterdir()
    cpu_ns = sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)

    print(f"{gate.rss_bytes / 1e6:.1f} MB, {cpu_ns / 1e6:.0f} ms of CPU")
    assert gate.rss_bytes < 20e6
    assert 0 < cpu_ns < 100e6


def test_a_bad_body_gets_a_400_with_its_cause_and_the_gateway_goes_on(gateway, backend, chunk):
    gate = gateway(exporters={"otlp_http": backend.exporter})
    cases = [
        (b"", "empty"),
        (chunk[: len(chunk) // 2], f"cut|of its {len(chunk)} bytes"),
        (chunk[:20], "cut"),
        (gzip.compress(chunk)[:500], "gzip"),
        (b"<html>Hello, this is a web page and no recording at all.</html>" * 10, "not a JFR"),
    ]
    for body, cause in cases:
        answer = gate.post_jfr(body)
        assert answer.status == 400 and re.search(cause, answer.text), (cause, answer)

    assert gate.post_jfr(chunk).ok
    assert backend.wait_for_samples()
    assert len(backend.profile_requests()) == 1
