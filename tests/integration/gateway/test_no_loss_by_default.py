"""Crashes, restarts and outages, with no setting for queues or retries."""

import os
import random
import signal

import pytest

from support import disks, otlp, paths
from support.gateway import shipped_config
from support.load import Client, arrivals, imbalances
from support.process import Process
from support.store import Store
from support.viewer import Api

NO_FOLDER = {"STATE_DIRECTORY": "/dev/null/state"}


def servers(count):
    """Spans that `correlate` holds."""
    return [otlp.Span(f"span {number}", kind=2) for number in range(count)]


def heavy(name):
    return [otlp.Span(name, attributes={"ballast": os.urandom(200_000)})]


def names(backend):
    return sorted(span.name for span in backend.spans())


def is_profiles(request):
    return "profiles" in request.path


def test_the_shipped_configuration_keeps_held_spans_through_a_kill(gateway, backend, new_backend):
    gate = gateway(shipped_config(backend, new_backend()))
    assert gate.post_spans(servers(1000)).ok and not backend.requests
    gate.kill()

    assert gateway(gate.config, folder=gate.folder).stop() == 0

    assert len(backend.spans()) == 1000


@pytest.mark.parametrize(
    "arguments", [[], ["--config", paths.ROOT / "packaging/config.yaml"]], ids=["none", "package"]
)
def test_held_spans_reach_the_store_after_a_kill(watch, new_folder, tmp_path, profgate, arguments):
    host = "127." + ".".join(str(random.SystemRandom().randrange(2, 255)) for _ in range(3))
    env = {"PROFGATE_LISTEN": host, "HOME": str(tmp_path), "XDG_DATA_HOME": "", "XDG_STATE_HOME": ""}
    if arguments:
        env["STATE_DIRECTORY"] = str(tmp_path / "state")

    def start():
        gate = watch(Process("gateway", [paths.binary(), *arguments], new_folder("gateway"), env))
        gate.wait_for_log("is ready")
        return gate

    gate = start()
    assert Client(f"{host}:4318").post_traces(otlp.traces_request(servers(1000))) == 200
    gate.kill()
    listing = profgate("queue", "list", *arguments, env=env).stdout.decode()
    assert "journaled from otlp: 1 requests" in listing
    assert str(tmp_path / ("state" if arguments else ".local/state/profgate")) in listing

    gate = start()
    gate.wait_for_log("journal has been run again")
    assert gate.stop() == 0

    assert ": empty" in profgate("queue", "list", *arguments, env=env).stdout.decode()
    start()
    assert len(Api(f"http://{host}:4320")("traces", service="shop", limit=1000)["traces"]) == 1000


@pytest.mark.parametrize("env", [{}, NO_FOLDER], ids=["on disk", "in memory"])
def test_a_shutdown_waits_for_a_backend_that_is_restarting(gateway, backend, new_backend, env):
    backend.answer(503)
    gate = gateway(shipped_config(backend, new_backend()), env=env)
    assert gate.post_spans(servers(50)).ok

    gate.signal(signal.SIGTERM)
    first = backend.wait_for_request()
    gate.wait_for(lambda: backend.requests[-1].time > first.time + 2.5, "it to go on trying")
    backend.answer(200)

    assert gate.wait() == 0 and len(backend.spans()) == 50


def test_data_is_not_given_up_however_long_the_outage(gateway, backend):
    backend.answer(503, times=1, headers={"Retry-After": "420"})
    gate = gateway(exporters={"otlp_http": backend.exporter})
    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_log("will retry in 7m")

    assert gate.reload(gate.config | {"exporters": {"otlp_http": backend.exporter | {"timeout": "1m"}}})
    assert backend.wait_for_spans() and gate.metric("profgate_dropped_items") == 0


def test_one_of_two_backends_may_be_down_for_more_than_memory_holds(gateway, new_backend):
    dead, live = new_backend(), new_backend()
    dead.answer(503)
    exporters = {"otlp_http/dead": dead.exporter, "otlp_http/live": live.exporter}
    gate = gateway(exporters=exporters, service={"memory_budget": "16MiB"})
    sent = sorted(map(str, range(60)))
    assert all(gate.post_spans(heavy(name)).ok for name in sent)
    live.wait_for_spans(len(sent))

    dead.answer(200)

    assert gate.stop() == 0 and names(dead) == names(live) == sent


@pytest.fixture
def on_small_disk(tmp_path):
    with disks.small_disk(tmp_path / "disk") as launcher:
        yield {"launcher": launcher, "env": {"STATE_DIRECTORY": str(tmp_path / "disk")}}


def free_share(gate):
    disk = os.statvfs(f"/proc/{gate.pid}/root{gate.env['STATE_DIRECTORY']}")
    return disk.f_bavail / disk.f_blocks


def test_the_queue_leaves_room_on_a_small_disk_and_then_pushes_back(gateway, backend, on_small_disk):
    backend.answer(503)
    gate = gateway(exporters={"otlp_http": backend.exporter}, **on_small_disk)
    answers = [gate.post_spans(heavy(str(number))) for number in range(100)]
    taken = sorted(str(number) for number, answer in enumerate(answers) if answer.ok)

    assert 30 < len(taken) < 55 and "its share of the disk" in answers[-1].text
    assert free_share(gate) > 0.3 and gate.metric("profgate_storage_failures") == 0
    backend.answer(200)
    assert gate.stop() == 0 and names(backend) == taken


def test_a_removed_exporters_backlog_leaves_room_for_others_and_waits_for_its_return(
    gateway, new_backend, on_small_disk
):
    first, second = new_backend(), new_backend()
    first.answer(503)
    second.answer(503)
    old = gateway(exporters={"otlp_http/first": first.exporter}, **on_small_disk)
    taken = sum(old.post_spans(heavy("first")).ok for _ in range(60))
    old.kill()
    first.recover()
    gate = gateway(exporters={"otlp_http/second": second.exporter}, folder=old.folder, **on_small_disk)
    assert taken < 60 and gate.log_lines(f"{taken} records belong to components that no longer")

    assert all(gate.post_spans(heavy("second")).ok for _ in range(15))

    assert gate.reload(old.config) and len(first.wait_for_spans(taken)) == taken


def test_a_dead_backend_that_has_filled_the_disk_holds_up_no_other(gateway, new_backend, on_small_disk):
    dead, live = new_backend(), new_backend()
    dead.answer(503)
    gate = gateway(exporters={"otlp_http/dead": dead.exporter, "otlp_http": live.exporter}, **on_small_disk)
    for number in range(150):
        gate.wait_for(lambda: gate.post_spans(heavy("heavy")).ok, f"room for request {number}")

    live.wait_for_spans(150)

    evicted = gate.metric("otelcol_exporter_enqueue_failed_spans", exporter="otlp_http/dead")
    assert evicted > 100 and gate.wait_for_metric("profgate_exporter_dead_letters", evicted)
    assert gate.metric("profgate_storage_failures") == 0 and imbalances(gate) == {}


@pytest.mark.parametrize("hangs", [False, True], ids=["refused", "unanswered"])
def test_profiles_that_fail_hold_up_no_spans(gateway, picky, chunk, hangs):
    picky.fails, picky.hangs = is_profiles, hangs
    gate = gateway(exporters={"otlp_http": picky.exporter | {"timeout": "10m"}})
    for number in range(100):
        if number < 30:
            assert gate.post_jfr(chunk, {"service.name": "shop", "service.instance.id": str(number)}).ok
        assert gate.post_spans([otlp.Span()]).ok

    assert len(picky.wait_for_spans(100)) == 100

    picky.fails = lambda request: False
    picky.answer(200)
    assert gate.stop() == 0 and len(arrivals(picky)["chunks"]) == 30


def test_a_tenant_that_has_filled_the_queue_holds_up_no_other_tenant_or_signal(
    gateway, picky, chunk, on_small_disk
):
    picky.fails = lambda request: request.headers.get("x-scope-orgid") == "full" and not is_profiles(request)
    gate = gateway(exporters={"otlp_http": picky.exporter}, **on_small_disk)
    full, other = {"X-Scope-OrgID": "full"}, {"X-Scope-OrgID": "other"}
    gate.wait_for(
        lambda: not all(gate.post_spans(heavy("full"), headers=full).ok for _ in range(9)), "a refusal"
    )

    assert all(gate.post_spans([otlp.Span("other")], headers=other).ok for _ in range(50))
    assert gate.post_jfr(chunk, headers=full).ok

    assert picky.wait_for_spans(50) and picky.wait_for_samples()
    assert gate.metric("profgate_exporter_failing") == 1 and gate.metric("profgate_dropped_items") == 0


def test_what_a_backend_refuses_is_a_dead_letter_in_the_state_folder(gateway, backend, profgate):
    backend.answer(400, times=1)
    gate = gateway(exporters={"otlp_http": backend.exporter})
    assert gate.post_spans([otlp.Span("refused")]).ok
    gate.wait_for_metric("profgate_exporter_dead_letters")

    assert b"Sent 1 of 1" in profgate("queue", "replay", "--config", gate.config_path, env=gate.env).stdout

    assert names(backend) == ["refused"]


def test_what_a_file_still_holds_is_not_copied(gateway, backend, chunk, tmp_path):
    backend.answer(503)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/one.jfr").write_bytes(chunk)
    files = {"directory": str(tmp_path / "in"), "state_file": str(tmp_path / "places")}
    gate = gateway(receivers={"jfr_files": files}, exporters={"otlp_http": backend.exporter})
    gate.wait_for_metric("profgate_exporter_retries")
    assert gate.metric("profgate_exporter_durable") == 1 and gate.metric("profgate_storage_commits") == 0
    gate.kill()

    backend.recover()

    assert gateway(gate.config, folder=gate.folder) and backend.wait_for_samples()


def test_wait_for_result_needs_no_copy_unless_a_processor_holds_the_data(gateway, backend):
    exporters = {"otlp_http": backend.exporter | {"sending_queue": {"wait_for_result": True}}}
    direct = gateway(exporters=exporters)
    assert direct.post_spans([otlp.Span("direct")]).ok and not (direct.folder / "state").exists()

    holding = gateway(exporters=exporters, processors={"correlate": {}})
    assert holding.post_spans(servers(1)).ok
    holding.kill()

    assert gateway(holding.config, folder=holding.folder).stop() == 0
    assert names(backend) == ["direct", "span 0"]


def test_without_a_folder_it_runs_from_memory_and_says_so(gateway, backend, tmp_path):
    gate = gateway(
        exporters={"otlp_http": backend.exporter} | Store(tmp_path / "store.db").exporters(),
        extensions={"viewer": {}},
        env=NO_FOLDER,
    )

    assert gate.post_spans([otlp.Span()]).ok and backend.wait_for_spans()

    assert gate.log_lines("warn.*the queues are in memory.*/dev/null/state.*STATE_DIRECTORY")
    status = Api(gate.url("viewer"))("status")
    assert "/dev/null/state" in status["queues_in_memory"]
    assert [exporter["durable"] for exporter in status["exporters"]] == [False, False]
    assert "profgate_exporter_durable" in gate.metrics_page() and not gate.metric("profgate_exporter_durable")


def test_storage_none_writes_nothing_and_warns_of_nothing(gateway, backend):
    gate = gateway(exporters={"otlp_http": backend.exporter | {"sending_queue": {"storage": "none"}}})

    assert gate.post_spans([otlp.Span()]).ok and backend.wait_for_spans()

    assert not (gate.folder / "state").exists() and not gate.log_lines("warn")
