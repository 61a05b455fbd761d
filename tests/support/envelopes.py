"""Messages of the other producers, written from a few facts. Times are `ticks`, as in records.py."""

from typing import Any

from support.records import Record, encode, envelope, micros, stamp
from support.values import Row, dumps


def seconds(count: int | None) -> float | None:
    """The ticks of a whole second, for producers whose clocks have no finer unit."""
    return None if count is None else count * 1000 + 900


def sqlserver(op: str, row: Row, commit: int, change: int, serial: int = 1) -> Record:
    """Its time is its commit's number."""
    lsns = {"commit_lsn": f"00000027:{commit:08x}:0001", "change_lsn": f"00000027:{change:08x}:0001"}
    return envelope(op, row, None, ("id",), {"connector": "sqlserver", "event_serial_no": serial} | lsns, commit)


def oracle(op: str, row: Row, scn: int, *, ticks: float, **source: Any) -> Record:
    position = {"connector": "oracle", "scn": str(scn), "commit_scn": str(scn)}
    return envelope(op, row, None, ("id",), position | source, ticks)


def mongodb(op: str, key: Any, after: Row | None, ticks: float, **members: Any) -> Record:
    source = {"connector": "mongodb", "ts_ms": micros(ticks) // 1000, "ord": 1}
    value = {"before": None, "after": after and dumps({"_id": key} | after), "source": source, "op": op}
    return Record(encode({"id": dumps(key)}), encode(value | members))


def flattened(op: str, row: Row, ticks: float, **marks: Any) -> Record:
    own = {"__op": op, "__deleted": dumps(op == "d"), "__source_ts_ms": micros(ticks) // 1000}
    return Record(encode({"id": row["id"]}), encode(row | own | marks))


def maxwell(kind: str, row: Row, second: int, **members: Any) -> Record:
    table = {"database": "shop", "table": "orders"}
    value = table | {"type": kind, "ts": micros(seconds(second)) // 10**6, "xid": 7, "data": row}
    return Record(encode(table | {"pk.id": row["id"]}), encode(value | members))


def canal(kind: str, rows: list[Row] | None, second: int, old: list[Row] | None = None) -> Record:
    """Without rows it is DDL."""

    def as_text(images: list[Row] | None) -> list[Row] | None:
        return images and [{name: None if v is None else str(v) for name, v in image.items()} for image in images]

    value = {"database": "shop", "table": "orders", "type": kind, "isDdl": rows is None, "pkNames": ["id"]}
    value |= {"es": micros(seconds(second)) // 1000, "mysqlType": {"id": "bigint(20)", "v": "varchar(9)", "n": "int"}}
    return Record(None, encode(value | {"data": as_text(rows), "old": as_text(old)}))


def goldengate(op: str, pos: int, before: Row | None = None, after: Row | None = None) -> Record:
    """Its time is its position, which it writes above 2^64."""
    value = {"table": "SHOP.ORDERS", "op_type": op, "op_ts": stamp(pos).replace("T", " ").removesuffix("Z")}
    value |= {"pos": f"{10**21 + pos:023}", "primary_keys": ["id"]}
    images = {name: image for name, image in {"before": before, "after": after}.items() if image is not None}
    return Record(None, encode(value | images))


def dms(operation: str, row: Row | None, ticks: float, sequence: int | None = None) -> Record:
    """Without a row it is a control record."""
    metadata = {"timestamp": stamp(ticks), "record-type": "data" if row else "control", "operation": operation}
    mapped = {} if sequence is None else {"AR_H_CHANGE_SEQ": str(2026 * 10**31 + sequence)}
    return Record(b"shop.orders", encode(({"data": row | mapped} if row else {}) | {"metadata": metadata}))


def delta(kind: str, row: Row, version: int, timed: bool = True) -> Record:
    """Its time is its version."""
    time = {"_commit_timestamp": stamp(version)} if timed else {}
    return Record(None, encode(row | {"_change_type": kind, "_commit_version": version} | time))
