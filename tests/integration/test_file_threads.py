"""On files, more threads change nothing but the speed."""

import json

import pytest

from support.jobs import flow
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
