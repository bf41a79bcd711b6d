import os
import re
import subprocess
import sys

import pytest

from support import paths


@pytest.mark.alone
def test_the_demo_draws_a_waterfall_and_leaves_the_files_that_it_names(tmp_path):
    command = [sys.executable, paths.ROOT / "demo/demo.py", tmp_path / "demo", "4"]
    env = os.environ | {"PYTHONPATH": str(paths.ROOT / "tests")}
    output = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout

    assert re.search(r"^GET /checkout +\d+ ms +█+$", output, re.MULTILINE), output
    assert re.search(r"^  \w+#\w+ +\d+ ms +░+$", output, re.MULTILINE), output
    named = re.findall(rf"{re.escape(str(tmp_path))}\S+", output)
    assert len(named) == 4 and all(os.path.getsize(path) for path in named)
