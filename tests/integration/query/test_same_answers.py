"""A real recording and its spans give the same stacks from files as from a store that a gateway filled."""

import contextlib

import pytest

from support import otlp, recordings
from support.gateway import Gateway, build_config, run_profgate
from support.store import Store, wait_until_stored

pytestmark = pytest.mark.xdist_group("same-answers")

RUN = recordings.recording("ap45-spans")
SPANS = otlp.true_spans(RUN.truth)
ROOT = next(span for span in SPANS if span.name == "POST /checkout")
CHILD = next(span for span in SPANS if span.name == "SELECT stock")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has the store, the real spans, and those with their inferred spans."""
    folder = tmp_path_factory.mktemp("both")
    config = build_config(
        exporters={"store": {"path": "store.db"}}, processors={"correlate": {"wait": "10m"}}
    )
    with contextlib.closing(Gateway(folder, config)) as gate:
        assert gate.post_spans(SPANS).ok and gate.post_jfr(RUN.data).ok
        gate.wait_for_metric("profgate_correlate_spans", len(SPANS))
        assert gate.reload(gate.config | {"processors": {"correlate": {}}})  # Flushes what it holds.
        wait_until_stored(gate)
    (folder / "real.json").write_bytes(otlp.to_json(otlp.traces_request(SPANS)) + b"\n")
    converted(folder / "real.json", "--spans-out", folder / "all.json")
    return folder


def converted(spans, *flags):
    run = run_profgate("convert", RUN.path, "--spans", spans, *flags)
    assert run.returncode == 0, run.stderr.decode()
    return sorted(run.stdout.splitlines())


def queried(folder, *flags):
    return sorted(Store(folder / "store.db").query(*flags).splitlines())


@pytest.mark.parametrize(
    "flags",
    [
        ["--type", "alloc", "--classes", "--lines"],
        ["--type", "cpu", "--endpoint", "POST /checkout"],
        ["--type", "wall", "--slower-than", "1s", "--threads"],
        ["--type", "wall", "--faster-than", "1s", "--count"],
        ["--type", "wall", "--trace", ROOT.trace_id],
        ["--type", "wall", "--span", ROOT.span_id, "--span", CHILD.span_id],
        ["--type", "wall", "--from", str(ROOT.start_ns), "--to", str(ROOT.end_ns)],
        ["--type", "wall", "--attribute", "thread.state=sleeping", "--thread", "*-worker-*"],
        ["--type", "wall", "--attribute", "span.name=POST /checkout", "--exclude", "loadCart"],
    ],
    ids=lambda flags: flags[2],
)
def test_a_selection_gives_the_same_stacks(folder, flags):
    assert converted(folder / "real.json", *flags) == queried(folder, *flags) != []


def test_an_inferred_span_has_the_same_stacks(folder):
    spans = otlp.JsonLines(folder / "all.json").spans()
    flags = ["--type", "wall", "--span", next(span.span_id for span in spans if span.name == "Shop#loadCart")]

    stacks = converted(folder / "all.json", *flags)

    assert stacks == queried(folder, *flags) != []
    assert all(b"Shop.loadCart" in stack for stack in stacks)
