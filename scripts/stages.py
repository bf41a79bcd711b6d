"""Runs make targets one after another, times them, and ends with one line of totals.

Usage: stages.py RESULTS_FOLDER [TARGET...]

With no target, it gives the totals of all the stages that have run.

A stage's tests are the cases of the JUnit files that it leaves in RESULTS_FOLDER/TARGET. A stage that
leaves none counts as one test. A skipped test counts as failed.
"""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree


def count_cases(folder: Path) -> tuple[int, int]:
    cases = [case for file in folder.rglob("*.xml") for case in ElementTree.parse(file).iter("testcase")]
    failed = sum(any(child.tag in ("failure", "error", "skipped") for child in case) for case in cases)
    return len(cases) - failed, failed


def run_stage(target: str, folder: Path) -> tuple[int, int]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    print(f"\n== {target}", flush=True)
    succeeded = subprocess.run(["make", "--no-print-directory", target], close_fds=False).returncode == 0
    passed, failed = count_cases(folder)
    if not succeeded:
        return passed, max(failed, 1)
    return (passed, failed) if passed or failed else (1, 0)


def main() -> int:
    results, *targets = sys.argv[1:]
    for target in targets:
        started = time.monotonic()
        passed, failed = run_stage(target, Path(results) / target)
        row = target, time.monotonic() - started, passed, failed
        Path(results, target, "stage.json").write_text(json.dumps(row))
    files = [Path(results, target, "stage.json") for target in targets] or Path(results).glob("*/stage.json")
    rows = [json.loads(file.read_text()) for file in sorted(files, key=lambda file: file.stat().st_mtime)]
    print()
    for target, seconds, passed, failed in rows:
        print(f"{'FAILED' if failed else 'ok':6} {target:22} {seconds:5.0f} s  {passed}/{passed + failed}")
    all_failed = sum(row[3] for row in rows)
    print(f"{sum(row[2] for row in rows)} passed, {all_failed} failed")
    return 1 if all_failed or not rows else 0


if __name__ == "__main__":
    sys.exit(main())
