"""`export` gives exactly the feed, as `deltalake`, pyarrow and DuckDB read it."""

import datetime as dt
import random
import re
import time
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from support import ROOT
from support.jobs import PLAIN, flow
from support.product import KILLED
from support.values import assert_same_rows

FORMATS = ["delta", "parquet"]


def changes(first, count):
    """Out of order, with deletes, and with a column that comes late."""
    return [
        {"id": seq % 11, "op": "D" if seq % 7 == 3 else "U", "seq": seq ^ 16, "name": f"n{seq}"}
        | ({"extra": seq} if seq > 50 else {})
        for seq in range(first, first + count)
    ]


def load(job, rows, *flags):
    job.add_rows(rows)
    job.run(*flags)


def start(job, *flags, to="lake", member="a", **options):
    state = job.state_of(member if job.connection else "a")
    return job.tideline.start("export", "t", "--to", to, "--state", state, *job.connection, *flags, **options)


def export(job, *flags, status=0, **options):
    return start(job, *flags, **options).wait(status)


def query(connection, text):
    return connection.sql(text).to_arrow_table().to_pylist()


def read(folder):
    if (folder / "_delta_log").exists():
        return DeltaTable(folder).to_pyarrow_table(engine="datafusion")
    tables = [pq.read_table(path) for path in sorted(folder.glob("*.parquet"))]
    assert all(tables)
    return pa.concat_tables(tables, promote_options="default")


def check(job, to="lake"):
    """DuckDB takes all files that are there, so none may be left over."""
    folder, feed = job.folder / to, job.feed_values()
    assert_same_rows(read(folder).to_pylist(), feed)
    assert_same_rows(query(duckdb, f"FROM read_parquet('{folder}/*.parquet', union_by_name = true)"), feed)


def listing(folder):
    return sorted(folder.rglob("*"))


@pytest.mark.parametrize("form", FORMATS)
def test_killed_and_racing_exports_equal_the_feed(files, form):
    flags = ["--format", form, "--batch-records", 1]
    files.define(flow(PLAIN, scd_type=2))
    load(files, changes(0, 40), "--batch-records", 4)
    for fault in ("export_written:1", "export_committed:1", "export_written:3", "export_committed:2"):
        export(files, *flags, env={"TIDELINE_FAULT": fault}, status=KILLED)
    load(files, changes(40, 160), "--batch-records", 4)
    seed = random.randrange(1 << 32)
    print("seed", seed)
    chance, folder = random.Random(seed), files.folder / "lake"
    for _ in range(4):
        before, process = listing(folder), start(files, *flags)
        while process.running and listing(folder) == before:
            time.sleep(0.001)
        time.sleep(chance.random() / 200)
        process.kill((KILLED, 0))
    load(files, changes(200, 80), "--batch-records", 4)
    for process in [start(files, *flags), start(files, "--format", form, "--batch-records", 9)]:
        process.wait()
    check(files)
    before = listing(folder)
    assert not [path for path in before if path.name.startswith(".")]
    export(files, *flags).assert_says("exported 0 records")
    assert listing(folder) == before


def test_a_topic_is_exported_once_until_it_has_a_gap(group):
    group.define("CREATE STREAMING TABLE t (id INT);" + flow(PLAIN))
    load(group, changes(0, 40))
    export(group, "--batch-records", 5, env={"TIDELINE_FAULT": "export_written:3"}, status=KILLED)
    group.add_rows(changes(40, 40))
    group.crash("prepared:1")
    group.run()
    for process in [start(group, "--batch-records", 9, member=member) for member in "bc"]:
        process.wait()
    check(group)
    assert read(group.folder / "lake").schema.field("id").type == pa.int32()
    group.kafka.expire(group.own_topic("feed"), 0, 1)
    export(group, to="late", status=1).assert_error("feed_gap", "partition 0")
    export(group, "--allow-gap", to="late").assert_says("lacks records")


@pytest.mark.parametrize("form", FORMATS)
def test_types(files, form):
    declared = "id INT, total DECIMAL(12,2), day DATE, at TIMESTAMPTZ, raw BINARY, local TIMESTAMP"
    files.define(f"CREATE STREAMING TABLE t ({declared});" + flow(PLAIN))
    at = dt.datetime(2026, 3, 1, 10, 0, 0, 48491)
    row = {"id": 1, "op": "U", "seq": 1, "total": "7.9", "day": "2026-03-01", "at": f"{at.isoformat()}Z"}
    row |= {"raw": "AxY=", "ok": True, "real": Decimal("0.30000000000000004"), "tags": [1], "nothing": None}
    load(files, [row | {"long": Decimal("0.12345678901234567890123")}])
    export(files, "--format", form)
    load(files, [row | {"id": 2, "local": at.isoformat(), "real": 2}])
    export(files, "--format", form)
    first, second = sorted(read(files.folder / "lake").to_pylist(), key=lambda row: row["id"])
    assert first == {
        **{"id": 1, "total": Decimal("7.90"), "day": at.date(), "at": at.replace(tzinfo=dt.UTC), "raw": b"\3\x16"},
        **{"ok": True, "real": 0.1 + 0.2, "tags": "[1]", "long": "0.12345678901234567890123", "local": None},
        **{"__change": "I", "__seq": 1, "__stamp": 1, "__late": False},
    }
    assert (second["local"], second["real"]) == (at, 2)
    load(files, [row | {"id": 3, "real": 2**53 + 1}])
    export(files, "--format", form, status=1).assert_error("export_type_changed", 'column "real"', "line 1 of")
    export(files, "--format", form, to="again")
    assert "9007199254740993" in read(files.folder / "again")["real"].to_pylist()


def test_the_views_of_the_manual_give_the_table(files, scd_type):
    files.define(flow(PLAIN, scd_type))
    for first in (0, 40):
        load(files, changes(first, 40))
        export(files, "--format", "parquet")
    manual = (ROOT / "docs/delta.md").read_text().split("### Current rows and history")[1]
    blocks = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    connection = duckdb.connect()
    statements = blocks[0].replace("lake/orders", str(files.folder / "lake")) + blocks[scd_type]
    connection.execute(statements.replace("order_id", "id"))
    assert_same_rows(query(connection, "FROM orders"), files.dump("--current"))
    if scd_type == 2:
        assert_same_rows(query(connection, "FROM orders_history"), files.dump())


def test_it_goes_on_after_repairs_and_after_upkeep_of_the_delta_table(files):
    files.define(flow(PLAIN))
    load(files, changes(0, 40), "--batch-records", 20)
    export(files, "--batch-records", 1)
    table = DeltaTable(files.folder / "lake")
    table.optimize.compact()
    table.create_checkpoint()
    table.vacuum(0, dry_run=False, enforce_retention_duration=False)
    for version in range(2):
        (files.folder / "lake" / "_delta_log" / f"{version:020}.json").unlink()
    for command, *rest in (["resend"], ["erase", "t", 1], ["rollback", "--to", "empty"]):
        files.local(command, files.pipeline, *rest, "--execute")
    files.add_rows(changes(40, 40))
    files.run()
    export(files)
    check(files)


def test_it_goes_on_with_a_change_feed_and_only_a_checkpoint(files):
    feeds = "CREATE FEED f FROM t; CREATE FEED g FROM t WITH (path = 'out', shape = 'debezium');"
    files.define("CREATE STREAMING TABLE t (id INT);" + flow(PLAIN) + feeds)
    load(files, changes(0, 9))
    export(files)
    folder = files.folder / "lake"
    DeltaTable(folder).alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    DeltaTable(folder).create_checkpoint()
    for path in folder.glob("_delta_log/*.json"):
        path.unlink()
    files.local("resend", files.pipeline, "--feed", "g", "--execute")
    zoneless = {"id": 99, "op": "U", "seq": 99, "local": dt.datetime(2026, 3, 1, 10)}
    pq.write_table(pa.Table.from_pylist([zoneless]), files.folder / "in/src/later.parquet")
    files.run()
    export(files)
    table = DeltaTable(folder)
    assert {"changeDataFeed", "timestampNtz"} <= set(table.protocol().writer_features)
    assert pa.table(table.load_cdf(starting_version=2).read_all())["id"].to_pylist() == [99]
    assert len(read(folder)) == len(files.feed_values())


def test_it_follows_and_takes_only_what_is_committed(files):
    files.define(flow(PLAIN))
    files.run()
    follower = start(files, "--follow")
    files.add_rows(changes(0, 9))
    files.crash("prepared:1")
    export(files).assert_says("exported 0 records")
    assert not (files.folder / "lake").exists()
    files.crash("committed:1")
    files.wait_until(lambda: list(files.folder.glob("lake/_delta_log/*.json")), "a commit")
    follower.stop()
    files.run()
    check(files)


def test_refusals(files):
    files.define(flow(PLAIN) + "CREATE FEED f FROM t WITH (path = 'out');" + flow(PLAIN, table="u"))
    load(files, changes(0, 9))
    export(files)
    files.local("export", "t", status=2).assert_error("--to")
    files.local("export", "u", "--to", "lake", status=1).assert_error("export_foreign", "another table")
    export(files, "--format", "parquet", status=2).assert_error("holds a Delta table")
    export(files, to="in", status=2).assert_error("other files")
    write_deltalake(files.folder / "other", pa.table({"id": [1]}))
    export(files, to="other", status=2).assert_error("not an export")

    load(files, changes(32, 9), "--batch-records", 3)
    feed = (files.folder / "out").rename(files.folder / "moved")
    export(files, status=2).assert_error("feed_missing", "--feed")
    paths = sorted(feed.glob("*.jsonl"))
    paths[2].unlink()
    before = listing(files.folder / "lake")
    export(files, "--feed", feed, status=1).assert_error("feed_gap", "--allow-gap")
    assert listing(files.folder / "lake") == before
    export(files, "--feed", feed, "--allow-gap").assert_says("going on without")
    export(files, "--feed", feed).assert_says("exported 0 records")
    assert len(read(files.folder / "lake")) == sum(len(path.read_text().splitlines()) for path in feed.iterdir())

    paths[-1].write_text(paths[0].read_text())
    export(files, "--feed", feed, status=1).assert_error("export_foreign", "other records")
    DeltaTable(files.folder / "lake").alter.add_constraint({"positive": "id >= 0"})
    export(files, "--feed", feed, status=1).assert_error("delta_unsupported", "constraints.positive")
