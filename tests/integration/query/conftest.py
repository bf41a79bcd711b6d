"""The three ways to ask one question, behind one interface."""

import urllib.parse

import pytest

from support import net, otlp
from support.gateway import run_profgate
from support.store import Store, wait_until_stored
from support.totals import collapsed_total


class Data:
    def add_spans(self, spans, resource=otlp.RESOURCE):
        self.add(otlp.traces_request(spans, resource))

    def total(self, *flags):
        return collapsed_total(self.collapsed(*flags))


class Recordings(Data):
    """Files, as a file exporter writes them."""

    def __init__(self, folder):
        self.profiles, self.traces = folder / "profiles", folder / "traces.json"

    def add(self, request):
        is_traces = isinstance(request, otlp.TracesRequest)
        with (self.traces if is_traces else self.profiles).open("ab") as file:
            file.write(otlp.to_json(request) + b"\n")

    def add_chunk(self, chunk):
        self.profiles.write_bytes(chunk)

    def collapsed(self, *flags):
        spans = ["--spans", self.traces] if self.traces.exists() else []
        run = run_profgate("convert", self.profiles, *spans, *flags)
        assert run.returncode == 0 or b"no sample matches" in run.stderr, run.stderr.decode()
        return run.stdout


class Stored(Data):
    def __init__(self, folder, gateway):
        self.store = Store(folder / "profgate.db")
        self.gate = gateway(exporters=self.store.exporters(), extensions={"viewer": {}})

    def add(self, request):
        assert self.gate.post_otlp(request).ok
        wait_until_stored(self.gate)

    def add_chunk(self, chunk):
        assert self.gate.post_jfr(chunk).ok
        wait_until_stored(self.gate)

    def collapsed(self, *flags):
        return self.store.query(*flags)


class Viewed(Stored):
    def collapsed(self, *flags):
        pairs = [(flag[2:].replace("-", "_"), value) for flag, value in zip(flags[::2], flags[1::2])]
        query = urllib.parse.urlencode([("format", "collapsed"), *pairs])
        answer = net.get(f"{self.gate.url('viewer')}/api/v1/query?{query}")
        assert answer.ok or "no sample matches" in answer.text, answer.text
        return answer.body if answer.ok else b""


@pytest.fixture(params=[Recordings, Stored, Viewed], ids=["convert", "query", "viewer"])
def data(request, tmp_path, gateway):
    return Recordings(tmp_path) if request.param is Recordings else request.param(tmp_path, gateway)


@pytest.fixture
def leaves(data):
    def find(*flags):
        return sorted(line.split(";")[-1].split()[0] for line in data.collapsed(*flags).decode().splitlines())

    return find
