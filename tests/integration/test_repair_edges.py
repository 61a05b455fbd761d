"""Prunes, erasures and replays at their edges, on files."""

import shutil

import pytest

from support import repairs
from support.captures import Capture
from support.jobs import PLAIN, flow
from support.product import KILLED
from support.records import postgres, stamp
from support.values import load_lines


def change(key, value, seq, op="U"):
    return {"id": key, "v": value, "op": op, "seq": seq}


def test_a_killed_prune_must_be_finished_with_its_archive_or_without(files):
    files.define(flow(PLAIN, 2))
    files.add_rows([change(key, seq, seq) for seq in (1, 2) for key in range(4)])
    files.run()
    prune = ["prune", "--before", 2, "--batch-records", 1]
    repairs.attempt(
        files, *prune, "--archive", "old", "--execute", env={"TIDELINE_FAULT": "committed:3"}, status=KILLED
    )
    repairs.attempt(files, "replay", "--from", "source", "--execute", status=1).assert_error("prune --before 2")
    repairs.attempt(files, "erase", "t", 3, "--execute", status=1).assert_error("Nothing was erased")
    shutil.rmtree(files.folder / "old")
    repairs.attempt(files, *prune, "--archive", "old", "--execute", status=1).assert_error("Without --archive")
    assert repairs.execute(files, *prune)["pruned"] == 4
    files.run()
    assert [row["v"] for row in files.dump()] == [2] * 4 and len(files.feed(2).rows) == 8


def test_a_late_change_above_the_floor_is_inherited_from(files):
    files.define(flow(PLAIN + " IGNORE NULL UPDATES", 2))
    files.add_rows([change(1, "a", 1), change(1, None, 2, "D"), change(1, None, 7)])
    files.run()
    repairs.execute(files, "prune", "--before", 5)
    files.add_rows([change(1, "late", 5)])
    files.run()
    assert files.dump() == [{"id": 1, "v": "late", "__START_AT": 5, "__END_AT": None}]


def test_a_prune_knows_its_files_when_they_are_read_again_in_another_order(files):
    files.define(flow(PLAIN, 2))
    for name, seqs in (("b", (1, 2, 3)), ("a", (8,)), ("bad", (9,))):
        files.add_rows([change(1, seq, seq) for seq in seqs])
        next((files.folder / "in/src").glob("0*")).rename(files.folder / f"in/src/{name}.jsonl")
        files.run()
    repairs.execute(files, "prune", "--before", 5)
    repairs.execute(files, "rollback", "--to", "empty")
    (files.folder / "in/src/bad.jsonl").unlink()
    files.run()
    assert [(row["v"], row["__START_AT"]) for row in files.dump()] == [(3, 3), (8, 8)]
    assert files.status()["lag"] in (0, None) and repairs.attempt(files, "verify").objects == []


def test_a_prune_that_would_stop_a_table_for_good_does_not_happen(files):
    for source in ("numbered", "empty"):
        files.source(source)
    files.define(flow("KEYS (id)") + flow(PLAIN, 2, "n", "numbered") + flow(PLAIN, 2, "e", "empty"))
    files.add([postgres("c", {"id": 1}, 1), postgres("d", {"id": 1}, 2)])
    files.add_rows([change(1, "a", 1)], "numbered")
    files.run()
    for flags, reason in (
        (["--before", "2024-13-45"], "stamp_mismatch"),
        (["--before", "2224-01-01"], "yet to come"),
        (["--before", stamp(3), "--archive", "in/numbered/old"], "a source reads"),
    ):
        repairs.attempt(files, "prune", "--table", "t", *flags, "--execute", status=2).assert_error(reason)
    result = repairs.attempt(files, "prune", "--before", stamp(3), "--execute")
    assert {summary["table"] for summary in result.objects} == {"t", "e"} and "left as it is" in result.stderr
    files.add([postgres("c", {"id": 2}, 4)])
    files.add_rows([change(1, "a", 1)], "empty")
    files.run()
    assert files.dump() == [{"id": 2}] and len(files.dump(table="e")) == 1


def test_a_key_whose_delete_was_pruned_stays_erased(files):
    files.define(flow(PLAIN))
    files.add_rows([change(1, "secret", 1)])
    files.run()
    saved = repairs.checkpoint(files, "old")
    files.add_rows([change(1, None, 2, "D")])
    files.run()
    repairs.execute(files, "prune", "--before", 3)
    repairs.execute(files, "erase", "t", 1)
    repairs.execute(files, "rollback", "--to", saved)
    files.check([])


def test_a_repairs_envelopes_have_its_time(files):
    files.define(flow(PLAIN) + "CREATE FEED f FROM t WITH (shape = 'debezium', path = 'out');")
    files.add_rows([change(1, "a", 1)])
    files.run()
    repairs.execute(files, "resend")
    first, again = (load_lines(path.read_text())[0] for path in sorted((files.folder / "out").glob("*.jsonl")))
    assert again["ts_ms"] >= first["ts_ms"]


@pytest.mark.parametrize("name", ["toast-key-change", "truncate"])
def test_a_replay_of_a_capture_publishes_nothing(files, name):
    files.define(flow("", 1, "t1") + flow("", 2, "t2"))
    files.add(Capture(name).records)
    files.run()
    summaries = repairs.attempt(files, "replay", "--from", "source", "--execute").objects
    assert [repairs.counts(summary) for summary in summaries] == [(0, 0, 0)] * 2
