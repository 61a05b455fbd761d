"""Follows one consumer-group program over a filled topic, and reports what it cost.

Progress is read from the group's committed offsets, so every program is judged the same way. The warm figure leaves
out the first quarter of the events, where a JVM is still compiling.
"""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass

from bench.inputs import read_command
from support.product import Process
from support.usage import cpu_seconds, peak_mib
from support.waiting import wait_until

IDLE_SHARE = 0.05
IDLE_SECONDS = 0.6


@dataclass(frozen=True)
class Usage:
    """CPU is that of all threads, to the process's exit."""

    seconds: float
    cpu_seconds: float
    warm_cpu_seconds: float
    warm_events: int
    peak_mib: float


def stop(process: Process, status: int) -> tuple[float, float]:
    """Sends SIGTERM, which must be answered with `status`. Returns the CPU seconds and peak MiB of its whole life."""
    peak = peak_mib(process.pid)

    def ended() -> bool:
        nonlocal peak
        # A process that is ending has no memory to report.
        with contextlib.suppress(StopIteration):
            peak = peak_mib(process.pid)
        return bool(os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG))

    process.send(signal.SIGTERM)
    wait_until(ended, "a clean stop", pause=0.005)
    cpu = cpu_seconds(process.pid)
    process.wait(status)
    return cpu, peak


def measure(process: Process, progress: Callable[[], int], events: int, stop_status: int) -> Usage:
    """`process` has just been started, and is stopped once `progress` counts every event."""
    start = time.monotonic()
    done, cold_events, cold_cpu = 0, 0, 0.0
    while done < events:
        if not process.running or time.monotonic() - start > 120 + events / 2000:
            raise RuntimeError(f"stopped at {done} of {events} events: {process.describe()}")
        time.sleep(0.1 if cold_events else 0.03)
        done = progress()
        # After a later mark, the stop's cost would be spread over too few events, so the whole run counts.
        if not cold_events and events / 4 <= done <= events * 3 / 4:
            cold_events, cold_cpu = done, cpu_seconds(process.pid)
    seconds = time.monotonic() - start
    cpu, peak = stop(process, stop_status)
    return Usage(seconds, cpu, cpu - cold_cpu, events - cold_events, peak)


def await_idle(process: Process) -> None:
    def idle() -> bool:
        before = cpu_seconds(process.pid)
        time.sleep(IDLE_SECONDS)
        return cpu_seconds(process.pid) - before < IDLE_SHARE * IDLE_SECONDS

    wait_until(idle, "the end of the compactions", 900, pause=0)


def count_changes(brokers: str, topic: str) -> dict[str, int]:
    """How many committed I, U and D records a feed has."""
    counts = dict.fromkeys("IUD", 0)
    with subprocess.Popen(read_command(brokers, topic), stdout=subprocess.PIPE) as kcat:
        while lines := kcat.stdout.read(1 << 22) + kcat.stdout.readline():
            for change in counts:
                counts[change] += lines.count(b'"__change":"%s"' % change.encode())
    if kcat.returncode:
        raise RuntimeError(f"kcat could not read {topic}")
    return counts
