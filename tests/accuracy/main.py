"""Prints shown over true for each amount, engine and JDK. Exits with 1 if one is off with no word of it."""

import argparse
import shutil
import sys
from pathlib import Path

from accuracy.trial import Reading, Trial, compile_programs
from accuracy.workloads import ENGINES, JDKS, WORKLOADS, Amount

Column = tuple[str, int]


def _cell(reading: Reading | None) -> str:
    if not reading:
        return ""
    if reading.is_true:
        return f"{reading.worst:.2f}"
    if reading.is_honest_lower_bound:
        return f"≥ {reading.worst:.2f}"
    return f"{reading.worst:.2f} †" if reading.is_within_told_limit else f"**{reading.worst:.2f}**"


def _is_accounted_for(reading: Reading) -> bool:
    return reading.is_true or reading.is_honest_lower_bound or reading.is_within_told_limit


def _print_table(rows: dict[Amount, dict[Column, Reading]], columns: list[Column]) -> None:
    print("| Type | Work | " + " | ".join(f"{engine}, JDK {jdk}" for engine, jdk in columns) + " |")
    print("| --- " * (2 + len(columns)) + "|")
    types = list(dict.fromkeys(amount.type for amount in rows))
    for amount in sorted(rows, key=lambda amount: types.index(amount.type)):
        cells = " | ".join(_cell(rows[amount].get(column)) for column in columns)
        print(f"| `{amount.type}` | {amount.label} | {cells} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--jdks", nargs="+", type=int, default=JDKS)
    options = parser.parse_args()
    folder = options.folder.absolute()
    shutil.rmtree(folder, ignore_errors=True)
    classes = compile_programs(folder / "classes", "service" in options.workloads)
    columns = [(engine, jdk) for engine in options.engines for jdk in options.jdks]
    rows: dict[Amount, dict[Column, Reading]] = {}
    for workload in (WORKLOADS[name] for name in options.workloads):
        for engine, jdk in columns:
            if engine not in workload.engines or jdk < workload.least_jdk:
                continue
            trial = Trial(folder / f"{workload.name}-{engine}-{jdk}", classes, workload, engine, jdk)
            for amount in workload.amounts_of(engine):
                reading = rows.setdefault(amount, {})[engine, jdk] = trial.read(amount)
                places = ", ".join(f"{place} {ratio:.2f}" for place, ratio in reading.ratios.items())
                print(f"{engine} {jdk}: {amount.type} of {amount.method}: {places}", file=sys.stderr)
    _print_table(rows, columns)
    readings = [reading for row in rows.values() for reading in row.values()]
    return 0 if readings and all(map(_is_accounted_for, readings)) else 1


if __name__ == "__main__":
    sys.exit(main())
