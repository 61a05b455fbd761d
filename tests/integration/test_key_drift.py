"""A table's key that no longer stands for one row of the source: the stop, and each way on that it prints."""

from dataclasses import replace

import pytest

from support import repairs
from support.envelopes import canal, goldengate, maxwell
from support.jobs import flow
from support.records import TOAST, Record, encode, key_change, mysql, postgres, stamp, tombstone
from support.values import assert_same_rows, loads

WIDE = ("id", "tenant")


def row(number, tenant="a", v=0):
    return {"id": number, "tenant": tenant, "v": v}


def replay(job, statements):
    job.define(statements)
    repairs.execute(job, "replay", "--table", "t", "--from", "source")
    job.run()


@pytest.mark.parametrize("keys", ["", "KEYS (id)"])
def test_a_key_that_gains_a_column_stops_until_it_is_replayed(job, keys):
    job.define(flow(keys))
    job.add(postgres("c", row(number), number + 1) for number in range(12))
    job.add([postgres("d", row(0, ""), 20), tombstone({"id": 0}, 21)] * 2)
    job.run()
    job.add(postgres("c", row(number, "b"), number + 30, keys=WIDE) for number in range(12))
    job.run(status=1).assert_error("key_changed", r"KEYS \(id, tenant\)", "replay")

    job.source(repartition="true")
    job.define(flow(keys))
    job.run(status=1).assert_error("key_changed")
    assert_same_rows(job.dump(), [row(number) for number in range(1, 12)])

    replay(job, flow("KEYS (id, tenant)"))
    job.add([postgres("u", row(1, v=1), 50, keys=WIDE), postgres("d", row(2, "b"), 51, keys=WIDE)])
    job.run()
    want = [row(1, v=1), *(row(number) for number in range(2, 12)), *(row(n, "b") for n in range(12) if n != 2)]
    assert_same_rows(job.dump(), want)


def test_a_key_change_from_before_the_key_gained_a_column_keeps_its_unchanged_values(job):
    delete, *rest = key_change(1, row(2, v=TOAST), 2)
    job.define(flow("KEYS (id, tenant)"))
    job.add([postgres("c", row(1, v="large"), 1), replace(postgres("d", row(1), 2), headers=delete.headers), *rest])
    job.run()
    assert_same_rows(job.dump(), [row(2, v="large")])


@pytest.mark.parametrize(
    ("keys", "before", "after"),
    [("", WIDE, ("id",)), ("KEYS (id, tenant)", WIDE, ("id",)), ("", ("id",), ("v",))],
    ids=["loses", "loses-named", "swaps"],
)
def test_any_other_change_of_the_key_stops_until_a_new_snapshot(job, keys, before, after):
    def change(op, image, lsn, key):
        return postgres(op, image, lsn, keys=key)

    job.source(partitions=1)
    job.define(flow(keys))
    job.add([change("c", row(1), 1, before), change("c", row(2, v=2), 2, before)])
    job.run()
    job.add([change("u", row(1, "b", 1), 3, after)])
    job.run(status=1).assert_error("key_changed", "new snapshot", "rollback")

    want = [row(1, "b", 1), row(2, v=2)]
    repairs.begin_again(job, [change("r", each, 1000, after) for each in want], flow(keys and "KEYS (id)"), 500)
    assert_same_rows(({name: each[name] for name in want[0]} for each in job.dump()), want)


def test_a_key_that_is_still_unique_goes_on_when_the_source_says_so(job):
    job.define(flow())
    job.add(postgres("c", row(number), number + 1) for number in range(6))
    job.run()
    job.add(postgres("u", row(number, v=1), number + 10, keys=WIDE) for number in range(6))
    job.run(status=1).assert_error("key_changed", "check_keys = 'false'")
    job.source(check_keys="false")
    job.define(flow())
    job.run()
    job.check([row(number, v=1) for number in range(6)])


def naming(record, member, names):
    return replace(record, value=encode(loads(record.value) | {member: names}))


def maxwell_keyed(image, second, names):
    key = {"database": "shop", "table": "orders"} | {f"pk.{name}": image[name] for name in names}
    return replace(maxwell("insert", image, second), key=encode(key))


def wrapped_key(image, lsn, names):
    fields = [{"field": name, "type": "int32" if name == "id" else "string"} for name in names]
    key = {"schema": {"type": "struct", "fields": fields}, "payload": {name: image[name] for name in names}}
    return replace(postgres("c", image, lsn), key=encode(key))


PRODUCERS = {
    "maxwell": maxwell_keyed,
    "canal": lambda image, second, names: naming(canal("INSERT", [image], second), "pkNames", names),
    "goldengate": lambda image, pos, names: naming(goldengate("I", pos, after=image), "primary_keys", names),
    "inline-schema": wrapped_key,
}


@pytest.mark.parametrize("producer", PRODUCERS)
def test_every_producer_shows_that_its_key_gained_a_column(files, producer):
    insert = PRODUCERS[producer]
    files.define(flow())
    files.add([insert(row(1), 1, ["id"]), insert(row(2), 2, ["id"]), insert(row(1, "b"), 3, list(WIDE))])
    files.run(status=1).assert_error("key_changed", r"KEYS \(id, tenant\)")
    replay(files, flow("KEYS (id, tenant)"))
    assert sorted((each["id"], each["tenant"]) for each in files.dump()) == [(1, "a"), (1, "b"), (2, "a")]


def test_an_avro_key_that_gains_a_column_stops(group, registry):
    def insert(image, lsn, names):
        fields = [{"name": name, "type": "int" if name == "id" else "string"} for name in names]
        schema = {"type": "record", "name": "Key", "fields": fields}
        framed = registry.record({name: image[name] for name in names}, None, schema, schema)
        return replace(postgres("c", image, lsn), key=framed.key)

    group.define(flow())
    group.add(insert(row(number), number + 1, ["id"]) for number in range(6))
    group.run(*registry.flags)
    group.add([insert(row(1, "b"), 10, WIDE)])
    group.run(*registry.flags, status=1).assert_error("key_changed", r"KEYS \(id, tenant\)")


def test_a_key_that_changes_its_kind_stops_until_it_is_declared(job):
    job.define(flow())
    job.add(postgres("c", row(number), number + 1) for number in range(6))
    job.run()
    job.add([postgres("u", row("1", v=1), 10), postgres("d", row("2"), 11), tombstone({"id": "2"}, 12)])
    job.run(status=1).assert_error("mixed_key", "BIGINT", "replay")
    replay(job, "CREATE STREAMING TABLE t (id BIGINT);\n" + flow())
    job.check([row(0), row(1, v=1), row(3), row(4), row(5)])


def test_flows_must_agree_on_the_kind_of_a_key_unless_it_is_a_variant(job):
    flows = flow("KEYS (id) SEQUENCE BY v") + flow("KEYS (id) SEQUENCE BY v", source="other")
    job.source("other")
    job.define(flows)
    job.add_rows([row(7)])
    job.run()
    job.add_rows([row("7", v=1)], "other")
    job.run(status=1).assert_error("mixed_key", "VARIANT")
    replay(job, "CREATE STREAMING TABLE t (id VARIANT);\n" + flows)
    assert_same_rows(job.dump(), [row(7), row("7", v=1)])


def test_filler_in_the_kafka_key_stops_until_the_table_has_the_primary_key(job):
    job.define(flow())
    job.add([postgres("c", row(1), 1, keys=("tenant",)), postgres("c", row(2, "b"), 2, keys=("tenant",))])
    job.run()
    job.add([postgres("d", row(1, ""), 3, keys=("tenant",)), tombstone({"tenant": ""}, 4)])
    job.run(status=1).assert_error("filler_in_key", "primary key in KEYS")
    replay(job, flow("KEYS (id)"))
    assert_same_rows(job.dump(), [row(2, "b")])


def test_a_key_that_really_is_zero_is_deleted(files):
    files.define(flow(scd_type=2))
    files.add([postgres("c", row(0), 1), postgres("d", row(0), 2), postgres("d", row(0), 2)])
    files.run()
    files.check([row(0) | {"__START_AT": stamp(1), "__END_AT": stamp(2)}], 2)


def test_mysql_has_no_filler(files):
    files.define(flow())
    files.add([mysql("c", row(1), 1, 1, ticks=1), mysql("d", row(0), 1, 2, ticks=2)])
    files.run()
    files.check([row(1)])


@pytest.mark.parametrize(
    "change",
    [postgres("u", row(1, "b"), 5), postgres("d", row(1, "its default"), 5), postgres("r", row(1, "b"), 5)],
    ids=["update", "delete", "snapshot"],
)
def test_keys_that_drift_from_the_kafka_key_stop_until_they_are_the_primary_key(job, change):
    job.define(flow("KEYS (tenant)"))
    job.add([postgres("c", row(1), 1), postgres("u", row(1, v=1), 2)])
    job.run()
    repairs.execute(job, "replay", "--from", "source")
    job.add([change])
    job.run(status=1).assert_error("keys_drifted", "primary key in KEYS")
    replay(job, flow("KEYS (id)"))
    assert_same_rows(job.dump(), [row(1, "b")] if loads(change.value)["op"] != "d" else [])


def test_drifting_keys_can_stay_once_the_source_sends_whole_old_rows(job):
    job.define(flow("KEYS (tenant)"))
    job.add([postgres("c", row(1), 1), postgres("u", row(1, "b"), 2)])
    job.run(status=1).assert_error("keys_drifted", "REPLICA IDENTITY FULL", "new snapshot")
    records = [postgres("r", row(1, "b"), 1000), postgres("u", row(1, "c"), 1001, before=row(1, "b"))]
    repairs.begin_again(job, records, flow("KEYS (tenant)"), 500)
    assert job.dump() == [row(1, "c")]


@pytest.mark.parametrize(
    ("change", "code", "want"),
    [("u", "keys_drifted", [row(1), row(0)]), ("d", "filler_in_key", [row(1)])],
)
def test_a_table_that_only_lacks_an_earlier_row_goes_on_when_the_source_says_so(job, change, code, want):
    job.define(flow("KEYS (id)"))
    keys = ("tenant",) if change == "u" else ("id",)
    job.add([postgres("c", row(1), 1, keys=keys), postgres(change, row(0), 2, keys=keys)])
    job.run(status=1).assert_error(code, "check_keys = 'false'")
    job.source(check_keys="false")
    job.define(flow("KEYS (id)"))
    job.run()
    job.check(want)


def test_a_record_from_before_the_key_gained_a_column_may_be_read_second(job):
    job.define(flow())
    job.add([postgres("c", row(1, "b"), 2, keys=WIDE)])
    job.run()
    job.add([postgres("c", row(1), 1)])
    job.run(status=1).assert_error("key_changed", r"KEYS \(id, tenant\) if this record is from before")
    replay(job, flow("KEYS (id, tenant)"))
    assert_same_rows(job.dump(), [row(1), row(1, "b")])


def test_keys_outside_the_kafka_key_follow_whole_old_images_through_a_redelivery(job):
    records = [
        postgres("c", row(1), 1),
        postgres("u", row(1, v=1), 2, before=row(1)),
        postgres("u", row(1, "b"), 3, before=row(1, v=1)),
        postgres("u", row(1, "b", 2), 4, before=row(1, "b")),
    ]
    job.define(flow("KEYS (tenant)"))
    job.add(records + records[1:])
    job.run()
    job.check([row(1, "b", 2)], keys=("tenant",))


def test_a_kafka_key_that_many_rows_share_is_no_identity(files):
    files.define(flow("KEYS (id)"))
    changes = [("c", row(1)), ("c", row(2)), ("u", row(1, v=1)), ("d", row(2))]
    files.add(postgres(op, image, lsn, keys=("tenant",)) for lsn, (op, image) in enumerate(changes, 1))
    files.run()
    files.check([row(1, v=1)])


def test_a_snapshot_that_starts_again_may_have_rows_that_share_a_kafka_key(files):
    files.define(flow("KEYS (id)"))
    files.add(postgres("r", row(number), lsn, keys=("tenant",)) for number, lsn in [(1, 1), (1, 5), (2, 5)])
    files.run()
    files.check([row(1), row(2)])


def test_a_kafka_key_that_is_not_made_of_columns_is_no_identity(files):
    files.define(flow("KEYS (id) SEQUENCE BY v"))
    files.add([Record(encode({"id": 1}), encode(row(1))), Record(encode({"trace": 9}), encode(row(1, v=1)))])
    files.run()
    files.check([row(1, v=1)])
