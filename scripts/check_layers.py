"""Fails when a file under gateway/ includes a layer that it may not know, or another component; when
modules include each other in a circle; and when a struct tag is defined twice."""

import collections
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A layer may include those on earlier lines. Layers on one line do not know each other.
LEVELS = [
    ["base"],
    ["model"],
    ["settings"],
    ["formats", "net", "sqlite", "viewer"],
    ["query"],
    ["kafka", "pipeline", "store"],
    ["answers"],
    ["receivers", "processors", "exporters", "extensions"],
    ["app"],
]
LEVEL_OF = {layer: level for level, layers in enumerate(LEVELS) for layer in layers}
COMPONENT_LEVEL = LEVEL_OF["receivers"]
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
COMPONENT = re.compile(r"^const struct component_type \w+ =", re.MULTILINE)
TAG = re.compile(r"^(?:struct|union|enum) (\w+) \{", re.MULTILINE)


def sources(gateway: Path) -> list[Path]:
    return sorted(file for file in gateway.rglob("*.[ch]") if "node_modules" not in file.parts)


def component_of(gateway: Path, file: Path) -> Path | None:
    """The folder or source file of the component that `file` is part of; None for shared code."""
    layer, name, *_ = file.relative_to(gateway).parts
    home = gateway / layer / name
    files = list(home.rglob("*.c")) if home.is_dir() else [home.with_suffix(".c")]
    defines_one = any(source.exists() and COMPONENT.search(source.read_text()) for source in files)
    return home.with_suffix("") if defines_one else None


def violations(gateway: Path) -> Iterator[str]:
    for file in sources(gateway):
        layer = file.relative_to(gateway).parts[0]
        if layer not in LEVEL_OF:
            yield f"{file}: {layer} is not a layer; add it to {Path(__file__).name}"
            continue
        for name in INCLUDE.findall(file.read_text()):
            included = next((p.resolve() for p in (file.parent / name, gateway / name) if p.is_file()), None)
            if included is None or not included.is_relative_to(gateway):
                continue
            other = included.relative_to(gateway).parts[0]
            if other != layer and LEVEL_OF.get(other, len(LEVELS)) >= LEVEL_OF[layer]:
                yield f"{file}: {layer} may not include {name}"
            elif other == layer and LEVEL_OF[layer] == COMPONENT_LEVEL:
                owner = component_of(gateway, included)
                if owner and owner != component_of(gateway, file):
                    yield f"{file}: {name} belongs to another component"


def circles(gateway: Path) -> Iterator[str]:
    """A module is a source file with its header."""
    uses: dict[str, set[str]] = collections.defaultdict(set)
    for file in sources(gateway):
        module = str(file.relative_to(gateway).with_suffix(""))
        uses[module] |= {name.removesuffix(".h") for name in INCLUDE.findall(file.read_text())} - {module}
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        yield "these modules include each other in a circle: " + ", ".join(reversed(error.args[1]))


def repeated_tags(gateway: Path) -> Iterator[str]:
    first: dict[str, Path] = {}
    for file in sources(gateway):
        for tag in TAG.findall(file.read_text()):
            if first.setdefault(tag, file) != file:
                yield f"{file}: the tag {tag} is also defined in {first[tag]}; rename one"


if __name__ == "__main__":
    root = Path(sys.argv[1]).resolve()
    found = [*violations(root), *circles(root), *repeated_tags(root)]
    sys.exit("\n".join(found) or 0)
