"""Scores profgate and OpenTelemetry's inferred-spans extension on one workload, each in a JVM of its own.

Both sample wall time every 20 ms. Usage: compare_inferred_spans.py [ORDERS]
"""

import contextlib
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from support import jvm
from support.backends import HttpBackend
from support.gateway import Gateway, build_config
from support.timed_workload import Orders, Score


def start_orders(cleanup: contextlib.ExitStack, folder: Path, options: Sequence[str], count: int) -> Orders:
    orders = Orders(folder, options, count)
    cleanup.callback(orders.stop)
    orders.wait_until_ready()
    return orders


def score_profgate(folder: Path, backend: HttpBackend, count: int) -> Score:
    with contextlib.ExitStack() as cleanup:
        config = build_config(
            processors={"correlate": {}}, exporters={"otlp_http": backend.lossless_exporter}
        )
        gate = Gateway(folder, config)
        cleanup.callback(gate.close)
        orders = start_orders(cleanup, folder, jvm.reporting_to(gate), count)
        backend.wait_for_samples()
        return orders.run().wait_for_score(backend)


def score_extension(folder: Path, backend: HttpBackend, count: int) -> Score:
    with contextlib.ExitStack() as cleanup:
        options = jvm.opentelemetry_options(backend.url, "http/protobuf") + jvm.inferred_spans_options(folder)
        truth = start_orders(cleanup, folder, options, count).run()
        truth.wait_for_spans(backend)
        # It reports after each profiling run of 5 s. Nothing marks its last report, so let two runs pass.
        time.sleep(12)
        return Score(truth, backend.spans())


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 90
    for name, run in (("profgate", score_profgate), ("inferred-spans", score_extension)):
        backend = HttpBackend()
        with tempfile.TemporaryDirectory() as folder:
            print(f"{name:15} {run(Path(folder), backend, count)}", flush=True)
        backend.stop()


if __name__ == "__main__":
    main()
