"""The pages of the manual, and the code that they show."""

import dataclasses
import re
import textwrap
from pathlib import Path

from support.paths import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])

_FENCED = re.compile(r"(?:<!-- ([^>]*) -->\s*)?^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
_INDENTED = re.compile(r"(?:<!-- ([^>]*) -->)?\n\n((?:    (?:build/)?(?:profgate|make)\b.*\n(?:    .*\n)*))")


@dataclasses.dataclass
class Block:
    language: str
    text: str
    line: int
    note: str  # The comment before it, such as "not run: it needs a cluster".

    def commands(self) -> list[str]:
        """Its shell commands, each on one line and without its comment."""
        lines = re.sub(r"\\\n\s*", "", self.text).splitlines()
        if self.language == "console":
            lines = [line[2:] for line in lines if line.startswith("$ ")]
        elif self.language not in ("sh", "bash", "shell"):
            return []
        return list(filter(None, (re.sub(r"(^|\s)#.*", "", line).strip() for line in lines)))


def blocks(page: Path) -> list[Block]:
    text = page.read_text()
    found = [(match, match[2], 3) for match in _FENCED.finditer(text)]
    found += [(match, "sh", 2) for match in _INDENTED.finditer(text)]
    return [
        Block(language, textwrap.dedent(match[body]), text.count("\n", 0, match.start(body)), match[1] or "")
        for match, language, body in sorted(found, key=lambda each: each[0].start())
    ]


def prose(page: Path) -> str:
    return _FENCED.sub("", page.read_text())
