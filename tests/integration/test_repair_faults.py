"""Repairs that must be refused, that change a table's kind, or that meet dead letters and kills."""

import time
from dataclasses import replace

import duckdb
import pytest

from support import repairs
from support.jobs import PLAIN, flow
from support.kafka import EAGER_COMPACTION
from support.product import KILLED
from support.records import TOAST, Record, key_change, plain, postgres
from support.values import assert_same_rows, loads, without


def change(key, value, seq):
    return {"id": key, "v": value, "op": "U", "seq": seq}


def filled(job, scd_type=2, partitions=3):
    job.source(partitions=partitions)
    job.define(flow(PLAIN, scd_type))
    job.add_rows([change(key, f"v{key}-{seq}", seq) for seq in (1, 2) for key in range(8)])
    job.run()
    return job.dump()


def test_a_running_pipeline_refuses_a_repair_but_not_a_look(job):
    rows = filled(job)
    member = job.start()
    job.add_rows([change(9, "a", 1)])
    job.await_rows([*rows, {"id": 9, "v": "a", "__START_AT": 1}], 2)
    elsewhere = "b" if job.connection else "a"
    repairs.attempt(job, "rollback", "--to", "empty", "--execute", status=1, member=elsewhere).assert_error("stopped")
    assert repairs.counts(repairs.preview(job, "rollback", "--to", "empty")) == (0, 0, 17)
    repairs.attempt(job, "verify")
    assert member.stop().stderr.count("assigned") == (1 if job.connection else 0)
    assert len(job.feed(2).rows) == 17


def test_a_compacted_source_is_a_gap(group):
    group.kafka.create(group.topic(), 1, EAGER_COMPACTION)
    group.define(f"CREATE SOURCE s WITH (topic = '{group.topic()}');" + flow(PLAIN, 2, source="s"))
    group.add_rows([change(0, "first", 1), *(change(1, "a", seq) for seq in range(1, 5))])
    group.run()
    group.kafka.configure(group.topic(), {"cleanup.policy": "compact"})

    def compacted():
        # Only a later write rolls a segment, and only a rolled segment is compacted.
        group.add([replace(plain(change(2, "a", 1), ("id",)), timestamp_ms=int(time.time() * 1000))])
        return sum(loads(record.key) == {"id": 1} for record in group.kafka.read(group.topic())) == 1

    group.wait_until(compacted, "compaction", pause=1)
    repairs.attempt(group, "replay", "--from", "source", "--execute", status=1).assert_error("input_gap", "compacted")
    assert group.status()["repairs"] == []


def test_an_expired_source_refuses_a_rollback_that_needs_it(group):
    rows = filled(group, partitions=1)
    saved = repairs.checkpoint(group, "old")
    group.add_rows([change(1, "b", 3), change(2, "b", 3)])
    group.run()
    group.kafka.expire(group.topic(), 0, 17)
    for to in (saved, "empty"):
        repairs.attempt(group, "rollback", "--to", to, "--execute", status=1).assert_error("input_gap")
    assert len(group.dump()) == len(rows) + 2
    group.source(start="latest")
    group.define(flow(PLAIN, 2))
    repairs.execute(group, "rollback", "--to", "empty")
    group.add_rows([change(1, "anew", 4)])
    group.run()
    group.check([{"id": 1, "v": "anew", "__START_AT": 4}], 2)


@pytest.mark.parametrize("damage", ["missing", "rewritten", "cut"])
def test_a_file_that_is_not_as_it_was_is_a_gap(files, damage):
    rows = filled(files)
    path = files.folder / "in/src/00000.jsonl"
    text = path.read_text()
    path.unlink()
    if damage != "missing":
        path.write_text(text.replace("v3-1", "v3-X") if damage == "rewritten" else text[: text.index("\n") + 1])
    repairs.attempt(files, "replay", "--from", "source", "--execute", status=1).assert_error("input_gap", "00000.jsonl")
    files.check(rows, 2)
    assert sorted(path.name for path in files.state.iterdir()) == ["feed", "lock", "store"]


def test_files_are_replayed_in_the_order_that_they_came_and_no_further(files):
    files.define(flow(PLAIN))
    for name, value in (("b", "first"), ("a", "second")):
        (files.folder / f"in/src/{name}.jsonl").write_text(f'{{"id":1,"v":"{value}","seq":1}}\n')
        files.run()
    with (files.folder / "in/src/b.jsonl").open("a") as grown:
        grown.write('{"id":2,"v":"unread","seq":1}\n')
    assert repairs.counts(repairs.execute(files, "replay", "--from", "source")) == (0, 0, 0)
    files.run()
    files.check([{"id": 1, "v": "second"}, {"id": 2, "v": "unread"}])


def test_verify_prints_the_keys_that_differ(job):
    filled(job)
    job.define(flow(PLAIN + " WHERE id NOT IN (2, 5)", 2))
    result = repairs.attempt(job, "verify", status=3)
    assert [finding["key"] for finding in result.objects] == [{"id": 2}, {"id": 5}]


def test_a_damaged_checkpoint_is_refused_by_name(files):
    rows = filled(files)
    saved = repairs.checkpoint(files, "old")
    path = max((files.folder / "saved").rglob("*"), key=lambda path: path.is_file() and path.stat().st_size)
    data = path.read_bytes()
    path.unlink()
    path.write_bytes(data[:20] + bytes([data[20] ^ 1]) + data[21:])
    repairs.attempt(files, "rollback", "--to", saved, "--execute", status=1).assert_error(path.name)
    files.check(rows, 2)


@pytest.mark.parametrize("fault", ["archived:1", "committed:1", "committed:3", "grafted:1"])
def test_a_killed_prune_archives_each_version_once(files, fault):
    filled(files)
    prune = ["prune", "--before", 2, "--archive", "old", "--batch-records", 2, "--execute"]
    repairs.attempt(files, *prune, env={"TIDELINE_FAULT": fault}, status=KILLED)
    assert not list((files.folder / "old/t").glob(".*"))
    if fault == "committed:3":
        (path,) = (files.folder / "old/t").glob("*.parquet")
        data = path.read_bytes()
        path.write_bytes(data[:30] + bytes([data[30] ^ 1]) + data[31:])
        repairs.attempt(files, *prune, status=1).assert_error("archive_damaged", path.name)
        path.write_bytes(data)
    assert repairs.attempt(files, *prune).objects[0]["pruned"] == 8
    archived = duckdb.sql(f"SELECT v FROM read_parquet('{files.folder}/old/t/*') ORDER BY id").fetchall()
    assert archived == [(f"v{key}-1",) for key in range(8)] and len(files.dump()) == 8


def test_an_unfinished_repair_stops_the_table_and_is_taken_up_where_it_stopped(job):
    rows = filled(job)
    size = len(job.feed(2).values)
    options = {"env": {"TIDELINE_FAULT": "committed:3"}, "status": KILLED}
    repairs.attempt(job, "resend", "--batch-records", 2, "--execute", **options)
    assert "resend" in job.status()["error"]["hint"]
    job.run(status=1).assert_error("repair_unfinished")
    job.command("checkpoint", "create", "half", status=1).assert_error("repair_unfinished")
    repairs.attempt(job, "prune", "--before", 2, "--execute", status=1).assert_error("resend")
    assert repairs.counts(repairs.execute(job, "resend")) == (16, 0, 0)
    job.run()
    assert job.status()["state"] == "ok"
    resent = [value for value in job.feed_values() if value["__seq"] > size // 8]
    assert_same_rows([without(value, "__change", "__seq", "__stamp", "__late") for value in resent], rows)


@pytest.mark.parametrize("fault", [None, "committed:3", "committed:8"])
@pytest.mark.parametrize("kind", ["keys", "type"])
def test_rows_of_another_kind_all_go_before_the_new_ones_come(job, kind, fault):
    if job.connection and fault == "committed:3":
        fault = "announced:1"
    old = filled(job)
    job.define(flow(PLAIN.replace("(id)", "(v)"), 2) if kind == "keys" else flow(PLAIN, 1))
    replay = ["replay", "--from", "source", "--batch-records", 2]
    if fault:
        repairs.attempt(job, *replay, "--execute", env={"TIDELINE_FAULT": fault}, status=KILLED)
    repairs.execute(job, *replay)
    repairs.attempt(job, "verify")
    rows = job.dump()
    assert len(rows) == (16 if kind == "keys" else 8)
    repaired = [value for value in job.feed_values() if value["__late"]]
    for operation, want in (("D", old), ("I", rows)):
        sent = [
            without(value, "__change", "__seq", "__stamp", "__late")
            for value in repaired
            if value["__change"] == operation
        ]
        assert_same_rows(sent, want)
    if not job.connection:
        assert "".join(value["__change"] for value in repaired) == "D" * 16 + "I" * len(rows)


def test_key_changes_carry_their_columns_across_shards_in_a_replay(group):
    group.define(flow("KEYS (id)", 2))
    group.add(postgres("c", {"id": key, "doc": f"doc{key}"}, 10 + key) for key in range(6))
    group.add(record for key in range(6) for record in key_change(key, {"id": key + 10, "doc": TOAST}, 50 + key))
    group.run()
    rows = group.dump()
    assert [row["doc"] for row in rows if row["id"] >= 10] == [f"doc{key}" for key in range(6)]
    assert repairs.counts(repairs.execute(group, "replay", "--from", "source")) == (0, 0, 0)
    group.check(rows, 2)


def test_a_replay_keeps_mended_letters_and_sets_new_ones_aside(files):
    table = "CREATE STREAMING TABLE t {} TBLPROPERTIES ('on_error' = '{}');\n"
    files.define(table.format("", "dead-letter") + flow(PLAIN))
    files.add([plain(change(1, "7", 1)), plain(change(2, "x", 1)), Record(None, b'{"id":3,"v":"8","seq":oops}')])
    files.run()
    (path,) = (files.state / "dead-letters/t").iterdir()
    path.write_text(path.read_text().replace("oops", "1"))
    files.command("dead-letters", "redrive", files.pipeline, "--execute")
    files.run()
    assert repairs.counts(repairs.execute(files, "replay", "--from", "source")) == (0, 0, 0)

    files.define(table.format("(v INT)", "stop") + flow(PLAIN))
    repairs.attempt(files, "replay", "--from", "source", "--execute", status=1).assert_error("line 2", "dead-letter")
    files.define(table.format("(v INT)", "dead-letter") + flow(PLAIN))
    assert repairs.execute(files, "replay", "--from", "source")["dead_letters"] == 1
    files.check([{"id": 1, "v": 7}, {"id": 3, "v": 8}])
    assert [letter["offset"] for letter in files.command("dead-letters", "list").objects] == [2]
    assert repairs.execute(files, "replay", "--from", "source")["dead_letters"] == 0


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("", flow(PLAIN.replace("op, seq", "op"), 2), "not stored"),
        ("", flow(PLAIN + " WHERE id > 1", 2), "rule"),
        ("", flow(PLAIN, 1), "SCD type"),
        ("CREATE STREAMING TABLE t TBLPROPERTIES ('deletes' = 'ignore');", flow(PLAIN, 2), "ignored"),
    ],
    ids=["wider", "where", "type", "ignored"],
)
def test_what_was_not_stored_cannot_be_replayed_from_the_store(files, before, after, reason):
    files.define(before + flow(PLAIN, 2))
    files.add_rows([change(1, "a", 1)])
    files.run()
    files.define(after)
    repairs.attempt(files, "replay", "--from", "stored", "--execute", status=2).assert_error(reason, "--from source")


def test_deletes_and_truncates_can_be_ignored_after_the_fact(files):
    files.define(flow("KEYS (id)", 2))
    files.add(
        [postgres("c", {"id": 1, "v": "a"}, 1), postgres("d", {"id": 1}, 2), postgres("c", {"id": 1, "v": "a"}, 3)]
    )
    files.add([postgres("t", None, 4)])
    files.run()
    files.define("CREATE STREAMING TABLE t TBLPROPERTIES ('deletes' = 'ignore');" + flow("KEYS (id)", 2))
    assert repairs.counts(repairs.execute(files, "replay", "--from", "stored")) == (0, 1, 1)
    repairs.attempt(files, "verify")
