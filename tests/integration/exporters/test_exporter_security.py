"""TLS and credentials on the way out."""

import base64
import shutil

import pytest

from support import otlp
from support.certs import Authority
from support.exporting import QUICK_RETRY
from support.wire_peers import tunnel_over_tls


@pytest.mark.parametrize("fault", ["unknown CA", "expired", "another host name"])
def test_bad_server_certificate_is_refused_by_name(protocol, ca, tmp_path, fault):
    identity = {
        "unknown CA": lambda: Authority(tmp_path).issue(),
        "expired": lambda: ca.issue(expired=True),
        "another host name": lambda: ca.issue(["other.test"]),
    }[fault]()
    backend = protocol.new_backend(tls=identity)
    gate = protocol.gateway(backend.address, True, tls={"ca_file": ca.ca_file})

    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_log(f"certificate.*{fault}")
    assert not backend.requests


def test_server_is_verified_with_no_tls_settings_at_all(protocol, ca):
    backend = protocol.new_backend(tls=ca.issue())
    gate = protocol.gateway(backend.address, True)

    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_log("unknown CA")
    assert not backend.requests


def test_systems_cas_are_trusted_only_while_no_ca_is_named(gateway, protocol, ca, tmp_path):
    backend = protocol.new_backend(tls=ca.issue())
    [settings] = protocol.exporters(backend.address, True).values()
    pinned = settings | {"tls": {"ca_file": Authority(tmp_path).ca_file}}
    gate = gateway(
        exporters={protocol.name: settings, f"{protocol.name}/pinned": pinned},
        env={"SSL_CERT_FILE": ca.ca_file},
    )

    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_log("pinned.*unknown CA")
    assert len(backend.wait_for_spans()) == 1


@pytest.mark.parametrize("waiver", [{"server_name_override": "other.test"}, {"insecure_skip_verify": True}])
def test_host_name_check_can_be_redirected_or_waived(protocol, ca, waiver):
    backend = protocol.new_backend(tls=ca.issue(["other.test"]))

    assert (
        protocol.gateway(backend.address, True, tls={"ca_file": ca.ca_file, **waiver})
        .post_spans([otlp.Span()])
        .ok
    )

    assert backend.wait_for_spans()


def test_peer_without_tls_is_named_as_the_cause(protocol, collector):
    gate = protocol.gateway(collector().http_address, True)

    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_log("does not speak TLS")


def test_real_collector_over_mutual_tls_once_the_client_certificate_is_renewed(protocol, collector, ca):
    peer = collector(tls={**ca.issue().settings, "client_ca_file": ca.ca_file})
    address = peer.grpc_address if protocol.name == "otlp_grpc" else peer.http_address
    own, renewed = ca.issue(expired=True), ca.issue()
    gate = protocol.gateway(
        address, True, tls={"ca_file": ca.ca_file, "reload_interval": "10ms", **own.settings}
    )
    assert gate.post_spans([otlp.Span()]).ok
    gate.wait_for_log("refused our certificate as expired")

    shutil.copy(renewed.key_file, own.key_file)
    shutil.copy(renewed.cert_file, own.cert_file)

    assert len(peer.output.wait_for_spans()) == 1


def test_missing_client_certificate_is_named_as_the_cause(protocol, collector, ca):
    peer = collector(tls={**ca.issue().settings, "client_ca_file": ca.ca_file})
    address = peer.grpc_address if protocol.name == "otlp_grpc" else peer.http_address
    gate = protocol.gateway(address, True, tls={"ca_file": ca.ca_file})

    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_log("client certificate.*tls.cert_file")


def test_auth_extensions_sign_each_request(gateway, backend, grpc_backend, tmp_path):
    token = tmp_path / "token"
    token.write_text("first-token\n")
    extensions = {
        "bearertokenauth": {"filename": str(token)},
        "basicauth": {"client_auth": {"username": "me", "password": "pass:word"}},
    }
    exporters = {
        "otlp_grpc": {**grpc_backend.exporter, "auth": {"authenticator": "bearertokenauth"}, **QUICK_RETRY},
        "otlp_http": {**backend.exporter, "auth": {"authenticator": "basicauth"}},
    }
    gate = gateway(exporters=exporters, extensions=extensions)

    assert gate.post_spans([otlp.Span()]).ok

    assert grpc_backend.wait_for_request().headers["authorization"] == "Bearer first-token"
    assert (
        backend.wait_for_request().headers["authorization"]
        == f"Basic {base64.b64encode(b'me:pass:word').decode()}"
    )


def test_wrong_token_is_refused_by_another_gateway_and_both_say_so(gateway, protocol, backend):
    guarded = {"auth": {"authenticator": "bearertokenauth"}}
    second = gateway(
        receivers={"otlp": {"protocols": {"grpc": dict(guarded), "http": dict(guarded)}}},
        extensions={"bearertokenauth": {"token": "right-token"}},
        exporters={"otlp_http": backend.exporter},
    )
    address = second.addresses[protocol.name.replace("_", ".")]
    first = protocol.gateway(address, headers={"Authorization": "Bearer wrong-token"})

    assert first.post_spans([otlp.Span()]).ok

    first.wait_for_log("(HTTP 401|unauthenticated).*token")
    second.wait_for_log("token")
    assert not backend.requests and "wrong-token" not in first.log + second.log


def test_print_config_masks_the_exporters_secrets(gateway, profgate):
    exporters = {
        "otlp_http": {
            "endpoint": "http://127.0.0.1:1",
            "headers": {"key": "hunter2"},
            "proxy_url": "http://a:hunter2@127.0.0.1:1",
        },
        "pyroscope": {"endpoint": "http://127.0.0.1:1", "bearer_token": "hunter2"},
        "pyroscope/b": {
            "endpoint": "http://127.0.0.1:1",
            "basic_auth": {"username": "me", "password": "hunter2"},
        },
    }

    printed = profgate("print-config", "--config", gateway(exporters=exporters).config_path).stdout

    assert b"bearer_token" in printed and b"hunter2" not in printed


@pytest.mark.parametrize(
    ("proxy_name", "server_name", "fault"),
    [
        ("localhost", "127.0.0.1", None),
        ("other.test", "127.0.0.1", "another host name"),
        ("localhost", "localhost", "another host name"),
    ],
)
def test_https_proxy_and_the_server_behind_it_each_show_their_own_name(
    over_http, socket_peer, ca, proxy_name, server_name, fault
):
    backend = over_http.new_backend(tls=ca.issue([server_name]))
    identity = ca.issue([proxy_name])
    proxy = socket_peer(lambda connection, _: tunnel_over_tls(connection, identity, backend.address))
    proxy_url = f"https://localhost:{proxy.address.rpartition(':')[2]}"
    gate = over_http.gateway(backend.address, True, tls={"ca_file": ca.ca_file}, proxy_url=proxy_url)

    assert gate.post_spans([otlp.Span()]).ok

    if fault:
        gate.wait_for_log(fault)
    else:
        assert backend.wait_for_spans()
    assert proxy.connections and bool(backend.requests) != bool(fault)


def test_https_proxy_from_an_unknown_ca_is_named(over_http, socket_peer, backend, ca, tmp_path):
    identity = Authority(tmp_path).issue()
    proxy = socket_peer(lambda connection, _: tunnel_over_tls(connection, identity, backend.address))
    gate = over_http.gateway(
        backend.address, tls={"ca_file": ca.ca_file}, proxy_url=f"https://{proxy.address}"
    )

    assert gate.post_spans([otlp.Span()]).ok

    gate.wait_for_log("the proxy: .*unknown CA")
