"""Kafka records, and Debezium's messages written from a few facts.

A test gives times as small numbers, `ticks`: milliseconds after a fixed moment. A change's time is its position
unless the test says otherwise.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from support.values import Row, dumps, instant

TOAST = "__debezium_unavailable_value"

_FIRST_TICK_US = 1_704_067_200_100_000


@dataclass(frozen=True)
class Record:
    """To send, a partition of None means Java's choice for the key, or partition 0 without one."""

    key: bytes | None
    value: bytes | None
    headers: dict[str, bytes] = field(default_factory=dict)
    timestamp_ms: int = _FIRST_TICK_US // 1000
    partition: int | None = None
    offset: int | None = None

    def to(self, partition: int) -> "Record":
        return replace(self, partition=partition)


def encode(value: Any) -> bytes | None:
    return None if value is None else dumps(value).encode()


def micros(ticks: float) -> int:
    return _FIRST_TICK_US + round(ticks * 1000)


def stamp(ticks: float | None) -> str | None:
    return None if ticks is None else instant(micros(ticks))


def plain(row: Row, keys: tuple[str, ...] = ()) -> Record:
    return Record(encode({name: row[name] for name in keys}) if keys else None, encode(row))


def tombstone(key: Row, ticks: float) -> Record:
    return Record(encode(key), None, timestamp_ms=micros(ticks) // 1000)


def postgres(
    op: str,
    row: Row | None,
    lsn: int,
    *,
    ticks: float | None = None,
    keys: tuple[str, ...] = ("id",),
    before: Row | None = None,
    headers: Row | None = None,
    **source: Any,
) -> Record:
    """A change from PostgreSQL. `row` is a delete's old image; an `r` is from an initial snapshot."""
    position = {
        "connector": "postgresql",
        "schema": "public",
        "snapshot": "true" if op == "r" else "false",
        "sequence": dumps([None if op == "r" else str(lsn), str(lsn)]),
        "txId": 700,
        "lsn": lsn,
        "xmin": None,
    }
    record = envelope(op, row, before, keys, position | source, lsn if ticks is None else ticks)
    return replace(record, headers={name: dumps(value).encode() for name, value in (headers or {}).items()})


def incremental_snapshot(row: Row, lsn: int) -> Record:
    """A row read while the stream stood at `lsn`."""
    source = {"snapshot": "incremental", "sequence": dumps([str(lsn), str(lsn)]), "txId": None, "lsn": None}
    return envelope("r", row, None, ("id",), {"connector": "postgresql", "schema": "public"} | source, lsn)


def mysql(op: str, row: Row, file: int, pos: int, *, ticks: float) -> Record:
    source = {"connector": "mysql", "snapshot": "false", "server_id": 1, "gtid": None, "sequence": None}
    return envelope(op, row, None, ("id",), source | {"file": f"mysql-bin.{file:06}", "pos": pos, "row": 0}, ticks)


def key_change(old_id: int, row: Row, lsn: int) -> list[Record]:
    """The three records of a changed primary key, the old key's first."""
    old, new = {"id": old_id}, {"id": row["id"]}
    delete = postgres("d", old, lsn, headers={"__debezium.newkey": new})
    insert = postgres("c", row, lsn, headers={"__debezium.oldkey": old})
    return [delete, replace(delete, value=None), insert]


def envelope(op: str, row: Row | None, before: Row | None, keys: tuple[str, ...], source: Row, ticks: float) -> Record:
    committed_us = micros(ticks)
    sent_ms = committed_us // 1000 + 40
    common = {"version": "3.7.1.Final", "name": "shop", "db": "shop", "table": "orders"}
    value = {
        "before": row if op == "d" else before,
        "after": None if op == "d" else row,
        "source": common | {"ts_ms": committed_us // 1000, "ts_us": committed_us} | source,
        "transaction": None,
        "op": op,
        "ts_ms": sent_ms,
    }
    return Record(encode(row and {name: row[name] for name in keys}), encode(value), timestamp_ms=sent_ms)
