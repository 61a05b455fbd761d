"""The meaning of a table, computed the slow and obvious way: sort all of a key's changes, then fold them."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from support.values import Row, canonical, canonical_row

UNCHANGED = object()


@dataclass(frozen=True)
class Change:
    """An upsert. Without a row it is a delete, and without a key too it is a truncate."""

    key: Any
    row: Row | None
    order: Any
    stamp: Any


class Patch(dict):
    """A row or an object that leaves unchanged whatever it lacks."""


def ignoring_nulls(value: Any) -> Any:
    """What a value means under IGNORE NULL UPDATES."""
    if isinstance(value, dict):
        return Patch({name: ignoring_nulls(member) for name, member in value.items()})
    return UNCHANGED if value is None else value


def table(
    arrivals: Iterable[Change], scd_type: int, tracked: Iterable[str] | None = None, deletes: str = "remove"
) -> list[Row]:
    """The rows after the changes, which are given in the order of their arrival."""
    # The sort is stable, so the later arrival wins a tie.
    kept = (change for change in arrivals if change.row or deletes != "ignore")
    ordered = sorted(kept, key=lambda change: change.order)
    timelines = {canonical(change.key): [] for change in ordered if change.key is not None}
    for change in ordered:
        for timeline in timelines.values() if change.key is None else [timelines[canonical(change.key)]]:
            timeline.append(change)
    rows = []
    for timeline in timelines.values():
        steps = _steps(timeline, marks=deletes == "mark")
        if scd_type == 2:
            rows += _versions(steps, None if tracked is None else [*tracked, "__IS_DELETED"])
        elif steps[-1][1] is not None:
            rows.append(steps[-1][1])
    return rows


def current(versions: Iterable[Row]) -> list[Row]:
    """The type 1 table that goes with a type 2 table."""
    return [
        {name: value for name, value in version.items() if name not in ("__START_AT", "__END_AT")}
        for version in versions
        if version["__END_AT"] is None
    ]


def _applied(value: Any, previous: Any) -> Any:
    if value is UNCHANGED:
        return previous
    if not isinstance(value, dict):
        return value
    members = previous if isinstance(previous, dict) else {}
    own = {name: _applied(member, members.get(name)) for name, member in value.items()}
    return members | own if isinstance(value, Patch) else own


def _steps(timeline: list[Change], marks: bool) -> list[tuple[Any, Row | None]]:
    steps, row, shown = [], None, None
    for stamp, changes in groupby(timeline, key=lambda change: change.stamp):
        for change in changes:
            row = _applied(change.row, row)
            shown = (row or shown) and (row or shown) | {"__IS_DELETED": row is None}
        steps.append((stamp, shown if marks else row))
    return steps


def _versions(steps: list[tuple[Any, Row | None]], tracked: list[str] | None) -> list[Row]:
    def watched(step: tuple[Any, Row | None]) -> str | None:
        row = step[1]
        return row and canonical_row(row if tracked is None else {name: row.get(name) for name in tracked})

    runs = [list(run) for _, run in groupby(steps, key=watched)]
    ends = [run[0][0] for run in runs[1:]] + [None]
    return [
        run[-1][1] | {"__START_AT": run[0][0], "__END_AT": end}
        for run, end in zip(runs, ends, strict=True)
        if run[-1][1] is not None
    ]
