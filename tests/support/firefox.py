"""Headless Firefox, over WebDriver BiDi. Playwright needs commands that Debian's Firefox does not have."""

import contextlib
import itertools
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from websockets.sync.client import ClientConnection, connect

from support import net
from support.process import Process
from support.waiting import DEADLINE_S, wait_for

# With these, it reaches nothing but the addresses that it is sent to.
_PREFERENCES = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


class Firefox:
    def __init__(self, connection: ClientConnection) -> None:
        self._connection = connection
        self._ids = itertools.count(1)
        self.errors: list[str] = []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._tab = self._call("browsingContext.getTree")["contexts"][0]["context"]

    def _call(self, method: str, **parameters: Any) -> Any:
        number = next(self._ids)
        self._connection.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._connection.recv(DEADLINE_S))).get("id") != number:
            if message["params"].get("level") == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def _evaluate(self, expression: str) -> Any:
        target = {"context": self._tab}
        answer = self._call("script.evaluate", expression=expression, target=target, awaitPromise=False)
        assert answer["type"] == "success", answer
        return answer["result"].get("value")

    def open(self, url: str) -> None:
        self._call("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def _on_element(self, selector: str, text: str, function: str) -> Any:
        """Waits for an element that is shown and has the text, and gives what the function makes of it."""
        found = (
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            f".filter(e => e.checkVisibility() && e.textContent.includes({json.dumps(text)}))"
        )
        is_idle = "!document.querySelector('[aria-busy=true]')"
        expression = f"{is_idle} && {found}.slice(0, 1).map({function})[0]"
        return wait_for(lambda: self._evaluate(expression), f"{selector} with {text!r}")

    def wait_for_text(self, selector: str, text: str) -> None:
        self._on_element(selector, text, "() => true")

    def click(self, selector: str, text: str) -> None:
        middle = """e => {
            e.scrollIntoView({block: "center"});
            const {x, y, width, height} = e.getBoundingClientRect();
            return `${Math.round(x + width / 2)} ${Math.round(y + height / 2)}`;
        }"""
        x, y = map(int, self._on_element(selector, text, middle).split())
        steps: list[dict[str, Any]] = [{"type": "pointerMove", "x": x, "y": y}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self._call("input.performActions", context=self._tab, actions=[mouse])


@contextlib.contextmanager
def launch_firefox(folder: Path) -> Iterator[Firefox]:
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if not path:
        raise FileNotFoundError("firefox-esr is not on PATH: install it")
    profile, port = folder / "profile", net.free_port()
    profile.mkdir(parents=True)
    lines = (f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    flags = ["--headless", "--no-remote", "--profile", str(profile), f"--remote-debugging-port={port}"]
    process = Process("firefox", [path, *flags], folder, {"HOME": str(folder)})
    try:
        process.wait_for_log("WebDriver BiDi listening")
        with connect(f"ws://127.0.0.1:{port}/session", proxy=None) as connection:
            yield Firefox(connection)
    finally:
        process.kill()
