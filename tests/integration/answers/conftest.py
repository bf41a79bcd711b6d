import pytest

from support.answer_workloads import compile_into
from support.store import Store, wait_until_stored
from support.traffic import ask, send
from support.viewer import Api


class Served:
    """A gateway with a store and a viewer."""

    def __init__(self, gateway, path, **parts):
        self.store = Store(path)
        self.gate = gateway(exporters=self.store.exporters(), extensions={"viewer": {}}, **parts)
        self.api = Api(self.gate.url("viewer"))

    def send(self, *data, **more):
        send(self.gate, *data, **more)
        wait_until_stored(self.gate)

    def ask(self, command, *flags, code=0):
        return ask(command, "--store", self.store.path, *flags, code=code)


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    return compile_into(tmp_path_factory.mktemp("workloads"))


@pytest.fixture
def served(gateway, tmp_path):
    return Served(gateway, tmp_path / "profgate.db")
