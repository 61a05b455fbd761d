"""The workloads: puts one in a topic or a file, and checks a feed against it."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import schemas
from support import ROOT, TESTS
from support.kafka import Kafka
from support.registry import Registry
from support.reports import note

PARTITIONS = 8
SEED = 1

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Workload:
    """See events.h."""

    events: int
    keys: int
    hot_percent: int = 0
    late_percent: int = 0
    columns: int = 10
    key_kind: str = "integer"
    encoding: str = "json"

    @property
    def topic(self) -> str:
        sizes = f"{self.events}-{self.keys}-hot{self.hot_percent}-late{self.late_percent}"
        return f"bench-{sizes}-{self.columns}-{self.key_kind}-{self.encoding}"

    def arguments(self, encoding: str | None = None) -> list[str]:
        options = ["-l", self.late_percent, "-c", self.columns, "-k", self.key_kind, "-f", encoding or self.encoding]
        return [*map(str, [*options, self.events, self.keys, self.hot_percent, SEED])]


@dataclass(frozen=True)
class Counts:
    inserts: int
    updates: int
    deletes: int

    def versions(self, scd_type: int) -> int:
        """In type 1, the rows."""
        return self.inserts + self.updates if scd_type == 2 else self.inserts - self.deletes


def read_command(brokers: str, topic: str) -> list[str]:
    """It prints the topic's committed values."""
    settings = ["isolation.level=read_committed", "queued.min.messages=2000000"]
    settings += ["queued.max.messages.kbytes=524288", "fetch.wait.max.ms=20"]
    return ["kcat", "-b", brokers, "-C", "-t", topic, "-e", "-q", *(f"-X{setting}" for setting in settings)]


def _pipe(first: Command, second: Command, what: str) -> None:
    with subprocess.Popen(first, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as source:
        status = subprocess.run(second, stdin=source.stdout).returncode
        if status:
            source.kill()
        complaint = source.stderr.read().decode(errors="replace")
    if status or source.returncode:
        raise RuntimeError(f"{what} failed\n{complaint}")


class Inputs:
    def __init__(self, folder: Path, registry: Registry) -> None:
        self._folder = folder
        self._generator, self._checker = self._compile("workload"), self._compile("check_feed")
        self._schemas = {
            "inline": ["-K", schemas.inline(schemas.KEY), "-V", schemas.inline(schemas.VALUE)],
            "avro": ["-K", schemas.register(schemas.KEY, registry), "-V", schemas.register(schemas.VALUE, registry)],
        }

    def counts(self, workload: Workload) -> Counts:
        return Counts(*map(int, self._generate(workload, "none", subprocess.DEVNULL).stderr.split()))

    def records(self, workload: Workload) -> list[list[bytes]]:
        """Each event's key and value."""
        return [line.split(b"\t") for line in self._generate(workload, "json", subprocess.PIPE).stdout.splitlines()]

    def file(self, workload: Workload) -> Path:
        path = self._folder / f"{workload.topic}.jsonl"
        if not path.exists():
            note(f"writing {path.name}")
            with path.open("wb") as file:
                self._generate(workload, "values", file.fileno())
                # Otherwise the kernel writes it out during the first measurement.
                os.fsync(file.fileno())
        return path

    def topic(self, workload: Workload, kafka: Kafka) -> str:
        """A topic that is full already is used again."""
        topic = workload.topic
        if kafka.partitions(topic):
            if sum(kafka.ends(topic)) == workload.events:
                return topic
            kafka.delete(topic)
        note(f"filling {topic}")
        kafka.create(topic, PARTITIONS)
        generate = [self._generator, *self._schemas.get(workload.encoding, []), *workload.arguments()]
        delimiters = ["-K", "<~key~>", "-D", "<~end~>"] if workload.encoding == "avro" else ["-K", "\t"]
        settings = ["-Xpartitioner=murmur2_random", "-Xenable.idempotence=true", "-Xlinger.ms=50"]
        _pipe(generate, ["kcat", "-b", kafka.brokers, "-P", "-t", topic, "-zlz4", *delimiters, *settings], "filling")
        if (size := sum(kafka.ends(topic))) != workload.events:
            raise RuntimeError(f"{topic} holds {size} of {workload.events} events")
        return topic

    def check_feed(self, read: Command, workload: Workload, scd_type: int) -> None:
        """`read` prints the feed. See check_feed.c."""
        _pipe(read, [self._checker, str(scd_type), *workload.arguments()], "the feed's check")
        note("the feed is right and complete")

    def _generate(self, workload: Workload, encoding: str, output: int) -> subprocess.CompletedProcess[bytes]:
        command = [self._generator, *workload.arguments(encoding)]
        return subprocess.run(command, stdout=output, stderr=subprocess.PIPE, check=True)

    def _compile(self, program: str) -> Path:
        sources = [TESTS / "bench" / f"{name}.c" for name in (program, "events", "message")]
        subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-I", ROOT, "-o", self._folder / program, *sources], check=True)
        return self._folder / program
