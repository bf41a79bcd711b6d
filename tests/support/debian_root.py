"""Minimal Debian 12 roots. They need root."""

import dataclasses
import subprocess
from collections.abc import Mapping
from pathlib import Path

from support.paths import ROOT

_SCRIPT = ROOT / "scripts/debian-root"


@dataclasses.dataclass
class DebianRoot:
    folder: Path

    def __post_init__(self) -> None:
        subprocess.run([_SCRIPT, "new", self.folder], check=True)

    def __truediv__(self, path: str) -> Path:
        return self.folder / path.lstrip("/")

    def command(
        self, *words: str, user: str = "0:0", cwd: str = "/", env: Mapping[str, str] | None = None
    ) -> list[str]:
        """The command line that runs `words` in the root, as UID:GID."""
        uid, gid = user.split(":")
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        as_user = ["setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups"]
        return [str(_SCRIPT), "run", str(self.folder), *as_user, "env", "-C", cwd, *variables, *words]

    def shell(self, script: str, cwd: str = "/", env: Mapping[str, str] | None = None) -> str:
        run = subprocess.run(
            self.command("sh", "-ec", script, cwd=cwd, env=env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, f"{script}\n{run.stdout[-4000:]}\n{run.stderr[-4000:]}"
        return run.stdout

    def install(self, *packages: str) -> None:
        """With what they depend on, and nothing that they only recommend."""
        script = f"apt-get update && apt-get install -y --no-install-recommends {' '.join(packages)}"
        self.shell(script, env={"DEBIAN_FRONTEND": "noninteractive"})
