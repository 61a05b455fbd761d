"""Snapshots of many files: which files make one load, when it starts, and what a late part does."""

import os
import shutil

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.loads import LOAD_TYPES, Model, define, nights, put
from support.repairs import attempt

JOB = "5b1f0c52-7c1e-4d0a-9a55-0f6d2f4e8a1"


def rows(*keys, **more):
    return [{"id": key, **more} for key in keys]


def changes(job):
    return "".join(sorted(value["__change"] for value in job.feed_values()))


def put_at(job, name, content, day):
    os.utime(put(job, name, content), (day * 86400, day * 86400))


def clear(job):
    shutil.rmtree(job.folder / "in/src")
    (job.folder / "in/src").mkdir()


@pytest.mark.parametrize(
    "name",
    [
        "part-0000{n}-" + JOB + "{day}-c000.jsonl",
        "part-0000{n}-tid-202603011200000000{n}-" + JOB + "{day}-12-1-c000.jsonl",
        "data_{n}.jsonl",
        "data_0_{n}_0.jsonl",
        "0000000{n}.jsonl",
        "s3_orders-00000000000{n}.jsonl",
        "LOAD0000000{m}.jsonl",
        "000{n}_part_00.jsonl",
        "00000{n}_0.jsonl",
        "out-0000{n}-of-00003.jsonl",
        "orders_part{m}.jsonl",
        "export_{day}_part{m}.jsonl",
        "orders_2026-03-0{day}_00000000000{n}.jsonl",
        "orders_2026-03-0{day}_{m}.jsonl",
        "2026-03-0{day}/orders_{m}.jsonl",
        "dt=2026-03-0{day}/part-{n}.jsonl",
        "year=2026/month=1/day={day}/hour=0/part-{n}.jsonl",
        "run={day}/part-0000{n}.jsonl",
    ],
)
def test_the_parts_of_an_export_are_one_load(files, name):
    define(files, 1)
    for day, keys in [(1, [1, 2, 3]), (2, [4, 3, 1])]:
        clear(files)
        for n, key in enumerate(keys):
            put_at(files, name.format(n=n, m=n + 1, day=day), rows(key), day)
        files.run()
    files.check(rows(1, 3, 4))
    assert (changes(files), files.status()["loads"][0]["loads"]) == ("DIIII", 2)


@pytest.mark.parametrize("writer", ["duckdb", "pyarrow"])
@pytest.mark.parametrize("places", [["NO", "a/b=c %41", "us-east-1", None, "Zoë"], ["7", "8", "x", None, "9"]])
def test_a_partitioned_export_is_one_load_with_its_folders_as_columns(files, writer, places):
    define(files, 1)
    for count in (5, 4):
        clear(files)
        source = pa.table({"id": range(count), "place": places[:count], "kind": ["x"] * count})
        folder = files.folder / "in/src"
        if writer == "duckdb":
            duckdb.from_arrow(source).write_parquet(str(folder), partition_by=["kind", "place"])
        else:
            pq.write_to_dataset(source, folder, partition_cols=["kind", "place"])
        files.run()
        files.check(source.to_pylist())


def test_what_one_spark_job_wrote_is_one_load_also_under_dates(files):
    define(files, 1)
    for day in (1, 2):
        put(files, f"sold=2026-03-0{day}/part-00000-{JOB}1.c000.jsonl", rows(day))
    files.run()
    files.check(rows(1, sold="2026-03-01") + rows(2, sold="2026-03-02"))


@pytest.mark.parametrize("load", LOAD_TYPES)
@pytest.mark.parametrize("scd_type", [1, 2])
def test_a_late_part_gives_the_table_of_the_whole_load(files, load, scd_type):
    model = Model(load, scd_type)
    define(files, scd_type, load=load, delta_column="day")
    for stamp, night in enumerate(nights(3), 1):
        put(files, f"run={stamp}/part-1.jsonl", night[:9])
        put(files, f"run={stamp}/part-2.jsonl", night[9:18])
        files.run()
        put(files, f"run={stamp}/part-0.jsonl", night[18:])
        files.run()
        model.load(stamp, night)
    files.check(model.rows, scd_type, model.keys)
    assert files.status()["loads"][0]["loads"] == 3
    attempt(files, "verify")


def test_a_late_part_needs_the_others_and_cannot_follow_a_later_load(files):
    define(files, 1)
    first = put(files, "t_2026-03-01_east.jsonl", rows(1))
    files.run()
    first.unlink()
    put(files, "t_2026-03-01_west.jsonl", rows(2))
    files.run(status=1).assert_error("load_incomplete", "put them back")
    put(files, first.name, rows(1))
    files.run()
    files.check(rows(1, 2))
    put(files, "t_2026-03-02_east.jsonl", rows(1, 2))
    files.run()
    put(files, "t_2026-03-01_north.jsonl", rows(3))
    files.run(status=1).assert_error("load_stamp_not_rising", "north")
    assert changes(files) == "II"


def test_parts_without_a_stamp_are_loaded_again_when_they_grow_or_shrink(files):
    define(files, 2)
    put_at(files, "data_0.jsonl", rows(1), 2)
    files.run()
    put_at(files, "data_1.jsonl", rows(2), 1)
    files.run()
    put_at(files, "data_2.jsonl", rows(3), 3)
    files.run()
    attempt(files, "verify")
    clear(files)
    put_at(files, "data_0.jsonl", rows(1), 4)
    files.run()
    files.run()
    days = [(r["id"], r["__START_AT"][9], (r["__END_AT"] or " " * 10)[9]) for r in files.dump()]
    assert days == [(1, "3", " "), (2, "3", "5"), (3, "4", "5")]


def test_a_load_waits_for_its_marker(files):
    define(files, 1)
    put(files, "2026-03-01/a.jsonl", rows(1, 2))
    put(files, "2026-03-01/_SUCCESS", "")
    files.run()
    shutil.rmtree(files.folder / "in/src/2026-03-01")
    put(files, "2026-03-02/a.jsonl", rows(1))
    assert "no _SUCCESS" in files.run().stderr
    put(files, "2026-03-03/a.jsonl", rows(1, 2, 3, 4))
    put(files, "2026-03-03/_SUCCESS", "")
    files.run(status=1).assert_error("load_incomplete", "2026-03-02")
    process = files.start()
    put(files, "2026-03-02/b.jsonl", rows(2, 3))
    put(files, "2026-03-02/_SUCCESS", "")
    files.await_rows(rows(1, 2, 3, 4))
    process.stop()
    assert changes(files) == "IIII"


@pytest.mark.parametrize("once", [False, True])
@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("t-000000000001.jsonl", "t-000000000000.jsonl"),
        ("t-00000-of-00002.jsonl", "t-00001-of-00002.jsonl"),
        ("part-00000.jsonl", "part-00001.jsonl"),
    ],
)
def test_a_load_that_shows_that_it_is_incomplete_waits(files, early, late, once):
    define(files, 1, once=once)
    staging = files.folder / "in/src" / ("_temporary" if early.startswith("part") else "other")
    staging.mkdir()
    put(files, early, rows(1))
    assert "waits for the rest" in files.run().stderr
    assert not files.feed_values()
    (status,) = files.local("status").objects
    assert (status["state"], status["error"]["code"]) == ("waiting", "load_incomplete")
    put(files, late, rows(2))
    staging.rmdir()
    files.run()
    assert files.local("status").objects[0]["state"] == "ok"
    files.check(rows(1, 2))


@pytest.mark.parametrize("parts", ["true", "false"])
@pytest.mark.parametrize(
    "names",
    [
        ("t_1.jsonl", "t_2.jsonl"),
        ("east.jsonl", "west.jsonl"),
        ("t_20260301_01.jsonl", "t_20260301_02.jsonl"),
        ("sold=1970-01-01/t.jsonl", "sold=1970-01-02/t.jsonl"),
    ],
)
def test_names_that_could_be_parts_or_images_are_refused_before_a_row_goes(files, names, parts):
    define(files, 1, "COLUMNS (id)")
    for key, name in enumerate(names, 1):
        put_at(files, name, rows(key), key)
    files.run(status=1).assert_error("load_parts_unclear", f"parts = '{parts}'")
    assert changes(files) == "I"
    define(files, 1, "COLUMNS (id)", parts=parts)
    files.run()
    files.check(rows(1, 2) if parts == "true" else rows(2))
    if parts == "true":
        clear(files)
        for key, name in enumerate(names, 2):
            put_at(files, name.replace("0301", "0302"), rows(key), 5)
        files.run()
        files.check(rows(2, 3))


@pytest.mark.parametrize("whole", [False, True])
def test_first_parts_in_plain_folders_do_not_delete_each_other(files, whole):
    define(files, 1)
    for key, folder in enumerate(("east", "west"), 1):
        put_at(files, f"{folder}/part-00000.jsonl", rows(key), key)
    files.run(status=1).assert_error("load_parts_unclear", "parts = 'true'", "_SUCCESS")
    assert changes(files) == "I"
    if whole:
        put(files, "west/_SUCCESS", [])
    else:
        define(files, 1, parts="true")
    files.run()
    files.check(rows(2) if whole else rows(1, 2))


@pytest.mark.parametrize("values", [("1", "2", "L"), ("2026-03-01", "2026-03-02", "unknown")])
def test_a_folder_column_with_one_value_that_is_no_stamp_gives_no_stamps(files, values):
    define(files, 1)
    for key, value in enumerate(values):
        put(files, f"size={value}/data_0.jsonl", rows(key))
    files.run()
    files.check([{"id": key, "size": value} for key, value in enumerate(values)])
    assert changes(files) == "III"


def test_a_count_after_a_date_is_refused_before_its_first_file_removes_rows(files):
    define(files, 1)
    put(files, "t_20260301.jsonl", rows(1, 2))
    put(files, "t_20260302_0001.jsonl", rows(1))
    put(files, "t_20260302_0002.jsonl", rows(2, 3))
    files.run(status=1).assert_error("load_parts_unclear")
    define(files, 1, parts="true")
    files.run()
    assert changes(files) == "III"


def test_parts_with_times_of_their_own_need_a_folder(files):
    define(files, 1, parts="true")
    names = ["t_20260301_101500_a1.jsonl", "t_20260301_101502_b1.jsonl"]
    for key, name in enumerate(names):
        put(files, name, rows(key))
    files.run(status=1).assert_error("load_parts_unclear", "into one folder")
    clear(files)
    for key, name in enumerate(names):
        put(files, f"2026-03-02/{name}", rows(key))
    files.run()
    define(files, 1)
    for key, name in enumerate([*names, "_SUCCESS"]):
        put(files, f"2026-03-03/{name}", rows(key))
    files.run()
    assert changes(files) == "II"


def test_a_bad_part_refuses_the_whole_load(files):
    define(files, 1)
    put(files, "part-0.jsonl", rows(1, 2))
    put(files, "part-1.jsonl", "")
    put(files, "part-2.jsonl", rows(3, None))
    files.run(status=1).assert_error("null_key", 'line 2 of "part-2.jsonl"')
    put(files, "part-1.jsonl", rows(2))
    put(files, "part-2.jsonl", rows(3))
    files.run(status=1).assert_error('line 2 of "part-0.jsonl" and line 1 of "part-1.jsonl"', "parts = 'false'")
    assert not files.feed_values()
    define(files, 1, parts="false")
    files.run()
    files.check(rows(3))


@pytest.mark.parametrize("load", ["image", "additional"])
def test_a_killed_load_is_finished_from_its_own_parts(job, load):
    model = Model(load, 2)
    define(job, 2, load=load)
    first, second, _ = nights(2)
    put(job, "1/part-0.jsonl", first)
    job.run()
    put(job, "2/part-0.jsonl", second[:10])
    put(job, "2/part-1.jsonl", second[10:20])
    job.crash("loading:3", "--batch-records", 3)
    shutil.rmtree(job.state / "loads")
    put(job, "2/part-2.jsonl", second[20:])
    job.run()
    model.load(1, first)
    model.load(2, second)
    job.check(model.rows, 2, model.keys)
