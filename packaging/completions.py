"""Completion scripts for bash, zsh and fish."""

import re
import shlex
import textwrap
from collections.abc import Iterator

from command_help import Command, Option


def _brief(text: str) -> str:
    return textwrap.shorten(re.split(r"[.;](?: |$)", text.lstrip(". "))[0], 70, placeholder="...")


def _bash_case(command: Command, first_words: list[str]) -> Iterator[str]:
    yield f"    {command.name or '*'})"
    yield "        case $previous in"
    for option in filter(lambda option: option.value, command.options):
        offer = "files=1" if option.takes_path else f"words='{' '.join(option.choices)}'"
        yield f"        {' | '.join(option.names)}) {offer} ;;"
    flags = " ".join(name for option in command.options for name in option.names)
    yield f"        *) flags='{flags}' files={int(command.takes_files)} ;;"
    yield "        esac"
    if first_words:
        yield f"        ((COMP_CWORD != {2 if command.name else 1})) || words='{' '.join(first_words)}'"
    yield "        ;;"


def bash(commands: list[Command]) -> str:
    program, *others = commands
    cases = [line for command in others for line in _bash_case(command, command.actions)]
    cases += _bash_case(program, [command.name for command in others])
    lines = [
        "_profgate() {",
        "    local current=$2 previous=$3 command='' words='' flags='' files=0",
        "    ((COMP_CWORD < 2)) || command=${COMP_WORDS[1]}",
        "    case $command in",
        *cases,
        "    esac",
        "    if [[ -n $flags && ($current == -* || (-z $words && $files == 0)) ]]; then",
        "        words=$flags",
        "    elif ((files)); then",
        "        compopt -o default",
        "    fi",
        '    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")',
        "}",
        "complete -F _profgate profgate",
    ]
    return "\n".join(lines) + "\n"


def _zsh_option(option: Option, name: str) -> str:
    spec = "*" + name + "[" + re.sub(r"[][:\\]", r"\\\g<0>", _brief(option.text)) + "]"
    action = "_files" if option.takes_path else f"({' '.join(option.choices)})" if option.choices else " "
    return f"{spec}:{option.value.replace(':', ' ')}:{action}" if option.value else spec


def _zsh_arguments(command: Command, *more: str) -> str:
    specs = [_zsh_option(option, name) for option in command.options for name in option.names]
    specs += [f"1:action:({' '.join(command.actions)})"] if command.actions else []
    specs += ["*:file:_files"] if command.takes_files else []
    return " \\\n        ".join(["_arguments", *map(shlex.quote, [*specs, *more])])


def zsh(commands: list[Command]) -> str:
    program, *others = commands
    lines = ["#compdef profgate", "local -a commands=("]
    lines += [f"    {shlex.quote(f'{command.name}:{command.summary}')}" for command in others]
    lines += [")", "if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then"]
    lines += ["    _describe command commands", "    return", "fi", "case $words[2] in"]
    for command in others:
        lines += [f"{command.name})", "    shift words && ((CURRENT--))", f"    {_zsh_arguments(command)} ;;"]
    lines += ["*)", f"    {_zsh_arguments(program)} ;;", "esac"]
    return "\n".join(lines) + "\n"


def _fish_lines(command: Command, condition: str) -> Iterator[list[str]]:
    head = ["complete", "-c", "profgate", "-n", condition]
    if command.takes_files:
        yield [*head, "-F"]
    if command.actions:
        yield [*head, "-a", " ".join(command.actions)]
    for option in command.options:
        names = [
            word for name in option.names for word in ("-l" if name[1] == "-" else "-s", name.lstrip("-"))
        ]
        value = ["-r", "-F"] if option.takes_path else ["-x", "-a", " ".join(option.choices)]
        yield [*head, *names, *(value if option.value else []), "-d", _brief(option.text)]


def fish(commands: list[Command]) -> str:
    program, *others = commands
    lines = [["complete", "-c", "profgate", "-f"]]
    lines += _fish_lines(program, f"not __fish_seen_subcommand_from {' '.join(c.name for c in others)}")
    for command in others:
        first = "test (count (commandline -opc)) = 1"
        lines.append(["complete", "-c", "profgate", "-n", first, "-a", command.name, "-d", command.summary])
        lines += _fish_lines(command, f"__fish_seen_subcommand_from {command.name}")
    return "".join(shlex.join(line) + "\n" for line in lines)
