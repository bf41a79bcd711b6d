import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import net, paths
from support.viewer import Api, stack_weights

ENV = os.environ | {"PYTHONPATH": str(paths.ROOT / "tests")}


def assert_faults_are_explained(output):
    text = " ".join(output.split())
    assert "waiting for a database connection, in Orders#count. The pool was held by" in text, output
    assert "to GET /export, in Orders#slowExport." in text, output
    assert "in Stock#reserve. It was held by a request to GET /audit, in Stock#audit." in text, output
    assert "making 60 like calls, SELECT SUM(cents) FROM line WHERE order_id = ?" in text, output


@pytest.mark.alone
def test_the_demo_draws_a_waterfall_and_leaves_the_files_that_it_names(tmp_path):
    command = [sys.executable, paths.ROOT / "demo/demo.py", tmp_path / "demo", "4"]
    output = subprocess.run(command, env=ENV, stdout=subprocess.PIPE, text=True, check=True).stdout

    assert re.search(r"^GET /checkout +\d+ ms +█+$", output, re.MULTILINE), output
    assert re.search(r"^  \w+#\w+ +\d+ ms +░+$", output, re.MULTILINE), output
    assert_faults_are_explained(output)
    named = set(re.findall(rf"{re.escape(str(tmp_path))}\S+", output))
    assert len(named) == 5 and all(os.path.getsize(path) for path in named)


@pytest.mark.alone
def test_on_a_terminal_the_demo_ends_with_the_viewers_address_and_runs_until_ctrl_c(tmp_path, cleanup):
    reader, writer = pty.openpty()
    demo = subprocess.Popen([sys.executable, paths.ROOT / "demo/demo.py", tmp_path], env=ENV, stdout=writer)
    os.close(writer)
    cleanup.callback(demo.wait)
    cleanup.callback(demo.terminate)
    terminal = cleanup.enter_context(os.fdopen(reader))
    output = ""
    while "The viewer is at" not in output:
        output += terminal.readline()

    assert re.search(r"^  \w+#\w+ +\d+ ms +░+$", output, re.MULTILINE), output
    assert_faults_are_explained(output)
    api = Api(output.split()[-1])
    versions = {"attribute": "service.version=2", "base_attribute": "service.version=1"}
    diff = api("diff", service="shop", type="wall", endpoint="GET /search", **versions)
    assert [
        any("Search.highlight" in stack for stack in stack_weights(diff, side))
        for side in (diff, diff["base"])
    ] == [True, False]
    assert any("Reports.summarize" in stack for stack in stack_weights(api("flame", type="cpu")))
    heap = api("memory", service="shop", from_="10m", to="0", points=1)["jvms"]
    assert [0 < jvm["heap_used"][0] <= jvm["heap_committed"][0] for jvm in heap] == [True, True]

    children = Path(f"/proc/{demo.pid}/task/{demo.pid}/children").read_text().split()
    demo.send_signal(signal.SIGINT)
    assert demo.wait() == 0
    assert len(children) == 4 and not any(Path("/proc", child).exists() for child in children)
    assert not net.is_listening(api.url.removeprefix("http://"))
