"""Other people's recordings, through the pyroscope exporter, against a server with the default limits."""

import pytest

from support import paths
from support.recordings import Recording
from support.totals import assert_pyroscope_takes

PUBLIC = paths.SHARED / "recordings" / "public"


@pytest.mark.parametrize("name", sorted(path.name for path in PUBLIC.glob("*.jfr*")))
def test_pyroscope_takes_every_recording_with_its_totals(gateway, pyroscope, backend, name):
    gate = gateway(exporters={"pyroscope": {"endpoint": pyroscope.url}, "otlp_http": backend.exporter})
    assert_pyroscope_takes(Recording(PUBLIC / name), gate, pyroscope, backend)
