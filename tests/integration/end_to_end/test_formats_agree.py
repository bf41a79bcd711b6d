"""Other people's readers open what we write, and find the same totals."""

import json
import subprocess

from support import jvm, otlp, paths
from support.totals import collapsed_total, convert, pprof_totals


def record_shop(shop, backend, new_backend):
    """Returns the chunks that the agent uploads during a few checkouts."""
    uploads = new_backend()
    service = shop(
        jvm.opentelemetry_options(backend.url, "http/protobuf") + jvm.profgate_options(uploads.url)
    )
    uploads.wait_for_request()
    service.drive(4)
    uploads.wait_for_request(len(uploads.requests) + 1)
    service.stop()
    return [request.body for request in uploads.requests]


def jdk_events(path, names):
    command = [paths.jdk(25) / "bin/jfr", "print", "--json", "--stack-depth", "1", "--events", names, path]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["recording"]["events"]


def test_the_agents_chunks_have_the_same_totals_in_every_format(
    shop, backend, new_backend, grpc_backend, gateway, tmp_path
):
    chunks = record_shop(shop, backend, new_backend)
    path = tmp_path / "shop.jfr"
    path.write_bytes(b"".join(chunks))

    events = jdk_events(path, "jdk.ExecutionSample,profiler.Span")
    labels = [event["values"]["tag"] for event in events if event["type"] == "profiler.Span"]
    assert (
        {tuple(tag.split("-")[:2]) for tag in labels}
        >= {(span.trace_id, span.span_id) for span in backend.spans() if span.name == "GET /checkout"}
        != set()
    )
    cpu_samples = collapsed_total(convert(path, "collapsed", "--type", "cpu", "--count"))
    assert cpu_samples == len(events) - len(labels)

    expected = {}
    for kind in ("cpu", "wall", "alloc", "lock"):
        total = collapsed_total(convert(path, "collapsed", "--type", kind))
        binary = otlp.ProfilesRequest.FromString(convert(path, "otlp", "--type", kind))
        assert not otlp.has_unknown_fields(binary)
        lines = convert(path, "otlp-json", "--type", kind).splitlines()
        assert otlp.samples_of(otlp.from_json(line, otlp.ProfilesRequest) for line in lines) == (
            samples := otlp.samples_of([binary])
        )
        assert sum(sample.value for sample in samples) == total > 0, kind
        (tmp_path / "profile.pb").write_bytes(convert(path, "pprof", "--type", kind))
        columns = pprof_totals(tmp_path / "profile.pb")
        assert sum(value for name, value in columns.items() if not name.endswith("/count")) == total, columns
        expected |= otlp.totals(samples)

    over_http = new_backend()
    exporters = {"otlp_http": over_http.exporter, "otlp_grpc": grpc_backend.exporter, "file": {"path": "out"}}
    gate = gateway(receivers={"jfr": {}}, exporters=exporters)
    assert all(gate.post_jfr(chunk).ok for chunk in chunks)
    assert gate.stop() == 0
    for output in (over_http, grpc_backend, otlp.JsonLines(gate.folder / "out")):
        assert otlp.totals(output.samples()).items() >= expected.items()
        assert not any(map(otlp.has_unknown_fields, output.profile_requests()))
