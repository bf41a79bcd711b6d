import os
import subprocess
from pathlib import Path

import pytest

from support.paths import ROOT


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where `make install` has put this checkout."""
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run(["make", "-s", "install", f"PREFIX={folder}"], cwd=ROOT, check=True)
    return folder


@pytest.fixture(scope="session")
def roots(tmp_path_factory):
    """A folder for Debian roots. Those that $PROFGATE_ROOTS already holds are used again."""
    return Path(os.environ.get("PROFGATE_ROOTS") or tmp_path_factory.mktemp("roots"))


@pytest.fixture(scope="session")
def head():
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True)[:12]
