"""The real `profgate` binary, as a running gateway or as a command."""

import contextlib
import copy
import re
import signal
import ssl
import subprocess
import urllib.parse
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from google.protobuf.message import Message
from prometheus_client.parser import text_string_to_metric_families

from support import net, otlp, paths
from support.backends import HttpBackend
from support.process import Process, environment
from support.waiting import DEADLINE_S

Config = dict[str, Any]

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")
_QUIET_LOG = re.compile(r"level\W+(warn|error)", re.IGNORECASE)
_PATIENCE_S = 1.0  # Then a second signal ends the wait for a backend that the test has left failing.
_LISTENING_TYPES = {"jfr", "pyroscope", "health_check", "viewer"}


def run_profgate(
    *arguments: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Runs a command such as `convert` to its end. The caller judges the exit code."""
    command = [paths.binary(), *arguments]
    run = subprocess.run(command, input=stdin, capture_output=True, env=environment(env), timeout=DEADLINE_S)
    errors = run.stderr.decode(errors="replace")
    assert run.returncode >= 0 and not _SANITIZER_REPORT.search(errors), errors
    return run


def _type(component_id: str) -> str:
    return component_id.split("/")[0]


def _listeners(config: Config) -> dict[str, Config]:
    """The settings that hold a listener's endpoint, under names such as "jfr" and "otlp.grpc"."""
    found = {}
    for section in filter(None, (config.get("receivers"), config.get("extensions"))):
        for name in section:
            settings = section[name] = section[name] or {}
            if _type(name) in _LISTENING_TYPES:
                found[name] = settings
            elif _type(name) == "otlp":
                protocols = settings.setdefault("protocols", {"grpc": {}, "http": {}})
                for protocol in protocols:
                    found[f"{name}.{protocol}"] = protocols[protocol] = protocols[protocol] or {}
    return found


def build_config(
    *,
    exporters: Config,
    receivers: Config | None = None,
    processors: Config | None = None,
    extensions: Config | None = None,
    pipelines: Config | None = None,
    service: Config | None = None,
) -> Config:
    """A whole configuration from its parts.

    The receivers default to `jfr` and `otlp`. The pipelines default to `profiles` and `traces`, each with
    all the components that can serve it, in the order given.
    """
    receivers = receivers or {"jfr": {}, "otlp": {}}
    if pipelines is None:
        parts = {"receivers": receivers, "processors": processors or {}, "exporters": exporters}
        pipelines = {"profiles": {kind: list(names) for kind, names in parts.items()}}
        profiles_only = {"jfr", "jfr_files", "pyroscope", "frames"}
        traces = {kind: [n for n in names if _type(n) not in profiles_only] for kind, names in parts.items()}
        if traces["receivers"] and traces["exporters"]:
            pipelines["traces"] = traces
    sections = {"receivers": receivers, "processors": processors, "exporters": exporters}
    enabled = {"extensions": list(extensions)} if extensions else {}
    config = sections | {
        "extensions": extensions,
        "service": enabled | {"pipelines": pipelines} | (service or {}),
    }
    return {name: section for name, section in config.items() if section}


def shipped_config(otlp_backend: HttpBackend, pyroscope: HttpBackend) -> Config:
    """config/otel-profiles.yaml, with only its backends changed."""
    config: Config = yaml.safe_load((paths.ROOT / "config/otel-profiles.yaml").read_text())
    config["exporters"] = {"otlp_http": otlp_backend.exporter, "pyroscope": pyroscope.exporter}
    for pipeline in config["service"]["pipelines"].values():
        pipeline["exporters"] = [name.replace("otlp_grpc", "otlp_http") for name in pipeline["exporters"]]
    return config


class Gateway(Process):
    """A gateway on loopback. In a dict, each listener without an endpoint gets a free port.

    YAML text is written as it is, so it must name its own ports (`net.free_address`).
    """

    def __init__(
        self,
        folder: Path,
        config: Config | str,
        arguments: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        wait: bool = True,
        launcher: Sequence[str] = (),
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.config_path = folder / "config.yaml"
        self.config: Config = {}
        self.addresses: dict[str, str] = {}  # By "jfr", "otlp.grpc", "otlp.http", "pyroscope/b" and so on.
        self.metrics_address = net.free_address()
        self.write_config(config)
        own_metrics = ["--set", f"service.telemetry.metrics.address={self.metrics_address}"]
        command: list[str | Path] = [paths.binary(), "--config", self.config_path, *own_metrics, *arguments]
        super().__init__("gateway", [*launcher, *command], folder, env)
        try:
            if wait:
                known = (address for address in self.addresses.values() if "${" not in address)
                self.wait_until_listening(*known, self.metrics_address)
                # The ports open first. What the start logs after that is there once it says so.
                if not _QUIET_LOG.search(
                    " ".join([self.config_path.read_text(errors="replace"), *arguments])
                ):
                    self.wait_for_log(" is ready, with ")
        except BaseException:
            self.kill()
            raise

    def write_config(self, config: Config | str) -> None:
        """Listeners keep the ports that they had under the same name."""
        if isinstance(config, str):
            self.config_path.write_bytes(config.encode())
            try:
                self.config = yaml.safe_load(config)
                self.addresses = {
                    n: s["endpoint"] for n, s in _listeners(self.config).items() if "endpoint" in s
                }
            except (yaml.YAMLError, AttributeError, TypeError):
                pass  # The test wants to see the gateway refuse it.
            return
        self.config = copy.deepcopy(config)
        self.addresses = {
            name: settings.setdefault("endpoint", self.addresses.get(name) or net.free_address())
            for name, settings in _listeners(self.config).items()
        }
        self.config_path.write_text(yaml.safe_dump(self.config, sort_keys=False))

    def url(self, listener: str, tls: object = None) -> str:
        return f"{'https' if tls else 'http'}://{self.addresses[listener]}"

    def post_jfr(
        self,
        body: bytes | Iterable[bytes],
        resource: Mapping[str, str] = otlp.RESOURCE,
        headers: Mapping[str, str] | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> net.Response:
        query = urllib.parse.urlencode(resource, quote_via=urllib.parse.quote)
        return net.post(f"{self.url('jfr', tls)}/v1/jfr?{query}", body, headers, tls)

    def post_otlp(
        self, request: Message, headers: Mapping[str, str] | None = None, tls: ssl.SSLContext | None = None
    ) -> net.Response:
        """Sends a request of any signal over HTTP, as protobuf."""
        _, _, _, signal_name, version, _ = request.DESCRIPTOR.full_name.split(".")
        url = f"{self.url('otlp.http', tls)}/{version}/{'traces' if signal_name == 'trace' else signal_name}"
        headers = {"Content-Type": "application/x-protobuf", **(headers or {})}
        return net.post(url, request.SerializeToString(), headers, tls)

    def post_spans(
        self,
        spans: Iterable[otlp.Span],
        resource: Mapping[str, Any] = otlp.RESOURCE,
        headers: Mapping[str, str] | None = None,
    ) -> net.Response:
        return self.post_otlp(otlp.traces_request(spans, resource), headers)

    def metrics_page(self) -> str:
        return net.get(f"http://{self.metrics_address}/metrics").text

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels; 0 without any."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.metrics_page())
            for sample in family.samples
            # Prometheus' parser appends _total to a counter that lacks it.
            if name in (sample.name, sample.name.removesuffix("_total"))
            and labels.items() <= sample.labels.items()
        )

    def wait_for_metric(self, name: str, at_least: float = 1, **labels: str) -> float:
        self.wait_for(lambda: self.metric(name, **labels) >= at_least, f"{name}{labels} >= {at_least}")
        return self.metric(name, **labels)

    def reload(self, config: Config | str | None = None) -> bool:
        """Sends SIGHUP, with a new configuration if one is given. Returns whether it was taken."""
        outcome = "reloaded|reload failed"
        before, addresses = len(self.log_lines(outcome)), self.addresses
        if config is not None:
            self.write_config(config)
        self.signal(signal.SIGHUP)
        taken = "reload failed" not in self.wait_for_log(outcome, before + 1)
        if not taken:
            self.addresses = addresses
        return taken

    def close(self) -> None:
        """Stops the gateway, and fails if it crashed or a sanitizer spoke."""
        expected = (0,) if self.running else (0, 1, 2, -signal.SIGKILL)
        self.signal(signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(_PATIENCE_S)
        code = self.stop()
        assert code in expected and not _SANITIZER_REPORT.search(self.log), (
            f"exit {code}:\n{self.log[-8000:]}"
        )
