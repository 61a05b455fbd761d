"""Clauses where they meet a format's own ways: metadata, unchanged columns, and keys that are not in the row."""

from dataclasses import replace

import pytest

from support.envelopes import delta, dms, flattened, goldengate, maxwell
from support.jobs import flow
from support.records import TOAST, Record, encode, plain, postgres, stamp, tombstone


def row(v, key=1, **more):
    return {"id": key, "v": v, **more}


def run(job, records, clauses="", scd_type=1, table="", **options):
    job.define(table + flow(clauses, scd_type))
    job.add(records)
    return job.run(**options)


def test_metadata_can_be_a_key(files):
    records = [postgres("c", row(name), lsn, table=name) for lsn, name in enumerate("abc", 1)]
    records.append(postgres("d", row(""), 4, table="b"))
    records.append(postgres("u", row("c", 2), 5, table="c", before=row("c")))
    run(files, records, "KEYS (_source.table, id)")
    assert files.dump() == [row("a", **{"_source.table": "a"}), row("c", 2, **{"_source.table": "c"})]


def test_a_mark_can_be_a_key(files):
    records = [flattened("c", row("a"), 1, __db="x"), flattened("c", row("b"), 2, __db="y")]
    run(files, [*records, flattened("d", row(""), 3, __db="x")], "KEYS (__db, id)")
    assert files.dump() == [row("b", __db="y")]


def test_a_kcat_line_keeps_its_place_in_kafka_through_a_dead_letter(files):
    table = "CREATE STREAMING TABLE t (v INT) TBLPROPERTIES ('on_error' = 'dead-letter');"
    records = [plain(row(1)).to(2), plain(row(2, 2)).to(1), plain(row("bad", 3)).to(2)]
    run(files, records, "KEYS (id) SEQUENCE BY _offset COLUMNS (id, v, _topic, _partition, _offset)", table=table)
    (letters,) = (files.state / "dead-letters").rglob("*.jsonl")
    letters.write_text(letters.read_text().replace("bad", "3"))
    files.command("dead-letters", "redrive", files.pipeline, "--execute")
    files.run()
    places = [(2, 0), (1, 0), (2, 1)]
    files.check(row(n, n, _topic="src", _partition=p, _offset=o) for n, (p, o) in enumerate(places, 1))


def test_sequence_by_position_is_log_order(files):
    records = [postgres("u", row("b"), 20), postgres("c", row("a"), 10), postgres("d", row(""), 30)]
    run(files, records, "SEQUENCE BY _position", 2)
    spans = [("a", 10, 20), ("b", 20, 30)]
    files.check([row(v, __START_AT=stamp(start), __END_AT=stamp(end)) for v, start, end in spans], 2)


def test_a_dms_load_precedes_every_change_sequence(files):
    records = [dms("update", row("c"), 2, 9), dms("load", row("a"), 3), dms("update", row("b"), 1, 5)]
    result = run(files, [*records, dms("load", row("a", 2), 3)], "KEYS (id) SEQUENCE BY AR_H_CHANGE_SEQ")
    files.check([row("c"), row("a", 2)])
    assert "no record has had" not in result.stderr


def test_a_mark_is_not_taken_for_a_misspelled_column(files):
    result = run(files, [dms("insert", row("a"), 1, 5)], "KEYS (id) COLUMNS (id, AR_H_CHANGE_SEQ, vv)")
    assert result.stderr.count("no record has had") == 1


def test_a_goldengate_update_can_have_its_key_in_the_old_image_alone(files):
    run(files, [goldengate("I", 1, after=row("a", n=1)), goldengate("U", 2, {"id": 1, "n": 1}, {"n": 2})])
    files.check([row("a", n=2)])


def test_maxwell_names_its_key_in_an_array_too(files):
    key = encode(["shop", "orders", [{"id": 1}, {"v": "a"}]])
    records = [maxwell("insert", row("a"), 1), maxwell("insert", row("b"), 2), maxwell("delete", row("a"), 3)]
    run(files, [replace(record, key=key) for record in records])
    files.check([row("b")], keys=["id", "v"])


SPARSE = [goldengate("I", 1, after=row("a", n=1)), goldengate("U", 2, after={"id": 1, "n": 2})]
TOASTED = [postgres("c", row("a", n=1), 1), postgres("u", row(TOAST, n=2), 2)]


@pytest.mark.parametrize(
    ("records", "clause"),
    [
        (SPARSE, "WHERE v = 'a'"),
        (SPARSE, "APPLY AS DELETE WHEN v IS NULL"),
        (SPARSE, "APPLY AS TRUNCATE WHEN n = 2 AND v IS NULL"),
        (TOASTED, "WHERE v = 'a'"),
        (TOASTED, "APPLY AS DELETE WHEN v != 'a'"),
    ],
)
def test_an_unchanged_column_never_drops_a_change_or_removes_a_row(files, records, clause):
    run(files, records, clause, status=1).assert_error(r"line 2\b", "condition_undecided", '"v"')
    files.check([row("a", n=1)])


@pytest.mark.parametrize(
    ("clause", "want"),
    [
        ("WHERE v = 'a' AND n = 1", [row("a", n=1)]),
        ("APPLY AS DELETE WHEN v = 'gone'", [row("a", n=2)]),
        ("APPLY AS DELETE WHEN v = 'gone' OR n = 2", []),
    ],
)
def test_other_columns_can_decide_a_condition(files, clause, want):
    run(files, SPARSE, clause)
    files.check(want)


UPDATE = [delta("insert", row("a"), 0), delta("update_preimage", row("a"), 1), delta("update_postimage", row(None), 1)]


@pytest.mark.parametrize("clause", ["IGNORE NULL UPDATES", "COLUMNS TO UPDATE changed"])
def test_a_preimage_may_not_remove_values_that_a_clause_keeps(files, clause):
    run(files, UPDATE, f"KEYS (id) {clause}", status=1).assert_error("preimage_loses_values", "WHERE")


def test_a_postimage_inherits_where_preimages_are_dropped(files):
    run(files, UPDATE, "KEYS (id) IGNORE NULL UPDATES WHERE _change_type != 'update_preimage'")
    files.check([row("a")])


@pytest.mark.parametrize(
    ("field", "sent", "kept"),
    [
        ({"type": "bytes", "name": "io.debezium.data.Bits", "parameters": {"length": "4"}}, "AQ== Ag== BQ==", "0101"),
        (
            {"type": "string", "name": "io.debezium.time.ZonedTime"},
            "01:00:00Z 02:00:00Z 10:00:00+01:00",
            "09:00:00.000000Z",
        ),
    ],
    ids=["bits", "zoned-time"],
)
def test_a_key_without_a_schema_finds_a_row_whose_schema_respells_it(files, field, sent, kept):
    image = {"type": "struct", "optional": True, "fields": [field | {"field": "id"}]}
    schema = encode({"type": "struct", "fields": [image | {"field": name} for name in ("before", "after")]})

    def typed(op, key, lsn):
        record = postgres(op, {"id": key}, lsn)
        return Record(record.key, b'{"schema":%s,"payload":%s}' % (schema, record.value))

    keys = sent.split()
    inserts = [typed("c", key, 1) for key in keys]
    run(files, [*inserts, typed("d", keys[0], 2), tombstone({"id": keys[1]}, 3)])
    files.check([{"id": kept}])


def test_a_type_2_feed_needs_its_start_in_the_key(files):
    versions = [row("b", __START_AT=5, __END_AT=None), row("a", __START_AT=1, __END_AT=5)]
    marks = [{"__change": "I", "__seq": n, "__stamp": 1, "__late": False} for n in (1, 2)]
    records = [plain(version | mark) for version, mark in zip(versions, marks, strict=True)]
    run(files, records, "KEYS (id)", status=1).assert_error("versions_share_key", "Add __START_AT")
    assert "KEYS (id, __START_AT)" in files.local("init", files.folder / "in" / "src").stdout
    files.define(flow("KEYS (id, __START_AT)"))
    files.run()
    assert files.dump() == versions[::-1]
