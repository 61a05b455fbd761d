"""A group under steady input for a long time, whose memory, file handles and threads must stay flat.

Two members stay, and are watched and scraped. A third joins and leaves all the time, so shards keep moving.
"""

import argparse
import multiprocessing
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from chaos.clients import Plan, Stream, read_feeds, write_input
from chaos.run import BINARY, PARTITIONS, STUCK_SECONDS, TABLES
from support.cluster import QUICK_START, Cluster
from support.jobs import KafkaJob
from support.kafka import Kafka
from support.product import Process, Tideline, binary
from support.reports import machine, note, print_table
from support.usage import peak_mib, resident_mib
from support.workload import Traffic

MEMORY_MIB = 128
VISIT_SECONDS = 30
PARTS = 4

# How far the last quarter's median may lie above the second's. The first is for the caches to fill, and RocksDB has
# from 1 to 12 sorted runs open, by turns.
GROWTH_MAX = {"resident MiB": 8, "file handles": 12, "threads": 1}


class Watched:
    def __init__(self, job: KafkaJob, name: str, threads: int) -> None:
        self.name = f"{name}, {threads} thread{'s' * (threads > 1)}"
        self.process = job.start("--threads", threads, "--memory", f"{MEMORY_MIB}M", "--http", "0", member=name)
        self.url = job.wait_until(lambda: re.search(r"http://[\d.:]+", self.process.stderr), "the server")[0]
        self.samples: dict[str, list[float]] = {what: [] for what in GROWTH_MAX}
        self.peak_mib = 0.0

    def sample(self) -> None:
        for route in ("/metrics", "/api/status", "/healthz"):
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url + route) as reply:
                assert reply.read()
        pid = self.process.pid
        self.samples["resident MiB"].append(resident_mib(pid))
        self.samples["file handles"].append(len(os.listdir(f"/proc/{pid}/fd")))
        self.samples["threads"].append(len(os.listdir(f"/proc/{pid}/task")))
        self.peak_mib = peak_mib(pid)

    def medians(self, what: str) -> list[float]:
        values, size = self.samples[what], len(self.samples[what]) // PARTS
        return [statistics.median(values[part * size : (part + 1) * size]) for part in range(PARTS)]


def soak(job: KafkaJob, options: argparse.Namespace) -> tuple[list[Watched], int]:
    """Returns the number of feed records that were checked, too."""
    seconds = options.minutes * 60
    traffic = Traffic(job, options.keys, TABLES, PARTITIONS)
    streams = [Stream(job.topic(each.source), job.own_topic("feed", each.name), each.scd_type) for each in TABLES]
    plan = Plan(job.kafka.brokers, streams, traffic.workload, int(options.rate * seconds))
    members = [Watched(job, "a", 1), Watched(job, "b", 2)]
    job.wait_until(lambda: all(job.kafka.partitions(each.feed_topic) for each in streams), "the feeds")

    context = multiprocessing.get_context("spawn")
    allowed, checked = context.Value("q", plan.events), context.Value("q", 0)
    complete, stopped = context.Event(), context.Event()
    writer = context.Process(target=write_input, args=(plan, options.rate, allowed), daemon=True)
    reader = context.Process(target=read_feeds, args=(plan, checked, complete, stopped), daemon=True)
    writer.start()
    reader.start()

    visitor: Process | None = None
    start = turned = time.monotonic()
    while not complete.wait(1):
        job.tideline.check_alive()
        assert not writer.exitcode and not reader.exitcode, "a client failed"
        assert time.monotonic() < start + seconds + STUCK_SECONDS, "the feeds are not complete"
        for member in members:
            member.sample()
        if time.monotonic() > turned + VISIT_SECONDS:
            turned = time.monotonic()
            if visitor:
                visitor.stop()
            visitor = None if visitor else job.start(member="visitor")
            note(", ".join(f"{each.samples['resident MiB'][-1]:.0f} MiB" for each in members))
    for process in job.tideline.processes:
        if not process.result:
            process.stop()
    stopped.set()
    reader.join(STUCK_SECONDS)
    assert reader.exitcode == 0, "the reader of the feeds failed"
    return members, checked.value


def judge(members: list[Watched]) -> None:
    rows = [(each.name, what, *each.medians(what)) for each in members for what in GROWTH_MAX]
    header = ["Member", "Median of", *(f"Quarter {part + 1}" for part in range(PARTS))]
    print_table(header, [(name, what, *(f"{value:.0f}" for value in values)) for name, what, *values in rows])
    print(f"Peaks under --memory {MEMORY_MIB}M:", ", ".join(f"{each.peak_mib:.0f} MiB" for each in members))
    for name, what, _, second, *_, last in rows:
        assert last <= second + GROWTH_MAX[what], f"{name}: {what} grew"
    assert all(each.peak_mib <= MEMORY_MIB for each in members), "a member passed --memory"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=int, default=2000, help="events a second, for each of three tables")
    parser.add_argument("--keys", type=int, default=200_000, help="of each table")
    options = parser.parse_args()
    binary(BINARY)
    folder = Path(tempfile.mkdtemp(prefix="tideline-soak-"))
    note(f"logs in {folder}")
    with Cluster(folder, java_options=QUICK_START) as cluster:
        job = KafkaJob(Tideline(folder, BINARY), Kafka(cluster.brokers))
        job.connect(cluster.brokers, {"session.timeout.ms": 30000, "heartbeat.interval.ms": 1000})
        try:
            members, checked = soak(job, options)
        finally:
            job.tideline.close()
    print(f"{options.minutes:g} minutes on {machine()}. {checked:,} feed records were checked.\n")
    judge(members)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
