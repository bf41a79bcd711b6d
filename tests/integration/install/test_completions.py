"""The installed completions, in the real shells."""

import os
import pty
import re
import select
import subprocess

import pytest

from support.waiting import DEADLINE_S

pytestmark = pytest.mark.xdist_group("build-folder")

SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source {prefix}/share/bash-completion/completions/profgate"),
    "zsh": (
        ["zsh", "-f", "-i"],
        "fpath+={prefix}/share/zsh/site-functions; autoload compinit; compinit -D -u",
    ),
}
CASES = {
    "conv": "convert",
    "--vers": "--version",
    "--config reco": "--config recording.jfr",
    "convert reco": "convert recording.jfr",
    "convert recording.jfr --slower": "convert recording.jfr --slower-than",
    "convert --format pp": "convert --format pprof",
    "convert -t wa": "convert -t wall",
    "inspect --j": "inspect --json",
    "queue rep": "queue replay",
    "validate --config reco": "validate --config recording.jfr",
    "attach --set reco": "attach --set reco",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "recording.jfr").touch()
    return tmp_path


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes_commands_flags_values_and_files(prefix, folder, cleanup, shell):
    command, load = SHELLS[shell]
    keyboard, terminal = pty.openpty()
    cleanup.callback(os.close, keyboard)
    env = {"PATH": os.environ["PATH"], "TERM": "dumb", "HOME": str(folder)}
    process = subprocess.Popen(
        ["setsid", "--ctty", *command], stdin=terminal, stdout=terminal, stderr=terminal, cwd=folder, env=env
    )
    os.close(terminal)
    cleanup.callback(process.wait)
    cleanup.callback(process.kill)

    def arguments_after(keys):
        os.write(keyboard, keys.encode() + b"\n")
        screen = ""
        while not (ran := re.search(r"RAN<(.*)>", screen)):
            assert select.select([keyboard], [], [], DEADLINE_S)[0], screen
            screen += os.read(keyboard, 4096).decode(errors="replace")
        return ran[1]

    arguments_after(load.format(prefix=prefix) + '; profgate() { echo RAN"<$*>"; }; profgate')

    assert {typed: arguments_after(f"profgate {typed}\t") for typed in CASES} == CASES


def test_fish_completes_the_same(prefix, folder):
    def completed(typed):
        script = (
            f"source {prefix}/share/fish/vendor_completions.d/profgate.fish; complete -C 'profgate {typed}'"
        )
        env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "HOME": str(folder)}
        offers = subprocess.check_output(
            ["fish", "--no-config", "-c", script], cwd=folder, env=env, text=True
        )
        *before, last = typed.split()
        return " ".join([*before, offers.split()[0] if offers else last])

    assert {typed: completed(typed) for typed in CASES} == CASES
