"""FROM SNAPSHOT with brokers: the feed goes to Kafka, and the loads' state to the changelog."""

from support.jobs import flow
from support.loads import Model, define, nights, put
from support.records import postgres
from support.repairs import attempt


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
