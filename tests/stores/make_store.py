"""Writes vN.db.gz beside this file, for the format version N of the gateway that is built.

Run it once for a new version: PYTHONPATH=tests python tests/stores/make_store.py
"""

import gzip
import tempfile
from pathlib import Path

from support import otlp, recordings
from support.gateway import Gateway, build_config
from support.store import Store, wait_until_stored

# With that many blocks, the store has sorted keys as well as recent ones.
FILLER_BLOCKS = 260


def main() -> None:
    recording = recordings.recording("ap45-spans")
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder) / "store.db")
        gate = Gateway(
            Path(folder), build_config(exporters=store.exporters(), processors={"correlate": {"wait": "3s"}})
        )
        try:
            assert gate.post_jfr(recording.data).ok
            assert gate.post_spans(otlp.true_spans(recording.truth)).ok
            wait_until_stored(gate)
            for _ in range(FILLER_BLOCKS):
                assert gate.post_spans(
                    [otlp.Span()], {"service.name": "filler", "telemetry.sdk.language": "go"}
                ).ok
        finally:
            gate.close()
        with Path(__file__).with_name(f"v{store.ask('PRAGMA user_version')}.db.gz").open("xb") as file:
            file.write(gzip.compress(store.path.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
