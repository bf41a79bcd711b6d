"""A profile that the recorder under-counts is marked wherever it shows."""

import json

from support import jfr_writer
from support.marked_pprof import NOTICE, marked_pprof


def test_convert_and_inspect_name_a_lower_bound(convert, profgate):
    assert NOTICE in convert.complaint(marked_pprof(), code=0)
    assert NOTICE in profgate("inspect", "-", stdin=marked_pprof()).stdout.decode()
    report = json.loads(profgate("inspect", "-", "--json", stdin=marked_pprof()).stdout)
    assert [bound["type"] for bound in report["lower_bounds"]] == ["lock"]


def test_it_is_named_when_it_was_asked_for_and_no_sample_matches(convert):
    assert NOTICE in convert.complaint(marked_pprof(), "--type", "lock", "--include", "nothing", code=1)


def test_a_whole_profile_beside_it_gets_no_notice(convert, tmp_path):
    (tmp_path / "marked").write_bytes(marked_pprof())
    chunk = jfr_writer.Chunk().settings(event="cpu", interval=10**7).sample("a.Main.run")
    assert "lower bound" not in convert.complaint(chunk, tmp_path / "marked", "--type", "cpu", code=0)
    assert "lower bound" not in convert.complaint(chunk, tmp_path / "marked", code=0)


def test_a_recording_with_a_threshold_says_so_through_every_format(convert, recording):
    data = recording("jdk17-profile").data
    assert NOTICE in convert.complaint(data, "--type", "lock", code=0)
    for written in ("pprof", "otlp"):
        assert NOTICE in convert.complaint(
            convert.output(data, "--type", "lock", "--format", written), code=0
        )
