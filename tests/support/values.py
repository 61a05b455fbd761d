"""JSON that keeps numbers out of doubles, and comparison by value as Tideline defines it."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

Row = dict[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def _object(members: list[tuple[str, Any]]) -> Row:
    row = dict(members)
    assert len(row) == len(members), f"an object repeats a name: {[name for name, _ in members]}"
    return row


_DECODER = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_object)


def loads(text: str | bytes) -> Any:
    return _DECODER.decode(text if isinstance(text, str) else text.decode())


def load_lines(text: str | bytes) -> list[Any]:
    """Reads JSON Lines. Only a line feed ends a line: `splitlines` would also cut a string at U+2028."""
    *lines, rest = (text if isinstance(text, str) else text.decode()).split("\n")
    assert not rest, f"the last line is unterminated: {rest[:200]}"
    return [loads(line) for line in lines]


def dumps(value: Any) -> str:
    """Compact JSON, with a Decimal's digits as they are."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumps(name)}:{dumps(member)}" for name, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumps, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False)


def canonical(value: Any) -> str:
    """Text that is equal for equal values: 1.50 is 1.5, but neither "1" nor true is 1."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumps(name)}:{canonical(value[name])}" for name in sorted(value)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(canonical, value)) + "]"
    if isinstance(value, Decimal):
        digits = format(value, "f")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return dumps(value)


def canonical_row(row: Row) -> str:
    """As `canonical`, and an absent column is a null one."""
    return canonical({name: value for name, value in row.items() if value is not None})


def canonical_rows(rows: Iterable[Row]) -> list[str]:
    return sorted(map(canonical_row, rows))


def assert_same_rows(got: Iterable[Row], want: Iterable[Row]) -> None:
    assert canonical_rows(got) == canonical_rows(want)


def without(row: Row, *names: str) -> Row:
    return {name: value for name, value in row.items() if name not in names}


def instant(micros: int) -> str:
    """A commit time as Tideline writes it."""
    return (_EPOCH + micros * _MICROSECOND).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def micros_of(text: str) -> int:
    return (datetime.fromisoformat(text) - _EPOCH) // _MICROSECOND


def to_microseconds(stamp: str) -> str:
    """Checks the form of a commit time, and drops the nanoseconds of an incremental snapshot's clock."""
    match = re.fullmatch(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6})(\d{3})?Z", stamp)
    assert match, f"not a commit time: {stamp}"
    return match[1] + "Z"
