"""Recordings of any size, made on the fly from a small one."""

import pickle
import re
import resource
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from support import paths
from support.recordings import split_chunks

_TAG = re.compile(rb"[0-9a-f]{32}-[0-9a-f]{16}")


def fresh_copies(recording: bytes, copies: int) -> Iterator[bytes]:
    """Its chunks over and over, each copy later in time and with other trace and span IDs."""
    chunks = split_chunks(recording)
    tags = [[match.start() for match in _TAG.finditer(chunk)] for chunk in chunks]
    length_ns = sum(int.from_bytes(chunk[40:48], "big") for chunk in chunks)
    for number in range(copies):
        mark = b"%08x" % (number + 1)
        for chunk, offsets in zip(chunks, tags):
            copy = bytearray(chunk)
            copy[32:40] = (int.from_bytes(chunk[32:40], "big") + number * length_ns).to_bytes(8, "big")
            for offset in offsets:
                copy[offset : offset + 8] = copy[offset + 33 : offset + 41] = mark
            yield bytes(copy)


# A child's peak memory starts at its parent's, so a small program stands between a test and `convert`.
_MEASURER = """
import os, pickle, resource, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
pickle.dump(usage, sys.stdout.buffer)
sys.exit(bool(status))
"""


def convert_stream(pieces: Iterable[bytes], *flags: str | Path) -> resource.struct_rusage:
    """Pipes the pieces into `convert`, whose flags must name an output. Gives what it used."""
    command: list[str | Path] = [
        sys.executable,
        "-S",
        "-c",
        _MEASURER,
        paths.binary(),
        "convert",
        "-",
        *flags,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        with process.stdin:
            process.stdin.writelines(pieces)
        usage: resource.struct_rusage = pickle.load(process.stdout)
    assert process.returncode == 0
    return usage
