"""Three members under steady input and random faults, on real Kafka, while an independent reader checks the feeds.

The seed fixes the kinds of the faults and their order; the timing is the machine's. After a failure the folder with
every member's log and state is kept.
"""

import argparse
import contextlib
import multiprocessing
import random
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from chaos.clients import Plan, Stream, read_feeds, write_input
from chaos.faults import SESSION_SECONDS, Member, Nemesis
from support import model
from support.cluster import QUICK_START, Cluster
from support.jobs import KafkaJob
from support.kafka import Kafka
from support.product import Tideline, binary
from support.reports import machine, note, print_table
from support.values import canonical_rows
from support.waiting import wait_until
from support.workload import Table, Traffic

BINARY = "build/tideline"
TABLES = (Table("latest", 1), Table("versions", 2), Table("repartitioned", 1, repartition=True))
PARTITIONS = 6
STUCK_SECONDS = 180

# Faults that strike a group which does nothing prove little, so after this many the next one waits for output.
FAULTS_WITHOUT_OUTPUT_MAX = 3


class Round:
    def __init__(self, options: argparse.Namespace, cluster: Cluster, job: KafkaJob) -> None:
        self.options = options
        self.job = job
        timeouts = {"session.timeout.ms": SESSION_SECONDS * 1000, "transaction.timeout.ms": 5000}
        job.connect(cluster.brokers, timeouts | {"reconnect.backoff.max.ms": 1000})
        traffic = Traffic(job, options.keys, TABLES, PARTITIONS)
        streams = [Stream(job.topic(each.source), job.own_topic("feed", each.name), each.scd_type) for each in TABLES]
        self.plan = Plan(cluster.brokers, streams, traffic.workload, -(-options.events // len(TABLES)))

        flags = ["--checkpoint-interval", "2000", *shlex.split(options.tideline_flags)]
        changelogs = [job.own_topic("changelog", table.name) for table in TABLES]
        self.nemesis = Nemesis(job, cluster, [Member(job, name, flags) for name in "abc"], changelogs, options.seed)

        # A forked child would inherit librdkafka's state without its threads.
        context = multiprocessing.get_context("spawn")
        self.allowed, self.checked = context.Value("q", 0), context.Value("q", 0)
        self.complete, self.members_stopped = context.Event(), context.Event()
        rate = self.plan.events / (options.faults * options.pause)
        self.writer = context.Process(target=write_input, args=(self.plan, rate, self.allowed))
        self.reader = context.Process(
            target=read_feeds, args=(self.plan, self.checked, self.complete, self.members_stopped)
        )
        self.checked_under_faults = 0

    def run(self) -> None:
        self._wait(lambda: all(self.job.kafka.partitions(each.feed_topic) for each in self.plan.streams), "the feeds")
        self.writer.start()
        self.reader.start()
        self._inject_faults()
        self.checked_under_faults = self.checked.value

        note("all faults are in; waiting for the rest of the feeds")
        while not self.complete.is_set():
            self._await_output(self.checked.value)
        self._wait(lambda: self.nemesis.brokers_healed, "the brokers")
        self.nemesis.retire_members()
        self.members_stopped.set()
        self._wait(lambda: self.reader.exitcode == 0, "the ends of the feeds")
        self._check_changelogs()

    def close(self) -> None:
        for client in (self.writer, self.reader):
            if client.is_alive():
                client.kill()
                client.join()
        self.nemesis.close()
        self.job.tideline.close()

    def _inject_faults(self) -> None:
        pauses = random.Random(self.options.seed)
        checked_at_fault = [0] * FAULTS_WITHOUT_OUTPUT_MAX
        for number in range(1, self.options.faults + 1):
            # The input stays a little ahead of the faults, and so lasts as long as they do.
            self.allowed.value = self.plan.events * (number + 1) // (self.options.faults + 2)
            due = time.monotonic() + self.options.pause * pauses.uniform(0.1, 1.9)
            self._wait(lambda due=due: time.monotonic() >= due, "the next fault")
            self._await_output(checked_at_fault[-FAULTS_WITHOUT_OUTPUT_MAX])
            description = self._wait(self.nemesis.try_inject, "a target")
            checked_at_fault.append(self.checked.value)
            note(f"fault {number}: {description:32} {self.checked.value:,} feed records checked")
        self.allowed.value = self.plan.events

    def _await_output(self, checked_before: int) -> None:
        self._wait(lambda: self.checked.value > checked_before or self.complete.is_set(), "a feed record")

    def _check_changelogs(self) -> None:
        """A reader with an empty disk must find the tables that the feeds describe."""
        want = canonical_rows(self.plan.workload.table(self.plan.events))
        for table in TABLES:
            arguments = ["dump", table.name, *["--current"] * (table.scd_type == 2), *self.job.connection]
            rows = self.job.tideline.run(*arguments, "--state", self.job.state_of("reader"), seconds=600).objects
            if table.scd_type == 2:
                rows = model.current({"__END_AT": None} | row for row in rows)
            assert canonical_rows(rows) == want, f"the changelog of {table.name} does not hold its table"

    def _wait(self, condition: Callable[[], object], what: str) -> object:
        def supervised() -> object:
            self.nemesis.supervise()
            for role, client in (("writer of the input", self.writer), ("reader of the feeds", self.reader)):
                assert not client.exitcode, f"the {role} failed"
            return condition()

        return wait_until(supervised, what, STUCK_SECONDS, pause=0.05)


def compacted_partitions(cluster: Cluster) -> int:
    """How many changelog partitions the brokers' cleaners say they have worked on."""
    files = cluster.folder.glob("node-*/data/cleaner-offset-checkpoint")
    lines = [line.split() for path in files for line in path.read_text().splitlines() if ".changelog " in line]
    return len({(topic, partition) for topic, partition, offset in lines if int(offset)})


def report(finished: Round, cluster: Cluster, seconds: float) -> None:
    options, injected = finished.options, finished.nemesis.injected
    print(f"Nothing was lost or doubled. Seed {options.seed}, {seconds:.0f} s on {machine()}.\n")
    rows = [
        ("Brokers", options.brokers),
        ("Events", f"{finished.plan.events * len(TABLES):,}"),
        ("Feed records checked", f"{finished.checked.value:,}"),
        ("Of those, before the last fault", f"{finished.checked_under_faults:,}"),
        ("Changelog partitions compacted", compacted_partitions(cluster)),
        ("Faults", injected.total()),
        *((f"Faults: {kind.replace('_', ' ')}", count) for kind, count in injected.most_common()),
    ]
    print_table(["What", "Count"], rows)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--events", type=int, default=5_000_000, help="over all three tables")
    parser.add_argument("--keys", type=int, default=30_000, help="of each table")
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--brokers", type=int, choices=[1, 3], default=1, help="with 3, topics have 3 replicas")
    parser.add_argument("--pause", type=float, default=2.2, help="mean seconds from one fault to the next")
    parser.add_argument("--tideline-flags", default="", help="more flags, as in --tideline-flags='--threads 2'")
    options = parser.parse_args()
    if options.faults < 1 or options.events < 100 * options.faults:
        parser.error("there must be a fault, and at least 100 events for each")
    return options


def main() -> None:
    options = parse_options()
    binary(BINARY)
    folder = Path(tempfile.mkdtemp(prefix="tideline-chaos-"))
    note(f"seed {options.seed}, logs in {folder}")
    start = time.monotonic()
    with Cluster(folder, options.brokers, QUICK_START) as cluster:
        job = KafkaJob(Tideline(folder, BINARY), Kafka(cluster.brokers))
        with contextlib.closing(Round(options, cluster, job)) as finished:
            finished.run()
    report(finished, cluster, time.monotonic() - start)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
