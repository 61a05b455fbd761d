"""History in `sql`: --as-of, lake_versions, stamps, and the statements that describe tables."""

import pytest

from support.jobs import PLAIN, flow
from support.repairs import execute

DUMPED = "select id, v, __START_AT, __END_AT from lake_versions.t order by id, __START_AT"


def query(job, text, *flags):
    return job.command("sql", text, *flags).objects


def values(job, text, *flags):
    return [tuple(row.values()) for row in query(job, text, *flags)]


def change(key, seq, op="U"):
    return {"id": key, "v": f"{key}:{seq}", "op": op, "seq": seq}


def test_as_of_shows_each_table_as_it_was(job):
    job.define(flow(PLAIN, 2) + flow(PLAIN, 2, "u") + flow(PLAIN, 1, "latest"))
    job.add_rows([change(1, "8"), change(1, "10"), change(1, "12"), change(2, "9"), change(2, "11", "D")])
    job.run()
    assert query(job, DUMPED) == job.dump()
    assert values(
        job,
        "select t.v, u.v, latest.v from t join u using (id) left join latest using (id) order by id;"
        "select * from lake_history.t; select * from lake_versions.t where id = 1",
        "--as-of",
        10,
    ) == [
        ("1:10", "1:10", "1:12"),
        ("2:9", "2:9", None),
        (1, "1:8", 8, 10),
        (1, "1:8", 8, 10),
        (1, "1:10", 10, None),
    ]


def test_as_of_reads_archives_and_refuses_what_was_pruned(files):
    files.define(flow(PLAIN, 2))
    files.add_rows(change(1, f"2026-03-0{day}T00:00:00Z") for day in (1, 2, 3, 4))
    files.run()
    before = query(files, DUMPED)
    execute(files, "prune", "--before", "2026-03-03", "--archive", "old")
    assert query(files, DUMPED) == before
    assert values(files, "select v from t", "--as-of", "2026-03-02 12:00") == [("1:2026-03-02T00:00:00Z",)]
    assert values(files, "select v from t", "--as-of", "2026-02-01") == []
    files.command("sql", "select v from t", "--as-of", 7, status=2).assert_error("stamp_mismatch")
    execute(files, "prune", "--before", "2026-03-04")
    files.command("sql", "select v from t", "--as-of", "2026-03-03", status=2).assert_error("pruned", "no_history")
    assert values(files, "select v from t", "--as-of", "2026-03-04") == [("1:2026-03-04T00:00:00Z",)]


@pytest.mark.parametrize("sequence", ["lsn", "STRUCT(n, lsn)"])
@pytest.mark.parametrize("first", ["10000999", "10001E05"])
def test_hexadecimal_stamps_keep_their_order(files, first, sequence):
    """The first decides whether the shard stores them as numbers."""
    stamps = ["10000999", "10001999", "1000199A", "100019A0", "10001E05", "10002000", "A0000000"]
    files.define("CREATE STREAMING TABLE t (lsn STRING);\n" + flow(f"KEYS (id) SEQUENCE BY {sequence}", 2))
    for batch in ([first], stamps):
        files.add_rows({"id": 1, "n": 0, "lsn": lsn} for lsn in batch)
        files.run()
    for column in ("valid_from", "__START_AT"):
        assert values(files, f"select lsn from lake_versions.t order by {column} desc") == [(s,) for s in stamps[::-1]]
    if sequence == "lsn":
        between = "select lsn from lake_versions.t where valid_from between '1000199A' and '10002000'"
        assert values(files, between) == [(lsn,) for lsn in stamps[2:6]]
        assert values(files, "select lsn from t", "--as-of", "1000199B") == [("1000199A",)]


def test_show_tables_and_describe(files):
    files.define("CREATE STREAMING TABLE t (id INT);\n" + flow(PLAIN, 2) + flow(PLAIN, table="a"))
    files.add_rows([change(1, "2026-03-01")])
    files.run()
    stored = [("id", "INT", 1), ("v", None, None)]
    assert values(files, "SHOW TABLES; describe t; describe table lake_versions.t;") == [
        ("a",),
        ("t",),
        *stored,
        ("synced_at", "TIMESTAMP_LTZ", None),
        *stored,
        ("valid_from", "TIMESTAMP_LTZ", None),
        ("valid_to", "TIMESTAMP_LTZ", None),
    ]
    files.command("sql", "describe tt", status=2).assert_error("table_unknown")
