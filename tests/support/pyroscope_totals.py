"""Compares what Pyroscope got of a recording with what an OTLP backend got."""

import collections
from collections.abc import Callable

from support import net, otlp
from support.backends import HttpBackend
from support.exporting import QUICK_RETRY, SENT_SAMPLES
from support.gateway import Gateway
from support.peers import Pyroscope

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"

# By OTLP sample type: the ID that Pyroscope's own JFR parser gives, or for the last ones, that we chose.
TYPE_IDS = {
    "cpu": CPU,
    "wall": "wall:wall:nanoseconds:wall:nanoseconds",
    "alloc_in_new_tlab_bytes": "memory:alloc_in_new_tlab_bytes:bytes:space:bytes",
    "alloc_outside_tlab_bytes": "memory:alloc_outside_tlab_bytes:bytes:space:bytes",
    "alloc_sample_bytes": "memory:alloc_sample_bytes:bytes:space:bytes",
    "lock": "mutex:delay:nanoseconds:mutex:count",
    "park": "block:delay:nanoseconds:block:count",
    "malloc_bytes": "memory:malloc_bytes:bytes::",
    "live_bytes": "memory:live_bytes:bytes:objects:count",
    "native_lock": "native_lock:delay:nanoseconds:native_lock:count",
}
COUNT_IDS = {
    "alloc_in_new_tlab_bytes": "memory:alloc_in_new_tlab_objects:count:space:bytes",
    "alloc_outside_tlab_bytes": "memory:alloc_outside_tlab_objects:count:space:bytes",
    "alloc_sample_bytes": "memory:alloc_sample_objects:count:space:bytes",
    "lock": "mutex:contentions:count:mutex:count",
    "park": "block:contentions:count:block:count",
    "malloc_bytes": "memory:malloc_objects:count::",
    "live_bytes": "memory:live:count:objects:count",
}


def assert_totals_intact(
    gateway: Callable[..., Gateway], pyroscope: Pyroscope, backend: HttpBackend, jfr: bytes
) -> None:
    gate = gateway(
        exporters={"pyroscope": {"endpoint": pyroscope.url, **QUICK_RETRY}, "otlp_http": backend.exporter}
    )

    assert gate.post_jfr(jfr).ok

    gate.wait_for_metric(SENT_SAMPLES, exporter="pyroscope")
    gate.wait_for(lambda: gate.metric("otelcol_exporter_queue_size") == 0, "empty queues")
    assert gate.stop() == 0
    report = net.get(f"{pyroscope.url}/report").json()  # Once, since it can be large.
    assert not report["losses"] and {refusal["status"] for refusal in report["refused"]} <= {429}
    stored: collections.Counter[str] = collections.Counter()
    for profile in report["accepted"]:
        stored.update(dict(zip(profile["type_ids"], profile["totals"])))
    for name, total in otlp.totals(backend.samples()).items():
        legal = name.replace("-", "_")
        [type_id] = [TYPE_IDS[name]] if name in TYPE_IDS else [i for i in stored if i.split(":")[1] == legal]
        assert stored[type_id] == total, type_id
        assert name not in COUNT_IDS or stored[COUNT_IDS[name]] > 0
