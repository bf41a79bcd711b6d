"""The quick part of `make accuracy`, and amounts that take other ways than through the gateway."""

import dataclasses
import subprocess
from pathlib import Path

import pytest

from accuracy.trial import TOLERANCE, Program, Trial, compile_programs
from accuracy.workloads import WORKLOADS, Amount, Workload
from support import paths, peers
from support.process import Process
from support.pyroscope_totals import TYPE_IDS
from support.totals import convert

pytestmark = pytest.mark.alone
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return compile_programs(tmp_path_factory.mktemp("classes"), with_service=True)


def is_right(amount, reading):
    if amount.method == "Events.reading" and reading.is_honest_lower_bound:
        return True
    # Some workloads fill a small machine's cores.
    return reading.is_true or amount.type == "wall" and reading.is_within_told_limit


@pytest.mark.parametrize(
    ("name", "engine", "jdk", "seconds"),
    [
        ("requests", "async-profiler", 17, 8),
        ("busy", "async-profiler", 25, 9),
        pytest.param("busy", "jfr", 17, 6, marks=slow),
        pytest.param("ctimer", "async-profiler", 8, 4, marks=slow),
        ("locks", "async-profiler", 8, 5),
        pytest.param("locks", "jfr", 25, 5, marks=slow),
        ("virtual", "async-profiler", 25, 2),
        ("virtual-requests", "async-profiler", 25, 7),
        ("allocations", "async-profiler", 17, 4),
        pytest.param("late", "jfr", 25, 2, marks=slow),
        ("native", "async-profiler", 17, 2),
        pytest.param("events", "jfr", 25, 5, marks=slow),
        pytest.param("service", "async-profiler", 17, 25, marks=[slow, pytest.mark.timeout(600)]),
    ],
)
def test_each_amount_is_within_a_tenth_of_what_the_program_measured(
    classes, new_folder, name, engine, jdk, seconds
):
    # Jackson's 150 CPU samples in a quick run are too few to judge to a tenth.
    missed = [
        a for a in WORKLOADS[name].amounts_of(engine) if (a.type, a.method) != ("cpu", "Orders.writeReport")
    ]
    # A short run has few samples, and may miss by chance. A fault also shows in a run that has enough.
    for length in (seconds, 4 * seconds):
        workload = dataclasses.replace(WORKLOADS[name], seconds=length)
        trial = Trial(new_folder(name), classes, workload, engine, jdk)
        readings = {amount: trial.read(amount) for amount in missed}
        missed = [amount for amount, reading in readings.items() if not is_right(amount, reading)]
        if not missed:
            break
    assert not missed, readings


@pytest.mark.parametrize(
    ("program", "amounts"),
    [
        pytest.param(
            "branching", [Amount("", "cpu", "Cpu.spinning"), Amount("", "wall", "Cpu.branching")], marks=slow
        ),
        ("locks", [Amount("", "lock", "Locks.briefWait", "wall"), Amount("", "wall", "Locks.longWait")]),
    ],
)
def test_pyroscopes_own_parser_finds_the_true_amounts(classes, new_folder, start_peer, program, amounts):
    pyroscope = start_peer(peers.Pyroscope)
    workload = Workload(program, 8, (), has_spans=False)

    jvm = Program(new_folder("jvm"), classes, workload, 17, "", endpoint=pyroscope.url, protocol="pyroscope")

    profiles = pyroscope.accepted()
    for amount in amounts:
        shown = sum(
            sample["values"][profile["type_ids"].index(TYPE_IDS[amount.type])]
            for profile in profiles
            if TYPE_IDS[amount.type] in profile["type_ids"]
            for sample in profile["samples"]
            if f"com/example/measured/{amount.method}" in sample["stack"]
        )
        assert shown / jvm.true(amount) == pytest.approx(1, abs=TOLERANCE), amount
    assert pyroscope.refused() == pyroscope.losses() == []


def test_every_chunk_states_its_intervals_also_with_a_listener(classes, new_folder):
    amount = Amount("", "wall", "Locks.longWait")
    workload = Workload("locks", 4, (), settings={"upload.interval": "1s"}, has_spans=False)

    trial = Trial(new_folder("jvm"), classes, workload, "async-profiler", 17)

    assert trial.read(amount).is_true


def test_the_jdk_does_not_count_allocations_again_after_each_cut(classes, new_folder):
    amount = Amount("", "alloc", "Memory.smallObjects")
    workload = Workload("allocations", 4, (), settings={"upload.interval": "1s"}, has_spans=False)

    trial = Trial(new_folder("jvm"), classes, workload, "jfr", 25)

    assert trial.read(amount).is_true


@pytest.fixture
def reported_fault(gateway, watch, new_folder):
    """Runs a program from a user's report under the agent. Gives what it printed, and its recording."""

    def run(name, *options):
        folder = new_folder("jvm")
        subprocess.run(
            ["javac", "-d", folder, Path(__file__).parent / "java" / name / "App.java"], check=True
        )
        gate = gateway(receivers={"jfr": {}}, exporters={"file": {"path": "chunks", "format": "jfr"}})
        agent = [f"-javaagent:{paths.agent_jar()}", f"-Dprofgate.endpoint={gate.url('jfr')}", *options]
        jvm = watch(Process("jvm", ["java", *agent, "-cp", ".", "App"], folder))
        assert jvm.wait(120) == 0
        assert gate.stop() == 0
        return list(map(int, jvm.log_lines(r"^\d")[0].split())), next(gate.folder.rglob("recording.jfr"))

    return run


def total(recording, kind, method):
    lines = convert(recording, "collapsed", "--type", kind).decode().splitlines()
    return sum(int(line.rpartition(" ")[2]) for line in lines if method in line)


def test_many_brief_waits_outweigh_a_few_long_ones(reported_fault):
    (brief_ns, long_ns), recording = reported_fault("lock-short-waits")

    assert total(recording, "lock", "App.briefWaits") / brief_ns == pytest.approx(1, abs=TOLERANCE)
    assert total(recording, "lock", "App.longWaits") / long_ns == pytest.approx(1, abs=TOLERANCE)


@slow
def test_a_leak_leads_the_live_profile_at_about_its_size(reported_fault):
    (leaked,), recording = reported_fault("live-leak", "-Dprofgate.events=live")

    # Its 20 MB are about 38 samples, whose standard deviation is a sixth of that.
    assert 0.3 < total(recording, "live", "App.leak") / leaked < 1.8
    assert total(recording, "live", "App.churn") < total(recording, "live", "App.leak") / 3
