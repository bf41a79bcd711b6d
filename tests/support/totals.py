"""A recording's totals, as independent readers find them in each of our outputs."""

import subprocess
from pathlib import Path

from support import paths
from support.gateway import run_profgate


def convert(path: Path, output_format: str, *flags: str) -> bytes:
    run = run_profgate("convert", path, "--format", output_format, *flags)
    assert run.returncode == 0, run.stderr.decode()
    return run.stdout


def collapsed_total(text: bytes) -> int:
    return sum(int(line.rpartition(b" ")[2]) for line in text.splitlines())


def pprof_totals(path: Path) -> dict[str, int]:
    """The sum of each column, by "type/unit", as google/pprof reads it."""
    command: list[str | Path] = [paths.peer("pprof"), "-raw", "-symbolize=none", path]
    listing = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    header, *rows = listing.partition("Samples:\n")[2].partition("\nLocations")[0].splitlines()
    values = [row.partition(":")[0].split() for row in rows]
    samples = [
        list(map(int, row)) for row in values if row and all(v.removeprefix("-").isdigit() for v in row)
    ]
    return dict(zip(header.replace("[dflt]", "").split(), map(sum, zip(*samples))))
