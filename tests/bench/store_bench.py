"""The embedded store's size and speed, with an hour of 20 JVMs and with ten. See docs/benchmarks.md.

Usage: store_bench.py FOLDER [HOURS...]. Stores that an earlier run left in the folder are used again.
"""

import dataclasses
import functools
import gzip
import json
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support import net, paths
from support.gateway import Gateway, build_config
from support.recordings import Recording
from support.store import Store
from support.totals import collapsed_total
from support.viewer import Api

RECORDING = paths.ROOT / "tests/bench/recordings/agent-spring.jfr.gz"
START_S, HOUR_S = 1_700_000_000, 3600
SPANS, REPEATS = 40, 3
SPAN_TARGET_MS, HOUR_TARGET_MS = 50, 1000


@dataclasses.dataclass
class Row:
    name: str
    times_ms: list[float]
    target_ms: float | None = None

    @property
    def is_short(self) -> bool:
        return self.target_ms is not None and statistics.median(self.times_ms) >= self.target_ms

    def __str__(self) -> str:
        verdict = f"{'SHORT of' if self.is_short else 'under'} {self.target_ms} ms" if self.target_ms else ""
        return (
            f"  {self.name:52} {statistics.median(self.times_ms):7.1f} {max(self.times_ms):7.1f}  {verdict}"
        )


def fill(store: Store, hours: int) -> list[dict[str, int]]:
    """Gives each hour's totals."""
    ledger = store.path.with_suffix(".jsonl")
    ledger.touch()
    for hour in range(len(ledger.read_text().splitlines()), hours):
        start = str(START_S + hour * HOUR_S)
        command: list[str | Path] = [paths.ROOT / "build/store_fill_bench", RECORDING, store.path, start]
        ledger.write_bytes(
            ledger.read_bytes() + subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        )
    return [json.loads(line) for line in ledger.read_text().splitlines()]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return (time.perf_counter() - start) * 1000, result


def fetch(api: Api, route: str, **parameters: Any) -> tuple[float, net.Response]:
    """Until the whole answer has arrived. Parsing it is the client's cost."""
    took_ms, answer = timed(lambda: api.get(route, **parameters))
    assert answer.ok, answer.text
    return took_ms, answer


def span_rows(api: Api, store: Store, hours: int) -> list[Row]:
    """Each span is asked for once, and comes from anywhere in the store."""
    names = [
        "A span's flame graph",
        "An inferred span's flame graph",
        "`query --span`, with no trace ID or service",
    ]
    real, inferred, command = (Row(name, [], SPAN_TARGET_MS) for name in names)
    waterfall = Row("A trace's waterfall", [])
    for start in random.Random(1).sample(range(START_S, START_S + hours * HOUR_S - 5), SPANS):
        first, second, third = api("traces", service="shop", from_=start, to=start + 5, limit=3)["traces"]
        took_ms, answer = fetch(api, "flame", trace=first["trace"], span=first["span"], type="wall")
        assert abs(int(answer.json()["total"]) / first["duration_ns"] - 1) < 0.2
        real.times_ms.append(took_ms)

        took_ms, answer = fetch(api, "trace", trace=second["trace"])
        waterfall.times_ms.append(took_ms)
        part = next(span for span in answer.json()["spans"] if span["inferred"])
        took_ms, answer = fetch(api, "flame", trace=second["trace"], span=part["span"], type="wall")
        assert abs(int(answer.json()["total"]) / part["duration_ns"] - 1) < 0.2
        inferred.times_ms.append(took_ms)

        took_ms, text = timed(functools.partial(store.query, "--span", third["span"], "--type", "wall"))
        assert abs(collapsed_total(text) / third["duration_ns"] - 1) < 0.2
        command.times_ms.append(took_ms)
    return [real, inferred, command, waterfall]


def hour_rows(api: Api, store: Store, ledger: list[dict[str, int]]) -> list[Row]:
    hour = {
        "service": "shop",
        "from_": START_S + (len(ledger) - 1) * HOUR_S,
        "to": START_S + len(ledger) * HOUR_S,
    }

    def row(name: str, route: str, target_ms: float | None = None, **parameters: Any) -> Row:
        results = [fetch(api, route, **hour, **parameters) for _ in range(REPEATS)]
        if target_ms:
            # The JVMs' chunks are staggered, so a few seconds of them lie beyond the hour's ends.
            assert abs(int(results[0][1].json()["total"]) / ledger[-1][parameters["type"]] - 1) < 0.002
        return Row(name, [took_ms for took_ms, _ in results], target_ms)

    flags = ["--service", "shop", "--from", str(hour["from_"]), "--to", str(hour["to"]), "--type", "cpu"]
    export = [
        timed(lambda: store.query(*flags, "--format", "pprof", "--no-labels"))[0] for _ in range(REPEATS)
    ]
    endpoint = api("endpoints", **hour)["endpoints"][0]
    slow = {"endpoint": endpoint["name"], "slower_than": f"{endpoint['p90_ns']}ns", "base_slower_than": ""}
    return [
        row("The hour's CPU flame graph", "flame", HOUR_TARGET_MS, type="cpu"),
        row("The hour's wall flame graph", "flame", HOUR_TARGET_MS, type="wall"),
        Row("`query`: the hour's CPU as pprof, with `--no-labels`", export, HOUR_TARGET_MS),
        row("The hour's wall heat map", "heat", type="wall"),
        row("The hour's endpoints", "endpoints"),
        row("The hour's slowest traces", "traces"),
        row("The hour's heap and GC curves", "memory"),
        row("The hour's labels", "labels"),
        row(
            "An endpoint's slow against its typical requests",
            "diff",
            type="wall",
            **slow,
            base_faster_than=f"{endpoint['p50_ns']}ns",
        ),
    ]


def report(folder: Path, hours: int) -> bool:
    store = Store(folder / f"{hours}h.db")
    ledger = fill(store, hours)
    chunks, rows, spans, cpu_ns = (
        sum(hour[key] for hour in ledger) for key in ("chunks", "rows", "spans", "store_cpu_ns")
    )
    gzipped = chunks * len(gzip.compress(Recording(RECORDING).data, compresslevel=9))
    print(f"\n{hours} h of 20 JVMs: {chunks:,} chunks, {rows:,} rows of samples, {spans:,} spans")
    print(f"  Storing took {cpu_ns / chunks / 1e6:.1f} ms of CPU for each chunk and its spans.")
    share = f"{store.size / gzipped:.2f} of the gzipped chunks' {gzipped / 1e6:,.0f} MB"
    print(f"  The store has {store.size / 1e6:,.0f} MB, or {share}.")

    exporters = store.exporters(retention={"max_age": 0, "max_size": 0})
    gate = Gateway(folder / "gateway", build_config(exporters=exporters, extensions={"viewer": {}}))
    try:
        api = Api(gate.url("viewer"))
        table = span_rows(api, store, hours) + hour_rows(api, store, ledger)
    finally:
        gate.close()
    print(f"  {'Milliseconds':52}  median   worst", *table, sep="\n", flush=True)
    # The targets are for one hour. A larger store is only reported.
    return store.size < gzipped and (hours > 1 or not any(row.is_short for row in table))


if __name__ == "__main__":
    where = Path(sys.argv[1]).resolve()
    where.mkdir(parents=True, exist_ok=True)
    met = [report(where, int(hours)) for hours in sys.argv[2:] or ["1", "10"]]
    sys.exit(0 if all(met) else 1)
