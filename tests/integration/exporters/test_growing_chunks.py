"""A chunk that jfr_files follows while it grows is in the raw files once."""

import pytest

from support import jfr_writer

STATE_AT = 64  # In a chunk's header: 0 once it is finished.


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_raw_files_hold_each_sample_of_a_growing_chunk_once(gateway, profgate, tmp_path, compression):
    source, out = tmp_path / "in", tmp_path / "out"
    source.mkdir()
    gate = gateway(
        receivers={"jfr_files": {"directory": str(source), "poll_interval": "20ms"}},
        exporters={"file": {"path": str(out), "format": "jfr", "compression": compression}},
    )
    chunk = jfr_writer.Chunk().settings(event="cpu", interval=10**7)

    for samples, state, name in [(1, 1, "growing-"), (2, 2, "growing-"), (3, 0, "recording.")]:
        data = bytearray(bytes(chunk.sample("a.Main.run")))
        data[STATE_AT] = state
        (tmp_path / "draft").write_bytes(data)
        (tmp_path / "draft").replace(source / "shop.jfr")
        gate.wait_for_metric("otelcol_exporter_sent_jfr_chunks", samples)

        [written] = (path for path in out.rglob("*") if path.is_file())
        assert profgate("convert", written, "--count").stdout == f"a.Main.run {samples}\n".encode()
        assert written.name.startswith(name) and written.stat().st_mode & 0o077 == 0
