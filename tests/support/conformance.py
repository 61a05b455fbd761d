"""The cases in conformance/: a flow, batches of plain rows, and the table or the error that must result."""

import re
from dataclasses import dataclass

from support import TESTS
from support.values import Row, loads


@dataclass(frozen=True)
class Case:
    name: str
    flow: str
    batches: list[list[Row]]
    expect: list[Row] | None
    expect_error: str | None

    @property
    def rows(self) -> list[Row]:
        return [row for batch in self.batches for row in batch]

    @property
    def scd_type(self) -> int:
        return 2 if "SCD TYPE 2" in self.flow.upper() else 1

    @property
    def keys(self) -> tuple[str, ...]:
        return self.columns(r"KEYS \((.*?)\)")

    def columns(self, pattern: str) -> tuple[str, ...]:
        """The list that the pattern's group finds in the flow, spelled as in the rows."""
        match = re.search(pattern, self.flow, re.IGNORECASE)
        spelling = {name.lower(): name for row in self.rows for name in row}
        return tuple(spelling[name.strip().lower()] for name in match[1].split(",")) if match else ()


def _load(text: str) -> Case:
    case = loads(text)
    return Case(case["name"], case["flow"], case["batches"], case.get("expect"), case.get("expect_error"))


CASES = {path.stem: _load(path.read_text()) for path in sorted((TESTS / "conformance").glob("*.json"))}
