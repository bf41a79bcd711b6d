"""Writes the man page and the shell completions, from the program's own help.

Usage: write_manuals.py PROGRAM FOLDER
"""

import subprocess
import sys
from pathlib import Path

import completions
from command_help import read_commands
from man_page import man_page


def main(binary: Path, folder: Path) -> None:
    commands = read_commands(binary)
    version = subprocess.check_output([binary, "--version"], text=True).split()[1]
    (folder / "profgate.1.in").write_text(man_page(commands, version))
    (folder / "profgate.bash").write_text(completions.bash(commands))
    (folder / "profgate.zsh").write_text(completions.zsh(commands))
    (folder / "profgate.fish").write_text(completions.fish(commands))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
