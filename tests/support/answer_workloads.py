"""Runs the programs of tests/workloads/answers under the agent, which writes to a folder."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from support import paths


def compile_into(folder: Path) -> Path:
    sources = (paths.ROOT / "tests/workloads/answers").rglob("*.java")
    subprocess.run(["javac", "-d", folder / "classes", *sources], check=True)
    return folder / "classes"


def record(classes: Path, folder: Path, command: Sequence[str], options: Sequence[str] = ()) -> Path:
    """`command` is a class and its arguments. A run whose log lies beside `folder` is not repeated."""
    log = folder.with_suffix(".log")
    if not log.exists():
        agent = [f"-javaagent:{paths.agent_jar()}", f"-Dprofgate.endpoint=file:{folder}"]
        program = ["-cp", str(classes), f"com.example.answers.{command[0]}", *command[1:]]
        log.write_bytes(
            subprocess.check_output(["java", *agent, *options, *program], stderr=subprocess.STDOUT)
        )
    return folder
