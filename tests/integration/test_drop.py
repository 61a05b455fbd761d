"""`drop` removes a table that the pipeline no longer has."""

from support.jobs import PLAIN, flow
from support.product import KILLED

LENIENT = "CREATE STREAMING TABLE {} TBLPROPERTIES ('on_error' = 'dead-letter');"
KEPT = LENIENT.format("kept") + flow(PLAIN, table="kept")
ROWS = [{"id": key, "v": key} for key in range(9)]


def fill(job):
    job.define(KEPT + LENIENT.format("t") + flow(PLAIN))
    job.add_rows([row | {"op": "U", "seq": 1} for row in ROWS] + [{"id": 99, "op": "U", "seq": None}])


def drop(job, *flags, status=0, fault=None):
    arguments = ["drop", job.pipeline, "t", "--state", job.state, *job.connection, *flags]
    return job.tideline.run(*arguments, status=KILLED if fault else status, env={"TIDELINE_FAULT": fault or ""})


def letters(job):
    return sorted(letter["table"] for letter in job.command("dead-letters", "list").objects)


def test_on_files(files):
    fill(files)
    files.crash("committed:1")
    drop(files, "--execute", status=2).assert_error("still has table")
    files.define(KEPT)
    drop(files).assert_says("has 9 rows", "nothing was changed")
    assert files.dump() == ROWS

    drop(files, "--execute", fault="dropping:1")
    drop(files, "--execute", fault="table_dropped:1")
    drop(files, "--execute")
    drop(files, "--execute", status=2).assert_error('no table "t"')
    assert list(files.statuses()) == ["kept"]
    assert files.dump(table="kept") == ROWS
    # The kill had left the feed's file unpublished.
    assert len(files.feed_values()) == len(ROWS)
    assert not (files.state / "dead-letters/t").exists()


def test_on_files_a_new_table_gets_no_request_of_the_old_one(files):
    fill(files)
    files.run()
    files.command("dead-letters", "redrive", files.pipeline, "--execute")
    files.define(KEPT)
    drop(files, "--execute")
    (files.state / "feed/t").rename(files.folder / "old-feed")
    files.define(KEPT + LENIENT.format("t") + flow(PLAIN))
    files.run()
    files.check(ROWS)
    counts = {table: status["counts"]["dead_letters"] for table, status in files.statuses().items()}
    assert counts == {"kept": 2, "t": 1}


def test_with_brokers_a_new_table_starts_afresh_where_the_old_one_has_copies(group):
    fill(group)
    group.run(member="b")
    assert letters(group) == ["kept", "t"]
    assert group.command("dump", "t").objects == ROWS
    group.define(KEPT)
    member = group.start(member="c")
    group.await_members(1)
    drop(group, "--execute", status=1).assert_error("is running")
    member.stop()

    drop(group, "--execute", fault="dropping:1")
    places = {row["place"] for row in drop(group, "--execute").objects}
    gone = {group.own_topic("changelog"), group.own_topic("inbox")}
    assert gone <= places
    assert not gone & set(group.kafka.topics())
    assert len(group.feed_values()) == len(ROWS)
    assert letters(group) == ["kept"]

    # Another key, another type and fewer shards, under the same name.
    group.source("new", partitions=1)
    group.define(KEPT + flow("KEYS (v) SEQUENCE BY seq", scd_type=2, source="new"))
    group.add_rows([{"v": 1, "seq": 5}], "new", keys=("v",))
    group.run(member="b")
    want = [{"v": 1, "seq": 5, "__START_AT": 5, "__END_AT": None}]
    assert group.local("dump", "t", member="b").objects == group.command("dump", "t").objects == want
    assert group.local("dump", "kept", member="b").objects == ROWS
