"""Sources that are files, read by a consumer group."""

import os
import shutil

from support.jobs import PLAIN, flow
from support.records import Record
from support.values import dumps

BACKFILL = flow(PLAIN, source="old").replace("AUTO CDC", "AUTO CDC ONCE")


def changes(ids, seq=1):
    return [{"id": key, "op": "U", "seq": seq, "v": seq} for key in ids]


def rows(ids, seq=1):
    return [{"id": key, "v": seq} for key in ids]


def append(path, items):
    with path.open("a") as file:
        file.write("".join(dumps(item) + "\n" for item in items))


def test_a_backfill_and_a_topic_fill_one_table_through_kills(group):
    old = group.file_source("old")
    group.define(BACKFILL + flow(PLAIN))
    append(old / "a.jsonl", changes(range(30)))
    append(old / "b.jsonl", changes(range(30, 60)))
    # Keys that only the topic can teach: a route that was learnt from the files would move these records.
    group.add(Record(str(row["id"]).encode(), dumps(row).encode()) for row in changes(range(50, 70), seq=2))
    group.crash("committed:5", "--batch-records", 7)
    append(old / "c.jsonl", changes([99]))
    group.lose_state()
    group.crash("prepared:2", "--batch-records", 7)
    group.run("--threads", 2)
    want = rows(range(50)) + rows(range(50, 70), seq=2)
    group.check(want)

    status = group.status()
    assert (status["counts"]["records"], status["counts"]["forwarded"], status["lag"]) == (80, 60, 0)
    assert [(file["name"], file["lines"]) for file in status["files"]] == [("a.jsonl", 30), ("b.jsonl", 30)]
    assert [(shard["source"], shard["offset"]) for shard in status["shards"]][3:] == [("in/old/", 60)]
    [change] = group.command("history", "t", 31).objects[0]["__changes"]
    assert (change["source"], change["partition"], change["offset"]) == ("b.jsonl", 0, 2)
    assert f"topic {group.own_topic('feed')}" in group.command("plan", group.pipeline, "--output", "table").stdout

    shutil.rmtree(old)
    group.add_rows(changes([1], seq=3))
    group.run()
    group.check([row for row in want if row["id"] != 1] + rows([1], seq=3))


def test_files_alone_feed_kafka_and_pass_between_members(group):
    path = group.file_source("src") / "rows.jsonl"
    group.define(flow(PLAIN))
    append(path, changes(range(10)))
    first = group.start()
    group.await_rows(rows(range(10)))

    # Whichever member has the files, --once ends only when they have been read.
    append(path, changes(range(10, 20)))
    group.run(member="b")
    assert len(group.feed_values()) == 20
    first.stop()
    append(path, changes(range(5), seq=2))
    group.run(member="c")
    assert len(group.feed_values()) == 25
    assert group.local("dump", "t", member="c").objects == rows(range(5), seq=2) + rows(range(5, 20))


def test_a_bad_row_is_skipped_listed_and_redriven(group):
    path = group.file_source("src") / "rows.csv"
    group.define("CREATE STREAMING TABLE t (id INT, v INT);" + flow(PLAIN))
    path.write_text("id,op,seq,v\n1,U,1,1\n2,U,1,x\n3,U,1,1\n")
    group.run(status=1).assert_says('rows.csv" line 3')
    group.command("dead-letters", "skip", group.pipeline, "--at", "rows.csv:3", "--execute")
    group.run()
    group.command("dead-letters", "redrive", group.pipeline, "--execute")
    group.run()
    group.check(rows([1, 3]))
    [letter] = group.command("dead-letters", "list").objects
    assert (letter["source"], letter["offset"]) == (str(path), 3)

    path.write_text("id,op,seq,v\n")
    group.run(status=1).assert_says("rows.csv")
    assert group.status()["state"] == "stopped"


def test_repairs(group):
    def repair(*arguments, status=0):
        return group.local(*arguments, group.pipeline, "--execute", *group.connection, status=status)

    def check(want):
        group.check([row | {"__START_AT": row["v"], "__END_AT": None} for row in want], scd_type=2)

    path = group.file_source("old") / "rows.jsonl"
    lenient = "CREATE STREAMING TABLE t TBLPROPERTIES ('on_error' = 'dead-letter');"
    group.define(lenient + flow(PLAIN, 2, source="old") + flow(PLAIN, 2))
    append(path, changes([1, 2]) + changes([9], seq=None))
    group.add_rows(changes([3]))
    group.run()
    group.command("checkpoint", "create", "first")
    first = group.state_of("reader") / "checkpoints/first"
    append(path, changes([1], seq=5))
    group.add_rows(changes([2], seq=6))
    group.run()
    group.command("verify", group.pipeline)
    group.command("verify", group.pipeline, "--from", first)

    repair("rollback", "--to", first)
    check(rows([1, 2, 3]))
    group.run()
    assert len(group.dump()) == 5
    repair("rollback", "--to", 4)
    append(path, changes([4], seq=7))
    group.run()
    check(rows([1, 2, 3]) + rows([4], seq=7))

    group.define(lenient + flow(f"{PLAIN} WHERE id > 1", 2, source="old") + flow(PLAIN, 2))
    repair("replay", "--from", "source")
    check(rows([2, 3]) + rows([4], seq=7))
    path.unlink()
    group.command("verify", group.pipeline, status=1).assert_error("is missing")


def test_a_pipe_is_refused(group):
    os.mkfifo(group.folder / "pipe")
    for path in ["-", "pipe"]:
        group.pipeline.write_text(f"CREATE SOURCE src WITH (path = '{path}');" + flow(PLAIN))
        group.run(status=2).assert_says("cannot be read with brokers")
