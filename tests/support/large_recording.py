"""Recordings of any size, made on the fly from a small one."""

import os
import re
import resource
import subprocess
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


def convert_stream(pieces: Iterable[bytes], *flags: str | Path) -> resource.struct_rusage:
    """Pipes the pieces into `convert`, and gives what it used."""
    process = subprocess.Popen([paths.binary(), "convert", "-", *flags], stdin=subprocess.PIPE)
    assert process.stdin
    with process.stdin:
        process.stdin.writelines(pieces)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return usage
