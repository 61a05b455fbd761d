"""Headless Chromium, driven by the DevTools protocol over a pipe: JSON messages that end in a zero byte."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

from support.waiting import PATIENCE_SECONDS, wait_until

_FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

_KEY_CODES = {"Enter": 13, "Tab": 9, "ArrowDown": 40}


class Browser:
    """One tab. `requests` and `complaints` are those since `open`."""

    def __init__(self, folder: Path) -> None:
        program = shutil.which("chromium")
        assert program, "chromium is not on PATH: run deploy/install-deps test"
        flags = [*_FLAGS, f"--user-data-dir={folder}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        self._log = folder / "chromium.log"
        with self._log.open("wb") as log:
            self._child = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program, *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                start_new_session=True,
            )
        self._unread = b""
        self._last_id = 0
        self._session: dict[str, str] = {}
        self.requests: list[dict[str, Any]] = []
        self.complaints: list[str] = []
        try:
            tab = self.call("Target.createTarget", url="about:blank")
            self._session = {"sessionId": self.call("Target.attachToTarget", **tab, flatten=True)["sessionId"]}
            for domain in ("Runtime", "Log", "Network"):
                self.call(f"{domain}.enable")
            self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        os.killpg(self._child.pid, signal.SIGKILL)
        self._child.communicate()

    def call(self, method: str, **params: Any) -> dict[str, Any]:
        self._last_id += 1
        request = {"id": self._last_id, "method": method, "params": params} | self._session
        self._child.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self._last_id:
            self._note(message.get("method"), message.get("params"))
        assert "error" not in message, f"{method}: {message['error']}"
        return message["result"]

    def _receive(self) -> dict[str, Any]:
        while b"\0" not in self._unread:
            ready = select.select([self._child.stdout], [], [], PATIENCE_SECONDS)[0]
            data = self._child.stdout.read(1 << 20) if ready else b""
            assert data, f"Chromium does not answer:\n{self._log.read_text()[-3000:]}"
            self._unread += data
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def _note(self, event: str | None, params: Any) -> None:
        if event == "Network.requestWillBeSent":
            self.requests.append(params["request"])
        elif event == "Log.entryAdded" and params["entry"]["level"] in ("warning", "error"):
            self.complaints.append(params["entry"]["text"])
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled"):
            self.complaints.append(json.dumps(params))

    def open(self, url: str) -> None:
        self.call("Page.navigate", url="about:blank")
        self.wait_for("location.href === 'about:blank'")
        self.requests, self.complaints = [], []
        self.call("Page.navigate", url=url)

    def emulate(self, scheme: str = "light", width: int = 1400, height: int = 900, scale: float = 1) -> None:
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False
        )

    def evaluate(self, expression: str) -> Any:
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, f"{expression}: {result['exceptionDetails']}"
        return result["result"].get("value")

    def wait_for(self, expression: str) -> Any:
        return wait_until(lambda: self.evaluate(expression), expression, pause=0.05)

    def texts(self, selector: str) -> list[str]:
        """Of the elements that match and are shown."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.filter((node) => node.checkVisibility()).map((node) => node.textContent)")

    def await_texts(self, selector: str, containing: str = "") -> list[str]:
        def found() -> list[str]:
            texts = self.texts(selector)
            return texts if any(containing in text for text in texts) else []

        try:
            return wait_until(found, f"{containing!r} in {selector}", pause=0.05)
        except TimeoutError as error:
            raise AssertionError(f"{error}: {self.complaints}\n{self.evaluate('document.body.innerText')}") from None

    def focus(self, selector: str) -> None:
        self.await_texts(selector)
        self.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")

    def type(self, text: str) -> None:
        """Replaces the content of the field that has the focus."""
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=text)

    def press(self, key: str) -> None:
        event = {"key": key, "code": key, "windowsVirtualKeyCode": _KEY_CODES[key]}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" if key == "Enter" else "", **event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def screenshot(self) -> bytes:
        """A PNG of the window."""
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
