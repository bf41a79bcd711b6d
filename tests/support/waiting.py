"""Waiting for a condition, never for a time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Generous, since only a failing test waits this long.
DEADLINE_S = 60.0


def wait_for(
    probe: Callable[[], T | None],
    what: str | Callable[[], str] = "the condition",
    timeout: float = DEADLINE_S,
) -> T:
    """Returns the first true value of `probe`."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value
