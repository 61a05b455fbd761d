"""Members join, leave, die and stall. Shards move with them, and the feed never shows it."""

import fcntl
import random
import shutil
import signal
import time

import pytest

from support.jobs import PLAIN, flow
from support.kafka import EAGER_COMPACTION
from support.network import HOST, Meter, closed_address
from support.records import postgres
from support.values import assert_same_rows
from support.workload import Traffic


@pytest.fixture
def traffic(group):
    group.connect(group.kafka.brokers, {"transaction.timeout.ms": 6000})
    return Traffic(group)


def flows(traffic, count=200):
    traffic.send(count)
    traffic.await_feeds()


def test_members_join_and_leave_under_input(group, traffic):
    members = []
    for name in "abc":
        members.append(group.start("--batch-records", 20, member=name))
        traffic.send(300)
        group.await_members(len(members))
    flows(traffic)
    members[0].stop()
    flows(traffic)
    members[1].kill()
    flows(traffic)
    members[2].stop()
    traffic.check(everywhere=True)


def test_a_stalled_owner_is_fenced_and_comes_back(group, traffic):
    stalled = group.start("--batch-records", 5)
    traffic.send(1200)
    group.wait_until(traffic.output_size, "output", pause=0.01)
    stalled.send(signal.SIGSTOP)
    heir = group.start(member="b")
    flows(traffic)

    # It wakes in the middle of a batch, and believes that it owns every key.
    stalled.send(signal.SIGCONT)
    traffic.send(200)
    group.await_members(2)
    flows(traffic)
    heir.stop()
    flows(traffic)
    stalled.stop()
    traffic.check()


@pytest.mark.parametrize("point", ["prepared", "committed"])
def test_a_peer_takes_over_from_a_member_that_died_inside_a_commit(group, traffic, point):
    traffic.send(400)
    group.crash(f"{point}:3", "--batch-records", 40)
    group.run(member="b")
    traffic.check(everywhere=True)

    traffic.send(200)
    group.run()
    traffic.check()


def test_threads_share_the_shards_and_their_number_may_change(group, traffic):
    process = group.start("--threads", 3, "--batch-records", 50)
    group.await_members(3)
    flows(traffic, 600)
    traffic.send(600)
    process.kill()
    group.run("--threads", 2)
    traffic.check()


def test_a_second_process_with_one_identity_ends_the_first(group, traffic):
    identity = ("-X", "group.instance.id=pod-0")
    first = group.start(*identity)
    flows(traffic)
    second = group.start(*identity, member="b")
    traffic.send(200)
    first.wait(1).assert_error("instance|identity")
    flows(traffic)
    second.stop()
    traffic.check(everywhere=True)


@pytest.fixture
def meter(cluster):
    """The broker advertises one port for it, so tests take turns."""
    with (cluster.folder / "meter.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with Meter(cluster.port() + 3, cluster.port() + 2) as relay:
            yield relay


def test_a_member_backs_off_while_the_brokers_are_away(group, cluster, meter):
    group.define(flow(PLAIN))
    group.add_rows([{"id": 1, "op": "U", "seq": 1}])
    group.connect(f"{HOST}:{cluster.port() + 3}")
    member = group.start("-X", "debug=broker", "--log-level", "debug")
    group.await_rows([{"id": 1}])
    meter.cut()

    def refusals_after(failures):
        group.wait_until(lambda: member.stderr.count("cannot describe topics") >= failures, "a failed request")
        return member.stderr.count("Connecting to"), time.monotonic()

    first, start = refusals_after(1)
    second, end = refusals_after(2)
    # With backoff, each client tries about once a second. Without, one tries thousands of times.
    assert 0 < second - first < 50 * (end - start)


def test_a_member_with_its_disk_downloads_only_the_changelogs_tail(group, cluster, meter):
    noise = random.Random(5)
    rows = [{"id": key, "seq": 1, "v": noise.randbytes(2000).hex()} for key in range(1500)]
    incompressible_bytes = 2000 * len(rows)
    tail = [{"id": key, "seq": 2, "v": "tail"} for key in range(30)]
    group.define(flow("KEYS (id) SEQUENCE BY seq"))
    group.add_rows(rows)
    group.run()
    group.add_rows(tail)
    group.crash("committed:2", "--batch-records", 10)

    group.connect(f"{HOST}:{cluster.port() + 3}")
    group.run()
    # A fetch returns the whole batch around an offset, so the tail's cost is small but not nothing.
    assert meter.take_bytes() < incompressible_bytes / 3
    group.check(tail + rows[len(tail) :])

    group.lose_state()
    group.run().assert_says("restor")
    assert meter.take_bytes() > incompressible_bytes
    group.check(tail + rows[len(tail) :])


def test_a_store_that_may_have_missed_compacted_tombstones_is_rebuilt(group):
    changelog = group.own_topic("changelog")
    group.source(partitions=1)
    group.define(flow("KEYS (id)"))
    group.add(postgres("c", {"id": key, "v": "old"}, 1) for key in range(20))
    group.run()
    shutil.copytree(group.state, group.state_of("old"))
    group.kafka.configure(changelog, EAGER_COMPACTION | {"delete.retention.ms": "500"})
    first_offset = group.kafka.read(changelog)[0].offset

    process = group.start()
    group.add([postgres("t", None, 2), postgres("c", {"id": 1, "v": "new"}, 3), postgres("d", {"id": 2}, 4)])
    sequence = iter(range(5, 10_000))

    def compacted():
        # Only a write rolls a segment, and only a rolled segment is compacted.
        group.add([postgres("u", {"id": 1, "v": "new"}, next(sequence))])
        offsets = {record.offset for record in group.kafka.read(changelog)}
        return len(offsets & set(range(first_offset, first_offset + 20))) < 10

    group.wait_until(compacted, "compaction", pause=0.5)
    process.stop()
    group.lose_state()
    group.state_of("old").rename(group.state)
    group.add([postgres("u", {"id": 2, "v": "late"}, 1)])
    group.run().assert_says("rebuil")
    group.check([{"id": 1, "v": "new"}])


def test_a_member_with_another_definition_is_refused_and_the_group_goes_on(group):
    rows = [{"id": key, "op": "U", "seq": 1} for key in range(20)]
    group.define(flow(PLAIN))
    group.add_rows(rows[:10])
    process = group.start()
    group.await_rows({"id": key} for key in range(10))

    group.define(flow(PLAIN, 2))
    group.start(member="b").wait(2).assert_error('"t"', "replay")
    group.add_rows(rows[10:])
    group.await_rows({"id": key} for key in range(20))
    process.stop()
    assert_same_rows(group.dump(), group.feed().rows)


@pytest.mark.parametrize(
    "setting",
    [
        "isolation.level=read_uncommitted",
        "enable.auto.commit=true",
        "enable.idempotence=false",
        "acks=1",
        "auto.offset.reset=latest",
        "no.such.setting=1",
    ],
)
def test_a_setting_that_would_break_the_guarantee_is_refused(tideline, setting):
    (tideline.folder / "pipeline.sql").write_text(flow())
    (tideline.folder / "kafka.conf").write_text(f"# From a file, too.\n{setting}\n")
    with closed_address() as address:
        for flags in (["-X", setting], ["-F", "kafka.conf"]):
            result = tideline.run("run", "pipeline.sql", "-b", address, "--name", "job", *flags, status=2)
            result.assert_error(setting.partition("=")[0])
