"""The hot path may not grow by more than a tenth unnoticed. Instructions, unlike times, are the same on a
busy machine, and Valgrind shows the program nearly the same processor everywhere."""

import gzip
import os
import platform
import re
import subprocess
import warnings

import pytest

from support import paths

pytestmark = pytest.mark.release_build

AGENT = paths.ROOT / "tests/bench/recordings/agent-spring.jfr.gz"
JDK = paths.ROOT / "tests/recordings/jdk11-profile.jfr.gz"
COPIES = 4  # So that reading the metadata, which is done once, is a small part.
STEPS = {
    "read the agent's chunk": (AGENT, "otlp", "jfr_read"),
    "read the JDK's chunk": (JDK, "otlp", "jfr_read"),
    "write OTLP": (AGENT, "otlp", "otlp_profiles_write"),
    "write pprof": (AGENT, "pprof", "pprof_write"),
}

# Thousands of instructions for each of those steps. After a change that is meant, copy the new figure here.
REFERENCE = "x86_64 gcc 12"
RECORDED = {REFERENCE: dict(zip(STEPS, (19_160, 25_424, 4_825, 667)))}
ALLOWED_CHANGE = 0.10
ALLOWED_CHANGE_WITH_OTHER_TOOLS = 0.60


def toolchain():
    """By the notes that compilers leave in a program. The C library's start-up code always has one of gcc."""
    program = paths.binary().read_bytes()
    clang = re.search(rb"clang version (\d+)", program)
    gcc = re.search(rb"GCC: \([^)]*\) (\d+)", program)
    compiler = f"clang {int(clang[1])}" if clang else f"gcc {int(gcc[1])}" if gcc else "unknown"
    return f"{platform.machine()} {compiler}"


def thousands_of_instructions(folder, recording, output, function):
    source, counts = folder / "copies.jfr", folder / "callgrind.out"
    source.write_bytes(gzip.decompress(recording.read_bytes()) * COPIES)
    callgrind = [
        "valgrind",
        "--tool=callgrind",
        f"--toggle-collect={function}",
        f"--callgrind-out-file={counts}",
    ]
    subprocess.run(
        [*callgrind, paths.binary(), "convert", source, "--format", output, "-o", folder / "out"],
        # Each further thread would read the metadata again.
        preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
        capture_output=True,
        check=True,
    )
    return int(re.search(r"^totals: (\d+)", counts.read_text(), re.MULTILINE)[1]) // 1000


@pytest.mark.parametrize("step", STEPS)
def test_the_instruction_count_is_as_recorded(tmp_path, step):
    count, tools = thousands_of_instructions(tmp_path, *STEPS[step]), toolchain()
    recorded = RECORDED.get(tools, RECORDED[REFERENCE])[step]
    allowed = ALLOWED_CHANGE if tools in RECORDED else ALLOWED_CHANGE_WITH_OTHER_TOOLS
    if tools not in RECORDED:
        warnings.warn(f"record {count} for '{tools}' in {__file__} to tighten this check", stacklevel=1)
    assert count <= recorded * (1 + allowed), f"it takes {count}k instructions to {step}, not {recorded}k"
    # A figure that is too high would hide the next rise.
    assert count >= recorded * (1 - allowed), (
        f"it now takes only {count}k instructions to {step}; record that"
    )
