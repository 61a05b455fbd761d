"""Other people's programs, run as child processes with a log."""

import contextlib
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def serve(command: list[Any], log: Path, stop: int, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Runs the command until the block ends, and then sends it the signal `stop`."""
    with log.open("ab") as output:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)
    try:
        yield server
    finally:
        server.send_signal(stop)
        server.wait()


def check_running(server: subprocess.Popen[bytes], log: Path) -> bool:
    assert server.poll() is None, log.read_text(errors="replace")[-4000:]
    return True


def write_properties(path: Path, settings: Mapping[str, object]) -> Path:
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return path
