"""Our topics are made right or checked, and a change to anyone's topics is noticed, explained and never skipped."""

import re

import pytest

from support.jobs import PLAIN, flow
from support.records import plain
from support.values import assert_same_rows


def rows(keys, seq=1):
    return [{"id": key, "v": seq, "op": "U", "seq": seq} for key in keys]


def table(keys, seq=1):
    return [{"id": key, "v": seq} for key in keys]


@pytest.fixture
def started(group):
    """A job that has read keys 0 to 29 directly, from three partitions."""
    group.connect(group.kafka.brokers, {"topic.metadata.refresh.interval.ms": 1000})
    group.define(flow(PLAIN))
    group.add_rows(rows(range(30)))
    group.run()
    return group


def repartition(job):
    job.source(repartition="true")
    job.define(flow(PLAIN))
    job.run()


def test_our_topics_are_created_to_fit(started):
    changelog, feed = (started.own_topic(role) for role in ("changelog", "feed"))
    assert started.kafka.config(changelog)["cleanup.policy"] == "compact"
    assert started.kafka.config(feed)["cleanup.policy"] == "delete"
    for topic in (changelog, feed):
        assert started.kafka.partitions(topic) == 3
        assert int(started.kafka.config(topic)["max.message.bytes"]) > 16 << 20


def test_a_changelog_that_was_made_too_small_is_grown_before_its_first_use(group):
    group.kafka.create(group.own_topic("changelog"), 2, {"cleanup.policy": "compact"})
    group.define(flow(PLAIN))
    group.add_rows(rows(range(5)))
    group.run()
    assert group.kafka.partitions(group.own_topic("changelog")) == 3
    group.check(table(range(5)))


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_an_existing_changelog_that_could_lose_state_is_refused(group, policy):
    changelog = group.own_topic("changelog")
    group.kafka.create(changelog, 3, {"cleanup.policy": policy, "max.message.bytes": str(32 << 20)})
    group.define(flow(PLAIN))
    group.add_rows(rows(range(5)))
    group.run(status=(1, 2)).assert_error(re.escape(changelog), "cleanup.policy", "hint: ")
    assert not group.feed().values


def test_an_existing_feed_keeps_its_partitions(group):
    group.kafka.create(group.own_topic("feed"), 5)
    group.define(flow(PLAIN))
    group.add_rows(rows(range(30)))
    group.run()
    group.check(table(range(30)))


def test_a_key_in_the_wrong_partition_stops_the_table_and_the_remedy_works(started):
    (stray,) = rows([1], seq=2)
    offset = started.kafka.ends(started.topic())[2]
    started.add([plain(stray, ("id",)).to(2)])
    started.run(status=1).assert_error(started.place(2, offset), "repartition")
    started.check(table(range(30)))

    repartition(started)
    assert started.check(table(set(range(30)) - {1}) + table([1], 2)).changes(1) == "IU"


def test_added_partitions_stop_a_running_table_and_the_remedy_works(started):
    process = started.start()
    started.await_members(1)
    started.kafka.grow(started.topic(), 5)
    started.add_rows(rows(range(30), seq=2))
    error = started.await_stopped()["error"]
    assert started.topic() in error["message"] and "repartition" in error["hint"]
    process.stop(status=(0, 1))
    started.run(status=1).assert_error("partitions", "repartition")
    assert [entry["error"] for entry in started.local("status").objects] == [error]

    repartition(started)
    assert len(started.check(table(range(30), 2)).values) == 60
    assert [entry["state"] for entry in started.local("status").objects] == ["ok"]


def test_status_without_brokers_shows_a_table_that_could_not_start(group):
    mistyped = f"CREATE FLOW f AS AUTO CDC INTO b FROM STREAM(`{group.topic()}x`) {PLAIN};\n"
    group.define(flow(PLAIN) + flow(PLAIN, table="a", source="absent") + mistyped)
    assert re.findall(r'Did you mean "(.*?)"', group.run(status=1).stderr) == [group.topic()]
    entries = group.local("status").objects
    assert [(entry["table"], entry["state"]) for entry in entries] == [("a", "stopped"), ("b", "stopped"), ("t", "ok")]
    group.local("dump", "a", status=1).assert_error('"absent" does not exist')
    group.local("plan", group.pipeline)


@pytest.mark.parametrize("running", [False, True], ids=["between-runs", "while-running"])
def test_a_recreated_topic_stops_the_table(started, running):
    process = started.start() if running else None
    if process:
        started.add_rows(rows([30]))
        started.await_rows(table(range(31)))
    before = started.feed().rows
    started.kafka.delete(started.topic())
    started.kafka.create(started.topic(), 3)
    # The new log is longer than the old one, so the stored offsets look valid in it.
    started.add_rows(rows(range(100, 300)))
    if process:
        started.await_stopped()
        started.wait_until(lambda: len(started.dump()) == len(before), "the store to have every commit")
        process.stop(status=(0, 1))
    started.run(status=1).assert_error(re.escape(started.topic()), "re-?created|created again|deleted", "hint: ")
    started.check(before)


def test_expired_offsets_stop_the_table(started):
    started.add_rows(rows([1], seq=2) + rows([3], seq=2))
    started.kafka.expire(started.topic(), 0, started.kafka.ends(started.topic())[0] - 1)
    for _ in range(2):
        started.run(status=1).assert_error(re.escape(started.topic()), "partition 0", "retention")
    started.check(table(range(30)))


def test_records_that_expired_after_they_were_read_are_no_loss(started):
    started.kafka.expire(started.topic(), 0, started.kafka.ends(started.topic())[0])
    started.lose_state()
    started.add_rows(rows([30, 31]))
    started.run()
    started.check(table(range(32)))


def test_a_store_that_is_ahead_of_its_changelog_stops(started):
    changelog = started.own_topic("changelog")
    config = started.kafka.config(changelog)
    started.kafka.delete(changelog)
    started.kafka.create(changelog, 3, {name: config[name] for name in ("cleanup.policy", "max.message.bytes")})
    started.add_rows(rows([30]))
    started.run(status=1).assert_error(re.escape(changelog), "hint: ")
    started.check(table(range(30)))


def test_a_store_that_outlives_all_its_topics_stops(started):
    started.kafka.delete(*(topic for topic in started.kafka.topics() if topic.startswith(f"{started.name}.")))
    started.run(status=1).assert_error("state_ahead")
    assert [entry["error"]["code"] for entry in started.local("status").objects] == ["state_ahead"]
    started.lose_state()
    started.run()
    started.check(table(range(30)))


def test_aborted_and_open_source_transactions_are_not_read(group):
    group.source(partitions=1)
    group.define(flow(PLAIN))
    producer = group.kafka.producer(transactional_id=f"{group.name}-writer")
    producer.init_transactions()
    for key, end in [(1, producer.commit_transaction), (2, producer.abort_transaction), (3, producer.flush)]:
        record = plain(rows([key])[0], ("id",))
        producer.begin_transaction()
        producer.produce(group.topic(), record.value, record.key)
        producer.flush()
        end()
    process = group.start()
    group.await_rows(table([1]))
    producer.commit_transaction()
    group.await_rows(table([1, 3]))
    process.stop()

    # The log ends in a marker, which is never delivered.
    group.run()
    assert_same_rows(group.dump(), table([1, 3]))
