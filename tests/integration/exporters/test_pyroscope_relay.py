"""What a Pyroscope client pushes leaves the gateway as a direct push would have arrived."""

import time

import pytest

from support import net

PUSH = "/push.v1.PusherService/Push"


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def message(*fields):
    """Protobuf from pairs of a field's number and an int, a str or bytes."""
    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        else:
            raw = value.encode() if isinstance(value, str) else value
            out += varint(number << 3 | 2) + varint(len(raw)) + raw
    return out


def push_request(name, columns, period):
    strings = {"": 0}

    def string(text):
        return strings.setdefault(text, len(strings))

    def value_type(text):
        return message(*zip((1, 2), map(string, text.split(":"))))

    labels = [
        (3, message((1, string(k)), (2, string(v)))) for k, v in [("team", "red"), ("span_id", "ab" * 8)]
    ]
    values = [(2, 7 * 10**column) for column in range(len(columns))]
    fields = [
        *((1, value_type(column)) for column in columns),
        (2, message((1, 1), *values, *labels)),
        (4, message((1, 1), (4, message((1, 1))))),
        (5, message((1, 1), (2, string("com/example/Shop.sell")))),
        (9, time.time_ns()),
        (11, value_type(period)),
    ]
    pprof = message(*fields, *((6, text) for text in strings))
    series = {
        "__name__": name,
        "__delta__": "false",
        "service_name": "shop",
        "pyroscope_spy": "alloy.java",
        "zone": "b",
    }
    pairs = [(1, message((1, key), (2, value))) for key, value in series.items()]
    return message((1, message(*pairs, (2, message((1, pprof))))))


def stored(pyroscope, tenant):
    return {
        type_id: (
            profile["labels"],
            [(s["stack"], s["labels"], s["values"][column]) for s in profile["samples"]],
        )
        for profile in pyroscope.accepted()
        if profile["tenant"] == tenant
        for column, type_id in enumerate(profile["type_ids"])
    }


@pytest.mark.parametrize(
    ("name", "columns", "period"),
    [
        ("process_cpu", "cpu:nanoseconds", "cpu:nanoseconds"),
        ("process_cpu", "samples:count cpu:nanoseconds", "cpu:nanoseconds"),
        ("mutex", "contentions:count delay:nanoseconds", "mutex:count"),
        ("block", "contentions:count delay:nanoseconds", "contentions:count"),
        ("memory", "alloc_in_new_tlab_objects:count alloc_in_new_tlab_bytes:bytes", "space:bytes"),
        (
            "memory",
            "alloc_objects:count alloc_space:bytes inuse_objects:count inuse_space:bytes",
            "space:bytes",
        ),
        ("memory", "live:count", "objects:count"),
        ("goroutine", "goroutine:count", "goroutine:count"),
    ],
)
def test_type_ids_labels_and_values_are_those_of_a_direct_push(gateway, pyroscope, name, columns, period):
    gate = gateway(receivers={"pyroscope": {}}, exporters={"pyroscope": {"endpoint": pyroscope.url}})
    body = push_request(name, columns.split(), period)

    for tenant, url in {"direct": pyroscope.url, "relayed": gate.url("pyroscope")}.items():
        assert net.post(url + PUSH, body, {"Content-Type": "application/proto", "X-Scope-OrgID": tenant}).ok

    assert gate.stop() == 0
    assert stored(pyroscope, "relayed") == stored(pyroscope, "direct") != {}
