"""The links, make targets, commands and flags that the manual names all exist."""

import fnmatch
import functools
import re
import subprocess

import pytest

from command_help import read_commands
from support import manual, paths

pytestmark = [
    pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name),
    pytest.mark.xdist_group("references"),
]


def all_code(page):
    """Each command of a block, run or not, and each piece of code in the text."""
    in_blocks = [command for block in manual.blocks(page) for command in block.commands()]
    return in_blocks + [" ".join(code.split()) for code in re.findall(r"`([^`]+)`", manual.prose(page))]


def uses_of(program, page):
    pattern = rf"(?:^|sudo |&& |\| )(?:\w+=\S+ )*(?:build/)?{program} (?![|&>])(.*?)(?= [|&>]|$)"
    return [use.split() for code in all_code(page) for use in re.findall(pattern, code)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", manual.prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_somewhere(page):
    def is_broken(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", manual.prose(page))
    assert list(filter(is_broken, links)) == []


@functools.cache
def make_targets():
    database = subprocess.run(
        ["make", "-pqr", "FORCE"], cwd=paths.ROOT, capture_output=True, text=True
    ).stdout
    return [name.replace("%", "*") for name in re.findall(r"^([\w%/.-]+):(?!=)", database, re.MULTILINE)]


def test_each_make_target_exists(page):
    named = {
        word for use in uses_of("make", page) for word in use if re.fullmatch(r"[a-z][a-z0-9/.-]*", word)
    }
    assert {name for name in named if not any(fnmatch.fnmatch(name, t) for t in make_targets())} == set()


@functools.cache
def flags_by_command():
    commands = read_commands(paths.binary())
    return {each.name: {name for option in each.options for name in option.names} for each in commands}


def test_each_command_and_flag_exists(page):
    for words in uses_of("profgate", page):
        command = words[0] if words[0][0].islower() else ""
        assert command in flags_by_command(), words
        flags = {flag for word in words for flag in re.findall(r"^\[?(--?[a-z][a-z-]*)", word)}
        assert flags <= flags_by_command()[command], words
