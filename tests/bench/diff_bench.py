"""How often `profgate diff` raises a false alarm, and how often it names a planted growth of 20%.

Usage: diff_bench.py FOLDER [WORKLOAD]. Runs that an earlier call left in the folder are used again.
"""

import concurrent.futures
import itertools
import json
import re
import statistics
import sys
from pathlib import Path
from typing import Any

from support.answer_workloads import compile_into, record
from support.gateway import run_profgate

# Those that take about a fifth of the time.
METHODS = {
    "Billing": ["rate", "discount", "sign", "round"],
    "Checkout": ["price", "search", "render", "sign", "validate"],
}
SAME_RUNS, SECONDS = 7, "60"


def compare(before: Path, after: Path) -> tuple[bool, Any]:
    """Says whether the gate failed."""
    run = run_profgate("diff", before, after, "--fail-above", "10%", "--json")
    assert run.returncode in (0, 4), run.stderr.decode()
    return run.returncode == 4, json.loads(run.stdout)


def grew_most(before: Path, after: Path) -> str:
    """By the shares that the program measured of itself."""

    def shares(run: Path) -> dict[str, float]:
        lines = re.findall(r"^(\w+) (0\.\d+)$", run.with_suffix(".log").read_text(), re.MULTILINE)
        return {method: float(share) for method, share in lines}

    old, new = shares(before), shares(after)
    return max(old, key=lambda method: new[method] / old[method])


def main(folder: Path, workload: str) -> bool:
    classes = compile_into(folder)
    runs = {f"same-{number}": [workload, SECONDS] for number in range(SAME_RUNS)}
    runs |= {f"{method}-0": [workload, SECONDS, method, "20"] for method in METHODS[workload]}
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: record(classes, folder / name, runs[name]), runs))

    same = sorted(log.with_suffix("") for log in folder.glob("same-*.log"))
    pairs = [compare(*pair) for pair in itertools.combinations(same, 2)]
    alarms = sum(failed for failed, _ in pairs)
    print(f"{workload}: {alarms} of {len(pairs)} pairs of the same code failed the gate.")
    resolution = statistics.median(answer["resolution"] for _, answer in pairs)
    print(f"The smallest growth that fails it half the time is {resolution:.0%}.")

    print(
        f"{sum(bool(answer['findings']) for _, answer in pairs)} of those pairs had a finding or a suspect."
    )

    named = 0
    for method in METHODS[workload]:
        results = [compare(before, folder / f"{method}-0") for before in same]
        firsts = [answer["findings"][0] for _, answer in results if answer["findings"]]
        changes = [first["change"] for first in firsts if first["method"] == f"{workload}#{method}"]
        named += len(changes)
        print(
            f"  {method:9} was named first {len(changes)} of {len(same)} times,",
            f"and failed the gate {sum(failed for failed, _ in results)} times:",
            *(f"{change:+.0%}" for change in changes),
        )
    share = named / len(same) / len(METHODS[workload])
    print(f"The planted growth was named first in {share:.0%} of the comparisons.")
    clear = [grew_most(before, folder / f"{each}-0") == each for each in METHODS[workload] for before in same]
    print(f"By the program's own clock, it grew the most in {sum(clear)} of {len(clear)}.")
    return alarms <= len(pairs) / 20 and share >= 0.9


if __name__ == "__main__":
    where = Path(sys.argv[1]).resolve()
    where.mkdir(parents=True, exist_ok=True)
    sys.exit(0 if main(where, sys.argv[2] if sys.argv[2:] else "Billing") else 1)
