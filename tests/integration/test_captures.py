"""Captured Debezium topics go through a real broker, and must give the database's table and history."""

import pytest

from support import model
from support.captures import Capture
from support.jobs import flow
from support.values import assert_same_rows, canonical_rows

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
]


def run_both_types(job, capture, clauses=""):
    """Table t1 has type 1, and t2 type 2."""
    for scd_type in (1, 2):
        job.source(f"src{scd_type}", capture.partitions)
        job.add(capture.records, f"src{scd_type}")
    job.define("".join(flow(clauses, scd_type, f"t{scd_type}", f"src{scd_type}") for scd_type in (1, 2)))
    return job.run()


def stored_rows(job, capture, scd_type):
    """A table's rows, once its feed has been shown to build them."""
    rows = job.dump(table=f"t{scd_type}")
    assert_same_rows(job.feed(scd_type, capture.keys, f"t{scd_type}").rows, rows)
    return [capture.from_topic(row) for row in rows]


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


def test_orders_without_the_decimal_whose_scale_the_topic_lacks(group):
    capture = Capture("orders", ignored=("total",))
    run_both_types(group, capture, "COLUMNS * EXCEPT (total)")
    check(group, capture)


def test_a_second_snapshot_warns_of_the_delete_that_it_hides(group):
    capture = Capture("second-snapshot")
    run_both_types(group, capture).assert_says(r"warning: .*snapshot", "delete")
    truth = set(canonical_rows(capture.table()))
    for rows in (stored_rows(group, capture, 1), model.current(stored_rows(group, capture, 2))):
        assert truth < set(canonical_rows(rows))
        assert len(rows) == len(truth) + 1
    assert group.status("t1")["counts"]["resnapshots"] > 0
