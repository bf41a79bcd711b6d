"""Findings about real JVMs. `make test-leaks` runs the slow ones, and leak.jfr.xz is such a run of `heap`."""

import concurrent.futures
import lzma
import subprocess
from pathlib import Path

import pytest

from support.answer_workloads import record
from support.recordings import Recording, split_chunks
from support.store import wait_until_stored
from support.traffic import ask, named

LEAK_A_MINUTE = 5_000_000
HEAP_LEAK = ["Sessions", "240", str(LEAK_A_MINUTE // 60), "20000000", "heap"]


def record_with_the_jdk(classes, path, command, options=""):
    recorder = f"-XX:StartFlightRecording=settings=profile,filename={path}{options}"
    program = [f"com.example.answers.{command[0]}", *command[1:]]
    subprocess.run(["java", "-Xmx256m", recorder, "-cp", classes, *program], check=True, timeout=300)
    return path


def assert_only_leak(answer, method, bytes_a_minute):
    assert named(answer) == [("leak", method)]
    print(answer["findings"][0]["summary"])
    assert 0.5 < answer["findings"][0]["bytes_per_minute"] / bytes_a_minute < 2


def test_a_leak_is_named_with_its_rate_and_the_cache_beside_it_is_not(served, tmp_path):
    data = lzma.decompress(Path(__file__).with_name("leak.jfr.xz").read_bytes())
    (tmp_path / "leak.jfr").write_bytes(data)
    for chunk in split_chunks(data):
        assert served.gate.post_jfr(chunk).ok
        wait_until_stored(served.gate)

    for answer in ask("explain", tmp_path / "leak.jfr"), served.ask("explain", "--service", "shop"):
        assert_only_leak(answer, "Sessions#audit", LEAK_A_MINUTE)
        assert 3600 < answer["findings"][0]["full_in_s"] < 3 * 3600
    live = {row["name"]: row["value"] for row in served.ask("top", "--type", "live")["rows"]}
    assert live["Sessions#audit"] == pytest.approx(4 * LEAK_A_MINUTE, rel=0.4)


def test_the_agent_writes_a_folder_in_which_a_convoy_is_found(classes, tmp_path):
    folder = record(classes, tmp_path / "profiles", ["Convoy", "3"], ["-Dprofgate.upload.interval=1s"])

    (path,) = folder.iterdir()
    assert Recording(path).chunks
    assert ("lock", "Convoy#book") in named(ask("explain", folder))
    assert not ask("diff", folder, folder, "--type", "wall", "--fail-above", "0%")["findings"]


def test_a_recording_of_the_jdk_names_a_monitors_previous_owner(classes, tmp_path):
    answer = ask("explain", record_with_the_jdk(classes, tmp_path / "jdk.jfr", ["Convoy", "3"]))

    (finding,) = (each for each in answer["findings"] if each["method"] == "Convoy#book")
    assert "previous owner was the thread" in finding["evidence"][-1]


@pytest.mark.slow
def test_leaks_of_running_jvms_are_found_within_four_minutes(classes, tmp_path):
    events = "-Dprofgate.events=cpu,wall,alloc,lock"
    native_leak = ["Sessions", "240", "500000", "20000000", "native"]
    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        heap = pool.submit(record, classes, tmp_path / "heap", HEAP_LEAK, ["-Xmx512m", f"{events},live"])
        # So small a heap has its old generation collected several times.
        plain = pool.submit(record, classes, tmp_path / "plain", HEAP_LEAK, ["-Xmx96m"])
        cache = pool.submit(record, classes, tmp_path / "cache", [*HEAP_LEAK[:-1], "none"], ["-Xmx96m"])
        native = pool.submit(record, classes, tmp_path / "native", native_leak, [f"{events},native-alloc"])
        fast_leak = ["Sessions", "25", "1000000", "4000000", "heap"]
        jdk = pool.submit(
            record_with_the_jdk, classes, tmp_path / "jdk.jfr", fast_leak, ",path-to-gc-roots=true"
        )

    assert_only_leak(ask("explain", heap.result()), "Sessions#audit", LEAK_A_MINUTE)
    assert_only_leak(ask("explain", native.result()), "Sessions#compress", 30_000_000)
    (rising,) = ask("explain", plain.result())["findings"]
    assert rising["kind"] == "heap_growth" and f"{events[2:]},live" in rising["summary"]
    assert 0.5 < rising["bytes_per_minute"] / LEAK_A_MINUTE < 2
    assert not ask("explain", cache.result())["findings"]
    of_jdk = ask("explain", jdk.result())
    assert_only_leak(of_jdk, "Sessions#audit", 60_000_000)
    assert "Sessions.AUDIT" in of_jdk["findings"][0]["evidence"][1]
