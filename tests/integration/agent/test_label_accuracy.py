"""Scores span labels against a workload that records its own activations."""

import collections
import dataclasses

import pytest

from support import paths
from support.agent_jvm import CPU, ENGINES, of_type, work_method

# Method 3 runs outside all spans in these workloads.
PARTLY_UNLABELLED = ("pool", "closedElsewhere")


@dataclasses.dataclass
class Score:
    inside: int = 0
    right: int = 0
    wrong: int = 0
    outside: int = 0

    def check(self, least_samples):
        assert self.inside >= least_samples, self
        assert self.right >= 0.99 * self.inside, self
        assert self.wrong <= 0.001 * self.inside, self


@pytest.fixture
def run(workload, backend, events):
    def score(name, samples_wanted=200, until=lambda jvm: True, complaints=0, **settings):
        jvm = workload(f"Activations {name}", events="cpu", cpu_interval="1ms", **settings)
        # A loaded machine gives fewer samples a second, so the run ends by their count.
        seen = 0
        while seen < samples_wanted or not until(jvm):
            new = events(jvm.wait_for_chunks(backend, 5))
            seen += sum(work_method(sample.stack) is not None for sample in of_type(new, CPU))
        jvm.finish()
        assert len(jvm.complaints()) == complaints, jvm.complaints()

        recorded = events()
        labelled = {sample.tag.span_id for sample in recorded}
        truth = {}
        with (jvm.folder / "activations.txt").open() as lines:
            for line in lines:
                if line[:16] in labelled:
                    span_id, root_id, thread, method = line.split()
                    truth[span_id] = (root_id, int(thread), int(method))

        result = Score()
        for sample in of_type(recorded, CPU):
            method = work_method(sample.stack)
            if method is None:
                continue
            in_span = not (name in PARTLY_UNLABELLED and method == 3)
            right = truth.get(sample.tag.span_id) == (sample.tag.root_id, sample.thread, method)
            result.inside += in_span
            result.outside += not in_span
            result.right += right
            result.wrong += bool(sample.tag.span_id) and not right
        print(name, settings, result)
        return result, jvm, recorded

    return score


@pytest.mark.alone
@pytest.mark.parametrize("engine", ENGINES)
def test_labels_are_right_at_100_000_activations_a_second(run, engine):
    def rates(jvm):
        return [int(line.split()[1]) for line in jvm.log_lines("^rate ")]

    score, jvm, recorded = run(
        "rapid",
        until=lambda jvm: len(rates(jvm)) >= 3,
        engine=engine,
        options=["-XX:TieredStopAtLevel=4", "-Xmx1g"],
    )

    print("activations a second:", rates(jvm))
    score.check(200)
    assert max(rates(jvm)) >= 100_000
    assert all(chunk.fields["droppedActivations"] == 0 for chunk in of_type(recorded, "profgate.Chunk"))


@pytest.mark.parametrize("engine", ENGINES)
def test_span_that_stays_open_labels_every_chunk_with_its_true_start(run, backend, engine):
    score, _, recorded = run(
        "longLived", until=lambda _: len(backend.requests) >= 10, engine=engine, upload_interval="200ms"
    )

    score.check(200)
    by_span = collections.defaultdict(list)
    for activation in of_type(recorded, "profiler.Span"):
        by_span[activation.tag.span_id].append(activation)
    assert len(by_span) == 2
    for parts in by_span.values():
        assert len(parts) >= 3
        assert all(part.tag.open for part in parts[:-1])
        starts = [part.fields["startTime"] for part in parts]
        assert max(starts) - min(starts) < (parts[0].fields["duration"] + parts[-1].fields["duration"]) / 100


def test_labels_are_right_when_the_jdk_counts_ticks_of_the_tsc(run):
    options = ["-XX:+UnlockExperimentalVMOptions", "-XX:+UseFastUnorderedTimeStamps"]
    score, _, _ = run("pool", engine="jfr", options=options)

    score.check(100)


def test_labels_follow_a_task_to_its_thread_and_leave_with_it(run):
    score, _, _ = run("pool")

    score.check(100)
    assert score.outside >= 20


def test_scope_closed_on_another_thread_throws_nothing_and_leaves_no_stale_label(run):
    score, _, _ = run("closedElsewhere")

    score.check(100)
    assert score.outside >= 20


def test_virtual_threads_get_right_labels_from_the_jdk_engine(run):
    score, _, _ = run("virtual", engine="jfr", jdk=25)

    score.check(200)


@pytest.mark.parametrize("jdk", [pytest.param(21, marks=pytest.mark.slow), 25])
def test_virtual_threads_get_right_labels_from_async_profiler(run, jdk):
    score, _, _ = run("virtual", 300, jdk=jdk, options=[f"-javaagent:{paths.agent_jar()}"])

    score.check(300)


def test_a_library_gives_virtual_threads_no_wrong_label_and_says_once_why_they_have_none(run):
    score, jvm, _ = run("virtual", engine="async-profiler", jdk=25, complaints=1)

    assert score.inside >= 200
    assert score.wrong == 0
    assert "-javaagent:profgate-agent.jar" in jvm.complaints()[0]
