"""Named feeds of any shape and encoding: declaring them, and a strict reader that rebuilds their table."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from confluent_kafka import murmur2

from support.jobs import Job, KafkaJob
from support.records import Record, encode
from support.registry import Registry
from support.values import Row, canonical, canonical_row, load_lines, loads, without

_IUD_FIELDS = ("__change", "__seq", "__stamp", "__late")


@dataclass(frozen=True)
class Outlet:
    """A feed of a table whose key is `id`. `label` tells two of one style apart."""

    job: Job
    shape: str = "iud"
    encoding: str = "json"
    rows: str = "all"
    table: str = "t"
    label: str = "out"

    @property
    def name(self) -> str:
        return f"{self.label}_{self.table}_{self.shape}_{self.encoding.replace('-', '_')}_{self.rows}"

    @property
    def place(self) -> str:
        return f"{self.job.name}-{self.name}" if isinstance(self.job, KafkaJob) else f"out/{self.name}"

    @property
    def sql(self) -> str:
        kind = "topic" if isinstance(self.job, KafkaJob) else "path"
        style = f"shape = '{self.shape}', encoding = '{self.encoding}', rows = '{self.rows}'"
        return f"CREATE FEED {self.name} FROM {self.table} WITH ({kind} = '{self.place}', {style});\n"

    def records(self) -> list[Record]:
        """On files, only an upsert has its key."""
        if isinstance(self.job, KafkaJob):
            return self.job.kafka.read(self.place)
        paths = sorted((self.job.folder / self.place).glob("*.jsonl"))
        lines = [line for path in paths for line in load_lines(path.read_bytes())]
        if self.shape != "upsert":
            return [Record(None, encode(line)) for line in lines]
        assert all(list(line) == ["key", "value"] for line in lines)
        return [Record(encode(line["key"]), encode(line["value"])) for line in lines]

    def decoded(self, registry: Registry | None = None) -> list[Record]:
        """The records, with their keys and values as dictionaries."""
        records = self.records()
        pairs = [registry.decode(record) if self.encoding == "avro" else self._parse(record) for record in records]
        return [replace(record, key=key, value=value) for record, (key, value) in zip(records, pairs, strict=True)]

    def copy(self, registry: Registry | None = None) -> "Copy":
        records = self.decoded(registry)
        partitions = self.job.kafka.partitions(self.place) if isinstance(self.job, KafkaJob) else 0
        for record in records if partitions else ():
            assert record.partition == murmur2(encode({"id": record.key["id"]}), partitions)
        return Copy(self.shape, records)

    def _parse(self, record: Record) -> list[Row | None]:
        parts = [part and loads(part) for part in (record.key, record.value)]
        return parts if self.encoding == "json" else [part and part["payload"] for part in parts]


class Copy:
    """Applies decoded records to an empty table, and objects to any broken promise."""

    def __init__(self, shape: str, records: Iterable[Record]) -> None:
        self.steps: dict[str, list[str]] = defaultdict(list)
        self._rows: dict[str, Row] = {}
        self._sequences: dict[str, int] = defaultdict(int)
        for record in records:
            getattr(self, f"_read_{shape}")(record.key, record.value)

    @property
    def rows(self) -> list[Row]:
        return list(self._rows.values())

    def _read_iud(self, key: Row | None, value: Row) -> None:
        row = without(value, *_IUD_FIELDS)
        stored = self._put(key, row, None if value["__change"] == "D" else row, value["__seq"])
        assert (stored is None) == (value["__change"] == "I"), f"{value} meets {stored}"
        assert value["__change"] != "D" or canonical_row(stored) == canonical_row(row)

    def _read_debezium(self, key: Row | None, value: Row) -> None:
        before, after = value["before"], value["after"]
        assert value["op"] == ("c" if before is None else "d" if after is None else "u")
        stored = self._put(key, after or before, after, value["source"]["seq"])
        assert canonical_row(stored or {}) == canonical_row(before or {}), f"{value} meets {stored}"

    def _read_upsert(self, key: Row, value: Row | None) -> None:
        self._put(key, value or key, value, None)

    def _put(self, key: Row | None, image: Row, row: Row | None, sequence: int | None) -> Row | None:
        """Returns the row that was there."""
        identity = {name: image[name] for name in ("id", "__START_AT") if name in image}
        assert key is None or key == identity, f"the key {key} of {image}"
        owner = canonical(image["id"])
        if sequence is not None:
            assert sequence > self._sequences[owner], f"the sequence of {image} does not rise"
            self._sequences[owner] = sequence
        stored = self._rows.pop(canonical(identity), None)
        assert canonical_row(stored or {}) != canonical_row(row or {}), f"a record that changes nothing: {image}"
        if row:
            self._rows[canonical(identity)] = row
        self.steps[owner].append(canonical_row(row or {}))
        return stored
