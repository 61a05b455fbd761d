"""Polling with a deadline. A deadline only ends a hang: it is far above what a busy machine needs."""

import time
from collections.abc import Callable
from typing import TypeVar

PATIENCE_SECONDS = 90.0

T = TypeVar("T")


def wait_until(condition: Callable[[], T], what: str, seconds: float = PATIENCE_SECONDS, pause: float = 0.1) -> T:
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(pause)
    return result
