"""Runs the steps of docker/Dockerfile in Debian roots, with no container engine.

It knows only the instructions that the file uses, and refuses any other. A debootstrap root stands in for
debian:12-slim, and a stage that starts from another goes on in that one's root.
"""

import dataclasses
import json
import posixpath
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from support.debian_root import DebianRoot
from support.paths import ROOT

BASE_IMAGE = "debian:12-slim"


def instructions() -> dict[str, list[tuple[str, str]]]:
    """Each stage's instructions with their arguments, FROM first."""
    stages: dict[str, list[tuple[str, str]]] = {}
    text = re.sub(r"^#.*\n|\\\n", "", (ROOT / "docker/Dockerfile").read_text(), flags=re.MULTILINE)
    for line in filter(None, text.splitlines()):
        word, arguments = line.split(maxsplit=1)
        if word == "FROM":
            arguments, name = arguments.split(" AS ")
            steps = stages[name] = []
        steps.append((word, arguments))
    return stages


@dataclasses.dataclass
class Image:
    root: DebianRoot
    user: str = "0:0"
    workdir: str = "/"
    env: dict[str, str] = dataclasses.field(default_factory=dict)
    commands: dict[str, list[str]] = dataclasses.field(default_factory=dict)  # ENTRYPOINT, CMD, HEALTHCHECK

    def command(self, *words: str, env: Mapping[str, str] | None = None) -> list[str]:
        """As `docker exec`; with no words, as `docker run`."""
        words = words or (*self.commands.get("ENTRYPOINT", []), *self.commands["CMD"])
        return self.root.command(*words, user=self.user, cwd=self.workdir, env={**self.env, **(env or {})})

    def path(self, path: str) -> Path:
        return self.root / posixpath.join(self.workdir, path)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-aT", source, target], check=True)


class Builder:
    def __init__(self, context: Path, folder: Path) -> None:
        self.context, self.folder = context, folder
        self.images: dict[str, Image] = {}

    def build(self, stage: str) -> Image:
        if stage not in self.images:
            (_, base), *steps = instructions()[stage]
            if base == BASE_IMAGE:
                image = Image(DebianRoot(self.folder / f"image-{stage}"))
            else:
                image = dataclasses.replace(self.build(base))
            for word, arguments in steps:
                self._step(image, word, arguments)
            self.images[stage] = image
        return self.images[stage]

    def _step(self, image: Image, word: str, arguments: str) -> None:
        match word:
            case "RUN":
                self._run(image, arguments)
            case "COPY":
                self._copy(image, arguments.split())
            case "WORKDIR":
                image.workdir = arguments
                image.path(".").mkdir(parents=True, exist_ok=True)
            case "USER":
                image.user = arguments
            case "ENV":
                image.env = image.env | dict(pair.split("=", 1) for pair in arguments.split())
            case "ENTRYPOINT" | "CMD" | "HEALTHCHECK":
                image.commands = image.commands | {word: json.loads(arguments[arguments.index("[") :])}
            case _:
                assert word in ("LABEL", "EXPOSE", "VOLUME"), f"teach {__name__} the instruction {word}"

    def _run(self, image: Image, script: str) -> None:
        assert image.user == "0:0"
        mount = re.match(r"--mount=type=bind,from=(\S+),source=(\S+),target=(\S+)", script)
        if mount:
            _copy(self.build(mount[1]).root / mount[2], image.path(mount[3]))
        image.root.shell(script[mount.end() :] if mount else script, image.workdir, image.env)
        if mount:
            shutil.rmtree(image.path(mount[3]))

    def _copy(self, image: Image, words: list[str]) -> None:
        origin = self.context
        if words[0].startswith("--from="):
            origin = self.build(words.pop(0).removeprefix("--from=")).root.folder
        *sources, target = words
        for source in (origin / name.lstrip("/") for name in sources):
            _copy(source, image.path(target) / ("" if source.is_dir() else source.name))
