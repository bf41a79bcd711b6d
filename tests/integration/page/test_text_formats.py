"""`perf script` and collapsed text in, and nflxprofile out, read back by Netflix's own package."""

import collections
import itertools

from nflxprofile import flamegraph, nflxprofile_pb2

SCRIPT = """\
java 7/8 [001]  1355.250000:   10000000 cpu-clock:
\tffffffff81ee9329 read_zero+0x49 ([kernel.kallsyms])
\t    7f0000001009 [unknown] (/tmp/perf-7.map)
\t           2724a start_thread+0x7a (/usr/lib/libc.so.6)

java 7/9 [000]  1356.500000:   10000000 cpu-clock:
\t           2724a start_thread+0x7a (/usr/lib/libc.so.6)

"""


def converted(profgate, *arguments, stdin):
    run = profgate("convert", "-", *arguments, stdin=stdin)
    assert run.returncode == 0, run.stderr
    return run.stdout


def read_nflx(data):
    profile = nflxprofile_pb2.Profile.FromString(data)
    assert profile.IsInitialized()
    return profile


def stacks_of(profile, **options):
    stacks = collections.Counter()
    pending = [(child, []) for child in flamegraph.get_flame_graph(profile, {}, **options)["children"]]
    while pending:
        node, callers = pending.pop()
        path = [*callers, node["name"]]
        stacks[";".join(path)] += node["value"]
        pending += [(child, path) for child in node["children"]]
    return +stacks


def test_a_perf_map_names_frames_and_flamescope_selects_them_by_time(profgate, tmp_path):
    names = tmp_path / "perf-7.map"
    names.write_text("0x00007f0000001000 0x0000000000000020 int com.example.Cart.total(int)\n")
    profile = read_nflx(converted(profgate, "--format", "nflx", "--perf-map", names, stdin=SCRIPT.encode()))
    assert list(itertools.accumulate(profile.time_deltas)) == [0.25, 1.5]
    assert profile.start_time == 0 and 1.5 < profile.end_time < 2
    assert stacks_of(profile, range_start=0.2, range_end=0.3) == {
        "start_thread;com.example.Cart.total;read_zero": 1
    }
    assert stacks_of(profile, range_start=1, range_end=2, use_sample_value=True) == {
        "start_thread": 10_000_000
    }
    assert stacks_of(profile, tid=9, use_sample_value=True) == {"start_thread": 10_000_000}
    assert {node.libtype for node in profile.nodes.values()} == {"", "user", "jit", "kernel"}


def collapsed_stacks(text):
    return {
        stack: int(number) for stack, number in (line.rsplit(" ", 1) for line in text.decode().splitlines())
    }


def test_nflx_holds_every_batched_wall_sample_with_its_weight(profgate, recording):
    data = recording("ap45-spans").data
    profile = read_nflx(converted(profgate, "--type", "wall", "--format", "nflx", stdin=data))
    options = ["--type", "wall", "--format", "collapsed"]
    assert stacks_of(profile) == collapsed_stacks(converted(profgate, *options, "--count", stdin=data))
    assert stacks_of(profile, use_sample_value=True) == collapsed_stacks(
        converted(profgate, *options, stdin=data)
    )
    assert min(profile.time_deltas) >= 0


def test_nflx_refuses_samples_without_times(profgate):
    run = profgate("convert", "-", "--format", "nflx", stdin=b"main;work 3\n")
    assert (run.returncode, run.stdout) == (2, b"") and b"needs the time of each sample" in run.stderr


def test_a_bad_line_is_named_and_the_others_are_converted(profgate):
    run = profgate("convert", "-", "--format", "collapsed", stdin=b"main;work 3\nmain;cut\nmain 2\n")
    assert (run.returncode, run.stdout) == (3, b"main 2\nmain;work 3\n") and b"line 2" in run.stderr
