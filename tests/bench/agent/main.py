"""The agent beside no agent, pyroscope-java and the inferred-spans extension. It wants an idle machine."""

import argparse
import shutil
import signal
from pathlib import Path

import activation
import contenders
import events
import parking
import throughput
import unsampled

import live

# Each part, and its length: seconds, or for JMH the forks.
PARTS = {
    "throughput": (throughput, 3 * throughput.PERIOD_S),
    "unsampled": (unsampled, 40),
    "activation": (activation, 3),
    "events": (events, 100),
    "live": (live, 100),
    "parking": (parking, 20),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for classes and logs; a folder for each part is replaced")
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("length", type=int, nargs="?", help="seconds to measure; for `activation`, forks")
    arguments = parser.parse_args()
    # Frozen JVMs must not be left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    folder = arguments.folder.absolute() / arguments.part
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    part, usual_length = PARTS[arguments.part]
    part.run(folder, contenders.compile_benchmarks(folder / "classes"), arguments.length or usual_length)


if __name__ == "__main__":
    main()
