"""On files, more threads change nothing but the speed."""

import json

import pytest

from support.jobs import flow
from support.loads import define, put
from support.records import Record, postgres
from support.workload import Table, Traffic


def eventful_records():
    """New columns, a wider type, bad records, deletes, late changes and a truncate, each in the midst of a backlog."""
    for n in range(1, 6000):
        row = {"id": n * 7 % 400, "amount": n if n < 3500 else n + 0.5} | ({f"new{n // 1300}": n} if n > 1300 else {})
        if n % 977 == 0:
            yield Record(b'{"id":1}', b'{"op":')
        if n == 4321:
            yield postgres("t", None, n * 10)
        else:
            yield postgres("d" if n % 11 == 0 else "u", row, n * 10 - (4005 if n % 13 == 0 and n > 500 else 0))


@pytest.mark.parametrize("scd_type", [1, 2])
def test_the_output_is_that_of_one_thread(files, scd_type):
    files.define("CREATE STREAMING TABLE t TBLPROPERTIES ('on_error' = 'dead-letter');\n" + flow("KEYS (id)", scd_type))
    files.add(eventful_records())

    def output(*flags):
        files.lose_state()
        files.run(*flags)
        feed = b"".join(path.read_bytes() for path in files.feed_files())
        letters = "".join(path.read_text() for path in sorted((files.state / "dead-letters").rglob("*.jsonl")))
        return feed, [json.loads(line)["offset"] for line in letters.splitlines()], files.dump()

    alone = output()
    assert alone[0].count(b"\n") > 4000
    assert len(alone[1]) == 6
    assert output("--threads", 2) == alone
    assert output("--threads", 4, "--batch-records", 700) == alone


@pytest.mark.parametrize("fault", ["applied:3", "prepared:3", "committed:3"])
def test_what_was_read_ahead_is_read_again_after_a_crash(files, fault):
    traffic = Traffic(files)
    traffic.send(500)
    files.crash(fault, "--threads", 3, "--batch-records", 50)
    files.run("--threads", 3, "--batch-records", 50)
    traffic.check()


def test_a_checkpoint_is_written_in_parts(files):
    traffic = Traffic(files, keys=20_000, tables=(Table("versions", 2),))
    traffic.send(25_000)
    files.run("--threads", 3)
    traffic.check()


def test_a_load_gives_the_feed_and_the_first_error_of_one_thread(files):
    define(files, 2)
    first = [{"id": n * 7919 % 9000, "v": "a"} | ({"late": n} if n > 5000 else {}) for n in range(9000)]
    second = [row | {"v": "b"} if row["id"] % 100 == 0 else row for row in first if row["id"] % 1000 != 1]
    put(files, "1.jsonl", first)
    put(files, "2.jsonl", second)
    put(files, "3.jsonl", [*first[:6000], {"id": None}, *first[6000:6100], {"id": None}])

    def output(threads):
        files.lose_state()
        files.run("--threads", threads, status=1).assert_error("line 6001")
        return files.feed_values()

    alone = output(1)
    assert len(alone) == 9000 + 2 * 90 + 9
    assert output(3) == alone


def test_a_small_load_seeks_past_the_keys_that_it_keeps(files):
    define(files, 1, load="full")
    put(files, "1.jsonl", [{"id": key, "v": "a"} for key in range(8000)])
    put(files, "2.jsonl", [{"id": 1, "v": "b"}, {"id": 3000, "v": "a"}, {"id": 7000, "v": "b"}, {"id": 9000, "v": "b"}])
    files.run()
    assert [value["id"] for value in files.feed_values()[8000:]] == [1, 7000, 9000]
