"""`sql`, and the run log that it shows."""

import json
import os
import pty
from decimal import Decimal

import pytest

from support.jobs import PLAIN, flow
from support.repairs import execute
from support.values import assert_same_rows, load_lines

WIDE = "12345678901234567890123456789012345678"
RUNS = "select rows, status, kind, inserts, updates, deletes from lake_meta.sync_runs order by started_at"


def query(job, text):
    return job.command("sql", text).objects


def values(job, text):
    return [tuple(row.values()) for row in query(job, text)]


def change(key, seq, op="U", **cells):
    return {"id": key, **cells, "op": op, "seq": seq}


def test_rows_history_and_runs(job):
    """The stamps are text that spells numbers, so 9 comes before 10."""
    job.define(flow(PLAIN.replace("(id)", "(order_id)"), 2, "orders"))
    steps = [("A-10241", "new", "9"), ("A-10241", "paid", "10"), ("A-10241", "sent", "11"), ("B-1", "new", "3")]
    rows = [{"order_id": key, "status": status, "op": "U", "seq": seq} for key, status, seq in steps]
    gone = [{"order_id": "C-2", "status": "new", "op": op, "seq": seq} for op, seq in [("U", "1"), ("D", "2")]]
    job.add_rows(rows + gone, keys=("order_id",))
    job.run()
    written = len(job.feed_values("orders"))
    job.run()
    assert len(job.feed_values("orders")) == written

    assert values(
        job,
        "select order_id, status, valid_from, valid_to from lake_history.orders"
        " where order_id = 'A-10241' order by valid_from",
    ) == [("A-10241", "new", 9, 10), ("A-10241", "paid", 10, 11)]
    (last,) = query(
        job,
        "select table_name, max(synced_at) as last_sync, sum(rows) as rows from lake_meta.sync_runs"
        " group by table_name order by last_sync desc",
    )
    assert (last["table_name"], last["rows"]) == ("orders", 6)
    today, *synced = query(
        job, "select count() from lake.orders where synced_at >= today(); select synced_at, today() from orders"
    )
    assert today == {"count()": sum(row["synced_at"] >= row["today()"] for row in synced)}
    assert max(row["synced_at"] for row in synced) < last["last_sync"]
    assert values(
        job,
        f"select order_id, status, valid_from from lake.orders; {RUNS};"
        "select t.rows, versions, column_name, key_position from lake.orders, lake_meta.tables t"
        " join lake_meta.columns using (table_name) where order_id = 'B-1'",
    ) == [
        ("A-10241", "sent", 11),
        ("B-1", "new", 3),
        (6, "ok", "once", 5, 3, 0),
        (0, "ok", "once", 0, 0, 0),
        (2, 5, "order_id", 1),
        (2, 5, "status", None),
    ]


def test_a_run_that_goes_on_is_logged_by_minute_and_one_beside_it_as_skipped(files):
    files.define(flow(PLAIN))
    files.add_rows([change(1, 1), change(2, 1)])
    writer = files.start()
    files.await_rows([{"id": 1}, {"id": 2}])
    files.run(status=1).assert_error("state_locked")
    logged = [(2, "ok", "minute", 2, 0, 0), (0, "skipped", None, 0, 0, 0)]
    assert sorted(values(files, RUNS), reverse=True) == logged
    writer.stop()

    files.add_text("not JSON\n")
    files.run(status=1)
    files.run("--dry-run", status=1)
    files.run(status=1)
    assert not list((files.state / "skipped" / "t").iterdir())
    assert sorted(values(files, RUNS), reverse=True) == logged + [(0, "failed", "once", 0, 0, 0)] * 2
    assert len(files.feed_files()) == 1


def test_values_are_exact(files):
    columns = "price DECIMAL(10,2), wide DECIMAL(38,2), ok BOOLEAN, at TIMESTAMP, doc VARIANT, seen TIMESTAMP_LTZ"
    files.define(f"CREATE STREAMING TABLE t ({columns});\n" + flow(PLAIN))
    wide = Decimal(f"{WIDE[:-2]}.{WIDE[-2:]}")
    amounts = [wide, Decimal(f"{WIDE[:-2]}.79"), Decimal("-3.00"), Decimal("9.50"), Decimal("10.00")]
    plain = [2**63 - 1, -(2**63), 2**53 + 1, Decimal("0.30000000000000004"), "a\0'é"]
    rows = [
        {"id": i, "price": Decimal("7.90"), "wide": amount, "ok": i == 0, "doc": {"n": [i]}, "plain": value}
        | {"at": f"2026-03-0{i + 1}T10:00:00.000000Z"}
        for i, (amount, value) in enumerate(zip(amounts, plain, strict=True))
    ]
    files.add_rows([row | {"op": "U", "seq": 1} for row in rows] + [change(9, 1, plain=int(WIDE), synced_at="own")])
    files.run()

    times = values(files, "select type from lake_meta.columns where column_name in ('at', 'seen') order by position")
    assert times == [("TIMESTAMP_NTZ",), ("TIMESTAMP_LTZ",)]
    got = query(files, f"select {', '.join(rows[0])} from t where id < 9 order by wide")
    assert [str(row["price"]) for row in got] == ["7.90"] * 5
    assert got == sorted(rows, key=lambda row: row["wide"])
    assert values(
        files,
        f"select id from t where wide = '{wide}';"
        "select id from t where wide > 9.6 and wide < 100;"
        "select id from t where plain = 9007199254740993;"
        "select id from t where at between '2026-03-02 11:00+01' and '2026-03-03';"
        "select value from t, json_each(doc, '$.n') where t.id = 3;"
        "select plain, synced_at, __synced_at <= now() from t where id = 9",
    ) == [(0,), (4,), (2,), (1,), (3,), (int(WIDE), "own", 1)]
    shown = "select id, wide, id from t where id = 2"
    assert files.command("sql", shown, "--output", "csv").stdout == "id,wide,id_2\r\n2,-3.00,2\r\n"
    assert files.command("sql", shown, "--output", "table").stdout.splitlines()[-1].split() == ["2", "-3.00", "2"]


NUMBERS = [-5, 0, 1, True, False, Decimal("1.5"), 7, 2**53 + 1, "1", "7", "007", "10", int(WIDE)]
TEXTS = ["", "1", "7", "A", "AB", "b", "é", "2026-03-01", [1]]


@pytest.mark.parametrize("firsts", [NUMBERS, TEXTS], ids=["numbers", "texts"])
def test_conditions_on_keys_change_no_result(files, scd_type, firsts):
    """`+a` is no column, so a condition on it reads every row."""
    files.define("CREATE STREAMING TABLE t (a VARIANT, b VARIANT);\n" + flow(PLAIN.replace("(id)", "(a, b)"), scd_type))
    files.add_rows(
        {"a": a, "b": b, "v": seq, "op": "U", "seq": seq} for a in firsts for b in (1, 2, "10") for seq in (1, 2, 3)
    )
    files.run()
    numbers = ["1", "1.0", "1.5", "7", "'7'", "9007199254740993", f"'{WIDE}'", "null", "x'41'"]
    texts = ["'7'", "'A'", "''", "'[1]'", "'2026-03-01 00:00'", "null", "x'41'"]
    conditions = [f"@a = {literal}" for literal in numbers + texts]
    ordered = numbers if firsts is NUMBERS else texts
    conditions += [f"@a {operator} {literal}" for operator in (">", "<=") for literal in ordered]
    conditions += ["@a between '0' and '7'", "@a = 7 and @b >= 2", "@a = '7' and @b = 10", "@a in (7, 'A', 'none')"]
    conditions += ["@a = 'a' collate nocase", "@a = 7 or @a > '1' or (@a = 'A' and @b = 1)"]
    tables = ["lake.t", "lake_history.t"][:scd_type]
    listed = "select json_group_array(json_array(a, b, v)) from (select * from {} where {} order by a, b, v)"

    def results(sign):
        cells = ", ".join(f"({listed.format(table, each)})" for table in tables for each in conditions)
        return values(files, f"select {cells.replace('@', sign)}")[0]

    pushed = results("")
    assert pushed == results("+")
    assert ["7", "10", 3] in json.loads(pushed[conditions.index("@a = '7' and @b = 10")])
    (plan,) = query(files, "explain query plan select * from t where a = 7 and b = 1")
    assert "INDEX 2:" in plan["detail"]
    for text in ("t x join t y using (a, b)", "t where a in (select 7) and b = 1"):
        plans = query(files, f"explain query plan select distinct * from {text}")
        assert any("INDEX" in plan["detail"] and "INDEX 0:" not in plan["detail"] for plan in plans)
    assert values(files, "select count() from t x join t y on x.a = y.a and x.b = y.b where x.a = 'A'") == [
        (3 if firsts is TEXTS else 0,)
    ]


def test_history_includes_archives_but_not_what_was_erased(files):
    files.define(flow(PLAIN, 2))
    files.add_rows(change(key, seq, v=f"{key}:{seq}") for key in (1, 2) for seq in (1, 2, 3, 4))
    files.run()
    history = "select * from lake_history.t"
    before = query(files, history)
    assert len(before) == 6
    for stamp in (2, 3):
        execute(files, "prune", "--before", stamp, "--archive", "old")
    assert len(files.dump()) == 4
    assert_same_rows(query(files, history), before)
    assert values(files, f"{history} where id = 2 order by valid_from") == [(2, f"2:{n}", n, n + 1) for n in (1, 2, 3)]

    execute(files, "erase", "t", 1)
    files.add_rows([change(1, 5, v="again", added=True), change(1, 6, v="now")])
    files.run()
    execute(files, "prune", "--before", 6, "--archive", "old")
    assert values(files, "select v, added from lake_history.t where id = 1") == [("again", 1)]
    assert values(files, "select archived_versions from lake_meta.tables") == [(6,)]

    first, second, _ = sorted((files.folder / "old" / "t").iterdir())
    sound = first.read_bytes()
    for content in (second.read_bytes(), sound[:-9], sound.replace(b"2:1", b"2:7"), None):
        first.write_bytes(content) if content else first.unlink()
        result = files.command("sql", "select count() from lake_history.t", status=1)
        result.assert_error(first.name, "archive_damaged")
        assert not result.stdout

    files.define(flow(PLAIN, table="other"))
    files.run()
    assert values(files, "select id, v from lake.t") == [(1, "now"), (2, "2:4")]


def test_it_only_reads_and_says_what_is_wrong(files):
    files.define(flow(PLAIN))
    files.add_rows([change(1, 1)])
    files.run()
    for text, code in [
        ("delete from lake.t", "sql_not_a_query"),
        ("create table copy as select * from t", "sql_not_a_query"),
        ("attach 'made.db' as made", "sql_not_a_query"),
        ("vacuum into 'made.db'", "sql_not_a_query"),
        ("pragma writable_schema = 1", "sql_not_a_query"),
        ("select load_extension('made')", "sql_not_a_query"),
        ('select "nothing" from t', "no such column.*sql_invalid"),
        ("selec 1", "sql_invalid"),
        (" ", "sql_invalid"),
        ("select * from t limit 'ten'", "sql_invalid"),
        ("select zeroblob(2000000000)", "sql_invalid"),
        ("select * from lake.tt", "The tables are: t"),
        ("select * from lake_meta.t", "table_unknown"),
        ("select * from lake_history.t", "no_history"),
    ]:
        files.command("sql", text, status=2).assert_error(code)
    assert not list(files.folder.glob("made*"))


def test_without_a_query_it_reads_standard_input(files, tmp_path):
    files.define(flow(PLAIN))
    files.add_rows([change(1, 1)])
    files.run()
    script = "select ';' as a /* ;\n */, id\nfrom t; -- it's one\nselect wrong;\nselect 2 as b\n;"
    (tmp_path / "script").write_text(script)
    with (tmp_path / "script").open() as piped:
        result = files.tideline.run("sql", "--state", files.state, stdin=piped, status=2)
    assert result.objects == [{"a": ";", "id": 1}]

    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{script}\nexit\n".encode())
    result = files.tideline.run("sql", "--state", files.state, stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    result.assert_says("tideline> ", "no such column: wrong")
    assert load_lines(result.stdout) == [{"a": ";", "id": 1}, {"b": 2}]
