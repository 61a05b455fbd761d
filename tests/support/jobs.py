"""A pipeline with its input and its state, on files or on Kafka, behind one interface.

Unless a test names others, the source is `src`, the table is `t` and its key is `id`.
"""

import json
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from support.feed import Feed
from support.kafka import Kafka
from support.product import KILLED, Process, Result, Status, Tideline
from support.records import Record, plain
from support.values import Row, assert_same_rows, canonical_rows, dumps, load_lines, loads
from support.waiting import PATIENCE_SECONDS, wait_until

T = TypeVar("T")

# The clauses for plain rows with `id`, `op` and `seq`.
PLAIN = "KEYS (id) APPLY AS DELETE WHEN op = 'D' SEQUENCE BY seq COLUMNS * EXCEPT (op, seq)"


def flow(clauses: str = "", scd_type: int = 1, table: str = "t", source: str = "src") -> str:
    return (
        f"CREATE FLOW {source}_to_{table} AS AUTO CDC INTO {table} FROM STREAM({source})\n"
        f"{clauses} STORED AS SCD TYPE {scd_type};\n"
    )


class Job(ABC):
    """A `member` names a state folder: on Kafka, each is another member of the group."""

    def __init__(self, tideline: Tideline) -> None:
        self.tideline = tideline
        self.folder = tideline.folder
        self.pipeline = self.folder / "pipeline.sql"
        self.state = self.state_of("a")
        self.connection: list[str] = []
        self._sources: dict[str, str] = {}

    def source(self, name: str = "src", partitions: int = 3, **options: str) -> None:
        """Makes a source, or gives one new options. The next `define` declares it."""
        if name not in self._sources:
            self._create(name, partitions)
        self._declare(name, self._location(name) | options)

    def _declare(self, name: str, options: dict[str, str]) -> None:
        settings = ", ".join(f"{option} = '{value}'" for option, value in options.items())
        self._sources[name] = f"CREATE SOURCE {name} WITH ({settings});\n"

    def define(self, statements: str) -> None:
        if "(src)" in statements and "src" not in self._sources:
            self.source()
        self.pipeline.write_text("".join(self._sources.values()) + statements)

    @abstractmethod
    def add(self, records: Iterable[Record], source: str = "src") -> None: ...

    @abstractmethod
    def add_rows(self, rows: Iterable[Row], source: str = "src", keys: tuple[str, ...] = ("id",)) -> None: ...

    @abstractmethod
    def feed(self, scd_type: int = 1, keys: Sequence[str] = ("id",), table: str = "t", **rules: Any) -> Feed:
        """Reads and checks the committed feed."""

    @abstractmethod
    def feed_values(self, table: str = "t") -> list[Row]:
        """Reads it unchecked."""

    @abstractmethod
    def output_size(self, table: str = "t") -> int:
        """A cheap number that rises as the feed is written."""

    def state_of(self, member: str) -> Path:
        return self.folder / f"state-{member}"

    def lose_state(self, member: str = "a") -> None:
        if self.state_of(member).exists():
            shutil.rmtree(self.state_of(member))

    def start(self, *flags: object, member: str = "a", **options: Any) -> Process:
        arguments = ["run", self.pipeline, "--state", self.state_of(member), *self.connection, *flags]
        return self.tideline.start(*arguments, **options)

    def run(self, *flags: object, status: Status = 0, seconds: float = PATIENCE_SECONDS, **options: Any) -> Result:
        return self.start("--once", *flags, **options).wait(status, seconds)

    def crash(self, fault: str, *flags: object) -> None:
        """Runs until the fault point, "name:count", which must be reached."""
        self.run(*flags, env={"TIDELINE_FAULT": fault}, status=KILLED)

    def local(self, *arguments: object, member: str = "a", status: Status = 0) -> Result:
        """A command that sees only a state folder."""
        return self.tideline.run(*arguments, "--state", self.state_of(member), status=status)

    def command(self, *arguments: object, status: Status = 0) -> Result:
        """A command that sees the whole job."""
        return self.local(*arguments, status=status)

    def dump(self, *flags: object, table: str = "t") -> list[Row]:
        return self.local("dump", table, *flags).objects

    def status(self, table: str = "t") -> Row:
        return self.statuses()[table]

    def statuses(self) -> dict[str, Row]:
        return {entry["table"]: entry for entry in self.command("status", status=(0, 1)).objects}

    def check(self, want: Iterable[Row], scd_type: int = 1, keys: Sequence[str] = ("id",), table: str = "t") -> Feed:
        """The stored table is `want`, and so is the table that the feed builds."""
        rows = self.dump(table=table)
        assert_same_rows(rows, want)
        feed = self.feed(scd_type, keys, table)
        assert_same_rows(feed.rows, rows)
        return feed

    def wait_until(self, condition: Callable[[], T], what: str, seconds: float = PATIENCE_SECONDS, **options: Any) -> T:
        """Gives up at once if a process of this job ends."""
        return wait_until(lambda: condition() or self.tideline.check_alive(), what, seconds, **options)

    def await_rows(self, want: Iterable[Row], scd_type: int = 1, table: str = "t") -> None:
        """Waits until the feed builds `want`."""
        wanted = canonical_rows(want)
        try:
            self.wait_until(lambda: canonical_rows(self.feed(scd_type, table=table).rows) == wanted, table, pause=0.25)
        except TimeoutError:
            assert canonical_rows(self.feed(scd_type, table=table).rows) == wanted

    def await_stopped(self, table: str = "t") -> Row:
        def stopped() -> Row | None:
            entry = self.statuses().get(table)
            return entry if entry and entry["state"] == "stopped" else None

        return self.wait_until(stopped, f"table {table} to stop", pause=0.3)

    @abstractmethod
    def _create(self, source: str, partitions: int) -> None: ...

    @abstractmethod
    def _location(self, source: str) -> dict[str, str]: ...


def _raw(data: bytes | None) -> str | None:
    """kcat copies bytes that are not UTF-8 into its strings as they are."""
    return None if data is None else data.decode(errors="surrogateescape")


class FileJob(Job):
    """Each `add` is a new file in the source's folder."""

    def __init__(self, tideline: Tideline) -> None:
        super().__init__(tideline)
        self.offsets: Counter[tuple[str, int]] = Counter()

    def add(self, records: Iterable[Record], source: str = "src") -> None:
        self.add_text("".join(self._kcat_line(record, source) for record in records), source)

    def add_rows(self, rows: Iterable[Row], source: str = "src", keys: tuple[str, ...] = ("id",)) -> None:
        self.add_text("".join(dumps(row) + "\n" for row in rows), source)

    def add_text(self, text: str | bytes, source: str = "src") -> Path:
        """The file appears whole."""
        folder = self.folder / "in" / source
        path, draft = folder / f"{len(list(folder.iterdir())):05}.jsonl", self.folder / "draft"
        draft.write_bytes(text.encode(errors="surrogateescape") if isinstance(text, str) else text)
        return draft.rename(path)

    def feed_files(self, table: str = "t") -> list[Path]:
        return sorted((self.state / "feed" / table).glob("*.jsonl"))

    def feed_values(self, table: str = "t") -> list[Row]:
        return [value for path in self.feed_files(table) for value in load_lines(path.read_text())]

    def feed(self, scd_type: int = 1, keys: Sequence[str] = ("id",), table: str = "t", **rules: Any) -> Feed:
        records = []
        for path in self.feed_files(table):
            text = path.read_bytes()
            assert text.endswith(b"\n"), f"{path} is empty or cut short"
            records += [Record(None, line) for line in text[:-1].split(b"\n")]
        return Feed(records, keys, scd_type, None, **rules)

    def output_size(self, table: str = "t") -> int:
        return len(self.feed_files(table))

    def _create(self, source: str, partitions: int) -> None:
        (self.folder / "in" / source).mkdir(parents=True, exist_ok=True)

    def _location(self, source: str) -> dict[str, str]:
        return {"path": f"in/{source}/"}

    def _kcat_line(self, record: Record, source: str) -> str:
        partition = record.partition or 0
        line = {"topic": source, "partition": partition, "offset": self.offsets[source, partition]}
        self.offsets[source, partition] += 1
        line |= {"tstype": "create", "ts": record.timestamp_ms, "broker": 1}
        if record.headers:
            line["headers"] = [part for name, value in record.headers.items() for part in (name, _raw(value))]
        line["key"] = _raw(record.key)
        line["payload"] = _raw(record.value)
        return json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n"


class KafkaJob(Job):
    """Every topic of the job, its sources too, starts with its unique name."""

    def __init__(self, tideline: Tideline, kafka: Kafka, name: str | None = None) -> None:
        super().__init__(tideline)
        self.kafka = kafka
        self.name = name or f"job{uuid.uuid4().hex[:10]}"
        self.connect(kafka.brokers)

    def connect(self, brokers: str, settings: dict[str, object] | None = None) -> None:
        defaults = {"session.timeout.ms": 4000, "heartbeat.interval.ms": 400}
        self.connection = ["-b", brokers, "--name", self.name]
        for name, value in (defaults | (settings or {})).items():
            self.connection += ["-X", f"{name}={value}"]

    def topic(self, source: str = "src") -> str:
        return f"{self.name}-in.{source}"

    def file_source(self, name: str, **options: str) -> Path:
        """Makes a source that is a folder, which it returns."""
        folder = self.folder / "in" / name
        folder.mkdir(parents=True, exist_ok=True)
        self._declare(name, {"path": f"in/{name}/"} | options)
        return folder

    def own_topic(self, role: str, table: str = "t") -> str:
        return f"{self.name}.{table}.{role}"

    def place(self, partition: int, offset: int, source: str = "src") -> str:
        """A pattern for a record's place in an error."""
        return rf'topic "{re.escape(self.topic(source))}" partition {partition} offset {offset}\b'

    def add(self, records: Iterable[Record], source: str = "src") -> None:
        self.kafka.send(self.topic(source), records)

    def add_rows(self, rows: Iterable[Row], source: str = "src", keys: tuple[str, ...] = ("id",)) -> None:
        self.add((plain(row, keys) for row in rows), source)

    def feed_values(self, table: str = "t") -> list[Row]:
        return [loads(record.value) for record in self.kafka.read(self.own_topic("feed", table))]

    def feed(self, scd_type: int = 1, keys: Sequence[str] = ("id",), table: str = "t", **rules: Any) -> Feed:
        topic = self.own_topic("feed", table)
        return Feed(self.kafka.read(topic), keys, scd_type, self.kafka.partitions(topic), **rules)

    def output_size(self, table: str = "t") -> int:
        topic = self.own_topic("feed", table)
        return sum(self.kafka.ends(topic)) if self.kafka.partitions(topic) else 0

    def command(self, *arguments: object, status: Status = 0) -> Result:
        """It runs as on another machine: with the brokers, and a state folder that no member uses."""
        return self.local(*arguments, *self.connection, member="reader", status=status)

    def await_members(self, count: int) -> None:
        self.wait_until(lambda: self.kafka.members(self.name) == count, f"a stable group of {count}")

    def delete_topics(self) -> None:
        if topics := [topic for topic in self.kafka.topics() if topic.startswith(self.name)]:
            self.kafka.delete(*topics)

    def _create(self, source: str, partitions: int) -> None:
        self.kafka.create(self.topic(source), partitions)

    def _location(self, source: str) -> dict[str, str]:
        return {"topic": self.topic(source)}
