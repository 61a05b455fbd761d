"""Whole runs over a backlog, on Kafka and on files. Each is checked, and is made once however many parts use it."""

import argparse
import contextlib
import functools
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.inputs import Inputs, Workload, read_command
from bench.measure import await_idle, measure, stop
from bench.programs import NAMES, Running, start_peer, start_tideline
from bench.sizes import folder_bytes, topic_bytes
from support.cluster import Cluster
from support.jobs import FileJob, Job, KafkaJob, flow
from support.kafka import Kafka
from support.product import Tideline
from support.registry import Registry
from support.reports import note

BINARY = "build/tideline"
ONCE_REPEATS = 3


@dataclass(frozen=True)
class Run:
    workload: Workload
    scd_type: int
    program: str = "tideline"
    flags: tuple[str, ...] = ()
    time_once: bool = False
    binary: Path | None = None  # Another Tideline than ours.
    turn: int = 0  # Tells a repeat from the run before it.

    @property
    def repartition(self) -> bool:
        return self.workload.key_kind == "foreign"


@dataclass(frozen=True)
class Cost:
    """CPU is in microseconds for each event, and `cpu` includes `owed_cpu`. Bytes are for each version."""

    cpu: float
    owed_cpu: float
    whole_cpu: float
    events_per_second: float
    peak_mib: float
    disk_bytes: float
    changelog_bytes: float
    once_seconds: float | None


@dataclass(frozen=True)
class FileCost:
    events_per_second: float
    state_mib: float
    once_seconds: float


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.options = options
        self.uniform = Workload(options.events, options.keys)
        self.costs: dict[Run, Cost] = {}
        self._file_costs: dict[tuple[int, int], FileCost] = {}
        self._folder = folder
        self._cleanup = cleanup
        self._flags = shlex.split(options.tideline_flags)
        self._registry = cleanup.enter_context(Registry())
        self.inputs = Inputs(folder, self._registry)

    @functools.cached_property
    def kafka(self) -> Kafka:
        return Kafka(self.options.brokers or self._cleanup.enter_context(Cluster(self._folder)).brokers)

    @contextlib.contextmanager
    def job(self) -> Iterator[KafkaJob]:
        with self.tideline() as tideline:
            job = KafkaJob(tideline, self.kafka)
            try:
                yield job
            finally:
                tideline.close()
                job.delete_topics()

    @contextlib.contextmanager
    def start(self, job: KafkaJob, run: Run, topic: str) -> Iterator[Running]:
        if run.program == "tideline":
            job.tideline.binary = run.binary or job.tideline.binary
            registry = self._registry.flags if run.workload.encoding == "avro" else []
            running = start_tideline(job, topic, run.scd_type, [*registry, *self._flags, *run.flags], run.repartition)
        else:
            running = start_peer(job, topic, run.scd_type, run.program, self._folder)
        note(f"{NAMES[run.program]}, type {run.scd_type}, on {topic}: pid {running.process.pid}")
        try:
            yield running
        finally:
            running.process.send(signal.SIGKILL)

    def cost(self, run: Run) -> Cost:
        if run not in self.costs:
            topic = self.inputs.topic(run.workload, self.kafka)
            with self.job() as job, self.start(job, run, topic) as running:
                self.costs[run] = self._measure(job, run, running)
        return self.costs[run]

    def file_cost(self, scd_type: int, threads: int) -> FileCost:
        if (scd_type, threads) not in self._file_costs:
            source = self.inputs.file(self.uniform)
            with self.tideline() as tideline:
                job = FileJob(tideline)
                job.connection = [*self._flags, "--threads", str(threads)]
                job.pipeline.write_text(
                    f"CREATE SOURCE src WITH (path = '{source}');\n" + flow("KEYS (order_id)", scd_type)
                )
                rate = self.uniform.events / _seconds_of_once(job)
                once = max(_seconds_of_once(job) for _ in range(ONCE_REPEATS))
                self.inputs.check_feed(["cat", "/dev/null", *job.feed_files()], self.uniform, scd_type)
                self._file_costs[scd_type, threads] = FileCost(rate, folder_bytes(job.state / "store") / 2**20, once)
        return self._file_costs[scd_type, threads]

    @contextlib.contextmanager
    def tideline(self) -> Iterator[Tideline]:
        tideline = Tideline(self._folder / "run", BINARY)
        try:
            with contextlib.closing(tideline):
                yield tideline
        finally:
            shutil.rmtree(tideline.folder)

    def _measure(self, job: KafkaJob, run: Run, running: Running) -> Cost:
        workload, ours = run.workload, run.program == "tideline"

        def progress() -> int:
            committed = sum(self.kafka.committed(running.group, workload.topic).values())
            return committed - self._in_transit(job) if run.repartition and committed else committed

        usage = measure(running.process, progress, workload.events, running.stop_status)
        owed_seconds, owed_peak = _settle(job) if ours else (0.0, 0.0)
        versions = self.inputs.counts(workload).versions(run.scd_type) or 1
        cost = Cost(
            cpu=(usage.warm_cpu_seconds + owed_seconds) / usage.warm_events * 1e6,
            owed_cpu=owed_seconds / usage.warm_events * 1e6,
            whole_cpu=(usage.cpu_seconds + owed_seconds) / workload.events * 1e6,
            events_per_second=workload.events / usage.seconds,
            peak_mib=max(usage.peak_mib, owed_peak),
            disk_bytes=folder_bytes(job.state) / versions,
            changelog_bytes=0 if run.program == "flink" else topic_bytes(self.kafka, running.changelog) / versions,
            once_seconds=max(_seconds_of_once(job) for _ in range(ONCE_REPEATS)) if run.time_once else None,
        )
        note(f"{cost.cpu:.1f} µs for each event, {cost.peak_mib:.0f} MiB at the peak; checking the feed")
        self._check(job, run)
        return cost

    def _in_transit(self, job: KafkaJob) -> int:
        """The internal topic's unread records. A partition ends with a transaction's marker, which is not one."""
        topic = job.own_topic("inbox")
        read = self.kafka.committed(job.name, topic)
        return sum(max(end - 1 - read.get(at, 0), 0) for at, end in enumerate(self.kafka.ends(topic)))

    def _check(self, job: KafkaJob, run: Run) -> None:
        read = read_command(self.kafka.brokers, job.own_topic("feed"))
        if run.repartition and (moved := sum(self.kafka.ends(job.own_topic("inbox")))) < run.workload.events / 2:
            raise RuntimeError(f"only {moved} of {run.workload.events} events changed shards")
        if run.program != "flink":
            self.inputs.check_feed(read, run.workload, run.scd_type)
            return
        # Flink's feed has its own shape, where an update is a delete and an insert, so it is only counted.
        want = run.workload.events + self.inputs.counts(run.workload).updates
        if (got := len(subprocess.check_output([*read, "-f", "."]))) != want:
            raise RuntimeError(f"Flink's feed holds {got} of {want} records")


def _settle(job: KafkaJob) -> tuple[float, float]:
    """Restarts Tideline until it has done the compactions that its stop left. Returns the CPU seconds and peak MiB."""
    process = job.start()
    job.await_members(1)
    await_idle(process)
    return stop(process, 0)


def _seconds_of_once(job: Job) -> float:
    start = time.monotonic()
    process = job.start("--once")
    # Waiting with a timeout would poll, and add up to 50 ms.
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    seconds = time.monotonic() - start
    process.wait()
    return seconds
