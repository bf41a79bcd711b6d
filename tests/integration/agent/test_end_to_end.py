"""A JVM under OpenTelemetry's agent and ours, through the real gateway: on each JDK, and as in a pod."""

import collections
import os
import shutil
import sys
from pathlib import Path

import pytest

from support import agent_jvm, jvm, otlp, paths
from support.agent_jvm import CPU, ENGINES, matrix, of_type, work_method
from support.process import Process


@pytest.fixture
def gate(gateway, backend):
    pipeline = {"processors": ["correlate"], "exporters": ["otlp_http"]}
    pipelines = {
        "profiles": {"receivers": ["jfr"], **pipeline},
        "traces": {"receivers": ["otlp"], **pipeline},
        "metrics": {"receivers": ["otlp"], **pipeline},
    }
    return gateway(
        processors={"correlate": {"wait": "10m"}},
        exporters={"otlp_http": backend.exporter},
        pipelines=pipelines,
    )


@pytest.fixture
def pod(watch, new_folder, classes):
    """pod("rw", options, "Plain busy") runs a workload under the restrictions of agent_pod.py."""

    def start(temp, options, main):
        files = shutil.copytree(classes, new_folder("files"))
        files.chmod(0o755)
        libraries = [paths.agent_jar(), *map(paths.jar, agent_jvm.SDK_JARS)]
        for jar in [*libraries, paths.jar("opentelemetry-javaagent")]:
            shutil.copyfile(jar, files / jar.name)
            options = [option.replace(str(jar), jar.name) for option in options]
        class_path = os.pathsep.join([".", *(jar.name for jar in libraries)])
        java = ["java", *jvm.QUICK_START, *agent_jvm.EXACT_FRAMES, *options, "-cp", class_path]
        launcher = [sys.executable, paths.ROOT / "tests/support/agent_pod.py", files, temp]
        return watch(Process("pod", [*launcher, *java, *f"workloads.{main}".split()], new_folder("pod")))

    return start


def frames(sample):
    return [frame.replace("/", ".") for frame in sample.stack]


class Arrivals:
    """Decodes each of the backend's requests once, however often a test polls."""

    def __init__(self, backend):
        self.backend, self.read = backend, 0
        self.spans, self.samples, self.metrics = [], [], b""
        self.cpu = collections.defaultdict(list)

    def update(self):
        for request in self.backend.requests[self.read :]:
            self.read += 1
            if "traces" in request.path:
                self.spans += otlp.spans_of([request.decode(otlp.TracesRequest)])
            elif "metrics" in request.path:
                self.metrics += request.body
            else:
                for sample in otlp.samples_of([request.decode(otlp.ProfilesRequest)]):
                    self.samples.append(sample)
                    if sample.type == "cpu":
                        self.cpu[work_method(frames(sample))].append(sample)
        return self


def assert_profiles_meet_their_spans(process, backend, engine):
    arrived = Arrivals(backend)
    found = arrived.cpu

    def linked_to_real_spans():
        requests = {(s.trace_id, s.span_id) for s in arrived.update().spans if s.name == "request"}
        linked = [any((s.trace_id, s.span_id) in requests for s in found[method]) for method in range(3)]
        return all(linked) and found[3]

    process.wait_for(linked_to_real_spans, "samples linked to spans", timeout=240)

    for method, step in enumerate(["inner", "outer", "outer"]):
        labels = {
            (s.attributes.get("tenant"), s.attributes.get("step"), bool(s.span_id)) for s in found[method]
        }
        assert labels == {("a&b=ü", step, True)}
    assert not any(sample.span_id or "tenant" in sample.attributes for sample in found[3])
    for task in map(frames, found[2]):
        assert task.index("workloads.Library.traced") < task.index("workloads.Library.submitTask")
        assert not any("ThreadPoolExecutor" in frame or "io.profgate" in frame for frame in task)
    process.wait_for(lambda: b"jvm.memory.used" in arrived.update().metrics, "the JVM's metrics")
    if engine == "async-profiler":
        process.wait_for(
            lambda: any(s.inferred and s.name.startswith("Work#") for s in arrived.update().spans),
            "an inferred span",
        )
    assert process.log_lines(r"\[profgate\] (WARN|ERROR)") == []
    assert process.log_lines(rf"\[profgate\] INFO agent .* with {engine}")
    return arrived


@pytest.mark.parametrize(
    ("jdk", "engine"), matrix((8, "async-profiler"), (25, "async-profiler"), (25, "jfr"))
)
def test_samples_arrive_with_their_spans_labels_and_callers(workload, gate, backend, jdk, engine):
    options = jvm.reporting_to(gate, "http/protobuf")
    settings = {"engine": engine, "cpu_interval": "2ms", "endpoint": None, "upload_interval": None}
    process = workload("Library underTracingAgent", jdk=jdk, options=options, **settings)

    assert_profiles_meet_their_spans(process, backend, engine)
    process.finish()


@pytest.mark.parametrize("engine", ENGINES)
def test_the_same_in_a_pod_with_1000_threads(pod, gate, backend, engine):
    options = [*jvm.reporting_to(gate, "http/protobuf"), f"-Dprofgate.engine={engine}"]
    process = pod("rw", options, "Library crowdedUnderTracingAgent")

    arrived = assert_profiles_meet_their_spans(process, backend, engine)

    proc = Path(f"/proc/{process.pid}")
    assert "Uid:\t0\t" not in (proc / "status").read_text()
    assert os.statvfs(proc / "root").f_flag & os.ST_RDONLY
    assert len(list((proc / "task").iterdir())) > 1000
    # Perf events would take a descriptor for each thread.
    assert len(list((proc / "fd").iterdir())) < 100
    if engine == "async-profiler":

        def waiting_threads():
            waiting = (s for s in arrived.update().samples if "workloads.Plain.waitInCrowd" in frames(s))
            return {sample.attributes["thread.name"] for sample in waiting}

        process.wait_for(lambda: len(waiting_threads()) == 1000, "samples of all 1,000 threads")


@pytest.mark.parametrize("temp", ["noexec", "ro"])
def test_pod_where_no_library_can_load_gets_the_jdks_recorder(pod, backend, events, temp):
    settings = agent_jvm.as_properties({"endpoint": backend.url, "upload_interval": "500ms"})
    process = pod(temp, [f"-javaagent:{paths.agent_jar()}", *settings], "Plain busy")

    def sampled():
        return backend.requests and any(work_method(sample.stack) == 0 for sample in of_type(events(), CPU))

    process.wait_for(sampled, "samples of the workload", timeout=180)

    [complaint] = process.log_lines("WARN|ERROR")
    assert "using the JDK's recorder" in complaint
    assert "noexec" in complaint and "PROFGATE_TEMP_DIR" in complaint
