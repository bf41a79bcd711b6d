"""A network with only loopback, where programs have their default ports and reach nothing else."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from support.process import Process, environment
from support.waiting import DEADLINE_S


class PrivateNetwork(Process):
    def __init__(self, folder: Path) -> None:
        is_root = os.geteuid() == 0
        unshare = ["unshare", "--net", *([] if is_root else ["--map-root-user"])]
        hold = "PATH=$PATH:/usr/sbin; ip link set lo up && echo up && exec sleep infinity"
        super().__init__("network", [*unshare, "sh", "-c", hold], folder)
        as_user = [] if is_root else ["--user", "--preserve-credentials"]
        self.enter = ["nsenter", f"--target={self.pid}", "--net", *as_user]

    def wait_until_ready(self) -> None:
        self.wait_for_log("^up$")

    def run(self, command: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.enter, *command], capture_output=True, text=True, env=environment(), timeout=DEADLINE_S
        )

    def curl(self, *arguments: str | Path) -> str:
        run = self.run(["curl", "-sS", "--fail-with-body", *arguments])
        assert run.returncode == 0, (arguments, run.stderr, run.stdout)
        return run.stdout
