"""Inputs that other CDC tools have got wrong, each in its smallest form.

Three need more than a table's input, and are elsewhere: a wrong magic byte between good records (test_avro.py), two
instances that both believe that they own a key (test_group_members.py), and a key whose schema is widened
(test_typed_keys.py, test_captures.py).
"""

import base64
from dataclasses import dataclass, field
from decimal import Decimal

import pytest

from support import model
from support.envelopes import canal, delta, dms, goldengate, maxwell, oracle, seconds, sqlserver
from support.jobs import PLAIN, flow
from support.records import (
    TOAST,
    Record,
    encode,
    incremental_snapshot,
    key_change,
    mysql,
    postgres,
    stamp,
    tombstone,
)
from support.values import loads


def row(v, key=1, **more):
    return {"id": key, "v": v, **more}


def c(v, lsn, key=1, **options):
    return postgres("c", row(v, key), lsn, **options)


def u(v, lsn, key=1, **options):
    return postgres("u", row(v, key), lsn, **options)


def r(v, lsn, key=1, **options):
    return postgres("r", row(v, key), lsn, **options)


def d(lsn, key=1, **options):
    """Its image holds filler, as under PostgreSQL's default replica identity."""
    return postgres("d", row("", key), lsn, **options)


def version(v, start, end=None, key=1, **more):
    return row(v, key, **more) | {"__START_AT": stamp(start), "__END_AT": stamp(end)}


@dataclass
class Case:
    """`runs` has the records of each run. `changes` is key 1's feed in type 1; `counts` are those that must rise."""

    runs: list[list[Record]]
    versions: list[dict]
    changes: str | None = None
    counts: tuple[str, ...] = ()
    warnings: list[str] = field(default_factory=list)


DELETE_AND_RETURN = [d(2), tombstone({"id": 1}, 90), c("b", 3)]
AROUND_A_SNAPSHOT = [u("a", 50), r("b", 55), u("c", 60)]
BEFORE_FAILOVER = mysql("u", row("a"), 900, 400, ticks=1)
AFTER_FAILOVER = mysql("u", row("b"), 2, 100, ticks=2)

CASES = {
    "mysql-positions-are-numbers": Case(
        [[mysql("u", row("b"), 1, 123, ticks=1), mysql("u", row("a"), 1, 23, ticks=1)]], [version("b", 1)]
    ),
    "mysql-files-are-numbers": Case(
        [[mysql("u", row("b"), 1_000_000, 4, ticks=1), mysql("u", row("a"), 999_999, 900, ticks=1)]], [version("b", 1)]
    ),
    "mysql-rotation-is-no-failover": Case(
        [[mysql("u", row("a"), 999_999, 900, ticks=1), mysql("u", row("b"), 1_000_000, 4, ticks=2)]],
        [version("a", 1, 2), version("b", 2)],
    ),
    "a-topic-has-no-high-water-mark": Case([[c("a", 7), c("b", 4, key=2)]], [version("a", 7), version("b", 4, key=2)]),
    "sqlserver-updates-in-one-commit": Case(
        [[sqlserver("u", row("a"), 20, 9), sqlserver("u", row("b"), 20, 16), sqlserver("u", row("a"), 20, 9)]],
        [version("b", 20)],
    ),
    "sqlserver-delete-and-insert-at-one-lsn": Case(
        [[sqlserver("d", row("a"), 20, 9, 1), sqlserver("c", row("b"), 20, 9, 2), sqlserver("d", row("a"), 20, 9, 1)]],
        [version("b", 20)],
    ),
    "oracle-scns-are-numbers": Case(
        [[oracle("u", row(v), scn, ticks=1) for v, scn in [("a", 999), ("b", 1000), ("c", 1000), ("a", 999)]]],
        [version("c", 1)],
    ),
    "insert-and-delete-at-one-time": Case([[c("a", 1, ticks=5), d(2, ticks=5)]], []),
    "insert-delete-insert-at-one-time": Case(
        [[c("a", 1, ticks=5), d(2, ticks=5), c("b", 3, ticks=5)]], [version("b", 5)]
    ),
    "committed-before-the-snapshot-was-read": Case(
        [[r("a", 100, ticks=105), u("b", 110, ticks=103)]], [version("b", 105)], "IU"
    ),
    "streamed-below-the-snapshots-lsn": Case(
        [[r("a", 100, ticks=105), u("b", 90, ticks=103, sequence='[null,"90"]')]], [version("b", 105)], "IU"
    ),
    "incremental-snapshot": Case(
        [[u("a", 50), incremental_snapshot(row("b"), 55), u("c", 60)]],
        [version("a", 50, 55), version("b", 55, 60), version("c", 60)],
        "IUU",
    ),
    "second-snapshot": Case(
        [[r("a", 10), u("b", 20), r("c", 30)]],
        [version("a", 10, 20), version("b", 20, 30), version("c", 30)],
        counts=("resnapshots",),
        warnings=[r"warning: .*snapshot", "delete"],
    ),
    "failover": Case(
        [[BEFORE_FAILOVER, AFTER_FAILOVER]],
        [version("a", 1, 2), version("b", 2)],
        counts=("failovers",),
        warnings=[r"warning: .*(failover|position)"],
    ),
    "redelivery-from-before-a-failover": Case(
        [[BEFORE_FAILOVER, AFTER_FAILOVER], [BEFORE_FAILOVER]],
        [version("a", 1, 2), version("b", 2)],
        "IU",
        counts=("failovers",),
    ),
    "redelivery": Case([[u("a", 1), u("b", 2)] * 2], [version("a", 1, 2), version("b", 2)], "IU", counts=("repeated",)),
    "a-delete-is-remembered": Case([[c("a", 2), d(9)], [c("a", 1)]], [version("a", 1, 9)], "ID"),
    "an-older-delete": Case([[u("a", 101), d(97)]], [version("a", 101)], "I"),
    "delete-without-tombstone": Case([[c("a", 1), d(2)]], [version("a", 1, 2)], "ID"),
    "tombstone-without-delete": Case([[c("a", 1), tombstone({"id": 1}, 5)]], [version("a", 1, 5)], "ID"),
    "delete-and-tombstone": Case([[c("a", 1), d(2), tombstone({"id": 1}, 5)]], [version("a", 1, 2)], "ID"),
    "a-delete-carries-the-stored-row": Case([[c(7, 1), postgres("d", row(0), 2)]], [version(7, 1, 2)], "ID"),
    "absent-is-unchanged-in-goldengate": Case(
        [[goldengate("I", 1, after=row("a", n=1)), goldengate("U", 2, after={"id": 1, "n": 2})]],
        [version("a", 1, 2, n=1), version("a", 2, n=2)],
    ),
    "absent-is-null-in-maxwell": Case(
        [[maxwell("insert", row("a"), 1), maxwell("update", {"id": 1}, 2)]],
        [version("a", seconds(1), seconds(2)), version(None, seconds(2))],
    ),
    "absent-with-an-old-value-is-null-in-maxwell": Case(
        [[maxwell("insert", row("a"), 1), maxwell("update", {"id": 1}, 2, old={"v": "a"})]],
        [version("a", seconds(1), seconds(2)), version(None, seconds(2))],
    ),
    "absent-is-null-in-dms": Case(
        [[dms("insert", row("a"), 1), dms("update", {"id": 1}, 2)]], [version("a", 1, 2), version(None, 2)]
    ),
    "delta-insert-and-delete-in-one-version": Case(
        [[delta("insert", row("a"), 1), delta("insert", row("a"), 2), delta("delete", row("a"), 2)]], [version("a", 1)]
    ),
    "delta-delete-and-insert-in-one-version": Case(
        [[delta("insert", row("a"), 1), delta("delete", row("a"), 2), delta("insert", row("a"), 2)]], [version("a", 1)]
    ),
    "two-deletes": Case([[c("a", 1), d(2), d(3), c("a", 4)]], [version("a", 1, 2), version("a", 4)], "IDI"),
    "null-is-a-value": Case(
        [[c(None, 1), u("a", 2), u(None, 3)]], [version(None, 1, 2), version("a", 2, 3), version(None, 3)], "IUU"
    ),
    "a-redelivered-tombstone": Case([DELETE_AND_RETURN * 2], [version("b", 3)], "I"),
    "a-redelivered-snapshot": Case(
        [AROUND_A_SNAPSHOT * 2], [version("a", 50, 55), version("b", 55, 60), version("c", 60)], "IUU"
    ),
    "commits-200-microseconds-apart": Case(
        [[c("a", 1, ticks=1.1), u("b", 2, ticks=1.3)]], [version("a", 1.1, 1.3), version("b", 1.3)]
    ),
}

TRUNCATE = postgres("t", None, 20).to(0)
OLD_HALF, NEW_HALF = key_change(1, row(TOAST, 2), 5)[:2], key_change(1, row(TOAST, 2), 5)[2:]
MOVED_DOCUMENT = [version("X", 1, 5), version("X", 5, key=2)]

# Of three partitions, key 1 is in 0, keys 2 and 6 are in 1, and keys 4 and 1.0 are in 2.
ACROSS_SHARDS = {
    "key-change-in-one-update": Case(
        [[c("a", 1), u("a", 2, key=2, before=row("a"))]], [version("a", 1, 2), version("a", 2, key=2)], "ID"
    ),
    "key-change-in-three-records": Case(
        [[c("a", 1), *key_change(1, row("a", 2), 2)]], [version("a", 1, 2), version("a", 2, key=2)], "ID"
    ),
    "truncate-read-before-older-rows": Case(
        [[c("a", 5, key=4), TRUNCATE], [c("a", 10, key=2), c("b", 30, key=6)]],
        [version("a", 5, 20, key=4), version("a", 10, 20, key=2), version("b", 30, key=6)],
    ),
    "truncate-read-after-newer-rows": Case(
        [[c("a", 10, key=2), c("b", 30, key=6)], [TRUNCATE]], [version("a", 10, 20, key=2), version("b", 30, key=6)]
    ),
    "toast-follows-a-key-change": Case([[c("X", 1), *OLD_HALF, *NEW_HALF]], MOVED_DOCUMENT),
    "toast-follows-a-key-change-read-new-key-first": Case([NEW_HALF, [c("X", 1), *OLD_HALF]], MOVED_DOCUMENT),
    "dms-load-read-after-its-update": Case(
        [[dms("update", row("b"), 2, sequence=1).to(1)], [dms("load", row("a"), 1).to(2)]],
        [version("a", 1, 2), version("b", 2)],
        "I",
    ),
    "dms-load-read-after-an-update-without-a-position": Case(
        [[dms("update", row("b"), 2).to(1)], [dms("load", row("a"), 3).to(2)]], [version("b", 3)], "I"
    ),
    "one-key-in-two-spellings": Case(
        [[c("a", 1)], [u("b", 2, key=Decimal("1.0"))]], [version("a", 1, 2), version("b", 2)], "IU"
    ),
}


def run_case(job, case):
    """Runs the case into a table of each type at once."""
    for scd_type in (1, 2):
        job.source(f"src{scd_type}")
    job.define("".join(flow("KEYS (id)", scd_type, f"t{scd_type}", f"src{scd_type}") for scd_type in (1, 2)))
    for records in case.runs:
        job.add(records, "src1")
        job.add(records, "src2")
        result = job.run()
    result.assert_says(*case.warnings)

    job.check(case.versions, 2, table="t2")
    feed = job.check(model.current(case.versions), 1, table="t1")
    assert case.changes in (None, feed.changes(1))
    counts = job.status("t2")["counts"]
    assert all(counts[name] > 0 for name in case.counts), counts
    assert (counts["failovers"] > 0) == ("failovers" in case.counts)


@pytest.mark.parametrize("name", CASES | ACROSS_SHARDS)
def test_on_files(files, name):
    run_case(files, (CASES | ACROSS_SHARDS)[name])


@pytest.mark.parametrize("name", ACROSS_SHARDS)
def test_on_several_shards(group, name):
    run_case(group, ACROSS_SHARDS[name])


@pytest.mark.parametrize("filler", [None, 0])
def test_a_delete_has_no_true_sequence_and_counts_by_its_position(files, filler):
    files.define(flow("KEYS (id) SEQUENCE BY v"))
    files.add([c(5, 1), postgres("d", row(filler), 2)])
    files.run()
    assert files.check([]).changes(1) == "ID"


def test_a_delete_starts_a_new_life(files):
    files.define(flow("KEYS (id) SEQUENCE BY v"))
    files.add([c(1, 1), u(3, 2), postgres("d", row(0), 3), c(1, 4), u(2, 5)])
    files.run()
    files.check([row(2)])


def test_type_2_on_an_envelope_needs_a_sequence_that_is_a_timestamp(files):
    files.define(flow("KEYS (id) SEQUENCE BY v", 2))
    files.add([c(1, 1), d(2)])
    files.run(status=(1, 2)).assert_error("timestamp")
    assert not files.feed_files()


@pytest.mark.parametrize("batch_records", [1, 100])
def test_every_form_of_toast_placeholder_keeps_the_value(files, batch_records):
    values = {"body": "X", "doc": '{"a": 1}', "blob": "AAEC", "tags": ["x"], "counts": [1, 2], "refs": ["0-1"]}
    placeholders = {
        "body": TOAST,
        "doc": TOAST,
        "blob": base64.b64encode(TOAST.encode()).decode(),
        "tags": [TOAST],
        "counts": list(TOAST.encode()),
        "refs": ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"],
    }
    files.define(flow("", 2))
    files.add([postgres("c", row(1, **values), 1), postgres("u", row(2, **placeholders), 2)])
    files.run("--batch-records", batch_records)
    files.check([version(1, 1, 2, **values), version(2, 2, **values)], 2)


def test_a_placeholder_without_a_previous_value_is_null_and_warned_of(files):
    files.define(flow())
    files.add([u(TOAST, 1)])
    files.run().assert_says("warning: ", "REPLICA IDENTITY|snapshot")
    files.check([row(None)])
    assert files.status()["counts"]["orphans"] == 1


def test_a_canal_update_without_its_key_is_a_bad_record(files):
    files.define(flow())
    files.add([canal("INSERT", [row("a")], 1), canal("UPDATE", [{"v": "b"}], 2, [{"id": 1}])])
    files.run(status=1).assert_error(r"line 2\b", 'key column "id" is null or absent')
    files.check([row("a")])


def with_schema(record, fields):
    """The record as Connect's JSON converter writes it by default. `fields` are the schemas of the columns."""
    columns = [{"field": name, "optional": True} | schema for name, schema in fields.items()]
    image = {"type": "struct", "optional": True, "fields": columns}
    source = {"field": "source", "type": "struct", "fields": [{"field": "ts_ms", "type": "int64"}]}
    members = [image | {"field": "before"}, image | {"field": "after"}, source, {"field": "op", "type": "string"}]
    payload = {name: loads(record.value)[name] for name in ("before", "after", "source", "op")}
    payload["source"] = {"ts_ms": payload["source"]["ts_ms"]}
    return Record(record.key, encode({"schema": {"type": "struct", "fields": members}, "payload": payload}))


DECIMAL = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
MILLIS = {"type": "int64", "name": "io.debezium.time.Timestamp"}
MICROS = {"type": "int64", "name": "io.debezium.time.MicroTimestamp"}


@pytest.mark.parametrize(
    ("schema", "value", "text"),
    [
        ({"type": "string", "default": "none"}, None, "null"),
        (DECIMAL, "AxY=", "7.90"),
        (MICROS, 1690366967048491, '"2023-07-26T10:22:47.048491"'),
        (MILLIS, 1000000, '"1970-01-01T00:16:40.000000"'),
        (MICROS, 1000000, '"1970-01-01T00:00:01.000000"'),
    ],
    ids=["null-beside-a-default", "decimal", "microseconds", "a-million-milliseconds", "a-million-microseconds"],
)
def test_a_typed_value_is_exact(files, schema, value, text):
    files.define(flow("KEYS (id)"))
    files.add([with_schema(c(value, 1, key=9007199254740993), {"id": {"type": "int64"}, "v": schema})])
    files.run()
    assert files.local("dump", "t").stdout == f'{{"id":9007199254740993,"v":{text}}}\n'


def test_the_parts_of_a_key_do_not_run_together(files):
    rows = [{"a": "a", "b": "bc", "seq": 1}, {"a": "ab", "b": "c", "seq": 1}, {"a": "", "b": "abc", "seq": 1}]
    files.define(flow("KEYS (a, b) SEQUENCE BY seq"))
    files.add_rows(rows)
    files.run()
    files.check(rows, keys=("a", "b"))


def test_a_long_history_is_never_one_record_and_a_late_change_touches_only_its_neighbour(group):
    count = 5000
    group.source(partitions=1)
    group.define(flow(PLAIN, 2))
    group.add_rows({"id": 1, "v": seq, "op": "U", "seq": seq * 10} for seq in range(count))
    group.run()
    changelog = group.kafka.read(group.own_topic("changelog"))
    assert max(len(record.value or b"") for record in changelog) < 8192

    group.add_rows([{"id": 1, "v": "late", "op": "U", "seq": 25}])
    group.run()
    repair = group.feed(2).values[2 * count - 1 :]
    assert sorted((value["__change"], value["v"], value["__START_AT"], value["__END_AT"]) for value in repair) == [
        ("I", "late", 25, 30),
        ("U", 2, 20, 25),
    ]
    assert all(value["__late"] for value in repair)
    assert len(group.kafka.read(group.own_topic("changelog"))) - len(changelog) < 20
