import pytest

from support.viewer import Api


@pytest.fixture
def viewed(gateway):
    """viewed(viewer={...}, **parts) gives a gateway with a store and a viewer, and a client of its API."""

    def start(viewer=None, extensions=None, exporters=None, **parts):
        gate = gateway(
            exporters={"store": {"path": "store.db"}} | (exporters or {}),
            extensions=(extensions or {}) | {"viewer": viewer or {}},
            **parts,
        )
        return gate, Api(gate.url("viewer"))

    return start
