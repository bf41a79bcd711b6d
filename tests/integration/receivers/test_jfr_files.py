import gzip
import signal

import pytest

from support import otlp
from support.waiting import wait_for


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "recordings").mkdir()
    return tmp_path / "recordings"


@pytest.fixture
def watching(receiving, folder):
    def start(**settings):
        return receiving(jfr_files={"directory": str(folder), "poll_interval": "50ms"} | settings)

    return start


@pytest.fixture
def arrives(backend, totals_of):
    """Waits until the backend has exactly the samples of these bytes."""

    def wait(data, only=None, less=None):
        skipped = totals_of(less) if less else {}
        wanted = {
            kind: total - skipped.get(kind, 0)
            for kind, total in totals_of(data).items()
            if only in (None, kind)
        }
        wait_for(
            lambda: otlp.totals(backend.samples()) == wanted,
            lambda: f"{wanted}; got {otlp.totals(backend.samples())}",
        )

    return wait


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_growing_file_is_read_once_across_restarts_and_renames(watching, arrives, folder, recording):
    first, second, third = recording("ap45-spans").chunks[:3]
    path = folder / "app.jfr"
    path.write_bytes(first + second[:5000])
    gate = watching()
    arrives(first)
    append(path, second[5000:])
    arrives(first + second)
    assert gate.stop() == 0

    append(path, third)
    path.rename(folder / "renamed.jfr")
    gate = watching()
    arrives(first + second + third)
    assert gate.stop() == 0
    arrives(first + second + third)


def test_rewritten_file_is_read_from_its_start(watching, arrives, folder, recording):
    first, second = recording("ap45-spans").chunks[:2]
    (folder / "app.jfr").write_bytes(first)
    watching()
    arrives(first)
    (folder / "app.jfr").write_bytes(second)
    arrives(first + second)


def test_subfolders_name_instances_and_other_files_are_left(watching, arrives, backend, folder, chunk):
    (folder / "one").mkdir()
    (folder / "one/a.jfr.gz").write_bytes(gzip.compress(chunk))
    (folder / "b.txt").write_bytes(chunk)
    (folder / "link.jfr").symlink_to(folder / "b.txt")
    gate = watching(resource={"service.name": "a&b"}, tenant="team")
    arrives(chunk)
    assert gate.stop() == 0
    assert all(s.resource == {"service.name": "a&b", "service.instance.id": "one"} for s in backend.samples())
    assert {request.headers["x-scope-orgid"] for request in backend.requests} == {"team"}


def test_damage_and_oversized_chunks_are_reported_and_passed(watching, arrives, folder, recording):
    small, medium, large = sorted(recording("ap45-spans").chunks[:3], key=len)
    (folder / "app.jfr").write_bytes(small + b"rubbish" * 100 + large + medium)
    gate = watching(max_chunk_size=len(medium))
    arrives(small + medium)
    gate.wait_for_log(f"app.jfr: skipped 700 bytes at offset {len(small)}")
    gate.wait_for_log("max_chunk_size")


def test_start_at_end_skips_only_what_the_first_start_finds(watching, arrives, folder, recording):
    first, second = recording("ap45-spans").chunks[:2]
    (folder / "app.jfr").write_bytes(first)
    gate = watching(start_at="end")
    gate.wait_for(lambda: list(folder.glob(".profgate-*")), "the state file")
    assert gate.stop() == 0
    append(folder / "app.jfr", second)
    watching(start_at="end")
    arrives(first + second, less=first)


def test_what_a_crash_left_unsent_is_read_again(watching, arrives, backend, folder, chunk):
    (folder / "app.jfr").write_bytes(chunk)
    backend.answer(503)
    gate = watching()
    backend.wait_for_request()
    gate.wait_for(lambda: list(folder.glob(".profgate-*")), "the state file")
    gate.stop(signal.SIGKILL)
    backend.recover()
    watching()
    arrives(chunk)


def test_state_file_that_is_damaged_is_survived_and_a_newer_one_refused(
    gateway, watching, arrives, folder, chunk
):
    (folder / "app.jfr").write_bytes(chunk)
    state = folder / "state"
    state.write_text("profgate-jfr-files 2\n")
    receivers = {"jfr_files": {"directory": str(folder), "state_file": str(state)}}
    refusing = gateway(receivers=receivers, exporters={"debug": {}}, wait=False)
    assert refusing.wait() != 0 and "newer" in refusing.log and state.read_text() == "profgate-jfr-files 2\n"
    state.write_bytes(b"\0\0\0")
    watching(state_file=str(state)).wait_for_log("is damaged")
    arrives(chunk)


def test_jvm_with_only_the_flight_recorder_is_followed_while_it_runs(
    watching, arrives, backend, folder, shop, tmp_path
):
    gate, dump = watching(profile_types=["cpu"]), tmp_path / "whole.jfr"
    recorder = [
        f"-XX:StartFlightRecording:settings=profile,filename={dump}",
        f"-XX:FlightRecorderOptions:repository={folder}",
    ]
    service = shop(recorder)

    def flushes_seen():
        service.drive(1)
        return len(backend.profile_requests()) >= 3

    gate.wait_for(flushes_seen, "profiles of the running JVM")
    gate.config["receivers"]["jfr_files"]["poll_interval"] = "60ms"
    assert gate.reload(gate.config)
    service.drive(1)
    service.stop()

    arrives(dump.read_bytes(), only="cpu")
    assert not gate.log_lines("warn")
    assert any("com.example.shop" in frame for sample in backend.samples() for frame in sample.stack)
    assert str(service.pid) in backend.samples()[0].resource["service.instance.id"]
