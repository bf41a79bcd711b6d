"""Our own declarations of OTLP, and the JSON that they drive, against the official package."""

import itertools
import json
import subprocess

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.descriptor import FieldDescriptor
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2 as profiles
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from support import net, otlp, paths

OFFICIAL = {
    "TracesRequest": traces.ExportTraceServiceRequest,
    "TracesResponse": traces.ExportTraceServiceResponse,
    "ProfilesRequest": profiles.ExportProfilesServiceRequest,
    "ProfilesResponse": profiles.ExportProfilesServiceResponse,
    "MetricsRequest": metrics.ExportMetricsServiceRequest,
    "MetricsResponse": metrics.ExportMetricsServiceResponse,
    "LogsRequest": logs.ExportLogsServiceRequest,
    "LogsResponse": logs.ExportLogsServiceResponse,
}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    folder, out = paths.ROOT / "otlp-proto", tmp_path_factory.mktemp("proto") / "descriptors"
    files = [file.name for file in folder.glob("*.proto")]
    command = ["protoc-c", "--include_imports", f"--descriptor_set_out={out}", *files]
    subprocess.run(command, cwd=folder, check=True)
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file:
        pool.Add(file)
    return pool


def outline(message, path=()):
    """Every field that can be reached, with all about it that shows on the wire or in JSON."""
    found = {}
    for field in message.fields:
        place = (*path, field.name)
        siblings = field.containing_oneof and sorted(f.number for f in field.containing_oneof.fields)
        names = field.enum_type and {value.name: value.number for value in field.enum_type.values}
        found[place] = (field.number, field.type, field.is_repeated, siblings, names)
        if field.message_type and path.count(field.name) < 2:
            found |= outline(field.message_type, place)
    return found


@pytest.mark.parametrize("name", OFFICIAL)
def test_we_declare_the_same_fields(ours, name):
    assert outline(ours.FindMessageTypeByName(f"otlp.{name}")) == outline(OFFICIAL[name].DESCRIPTOR)


def extreme_value(field):
    if field.type == FieldDescriptor.TYPE_BYTES:
        return bytes(range(240, 256 if field.name == "trace_id" else 248))
    return {
        FieldDescriptor.CPPTYPE_STRING: 'é"\\\n</\U0001f600',
        FieldDescriptor.CPPTYPE_BOOL: True,
        FieldDescriptor.CPPTYPE_ENUM: 2,
        FieldDescriptor.CPPTYPE_DOUBLE: -1 / 3e200,
        FieldDescriptor.CPPTYPE_INT32: -(2**31),
        FieldDescriptor.CPPTYPE_UINT32: 2**32 - 1,
        FieldDescriptor.CPPTYPE_INT64: -(2**63),
        FieldDescriptor.CPPTYPE_UINT64: 2**64 - 1,
    }[field.cpp_type]


def fill(message, choice, keys, depth=0):
    """Sets every field; of a oneof, the one that `choice` picks."""
    for field in message.DESCRIPTOR.fields:
        oneof = field.containing_oneof
        if (oneof and field != oneof.fields[choice % len(oneof.fields)]) or depth > 9:
            continue
        if field.message_type and field.is_repeated:
            fill(getattr(message, field.name).add(), choice, keys, depth + 1)
            fill(getattr(message, field.name).add(), choice + 1, keys, depth + 1)
        elif field.message_type:
            getattr(message, field.name).SetInParent()
            fill(getattr(message, field.name), choice, keys, depth + 1)
        elif field.is_repeated:
            getattr(message, field.name).extend([extreme_value(field)] * 2)
        elif field.name != "key_strindex":
            setattr(message, field.name, f"key{next(keys)}" if field.name == "key" else extreme_value(field))
    return message


@pytest.mark.parametrize("signal", ["traces", "metrics", "logs"])
def test_every_field_survives_json_both_ways(gateway, new_backend, signal):
    kind = OFFICIAL[f"{signal.title()}Request"]
    as_json, as_protobuf = new_backend(), new_backend()
    exporters = {"otlp_http/json": as_json.exporter | {"encoding": "json"}, "otlp_http": as_protobuf.exporter}
    pipelines = {signal: {"receivers": ["otlp"], "exporters": list(exporters)}}
    gate = gateway(receivers={"otlp": {}}, exporters=exporters, pipelines=pipelines)
    url = f"{gate.url('otlp.http')}/v1/{signal}"

    for choice in range(8):
        request = fill(kind(), choice, itertools.count())
        del getattr(request, kind.DESCRIPTOR.fields[0].name)[1:]

        assert gate.post_otlp(request).ok
        written = as_json.wait_for_request(2 * choice + 1).body
        as_protobuf.wait_for_request(2 * choice + 1)
        assert otlp.from_json(written, kind) == request
        assert json.loads(written) == json.loads(otlp.to_json(request))

        assert net.post(url, otlp.to_json(request), {"Content-Type": "application/json"}).ok
        as_json.wait_for_request(2 * choice + 2)
        assert kind.FromString(as_protobuf.wait_for_request(2 * choice + 2).body) == request
