"""What Pyroscope's clients put on the wire."""

from collections.abc import Mapping

BOUNDARY = "a1b2c3d4"
FORM = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}


def _varint(number: int) -> bytes:
    return bytes([number & 0x7F | 0x80]) + _varint(number >> 7) if number > 0x7F else bytes([number])


def field(number: int, value: int | str | bytes) -> bytes:
    """One protobuf field."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def form(**parts: bytes) -> bytes:
    heading = '--{}\r\nContent-Disposition: form-data; name="{}"; filename="a;b"\r\n\r\n'
    encoded = (heading.format(BOUNDARY, name).encode() + part + b"\r\n" for name, part in parts.items())
    return b"".join(encoded) + f"--{BOUNDARY}--\r\n".encode()


def series(labels: Mapping[str, str], *profiles: bytes) -> bytes:
    """A PushRequest with one series. Several of them in a row are one request."""
    pairs = b"".join(field(1, field(1, name) + field(2, value)) for name, value in labels.items())
    return field(1, pairs + b"".join(field(2, field(1, profile)) for profile in profiles))


def pprof(
    columns: Mapping[str, int], period: str = "cpu:nanoseconds", span_id: str = "", file: str = ""
) -> bytes:
    """One sample, in the function `work`, with a value for each `type:unit`."""
    strings = [""]

    def text(value: str) -> int:
        strings.append(value)
        return len(strings) - 1

    def value_type(name: str) -> bytes:
        return b"".join(field(number, text(part)) for number, part in enumerate(name.split(":"), 1))

    label = field(3, field(1, text("span_id")) + field(2, text(span_id))) if span_id else b""
    body = b"".join(field(1, value_type(name)) for name in columns) + field(11, value_type(period))
    body += field(2, field(1, 1) + b"".join(field(2, value) for value in columns.values()) + label)
    body += field(4, field(1, 1) + field(4, field(1, 1))) + field(
        5, field(1, 1) + field(2, text("work")) + field(4, text(file))
    )
    return body + b"".join(field(6, value) for value in strings)
