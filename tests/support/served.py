"""A run with --http, and a client for it."""

import http.client
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from email.message import Message
from typing import Any

from support.jobs import Job
from support.network import HOST
from support.values import Row
from support.waiting import PATIENCE_SECONDS


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text)

    @property
    def refusal(self) -> tuple[int, str]:
        return self.status, self.json["error"]["code"]


class Served:
    """Starts the job on a free port. `flags` and `options` are those of `Job.start`."""

    def __init__(self, job: Job, *flags: object, address: str = "0", **options: Any) -> None:
        self.job = job
        self.process = job.start("--http", address, *flags, **options)
        found = job.wait_until(
            lambda: re.search(r"serving http://\S+:(\d+)/", self.process.stderr), "the server", pause=0.02
        )
        self.port = int(found[1])
        self.host = "[::1]" if address.startswith("[") else HOST
        self.url = f"http://{self.host}:{self.port}"

    def get(
        self, path: str, headers: Mapping[str, str] | None = None, method: str = "GET", body: bytes | None = None
    ) -> Reply:
        connection = http.client.HTTPConnection(f"{self.host}:{self.port}", timeout=PATIENCE_SECONDS)
        try:
            connection.request(method, path, body, dict(headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def status(self) -> Row:
        return self.get("/api/status").json

    def table(self, name: str = "t") -> Row | None:
        return next((table for table in self.status()["tables"] if table["table"] == name), None)

    def metrics(self) -> dict[str, float]:
        """By a sample's name and labels, as they are written."""
        samples = (line.rpartition(" ") for line in self.get("/metrics").text.splitlines() if line[0] != "#")
        return {name: float(value) for name, _, value in samples}

    def await_ready(self) -> None:
        self.job.wait_until(lambda: self.get("/readyz").status == 200, "readiness", pause=0.05)

    def await_table(self, condition: Callable[[Row], object], what: str, name: str = "t") -> Row:
        """Returns the table's status once it meets the condition."""
        seen: list[Row | None] = [None]

        def met() -> Row | None:
            table = seen[0] = self.table(name)
            return table if table and condition(table) else None

        try:
            return self.job.wait_until(met, what, pause=0.05)
        except TimeoutError as timeout:
            raise TimeoutError(f"{timeout}; last: {seen[0]}") from None

    def await_events(self, count: int, name: str = "t") -> Row:
        """Waits until this process has committed so many, and has no lag."""
        return self.await_table(
            lambda table: table["counts"]["events"] == count and table["lag"] == 0, f"{count} events", name
        )
