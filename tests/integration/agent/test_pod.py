"""The agent under a pod's restrictions. See pod.py."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from support import agent_jvm, jvm, paths
from support.agent_jvm import CPU, of_type, work_method
from support.process import Process


@pytest.fixture
def pod(watch, new_folder, classes, backend):
    def start(temp, main, **settings):
        files = shutil.copytree(classes, new_folder("files"))
        files.chmod(0o755)
        shutil.copy(paths.agent_jar(), files / "agent.jar")
        properties = agent_jvm.as_properties(
            {"endpoint": backend.url, "upload_interval": "500ms", **settings}
        )
        java = ["java", *jvm.QUICK_START, "-javaagent:agent.jar", *properties, "workloads.Plain", main]
        launcher = [sys.executable, Path(__file__).with_name("pod.py"), files, temp]
        return watch(Process("pod", [*launcher, *java], new_folder("pod")))

    return start


def wait_for_work(process, backend, events):
    """The events of the first new chunks that show the workload's CPU time."""

    def probe():
        before = len(backend.requests)
        backend.wait_for_request(before + 2)
        recorded = events(agent_jvm.chunks(backend)[before + 1 :])
        return any(work_method(sample.stack) == 0 for sample in of_type(recorded, CPU)) and recorded

    return process.wait_for(probe, "samples of the workload", timeout=180)


@pytest.mark.parametrize("engine", ["auto", "jfr"])
def test_profiles_1000_threads_without_root_perf_events_or_a_writable_root(pod, backend, events, engine):
    process = pod("rw", "crowded", engine=engine)
    process.wait_for_log("^crowded")

    recorded = wait_for_work(process, backend, events)

    proc = Path(f"/proc/{process.pid}")
    assert "Uid:\t0\t" not in (proc / "status").read_text()
    assert os.statvfs(proc / "root").f_flag & os.ST_RDONLY
    assert len(list((proc / "fd").iterdir())) < 50
    assert process.log_lines("WARN|ERROR") == []
    if engine == "auto":
        stated = {e.fields["name"]: e.fields.get("value") for e in of_type(recorded, "jdk.ActiveSetting")}
        assert stated["engine"] == "ctimer"
        waiting = {event.thread for event in recorded if "workloads.Plain.waitInCrowd" in event.stack}
        assert len(waiting) == 1000


@pytest.mark.parametrize("temp", ["noexec", "ro"])
def test_falls_back_to_the_jdks_recorder_where_no_library_can_load(pod, backend, events, temp):
    process = pod(temp, "busy")

    wait_for_work(process, backend, events)

    [complaint] = process.log_lines("WARN|ERROR")
    assert (
        "using the JDK's recorder" in complaint and "noexec" in complaint and "PROFGATE_TEMP_DIR" in complaint
    )
