"""The topics in captures/, and the truth that the database recorded beside them."""

import base64
from collections import defaultdict
from datetime import UTC, datetime, time
from decimal import Decimal
from typing import Any

from support import TESTS, model
from support.records import Record
from support.values import Row, canonical, instant, load_lines, loads, micros_of, to_microseconds


class Capture:
    """Rows come out in one notation for both sides."""

    def __init__(self, name: str) -> None:
        self._folder = TESTS / "captures" / name
        about = loads((self._folder / "about.json").read_text())
        self.keys: list[str] = about["keys"]
        self.partitions: int = about["partitions"]
        self._types: dict[str, str] = about["columns"]
        self.records = [_record(line) for line in self._lines("records")]

    def table(self) -> list[Row]:
        return [self._from_database(row) for row in self._lines("table")]

    def versions(self) -> list[Row]:
        """The database's history as type 2, from the moment at which the topic first shows each key."""
        sources = self._sources()
        versions = []
        for version in model.table(self._history(sources), 2):
            shown = sources.get(self._key(version))
            since = shown and instant(shown[0]["ts_us"])
            if since and (version["__END_AT"] is None or version["__END_AT"] > since):
                versions.append(version | {"__START_AT": max(version["__START_AT"], since)})
        return versions

    def from_topic(self, row: Row) -> Row:
        """A row as Tideline has stored it from the topic."""

        def convert(name: str, value: Any) -> Any:
            kind = self._types.get(name, "")
            if name in ("__START_AT", "__END_AT"):
                return to_microseconds(value)
            return loads(value) if kind == "jsonb" else Decimal(value) if kind.startswith("decimal") else value

        return {name: None if value is None else convert(name, value) for name, value in row.items()}

    def _from_database(self, row: Row) -> Row:
        return {name: value and _as_stored(value, self._types.get(name, "")) for name, value in row.items()}

    def _history(self, sources: dict[str, list[Row]]) -> list[model.Change]:
        # MySQL's history has no times. Its last changes of a key are the ones that were streamed, so they take the
        # topic's times; the rest came before the snapshot.
        streamed = {
            key: [source["ts_us"] for source in shown if source["snapshot"] == "false"]
            for key, shown in sources.items()
        }
        changes = []
        for order, line in reversed(list(enumerate(self._lines("history")))):
            key = self._key(line["key"])
            times = streamed.get(key)
            micros = micros_of(line["committed"]) if "committed" in line else times.pop() if times else 0
            row = self._from_database(line["row"]) if line["op"] in ("insert", "update") else None
            changes.append(model.Change(key, row, order, instant(micros)))
        return changes

    def _sources(self) -> dict[str, list[Row]]:
        """Each key's `source` blocks, in the order sent. A key can be in two partitions."""
        sources = defaultdict(list)
        for record in sorted(self.records, key=lambda record: record.timestamp_ms):
            if record.key and record.value:
                sources[self._key(_payload(record.key))].append(_payload(record.value)["source"])
        return sources

    def _key(self, row: Row) -> str:
        return canonical([row[name] for name in self.keys])

    def _lines(self, name: str) -> list[Row]:
        return load_lines((self._folder / f"{name}.jsonl").read_bytes())


def _payload(message: bytes) -> Row:
    value = loads(message)
    return value["payload"] if value.keys() == {"schema", "payload"} else value


def _as_stored(value: Any, kind: str) -> Any:
    """A value in PostgreSQL's notation, as Tideline writes its type."""
    if kind == "bytea":
        return base64.b64encode(bytes.fromhex(value.removeprefix("\\x"))).decode()
    if kind == "time without time zone":
        return time.fromisoformat(value).isoformat("microseconds")
    if kind == "timestamp with time zone":
        return datetime.fromisoformat(value).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    if kind.endswith("without time zone"):
        return datetime.fromisoformat(value).isoformat(timespec="microseconds")
    return value


def _record(line: Row) -> Record:
    key, value = (None if line[part] is None else line[part].encode() for part in ("key", "value"))
    headers = {name: text.encode() for name, text in line["headers"].items()}
    return Record(key, value, headers, line["timestamp"], line["partition"])
