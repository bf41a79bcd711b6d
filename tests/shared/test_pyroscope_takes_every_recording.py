"""The public recordings, through the pyroscope exporter to the strict stand-in."""

import pytest

from support import paths
from support.pyroscope_totals import assert_totals_intact
from support.recordings import Recording

PUBLIC = paths.SHARED / "recordings" / "public"
EMPTY = ("no-samples.jfr", "field-types.jfr")  # They hold no profile.
WITH_SAMPLES = sorted(path.name for path in PUBLIC.glob("*.jfr*") if path.name not in EMPTY)


@pytest.mark.parametrize("name", WITH_SAMPLES)
def test_recording_is_accepted_with_totals_intact(gateway, pyroscope, backend, name):
    assert_totals_intact(gateway, pyroscope, backend, Recording(PUBLIC / name).recent())
