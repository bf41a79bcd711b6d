import dataclasses

import pytest

from support import frameworks, otlp
from support.viewer import Api


@dataclasses.dataclass
class Outcome:
    """All that came of a service's run."""

    spans: list[otlp.Span]
    samples: list[otlp.Sample]
    jvms: list[dict]

    def assert_samples_carry_their_own_trace(self, numbers):
        right = unlabelled = 0
        for sample in self.samples:
            number = frameworks.order_of(sample)
            if number in numbers and sample.type in ("cpu", "wall"):
                assert sample.trace_id in ("", frameworks.trace_id(number)), sample
                right += len(sample.timestamps) * bool(sample.trace_id)
                unlabelled += len(sample.timestamps) * (not sample.trace_id)
        print(f"{right} samples carry their own trace, {unlabelled} none, and 0 another's")
        assert right >= 5 * len(numbers) and right >= 99 * unlabelled

    def of_order(self, number):
        return [span for span in self.spans if span.trace_id == frameworks.trace_id(number)]

    def request(self, number):
        [request] = [span for span in self.of_order(number) if span.parent_id == f"{1:016x}"]
        return request

    def inferred(self, number, step):
        """The spans whose chain of methods has this step."""
        spans = (span for span in self.of_order(number) if span.inferred)
        return [span for span in spans if f"Steps.{step}(" in span.attributes.get("code.stacktrace", "")]

    def problems(self):
        outcomes = (outcome for jvm in self.jvms for outcome in jvm["outcomes"])
        return {each["outcome"]: each["explanation"] for each in outcomes if each["problem"]}


@pytest.fixture
def gate(gateway, backend):
    exporters = {"otlp_http": backend.lossless_exporter}
    return gateway(processors={"correlate": {}}, exporters=exporters, extensions={"viewer": {}})


@pytest.fixture
def service(start_peer, gate):
    return lambda row, **more: start_peer(frameworks.Service, row=row, gate=gate, **more)


@pytest.fixture
def finish(gate, backend):
    """Stops a service, which sends its last spans and chunk, and waits for the requests of these numbers."""

    def run(service, numbers):
        service.stop()
        traces = set(map(frameworks.trace_id, numbers))
        api = Api(gate.url("viewer"))

        def all_are_reported():
            spans = [span for span in backend.spans() if not span.inferred]
            reported = sum(jvm["spans"] for jvm in api("status")["jvms"])
            requests = {span.trace_id for span in spans if span.parent_id == f"{1:016x}"}
            return traces <= requests and reported >= len(spans)

        gate.wait_for(all_are_reported, "the requests' spans")
        jvms = api("status")["jvms"]
        assert gate.stop() == 0
        return Outcome(backend.spans(), backend.samples(), jvms)

    return run
