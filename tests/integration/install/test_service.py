"""The systemd unit, checked with no systemd running."""

import re
import signal
from pathlib import Path

import pytest

from support.installed import ask_viewer, unit_values
from support.process import Process, output

pytestmark = pytest.mark.xdist_group("build-folder")

UNIT = "lib/systemd/system/profgate.service"


def test_systemd_takes_the_unit_and_rates_it_well_confined(prefix):
    assert output("systemd-analyze", "verify", "--man=no", prefix / UNIT) == ""
    output("systemd-analyze", "security", "--offline=true", "--threshold=15", prefix / UNIT)
    account = (prefix / "lib/sysusers.d/profgate.conf").read_text().split()[1]
    assert unit_values(prefix / UNIT, "User") == [account]


def system_calls(name):
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^ +([\w@-]+)$", output("systemd-analyze", "syscall-filter", name), re.M)
    return set().union(*map(system_calls, members))


def test_the_service_needs_nothing_that_its_unit_forbids(prefix, network, watch, tmp_path, recording):
    unit, state, trace = prefix / UNIT, tmp_path / "state", tmp_path / "calls"
    strace = ["strace", "--follow-forks", "--decode-fds=path", "--daemonize", "--output", trace]
    command = [*network.enter, *strace, *unit_values(unit, "ExecStart")[0].split()]
    gate = watch(Process("gateway", command, state, {"STATE_DIRECTORY": str(state)}))
    gate.wait_for_log("is ready")
    (tmp_path / "recording.jfr").write_bytes(recording("jdk17-profile").recent())
    network.curl("--data-binary", f"@{tmp_path}/recording.jfr", "localhost:4319/v1/jfr?service.name=shop")
    gate.wait_for(lambda: '"shop"' in ask_viewer(network, "services"), "the service in the store")
    ask_viewer(network, "query", service="shop", format="collapsed")
    network.curl("localhost:8888/metrics", "localhost:13133")
    gate.signal(signal.SIGHUP)
    gate.wait_for_log("reloaded")
    assert gate.stop() == 0

    calls = trace.read_text()
    allowed, denied = (system_calls(name.lstrip("~")) for name in unit_values(unit, "SystemCallFilter"))
    only_for_root = {"fchown"}  # SQLite gives its side files to the database's owner.
    assert set(re.findall(r"^\d+ +(\w+)\(", calls, re.M)) - only_for_root <= allowed - denied
    families = unit_values(unit, "RestrictAddressFamilies")[0].split()
    assert set(re.findall(r"socket(?:pair)?\((\w+)", calls)) <= set(families)
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", calls)
    written = {Path(path) for path in re.findall(r"openat\(.*O_(?:WRONLY|RDWR).* = \d+<(.*)>", calls)}
    lasting = {path for path in written if not path.match("/proc/*/task/*/comm")}  # Those name the threads.
    assert lasting and all(path.is_relative_to(state) for path in lasting)
