"""Runs the shop under load through the gateway, shows its slowest trace, and explains three planted faults.

On a terminal, the shop then runs on behind the viewer until Ctrl-C.

Usage: demo.py OUTPUT_FOLDER [CHECKOUTS]
"""

import contextlib
import shutil
import sys
from pathlib import Path

import back_office
import live
from support import jvm, otlp
from support.gateway import Gateway, build_config, run_profgate
from waterfall import describe_trace


def run_shop(folder: Path, checkouts: int) -> list[str]:
    """Returns the traces of the planted faults."""
    config = build_config(
        processors={"correlate": {}},
        exporters={
            "store": {"path": "store.db"},
            "file/traces": {"path": "traces.json"},
            "file/profiles": {"path": "profiles.json"},
            "file/chunks": {"path": "chunks", "format": "jfr"},
        },
        pipelines={
            "traces": {
                "receivers": ["otlp"],
                "processors": ["correlate"],
                "exporters": ["file/traces", "store"],
            },
            "profiles": {
                "receivers": ["jfr"],
                "processors": ["correlate"],
                "exporters": ["file/profiles", "store"],
            },
            "profiles/raw": {"receivers": ["jfr"], "exporters": ["file/chunks"]},
        },
    )
    with contextlib.ExitStack() as cleanup:
        gate = Gateway(folder, config)
        cleanup.callback(gate.close)
        print("Starting the shop, with the OpenTelemetry agent and profgate's...", flush=True)
        shop = jvm.Shop(folder, jvm.reporting_to(gate))
        cleanup.callback(shop.stop)
        office = back_office.BackOffice(folder, jvm.reporting_to(gate))
        cleanup.callback(office.stop)
        shop.wait_until_ready()
        faults = office.meet_faults()
        print(f"Sending it {checkouts} checkouts...", flush=True)
        shop.drive(checkouts)
        return faults


def main() -> int:
    folder = Path(sys.argv[1])
    shutil.rmtree(folder, ignore_errors=True)
    if sys.stdout.isatty():
        return live.run(folder.absolute())
    faults = run_shop(folder.absolute(), int(sys.argv[2]) if len(sys.argv) > 2 else 16)
    output = otlp.JsonLines(folder / "traces.json", folder / "profiles.json")
    spans, samples = output.spans(), output.samples()
    explanations = back_office.explain(folder / "store.db", faults)
    if not explanations or not any(span.inferred for span in spans):
        print(f"No request was explained. The logs in {folder} may say why.", file=sys.stderr)
        return 1
    slowest = max((span for span in spans if not span.parent_id), key=lambda span: span.duration_ns)
    print(describe_trace([span for span in spans if span.trace_id == slowest.trace_id]))
    print(explanations)
    chunks = sorted((folder / "chunks/shop").rglob("*.jfr"))
    run_profgate("convert", *chunks, "--format", "html", "-o", folder / "flames.html").check_returncode()
    print(f"Flame graphs   {folder}/flames.html")
    print(f"OTLP profiles  {folder}/profiles.json ({', '.join(otlp.totals(samples))})")
    print(f"OTLP traces    {folder}/traces.json ({len(spans)} spans)")
    print(f"JFR chunks     {folder}/chunks/")
    return 0


if __name__ == "__main__":
    sys.exit(main())
