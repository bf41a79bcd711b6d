"""Fleets upgrade slowly, so the gateway must understand every agent that was released."""

import json
import re
import zipfile

import pytest

from support import agent_capture, paths

RELEASES = re.findall(r"^## (\d\S+)$", (paths.ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)


@pytest.mark.parametrize("version", RELEASES)
def test_its_requests_still_give_the_same_totals_and_inferred_spans(tmp_path, version):
    expected = json.loads((agent_capture.FOLDER / f"agent-{version}.json").read_text())

    with zipfile.ZipFile(agent_capture.FOLDER / f"agent-{version}.zip") as capture:
        totals, inferred = agent_capture.replay(capture, tmp_path)

    assert totals == expected
    assert inferred >= {"Pricing#applyDiscounts", "Payments#authorize", "Carriers#askPost"}
