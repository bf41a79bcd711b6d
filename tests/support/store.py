"""An embedded store's file, as a user fills and queries it."""

import contextlib
import itertools
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from support import net, otlp, pyroscope_wire
from support.gateway import Config, Gateway, run_profgate
from support.totals import collapsed_total


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path

    def exporters(self, **settings: Any) -> Config:
        return {"store": {"path": str(self.path), **settings}}

    def query(self, *flags: str) -> bytes:
        """What `profgate query` writes; nothing if no sample matches."""
        run = run_profgate("query", "--store", self.path, *flags)
        assert run.returncode == 0 or b"no sample matches" in run.stderr, run.stderr.decode()
        return run.stdout

    def total(self, *flags: str) -> int:
        return collapsed_total(self.query(*flags))

    def samples(self, *flags: str) -> list[otlp.Sample]:
        return otlp.samples_of([otlp.ProfilesRequest.FromString(self.query("--format", "otlp", *flags))])

    @contextlib.contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        with contextlib.closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            yield connection

    def ask(self, sql: str) -> Any:
        with self.connection() as connection:
            return connection.execute(sql).fetchone()[0]

    @property
    def size(self) -> int:
        """Of all its files."""
        return sum(map(_size_of, self.path.parent.glob(f"{self.path.name}*")))

    def flip_a_bit(self, table: str, column: str) -> None:
        """In the blob of the table's first row."""
        with self.connection() as connection:
            row, blob = connection.execute(f"SELECT id, {column} FROM {table}").fetchone()
            changed = blob[:-1] + bytes([blob[-1] ^ 1])
            connection.execute(f"UPDATE {table} SET {column} = ? WHERE id = ?", [changed, row])


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


_numbers = itertools.count(1)


def novelty(service: str = "shop", count: int = 100) -> otlp.ProfilesRequest:
    """A profile whose names, stacks and links are all new: about 50 kB of store for 100 samples.

    The attribute `batch` numbers them in the order that they were made.
    """
    number = next(_numbers)
    return otlp.profiles_request(
        otlp.Sample(
            "cpu",
            "nanoseconds",
            ("main", *(os.urandom(100).hex() for _ in range(4))),
            1,
            (1_700_000_000 * 10**9 + number * 1000 + i,),
            {"batch": number},
            os.urandom(16).hex(),
            os.urandom(8).hex(),
            {"service.name": service, "service.instance.id": str(number)},
        )
        for i in range(count)
    )


def fill(gate: Gateway, count: int) -> None:
    for _ in range(count):
        assert gate.post_otlp(novelty()).ok
    wait_until_stored(gate)


def post_lower_bound(gate: Gateway) -> None:
    """Gives the service "shop" a whole `cpu` profile, and a `lock` profile that is a lower bound."""
    comment = pyroscope_wire.field(6, "lock is a lower bound: of a threshold") + pyroscope_wire.field(13, 7)
    for body in (
        pyroscope_wire.pprof({"cpu:nanoseconds": 5}),
        pyroscope_wire.pprof({"lock:nanoseconds": 5}) + comment,
    ):
        assert net.post(f"{gate.url('pyroscope')}/ingest?name=shop&format=pprof", body).ok
    wait_until_stored(gate)


def bulky_span(kilobytes: int, **fields: Any) -> otlp.Span:
    """One that takes about so much of the store, however it is compressed."""
    return otlp.Span(attributes={"payload": os.urandom(kilobytes * 1000)}, **fields)


def wait_until_stored(gate: Gateway) -> None:
    """Until nothing that the gateway took is held or queued."""
    gate.wait_for(lambda: not gate.metric("profgate_component_held_items"), "all to be stored")
