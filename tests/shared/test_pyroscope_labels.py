"""pyroscope-java's label snapshots reach the right samples. The JDK's `jfr` tool says which those are."""

import calendar
import collections
import gzip
import re
import subprocess
import time

import pytest
from google.protobuf import empty_pb2, unknown_fields

from support import net, paths
from support.pyroscope_wire import FORM, form

PUBLIC = paths.SHARED / "recordings" / "public"
SAMPLE = re.compile(r'"startTime": "([-\d]+T[:\d]+)(\.\d+)?Z".*?"contextId": (\d+)', re.DOTALL)
NOT_LABELS = {"thread.name", "thread.id", "thread.os.id", "thread.state"}


def fields(data):
    return [
        (f.field_number, f.data) for f in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(data))
    ]


def map_in(data, number):
    entries = (dict(fields(entry)) for found, entry in fields(data) if found == number)
    return {entry.get(1, 0): entry.get(2, b"") for entry in entries}


def labels_by_context(snapshot):
    strings = {key: text.decode() for key, text in map_in(snapshot, 2).items()}
    return {
        context: frozenset((strings[key], strings[value]) for key, value in map_in(labels, 1).items())
        for context, labels in map_in(snapshot, 1).items()
    }


@pytest.mark.parametrize("name", ["pyroscope-labels-1", "pyroscope-labels-2"])
def test_each_sample_gets_the_labels_of_its_context(gateway, backend, jdk, tmp_path, name):
    jfr, snapshot = (PUBLIC / f"{name}.jfr.gz").read_bytes(), (PUBLIC / f"{name}.labels.pb.gz").read_bytes()
    (tmp_path / "plain.jfr").write_bytes(gzip.decompress(jfr))
    options = ["--json", "--stack-depth", "0", "--events", "jdk.ExecutionSample", tmp_path / "plain.jfr"]
    printed = subprocess.check_output([jdk(17) / "bin/jfr", "print", *options], text=True, env={"TZ": "UTC"})
    contexts, wanted = labels_by_context(gzip.decompress(snapshot)), collections.defaultdict(list)
    for second, fraction, context in SAMPLE.findall(printed):
        time_ns = calendar.timegm(time.strptime(second, "%Y-%m-%dT%H:%M:%S")) * 10**9
        wanted[contexts.get(int(context), frozenset())].append(time_ns + int(fraction[1:].ljust(9, "0")))

    gate = gateway(receivers={"pyroscope": {}}, exporters={"otlp_http": backend.lossless_exporter})
    assert net.post(
        gate.url("pyroscope") + "/ingest?name=app&format=jfr", form(jfr=jfr, labels=snapshot), FORM
    ).ok
    assert gate.stop() == 0

    got = collections.defaultdict(list)
    for sample in (sample for sample in backend.samples() if sample.type in ("cpu", "wall")):
        labels = {key: value for key, value in sample.attributes.items() if key not in NOT_LABELS}
        if sample.span_id:
            labels["profile_id"] = sample.span_id
        got[frozenset(labels.items())] += sample.timestamps
    assert len(wanted) > 1 and got.keys() == wanted.keys()
    for labels, times in wanted.items():
        assert sorted(got[labels]) == pytest.approx(sorted(times), abs=1000, rel=0)
