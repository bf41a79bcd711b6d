"""Inferred spans of a real JVM whose spans are current for only a part of their time."""

from pathlib import Path

import pytest

from support import jvm, paths
from support.process import Process, output
from support.traces import Forest

pytestmark = pytest.mark.alone


def test_frames_above_an_activation_are_no_calls_within_it(gateway, backend, watch, tmp_path):
    libraries = ":".join(str(paths.jar(f"opentelemetry-{name}")) for name in ("api", "context", "common"))
    home = paths.jdk(21)
    output(home / "bin/javac", "-cp", libraries, "-d", tmp_path, Path(__file__).parent / "java/App.java")
    gate = gateway(processors={"correlate": {"wait": "10m"}}, exporters={"otlp_http": backend.exporter})
    options = [*jvm.QUICK_START, *jvm.reporting_to(gate), "-cp", f"{libraries}:{tmp_path}"]

    app = watch(Process("app", [home / "bin/java", *options, "App"], tmp_path))
    app.wait_for(lambda: sum(span.name == "alone" for span in backend.spans()) >= 2, "two rounds")

    forest = Forest(backend.spans())
    # The first round may begin before the profiler does.
    for name, expected in [("parent", "App#callback"), ("alone", "App#callback"), ("child", "App#transport")]:
        second = sorted(forest.named(name), key=lambda span: span.start_ns)[1]
        inferred = [span for span in forest.spans if span.inferred and forest.real_parent(span) == second]
        calls = [span.name for span in inferred if "profgate.wait" not in span.attributes]
        assert calls == [expected], name
