"""One broker serves all these tests, so they run in one process."""

from pathlib import Path

import pytest

from support import kafka

QUICK_RETRY = {"retry_on_failure": {"initial_interval": "20ms", "max_interval": "50ms"}}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.xdist_group("kafka"))


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    started = kafka.Broker(tmp_path_factory.mktemp("kafka"))
    yield started
    started.kill()


@pytest.fixture
def new_topic(broker):
    return lambda *arguments, **options: kafka.Topic(broker, *arguments, **options)


@pytest.fixture
def topic(new_topic):
    return new_topic()


@pytest.fixture
def edge(gateway):
    """edge(topic, KEY=...) writes to the topic, with more settings for its exporter."""

    def start(topic, receivers=None, **settings):
        return gateway(receivers=receivers, exporters={"kafka": topic.exporter | settings})

    return start


@pytest.fixture
def worker(gateway, backend):
    """worker(topic) reads the topic and exports to `backend`."""

    def start(topic, receiver=None, exporter=None, **parts):
        exporters = {"otlp_http": backend.exporter | QUICK_RETRY | (exporter or {})}
        return gateway(receivers={"kafka": topic.receiver | (receiver or {})}, exporters=exporters, **parts)

    return start
