"""A recording's totals, as independent readers find them in each of our outputs."""

import subprocess
from pathlib import Path

from support import otlp, paths
from support.gateway import Gateway, run_profgate
from support.peers import Pyroscope
from support.recordings import Recording

# Profile type IDs by our sample type. Grafana's dashboards expect all but the last from Java.
_GRAFANA_IDS = {
    "cpu": "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
    "wall": "wall:wall:nanoseconds:wall:nanoseconds",
    "alloc_in_new_tlab_bytes": "memory:alloc_in_new_tlab_bytes:bytes:space:bytes",
    "alloc_outside_tlab_bytes": "memory:alloc_outside_tlab_bytes:bytes:space:bytes",
    "alloc_sample_bytes": "memory:alloc_sample_bytes:bytes:space:bytes",
    "lock": "mutex:delay:nanoseconds:mutex:count",
    "park": "block:delay:nanoseconds:block:count",
    "native_lock": "native_lock:delay:nanoseconds:native_lock:count",
}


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
    samples = [list(map(int, row)) for row in values if row and all(map(str.isdigit, row))]
    return dict(zip(header.replace("[dflt]", "").split(), map(sum, zip(*samples))))


def assert_pyroscope_takes(
    source: Recording, gate: Gateway, pyroscope: Pyroscope, beside: otlp.Received
) -> None:
    """Sends a recording through a gateway that exports to both, and stops it. Pyroscope must get it all."""
    answer = gate.post_jfr(source.recent())
    assert answer.ok, answer.text
    assert gate.stop() == 0
    # A 429 is retried, so the totals tell whether it cost anything.
    assert [refusal for refusal in pyroscope.refused() if refusal["status"] != 429] == []
    assert pyroscope.losses() == []
    sent, taken = otlp.totals(beside.samples()), pyroscope.totals()
    by_type = {type_id.split(":")[1]: total for type_id, total in taken.items()}
    found = {
        kind: taken.get(_GRAFANA_IDS[kind]) if kind in _GRAFANA_IDS else by_type.get(kind) for kind in sent
    }
    assert found == sent, taken
