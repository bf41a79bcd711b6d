"""Full queues, retries and dead letters."""

import os
import stat

from support import otlp
from support.load import imbalances

QUICK = {"retry_on_failure": {"initial_interval": "10ms", "max_interval": "50ms"}}


def small(backend, **queue):
    return backend.exporter | QUICK | {"sending_queue": {"queue_size": 3, "num_consumers": 1} | queue}


def names(backend):
    return [span.name for span in backend.spans()]


def test_a_full_queue_pushes_back_and_then_recovers(gateway, backend):
    backend.answer(503)
    gate = gateway(exporters={"otlp_http": small(backend)})
    assert all(gate.post_spans([otlp.Span(name)]).ok for name in "abc")
    refused = gate.post_spans([otlp.Span("refused")])
    assert refused.status == 503 and int(refused.headers["Retry-After"]) >= 1
    assert "the queue of otlp_http is full: it holds 3 of its queue_size" in refused.text
    backend.answer(200)
    gate.wait_for(lambda: gate.post_spans([otlp.Span("d")]).ok, "room")
    backend.wait_for_spans(4)
    assert names(backend) == list("abcd") and gate.metric("profgate_dropped_items") == 0


def test_while_one_exporter_is_full_the_other_gets_each_item_once(gateway, new_backend, profgate):
    dead, live = new_backend(), new_backend()
    dead.answer(503)
    gate = gateway(exporters={"otlp_http/dead": small(dead), "otlp_http/live": live.exporter})
    assert gate.post_spans([otlp.Span("a")]).ok
    gate.wait_for_metric("profgate_exporter_failing")
    assert all(gate.post_spans([otlp.Span(name)]).ok for name in "bcdefg")
    assert gate.metric("otelcol_exporter_enqueue_failed_spans", exporter="otlp_http/dead") == 4
    gate.wait_for_log("otlp_http/dead: dropped the oldest 1 spans.*They are kept in", 4)
    dead.answer(200)
    gate.wait_for_metric("otelcol_exporter_sent_spans", 10)
    assert imbalances(gate) == {} and gate.stop() == 0
    assert names(dead) == list("afg") and sorted(names(live)) == list("abcdefg")
    assert b"Sent 4 of 4" in profgate("queue", "replay", "--config", gate.config_path, env=gate.env).stdout
    assert sorted(names(dead)) == list("abcdefg")


def test_a_backend_that_is_only_slow_slows_the_senders_and_loses_nothing(gateway, new_backend):
    slow, live = new_backend(), new_backend()
    slow.answer(hang=True)
    gate = gateway(exporters={"otlp_http/slow": small(slow), "otlp_http/live": live.exporter})
    assert [gate.post_spans([otlp.Span()]).status for _ in range(4)] == [200, 200, 200, 503]
    slow.answer(200)
    assert slow.wait_for_spans(3) and gate.metric("profgate_dropped_items") == 0


def test_requests_that_a_backend_always_puts_off_do_not_stop_the_others(gateway, picky):
    picky.fails = lambda request: b"poison" in request.body
    gate = gateway(exporters={"otlp_http": picky.exporter | QUICK})
    for number in range(30):
        assert gate.post_spans([otlp.Span("poison")]).ok and gate.post_spans([otlp.Span("good")]).ok
        picky.wait_for_spans(number + 1)
    assert gate.metric("otelcol_exporter_queue_size") >= 30 and gate.metric("profgate_dropped_items") == 0
    picky.fails = lambda request: False
    picky.wait_for_spans(60)


def test_a_queue_that_only_grows_is_logged_and_a_steady_one_is_not(gateway, new_backend):
    slow, quick = new_backend(), new_backend()
    slow.answer(hang=True)
    gate = gateway(
        exporters={"otlp_http/slow": slow.exporter | {"timeout": "10m"}, "otlp_http": quick.exporter}
    )
    gate.wait_for(lambda: gate.post_spans([otlp.Span()]).ok and gate.log_lines("keeps growing"), "a warning")
    [line] = gate.log_lines("keeps growing")
    assert "otlp_http/slow" in line and "num_consumers" in line
    slow.answer(200)


def test_block_on_overflow_never_drops(gateway, backend):
    backend.answer(503)
    gate = gateway(
        exporters={"otlp_http": small(backend, block_on_overflow=True, sizer="items"), "debug": {}}
    )
    assert gate.post_spans([otlp.Span()] * 3).ok
    assert gate.post_spans([otlp.Span()]).status == 503
    backend.answer(200)


def test_with_every_exporter_down_nothing_is_dropped(gateway, new_backend):
    first, second = new_backend(), new_backend()
    first.answer(503)
    second.answer(503)
    gate = gateway(exporters={"otlp_http/1": small(first), "otlp_http/2": small(second, queue_size=100)})
    assert gate.post_spans([otlp.Span()]).ok
    gate.wait_for_metric("profgate_exporter_failing", 2)
    assert [gate.post_spans([otlp.Span()]).status for _ in range(3)] == [200, 200, 503]
    assert gate.metric("profgate_dropped_items") == 0
    first.answer(200)
    second.answer(200)


def test_retries_end_at_max_elapsed_time(gateway, backend):
    backend.answer(503)
    retry = {"initial_interval": "10ms", "max_elapsed_time": "200ms"}
    gate = gateway(exporters={"otlp_http": backend.exporter | {"retry_on_failure": retry}})
    assert gate.post_spans([otlp.Span()]).ok
    assert gate.wait_for_metric("otelcol_exporter_send_failed_spans") == 1
    assert gate.log_lines("dropped 1 spans: gave up at retry_on_failure.max_elapsed_time.*503")


def test_what_a_backend_refuses_for_good_is_kept_listed_and_replayed(gateway, backend, profgate, tmp_path):
    folder = tmp_path / "letters"
    backend.answer(400, times=1, body=b"too old\n\x1b[31m", headers={"Content-Type": "text/plain"})
    gate = gateway(
        exporters={"otlp_http": small(backend)}, service={"dead_letters": {"directory": str(folder)}}
    )
    assert gate.post_spans([otlp.Span("refused")], headers={"X-Scope-OrgID": "acme"}).ok
    assert gate.post_spans([otlp.Span("behind it")]).ok
    backend.wait_for_spans()
    assert names(backend) == ["behind it"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600]

    listing = profgate("queue", "list", "--config", gate.config_path).stdout.decode()
    assert all(part in listing for part in ("otlp_http: 1 spans", "tenant acme", "too old", "1 dead letter."))
    assert "\x1b" not in listing

    backend.answer(400, times=1)
    assert profgate("queue", "replay", "--config", gate.config_path).returncode == 1
    assert (
        b"Sent 0 of 0" in profgate("queue", "replay", "--config", gate.config_path, "--exporter", "x").stdout
    )
    assert b"Sent 1 of 1" in profgate("queue", "replay", "--config", gate.config_path).stdout
    assert (
        names(backend) == ["behind it", "refused"] and backend.requests[-1].headers["x-scope-orgid"] == "acme"
    )
    assert not list(folder.iterdir())


def test_dead_letters_keep_the_newest_within_their_cap(gateway, backend, tmp_path):
    backend.answer(400)
    folder = tmp_path / "letters"
    exporter = small(backend, queue_size=100) | {"compression": "none"}
    gate = gateway(
        exporters={"otlp_http": exporter},
        service={"dead_letters": {"directory": str(folder), "max_size": "64KiB"}},
    )
    for number in range(30):
        assert gate.post_spans([otlp.Span(f"span {number}.", attributes={"a": os.urandom(7000)})]).ok
    gate.wait_for_metric("profgate_exporter_dead_letters", 30)
    kept = b"".join(path.read_bytes() for path in folder.iterdir())
    assert len(kept) <= 64 << 10 and b"span 29." in kept and b"span 0." not in kept
    assert gate.log_lines("removed the .* oldest dead letters")
