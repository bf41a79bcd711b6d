"""The gateway, compiled for arm64 and run under QEMU. `make test-arm64` runs these."""

import json
import re
import shlex
import subprocess
import zipfile

import pytest

from support import agent_capture, paths, recordings
from support.debian_root import DebianRoot

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

TOOLS = "gcc-aarch64-linux-gnu libc6-dev-arm64-cross pkgconf:arm64 qemu-user"
BUILD_TOOLS = "ca-certificates cmake ninja-build node-llhttp nodejs npm protobuf-c-compiler"


@pytest.fixture(scope="module")
def arm64_program(roots):
    root = DebianRoot(roots / "arm64")
    build_lines = re.findall(r"^build: .*", (paths.ROOT / "scripts/packages.txt").read_text(), re.MULTILINE)
    libraries = [f"{name}:arm64" for name in re.findall(r"\S+-dev\b", " ".join(build_lines))]
    root.shell("dpkg --add-architecture arm64 && rm -rf /checkout")
    root.install(TOOLS, BUILD_TOOLS, *libraries)
    subprocess.run(["git", "clone", "-q", "--no-hardlinks", paths.ROOT, root / "checkout"], check=True)
    root.shell(
        "cmake -S /checkout -B /build -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64"
        " && cmake --build /build -j $(nproc) --target profgate",
        env={"CC": "aarch64-linux-gnu-gcc", "PKG_CONFIG": "aarch64-linux-gnu-pkg-config"},
    )
    # QEMU is linked dynamically, so it is started by the root's own loader.
    libraries = root / "usr/lib/x86_64-linux-gnu"
    qemu = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries, root / "usr/bin/qemu-aarch64"]
    command = shlex.join(map(str, [*qemu, "-L", root.folder, root / "build/profgate"]))
    program = roots / "profgate-arm64"
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    program.chmod(0o755)
    return program


@pytest.mark.parametrize("name", recordings.intact_names())
def test_it_converts_a_recording_to_the_same_stacks(arm64_program, name):
    arguments = ["convert", recordings.recording(name).path, "--format", "collapsed", "--lines", "--threads"]
    on_arm64, on_x64 = (
        subprocess.check_output([each, *arguments]) for each in (arm64_program, paths.binary())
    )
    assert on_x64 and on_arm64 == on_x64


def test_it_correlates_the_agents_requests_to_the_same_totals(arm64_program, monkeypatch, tmp_path):
    monkeypatch.setenv("PROFGATE_BINARY", str(arm64_program))
    path = max(agent_capture.FOLDER.glob("agent-*.zip"))

    with zipfile.ZipFile(path) as capture:
        totals, inferred = agent_capture.replay(capture, tmp_path)

    assert totals == json.loads(path.with_suffix(".json").read_text())
    assert "Payments#authorize" in inferred
