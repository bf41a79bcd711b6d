"""Profiles whose times and sizes are in other units than ours."""

import pytest

from support import pyroscope_wire
from support.exporting import Row, profiles_request

HALF_A_SECOND = {"microseconds": 500_000, "milliseconds": 500, "ms": 500, "µs": 500_000, "ns": 500_000_000}


@pytest.mark.parametrize("kind", ["wall", "cpu"])
@pytest.mark.parametrize("unit", HALF_A_SECOND)
def test_a_pprof_column_of_time_is_found_in_any_unit(convert, kind, unit):
    profile = pyroscope_wire.pprof(
        {"samples:count": 50, f"{kind}:{unit}": HALF_A_SECOND[unit]}, f"{kind}:{unit}"
    )

    assert convert.stacks(profile, "--type", kind) == convert.stacks(profile) == {"work": 500_000_000}
    assert convert.total(profile, "--type", kind, "--count") == 50


def test_the_period_is_converted_with_its_own_unit(convert):
    profile = pyroscope_wire.pprof({"wall:Seconds": 2}, "wall:milliseconds") + pyroscope_wire.field(12, 10)

    [written] = convert.request(profile).resource_profiles[0].scope_profiles[0].profiles

    assert written.period == 10_000_000 and convert.total(profile, "--count") == 200


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("kilobytes", ("bytes", 3072)),
        ("MiBy", ("bytes", 3 << 20)),
        ("By", ("bytes", 3)),
        ("rows", ("rows", 3)),
    ],
)
def test_sizes_become_bytes_and_unknown_units_stay(convert, unit, expected):
    [sample] = convert.samples(pyroscope_wire.pprof({f"alloc_space:{unit}": 3}))
    assert (sample.unit, sample.value) == expected


def test_files_in_different_units_add_up(convert, tmp_path):
    (tmp_path / "other").write_bytes(pyroscope_wire.pprof({"wall:nanoseconds": 7}))
    assert convert.total(pyroscope_wire.pprof({"wall:microseconds": 2}), tmp_path / "other") == 2007


@pytest.mark.parametrize("unit", HALF_A_SECOND)
def test_an_otlp_profile_of_time_is_found_in_any_unit(convert, unit):
    request = profiles_request([Row(["work"], HALF_A_SECOND[unit])], {}, ("wall", unit), ("wall", unit))
    request.resource_profiles[0].scope_profiles[0].profiles[0].period = HALF_A_SECOND[unit] // 50

    assert convert.total(request.SerializeToString(), "--type", "wall") == 500_000_000
    assert convert.total(request.SerializeToString(), "--type", "wall", "--count") == 50


def test_the_gateway_finds_an_otlp_profile_by_its_kind_in_any_unit(gateway, backend):
    only_wall = {"filter": {"include": {"profile_types": ["wall"]}}}
    gate = gateway(processors=only_wall, exporters={"otlp_http": backend.exporter})

    assert gate.post_otlp(profiles_request([Row(["work"], 500)], sample_type=("wall", "ms"))).ok

    [sample] = backend.wait_for_samples()
    assert (sample.type, sample.unit, sample.value) == ("wall", "nanoseconds", 500_000_000)
