import pytest

from support import agent_jvm


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    return agent_jvm.compile_workloads(tmp_path_factory.mktemp("classes"))


@pytest.fixture
def workload(watch, new_folder, classes, backend):
    """workload("Plain busy", engine="jfr") sends short chunks to `backend`. None leaves a setting out."""

    def start(main, **settings):
        given = {"endpoint": backend.url, "upload_interval": "300ms", **settings}
        given = {key: value for key, value in given.items() if value is not None}
        return watch(agent_jvm.Workload(new_folder("jvm"), classes, main, **given))

    return start


@pytest.fixture
def events(classes, new_folder, backend):
    """The events of these chunks, or of all that `backend` has taken."""
    return lambda chunks=None: agent_jvm.read_events(
        agent_jvm.chunks(backend) if chunks is None else chunks, classes, new_folder("chunks")
    )
