"""The cases in conformance/, on files and through Kafka."""

import pytest

from support.conformance import CASES
from support.values import canonical

TABLES = [name for name, case in CASES.items() if case.expect is not None]


def check(job, case):
    return job.check(case.expect, case.scd_type, case.keys)


@pytest.mark.parametrize("name", TABLES)
def test_a_run_for_each_batch_and_one_run_for_all_agree(files, name):
    case = CASES[name]
    files.define(case.flow)
    files.add_rows([])  # So that the names of the batches count from 1, as a snapshot's stamp must.
    for batch in case.batches:
        files.add_rows(batch)
        files.run()
    in_batches = check(files, case)

    files.lose_state()
    files.run()
    assert canonical(check(files, case).by_key) == canonical(in_batches.by_key)


@pytest.mark.parametrize(
    ("name", "keyed"),
    [
        ("scd2-docs-users", True),
        ("spark-scd1-seed1", True),
        ("spark-scd2-composite-key-seed1", True),
        ("spark-scd2-struct-sequence-seed1", True),
        ("spark-scd2-track-seed1", False),
        ("truncate-docs-users", False),
        ("truncate-scd2", False),
    ],
)
def test_through_kafka(group, name, keyed):
    case = CASES[name]
    group.define(case.flow)
    group.add_rows(case.rows, keys=case.keys if keyed else ())
    group.run()
    check(group, case)


@pytest.mark.parametrize(
    ("name", "status"),
    [("error-key-not-selected", 2), ("error-track-history-scd1", 2), ("error-null-key", 1), ("error-null-sequence", 1)],
)
def test_an_error_is_named(files, name, status):
    case = CASES[name]
    files.define(case.flow)
    files.add_rows(case.rows)
    files.run(status=status).assert_error(case.expect_error)
