"""Values that a producer leaves out, fills in or spells its own way. The expected rows are model-labelled."""

import base64
import hashlib
import json
import uuid
from dataclasses import replace

import pytest

from support.envelopes import dms, flattened, maxwell, mongodb
from support.jobs import flow
from support.records import TOAST, encode, envelope, key_change, plain, postgres, stamp

FLOATS = [0.5] * 600


def run(job, records, clauses="", scd_type=1, declare="", **options):
    job.define((declare and f"CREATE STREAMING TABLE t ({declare});\n") + flow(clauses, scd_type))
    job.add(records)
    return job.run(**options)


def placeholder_forms(raw):
    text, coded = raw.decode(errors="replace"), base64.b64encode(raw).decode()
    name_uuid = str(uuid.UUID(bytes=hashlib.md5(raw).digest(), version=3))
    signed = [byte - 256 * (byte > 127) for byte in raw]
    hstore = json.dumps({text: text}, separators=(",", ":"), ensure_ascii=False)
    return [text, coded, raw.hex(), [text], [coded], signed, [name_uuid], {text: text}, hstore]


@pytest.mark.parametrize(("setting", "raw"), [("n/ä", "n/ä".encode()), ("hex:DEAD00", b"\xde\xad\x00")])
def test_a_custom_placeholder_is_unchanged_in_each_form(files, setting, raw):
    unchanged = {f"c{i}": form for i, form in enumerate([*placeholder_forms(raw), TOAST])}
    first = {"id": 1, "n": 1} | dict.fromkeys(unchanged, "large")
    files.source(unavailable_value_placeholder=setting)
    run(files, [postgres("c", first, 1), postgres("u", {"id": 1, "n": 2} | unchanged, 2)])
    files.check([first | {"n": 2}])


def test_a_custom_placeholder_crosses_a_key_change(job):
    job.source(unavailable_value_placeholder="?")
    run(job, [postgres("c", {"id": 1, "v": "large"}, 1), *key_change(1, {"id": 2, "v": "?"}, 2)])
    job.check([{"id": 2, "v": "large"}])


@pytest.mark.parametrize("setting", ["", "hex:", "hex:abc", "hex:xy"])
def test_a_placeholder_that_has_no_bytes_is_refused(files, setting):
    files.source(unavailable_value_placeholder=setting)
    run(files, [], status=2).assert_error("cannot be a placeholder")


@pytest.mark.parametrize("filler", [None, "", "the default"])
def test_filler_in_an_old_image_does_not_replace_a_placeholder(files, filler):
    update = postgres("u", {"id": 1, "v": TOAST, "n": 2}, 2, before={"id": 1, "v": filler, "n": 1})
    run(files, [postgres("c", {"id": 1, "v": "large", "n": 1}, 1), update])
    files.check([{"id": 1, "v": "large", "n": 2}])


def oracle(op, row, scn, before=None):
    return envelope(op, row, before, ("id",), {"connector": "oracle", "scn": str(scn), "commit_scn": str(scn)}, scn)


def test_oracle_columns_that_were_not_logged_are_unchanged(job):
    first = {"id": 1, "n": 1, "city": "Bern", "stock": 7, "note": "x"}
    unlogged = {"id": 1, "n": 1, "city": None, "stock": 0, "note": "x"}
    run(job, [oracle("c", first, 1)], scd_type=2)
    job.add([oracle("u", unlogged | {"n": 2, "note": None}, 2, unlogged)] * 2)
    job.add([oracle("u", unlogged | {"id": 2, "n": 2}, 3, unlogged | {"id": 2})])
    job.run()
    want = [
        first | {"__START_AT": stamp(1), "__END_AT": stamp(2)},
        first | {"n": 2, "note": None, "__START_AT": stamp(2), "__END_AT": None},
        unlogged | {"id": 2, "n": 2, "__START_AT": stamp(3), "__END_AT": None},
    ]
    job.check(want, 2)


def test_maxwell_without_nulls_still_sets_a_column_to_null(files):
    update = maxwell("update", {"id": 1, "n": 1}, 2, old={"v": "a"})
    run(files, [maxwell("insert", {"id": 1, "v": "a", "n": 1, "blob": "x"}, 1), update])
    files.check([{"id": 1, "n": 1, "blob": "x"}])


@pytest.mark.parametrize("large", [FLOATS, [7] * 600, ["AxY="] * 600, {"wkb": "A" * 2000, "srid": 4326}])
def test_a_null_that_may_be_an_unchanged_large_value_stops_until_the_row_is_sent_again(files, large):
    run(files, [postgres("c", {"id": 1, "n": 1, "a": large}, 1)])
    files.add([postgres("u", {"id": 1, "n": 2, "a": None}, 2)])
    files.run(status=1).assert_error("null_or_unchanged", "REPLICA IDENTITY FULL")
    files.command("dead-letters", "skip", files.pipeline, "--at", "00001.jsonl:1", "--execute")
    whole = {"id": 1, "n": 2, "a": large}
    files.add([postgres("u", whole, 3, before=whole)])
    files.run()
    files.check([whole])


def test_a_null_that_can_only_be_one_is_applied(job):
    arrays = {1: [0.5], 2: ["some text"] * 600, 3: [100000] * 600, 4: FLOATS}
    records = [postgres("c", {"id": key, "a": array}, key) for key, array in arrays.items()]
    records += [postgres("u", {"id": key, "a": None}, 10 + key) for key in (1, 2, 3)]
    records += [postgres("u", {"id": 4, "a": None}, 14, before={"id": 4, "a": FLOATS})]
    redelivered = [postgres("u", {"id": 5, "a": None}, 15), postgres("u", {"id": 5, "a": FLOATS}, 16)]
    run(job, records + redelivered * 2)
    job.check([*({"id": key} for key in arrays), {"id": 5, "a": FLOATS}])


def described(ticks, fields=None, **lists):
    return mongodb("u", 1, None, ticks, updateDescription={"updatedFields": fields and json.dumps(fields)} | lists)


def test_mongodb_changes_inside_a_field_are_applied(job):
    run(job, [mongodb("c", 1, {"a": {"b": 1, "0": 1, "gone": 1}, "list": [1, {"x": 1}, 3, 4], "n": 1}, 1)])
    job.add(
        [
            described(
                2, {"a.b": 2, "a.0": 2, "a.c.d": {"$numberLong": "5"}, "new.x": 1}, removedFields=["a.gone", "no.x"]
            ),
            described(3, {"list.1.x": 2, "list.3": 9}, truncatedArrays=[{"field": "list", "size": 2}]),
        ]
    )
    job.run()
    want = {"_id": 1, "a": {"b": 2, "0": 2, "c": {"d": 5}}, "list": [1, {"x": 2}, None, 9], "n": 1, "new": {"x": 1}}
    job.check([want], keys=["_id"])


def test_a_redelivered_change_inside_a_deleted_document_changes_nothing(files):
    run(files, [mongodb("c", 1, {"a": {"b": 1}}, 1), *[described(2, {"a.b": 2}), mongodb("d", 1, None, 3)] * 2])
    files.check([], keys=["_id"])


def test_mongodb_words_for_floats_are_quoted_outside_strings_only(files):
    run(files, [mongodb("c", 1, {"a": [float("-inf")], "s": 'x" NaN'}, 1)])
    files.check([{"_id": 1, "a": ["-Infinity"], "s": 'x" NaN'}], keys=["_id"])


def test_a_dms_old_value_of_a_null_is_no_column(files):
    run(files, [dms("insert", {"id": 1, "note": "x", "ssn": "1"}, 1)], "KEYS (id) COLUMNS * EXCEPT (ssn)")
    files.add([dms("update", {"id": 1, "BI_id": 1, "BI_note": "x", "BI_ssn": "1", "BI_own": 8}, 2)])
    files.run()
    files.check([{"id": 1, "BI_own": 8}])


def test_a_key_and_a_value_may_have_a_null_schema(job):
    def wrap(record):
        key, value = (part and b'{"schema":null,"payload":%s}' % part for part in (record.key, record.value))
        return replace(record, key=key, value=value)

    run(job, map(wrap, [*(postgres("c", {"id": key}, key) for key in range(1, 7)), postgres("d", {"id": 2}, 9)]))
    job.check([{"id": key} for key in (1, 3, 4, 5, 6)])


def cloud_event(record, encode_data):
    value = json.loads(record.value)
    attributes = {f"iodebezium{name.replace('_', '')}": v for name, v in value["source"].items()}
    event = {"id": "x", "specversion": "1.0", "source": f"/debezium/{value['source']['connector']}/shop"}
    event |= {name: str(v) if isinstance(v, int) else v for name, v in attributes.items()}
    data = encode_data({"before": value["before"], "after": value["after"]})
    return replace(record, value=encode(event | {"iodebeziumop": value["op"], "data": data}))


@pytest.mark.parametrize("encoding", ["connect", "avro"])
def test_cloudevents_have_types_positions_and_deletes(files, registry, encoding):
    def inline(data):
        fields = [{"field": "id", "type": "int32"}, {"field": "d", "type": "int32", "name": "io.debezium.time.Date"}]
        images = [{"field": name, "type": "struct", "fields": fields} for name in data]
        return {"schema": {"type": "struct", "fields": images}, "payload": data}

    def avro(data):
        fields = [{"name": "id", "type": "int"}, {"name": "d", "type": {"type": "int", "logicalType": "date"}}]
        row = {"type": "record", "name": "Row", "fields": fields}
        images = [{"name": "before", "type": ["null", row]}, {"name": "after", "type": ["null", "Row"]}]
        record = registry.record(None, data, None, {"type": "record", "name": "Data", "fields": images})
        return base64.b64encode(record.value).decode()

    changes = [("c", 1, 1), ("u", 1, 2), ("c", 2, 3), ("d", 2, 4), ("c", 1, 1)]
    files.define(flow())
    records = [postgres(op, {"id": key, "d": lsn}, lsn) for op, key, lsn in changes]
    files.add(cloud_event(record, inline if encoding == "connect" else avro) for record in records)
    files.run(*registry.flags)
    files.check([{"id": 1, "d": "1970-01-03"}])


def test_cloudevents_from_mongodb_are_documents(files):
    records = [mongodb("c", 1, {"n": 1}, 1), mongodb("c", 2, {"n": 2}, 2), mongodb("d", 1, None, 3)]
    run(files, [cloud_event(record, dict) for record in records])
    files.check([{"_id": 2, "n": 2}], keys=["_id"])


@pytest.mark.parametrize(("precision", "want"), [(3, "2026-03-01T10:00:00.000000"), (6, "1970-01-21T12:19:19.200000")])
def test_a_timestamp_of_doubtful_unit_is_read_once_its_precision_is_declared(files, precision, want):
    records = [postgres("c", {"id": 1, "at": 1772359200000}, 1)]
    run(files, records, declare="at TIMESTAMP", status=1).assert_error("value_ambiguous", r"TIMESTAMP\(3\)")
    run(files, [], declare=f"at TIMESTAMP({precision})")
    files.check([{"id": 1, "at": want}])


def sequenced(values):
    return [plain({"id": 1, "lsn": value, "n": 0}, ("id",)) for value in values]


@pytest.mark.parametrize("sequence", ["lsn", "STRUCT(n, lsn)"])
@pytest.mark.parametrize("first", ["00000999", "00001E05", "20000000"])
def test_hexadecimal_in_a_string_sequence_keeps_its_order(files, first, sequence):
    values = ["00001999", "0000199A", "000019A0", "00001E05", "00000999", "00002000", "A0000000", "20000000"]
    run(files, sequenced([first]), f"KEYS (id) SEQUENCE BY {sequence}", 2, "lsn STRING")
    files.add(sequenced(values))
    files.run()
    starts = [row["__START_AT"] for row in files.dump()]
    assert [start if sequence == "lsn" else start["lsn"] for start in starts] == sorted(values)
    assert [row["lsn"] for row in files.dump() if row["__END_AT"] is None] == ["A0000000"]


def test_a_text_sequence_is_found_by_its_digits(files):
    run(files, sequenced(["00000999", "00001E05", "00002000"]), "KEYS (id) SEQUENCE BY lsn", 2, "lsn STRING")
    assert [row["lsn"] for row in files.dump("--as-of", "00001999")] == ["00000999"]
    history = files.local("sql", "select valid_from, valid_to from lake_history.t order by valid_to").objects
    assert [list(row.values()) for row in history] == [["00000999", "00001E05"], ["00001E05", "00002000"]]


def test_decimal_text_in_a_string_sequence_still_orders_as_numbers(files):
    run(files, sequenced(["99999999", "100000000", "9"]), "KEYS (id) SEQUENCE BY lsn", 1, "lsn STRING")
    files.check([{"id": 1, "lsn": "100000000", "n": 0}])


def test_a_minimal_image_from_maxwell_need_have_no_old(files):
    run(files, [maxwell("insert", {"id": 1, "v": "a", "n": 1}, 1), maxwell("update", {"id": 1, "n": 2}, 2)])
    files.check([{"id": 1, "v": "a", "n": 2}])


def test_an_optional_column_is_null_only_in_a_full_image_that_lacks_it(files):
    files.define(flow("WHERE v IS NULL OR v = 'a'") + "ALTER TABLE t ALTER COLUMN v SET OPTIONAL;")
    files.add([maxwell("insert", {"id": key, "v": "a", "n": 1}, key) for key in (1, 2)])
    files.add([maxwell("update", {"id": 1, "n": 2}, 3, old={"n": 1}), maxwell("update", {"id": 2, "n": 2}, 4)])
    files.run()
    files.check([{"id": 1, "n": 2}, {"id": 2, "v": "a", "n": 2}])


def test_a_flattened_null_may_be_an_unchanged_large_value_too(files):
    def change(op, array, lsn):
        return flattened(op, {"id": 1, "n": lsn, "a": array}, lsn, __lsn=lsn)

    run(files, [change("c", FLOATS, 1), change("u", None, 2)], status=1).assert_error("null_or_unchanged")
    files.command("dead-letters", "skip", files.pipeline, "--at", "00000.jsonl:2", "--execute")
    run(files, [change("r", None, 3)])
    files.check([{"id": 1, "n": 3}])


@pytest.mark.parametrize("last", [described(4, {"a": 5}), mongodb("d", 1, None, 4)], ids=["replaced", "deleted"])
def test_redelivered_changes_inside_a_field_leave_the_history_alone(job, last):
    updates = [described(2, {"a.b": 2}), described(3, {"a.c": 3}), last]
    run(job, [mongodb("c", 1, {"a": {"b": 1}}, 1), *updates], scd_type=2)
    history = job.dump()
    assert [row["a"] for row in history[:3]] == [{"b": 1}, {"b": 2}, {"b": 2, "c": 3}]
    job.add(updates)
    job.run()
    assert job.dump() == history


def test_dms_has_old_values_only_where_the_key_has_one(files):
    rows = [{"id": 1, "score": 1, "BI_score": 7}, {"id": 2, "score": 2, "BI_score": 8}]
    run(files, [dms("insert", rows[0], 1), dms("insert", {"id": 2}, 2), dms("update", rows[1], 3)], "KEYS (id)")
    files.check(rows)


def test_a_flattened_row_keeps_its_own_id_name_and_version(files):
    rows = [{"id": 1, "__id": key, "__name": f"n{key}", "__version": key} for key in (1, 2)]
    run(files, [flattened("c", rows[0], 1), flattened("u", rows[1], 2)])
    files.check(rows[1:])


def test_a_null_in_a_key_change_may_be_an_unchanged_large_value(files):
    run(files, [postgres("c", {"id": 1, "a": FLOATS}, 1), postgres("c", {"id": 2, "a": [0.5]}, 2)])
    files.add([*key_change(2, {"id": 4, "a": None}, 3), key_change(1, {"id": 3, "a": None}, 4)[0]])
    files.add(key_change(1, {"id": 3, "a": None}, 4)[2:])
    files.run(status=1).assert_error("null_or_unchanged")
    files.command("dead-letters", "skip", files.pipeline, "--at", "00002.jsonl:1", "--execute")
    files.add([postgres("r", {"id": 3, "a": FLOATS}, 5, snapshot="incremental")])
    files.run()
    files.check([{"id": 3, "a": FLOATS}, {"id": 4}])


@pytest.mark.parametrize(("filler", "test"), [(None, "stock IS NULL"), (0, "stock = 0")])
def test_a_column_that_oracle_did_not_log_deletes_no_row(files, filler, test):
    def row(key, n, stock):
        return {"id": key, "n": n, "stock": stock}

    logged = [oracle("u", row(2, 1, filler), 3, row(2, 1, 7)), oracle("u", row(2, 2, filler), 4, row(2, 1, filler))]
    run(files, [oracle("c", row(1, 1, 7), 1), oracle("c", row(2, 1, 7), 2), *logged], f"APPLY AS DELETE WHEN {test}")
    files.add([oracle("u", row(1, 2, filler), 5, row(1, 1, filler))])
    files.run(status=1).assert_error("condition_undecided", "SUPPLEMENTAL")
    files.command("dead-letters", "skip", files.pipeline, "--at", "00001.jsonl:1", "--execute")
    files.add([oracle("r", row(1, 2, 7), 6)])
    files.run()
    files.check([row(1, 2, 7)])
