"""A pprof that says that it is a lower bound, as profgate writes it."""

from support import pyroscope_wire
from support.pyroscope_wire import field

NOTICE = "lock is a lower bound: "
_STRING_TAG = field(6, "")[0]


def marked_pprof() -> bytes:
    profile = pyroscope_wire.pprof({"lock:nanoseconds": 5})
    strings = at = 0
    while at < len(profile):  # Each of its fields has a tag and a size of one byte each.
        strings += profile[at] == _STRING_TAG
        at += 2 + profile[at + 1]
    return profile + field(6, f"{NOTICE}of a threshold") + field(13, strings)
