"""Settings and input for the exporters' scenarios."""

import dataclasses
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from support import otlp

QUICK_RETRY = {"retry_on_failure": {"initial_interval": "20ms", "max_interval": "100ms"}}
NO_RETRY = {"retry_on_failure": {"enabled": False}}
ONE_SENDER = {"sending_queue": {"num_consumers": 1}}
# So that only a test of the timeout meets it, however busy the machine.
PATIENT = {"timeout": "60s"}

SENT_SPANS = "otelcol_exporter_sent_spans"
FAILED_SPANS = "otelcol_exporter_send_failed_spans"
SENT_SAMPLES = "otelcol_exporter_sent_profile_samples"
FAILED_SAMPLES = "otelcol_exporter_send_failed_profile_samples"


@dataclasses.dataclass
class Row:
    stack: Sequence[str]  # Root first.
    value: int = 1
    attributes: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def profiles_request(
    rows: Iterable[Row],
    resource: Mapping[str, Any] = otlp.RESOURCE,
    sample_type: tuple[str, str] = ("cpu", "nanoseconds"),
    period_type: tuple[str, str] = ("cpu", "nanoseconds"),
    time_ns: int | None = None,
) -> otlp.ProfilesRequest:
    request = otlp.ProfilesRequest()
    tables = request.dictionary
    for name in ("mapping", "location", "function", "link", "attribute", "stack"):
        getattr(tables, f"{name}_table").add()
    strings: dict[str, int] = {"": 0}
    locations: dict[str, int] = {}

    def string(text: str) -> int:
        return strings.setdefault(text, len(strings))

    def location(frame: str) -> int:
        if frame not in locations:
            locations[frame] = len(tables.location_table)
            tables.location_table.add().lines.add(function_index=len(tables.function_table))
            tables.function_table.add(name_strindex=string(frame))
        return locations[frame]

    group = request.resource_profiles.add(resource={"attributes": otlp.key_values(resource)})
    profile = group.scope_profiles.add().profiles.add(
        sample_type={"type_strindex": string(sample_type[0]), "unit_strindex": string(sample_type[1])},
        period_type={"type_strindex": string(period_type[0]), "unit_strindex": string(period_type[1])},
        time_unix_nano=time.time_ns() if time_ns is None else time_ns,
        duration_nano=10**10,
    )
    for row in rows:
        sample = profile.samples.add(stack_index=len(tables.stack_table), values=[row.value])
        tables.stack_table.add(location_indices=[location(frame) for frame in reversed(row.stack)])
        for pair in otlp.key_values(row.attributes):
            sample.attribute_indices.append(len(tables.attribute_table))
            tables.attribute_table.add(key_strindex=string(pair.key), value=pair.value)
    tables.string_table.extend(strings)
    return request


def wide_spans(count: int, size: int) -> list[otlp.Span]:
    return [otlp.Span(f"span {number}", attributes={"text": "x" * size}) for number in range(count)]
