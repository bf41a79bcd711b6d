"""A client of the viewer's API."""

import collections
import ssl
import urllib.parse
from collections.abc import Mapping
from typing import Any

from support import net


class Api:
    def __init__(
        self, url: str, headers: Mapping[str, str] | None = None, tls: ssl.SSLContext | None = None
    ) -> None:
        self.url = url
        self.headers = headers
        self.tls = tls

    def get(self, route: str, **parameters: Any) -> net.Response:
        """A list repeats its parameter. Write `from_` for from, and `base_to` for base.to."""
        named = {name.rstrip("_").replace("base_", "base."): value for name, value in parameters.items()}
        query = urllib.parse.urlencode(named, doseq=True)
        return net.get(f"{self.url}/api/v1/{route}?{query}", self.headers, self.tls)

    def __call__(self, route: str, **parameters: Any) -> Any:
        answer = self.get(route, **parameters)
        assert answer.ok, f"{route}: {answer.status} {answer.text}"
        return answer.json()


def stack_weights(flame: Any, side: Any = None) -> dict[str, int]:
    """The stacks of a `flame` or `diff` answer, as collapsed text names them. `side` may be its base."""
    stacks = flame["stacks"]
    paths = [""]
    for parent, name in list(zip(stacks["parent"], stacks["name"]))[1:]:
        paths.append(f"{paths[parent]};{stacks['names'][name].replace(';', ':')}")
    weights: collections.Counter[str] = collections.Counter()
    for path, weight in zip(paths, (side or flame)["self"], strict=True):
        weights[path[1:]] += weight
    return {path: weight for path, weight in weights.items() if weight}
