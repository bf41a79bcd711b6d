import contextlib

import pytest

from support import otlp
from support.raw_clients import Http1, Http2


@pytest.fixture
def receiving(gateway, backend):
    """receiving(jfr={...}) starts a gateway with those receivers, which exports to `backend`."""

    def start(extensions=None, service=None, **receivers):
        exporters = {"otlp_http": backend.exporter}
        return gateway(receivers=receivers, exporters=exporters, extensions=extensions, service=service)

    return start


@pytest.fixture
def delivered(backend):
    """Stops a gateway, which flushes it, and gives every sample that the backend got."""

    def finish(gate):
        assert gate.stop() == 0
        return backend.samples()

    return finish


@pytest.fixture
def totals_of(profgate):
    """What `convert` finds in a recording."""

    def convert(data):
        run = profgate("convert", "-", "--format", "otlp", stdin=data)
        assert run.returncode in (0, 3), run.stderr
        return otlp.totals(otlp.samples_of([otlp.ProfilesRequest.FromString(run.stdout)]))

    return convert


@pytest.fixture
def http1(cleanup):
    return lambda *where: cleanup.enter_context(contextlib.closing(Http1(*where)))


@pytest.fixture
def http2(cleanup):
    return lambda *where: cleanup.enter_context(contextlib.closing(Http2(*where)))
