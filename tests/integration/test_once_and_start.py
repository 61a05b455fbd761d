"""Where reading begins and ends: the `start` option, and ONCE flows."""

import shutil
from dataclasses import replace

import pytest

from support.jobs import PLAIN, KafkaJob, flow
from support.records import plain
from support.values import dumps, instant

BACKFILL = flow(PLAIN, source="old").replace("AUTO CDC", "AUTO CDC ONCE")


def changes(ids, seq=1):
    return [{"id": key, "op": "U", "seq": seq, "v": seq} for key in ids]


def rows(ids, seq=1):
    return [{"id": key, "v": seq} for key in ids]


def remove_source(job, source):
    if isinstance(job, KafkaJob):
        job.kafka.delete(job.topic(source))
    else:
        shutil.rmtree(job.folder / "in" / source)


def test_once_keeps_its_first_ends_and_outlives_its_source(job):
    job.source("old", partitions=2)
    job.define(BACKFILL + flow(PLAIN))
    job.add_rows(changes(range(20)), "old")
    job.crash("applied:1")
    job.add_rows(changes(range(100, 110)), "old")
    if isinstance(job, KafkaJob):
        job.lose_state()
    job.run()
    job.check(rows(range(20)))

    # On Kafka, some of these keys are in the shards of the flow that has ended.
    remove_source(job, "old")
    job.add_rows(changes(range(30), seq=2))
    job.run()
    job.check(rows(range(30), seq=2))
    status = job.status()
    assert status["state"] == "ok"
    assert status["lag"] == (0 if isinstance(job, KafkaJob) else None)


def test_once_on_a_file_that_grows(files):
    files.source("old")
    files.define(BACKFILL)
    path = files.add_text("".join(dumps(row) + "\n" for row in changes(range(6))), "old")
    files.run("--batch-records", 2, env={"TIDELINE_FAULT": "checkpointed:2"}, status=-9)
    assert len(files.dump()) == 2
    with path.open("a") as file:
        file.write(dumps(changes([99])[0]) + "\n")
    files.start().wait().assert_says("has read its source once")
    files.check(rows(range(6)))

    files.define(flow(PLAIN, source="old"))
    files.run()
    files.check(rows([*range(6), 99]))


def test_once_waits_for_its_path_to_exist(files):
    files.source("old")
    files.define(BACKFILL + flow(PLAIN))
    remove_source(files, "old")
    files.run(status=1).assert_error("no file or folder")
    (files.folder / "in" / "old").mkdir()
    files.add_rows(changes([1]), "old")
    files.run()
    files.check(rows([1]))


@pytest.mark.parametrize("old", [[], [1, 2], range(100, 300)])
def test_files_start_at_the_end_that_they_first_had(files, old):
    files.source(start="latest")
    files.define(flow(PLAIN))
    files.add_rows(changes(old))
    files.add_rows(changes(old))
    files.run()
    files.add_rows(changes([3]))
    files.run()
    files.check(rows([3]))


def test_files_start_at_their_first_record_that_is_not_older(files):
    files.source(start="1970-01-01T00:00:02Z")
    files.define(flow(PLAIN))
    times = [1000, 1999, 2000, 1000]
    files.add(replace(plain(row), timestamp_ms=ms) for row, ms in zip(changes([1, 2, 3, 4]), times, strict=True))
    files.run()
    files.check(rows([3, 4]))


def test_a_start_time_is_refused_for_records_without_one(files):
    files.source(start="2026-03-01")
    files.define(flow(PLAIN))
    files.add_rows(changes([1]))
    for _ in range(2):
        files.run(status=1).assert_error("start_without_times", "WHERE")


def test_start_is_resolved_once(group):
    moment_ms = 1_800_000_000_000
    group.source("live", partitions=2, start="latest")
    group.source("timed", partitions=3, start=instant(moment_ms * 1000))
    group.define(flow(PLAIN, source="live") + flow(PLAIN, table="u", source="timed"))
    group.add_rows(changes(range(10)), "live")
    # Partition 0 has records on both sides of the moment, 1 only before it, and 2 none.
    timed = [(0, 0, -1), (1, 0, 0), (2, 0, -5), (3, 1, -1)]
    group.add(
        [replace(plain(changes([key])[0]).to(at), timestamp_ms=moment_ms + after) for key, at, after in timed], "timed"
    )
    group.crash("prepared:1")
    group.lose_state()
    group.add_rows(changes(range(10, 20)), "live")
    group.source("live", start="earliest")
    group.define(flow(PLAIN, source="live") + flow(PLAIN, table="u", source="timed"))
    group.run()
    group.check(rows(range(10, 20)))
    group.check(rows([1, 2]), table="u")
