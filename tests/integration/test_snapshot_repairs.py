"""The repairs on a table that is filled FROM SNAPSHOT: each works, or is refused by name."""

import os

import pytest

from support.loads import Model, define, nights, put
from support.repairs import attempt, checkpoint, counts, execute
from support.values import assert_same_rows


def check(files, model):
    assert_same_rows(files.dump(), model.rows)
    assert_same_rows(files.feed(2, model.keys, dense=False).rows, model.rows)


@pytest.mark.parametrize("load", ["deltaimage", "reload", "overwrite", "additional"])
def test_replay_verify_and_rollback(files, load):
    model = Model(load, 2)
    define(files, 2, load=load, delta_column="day")
    first, second, third = nights(2)
    put(files, "1.jsonl", first)
    model.load(1, first)
    files.run()
    put(files, "2.jsonl", second)
    model.load(2, second)
    files.crash("loading:3", "--batch-records", 3)
    attempt(files, "verify", status=1).assert_error("middle of a load")
    saved = checkpoint(files, "half")
    files.run()
    put(files, "3.jsonl", third)
    for base in ("source", "stored", saved):
        assert counts(execute(files, "replay", "--from", base)) == (0, 0, 0)
    model.load(3, third)
    files.run()
    attempt(files, "verify")

    for goal in (saved, "empty"):
        execute(files, "rollback", "--to", goal)
        assert files.status()["state"] == ("ok" if goal == "empty" else "loading")
        files.run()
        check(files, model)
        assert files.status()["watermark"] == model.watermark


def test_a_replay_needs_the_files_as_they_were(files):
    define(files, 2)
    first, second, _ = nights(3)
    os.utime(put(files, "a.jsonl", first), (1, 1))
    path = put(files, "b.jsonl", second)
    files.run()
    put(files, "a.jsonl", first)
    attempt(files, "verify")
    put(files, "b.jsonl", first)
    attempt(files, "replay", "--from", "source", status=1).assert_error("input_gap", "has changed")
    path.unlink()
    attempt(files, "replay", "--from", "source", status=1).assert_error("input_gap", "2 loads")


def test_an_erased_key_does_not_come_back_from_a_file_that_left_it_unchanged(files):
    define(files, 2)
    for night in (1, 2):
        put(files, f"{night}.jsonl", [{"id": 1}, {"id": 2}])
    files.run()
    attempt(files, "erase", "t", 1, "--execute")
    attempt(files, "verify", status=2).assert_error("cannot be repeated", "erased")
    execute(files, "rollback", "--to", "empty")
    files.run()
    assert [row["id"] for row in files.dump()] == [2]


def test_after_a_rollback_to_a_stamp_the_next_load_goes_on_from_there(files):
    model = Model("image", 2)
    define(files, 2)
    first, second, third = nights(4)
    put(files, "1.jsonl", first)
    put(files, "2.jsonl", second)
    files.run()
    execute(files, "rollback", "--to", 1)
    put(files, "3.jsonl", third)
    files.run()
    model.load(1, first)
    model.load(3, third)
    check(files, model)
    attempt(files, "replay", "--from", "source", status=2).assert_error("rolled back to a stamp")
