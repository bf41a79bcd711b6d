"""All of the store's files stay within its limit and its disk, whoever reads them."""

import concurrent.futures
import contextlib
import subprocess
import threading

import pytest

from support import disks, otlp, paths
from support.store import bulky_span, fill, novelty, wait_until_stored
from support.totals import collapsed_total
from support.viewer import Api

MIB = 1 << 20
TABLES = ["sources", "blocks", "series", "profiles", "symbol_tables", "symbols", "recent_keys", "sorted_keys"]
QUICK_RETRY = {"initial_interval": "10ms", "max_interval": "10ms"}


@contextlib.contextmanager
def repeating(action):
    """Does it over and over on another thread. Gives the list of its results."""
    results, done = [], threading.Event()

    def repeat():
        while not done.wait(0.001):
            results.append(action())

    with concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(repeat)
        try:
            yield results
        finally:
            done.set()
        running.result()


def send_spans(gate, count):
    """Of 100 kB each."""
    for _ in range(count):
        assert gate.post_spans([bulky_span(100)]).ok
    wait_until_stored(gate)


def test_the_size_limit_holds_however_many_new_stacks_come(gateway, store):
    gate = gateway(exporters=store.exporters(retention={"max_size": "1MiB", "roll_up": False}))
    kept = []

    with repeating(lambda: store.size) as sizes:
        for _ in range(8):
            fill(gate, 10)
            kept.append(store.total())

    batches = sorted({sample.attributes["batch"] for sample in store.samples()})
    (next_sample,) = otlp.samples_of([novelty(count=1)])
    assert batches == list(range(batches[0], next_sample.attributes["batch"])), (
        "the newest are kept, and whole"
    )
    assert gate.metric("profgate_store_deleted_blocks", limit="max_size") == 80 - len(batches)
    assert min(kept) >= 500 and max(sizes) <= MIB
    assert b"[unknown]" not in store.query()


def test_roll_ups_keep_the_total_within_the_limit_however_many_new_stacks_come(gateway, store):
    gate = gateway(exporters=store.exporters(retention={"max_size": "1MiB"}))

    with repeating(lambda: store.size) as sizes:
        fill(gate, 80)

    assert store.total() == 8000 and max(sizes) <= MIB
    assert b"[rolled up]" in store.query() and b"[unknown]" not in store.query()


def test_age_gives_all_space_back_even_if_nothing_more_comes(gateway, store):
    gate = gateway(exporters=store.exporters())
    fill(gate, 20)
    for _ in range(260):
        assert gate.post_spans([otlp.Span()]).ok
    gate.stop()
    assert store.size > MIB / 2 and all(store.ask(f"SELECT count(*) FROM {table}") for table in TABLES)

    gate = gateway(exporters=store.exporters(retention={"max_age": "1s"}))

    gate.wait_for_metric("profgate_store_deleted_blocks", 280, limit="max_age")
    empty_tables, log_index = 120_000, 32 << 10
    gate.wait_for(lambda: store.size < empty_tables + log_index, "the space to be given back")
    assert not any(store.ask(f"SELECT count(*) FROM {table}") for table in TABLES)


def test_a_query_whose_output_is_not_read_holds_up_nothing_and_takes_no_room(gateway, store):
    gate = gateway(exporters=store.exporters(retention={"max_size": "4MiB"}))
    fill(gate, 5)
    with subprocess.Popen([paths.binary(), "query", "--store", store.path], stdout=subprocess.PIPE) as query:
        start = query.stdout.read(1)

        with repeating(lambda: store.size) as sizes:
            send_spans(gate, 100)

        assert query.poll() is None and collapsed_total(start + query.stdout.read()) == 500
    assert max(sizes) <= 4 * MIB and not gate.metric("profgate_exporter_retries")


def test_queries_back_to_back_take_no_room_and_are_right_while_old_data_goes(gateway, store):
    gate = gateway(exporters=store.exporters(retention={"max_size": "4MiB"}), extensions={"viewer": {}})
    fill(gate, 40)

    def ask():
        flame = Api(gate.url("viewer"))("flame", type="cpu")
        return "damaged_parts" in flame, "[unknown]" in flame["stacks"]["names"], int(flame["total"]) % 100

    with repeating(ask) as first, repeating(ask) as second, repeating(lambda: store.size) as sizes:
        fill(gate, 120)

    assert max(sizes) <= 4 * MIB and gate.metric("profgate_store_deleted_blocks")
    assert set(first + second) == {(False, False, 0)}


def test_while_another_program_keeps_reading_the_log_takes_what_is_left_and_then_data_waits(gateway, store):
    gate = gateway(exporters=store.exporters(retention={"max_size": "4MiB"}, retry_on_failure=QUICK_RETRY))
    fill(gate, 1)
    with repeating(lambda: store.size) as sizes:
        with store.connection() as reader:
            reader.execute("BEGIN")
            assert reader.execute("SELECT count(*) FROM blocks").fetchone() == (1,)
            for _ in range(60):
                assert gate.post_spans([bulky_span(100)]).ok
            gate.wait_for_log("a program keeps a read transaction open")
            assert gate.metric("otelcol_exporter_sent_spans") >= 10
        wait_until_stored(gate)

    assert max(sizes) <= 4 * MIB and gate.metric("otelcol_exporter_sent_spans") == 60


def test_a_block_larger_than_the_store_is_refused_and_displaces_nothing(gateway, store):
    gate = gateway(exporters=store.exporters(retention={"max_size": "1MiB"}))
    fill(gate, 2)

    assert gate.post_spans([bulky_span(1500)]).ok

    gate.wait_for_log("more than retention.max_size")
    assert store.total() == 200


@pytest.fixture
def there(store, cleanup):
    """Runs a command where the store's folder is a disk of 20 MiB."""
    return cleanup.enter_context(disks.small_disk(store.path.parent))


@pytest.mark.parametrize(("max_size", "roll_up"), [("2GiB", True), (0, False)])
def test_on_a_disk_smaller_than_the_limit_old_data_makes_room_beside_the_queue(
    gateway, store, there, max_size, roll_up
):
    gate = gateway(
        exporters=store.exporters(retention={"max_size": max_size, "roll_up": roll_up}),
        extensions={"viewer": {}},
        env={"STATE_DIRECTORY": str(store.path.parent)},
        launcher=there,
    )

    for turn in range(40):
        for _ in range(10):
            assert gate.post_spans([bulky_span(100, name=str(turn))]).ok
        wait_until_stored(gate)

    endpoints = Api(gate.url("viewer"))("endpoints", service="shop")["endpoints"]
    kept = {int(row["name"]): row["requests"] for row in endpoints}
    assert [kept.get(turn) for turn in range(37, 40)] == [10] * 3
    deleted = gate.metric("profgate_store_deleted_blocks", limit="disk")
    assert 0 < deleted <= 370 and sum(kept.values()) == (400 if roll_up else 400 - deleted)
    assert subprocess.check_output([*there, "find", store.path.parent, "-name", "queue.db"])
    assert not gate.metric("profgate_exporter_retries") and "the disk has room for only" in gate.log


def fill_disk(there, store):
    filler = store.path.with_name("filler")
    subprocess.run(
        [*there, "dd", "if=/dev/zero", f"of={filler}", "bs=4k", "oflag=append", "conv=notrunc"],
        capture_output=True,
    )
    return filler


def test_a_program_that_fills_the_disk_gets_only_a_part_of_the_stores_space(gateway, store, there):
    gate = gateway(exporters=store.exporters(retry_on_failure=QUICK_RETRY), launcher=there)
    send_spans(gate, 80)

    for _ in range(8):
        fill_disk(there, store)
        send_spans(gate, 5)

    assert 120 - gate.metric("profgate_store_deleted_blocks") >= 50


def test_on_a_full_disk_data_waits_and_is_then_stored_whole(gateway, store, there):
    gate = gateway(exporters=store.exporters(retry_on_failure=QUICK_RETRY), launcher=there)
    fill(gate, 1)
    filler = fill_disk(there, store)

    assert gate.post_otlp(novelty()).ok
    gate.wait_for_log("disk is full")
    subprocess.run([*there, "rm", filler], check=True)
    fill(gate, 1)

    output = subprocess.check_output([*there, paths.binary(), "query", "--store", store.path])
    assert collapsed_total(output) == 300 and b"[unknown]" not in output
