"""Virtual threads under the default engine, and the faults that other agents have had with them."""

import collections
import re
import subprocess
from pathlib import Path

import pytest

from support import otlp, paths
from support.totals import convert

slow = pytest.mark.slow
JDKS = [pytest.param(21, marks=slow), 25]
NAP = "workloads.Virtual.nap"


@pytest.fixture
def virtual(workload):
    def start(name, *options, jdk=25, **settings):
        return workload(
            f"Virtual {name}", jdk=jdk, options=[f"-javaagent:{paths.agent_jar()}", *options], **settings
        )

    return start


@pytest.fixture
def samples(new_folder):
    def read(chunks):
        recording = new_folder("recording").with_suffix(".jfr")
        recording.write_bytes(b"".join(chunks))
        lines = convert(recording, "otlp-json").splitlines()
        return otlp.samples_of(otlp.from_json(line, otlp.ProfilesRequest) for line in lines)

    return read


def gather_orders(jvm, backend, samples):
    """The samples inside orders, once there are enough of each type."""
    by_type = collections.defaultdict(list)

    def has_enough():
        for sample in samples(jvm.wait_for_chunks(backend, 3)):
            if any(
                re.fullmatch(r"workloads\.(Virtual\.(nap|allocate)|Work\.runFor)", f) for f in sample.stack
            ):
                by_type[sample.type.partition("_")[0]].append(sample)
        return all(len(by_type[kind]) >= 20 for kind in ("cpu", "wall", "alloc"))

    jvm.wait_for(has_enough, "samples of each type", timeout=180)
    return [sample for kind in ("cpu", "wall", "alloc") for sample in by_type[kind]]


def assert_each_names_its_thread(found):
    labelled = [s for s in found if "order" in s.attributes]
    assert len(labelled) >= 0.99 * len(found) - 1
    for sample in labelled:
        assert sample.attributes["order"] == "{thread_name} {thread_id}".format(
            thread_name=sample.attributes["thread.name"], thread_id=sample.attributes["thread.id"]
        )


@pytest.mark.parametrize("jdk", JDKS)
def test_samples_have_the_threads_own_name_labels_and_whole_stack(virtual, backend, samples, jdk):
    jvm = virtual("orders", "-Xlog:class+load:file=classes.log:tid", jdk=jdk)
    jvm.wait_for_log("^ready")
    jvm.wait_for_chunks(backend, 2)

    found = gather_orders(jvm, backend, samples)

    tasks = Path(f"/proc/{jvm.pid}/task").iterdir()
    carriers = [task.name for task in tasks if (task / "comm").read_text().startswith("ForkJoinPool-1-")]
    wall = [sample for sample in samples(jvm.wait_for_chunks(backend, 2)) if sample.type == "wall"]
    jvm.finish()
    assert jvm.complaints() == []
    assert_each_names_its_thread(found)
    parked = [s for s in found if NAP in s.stack and s.attributes.get("thread.state") == "parked"]
    assert parked and all("workloads.Virtual.serve" in sample.stack for sample in parked)
    # These run after a park, when the JVM has brought back only the innermost frames.
    resumed = [s for s in found if s.type == "cpu"]
    assert sum("workloads.Virtual.serve" in s.stack for s in resumed) >= 0.9 * len(resumed)
    assert not any("java.util.concurrent.ForkJoinPool.awaitWork" in s.stack for s in wall) and wall
    # A class that loads inside a hook can deadlock the application.
    loads = re.findall(r"^\[(\d+) *\] (\S+)", (jvm.folder / "classes.log").read_text(), re.MULTILINE)
    hooks = [thread for thread, name in loads if re.search(r"internal\.waits\.|ProfgateHooks", name)]
    assert carriers and hooks and not set(hooks) & set(carriers)


@pytest.mark.parametrize("jdk", JDKS)
def test_a_pinned_thread_and_the_one_that_waits_for_its_carrier_are_told_apart(
    virtual, backend, samples, jdk
):
    jvm = virtual("pinned", "-Djdk.virtualThreadScheduler.parallelism=1", jdk=jdk)
    states = collections.defaultdict(set)

    def both_are_seen():
        states.clear()
        for sample in samples(jvm.wait_for_chunks(backend, 2)):
            if sample.type == "wall" and NAP in sample.stack:
                states[sample.stack[sample.stack.index(NAP) - 1]].add(sample.attributes["thread.state"])
        return states["workloads.Virtual.oversleep"] == {"waiting_for_carrier"}

    jvm.wait_for(both_are_seen, "the wait for a carrier")
    jvm.finish()
    assert "pinned" in states["workloads.Virtual$Pinning.<clinit>"]


def test_carriers_may_end_while_their_threads_live_on(virtual, backend, samples):
    jvm = virtual("ordersOnDyingCarriers", "--add-opens=java.base/java.lang=ALL-UNNAMED")
    jvm.wait_for_log("^ready")
    jvm.wait_for_chunks(backend, 2)

    found = gather_orders(jvm, backend, samples)

    jvm.finish()
    assert jvm.complaints() == []
    assert_each_names_its_thread(found)


def test_a_park_allocates_nothing_of_the_agents(virtual):
    jvm = virtual("bytesOfPark start")

    assert jvm.wait(120) == 0
    with_agent, without = map(float, jvm.log_lines("^bytes")[0].split()[1:])
    assert with_agent - without < 8


def test_a_parked_crowd_is_counted_whole_within_the_stated_memory(virtual, backend, samples):
    jvm = virtual("crowd start", "-Xmx512m")
    jvm.wait_for_log("^crowded")
    # After a burst, the agent takes over a second to get round to each stack.
    jvm.wait_for_chunks(backend, 8)

    found = [s for s in samples(jvm.wait_for_chunks(backend, 3)) if s.type == "wall"]

    jvm.finish()
    crowd_ns = sum(s.value for s in found if "workloads.Virtual.waitInCrowd" in s.stack)
    main_ns = sum(s.value for s in found if "workloads.Virtual.crowd" in s.stack)
    # It follows 512 to 1,024 of them, which gives a standard deviation of up to 5%.
    assert crowd_ns / main_ns == pytest.approx(100_000, rel=0.3)
    assert int(jvm.log_lines("^held")[0].split()[1]) < 16 << 20


def test_attach_follows_the_threads_of_a_running_jvm(workload, profgate, backend, samples):
    jvm = workload("Virtual orders", jdk=25, options=["-XX:+EnableDynamicAgentLoading"])
    jvm.wait_for_log("^ready")

    run = profgate("attach", "--jar", paths.agent_jar(), str(jvm.pid))

    assert run.returncode == 0, run.stderr
    jvm.wait_for_chunks(backend, 3)
    found = gather_orders(jvm, backend, samples)
    jvm.finish()
    assert jvm.complaints() == []
    assert all(
        sample.attributes["thread.name"].startswith("order-") for sample in found if NAP in sample.stack
    )


def test_a_jdk_that_the_hook_does_not_fit_costs_one_line(virtual, backend, samples, new_folder):
    folder, java_home = new_folder("future"), paths.jdk(25)
    extract = ["extract", "--dir", folder, "--include", "regex:.*/java/lang/VirtualThread.class"]
    subprocess.run([java_home / "bin/jimage", *extract, java_home / "lib/modules"], check=True)
    changed = folder / "java.base/java/lang/VirtualThread.class"
    changed.write_bytes(changed.read_bytes().replace(b"runContinuation", b"runSomeOtherWay"))
    jvm = virtual("orders", f"--patch-module=java.base={folder}/java.base")

    jvm.wait_for(jvm.complaints, "the warning")
    found = samples(jvm.wait_for_chunks(backend, 4))

    jvm.finish()
    [complaint] = jvm.complaints()
    assert "does not fit this JDK" in complaint
    assert any("workloads.Work.runFor" in sample.stack for sample in found)
    assert not any("order" in sample.attributes for sample in found)
