"""Prints how often the causes of planted faults are right. Exits with 1 if a target is missed."""

import argparse
import shutil
import sys
from pathlib import Path

from support import planted_faults

SETUPS = {"platform-17": (17, False), "virtual-21": (21, True), "virtual-25": (25, True)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--setups", nargs="+", choices=SETUPS, default=list(SETUPS))
    parser.add_argument("--rounds", nargs="+", choices=planted_faults.VIRTUAL_ROUNDS)
    parser.add_argument("--seconds", type=int, default=5, help="of each round")
    options = parser.parse_args()
    folder = options.folder.absolute()
    shutil.rmtree(folder, ignore_errors=True)
    classes = planted_faults.compile_service(folder / "classes")
    shortfalls = []
    for name in options.setups:
        jdk, virtual = SETUPS[name]
        rounds = options.rounds or (planted_faults.VIRTUAL_ROUNDS if virtual else planted_faults.ROUNDS)
        score = planted_faults.run(
            folder / name, classes, jdk=jdk, virtual=virtual, rounds=rounds, seconds=options.seconds
        )
        print(f"{name}\n\n{score}\n", flush=True)
        print(*score.mistakes, sep="\n", file=sys.stderr)
        shortfalls += [f"{name} misses that {target}" for target in score.shortfalls()]
    print(*shortfalls, sep="\n")
    return 1 if shortfalls else 0


if __name__ == "__main__":
    sys.exit(main())
