"""A recording's secrets reach no file. tests/integration/kafka has the same for topics."""

import gzip
import re
import struct
from pathlib import Path

import pytest
import zstandard

from support import jfr_writer, net, otlp, paths, pyroscope_wire, secretive
from support.jfr_writer import varint
from support.process import output
from support.secretive import CPU_NS, SECRET

MASK = "*" * len(SECRET)
RECORDERS = [8, *(pytest.param(v, marks=pytest.mark.slow) for v in (11, 17, 21)), 25, "async-profiler"]


def everything_in(folder):
    return b"".join(path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())


def with_zstd_unpacked(data):
    starts = (match.start() for match in re.finditer(re.escape(zstandard.FRAME_HEADER), data))
    return data + b"".join(
        zstandard.ZstdDecompressor().decompressobj().decompress(data[at:]) for at in starts
    )


def stored(data):
    """As gzip that does not compress, so a secret shows wherever these bytes land."""
    return gzip.compress(data, compresslevel=0)


@pytest.fixture
def relay(gateway, new_folder):
    """Sends a recording through a gateway that writes raw chunks, and gives what that wrote."""

    def send(data, **settings):
        out = new_folder("raw")
        exporters = {"file": {"path": str(out), "format": "jfr"}}
        gate = gateway(receivers={"jfr": settings}, exporters=exporters)
        gate.post_jfr(bytes(data))
        assert gate.stop() == 0
        return everything_in(out)

    return send


@pytest.mark.parametrize("recorder", RECORDERS)
def test_a_real_recording_loses_its_secrets_and_nothing_else(recorder, relay, profgate, tmp_path):
    if recorder == "async-profiler":
        original = secretive.recorded_by_async_profiler(tmp_path)
    else:
        original = secretive.recorded_by_jdk(recorder, tmp_path)
    assert original.count(SECRET.encode()) >= 5

    redacted = relay(original)

    assert [redacted[m.start() - 60 : m.end()] for m in re.finditer(b"hunter2", redacted)] == []
    before, after = (profgate("convert", "-", "--format", "otlp", stdin=d) for d in (original, redacted))
    assert before.returncode == after.returncode == 0 and before.stdout == after.stdout
    assert relay(redacted) == redacted

    jfr = [paths.jdk(25) / "bin/jfr", "-J-XX:TieredStopAtLevel=1"]
    (tmp_path / "redacted.jfr").write_bytes(redacted)
    events = "JVMInformation,Initial*,ProcessStart,Java*Throw,ActiveSetting,ExecutionSample"
    printed = output(*jfr, "print", "--stack-depth", "1", "--events", events, tmp_path / "redacted.jfr")
    assert f'javaArguments = "**********{MASK}"' in printed and "Secretive.main" in printed
    assert 'jvmName = "OpenJDK' in printed and "hunter2" not in printed


def test_a_chunk_of_our_agent_has_nothing_to_overwrite(relay):
    chunk = gzip.decompress((Path(__file__).parents[2] / "bench/recordings/agent-spring.jfr.gz").read_bytes())
    assert relay(chunk) == chunk


def test_every_encoding_of_a_string_is_masked_in_events_and_in_the_pool(relay, tmp_path):
    wide = f"{SECRET}密码"
    encodings = [
        b"\3" + varint(len(SECRET)) + SECRET.encode(),
        b"\5" + varint(len(SECRET)) + SECRET.encode(),
        b"\4" + varint(len(wide)) + b"".join(varint(ord(letter)) for letter in wide),
    ]
    chunk = secretive.chunk()
    for encoded in encodings:
        key = chunk.key("String", encoded)
        chunk.event("ProcessStart", command=encoded, directory=key)
        chunk.event("ProcessStart", command=b"\2" + varint(key), directory=key)
        chunk.new_checkpoint()
        chunk.put("String", key, encoded)

    redacted = relay(chunk)

    assert len(redacted) == len(bytes(chunk))
    assert b"hunter2" not in redacted and varint(ord("密")) not in redacted and b"PASSWORD" not in redacted


def test_a_pooled_string_that_a_frame_or_a_setting_shares_stays(relay, profgate):
    chunk = secretive.chunk()
    method, name, period, secret = (
        b"\2" + varint(chunk.key("String", text)) for text in ("checkout", "interval", "3000000", SECRET)
    )
    subject = chunk.ids["jdk.ExecutionSample"]
    chunk.event("ActiveSetting", id=subject, name=name, value=period)
    chunk.event("ActiveSetting", id=subject, name="token", value=secret)
    chunk.sample(jfr_writer.Frame("a.Shop", method))
    chunk.event("InitialEnvironmentVariable", key=method, value=period)

    redacted = relay(chunk)

    assert b"hunter2" not in redacted
    assert profgate("convert", "-", stdin=redacted).stdout == b"a.Main.run 3000000\na.Shop.checkout 3000000\n"


def with_corrupt_event():
    chunk = secretive.chunk()
    chunk.events += b"\0\0"
    chunk.event("InitialEnvironmentVariable", value=SECRET)
    return bytes(chunk.event("ProcessStart", directory=chunk.key("String", SECRET)))


def with_undeclared_event():
    chunk = secretive.chunk()
    chunk.events += bytes([len(SECRET) + 2, 127]) + SECRET.encode()
    return bytes(chunk)


def with_overlong_string():
    return bytes(secretive.chunk().event("InitialEnvironmentVariable", value=b"\3\x7f" + SECRET.encode()))


def beside_a_cut_chunk():
    return bytes(secretive.chunk()) + bytes(secretive.chunk(start_ns=1))[:-20]


def beside_a_chunk_without_metadata():
    broken = bytearray(bytes(secretive.chunk(start_ns=1)))
    struct.pack_into(">Q", broken, 24, len(broken) - 1)
    return bytes(broken) + bytes(secretive.chunk())


DAMAGED = [
    with_corrupt_event,
    with_undeclared_event,
    with_overlong_string,
    beside_a_cut_chunk,
    beside_a_chunk_without_metadata,
]


@pytest.mark.parametrize("damaged", DAMAGED)
def test_damage_lets_no_secret_into_raw_files_and_costs_no_sample(relay, profgate, damaged):
    redacted = relay(damaged())

    assert b"hunter2" not in redacted
    assert profgate("convert", "-", stdin=redacted).stdout == f"a.Main.run {CPU_NS}\n".encode()


def to_jfr(gate, body, headers=None):
    gate.post_jfr(body, headers=headers)


def to_pyroscope(gate, body, headers=None):
    net.post(f"{gate.url('pyroscope')}/ingest?name=shop&format=jfr", body, headers)


def form(jfr):
    return pyroscope_wire.form(jfr=jfr, labels=stored(b""))


PLAIN = bytes(secretive.chunk())
GZIP = {"Content-Encoding": "gzip"}
REQUESTS = {
    "plain": (to_jfr, PLAIN),
    "sniffed gzip": (to_jfr, stored(PLAIN)),
    "declared gzip": (to_jfr, stored(PLAIN), GZIP),
    "cut gzip": (to_jfr, stored(PLAIN * 2)[:-30]),
    "pyroscope": (to_pyroscope, stored(PLAIN)),
    "form": (to_pyroscope, form(PLAIN), pyroscope_wire.FORM),
    "form of gzip": (to_pyroscope, form(stored(PLAIN)), pyroscope_wire.FORM),
    "gzip of form": (to_pyroscope, stored(form(PLAIN)), pyroscope_wire.FORM | GZIP),
    **{damaged.__name__: (to_jfr, damaged()) for damaged in DAMAGED},
}


@pytest.mark.parametrize("name", REQUESTS)
def test_the_journal_holds_no_secret_and_still_replays(gateway, backend, tmp_path, name):
    folder = tmp_path / "storage"
    gate = gateway(
        receivers={"jfr": {}, "pyroscope": {}},
        processors={"aggregate": {"interval": "1h"}},
        exporters={"otlp_http": backend.exporter | {"sending_queue": {"storage": "file_storage"}}},
        extensions={"file_storage": {"directory": str(folder)}},
    )
    send, *request = REQUESTS[name]

    send(gate, *request)
    gate.kill()

    on_disk = with_zstd_unpacked(everything_in(folder))
    assert MASK.encode() in on_disk and b"hunter2" not in on_disk
    gate = gateway(gate.config)
    gate.wait_for_metric("otelcol_receiver_accepted_jfr_chunks")
    assert gate.stop() == 0
    assert otlp.totals(backend.samples()) == {"cpu": CPU_NS}


def test_a_watched_file_stays_as_it_is_and_its_copy_has_no_secret(gateway, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/shop.jfr").write_bytes(PLAIN)
    gate = gateway(
        receivers={"jfr_files": {"directory": str(tmp_path / "in"), "poll_interval": "50ms"}},
        exporters={"file": {"path": str(tmp_path / "out"), "format": "jfr"}},
    )

    gate.wait_for_metric("otelcol_exporter_sent_jfr_chunks")

    assert MASK.encode() in everything_in(tmp_path / "out")
    assert b"hunter2" not in everything_in(tmp_path / "out")
    assert (tmp_path / "in/shop.jfr").read_bytes() == PLAIN


def test_secrets_stay_only_where_a_setting_asks_for_them(relay):
    chunk = secretive.chunk()
    chunk.event("JavaExceptionThrow", stackTrace=chunk.stack("a.Main.run"), message="no such cart")
    chosen = [{"name": "jdk.JavaExceptionThrow", "attributes": ["message"]}]

    assert b"no such cart" not in relay(chunk)
    assert b"no such cart" in relay(chunk, events=chosen) and b"hunter2" not in relay(chunk, events=chosen)
    assert relay(chunk, keep_secrets=True) == bytes(chunk)
