"""The store's file: its versions, its damage, its size, and who may use it at once."""

import gzip
import itertools
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from support import disks, otlp, paths, recordings
from support.store import Store, wait_until_stored
from support.totals import collapsed_total, convert

MIB = 1 << 20
FORMAT = (paths.ROOT / "gateway/store/embedded/format.h").read_text()
VERSION = int(re.search(r"#define STORE_VERSION (\d+)", FORMAT)[1])
TABLES = ["sources", "blocks", "series", "profiles", "symbol_tables", "symbols", "recent_keys", "sorted_keys"]
numbers = itertools.count(1)


def novelty(service="shop"):
    """A profile of 100 samples whose names, stacks and links are all new: about 50 kB of store."""
    number = next(numbers)
    samples = [
        otlp.Sample(
            "cpu",
            "nanoseconds",
            ("main", *(os.urandom(100).hex() for _ in range(4))),
            1,
            (1_700_000_000 * 10**9 + number * 1000 + i,),
            {"batch": number},
            os.urandom(16).hex(),
            os.urandom(8).hex(),
            {"service.name": service, "service.instance.id": str(number)},
        )
        for i in range(100)
    ]
    return otlp.profiles_request(samples)


def fill(gate, count):
    for _ in range(count):
        assert gate.post_otlp(novelty()).ok
    wait_until_stored(gate)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_file_of_each_version_is_read_and_added_to(gateway, store, version):
    store.path.parent.mkdir()
    store.path.write_bytes(gzip.decompress((paths.ROOT / f"tests/stores/v{version}.db.gz").read_bytes()))
    recording = recordings.recording("ap45-spans")
    slowest = max(otlp.true_spans(recording.truth), key=lambda span: span.duration_ns)
    assert store.ask("PRAGMA user_version") == version

    for flags in ["--type", "alloc", "--classes"], ["--type", "cpu", "--lines", "--kinds", "--threads"]:
        expected = convert(recording.path, "collapsed", *flags)
        assert sorted(store.query(*flags).splitlines()) == sorted(expected.splitlines())
    in_span = store.total("--type", "wall", "--span", slowest.span_id)
    assert in_span == pytest.approx(slowest.duration_ns, rel=0.1)
    assert store.total("--type", "wall", "--slower-than", f"{slowest.duration_ns}ns") == in_span

    before = store.total("--type", "cpu")
    gate = gateway(exporters=store.exporters(retention={"max_age": 0}))
    assert gate.post_jfr(recording.data, otlp.RESOURCE | {"service.instance.id": "two"}).ok
    wait_until_stored(gate)
    assert store.total("--type", "cpu") == 2 * before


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


def overwrite_a_page(data):
    middle = len(data) // 2 // 4096 * 4096
    return data[:middle] + b"\xff" * 3 * 4096 + data[middle + 3 * 4096 :]


@pytest.mark.parametrize(
    ("damage", "least_kept"),
    [
        (lambda data: random.Random(1).randbytes(len(data)), 0),
        (lambda data: data[: len(data) * 3 // 4], 0),
        (overwrite_a_page, 10),
    ],
    ids=["noise", "cut", "pages"],
)
def test_a_damaged_file_is_set_aside_and_its_good_part_kept(gateway, store, damage, least_kept):
    gate = gateway(exporters=store.exporters())
    fill(gate, 30)
    gate.stop()
    damaged = damage(store.path.read_bytes())
    store.path.write_bytes(damaged)

    gate = gateway(exporters=store.exporters())
    assert gate.post_otlp(novelty("later")).ok
    wait_until_stored(gate)

    kept = re.search(r"is set aside as (\S+)\. (\d+) blocks could be read", gate.log)
    assert Path(kept[1]).read_bytes() == damaged and int(kept[2]) >= least_kept
    assert store.total("--service", "later") == 100
    assert store.ask("PRAGMA integrity_check") == "ok"
    assert store.ask("SELECT count(*) FROM profiles") > least_kept


@pytest.mark.parametrize(
    ("table", "column", "left"),
    [("profiles", "totals", 200), ("blocks", "summary", 200), ("symbols", "entries", 300)],
)
def test_a_changed_byte_costs_only_its_block_and_is_reported(gateway, store, profgate, table, column, left):
    fill(gateway(exporters=store.exporters()), 3)
    with store.connection() as connection:
        row, blob = connection.execute(f"SELECT id, {column} FROM {table}").fetchone()
        connection.execute(
            f"UPDATE {table} SET {column} = ? WHERE id = ?", [blob[:-1] + bytes([blob[-1] ^ 1]), row]
        )

    run = profgate("query", "--store", store.path)

    assert run.returncode == 3 and b"is damaged, and 1 of its parts could not be read" in run.stderr
    assert collapsed_total(run.stdout) == left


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


def test_the_size_limit_holds_however_many_new_stacks_come(gateway, store):
    gate = gateway(exporters=store.exporters(retention={"max_size": "1MiB"}))
    kept = []

    for _ in range(8):
        fill(gate, 10)
        gate.wait_for(lambda: store.ask("PRAGMA page_count") * 4096 <= MIB, "the file to shrink")
        kept.append(store.total())

    batches = sorted({sample.attributes["batch"] for sample in store.samples()})
    assert batches == list(range(batches[0], next(numbers))), "the newest are kept, and whole"
    assert min(kept) >= 500 and gate.metric("profgate_store_deleted_blocks", limit="max_size") == 80 - len(
        batches
    )
    assert b"[unknown]" not in store.query()
    gate.stop()
    assert store.size <= MIB


def test_age_gives_all_space_back_even_if_nothing_more_comes(gateway, store):
    gate = gateway(exporters=store.exporters())
    fill(gate, 20)
    for _ in range(260):
        assert gate.post_spans([otlp.Span()]).ok
    gate.stop()
    assert store.size > MIB / 2 and all(store.ask(f"SELECT count(*) FROM {table}") for table in TABLES)

    gate = gateway(exporters=store.exporters(retention={"max_age": "1s"}))

    gate.wait_for_metric("profgate_store_deleted_blocks", 280, limit="max_age")
    gate.wait_for(lambda: store.size < 80_000, "the space to be given back")
    assert not any(store.ask(f"SELECT count(*) FROM {table}") for table in TABLES)


def test_a_reader_holds_up_neither_ingest_nor_retention(gateway, store):
    gate = gateway(exporters=store.exporters(retention={"max_size": "1MiB"}))
    fill(gate, 1)
    with store.connection() as reader:
        reader.execute("BEGIN")
        assert reader.execute("SELECT count(*) FROM blocks").fetchone() == (1,)

        fill(gate, 40)

        assert gate.metric("otelcol_exporter_sent_profile_samples") == 4100
        assert gate.metric("profgate_store_deleted_blocks") and not gate.metric("profgate_exporter_retries")
        assert reader.execute("SELECT count(*) FROM blocks").fetchone() == (1,)
    gate.wait_for(lambda: store.size <= MIB, "the log to be cut once the reader has left")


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


def test_on_a_full_disk_data_waits_and_is_then_stored_whole(gateway, store, cleanup):
    there = cleanup.enter_context(disks.small_disk(store.path.parent))
    gate = gateway(exporters=store.exporters(retry_on_failure={"initial_interval": "10ms"}), launcher=there)
    fill(gate, 1)
    filler = store.path.with_name("filler")
    subprocess.run([*there, "dd", "if=/dev/zero", f"of={filler}", "bs=4k"], capture_output=True)

    assert gate.post_otlp(novelty()).ok
    gate.wait_for_log("disk is full")
    subprocess.run([*there, "rm", filler], check=True)
    fill(gate, 1)

    run = subprocess.run(
        [*there, paths.binary(), "query", "--store", store.path], capture_output=True, check=True
    )
    assert collapsed_total(run.stdout) == 300 and b"[unknown]" not in run.stdout


def test_a_path_that_cannot_be_written_stops_the_start(gateway, tmp_path):
    gate = gateway(exporters=Store(tmp_path).exporters(), wait=False)

    assert gate.wait() == 1 and f"{tmp_path}: " in gate.log
