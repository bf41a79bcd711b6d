"""Which state folder a gateway takes."""

import shutil
import signal
import stat
from pathlib import Path

import pytest

from support import net, otlp, paths
from support.gateway import build_config
from support.load import Client
from support.process import Process


def names(backend):
    return [span.name for span in backend.spans()]


def folder_of(gate):
    return gate.wait_for_log("the state folder is").split()[-1]


@pytest.fixture
def host(tmp_path):
    """The environment that all gateways of one host share."""
    return {"STATE_DIRECTORY": str(tmp_path / "state")}


@pytest.fixture
def crashed(gateway, backend, host):
    """A gateway that was killed with the span "queued" unsent. Its backend works again."""
    backend.answer(503)
    gate = gateway(exporters={"otlp_http": backend.exporter}, env=host)
    assert gate.post_spans([otlp.Span("queued")]).ok
    gate.kill()
    backend.recover()
    return gate


@pytest.mark.parametrize(
    "env, root",
    [
        ({"STATE_DIRECTORY": "{0}/a:{0}/b", "XDG_STATE_HOME": "{0}/x"}, "a"),
        ({"STATE_DIRECTORY": "", "XDG_STATE_HOME": "{0}/x"}, "x/profgate"),
        ({"XDG_STATE_HOME": "relative", "HOME": "{0}/h"}, "h/.local/state/profgate"),
    ],
)
def test_the_environment_says_where_it_is_and_it_is_private(gateway, tmp_path, env, root):
    gate = gateway(exporters={"debug": {}}, env={name: value.format(tmp_path) for name, value in env.items()})

    assert folder_of(gate) == f"{tmp_path}/{root}/queues/1"
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / root).rglob("*")} == {0o700, 0o600}


@pytest.mark.parametrize("queue", [{}, {"storage": "none"}], ids=["default", "now in memory"])
def test_it_is_found_after_the_ports_and_the_backend_were_edited(crashed, gateway, new_backend, host, queue):
    moved = new_backend()

    gateway(
        exporters={"otlp_http": moved.exporter | {"sending_queue": queue}}, env=host, folder=crashed.folder
    )

    assert moved.wait_for_spans()[0].name == "queued"


def test_it_is_found_after_the_file_was_moved(crashed, gateway, backend, host):
    gateway(crashed.config, env=host)

    assert backend.wait_for_spans()[0].name == "queued"


def test_another_configuration_on_the_same_ports_does_not_get_its_data(
    crashed, gateway, backend, new_backend, host
):
    stranger = new_backend()
    other = gateway(crashed.config | {"exporters": {"otlp_http": stranger.exporter}}, env=host)
    assert other.log_lines(f"{folder_of(crashed)} has unsent data")
    assert other.stop() == 0 and not stranger.requests

    gateway(crashed.config, env=host, folder=crashed.folder)

    assert backend.wait_for_spans()


@pytest.mark.parametrize("together", [True, False], ids=["side by side", "one after the other"])
def test_gateways_that_share_a_file_each_keep_their_own(
    watch, new_folder, new_backend, host, tmp_path, together
):
    shared = tmp_path / "shared.yaml"
    shared.write_text(
        "receivers: {otlp: {protocols: {http: {endpoint: '${env:LISTEN}'}}}}\n"
        "exporters: {otlp_http: {endpoint: '${env:BACKEND}'}}\n"
        "service: {pipelines: {traces: {receivers: [otlp], exporters: [otlp_http]}}}\n"
    )
    backends = {name: new_backend() for name in "ab"}
    addresses = {name: net.free_address() for name in "ab"}

    def start(name):
        env = host | {"LISTEN": addresses[name], "BACKEND": backends[name].url}
        command = [paths.binary(), "--config", shared, "--set", "service.telemetry.metrics.level=none"]
        gate = watch(Process("gateway", command, new_folder(name), env))
        gate.wait_for_log("is ready")
        return gate

    gates = []
    for name in "ab":
        backends[name].answer(503)
        gates.append(start(name))
        assert Client(addresses[name]).post_traces(otlp.traces_request([otlp.Span(name)])) == 200
        if not together:
            gates[-1].kill()
    for gate in gates:
        gate.kill()

    for name in "ba":
        backends[name].recover()
        assert start(name).stop() == 0

    assert {name: names(backend) for name, backend in backends.items()} == {"a": ["a"], "b": ["b"]}


def test_a_gateway_takes_over_what_its_last_run_leaves_while_both_run(gateway, backend, host, tmp_path):
    backend.answer(503)
    old = gateway(exporters={"otlp_http": backend.exporter}, env=host)
    assert old.post_spans([otlp.Span("queued")]).ok
    old.signal(signal.SIGTERM)
    old_folder = folder_of(old)
    old.wait_for_log("the exporter is stopping")
    old.log_path.unlink()
    new = gateway(old.config, env=host, folder=old.folder)
    assert folder_of(new) != old_folder

    assert old.stop() == 0
    new.wait_for_log("1 requests from an earlier run")
    backend.answer(200)

    assert backend.wait_for_spans()[0].name == "queued"
    new.wait_for(lambda: len(list(tmp_path.glob("state/queues/*/queue.db"))) == 1, "the old file to go")


def test_both_folders_of_a_gateway_are_found_after_an_edit(crashed, gateway, backend, host):
    first = Path(folder_of(crashed))
    shutil.copytree(first, first.with_name("2"))

    gateway(exporters={"otlp_http": backend.exporter}, env=host, folder=crashed.folder)

    assert len(backend.wait_for_spans(2)) == 2


def test_a_reload_marks_the_folder_for_the_new_ports(gateway, backend, host):
    backend.answer(503)
    gate = gateway(exporters={"otlp_http": backend.exporter}, env=host)
    assert gate.reload(build_config(receivers={"otlp": {}}, exporters={"otlp_http": backend.exporter}))
    assert gate.post_spans([otlp.Span()]).ok
    gate.kill()
    backend.recover()

    gateway(gate.config, env=host)

    assert backend.wait_for_spans()


def test_a_queue_file_of_format_version_1_is_sent_from_a_state_folder(
    crashed, gateway, backend, host, profgate
):
    for path in Path(folder_of(crashed)).glob("queue.db*"):
        path.unlink()
    shutil.unpack_archive(Path(__file__).parent / "storage-version-1.tar.gz", folder_of(crashed))

    gate = gateway(crashed.config, env=host, folder=crashed.folder)

    assert profgate("queue", "replay", "--config", gate.config_path, env=host).returncode == 0
    assert sorted(span.name for span in backend.wait_for_spans(3)) == ["journaled", "queued", "refused"]
