"""An SDK that the application builds by hand."""

import re

import pytest

from support import paths
from support.agent_jvm import CPU, of_type, query, work_method

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("traits", "flag", "jdk"),
    [
        ("unnamed early", True, 8),
        pytest.param("", True, 25, marks=slow),
        pytest.param("install start", True, None, marks=slow),
        ("start", False, None),
        pytest.param("install start", False, None, marks=slow),
    ],
)
def test_chunks_get_its_spans_and_its_resource(workload, backend, events, traits, flag, jdk):
    options = [f"-javaagent:{paths.agent_jar()}"] if flag else []
    env = {"OTEL_RESOURCE_ATTRIBUTES": "region=north"}
    jvm = workload(f"HandBuilt {traits}", jdk=jdk, options=options, env=env, service_name="shop")
    jvm.wait_for_log("^ready")
    jvm.wait_for_chunks(backend, 2)
    tags = {0: [], 1: []}

    def both_methods_are_sampled():
        for sample in of_type(events(jvm.wait_for_chunks(backend, 2)), CPU):
            tags.get(work_method(sample.stack), []).append(sample.tag)
        return all(tags.values())

    jvm.wait_for(both_methods_are_sampled, "samples inside and outside of a span")
    jvm.finish()

    assert all(tag.span_id and tag.root_id not in ("", tag.span_id) for tag in tags[0])
    assert not any(tag.span_id for tag in tags[1])
    of_spans = dict(re.findall(r'([\w.]+)="([^"]*)"', jvm.log_lines("^resource")[0]))
    of_chunks = query(backend.requests[-1].path)
    assert of_spans["service.name"] == "shop" and of_spans.items() <= of_chunks.items()
    assert of_chunks.get("service.instance.id") == of_spans.get("service.instance.id")
    assert ("service.instance.id" in of_spans) == flag
    # A resource that the application hands over is taken as it is.
    assert of_chunks.get("region") == (None if "install" in traits and not flag else "north")
    assert jvm.complaints() == []


def test_a_library_that_starts_too_late_says_so_once_and_in_its_chunks(workload, backend, events):
    jvm = workload("HandBuilt early start")
    jvm.wait_for_log("^ready")
    chunk = of_type(events(jvm.wait_for_chunks(backend, 3)), "profgate.Chunk")[-1].fields

    [complaint] = jvm.complaints()
    assert "-javaagent:profgate-agent.jar" in chunk["spansObstacle"] and chunk["spansObstacle"] in complaint
    assert (chunk["wayIn"], chunk["engine"], chunk["wallObstacle"]) == ("library", "async-profiler", "")
