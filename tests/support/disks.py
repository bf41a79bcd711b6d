"""A disk that can fill up."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def small_disk(folder: Path) -> Iterator[list[str]]:
    """A real file system of 20 MiB on the folder. Gives a command that runs another where it is mounted."""
    folder.mkdir()
    as_root = [] if os.getuid() == 0 else ["--map-root-user"]
    script = 'mount -t tmpfs -o size=20m,mode=700 small "$0" && echo mounted && read -r _'
    command = ["unshare", "--mount", *as_root, "sh", "-c", script, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout and holder.stdout.readline(), "mounting needs root or user namespaces"
        user = ["--user", "--preserve-credentials"] if as_root else []
        yield ["nsenter", f"--target={holder.pid}", "--mount", "--root", *user]
