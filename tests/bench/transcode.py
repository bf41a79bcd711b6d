"""CPU time from JFR bytes to encoded profiles: profgate beside its peers, and zlib inflating the bytes.

Each contestant is one warm process. They take turns, in slices of about the same length.
"""

import argparse
import dataclasses
import json
import re
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import lz4.frame

from support import paths, recordings

BUILD = paths.ROOT / "build"
SMALLEST_BYTES = 100_000
OURS = ("pprof", "otlp")
PEERS = ("pyroscope", "converter", "jdk")


@dataclasses.dataclass
class Contestant:
    process: "subprocess.Popen[str]"
    task: str
    # Java gives its process's CPU time in steps of 10 ms, and needs longer to warm up.
    slowness: int = 1

    def ask(self, task: str, rounds: int, path: Path) -> Any:
        assert self.process.stdin and self.process.stdout
        print(task, rounds, path, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def rounds_for(self, path: Path, slice_ns: float) -> int:
        """Warms up on the way."""
        rounds = 1
        while (spent := rounds * self.ask(self.task, rounds, path)) < slice_ns * self.slowness:
            rounds *= 2
        return max(1, round(rounds * slice_ns * self.slowness / spent))

    def peak_bytes(self) -> int:
        found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
        return int(found[1]) * 1024 if found else 0


def start_contestants() -> dict[str, Contestant]:
    def start(*command: str | Path) -> "subprocess.Popen[str]":
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    java = (
        "java",
        "-XX:+UseSerialGC",
        "-cp",
        f"{paths.jar('jfr-converter')}:{BUILD / 'bench'}",
        "JavaReaders",
    )
    return {
        **{task: Contestant(start(BUILD / "transcode_bench"), task) for task in ("zlib", *OURS)},
        "pyroscope": Contestant(start(BUILD / "bench/jfr-parser"), "pprof", 2),
        "converter": Contestant(start(*java, "pprof"), "pprof", 4),
        "jdk": Contestant(start(*java, "read"), "read", 4),
    }


def unpacked(folder: Path, parts: list[str]) -> list[Path]:
    public = sorted(
        (paths.SHARED / "recordings/public").glob("*.jfr*"), key=lambda path: ("kafka" not in path.name, path)
    )
    own = sorted(Path(__file__).parent.glob("recordings/*.jfr.gz"))
    own += [recordings.recording(name).path for name in recordings.intact_names()]
    found = []
    for path in public + own:
        data = recordings.Recording(path).data
        if data.startswith(b"\x04\x22\x4d\x18"):
            with lz4.frame.open(path) as frames:
                data = frames.read()
        if len(data) >= SMALLEST_BYTES and (not parts or any(part in path.name for part in parts)):
            found.append(folder / path.name.partition(".jfr")[0])
            found[-1].write_bytes(data)
    return found


def disagreement(ours: dict[str, int], theirs: Any) -> str:
    if isinstance(theirs, str):
        return f"fails: {theirs[:100]}"
    if not any(theirs.values()):
        return "fails: finds no samples"
    ours = ours | {"time": ours["cpu"] + ours["wall"]}
    return ", ".join(
        f"{theirs[kind]} {kind} samples, not {ours[kind]}"
        for kind in ours
        if theirs.get(kind, ours[kind]) != ours[kind]
    )


def measure(contestants: dict[str, Contestant], path: Path, turns: int, slice_ns: float) -> dict[str, Any]:
    ours = contestants["pprof"].ask("totals", 1, path)
    notes = {name: disagreement(ours, contestants[name].ask("totals", 1, path)) for name in PEERS}
    running = {
        name: each for name, each in contestants.items() if not notes.get(name, "").startswith("fails")
    }
    rounds = {name: each.rounds_for(path, slice_ns) for name, each in running.items()}
    times: dict[str, list[float]] = {name: [] for name in running}
    for _ in range(turns):
        for name, each in running.items():
            times[name].append(each.ask(each.task, rounds[name], path) / 1e6)
    cpu_ms = {
        name: {"median": statistics.median(each), "least": min(each), "most": max(each)}
        for name, each in times.items()
    }
    return {
        "recording": path.name,
        "bytes": path.stat().st_size,
        "cpu_ms": cpu_ms,
        "notes": {name: note for name, note in notes.items() if note},
    }


def row(result: dict[str, Any]) -> str:
    def cell(name: str) -> str:
        if not (each := result["cpu_ms"].get(name)):
            return "fails"
        spread = (each["most"] - each["least"]) / 2 / each["median"]
        return f"{each['median']:.3g} ±{spread:.0%}{'*' if name in result['notes'] else ''}"

    median = {name: each["median"] for name, each in result["cpu_ms"].items()}
    slower = max(median[name] for name in OURS)
    fastest_peer = min((median[name] for name in PEERS if name in median), default=0)
    ratios = [slower / median["zlib"], median.get("pyroscope", 0) / slower, fastest_peer / slower]
    cells = [
        result["recording"],
        *map(cell, (*OURS, "zlib", *PEERS)),
        *(f"{ratio:.2f}" if ratio else "" for ratio in ratios),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--slice-ms", type=float, default=50)
    parser.add_argument("--json", type=Path, default=BUILD / "bench/transcode.json")
    parser.add_argument("only", nargs="*", help="parts of the recordings' names")
    arguments = parser.parse_args()
    contestants, results = start_contestants(), []
    print("CPU milliseconds: the median, and half the range. The ratios use the slower of our two formats.\n")
    print("| Recording | to pprof | to OTLP | zlib | Pyroscope | converter | JDK | ", end="")
    print("ours / zlib | Pyroscope / ours | best peer / ours |")
    print("| --- " * 10 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for path in unpacked(Path(folder), arguments.only):
            if not any(contestants["pprof"].ask("totals", 1, path).values()):
                continue
            if not results:
                measure(
                    contestants, path, 2 * arguments.turns, arguments.slice_ms * 1e6
                )  # For the compilers.
            results.append(measure(contestants, path, arguments.turns, arguments.slice_ms * 1e6))
            print(row(results[-1]), flush=True)
    peaks = {name: each.peak_bytes() for name, each in contestants.items() if name != "zlib"}
    print(
        "\nPeak memory over all recordings: "
        + ", ".join(f"{name} {size >> 20} MiB" for name, size in peaks.items())
    )
    print("\n* A peer's totals differ from ours:")
    for result in results:
        for name, note in result["notes"].items():
            print(f"  {result['recording']}: {name}: {note}")
    arguments.json.write_text(json.dumps({"recordings": results, "peak_bytes": peaks}, indent=1))
    for each in contestants.values():
        each.process.communicate()


if __name__ == "__main__":
    main()
