"""The demo's second service, with an exhausted pool, a lock that is held too long and an N+1 query."""

import concurrent.futures
import os
import time
from collections.abc import Sequence
from pathlib import Path

from support import jvm, net, paths
from support.gateway import run_profgate
from support.process import Process

# Each slow endpoint, and the requests that are under way when it is asked.
FAULTS = {"/count": ["/export"] * 4, "/reserve": ["/audit"], "/list": []}
HEAD_START_S = 0.2


class BackOffice(Process):
    def __init__(self, folder: Path, agents: Sequence[str]) -> None:
        port = net.free_port()
        self.url = f"http://127.0.0.1:{port}"
        jars = [paths.ROOT / "build/orders.jar", *map(paths.jar, ("hikaricp", "h2", "slf4j-api"))]
        options = [*agents, "-Dotel.service.name=back-office", "-Dotel.instrumentation.jdbc.enabled=true"]
        program = ["-cp", os.pathsep.join(map(str, jars)), "com.example.orders.Server", str(port)]
        super().__init__("back-office", ["java", *jvm.QUICK_START, *options, *program], folder)

    def visit(self, path: str) -> str:
        """Returns the request's trace ID."""
        trace_id = os.urandom(16).hex()
        answer = net.get(self.url + path, {"traceparent": f"00-{trace_id}-{1:016x}-01"})
        assert answer.ok, f"{path}: {answer.status} {answer.text}"
        return trace_id

    def meet_faults(self) -> list[str]:
        """Returns the trace ID of a request that met each."""
        self.wait_for(lambda: "The back office is open" in self.log, "the back office opened", timeout=180)
        traces = []
        for path, others in FAULTS.items():
            for cold in {path, *others}:
                self.visit(cold)  # A first request loads classes.
            with concurrent.futures.ThreadPoolExecutor() as customers:
                customers.map(self.visit, others)
                time.sleep(HEAD_START_S)
                traces.append(self.visit(path))
        return traces


def explain(store: Path, traces: Sequence[str]) -> str | None:
    """What `profgate explain` says of each. None until the store has them all."""
    runs = [run_profgate("explain", "--store", store, "--trace", trace) for trace in traces]
    if any(run.returncode for run in runs):
        return None
    heading = "Why three requests to the back office were slow, as `profgate explain --trace` tells it:"
    return "\n".join(["", heading, "", *(run.stdout.decode() for run in runs)])
