"""JFR recordings as test input."""

import dataclasses
import gzip
import json
import time
from pathlib import Path
from typing import Any

import lz4.frame

from support.paths import ROOT

FOLDER = ROOT / "tests" / "recordings"
DAMAGED = ("ap45-killed", "ap45-memfd-corrupt", "jdk17-killed")

_SIZE = slice(8, 16)
START_NS = slice(32, 40)


def split_chunks(data: bytes) -> list[bytes]:
    chunks = []
    while data:
        size = int.from_bytes(data[_SIZE], "big") or len(data)
        chunks.append(data[:size])
        data = data[size:]
    return chunks


@dataclasses.dataclass(frozen=True)
class Recording:
    path: Path

    @property
    def data(self) -> bytes:
        """The bytes, uncompressed."""
        raw = self.path.read_bytes()
        if raw.startswith(b"\x04\x22\x4d\x18"):
            return bytes(lz4.frame.decompress(raw))
        return gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw

    @property
    def chunks(self) -> list[bytes]:
        return split_chunks(self.data)

    @property
    def truth(self) -> Any:
        """The spans and calls that the recorded workload timed itself."""
        return json.loads(self.path.with_name(self.path.name.split(".")[0] + ".truth.json").read_text())

    def recent(self) -> bytes:
        """The recording, moved in time so that its last chunk began a minute ago."""
        chunks = [bytearray(chunk) for chunk in self.chunks]
        starts = [int.from_bytes(chunk[START_NS], "big") for chunk in chunks]
        shift = time.time_ns() - 60 * 10**9 - max(starts)
        for chunk, start in zip(chunks, starts):
            chunk[START_NS] = (start + shift).to_bytes(8, "big")
        return b"".join(chunks)


def recording(name: str) -> Recording:
    """One of tests/recordings, such as "ap45-spans"."""
    return Recording((FOLDER / f"{name}.jfr.gz").resolve(strict=True))


def intact_names() -> list[str]:
    names = (path.name.removesuffix(".jfr.gz") for path in FOLDER.glob("*.jfr.gz"))
    return sorted(name for name in names if name not in DAMAGED)
