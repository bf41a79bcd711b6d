"""Damage to the store costs only its own part."""

import random
import re
import subprocess
from pathlib import Path

import pytest

from support import disks, otlp, paths
from support.store import Store, bulky_span, fill, novelty, wait_until_stored
from support.totals import collapsed_total

PAGE = 4096
SALVAGED = r"(\d+) blocks could be read"


def overwrite(data, first_page, pages=1):
    return data[: first_page * PAGE] + b"\xff" * pages * PAGE + data[(first_page + pages) * PAGE :]


def misdirect(data, page):
    """Changes a bit in the number of an interior page's last child."""
    at = page * PAGE + 9
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def pages_of(store, name, kind="leaf"):
    """From 0, in the order of the rows."""
    sql = f"SELECT pageno - 1 FROM dbstat WHERE name = '{name}' AND pagetype = '{kind}' ORDER BY path"
    with store.connection() as connection:
        return [page for (page,) in connection.execute(sql)]


@pytest.mark.parametrize(
    ("damage", "least_kept"),
    [
        (lambda data, store: random.Random(1).randbytes(len(data)), 0),
        (lambda data, store: data[: len(data) * 3 // 4], 15),
        (lambda data, store: overwrite(data, len(data) // 2 // PAGE, 3), 28),
        (lambda data, store: overwrite(data, 0), 30),
        (lambda data, store: overwrite(data, pages_of(store, "sources")[0]), 30),
        (lambda data, store: overwrite(data, pages_of(store, "symbol_tables")[0]), 30),
        (lambda data, store: overwrite(data, pages_of(store, "profiles_by_time")[0]), 30),
        (lambda data, store: overwrite(data, pages_of(store, "series")[0]), 30),
        (lambda data, store: overwrite(data, pages_of(store, "blocks", "internal")[0]), 30),
        (lambda data, store: misdirect(data, pages_of(store, "profiles", "internal")[0]), 30),
        (lambda data, store: overwrite(data, 1), 30),
    ],
    ids=[
        "noise",
        "cut",
        "pages",
        "header",
        "sources",
        "symbol tables",
        "index",
        "series",
        "root",
        "pointer",
        "pointer map",
    ],
)
def test_a_damaged_file_is_set_aside_and_its_good_part_kept(gateway, store, profgate, damage, least_kept):
    gate = gateway(exporters=store.exporters())
    fill(gate, 30)
    gate.stop()
    damaged = damage(store.path.read_bytes(), store)
    store.path.write_bytes(damaged)

    gate = gateway(exporters=store.exporters())
    assert gate.post_otlp(novelty("later")).ok
    wait_until_stored(gate)

    kept = re.search(rf"is set aside as (\S+)\. {SALVAGED}", gate.log)
    assert Path(kept[1]).read_bytes() == damaged and int(kept[2]) >= least_kept
    assert store.total("--service", "later") == 100
    assert store.ask("PRAGMA integrity_check") == "ok"
    assert collapsed_total(profgate("query", "--store", store.path).stdout) >= 100 * (least_kept + 1)


@pytest.mark.parametrize(
    ("table", "column", "left"),
    [
        ("profiles", "totals", 200),
        ("blocks", "summary", 200),
        ("symbols", "entries", 300),
        ("sources", "resource", 300),
    ],
)
def test_a_changed_bit_costs_only_its_block_and_is_reported(gateway, store, profgate, table, column, left):
    fill(gateway(exporters=store.exporters()), 3)
    store.flip_a_bit(table, column)

    run = profgate("query", "--store", store.path)

    assert run.returncode == 3 and b"is damaged, and 1 of its parts could not be read" in run.stderr
    assert collapsed_total(run.stdout) == left


@pytest.mark.parametrize(
    ("table", "column"),
    [("symbols", "entries"), ("recent_keys", "keys"), ("sources", "resource"), ("series", "type")],
)
def test_a_writer_that_meets_a_changed_bit_keeps_the_file_and_stores_new_data_whole(
    gateway, store, table, column
):
    def send(gate, second):
        span = otlp.Span()
        times = ((1_700_000_000 + second) * 10**9,)
        sample = otlp.Sample(
            "cpu", "nanoseconds", ("main", "work"), 1, times, {}, span.trace_id, span.span_id, otlp.RESOURCE
        )
        assert gate.post_otlp(otlp.profiles_request([sample])).ok

    gate = gateway(exporters=store.exporters())
    send(gate, 0)
    assert gate.post_otlp(novelty("bank")).ok
    gate.stop()
    store.flip_a_bit(table, column)
    file = store.path.stat().st_ino

    gate = gateway(exporters=store.exporters())
    for second in range(1, 261 if table == "recent_keys" else 2):
        send(gate, second)
    wait_until_stored(gate)

    assert store.path.stat().st_ino == file and store.total("--service", "bank") == 100
    assert store.query("--service", "shop", "--from", "1700000001") == b"main;work %d\n" % second


def test_stacks_that_are_damaged_under_a_running_gateway_are_stored_anew(gateway, store):
    def send(gate, instance):
        resource = {"service.name": "shop", "service.instance.id": instance}
        sample = otlp.Sample("cpu", "nanoseconds", ("needle",), 1, (10**18,), {}, "", "", resource)
        assert gate.post_otlp(otlp.profiles_request([sample])).ok
        wait_until_stored(gate)

    gate = gateway(exporters=store.exporters())
    send(gate, "before")
    with store.connection() as connection:
        connection.execute("PRAGMA wal_checkpoint(FULL)")
    with store.path.open("r+b") as file:
        file.seek(file.read().index(b"needle"))
        file.write(b"N")

    gate.wait_for_log("a page of the stored stacks is damaged")
    send(gate, "after")

    assert store.query("--attribute", "service.instance.id=after") == b"needle 1\n"


@pytest.fixture
def damaged(gateway, tmp_path):
    """The bytes of a store of 14 MB: 130 blocks of spans, of which one has a bad page, and 20 profiles.

    The page that leads to all blocks is bad too.
    """
    store = Store(tmp_path / "original" / "store.db")
    gate = gateway(exporters=store.exporters())
    for _ in range(130):
        assert gate.post_spans([bulky_span(100)]).ok
    fill(gate, 20)
    gate.stop()
    data = overwrite(store.path.read_bytes(), pages_of(store, "blocks", "overflow")[500])
    return overwrite(data, pages_of(store, "blocks", "internal")[0])


@pytest.fixture
def there(store, cleanup, damaged):
    """Runs a command where the store's folder is a disk of 20 MiB, which holds the damaged store."""
    there = cleanup.enter_context(disks.small_disk(store.path.parent))
    subprocess.run([*there, "dd", f"of={store.path}", "status=none"], input=damaged, check=True)
    return there


def assert_all_but_one_block_kept(gate, store, there):
    assert re.search(SALVAGED, gate.wait_for_log(SALVAGED))[1] == "149"
    output = subprocess.check_output(
        [*there, paths.binary(), "query", "--store", store.path, "--service", "shop"]
    )
    assert collapsed_total(output) == 2000 and b"[unknown]" not in output
    assert "salvaging" not in subprocess.check_output([*there, "ls", store.path.parent], text=True)


def test_a_salvage_needs_no_room_for_a_second_copy(gateway, store, there):
    gate = gateway(exporters=store.exporters(), launcher=there)

    gate.wait_for_log(SALVAGED)
    assert gate.post_otlp(novelty("later")).ok
    wait_until_stored(gate)

    assert_all_but_one_block_kept(gate, store, there)


def test_a_salvage_says_why_it_fails_and_goes_on_after_a_restart(gateway, store, there):
    """A limit on the size of a file stops it halfway, when half of the damaged file is given back."""
    limited = ["sh", "-c", 'trap "" XFSZ; exec prlimit --fsize=7000000 "$@"', "sh"]
    gate = gateway(exporters=store.exporters(), launcher=[*there, *limited])
    assert "the disk is full, or a quota is reached" in gate.wait_for_log("until the salvage of .* can go on")
    run = subprocess.run([*there, paths.binary(), "query", "--store", store.path], capture_output=True)
    assert b"is damaged" in run.stderr
    gate.kill()

    gate = gateway(exporters=store.exporters(), launcher=there)

    assert_all_but_one_block_kept(gate, store, there)


def test_the_damaged_file_goes_before_any_data_does(gateway, store, damaged):
    store.path.parent.mkdir()
    store.path.write_bytes(damaged)
    gate = gateway(exporters=store.exporters(retention={"max_size": "36MiB"}))
    aside = Path(re.search(r"set aside as (\S+)\. ", gate.wait_for_log(SALVAGED))[1])
    assert aside.exists()

    for _ in range(10):
        assert gate.post_spans([bulky_span(1000)]).ok
    wait_until_stored(gate)

    assert not aside.exists() and not gate.metric("profgate_store_deleted_blocks")
