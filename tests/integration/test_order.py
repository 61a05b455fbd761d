"""Each producer's order: what its positions, servers, times and old images can be trusted for."""

from dataclasses import replace

import pytest

from support import model
from support.envelopes import canal, dms, flattened, maxwell, mongodb, seconds, sqlserver
from support.jobs import flow
from support.records import TOAST, encode, envelope, key_change, micros, plain, postgres, stamp, tombstone
from support.values import loads, without

HOUR = 3600


def row(v, key=1, **more):
    return {"id": key, "v": v, **more}


def version(v, start, end=None, key=1, **more):
    return row(v, key, **more) | {"__START_AT": stamp(seconds(start)), "__END_AT": stamp(seconds(end))}


def amend(record, **members):
    return replace(record, value=encode(loads(record.value) | members))


def binlog(op, old, new, second, pos, file=7, server=1, **source):
    place = {"connector": "mysql", "server_id": server, "file": f"binlog.{file:06}", "pos": pos, "row": 0}
    image = None if op == "t" else row(old if op == "d" else new)
    return envelope(op, image, old and row(old), ("id",), place | source, seconds(second))


def pg(op, values, second, lsn=None, **options):
    return postgres(op, values, lsn or second, ticks=seconds(second), **options)


def read_at(v, second, pos, file):
    """A row of a MySQL snapshot, which does not name its server."""
    return binlog("r", None, v, second, pos, file, 0, snapshot="true")


def flat_binlog(v, second, file, pos):
    return flattened("u", row(v), seconds(second), __file=f"binlog.{file:06}", __pos=pos)


def moved(old_key, values, second):
    return [
        amend(record, source=loads(pg("c", values, second).value)["source"]) if record.value else record
        for record in key_change(old_key, values, second)
    ]


def shifted(old, new_key, lsn):
    """A key change under REPLICA IDENTITY FULL, in the transaction of second 5."""
    delete = pg("d", old, 5, lsn, headers={"__debezium.newkey": {"id": new_key}})
    insert = pg("c", old | {"id": new_key}, 5, lsn, headers={"__debezium.oldkey": {"id": old["id"]}})
    return [delete, replace(delete, value=None), insert]


def chunk(v, commit, second):
    source = {"connector": "postgresql", "snapshot": "incremental", "sequence": f'["{commit}","{commit}"]', "lsn": None}
    return envelope("r", row(v), None, ("id",), source | {"schema": "public"}, seconds(second))


COMPRESSED = [binlog("c", None, "a", 1, 90, row=1), *(binlog("u", *pair, 1, 90) for pair in ("ab", "ba", "ac"))]
SHIFT = [pg("c", row("a"), 1), pg("c", row("b", 2), 2), *shifted(row("a"), 2, 21), *shifted(row("b", 2), 3, 22)]
LONG_STATEMENT = [
    maxwell("insert", row("a"), 1),
    maxwell("update", row("b"), 2400, old={"v": "a"}),
    maxwell("update", row("c"), 600, old={"v": "b"}),
    maxwell("update", row("d"), 3000, old={"v": "c"}),
]
FAILOVER = [binlog("u", "a", "b", 1, 400, 900, 11), binlog("u", "b", "c", 1, 100, 2, 12)]
CARRIED = [pg("c", row("old"), 1), *moved(1, row(TOAST, 2), 3), *moved(2, row(TOAST, 4), 4), pg("u", row("new"), 2)]

# The records, and the type 2 table that they give.
CASES = {
    "a-compressed-transaction": (COMPRESSED, [version("c", 1)]),
    "a-compressed-transaction-redelivered": (
        [*COMPRESSED, binlog("u", "c", "d", 2, 200)] * 2,
        [version("c", 1, 2), version("d", 2)],
    ),
    "sqlserver-insert-below-its-delete-redelivered-in-part": (
        [sqlserver("d", row("a"), 900, 14), sqlserver("c", row("b"), 900, 11), sqlserver("d", row("a"), 900, 14)],
        [version("b", 0)],
    ),
    "a-chunk-inside-a-transaction": (
        [
            pg("u", row("a"), 1, 40, sequence='["50","40"]'),
            chunk("b", 50, 2),
            pg("u", row("c"), 3, 45, sequence='["50","45"]'),
        ],
        [version("a", 1, 2), version("b", 2, 3), version("c", 3)],
    ),
    "a-chunk-read-after-the-commits-that-follow-it": (
        [pg("c", row("a"), 1), chunk("a", 2, 8), chunk("a", 3, 9), pg("u", row("b"), 4), pg("d", row("b"), 5)],
        [version("a", 1, 4), version("b", 4, 5)],
    ),
    "a-first-chunk-ahead-of-two-commits": (
        [chunk("a", 2, 9), pg("u", row("b"), 4), pg("u", row("c"), 5)],
        [version("a", 4 - 1e-6, 4), version("b", 4, 5), version("c", 5)],
    ),
    "a-snapshot-whose-clocks-are-both-ahead": (
        [pg("r", row("a"), 2 * HOUR, 1), pg("u", row("b"), 4), pg("u", row("c"), 5)],
        [version("a", 4 - 1e-6, 4), version("b", 4, 5), version("c", 5)],
    ),
    "a-statements-time-does-not-overrule-a-position": (
        [binlog("u", "b", "c", 10, 200), binlog("u", "a", "b", 40, 100)],
        [version("c", 40)],
    ),
    "a-log-that-was-reset": (
        [binlog("u", "a", "b", 1, 900, 1), binlog("u", "b", "c", 9, 100, 1)],
        [version("b", 1, 9), version("c", 9)],
    ),
    "a-failover-in-one-second": ([*FAILOVER, binlog("u", "c", "d", 1, 200, 2, 12)], [version("d", 1)]),
    "a-failover-redelivered": ([*FAILOVER, FAILOVER[0]], [version("c", 1)]),
    "a-higher-gtid-in-another-servers-log": (
        [binlog("u", "a", "b", 1, 400, 900, gtid="0-1-70"), binlog("u", "b", "c", 1, 100, 2, gtid="0-1-71")],
        [version("c", 1)],
    ),
    "gtids-redelivered-to-a-key-that-stored-none": (
        [
            binlog("u", *pair, second, pos, server=server, gtid=f"0-1-{second}")
            for server in (0, 1)
            for pair, second, pos in [("xa", 1, 100), ("ab", 2, 200), ("bc", 2, 300)]
        ]
        + [binlog("u", "c", "d", 3, 400, gtid="0-1-3")],
        [version("a", 1, 2), version("c", 2, 3), version("d", 3)],
    ),
    "two-primaries-in-one-log": (
        [binlog("u", *pair, 1, pos, server=pos % 2 + 1) for pos, pair in enumerate(("ab", "bc", "cd", "de"), 10)],
        [version("e", 1)],
    ),
    "the-old-server-arrives-late": (
        [binlog("u", "b", "c", HOUR, 100, 2, 12), binlog("u", "a", "b", 1, 400, 900, 11)],
        [version("b", 1, HOUR), version("c", HOUR)],
    ),
    "a-truncate-that-waited": ([binlog("c", None, "a", 900, 100), binlog("t", None, None, 1, 200)], []),
    "a-truncate-on-the-new-server": (
        [binlog("c", None, "a", 1, 400, 900, 11), binlog("t", None, None, 9, 100, 2, 12)],
        [version("a", 1, 9)],
    ),
    "a-truncate-that-waited-for-hours": ([binlog("c", None, "a", 3 * HOUR, 100), binlog("t", None, None, 1, 200)], []),
    "a-truncate-after-a-reset": (
        [binlog("c", None, "a", 1, 800, 900), binlog("t", None, None, 30, 100, 1)],
        [version("a", 1, 30)],
    ),
    "an-insert-after-a-truncate-and-a-reset": (
        [binlog("t", None, None, 1, 900, 900), binlog("c", None, "a", 30, 100, 1)],
        [version("a", 30)],
    ),
    "an-insert-after-a-truncate-and-a-postgresql-failover": (
        [pg("t", None, 1, 900), pg("c", row("a"), 30, 100)],
        [version("a", 30)],
    ),
    "a-snapshot-of-the-new-server-after-a-truncate": (
        [binlog("t", None, None, 1, 900, 900), read_at("a", 30, 100, 2)],
        [version("a", 30)],
    ),
    "a-failover-soon-after-a-snapshot": (
        [read_at("a", 1, 900, 3), binlog("u", None, "b", 600, 100, 3, 12)],
        [version("a", 1, 600), version("b", 600)],
    ),
    "a-flattened-failover-and-a-stale-change": (
        [flat_binlog("a", 1, 2, 900), flat_binlog("c", 600, 1, 200), flat_binlog("b", 500, 1, 100)],
        [version("a", 1, 500), version("b", 500, 600), version("c", 600)],
    ),
    "a-flattened-snapshot-row-without-its-operation": (
        [plain(row(v) | {"__source_ts_ms": micros(seconds(second)) // 1000}) for v, second in [("a", 900), ("b", 1)]],
        [version("b", 900)],
    ),
    "a-long-statement-redelivered": (
        LONG_STATEMENT * 2,
        [version("a", 1, 2400), version("c", 2400, 3000), version("d", 3000)],
    ),
    "a-late-canal-update": (
        [
            canal("INSERT", [row("a")], 1),
            canal("UPDATE", [row("c")], 9, [{"v": "b"}]),
            canal("UPDATE", [row("b")], 5, [{"v": "a"}]),
        ],
        [version("a", 1, 5), version("b", 5, 9), version("c", 9)],
    ),
    "a-flattened-mysql-statement-that-waited": (
        [flattened("u", row(v), seconds(second), __connector="mysql") for v, second in [("a", 900), ("b", 1)]],
        [version("b", 900)],
    ),
    "an-older-dms-commit": (
        [
            amend(record, metadata=loads(record.value)["metadata"] | {"commit-timestamp": stamp(seconds(second))})
            for record, second in [(dms("update", row("b"), seconds(10)), 9), (dms("update", row("a"), seconds(11)), 5)]
        ],
        [version("a", 5, 9), version("b", 9)],
    ),
    "a-dms-redelivery-that-is-sent-later": (
        [
            dms("update", row(v), seconds(second), sequence)
            for v, second, sequence in [("a", 1, 5), ("b", 2, 6), ("a", 9, 5)]
        ],
        [version("a", 1, 2), version("b", 2)],
    ),
    "a-canal-truncate-that-waited-for-hours": (
        [
            canal("INSERT", [row("a")], 3 * HOUR),
            amend(canal("TRUNCATE", None, 1), ts=micros(seconds(3 * HOUR + 1)) // 1000),
        ],
        [],
    ),
    "a-dms-reload": (
        [
            dms("load", row("a"), seconds(1)),
            dms("update", row("b"), seconds(2), 5),
            dms("load", row("c"), seconds(HOUR)),
        ],
        [version("a", 1, 2), version("b", 2, HOUR), version("c", HOUR)],
    ),
    "a-dms-reload-read-before-an-older-change": (
        [
            dms("load", row("c"), seconds(HOUR)),
            dms("update", row("b"), seconds(2), 5),
            dms("update", row("d"), seconds(2 * HOUR), 6),
        ],
        [version("b", 2, HOUR), version("c", HOUR, 2 * HOUR), version("d", 2 * HOUR)],
    ),
    "a-maxwell-bootstrap-after-a-gap": (
        [
            maxwell("insert", row("a"), 1, position="log.000001:4", commit=True),
            maxwell("bootstrap-insert", row("b"), 9),
        ],
        [version("a", 1, 9), version("b", 9)],
    ),
    "a-snapshot-whose-clock-lags": (
        [pg("u", row("a"), HOUR, 10), amend(pg("r", row("b"), 1, 20), ts_ms=micros(seconds(2 * HOUR)) // 1000)],
        [version("a", HOUR, 2 * HOUR), version("b", 2 * HOUR)],
    ),
    "keys-that-shift-redelivered": (
        [*SHIFT, pg("u", row("z", 2), 9, 30)] * 2,
        [
            version("a", 1, 5),
            *(version(*each, key=2) for each in [("b", 2, 5), ("a", 5, 9), ("z", 9)]),
            version("b", 5, key=3),
        ],
    ),
    "a-late-change-follows-two-key-changes": (
        CARRIED,
        [version("old", 1, 2), version("new", 2, 3), version("new", 3, 4, key=2), version("new", 4, key=4)],
    ),
}


def check(job, names):
    """Each case goes into a table of each type, all in one run."""
    statements = ""
    for number, name in enumerate(names):
        job.source(f"s{number}")
        job.add(CASES[name][0], f"s{number}")
        statements += "".join(flow("KEYS (id)", scd_type, f"t{number}_{scd_type}", f"s{number}") for scd_type in (1, 2))
    job.define(statements)
    job.run()
    for number, name in enumerate(names):
        job.check(CASES[name][1], 2, table=f"t{number}_2")
        job.check(model.current(CASES[name][1]), 1, table=f"t{number}_1")


@pytest.mark.parametrize("name", CASES)
def test_on_files(files, name):
    check(files, [name])


def test_in_a_group(group):
    check(group, ["keys-that-shift-redelivered", "a-late-change-follows-two-key-changes", "a-truncate-that-waited"])


def test_a_restart_keeps_the_evidence(files):
    files.define(flow("KEYS (id)"))
    for record in [*LONG_STATEMENT, LONG_STATEMENT[1]]:
        files.add([record])
        files.run()
    files.check([row("d")])


def test_a_reset_log_is_noticed_after_a_restart(files):
    files.define(flow("KEYS (id)"))
    for record in CASES["a-log-that-was-reset"][0]:
        files.add([record])
        files.run()
    files.check([row("c")])


def test_an_old_image_counts_under_a_where_on_the_source_table(files):
    files.define(flow("WHERE _source.table = 'orders'"))
    files.add(CASES["a-late-canal-update"][0])
    files.run()
    files.check([row("c")])


@pytest.mark.parametrize("scd_type", [1, 2])
@pytest.mark.parametrize("order", [(0, 1), (1, 0), (1, 0, 1, 0), (1, 0, 0, 1)], ids=str)
def test_keys_that_are_not_the_kafka_key_swap_in_any_order(files, scd_type, order):
    swap = [pg("u", row("b"), 5, 21, before=row("a")), pg("u", row("a", 2), 5, 22, before=row("b", 2))]
    files.define(flow("KEYS (v)", scd_type))
    files.add([pg("c", row("a"), 1), pg("c", row("b", 2), 2)])
    for index in order:
        files.add([swap[index]])
        files.run()
    history = [version("a", 1, 5), version("a", 5, key=2), version("b", 2, 5, key=2), version("b", 5)]
    files.check(history if scd_type == 2 else model.current(history), scd_type, keys=["v"])


@pytest.mark.parametrize("order", [(0, 2, 1), (0, 2, 1, 0, 2, 1), (1, 0, 2)], ids=str)
def test_a_swapped_row_changes_again_before_the_delete_of_the_swap(files, scd_type, order):
    changes = [
        pg("u", row("b"), 5, 21, before=row("a")),
        pg("u", row("a", 2), 5, 22, before=row("b", 2)),
        pg("u", row("b", n=1), 9, 30, before=row("b")),
    ]
    files.define(flow("KEYS (v)", scd_type))
    files.add([pg("c", row("a", n=None), 1), pg("c", row("b", 2, n=None), 2), *(changes[index] for index in order)])
    files.run()
    history = [version("a", 1, 5), version("a", 5, key=2), version("b", 2, 5, key=2), version("b", 5, 9)]
    history = [*({"n": None} | each for each in history), version("b", 9, n=1)]
    files.check(history if scd_type == 2 else model.current(history), scd_type, keys=["v"])


@pytest.mark.parametrize("restart", [False, True])
def test_a_reset_within_a_binlog_file_is_undecided_without_an_old_image(files, restart):
    files.define(flow("KEYS (id)"))
    files.add([binlog("u", None, "a", 5, 400), binlog("u", None, "b", 1, 900)] * 2)
    if restart:
        files.run()
    files.add([binlog("u", None, "c", 60, 100)])
    files.run(status=1).assert_error("order_undecided", "reset")
    files.command("dead-letters", "skip", files.pipeline, "--at", "00001.jsonl:1", "--execute")
    files.add([binlog("r", None, "c", 90, 300, 7, 0, snapshot="incremental")])
    files.run()
    files.check([row("c")])


def test_mongodb_commits_of_one_second_keep_their_order(files):
    def change(op, ordinal):
        record = mongodb(op, 1, {"v": ordinal}, seconds(1))
        return amend(record, source=loads(record.value)["source"] | {"ord": ordinal})

    files.define(flow())
    files.add([change("c", 1), change("u", 3), change("u", 2)])
    files.run()
    files.check([{"_id": 1, "v": 3}], keys=["_id"])


def test_an_older_mongodb_commit_stays_in_the_past(files):
    files.define(flow())
    files.add([mongodb("u", 1, {"v": "b"}, 9), mongodb("u", 1, {"v": "a"}, 5)])
    files.run()
    files.check([{"_id": 1, "v": "b"}], keys=["_id"])


@pytest.mark.parametrize("properties", ["", "CREATE STREAMING TABLE t TBLPROPERTIES ('deletes' = 'mark');"])
@pytest.mark.parametrize("clauses", ["", "SEQUENCE BY n"])
def test_a_late_change_follows_a_key_change_under_any_rule(files, properties, clauses):
    files.define(properties + flow(f"KEYS (id) {clauses}"))
    files.add([pg("c", row("old", n=1), 1), *moved(1, row(TOAST, 2, n=3), 3)])
    files.run()
    files.add([pg("u", row("new", n=2), 2)])
    files.run()
    assert [each["v"] for each in files.dump() if each["id"] == 2] == ["new"]


@pytest.mark.parametrize("order", [(3, 0, 1, 2), (0, 1, 3, 2), (2, 3, 0, 1)], ids=str)
def test_type_1_stops_only_where_a_key_change_has_lost_its_old_row(files, order):
    records = [*moved(1, row(TOAST, 2), 3), pg("c", row("again"), 5)]
    files.define(flow("KEYS (id)"))
    files.add([pg("c", row("large"), 1), *(records[index] for index in order)])
    if order[0] != 0:
        line = 2 + max(order.index(0), order.index(2))
        files.run(status=1).assert_error("old_row_gone", rf"line {line}\b", "incremental snapshot")
        files.command("dead-letters", "skip", files.pipeline, "--at", f"00000.jsonl:{line}", "--execute")
        files.add([pg("r", row(v, key), 9, snapshot="incremental") for v, key in [("again", 1), ("large", 2)]])
    files.run()
    files.check([row("again"), row("large", 2)])


def test_where_nothing_decides_the_change_is_a_bad_record(files):
    files.define(flow("KEYS (id)"))
    files.add([binlog("u", None, "b", 9, 400, 900, 11), binlog("u", None, "c", 5, 100, 2, 12)])
    files.run(status=1).assert_error("order_undecided", r"line 2\b", "incremental snapshot")
    files.check([row("b")])
    files.command("dead-letters", "skip", files.pipeline, "--at", "00000.jsonl:2", "--execute")
    files.add([binlog("r", None, "c", 20, 300, 2, 0, snapshot="incremental")])
    files.run()
    files.check([row("c")])


def sent_by(run, *changes, file=4):
    """Flattened MySQL rows from one run of a connector. A change is (op, v, second), or None for a bare tombstone."""
    records = []
    for change in changes:
        record = tombstone({"id": 1}, seconds(100 * run))
        if change:
            op, v, second = change
            place = {"__source_file": f"binlog.{file:06}", "__source_pos": second, "__source_row": 0}
            record = flattened(op, row(v), seconds(second), __source_connector="mysql", **place)
            record = replace(record, value=encode(without(loads(record.value), "__deleted")))
        records.append(replace(record, headers={"__debezium.context.runId": b"run %d" % run}))
    return records


A, B, C = ("c", "a", 1), ("c", "b", 2), ("u", "c", 3)

BARE_TOMBSTONES = {
    "a-redelivery-starts-with-one": ([*sent_by(1, A, None, B, C), *sent_by(2, None, B, C)], [row("c")]),
    "and-is-cut-short": ([*sent_by(1, A, None, B, C), *sent_by(2, None, B), *sent_by(3, C)], [row("c")]),
    "a-true-one-precedes-a-redelivery": ([*sent_by(1, B, C, None), *sent_by(2, B, C)], []),
    "a-true-one-follows-a-replicas-copies": ([*sent_by(1, B, C), *sent_by(2, B, C, None, file=1)], []),
    "a-true-one-follows-a-snapshot": ([*sent_by(1, B, C, ("r", "c", 4)), *sent_by(2, B, C, None)], []),
    "a-snapshot-outlasts-it": ([*sent_by(1, A, None, B, C, ("r", "d", 4)), *sent_by(2, None, B, C)], [row("d")]),
}


@pytest.mark.parametrize(("records", "want"), BARE_TOMBSTONES.values(), ids=BARE_TOMBSTONES)
def test_bare_tombstones_in_a_redelivery(files, scd_type, records, want):
    files.define(flow(scd_type=scd_type))
    for part in (records[:-2], records[-2:]):
        files.add(part)
        files.run()
    rows = files.dump()
    assert (model.current(rows) if scd_type == 2 else rows) == want


def test_a_key_change_whose_delete_is_a_bare_tombstone_cannot_leave_a_value_unchanged(files):
    first, delete, insert, again = sent_by(1, A, None, ("c", TOAST, 2), ("r", "a", 3))
    files.define(flow())
    files.add([first, delete, replace(insert, headers=insert.headers | {"__debezium.oldkey": b'{"id":2}'})])
    files.run(status=1).assert_error("key_change_loses_values", "rewrite")
    files.command("dead-letters", "skip", files.pipeline, "--at", files.folder / "in/src/00000.jsonl:3", "--execute")
    files.add([again])
    files.run()
    assert files.dump() == [row("a")]


def test_a_bootstrap_follows_the_changes_of_its_second_and_hides_no_failover(files):
    def update(old, new, second, file):
        return maxwell("update", row(new), second, old={"v": old}, position=f"binlog.{file:06}:{second}")

    files.define(flow())
    files.add([update("a", "b", 5, file=4), maxwell("bootstrap-insert", row("b", added=7), 5)])
    files.run()
    assert files.dump() == [row("b", added=7)]
    files.add([maxwell("bootstrap-insert", row("b"), 9), update("b", "c", 9, file=1)])
    files.run()
    assert files.dump()[0]["v"] == "c"


def test_an_old_servers_insert_stays_before_a_key_change_that_was_read_first(group):
    moved_away = maxwell("update", row("a", key=2), 30, old={"id": 1}, position="binlog.000001:30", server_id=2)
    inserted = maxwell("insert", row("a"), 10, position="binlog.000004:10", server_id=1)
    group.source(repartition="true")
    group.define(flow())
    for record in (moved_away.to(1), inserted.to(0)):
        group.add([record])
        group.run()
    assert group.dump() == [row("a", key=2)]


def test_a_new_servers_change_follows_a_snapshot_row_that_was_read_after_it(files):
    files.define(flow())
    chunk = binlog("r", None, "a", 30, 10, file=9, server=2, snapshot="incremental")
    files.add([binlog("c", None, "a", 1, 10), chunk, binlog("u", None, "b", 29, 20, file=9, server=2)])
    files.run()
    assert files.dump() == [row("b")]


def snapshot_row(second, file):
    return binlog("r", None, "a", second, 10, file=file, server=0, snapshot="true")


def with_gtid(op, old, new, number, file):
    """All are in one second."""
    return binlog(op, old, new, 1, 10 * number, file, gtid=f"0-1-{number}")


AROUND_A_PROMOTION = {
    "a-snapshot-follows-a-truncate": (
        [snapshot_row(30, file=1), binlog("t", None, None, 1, 10, file=4)],
        [row("a")],
    ),
    "a-replica-has-a-truncate-further-on": (
        [with_gtid("c", None, "a", 2, file=1), with_gtid("t", None, None, 1, file=4)],
        [row("a")],
    ),
    "a-replica-has-an-insert-further-back": (
        [with_gtid("t", None, None, 1, file=4), with_gtid("c", None, "a", 2, file=1)],
        [row("a")],
    ),
    "a-replica-sends-a-truncate-again": (
        [with_gtid("t", None, None, 1, file=1), snapshot_row(2, file=2), with_gtid("t", None, None, 1, file=4)],
        [row("a")],
    ),
    "a-replicas-copies-leave-a-snapshots-row": (
        [
            with_gtid("c", None, "b", 1, file=1),
            with_gtid("u", "b", "c", 2, file=1),
            binlog("r", None, "a", 5, 30, file=1, snapshot="incremental"),
            with_gtid("c", None, "b", 1, file=4),
            with_gtid("u", "b", "c", 2, file=4),
        ],
        [row("a")],
    ),
    "a-truncate-follows-a-snapshot": ([snapshot_row(1, file=4), binlog("t", None, None, 30, 10, file=1, server=2)], []),
    "an-old-insert-is-sent-again": (
        [binlog("c", None, "a", 1, 10), binlog("d", "a", None, 30, 10, file=1, server=2)] * 2,
        [],
    ),
    "a-streamed-insert-is-marked-as-a-snapshot": (
        [binlog("c", None, "a", 30, 10, file=1, server=2, snapshot="true"), binlog("d", "b", None, 1, 10)],
        [row("a")],
    ),
}


@pytest.mark.parametrize(("records", "want"), AROUND_A_PROMOTION.values(), ids=AROUND_A_PROMOTION)
@pytest.mark.parametrize("scd_type", [1, 2])
def test_within_a_minute_of_a_promotion(files, scd_type, records, want):
    files.define(flow(scd_type=scd_type))
    files.add(records)
    files.run()
    rows = files.dump()
    assert (model.current(rows) if scd_type == 2 else rows) == want


@pytest.mark.parametrize(("op", "new", "want"), [("d", None, []), ("u", "c", [row("c")])])
def test_an_old_servers_change_is_read_after_a_later_one_in_another_partition(group, op, new, want):
    group.define(flow("KEYS (id) WHERE v <> 'test'"))
    for record in binlog(op, "b", new, 30, 10, file=1, server=2).to(0), binlog("u", "a", "b", 1, 10).to(1):
        group.add([replace(record, key=None)])
        group.run()
    assert group.dump() == want


def test_a_first_row_that_a_snapshot_read_early_starts_at_its_insert(files):
    files.define(flow(scd_type=2))
    files.add([pg("r", row("a"), 9, lsn=1, snapshot="incremental"), pg("c", row("a"), 5)])
    files.run()
    assert files.dump() == [row("a", __START_AT=stamp(seconds(5)), __END_AT=None)]
