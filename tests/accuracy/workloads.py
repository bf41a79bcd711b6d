"""The workloads, and which of their amounts are held against profgate's."""

import dataclasses
from collections.abc import Mapping

ENGINES = ("async-profiler", "jfr")
JDKS = (8, 17, 21, 25)

SHORT_OF_CORES = "the wall time of short calls that compute may be up to a quarter too low"
ROUGH_SHARES = "totals are right and each method's share is rough"


@dataclasses.dataclass(frozen=True)
class Amount:
    """One profile type of one method."""

    label: str
    type: str
    method: str
    measured_as: str = ""  # The program's own type, if it is another. A wait is measured as wall time.
    attribute: str = ""  # The span attribute that holds it, if one does.
    limit: str = ""  # Words of the agent's log that say why this amount may be off.


@dataclasses.dataclass(frozen=True)
class Workload:
    name: str
    seconds: int
    amounts: tuple[Amount, ...]
    program: str = ""  # If it is not the name.
    settings: Mapping[str, str] = dataclasses.field(default_factory=dict)  # Of the agent.
    engines: tuple[str, ...] = ENGINES
    least_jdk: int = 8
    has_spans: bool = True  # Else the agent is a library, which the program starts.

    def amounts_of(self, engine: str) -> list[Amount]:
        """The JDK's recorder has no wall samples."""
        return [amount for amount in self.amounts if (amount.type, engine) != ("wall", "jfr")]


def _cpu(label: str, method: str) -> Amount:
    return Amount(label, "cpu", method, attribute="profgate.cpu_ms")


def _lock(label: str, method: str) -> Amount:
    return Amount(label, "lock", method, "wall", "profgate.lock_wait_ms")


def _alloc(label: str, method: str) -> Amount:
    return Amount(label, "alloc", method, attribute="profgate.allocated_bytes", limit=ROUGH_SHARES)


def _computing(label: str, method: str) -> Amount:
    return Amount(label, "wall", method, limit=SHORT_OF_CORES)


def _asleep(label: str, method: str) -> Amount:
    return Amount(label, "wall", method, attribute="profgate.other_wait_ms")


_ALL = [
    Workload(
        "requests",
        20,
        (
            _cpu("1.5 ms requests round 200 threads", "Cpu.pooled"),
            _cpu("threads that end within 10 ms", "Cpu.shortLived"),
        ),
    ),
    Workload(
        "busy",
        20,
        (
            _cpu("8 running threads", "Cpu.spinning"),
            _cpu("calls of 1 to 4 ms on busy cores", "Cpu.shortCall"),
            Amount("8 running threads", "wall", "Cpu.spinning"),
            _computing("calls of 1 to 4 ms on busy cores", "Cpu.shortCall"),
            Amount("sleeps on busy cores", "wall", "Cpu.sleeping"),
        ),
    ),
    Workload(
        "ctimer",
        10,
        (_cpu("with `ctimer` at 1 ms", "Cpu.spinning"),),
        program="busy",
        settings={"cpu.timer": "ctimer", "cpu.interval": "1ms"},
        engines=("async-profiler",),
    ),
    Workload(
        "locks",
        15,
        (
            _lock("monitor waits under 1 ms", "Locks.briefWait"),
            _lock("monitor waits of up to 100 ms", "Locks.longWait"),
            _lock("`ReentrantLock`", "Locks.reentrantWait"),
            _lock("`StampedLock`", "Locks.stampedWait"),
            Amount("`ReentrantLock`", "park", "Locks.reentrantWait", "wall"),
        ),
    ),
    Workload(
        "virtual",
        6,
        (Amount("monitor waits of virtual threads", "lock", "Locks.virtualWait", "wall"),),
        least_jdk=21,
    ),
    Workload(
        "virtual-requests",
        20,
        (
            _cpu("virtual threads: computing", "Virtual.computing"),
            _asleep("virtual threads: sleeps", "Virtual.sleeping"),
            _asleep("virtual threads: sockets", "Virtual.reading"),
            _asleep("virtual threads: futures", "Virtual.joining"),
            Amount("virtual threads: a semaphore", "wall", "Virtual.borrowing"),
            _lock("virtual threads: `ReentrantLock`", "Virtual.locking"),
            _alloc("virtual threads: small arrays", "Virtual.allocating"),
        ),
        engines=("async-profiler",),
        least_jdk=21,
    ),
    Workload(
        "allocations",
        10,
        (
            _alloc("small objects", "Memory.smallObjects"),
            _alloc("arrays of 500 kB", "Memory.arrays"),
            _alloc("arrays of 4 MB", "Memory.largeArrays"),
        ),
    ),
    Workload(
        "late",
        5,
        (Amount("after a late start", "alloc", "Memory.smallObjects"),),
        has_spans=False,
    ),
    Workload(
        "leak",
        20,
        (Amount("a leak beside 9 times as much garbage", "live", "Memory.leaking"),),
        settings={"events": "cpu,wall,alloc,lock,live"},
        engines=("async-profiler",),
        least_jdk=11,
    ),
    Workload(
        "native",
        6,
        (
            Amount("blocks that are freed", "native-alloc", "Memory.nativeFreed"),
            Amount("blocks that are kept", "native-live", "Memory.nativeKept"),
        ),
        settings={"events": "cpu,wall,alloc,lock,native-alloc"},
        engines=("async-profiler",),
    ),
    Workload(
        "events",
        8,
        (
            Amount("9,000 a second", "exception", "Events.throwing"),
            Amount("reads of 1.5 ms", "socket-read", "Events.reading", "wall"),
        ),
        settings={"jfr.settings": "profile"},
        engines=("jfr",),
    ),
    Workload(
        "service",
        45,
        (
            _cpu("Spring Boot: 5 ms of computing", "Orders.computePrice"),
            _cpu("Spring Boot: Jackson", "Orders.writeReport"),
            _computing("Spring Boot: 5 ms of computing", "Orders.computePrice"),
            _computing("Spring Boot: a query through JPA", "Orders.loadHistory"),
            Amount("Spring Boot: a downstream call", "wall", "Orders.askCarrier"),
            _asleep("Spring Boot: a wait of 1 s", "Orders.awaitExport"),
            _lock("Spring Boot: a contended lock", "Orders.lockShelf"),
            _alloc("Spring Boot: Jackson", "Orders.writeReport"),
        ),
        least_jdk=17,
    ),
]

WORKLOADS = {workload.name: workload for workload in _ALL}
