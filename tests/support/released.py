"""What a release stored, packed with its answers at the time and the input that follows. See released/make.py."""

from collections import Counter
from pathlib import Path

from support import TESTS
from support.cluster import QUICK_START, Cluster
from support.jobs import FileJob, Job
from support.records import Record
from support.values import Row, canonical

FOLDER = TESTS / "released"
NAME = "shop"


def broker(folder: Path) -> Cluster:
    """It keeps records however old they have become, and its files stay small."""
    cluster = Cluster(folder / "broker", java_options=QUICK_START)
    cluster.settings = {"log.retention.ms": "-1", "log.index.size.max.bytes": "4096"}
    return cluster


def send(job: Job, records: dict[str, list[Row]], first_offset: int) -> None:
    """`records` has texts, by source."""
    if isinstance(job, FileJob):
        job.offsets = Counter({(source, 0): first_offset for source in records})
    for source, texts in records.items():
        job.add([Record(each["key"].encode(), each["value"].encode()) for each in texts], source)


def feed_by_key(job: Job, table: str) -> list[Row]:
    return sorted(job.feed_values(table), key=lambda value: (canonical(value["id"]), value["__seq"]))
