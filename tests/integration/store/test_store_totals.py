"""What `query` gives equals what `convert` gives for the same recordings."""

import threading
from http.client import HTTPException

import pytest

from support import otlp, recordings
from support.gateway import Gateway, build_config
from support.store import Store, wait_until_stored
from support.totals import collapsed_total, convert, pprof_totals

NAMES = recordings.intact_names()
TYPES = ["cpu", "wall", "alloc", "live", "lock", "park", "native-alloc", "exception", "io"]
DETAIL = ["--threads", "--classes", "--lines", "--kinds"]


def lines(text):
    return sorted(text.splitlines())


def rows(samples):
    return sorted(
        (
            s.type,
            s.unit,
            s.stack,
            s.value,
            sorted(s.timestamps),
            sorted(s.attributes.items()),
            s.trace_id,
            s.span_id,
        )
        for s in samples
    )


def post(gate, name):
    assert gate.post_jfr(recordings.recording(name).data, {"service.name": name}).ok


@pytest.mark.parametrize("ending", ["none", "restart", "kill"])
def test_every_type_of_every_recording_has_the_stacks_and_totals_of_convert(gateway, store, profgate, ending):
    gate = gateway(exporters=store.exporters())
    for name in NAMES[::2]:
        post(gate, name)
    if ending == "restart":
        assert gate.stop() == 0
    elif ending == "kill":
        wait_until_stored(gate)
        gate.kill()
        assert store.total("--service", NAMES[0], "--count")
    if ending != "none":
        gate = gateway(exporters=store.exporters())
    for name in NAMES[1::2]:
        post(gate, name)
    wait_until_stored(gate)

    seen = set()
    for name in NAMES:
        for kind in TYPES if ending == "none" else TYPES[:3]:
            expected = profgate("convert", recordings.recording(name).path, "--type", kind, *DETAIL).stdout
            assert lines(store.query("--service", name, "--type", kind, *DETAIL)) == lines(expected), (
                name,
                kind,
            )
            seen |= {kind} if expected else set()
    assert seen >= set(TYPES[:3]) and (ending != "none" or len(seen) >= 7)


def test_a_kill_in_mid_write_loses_and_doubles_no_acknowledged_chunk(gateway, store, tmp_path, chunk):
    one = tmp_path / "one.jfr"
    one.write_bytes(chunk)
    parts = {
        "exporters": store.exporters(sending_queue={"storage": "file_storage"}),
        "extensions": {"file_storage": {"directory": str(tmp_path / "queue")}},
    }
    acknowledged = []

    def send(gate):
        # As an agent does, it sends a chunk again that got no reply.
        while True:
            resource = {"service.name": "shop", "service.instance.id": str(len(acknowledged))}
            try:
                if gate.post_jfr(chunk, resource).ok:
                    acknowledged.append(resource)
            except (OSError, HTTPException):
                return

    for kills in range(1, 7):
        gate = gateway(**parts)
        sender = threading.Thread(target=send, args=[gate])
        sender.start()
        goal = len(acknowledged) + 3 + kills
        gate.wait_for(lambda goal=goal: len(acknowledged) >= goal, "more chunks")
        gate.kill()
        sender.join()
    gate = gateway(**parts)
    assert gate.post_jfr(chunk, {"service.name": "shop", "service.instance.id": str(len(acknowledged))}).ok
    wait_until_stored(gate)

    assert store.total("--type", "wall") == (len(acknowledged) + 1) * collapsed_total(
        convert(one, "collapsed", "--type", "wall")
    )
    assert store.ask("PRAGMA integrity_check") == "ok"


def test_a_chunk_that_comes_again_after_a_restart_is_stored_once_and_counted(gateway, store, chunk):
    totals, duplicates = [], []
    for _ in range(2):
        gate = gateway(exporters=store.exporters())
        assert gate.post_jfr(chunk).ok
        wait_until_stored(gate)
        totals.append(store.total("--type", "wall"))
        duplicates.append(gate.metric("profgate_store_duplicate_blocks"))
        assert not gate.metric("profgate_dropped_items")
        assert not gate.metric("otelcol_exporter_send_failed_profile_samples")
        gate.stop()

    assert totals[0] == totals[1] > 0
    assert duplicates == [0, 1]


@pytest.fixture(scope="module")
def spliced(tmp_path_factory):
    """A recording with our agent's labels, and a store of it that has no spans."""
    folder = tmp_path_factory.mktemp("spliced")
    store, recording = Store(folder / "profgate.db"), recordings.recording("ap45-spliced")
    gate = Gateway(folder, build_config(exporters=store.exporters()))
    try:
        assert gate.post_jfr(recording.data).ok
    finally:
        gate.close()
    return recording.path, store


def converted_samples(path, *flags):
    return otlp.samples_of([otlp.ProfilesRequest.FromString(convert(path, "otlp", *flags))])


def test_samples_keep_their_times_threads_attributes_and_links(spliced):
    path, store = spliced
    expected = converted_samples(path)

    found = store.samples()

    assert any(sample.span_id for sample in expected)
    assert rows(found) == rows(expected)
    assert found[0].resource == otlp.RESOURCE


def test_selections_equal_those_of_convert(spliced):
    path, store = spliced
    samples = [sample for sample in converted_samples(path, "--type", "wall") if sample.span_id]
    times = sorted(time for sample in samples for time in sample.timestamps)
    start, end = str(times[len(times) // 3] + 1), str(times[len(times) * 2 // 3])
    spans = sorted({sample.span_id for sample in samples})[:12]
    selections = [
        ["--from", start],
        ["--to", end],
        ["--from", start, "--to", end],
        ["--trace", samples[0].trace_id, "--trace", samples[-1].trace_id],
        ["--thread", samples[0].attributes["thread.name"]],
        ["--include", samples[0].stack[-1], "--count"],
        ["--exclude", samples[0].stack[-1]],
        *(["--span", span] for span in spans),
    ]
    for flags in selections:
        expected = convert(path, "collapsed", "--type", "wall", *flags)
        assert expected and lines(store.query("--type", "wall", *flags)) == lines(expected), flags


def test_every_format_is_written(spliced, tmp_path):
    path, store = spliced
    (tmp_path / "expected").write_bytes(convert(path, "pprof", "--type", "cpu"))

    for flags in [], ["--no-labels"]:
        store.query("--type", "cpu", "-o", str(tmp_path / "found.pprof"), *flags)
        assert pprof_totals(tmp_path / "found.pprof") == pprof_totals(tmp_path / "expected")
    as_json = otlp.from_json(store.query("--format", "otlp-json"), otlp.ProfilesRequest)
    assert otlp.totals(otlp.samples_of([as_json])) == otlp.totals(converted_samples(path))
    assert store.query("--format", "html").lower().startswith(b"<!doctype html>")
    assert abs(len(store.query("--format", "nflx")) / len(convert(path, "nflx")) - 1) < 0.05
