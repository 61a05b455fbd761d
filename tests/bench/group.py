"""Measures a group on a real broker: recovery times, restore speed, idle cost, and a large truncate."""

import argparse
import contextlib
import itertools
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from bench.measure import count_changes
from support.cluster import Cluster
from support.jobs import KafkaJob, flow
from support.kafka import Kafka
from support.product import Tideline, binary
from support.records import postgres
from support.reports import machine, note, print_table
from support.usage import cpu_seconds, peak_mib
from support.workload import Workload

BINARY = "build/tideline"
PARTITIONS = 6
LONG_SECONDS = 900

# What was measured, the result, and the goal.
Figure = tuple[str, str, str]


def define(job: KafkaJob, scd_type: int) -> None:
    job.source(partitions=PARTITIONS)
    job.define(flow("KEYS (id)", scd_type))


def fill(job: KafkaJob, workload: Workload, events: int) -> None:
    producer = job.kafka.producer(linger_ms=50)
    workload.produce(producer, job.topic(), range(events))
    producer.flush()


@contextlib.contextmanager
def steady_input(job: KafkaJob) -> Iterator[None]:
    """About 10,000 events a second."""
    done = threading.Event()

    def produce() -> None:
        producer, workload = job.kafka.producer(), Workload(keys=100_000)
        for first in itertools.count(0, 200):
            workload.produce(producer, job.topic(), range(first, first + 200))
            if done.wait(0.02):
                break
        producer.flush()

    thread = threading.Thread(target=produce)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def seconds_until_commits(job: KafkaJob) -> float:
    """The time until every partition has committed a record that is not yet written now."""
    start, ends = time.monotonic(), job.kafka.ends(job.topic())

    def passed() -> bool:
        committed = job.kafka.committed(job.name, job.topic())
        return all(committed.get(partition, 0) > end for partition, end in enumerate(ends))

    job.wait_until(passed, "a commit on every partition", pause=0.05)
    return time.monotonic() - start


def worst_of(seconds: list[float]) -> str:
    return f"{max(seconds):.1f} s, the worst of {len(seconds)}"


def restart(job: KafkaJob, options: argparse.Namespace) -> Figure:
    define(job, 2)
    seconds = []
    with steady_input(job):
        member = job.start()
        seconds_until_commits(job)
        for _ in range(options.repeats):
            # The longer since the last checkpoint, the more of the changelog a restart reads.
            time.sleep(6)
            member.kill()
            member = job.start()
            seconds.append(seconds_until_commits(job))
    return "A killed member restarts and commits on all its shards", worst_of(seconds), "5 s"


def takeover(job: KafkaJob, options: argparse.Namespace) -> Figure:
    define(job, 2)
    seconds = []
    with steady_input(job):
        job.start(member="survivor")
        for _ in range(options.repeats):
            victim = job.start(member="victim")
            job.await_members(2)
            seconds_until_commits(job)
            victim.kill()
            seconds.append(seconds_until_commits(job))
    return "A peer commits on all of a killed member's shards", worst_of(seconds), "25 s"


def restore(job: KafkaJob, options: argparse.Namespace) -> Figure:
    define(job, 2)
    fill(job, Workload(keys=max(options.restore_events // 3, 1)), options.restore_events)
    job.run(seconds=LONG_SECONDS)
    versions = job.local("status").objects[0]["versions"]
    records = sum(job.kafka.ends(job.own_topic("changelog")))
    job.lose_state()
    start = time.monotonic()
    job.run(seconds=LONG_SECONDS)
    rate = records / (time.monotonic() - start)
    assert job.local("status").objects[0]["versions"] == versions
    return f"Restore of {records:,} changelog records, start to exit", f"{rate:,.0f} records/s", "300,000 records/s"


def idle(job: KafkaJob, options: argparse.Namespace) -> Figure:
    topics = [job.topic(f"table{number}") for number in range(options.tables)]
    for topic in topics:
        job.kafka.create(topic, 1)
        job.kafka.send(topic, [postgres("c", {"id": key}, 1) for key in range(10)])
    job.pipeline.write_text(
        f"CREATE SOURCE everything WITH (topic_pattern = '{job.name}-in\\.(.*)');\n"
        "CREATE FLOW f AS AUTO CDC INTO * FROM STREAM(everything) STORED AS SCD TYPE 2;"
    )
    member = job.start()
    for topic in topics:
        job.wait_until(lambda topic=topic: job.kafka.committed(job.name, topic) == {0: 10}, topic, LONG_SECONDS)
    # The last checkpoint is no part of idling.
    time.sleep(10)
    before = cpu_seconds(member.pid)
    time.sleep(options.idle_seconds)
    share = (cpu_seconds(member.pid) - before) / options.idle_seconds
    cost = f"{share:.1%} of a core, {peak_mib(member.pid):.0f} MiB at the peak"
    return f"{options.tables} idle tables", cost, "3%, 200 MiB"


def truncate(job: KafkaJob, options: argparse.Namespace) -> Figure:
    workload = Workload(keys=options.truncate_rows * 7 // 6 + 1)
    define(job, 1)
    fill(job, workload, workload.keys)
    job.run(seconds=LONG_SECONDS)
    rows, loaded = job.local("status").objects[0]["rows"], job.output_size()
    job.add([postgres("t", None, 10**12, ticks=10**6)])

    start, peaks = time.monotonic(), []
    for goal in (loaded + rows // 2, loaded + rows):
        member = job.start()
        job.wait_until(lambda goal=goal: job.output_size() >= goal, "the truncate", LONG_SECONDS, pause=0.02)
        peaks.append(peak_mib(member.pid))
        member.kill()
    job.run(seconds=LONG_SECONDS)
    seconds = time.monotonic() - start

    assert count_changes(job.kafka.brokers, job.own_topic("feed")) == {"I": rows, "U": 0, "D": rows}
    assert job.dump() == []
    result = f"{max(peaks):.0f} MiB at the peak, {seconds:.0f} s, one D for each row"
    return f"Truncate of {rows:,} rows, killed half way and near the end", result, "512 MiB"


FIGURES: dict[str, Callable[[KafkaJob, argparse.Namespace], Figure]] = {
    figure.__name__: figure for figure in (restart, takeover, restore, idle, truncate)
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", nargs="+", choices=FIGURES, default=list(FIGURES))
    parser.add_argument("--repeats", type=int, default=3, help="of the restart and the takeover")
    parser.add_argument("--restore-events", type=int, default=3_000_000)
    parser.add_argument("--tables", type=int, default=120)
    parser.add_argument("--idle-seconds", type=float, default=30)
    parser.add_argument("--truncate-rows", type=int, default=5_000_000)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    binary(BINARY)
    figures = []
    with tempfile.TemporaryDirectory(prefix="tideline-group-") as folder, Cluster(Path(folder)) as cluster:
        kafka = Kafka(cluster.brokers)
        for name in options.figures:
            job = KafkaJob(Tideline(Path(folder) / name, BINARY), kafka)
            job.connection = ["-b", kafka.brokers, "--name", job.name, "-X", "session.timeout.ms=6000"]
            with contextlib.closing(job.tideline):
                figures.append(FIGURES[name](job, options))
            note(": ".join(figures[-1][:2]))
            job.delete_topics()
            shutil.rmtree(job.folder)
    print(f"On {machine()}, shared with the broker. The session timeout is 6 s.\n")
    print_table(["What", "Measured", "Goal"], figures)


if __name__ == "__main__":
    main()
