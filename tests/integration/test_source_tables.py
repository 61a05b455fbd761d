"""A table that is fed by several source tables. The expected rows are model-labelled."""

import itertools
import re
from dataclasses import replace

import pytest

from support import envelopes
from support.jobs import flow
from support.records import plain, postgres, stamp, tombstone

EU, US = {"db": "eu"}, {"db": "us"}
OLD, NEW = {"table": "orders_2025"}, {"table": "orders_2026"}


def change(op, key, at, source, value="v", **more):
    return postgres(op, {"id": key, "v": value}, at, **source | more)


def truncate(at, source):
    return postgres("t", None, at, **source)


def declare(**properties):
    pairs = ", ".join(f"'{name}' = '{value}'" for name, value in properties.items())
    return f"CREATE STREAMING TABLE t TBLPROPERTIES ({pairs});\n"


def two_flows(job, scd_type=1):
    job.source("a")
    job.source("b")
    return flow("", scd_type, source="a") + flow("", scd_type, source="b")


def rows(values):
    return [{"id": key, "v": value} for key, value in values.items()]


def version(key, value, start, end=None):
    return {"id": key, "v": value, "__START_AT": stamp(start), "__END_AT": stamp(end)}


def run_each(job, steps):
    """Restarts after each step, which is a source's name and its records."""
    for source, records in steps:
        job.add(records, source)
        job.run()


def test_a_truncate_closes_only_its_own_rows(job):
    job.define(flow(scd_type=2))
    job.add(change("c", key, 10 + key, EU if key % 2 else US) for key in range(8))
    job.run()
    if job.connection:
        job.lose_state()
    job.add([truncate(30, EU), change("c", 9, 20, EU), change("c", 10, 21, US)])
    job.run()
    starts = {key: 10 + key for key in range(8)} | {9: 20, 10: 21}
    job.check([version(key, "v", start, 30 if key % 2 else None) for key, start in starts.items()], 2)


def test_one_statement_truncates_two_tables(files):
    files.define(flow())
    files.add(change("c", key, 10 + key, source) for key, source in enumerate([OLD, NEW, US]))
    files.add([truncate(30, OLD), truncate(30, NEW)])
    files.run()
    files.check(rows({2: "v"}))


def test_a_truncate_marks_only_its_own_rows(files):
    files.define(declare(deletes="mark") + flow())
    files.add([change("c", 1, 10, EU), change("c", 2, 11, US), truncate(30, EU)])
    files.run()
    files.check([{"id": 1, "v": "v", "__IS_DELETED": True}, {"id": 2, "v": "v", "__IS_DELETED": False}])


def test_connectors_tell_like_named_databases_apart(files):
    files.define(two_flows(files))
    files.add([change("c", 1, 10, {"name": "eu"}), truncate(30, {"name": "eu"})], "a")
    files.add([change("c", 2, 11, {"name": "us"})], "b")
    files.run()
    files.check(rows({2: "v"}))
    files.add([change("u", 2, 40, {"name": "eu"})], "a")
    files.run(status=1).assert_error('connector "eu"', 'connector "us"')


@pytest.mark.parametrize("backfill_first", [True, False])
def test_a_backfill_by_another_connector_is_the_same_table(files, backfill_first):
    files.source("a")
    files.source("b")
    flows = [flow(source="a").replace("CDC", "CDC ONCE"), flow(source="b")]
    files.define("".join(flows if backfill_first else reversed(flows)))
    files.add([change("r", key, 5, {"name": "backfill"}, "old") for key in (1, 2)], "a")
    files.add([change("u", 1, 10, {}, "new")], "b")
    files.run()
    files.check(rows({1: "new", 2: "old"}))
    run_each(files, [("b", [truncate(20, {})])])
    files.check([])


@pytest.mark.parametrize(("rule", "left"), [("one", {}), ("separate", {1: "old", 3: "v"})])
def test_a_truncate_stops_where_a_backfill_could_be_of_either_table(files, rule, left):
    files.source("a")
    files.source("b")
    flows = flow("KEYS (id) SEQUENCE BY at COLUMNS * EXCEPT (at)", source="a") + flow("KEYS (id)", source="b")
    files.define(flows)
    files.add([plain({"id": 1, "v": "old", "at": stamp(1)})], "a")
    files.add([change("c", 2, 10, EU), change("c", 3, 11, US), truncate(20, EU)], "b")
    files.run(status=1).assert_error("truncate_ambiguous", "'source_tables' = 'one'", "'separate'")
    files.define(declare(source_tables=rule) + flows)
    files.run()
    files.check(rows(left))


def test_a_renamed_connector_goes_on_until_a_truncate(files):
    files.define(flow())
    first = [change("c", key, 10 + key, {}) for key in (1, 2, 3, 4)]
    renamed = {"name": "renamed"}
    second = [change("u", 1, 20, renamed, "new"), change("d", 2, 21, renamed), change("r", 3, 22, renamed)]
    run_each(files, [("src", first), ("src", second), ("src", first + second)])
    files.check(rows({1: "new", 3: "v", 4: "v"}))
    files.add([truncate(30, renamed)])
    files.run(status=1).assert_error("truncate_ambiguous")
    files.define(declare(source_tables="one") + flow())
    files.run()
    files.check([])


@pytest.mark.parametrize("op", ["c", "r", "u", "d"])
def test_a_change_to_another_databases_row_is_never_applied(files, op):
    files.define(declare(on_error="dead-letter") + flow())
    run_each(files, [("src", [change("c", 1, 10, EU, "eu")])])
    files.add([change(op, 1, 20, US, "us")])
    files.run(status=1).assert_error("source_tables_clash", r"us\.public\.orders", r"eu\.public\.orders")
    files.check(rows({1: "eu"}))


@pytest.mark.parametrize(
    "sources", [({"name": "eu"}, {"name": "us"}), ({"schema": "a"}, {"schema": "b"})], ids=["name", "schema"]
)
def test_wider_keys_and_a_replay_mend_a_clash(job, sources):
    job.define(flow())
    job.add([change("c", 1, 10, sources[0], "first"), change("c", 1, 20, sources[1], "second")])
    job.run(status=1).assert_error("source_tables_")
    keys = re.search(r"KEYS \(.*?\)", job.run(status=1).stderr)[0]
    job.define(declare(source_tables="separate") + flow(keys))
    job.command("replay", job.pipeline, "--from", "source", "--execute")
    job.run()
    assert sorted(row["v"] for row in job.dump()) == ["first", "second"]
    job.add([truncate(30, sources[1])])
    job.run()
    assert [row["v"] for row in job.dump()] == ["first"]


@pytest.mark.parametrize("sources", [(EU, US), (OLD, NEW)], ids=["databases", "tables"])
@pytest.mark.parametrize("late", [False, True])
def test_tables_that_are_one_need_no_replay(files, sources, late):
    files.define(flow())
    changes = [change("c", 1, 10, sources[0], "first"), change("u", 1, 20, sources[1], "second")]
    files.add(reversed(changes) if late else changes)
    files.run(status=1).assert_error("'source_tables' = 'one'")
    files.define(declare(source_tables="one") + flow())
    files.run()
    files.check(rows({1: "second"}))


def move(key, there, here):
    """A row is inserted at 10 and moves in a transaction at 20: the changes of each table."""
    return (
        [change("c", key, 10, there, "before"), change("d", key, 20, there), tombstone({"id": key}, 21)],
        [change("c", key, 21, here, "after", ticks=20)],
    )


@pytest.mark.parametrize("scd_type", [1, 2])
def test_rows_move_between_partitions_in_any_arrival_order(files, scd_type):
    files.define(flow(scd_type=scd_type))
    records = []
    for key in range(4):
        leaving, entering = move(key, OLD, NEW)
        records += leaving[:key] + entering + leaving[key:]
    for _ in range(2):
        run_each(files, [("src", records)])
        history = [each for key in range(4) for each in (version(key, "before", 10, 20), version(key, "after", 20))]
        files.check(history if scd_type == 2 else rows(dict.fromkeys(range(4), "after")), scd_type)


def test_a_row_moves_without_positions_and_its_insert_is_read_first(files):
    files.define(flow())
    changes = [("c", "before", 10, "old"), ("c", "after", 20, "new"), ("d", "before", 20, "old")]
    files.add([envelopes.flattened(op, {"id": 1, "v": v}, at, __table=table) for op, v, at, table in changes])
    files.run()
    files.check(rows({1: "after"}))


@pytest.mark.parametrize("scd_type", [1, 2])
def test_rows_move_both_ways_between_flows(job, scd_type):
    job.define(two_flows(job, scd_type))
    tables = {"a": OLD, "b": NEW}
    for _ in range(2):
        for key, (there, here) in zip(range(6), itertools.cycle(["ab", "ba"])):
            leaving, entering = move(key, tables[there], tables[here])
            job.add(leaving, there)
            job.add(entering, here)
        job.run()
        history = [each for key in range(6) for each in (version(key, "before", 10, 20), version(key, "after", 20))]
        job.check(history if scd_type == 2 else rows(dict.fromkeys(range(6), "after")), scd_type)


def test_two_rows_with_one_key_stop_the_table_though_both_are_gone(files):
    files.define(flow(scd_type=2))
    files.add([change("c", 1, 10, OLD), change("c", 1, 20, NEW), change("d", 1, 30, OLD), change("d", 1, 40, NEW)])
    files.run(status=1).assert_error("source_tables_overlap")


def test_an_insert_overtakes_the_delete_in_another_flow(group):
    group.define(two_flows(group))
    run_each(group, [("a", [change("c", 1, 10, EU, "eu")])])
    group.add([change("c", 1, 30, US, "us"), change("u", 1, 40, US, "later")], "b")
    group.run(status=1).assert_error("source_tables_overlap")
    run_each(group, [("a", [change("d", 1, 20, EU)])])
    group.check(rows({1: "later"}))


def test_a_late_delete_lets_a_stopped_table_go_on(files):
    files.define(flow())
    leaving, entering = move(1, OLD, NEW)
    files.add(leaving[:1] + entering)
    files.run(status=1).assert_error("source_tables_overlap")
    run_each(files, [("src", leaving[1:])])
    files.check(rows({1: "after"}))


@pytest.mark.parametrize("ending", ["d", "t"])
@pytest.mark.parametrize("ticks", [20, 30])
@pytest.mark.parametrize("sources", [("src", "src"), ("b", "a")])
def test_a_key_is_used_again_on_a_server_with_lower_positions(files, ending, ticks, sources):
    files.define(flow() if "src" in sources else two_flows(files))
    eu, us = {"name": "eu", "db": "eu"}, {"name": "us", "db": "us"}
    ended = postgres(ending, {"id": 1} if ending == "d" else None, 9001, ticks=20, **eu)
    steps = [
        (sources[0], [change("c", 1, 9000, eu, ticks=10), ended]),
        (sources[1], [change("c", 1, 5, us, "us", ticks=ticks)]),
    ]
    run_each(files, steps + steps)
    files.check(rows({1: "us"}))


@pytest.mark.parametrize("scd_type", [1, 2])
def test_a_keys_earlier_owner_is_read_last(files, scd_type):
    files.define(flow(scd_type=scd_type))
    files.add([change("c", 1, 5, US, "us", ticks=30)])
    files.add([change("c", 1, 9000, EU, "eu", ticks=10), change("d", 1, 9001, EU, ticks=20)])
    files.run()
    files.check([version(1, "eu", 10, 20), version(1, "us", 30)] if scd_type == 2 else rows({1: "us"}), scd_type)


def keyless(op, at, source):
    return replace(change(op, 1, at, source), key=None)


def test_identical_rows_without_a_key_stay_with_their_tables(files):
    files.define(flow())
    files.add([keyless("c", 10, EU), keyless("c", 11, US), keyless("d", 12, EU), truncate(13, EU)])
    files.run()
    assert len(files.dump()) == 1


def test_a_snapshot_does_not_take_over_another_tables_identical_row(files):
    files.define(flow())
    files.add([keyless("r", 10, EU), keyless("r", 11, US)])
    files.run(status=1).assert_error("source_tables_overlap", "tables, keep one of them with a WHERE on _source.db")


def test_a_row_moves_though_deletes_are_ignored(files):
    files.define(declare(deletes="ignore") + flow())
    leaving, entering = move(1, OLD, NEW)
    run_each(files, [("src", leaving), ("src", entering)])
    files.check(rows({1: "after"}))


@pytest.mark.parametrize(
    "where",
    [
        "_source.table = 'orders'",
        "v = 'v' AND _source.table IN ('orders', 'orders_2')",
        "NOT (v = 'x' OR _source.TABLE <> 'orders')",
        "(_source.table = 'orders' AND v = 'v') OR (_source.db = 'archive' AND v = 'w')",
    ],
)
def test_where_on_the_source_applies_to_every_change(files, where):
    files.define(flow(f"WHERE {where}"))
    other = {"table": "sessions"}
    steps = [
        [postgres("c", {"token": "t"}, 5, keys=("token",), **other)],
        [change("c", key, 10 + key, {}) for key in (1, 2, 3)],
        [change("d", 1, 20, other), change("u", 9, 21, other, before={"id": 2, "v": "v"})],
        [tombstone({"id": 1}, 22), truncate(23, other), postgres("d", {"token": "t"}, 24, keys=("token",), **other)],
        [tombstone({"token": "t"}, 25), postgres("d", {"id": 3, "v": ""}, 26)],
    ]
    run_each(files, [("src", records) for records in steps])
    files.check(rows({1: "v", 2: "v"}))


def test_only_the_tombstone_of_an_excluded_delete_is_dropped(job):
    job.define(flow("WHERE _source.db = 'eu'"))
    steps = [
        [change("c", 1, 10, EU), change("c", 2, 11, EU), change("d", 1, 12, US)],
        [tombstone({"id": 1}, 13), tombstone({"id": 2}, 14)],
    ]
    run_each(job, [("src", records) for records in steps])
    job.check(rows({1: "v"}))


def maxwell(kind, key, table):
    return plain({"database": "shop", "table": table, "type": kind, "ts": 1700000000, "data": {"id": key, "v": "v"}})


def dms(kind, key, table):
    metadata = {"record-type": "data", "operation": kind, "timestamp": stamp(1), "table-name": table}
    return plain({"data": {"id": key, "v": "v"}, "metadata": metadata})


def flattened(kind, key, table):
    return plain(
        {"id": key, "v": "v", "__op": kind[0].replace("i", "c"), "__source_ts_ms": 1700000000000, "__table": table}
    )


@pytest.mark.parametrize(
    ("message", "name"), [(maxwell, "_source.table"), (dms, "_source.`table-name`"), (flattened, "__table")]
)
def test_where_knows_each_formats_names(files, message, name):
    files.define(flow(f"KEYS (id) WHERE {name} = 'orders'"))
    files.add(message("insert", key, "orders") for key in (1, 2))
    files.add([message("delete", 1, "sessions"), message("delete", 2, "orders")])
    files.run()
    files.check(rows({1: "v"}))


def test_a_pattern_leaves_out_the_excluded_topics(group):
    for name in ("orders", "audit", "tmp_1"):
        group.source(name, partitions=1)
        group.add([change("c", 1, 10, {"table": name})], name)
    prefix = group.topic("").replace(".", r"\.")
    group.pipeline.write_text(
        f"CREATE SOURCE s WITH (topic_pattern = '{prefix}(orders|audit|tmp_1)', exclude_topics = '.*(audit|tmp_\\d)');"
        "CREATE FLOW f AS AUTO CDC INTO * FROM STREAM(s);"
    )
    group.run()
    assert list(group.statuses()) == ["orders"]


@pytest.mark.parametrize(
    ("options", "says"),
    [("topic = 'a', exclude_topics = 'b'", "belongs to a topic_pattern"), ("exclude_topics = '('", "without its")],
)
def test_a_bad_exclusion_is_refused(files, options, says):
    files.pipeline.write_text(f"CREATE SOURCE s WITH ({options}); CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(s);")
    files.tideline.run("plan", files.pipeline, status=2).assert_error(says)


@pytest.mark.parametrize("mark", ["__table", "__source_table"])
def test_the_marks_of_a_flattened_row_are_its_source(files, mark):
    changes = [("c", 1, "orders"), ("c", 2, "orders"), ("c", 3, "other"), ("d", 1, "other"), ("d", 2, "orders")]
    files.define(flow("WHERE _source.table = 'orders'"))
    files.add(
        envelopes.flattened(op, {"id": key}, ticks, **{mark: table})
        for ticks, (op, key, table) in enumerate(changes, 1)
    )
    files.run()
    files.check([{"id": 1}])


def test_a_flattened_row_without_the_mark_stops_a_flow_that_names_it(files):
    files.define(flow("WHERE _source.table = 'orders'"))
    files.add([envelopes.flattened("c", {"id": 1}, 1)])
    files.run(status=1).assert_error("column_missing", "add.fields")
    files.define(flow())
    files.run()
    files.check([{"id": 1}])
