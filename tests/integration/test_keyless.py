"""Source tables without a primary key. The model is a multiset of rows."""

import os
import random
from dataclasses import replace

import pytest

from support import repairs
from support.envelopes import canal, flattened, maxwell
from support.jobs import flow
from support.records import TOAST, Record, encode, envelope, postgres, stamp
from support.values import assert_same_rows, loads, without

SEEDS = range(int(os.environ.get("PROPERTY_SEEDS", "2")))
KEY = ("__ROW_ID",)
X, Y, Z = {"a": "x", "b": 1}, {"a": "y", "b": None}, {"a": "z", "b": 3}


def change(op, row, lsn, **options):
    return replace(postgres(op, row, lsn, keys=(), **options), key=None)


def resent(record, later_ms=5000):
    value = loads(record.value)
    return replace(record, value=encode(value | {"ts_ms": value["ts_ms"] + later_ms}))


def check(job, want, scd_type=1):
    rows = job.dump()
    assert_same_rows(job.feed(scd_type, KEY).rows, rows)
    assert_same_rows((without(row, *KEY) for row in rows), want)


def random_work(generator):
    """Returns the records, and each row's life as [row, start, end]. There are few different rows."""
    records, lives = [], []

    def insert(lsn):
        lives.append([{"a": generator.choice("xyz"), "b": generator.choice([None, 1])}, lsn, None])
        return lives[-1][0]

    records += [change("r", insert(1), 1) for _ in range(8)]
    for lsn in range(2, 120):
        live = [life for life in lives if life[2] is None]
        op = generator.choice("ccud") if live else "c"
        old = None
        if op != "c":
            life = generator.choice(live)
            old, life[2] = life[0], lsn
        records.append(change("d", old, lsn) if op == "d" else change(op, insert(lsn), lsn, before=old))
    return records, lives


def rows_at(lives, moment):
    return [row for row, start, end in lives if start <= moment and (end is None or moment < end)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("scd_type", [1, 2])
def test_identical_rows_in_any_partitions_with_restarts_and_redelivery(job, seed, scd_type):
    generator = random.Random(seed)
    records, lives = random_work(generator)
    sent = records[:90] + [resent(record) for record in records[40:90]] + records[90:]
    sent = [record.to(generator.randrange(3)) for record in sent]
    job.define(flow(scd_type=scd_type))
    for part in (sent[:70], sent[70:]):
        job.add(sorted(part, key=lambda record: record.partition))
        job.run()
    rows = job.dump()
    assert_same_rows(job.feed(scd_type, KEY).rows, rows)
    versions = [[{"a": row["a"], "b": row["b"]}, row.get("__START_AT"), row.get("__END_AT")] for row in rows]
    assert_same_rows((row for row, _, end in versions if end is None), rows_at(lives, 1000))
    for lsn in range(1, 120) if scd_type == 2 else ():
        assert_same_rows(rows_at(versions, stamp(lsn)), rows_at(lives, lsn))


def test_a_topic_that_is_sent_twice_adds_nothing_even_after_a_replay(job):
    records = [change("r", X, 1), change("r", X, 1), change("c", X, 2), change("d", X, 3), Record(None, None)]
    job.define(flow())
    job.add(records)
    job.run()
    repairs.execute(job, "replay", "--from", "source")
    job.add(records)
    job.run()
    check(job, [X, X])
    assert repairs.attempt(job, "verify").objects == []


def test_a_snapshot_that_starts_again_doubles_nothing(files):
    files.define(flow())
    files.add([change("r", X, 1), change("r", Y, 1), *(change("r", row, 5) for row in (X, X, Y, Z))])
    files.run()
    check(files, [X, X, Y, Z])


@pytest.mark.parametrize("read", [1, 2])
def test_a_second_snapshot_does_not_bring_back_a_row_whose_delete_was_read_first(files, read):
    files.define(flow())
    files.add([change("r", X, 1), change("d", X, 9).to(1), *[change("r", X, 5)] * read])
    files.run()
    check(files, [X] * (read - 1))


def test_nor_does_a_snapshot_from_the_next_server(files):
    def logged(op, server, file, at):
        place = {"connector": "mysql", "server_id": server, "file": f"log.{file}", "pos": at, "row": 0}
        return replace(envelope(op, X, None, (), place, at), key=None)

    files.define(flow())
    files.add([logged("r", 0, 4, 1000), logged("d", 2, 1, 9000).to(1), logged("r", 0, 1, 5000)])
    files.run()
    check(files, [])


def test_identical_rows_of_one_copy_statement_all_count(files):
    first = change("c", X, 1)
    batch = [first, resent(first, 1), resent(first, 2)]
    files.define(flow())
    files.add(batch + batch + [resent(record) for record in batch])
    files.run()
    check(files, [X, X, X])


def test_a_delete_of_a_row_that_was_never_sent_spares_a_later_one(files):
    files.define(flow())
    files.add([change("d", X, 1), change("c", X, 2)])
    files.run()
    check(files, [X])


def test_a_truncate_ends_rows_that_no_delete_can_then_mean(files):
    files.define(flow())
    files.add([change("c", X, 1), change("t", None, 2), change("d", X, 4), change("c", X, 3).to(1), change("c", Y, 5)])
    files.run()
    check(files, [Y])


def test_a_delete_that_is_read_after_a_later_truncate_ends_its_version(files):
    files.define(flow(scd_type=2))
    files.add([change("c", X, 1), change("c", X, 2), change("t", None, 5), change("d", X, 3).to(1), change("c", X, 6)])
    files.run()
    spans = [(1, 5), (2, 3), (6, None)]
    check(files, [X | {"__START_AT": stamp(start), "__END_AT": stamp(end)} for start, end in spans], 2)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("deleting_gtid", [1, 2])
def test_a_delete_finds_an_insert_that_was_read_from_a_replicas_binlog(files, deleting_gtid, step):
    def logged(op, gtid, file):
        place = {"connector": "mariadb", "server_id": 1, "gtid": f"0-1-{gtid}", "file": f"log.{file}", "pos": 9}
        return replace(envelope(op, X, None, (), place | {"row": 0}, 0), key=None)

    files.define(flow())
    for record in [logged("c", 1, file=4), logged("d", deleting_gtid, file=1)][::step]:
        files.add([record])
        files.run()
    check(files, [])


def test_an_added_column_has_its_default_in_old_images(files):
    files.define(flow())
    files.add([change("c", X, 1), change("c", Y, 2)])
    files.run()
    files.add(
        [
            change("c", X | {"c": 1}, 3),
            change("c", X | {"c": 2}, 4),
            change("d", X | {"c": 5}, 5),
            change("d", X | {"c": 1}, 6),
            change("u", Y | {"c": 6}, 7, before=Y | {"c": 5}),
        ]
    )
    files.run()
    check(files, [X | {"c": 2}, Y | {"c": 6}])


def test_clauses_apply_to_old_images_too(files):
    shown, hidden = X | {"secret": 1}, X | {"secret": 2}
    files.define(flow("WHERE secret = 1 COLUMNS (a, b)"))
    files.add([change("c", shown, 1), change("c", hidden, 2), change("d", hidden, 3), change("c", shown, 4)])
    files.add([change("u", hidden, 5, before=shown), change("u", shown | {"a": TOAST, "b": 2}, 6, before=shown)])
    files.run()
    check(files, [X | {"b": 2}])


def keyless_maxwell(kind, row, second, **members):
    key = {"database": "shop", "table": "orders", "_uuid": f"u{second}"}
    return replace(maxwell(kind, row | {"id": 0}, second, data=row, **members), key=encode(key))


def keyless_canal(*arguments):
    record = canal(*arguments)
    return replace(record, value=encode(loads(record.value) | {"pkNames": None}))


@pytest.mark.parametrize(
    "records",
    [
        [
            *(keyless_maxwell("insert", {"v": "x", "n": 1}, 1, xoffset=offset) for offset in range(3)),
            keyless_maxwell("update", {"v": "x", "n": 2}, 2, old={"n": 1}),
            keyless_maxwell("delete", {"v": "x", "n": 1}, 3),
        ],
        [
            keyless_canal("INSERT", [{"v": "x", "n": 1}] * 3, 1),
            keyless_canal("UPDATE", [{"v": "x", "n": 2}], 2, [{"n": 1}]),
            keyless_canal("DELETE", [{"v": "x", "n": 1}], 3),
        ],
    ],
    ids=["maxwell", "canal"],
)
def test_old_values_that_list_only_what_changed(files, records):
    files.define(flow())
    files.add(records + records)
    files.run()
    check(files, [{"v": "x", "n": 1}, {"v": "x", "n": 2}])


def test_a_second_bootstrap_doubles_nothing(files):
    files.define(flow())
    for second, rows in ((1, [X, Y]), (9, [X, X, Y])):
        steps = [("start", {}), *(("insert", row) for row in rows), ("complete", {})]
        files.add(keyless_maxwell(f"bootstrap-{step}", row, second) for step, row in steps)
        files.run()
    check(files, [X, X, Y])


def keyless_flattened(op, ticks):
    return replace(flattened(op, X | {"id": 1}, ticks), key=None)


@pytest.mark.parametrize(
    ("inserts", "last"),
    [
        ([change("c", X, 1), change("c", X, 2)], change("u", Y, 3)),
        ([change("c", X, 1), change("c", X, 2)], change("d", None, 3)),
        ([change("c", X, 1), change("c", X, 2)], change("d", {"a": "", "b": 0}, 3)),
        ([change("c", X, 1), change("c", X, 2)], change("r", X, 3, snapshot="incremental")),
        ([keyless_flattened("c", 1)] * 2, keyless_flattened("u", 3)),
        ([keyless_flattened("c", 1)] * 2, Record(None, None)),
    ],
    ids=["update", "delete", "filler", "incremental", "flattened", "tombstone"],
)
def test_without_old_images_it_is_append_only(files, inserts, last):
    files.define(flow())
    files.add([*inserts, last])
    files.run(status=1).assert_error("old_image_missing")
    assert [row["a"] for row in files.dump()] == ["x", "x"]


def test_unique_columns_can_then_be_named(job):
    job.define(flow())
    job.add([change("c", X, 1), change("c", Y, 2), change("u", X | {"b": 2}, 3)])
    job.run(status=1).assert_error("old_image_missing", "name them in KEYS")
    job.define(flow("KEYS (a)"))
    repairs.execute(job, "replay", "--table", "t", "--from", "source")
    job.run()
    assert_same_rows(job.dump(), [X | {"b": 2}, Y])


@pytest.mark.parametrize(
    ("last", "code", "rows"),
    [
        (change("u", Z, 3), "old_image_missing", [Y, Z]),
        (change("d", {"a": "x"}, 3), "key_changed", [{"a": "y"}]),
        (change("d", X | {"b": "1"}, 3), "key_changed", [Y]),
    ],
    ids=["no-old-image", "dropped-column", "retyped-column"],
)
def test_a_new_snapshot_mends_a_stop(job, last, code, rows):
    job.define(flow())
    job.add([change("c", X, 1), change("c", Y, 2)])
    job.run()
    job.add([last])
    job.run(status=1).assert_error(code, "new snapshot")
    repairs.begin_again(job, [change("r", row, 1000) for row in rows], flow(), 500)
    assert_same_rows((without(row, *KEY) for row in job.dump()), rows)


def test_a_table_that_gains_a_key_stops_until_it_is_replayed(job):
    job.define(flow())
    job.add([change("c", X, 1), change("c", Y, 2), change("u", Z, 3, before=Y)])
    job.run()
    job.add([postgres("u", X | {"b": 2}, 4, keys=("a",))])
    job.run(status=1).assert_error("key_changed", r"KEYS \(a\)")
    job.define(flow("KEYS (a)"))
    repairs.execute(job, "replay", "--table", "t", "--from", "source")
    job.run()
    assert_same_rows(job.dump(), [X | {"b": 2}, Z])


def test_a_table_that_loses_its_key_stops_until_a_new_snapshot(job):
    job.define(flow())
    job.add([postgres("c", X, 1, keys=("a",))])
    job.run()
    job.add([change("c", X, 2)])
    job.run(status=1).assert_error("key_changed", "new snapshot")
    repairs.begin_again(job, [change("r", X, 1000)] * 2, flow(), 500)
    assert_same_rows((without(row, *KEY) for row in job.dump()), [X, X])


def test_many_identical_rows_with_threads_and_a_typed_feed(files):
    declaration = "CREATE STREAMING TABLE t (a STRING, b INT) TBLPROPERTIES ('surrogate_key' = 'n');\n"
    files.define(declaration + flow() + "CREATE FEED f FROM t WITH (path = 'out', encoding = 'connect-json');")
    files.add(change("c" if lsn <= 3000 else "d", X, lsn) for lsn in range(1, 5999))
    files.run("--threads", 2)
    assert [without(row, *KEY, "n") for row in files.dump()] == [X, X]


def test_it_cannot_be_rolled_back_to_a_stamp(files):
    files.define(flow(scd_type=2))
    files.add([change("c", X, 1), change("d", X, 3)])
    files.run()
    repairs.attempt(files, "rollback", "--to", stamp(2), status=2).assert_error("repair_refused", "checkpoint")


def test_a_pattern_takes_tables_with_and_without_keys(group):
    for source in ("keyed", "keyless"):
        group.kafka.create(group.topic(source), 3)
    group.add([postgres("c", {"id": 1}, 1)], "keyed")
    group.add([change("d", X, 3).to(0), change("c", X, 1).to(1), change("c", X, 2).to(2)], "keyless")
    group.define(
        f"CREATE SOURCE every WITH (topic_pattern = '{group.topic('(.*)')}');\n"
        "CREATE FLOW f AS AUTO CDC INTO * FROM STREAM(every);\n"
    )
    group.run()
    assert group.dump(table="keyed") == [{"id": 1}]
    assert [without(row, *KEY) for row in group.dump(table="keyless")] == [X]


def binlog(op, row, file, pos, index=0, server=1, ticks=900, **more):
    source = {"connector": "mysql", "server_id": server, "file": f"binlog.{file:06}", "pos": pos, "row": index}
    return replace(envelope(op, row, None, (), source | more, ticks), key=None)


def test_a_delete_finds_its_row_in_a_compressed_transaction(job):
    job.define(flow())
    job.add([binlog("c", Z, 7, 90), binlog("c", X, 7, 90, 1), binlog("d", X, 7, 90)])
    job.run()
    check(job, [Z])


def test_a_delete_finds_its_row_from_before_a_failover(files):
    files.define(flow())
    files.add([binlog("c", Z, 900, 10), binlog("c", X, 900, 90), binlog("d", X, 2, 4, server=2)])
    files.run()
    check(files, [Z])


def test_what_a_promoted_replica_sends_again_doubles_nothing(files):
    def inserts(file):
        return [binlog("c", X, file, number, gtid=f"0-1-{number}") for number in (1, 2)]

    files.define(flow())
    files.add([*inserts(file=4), *map(resent, inserts(file=1))])
    files.run()
    check(files, [X, X])


def test_nor_does_its_snapshot(files):
    files.define(flow())
    files.add([binlog("c", X, 4, 10), binlog("r", X, 1, 10, server=0, ticks=9000, snapshot="true")])
    files.run()
    check(files, [X])
