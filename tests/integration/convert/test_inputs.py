"""Packed, piped, merged and damaged inputs, outputs, and what the commands say about them."""

import gzip
import io
import json
import os
import pty
import resource
import subprocess
import zipfile

import lz4.frame
import pytest
import zstandard

from support import paths
from support.jfr_writer import Chunk
from support.totals import pprof_totals
from support.waiting import wait_for

CPU = ("--type", "cpu", "--count")
SAMPLES = 222  # Of ap45-spans, as the JDK's reader counts them.


@pytest.fixture
def source(recording):
    return recording("ap45-spans")


def zipped(parts):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as out:
        out.writestr("notes/README", "Not a profile.")
        for number, part in enumerate(parts):
            out.writestr(f"{number}.jfr", gzip.compress(part) if number else part)
    return archive.getvalue()


PACKERS = {
    "plain": b"".join,
    "gzip": lambda parts: b"".join(map(gzip.compress, parts)) + bytes(512),
    "zstd": lambda parts: b"".join(map(zstandard.compress, parts)),
    "lz4": lambda parts: b"".join(map(lz4.frame.compress, parts)),
    "zip": zipped,
}


@pytest.mark.parametrize("packer", PACKERS)
def test_packing_is_recognised_by_its_first_bytes(convert, source, tmp_path, packer):
    packed = tmp_path / "no-ending"
    packed.write_bytes(PACKERS[packer](source.chunks))
    assert convert.total(packed, *CPU) == convert.total(packed.read_bytes(), *CPU) == SAMPLES


@pytest.mark.parametrize("packer", ["gzip", "zstd", "lz4"])
def test_the_chunks_before_a_cut_in_the_packing_are_kept(convert, source, packer):
    cut = PACKERS[packer](source.chunks)[:-3000]
    assert convert.stacks(cut, *CPU, code=3) == convert.stacks(source.chunks[:-1], *CPU)
    assert f"the {packer} data is cut short" in convert.complaint(cut, code=3)


def test_a_repository_folder_is_read_in_order(convert, source, tmp_path):
    (tmp_path / "2026_01_31_12_00_00_99").mkdir()
    (tmp_path / "notes.txt").write_text("ignored")
    for number, chunk in enumerate(source.chunks, 8):
        (tmp_path / "2026_01_31_12_00_00_99" / f"chunk_{number}.jfr").write_bytes(chunk)
    assert convert.stacks(tmp_path, "--type", "wall") == convert.stacks(source.path, "--type", "wall")


@pytest.mark.parametrize("other", ["pprof", "otlp", "otlp-json"])
def test_our_outputs_are_inputs_and_merge_with_jfr(convert, source, tmp_path, other):
    convert.output(source.path, "--format", other, "--type", "wall", "-o", tmp_path / "other")
    once = convert.stacks(source.path, "--type", "wall", "--threads")
    twice = convert.stacks(source.path, tmp_path / "other", "--type", "wall", "--threads")
    assert twice == {stack: 2 * value for stack, value in once.items()}


def test_both_kinds_of_tlab_event_make_one_pprof(convert, recording, tmp_path):
    convert.output(recording("jdk11-profile").path, "--type", "alloc", "-o", tmp_path / "alloc.pprof")
    assert pprof_totals(tmp_path / "alloc.pprof") == {
        "alloc_objects/count": 213 + 5929,
        "alloc_space/bytes": 44242976 + 91963624,
    }


@pytest.mark.parametrize(
    ("name", "samples", "words"),
    [
        ("ap45-killed", 124, "at byte 41137: the chunk was never finished"),
        ("jdk17-killed", None, "read up to its last flush"),
        ("ap45-memfd-corrupt", None, "at byte 11961: the event at byte 9841 of the chunk has size 0"),
    ],
)
def test_what_a_killed_jvm_leaves_is_delivered_and_reported(convert, recording, name, samples, words):
    path = recording(name).path
    assert words in convert.complaint(path, code=3)
    total = convert.total(path, "--count", code=3)
    assert total == samples if samples else total > 0


def test_good_chunks_on_both_sides_of_damage_are_kept(convert, source):
    first, second, third, *_ = source.chunks
    expected = convert.stacks([first, third], *CPU)
    bad_pools = second[:16] + (100).to_bytes(8, "big") + second[24:]
    bad_metadata = second[:90] + b"\xff" * 40 + second[130:]
    for middle in (second[:5000], b"garbage" * 999, b"XXXX" + second[4:], bad_pools, bad_metadata):
        assert convert.stacks([first, middle, third], *CPU, code=3) == expected
        assert f"at byte {len(first)}:" in convert.complaint([first, middle, third], code=3)
    assert convert.stacks([second[5000:], first, third], *CPU, code=3) == expected


@pytest.mark.parametrize(
    ("size", "words"), [(b"\0", "has size 0"), (b"\xff\xff\x7f", "past the chunk's end")]
)
def test_an_impossible_event_size_is_reported_with_its_offset(convert, size, words):
    chunk = Chunk().sample("A.kept")
    chunk.events += size + b"marker"
    data = bytes(chunk.sample("A.lost"))
    assert convert.stacks(data, "--count", code=3) == {"A.kept": 1}
    complaint = convert.complaint(data, code=3)
    assert words in complaint and f"byte {data.index(b'marker') - len(size)} " in complaint


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"FLR\0\0\0\0\x09" + bytes(200), "format 0.9 (Oracle JDK 7 and 8)"),
        (b"FLR\0\0\2\0\0" + bytes(20), "cut short inside its header"),
        (b"\x89PNG\r\n\x1a\n" + bytes(200), "is not JFR"),
        (b"PERFILE2" + bytes(200), "run `perf script"),
        (b"PK\3\4" + bytes(200), "zip archive is cut or corrupt"),
    ],
)
def test_nothing_usable_is_exit_1_with_the_cause(convert, profgate, data, words):
    assert words in convert.complaint(data, code=1)
    assert profgate("inspect", "-", stdin=data).returncode == 1


def test_a_missing_file_does_not_cost_the_others(convert, source, tmp_path):
    assert "No such file" in convert.complaint(source.path, tmp_path / "gone.jfr", code=3)


def test_a_selection_that_matches_nothing_says_what_is_there(convert, source):
    for flags in (("--type", "park"), ("--event", "jdk.Nothing")):
        complaint = convert.complaint(source.path, *flags, code=1)
        assert f"cpu ({SAMPLES} samples)" in complaint and "jdk.JavaMonitorEnter (29)" in complaint
    assert "it runs from 2026-" in convert.complaint(source.path, "--from", "1h", code=1)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--fromat", "pprof"), "did you mean --format?"),
        (("--format", "svg"), "use collapsed, pprof"),
        (("--type", "cpuu"), "cpu, wall, alloc"),
        (("--type", "cpu,lock"), "holds one profile"),
        (("--weight", "size"), "need --event"),
        (("--from", "5"), "with its unit"),
        (("--from", "5s", "--to", "1s"), "earlier than"),
        (("--span", "12"), "16 hexadecimal digits"),
    ],
)
def test_wrong_usage_is_exit_2(convert, source, flags, words):
    assert words in convert.complaint(source.path, *flags, code=2)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(source, tmp_path):
    out = tmp_path / "out.html"
    out.write_text("old")
    run = subprocess.run(
        [paths.binary(), "convert", source.path, "-o", out],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert run.returncode == 1 and b"File too large" in run.stderr
    assert list(tmp_path.iterdir()) == [out] and out.read_text() == "old"


def test_a_long_conversion_shows_progress_on_a_terminal(source, tmp_path):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    command = [paths.binary(), "convert", "-", "-o", tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=theirs) as process:

        def feed_and_look():
            process.stdin.write(source.data)
            try:
                return os.read(ours, 4096)
            except BlockingIOError:
                return None

        assert b"stdin: " in wait_for(feed_and_look, "progress")
    assert process.returncode == 0
    os.close(ours)
    os.close(theirs)


def test_inspect_tells_what_a_file_holds(profgate, source, recording):
    text = profgate("inspect", source.path).stdout.decode()
    for words in ("async-profiler 4.5", "5 chunks", "108 activations", "wall=10000000", "Damage       none"):
        assert words in text
    report = json.loads(profgate("inspect", "--json", source.path).stdout)
    assert [chunk["bytes"] for chunk in report["chunks"]] == list(map(len, source.chunks))
    assert {"name": "jdk.ExecutionSample", "count": SAMPLES, "bytes": 3328, "has_stack": True} in report[
        "events"
    ]
    killed = profgate("inspect", "--json", recording("ap45-killed").path)
    assert killed.returncode == 3 and "at byte 41137" in json.loads(killed.stdout)["damage"][0]


def test_inspect_keeps_a_recordings_text_from_the_terminal(profgate):
    name = 'my.\x1b[2J"Event'
    data = bytes(Chunk(events={name: "startTime:time"}).event(name))
    assert b"my.\\x1b[2J" in profgate("inspect", "-", stdin=data).stdout
    assert json.loads(profgate("inspect", "--json", "-", stdin=data).stdout)["events"][0]["name"] == name


def test_what_the_recorder_lost_is_said_but_is_no_damage(convert, gateway, backend):
    jdk_thread = {"java.lang.Thread": "javaName:String javaThreadId:long group:long"}
    lost = {"jdk.CPUTimeSamplesLost": "startTime:time lostSamples:int"}
    of_jdk, of_other = (Chunk(types, lost).sample("A.a") for types in (jdk_thread, {}))
    for chunk in (of_jdk, of_other):
        chunk.event("CPUTimeSamplesLost", lostSamples=4)
        chunk.events += b"\4\xdc\5\0"  # An event of type 732, which is not declared.
    assert "5 samples or events were lost" in convert.complaint(of_jdk, code=0)
    assert "does not declare" in convert.complaint(of_other, code=3)
    gate = gateway(exporters={"otlp_http": backend.exporter})
    assert gate.post_jfr(bytes(of_jdk)).ok
    gate.wait_for_log("its recorder lost 5 samples")


def test_attribute_names_an_events_field_and_with_a_value_selects(convert):
    chunk = Chunk(events={"my.Job": "startTime:time eventThread:Thread* stackTrace:StackTrace* queue:String"})
    for queue in "mail", "billing":
        chunk.event("my.Job", stackTrace=chunk.stack(f"A.{queue}"), queue=queue)
    flags = ("--event", "my.Job", "--attribute", "queue")

    assert {sample.attributes["queue"] for sample in convert.samples(chunk, *flags)} == {"mail", "billing"}
    assert convert.stacks(chunk, *flags, "--attribute", "queue=mail") == {"A.mail": 1}
