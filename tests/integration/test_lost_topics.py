"""Records that a source or a feed has lost are never passed over in silence, and each way out works."""

import re
import shlex

import pytest

from support import repairs
from support.jobs import PLAIN, flow
from support.records import Record
from support.served import Served


def rows(keys, seq=1):
    return [{"id": key, "v": seq, "op": "U", "seq": seq} for key in keys]


def table(keys, seq=1):
    return [{"id": key, "v": seq} for key in keys]


def follow_hint(job, stderr, command):
    """Gives the command as the error prints it."""
    words = shlex.split(re.search(rf"`tideline ({command} PIPELINE[^`]*)`", stderr)[1])
    return job.command(*(job.pipeline if word == "PIPELINE" else word for word in words))


@pytest.fixture
def started(group):
    group.source(partitions=1)
    group.define(flow(PLAIN))
    group.add_rows(rows(range(5)))
    group.run()
    return group


def test_the_skip_of_a_bad_record_accepts_no_loss(started):
    started.add([Record(b"5", b"{")])
    started.add_rows(rows(range(6, 10)))
    bad = started.run(status=1).stderr
    started.kafka.expire(started.topic(), 0, 8)
    for _ in range(2):
        follow_hint(started, bad, "dead-letters skip")
        expired = started.run(status=1)
        expired.assert_error("source_offset_expired")
    follow_hint(started, expired.stderr, "dead-letters skip")
    started.run()
    started.check(table([*range(5), 8, 9]))


def test_a_reported_loss_is_accepted_only_as_far_as_it_went(started):
    started.add_rows(rows(range(5, 10)))
    for stopped_at, oldest in [(5, 7), (7, 9)]:
        started.kafka.expire(started.topic(), 0, oldest)
        started.run(status=1).assert_error("source_offset_expired", started.place(0, stopped_at))
        started.command(
            "dead-letters", "skip", started.pipeline, "--at", f"{started.topic()}:0:{stopped_at}", "--execute"
        )
    started.run()
    started.check(table([*range(5), 9]))


def assert_refilled(job, stderr):
    follow_hint(job, stderr, "resend")
    job.run()
    assert job.status()["state"] == "ok"
    assert job.dump() == table(range(5), 2)
    changes = [(value["__change"], value["id"], value["v"]) for value in job.feed_values()]
    assert changes == [(kind, key, seq) for kind, seq in [("I", 1), ("U", 2)] for key in range(5)]


def test_a_feed_topic_that_was_deleted_stops_the_table_until_it_is_filled(started):
    started.kafka.delete(started.own_topic("feed"))
    started.add_rows(rows(range(5), 2))
    stopped = started.run(status=1)
    stopped.assert_error("feed_lost")
    repairs.attempt(started, "rollback", "--to", "empty", "--execute", status=1).assert_error("feed_lost")
    assert_refilled(started, stopped.stderr)


def test_so_does_one_that_is_made_again_while_the_table_runs(started):
    process = started.start()
    started.await_members(1)
    started.kafka.delete(started.own_topic("feed"))
    started.kafka.create(started.own_topic("feed"), 1)
    started.add_rows(rows(range(5), 2))
    error = started.await_stopped()["error"]
    assert error["code"] == "feed_lost"
    process.stop(status=(0, 1))
    started.await_members(0)
    assert_refilled(started, error["hint"])


def test_a_table_that_begins_after_records_expired_is_incomplete_until_that_is_meant(group):
    group.source(partitions=1)
    group.define(flow(PLAIN))
    group.add_rows(rows(range(5)))
    group.kafka.expire(group.topic(), 0, 2)
    group.run().assert_says("warning", "expired")
    status = group.status()
    assert (status["state"], status["error"]["code"]) == ("incomplete", "source_start_expired")
    assert group.local("sql", "select state from lake_meta.tables").objects == [{"state": "incomplete"}]
    served = Served(group)
    shown = served.await_table(lambda table: table["state"] == "incomplete", "the notice")
    assert shown["error"]["code"] == "source_start_expired"
    served.process.stop()
    group.source(start="earliest")
    group.define(flow(PLAIN))
    group.run()
    assert group.status()["state"] == "ok"
    group.check(table(range(2, 5)))


def test_a_table_waits_while_its_source_folder_is_gone(job):
    if job.connection:
        job.file_source("src")
    job.define(flow(PLAIN))
    folder = job.folder / "in" / "src"
    (folder / "1.jsonl").write_text('{"id":0,"v":1,"op":"U","seq":1}\n')
    process = job.start()
    job.wait_until(job.output_size, "the first row")
    away = folder.rename(job.folder / "away")
    job.wait_until(lambda: job.status()["state"] == "waiting", "the table to wait", pause=0.3)
    assert job.status()["error"]["code"] == "source_path_missing"
    (away / "2.jsonl").write_text('{"id":1,"v":1,"op":"U","seq":1}\n')
    away.rename(folder)
    job.await_rows(table(range(2)))
    assert job.status()["state"] == "ok"
    process.stop()
