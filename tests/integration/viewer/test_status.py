"""What the status page is told."""

import time

from support import otlp


def outcomes(jvm):
    return {each["outcome"]: each for each in jvm["outcomes"]}


def test_each_jvm_shows_its_chunks_and_what_became_of_its_spans(viewed, recording):
    gate, api = viewed(processors={"correlate": {"wait": "10m"}})
    run = recording("ap45-spans")
    spans = otlp.true_spans(run.truth)
    before_us = time.time_ns() // 1000
    assert gate.post_spans(spans).ok and gate.post_jfr(run.data).ok

    (jvm,) = gate.wait_for(
        lambda: [j for j in api("status")["jvms"] if j["spans"] == len(spans)], "the spans"
    )

    assert (jvm["service"], jvm["instance"], jvm["chunks"]) == ("shop", "one", len(run.chunks))
    assert before_us <= jvm["last_chunk_us"] <= api("status")["now_us"]
    for name, outcome in outcomes(jvm).items():
        assert outcome["spans"] == gate.metric("profgate_correlate_spans", outcome=name)
        assert outcome["explanation"] and not outcome["problem"]
    assert jvm["correlated"] == sum(outcomes(jvm)[name]["spans"] for name in ("inferred", "nothing_to_add"))


def test_spans_that_meet_no_chunk_show_the_cure_also_after_a_reload(viewed, recording):
    gate, api = viewed(processors={"correlate": {"wait": "50ms"}})
    assert gate.post_jfr(recording("ap45-spans").data).ok
    assert gate.post_spans([otlp.Span()], otlp.RESOURCE | {"service.instance.id": "two"}).ok
    assert gate.post_spans([otlp.Span(), otlp.Span()], {"service.name": "bank"}).ok
    gate.wait_for_metric("profgate_correlate_spans", 3)
    assert gate.reload(gate.config | {"processors": {"correlate": {}}})

    jvms = {(jvm["service"], jvm["instance"]): jvm for jvm in api("status")["jvms"]}

    bank = jvms["bank", ""]
    assert (bank["spans"], bank["correlated"], bank["chunks"], bank["last_chunk_us"]) == (2, 0, 0, None)
    assert outcomes(bank)["no_chunks"]["problem"]
    assert "PROFGATE_ENDPOINT" in outcomes(bank)["no_chunks"]["explanation"]
    assert '"two", and chunks "one"' in outcomes(jvms["shop", "two"])["instance_ids_differ"]["explanation"]


def test_without_correlate_the_newest_jvms_are_listed(viewed):
    gate, api = viewed()
    resources = [{"service.name": "shop", "service.instance.id": str(number)} for number in range(501)]
    for part in (resources[:1], resources[1:]):
        samples = [otlp.Sample("cpu", "nanoseconds", ("main",), 1, (10**18,), {}, "", "", r) for r in part]
        assert gate.post_otlp(otlp.profiles_request(samples)).ok

    status = api("status")

    assert status["truncated"]
    assert {(jvm["instance"], jvm["chunks"]) for jvm in status["jvms"]} == {
        (str(n), 1) for n in range(1, 501)
    }


def test_an_exporter_is_failing_with_its_reason_until_its_backend_recovers(viewed, backend):
    backend.answer(503)
    retry = {"retry_on_failure": {"initial_interval": "10ms", "max_interval": "20ms"}}
    gate, api = viewed(exporters={"otlp_http": backend.exporter | retry})

    def exporter_with(name, **wanted):
        found = next(each for each in api("status")["exporters"] if each["id"] == name)
        return found if wanted.items() <= found.items() else None

    assert gate.post_spans([otlp.Span(), otlp.Span()]).ok
    failing = gate.wait_for(
        lambda: exporter_with("otlp_http", health="failing", queued=2, sent=0), "a failure"
    )
    assert "503" in failing["error"]
    gate.wait_for(lambda: exporter_with("store", health="ok", sent=2), "the store")
    backend.answer(200)
    gate.wait_for(lambda: exporter_with("otlp_http", health="ok", error=None, queued=0, sent=2), "recovery")

    status = api("status")
    assert status["store"]["bytes"] > 0
    assert {"id": "jfr", "endpoints": [gate.addresses["jfr"]]} in status["receivers"]
    assert f"-Dprofgate.endpoint={gate.url('jfr')} " in status["jvm_flags"]
