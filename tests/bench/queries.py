"""Times `sql` on a type 2 table that was filled from a file. Each time is a whole process, from start to exit."""

import os
import statistics
import time
from dataclasses import dataclass

from bench.inputs import Workload
from bench.runs import Bench
from support.jobs import FileJob, flow
from support.values import Row

KEYS_ASKED = 21
SCAN_REPEATS = 3


@dataclass(frozen=True)
class Timing:
    """The median. `rows` is how many a scan read, and 0 in a query by key."""

    name: str
    seconds: float
    cpu_seconds: float
    rows: int = 0


def _ask(job: FileJob, query: str) -> tuple[float, float, list[Row]]:
    start, before = time.monotonic(), os.times()
    process = job.tideline.start("sql", query, "--state", job.state)
    # Waiting with a timeout would poll, and add up to 50 ms.
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    seconds = time.monotonic() - start
    rows, after = process.wait().objects, os.times()
    return seconds, after.children_user + after.children_system - before.children_user - before.children_system, rows


def _timing(name: str, answers: list[tuple[float, float, list[Row]]], rows: int = 0) -> Timing:
    seconds, cpu_seconds, _ = zip(*answers, strict=True)
    return Timing(name, statistics.median(seconds), statistics.median(cpu_seconds), rows)


def measure_queries(bench: Bench, workload: Workload) -> tuple[int, list[Timing]]:
    """Returns the table's number of versions too."""
    source = bench.inputs.file(workload)
    with bench.tideline() as tideline:
        job = FileJob(tideline)
        job.pipeline.write_text(f"CREATE SOURCE src WITH (path = '{source}');\n" + flow("KEYS (order_id)", 2))
        job.run(seconds=3600)
        status, timings = job.status(), []
        sizes = {"lake.t": status["rows"], "lake_history.t": status["versions"] - status["rows"]}
        for table, size in sizes.items():
            step = max(size // KEYS_ASKED, 1)
            numbered = f"select order_id, row_number() over () as n from {table}"
            keys = [row["order_id"] for row in _ask(job, f"select * from ({numbered}) where n % {step} = 0")[2]]
            answers = [_ask(job, f"select * from {table} where order_id = {key}") for key in keys]
            assert [{row["order_id"] for row in rows} for *_, rows in answers] == [{key} for key in keys]
            timings.append(_timing(f"one key of `{table}`", answers))
        scans = [
            ("lake.t", "where synced_at >= '2000-01-01'"),
            ("lake.t", "group by status"),
            ("lake_history.t", "where order_id + length(status) is not null"),
        ]
        for table, rest in scans:
            query = f"select count() as n from {table} {rest}"
            answers = [_ask(job, query) for _ in range(SCAN_REPEATS)]
            assert sum(row["n"] for row in answers[0][2]) == sizes[table]
            timings.append(_timing(f"`{query}`", answers, sizes[table]))
        return status["versions"], timings
