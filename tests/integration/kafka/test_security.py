"""TLS and SASL, against the broker's own."""

import ctypes

import pytest

from support import kafka
from support.sampled_request import SPAN

FIRST_WITH_SOUND_SCRAM = 0x02060100


def login(mechanism, password=kafka.PASSWORD):
    return {"auth": {"sasl": {"mechanism": mechanism, "username": kafka.USER, "password": password}}}


@pytest.fixture
def crosses(broker, topic, gateway, backend):
    def check(listener, settings, env=None):
        settings = settings | {"brokers": broker.addresses[listener]}
        first = gateway(exporters={"kafka": topic.exporter | settings | {"timeout": "60s"}}, env=env)
        assert first.post_spans([SPAN]).ok
        gateway(
            receivers={"kafka": topic.receiver | settings}, exporters={"otlp_http": backend.exporter}, env=env
        )
        assert backend.wait_for_spans() == [SPAN]

    return check


@pytest.fixture
def is_refused(broker, topic, edge):
    def check(listener, settings, cause):
        gate = edge(topic, brokers=broker.addresses[listener], timeout="100ms", **settings)
        gate.wait_for_log(cause)
        assert gate.post_spans([SPAN]).status == 503 and topic.size() == 0
        return gate

    return check


def test_tls_with_a_client_certificate(broker, crosses):
    crosses("mutual", {"tls": {"ca_file": broker.ca.ca_file, **broker.ca.issue().settings}})


def test_tls_that_takes_any_certificate(crosses):
    crosses("tls", {"tls": {"insecure_skip_verify": True}})


def test_plain_over_tls(broker, crosses):
    crosses("both", login("PLAIN") | {"tls": {"ca_file": broker.ca.ca_file}})


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_scram_with_a_librdkafka_that_kafka_4_accepts(crosses, tmp_path, mechanism):
    crosses("sasl", login(mechanism), kafka.newer_librdkafka(tmp_path / "lib"))


def test_scram_with_the_systems_librdkafka_works_or_says_why_not(crosses, is_refused):
    if ctypes.CDLL("librdkafka.so.1").rd_kafka_version() >= FIRST_WITH_SOUND_SCRAM:
        crosses("sasl", login("SCRAM-SHA-256"))
    else:
        is_refused("sasl", login("SCRAM-SHA-256"), "install 2.6.1 or later")


def test_an_unknown_ca_is_refused(ca, is_refused):
    is_refused("tls", {"tls": {"ca_file": ca.ca_file}}, "certificate verify failed")


def test_a_wrong_password_is_named_and_never_shown(is_refused, profgate):
    gate = is_refused("sasl", login("PLAIN", "hunter2"), "Invalid username or password")

    assert "hunter2" not in gate.log + profgate("print-config", "--config", gate.config_path).stdout.decode()
