"""Fills in profgate.1.in."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from command_help import Command, Entry


def _roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-")
    text = re.sub(r"`([^`]+)`", r"\\fB\1\\fR", text)
    lines = textwrap.wrap(text, 76, break_long_words=False, break_on_hyphens=False)
    return "\n".join(rf"\&{line}" if line[0] in ".'" else line for line in lines)


def _term(text: str) -> str:
    """Flags in bold and their values in italics, on one line."""
    text = re.sub(r"\b[A-Z][A-Z_]*\b", r"\\fI\g<0>\\fR", text)
    text = re.sub(r"(?<![\w\\-])(-{1,2}[a-z]|[a-z])[a-z-]*", r"\\fB\g<0>\\fR", text)
    return text.replace("-", r"\-")


def _usages(command: Command) -> str:
    return "\n.br\n".join(_term(usage.split("  ")[0]) for usage in command.usages)


def _body(parts: Iterable[str | Entry]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, Entry):
            yield f".TP\n{_term(part.term)}\n{_roff(part.text)}".rstrip()
        else:
            yield f".PP\n{_roff(part)}"


def _section(command: Command) -> str:
    head = f".SS {_roff(command.name)}\n{_roff(command.summary)}.\n.PP\n{_usages(command)}"
    return "\n".join([head, *_body(command.body)])


def man_page(commands: list[Command], version: str) -> str:
    program, *others = commands
    parts = {
        "VERSION": version,
        "SYNOPSIS": _usages(program),
        "OPTIONS": "\n".join(_body(entry for entry in program.entries if entry.term.startswith("-"))),
        "COMMANDS": "\n".join(map(_section, others)),
    }
    template = Path(__file__).with_name("profgate.1.in").read_text()
    return re.sub(r"@(\w+)@", lambda name: parts.get(name[1], name[0]), template)
