"""`profgate view`: recordings in the viewer, with no gateway."""

import re
import signal

import pytest

from support import net, otlp, paths, recordings, totals
from support.process import Process
from support.store import wait_until_stored
from support.viewer import Api

RUN = recordings.recording("ap45-spans")
SPANS = otlp.true_spans(RUN.truth)


@pytest.fixture
def view(cleanup, tmp_path):
    """view(*arguments) gives the process and a client of its API. Its TMPDIR is `scratch`."""

    def start(*arguments):
        (tmp_path / "scratch").mkdir(exist_ok=True)
        command = [paths.binary(), "view", *arguments]
        process = Process("view", command, tmp_path, {"TMPDIR": str(tmp_path / "scratch")})
        cleanup.callback(process.kill)
        process.wait_for_log("Ctrl-C stops it")
        return process, Api(re.search(r"(http://\S+)/#/\?latest=all", process.log)[1])

    return start


def test_a_recording_has_the_totals_of_convert_and_its_spans_their_inferred_ones(view, tmp_path):
    (tmp_path / "spans.json").write_bytes(otlp.to_json(otlp.traces_request(SPANS)))
    process, api = view(RUN.path, "--spans", "spans.json")
    (service,) = api("services")["services"]
    assert (service["name"], service["has_spans"]) == ("shop", True)
    for kind in ("cpu", "wall", "alloc"):
        lines = totals.convert(RUN.path, "collapsed", "--type", kind).splitlines()
        assert int(api("flame", service="shop", type=kind)["total"]) == sum(
            int(line.split()[-1]) for line in lines
        )
    (slowest,) = api("traces", service="shop", limit=1)["traces"]
    assert any(span["inferred"] for span in api("trace", trace=slowest["trace"])["spans"])
    assert api("lanes", trace=slowest["trace"], span=slowest["span"])["threads"]
    assert api("findings", service="shop")["requests"] == sum(not span.parent_id for span in SPANS)
    assert process.stop() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_it_leaves_nothing_behind(view, tmp_path, number):
    address = net.free_address()
    process, api = view(RUN.path, "--listen", address)
    assert api.url == f"http://{address}" and list((tmp_path / "scratch").iterdir())
    assert api("status")["receivers"] == []
    assert process.stop(number) == 0
    assert not list((tmp_path / "scratch").iterdir()) and not (tmp_path / "state").exists()


def test_a_store_can_be_shown_without_its_gateway(view, viewed):
    gate, _ = viewed()
    assert gate.post_spans(SPANS).ok
    wait_until_stored(gate)
    assert gate.stop() == 0
    _, api = view("--store", gate.folder / "store.db")
    assert [service["name"] for service in api("services")["services"]] == ["shop"]


def test_what_cannot_be_shown_is_refused_with_its_cause(profgate, viewed, tmp_path):
    gate, _ = viewed()
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    for arguments, code, cause in [
        ([], 2, "name a file"),
        ([RUN.path, "--store", "x.db"], 2, "not both"),
        ([RUN.path, "--listen", "4320"], 2, "write host:port"),
        ([tmp_path / "missing.jfr"], 1, "missing.jfr"),
        (["--store", tmp_path / "missing.db"], 1, "missing.db"),
        (["--store", gate.folder / "store.db"], 1, "no samples or spans"),
        ([RUN.path, "--listen", gate.url("viewer").removeprefix("http://")], 1, "in use"),
    ]:
        run = profgate("view", *arguments, env={"TMPDIR": str(scratch)})
        assert (run.returncode, cause in run.stderr.decode()) == (code, True), run.stderr
    assert not list(scratch.iterdir())
