"""With -b and --name, the commands that read see the whole table from any machine, and disturb nobody."""

from support.jobs import PLAIN, flow
from support.values import assert_same_rows, without
from support.workload import Traffic


def test_a_reader_follows_a_running_group(group):
    traffic = Traffic(group)
    members = [group.start(member=name) for name in "ab"]
    group.await_members(2)
    for _ in range(2):
        traffic.send(300)
        traffic.await_feeds()
        traffic.check(everywhere=True)
    assert group.kafka.members(group.name) == 2

    versions = group.command("dump", "versions").objects
    assert versions == sorted(versions, key=lambda row: (row["id"], row["__START_AT"]))
    for key in (1, 2, 4):
        history = group.command("history", "versions", key).objects
        assert [without(entry, "__changes") for entry in history] == [row for row in versions if row["id"] == key]
    status = group.status("versions")
    assert (status["versions"], status["rows"]) == (len(versions), len(traffic.workload.table(traffic.events)))
    for member in members:
        member.stop()


def test_history_names_the_source_records(group):
    group.define(flow(PLAIN, 2))
    group.add_rows({"id": 2, "v": v, "op": "U", "seq": seq} for seq, v in enumerate("aab"))
    group.run()
    history = group.command("history", "t", 2).objects
    places = [[(each["source"], each["partition"], each["offset"]) for each in entry["__changes"]] for entry in history]
    assert places == [[(group.topic(), 1, 0), (group.topic(), 1, 1)], [(group.topic(), 1, 2)]]


def test_status_gives_the_lag_that_the_broker_reports(group):
    rows = [{"id": key, "op": "U", "seq": 1} for key in range(50)]
    group.define(flow(PLAIN))
    group.add_rows(rows[:30])
    group.run()
    group.add_rows(rows[30:])

    status = group.status()
    committed, ends = group.kafka.committed(group.name, group.topic()), group.kafka.ends(group.topic())
    shards = [shard for shard in status["shards"] if shard["source"] == group.topic()]
    assert sorted((shard["partition"], shard["offset"], shard["end"], shard["lag"]) for shard in shards) == [
        (partition, committed[partition], end, end - committed[partition]) for partition, end in enumerate(ends)
    ]
    assert status["lag"] == 20


def test_a_reader_sees_nothing_of_an_aborted_commit(group):
    group.connect(group.kafka.brokers, {"transaction.timeout.ms": 5000})
    traffic = Traffic(group)
    traffic.send(400)
    group.crash("prepared:4", "--batch-records", 100)
    for table in traffic.tables:
        rows = group.command("dump", table.name).objects
        assert_same_rows(rows, group.feed(table.scd_type, table=table.name).rows)


def test_a_members_share_is_never_shown_as_the_whole(group):
    traffic = Traffic(group)
    # Neither inherits the other's shards before it has stopped too.
    group.connect(group.kafka.brokers, {"session.timeout.ms": 60_000})
    first = group.start()
    group.await_members(1)
    second = group.start(member="b")
    group.await_members(2)
    traffic.send(200)
    traffic.await_feeds()
    second.stop()
    first.stop()
    result = group.local("dump", "latest", member="b", status=(1, 2))
    result.assert_error(r"-b\b")
    assert not result.stdout


def test_a_name_that_no_job_has(group):
    group.command("dump", "t", status=(1, 2)).assert_error(group.name)
    assert not [topic for topic in group.kafka.topics() if topic.startswith(group.name)]
