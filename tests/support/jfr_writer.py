"""Writes small JFR chunks, for the corners of the format that no real recording at hand has."""

import dataclasses
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

START_NS = 1_700_000_000 * 10**9
FRAME_TYPES = ("Interpreted", "JIT compiled", "Inlined", "Native", "C++", "Kernel", "C1 compiled")
STATES = ("STATE_DEFAULT", "STATE_RUNNABLE", "STATE_SLEEPING")
_SAMPLE = "startTime:time sampledThread:Thread* stackTrace:StackTrace* state:ThreadState*"
_EVENT = "startTime:time duration:ticks eventThread:Thread* stackTrace:StackTrace*"

# A field is name:type. `*` makes it a pool key and `[]` an array. `time`, `ticks` and `bytes` are longs.
TYPES = {
    **dict.fromkeys(("boolean", "byte", "int", "long", "float", "double", "java.lang.String"), ""),
    **dict.fromkeys(("jdk.jfr.Timestamp", "jdk.jfr.Timespan", "jdk.jfr.DataAmount"), ""),
    "jdk.types.Symbol": "string:String",
    "jdk.types.FrameType": "description:String",
    "jdk.types.ThreadState": "name:String",
    "java.lang.Class": "name:Symbol* modifiers:int",
    "java.lang.Thread": "osName:String osThreadId:long javaName:String javaThreadId:long",
    "jdk.types.Method": "type:Class* name:Symbol* descriptor:Symbol* modifiers:int hidden:boolean",
    "jdk.types.StackFrame": "method:Method* lineNumber:int bytecodeIndex:int type:FrameType*",
    "jdk.types.StackTrace": "truncated:boolean frames:StackFrame[]",
}
EVENTS = {
    "jdk.ExecutionSample": _SAMPLE,
    "profiler.WallClockSample": f"{_SAMPLE} samples:int timeSpan:ticks",
    "jdk.JavaMonitorEnter": f"{_EVENT} monitorClass:Class*",
    "jdk.ObjectAllocationInNewTLAB": f"{_EVENT} objectClass:Class* allocationSize:bytes tlabSize:bytes",
    "jdk.ObjectAllocationSample": f"{_EVENT} objectClass:Class* weight:bytes",
    "profiler.Malloc": f"{_EVENT} address:long size:bytes",
    "profiler.Free": f"{_EVENT} address:long",
    "profiler.Span": "startTime:time duration:ticks eventThread:Thread* tag:String",
    "jdk.ActiveRecording": "startTime:time",
    "jdk.ActiveSetting": "startTime:time id:long name:String value:String",
}
_ANNOTATED = {
    "time": ("Timestamp", "TICKS"),
    "ticks": ("Timespan", "TICKS"),
    "bytes": ("DataAmount", "BYTES"),
}


def varint(number: int) -> bytes:
    number &= 2**64 - 1
    out = bytearray()
    while number >= 0x80 and len(out) < 8:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(out) + bytes([number])


def utf8(text: str | bytes) -> bytes:
    raw = text.encode() if isinstance(text, str) else text
    return b"\3" + varint(len(raw)) + raw


def _sized(body: bytes) -> bytes:
    size = len(body) + 4
    return bytes([size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14 & 0x7F | 0x80, size >> 21]) + body


@dataclasses.dataclass(frozen=True)
class Frame:
    owner: str | bytes  # Bytes, here and in any string field, are written as they are, kind and all.
    method: str | bytes
    line: int = 0
    type: str = "JIT compiled"
    descriptor: str = "()V"


_Element = tuple[str, Mapping[str, Any], Sequence[Any]]


class Chunk:
    """Fields that an event or a pool entry does not give are 0, or empty."""

    def __init__(
        self,
        types: Mapping[str, str] | None = None,
        events: Mapping[str, str] | None = None,
        *,
        start_ns: int = START_NS,
        start_ticks: int = 0,
        ticks_per_second: int = 10**9,
        first_key: int = 1,
    ) -> None:
        self.event_types = {**EVENTS, **(events or {})}
        self.layouts = {**TYPES, **(types or {}), **self.event_types}
        self.ids = {name: number for number, name in enumerate(self.layouts, 20)}
        self.clock = (start_ns, 10**10, start_ticks, ticks_per_second)
        self.next_key = first_key
        self.events = bytearray()
        self.known: dict[tuple[str, bytes], int] = {}
        self.checkpoints: list[list[tuple[str, int, bytes]]] = [[]]
        for key, text in enumerate(FRAME_TYPES):
            self.put("FrameType", key, description=text)
        for key, text in enumerate(STATES):
            self.put("ThreadState", key, name=text)

    def _full_name(self, name: str) -> str:
        name = "long" if name in _ANNOTATED else name
        return name if name in self.ids else next(full for full in self.ids if full.endswith(f".{name}"))

    def _encode(self, kind: str, value: Any) -> bytes:
        if kind.endswith("[]"):
            return varint(len(value or ())) + b"".join(self._encode(kind[:-2], item) for item in value or ())
        name = "long" if kind.endswith("*") else self._full_name(kind)
        if name == "java.lang.String":
            return value if isinstance(value, bytes) else utf8(value or "")
        if name in ("int", "long"):
            return varint(value or 0)
        if name in ("boolean", "byte", "float", "double"):
            return struct.pack({"float": ">f", "double": ">d"}.get(name, "b"), value or 0)
        fields = (field.split(":") for field in self.layouts[name].split())
        return b"".join(self._encode(inner, (value or {}).get(field)) for field, inner in fields)

    def put(self, kind: str, key: int, value: Any = None, /, **fields: Any) -> int:
        self.checkpoints[-1].append((self._full_name(kind), key, self._encode(kind, value or fields)))
        return key

    def key(self, kind: str, value: Any = None, /, **fields: Any) -> int:
        identity = (kind, self._encode(kind, value or fields))
        if identity not in self.known:
            self.known[identity] = self.put(kind, self.next_key, value, **fields)
            self.next_key += 1
        return self.known[identity]

    def class_key(self, name: str | bytes) -> int:
        return self.key("Class", name=self.key("Symbol", string=name))

    def thread(self, name: str = "main", java_id: int = 1) -> int:
        return self.key(
            "Thread", osName=name[:15], osThreadId=1000 + java_id, javaName=name, javaThreadId=java_id
        )

    def stack(self, *frames: Frame | str, truncated: bool = False) -> int:
        """Root first. A string is `Class.method`."""
        written = []
        for frame in reversed(frames):
            if isinstance(frame, str):
                frame = Frame(*frame.rpartition(".")[::2])
            name, descriptor = (self.key("Symbol", string=text) for text in (frame.method, frame.descriptor))
            method = self.key("Method", type=self.class_key(frame.owner), name=name, descriptor=descriptor)
            written.append(
                {"method": method, "lineNumber": frame.line, "type": FRAME_TYPES.index(frame.type)}
            )
        return self.key("StackTrace", truncated=truncated, frames=written)

    def event(self, kind: str, /, **fields: Any) -> "Chunk":
        thread = fields.pop("thread", None) or self.thread()
        return self.write(kind, {"eventThread": thread, "sampledThread": thread} | fields)

    def write(self, kind: str, fields: Mapping[str, Any]) -> "Chunk":
        """An event with these fields alone."""
        body = self._encode(kind, fields)
        self.events += _sized(varint(self.ids[self._full_name(kind)]) + body)
        return self

    def sample(self, *frames: Frame | str, **fields: Any) -> "Chunk":
        return self.event("ExecutionSample", stackTrace=self.stack(*frames), **fields)

    def settings(self, time: int = 0, **values: Any) -> "Chunk":
        for name, value in values.items():
            subject = self.ids["jdk.ActiveRecording" if name == "event" else "jdk.ExecutionSample"]
            self.event("ActiveSetting", startTime=time, id=subject, name=name, value=str(value))
        return self

    def new_checkpoint(self) -> None:
        self.checkpoints.append([])

    def _field(self, declaration: str) -> _Element:
        name, kind = declaration.split(":")
        attributes = {"name": name, "class": self.ids[self._full_name(kind.rstrip("*[]"))]}
        attributes |= {"constantPool": "true"} if "*" in kind else {}
        attributes |= {"dimension": 1} if "[]" in kind else {}
        notes = [_ANNOTATED[kind]] if kind in _ANNOTATED else []
        children = [("annotation", {"class": self.ids[f"jdk.jfr.{n}"], "value": v}, ()) for n, v in notes]
        return "field", attributes, children

    def _metadata(self) -> bytes:
        strings: dict[str, int] = {}

        def indices(texts: Iterable[Any]) -> bytes:
            return b"".join(varint(strings.setdefault(str(text), len(strings))) for text in texts)

        def element(name: str, attributes: Mapping[str, Any], children: Sequence[_Element]) -> bytes:
            head = indices([name]) + varint(len(attributes)) + b"".join(map(indices, attributes.items()))
            return head + varint(len(children)) + b"".join(element(*child) for child in children)

        classes: list[_Element] = []
        for name, layout in self.layouts.items():
            parent = {"superType": "jdk.jfr.Event"} if name in self.event_types else {}
            fields = [self._field(field) for field in layout.split()]
            classes.append(("class", {"id": self.ids[name], "name": name, **parent}, fields))
        root = element("root", {}, [("metadata", {}, classes), ("region", {}, [])])
        return _sized(bytes(4) + varint(len(strings)) + b"".join(map(utf8, strings)) + root)

    def __bytes__(self) -> bytes:
        body = self._metadata() + self.events
        offset = 0
        for entries in self.checkpoints:
            delta, offset = offset and offset - 68 - len(body), 68 + len(body)
            # Each entry is a pool of its own, so every type recurs.
            pools = b"".join(
                varint(self.ids[name]) + b"\1" + varint(key) + value for name, key, value in entries
            )
            body += _sized(b"\1\0\0" + varint(delta) + b"\1" + varint(len(entries)) + pools)
        return struct.pack(">4sHH7QI", b"FLR\0", 2, 0, 68 + len(body), offset, 68, *self.clock, 1) + body
