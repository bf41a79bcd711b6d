"""The JVM metrics that `correlate` makes must not double those of an SDK."""

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from support import net, otlp

SHOP = {"service.name": "shop"}
ONE, TWO = (SHOP | {"service.instance.id": name} for name in ("one", "two"))


@pytest.mark.parametrize(
    ("sdk", "jvm", "as_json", "is_same"),
    [
        (ONE, ONE, False, True),
        (ONE, ONE, True, True),
        (ONE, SHOP, False, True),
        (SHOP, ONE, False, True),
        (ONE, TWO, False, False),
        ({"service.name": "bank"}, SHOP, False, False),
    ],
)
def test_metrics_that_the_jvms_sdk_sends_are_left_out(
    gateway, backend, recording, sdk, jvm, as_json, is_same
):
    onward = {"processors": ["correlate"], "exporters": ["otlp_http"]}
    gate = gateway(
        exporters={"otlp_http": backend.exporter},
        processors={"correlate": {}},
        pipelines={
            "profiles": {"receivers": ["jfr"], **onward},
            "metrics": {"receivers": ["otlp"], **onward},
        },
    )
    request = ExportMetricsServiceRequest()
    group = request.resource_metrics.add(resource={"attributes": otlp.key_values(sdk)})
    group.scope_metrics.add(scope={"name": "sdk"}, metrics=[{"name": "jvm.memory.used"}])
    if as_json:
        headers = {"Content-Type": "application/json"}
        assert net.post(f"{gate.url('otlp.http')}/v1/metrics", otlp.to_json(request), headers).ok
    else:
        assert gate.post_otlp(request).ok

    assert gate.post_jfr(recording("jdk17-profile").data, jvm).ok

    assert gate.stop() == 0
    names = {"sdk": set(), "profgate": set()}
    for sent in (
        each.decode(ExportMetricsServiceRequest) for each in backend.requests if "metrics" in each.path
    ):
        [scope] = sent.resource_metrics[0].scope_metrics
        names[scope.scope.name] |= {metric.name for metric in scope.metrics}
    assert names["sdk"] == {"jvm.memory.used"}
    assert names["profgate"] == ({"jvm.gc.duration"} if is_same else {"jvm.gc.duration", "jvm.memory.used"})
