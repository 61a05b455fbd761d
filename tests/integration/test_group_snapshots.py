"""FROM SNAPSHOT with brokers: the feed goes to Kafka, and the loads' state to the changelog."""

import shutil

from support.jobs import flow
from support.loads import Model, define, nights, put
from support.records import postgres
from support.repairs import attempt, execute


def test_a_load_is_finished_after_a_kill_and_a_lost_disk(group):
    model = Model("deltaimage", 2)
    define(group, 2, load="deltaimage", delta_column="day")
    for night, rows in enumerate(nights(5), 1):
        put(group, f"{night}.jsonl", rows)
        model.load(night, rows)
    put(group, "4.jsonl", [{"id": 1, "day": 9}] * 2)
    group.crash("loading:13", "--batch-records", 3)
    assert group.status()["state"] == "loading"
    group.lose_state()
    group.run("--threads", 2, status=1).assert_error("load_duplicate_key")
    feed = group.check(model.rows, 2)
    assert len(feed.values) == sum(map(len, model.changes.values()))
    assert group.status()["watermark"] == model.watermark
    log = group.command("sql", "select status, rows from lake_meta.sync_runs order by synced_at").objects
    # A rebalance can give the bad file a second try.
    runs = [tuple(run.values()) for run in log]
    assert runs[:3] == [("ok", 28)] * 3 and set(runs[3:]) == {("refused", 0)}
    attempt(group, "verify", status=2).assert_error("with brokers")


def test_a_backfill_and_a_debezium_stream_fill_one_table(group):
    group.source("log")
    define(group, 1, more=flow("KEYS (id)", source="log"), once=True, load="full")
    put(group, "2001-01-01.jsonl", [{"id": key, "v": "old"} for key in range(12)])
    group.add([postgres("u", {"id": key, "v": "new"}, 10 + key) for key in range(6, 18)], "log")
    group.add([postgres("d", {"id": 0}, 50)], "log")
    group.run()
    put(group, "2001-01-02.jsonl", [{"id": 99}])
    group.run()
    group.check({"id": key, "v": "old" if key < 6 else "new"} for key in range(1, 18))


def test_prune_resend_and_erase_on_tables_that_are_fed_from_files(group):
    """`t` is loaded from snapshots, and `u` reads the same rows as a stream."""
    folder = group.file_source("log")
    define(group, 2, more=flow("KEYS (id) SEQUENCE BY night", 2, "u", "log"))

    def add(night, keys):
        rows = [{"id": key, "night": night} for key in keys]
        shutil.copy(put(group, f"{night}.jsonl", rows), folder)

    for night in (1, 2, 3):
        add(night, [1, 2])
    group.run()
    execute(group, "prune", "--before", 2)
    for table in "tu":
        attempt(group, "erase", table, 1, "--execute")
    sent = {table: len(group.feed_values(table)) for table in "tu"}
    execute(group, "resend")
    group.lose_state()
    add(4, [2])
    group.run()
    for table in "tu":
        versions = [(row["id"], row["__START_AT"], row["__END_AT"]) for row in group.dump(table=table)]
        assert versions == [(2, 2, 3), (2, 3, 4), (2, 4, None)]
        feed = [(value["id"], value["__change"], value["night"]) for value in group.feed_values(table)[sent[table] :]]
        assert feed == [(2, "I", 2), (2, "I", 3), (2, "U", 3), (2, "I", 4)]
