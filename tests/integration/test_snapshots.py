"""FROM SNAPSHOT: each load type's table and feed, the stamps, the guards, and loads that are cut short."""

import gzip
import os
import random
import shutil

import pytest

from support.jobs import flow
from support.loads import LOAD_TYPES, Model, define, nights, put
from support.values import canonical


def row(key, value="a", **more):
    return {"id": key, "v": value, **more}


def version(key, value, start, end=None):
    return row(key, value) | {"__START_AT": start, "__END_AT": end}


def log(job):
    query = "select source, status, rows from lake_meta.sync_runs order by started_at"
    return [tuple(run.values()) for run in job.command("sql", query).objects]


@pytest.mark.parametrize("scd_type", [1, 2])
@pytest.mark.parametrize("load", LOAD_TYPES)
def test_each_load_type_with_a_kill_in_the_middle(files, load, scd_type):
    model = Model(load, scd_type)
    define(files, scd_type, load=load, delta_column="day")
    first, second, third = nights(load)
    put(files, "1.jsonl", first)
    files.run()
    model.load(1, first)
    committed = len(files.feed_values())

    path = put(files, "2.jsonl", second)
    files.crash("loading:3", "--batch-records", 3)
    status = files.status()
    assert len(files.feed_values()) > committed
    assert (status["state"], status["watermark"]) == ("loading", model.watermark)

    path.unlink()
    put(files, "3.jsonl", third)
    files.run()
    model.load(2, second)
    model.load(3, third)
    feed = files.check(model.rows, scd_type, model.keys)
    assert {key: "".join(value["__change"] for value in values) for key, values in feed.by_key.items()} == {
        canonical([key]): changes for key, changes in model.changes.items()
    }
    status = files.status()
    assert (status["state"], status["watermark"], status["rows"]) == ("ok", model.watermark, len(model.current))
    assert (status["loads"][0]["loads"], status["counts"]["records"]) == (3, 84)
    assert not list((files.state / "loads").iterdir())


def test_a_packed_file_may_have_more_lines_than_bytes(files):
    define(files, 1)
    path = put(files, "1.jsonl.gz", [])
    path.write_bytes(gzip.compress(b"\n" * 5000 + b'{"id":1,"v":"a"}\n{"id":2,"v":"a"}\n'))
    files.crash("loading:2", "--batch-records", 1)
    files.run()
    put(files, "2.jsonl", [row(2, "b")])
    files.run()
    assert files.dump() == [row(2, "b")]


@pytest.mark.parametrize("load", ["image", "overwrite", "additional"])
def test_a_lost_plan_is_made_again_from_the_file(files, load):
    model = Model(load, 2)
    define(files, 2, load=load)
    first, second, _ = nights(1)
    put(files, "1.jsonl", first)
    files.crash("planned:1")
    files.run()
    put(files, "2.jsonl", second)
    files.crash("loading:3", "--batch-records", 3)
    shutil.rmtree(files.state / "loads")
    put(files, "2.jsonl", first)
    files.run(status=1).assert_error("load_lost", "put the file back")
    put(files, "2.jsonl", second)
    files.run()
    model.load(1, first)
    model.load(2, second)
    feed = files.check(model.rows, 2, model.keys)
    assert len(feed.values) == sum(map(len, model.changes.values()))


def test_a_file_larger_than_its_memory_is_sorted_in_runs(files):
    define(files, 1)
    keys = random.Random(1).sample(range(3000), 3000)
    rows = [row(key, f"{key:04}" * (1_500_000 if key == 7 else 1000)) for key in keys]
    put(files, "1.jsonl", [*rows, row(keys[0])])
    files.run("--memory", "64M", status=1).assert_error("lines 1 and 3001 have the same key")
    put(files, "1.jsonl", rows)
    put(files, "2.jsonl", rows[1:])
    files.run("--memory", "64M")
    assert len(files.check(rows[1:]).values) == 3001


def test_an_unchanged_row_is_not_stored_again(files):
    define(files, 2, "IGNORE NULL UPDATES", "TBLPROPERTIES ('surrogate_key' = 'sk', 'deletes' = 'mark')")
    put(files, "1.jsonl", [row(1, 1.5), row(2)])
    put(files, "2.jsonl", '{"v": 1.50, "id": 1, "new": null}\n')
    put(files, "3.jsonl", [row(1, None)])
    files.run()
    assert [(r["id"], r["__IS_DELETED"], r["__START_AT"]) for r in files.dump()] == [
        (1, False, 1),
        (2, False, 1),
        (2, True, 2),
    ]
    assert [sum(len(found["__changes"]) for found in files.command("history", "t", key).objects) for key in (1, 2)] == [
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("name", "text", "patterns"),
    [
        ("3.jsonl", '{"id":5,"new":1}\n{"id":1}\n{"id":5.0}\n', ["load_duplicate_key", "lines 1 and 3"]),
        ("3.jsonl", "", ["load_empty", "allow_empty"]),
        ("3.csv", "id,v\n", ["load_empty"]),
        ("3.jsonl", '{"id":5,"new":1}\n{"v":1}\n', ["null_key", "line 2"]),
        ("3.jsonl", '{"id":5,"new":1}\n{"id":6,"v', ["3.jsonl", "line 2"]),
        ("1.jsonl", '{"id":5}\n', ["load_stamp_not_rising", "stamp 1 is not above"]),
        ("2026-03-01.jsonl", '{"id":5}\n', ["load_stamp_not_rising", "another kind"]),
    ],
)
def test_a_refused_load_changes_nothing(files, name, text, patterns):
    define(files, 2, declaration="TBLPROPERTIES ('on_error' = 'dead-letter')")
    put(files, "2.jsonl", [row(1), row(2)])
    files.run()
    before = files.dump()
    path = put(files, name, text)
    files.run(status=1).assert_error("refused", *patterns)
    assert (files.dump(), len(files.feed_values()), files.status()["state"]) == (before, 2, "stopped")

    path.unlink()
    put(files, "4.jsonl", [row(1)])
    files.run()
    files.check([version(1, "a", 2), version(2, "a", 2, 4)], 2)


def test_a_refused_first_load_decides_nothing(files):
    define(files, 1, keys="v")
    put(files, "1.jsonl", [row(1), row(2)])
    files.run(status=1).assert_error("load_duplicate_key")
    define(files, 1, load="delta", delta_column="dya")
    files.run(status=1).assert_error("load_column_missing", "dya")
    define(files, 1)
    files.run()
    files.check([row(1), row(2)])


def test_an_empty_file_loads_if_it_removes_nothing_or_is_allowed(files):
    define(files, 1, load="full")
    put(files, "1.jsonl", [row(1)])
    put(files, "2.jsonl", "")
    files.run()
    files.check([row(1)])
    define(files, 1, allow_empty="true")
    put(files, "3.jsonl", "")
    files.run()
    files.check([])


@pytest.mark.parametrize(
    "stamps",
    [
        {
            "day9.jsonl": 9,
            "s3_0010_utf8.jsonl": 10,
            "11/part.jsonl": 11,
            "t.12.jsonl": 12,
            "13_0b1f2019-10ab-4123-8a2b-5c6d7e8f9a0b.jsonl": 13,
            "t14_5d41402abc4b2a76b9719d911017c592.jsonl": 14,
            "run=15/part-00000-c000.jsonl": 15,
            "1772323200.jsonl": 1772323200,
        },
        {
            "z_2026-02.jsonl": "2026-02-01T00:00:00.000000Z",
            "v2_20260301.jsonl": "2026-03-01T00:00:00.000000Z",
            "t-2026_03_01_0930.jsonl": "2026-03-01T09:30:00.000000Z",
            "t_2026-03-01T12-00-05+0100.jsonl": "2026-03-01T11:00:05.000000Z",
            "20260301120005123.jsonl": "2026-03-01T12:00:05.123000Z",
            "20260301_12012045.jsonl": "2026-03-01T12:01:20.450000Z",
            "dt=2026-03-02/part-0.jsonl": "2026-03-02T00:00:00.000000Z",
            "store_1_2_2026-03-03.jsonl": "2026-03-03T00:00:00.000000Z",
            "2026-3-31.jsonl": "2026-03-31T00:00:00.000000Z",
            "year=2026/month=4/day=1/hour=9/t.jsonl": "2026-04-01T09:00:00.000000Z",
            "t_2Apr2026_0930.jsonl": "2026-04-02T09:30:00.000000Z",
            "April 3 2026.jsonl": "2026-04-03T00:00:00.000000Z",
            "2026-Apr-04.jsonl": "2026-04-04T00:00:00.000000Z",
            "may_2026-04-05.jsonl": "2026-04-05T00:00:00.000000Z",
            "2026-04-06_may.jsonl": "2026-04-06T00:00:00.000000Z",
            "t_May_2026.jsonl": "2026-05-01T00:00:00.000000Z",
            "2026_june.jsonl": "2026-06-01T00:00:00.000000Z",
        },
    ],
    ids=["numbers", "times"],
)
def test_files_are_loaded_in_the_order_of_the_stamps_in_their_names(files, stamps):
    define(files, 2)
    put(files, "9999.jsonl.part", [row(1, "cut short")])
    for name in stamps:
        put(files, name, [row(1, name)])
    files.run()
    assert [(r["v"], r["__START_AT"]) for r in files.dump()] == list(stamps.items())


def test_a_name_that_leaves_the_order_in_doubt_is_refused(files):
    define(files, 2)
    for name in ("t_31032026.jsonl", "t_01.04.2026_0930.jsonl"):
        put(files, name, [row(1, name)])
        files.run(status=1).assert_error("load_stamp_ambiguous", "date_order")
    define(files, 2, date_order="dmy")
    files.run()
    assert [r["__START_AT"][:16] for r in files.dump()] == ["2026-03-31T00:00", "2026-04-01T09:30"]
    put(files, "t_26-04-02.jsonl", [row(1)])
    files.run(status=1).assert_error("load_stamp_ambiguous", "t_26-04-02.jsonl", "four digits")


def test_numbers_that_start_again_each_year_are_refused(files):
    define(files, 1)
    for name in ("2025Q4.jsonl", "2026Q1.jsonl"):
        put(files, name, [row(1, name)])
    files.run(status=1).assert_error("load_stamp_not_rising", "its year is below")
    files.check([row(1, "2026Q1.jsonl")])


def test_a_single_file_that_is_replaced_is_the_next_load(files):
    define(files, 2, path="in/src/b2b_users.csv")
    for seconds, value in [(86400, "a"), (2 * 86400, "b")]:
        os.utime(put(files, "b2b_users.csv", f"id,v\n1,{value}\n"), (seconds, seconds))
        files.run()
    files.run()
    assert [(r["v"], r["__START_AT"][:10]) for r in files.dump()] == [("a", "1970-01-02"), ("b", "1970-01-03")]
    assert files.status()["loads"][0]["loads"] == 2


def test_a_loaded_file_may_be_copied_but_not_rewritten(files):
    define(files, 1, load="additional")
    put(files, "1.jsonl", [row(1)])
    files.run()
    put(files, "1.jsonl", [row(1)])
    files.run()
    put(files, "1.jsonl", [row(2)])
    files.run(status=1).assert_error("load_stamp_not_rising")
    files.check([row(1, __ROW_ID=1)], keys=["__ROW_ID"])


def test_conditions_drop_and_delete_rows(files):
    define(files, 1, "WHERE v != 'x' APPLY AS DELETE WHEN op = 'D' COLUMNS (id, v)", load="delta", delta_column="at")
    put(files, "1.csv", "id,v,op,at\n1,a,I,9\n2,a,I,10\n3,x,I,99\n")
    put(files, "2.csv", "id,v,op,at\n1,a,D,8\n4,a,D,\n")
    files.run()
    files.check([row("2")])
    assert files.status()["watermark"] == "10"
    put(files, "3.csv", "id,v,op,at\n5,a,I,2026-03-01\n")
    files.run(status=1).assert_error("delta_column", "another kind")


def test_a_missing_path_is_tried_three_times(files):
    define(files, 1, path="in/later/")
    assert files.run(status=1).stderr.count("trying again") == 2
    assert "after 3 tries" in files.status()["error"]["message"]
    assert log(files) == [(None, "failed", 0)]


def test_a_delta_table_is_no_folder_of_snapshots(files):
    define(files, 1)
    put(files, "_delta_log/0.json", "")
    files.run(status=1).assert_error("is a Delta table", "FROM STREAM")


def test_threads_make_no_difference(files):
    define(files, 1, load="delta", delta_column="day")
    rows = [row(key, day=key % 3500) | ({"late": 1} if key > 2500 else {}) for key in range(4000)]
    put(files, "1.jsonl", [*rows[:3300], {"id": None}])
    files.run("--threads", 2, status=1).assert_error("line 3301", "null_key")
    put(files, "1.jsonl", rows)
    files.run("--threads", 2)
    files.check(rows)
    assert files.status()["watermark"] == 3499


def test_a_run_that_goes_on_takes_new_and_mended_files(files):
    define(files, 1)
    put(files, "1.jsonl", [row(1), row(1)])
    process = files.start()
    files.await_stopped()
    files.run(status=1).assert_error("state_locked")
    put(files, "1.jsonl", [row(1), row(2)])
    put(files, "2.jsonl", [row(2, "b")])
    files.await_rows([row(2, "b")])
    process.stop()
    assert files.status()["state"] == "ok"
    assert log(files) == [("1.jsonl", "refused", 0), (None, "skipped", 0), ("1.jsonl", "ok", 2), ("2.jsonl", "ok", 1)]


def test_a_snapshot_shares_a_table_with_a_stream(files):
    files.source("log")
    stream = flow("KEYS (id) SEQUENCE BY at COLUMNS * EXCEPT (at)", 2, source="log")
    define(files, 2, more=stream, once=True)
    put(files, "10.jsonl", [row(1)])
    put(files, "20.jsonl", [row(1)])
    files.add_rows([row(2, at=5)], "log")
    files.run()
    put(files, "30.jsonl", [row(3)])
    files.add_rows([row(1, "b", at=15)], "log")
    files.run()
    files.check([version(1, "a", 10, 15), version(1, "b", 15, 20), version(1, "a", 20), version(2, "a", 5, 10)], 2)


def test_a_dry_run_stores_nothing_and_a_typed_feed_can_refuse_a_load(files):
    feed = "CREATE FEED f FROM t WITH (encoding = 'connect-json');"
    define(files, 2, declaration="(id INT, v STRING, day DATE)", more=feed, load="delta", delta_column="day")
    put(files, "1.jsonl", [row(1, day="2026-03-01")])
    assert [value["payload"]["__START_AT"] for value in files.run("--dry-run").objects] == [1]
    assert not files.state.exists()
    put(files, "1.jsonl", [row(1, day="2026-03-01"), row(2, untyped=1)])
    files.run(status=1).assert_error("refused", "untyped")
    assert not files.dump()


@pytest.mark.parametrize(
    ("options", "body", "pattern"),
    [
        ("topic = 'a'", "SNAPSHOT(s) KEYS (id)", "only files"),
        ("path = 'a', format = 'debezium'", "SNAPSHOT(s) KEYS (id)", "plain rows"),
        ("path = 'a', load = 'imag'", "SNAPSHOT(s) KEYS (id)", "did you mean image"),
        ("path = 'a', load = 'deltaimage'", "SNAPSHOT(s) KEYS (id)", "needs a delta_column"),
        ("path = 'a', load = 'additional'", "SNAPSHOT(s) KEYS (id)", "takes no KEYS"),
        ("path = 'a', load = 'full'", "STREAM(s) KEYS (id)", "belongs to FROM SNAPSHOT"),
        ("path = 'a'", "SNAPSHOT(s)", "needs KEYS"),
        ("path = 'a'", "SNAPSHOT(s) KEYS (id) SEQUENCE BY at", "takes no SEQUENCE BY"),
    ],
)
def test_a_flow_that_makes_no_sense_is_refused(files, options, body, pattern):
    files.define(f"CREATE SOURCE s WITH ({options}); CREATE FLOW f AS AUTO CDC INTO t FROM {body};")
    files.run(status=2).assert_error(pattern)


def test_the_plan_is_a_pipeline_that_means_the_same(files):
    define(files, 2, "COLUMNS (v)", load="additional", delta_column="day")
    put(files, "1.jsonl", [row(1, day=4)])
    files.pipeline.write_text(files.command("plan", files.pipeline).stdout)
    files.run()
    assert files.dump() == [{"v": "a", "__ROW_ID": 1, "__START_AT": 1, "__END_AT": None}]
    assert files.status()["watermark"] == 4
