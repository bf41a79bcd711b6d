"""`profgate` with no --config. Each test has a loopback address of its own, so it can use the usual ports."""

import random
import re
import shlex
import signal
import socket

import pytest
import yaml

from support import net, otlp, paths
from support.process import Process
from support.viewer import Api

PORTS = {
    "receivers.jfr.endpoint": 4319,
    "receivers.otlp.protocols.grpc.endpoint": 4317,
    "receivers.otlp.protocols.http.endpoint": 4318,
    "receivers.pyroscope.endpoint": 4040,
}


@pytest.fixture
def host():
    return "127." + ".".join(str(random.SystemRandom().randrange(2, 255)) for _ in range(3))


@pytest.fixture
def built_in(watch, new_folder, tmp_path, host):
    def start(*arguments, wait=True):
        env = {"PROFGATE_LISTEN": host, "HOME": str(tmp_path / "my ${home}"), "XDG_DATA_HOME": ""}
        process = watch(Process("gateway", [paths.binary(), *arguments], new_folder("gateway"), env))
        if wait:
            process.wait_for_log("Viewer")
        return process

    return start


@pytest.fixture
def occupy(cleanup, host):
    return lambda port: cleanup.enter_context(socket.create_server((host, port)))


def listening(api):
    return {int(e.rpartition(":")[2]) for each in api("status")["receivers"] for e in each["endpoints"]}


def test_the_configuration_is_on_localhost_with_the_store_in_the_data_folder(profgate):
    config = yaml.safe_load(profgate("print-config", env={"XDG_DATA_HOME": "/data"}).stdout)

    for key, port in (PORTS | {"extensions.viewer.endpoint": 4320}).items():
        value = config
        for part in key.split("."):
            value = value[part]
        assert value == f"localhost:{port}"
    assert config["exporters"]["store"]["path"] == "/data/profgate/store.db"
    assert [p["processors"] for p in config["service"]["pipelines"].values()] == [["correlate"]] * 2


def test_with_no_arguments_it_correlates_stores_and_shows_also_after_ctrl_c(
    built_in, host, recording, tmp_path
):
    run = recording("ap45-spans")
    spans = otlp.true_spans(run.truth)
    gate = built_in()
    assert f"Viewer  http://{host}:4320" in gate.log
    body = otlp.traces_request(spans).SerializeToString()
    assert net.post(f"http://{host}:4318/v1/traces", body, {"Content-Type": "application/x-protobuf"}).ok
    assert net.post(f"http://{host}:4319/v1/jfr?service.name=shop&service.instance.id=one", run.data).ok
    assert gate.stop(signal.SIGINT) == 0

    built_in()

    trace = Api(f"http://{host}:4320")("trace", trace=spans[0].trace_id)
    assert "Shop#chargeCard" in [span["name"] for span in trace["spans"]]
    folder = tmp_path / "my ${home}/.local/share/profgate"
    assert (folder / "store.db").exists() and not (folder / "store.db").stat().st_mode & 0o007


@pytest.mark.parametrize("keys", [[key] for key in PORTS] + [[key for key in PORTS if "otlp" in key]])
def test_a_busy_port_turns_off_only_that_receiver_and_the_named_set_moves_it(built_in, occupy, host, keys):
    for key in keys:
        occupy(PORTS[key])
    api = Api(f"http://{host}:4320")
    others = {port for key, port in PORTS.items() if key not in keys}

    gate = built_in()

    assert listening(api) == others and all(net.is_listening(f"{host}:{port}") for port in others)
    advice = re.findall(r"is in use.*--set (\S+):PORT", gate.log)
    assert advice == [f"{key}={host}" for key in keys]
    gate.signal(signal.SIGHUP)
    gate.wait_for_log("reloaded the configuration")
    assert listening(api) == others and gate.stop() == 0

    moved = built_in(*(f"--set={assignment}:{5000 + i}" for i, assignment in enumerate(advice)))
    assert (
        listening(api) == others | {5000 + i for i in range(len(keys))}
        and "so this receiver" not in moved.log
    )


@pytest.mark.parametrize(
    "ports, message",
    [([4320], "--set extensions.viewer.endpoint="), (PORTS.values(), "every receiver's port")],
)
def test_it_does_not_start_without_the_viewer_or_any_receiver(built_in, occupy, ports, message):
    for port in ports:
        occupy(port)
    gate = built_in(wait=False)
    assert gate.wait() == 1 and message in gate.log


@pytest.mark.alone
def test_a_jvm_with_the_printed_flags_gets_inferred_spans(built_in, occupy, host, shop):
    occupy(4318)
    gate = built_in()
    command = re.search(r"java (-javaagent:opentelemetry.*?)-jar ", gate.log, re.DOTALL)[1]
    flags = shlex.split(command.replace("\\\n", ""))
    flags[0] = f"-javaagent:{paths.jar('opentelemetry-javaagent')}"
    flags[1] = flags[1].replace(
        "=profgate-agent.jar", f"={paths.agent_jar()}"
    )  # Not beside a sanitizer's build.

    service = shop(flags)
    service.drive(2)
    service.stop()

    api = Api(f"http://{host}:4320")
    (jvm,) = gate.wait_for(lambda: [j for j in api("status")["jvms"] if j["correlated"]], "correlated spans")
    assert jvm["service"] == "my-service" and "inferred" in [each["outcome"] for each in jvm["outcomes"]]
    assert not service.log_lines("Failed to export")
