"""Changes that belong to another shard: repartitioning, several flows, and a whole database by pattern."""

import re
import signal

import pytest

from support import model
from support.jobs import PLAIN, flow
from support.records import TOAST, key_change, plain, postgres, stamp
from support.values import assert_same_rows
from support.workload import Table, Traffic


def updates(keys=12, turns=4):
    """Rows in order, and the type 2 table that they give."""
    rows = [{"id": key, "v": seq, "op": "U", "seq": seq} for seq in range(turns) for key in range(keys)]
    changes = [model.Change(row["id"], {"id": row["id"], "v": row["v"]}, row["seq"], row["seq"]) for row in rows]
    return rows, model.table(changes, 2)


@pytest.mark.parametrize(
    "kafka_key", [(), ("v",), ("id",), ("id", "v")], ids=["unkeyed", "other-key", "other-partitioner", "wider-key"]
)
def test_a_topic_that_is_not_partitioned_by_the_keys_is_repartitioned(group, kafka_key):
    rows, versions = updates()
    group.define(flow(PLAIN, 2))
    group.add(plain(row, kafka_key).to((row["id"] + row["seq"]) % 3) for row in rows)
    group.run()
    group.check(versions, 2)
    assert group.status()["counts"]["forwarded"] > 0


def test_a_topic_that_is_partitioned_by_the_keys_is_read_directly(group):
    rows, versions = updates()
    group.define(flow(PLAIN, 2))
    group.add_rows(rows)
    group.run()
    group.check(versions, 2)
    assert group.status()["counts"]["forwarded"] == 0


def test_repartitioned_changes_cross_exactly_once_through_kills(group):
    traffic = Traffic(group, tables=(Table("latest", 1, repartition=True), Table("versions", 2, repartition=True)))
    for fault in ("prepared:2", "committed:3", "applied:4"):
        traffic.send(200)
        group.crash(fault, "--batch-records", 40)
    group.lose_state()
    group.run()
    traffic.check()


def test_an_update_that_changes_a_key_other_than_kafkas(group):
    def change(op, code, lsn, before=None):
        return postgres(op, {"id": code, "serial": 7}, lsn, keys=("serial",), before=before)

    group.define(flow("KEYS (id)"))
    group.add([change("c", 1, 1), change("u", 2, 2, before={"id": 1, "serial": 7})])
    group.run()
    assert group.check([{"id": 2, "serial": 7}]).changes(1) == "ID"


def test_truncates_and_key_changes_reach_the_shards_of_other_members(group):
    group.define(flow("KEYS (id)", 2))
    group.add(postgres("c", {"id": key, "doc": f"doc {key}"}, 1) for key in range(30))
    members = [group.start(member=name) for name in "abc"]
    group.await_members(3)
    moves = [record for key in range(30) for record in key_change(key, {"id": key + 100, "doc": TOAST}, 10 + key)]
    group.add([*moves, postgres("t", None, 50)])

    def version(key, doc, start, end):
        return {"id": key, "doc": f"doc {doc}", "__START_AT": stamp(start), "__END_AT": stamp(end)}

    versions = [version(key, key, 1, 10 + key) for key in range(30)]
    versions += [version(key + 100, key, 10 + key, 50) for key in range(30)]
    group.await_rows(versions, 2)
    for member in members:
        member.stop()
    assert_same_rows(group.command("dump", "t").objects, versions)


def test_several_flows_order_by_stamp_and_then_by_their_place_in_the_file(job):
    def row(key, v, seq, op="U"):
        return {"id": key, "v": v, "op": op, "seq": seq}

    job.source("east", partitions=2)
    job.source("west", partitions=3)
    job.define(flow(PLAIN, 2, source="east") + flow(PLAIN, 2, source="west"))
    job.add_rows([row(1, "west", 2), row(2, "west", 5), row(3, None, 4, "D")], "west")
    job.run().assert_says("east", "west")
    job.add_rows([row(1, "east", 1), row(1, "east", 3), row(2, "east", 5), row(3, "east", 1)], "east")
    job.run()
    spans = [(1, "east", 1, 2), (1, "west", 2, 3), (1, "east", 3, None), (2, "west", 5, None), (3, "east", 1, 4)]
    job.check([{"id": key, "v": v, "__START_AT": start, "__END_AT": end} for key, v, start, end in spans], 2)


def test_one_source_feeds_two_tables(job):
    rows, versions = updates()
    job.define(flow(PLAIN, 1, "latest") + flow(PLAIN, 2, "versions"))
    for half in (rows[:20], rows[20:]):
        job.add_rows(half)
        job.run()
    job.check(versions, 2, table="versions")
    job.check(model.current(versions), 1, table="latest")


def define_database(job, pattern=r"\.(.*)", more=""):
    job.pipeline.write_text(
        f"CREATE SOURCE shop WITH (topic_pattern = '{job.name}-in{pattern}');\n"
        f"CREATE FLOW everything AS AUTO CDC INTO * FROM STREAM(shop) STORED AS SCD TYPE 2;\n{more}"
    )


def add_table(job, name, partitions=1, key="id"):
    job.kafka.create(job.topic(name), partitions)
    job.add([postgres("c", {key: 1, "v": name}, 1, keys=(key,))], name)
    return [{key: 1, "v": name, "__START_AT": stamp(1)}]


def test_a_pattern_makes_a_table_of_each_topic_and_an_explicit_flow_overrides(group):
    orders, items = add_table(group, "orders", 3), add_table(group, "items", key="sku")
    add_table(group, "users")
    define_database(group, more=f"CREATE FLOW u AS AUTO CDC INTO users FROM STREAM(`{group.topic('users')}`);")
    group.run()
    assert group.statuses().keys() == {"orders", "items", "users"}
    group.check(orders, 2, table="orders")
    group.check(items, 2, keys=("sku",), table="items")
    group.check([{"id": 1, "v": "users"}], 1, table="users")


def test_a_matched_topic_that_was_deleted_between_runs_is_named(group):
    rows = add_table(group, "gone")
    add_table(group, "kept")
    define_database(group)
    assert "stays as it is" not in group.run().stderr
    group.kafka.delete(group.topic("gone"))
    assert f'table "gone" stays as it is: its topic "{group.topic("gone")}" was deleted' in group.run().stderr
    group.check(rows, 2, table="gone")


def test_a_new_topic_joins_a_running_group(group):
    first = add_table(group, "first")
    define_database(group)
    group.connect(group.kafka.brokers, {"topic.metadata.refresh.interval.ms": 1000})
    for name in "ab":
        group.start(member=name)
    group.await_members(2)
    group.await_rows(first, 2, "first")

    second = add_table(group, "second", 3)
    group.await_rows(second, 2, "second")
    assert_same_rows(group.command("dump", "second").objects, second)
    assert_same_rows(group.feed(2, table="first").rows, first)


def test_one_partition_topics_spread_over_the_members(group):
    names = [f"table{number}" for number in range(8)]
    for name in names:
        add_table(group, name)
    define_database(group)
    # The session outlasts the test's patience, so what moves while one member is frozen is the other's own.
    group.connect(group.kafka.brokers, {"session.timeout.ms": 240_000})
    members = [group.start(member=name) for name in "ab"]
    group.await_members(2)

    def tables_at(offset):
        return sum(group.kafka.committed(group.name, group.topic(name)) == {0: offset} for name in names)

    group.wait_until(lambda: tables_at(1) == len(names), "every table")
    for offset, frozen in enumerate(members, start=2):
        frozen.send(signal.SIGSTOP)
        for name in names:
            group.add([postgres("u", {"id": 1, "v": offset}, offset)], name)
        group.wait_until(lambda offset=offset: tables_at(offset), "the other member's tables")
        frozen.send(signal.SIGCONT)
        group.wait_until(lambda offset=offset: tables_at(offset) == len(names), "every table")


def test_two_topics_for_one_table_are_an_error(group):
    add_table(group, "a.orders")
    add_table(group, "b.orders")
    define_database(group, pattern=r"\.[ab]\.(.*)")
    group.run(status=(1, 2)).assert_error(re.escape(group.topic("a.orders")), re.escape(group.topic("b.orders")))
