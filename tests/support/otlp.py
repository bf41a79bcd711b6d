"""Builds and reads OTLP requests, with the official protobuf package."""

import base64
import dataclasses
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message
from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import (
    ExportProfilesServiceRequest as ProfilesRequest,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest as TracesRequest,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue
from opentelemetry.proto.profiles.v1development import profiles_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from support.waiting import wait_for

__all__ = ["ProfilesRequest", "TracesRequest"]

M = TypeVar("M", bound=Message)

RESOURCE = {"service.name": "shop", "service.instance.id": "one"}
SAMPLED_AND_LOCAL = 0x101
_HEX_FIELDS = {"traceId", "spanId", "parentSpanId", "profileId"}


@dataclasses.dataclass
class Span:
    """A span with hex IDs and plain attributes. `raw` is the message that it was read from."""

    name: str = "GET /"
    trace_id: str = dataclasses.field(default_factory=lambda: os.urandom(16).hex())
    span_id: str = dataclasses.field(default_factory=lambda: os.urandom(8).hex())
    parent_id: str = ""
    start_ns: int = dataclasses.field(default_factory=time.time_ns)
    end_ns: int = dataclasses.field(default_factory=lambda: time.time_ns() + 10**6)
    kind: int = trace_pb2.Span.SPAN_KIND_INTERNAL
    flags: int = SAMPLED_AND_LOCAL
    attributes: dict[str, Any] = dataclasses.field(default_factory=dict)
    resource: dict[str, Any] = dataclasses.field(default_factory=dict, compare=False)
    scope: str = dataclasses.field(default="", compare=False)
    raw: trace_pb2.Span = dataclasses.field(default_factory=trace_pb2.Span, compare=False, repr=False)

    @property
    def inferred(self) -> bool:
        return self.attributes.get("is_inferred") is True

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns

    def child(self, name: str, **fields: Any) -> "Span":
        times: dict[str, Any] = {"start_ns": self.start_ns, "end_ns": self.end_ns}
        return Span(name, self.trace_id, parent_id=self.span_id, **(times | fields))

    def message(self) -> trace_pb2.Span:
        return trace_pb2.Span(
            name=self.name,
            trace_id=bytes.fromhex(self.trace_id),
            span_id=bytes.fromhex(self.span_id),
            parent_span_id=bytes.fromhex(self.parent_id),
            start_time_unix_nano=self.start_ns,
            end_time_unix_nano=self.end_ns,
            kind=trace_pb2.Span.SpanKind.ValueType(self.kind),
            flags=self.flags,
            attributes=key_values(self.attributes),
        )


@dataclasses.dataclass
class Sample:
    """A profile sample with its dictionary entries resolved."""

    type: str
    unit: str
    stack: tuple[str, ...]  # Root first.
    value: int
    timestamps: tuple[int, ...]
    attributes: dict[str, Any]
    trace_id: str  # Empty without a link.
    span_id: str
    resource: dict[str, Any]


def _any_value(value: Any) -> AnyValue:
    if isinstance(value, list):
        return AnyValue(array_value=ArrayValue(values=map(_any_value, value)))
    field = {bool: "bool", int: "int", float: "double", str: "string", bytes: "bytes"}[type(value)]
    return AnyValue(**{f"{field}_value": value})


def key_values(attributes: Mapping[str, Any]) -> list[KeyValue]:
    return [KeyValue(key=key, value=_any_value(value)) for key, value in attributes.items()]


def _plain_value(value: AnyValue, strings: Any) -> Any:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_plain_value(item, strings) for item in value.array_value.values]
        case "kvlist_value":
            return plain(value.kvlist_value.values, strings)
        case "string_value_strindex":
            return strings[value.string_value_strindex]
        case field:
            return getattr(value, field)


def plain(attributes: Iterable[KeyValue], strings: Any = ("",)) -> dict[str, Any]:
    return {a.key or strings[a.key_strindex]: _plain_value(a.value, strings) for a in attributes}


def traces_request(spans: Iterable[Span], resource: Mapping[str, Any] = RESOURCE) -> TracesRequest:
    request = TracesRequest()
    group = request.resource_spans.add(resource={"attributes": key_values(resource)})
    group.scope_spans.add(spans=[span.message() for span in spans])
    return request


def true_spans(truth: Any) -> list[Span]:
    """The real spans of a recording's truth file."""
    fields = ("name", "trace_id", "span_id", "parent_id", "start_ns", "end_ns")
    return [
        Span(**{field: span[field] for field in fields}, kind=1 if span["parent_id"] else 2)
        for span in truth["spans"]
    ]


def spans_of(requests: Iterable[TracesRequest]) -> list[Span]:
    spans: list[Span] = []
    for group in (group for request in requests for group in request.resource_spans):
        resource = plain(group.resource.attributes)
        spans.extend(
            Span(
                s.name,
                s.trace_id.hex(),
                s.span_id.hex(),
                s.parent_span_id.hex(),
                s.start_time_unix_nano,
                s.end_time_unix_nano,
                s.kind,
                s.flags,
                plain(s.attributes),
                resource,
                scope.scope.name,
                s,
            )
            for scope in group.scope_spans
            for s in scope.spans
        )
    return spans


def _stacks(tables: profiles_pb2.ProfilesDictionary) -> list[tuple[str, ...]]:
    names = [tables.string_table[function.name_strindex] for function in tables.function_table]
    frames = [
        [names[line.function_index] for line in location.lines] or [hex(location.address)]
        for location in tables.location_table
    ]
    return [
        tuple(name for index in stack.location_indices for name in frames[index])[::-1]
        for stack in tables.stack_table
    ]


def _samples(request: ProfilesRequest) -> Iterator[Sample]:
    tables = request.dictionary
    strings, stacks = list(tables.string_table), _stacks(tables)
    attributes = [(strings[a.key_strindex], _plain_value(a.value, strings)) for a in tables.attribute_table]
    for group in request.resource_profiles:
        resource = plain(group.resource.attributes, strings)
        for profile in (profile for scope in group.scope_profiles for profile in scope.profiles):
            for sample in profile.samples:
                link = tables.link_table[sample.link_index] if sample.link_index else profiles_pb2.Link()
                yield Sample(
                    strings[profile.sample_type.type_strindex],
                    strings[profile.sample_type.unit_strindex],
                    stacks[sample.stack_index],
                    sum(sample.values) if sample.values else len(sample.timestamps_unix_nano),
                    tuple(sample.timestamps_unix_nano),
                    dict(attributes[index] for index in sample.attribute_indices),
                    link.trace_id.hex(),
                    link.span_id.hex(),
                    resource,
                )


def profiles_request(samples: Iterable[Sample]) -> ProfilesRequest:
    """The reverse of `samples_of`. Each of a sample's timestamps has its whole value."""
    request = ProfilesRequest()
    tables = request.dictionary
    indices: dict[tuple[str, Any], int] = {}
    profiles: dict[tuple[str, str], profiles_pb2.Profile] = {}

    def index(table: str, entry: Any) -> int:
        rows = getattr(tables, f"{table}_table")
        key = table, entry if isinstance(entry, str) else entry.SerializeToString()
        if key not in indices:
            indices[key] = len(rows)
            rows.append(entry)
        return indices[key]

    def location(name: str) -> int:
        function = index("function", profiles_pb2.Function(name_strindex=index("string", name)))
        return index("location", profiles_pb2.Location(lines=[profiles_pb2.Line(function_index=function)]))

    def attribute(key: str, value: Any) -> int:
        pair = profiles_pb2.KeyValueAndUnit(key_strindex=index("string", key), value=_any_value(value))
        return index("attribute", pair)

    index("string", "")
    for table in ("mapping", "location", "function", "link", "stack", "attribute"):
        getattr(tables, f"{table}_table").add()
    for sample in sorted(samples, key=lambda sample: sample.timestamps):
        owner = sample.type, repr(sample.resource)
        if owner not in profiles:
            group = request.resource_profiles.add(resource={"attributes": key_values(sample.resource)})
            profiles[owner] = group.scope_profiles.add().profiles.add(time_unix_nano=sample.timestamps[0])
            profiles[owner].sample_type.type_strindex = index("string", sample.type)
            profiles[owner].sample_type.unit_strindex = index("string", sample.unit)
        profile = profiles[owner]
        end = sample.timestamps[-1] + 1
        profile.duration_nano = max(profile.duration_nano, end - profile.time_unix_nano)
        stack = profiles_pb2.Stack(location_indices=[location(name) for name in reversed(sample.stack)])
        link = profiles_pb2.Link(
            trace_id=bytes.fromhex(sample.trace_id), span_id=bytes.fromhex(sample.span_id)
        )
        profile.samples.add(
            stack_index=index("stack", stack),
            link_index=index("link", link) if sample.span_id else 0,
            attribute_indices=[attribute(*pair) for pair in sample.attributes.items()],
            values=[sample.value] * len(sample.timestamps),
            timestamps_unix_nano=sample.timestamps,
        )
    return request


def samples_of(requests: Iterable[ProfilesRequest]) -> list[Sample]:
    return [sample for request in requests for sample in _samples(request)]


def totals(samples: Iterable[Sample]) -> dict[str, int]:
    """The sum of the values for each sample type."""
    sums: dict[str, int] = {}
    for sample in samples:
        sums[sample.type] = sums.get(sample.type, 0) + sample.value
    return sums


def has_unknown_fields(message: Message) -> bool:
    known = type(message)()
    known.CopyFrom(message)
    known.DiscardUnknownFields()
    return known.ByteSize() != message.ByteSize()


def from_json(text: str | bytes, kind: type[M]) -> M:
    """Reads OTLP JSON, whose IDs are hex where protobuf's own JSON has base64. Unknown keys fail."""

    def recode(fields: dict[str, Any]) -> dict[str, Any]:
        for key in _HEX_FIELDS & fields.keys():
            fields[key] = base64.b64encode(bytes.fromhex(fields[key])).decode()
        return fields

    return json_format.ParseDict(json.loads(text, object_hook=recode), kind())


def to_json(message: Message) -> bytes:
    def recode(fields: dict[str, Any]) -> dict[str, Any]:
        for key in _HEX_FIELDS & fields.keys():
            fields[key] = base64.b64decode(fields[key]).hex()
        return fields

    text = json_format.MessageToJson(message, use_integers_for_enums=True, indent=None)
    return json.dumps(json.loads(text, object_hook=recode)).encode()


class Received:
    """What a backend, or a file of OTLP JSON lines, has got so far."""

    def trace_requests(self) -> list[TracesRequest]:
        raise NotImplementedError

    def profile_requests(self) -> list[ProfilesRequest]:
        raise NotImplementedError

    def spans(self) -> list[Span]:
        return spans_of(self.trace_requests())

    def samples(self) -> list[Sample]:
        return samples_of(self.profile_requests())

    def wait_for_spans(self, count: int = 1) -> list[Span]:
        wait_for(lambda: len(self.spans()) >= count, lambda: f"{count} spans; got {len(self.spans())}")
        return self.spans()

    def wait_for_samples(self) -> list[Sample]:
        return wait_for(self.samples, "profile samples")


class JsonLines(Received):
    """The output of `file` exporters, ours or the Collector's. It may still be growing."""

    def __init__(self, *paths: Path) -> None:
        self._offsets = dict.fromkeys(paths, 0)
        self._traces: list[TracesRequest] = []
        self._profiles: list[ProfilesRequest] = []

    def _read_on(self) -> None:
        for path in filter(Path.exists, self._offsets):
            with path.open("rb") as file:
                file.seek(self._offsets[path])
                for line in (line for line in file if line.endswith(b"\n")):
                    self._offsets[path] += len(line)
                    if b'"resourceSpans":' in line:
                        self._traces.append(from_json(line, TracesRequest))
                    else:
                        self._profiles.append(from_json(line, ProfilesRequest))

    def trace_requests(self) -> list[TracesRequest]:
        self._read_on()
        return list(self._traces)

    def profile_requests(self) -> list[ProfilesRequest]:
        self._read_on()
        return list(self._profiles)
