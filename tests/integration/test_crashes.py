"""`kill -9` at any step leaves no feed record missing or doubled, whether or not the disk survives."""

import random
import time

import pytest

from support.jobs import flow
from support.records import postgres, stamp
from support.workload import Traffic

SMALL_STEPS = ("--batch-records", 40, "--checkpoint-interval", 1)


@pytest.mark.parametrize("point", ["applied", "prepared", "committed", "checkpointed"])
def test_a_kill_at_each_step_of_a_commit(job, point):
    traffic = Traffic(job)
    for count, disk_lost in [(2, False), (3, True), (1, False)]:
        traffic.send(200)
        job.crash(f"{point}:{count}", *SMALL_STEPS)
        if disk_lost:
            job.lose_state()
    job.run()
    traffic.check()


def test_commits_that_no_checkpoint_covers_come_back_from_the_changelog(group):
    traffic = Traffic(group)
    traffic.send(100)
    group.run()
    traffic.send(400)
    group.crash("committed:5", "--batch-records", 40, "--checkpoint-interval", 10_000)
    group.run()
    traffic.check()


def test_a_lost_disk_is_restored_without_a_word_on_the_feed(group):
    traffic = Traffic(group)
    traffic.send(600)
    group.run()
    counts = group.status("versions")["counts"]
    group.lose_state()
    group.run()
    traffic.check()
    assert group.status("versions")["counts"] == counts


def test_a_kill_during_a_restore(group):
    traffic = Traffic(group)
    traffic.send(600)
    group.run("--batch-records", 100)
    group.lose_state()
    traffic.send(200)
    group.crash("restoring:1")
    group.crash("restoring:2")
    group.run()
    traffic.check()


@pytest.mark.parametrize("disk_lost", [False, True], ids=["disk-kept", "disk-lost"])
def test_a_kill_during_a_truncate(job, disk_lost):
    old, new = range(900), range(0, 900, 100)
    job.define(flow("KEYS (id)", 2))
    job.add(postgres("c", {"id": key, "v": "old"}, 10) for key in old)
    job.run()
    job.add([postgres("t", None, 20), *(postgres("c", {"id": key, "v": "new"}, 30) for key in new)])
    job.crash("sweeping:2", *SMALL_STEPS)
    if disk_lost:
        job.lose_state()
    job.run()
    closed = [{"id": key, "v": "old", "__START_AT": stamp(10), "__END_AT": stamp(20)} for key in old]
    job.check(closed + [{"id": key, "v": "new", "__START_AT": stamp(30)} for key in new], 2)


@pytest.mark.parametrize("disk_loss_chance", [0, 0.5], ids=["disk-kept", "disk-lost"])
def test_kills_at_random_moments(job, disk_loss_chance):
    generator = random.Random(7)
    traffic = Traffic(job)
    for turn in range(8):
        traffic.send(250)
        before = traffic.output_size()
        process = job.start("--batch-records", 10, "--checkpoint-interval", generator.choice([1, 50, 5000]))
        # Every other kill strikes while the process starts or restores, and the rest while it commits.
        if turn % 2:
            job.wait_until(lambda before=before: traffic.output_size() > before, "output", pause=0.005)
        time.sleep(generator.uniform(0, 0.05 if turn % 2 else 0.6))
        process.kill()
        if generator.random() < disk_loss_chance:
            job.lose_state()
    job.run()
    traffic.check()
