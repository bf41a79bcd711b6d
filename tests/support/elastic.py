"""What the Collector's Elasticsearch exporter makes of OTLP profiles, by the rules in its source."""

import collections
from collections.abc import Iterable

from support import otlp


def cpu_ns_by_leaf(requests: Iterable[otlp.ProfilesRequest]) -> dict[str, int]:
    """The CPU time that Elastic shows. Fails where the exporter refuses a profile, or would mix frames up."""
    shown: collections.Counter[str] = collections.Counter()
    for request in requests:
        tables = request.dictionary
        strings = tables.string_table
        keys = [strings[attribute.key_strindex] for attribute in tables.attribute_table]
        for location in tables.location_table[1:]:
            assert "profile.frame.type" in (keys[index] for index in location.attribute_indices)
            mapping_keys = (
                keys[index] for index in tables.mapping_table[location.mapping_index].attribute_indices
            )
            # With that ID, a frame is known only by its address.
            assert location.address or "process.executable.build_id.htlhash" not in mapping_keys
        scopes = (scope for group in request.resource_profiles for scope in group.scope_profiles)
        for profile in (profile for scope in scopes for profile in scope.profiles):
            kinds = (profile.sample_type, profile.period_type)
            names = [(strings[kind.type_strindex], strings[kind.unit_strindex]) for kind in kinds]
            assert names == [("samples", "count"), ("cpu", "nanoseconds")]
            frequency = max(round(1e9 / profile.period), 1)
            for sample in profile.samples:
                stack = tables.stack_table[sample.stack_index].location_indices
                # An event is made for each timestamp, so a sample with none is lost.
                counts = sample.values or [1] * len(sample.timestamps_unix_nano)
                events = sum(count for count, _ in zip(counts, sample.timestamps_unix_nano))
                if stack:
                    function = tables.function_table[tables.location_table[stack[0]].lines[0].function_index]
                    shown[strings[function.name_strindex]] += events * 10**9 // frequency
    return dict(shown)
