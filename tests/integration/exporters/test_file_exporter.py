"""The file and debug exporters."""

import gzip
import io
import os
import re
import resource
import subprocess

import pytest
import zstandard

from support import otlp, paths
from support.exporting import QUICK_RETRY, SENT_SAMPLES, SENT_SPANS, Row, profiles_request, wide_spans
from support.waiting import wait_for

UNPACK = {
    "none": bytes,
    "gzip": gzip.decompress,
    "zstd": lambda data: (
        zstandard.ZstdDecompressor().stream_reader(io.BytesIO(data), read_across_frames=True).read()
    ),
}
STAMP = r"-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\.\d{3}"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def writing(gateway):
    """A gateway with one file exporter."""

    def start(path, **settings):
        both = settings.get("format", "json") in ("json", "proto")
        pipelines = None if both else {"profiles": {"receivers": ["jfr", "otlp"], "exporters": ["file"]}}
        return gateway(
            exporters={"file": {"path": str(path), **QUICK_RETRY, **settings}}, pipelines=pipelines
        )

    return start


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def span_names(text):
    return [
        span.name
        for span in otlp.spans_of(otlp.from_json(line, otlp.TracesRequest) for line in text.splitlines())
    ]


def test_json_lines_hold_both_signals_and_outlast_a_restart(writing, out, chunk):
    path, spans = out / "new" / "otlp.json", wide_spans(2, 1)
    for span in spans:
        gate = writing(path)
        assert gate.post_spans([span]).ok and gate.post_jfr(chunk).ok and gate.stop() == 0

    assert otlp.JsonLines(path).spans() == spans and len(otlp.JsonLines(path).profile_requests()) == 2
    assert f'"spanId":"{spans[0].span_id}"' in path.read_text()


def test_without_append_a_start_empties_the_file_and_a_reload_does_not(writing, out):
    out.write_text("from an earlier run\n")
    gate = writing(out, append=False)
    assert gate.post_spans([otlp.Span("before")]).ok
    gate.wait_for_metric(SENT_SPANS)
    gate.config["exporters"]["file"]["rotation"] = {}

    assert gate.reload(gate.config)

    assert gate.post_spans([otlp.Span("after")]).ok and gate.stop() == 0
    assert span_names(out.read_bytes()) == ["before", "after"]


def test_proto_has_each_requests_size_before_it(writing, out):
    gate, spans = writing(out, format="proto"), wide_spans(2, 300)

    assert all(gate.post_spans([span]).ok for span in spans) and gate.stop() == 0

    stream, requests = io.BytesIO(out.read_bytes()), []
    while size := stream.read(4):
        requests.append(otlp.TracesRequest.FromString(stream.read(int.from_bytes(size, "big"))))
    assert otlp.spans_of(requests) == spans


@pytest.mark.parametrize(("compression", "suffix"), [("none", ""), ("gzip", ".gz"), ("zstd", ".zst")])
def test_rotation_keeps_whole_records_in_the_newest_files(writing, out, compression, suffix):
    gate = writing(
        out / f"otlp.json{suffix}",
        compression=compression,
        rotation={"max_megabytes": 0.01, "max_backups": 2},
    )
    (out / "otlp-notes.json").write_text("not ours")

    for number in range(40):
        assert gate.post_spans([otlp.Span(str(number), attributes={"noise": os.urandom(1500).hex()})]).ok
    assert gate.stop() == 0

    older, old, notes, current = files_in(out)
    assert re.fullmatch(rf"otlp{STAMP}\.json{suffix}", old) and notes == "otlp-notes.json"
    contents = [(out / name).read_bytes() for name in (older, old, current)]
    names = span_names(b"".join(map(UNPACK[compression], contents)))
    assert names == [str(number) for number in range(40 - len(names), 40)]
    assert max(map(len, contents)) <= 0.01 * 2**20


def test_jfr_keeps_each_jvms_chunks_apart_and_the_jdk_opens_them(writing, out, recording, jdk):
    gate, first, second = writing(out, format="jfr"), recording("ap45-spans"), recording("jdk17-profile")

    assert gate.post_jfr(first.data).ok
    assert gate.post_jfr(second.data, otlp.RESOURCE, {"X-Scope-OrgID": "blue"}).ok and gate.stop() == 0

    assert files_in(out) == ["@blue/shop/one/recording.jfr", "shop/one/recording.jfr"]
    assert [(out / name).read_bytes() for name in files_in(out)] == [second.data, first.data]
    assert (out / "shop/one/recording.jfr").stat().st_mode & 0o077 == 0
    summary = subprocess.check_output(
        [jdk(21) / "bin/jfr", "summary", out / "shop/one/recording.jfr"], text=True
    )
    assert f"Chunks: {len(first.chunks)}" in summary


def test_pprof_is_a_file_a_profile_that_googles_tool_opens(writing, out):
    gate = writing(out, format="pprof", compression="gzip", rotation={"max_backups": 2})

    for value in (100, 20, 3):
        assert gate.post_otlp(profiles_request([Row(["main", "work"], value)])).ok
    assert gate.stop() == 0

    names = files_in(out)
    assert len(names) == 2 and all(re.fullmatch(rf"shop/one/cpu{STAMP}\.pprof\.gz", name) for name in names)
    top = subprocess.check_output(
        [paths.peer("pprof"), "-top", "-symbolize=none", *names], cwd=out, text=True
    )
    assert re.search(r"23ns .* work", top)


def test_collapsed_is_a_file_a_type_with_the_totals_of_convert(writing, out, recording, profgate):
    gate, data = writing(out, format="collapsed"), recording("ap45-spans").data

    assert gate.post_jfr(data).ok and gate.stop() == 0

    def total(text):
        return sum(int(line.rpartition(b" ")[2]) for line in text.splitlines())

    for kind in ("cpu", "wall"):
        converted = profgate("convert", "-", "--format", "collapsed", "--type", kind, stdin=data).stdout
        assert total((out / f"shop/one/{kind}.collapsed").read_bytes()) == total(converted) > 0


def test_senders_text_cannot_leave_the_folder_or_meet_anothers_file(writing, out):
    gate = writing(out / "inner", format="collapsed")
    services = ["..", "../..", "a/b", "a%2Fb", "@blue", "é" * 300 + "1", "é" * 300 + "2"]

    for service in services:
        request = profiles_request(
            [Row(["main"])], {"service.name": service, "service.instance.id": ".."}, ("../x", "count")
        )
        assert gate.post_otlp(request).ok
    gate.wait_for_metric(SENT_SAMPLES, len(services))

    names = files_in(out)
    assert len(names) == len(services)
    assert all(re.fullmatch(r"inner/[^/@]+/%2E\./%2E\.%2Fx\.collapsed", name) for name in names)


def test_old_files_of_jvms_that_are_gone_are_deleted(writing, out):
    old, kept = (
        ["gone/one/cpu.collapsed", "@blue/gone/one/cpu.collapsed"],
        ["gone/two/notes.txt", "mine.collapsed"],
    )
    for name in old + kept:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).touch()
        os.utime(out / name, (0, 0))
    gate = writing(out, format="collapsed", rotation={"max_days": 7})

    assert gate.post_otlp(profiles_request([Row(["main"])])).ok and gate.stop() == 0

    assert files_in(out) == [*kept, "shop/one/cpu.collapsed"] and not (out / "@blue").exists()


def test_file_that_is_moved_away_starts_again(writing, out):
    gate = writing(out / "otlp.json")
    assert gate.post_spans([otlp.Span("before")]).ok
    gate.wait_for_metric(SENT_SPANS)

    out.rename(out.with_name("moved"))

    assert gate.post_spans([otlp.Span("after")]).ok and gate.stop() == 0
    assert span_names((out / "otlp.json").read_bytes()) == ["after"]


def test_write_that_runs_out_of_room_leaves_no_half_record_and_is_retried(writing, out):
    gate = writing(out, sending_queue={"storage": "none"})  # The limit would meet the queue's file first.
    before = resource.prlimit(gate.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(gate.pid, resource.RLIMIT_FSIZE, (100_000, before[1]))
    assert gate.post_spans(wide_spans(1, 200_000)).ok
    gate.wait_for_log("File too large")

    resource.prlimit(gate.pid, resource.RLIMIT_FSIZE, before)

    gate.wait_for_metric(SENT_SPANS)
    assert span_names(out.read_bytes()) == ["span 0"]


def test_line_that_a_crash_cut_does_not_spoil_the_next(writing, out):
    out.write_text('{"resourceSpans":[{"reso')
    gate = writing(out)

    assert gate.post_spans([otlp.Span("whole")]).ok and gate.stop() == 0

    assert span_names(out.read_bytes().partition(b"\n")[2]) == ["whole"]


def test_pipe_gets_records_larger_than_its_buffer(writing, out):
    os.mkfifo(out)
    with open(os.open(out, os.O_RDWR), "rb") as reader:
        assert writing(out).post_spans(wide_spans(1, 300_000)).ok

        assert span_names(reader.readline()) == ["span 0"]


def test_path_that_cannot_be_written_stops_the_start(gateway, out):
    out.touch()
    gate = gateway(exporters={"file": {"path": str(out / "otlp.json")}}, wait=False)

    assert gate.wait() != 0 and "otlp.json: Not a directory" in gate.log


def test_debug_describes_what_passes_and_users_text_forges_no_line(gateway):
    gate = gateway(exporters={"debug": {"verbosity": "detailed"}, "debug/basic": {}})
    span = otlp.Span("GET /\nforged")

    assert gate.post_spans([span]).ok
    assert gate.post_otlp(profiles_request([Row(["main", "work"], 7), Row(["main"], 2)])).ok

    wait_for(lambda: gate.metric(SENT_SPANS) == 2 and gate.metric(SENT_SAMPLES) == 4)
    assert gate.log_lines(f'debug: +span name="GET /.+forged" trace={span.trace_id}')
    assert gate.log_lines('profile type="cpu" unit="nanoseconds" total=9 samples=2')
    assert gate.log_lines('self=7 method="work"') and gate.log_lines('key="service.name" value="shop"')
    assert len(gate.log_lines('debug/basic: (traces spans=1|profiles samples=2) service="shop"')) == 2
    assert not gate.log_lines("^forged|debug/basic: +(span|profile) ")
