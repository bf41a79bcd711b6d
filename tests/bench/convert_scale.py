"""How `convert` grows with its input, and its cold start beside async-profiler's converter."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from support import paths, recordings
from support.large_recording import fresh_copies

MB = 10**6


def timed(*command: str | Path) -> str:
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} exited with {process.returncode}")
    wall_s, cpu_s = time.monotonic() - start, usage.ru_utime + usage.ru_stime
    return f"{wall_s:.2f} s | {cpu_s:.2f} s | {usage.ru_maxrss * 1024 // MB} MB"


def main() -> None:
    source = recordings.recording("ap45-spliced").data
    print("| Input | Program | Wall time | CPU time | Peak memory |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "large.jfr"), Path(folder, "out")
        for size in (200 * MB, 2000 * MB):
            with path.open("wb") as file:
                file.writelines(fresh_copies(source, size // len(source)))
                os.fsync(file.fileno())
            for output in ("pprof", "collapsed"):
                ours = timed(paths.binary(), "convert", path, "--type", "wall", "--format", output, "-o", out)
                print(f"| {size // MB} MB to {output} | profgate | {ours} |", flush=True)
                if size == 200 * MB:
                    peer = timed(
                        "java", "-jar", paths.jar("jfr-converter"), "--wall", "-o", output, path, out
                    )
                    print(
                        f"| {size // MB} MB to {output} | async-profiler's converter | {peer} |", flush=True
                    )


if __name__ == "__main__":
    main()
