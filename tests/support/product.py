"""Runs the binary under test, and turns a crash or a sanitizer's report into a failure."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import ROOT
from support.values import load_lines
from support.waiting import PATIENCE_SECONDS

KILLED = -signal.SIGKILL

_SANITIZER_STATUS = 86
_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")
_SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": f"exitcode={_SANITIZER_STATUS}",
    "UBSAN_OPTIONS": f"exitcode={_SANITIZER_STATUS}:halt_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": f"exitcode={_SANITIZER_STATUS}:halt_on_error=1",
}

Status = int | tuple[int, ...]


def binary(default: str) -> Path:
    path = Path(os.environ.get("TIDELINE_BINARY") or ROOT / default).resolve()
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist: run make, or set TIDELINE_BINARY")
    return path


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Ours, without the variables that would act as flags."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("TIDELINE_")}
    for name, options in _SANITIZER_OPTIONS.items():
        clean[name] = f"{clean[name]}:{options}" if name in clean else options
    return clean | dict(extra or {})


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def objects(self) -> list[Any]:
        return load_lines(self.stdout)

    def assert_says(self, *patterns: str) -> None:
        """Each pattern is a regular expression that standard error must hold, in any case."""
        for pattern in patterns:
            assert re.search(pattern, self.stderr, re.IGNORECASE), f"no {pattern!r} in:\n{self.stderr}"

    def assert_error(self, *patterns: str) -> None:
        """As `assert_says`, and there is an error with its code."""
        self.assert_says(r"(?m)^tideline: error: .+ \[\w+\]$", *patterns)


class Process:
    """One run of the binary. Its output goes to files, so that it never blocks and can be read at any time."""

    def __init__(self, command: Sequence[str], log: Path, **options: Any) -> None:
        self.command = list(command)
        self.result: Result | None = None
        self._stdout, self._stderr = log.with_suffix(".out"), log.with_suffix(".err")
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            self._child = subprocess.Popen(self.command, **streams | options)
        self.pid = self._child.pid

    @property
    def stderr(self) -> str:
        return self._stderr.read_bytes().decode(errors="replace")

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def send(self, number: int) -> None:
        self._child.send_signal(number)

    def wait(self, status: Status = 0, seconds: float = PATIENCE_SECONDS) -> Result:
        try:
            self._child.wait(seconds)
        except subprocess.TimeoutExpired:
            self.kill()
            raise TimeoutError(f"still running after {seconds:g} s: {self.describe()}") from None
        self.result = Result(self._child.returncode, self._stdout.read_bytes().decode(), self.stderr)
        assert not _SANITIZER_REPORT.search(self.result.stderr), f"a sanitizer's report: {self.describe()}"
        allowed = status if isinstance(status, tuple) else (status,)
        assert self.result.status in allowed, f"status {self.result.status}, not {status}: {self.describe()}"
        return self.result

    def stop(self, number: int = signal.SIGTERM, status: Status = 0) -> Result:
        self.send(number)
        return self.wait(status)

    def kill(self, status: Status = KILLED) -> Result:
        return self.stop(signal.SIGKILL, status)

    def describe(self) -> str:
        return f"{' '.join(self.command)}\n{self.stderr[-6000:]}"


class Tideline:
    """Starts the binary in one folder, and owns the processes that it starts."""

    def __init__(self, folder: Path, default_binary: str = "build/san/tideline") -> None:
        self.folder = folder
        self.binary = binary(default_binary)
        self.processes: list[Process] = []
        (folder / "logs").mkdir(parents=True, exist_ok=True)

    def start(
        self, *arguments: object, env: Mapping[str, str] | None = None, wrapper: Sequence[str] = (), **options: Any
    ) -> Process:
        """`wrapper` is a command that ends by executing its arguments; `options` are Popen's."""
        command = [*wrapper, str(self.binary), *map(str, arguments)]
        log = self.folder / "logs" / f"{len(self.processes):04}"
        self.processes.append(Process(command, log, env=environment(env), **{"cwd": self.folder} | options))
        return self.processes[-1]

    def run(self, *arguments: object, status: Status = 0, seconds: float = PATIENCE_SECONDS, **options: Any) -> Result:
        return self.start(*arguments, **options).wait(status, seconds)

    def check_alive(self) -> None:
        """Fails if a process has ended that nobody waited for."""
        for process in self.processes:
            assert process.result or process.running, f"ended by itself: {process.describe()}"

    def close(self) -> None:
        """Kills what still runs. A crash that no test has looked at fails here."""
        unfinished = [process for process in self.processes if not process.result]
        for process in unfinished:
            process.send(signal.SIGKILL)
        for process in unfinished:
            process.wait((KILLED, 0, 1, 2))
