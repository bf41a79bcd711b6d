import dataclasses

import pytest

from support.exporting import PATIENT, QUICK_RETRY
from support.wire_peers import SocketPeer


@dataclasses.dataclass
class Protocol:
    name: str
    new_backend: object
    new_gateway: object

    def endpoint(self, address, tls=False):
        scheme = "https" if tls else "http"
        return address if tls and self.name == "otlp_grpc" else f"{scheme}://{address}"

    def exporters(self, address, secured=False, **settings):
        return {
            self.name: {"endpoint": self.endpoint(address, secured), **PATIENT, **QUICK_RETRY, **settings}
        }

    def gateway(self, address, secured=False, **settings):
        return self.new_gateway(exporters=self.exporters(address, secured, **settings))


@pytest.fixture
def over_grpc(gateway, new_grpc_backend):
    return Protocol("otlp_grpc", new_grpc_backend, gateway)


@pytest.fixture
def over_http(gateway, new_backend):
    return Protocol("otlp_http", new_backend, gateway)


@pytest.fixture(params=["over_grpc", "over_http"])
def protocol(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def socket_peer(cleanup):
    def start(serve):
        peer = SocketPeer(serve)
        cleanup.callback(peer.close)
        return peer

    return start
