"""Small volumes that only one JVM sees. As a program, it takes FOLDER=OPTIONS... -- COMMAND..."""

import contextlib
import errno
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from support import agent_pod as pod
from support import paths

MNT_DETACH = 2


def launcher(mounts: Mapping[Path | str, str]) -> list[str]:
    """The start of a command that has a tmpfs, with these options, on each of these folders."""
    program = ["env", f"PYTHONPATH={paths.ROOT / 'tests'}", sys.executable, "-m", "support.agent_volumes"]
    return [*program, *(f"{folder}={options}" for folder, options in mounts.items()), "--"]


class Volume:
    """A folder as a running process sees it."""

    def __init__(self, pid: int, folder: Path) -> None:
        self.pid = pid
        self.folder = folder
        self.path = Path(f"/proc/{pid}/root{folder}")

    def fill(self) -> None:
        with open(self.path / "filler", "ab", buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(1 << 16))
            except OSError as error:
                assert error.errno == errno.ENOSPC

    def free(self) -> None:
        (self.path / "filler").unlink()

    def remove_all(self) -> None:
        for entry in self.path.iterdir():
            shutil.rmtree(entry, ignore_errors=True)

    def remove_files_in_folders(self) -> None:
        with contextlib.suppress(FileNotFoundError, IsADirectoryError):
            for file in self.path.glob("*/*"):
                file.unlink()

    def make_read_only(self) -> None:
        """Covers it, since a volume with open files cannot be mounted anew."""
        self._call("mount", b"tmpfs", bytes(self.folder), b"tmpfs", pod.MS_RDONLY, None)

    def make_writable(self) -> None:
        self._call("umount2", bytes(self.folder), MNT_DETACH)

    def _call(self, name: str, *arguments: object) -> None:
        """Makes a system call in the process's namespaces."""

        def enter_and_call() -> None:
            for kind in ["user", "mnt"] if os.getuid() else ["mnt"]:
                pod.call("setns", os.open(f"/proc/{self.pid}/ns/{kind}", os.O_RDONLY), 0)
            pod.call(name, *arguments)

        subprocess.run(["true"], preexec_fn=enter_and_call, check=True)


def main() -> None:
    end = sys.argv.index("--")
    pod.enter_namespace()
    flags = {"ro": pod.MS_RDONLY, "noexec": pod.MS_NOEXEC}
    for mount in sys.argv[1:end]:
        folder, _, text = mount.partition("=")
        options = text.split(",")
        sizes = ",".join(option for option in options if option.startswith("size="))
        bits = sum(flags.get(option, 0) for option in options)
        pod.call("mount", b"tmpfs", folder.encode(), b"tmpfs", bits, sizes.encode())
        if "full" in options:
            Volume(os.getpid(), Path(folder)).fill()
    os.execvp(sys.argv[end + 1], sys.argv[end + 1 :])


if __name__ == "__main__":
    main()
