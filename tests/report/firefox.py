"""Stock Firefox over WebDriver BiDi, behind the few methods of a Playwright page that tests use.

Playwright itself drives only its own build of Firefox.
"""

import asyncio
import json
import subprocess
import time
from base64 import b64decode
from contextlib import contextmanager
from types import SimpleNamespace

from tornado.websocket import websocket_connect

# The pages need no network, and without these Firefox calls home at every start.
OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0}
KEYS = {
    "Tab": "\ue004",
    "Space": " ",
    "End": "\ue010",
    "Home": "\ue011",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}
PATIENCE = 60


@contextmanager
def launched(program, profile, dark, forced):
    """Yield a page of a new Firefox, which keeps its files in the folder `profile`."""
    preferences = OFFLINE | {
        "ui.systemUsesDarkTheme": int(dark),
        "layout.css.prefers-color-scheme.content-override": int(not dark),
        "browser.display.document_color_use": 2 if forced else 1,
        "browser.display.background_color": "#000000" if dark and forced else "#ffffff",
        "browser.display.foreground_color": "#ffffff" if dark and forced else "#000000",
        "ui.useOverlayScrollbars": 1,
    }
    lines = [f'user_pref("{name}", {json.dumps(value)});' for name, value in preferences.items()]
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **silent) as process, asyncio.Runner() as runner:
        try:
            page = Page(runner, _address(profile / "WebDriverBiDiServer.json"))
            yield page
            page.quit()
            process.wait(PATIENCE)
        finally:
            process.kill()


def _address(file):
    """Firefox writes the port that it chose in this file."""
    deadline = time.monotonic() + PATIENCE
    while not (file.exists() and file.read_text().strip().endswith("}")):
        assert time.monotonic() < deadline, "Firefox did not start"
        time.sleep(0.1)
    return "ws://{ws_host}:{ws_port}/session".format(**json.loads(file.read_text()))


class Page:
    """`events` gathers errors, console messages, dialogs, and requests for all but files."""

    def __init__(self, runner, address):
        async def connect():
            return await websocket_connect(address, max_message_size=2**28)

        self.runner, self.socket, self.events = runner, runner.run(connect()), []
        self.keyboard = SimpleNamespace(press=self._press)
        self._send("session.new", capabilities={})
        self.context = self._send("browsingContext.create", type="tab")["context"]
        watched = [
            "log.entryAdded",
            "browsingContext.userPromptOpened",
            "network.beforeRequestSent",
        ]
        self._send("session.subscribe", events=watched, contexts=[self.context])

    def goto(self, url):
        self._send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def set_viewport_size(self, size):
        self._send("browsingContext.setViewport", context=self.context, viewport=size)

    def evaluate(self, expression):
        reply = self._send(
            "script.evaluate",
            expression=f"JSON.stringify(({expression}) ?? null)",
            target={"context": self.context},
            awaitPromise=False,
        )
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return json.loads(reply["result"]["value"])

    def screenshot(self):
        return b64decode(
            self._send("browsingContext.captureScreenshot", context=self.context)["data"]
        )

    def quit(self):
        async def drain():
            while await self.socket.read_message() is not None:
                pass
            self.socket.close()

        self._send("browser.close")
        self.runner.run(asyncio.wait_for(drain(), PATIENCE))

    def _press(self, key):
        strokes = [{"type": kind, "value": KEYS[key]} for kind in ("keyDown", "keyUp")]
        actions = [{"type": "key", "id": "keyboard", "actions": strokes}]
        self._send("input.performActions", context=self.context, actions=actions)

    def _send(self, method, **params):
        async def exchange():
            await self.socket.write_message(
                json.dumps({"id": 1, "method": method, "params": params})
            )
            while (message := json.loads(await self.socket.read_message()))["type"] == "event":
                event = message["params"]
                self.events.append(event["request"]["url"] if "request" in event else event)
            return message

        reply = self.runner.run(asyncio.wait_for(exchange(), PATIENCE))
        assert reply["type"] == "success", reply
        return reply["result"]
