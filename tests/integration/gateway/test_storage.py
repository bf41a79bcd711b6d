"""The durable queue and the journal: a success reply means committed."""

import contextlib
import ctypes
import os
import random
import resource
import shutil
import signal
import sqlite3
import stat
import subprocess
import time
from pathlib import Path

import pytest

from support import disks, otlp, paths
from support.gateway import shipped_config
from support.load import Fleet, arrivals, imbalances

HERE = Path(__file__).parent
IN_MEMORY = {"sending_queue": {"storage": "none"}}
DURABLE = {
    "sending_queue": {"storage": "file_storage"},
    "retry_on_failure": {"initial_interval": "10ms", "max_interval": "100ms"},
}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "storage"


@pytest.fixture
def start(gateway, backend, folder):
    def start_gateway(storage=None, exporters=None, **options):
        return gateway(
            exporters={"otlp_http": backend.exporter | DURABLE} | (exporters or {}),
            extensions={"file_storage": {"directory": str(folder)} | (storage or {})},
            **options,
        )

    return start_gateway


def heavy(name, size=200_000):
    return [otlp.Span(name, attributes={"ballast": os.urandom(size)})]


def names(backend):
    return [span.name for span in backend.spans()]


def disk_use(folder):
    return sum(path.stat().st_size for path in folder.glob("queue.db*"))


def fill(gate):
    """Sends until it is refused. Gives the names that were acknowledged, and the refusal."""
    for number in range(1000):
        if not (answer := gate.post_spans(heavy(str(number)))).ok:
            return {str(n) for n in range(number)}, answer
    raise AssertionError("it was never refused")


def drain(gate):
    gate.wait_for(lambda: gate.metric("profgate_storage_bytes") == 0, "the storage to empty")


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
def test_what_was_queued_during_an_outage_is_sent_by_the_next_start_with_its_tenant(
    start, backend, chunk, folder, profgate, end
):
    backend.answer(503)
    gate = start()
    assert gate.post_jfr(chunk, headers={"X-Scope-OrgID": "acme"}).ok and gate.post_spans([otlp.Span()]).ok
    assert (
        b"queued for otlp_http: 2 requests" in profgate("queue", "list", "--config", gate.config_path).stdout
    )
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())} == {0o700, 0o600}
    gate.stop(end)
    assert end == signal.SIGKILL or gate.log_lines(f"left 2 requests in {folder}")

    backend.recover()
    gate = start()
    assert gate.post_jfr(chunk, headers={"X-Scope-OrgID": "acme"}).ok
    drain(gate)
    assert arrivals(backend) == {"chunks": {"one": 1}, "spans": {"one": 1}} and imbalances(gate) == {}
    assert {(r.path.split("/")[-1], r.headers.get("x-scope-orgid")) for r in backend.requests} == {
        ("profiles", "acme"),
        ("traces", None),
    }


def test_spans_that_correlate_holds_outlast_a_kill_and_still_meet_their_chunks(start, backend, recording):
    recorded, holding = recording("ap45-spans"), {"correlate": {"wait": "5m"}}
    spans = otlp.true_spans(recorded.truth)
    gate = start(processors=holding)
    assert gate.post_spans(spans).ok
    assert gate.metric("profgate_component_held_items", component="correlate") == len(spans)
    gate.kill()

    gate = start(processors=holding)
    assert gate.post_jfr(recorded.data).ok and gate.stop() == 0
    assert sorted(s.span_id for s in backend.spans() if not s.inferred) == sorted(s.span_id for s in spans)
    assert any(span.inferred for span in backend.spans())
    assert start(processors=holding).metric("profgate_storage_bytes") == 0


def test_a_dead_exporter_without_storage_causes_no_replay_to_the_others(start, backend, new_backend):
    dead = new_backend()
    dead.answer(503)
    gate = start(
        exporters={"otlp_http/dead": dead.exporter | IN_MEMORY}, processors={"batch": {"timeout": "50ms"}}
    )
    assert gate.post_spans([otlp.Span()]).ok
    drain(gate)
    assert gate.metric("otelcol_exporter_queue_size", exporter="otlp_http/dead") == len(backend.spans()) == 1
    dead.answer(200)


def test_at_its_cap_it_pushes_back_and_afterwards_gives_the_space_back(start, backend, folder):
    backend.answer(503)
    gate = start({"max_size": "8MiB"}, service={"memory_budget": "16MiB"})
    acknowledged, refusal = fill(gate)
    assert refusal.status == 503 and "max_size" in refusal.text and len(acknowledged) == 42
    assert gate.metric("profgate_exporter_queue_memory_bytes") < 2 << 20 < disk_use(folder)
    backend.answer(200)
    gate.wait_for(lambda: disk_use(folder) < 2 << 20, "the file to shrink")
    drain(gate)
    assert sorted(names(backend)) == sorted(acknowledged)


def check_refusal_and_recovery(gate, backend, mend=lambda: None):
    acknowledged, refusal = fill(gate)
    assert acknowledged and refusal.status == 503 and "cannot write to" in refusal.text
    gate.wait_for_log("error file_storage: cannot write to")
    mend()
    backend.answer(200)
    gate.wait_for_log("takes writes again")
    gate.wait_for(lambda: gate.post_spans(heavy("after")).ok, "it to accept again")
    drain(gate)
    assert set(names(backend)) >= acknowledged | {"after"}


@pytest.fixture
def small_disk(folder):
    with disks.small_disk(folder) as launcher:
        yield launcher


def test_on_a_full_disk_the_queue_drains_and_accepts_again(start, backend, small_disk):
    backend.answer(503)
    check_refusal_and_recovery(start(launcher=small_disk), backend)


def test_all_that_was_acknowledged_before_the_disk_filled_is_on_it(start, backend, small_disk):
    backend.answer(503)
    gate = start(launcher=small_disk)
    acknowledged, _ = fill(gate)
    gate.kill()
    backend.recover()
    drain(start(launcher=small_disk))
    assert set(names(backend)) == acknowledged


def test_a_failed_write_is_refused_and_passes(start, backend):
    backend.answer(503)
    gate = start()
    original = resource.prlimit(gate.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(gate.pid, resource.RLIMIT_FSIZE, (2 << 20, original[1]))
    check_refusal_and_recovery(
        gate, backend, lambda: resource.prlimit(gate.pid, resource.RLIMIT_FSIZE, original)
    )


def test_a_chunk_whose_commit_failed_is_not_taken_for_a_duplicate(start, backend, chunk):
    backend.answer(503)
    gate = start()
    original = resource.prlimit(gate.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(gate.pid, resource.RLIMIT_FSIZE, (8000, original[1]))
    assert gate.post_jfr(chunk).status == 503
    resource.prlimit(gate.pid, resource.RLIMIT_FSIZE, original)
    gate.wait_for(lambda: gate.post_jfr(chunk).ok, "the retry to be taken")
    gate.kill()
    backend.recover()
    drain(start())
    assert arrivals(backend)["chunks"] == {"one": 1}


def test_a_read_only_folder_stops_the_start(start, folder):
    gate = start()
    assert gate.stop() == 0
    (folder / "queue.db").unlink()
    folder.chmod(0o500)

    def obey_permissions():
        drop_from_bounding_set, dac_override = 24, 1
        ctypes.CDLL(None).prctl(drop_from_bounding_set, dac_override, 0, 0, 0)

    command = [paths.binary(), "--config", gate.config_path, "--set", "service.telemetry.metrics.level=none"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, preexec_fn=obey_permissions)
    assert result.returncode == 1 and f"{folder}/queue.db: cannot write: Permission denied" in result.stderr


def test_two_gateways_cannot_share_a_folder(start, folder):
    start()
    second = start({"timeout": "0s"}, wait=False)
    assert second.wait() == 1 and f"another gateway is using {folder}" in second.log


@pytest.fixture
def stored_file(start, backend, folder):
    """A queue file with the spans "0" to "19"."""
    backend.answer(503)
    gate = start()
    assert all(gate.post_spans(heavy(str(number), 50_000)).ok for number in range(20))
    assert gate.stop() == 0
    backend.recover()
    return folder / "queue.db"


@pytest.mark.parametrize("damage, least_saved", [("cut", 5), ("overwritten", 0)])
def test_a_damaged_file_is_set_aside_and_the_gateway_starts(
    start, backend, folder, stored_file, damage, least_saved
):
    data = stored_file.read_bytes()
    damaged = data[: len(data) * 9 // 10] if damage == "cut" else random.Random(1).randbytes(len(data))
    stored_file.write_bytes(damaged)
    gate = start()
    saved = int(gate.wait_for_log("queue.db is damaged .* set aside").split(" records could")[0].split()[-1])
    assert damaged in [path.read_bytes() for path in folder.glob("queue.db.damaged-*")]
    assert gate.post_spans([otlp.Span("new")]).ok
    drain(gate)
    assert saved >= least_saved and len(set(names(backend))) == saved + 1


def test_a_changed_byte_costs_only_its_own_request(start, backend, stored_file):
    with contextlib.closing(sqlite3.connect(stored_file)) as database, database:
        database.execute("UPDATE records SET tenant = 'x' WHERE id = (SELECT min(id) FROM records)")
    gate = start()
    drain(gate)
    assert len(names(backend)) == 19 and gate.log_lines("dropped 1 spans.*does not match its checksum")


def test_a_file_from_a_newer_version_is_refused_untouched(start, folder, stored_file):
    with contextlib.closing(sqlite3.connect(stored_file)) as database:
        database.execute("PRAGMA user_version = 2")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    gate = start(wait=False)
    assert gate.wait() == 1 and "format version 2" in gate.log
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_the_files_of_format_version_1_are_read(start, backend, folder, profgate):
    shutil.unpack_archive(HERE / "storage-version-1.tar.gz", folder)
    gate = start(processors={"batch": {}})
    assert profgate("queue", "replay", "--config", gate.config_path).returncode == 0
    assert sorted(span.name for span in backend.wait_for_spans(3)) == ["journaled", "queued", "refused"]


def test_a_reload_keeps_the_storage_and_can_turn_it_on(gateway, backend, folder):
    backend.answer(503)
    gate = gateway(exporters={"otlp_http": backend.exporter | IN_MEMORY})
    assert gate.post_spans([otlp.Span("in memory")]).ok
    for size in ("1GiB", "2GiB"):
        storage = {"file_storage": {"directory": str(folder), "max_size": size}}
        service = gate.config["service"] | {"extensions": ["file_storage"]}
        exporters = {"otlp_http": backend.exporter | DURABLE}
        assert gate.reload(gate.config | {"exporters": exporters, "extensions": storage, "service": service})
        assert gate.post_spans([otlp.Span(size)]).ok
    assert gate.metric("profgate_storage_bytes") > 0
    backend.answer(200)
    gate.wait_for(lambda: gate.metric("otelcol_exporter_queue_size") == 0, "the queue to empty")
    assert sorted(names(backend)) == ["1GiB", "2GiB", "in memory"]


@pytest.mark.parametrize("between", ["no storage", "no exporter"])
def test_what_is_stored_is_sent_once_after_reloads_there_and_back(start, backend, between):
    backend.answer(hang=True)
    gate = start(service={"drain_timeout": "10m"})
    assert all(gate.post_spans([otlp.Span(name)]).ok for name in "abc")
    backend.wait_for_request(3)
    durable, other = gate.config, "otlp_http" if between == "no storage" else "otlp_http/other"
    service = durable["service"] | {"pipelines": {"traces": {"receivers": ["otlp"], "exporters": [other]}}}
    assert gate.reload(durable | {"exporters": {other: backend.exporter}, "service": service})
    assert gate.reload(durable)
    backend.answer(200)
    drain(gate)
    assert gate.post_spans([otlp.Span("d")]).ok and gate.stop() == 0
    assert sorted(names(backend)) == list("abcd")


@pytest.mark.parametrize(
    "rounds", [12, pytest.param(200, marks=[pytest.mark.slow, pytest.mark.timeout(1800)])]
)
@pytest.mark.parametrize("configuration", ["shipped", "file_storage"])
def test_kills_at_random_moments_lose_nothing_that_was_acknowledged(
    start, gateway, backend, new_backend, chunk, rounds, configuration
):
    chance = random.Random(rounds)
    moods = [{"status": 200}, {"status": 503}, {"drop": True}, {"hang": True}]
    if configuration == "shipped":
        gate = gateway(shipped_config(backend, new_backend()))
    else:
        gate = start(processors={"correlate": {"wait": "100ms"}})
    with Fleet(gate.addresses, chunk, senders=3) as fleet:
        for number in range(rounds):
            backend.answer(**moods[number % len(moods)])
            # One kill in five comes during the start, when the journal is being replayed.
            if number % 5 != 4:
                fleet.wait_for_more()
            time.sleep(chance.uniform(0, 0.2 if number % 5 != 4 else 0.03))
            gate.kill()
            gate = gateway(gate.config, wait=False, folder=gate.folder)
        backend.answer(200)
        fleet.wait_for_more()
    gate.wait_until_listening(gate.metrics_address)
    assert gate.stop() == 0
    drain(gateway(gate.config, folder=gate.folder))
    for kind, counts in arrivals(backend).items():
        assert fleet.acknowledged[kind] - counts.keys() == set()
        print(
            f"{kind}: {len(fleet.acknowledged[kind])} acknowledged, {counts.total() - len(counts)} duplicates"
        )
