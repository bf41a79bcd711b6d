"""Runs the shell commands of each page in order, in a folder that has the files which the manual speaks of.

They have a network to themselves: a gateway gets its default ports, and other hosts cannot be reached.
A block that cannot run here says why in the line before it: `<!-- not run: it needs a cluster -->`.
One that needs data of its own names the test that runs it: `<!-- run by test_manual.py -->`.
"""

import contextlib
import dataclasses
import os
import re
import shutil

import pytest

from support import jvm, manual, otlp, paths
from support.gateway import Gateway, build_config
from support.process import Process
from support.recordings import START_NS, recording

FILES = {
    "config.yaml": "packaging/config.yaml",
    "config": "config",
    "agent": "agent",
    "docker": "docker",
    "tests": "tests",
}
# A command that says this goes on running.
SERVES = "is ready|The shop is open|The viewer is at"
STARTS_A_GATEWAY = re.compile(r"(\w+=\S+ )*(build/)?profgate( --(?!version|help).*)?")
NEEDS_A_GATEWAY = re.compile(r"\bcurl |profgate bench")


def commands_to_run(page):
    """The make targets would run these tests again. test_references.py checks that they exist."""
    blocks = [block for block in manual.blocks(page) if not block.note.startswith(("not run: ", "run by "))]
    return [command for block in blocks for command in block.commands() if not command.startswith("make")]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A recording of the last minute, its spans, and a store that holds both."""
    folder = tmp_path_factory.mktemp("data")
    original = recording("ap45-spans")
    chunks = original.recent()
    shift = int.from_bytes(chunks[START_NS]) - int.from_bytes(original.data[START_NS])
    spans = [
        dataclasses.replace(span, start_ns=span.start_ns + shift, end_ns=span.end_ns + shift)
        for span in otlp.true_spans(original.truth)
    ]
    (folder / "recording.jfr").write_bytes(chunks)
    (folder / "traces.json").write_bytes(otlp.to_json(otlp.traces_request(spans)) + b"\n")
    config = build_config(processors={"correlate": {}}, exporters={"store": {"path": "store.db"}})
    with contextlib.closing(Gateway(folder, config)) as gate:
        assert gate.post_spans(spans).ok and gate.post_jfr(chunks).ok
    return folder


@pytest.fixture
def folder(tmp_path, data):
    for name in ("build", "profgate"):
        (tmp_path / name).mkdir()
    links = {name: paths.ROOT / source for name, source in FILES.items()} | {
        "build/profgate": paths.binary(),
        "build/profgate-agent.jar": paths.agent_jar(),
        "profgate-agent.jar": paths.agent_jar(),
        "shop.jar": paths.shop_jar(),
        "opentelemetry-javaagent.jar": paths.jar("opentelemetry-javaagent"),
        "recording.jfr": data / "recording.jfr",
        "traces.json": data / "traces.json",
    }
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    for name in ("profgate.db", "profgate/store.db"):
        shutil.copy(data / "store.db", tmp_path / name)
    (tmp_path / "site.yaml").write_text("service: {workers: 2}\n")
    (tmp_path / ".curlrc").write_text("fail-with-body\n")
    return tmp_path


@pytest.mark.parametrize("page", list(filter(commands_to_run, manual.PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_work(page, folder, network, watch):
    env = {
        "PATH": f"{folder}/build:{os.environ['PATH']}",
        "CURL_HOME": str(folder),
        "XDG_DATA_HOME": str(folder),
        "STATE_DIRECTORY": str(folder / "profgate"),
        "JAVA_TOOL_OPTIONS": " ".join([*jvm.QUICK_START, f"-Djava.io.tmpdir={folder}"]),
        "OTEL_INSTRUMENTATION_COMMON_DEFAULT_ENABLED": "false",
    }
    exports, gate = "", None

    def run(command):
        print(f"$ {command}")
        shell = [*network.enter, "bash", "-o", "pipefail", "-ec", exports + command]
        process = watch(Process("command", shell, folder, env))
        process.log_path = process.log_path.rename(folder / f"command-{process.pid}.log")
        process.wait_for(lambda: not process.running or process.log_lines(SERVES), command, timeout=120)
        assert process.running or process.wait() == 0, f"{command}\n{process.log}"
        return process

    for command in commands_to_run(page):
        if command.startswith("export "):
            exports += f"{command}; "
        elif STARTS_A_GATEWAY.fullmatch(command):
            assert not gate or gate.stop() == 0
            gate = run(command)
            assert gate.running, gate.log
        else:
            gate = gate or (run("profgate") if NEEDS_A_GATEWAY.search(command) else None)
            process = run(command)
            if re.search(r"-(javaagent:|Dotel.javaagent.extensions=)\S*profgate-agent", command):
                assert process.log_lines(r"\[profgate\].*async-profiler"), process.log
            process.kill()
