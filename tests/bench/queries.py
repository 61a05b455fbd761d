"""Times `sql` on a type 2 table that was filled from a file. Each time is a whole process, from start to exit.

With --released, that binary fills a table of its own from the same file, and the two take turns at each query. DuckDB
scans a copy of the columns that the queries read, in a database that is already open."""

import contextlib
import os
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import duckdb

from bench.inputs import Workload
from bench.runs import BINARY, Bench
from support.jobs import FileJob, flow
from support.product import Tideline
from support.values import Row

KEYS_ASKED = 21
SCAN_REPEATS = 3
SCANS = [
    ("lake.t", "where synced_at >= '2000-01-01'"),
    ("lake.t", "group by status"),
    ("lake_history.t", "where order_id + length(status) is not null"),
]
SCANNED = {"lake.t": "status, synced_at", "lake_history.t": "order_id, status"}

Answer = tuple[float, float, list[Row]]


@dataclass(frozen=True)
class Time:
    """The median."""

    seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class Timing:
    """`rows` is how many a scan read, and 0 in a query by key."""

    name: str
    own: Time
    released: Time | None
    duckdb: Time | None = None
    rows: int = 0


def _ask(job: FileJob, query: str) -> Answer:
    start, before = time.monotonic(), os.times()
    process = job.tideline.start("sql", query, "--state", job.state)
    # Waiting with a timeout would poll, and add up to 50 ms.
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    seconds = time.monotonic() - start
    rows, after = process.wait().objects, os.times()
    return seconds, after.children_user + after.children_system - before.children_user - before.children_system, rows


def _ask_duckdb(database: duckdb.DuckDBPyConnection, query: str) -> Answer:
    start, before = time.monotonic(), time.process_time()
    rows = [{"n": n} for (n,) in database.execute(query).fetchall()]
    return time.monotonic() - start, time.process_time() - before, rows


def _median(answers: tuple[Answer, ...] | list[Answer]) -> Time:
    seconds, cpu_seconds, _ = zip(*answers, strict=True)
    return Time(statistics.median(seconds), statistics.median(cpu_seconds))


def _in_turns(jobs: list[FileJob], queries: list[str]) -> tuple[Time, Time | None, list[list[Row]]]:
    """Gives our time, the release's, and each result, on which the two must agree."""
    turns = [[_ask(job, query) for job in jobs] for query in queries]
    assert all(rows == turn[0][2] for turn in turns for *_, rows in turn)
    own, *released = map(_median, zip(*turns, strict=True))
    return own, released[0] if released else None, [turn[0][2] for turn in turns]


def _fill(tideline: Tideline, source: Path) -> FileJob:
    job = FileJob(tideline)
    job.pipeline.write_text(f"CREATE SOURCE src WITH (path = '{source}');\n" + flow("KEYS (order_id)", 2))
    job.run(seconds=3600)
    return job


def _copy(job: FileJob, database: duckdb.DuckDBPyConnection) -> None:
    path = job.folder / "copy.csv"
    for table, columns in SCANNED.items():
        with path.open("wb") as file:
            arguments = ["sql", f"select {columns} from {table}", "--state", job.state, "--output", "csv"]
            subprocess.run([job.tideline.binary, *arguments], stdout=file, check=True)
        database.execute(f"create schema {table.split('.')[0]}; create table {table} as from read_csv('{path}')")


def _time_key(jobs: list[FileJob], table: str, size: int) -> Timing:
    numbered = f"select order_id, row_number() over () as n from {table}"
    sample = f"select * from ({numbered}) where n % {max(size // KEYS_ASKED, 1)} = 0"
    keys = [row["order_id"] for row in _ask(jobs[0], sample)[2]]
    queries = [f"select order_id, status, total from {table} where order_id = {key}" for key in keys]
    own, released, results = _in_turns(jobs, queries)
    assert [{row["order_id"] for row in rows} for rows in results] == [{key} for key in keys]
    return Timing(f"one key of `{table}`", own, released)


def _time_scan(jobs: list[FileJob], database: duckdb.DuckDBPyConnection, query: str, size: int) -> Timing:
    own, released, results = _in_turns(jobs, [query] * SCAN_REPEATS)
    answers = [_ask_duckdb(database, query) for _ in range(SCAN_REPEATS)]
    assert sum(row["n"] for row in results[0]) == sum(row["n"] for row in answers[0][2]) == size
    return Timing(f"`{query}`", own, released, _median(answers), size)


def measure_queries(bench: Bench, workload: Workload) -> tuple[int, list[Timing]]:
    """Returns the table's number of versions too."""
    source = bench.inputs.file(workload)
    with bench.tideline() as tideline, contextlib.ExitStack() as cleanup:
        jobs = [_fill(tideline, source)]
        if bench.options.released:
            released = cleanup.enter_context(contextlib.closing(Tideline(tideline.folder / "released", BINARY)))
            released.binary = bench.options.released.resolve()
            jobs.append(_fill(released, source))
        database = cleanup.enter_context(duckdb.connect(tideline.folder / "copy.duckdb"))
        _copy(jobs[0], database)
        status = jobs[0].status()
        sizes = {"lake.t": status["rows"], "lake_history.t": status["versions"] - status["rows"]}
        timings = [_time_key(jobs, table, size) for table, size in sizes.items()]
        for table, rest in SCANS:
            timings.append(_time_scan(jobs, database, f"select count() as n from {table} {rest}", sizes[table]))
        return status["versions"], timings
