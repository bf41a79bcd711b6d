"""Runs a command as a locked-down pod would: agent_pod.py FILES rw|noexec|ro COMMAND...

The command gets a mount namespace of its own with a read-only root, a fresh /tmp mounted as given, and
a copy of the folder FILES to work in. It is not root, and perf_event_open fails.
"""

import ctypes
import os
import platform
import shutil
import struct
import sys
from pathlib import Path

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_RDONLY, MS_NOEXEC, MS_REMOUNT, MS_BIND, MS_REC, MS_PRIVATE = 1, 8, 32, 4096, 16384, 1 << 18
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 22, 38
NOBODY = 65534

libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: object) -> None:
    if getattr(libc, name)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{name}{arguments}: a pod needs root or user namespaces")


def enter_namespace() -> None:
    user, group = os.getuid(), os.getgid()
    call("unshare", CLONE_NEWNS | (CLONE_NEWUSER if user else 0))
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    call("mount", None, b"/", None, MS_REC | MS_PRIVATE, None)


def deny_perf_event_open() -> None:
    number = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    load_number, jump_if_equal, give, eperm, allow = 0x20, 0x15, 0x06, 0x50001, 0x7FFF0000
    steps = [(load_number, 0, 0, 0), (jump_if_equal, 0, 1, number), (give, 0, 0, eperm), (give, 0, 0, allow)]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("prctl", PR_SET_SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0)


def main() -> None:
    files, temp_options, *command = sys.argv[1:]
    enter_namespace()
    call("mount", b"tmpfs", b"/mnt", b"tmpfs", 0, None)
    shutil.copytree(files, "/mnt/app")
    temp_flags = {"rw": 0, "noexec": MS_NOEXEC, "ro": MS_RDONLY}[temp_options]
    call("mount", b"tmpfs", b"/tmp", b"tmpfs", temp_flags, b"mode=1777")
    call("mount", b"tmpfs", b"/dev/shm", b"tmpfs", MS_NOEXEC, b"mode=1777")
    call("mount", None, b"/", None, MS_REMOUNT | MS_BIND | MS_RDONLY, None)
    os.chdir("/mnt/app")
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    deny_perf_event_open()
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
