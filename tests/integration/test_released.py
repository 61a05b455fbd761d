"""What each released format stored still opens, gives the same answers, and goes on. A newer one is left alone."""

import re
import shutil
import tarfile

import pytest
from pyarrow import parquet

from support import ROOT, released
from support.jobs import PLAIN, KafkaJob, flow
from support.kafka import Kafka
from support.records import Record, encode, postgres
from support.repairs import attempt
from support.values import canonical, loads

FORMATS = sorted(released.FOLDER.glob("format-*"))
each_format = pytest.mark.parametrize("stored", FORMATS, ids=lambda folder: folder.name)


def unpack(stored, kind, folder):
    with tarfile.open(stored / f"{kind}.tar.xz") as archive:
        archive.extractall(folder)
    for member in ("a", "reader"):
        (folder / f"state-{member}").mkdir(exist_ok=True)
        (folder / f"state-{member}" / "archives").symlink_to(folder / "archive")
    return loads((stored / f"{kind}.json").read_text())


def assert_holds(got, want):
    """A later release may add members to an answer."""
    assert len(got) == len(want) > 0
    for got_row, want_row in zip(got, want, strict=True):
        assert canonical({name: got_row[name] for name in want_row}) == canonical(want_row)


def check_answers(job, story):
    for answer in story["answers"]:
        assert_holds(job.command(*answer["command"]).objects, answer["rows"])


def check_going_on(job, story, *tables):
    for start in ("source", job.folder / "checkpoint"):
        attempt(job, "verify", "--from", start, *tables)
    released.send(job, story["next"], story["next_offset"])
    job.run()
    for table, rows in story["tables"].items():
        assert canonical(job.command("dump", table).objects) == canonical(rows)
        assert canonical(released.feed_by_key(job, table)) == canonical(story["feeds"][table])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_released_format_is_kept(files):
    files.define(flow(PLAIN))
    files.add_rows([{"id": 1, "op": "U", "seq": 1}])
    files.run()
    version = int((files.state / "store" / "TIDELINE").read_text().split()[-1])
    unreleased = "## Unreleased" in (ROOT / "CHANGELOG.md").read_text()
    for number in range(1, version + (not unreleased)):
        assert released.FOLDER / f"format-{number}" in FORMATS, "run tests/released/make.py"


@each_format
def test_state_checkpoint_and_archive_on_files(files, stored):
    story = unpack(stored, "files", files.folder)
    check_answers(files, story)
    check_going_on(files, story)


@each_format
def test_state_changelog_checkpoint_and_archive_with_a_broker(tideline, stored):
    story = unpack(stored, "kafka", tideline.folder)
    with released.broker(tideline.folder) as cluster:
        job = KafkaJob(tideline, Kafka(cluster.brokers), released.NAME)
        check_answers(job, story)
        for answer in story["answers"]:
            if answer["command"][0] == "dump":
                assert_holds(job.local(*answer["command"]).objects, answer["rows"])
        check_going_on(job, story, "--table", "orders")


def test_a_snapshot_is_compared_with_rows_that_name_no_source_table(files):
    unpack(FORMATS[0], "files", files.folder)
    files.add([postgres("r", {"id": 1, "total": 5}, 9000, snapshot="last")], "changes")
    (command,) = re.findall(r"`tideline (missing-keys close .+?)`", files.run(status=1).stderr)
    files.command(*command.split())
    files.run()
    assert [row["id"] for row in files.dump("--current", table="orders")] == [1]


def test_a_stored_key_shows_the_kind_of_a_key(files):
    unpack(FORMATS[0], "files", files.folder)
    files.add([postgres("u", {"id": "1", "total": 5}, 9000)], "changes")
    before = files.dump(table="orders")
    files.run()
    assert "mixed_key" in files.command("dead-letters", "list").stdout
    assert files.dump(table="orders") == before


def test_ddl_on_an_unknown_table_waits_for_a_replay_to_name_the_rows(files):
    unpack(FORMATS[0], "files", files.folder)
    before = files.dump(table="orders")
    source = loads(postgres("t", None, 9000).value)["source"]
    files.add([Record(None, encode({"source": source, "ddl": "DROP TABLE other", "tableChanges": []}))], "changes")
    files.run(status=1).assert_error("ddl_table_unknown")
    attempt(files, "replay", "--table", "orders", "--from", "source", "--execute")
    files.run()
    assert files.dump(table="orders") == before


def test_a_newer_state_is_refused_untouched(files):
    unpack(FORMATS[-1], "files", files.folder)
    label = files.state / "store" / "TIDELINE"
    label.write_text(label.read_text().rsplit(" ", 1)[0] + " 99\n")
    before = contents(files.state)
    files.run(status=1).assert_error("state_too_new", "format 99")
    attempt(files, "replay", "--from", "source", "--execute", status=1).assert_error("state_too_new")
    files.local("dump", "orders", status=1).assert_error("state_too_new")
    assert contents(files.state) == before


def test_a_newer_archive_is_refused(files):
    unpack(FORMATS[-1], "files", files.folder)
    (path,) = (files.folder / "archive").rglob("*.parquet")
    parquet.write_table(parquet.read_table(path).replace_schema_metadata({"tideline.format": "99"}), path)
    files.local("sql", "select * from lake_history.orders", status=1).assert_error("archive_too_new", "format 99")


def test_a_newer_changelog_is_refused_untouched(group):
    group.source(partitions=1)
    group.define(flow(PLAIN))
    group.add_rows([{"id": 1, "op": "U", "seq": 1}])
    group.run()
    changelog = group.own_topic("changelog")
    group.kafka.send(changelog, [Record(b"hK", b"\x63vX").to(0)])
    group.add_rows([{"id": 2, "op": "U", "seq": 2}])
    before = group.kafka.read(changelog), group.feed_values()
    group.run(status=1).assert_error("changelog_too_new", "format 99")
    shutil.rmtree(group.state)
    group.run(status=1).assert_error("changelog_too_new", "format 99")
    assert (group.kafka.read(changelog), group.feed_values()) == before
