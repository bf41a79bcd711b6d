"""TLS, credentials and tenants on the receiving side."""

import base64
import shutil
import ssl
import subprocess

import grpc
import pytest

from support import net, otlp
from support.certs import Authority
from support.raw_clients import connect, head

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def basic(credentials):
    return {"Authorization": "Basic " + base64.b64encode(credentials.encode()).decode()}


def test_tls_serves_both_versions_of_http(receiving, delivered, totals_of, ca, http2, chunk):
    gate = receiving(jfr={"tls": ca.issue().settings})
    context = ca.client_context()
    assert gate.post_jfr(chunk, {"service.name": "one"}, tls=context).ok
    context.set_alpn_protocols(["h2", "http/1.1"])
    client = http2(gate.addresses["jfr"], context)
    assert client.socket.selected_alpn_protocol() == "h2"
    assert client.post("/v1/jfr?service.name=two", chunk).status == 200
    assert otlp.totals(delivered(gate)) == {kind: 2 * total for kind, total in totals_of(chunk).items()}


def test_pipelined_requests_in_one_tls_record_are_all_answered(receiving, ca, http1):
    client = http1(receiving(jfr={"tls": ca.issue().settings}).addresses["jfr"], ca.client_context())
    client.send((head("/v1/jfr", 3000) + bytes(3000)) * 20)
    assert [client.reply().status for _ in range(20)] == [400] * 20


def test_mutual_tls_says_why_it_refuses_a_client(receiving, backend, ca, tmp_path):
    secured = {"tls": ca.issue().settings | {"client_ca_file": ca.ca_file}}
    gate = receiving(otlp={"protocols": {"grpc": dict(secured), "http": dict(secured)}})
    request = otlp.traces_request([otlp.Span()])
    for identity, cause in [
        (None, "showed no certificate"),
        (ca.issue(expired=True), "client's certificate has expired"),
        (Authority(tmp_path).issue(), "client's certificate is from an unknown CA"),
    ]:
        with pytest.raises(OSError):
            gate.post_otlp(request, tls=ca.client_context(identity))
        gate.wait_for_log(cause)
    with grpc.secure_channel(gate.addresses["otlp.grpc"], ca.grpc_credentials(ca.issue())) as channel:
        channel.unary_unary(EXPORT)(request.SerializeToString())
    assert gate.stop() == 0 and len(backend.spans()) == 1


def test_ca_file_of_a_server_vouches_for_no_client(receiving, ca, tmp_path, chunk):
    clients = Authority(tmp_path)
    gate = receiving(
        jfr={"tls": ca.issue().settings | {"ca_file": ca.ca_file, "client_ca_file": clients.ca_file}}
    )
    assert gate.post_jfr(chunk, tls=ca.client_context(clients.issue())).ok
    with pytest.raises(OSError):
        gate.post_jfr(b"", tls=ca.client_context(ca.issue()))


def test_log_says_when_a_client_refuses_our_certificate(receiving, ca, tmp_path):
    for identity, cause in [
        (ca.issue(expired=True), "as expired"),
        (Authority(tmp_path).issue(), "as from an unknown CA"),
        (ca.issue(["elsewhere.test"]), "check its host names"),
    ]:
        gate = receiving(jfr={"tls": identity.settings})
        with pytest.raises(ssl.SSLCertVerificationError):
            gate.post_jfr(b"", tls=ca.client_context())
        gate.wait_for_log(f"refused our certificate.*{cause}")


def test_tls_on_one_side_only_is_named(receiving, ca):
    gate = receiving(jfr={"tls": ca.issue().settings}, pyroscope={})
    answer = gate.post_jfr(b"")
    assert answer.status == 400 and "https://" in answer.text
    with pytest.raises(ssl.SSLError):
        connect(gate.addresses["pyroscope"], ca.client_context())
    gate.wait_for_log("speaks TLS, but this endpoint has none")


def test_older_tls_version_is_refused(receiving, ca):
    gate = receiving(
        jfr={"tls": ca.issue().settings | {"min_version": "1.3"}}, pyroscope={"tls": ca.issue().settings}
    )
    context = ca.client_context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    connect(gate.addresses["pyroscope"], context).close()
    with pytest.raises(ssl.SSLError):
        connect(gate.addresses["jfr"], context)
    gate.wait_for_log("min_version")


@pytest.mark.parametrize("interval", ["10ms", "0s"])
def test_certificate_changes_without_a_restart(receiving, ca, tmp_path, http1, interval):
    identity, other = ca.issue(), Authority(tmp_path)
    gate = receiving(jfr={"tls": identity.settings | {"reload_interval": interval}})
    kept, renewed = http1(gate.addresses["jfr"], ca.client_context()), other.issue()

    def trusted_by(authority):
        assert interval != "0s" or gate.reload()
        try:
            return gate.post_jfr(b"", tls=authority.client_context()).status == 400
        except ssl.SSLCertVerificationError:
            return False

    shutil.copy(renewed.cert_file, identity.cert_file)
    gate.wait_for(lambda: trusted_by(ca) and "is not the key of the certificate" in gate.log, "a warning")
    shutil.copy(renewed.key_file, identity.key_file)
    gate.wait_for(lambda: trusted_by(other), "the new certificate")
    assert kept.send(head("/", 0)).reply().status == 404


def test_unusable_certificate_stops_the_start(gateway, ca):
    good = ca.issue()
    for tls, complaint in [
        (good.settings | {"cert_file": "absent.pem"}, "absent.pem"),
        (good.settings | {"cert_file": good.key_file}, "holds no PEM certificate"),
        (good.settings | {"key_file": ca.issue().key_file}, "is not the key"),
    ]:
        gate = gateway(receivers={"jfr": {"tls": tls}}, exporters={"debug": {}}, wait=False)
        assert gate.wait() != 0 and complaint in gate.log


def test_bearer_token_is_checked_before_the_body(receiving, delivered, profgate, http1, chunk):
    auth = {"auth": {"authenticator": "bearertokenauth"}}
    extensions = {"bearertokenauth": {"tokens": ["s3cret-one", "s3cret-two"]}}
    gate = receiving(extensions, jfr=dict(auth), otlp={"protocols": {"grpc": dict(auth)}})
    for lines, cause in [
        ([], "no token"),
        (["Authorization: Bearer s3cret-on"], "token is wrong"),
        (["Authorization: Bearer s3cret-one1"], "token is wrong"),
        (["Authorization: Bearer"], "token is wrong"),
        (["Authorization: Basic s3cret-one"], "must start with Bearer"),
    ]:
        answer = http1(gate.addresses["jfr"]).send(head("/v1/jfr", 1000, *lines)).reply()
        assert (
            answer.status == 401 and cause in answer.text and answer.headers["www-authenticate"] == "Bearer"
        )
    with grpc.insecure_channel(gate.addresses["otlp.grpc"]) as channel:
        with pytest.raises(grpc.RpcError, match="token is wrong") as refusal:
            channel.unary_unary(EXPORT)(b"", metadata=[("authorization", "Bearer s3cret-no")])
        assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED
        channel.unary_unary(EXPORT)(b"", metadata=[("authorization", "Bearer s3cret-one")])
    assert gate.post_jfr(chunk, headers={"Authorization": "bearer s3cret-two"}).ok
    shown = profgate("print-config", "--config", gate.config_path).stdout.decode()
    assert "bearertokenauth" in shown and "s3cret" not in shown + gate.log + gate.metrics_page()
    assert delivered(gate)


def test_token_file_changes_without_a_restart(receiving, tmp_path, chunk):
    path = tmp_path / "tokens"
    path.write_bytes(b"# the shop\r\nold\r\n")
    extensions = {"bearertokenauth": {"filename": str(path), "header": "X-Key", "scheme": ""}}
    gate = receiving(extensions, jfr={"auth": {"authenticator": "bearertokenauth"}})
    assert gate.post_jfr(chunk, headers={"x-key": "old"}).ok
    assert gate.post_jfr(b"", headers={"x-key": "# the shop"}).status == 401
    path.write_text("new\n")
    gate.wait_for(lambda: gate.post_jfr(chunk, headers={"x-key": "new"}).ok, "the new token")
    assert gate.post_jfr(b"", headers={"x-key": "old"}).status == 401


def test_basic_auth_reads_the_hashes_of_htpasswd(receiving, tmp_path):
    password = "pä:ss $word, longer than sixteen bytes"

    def hashed(kind):
        return subprocess.check_output(["openssl", "passwd", kind, password], text=True).strip()

    path = tmp_path / "htpasswd"
    lines = [f"apache:{hashed('-apr1')}", f"sha512:{hashed('-6')}", "sha1:{SHA}qZk+NkcGgWq6PiVxeFDCbJzQ2J0="]
    path.write_text(
        "\n".join([*lines, "bcrypt:$2y$05$profgateprofgateprofge1Iyi/8vd/W0m5duetaE7jW8GQ4M/.Cy"])
    )
    extensions = {"basicauth": {"htpasswd": {"file": str(path), "inline": "plain:text"}}}
    gate = receiving(extensions, jfr={"auth": {"authenticator": "basicauth"}})

    def status(credentials):
        return gate.post_jfr(b"", headers=basic(credentials)).status

    for good in (f"apache:{password}", f"sha512:{password}", "sha1:abc", "bcrypt:U*U", "plain:text"):
        assert (status(good), status(good + "x"), status(good)) == (400, 401, 400), good
    for bad in ("nobody:text", "plain:", "plain", "sha1:{SHA}qZk+NkcGgWq6PiVxeFDCbJzQ2J0=", "bcrypt:U*U\0x"):
        assert status(bad) == 401, bad
    assert gate.post_jfr(b"").headers["www-authenticate"].startswith("Basic")
    path.write_text(lines[0])
    gate.wait_for(lambda: status("sha1:abc") == 401, "the user to be gone")


def test_a_hash_that_we_cannot_check_is_not_taken_for_the_password(receiving):
    entries = ["ssha:{SSHA}c2FsdGVk", "argon:$argon2id$v=19$c2FsdA"]
    extensions = {"basicauth": {"htpasswd": {"inline": "\n".join(entries)}}}
    gate = receiving(extensions, jfr={"auth": {"authenticator": "basicauth"}})
    assert [gate.post_jfr(b"", headers=basic(entry)).status for entry in entries] == [401, 401]


def test_guessing_passwords_cannot_take_the_gateway_from_known_users(receiving):
    slow = "$2b$11$" + "C" * 21 + "." + "a" * 31
    extensions = {"basicauth": {"htpasswd": {"inline": f"known:text\nslow:{slow}"}}}
    gate = receiving(extensions, jfr={"auth": {"authenticator": "basicauth"}})
    assert gate.post_jfr(b"", headers=basic("known:text")).status == 400
    statuses = (gate.post_jfr(b"", headers=basic(f"slow:{guess}")).status for guess in range(200))
    assert 503 in statuses
    assert gate.post_jfr(b"", headers=basic("known:text")).status == 400


def test_one_extension_serves_an_exporter_and_the_next_receiver(gateway, receiving, backend):
    both = {"htpasswd": {"inline": "ann:pw"}, "client_auth": {"username": "ann", "password": "pw"}}
    for name, settings in {"basicauth": both, "bearertokenauth": {"token": "t"}}.items():
        auth = {"auth": {"authenticator": name}}
        inner = receiving({name: settings}, otlp={"protocols": {"http": dict(auth)}})
        edge = gateway(
            exporters={"otlp_http": {"endpoint": inner.url("otlp.http")} | auth}, extensions={name: settings}
        )
        assert edge.post_spans([otlp.Span(name)]).ok
        edge.wait_for(lambda name=name: name in [span.name for span in backend.spans()], "the span")


def test_tenant_travels_with_its_data(receiving, backend, chunk):
    gate = receiving(
        jfr={"tenant": {"required": True, "header": "X-Team"}}, pyroscope={"tenant": {"fixed": "c"}}
    )
    for tenant in "ab":
        assert gate.post_jfr(chunk, headers={"X-Team": tenant}).ok
    assert gate.post_jfr(chunk).status == 401
    assert gate.post_jfr(chunk, headers={"X-Team": "x" * 151}).status == 400
    ingest = gate.url("pyroscope") + "/ingest?name=x"
    assert net.post(ingest, b"a 1").ok
    assert net.post(ingest, b"a 1", {"X-Scope-OrgID": "a"}).status == 403
    assert gate.stop() == 0
    assert sorted(request.headers["x-scope-orgid"] for request in backend.requests) == ["a", "b", "c"]
