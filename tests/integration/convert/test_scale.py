"""Memory follows the largest chunk and the distinct stacks. `make bench-convert` measures the time."""

import json
import re
import subprocess

import pytest

from support import paths
from support.large_recording import convert_stream, fresh_copies
from support.totals import pprof_totals

pytestmark = pytest.mark.release_build
MB = 10**6


@pytest.mark.parametrize("size", [300 * MB, pytest.param(2000 * MB, marks=pytest.mark.slow)])
def test_a_large_recording_with_ever_new_spans_converts_in_bounded_memory(recording, tmp_path, size):
    source = recording("ap45-spliced").data
    copies = size // len(source)
    assert len(re.findall(rb"[0-9a-f]{32}-[0-9a-f]{16}", source)) > 400
    usage = convert_stream(fresh_copies(source, copies), "--type", "wall", "-o", tmp_path / "out.pprof")
    assert usage.ru_maxrss * 1024 < 200 * MB
    small = tmp_path / "small.pprof"
    convert_stream([source], "--type", "wall", "-o", small)
    report = subprocess.run(
        [paths.binary(), "inspect", "--json", tmp_path / "out.pprof"], capture_output=True, check=True
    )
    assert (
        json.loads(report.stdout)["profiles"][0]["total"] == copies * pprof_totals(small)["wall/nanoseconds"]
    )
