"""A made-up service, whose requests have the causes and the samples that `correlate` would give them."""

import dataclasses
import json
import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from support import otlp
from support.gateway import Gateway, run_profgate
from support.made_up import MS, START

SERVER, CLIENT = 2, 3
WALL_INTERVAL_MS = 20
CPU_INTERVAL_MS = 10


@dataclasses.dataclass
class Step:
    cause: str
    ms: float
    method: str = ""
    span_id: str = ""  # By default, the request's own.


def request(endpoint: str, at_ms: float, steps: Sequence[Step], **fields: Any) -> otlp.Span:
    """A local root whose critical path is those steps."""
    start_ns = START + round(at_ms * MS)
    end_ns = start_ns + round(sum(step.ms for step in steps) * MS)
    span = otlp.Span(endpoint, start_ns=start_ns, end_ns=end_ns, kind=SERVER, **fields)
    times: dict[str, float] = {}
    path = []
    for step in steps:
        spent = f"{sum(times.values()):.1f},{step.ms:.1f},{step.cause}"
        path.append(f"{spent},{step.span_id or span.span_id},1,{step.method}")
        times[step.cause] = times.get(step.cause, 0.0) + step.ms
    cause = max(times, key=times.__getitem__)
    method = max((step for step in steps if step.cause == cause), key=lambda step: step.ms).method
    span.attributes |= {f"profgate.path.{name}_ms": ms for name, ms in times.items()}
    span.attributes |= {"profgate.cause": cause, "profgate.cause.ms": times[cause]}
    span.attributes |= {"profgate.cause.method": method} if method else {}
    span.attributes |= {"profgate.critical_path": ";".join(path)} if len(path) > 1 else {}
    return span


def healthy_steps(chance: random.Random) -> Callable[[], list[Step]]:
    """Draws a service's character, and gives what draws its requests.

    Times are log-normal or Pareto, and drift together. Short pauses and waits for a core strike at random,
    and sampling gives a part of the time to a neighbouring cause.
    """
    cpu_ms, query_ms = chance.uniform(2, 40), chance.uniform(2, 80)
    spread, pareto = chance.uniform(0.15, 0.7), chance.choice([0, 0, 3, 4])
    drift = 0.0

    def draw() -> list[Step]:
        nonlocal drift
        drift = 0.98 * drift + chance.gauss(0, 0.03)
        cpu = cpu_ms * math.exp(drift + chance.gauss(0, spread))
        query = query_ms * (chance.paretovariate(pareto) if pareto else chance.lognormvariate(drift, spread))
        blurred = min(query, chance.uniform(0, WALL_INTERVAL_MS)) if chance.random() < 0.3 else 0
        steps = [Step("cpu", cpu + blurred, "Cart#total"), Step("remote", query - blurred, "Orders#load")]
        if chance.random() < 0.03:
            steps.append(Step("gc", chance.uniform(3, 25)))
        if chance.random() < 0.1:
            steps.append(Step("cpu_wait", chance.expovariate(1 / 6)))
        if chance.random() < 0.02:
            steps.append(Step("lock", chance.expovariate(1 / 4), "Log#append"))
        return [step for step in steps if step.ms > 0]

    return draw


def cpu_samples(
    seed: int,
    cores: Mapping[str, float],
    from_s: int = 0,
    seconds: int = 60,
    resource: Mapping[str, Any] = otlp.RESOURCE,
    endpoint: str = "",
) -> list[otlp.Sample]:
    """`cores` says how busy each stack of methods is, as in {"Shop.checkout;Cart.total": 0.2}."""
    chance = random.Random(seed)
    samples = []
    for stack, busy in cores.items():
        times, at_ms = [], from_s * 1000.0
        while (at_ms := at_ms + chance.expovariate(busy / CPU_INTERVAL_MS)) < (from_s + seconds) * 1000:
            times.append(START + round(at_ms * MS))
        frames = ("java.lang.Thread.run", *(f"com.example.{method}" for method in stack.split(";")))
        labels = {"span.name": endpoint} if endpoint else {}
        value = CPU_INTERVAL_MS * MS
        samples.append(
            otlp.Sample("cpu", "nanoseconds", frames, value, tuple(times), labels, "", "", dict(resource))
        )
    return samples


def send(
    gate: Gateway,
    spans: Iterable[otlp.Span] = (),
    samples: Sequence[otlp.Sample] = (),
    resource: Mapping[str, Any] = otlp.RESOURCE,
) -> None:
    assert not spans or gate.post_spans(spans, resource).ok
    assert not samples or gate.post_otlp(otlp.profiles_request(samples)).ok


def ask(*arguments: str | Path, code: int = 0) -> Any:
    """The JSON of `explain`, `top` or `diff`."""
    run = run_profgate(*arguments, "--json")
    assert run.returncode == code, run.stderr.decode()
    return json.loads(run.stdout)


def named(answer: Any) -> list[tuple[str, str]]:
    return [(finding["kind"], finding["method"]) for finding in answer["findings"]]
