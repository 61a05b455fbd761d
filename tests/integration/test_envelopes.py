"""The formats beside Debezium's relational envelope, from their messages to a table; and chained pipelines."""

import random
import shutil
from dataclasses import replace
from decimal import Decimal

import pytest

from support import model
from support.envelopes import canal, delta, dms, flattened, goldengate, maxwell, mongodb, seconds
from support.jobs import PLAIN, flow
from support.records import TOAST, Record, encode, micros, postgres, stamp, tombstone
from support.values import assert_same_rows, dumps, without


def row(v, key=1, **more):
    return {"id": key, "v": v, **more}


def version(values, start, end=None):
    return values | {"__START_AT": stamp(start), "__END_AT": stamp(end)}


def run(job, records, clauses="", scd_type=1, **options):
    job.define(flow(clauses, scd_type))
    job.add(records)
    return job.run(**options)


OID = "65a1f0c2e4b0a1b2c3d4e5f6"


@pytest.mark.parametrize(("job", "clauses"), [("files", "KEYS (_id)"), ("files", ""), ("group", "")], indirect=["job"])
def test_mongodb_documents_are_rows_under_their_id(job, clauses):
    big = {"$numberLong": "9007199254740993"}
    described = {"updatedFields": dumps({"n": {"$numberDecimal": "1.50"}}), "removedFields": ["id"]}
    keys = [{"$oid": OID}, 7, "7", big]
    records = [
        Record(encode({"serverName": "shop"}), encode({"ts_ms": 1})),
        *(mongodb("c", key, {"id": 7, "n": 1, "at": {"$date": 1500}}, 1) for key in keys),
        mongodb("u", keys[0], None, 2, updateDescription=described),
        mongodb("d", 7, None, 3),
        tombstone({"id": "7"}, 3),
        tombstone({"id": dumps(big)}, 4),
    ]
    run(job, records, clauses)
    at = "1970-01-01T00:00:01.500000Z"
    job.check([{"_id": OID, "n": Decimal("1.5"), "at": at}, {"_id": "7", "id": 7, "n": 1, "at": at}], keys=["_id"])


def test_a_mongodb_delete_is_not_applied_to_a_field_that_is_called_id(files):
    records = [mongodb("c", 1, {"id": 2}, 1), mongodb("c", 2, {"id": 1}, 2), mongodb("d", 1, None, 3)]
    run(files, records, "KEYS (id)", status=1).assert_error(r"line 3\b", "null_key")
    files.check([{"_id": 1, "id": 2}, {"_id": 2, "id": 1}])


def test_a_mongodb_update_inside_an_unknown_document_names_the_setting(files):
    update = mongodb("u", 1, None, 2, updateDescription={"updatedFields": '{"a.b": 2}'})
    result = run(files, [mongodb("c", 2, {"a": {"b": 1}}, 1), update], status=1)
    result.assert_error("nested field", "change_streams_update_full")


def test_flattened_marks_are_not_stored_and_placeholders_are_unchanged(files):
    records = [flattened("c", row("X", n=1), 1, __lsn=9), flattened("u", row(TOAST, n=2), 2, __lsn=4)]
    run(files, [*records, flattened("d", row(""), 3)], scd_type=2)
    files.check([version(row("X", n=1), 1, 2), version(row("X", n=2), 2, 3)], 2)


def test_clauses_name_flattened_marks_and_a_delete_has_their_sequence(files):
    clauses = "KEYS (id) APPLY AS DELETE WHEN __op = 'd' SEQUENCE BY __lsn COLUMNS (id, v, __table)"
    changes = [("c", "a", 10), ("d", "", 30), None, ("u", "b", 20)]
    records = [
        flattened(change[0], row(change[1]), 1, __lsn=change[2], __table="o") if change else tombstone({"id": 1}, 2)
        for change in changes
    ]
    run(files, records, clauses, 2)
    want = [("a", 10, 20), ("b", 20, 30)]
    files.check([row(v, __table="o", __START_AT=start, __END_AT=end) for v, start, end in want], 2)


def test_flattened_marks_in_headers(files):
    def record(op, values, ticks):
        headers = {"__op": op.encode(), "__source_ts_us": b"%d" % micros(ticks)}
        return Record(encode({"id": 1}), encode(values), headers)

    run(files, [record("c", row("a"), 1.001), record("d", row(""), 2)], scd_type=2)
    files.check([version(row("a"), 1.001, 2)], 2)


def test_flattened_rows_without_marks_need_a_sequence(files):
    files.source(format="debezium")
    records = [Record(encode({"id": 1}), encode(values)) for values in (row("X", n=1), row(TOAST, n=2))]
    run(files, records, status=1).assert_error("SEQUENCE BY _timestamp")
    files.define(flow("SEQUENCE BY _timestamp"))
    files.run()
    files.check([row("X", n=2)])


def test_maxwell(job):
    def at(pos, **place):
        return {"position": f"master.000006:{pos}"} | place

    records = [
        maxwell("bootstrap-start", {"id": None}, 1, data={}),
        maxwell("update", row("c"), 2, **at(90, commit=True)),
        maxwell("update", row("b"), 2, **at(90, xoffset=5)),
        maxwell("bootstrap-insert", row("a"), 1),
        maxwell("update", row("c", 2), 3, old={"id": 1}, **at(100, commit=True)),
        maxwell("insert", row("x", 3), 4, **at(200, commit=True)),
        maxwell("delete", row("x", 3), 5, **at(300, commit=True)),
        tombstone({"database": "shop", "table": "orders", "pk.id": 3}, seconds(5)),
    ]
    run(job, [record.to(0) for record in records], scd_type=2)
    want = [(row("a"), 1, 2), (row("c"), 2, 3), (row("c", 2), 3, None), (row("x", 3), 4, 5)]
    job.check([version(values, seconds(start), seconds(end)) for values, start, end in want], 2)
    assert job.status()["counts"]["passed"] == 2


def test_a_maxwell_table_without_a_key_is_not_keyed_by_its_name(files):
    keyless = replace(maxwell("insert", row("a"), 1), key=encode({"database": "shop", "table": "o", "_uuid": "7"}))
    files.define(flow())
    files.add([keyless])
    files.run()
    (stored,) = files.dump()
    assert stored == row("a") | {"__ROW_ID": stored["__ROW_ID"]}


def test_canal(job):
    records = [
        canal("CREATE", None, 1),
        canal("INSERT", [row("gone", key) for key in range(1, 7)], 1),
        canal("TRUNCATE", None, 2),
        canal("INSERT", [row("a", key, n=key) for key in range(1, 5)], 2),
        canal("UPDATE", [row("b", 1, n=None), row("a", 9, n=2)], 3, [{"v": "a", "n": 1}, {"id": 2}]),
        canal("DELETE", [row("a", 3, n=3)], 4),
    ]
    run(job, records, "COLUMNS (id, v, n, _source.table)")
    job.check([values | {"_source.table": "orders"} for values in (row("b"), row("a", 4, n=4), row("a", 9, n=2))])


def test_a_truncate_without_a_position_is_placed_by_time_across_partitions(group):
    group.define(flow())
    group.add([canal("INSERT", [row("new", 2)], 3).to(1), canal("INSERT", [row("old", 3)], 1).to(2)])
    group.run()
    group.add([canal("TRUNCATE", None, 2).to(0)])
    group.run()
    group.add([canal("INSERT", [row("old", 4)], 1).to(2)])
    group.run()
    group.check([row("new", 2)])


def test_a_canal_message_of_many_rows_is_taken_whole_or_not_at_all(files):
    rows = [row("a", key) for key in range(20_000)]
    records = [canal("INSERT", rows, 1), canal("UPDATE", [row("b", 0), row("b", "one")], 2)]
    run(files, records, "WHERE _source.table = 'orders'", status=1).assert_error(r"line 2\b", "mysqlType")
    assert files.dump() == rows


def test_goldengate(job):
    records = [
        goldengate("I", 1, after=row("gone", 7)),
        goldengate("T", 2),
        goldengate("U", 5, {"id": 1}, {"id": 1, "n": 2, "v": None, "v_isMissing": True}),
        goldengate("I", 3, after=row("a", n=1)),
        goldengate("U", 6, {"id": 1}, {"id": 2}),
        goldengate("D", 8, {"id": 2}),
    ]
    run(job, records, scd_type=2)
    want = [(row("gone", 7), 1, 2), (row("a", n=1), 3, 5), (row("a", n=2), 5, 6), (row("a", 2, n=2), 6, 8)]
    job.check([version(*each) for each in want], 2)


def test_dms(files):
    records = [
        dms("create-table", None, 1),
        dms("load", row("a"), 1),
        dms("update", row("c"), 3, sequence=11),
        dms("update", row("b"), 2, sequence=9),
        dms("update", row("c", 2, BI_id=1, BI_v="c"), 4, sequence=12),
        dms("delete", {"id": 2}, 5, sequence=13),
    ]
    run(files, records, "KEYS (id)", 2)
    want = [(row("a"), 1, 2), (row("b"), 2, 3), (row("c"), 3, 4), (row("c", 2), 4, 5)]
    files.check([version(*each) for each in want], 2)


DELTA_CHANGES = [
    ("insert", row("a"), 0),
    ("update_preimage", row("a"), 1),
    ("update_postimage", row("b"), 1),
    ("update_preimage", row("b"), 2),
    ("update_postimage", row("b", 2), 2),
    ("delete", row("b", 2), 3),
    ("insert", row("c"), 3),
]
DELTA_VERSIONS = [(row("a"), 0, 1), (row("b"), 1, 2), (row("b", 2), 2, 3), (row("c"), 3, None)]
DATABRICKS = """KEYS (id) APPLY AS DELETE WHEN _change_type = 'delete' SEQUENCE BY _commit_version
    COLUMNS * EXCEPT (_change_type, _commit_version, _commit_timestamp)"""


@pytest.mark.parametrize(
    ("clauses", "timed", "stamp_of"),
    [("KEYS (id)", True, stamp), ("KEYS (id)", False, lambda number: number), (DATABRICKS, True, lambda n: n)],
    ids=["by-time", "without-times", "databricks"],
)
def test_delta_rows_in_any_order(files, scd_type, clauses, timed, stamp_of):
    records = [delta(*change, timed) for change in DELTA_CHANGES * 2]
    random.Random(scd_type).shuffle(records)
    run(files, records, clauses, scd_type)
    versions = [v | {"__START_AT": stamp_of(start), "__END_AT": stamp_of(end)} for v, start, end in DELTA_VERSIONS]
    files.check(versions if scd_type == 2 else model.current(versions), scd_type)


def test_without_its_preimage_a_delta_update_is_one_record_of_the_feed(files):
    clauses = "KEYS (id) WHERE _change_type != 'update_preimage' COLUMNS (id, v, _commit_version)"
    run(files, [delta(*change) for change in DELTA_CHANGES[:3]], clauses)
    assert files.check([row("b", _commit_version=1)]).changes(1) == "IU"


def plain_changes(spell):
    """Changes of a few keys, out of order, so that the feed corrects itself and its stamps fall."""
    chance = random.Random(5)
    numbers = chance.sample(range(10, 99), 60)
    return [row(chance.choice("abc"), chance.randrange(6), op=chance.choice("UUUD"), seq=spell(n)) for n in numbers]


STAMPS = {
    "number": (PLAIN, lambda n: n),
    "instant": (PLAIN, stamp),
    "text": (PLAIN, lambda n: f"v{n}"),
    "struct": (PLAIN.replace("BY seq", "BY STRUCT(seq.day, seq.n)"), lambda n: {"day": f"d{n // 10}", "n": n % 10}),
}


def chain(files, statements, tables):
    """Runs `statements` on the feeds of the pipeline so far. Each arrives shuffled, and then again."""
    for table in tables:
        lines = [line for path in files.feed_files(table) for line in path.read_text().splitlines(keepends=True)]
        files.source(f"{table}_feed")
        files.add_text("".join(random.Random(1).sample(lines, len(lines)) + lines), f"{table}_feed")
    shutil.rmtree(files.state)
    files.define(statements)
    files.run()


@pytest.mark.parametrize("kind", STAMPS)
def test_a_chained_pipeline_reproduces_the_tables(files, kind):
    clauses, spell = STAMPS[kind]
    files.define(flow(clauses, 1, "now") + flow(clauses, 2, "past"))
    files.add_rows(plain_changes(spell))
    files.run()
    now, past = files.dump(table="now"), files.dump(table="past")
    assert len(past) > len(now) > 0

    copies = flow("KEYS (id)", 1, "a", "now_feed") + flow("KEYS (id)", 2, "b", "now_feed")
    chain(files, copies + flow("KEYS (id, __START_AT)", 1, "c", "past_feed"), ["now", "past"])
    files.check(now, table="a")
    assert_same_rows(model.current(files.dump(table="b")), now)
    assert_same_rows(files.dump(table="c"), past)
    assert all(status["counts"]["failovers"] == 0 for status in files.statuses().values())


def test_a_feed_whose_deletes_have_another_kind_of_stamp_chains_too(files):
    files.define(flow("SEQUENCE BY v"))
    files.add([postgres("c", row(3), 1), postgres("d", row(0), 2), postgres("c", row(1), 3)])
    files.run()
    chain(files, flow("KEYS (id)", 1, "a", "t_feed") + flow("KEYS (id) SEQUENCE BY __seq", 2, "b", "t_feed"), ["t"])
    files.check([row(1)], table="a")
    files.check([row(3, __START_AT=1, __END_AT=2), row(1, __START_AT=3, __END_AT=None)], 2, table="b")


def test_a_feed_topic_chains_without_any_clause(group):
    group.define(flow(PLAIN, 2))
    group.add_rows(plain_changes(stamp))
    group.run()
    group.source("relayed")
    group.add(group.kafka.read(group.own_topic("feed")), "relayed")
    group.define(flow(PLAIN, 2) + flow("", 1, "copy", "relayed"))
    group.run()
    assert_same_rows(group.dump(table="copy"), group.dump())


def test_ordinary_rows_with_an_envelopes_names_stay_rows(files):
    rows = [{"id": 1, "seq": 1, "op": "u", "type": "insert", "table": "t", "ts": 1, "data": {"id": 2}, "after": 3}]
    files.define(flow("KEYS (id) SEQUENCE BY seq COLUMNS * EXCEPT (seq)"))
    files.add_rows(rows)
    files.run()
    files.check([without(rows[0], "seq")])


def test_a_message_of_another_format_is_a_bad_record(files):
    result = run(files, [maxwell("insert", row("a"), 1), goldengate("D", 2, {"id": 1})], status=1)
    result.assert_error(r"line 2\b", "not a Maxwell message")
    files.check([row("a")])
