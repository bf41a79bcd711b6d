"""The processors in a running gateway. tests/unit has their rules, case by case."""

import collections
import gzip
import hashlib
import re
import time
from pathlib import Path

import pytest

from support import otlp
from support.exporting import Row, profiles_request

JVMS = 1000


def assert_balanced(gate, processor):
    flows = {
        flow: gate.metric("profgate_component_items", component=processor, flow=flow)
        for flow in ("in", "created", "out", "merged", "dropped")
    }
    held = gate.metric("profgate_component_held_items", component=processor)
    assert flows["in"] > 0
    assert flows["in"] + flows["created"] == flows["out"] + flows["merged"] + flows["dropped"] + held


def side_by_side(gateway, plain, changed, processors):
    """One receiver feeds a pipeline with the processors and one without."""
    return gateway(
        receivers={"jfr": {}},
        processors=processors,
        exporters={"otlp_http/plain": plain.lossless_exporter, "otlp_http": changed.lossless_exporter},
        pipelines={
            "profiles": {"receivers": ["jfr"], "processors": list(processors), "exporters": ["otlp_http"]},
            "profiles/plain": {"receivers": ["jfr"], "exporters": ["otlp_http/plain"]},
        },
    )


def test_idle_threads_are_hidden_and_stacks_tidied(gateway, new_backend, chunk):
    plain, changed = new_backend(), new_backend()
    idle = "java.util.concurrent.ThreadPoolExecutor.getTask"
    processors = {
        "filter": {"exclude": {"profile_types": ["wall"], "frames": [idle]}},
        "frames": {"drop": ["java.*"], "thread_pool": "root_frame"},
    }
    gate = side_by_side(gateway, plain, changed, processors)

    assert gate.post_jfr(chunk).ok

    before, after = plain.wait_for_samples(), changed.wait_for_samples()
    busy = [sample for sample in before if not (sample.type == "wall" and idle in sample.stack)]
    assert len(busy) < len(before)
    assert otlp.totals(after) == otlp.totals(busy)
    assert not [frame for sample in after for frame in sample.stack if frame.startswith("java.")]
    assert "[http-worker]" in {sample.stack[0] for sample in after}
    assert_balanced(gate, "filter")


def test_pipelines_that_share_a_receiver_route_by_tenant(gateway, new_backend, chunk):
    backends = {"blue": new_backend(), "others": new_backend()}
    blue = {"tenants": ["blue"]}
    gate = gateway(
        processors={"filter/blue": {"include": blue}, "filter/others": {"exclude": blue}},
        exporters={f"otlp_http/{name}": backend.exporter for name, backend in backends.items()},
        pipelines={
            f"{signal}/{name}": {
                "receivers": [receiver],
                "processors": [f"filter/{name}"],
                "exporters": [f"otlp_http/{name}"],
            }
            for signal, receiver in (("profiles", "jfr"), ("traces", "otlp"))
            for name in backends
        },
    )

    for tenant in ("blue", "green"):
        sender = {"resource": {"service.name": tenant}, "headers": {"X-Scope-OrgID": tenant}}
        assert gate.post_jfr(chunk, **sender).ok
        assert gate.post_spans([otlp.Span()], **sender).ok
    assert gate.stop() == 0

    for backend, tenant in zip(backends.values(), ("blue", "green")):
        assert [span.resource["service.name"] for span in backend.spans()] == [tenant]
        assert {sample.resource["service.name"] for sample in backend.samples()} == {tenant}


def test_spans_are_redacted_and_batched_and_leave_at_shutdown(gateway, backend):
    processors = {
        "memory_limiter": {"limit_percentage": 90},
        "resource": {"attributes": [{"action": "delete", "key": "service.instance.id"}]},
        "attributes": {"actions": [{"action": "hash", "key": "user.email"}]},
        "batch": {"timeout": "1h"},
    }
    gate = gateway(processors=processors, exporters={"otlp_http": backend.exporter})

    for instance in "abc":
        span = otlp.Span(attributes={"user.email": "a@example.com", "rows": [1, 2]})
        assert gate.post_spans([span], {"service.name": "shop", "service.instance.id": instance}).ok
    assert gate.metric("profgate_component_held_items", component="batch") == 3
    assert_balanced(gate, "batch")
    assert gate.stop() == 0

    hashed = {"user.email": hashlib.sha256(b"a@example.com").hexdigest(), "rows": [1, 2]}
    assert len(backend.requests) == 1
    assert [(s.resource, s.attributes) for s in backend.spans()] == [({"service.name": "shop"}, hashed)] * 3


def test_memory_limiter_makes_senders_try_again_later(gateway, backend):
    gate = gateway(processors={"memory_limiter": {"limit_mib": 1}}, exporters={"otlp_http": backend.exporter})

    reply = gate.post_spans([otlp.Span()])

    assert reply.status == 503
    assert "memory_limiter" in reply.text


def totals_by_type(backend):
    sums = collections.Counter()
    for request in backend.profile_requests():
        for profile in request.resource_profiles[0].scope_profiles[0].profiles:
            name = request.dictionary.string_table[profile.sample_type.type_strindex]
            sums[name] += sum(sum(sample.values) for sample in profile.samples)
    return sums


def fleet_chunks(recording):
    """Real chunks of several JVMs and recorders. In each, one method has a name that no other JVM has."""
    names = ("ap45-spans", "ap45-spans-nobatch", "ap45-spliced")
    chunks = [chunk for name in names for chunk in recording(name).chunks if b"loadCart" in chunk]
    minute_ns = 1_800_000_000 * 10**9
    for jvm in range(JVMS):
        chunk = bytearray(chunks[jvm % len(chunks)].replace(b"loadCart", b"load%04d" % jvm))
        chunk[32:40] = (minute_ns + jvm * 59 * 10**9 // JVMS).to_bytes(8, "big")
        yield bytes(chunk)


@pytest.mark.release_build
def test_aggregate_cuts_a_fleets_requests_and_bytes_a_hundred_times(gateway, new_backend, recording):
    plain, merged = new_backend(), new_backend()
    gate = side_by_side(gateway, plain, merged, {"aggregate": {"grace": "1h"}})

    for jvm, chunk in enumerate(fleet_chunks(recording)):
        resource = {"service.name": "shop", "service.instance.id": str(jvm)}
        gate.wait_for(lambda c=chunk, r=resource: gate.post_jfr(c, r).ok, "the chunk to be taken")
    assert_balanced(gate, "aggregate")
    peak_kib = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{gate.pid}/status").read_text())[1])
    plain.wait_for_request(JVMS)
    assert gate.stop() == 0

    sizes = [sum(len(request.body) for request in backend.requests) for backend in (plain, merged)]
    packed = [sum(len(gzip.compress(r.body, 1)) for r in backend.requests) for backend in (plain, merged)]
    print(f"bytes {sizes}, gzipped {packed}, {len(merged.requests)} requests, peak {peak_kib} KiB")
    assert totals_by_type(merged) == totals_by_type(plain)
    assert len(merged.requests) * 100 <= len(plain.requests)
    assert sizes[1] * 100 <= sizes[0] and packed[1] * 100 <= packed[0]
    assert peak_kib < 512 * 1024


@pytest.mark.parametrize("pass_linked", [False, True])
def test_aggregate_puts_each_profile_of_a_request_in_the_window_of_its_own_start(
    gateway, backend, pass_linked
):
    minute_ns = 60 * 10**9
    now_ns = time.time_ns() // minute_ns * minute_ns
    values_by_start = {now_ns: 1, 5 * 10**9: 20, now_ns + 10**9: 300, 0: 4000, now_ns - 1: 50_000}
    request = profiles_request([Row(["price"])])
    profiles = request.resource_profiles[0].scope_profiles[0].profiles
    template = profiles.pop()
    for start_ns, value in values_by_start.items():
        template.time_unix_nano, template.samples[0].values[0] = start_ns, value
        profiles.append(template)
    processors = {"aggregate": {"pass_linked": pass_linked}}
    pipelines = {"profiles": {"receivers": ["otlp"], "processors": ["aggregate"], "exporters": ["otlp_http"]}}
    exporters = {"otlp_http": backend.exporter}
    gate = gateway(receivers={"otlp": {}}, processors=processors, exporters=exporters, pipelines=pipelines)

    assert gate.post_otlp(request).ok
    assert_balanced(gate, "aggregate")
    assert gate.stop() == 0

    totals = collections.Counter()
    for sent in backend.requests:
        for group in otlp.ProfilesRequest.FromString(sent.body).resource_profiles:
            for profile in group.scope_profiles[0].profiles:
                totals[profile.time_unix_nano // minute_ns] += sum(sum(s.values) for s in profile.samples)
    assert totals == {0: 4020, now_ns // minute_ns - 1: 50_000, now_ns // minute_ns: 301}
