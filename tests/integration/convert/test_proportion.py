"""Chunks whose few bytes ask for much work. Each runs under a cap on CPU time."""

import gzip
import resource
import subprocess

import pytest

from support import paths
from support.jfr_writer import EVENTS, Chunk, Frame, varint
from support.load import Client, Threads

SAMPLE = "jdk.ExecutionSample"


@pytest.fixture
def convert_capped(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    def run(chunk):
        (tmp_path / "chunk.jfr").write_bytes(bytes(chunk))
        command = [paths.binary(), "convert", tmp_path / "chunk.jfr", "--count"]
        done = subprocess.run(command, capture_output=True, preexec_fn=cap, check=False)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run


def raw_event(chunk, name, fields):
    body = varint(chunk.ids[name]) + fields
    return bytes([len(body) + 1]) + body


def test_a_length_inside_an_event_cannot_reach_through_the_chunk(convert_capped):
    chunk = Chunk().sample("A.good")
    long_name = b"\0\0\4" + varint(2**27)
    chunk.events += raw_event(chunk, "jdk.ActiveSetting", long_name) * 500_000
    code, out, err = convert_capped(chunk)
    assert (code, out) == (3, "A.good 1\n")
    assert "500000 corrupt events" in err


def test_short_events_of_a_type_with_many_fields_are_not_read_to_its_end(convert_capped):
    padding = " ".join(f"f{i}:long" for i in range(4000))
    chunk = Chunk(events={SAMPLE: f"{padding} {EVENTS[SAMPLE]}"}).sample("A.good")
    chunk.events += raw_event(chunk, SAMPLE, b"") * 2_000_000
    assert convert_capped(chunk)[:2] == (3, "A.good 1\n")


def test_fields_without_bytes_cost_nothing(convert_capped):
    padding = " ".join(f"f{i}:Nothing" for i in range(4000))
    chunk = Chunk({"my.Nothing": ""}, {SAMPLE: f"{padding} {EVENTS[SAMPLE]}"})
    fields = b"\0" + varint(chunk.thread()) + varint(chunk.stack("A.good")) + b"\0"
    chunk.events += raw_event(chunk, SAMPLE, fields) * 500_000
    assert convert_capped(chunk)[:2] == (0, "A.good 500000\n")


@pytest.mark.release_build
def test_a_large_value_in_a_pool_cannot_be_walked_over_and_over(convert_capped):
    span = "startTime:time duration:ticks eventThread:Thread* tag:Tag*"
    chunk = Chunk({"my.Tag": "padding:String[] name:String"}, {"profiler.Span": span}).sample("A.good")
    tag = chunk.key("Tag", padding=[b"\0"] * 30_000)
    chunk.events += raw_event(chunk, "profiler.Span", b"\0\0\0" + varint(tag)) * 200_000
    code, _, err = convert_capped(chunk)
    assert code == 1
    assert "32 times its size" in err


@pytest.mark.parametrize(("types", "code"), [(32_768, 0), (32_769, 1)])
def test_the_number_of_types_has_a_limit(convert_capped, types, code):
    extra = types - len(Chunk().layouts)
    outcome, _, err = convert_capped(Chunk({f"my.T{i}": "" for i in range(extra)}).sample("A.good"))
    assert outcome == code
    assert ("limit of 32768 types" in err) == bool(code)


def tiny_samples(count):
    chunk = Chunk()
    fields = b"\1" + varint(chunk.thread()) + varint(chunk.stack("A.a")) + b"\0"
    chunk.events += raw_event(chunk, SAMPLE, fields) * count
    return bytes(chunk)


def methods_of_a_long_class(count):
    owner = "A" * 500_000
    return bytes(Chunk().sample("padding." + "x" * 1_000_000, *(Frame(owner, f"m{i}") for i in range(count))))


@pytest.mark.parametrize(
    ("write", "fitting", "too_many"), [(tiny_samples, 230_000, 235_000), (methods_of_a_long_class, 20, 60)]
)
def test_a_chunk_that_would_outgrow_the_memory_budget_is_refused(gateway, write, fitting, too_many):
    gate = gateway(exporters={"debug": {}}, service={"memory_budget": "64MiB"})
    assert gate.post_jfr(write(fitting)).ok
    answer = gate.post_jfr(write(too_many))
    assert answer.status == 413
    assert "service.memory_budget" in answer.text


@pytest.mark.release_build
def test_chunks_that_each_just_fit_the_budget_are_not_decoded_at_once(gateway):
    gate = gateway(exporters={"debug": {}}, service={"memory_budget": "64MiB", "workers": 16})
    body = gzip.compress(methods_of_a_long_class(20))

    def send(number):
        client = Client(gate.addresses["jfr"], f"127.1.0.{number + 1}")
        for turn in range(3):
            gate.wait_for(lambda name=f"{number}-{turn}": client.post_chunk(body, name) == 200, "its turn")

    with Threads(16, send):
        pass
    gate.wait_for(lambda: len(gate.log_lines("debug: profiles samples=1")) >= 48, "the queue to empty")
    assert len(gate.log_lines("debug: profiles samples=1")) == 48
    assert gate.peak_rss_bytes < 80e6
