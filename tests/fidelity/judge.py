"""Runs Tideline on a captured topic, and compares its table with the database's.

A trial is *right*; or *stopped*, if Tideline stopped with cause and its remedy led to the right table; or *wrong*.
"""

import random
import re
import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

from fidelity import evidence, remedies
from fidelity.evidence import Evidence
from support import model
from support.jobs import FileJob, Job, KafkaJob
from support.kafka import Kafka
from support.product import Tideline
from support.records import Record
from support.values import Row, canonical_row, instant, load_lines, micros_of

# The columns that no DDL adds, drops or renames.
_HISTORY_COLUMNS = ("id", "tenant", "quantity", "price", "note", "doc")
_STOPS_MAX = 8

# A version adds a row to the table and takes it away again, as a change does with its two rows.
_ENDS = (("__START_AT", 1), ("__END_AT", -1))
_SIDES = (("new", 1), ("old", -1))


@dataclass
class Verdict:
    stops: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    @property
    def outcome(self) -> str:
        return "wrong" if self.faults else "stopped" if self.stops else "right"


def judge(folder: Path, kafka: Kafka | None, binary: str) -> tuple[Evidence, Verdict]:
    """Tries both SCD types on files, and type 2 on Kafka. The folder of a wrong trial is kept."""
    truth, records = evidence.load(folder)
    verdict = Verdict()
    for place, scd_type in [("files", 1), ("files", 2), *[("kafka", 2)] * bool(kafka)]:
        trial = folder / f"{place}-type{scd_type}"
        shutil.rmtree(trial, ignore_errors=True)
        tideline = Tideline(trial, binary)
        job = FileJob(tideline) if place == "files" else KafkaJob(tideline, kafka)
        try:
            _try(job, scd_type, truth, records, verdict)
            shutil.rmtree(trial)
        except (AssertionError, TimeoutError) as fault:
            verdict.faults.append(f"{trial}: {fault}")
        finally:
            tideline.close()
            if isinstance(job, KafkaJob):
                job.delete_topics()
    return truth, verdict


def _try(job: Job, scd_type: int, truth: Evidence, records: list[Record], verdict: Verdict) -> None:
    reload = [record for record in records if truth.reload_ms and record.timestamp_ms >= truth.reload_ms]
    records = [record for record in records if record not in reload]
    user = remedies.User(job, scd_type, truth, reload)
    # Tideline first runs on the topic as it was at a random moment, and then on the rest.
    cut_ms = random.Random(truth.settings.name).choice(records).timestamp_ms
    for early in (True, False):
        part = [record for record in records if (record.timestamp_ms <= cut_ms) == early]
        if not user.has_reloaded:
            job.add(part)
        for _ in range(_STOPS_MAX):
            result = job.run("--log-format", "json", status=(0, 1, 2))
            if result.status == 0:
                break
            error = next(line for line in load_lines(result.stderr) if line["level"] == "error")
            verdict.stops.append(error["code"])
            user.follow(error)
        else:
            raise AssertionError(f"the remedy does not end the stop: {result.stderr}")

    rows = job.dump()
    columns = sorted({name for row in truth.table for name in row})
    if truth.shared.rig == "mongodb":
        # A document can lose a field. Beside its own, a flattened one has the Kafka key's `id`.
        columns = sorted({name for row in rows for name in row if name[:2] not in ("__", "id")}.union(columns))
    current = model.current(rows) if scd_type == 2 else rows
    _compare(_bag(current, columns), _bag(truth.table, columns), "the table")
    # A reload starts a new history, and a tombstone does not say when its delete was committed.
    if scd_type == 2 and truth.audit and not user.has_reloaded and truth.settings.flatten != "tombstone":
        _compare_history(rows, replace(truth, audit=_without_lost_updates(truth, records)))


def _without_lost_updates(truth: Evidence, records: list[Record]) -> list[Row]:
    """A task that fails can lose an update. The topic then shows the row before it, until the row next changes."""
    if "failed connector" not in truth.events or not truth.settings.primary_key:
        return truth.audit
    values = [record.value.decode() for record in records if record.value]
    audit, shown = [], {}
    for change in truth.audit:
        old, new, committed = change["old"], change["new"], change["committed"]
        before = old and shown.pop(_version(old), old)
        streamed = old and new and not any(start <= committed < end for start, end in truth.gaps)
        names_key = streamed and re.compile(rf'"id":"?{new["id"]}\b').search
        if streamed and not any(str(committed) in value and names_key(value) for value in values):
            shown[_version(new)] = before
        else:
            audit.append(change | {"old": before})
    return audit


def _compare_history(versions: list[Row], truth: Evidence) -> None:
    """At every moment outside the gaps, the versions in force must be the rows that the database had."""
    ours = [(micros_of(row[end]), sign, row) for row in versions for end, sign in _ENDS if row[end]]
    theirs = [(each["committed"], sign, each[side]) for each in truth.audit for side, sign in _SIDES if each[side]]
    steps: dict[int, list[tuple[Counter[str], int, Row]]] = {end: [] for _, end in truth.gaps}
    got, want = Counter(), Counter()
    for bag, changes in ((got, ours), (want, theirs)):
        for moment, sign, row in changes:
            steps.setdefault(moment, []).append((bag, sign, row))
    unsent = _unsent_deletes(theirs, truth.gaps)
    for moment in sorted(steps):
        for bag, sign, row in steps[moment]:
            bag[_version(row)] += sign
        if not any(start <= moment < end for start, end in truth.gaps):
            excused = Counter(_version(row) for start, end, row in unsent if start <= moment < end)
            _compare(got - (excused & (got - want)), want, f"the history at {instant(moment)}")


def _unsent_deletes(changes: list[tuple[int, int, Row]], gaps: list[list[int]]) -> list[tuple[int, int, Row]]:
    """The rows that went in a gap and whose key came back after it, each with the time between.

    The topic has no delete for such a row and the table no key too many, so its version lasts until the key is back.
    """
    spans = []
    for start, end in gaps:
        for gone, _, row in (change for change in changes if start <= change[0] < end and change[1] < 0):
            later = [moment for moment, _, other in changes if moment >= end and str(other["id"]) == str(row["id"])]
            spans += [(gone, later[0], row)] if later else []
    return spans


def _version(row: Row) -> str:
    # DDL can make the key text, and no trigger records that.
    return _text(row | {"id": str(row["id"])}, _HISTORY_COLUMNS)


def _compare(got: Counter[str], want: Counter[str], what: str) -> None:
    lines = [
        f"\n  only {side}: {_short(row)}"
        for side, rows in (("ours", got - want), ("theirs", want - got))
        for row in sorted(rows)[:3]
    ]
    assert not lines, f"{what} differs in {(got - want).total()} and {(want - got).total()} rows{''.join(lines)}"


def _short(text: str) -> str:
    return text if len(text) < 300 else f"{text[:12]}...{text[-160:]}"


def _bag(rows: Iterable[Row], columns: Iterable[str]) -> Counter[str]:
    return Counter(_text(row, columns) for row in rows)


def _text(row: Row, columns: Iterable[str]) -> str:
    values = {name: row.get(name) for name in columns}
    return canonical_row(values | {"price": values.get("price") and Decimal(values["price"])})
