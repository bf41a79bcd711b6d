"""A week of 20 JVMs in a store of the default size, and the time of its answers. See docs/benchmarks.md.

Usage: week_bench.py FOLDER [HOURS]. The last HOURS, one by default, are generated. The first is repeated
to fill the week. A store that an earlier run left in the folder is used again.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from store_bench import HOUR_S, RECORDING, REPEATS, Row, fetch

from support import paths
from support.gateway import Gateway, build_config
from support.store import Store
from support.viewer import Api

START_S = 1_699_999_200  # A whole hour.
WEEK_HOURS, MAX_SIZE = 168, 2 << 30
TARGET_MS = 797  # An hour's CPU flame graph, with no roll-ups.


def fill(store: Store, hours: int) -> int:
    """Gives the CPU time in the first generated hour's samples."""
    ledger = store.path.with_suffix(".json")
    if not ledger.exists():
        command = [paths.ROOT / "build/store_fill_bench", RECORDING, store.path]
        totals = [
            subprocess.check_output([*command, str(START_S + hour * HOUR_S), str(MAX_SIZE)])
            for hour in range(hours)
        ]
        subprocess.run(
            [paths.ROOT / "build/store_repeat_bench", store.path, str(WEEK_HOURS - hours)], check=True
        )
        ledger.write_bytes(totals[0])
    return int(json.loads(ledger.read_text())["cpu"])


def time_answers(api: Api, hours: int, hour_cpu_ns: int) -> list[Row]:
    end_s = START_S + hours * HOUR_S
    start_s, middle_s = end_s - WEEK_HOURS * HOUR_S, end_s - WEEK_HOURS // 2 * HOUR_S

    def row(name: str, route: str, **parameters: Any) -> Row:
        results = [fetch(api, route, service="shop", from_=start_s, **parameters) for _ in range(REPEATS)]
        answer = results[0][1].json()
        if route != "changes" and "type" not in parameters:
            assert abs(int(answer.get("total") or answer["sum"]) / hour_cpu_ns / WEEK_HOURS - 1) < 0.002
        return Row(name, [took_ms for took_ms, _ in results], TARGET_MS)

    return [
        row("The week's CPU flame graph", "flame"),
        row("The week's wall flame graph", "flame", type="wall"),
        row("`top` by method", "top"),
        row("`top` by endpoint", "top", by="endpoint"),
        row("`diff` of two versions", "changes", before="1", after="2"),
        row("`diff` of the week's halves", "changes", before=start_s, after=middle_s),
    ]


def main(folder: Path, hours: int) -> bool:
    store = Store(folder / "week.db")
    hour_cpu_ns = fill(store, hours)
    rolled, kept = (store.ask(f"SELECT sum(bytes) FROM {table}") for table in ("rollups", "kept_requests"))
    print(f"The store has {store.size / 1e6:,.0f} MB, with {rolled / 1e6:,.0f} MB of roll-ups", end=" ")
    print(f"and {kept / 1e6:,.0f} MB of kept requests.")
    exporters = store.exporters(retention={"max_age": 0})
    gate = Gateway(folder / "gateway", build_config(exporters=exporters, extensions={"viewer": {}}))
    try:
        table = time_answers(Api(gate.url("viewer")), hours, hour_cpu_ns)
    finally:
        gate.close()
    print(f"  {'Milliseconds':52}  median   worst", *table, sep="\n")
    return store.size <= MAX_SIZE and not any(row.is_short for row in table)


if __name__ == "__main__":
    where = Path(sys.argv[1]).resolve()
    where.mkdir(parents=True, exist_ok=True)
    sys.exit(0 if main(where, int(sys.argv[2]) if sys.argv[2:] else 1) else 1)
