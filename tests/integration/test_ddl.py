"""DDL in the stream is applied, or stops the table with a way on. The expected rows are model-labelled."""

import re
from dataclasses import replace

import pytest

from support import repairs
from support.envelopes import canal, dms, flattened, maxwell, seconds
from support.jobs import flow
from support.records import Record, encode, envelope, micros, stamp
from support.values import assert_same_rows, loads


def amend(record, **members):
    return replace(record, value=encode(loads(record.value) | members))


def binlog(second, **source):
    place = {"connector": "mysql", "snapshot": "false", "server_id": 1, "file": "mysql-bin.000001", "row": 0}
    return place | {"pos": second * 100} | source


def debezium_insert(row, second, **source):
    return envelope("c", row, None, ("id",), binlog(second, **source), seconds(second))


def debezium_ddl(sql, second, **source):
    source = loads(envelope("t", None, None, (), binlog(second, **source), seconds(second)).value)["source"]
    value = {"source": source, "databaseName": "shop", "schemaName": None, "ddl": sql, "tableChanges": []}
    return Record(encode({"databaseName": "shop"}), encode(value))


def canal_insert(row, second):
    return canal("INSERT", [row], second)


def canal_ddl(sql, second):
    return amend(canal("QUERY", None, second), sql=sql)


def maxwell_insert(row, second):
    return maxwell("insert", row, second)


def maxwell_ddl(sql, second):
    value = {"type": "table-alter", "database": "shop", "table": "orders", "ts": micros(seconds(second)) // 1000}
    return Record(encode({"database": "shop", "table": "orders"}), encode(value | {"sql": sql}))


def named(record):
    return amend(record, metadata=loads(record.value)["metadata"] | {"schema-name": "shop", "table-name": "orders"})


PRODUCERS = {
    "debezium": (debezium_insert, debezium_ddl),
    "canal": (canal_insert, canal_ddl),
    "maxwell": (maxwell_insert, maxwell_ddl),
}
OLD = [{"id": key, "v": "old"} for key in range(1, 7)]
NEW = [{"id": 1, "v": "new"}]

EMPTYING = ["TRUNCATE orders", "DROP TABLE other, `shop`.`orders`", "DROP DATABASE shop"]
HARMLESS = [
    "DROP TABLE other",
    "TRUNCATE archive.orders",
    "DROP DATABASE archive",
    "ALTER TABLE other DROP PARTITION p, RENAME COLUMN v TO w",
    "ALTER TABLE orders ADD COLUMN n int, DROP INDEX v",
    "ALTER TABLE orders DROP COLUMN never_sent",
    "RENAME TABLE orders TO _orders_del, _orders_gho TO orders",
    "DROP TABLE IF EXISTS _orders_del",
]


def story(producer, statements, after=NEW):
    insert, ddl = PRODUCERS[producer]
    before = [insert(row, row["id"]) for row in OLD]
    return [*before, *(ddl(sql, 10 + i) for i, sql in enumerate(statements)), *(insert(row, 30) for row in after)]


def run_tables(job, stories, clauses="KEYS (id)"):
    for name, records in stories.items():
        job.source(name)
        job.add(records, name)
    job.define("".join(flow(clauses, 1, name, name) for name in stories))
    job.run()
    return {name: job.dump(table=name) for name in stories}


def skip_as_hinted(job, result):
    (place,) = set(re.findall(r"dead-letters skip PIPELINE --at (\S+) --execute", result.stderr))
    job.command("dead-letters", "skip", job.pipeline, "--at", place, "--execute")


def test_ddl_that_empties_the_table_is_a_truncate(job):
    stories = {f"{name}{i}": story(name, [sql]) for name in PRODUCERS for i, sql in enumerate(EMPTYING)}
    unnamed = [flattened("c", row, seconds(1)) for row in OLD]
    stories["orders"] = [*unnamed, debezium_ddl("TRUNCATE orders", 10), flattened("c", NEW[0], seconds(30))]
    loaded = [dms("load", row, 1) for row in OLD]
    stories["dms"] = list(
        map(named, [dms("drop-table", None, 0), *loaded, dms("drop-table", None, 5), dms("load", NEW[0], 6)])
    )
    assert run_tables(job, stories) == dict.fromkeys(stories, NEW)


def test_other_ddl_does_no_harm(job):
    stories = {name: story(name, HARMLESS, []) for name in PRODUCERS}
    stories["snapshot"] = [*story("debezium", [], []), debezium_ddl("DROP TABLE IF EXISTS orders", 20, snapshot="true")]
    stories["connector"] = [*story("debezium", [], []), debezium_ddl("DROP TABLE orders", 20, name="other")]
    flat = [flattened("c", row, seconds(1), __db="shop", __table="orders") for row in OLD]
    stories["flattened"] = [*flat, stories["snapshot"][-1]]
    earlier = ["DROP TABLE IF EXISTS orders", "RENAME TABLE draft TO orders", "ALTER TABLE orders CHANGE u v text"]
    stories["earlier"] = [*(canal_ddl(sql, 1) for sql in earlier), *story("canal", [], [])]
    assert run_tables(job, stories) == dict.fromkeys(stories, OLD)


def test_a_drop_ends_the_versions_and_a_replay_agrees(job):
    job.define(flow(scd_type=2))
    job.add([debezium_insert(OLD[0], 1), debezium_ddl("DROP TABLE orders", 2), debezium_insert(NEW[0], 3)])
    job.run()
    versions = [(OLD[0], 1, 2), (NEW[0], 3, None)]
    job.check([row | {"__START_AT": stamp(seconds(a)), "__END_AT": stamp(seconds(b))} for row, a, b in versions], 2)
    assert repairs.counts(repairs.preview(job, "replay", "--from", "source")) == (0, 0, 0)


def test_ddl_from_its_own_topic_waits_for_the_rows_that_it_concerns(job):
    job.source("changes", 1)
    job.define(flow("KEYS (id)") + flow("KEYS (id)", source="changes"))
    job.add([debezium_ddl("TRUNCATE orders", 10), debezium_ddl("ALTER TABLE orders DROP PARTITION p", 11)], "changes")
    job.run()
    job.add(story("debezium", []))
    stopped = job.run(status=1)
    stopped.assert_error("ddl_moves_rows")
    skip_as_hinted(job, stopped)
    job.run()
    job.check(NEW)


@pytest.mark.parametrize(
    "sql",
    [
        "ALTER TABLE orders DROP PARTITION p",
        "ALTER TABLE sales EXCHANGE PARTITION p WITH TABLE orders",
        "RENAME TABLE orders TO kept, fresh TO orders",
        "TRUNCATE Orders",
    ],
)
def test_rows_that_ddl_moved_are_put_right_by_a_snapshot(files, sql):
    files.define(
        "CREATE STREAMING TABLE t TBLPROPERTIES ('on_error' = 'dead-letter', 'missing_keys' = 'close');" + flow()
    )
    files.add(story("debezium", [sql]))
    stopped = files.run(status=1)
    stopped.assert_error("ddl_moves_rows")
    files.check(OLD)
    skip_as_hinted(files, stopped)
    left = [NEW[0], OLD[5]]
    files.add(
        envelope("r", row, None, ("id",), binlog(40, snapshot=mark), seconds(40))
        for row, mark in zip(left, ["first", "last"], strict=True)
    )
    files.run()
    files.check(left)


def test_dropping_a_former_name_of_the_table_removes_nothing(files):
    files.define("CREATE STREAMING TABLE t TBLPROPERTIES ('source_tables' = 'one');" + flow())
    files.add(
        [debezium_insert(OLD[0], 1), debezium_insert(NEW[0], 2, table="orders2"), debezium_ddl("DROP TABLE orders", 3)]
    )
    skip_as_hinted(files, files.run(status=1))
    files.run()
    files.check(NEW)


def declare_as_hinted(job, result):
    (declaration,) = set(re.findall(r"ALTER TABLE t .+;", result.stderr))
    job.pipeline.write_text(job.pipeline.read_text() + declaration)


@pytest.mark.parametrize(
    ("producer", "sql"),
    [("canal", "ALTER TABLE orders RENAME COLUMN v TO w"), ("debezium", "ALTER TABLE _orders_gho CHANGE v w text")],
)
def test_a_renamed_column_stops_the_table_until_it_is_declared(job, producer, sql):
    job.define(flow())
    job.add(story(producer, [sql], [{"id": 7, "w": "new"}]))
    stopped = job.run(status=1)
    stopped.assert_error("ddl_changes_column")
    declare_as_hinted(job, stopped)
    repairs.execute(job, "replay", "--table", "t", "--from", "stored")
    job.run()
    assert_same_rows(job.dump(), [*({"id": row["id"], "w": "old"} for row in OLD), {"id": 7, "w": "new"}])


def test_a_dropped_column_keeps_its_values_or_loses_them_as_the_hint_says(files):
    files.define(flow())
    files.add(story("maxwell", ["ALTER TABLE orders DROP COLUMN v"], [{"id": 7}]))
    stopped = files.run(status=1)
    stopped.assert_error("ddl_changes_column")
    declare_as_hinted(files, stopped)
    files.run()
    assert [row.get("v") for row in files.dump()] == ["old"] * 6 + [None]
    files.pipeline.write_text(files.pipeline.read_text().replace("STORED AS", "COLUMNS * EXCEPT (v) STORED AS"))
    repairs.execute(files, "replay", "--from", "source")
    files.run()
    assert files.dump() == [{"id": key} for key in range(1, 8)]


def test_a_column_that_is_not_stored_may_change(files):
    files.define(flow("COLUMNS (id)"))
    files.add(story("canal", ["ALTER TABLE orders RENAME COLUMN v TO w", "ALTER TABLE orders DROP w"], []))
    files.run()
    files.check({"id": row["id"]} for row in OLD)


@pytest.mark.parametrize("operation", ["rename-table", "rename-column", "drop-column"])
def test_a_control_record_that_names_no_column_is_passed_over_by_a_skip(files, operation):
    files.define(flow("KEYS (id)"))
    files.add(map(named, [dms("load", OLD[0], 1), dms(operation, None, 2), dms("update", NEW[0], 3)]))
    skip_as_hinted(files, files.run(status=1))
    files.run()
    files.check(NEW)


def test_the_kind_of_a_message_tells_where_it_has_no_statement(files):
    drop = amend(maxwell_ddl("", 10), type="table-drop")
    assert run_tables(files, {"m": [maxwell_insert(OLD[1], 1), drop, maxwell_insert(NEW[0], 30)]}) == {"m": NEW}
    files.source("c")
    files.add([canal_insert(OLD[0], 1), canal("RENAME", None, 10)], "c")
    files.define(flow("", 1, "c", "c"))
    files.run(status=1).assert_error("ddl_moves_rows")


@pytest.mark.parametrize("sql", [None, "N/A"])
def test_a_drop_without_sql_removes_the_rows(files, sql):
    def place(second, **source):
        lsn = f"00000027:{second:08x}:0001"
        return {"connector": "sqlserver", "schema": "dbo", "commit_lsn": lsn, "change_lsn": lsn} | source

    def insert(row, second):
        return envelope("c", row, None, ("id",), place(second, event_serial_no=1), seconds(second))

    def change(kind, table, second):
        source = loads(envelope("t", None, None, (), place(second, table=table), seconds(second)).value)["source"]
        changes = [{"type": kind, "id": f'"shop"."dbo"."{table}"', "table": None}]
        return Record(None, encode({"source": source, "databaseName": "shop", "ddl": sql, "tableChanges": changes}))

    files.define(flow("KEYS (id)"))
    files.add([*(insert(row, row["id"]) for row in OLD), change("ALTER", "orders", 10), change("DROP", "other", 11)])
    files.run()
    files.check(OLD)
    files.add([change("DROP", "orders", 12), insert(NEW[0], 30)])
    files.run()
    files.check(NEW)
