"""The table in gateway/query/selection.c feeds both commands, the viewer's API and the manual."""

import itertools
import re

from command_help import Entry, read_commands
from support import paths
from support.viewer import Api


def selection_in_help(name):
    [command] = (each for each in read_commands(paths.binary()) if each.name == name)
    after_title = command.body[command.body.index("Which samples") + 1 :]
    return list(itertools.takewhile(lambda part: isinstance(part, Entry), after_title))


def url_name(entry):
    return re.search(r"--(\S+)", entry.term)[1].replace("-", "_")


def test_both_commands_have_the_same_flags():
    assert selection_in_help("convert") == selection_in_help("query") != []


def test_the_manual_has_the_table_of_the_help():
    rows = [
        f"| `{entry.term}` | `{url_name(entry)}` | {entry.text} |" for entry in selection_in_help("query")
    ]
    table = "\n".join(["| Flag | URL parameter | Keeps the samples |", "| --- | --- | --- |", *rows])

    assert f"\n\n{table}\n\n" in (paths.ROOT / "docs/convert.md").read_text(), f"put this there:\n{table}"


def test_the_viewer_takes_each_flag_as_a_parameter(gateway):
    gate = gateway(exporters={"store": {"path": "store.db"}}, extensions={"viewer": {}})

    assert Api(gate.url("viewer"))("flame", **{url_name(entry): "" for entry in selection_in_help("query")})
