"""Who the viewer answers, its limits, and its life beside the rest of the gateway."""

import base64
import hashlib
import re
import signal
import subprocess

import pytest

from support import net, otlp
from support.raw_clients import Http1
from support.store import wait_until_stored
from support.viewer import Api

ROUTES = ["", "api/v1/status", "api/v1/services", "api/v1/query"]


def service_names(api):
    return [service["name"] for service in api("services")["services"]]


def test_the_policy_allows_the_pages_own_script_and_style_and_nothing_else(viewed):
    _, api = viewed()
    page = net.get(api.url)
    policy = dict(part.strip().split(" ", 1) for part in page.headers["Content-Security-Policy"].split(";"))

    def digest(tag):
        (text,) = re.findall(rf"<{tag}>(.*?)</{tag}>", page.text, re.DOTALL)
        return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

    closed = dict.fromkeys(["default-src", "base-uri", "form-action", "frame-ancestors"], "'none'")
    own = {"script-src": digest("script"), "style-src": digest("style")}
    assert policy == closed | own | {"connect-src": "'self'", "img-src": "data:"}
    assert page.headers["X-Content-Type-Options"] == "nosniff"


def test_only_hosts_that_no_other_site_can_own_are_answered(viewed):
    gate, api = viewed({"allowed_hosts": ["Profgate.example", "*.team.example"]})
    good = [
        "localhost",
        "LOCALHOST.:80",
        "127.0.0.1:1",
        "[::1]:4320",
        "[::1]",
        "profgate.example",
        "a.team.example:443",
    ]
    bad = [
        "evil.example",
        "localhost.evil.example",
        "127.0.0.1.evil.example:80",
        "xprofgate.example",
        "",
        "a" * 300,
    ]
    for host in good:
        assert net.get(api.url, {"Host": host}).ok, host
    for host in bad:
        assert {net.get(f"{api.url}/{route}", {"Host": host}).status for route in ROUTES} == {403}, host
    gate.wait_for_log('"evil.example"; add it to allowed_hosts')


def test_another_site_may_link_to_the_viewer_but_not_load_from_it(viewed):
    _, api = viewed()
    for destination, status in {"document": 200, "image": 403, "empty": 403}.items():
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        assert Api(api.url, headers).get("services").status == status


def test_tls_and_credentials_guard_every_route_in_both_versions_of_http(viewed, ca):
    settings = {"tls": ca.issue().settings, "auth": {"authenticator": "basicauth"}}
    gate, _ = viewed(settings, extensions={"basicauth": {"htpasswd": {"inline": "ann:secret"}}})
    url, tls = gate.url("viewer", tls=True), ca.client_context()
    for route in ROUTES:
        for headers in ({}, {"Authorization": "Basic " + base64.b64encode(b"ann:guess").decode()}):
            answer = net.get(f"{url}/{route}", headers, tls)
            assert answer.status == 401 and answer.headers["WWW-Authenticate"].startswith("Basic")

    curl = ["curl", "-sS", "--noproxy", "*", "--http2", "-i", "--cacert", ca.ca_file, "-u", "ann:secret", url]
    answer = subprocess.run(curl, capture_output=True, text=True, check=True).stdout
    assert answer.startswith("HTTP/2 200") and "referrer-policy: no-referrer" in answer
    foreign = subprocess.run([*curl, "-H", "Host: evil.example"], capture_output=True, text=True, check=True)
    assert foreign.stdout.startswith("HTTP/2 403")


def test_a_tenant_sees_only_its_own_data(viewed, chunk):
    gate, api = viewed()
    span = otlp.Span()
    for tenant in ("red", "blue"):
        assert gate.post_jfr(chunk, {"service.name": tenant}, {"X-Scope-OrgID": tenant}).ok
    assert gate.post_spans([span], {"service.name": "red"}, {"X-Scope-OrgID": "red"}).ok
    wait_until_stored(gate)
    red, blue = (Api(api.url, {"X-Scope-OrgID": tenant}) for tenant in ("red", "blue"))

    assert [service_names(each) for each in (api, red, blue)] == [[], ["red"], ["blue"]]
    assert [jvm["service"] for jvm in blue("status")["jvms"]] == ["blue"]
    assert [len(each("trace", trace=span.trace_id)["spans"]) for each in (api, red, blue)] == [0, 1, 0]
    diff = blue("diff", service="blue", base_service="red")
    assert diff["total"] != "0" and diff["base"]["total"] == "0"

    gate.config["extensions"]["viewer"]["tenant"] = {"fixed": "red"}
    assert gate.reload(gate.config)
    assert service_names(api) == ["red"] and blue.get("services").status == 403


def test_it_follows_its_store_through_reloads_and_says_when_there_is_none(viewed, chunk):
    gate, api = viewed({"store": "store/b"}, exporters={"store/b": {"path": "b.db"}})
    assert gate.post_jfr(chunk).ok
    wait_until_stored(gate)
    assert service_names(api) == ["shop"]

    gate.config["exporters"]["store/b"]["path"] = "moved.db"
    assert gate.reload(gate.config)
    assert service_names(api) == [] and api("status")["store"]["path"] == "moved.db"

    gate.config["extensions"]["viewer"]["store"] = "store/c"
    assert gate.reload(gate.config)
    answer = api.get("services")
    assert answer.status == 404 and "no pipeline has the exporter store/c" in answer.text
    assert api("status")["store"] is None


def test_a_query_past_its_limits_names_the_setting_and_pprof_sheds_its_labels(viewed, recording):
    gate, api = viewed({"queries": {"max_samples": 150}})
    assert gate.post_jfr(recording("ap45-spans").data).ok
    wait_until_stored(gate)

    answer = api.get("query", type="wall", format="otlp")
    assert answer.status == 422 and "queries.max_samples" in answer.text
    assert api.get("query", type="wall", format="pprof").ok

    gate.config["extensions"]["viewer"]["queries"] = {"timeout": "1ns"}
    assert gate.reload(gate.config)
    answer = api.get("flame")
    assert answer.status == 503 and "queries.timeout" in answer.text


@pytest.mark.parametrize("ending", ["wait", "reload", "stop"])
def test_a_flood_of_queries_is_bounded_and_holds_up_no_upload(viewed, cleanup, recording, chunk, ending):
    gate, api = viewed({"queries": {"concurrency": 1}})
    assert gate.post_jfr(recording("jdk17-profile").data).ok
    wait_until_stored(gate)
    clients = [Http1(gate.addresses["viewer"]) for _ in range(300)]
    for client in clients:
        cleanup.callback(client.close)
    assert api("status")  # So the gateway has accepted them all.

    gate.signal(signal.SIGSTOP)
    for client in clients:
        client.send(b"GET /api/v1/query?format=otlp-json&type=cpu HTTP/1.1\r\nHost: localhost\r\n\r\n")
    gate.signal(signal.SIGCONT)

    assert gate.post_jfr(chunk).ok and api("status")
    if ending == "reload":
        gate.config["extensions"]["viewer"]["queries"] = {"concurrency": 3}
        assert gate.reload(gate.config)
    if ending == "stop":
        gate.signal(signal.SIGTERM)
    answers = [client.reply() for client in clients]
    assert {answer.status for answer in answers} <= {200, 503}
    assert any("64 queries are waiting" in answer.text for answer in answers)
    assert ending != "wait" or sum(answer.ok for answer in answers) >= 64
