"""`checkpoint create`, `list` and `drop`. A checkpoint's folder can be read as a state folder, which shows its rows."""

import csv
import io
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.jobs import PLAIN, flow
from support.product import KILLED
from support.records import plain
from support.values import assert_same_rows
from support.workload import Table, Traffic


def rows(keys, seq=1):
    return [{"id": key, "v": seq, "op": "U", "seq": seq} for key in keys]


def listed(job, *names, member="a"):
    return {entry["name"]: entry for entry in job.local("checkpoint", "list", *names, member=member).objects}


def dump(job, folder, table="t"):
    return job.tideline.run("dump", table, "--state", folder).objects


def contents(folder):
    return {
        path.relative_to(folder): (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


@pytest.fixture
def saved(files):
    """The folder of the checkpoint `one`, of ten rows with two versions each."""
    files.define(flow(PLAIN, 2))
    for seq in (1, 2):
        files.add_rows(rows(range(10), seq))
        files.run()
    files.local("checkpoint", "create", "one")
    return files.state / "checkpoints" / "one"


def test_a_checkpoint_keeps_its_moment_and_works_after_a_plain_copy(files, saved):
    before, untouched = files.dump(), contents(saved)
    assert [path.stat().st_nlink for path in saved.glob("store/*.sst")] == [2]
    files.add_rows(rows(range(20), 3))
    files.run()
    entry = listed(files)["one"]
    assert contents(saved) == untouched
    assert entry.pop("created_at").endswith("Z")
    assert entry == {
        "name": "one",
        "state": "ok",
        "tables": ["t"],
        "rows": 10,
        "versions": 20,
        "bytes": sum(path.stat().st_size for path in saved.glob("store/*")),
        "offsets": {"t": {entry["name"]: 10 for entry in files.status()["files"][:2]}},
    }

    elsewhere = shutil.copytree(saved, files.folder / "elsewhere")
    files.lose_state()
    assert listed(files, elsewhere)[str(elsewhere)]["state"] == "ok"
    assert dump(files, elsewhere) == before
    assert not files.state.exists()


def test_a_checkpoint_on_another_file_system_is_a_copy(files, saved):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        path = Path(other) / "deep" / "two"
        files.local("checkpoint", "create", f"{path}/")
        assert listed(files, path)[str(path)]["rows"] == 10
        assert dump(files, path) == dump(files, saved)
        files.local("checkpoint", "drop", path)
        assert os.listdir(path.parent) == []


def test_the_list_comes_in_every_format(files, saved):
    (saved.parent / "notes").mkdir()
    [row] = csv.DictReader(io.StringIO(files.local("checkpoint", "list", "--output", "csv").stdout))
    assert (row["name"], row["tables"], row["rows"]) == ("one", '["t"]', "10")
    assert files.local("checkpoint", "list", "--output", "table").stdout.splitlines()[-1].split()[:2] == ["one", "ok"]
    files.local("checkpoint", "list", "two", status=2).assert_error("there is no checkpoint")


def test_any_damage_is_found_and_named(files, saved):
    def flip(path):
        data = bytearray(path.read_bytes() or b"\0")
        data[-1] ^= 1
        path.write_bytes(data)

    names = [path.relative_to(saved) for path in saved.rglob("*") if path.is_file()]
    harms = [(name, harm) for name in names for harm in (flip, Path.unlink)]
    harms += [("CHECKPOINT", lambda path: os.truncate(path, 25)), ("CHECKPOINT", lambda path: os.truncate(path, 0))]
    harms += [("store/999999.log", Path.touch), ("1.mail", Path.touch)]
    for number, (name, harm) in enumerate(harms):
        harm(shutil.copytree(saved, saved.with_name(f"bad{number}")) / name)
    result = files.local("checkpoint", "list")
    states = {entry["name"]: entry["state"] for entry in result.objects}
    assert states == {"one": "ok"} | {f"bad{number}": "damaged" for number in range(len(harms))}
    for number, (name, _) in enumerate(harms):
        assert f'bad{number}/{name}"' in result.stderr
        files.local("checkpoint", "drop", f"bad{number}")
    assert os.listdir(saved.parent) == ["one"]


def test_a_newer_format_is_left_untouched(files, saved):
    (saved / "CHECKPOINT").write_text("tideline checkpoint 999\nanything")
    untouched = contents(saved)
    assert listed(files)["one"]["state"] == "newer"
    files.local("checkpoint", "drop", "one", status=1).assert_error("newer format")
    assert contents(saved) == untouched


def test_names_that_mean_something_else_are_refused(files, saved):
    words = ["stored", "SOURCE", "empty", "42", "-1.5", "1e3", "2026-03-01", "2026-03-01T10:22:47Z"]
    for name in [*words, "", "..", ".hidden", "a b", "5,2", "x" * 101]:
        files.local("checkpoint", "create", name, status=2).assert_error("cannot be a checkpoint's name")
    for name in ["2026-03-01.before", "e", "1.2.3"]:
        files.local("checkpoint", "create", name)
    assert list(listed(files)) == ["1.2.3", "2026-03-01.before", "e", "one"]


def test_nothing_is_replaced_and_only_a_checkpoint_is_dropped(files, saved):
    untouched = contents(files.state)
    for name in ("one", files.pipeline, files.state):
        files.local("checkpoint", "create", name, status=2).assert_error("exists already")
    for name in ("two", files.pipeline, files.state, files.state / "store", saved.parent):
        files.local("checkpoint", "drop", name, status=2).assert_error("checkpoint_missing")
    (files.folder / "link").symlink_to(saved)
    files.local("checkpoint", "drop", "./link/", status=2).assert_error("is a link")
    assert contents(files.state) == untouched

    (saved / "notes.txt").touch()
    files.local("checkpoint", "drop", "one", status=2).assert_error("notes.txt")
    (saved / "notes.txt").unlink()
    before = files.dump()
    files.local("checkpoint", "drop", "one")
    assert os.listdir(saved.parent) == []
    assert files.dump() == before


def test_without_state_nothing_is_made(files):
    files.local("checkpoint", "create", "one", status=1).assert_error("there is no state")
    assert listed(files) == {}
    assert not files.state.exists()


@pytest.mark.parametrize(
    ("command", "point"),
    [("create two", "checkpoint_copied"), ("create two", "checkpoint_described"), ("drop one", "checkpoint_hidden")],
)
def test_a_kill_leaves_no_half_checkpoint(files, saved, command, point):
    arguments = ["checkpoint", *command.split(), "--state", files.state]
    files.tideline.run(*arguments, env={"TIDELINE_FAULT": f"{point}:1"}, status=KILLED)
    left = [] if command == "drop one" else ["one"]
    assert list(listed(files)) == left
    assert len(os.listdir(saved.parent)) == len(left) + 1
    files.local("checkpoint", "create", "two")
    assert sorted(os.listdir(saved.parent)) == [*left, "two"]


def test_checkpoints_beside_a_busy_writer_agree_with_their_offsets(files):
    files.define(flow(PLAIN, 2))
    files.add_rows(rows([0]))
    files.run()
    writer = files.start("--batch-records", 20, "--checkpoint-interval", 1, "--memory", "64M")
    for turn in range(6):
        files.add_rows(
            row | {"pad": os.urandom(1000).hex()} for row in rows(range(turn * 1500 + 1, turn * 1500 + 1501))
        )
        size = files.output_size()
        files.wait_until(lambda size=size: files.output_size() > size, "the writer to be busy", pause=0.01)
        files.local("checkpoint", "create", f"c{turn}")
    writer.stop()
    entries = listed(files)
    assert len(entries) == 6
    for name, entry in entries.items():
        lines = sum(entry["offsets"]["t"].values())
        assert entry["rows"] == lines
        assert [row["id"] for row in dump(files, files.state / "checkpoints" / name)] == list(range(lines))


def test_a_running_group_is_copied_from_any_machine(group):
    traffic = Traffic(group, tables=(Table("latest", 1), Table("versions", 2, repartition=True)))
    traffic.send(300)
    members = [group.start(member=name) for name in "ab"]
    group.await_members(2)
    traffic.await_feeds()
    group.command("checkpoint", "create", "one")
    for member in members:
        member.stop()
    entry = listed(group, member="reader")["one"]
    assert (entry["state"], entry["tables"]) == ("ok", ["latest", "versions"])
    for table in traffic.tables:
        topic = group.topic(table.source)
        assert entry["offsets"][table.name] == {f"{topic}:{at}": end for at, end in enumerate(group.kafka.ends(topic))}
        copied = dump(group, group.state_of("reader") / "checkpoints" / "one", table.name)
        assert_same_rows(copied, group.feed(table.scd_type, table=table.name).rows)
    group.local("checkpoint", "create", "two", status=1).assert_error("only part", "add -b")


def test_a_lone_members_store_will_do_until_it_forwards_a_record(group):
    group.source(repartition="true")
    group.define(flow(PLAIN))
    group.add_rows(rows(range(12)))
    group.run()
    group.local("checkpoint", "create", "one")
    assert listed(group)["one"]["rows"] == 12
    group.add(plain(row, ("id",)).to(0) for row in rows(range(12), 2))
    group.run()
    group.local("checkpoint", "create", "two", status=1).assert_error("send each other records", "add -b")
    assert os.listdir(group.state / "checkpoints") == ["one"]
