"""Draws profgate's CPU time beside its peers' as an SVG, from the JSON that `make bench` wrote."""

import argparse
import dataclasses
import json
import statistics
from html import escape
from pathlib import Path
from typing import Any

WIDTH, MARGIN, NAMES_WIDTH, LONGEST_BAR = 760, 20, 140, 500
HEAD, GROUP, BAR = 46, 78, 18
OURS, PEER, INK, FAINT = "#0b6bcb", "#a9b1ba", "#1f2328", "#59636e"


@dataclasses.dataclass
class Comparison:
    work: str
    unit: str
    ours: float
    peer_name: str
    peer: float


def transcoding(results: Any, work: str, names: list[str]) -> list[Comparison]:
    """The mean over those recordings, for the slower of our two formats."""
    times = [each["cpu_ms"] for each in results["recordings"] if each["recording"] in names]
    if not times:
        return []
    ours = statistics.mean(max(each["pprof"]["median"], each["otlp"]["median"]) for each in times)
    peer = statistics.mean(each["pyroscope"]["median"] for each in times)
    return [Comparison(work, "ms", ours, "Pyroscope's parser", peer)]


def whole_gateway(results: Any) -> list[Comparison]:
    found = []
    for result in results["results"]:
        peer, _, under = result["measure"].partition(" / ")
        if under == "profgate":
            name, cpu = next(iter(result["figures"].items()))
            work, unit = f"Whole gateway: {result['work'].lower()}", name.removeprefix("CPU ")
            found.append(Comparison(work, unit, cpu["profgate"]["median"], peer, cpu[peer]["median"]))
    return found


def text(x: float, y: float, words: str, style: str = f'fill="{INK}"') -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words, quote=False)}</text>'


def group(top: int, each: Comparison) -> list[str]:
    shapes = [text(MARGIN, top + 14, each.work, f'fill="{INK}" font-weight="bold"')]
    left, scale = MARGIN + NAMES_WIDTH, LONGEST_BAR / max(each.ours, each.peer)
    bars = [
        (each.peer_name, each.peer, PEER, ""),
        ("profgate", each.ours, OURS, f"; the peer takes {each.peer / each.ours:.1f} times as much"),
    ]
    for row, (name, value, colour, note) in enumerate(bars):
        y, length = top + 22 + row * (BAR + 3), value * scale
        shapes += [
            text(left - 8, y + 14, name, f'fill="{FAINT}" text-anchor="end"'),
            f'<rect x="{left}" y="{y}" width="{length:.1f}" height="{BAR}" fill="{colour}"/>',
            text(left + length + 6, y + 14, f"{value:.3g} {each.unit.split()[0]}{note}"),
        ]
    return shapes


def draw(comparisons: list[Comparison]) -> str:
    height = HEAD + GROUP * len(comparisons)
    title = "CPU time for a chunk or a span. Shorter is better; each pair has its own scale."
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"'
        ' font-family="sans-serif" font-size="13" role="img">',
        f"<title>{title}</title>",
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        text(MARGIN, 26, title, f'fill="{FAINT}"'),
        *(shape for at, each in enumerate(comparisons) for shape in group(HEAD + at * GROUP, each)),
        "</svg>",
    ]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds transcode.json and gateway.json")
    parser.add_argument("svg", type=Path)
    arguments = parser.parse_args()
    transcode, gateway = (
        json.loads((arguments.folder / f"{name}.json").read_text()) for name in ("transcode", "gateway")
    )
    comparisons = [
        *transcoding(transcode, "Transcoding: a Kafka broker's chunk", [f"kafka-{n}" for n in range(4)]),
        *transcoding(transcode, "Transcoding: our agent's chunk", ["agent-spring"]),
        *whole_gateway(gateway),
    ]
    arguments.svg.write_text(draw(comparisons))


if __name__ == "__main__":
    main()
