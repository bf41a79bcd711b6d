"""The store's file: its versions, its secrets, and who may use it at once."""

import gzip
import hashlib
import re

import pytest
import zstandard

from support import otlp, paths, recordings
from support.store import Store, fill, novelty, wait_until_stored
from support.totals import collapsed_total, convert

FORMAT = (paths.ROOT / "gateway/store/format/format.h").read_text()
VERSION = int(re.search(r"#define STORE_VERSION (\d+)", FORMAT)[1])
# Of the sorted lines that 0.1.0 answers for these files. Stored data keeps its values, though the same
# recording is now weighed otherwise.
ANSWER_DIGESTS = {
    ("--type", "alloc", "--classes"): "5990c1a2b7c4de24",
    ("--type", "cpu", "--lines", "--kinds", "--threads"): "d38555c49a5766ec",
}


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_file_of_each_version_is_read_and_added_to(gateway, store, version):
    store.path.parent.mkdir()
    store.path.write_bytes(gzip.decompress((paths.ROOT / f"tests/stores/v{version}.db.gz").read_bytes()))
    recording = recordings.recording("ap45-spans")
    slowest = max(otlp.true_spans(recording.truth), key=lambda span: span.duration_ns)
    assert store.ask("PRAGMA user_version") == version

    for flags, digest in ANSWER_DIGESTS.items():
        lines = sorted(store.query(*flags).splitlines(keepends=True))
        assert hashlib.sha256(b"".join(lines)).hexdigest().startswith(digest), lines
    in_span = store.total("--type", "wall", "--span", slowest.span_id)
    assert in_span == pytest.approx(slowest.duration_ns, rel=0.1)
    assert store.total("--type", "wall", "--slower-than", f"{slowest.duration_ns}ns") == in_span

    before = store.total("--type", "cpu")
    gate = gateway(exporters=store.exporters(retention={"max_age": 0}))
    assert gate.post_jfr(recording.data, otlp.RESOURCE | {"service.instance.id": "two"}).ok
    wait_until_stored(gate)
    assert store.total("--type", "cpu") == before + collapsed_total(
        convert(recording.path, "collapsed", "--type", "cpu")
    )
    assert store.ask("PRAGMA user_version") == VERSION


def test_a_newer_version_is_refused_and_left_untouched(gateway, store, profgate):
    gate = gateway(exporters=store.exporters())
    fill(gate, 1)
    gate.stop()
    with store.connection() as connection:
        connection.execute(f"PRAGMA user_version = {VERSION + 1}")
    before = store.path.read_bytes()

    gate = gateway(exporters=store.exporters(), wait=False)
    run = profgate("query", "--store", store.path)

    assert gate.wait() == 1 and run.returncode == 1
    for said in gate.log, run.stderr.decode():
        assert f"format version {VERSION + 1}" in said and "run the newer profgate" in said
    assert store.path.read_bytes() == before and list(store.path.parent.iterdir()) == [store.path]


def test_another_programs_database_is_refused_and_left_untouched(gateway, store, profgate):
    store.path.parent.mkdir()
    with store.connection() as connection:
        connection.execute("CREATE TABLE orders (id)")
    before = store.path.read_bytes()

    gate = gateway(exporters=store.exporters(), wait=False)

    assert gate.wait() == 1 and "it is not a profgate store" in gate.log
    assert b"it is not a profgate store" in profgate("query", "--store", store.path).stderr
    assert store.path.read_bytes() == before


def test_stacks_are_stored_once_also_across_a_restart(gateway, store, chunk):
    sizes = []
    for first in 0, 3:
        gate = gateway(exporters=store.exporters())
        for instance in range(first, first + 3):
            assert gate.post_jfr(chunk, {"service.name": "shop", "service.instance.id": str(instance)}).ok
            wait_until_stored(gate)
            sizes.append(store.ask("SELECT sum(length(entries)) FROM symbols"))
        gate.stop()

    assert store.ask("SELECT count(*) FROM blocks") == 6 and len(set(sizes)) == 1
    assert store.path.stat().st_mode & 0o777 == 0o600


def test_two_writers_and_a_reload_share_a_file(gateway, store):
    first, second = (gateway(exporters=store.exporters()) for _ in range(2))
    sent = []

    for turn, gate in enumerate([first, second] * 3):
        sent.append(novelty())
        assert gate.post_otlp(sent[-1]).ok
        assert gate.reload(
            gate.config | {"exporters": store.exporters(retention={"max_age": f"{turn // 4 + 1}h"})}
        )
        wait_until_stored(gate)

    assert sorted(sample.stack for sample in store.samples()) == sorted(
        sample.stack for sample in otlp.samples_of(sent)
    )


def test_a_file_that_is_deleted_is_made_again(gateway, store):
    gate = gateway(exporters=store.exporters())
    fill(gate, 2)

    store.path.unlink()
    fill(gate, 1)

    assert store.total() == 100 and b"[unknown]" not in store.query()


def test_a_path_that_cannot_be_written_stops_the_start(gateway, tmp_path):
    gate = gateway(exporters=Store(tmp_path).exporters(), wait=False)

    assert gate.wait() == 1 and f"{tmp_path}: " in gate.log


COMMAND_LINE = {
    "process.command_args": ["java", "-jar", "shop.jar", "--api-key=hunter2"],
    "process.command_line": "java -Durl=jdbc:postgresql://db/shop?password=hunter2",
    "process_command_line": "java hunter2",
    "container.command_args": ["hunter2"],
    "process.environment_variable.TOKEN": "hunter2",
}


def stored_resources(store):
    """Unpacked, so that compression hides nothing."""
    found = b""
    with store.connection() as connection:
        for (blob,) in connection.execute("SELECT resource FROM sources"):
            frame = blob.find(b"\x28\xb5\x2f\xfd")
            found += blob if frame < 0 else zstandard.decompress(blob[frame:])
    return found


def test_a_command_line_stays_out_of_the_store_and_still_reaches_other_exporters(
    gateway, store, backend, chunk
):
    gate = gateway(exporters=store.exporters() | {"otlp_http": backend.exporter})
    resource = {"service.name": "shop", "process.pid": 7} | COMMAND_LINE
    sample = otlp.Sample("cpu", "nanoseconds", ("main",), 1, (10**18,), {}, "", "", resource)

    assert gate.post_spans([otlp.Span()], resource).ok and gate.post_otlp(otlp.profiles_request([sample])).ok
    assert gate.post_jfr(chunk, {"service.name": "bank", "process.command_line": "java hunter2"}).ok
    wait_until_stored(gate)

    assert b"process.pid" in stored_resources(store) and b"hunter2" not in stored_resources(store)
    assert store.samples("--service", "shop")[0].resource == {"service.name": "shop", "process.pid": 7}
    assert backend.wait_for_spans()[0].resource == resource


def unpack(name, path):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.decompress((paths.ROOT / "tests/stores" / name).read_bytes()))


def test_what_version_1_stored_and_queued_is_kept_whole_but_for_its_command_lines(gateway, store, tmp_path):
    """tests/stores/make_v1_backlog.py says what the two files hold."""
    unpack("v1-backlog.db.gz", store.path)
    unpack("v1-backlog-queue.db.gz", tmp_path / "queue" / "queue.db")
    assert stored_resources(store).count(b"hunter2") == 1
    assert store.samples()[0].resource == {"service.name": "stored"}

    gate = gateway(
        exporters=store.exporters(retention={"max_age": 0}, sending_queue={"storage": "file_storage"}),
        extensions={"file_storage": {"directory": str(tmp_path / "queue")}},
    )

    gate.wait_for(lambda: store.ask("SELECT count(*) FROM blocks") == 3, "the queued records")
    gate.wait_for(lambda: b"hunter2" not in stored_resources(store), "the old source to be cleaned")
    assert (store.total("--service", "stored"), store.total("--service", "queued")) == (3, 5)
    assert store.total("--slower-than", "1s") == 5
    assert not gate.metric("profgate_dropped_items")
