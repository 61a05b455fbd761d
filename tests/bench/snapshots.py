"""The figures of an `image` load: two nightly files into a type 2 table, and DuckDB doing the same merge."""

import sys
from pathlib import Path

import duckdb

from bench.repairs import Step, follow
from bench.runs import Bench
from support.jobs import FileJob
from support.product import Process

COLUMNS = {
    "id": "BIGINT",
    "customer": "STRING",
    "status": "STRING",
    "quantity": "INT",
    "total": "DECIMAL(12,2)",
    "city": "STRING",
    "placed_on": "DATE",
    "paid": "BOOLEAN",
    "note": "STRING",
}

# The rows are in no key order. On the second night, of each 1,000 keys, 8 change, 1 goes and 1 is new.
ROWS = """
SELECT i AS id, 'customer-' || hash(i, 1) % 100000 AS customer,
       ['new', 'paid', 'shipped', 'returned'][1 + (hash(i, 2) % 4)::INT] AS status,
       (hash(i, 3) % 500)::INT + (night = 2 AND i % 1000 < 8)::INT AS quantity,
       (hash(i, 4) % 1000000 / 100)::DECIMAL(12, 2) AS total, 'city-' || hash(i, 5) % 3000 AS city,
       DATE '2024-01-01' + (hash(i, 6) % 700)::INT AS placed_on, hash(i, 7) % 2 = 0 AS paid,
       CASE WHEN hash(i, 8) % 3 > 0 THEN md5(i::TEXT) END AS note
FROM range({rows}) AS keys(i), (SELECT {night} AS night)
WHERE i % 1000 != 10 - night ORDER BY hash(i)
"""

MERGE = """
SET memory_limit = '512MiB';
BEGIN;
CREATE TEMP TABLE night AS FROM {file};
SELECT error('two rows for one key') FROM night GROUP BY id HAVING count(*) > 1;
CREATE TABLE IF NOT EXISTS t AS SELECT *, 0 AS start_at, NULL::INT AS end_at FROM night LIMIT 0;
CREATE TEMP TABLE changed AS SELECT coalesce(n.id, o.id) AS id
    FROM night n FULL JOIN (FROM t WHERE end_at IS NULL) o ON n.id = o.id WHERE {differs};
UPDATE t SET end_at = {night} WHERE end_at IS NULL AND id IN (FROM changed);
INSERT INTO t SELECT *, {night}, NULL FROM night WHERE id IN (FROM changed);
COMMIT;
"""


def _merge_in_duckdb(database: Path, path: Path, night: int) -> Step:
    file = f"read_csv('{path}', columns = {COLUMNS})" if path.suffix == ".csv" else f"'{path}'"
    differs = " OR ".join(f"n.{name} IS DISTINCT FROM o.{name}" for name in COLUMNS)
    script = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute(sys.argv[2]).close()"
    query = MERGE.format(file=file, differs=differs, night=night)
    return follow(Process([sys.executable, "-c", script, str(database), query], database))


def _check_same_changes(database: Path, feed: list[Path]) -> None:
    with duckdb.connect(database) as connection:
        ours = f"SELECT id, quantity, __START_AT, __END_AT::INT FROM read_json({list(map(str, feed))})"
        theirs = "SELECT id, quantity, start_at, end_at FROM t WHERE start_at = 2 OR end_at = 2"
        if sorted(connection.sql(ours).fetchall(), key=str) != sorted(connection.sql(theirs).fetchall(), key=str):
            raise RuntimeError("the second load's feed is not what DuckDB changed")


def measure_loads(bench: Bench, rows: int, encoding: str) -> dict[tuple[int, str], Step]:
    """By night and program."""
    declared = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
    steps = {}
    with bench.tideline() as tideline:
        job, database = FileJob(tideline), tideline.folder / "peer.duckdb"
        job.define(
            f"CREATE STREAMING TABLE t ({declared});\n"
            "CREATE FLOW f AS AUTO CDC INTO t FROM SNAPSHOT(src) KEYS (id) STORED AS SCD TYPE 2;"
        )
        for night in (1, 2):
            path, before = job.folder / f"in/src/{night}.{encoding}", job.output_size()
            duckdb.sql(f"COPY ({ROWS.format(rows=rows, night=night)}) TO '{path}'")
            steps[night, "Tideline"] = follow(job.start("--once", *bench.options.tideline_flags.split()))
            steps[night, "DuckDB"] = _merge_in_duckdb(database, path, night)
        _check_same_changes(database, job.feed_files()[before:])
    return steps
