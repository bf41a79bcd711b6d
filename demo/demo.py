"""Runs the shop under load through the gateway, and shows its slowest trace.

Usage: demo.py OUTPUT_FOLDER
"""

import contextlib
import shutil
import sys
from pathlib import Path

from support import jvm, otlp
from support.gateway import Gateway, build_config
from waterfall import waterfall

CHECKOUTS = 16


def run_shop(folder: Path) -> None:
    config = build_config(
        processors={"correlate": {}},
        exporters={
            "file/traces": {"path": "traces.json"},
            "file/profiles": {"path": "profiles.json"},
        },
        pipelines={
            "traces": {"receivers": ["otlp"], "processors": ["correlate"], "exporters": ["file/traces"]},
            "profiles": {"receivers": ["jfr"], "processors": ["correlate"], "exporters": ["file/profiles"]},
        },
    )
    with contextlib.ExitStack() as cleanup:
        gate = Gateway(folder, config)
        cleanup.callback(gate.close)
        print("Starting the shop, with the OpenTelemetry agent and profgate's...", flush=True)
        shop = jvm.Shop(folder, jvm.reporting_to(gate))
        cleanup.callback(shop.stop)
        shop.wait_until_ready()
        print(f"Sending it {CHECKOUTS} checkouts...", flush=True)
        shop.drive(CHECKOUTS)


def main() -> int:
    folder = Path(sys.argv[1])
    shutil.rmtree(folder, ignore_errors=True)
    run_shop(folder.absolute())
    output = otlp.JsonLines(folder / "traces.json", folder / "profiles.json")
    spans, samples = output.spans(), output.samples()
    if not any(span.inferred for span in spans):
        print(f"No span was inferred. {folder}/gateway.log and shop.log may say why.", file=sys.stderr)
        return 1
    slowest = max((span for span in spans if not span.parent_id), key=lambda span: span.duration_ns)
    print(f"\nThe slowest trace, {slowest.trace_id} (█ real span, ░ inferred by profgate):\n")
    print(waterfall([span for span in spans if span.trace_id == slowest.trace_id]))
    print(f"\nTraces:    {folder}/traces.json, {len(spans)} spans")
    print(f"Profiles:  {folder}/profiles.json, of {', '.join(otlp.totals(samples))}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
