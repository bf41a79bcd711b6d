"""Follows "Add an exporter" in docs/contributing.md: builds its code into the program, and runs its test."""

import json
import subprocess

import pytest

from support import manual, paths

BUILD = paths.ROOT / "build"
REGISTRY = paths.ROOT / "gateway/app/registry.c"

pytestmark = pytest.mark.xdist_group("build-folder")


def build_with(sources, folder):
    """Uses the build's own commands. Its libraries come last, so these objects stand in for theirs."""
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    compile_ = next(each["command"] for each in commands if each["file"] == str(REGISTRY)).split(" -o ")[0]
    link = subprocess.check_output(["ninja", "-t", "commands", "-s", "profgate"], cwd=BUILD, text=True)
    for name, text in sources.items():
        (folder / f"{name}.c").write_text(text)
        subprocess.run(f"{compile_} -c {folder}/{name}.c -o {folder}/{name}.o", shell=True, check=True)
    objects = " ".join(f"{folder}/{name}.o" for name in sources)
    link = link.replace(" -o profgate ", f" {objects} -o {folder}/profgate ")
    subprocess.run(link, shell=True, cwd=BUILD, check=True)
    return folder / "profgate"


def test_the_worked_example_builds_and_passes_its_own_test(tmp_path, monkeypatch, gateway, chunk):
    blocks = [block for block in manual.blocks(paths.ROOT / "docs/contributing.md") if "totals" in block.text]
    exporter, line, test = (block.text for block in blocks if block.language in ("c", "python"))
    registry = REGISTRY.read_text().replace("    COMPONENT(", f"    {line}    COMPONENT(", 1)
    monkeypatch.setenv(
        "PROFGATE_BINARY", str(build_with({"totals": exporter, "registry": registry}, tmp_path))
    )

    names = {}
    exec(test, names)
    [example] = (function for name, function in names.items() if name.startswith("test_"))

    example(gateway, chunk)
