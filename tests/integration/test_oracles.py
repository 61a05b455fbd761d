"""The oracles that the other tests trust are tested here, without Tideline."""

import re

import pytest

from support import model
from support.conformance import CASES
from support.feed import Feed
from support.records import Record, encode
from support.values import assert_same_rows, canonical, instant, loads, without
from support.workload import Workload

# The model has no language: these helpers read the clauses, and a condition only as `column = 'text'`.
MODELLED = [
    name
    for name, case in CASES.items()
    if case.expect is not None and "SNAPSHOT" not in case.flow and name != "scd1-delete-condition"
]


def meets(case, action, row):
    (column,) = case.columns(rf"APPLY AS {action} WHEN (\w+) =") or [None]
    return column and row[column] == re.search(rf"{action} WHEN \w+ = .(\w+)", case.flow, re.IGNORECASE)[1]


def stored_columns(case, row):
    kept = case.columns(r"COLUMNS \((.*?)\)")
    return {name: row[name] for name in kept} or without(row, *case.columns(r"COLUMNS \* EXCEPT \((.*?)\)"))


def upserted(case, row):
    stored = stored_columns(case, row)
    if "IGNORE NULL UPDATES" in case.flow:
        names = case.columns(r"UPDATES ON \((.*?)\)") or without(
            stored, *case.columns(r"UPDATES ON \* EXCEPT \((.*?)\)")
        )
        return stored | {name: model.ignoring_nulls(stored[name]) for name in names}
    if listing := case.columns(r"COLUMNS TO UPDATE (\w+)"):
        return model.Patch({name: stored[name] for name in (*case.keys, *row[listing[0]])})
    return stored


def change_of(case, row):
    struct = case.columns(r"SEQUENCE BY STRUCT\((.*?)\)")
    order = [row[name] for name in struct or case.columns(r"SEQUENCE BY (\w+)")]
    stamp = dict(zip(struct, order, strict=True)) if struct else order[0]
    if meets(case, "TRUNCATE", row):
        return model.Change(None, None, order, stamp)
    image = None if meets(case, "DELETE", row) else upserted(case, row)
    return model.Change([row[name] for name in case.keys], image, order, stamp)


@pytest.mark.parametrize("name", MODELLED)
def test_the_model_agrees_with_the_conformance_case(name):
    case = CASES[name]
    tracked = case.columns(r"HISTORY ON \((.*?)\)") or None
    if untracked := case.columns(r"HISTORY ON \* EXCEPT \((.*?)\)"):
        tracked = without(stored_columns(case, case.rows[0]), *untracked)
    assert_same_rows(model.table([change_of(case, row) for row in case.rows], case.scd_type, tracked), case.expect)


def test_values_compare_exactly():
    assert canonical(loads("[1.50, 1e2, 10.0]")) == canonical(loads("[1.5, 100, 10]"))
    different = ["1", "true", '"1"', "9007199254740992", "9007199254740993", "1." + "0" * 36 + "1"]
    assert len({canonical(loads(text)) for text in different}) == len(different)


def feed_record(change, seq, v, key=b'{"id":1}', partition=0):
    value = {"id": 1, "v": v, "__change": change, "__seq": seq, "__stamp": seq, "__late": False}
    return Record(key, encode(value), partition=partition)


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        (feed_record("I", 2, "b"), "a row that exists"),
        (feed_record("U", 2, "a"), "changes nothing"),
        (feed_record("D", 2, "b"), "without the stored row"),
        (feed_record("U", 1, "b"), "not __seq 2"),
        (feed_record("U", 3, "b"), "not __seq 2"),
        (feed_record("U", 2, "b", key=b'{"id":2}'), "the Kafka key"),
        (feed_record("U", 2, "b", partition=1), "murmur2"),
    ],
)
def test_the_feed_checker_objects(second, complaint):
    with pytest.raises(AssertionError, match=complaint):
        Feed([feed_record("I", 1, "a"), second], ["id"], 1, partitions=1)


@pytest.mark.parametrize("change", ["U", "D"])
def test_the_feed_checker_objects_to_a_missing_row(change):
    with pytest.raises(AssertionError, match="does not exist"):
        Feed([feed_record(change, 1, "a")], ["id"], 1, partitions=1)


def test_the_workloads_feed_builds_the_models_table(scd_type):
    workload, events = Workload(keys=9), 200
    changes = []
    for number in range(events):
        key, value = map(loads, workload.event(number))
        changes.append(model.Change(key, value["after"], value["source"]["lsn"], instant(value["source"]["ts_us"])))
    values = [value for key in range(workload.keys) for value in workload.feed(key, events, scd_type)]
    feed = Feed([Record(None, encode(value)) for value in values], ["id"], scd_type, None)
    assert_same_rows(feed.rows, model.table(changes, scd_type))
    assert_same_rows(workload.table(events), model.table(changes, 1))
