"""An embedded store's file, as a user fills and queries it."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from support import otlp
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
        """With the write-ahead log."""
        log = Path(f"{self.path}-wal")
        return self.path.stat().st_size + (log.stat().st_size if log.exists() else 0)


def wait_until_stored(gate: Gateway) -> None:
    """Until nothing that the gateway took is held or queued."""
    gate.wait_for(lambda: not gate.metric("profgate_component_held_items"), "all to be stored")
