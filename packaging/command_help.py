"""The program's `--help` texts, parsed. The man page, the completions and the tests all read these."""

import dataclasses
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

_FLAG = re.compile(r"(?<![\w-])(?:(-\w), )?(--?[a-z][a-z-]*)(?: ([A-Z][A-Z_=:]*))?")
_CHOICES = re.compile(r"(?:[a-z][a-z0-9-]*, ){2,}[a-z][a-z0-9-]*(?: or [a-z][a-z0-9-]*)?(?=[;,.]|$)")
_PATH_VALUES = {"FILE", "FOLDER", "PATH", "OUT"}


@dataclasses.dataclass
class Entry:
    """An indented line of a list, with those that continue it."""

    term: str
    text: str


@dataclasses.dataclass
class Option:
    names: list[str]
    value: str  # Its name, such as "FILE". Empty for a switch.
    text: str

    @property
    def takes_path(self) -> bool:
        return self.value in _PATH_VALUES

    @property
    def choices(self) -> list[str]:
        """The words with which its text begins, as in "pprof, otlp or html"."""
        listed = _CHOICES.match(self.text) if self.value else None
        return re.split(", | or ", listed[0]) if listed else []


@dataclasses.dataclass
class Command:
    name: str  # Empty for the program itself.
    summary: str
    usages: list[str]
    body: list[str | Entry]  # Paragraphs and entries.

    @property
    def entries(self) -> list[Entry]:
        return [part for part in self.body if isinstance(part, Entry)]

    @property
    def options(self) -> list[Option]:
        """Those of its lists, then any that only its usage shows."""
        found: list[Option] = []
        listed = [entry for entry in self.entries if entry.term.startswith("-")]
        shown = [Entry(usage.split("  ")[0], "") for usage in self.usages]
        for entry in [*listed, *shown, Entry("--help", "Prints the help")]:
            for short, name, value in _FLAG.findall(entry.term):
                if not any(name in option.names for option in found):
                    found.append(Option([short, name] if short else [name], value, entry.text))
        return found

    @property
    def actions(self) -> list[str]:
        """The words after the name, as in `profgate queue list|replay`."""
        matches = (re.match(rf"profgate {self.name} ([a-z|-]+) ", usage) for usage in self.usages)
        return [word for match in matches if match and match[1][0] != "-" for word in match[1].split("|")]

    @property
    def takes_files(self) -> bool:
        return any("FILE" in _FLAG.sub("", usage) for usage in self.usages)


def _body(lines: list[str]) -> Iterator[str | Entry]:
    for block in re.findall(r"^  \S.*\n(?:   .*\n)*|(?:^\S.*\n)+", "\n".join(lines) + "\n", re.MULTILINE):
        if block.startswith(" "):
            term, *text = re.split(r"\s{2,}", block.strip())
            yield Entry(term, " ".join(text))
        else:
            yield " ".join(block.split())


def _read(binary: Path, name: str, summary: str) -> Command:
    text = subprocess.check_output([binary, *name.split(), "--help"], text=True)
    usage = re.search(r"^Usage: (.*\n(?:       .*\n)*)", text, re.MULTILINE)
    if not usage:
        raise ValueError(f"`profgate {name} --help` has no line that starts with `Usage: `")
    usages = [re.sub(r"\n\s*", " ", line.strip()) for line in re.split(r"\n\s*(?=profgate\b)", usage[1])]
    return Command(name, summary, usages, list(_body(text[usage.end() :].splitlines())))


def read_commands(binary: Path) -> list[Command]:
    """The program itself, then each command that it lists."""
    program = _read(binary, "", "Runs the gateway")
    listed = (entry for entry in program.entries if re.fullmatch(r"[a-z][a-z-]*", entry.term))
    return [program, *(_read(binary, entry.term, entry.text) for entry in listed)]
