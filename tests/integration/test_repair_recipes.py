"""Each recipe of docs/repair.md, with its commands as they are written there."""

import re
import shlex

import duckdb
import pyarrow.parquet
import pytest

from support import ROOT, repairs
from support.feed import Feed
from support.jobs import PLAIN, flow
from support.records import Record
from support.values import assert_same_rows, dumps, loads


class Recipe:
    def __init__(self, job, title):
        section = re.search(rf"(?ms)^## {title}\n(.*?)^## ", (ROOT / "docs/repair.md").read_text())[1]
        self.job, self.lines = job, re.findall(r"(?m)^tideline (.*)$", section)

    def next(self, start, **options):
        line = self.lines.pop(0)
        assert line.startswith(start)
        names = {"shop.sql": self.job.pipeline, "orders": "t"}
        words = [self.job.folder / word[1:] if word[0] == "/" else names.get(word, word) for word in shlex.split(line)]
        return self.job.local(*words, *self.job.connection, **options)


@pytest.fixture
def recipe():
    made = []
    yield lambda job, title: made.append(Recipe(job, title)) or made[-1]
    assert [one.lines for one in made] == [[]], "a command of the recipe was not run"


def day(number):
    return f"2026-03-{number:02}T00:00:00.000000Z"


def change(key, value, seq, **more):
    return {"id": key, "v": value, "op": "U", "seq": seq} | more


def version(key, value, start, end=None, **more):
    return {"id": key, "v": value, "__START_AT": start, "__END_AT": end} | more


def test_bad_data_came_in(files, recipe):
    steps = recipe(files, "Bad data came in")
    files.define(flow(PLAIN, 2))
    files.add_rows([change(1, "a", day(1)), change(2, "a", day(1))])
    files.run()
    steps.next("checkpoint")
    bad = files.add_text(dumps(change(1, "bad", day(2))) + "\n" + dumps(change(3, "bad", day(2))) + "\n")
    files.run()
    assert repairs.counts(steps.next("rollback").objects[0]) == (0, 1, 2)
    assert len(files.dump()) == 4
    steps.next("rollback")
    files.check([version(1, "a", day(1)), version(2, "a", day(1))], 2)
    bad.write_text(dumps(change(1, "b", day(2))) + "\n" + dumps(change(2, "bad", day(3))) + "\n")
    steps.next("run")

    files.define(flow(PLAIN + " WHERE v <> 'bad'", 2))
    steps.next("replay").assert_says("only to what is read after")
    files.check([version(1, "a", day(1), day(2)), version(1, "b", day(2)), version(2, "a", day(1))], 2)
    steps.next("rollback")
    files.check([version(1, "a", day(1)), version(2, "a", day(1))], 2)
    commands = [(entry["command"], entry["deletes"]) for entry in files.status()["repairs"]]
    assert commands == [
        ("rollback --to before-import", 2),
        ("replay --from before-import", 1),
        ("rollback --to 2026-03-01T09:00:00Z", 1),
    ]


def test_the_flow_was_wrong(job, recipe):
    steps = recipe(job, "The flow was wrong")
    job.source(partitions=1)
    job.define(flow("KEYS (id) SEQUENCE BY seq COLUMNS * EXCEPT (op, seq)", 2))
    job.add_rows([change(1, "a", 1, seen=1), change(1, "a", 2, seen=2), {"id": 1, "op": "D", "seq": 3}])
    job.run()
    job.define(flow(PLAIN, 2))
    assert "--from source" in steps.next("plan", status=2).stdout
    shown = steps.next("replay").objects[0]
    assert [(row["__change"], row["__START_AT"]) for row in shown["samples"]] == [("D", 3)]
    steps.next("replay")
    job.check([version(1, "a", 1, 2, seen=1), version(1, "a", 2, 3, seen=2)], 2)
    steps.next("verify")

    if job.connection:
        job.kafka.expire(job.topic(), 0, 3)
    else:
        (job.folder / "in/src/00000.jsonl").unlink()
    job.define(flow(PLAIN.replace("op, seq", "op, seq, seen"), 2))
    job.run(status=2).assert_error("--from stored")
    repairs.attempt(job, "replay", "--from", "source", "--execute", status=1).assert_error("input_gap")
    steps.next("replay")
    job.add_rows([change(1, "b", 4, seen=4)])
    if not job.connection:
        (job.folder / "in/src/00000.jsonl").rename(job.folder / "in/src/later.jsonl")
    job.run()
    job.check([version(1, "a", 1, 3), version(1, "b", 4)], 2)
    assert "seen" not in job.dump()[0]


def fill_and_save(job, steps):
    job.define(flow(PLAIN))
    job.add_rows([change(key, "a", 1) for key in range(9)])
    job.run()
    steps.next("checkpoint")
    job.add_rows([change(key, "b", 2) for key in range(5)])
    job.run()
    job.add_rows([change(0, "c", 3)])
    return [{"id": key, "v": "c" if key == 0 else "b" if key < 5 else "a"} for key in range(9)]


def test_a_disk_was_lost_on_files(files, recipe):
    steps = recipe(files, "A disk was lost")
    want = fill_and_save(files, steps)
    files.lose_state()
    assert repairs.counts(steps.next("replay").objects[0]) == (9, 0, 0)
    steps.next("run")
    assert_same_rows(files.dump(), want)
    assert_same_rows(files.feed(dense=False).rows, want)


@pytest.mark.parametrize("lost", [["changelog"], ["changelog", "inbox"], ["changelog", "inbox", "feed", "control"]])
def test_the_changelog_was_lost(group, recipe, lost):
    steps = recipe(group, "A disk was lost")
    want = fill_and_save(group, steps)
    group.kafka.delete(*(f"{group.name}.control" if role == "control" else group.own_topic(role) for role in lost))
    if "control" not in lost:
        group.run(status=1).assert_error("changelog_lost", "replay")
    assert repairs.counts(steps.next("replay").objects[0]) == (9 if "feed" in lost else 0, 0, 0)
    steps.next("run")
    assert_same_rows(group.command("dump", "t").objects, want)
    assert_same_rows(group.feed(dense=False).rows, want)


def test_partitions_were_added(group, recipe):
    steps = recipe(group, "Partitions were added")
    group.source(partitions=2)
    group.define("CREATE STREAMING TABLE t TBLPROPERTIES ('surrogate_key' = 'sk');\n" + flow(PLAIN, 2))
    group.add_rows([change(key, "a", 1) for key in range(20)])
    group.run()
    numbers = {row["id"]: row["sk"] for row in group.dump()}
    group.kafka.grow(group.topic(), 5)
    group.add_rows([change(key, "b", 2) for key in range(30)])
    group.run(status=1).assert_error("partitions_added", "replay")
    before = len(group.feed(2).values)
    steps.next("replay")
    assert len(group.feed(2).values) == before
    steps.next("run")
    numbers = {row["id"]: row["sk"] for row in group.dump()} | numbers
    assert len(set(numbers.values())) == 30
    old = [version(key, "a", 1, 2, sk=numbers[key]) for key in range(20)]
    group.check(old + [version(key, "b", 2, sk=numbers[key]) for key in range(30)], 2)
    assert len(group.status()["shards"]) == 5
    repairs.attempt(group, "verify")


def test_a_new_reader_needs_everything(job, recipe):
    steps = recipe(job, "A new reader needs everything")
    job.define(flow(PLAIN, 2))
    job.add_rows([change(1, "a", 1), change(1, "b", 2), change(2, "a", 1)])
    job.run()
    place = f"topic = '{job.name}.fresh'" if job.connection else "path = 'fresh/'"
    job.define(flow(PLAIN, 2) + f"CREATE FEED old FROM t; CREATE FEED fresh FROM t WITH ({place});")
    assert repairs.counts(steps.next("resend").objects[0]) == (3, 0, 0)
    job.add_rows([change(2, "b", 3)])
    assert "lacks the changes" not in job.run().stderr
    if job.connection:
        records = job.kafka.read(f"{job.name}.fresh")
    else:
        paths = sorted((job.folder / "fresh").glob("*.jsonl"))
        records = [Record(None, line) for path in paths for line in path.read_bytes().splitlines()]
    assert_same_rows(Feed(records, ["id"], 2, None, dense=False).rows, job.dump())
    assert_same_rows(job.feed(2, dense=False).rows, job.dump())


def test_history_is_too_large(job, recipe):
    steps = recipe(job, "History is too large")
    old, edge, new = "2025-06-01T00:00:00.000000Z", "2026-01-01T00:00:00.000000Z", day(1)
    job.define("CREATE STREAMING TABLE t (total DECIMAL(12,2));\n" + flow(PLAIN, 2))
    first = change(1, "é🌊", old, total=loads("7.90"), big=9007199254740993, mixed=1)
    second = change(2, "a", old, mixed="1")
    job.add_rows([first, change(1, "b", edge), second, {"id": 2, "op": "D", "seq": edge}, change(3, "a", old)])
    job.add_rows([change(3, "b", new)])
    job.run()
    size, rows = len(job.feed(2).values), job.dump()
    assert steps.next("prune").objects[0]["pruned"] == 2
    assert not (job.folder / "archive").exists()
    path = steps.next("prune").objects[0]["archive"]
    kept = [row for row in rows if row["__END_AT"] != edge]
    assert_same_rows(job.dump(), kept)

    archived = pyarrow.parquet.read_table(path).to_pylist()
    assert [(row["id"], row["v"], str(row["total"]), row["big"], row["mixed"]) for row in archived] == [
        (1, "é🌊", "7.90", 9007199254740993, "1"),
        (2, "a", "None", None, '"1"'),
    ]
    query = f"SELECT count(*), min(epoch(__END_AT)) FROM '{job.folder}/archive/t/*.parquet'"
    assert duckdb.sql(query).fetchall() == [(2, 1767225600)]

    assert repairs.counts(repairs.execute(job, "replay", "--from", "source")) == (0, 0, 0)
    assert_same_rows(job.dump(), kept)
    job.add_rows([change(1, "late", "2025-07-01T00:00:00Z")])
    job.run(status=1).assert_error("before_prune")
    assert len(job.feed(2).values) == size


SECRET = "q7Zk2Xw9Lp4Vb8Nm3Rt6Yh1Jc5Fd0Gs"


def files_with_the_secret(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "feed" not in path.parts)
    return [path.name for path in paths if SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
def test_a_person_must_be_erased(job, recipe, scd_type, running):
    steps = recipe(job, "A person must be erased")
    job.define(flow(PLAIN, scd_type))
    job.add_rows([change(1001, SECRET[::-1], 1), change(1001, SECRET, 2), change(7, "a", 1)])
    job.run()
    saved = repairs.checkpoint(job, "old")
    assert files_with_the_secret(job.state)
    others = [row for row in job.dump() if row["id"] == 7]
    member = job.start("--checkpoint-interval", 100) if running else None
    if running and job.connection:
        job.await_members(1)

    shown = steps.next("erase").objects[0]
    assert shown["deletes"] == scd_type and any("source" in copy for copy in shown["out_of_reach"])
    steps.next("erase")
    job.wait_until(lambda: not files_with_the_secret(job.state), "the values to leave the files")
    if member:
        member.stop()
    feed = job.feed(scd_type, erased=[1001])
    assert_same_rows(feed.rows, others)
    assert [(value["__change"], value.get("v")) for value in feed.values if value["__late"]] == [("D", None)] * scd_type
    if job.connection:
        compacted = {
            (record.partition, record.key): record.value for record in job.kafka.read(job.own_topic("changelog"))
        }
        assert not [value for value in compacted.values() if value and SECRET.encode() in value]

    for arguments in [("replay", "--from", "source"), ("rollback", "--to", saved), ("rollback", "--to", "empty")]:
        repairs.execute(job, *arguments)
        job.run()
        assert_same_rows(job.dump(), others)
    assert not files_with_the_secret(job.state)
    job.add_rows([change(1001, "back", 3)])
    job.run()
    assert [row["v"] for row in job.feed(scd_type, erased=[1001]).rows if row["id"] == 1001] == ["back"]
