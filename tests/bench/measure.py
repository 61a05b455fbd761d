"""Runs one consumer-group program over a filled topic, and reports what it cost.

Progress is read from the group's committed offsets, so every program is judged the same way. The warm figures leave
out the first quarter of the events, where a JVM is still compiling.
"""

import os
import signal
import subprocess
import time
from dataclasses import dataclass

from support.kafka import Kafka
from support.product import Process
from support.usage import cpu_seconds, peak_mib
from support.waiting import wait_until


@dataclass(frozen=True)
class Cost:
    """CPU is in microseconds for each event. `warm_with_stop_cpu` adds the work that was put off until a clean stop."""

    events_per_second: float
    whole_cpu: float
    warm_cpu: float
    warm_with_stop_cpu: float
    peak_mib: float


def measure(process: Process, kafka: Kafka, group: str, topic: str, events: int, stop_status: int) -> Cost:
    """`process` has just been started. It ends with SIGTERM, to which it must answer with `stop_status`."""
    start = time.monotonic()
    done, warm_events, warm_start_cpu = 0, 0, 0.0
    while done < events:
        if not process.running or time.monotonic() - start > 120 + events / 2000:
            raise RuntimeError(f"stopped at {done} of {events} events: {process.describe()}")
        time.sleep(0.1)
        done = sum(kafka.committed(group, topic).values())
        if not warm_events and events / 4 <= done < events:
            warm_events, warm_start_cpu = done, cpu_seconds(process.pid)
    seconds, cpu, peak = time.monotonic() - start, cpu_seconds(process.pid), peak_mib(process.pid)

    process.send(signal.SIGTERM)
    wait_until(lambda: os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG), "a clean stop")
    final_cpu = cpu_seconds(process.pid)
    process.wait(stop_status)

    warm_millions = (events - warm_events) / 1e6
    return Cost(
        events_per_second=events / seconds,
        whole_cpu=final_cpu / events * 1e6,
        warm_cpu=(cpu - warm_start_cpu) / warm_millions,
        warm_with_stop_cpu=(final_cpu - warm_start_cpu) / warm_millions,
        peak_mib=peak,
    )


def count_changes(brokers: str, topic: str) -> dict[str, int]:
    """How many committed I, U and D records a feed has."""
    counts = dict.fromkeys("IUD", 0)
    command = ["kcat", "-b", brokers, "-C", "-t", topic, "-e", "-q", "-X", "isolation.level=read_committed"]
    with subprocess.Popen([*command, "-X", "queued.min.messages=2000000"], stdout=subprocess.PIPE) as kcat:
        while lines := kcat.stdout.read(1 << 22) + kcat.stdout.readline():
            for change in counts:
                counts[change] += lines.count(b'"__change":"%s"' % change.encode())
    if kcat.returncode:
        raise RuntimeError(f"kcat could not read {topic}")
    return counts
