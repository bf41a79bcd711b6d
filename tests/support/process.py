"""A child process with its output in a file."""

import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from signal import SIGTERM
from typing import TypeVar

from support.net import is_listening
from support.waiting import DEADLINE_S, wait_for

T = TypeVar("T")

# The user's own settings must not steer a child towards a real backend, proxy or state folder.
_FOREIGN = re.compile(
    r"(OTEL|PYROSCOPE|PROFGATE)_.*|JAVA_TOOL_OPTIONS|STATE_DIRECTORY|(https?|all)_proxy", re.IGNORECASE
)


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not _FOREIGN.fullmatch(name)}
    return {"UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1", **inherited, **(extra or {})}


def output(*command: str | Path, env: Mapping[str, str] | None = None) -> str:
    """Runs a command that must succeed, and returns all that it printed."""
    run = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment(env)
    )
    assert run.returncode == 0, run.stdout
    return run.stdout


class Process:
    def __init__(
        self, name: str, command: Sequence[str | Path], folder: Path, env: Mapping[str, str] | None = None
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.name = name
        self.folder = folder
        self.log_path = folder / f"{name}.log"
        # Each has a state folder of its own. Give this to a gateway or a command that is to share it.
        self.env = {"XDG_STATE_HOME": str(folder.absolute() / "state"), **(env or {})}
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment(self.env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,  # Ctrl-C reaches the parent alone, which stops its children in order.
            )
        self.pid = self.process.pid

    @property
    def log(self) -> str:
        """All of stdout and stderr so far."""
        return self.log_path.read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    @property
    def rss_bytes(self) -> int:
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    @property
    def peak_rss_bytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def wait_for(self, probe: Callable[[], T | None], what: str, timeout: float = DEADLINE_S) -> T:
        """As `waiting.wait_for`, but gives up as soon as this process has ended."""

        def while_running() -> T | None:
            running = self.running
            value = probe()
            if not value and not running:
                code = self.process.returncode
                raise ChildProcessError(f"{self.name} exited with {code} before {what}:\n{self.log[-4000:]}")
            return value

        return wait_for(while_running, lambda: f"{what}; {self.name} said:\n{self.log[-4000:]}", timeout)

    def wait_for_log(self, pattern: str, count: int = 1) -> str:
        """Waits until `count` lines match the regular expression, and returns the last of them."""
        return self.wait_for(lambda: self.log_lines(pattern)[count - 1 :], f"a log line {pattern!r}")[0]

    def log_lines(self, pattern: str) -> list[str]:
        return [line for line in self.log.splitlines() if re.search(pattern, line)]

    def wait_until_listening(self, *addresses: str, timeout: float = DEADLINE_S) -> None:
        self.wait_for(lambda: all(map(is_listening, addresses)), f"listening on {addresses}", timeout)

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def wait(self, timeout: float = DEADLINE_S) -> int:
        return self.process.wait(timeout)

    def stop(self, number: int = SIGTERM) -> int:
        """Asks the process to end, and returns its exit code."""
        self.signal(number)
        try:
            return self.wait()
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
