"""Failure stays local, and a bad record is set aside, listed, skipped or redriven without stopping the job."""

import re
from dataclasses import replace

import pytest

from support.jobs import PLAIN, KafkaJob, flow
from support.records import Record, encode, plain
from support.values import assert_same_rows

DEAD_LETTERS = "CREATE STREAMING TABLE t TBLPROPERTIES ('on_error' = 'dead-letter');\n"

# Of three partitions, keys 1 and 3 are in 0, key 2 is in 1, and key 4 is in 2.
MALFORMED = Record(b'{"id":1}', b'{"id":1,"v":', {"trace": b"abc"})


def good(key, v="a", seq=1):
    return plain({"id": key, "v": v, "op": "U", "seq": seq}, ("id",))


def table(*keys):
    return [{"id": key, "v": "a"} for key in keys]


def listed(job):
    return job.command("dead-letters", "list").objects


def test_a_bad_record_stops_one_partition_of_one_table_and_the_process_stays_up(group):
    group.source("other")
    group.define(flow(PLAIN) + flow(PLAIN, table="u", source="other"))
    group.add([good(1), MALFORMED, good(3)])
    process = group.start()
    status = group.await_stopped()
    assert re.search(group.place(0, 1), status["error"]["message"]) and status["error"]["hint"]
    assert [shard["partition"] for shard in status["shards"] if shard["state"] == "stopped"] == [0]

    group.add([good(2), good(4)])
    group.add([good(1), good(2)], "other")
    group.await_rows(table(1, 2, 4))
    group.await_rows(table(1, 2), table="u")
    assert group.status("u")["state"] == "ok"
    process.stop(status=(0, 1)).assert_error(group.place(0, 1))


def test_once_finishes_the_other_tables_and_then_fails(job):
    job.source("other")
    job.define(flow(PLAIN) + flow(PLAIN, table="u", source="other"))
    job.add([good(1), MALFORMED])
    job.add([good(key) for key in range(50)], "other")
    job.run("--batch-records", 10, status=1)
    job.check(table(1))
    job.check(table(*range(50)), table="u")


def test_a_dead_letter_has_the_original_bytes_and_connects_headers(group):
    wrong_magic_byte = Record(b'{"id":1}', b"\x07\x00\xff\xfe")
    group.define(DEAD_LETTERS + flow(PLAIN))
    group.add([good(1), MALFORMED, wrong_magic_byte, good(3), good(2)])
    group.run()
    group.check(table(1, 2, 3))

    letters = group.kafka.read(f"{group.name}.dead-letters")
    assert [(each.key, each.value) for each in letters] == [
        (bad.key, bad.value) for bad in (MALFORMED, wrong_magic_byte)
    ]
    place = {"topic": group.topic().encode(), "partition": b"0", "offset": b"1"}
    assert letters[0].headers.items() >= {f"__connect.errors.{name}": value for name, value in place.items()}.items()
    assert letters[0].headers["__connect.errors.exception.message"] and letters[0].headers["trace"] == b"abc"
    assert [(each["table"], each["source"], each["partition"], each["offset"]) for each in listed(group)] == [
        ("t", group.topic(), 0, 1),
        ("t", group.topic(), 0, 2),
    ]


@pytest.mark.parametrize("point", ["prepared", "committed"])
def test_a_dead_letter_is_written_once_through_a_kill(job, point):
    job.define(DEAD_LETTERS + flow(PLAIN))
    job.add([good(1), MALFORMED, good(3)] * 4)
    job.crash(f"{point}:2", "--batch-records", 3)
    job.run()
    job.check(table(1, 3))
    letters = listed(job)
    assert len({letter["offset"] for letter in letters}) == len(letters) == job.status()["counts"]["dead_letters"] == 4
    assert all(letter["code"] and letter["message"] for letter in letters)


def test_skip_frees_a_stopped_table_while_it_runs(job):
    job.define(flow(PLAIN))
    job.add([good(1), MALFORMED, good(3)])
    process = job.start()
    message = job.await_stopped()["error"]["message"]
    place = (
        f"{job.topic()}:0:1" if isinstance(job, KafkaJob) else re.search(r'file "(.*?)" line 2', message)[1] + ":0:2"
    )

    job.command("dead-letters", "skip", job.pipeline, "--at", place)
    assert job.status()["state"] == "stopped" and not listed(job)
    job.command("dead-letters", "skip", job.pipeline, "--at", place, "--execute")
    job.await_rows(table(1, 3))
    assert len(listed(job)) == 1 and job.status()["state"] == "ok"

    job.add([MALFORMED, good(3, "after", 2)])
    job.await_stopped()
    process.stop(status=(0, 1))
    job.check(table(1, 3))


def test_a_redriven_record_that_is_still_bad_is_set_aside_again(job):
    job.define(DEAD_LETTERS + flow(PLAIN))
    job.add([good(1), MALFORMED, good(3)])
    process = job.start()
    job.await_rows(table(1, 3))
    (before,) = listed(job)

    job.command("dead-letters", "redrive", job.pipeline, "--execute")
    job.wait_until(lambda: job.status()["counts"]["dead_letters"] == 2, "the redrive", pause=0.3)
    (after,) = listed(job)
    assert all(after[name] == before[name] for name in ("source", "partition", "offset", "code"))
    process.stop()
    assert len(job.check(table(1, 3)).values) == 2


def test_a_mended_dead_letter_takes_its_place_in_the_order(group):
    topic = f"{group.name}.dead-letters"
    group.define(DEAD_LETTERS + flow(PLAIN, 2))
    group.add([good(1, "a", 1), good(1, "b", None), good(1, "c", 3)])
    process = group.start()
    (letter,) = group.wait_until(lambda: group.kafka.read(topic), "the dead letter")
    mended = encode({"id": 1, "v": "b", "op": "U", "seq": 2})
    group.kafka.send(topic, [replace(letter, value=mended)])

    group.command("dead-letters", "redrive", group.pipeline, "--execute")
    spans = [("a", 1, 2), ("b", 2, 3), ("c", 3, None)]
    versions = [{"id": 1, "v": v, "__START_AT": start, "__END_AT": end} for v, start, end in spans]
    group.await_rows(versions, 2)
    process.stop()
    assert_same_rows(group.dump(), versions)
