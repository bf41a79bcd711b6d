"""The reader's caches, windows and fast paths at their edges, where the results must be the plain ones."""

import collections
import random

import pytest

from support.jfr_writer import Chunk, Frame, varint

SAMPLE = "jdk.ExecutionSample"


def short_event(chunk, *fields):
    """With a size of one byte, as async-profiler writes it."""
    body = varint(chunk.ids[SAMPLE]) + b"".join(map(varint, fields))
    return bytes([len(body) + 1]) + body


@pytest.mark.parametrize("first_key", [1, 2**40, 2**63], ids=["short frames", "long frames", "longest keys"])
def test_more_distinct_frames_than_the_cache_holds_keep_their_lines(convert, first_key):
    chunk, chance, expected = Chunk(first_key=first_key), random.Random(1), {}
    method = chunk.key("Method", type=chunk.class_key("A"), name=chunk.key("Symbol", string="a"))
    for depth in [*range(1, 90), 3000]:
        lines = [chance.randrange(1, 2000) for _ in range(depth)]
        frames = [{"method": method, "lineNumber": line, "type": 1} for line in reversed(lines)]
        chunk.event(SAMPLE, stackTrace=chunk.key("StackTrace", frames=frames))
        expected[";".join(f"A.a:{line}" for line in lines)] = 1
    assert convert.stacks(chunk, "--count", "--lines") == expected


def test_names_of_every_length_keep_their_bytes(convert):
    chunk, expected = Chunk(), {}
    for size in range(1, 140):
        for last in "xé":
            owner, method = "p/" * (size // 2) + "C" + last, "m" * (size % 37) + last
            chunk.sample(Frame(owner, method))
            expected[f"{owner.replace('/', '.')}.{method}"] = 1
    assert convert.stacks(chunk, "--count") == expected


def test_a_method_under_a_java_frame_and_a_native_one_is_named_for_each(convert):
    java, native = Frame("lib", "f"), Frame("lib", "f", type="C++")
    chunk = Chunk().sample(java, native).sample(Frame("lib", "f", 7, "C++"), Frame("lib", "f", 7))
    assert convert.stacks(chunk, "--count") == {"lib.f;f": 1, "f;lib.f": 1}


def test_repeating_samples_keep_their_threads_states_and_times(convert):
    chunk, chance = Chunk().settings(event="cpu", interval=1000, wall=5000), random.Random(2)
    threads = {chunk.thread(f"t{i}", i + 1): f"t{i}" for i in range(200)}
    stacks = {chunk.stack("A.main", f"A.m{i}"): f"A.m{i}" for i in range(20)}
    expected = {"cpu": collections.Counter(), "wall": collections.Counter()}
    for time in range(1, 20_001):
        thread, stack, state = chance.choice(list(threads)), chance.choice(list(stacks)), chance.randrange(3)
        chunk.events += short_event(chunk, time, thread, stack, state)
        if time <= 15_000:
            expected["wall" if state else "cpu"][threads[thread], stacks[stack]] += 5000 if state else 1000
    for kind, totals in expected.items():
        found = convert.stacks(chunk, "--type", kind, "--threads", "--to", "15001ns")
        assert {
            (key.split(";")[0].strip("[]").split()[0], key.split(";")[-1]): value
            for key, value in found.items()
        } == totals


def test_a_cut_sample_is_not_taken_for_the_whole_one_that_it_starts_like(convert):
    chunk = Chunk()
    fields = (1, chunk.thread(), chunk.stack("A.a"))
    whole = short_event(chunk, *fields, 0)
    chunk.events += whole * 5000 + short_event(chunk, *fields) + whole * 100
    assert convert.stacks(chunk, "--count", code=3) == {"A.a": 5100}
    assert "1 corrupt events" in convert.complaint(chunk, "--count", code=3)


def test_more_new_stacks_than_are_resolved_at_once_all_arrive(convert):
    chunk, expected = Chunk(), {}
    thread = chunk.thread()
    for i in range(4500):
        chunk.events += short_event(chunk, i, thread, chunk.stack(f"C{i % 300}.m{i % 700}", f"A.m{i}"), 0) * 2
        expected[f"C{i % 300}.m{i % 700};A.m{i}"] = 2
    assert convert.stacks(chunk, "--count") == expected
