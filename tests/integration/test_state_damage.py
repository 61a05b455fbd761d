"""Damage to a state folder is reported, and a killed command leaves no copy of a row that is erased later."""

import os

import pytest

from support import repairs
from support.jobs import PLAIN, flow
from support.product import KILLED

SECRET = "Wj4x-Qz81-pL0v"


def rows(keys):
    return [{"id": key, "v": key, "op": "U", "seq": 1} for key in keys]


def table(keys):
    return [{"id": key, "v": key} for key in keys]


def flip_a_bit_of_the_log(state):
    log = max((state / "store").glob("*.log"))
    content = bytearray(log.read_bytes())
    content[len(content) // 2] ^= 1
    log.write_bytes(content)


def test_a_flipped_bit_in_the_log_stops_writers_and_readers(job):
    job.define(flow(PLAIN))
    job.add_rows(rows(range(40)))
    job.run()
    saved = repairs.checkpoint(job, "sound")
    job.add_rows(rows(range(40, 100)))
    job.run("--batch-records", 20)
    flip_a_bit_of_the_log(job.state)

    job.run(status=1).assert_error("state_damaged")
    for command in (["sql", "SELECT count(*) FROM t"], ["dump", "t"], ["status"], ["checkpoint", "create", "c"]):
        job.local(*command, status=1).assert_error("state_damaged")

    job.lose_state()
    if not job.connection:
        repairs.execute(job, "replay", "--from", saved)
    job.run()
    assert job.dump() == table(range(100))


def test_a_damaged_mirror_is_made_again(group):
    group.define(flow(PLAIN))
    group.add_rows(rows(range(40)))
    group.run()
    assert group.command("dump", "t").objects == table(range(40))
    mirror = group.state_of("reader") / "mirror"
    max((mirror / "store").glob("MANIFEST-*")).write_bytes(b"")
    assert group.command("dump", "t").objects == table(range(40))


def holders(*folders):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if "feed" not in path.parts and SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize("killed", ["replay", "checkpoint", "dry run"])
def test_an_erasure_reaches_what_a_killed_command_left(files, killed):
    temporary = files.folder / "tmp"
    temporary.mkdir()
    env = {"TMPDIR": str(temporary)}
    files.define(flow(PLAIN))
    files.add_rows([{"id": 1, "v": SECRET, "op": "U", "seq": 1}])
    files.run()
    if killed == "dry run":
        rehearsal = files.start("--dry-run", env=env)
        files.wait_until(lambda: holders(temporary), "the dry run's copy")
        rehearsal.kill()
    elif killed == "checkpoint":
        fault = {"TIDELINE_FAULT": "checkpoint_copied:1"}
        files.tideline.run("checkpoint", "create", "c", "--state", files.state, env=fault, status=KILLED)
    else:
        repairs.attempt(
            files, "replay", "--from", "source", "--execute", env={"TIDELINE_FAULT": "grafted:1"}, status=KILLED
        )
        # The id of the killed process may be another's by now.
        (scratch,) = files.state.glob(".rebuild-*")
        scratch.rename(files.state / f".rebuild-{os.getpid()}")
    assert any(files.state / "store" not in path.parents for path in holders(files.state, temporary))
    if killed == "replay":
        repairs.execute(files, "replay", "--from", "source")

    repairs.execute(files, "erase", "t", 1, env=env)
    assert holders(files.state, temporary) == []
