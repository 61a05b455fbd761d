"""A producer's second full snapshot, and the live keys that it lacks. The expected rows are model-labelled."""

import re
from dataclasses import replace

import pytest

from support import repairs
from support.envelopes import flattened, maxwell, mongodb, seconds
from support.jobs import flow
from support.records import Record, encode, envelope, micros, postgres, stamp
from support.values import assert_same_rows, loads

CLOSE = "CREATE STREAMING TABLE t TBLPROPERTIES ('missing_keys' = 'close');\n"


def rows(*ids):
    return [{"id": key} for key in ids]


def marks(count, first="first", last="last"):
    return [*([first] + ["true"] * count)[: count - 1], last]


def snapshot(ids, lsn, first="first", last="last", **source):
    return [
        postgres("r", row, lsn, snapshot=mark, **source)
        for row, mark in zip(rows(*ids), marks(len(ids), first, last), strict=True)
    ]


def mysql_snapshot(ids, at, file=1):
    """Each row has its own time."""
    place = {"connector": "mysql", "server_id": 0, "file": f"mysql-bin.{file:06}", "pos": at, "row": 0}
    return [
        envelope("r", {"id": key}, None, ("id",), place | {"snapshot": mark}, at + index)
        for index, (key, mark) in enumerate(zip(ids, marks(len(ids)), strict=True))
    ]


def bootstrap(ids, second):
    def bound(kind, second):
        table = {"database": "shop", "table": "orders"}
        return Record(encode(table), encode(table | {"type": kind, "ts": micros(seconds(second)) // 10**6, "data": {}}))

    inserts = [maxwell("bootstrap-insert", row, second + index) for index, row in enumerate(rows(*ids))]
    return [bound("bootstrap-start", second), *inserts, bound("bootstrap-complete", second + len(ids))]


def flat_snapshot(ids, at):
    pairs = zip(rows(*ids), marks(len(ids)), strict=True)
    return [flattened("r", row, at + row["id"], __source_snapshot=mark) for row, mark in pairs]


def mongo_snapshot(ids, at, last="last", step=0):
    def marked(record, mark):
        value = loads(record.value)
        value["source"]["snapshot"] = mark
        return replace(record, value=encode(value))

    pairs = zip(ids, marks(len(ids), "true", last), strict=True)
    return [marked(mongodb("r", key, {"n": 1}, at + step * key), mark) for key, mark in pairs]


def mongo_updates(ids, at):
    return [mongodb("u", key, {"n": at}, at + key) for key in ids]


def mysql_insert(key, at, file):
    place = {"connector": "mysql", "server_id": 1, "file": f"mysql-bin.{file:06}", "pos": at, "row": 0}
    return envelope("c", {"id": key}, None, ("id",), place, at)


def follow_hint(job, result, choice):
    commands = set(re.findall(rf"`tideline (missing-keys {choice} .+?)`", result.stderr))
    assert len(commands) == 1, result.stderr
    job.command(*commands.pop().split())


@pytest.mark.parametrize(("choice", "left"), [("close", [1, 3, 5, 6, 7]), ("keep", range(1, 8))])
def test_missing_keys_stop_the_table_until_a_command_decides(job, choice, left):
    job.define(flow())
    job.add(snapshot(range(1, 7), 100))
    job.run()
    job.add([*snapshot([1, 3, 5, 6], 500), postgres("c", {"id": 7}, 600)])
    job.run(status=1).assert_error("snapshot_lacks_keys")
    stopped = job.run(status=1)
    assert_same_rows(job.dump(), rows(*range(1, 8)))
    follow_hint(job, stopped, choice)
    job.run()
    job.check(rows(*left))

    assert repairs.counts(repairs.preview(job, "replay", "--from", "source")) == (0, 0, 0)
    job.add(snapshot([1, 3, 5, 6], 500))
    job.run()
    job.check(rows(*left))


def test_a_running_table_stops_and_goes_on(job):
    job.define(flow())
    job.add([*snapshot(range(1, 7), 100), *snapshot(range(1, 6), 500)])
    job.start()
    (command,) = set(re.findall(r"tideline (missing-keys close .+?)`", str(job.await_stopped())))
    job.command(*command.split())
    job.add([postgres("c", row, 600 + row["id"]) for row in rows(7, 8, 9)])
    job.await_rows(rows(1, 2, 3, 4, 5, 7, 8, 9))


def test_a_choice_must_name_the_snapshot_that_stopped_the_table(files):
    files.define(flow())
    files.add(snapshot([1, 2], 100))
    files.run()
    files.command("missing-keys", "close", "t", "0badf00d", "--execute", status=2).assert_error("snapshot_unknown")


def test_closing_ends_only_the_missing_versions_when_the_snapshot_began(job):
    job.define(CLOSE + flow(scd_type=2))
    job.add([*mysql_snapshot([1, 2, 3, 4], 100), *mysql_snapshot([1, 3, 4], 500)])
    job.run()
    spans = {1: (100, None), 2: (101, 500), 3: (102, None), 4: (103, None)}
    job.check([{"id": key, "__START_AT": stamp(a), "__END_AT": stamp(b)} for key, (a, b) in spans.items()], 2)


ALL = range(1, 9)
SOME = [1, 2, 4, 5, 7, 8]
FIRST = snapshot(ALL, 100)

# The records, and the keys that are left once the missing ones are closed.
CASES = {
    "none-missing": ([*FIRST, *snapshot(ALL, 500)], ALL),
    "deleted-by-the-stream": ([*FIRST, postgres("d", {"id": 8}, 200), *snapshot(range(1, 8), 500)], range(1, 8)),
    "first-snapshot-after-a-stream": (
        [*(postgres("c", row, row["id"]) for row in rows(*ALL)), *snapshot([1], 500)],
        [1],
    ),
    "one-of-several-tables": (
        [*FIRST, *snapshot(SOME, 500, "first_in_data_collection", "last_in_data_collection")],
        SOME,
    ),
    "another-source-table": ([*snapshot([20, 21], 90, table="archive"), *FIRST, *snapshot(SOME, 500)], [*SOME, 20, 21]),
    "no-first-mark": ([*FIRST, *snapshot(ALL, 300)[:-1], *snapshot(SOME, 500, "true")], SOME),
    "abandoned": ([*FIRST, *snapshot(SOME, 500)[:-1]], ALL),
    "abandoned-then-whole": ([*FIRST[:-1], *snapshot(SOME, 500)], SOME),
    "abandoned-then-one-row": ([*FIRST[:-1], *snapshot([5], 500)], [5]),
    "redelivered": ([*FIRST, postgres("c", {"id": 9}, 200), *FIRST], range(1, 10)),
    "first-redelivered-after-second": ([*FIRST, *snapshot(SOME, 500), *FIRST], SOME),
    "open-transaction": (
        [*FIRST, *snapshot(ALL, 500), postgres("c", {"id": 9}, 450, ticks=510, sequence='[null,"450"]')],
        range(1, 10),
    ),
    "three": ([*FIRST, *snapshot(SOME, 500), *snapshot([1, 2, 3], 900)], [1, 2, 3]),
    "restored-database": ([*FIRST, *snapshot(SOME, 50, ticks=900_000)], SOME),
    "incremental": ([*FIRST, postgres("r", {"id": 1}, 500, snapshot="incremental")], ALL),
    "mysql": ([*mysql_snapshot(ALL, 100), *mysql_snapshot(SOME, 500)], SOME),
    "flattened": ([*flat_snapshot(ALL, 100), *flat_snapshot(SOME, 500), flattened("c", {"id": 9}, 600)], [*SOME, 9]),
    "maxwell": ([*bootstrap(ALL, 10), *bootstrap(SOME, 50), maxwell("insert", {"id": 9}, 52)], [*SOME, 9]),
    "maxwell-abandoned": ([*bootstrap(ALL, 10)[:-1], *bootstrap(SOME, 50)], SOME),
    "maxwell-empty": ([*bootstrap(ALL, 10), *bootstrap([], 50)], []),
    "maxwell-start-unread": ([*bootstrap(ALL, 10)[1:], maxwell("insert", {"id": 9}, 52)], range(1, 10)),
    "mongodb": ([*mongo_snapshot(ALL, 100), *mongo_snapshot(SOME, 500)], SOME),
    **{
        f"mongodb-ends-with-{last}": (
            [
                *mongo_snapshot(ALL, 100, last, step=1),
                *mongo_updates(ALL, 200),
                *mongo_snapshot(SOME, 500, last, step=1),
                *mongo_updates(SOME[1:], 600),
            ],
            SOME,
        )
        for last in ("true", "last")
    },
    "mongodb-abandoned": ([*mongo_updates(ALL, 200), *mongo_snapshot(SOME, 500, "true", step=1)], ALL),
    "promoted-replica": ([mysql_insert(9, 400, file=4), *mysql_snapshot(SOME, 500)], SOME),
    "committed-before-the-table-was-read": (
        [*snapshot(ALL, 100, ticks=900), postgres("c", {"id": 9}, 200)],
        range(1, 10),
    ),
}


@pytest.mark.parametrize("scd_type", [1, 2])
def test_the_property_closes_exactly_the_missing_keys(job, scd_type):
    statements = ""
    for index, (records, _) in enumerate(CASES.values()):
        job.source(f"s{index}")
        job.add(records, f"s{index}")
        statements += CLOSE.replace(" t ", f" t{index} ") + flow("", scd_type, f"t{index}", f"s{index}")
    job.define(statements)
    job.run()
    left = {
        name: [row.get("id", row.get("_id")) for row in job.dump("--current", table=f"t{index}")]
        for index, name in enumerate(CASES)
    }
    assert left == {name: list(keys) for name, (_, keys) in CASES.items()}


@pytest.mark.parametrize("properties", ["'missing_keys' = 'keep'", "'deletes' = 'ignore'"])
def test_a_table_that_keeps_keys_does_not_stop(files, properties):
    files.define(f"CREATE STREAMING TABLE t TBLPROPERTIES ({properties});\n" + flow())
    files.add([*FIRST, *snapshot(SOME, 500)])
    files.run()
    files.check(rows(*ALL))


def test_a_row_that_where_drops_is_not_missing_and_can_end_the_snapshot(job):
    def shown(records, hidden):
        values = [loads(record.value) for record in records]
        for value in values:
            value["after"]["shown"] = value["after"]["id"] not in hidden
        return [replace(record, value=encode(value)) for record, value in zip(records, values, strict=True)]

    job.define(CLOSE + flow("WHERE shown = true"))
    job.add([*shown(FIRST, []), *shown(snapshot(SOME, 500), [1, 4, 8])])
    job.run()
    assert [row["id"] for row in job.dump()] == SOME


@pytest.mark.parametrize(("choice", "left"), [("close", SOME), ("keep", ALL)])
def test_one_command_decides_for_a_snapshot_whose_end_each_partition_shows(job, choice, left):
    job.define(flow())
    for ids, at in (ALL, 100), (SOME, 500):
        job.add([*mongo_snapshot(ids, at, "true", step=1), *mongo_updates(ids, at + 100)])
        result = job.run(status=int(ids == SOME))
    follow_hint(job, result, choice)
    job.run()
    assert [row["_id"] for row in job.dump()] == list(left)
    assert repairs.counts(repairs.preview(job, "replay", "--from", "source")) == (0, 0, 0)


def test_a_closed_key_yields_to_the_stream_that_its_bootstrap_overtook(files):
    def streamed(kind, second, server):
        return maxwell(kind, {"id": 1}, second, server_id=server, position=f"binlog.{3 - server:06}:{second}")

    files.define(CLOSE + flow())
    for part in [streamed("insert", 1, 1), *bootstrap([2], 50)], [streamed("delete", 50, 2), streamed("insert", 50, 2)]:
        files.add(part)
        files.run()
    files.check(rows(1, 2))


def test_a_rollback_to_before_the_snapshot_ends_the_stop(files):
    files.define(flow(scd_type=2))
    files.add([*FIRST, *snapshot(SOME, 500)])
    files.run(status=1)
    repairs.execute(files, "rollback", "--to", stamp(200))
    files.run()
    assert [row["id"] for row in files.dump("--current")] == list(ALL)


def test_a_table_without_a_key_loses_the_copies_that_are_missing(job):
    def keyless(records):
        return [replace(record, key=None).to(index % 3) for index, record in enumerate(records)]

    job.define(CLOSE + flow())
    job.add(keyless([*snapshot([1, 1, 1, 2, 3], 100), *snapshot([1, 1, 3], 500)]))
    job.run()
    job.add(keyless([postgres("d", {"id": 1}, 600)]))
    job.run()
    assert sorted(row["id"] for row in job.dump()) == [1, 3]


def test_another_flow_keeps_its_keys(job):
    job.source("other")
    job.define(CLOSE + flow() + flow(source="other"))
    job.add([postgres("c", row, row["id"], table="archive") for row in rows(20, 21, 22)], "other")
    job.add([*FIRST, *snapshot(SOME, 500)])
    job.run()
    job.check(rows(*SOME, 20, 21, 22))


def test_a_shard_waits_for_the_rows_that_other_partitions_hold(group):
    """The last row is alone in its partition, and each key's shard is not where its rows are."""
    many = range(1, 4001)
    group.source(repartition="true")
    group.define(flow())
    group.add(record.to(1) for record in snapshot(many, 100))
    group.run()
    *others, last = snapshot(many, 500)
    group.add([last.to(0), *(record.to(1 + index % 2) for index, record in enumerate(others))])
    members = [group.start("--once", "--batch-records", 200, member=name) for name in "ab"]
    for member in members:
        member.wait(0)
    assert len(group.feed_values()) == len(many)


@pytest.mark.parametrize("fault", ["committed:2", "sweeping:2", "sweeping:5"])
def test_a_kill_loses_no_step(job, fault):
    job.define(CLOSE + flow())
    job.add(snapshot(range(1, 31), 100))
    job.run()
    job.add(snapshot(range(1, 31, 2), 500))
    job.crash(fault, "--batch-records", 8)
    job.run()
    job.check(rows(*range(1, 31, 2)))


def test_a_row_that_only_the_last_servers_snapshot_had_is_missing(files):
    files.define(CLOSE + flow())
    files.add([*mysql_snapshot([1, 2, 3], 1000, file=4), *mysql_snapshot([1, 2], 20_000)])
    files.run()
    assert files.dump() == rows(1, 2)


def test_a_row_that_an_incremental_snapshot_read_on_the_next_server_is_not_missing(files):
    place = {"connector": "mysql", "server_id": 2, "file": "mysql-bin.000001", "pos": 20, "row": 0}
    reread = envelope("r", {"id": 3}, None, ("id",), place | {"snapshot": "incremental"}, 20_000)
    files.define(CLOSE + flow())
    files.add([mysql_insert(9, 10, 4), reread])
    files.add(mysql_snapshot([1, 2], 5000, file=4))
    files.run()
    assert files.dump() == rows(1, 2, 3)


def test_a_row_from_a_replica_that_was_promoted_after_the_snapshot_is_not_missing(files):
    def insert(key, server, pos, ticks):
        place = {"connector": "mysql", "server_id": server, "file": "mysql-bin.000001", "pos": pos, "row": 0}
        return envelope("c", {"id": key}, None, ("id",), place, ticks)

    files.define(CLOSE + flow())
    files.add([insert(9, 1, 10, 10), *mysql_snapshot([1, 2], 5000), insert(3, 2, 20, 9000)])
    files.run()
    assert files.dump() == rows(1, 2, 3)
