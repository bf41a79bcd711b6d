"""Runs the shop under load through the gateway, and shows its slowest trace.

On a terminal, the shop then runs on behind the viewer until Ctrl-C.

Usage: demo.py OUTPUT_FOLDER [CHECKOUTS]
"""

import contextlib
import shutil
import sys
from pathlib import Path

import live
from support import jvm, otlp
from support.gateway import Gateway, build_config, run_profgate
from waterfall import describe_trace


def run_shop(folder: Path, checkouts: int) -> None:
    config = build_config(
        processors={"correlate": {}},
        exporters={
            "file/traces": {"path": "traces.json"},
            "file/profiles": {"path": "profiles.json"},
            "file/chunks": {"path": "chunks", "format": "jfr"},
        },
        pipelines={
            "traces": {"receivers": ["otlp"], "processors": ["correlate"], "exporters": ["file/traces"]},
            "profiles": {"receivers": ["jfr"], "processors": ["correlate"], "exporters": ["file/profiles"]},
            "profiles/raw": {"receivers": ["jfr"], "exporters": ["file/chunks"]},
        },
    )
    with contextlib.ExitStack() as cleanup:
        gate = Gateway(folder, config)
        cleanup.callback(gate.close)
        print("Starting the shop, with the OpenTelemetry agent and profgate's...", flush=True)
        shop = jvm.Shop(folder, jvm.reporting_to(gate))
        cleanup.callback(shop.stop)
        shop.wait_until_ready()
        print(f"Sending it {checkouts} checkouts...", flush=True)
        shop.drive(checkouts)


def main() -> int:
    folder = Path(sys.argv[1])
    shutil.rmtree(folder, ignore_errors=True)
    if sys.stdout.isatty():
        return live.run(folder.absolute())
    run_shop(folder.absolute(), int(sys.argv[2]) if len(sys.argv) > 2 else 16)
    output = otlp.JsonLines(folder / "traces.json", folder / "profiles.json")
    spans, samples = output.spans(), output.samples()
    if not any(span.inferred for span in spans):
        print(f"No span was inferred. {folder}/gateway.log and shop.log may say why.", file=sys.stderr)
        return 1
    slowest = max((span for span in spans if not span.parent_id), key=lambda span: span.duration_ns)
    print(describe_trace([span for span in spans if span.trace_id == slowest.trace_id]))
    chunks = sorted((folder / "chunks").rglob("*.jfr"))
    run_profgate("convert", *chunks, "--format", "html", "-o", folder / "flames.html").check_returncode()
    print(f"\nFlame graphs   {folder}/flames.html")
    print(f"OTLP profiles  {folder}/profiles.json ({', '.join(otlp.totals(samples))})")
    print(f"OTLP traces    {folder}/traces.json ({len(spans)} spans)")
    print(f"JFR chunks     {folder}/chunks/")
    return 0


if __name__ == "__main__":
    sys.exit(main())
