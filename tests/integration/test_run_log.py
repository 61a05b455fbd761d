"""The statuses in lake_meta.sync_runs of runs that did not reach their end."""

from support.jobs import PLAIN, flow

RUNS = "select status, rows from lake_meta.sync_runs order by started_at"


def test_a_killed_run_is_unfinished(job):
    job.define(flow(PLAIN))
    job.add_rows({"id": key, "op": "U", "seq": 1} for key in range(60))
    job.crash("committed:2", "--batch-records", 5)
    job.run()
    runs = job.command("sql", RUNS).objects
    assert [run["status"] for run in runs] == ["unfinished", "ok"]
    assert sum(run["rows"] for run in runs) == 60


def test_a_skipped_run_is_logged_for_the_tables_of_a_pattern(group):
    group.source()
    group.add_rows([{"id": 1, "op": "U", "seq": 1}])
    group.pipeline.write_text(
        f"CREATE SOURCE every WITH (topic_pattern = '{group.name}-in[.](.*)');"
        f"CREATE FLOW f AS AUTO CDC INTO * FROM STREAM(every) {PLAIN};"
    )
    group.run()
    writer = group.start()
    group.await_members(1)
    group.run(status=1).assert_error("state_locked")
    writer.stop()
    assert [run["status"] for run in group.local("sql", RUNS).objects] == ["ok", "skipped"]
