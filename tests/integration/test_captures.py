"""Captured Debezium topics go through a real broker, and must give the database's table and history."""

import pytest

from support import TESTS, model
from support.captures import Capture
from support.jobs import flow
from support.values import assert_same_rows, without

CAPTURES = [
    "composite-key",
    "incremental-snapshot",
    "key-change",
    "mysql-orders",
    "redelivery",
    "redelivery-after-snapshot",
    "snapshot-race",
    "toast",
    "toast-full",
    "toast-key-change",
    "truncate",
    "types",
]


def run_both_types(job, capture, clauses="", columns="", **options):
    """Table t1 has type 1, and t2 type 2."""
    statements = ""
    for scd_type in (1, 2):
        job.source(f"src{scd_type}", capture.partitions, **options)
        job.add(capture.records, f"src{scd_type}")
        statements += f"CREATE STREAMING TABLE t{scd_type} {columns};\n"
        statements += flow(clauses, scd_type, f"t{scd_type}", f"src{scd_type}")
    job.define(statements)
    return job.run()


def stored_rows(job, capture, scd_type):
    """A table's rows, once its feed has been shown to build them."""
    rows = job.dump(table=f"t{scd_type}")
    assert_same_rows(job.feed(scd_type, capture.keys, f"t{scd_type}").rows, rows)
    return [capture.from_topic(row) for row in rows]


def current_tables(job, capture):
    return stored_rows(job, capture, 1), model.current(stored_rows(job, capture, 2))


def check(job, capture):
    versions = stored_rows(job, capture, 2)
    assert_same_rows(stored_rows(job, capture, 1), capture.table())
    assert_same_rows(model.current(versions), capture.table())
    assert_same_rows(versions, capture.versions())


@pytest.mark.parametrize("name", CAPTURES)
def test_capture(job, name):
    capture = Capture(name)
    run_both_types(job, capture)
    check(job, capture)


def test_orders_with_the_scale_that_the_topic_lacks(job):
    capture = Capture("orders")
    run_both_types(job, capture, columns="(total DECIMAL(12,2))")
    check(job, capture)


@pytest.mark.parametrize(("name", "clauses"), [("flattened", ""), ("flattened-bare", "SEQUENCE BY _timestamp")])
def test_flattened(job, name, clauses):
    """Their times are too coarse for the database's history."""
    capture = Capture(name)
    run_both_types(job, capture, clauses)
    for rows in current_tables(job, capture):
        assert_same_rows(rows, capture.table())


def test_a_widened_key_is_one_row_though_it_is_in_two_partitions(job):
    capture = Capture("alter-table")
    run_both_types(job, capture, repartition="true")
    check(job, capture)


def test_the_converter_writes_a_default_for_a_null(files):
    capture = Capture("null-default")
    run_both_types(files, capture)
    assert any(row["note"] is None for row in capture.table())
    for rows in current_tables(files, capture):
        assert_same_rows(rows, [row | {"note": "none"} if row["note"] is None else row for row in capture.table()])


def test_rows_untouched_since_ddl_keep_their_old_columns(files):
    capture = Capture("alter-table-untouched")
    run_both_types(files, capture, repartition="true")
    truth = {row["id"]: row for row in capture.table()}
    for rows in current_tables(files, capture):
        assert any(row["customer"] is not None for row in rows) and any(row["region"] is None for row in rows)
        renamed = [
            without(row, "customer", "note")
            | {"buyer": row["buyer"] if row["customer"] is None else row["customer"]}
            | {"region": row["region"] or truth[row["id"]]["region"]}
            for row in rows
        ]
        assert_same_rows(renamed, truth.values())


def test_a_second_snapshot_shows_the_delete_that_was_never_sent(job):
    capture = Capture("second-snapshot")
    run_both_types(job, capture, columns="TBLPROPERTIES ('missing_keys' = 'close')")
    for rows in current_tables(job, capture):
        assert_same_rows(rows, capture.table())
    assert job.status("t1")["counts"]["resnapshots"] > 0


def test_no_capture_is_left_out():
    apart = {"orders", "flattened", "flattened-bare", "alter-table", "second-snapshot"}
    undetermined = {"null-default", "alter-table-untouched"}
    assert {path.parent.name for path in TESTS.glob("captures/*/about.json")} == {*CAPTURES, *apart, *undetermined}
