"""Follows a page of the manual as its reader would, from a folder that stands for the checkout.

A `sh` block holds commands. A `console` block holds commands after `$ `, each followed by what it prints, where `...`
stands for any lines. A `sql` block that starts with `-- NAME.sql` is that file.
"""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from support import ROOT
from support.product import Process, Tideline, environment
from support.waiting import wait_until

# These need a container engine, change the machine, or would run the tests again. Any other command is run.
NOT_RUN = {
    "make test",
    "sudo make install",
    "make deb",
    "docker compose -f deploy/compose/compose.yaml up -d connector",
    "docker compose -f deploy/compose/compose.yaml down -v",
}

# These would build the binary. The one under test is there already, and the README runs its demo by name.
BUILDS = {"make", "make demo"}

STOP_THE_JOB = "kill %1; wait"

# They change nothing, so they can be given again until the pipeline has caught up.
_READERS = re.compile(r"tideline (dump|history|sql|status)\b|kcat -C |curl ")
_ADDRESS = re.compile(r"(?:(?<=://)|(?<=-b )|(?<=BROKERS=)|(?<=--http ))(?:\w+:\w+@)?([^\s/]+)")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b[\d.]+ s\b")


@dataclass(frozen=True)
class Step:
    command: str
    shown: str | None = None


def steps(page: str) -> Iterator[Step]:
    for language, body in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", (ROOT / page).read_text()):
        if language == "sh":
            for line in body.splitlines():
                yield Step(re.sub(r"\s+# .*", "", line))
        elif language == "console":
            for entry in re.split(r"(?m)^\$ ", body)[1:]:
                yield Step(*entry.split("\n", 1))
        elif name := re.match(r"-- (\w+\.sql)\b", body):
            yield Step(f"cat > {name[1]} <<'END'\n{body}END")
        else:
            assert language in ("sql", "json", "properties"), f"{page}: mark the block as sh or console:\n{body}"


def shows(shown: str, printed: str) -> bool:
    """Times, and the widths of columns, do not count."""

    def lines(text: str) -> list[str]:
        return [" ".join(re.sub("--+", "--", line).split()) for line in _TIME.sub("TIME", text).strip().splitlines()]

    pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in lines(shown))
    return re.fullmatch(pattern, "".join(line + "\n" for line in lines(printed))) is not None


class Reader:
    """`servers` maps each address of the page to a server of the test. A command with any other is refused."""

    def __init__(self, tideline: Tideline, servers: Mapping[str, str], names: Mapping[str, str] | None = None) -> None:
        self._tideline = tideline
        self._servers = servers
        self._replacements = {**servers, **(names or {})}
        self._job: Process | None = None
        self._checkout = tideline.folder / "checkout"
        (self._checkout / "build").mkdir(parents=True)
        (self._checkout / "build/tideline").symlink_to(tideline.binary)
        (self._checkout / "examples").symlink_to(ROOT / "examples")
        kept = {name: value for name, value in environment().items() if name.endswith("SAN_OPTIONS")}
        self._variables = kept | {
            "PATH": "/usr/bin:/bin",
            "HOME": str(tideline.folder),
            "PWD": str(self._checkout),
            "PGHOST": str(tideline.folder),  # No server is there, for a psql that names none.
            "TIDELINE_OUTPUT": "table",  # As on a terminal.
        }

    def follow(self, page: str) -> None:
        for step in steps(page):
            if step.command not in NOT_RUN | BUILDS:
                self._take(step)

    def _take(self, step: Step) -> None:
        command = self._localise(step.command)
        if command.endswith(" &"):
            self._job = self._start(f"exec {command.removesuffix('&')}")
        elif command == STOP_THE_JOB:
            assert self._job
            self._job.stop()
        else:
            self._check(command, step.shown)

    def _localise(self, command: str) -> str:
        for address in _ADDRESS.findall(command):
            assert address in self._servers, f"the test has no server for {address}: {command}"
        return re.sub("|".join(map(re.escape, self._replacements)), lambda old: self._replacements[old[0]], command)

    def _check(self, command: str, shown: str | None) -> None:
        """A command must succeed, unless the page shows its error."""
        status, printed = 0, ""

        def attempt() -> bool:
            nonlocal status, printed
            self._tideline.check_alive()
            status, printed = self._run(command)
            return (status != 0) == ("tideline: error:" in (shown or "")) and (shown is None or shows(shown, printed))

        with contextlib.suppress(TimeoutError):
            if wait_until(attempt, command, pause=0.3) if _READERS.match(command) else attempt():
                return
        raise AssertionError(f"$ {command}\nended with {status}, and printed:\n{printed}\nThe page shows:\n{shown}")

    def _run(self, command: str) -> tuple[int, str]:
        """The variables and the folder carry over to the next command, as in one shell."""
        saved = self._tideline.folder / "variables"
        result = self._start(f"set -a -o pipefail; trap 'env -0 > {saved}' EXIT; exec 2>&1\n{command}").wait(
            (0, 1, 2, 7)
        )
        self._variables = dict(entry.split("=", 1) for entry in saved.read_text().split("\0")[:-1])
        return result.status, result.stdout

    def _start(self, script: str) -> Process:
        processes = self._tideline.processes
        log = self._tideline.folder / "logs" / f"{len(processes):04}"
        processes.append(Process(["bash", "-c", script], log, env=self._variables, cwd=self._variables["PWD"]))
        return processes[-1]
