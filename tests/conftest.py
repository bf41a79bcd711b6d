"""Fixtures for the scenarios. What they start is stopped after the test, newest first."""

import contextlib
import itertools

import pytest

pytest.register_assert_rewrite("support")

from support import jvm, paths, peers, recordings
from support.backends import GrpcBackend, HttpBackend
from support.certs import Authority
from support.gateway import Gateway, build_config, run_profgate
from support.private_network import PrivateNetwork


@pytest.fixture(autouse=True, scope="session")
def state_home(tmp_path_factory):
    """Keeps a gateway that is no `Process` out of the user's own state folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def new_folder(tmp_path):
    numbers = itertools.count(1)
    return lambda name: tmp_path / f"{name}-{next(numbers)}"


@pytest.fixture
def watch(cleanup):
    """Ends a Process after the test. Its log is shown if the test fails."""

    def register(process, end=None):
        cleanup.callback(lambda: print(f"--- {process.log_path}\n{process.log[-6000:]}"))
        cleanup.callback(end or process.kill)
        return process

    return register


@pytest.fixture
def gateway(watch, new_folder):
    """gateway(exporters={...}, ...) as in `build_config`, or gateway(DICT_OR_YAML_TEXT).

    With the `folder` of an earlier one, it has the same configuration file and state folder.
    """

    def start(config=None, *, arguments=(), env=None, wait=True, launcher=(), folder=None, **parts):
        folder = folder or new_folder("gateway")
        gate = Gateway(folder, config or build_config(**parts), arguments, env, wait, launcher)
        return watch(gate, gate.close)

    return start


@pytest.fixture
def profgate():
    """profgate("convert", path, ...) gives a CompletedProcess with bytes."""
    return run_profgate


def _backend_starter(kind, cleanup):
    def start(*arguments, **options):
        started = kind(*arguments, **options)
        cleanup.callback(started.stop)
        return started

    return start


@pytest.fixture
def new_backend(cleanup):
    return _backend_starter(HttpBackend, cleanup)


@pytest.fixture
def new_grpc_backend(cleanup):
    return _backend_starter(GrpcBackend, cleanup)


@pytest.fixture
def backend(new_backend):
    return new_backend()


@pytest.fixture
def grpc_backend(new_grpc_backend):
    return new_grpc_backend()


@pytest.fixture
def start_peer(watch, new_folder):
    def start(kind, **options):
        peer = watch(kind(new_folder(kind.__name__.lower()), **options))
        peer.wait_until_ready()
        return peer

    return start


@pytest.fixture
def collector(start_peer):
    """collector(exporters=, processors=, tls=) starts a real OpenTelemetry Collector."""
    return lambda **options: start_peer(peers.Collector, **options)


@pytest.fixture
def jaeger(start_peer):
    return start_peer(peers.Jaeger)


@pytest.fixture
def pyroscope(start_peer):
    return start_peer(peers.Pyroscope)


@pytest.fixture
def network(start_peer):
    return start_peer(PrivateNetwork)


@pytest.fixture
def ca(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def recording():
    return recordings.recording


@pytest.fixture
def chunk():
    """One chunk from async-profiler, as bytes."""
    return recordings.recording("ap45-spans").chunks[0]


@pytest.fixture
def jdk():
    """jdk(21) / "bin/java"."""
    return paths.jdk


@pytest.fixture
def shop(start_peer):
    """shop(jvm.reporting_to(gate)) starts the demo shop with those JVM options."""
    return lambda options=(), **more: start_peer(jvm.Shop, options=options, **more)
