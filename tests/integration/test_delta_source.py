"""A Delta table as a source. `deltalake` writes the tables, and says what they hold."""

import datetime as dt
import json
import os
import shutil
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from support.jobs import flow

FEED_ON = {"delta.enableChangeDataFeed": "true"}
ZONES = ["eu", "a b/c%20é", None]


@pytest.fixture
def path(files):
    files.define(flow("KEYS (id)"))
    return files.folder / "in" / "src"


def rows(ids, name="new", **more):
    return pa.Table.from_pylist([{"id": key, "name": name, "zone": ZONES[key % 3]} | more for key in ids])


def create(path, ids=range(3), **options):
    write_deltalake(path, rows(ids), **{"configuration": FEED_ON} | options)


def append(path, ids):
    write_deltalake(path, rows(ids), mode="append", schema_mode="merge")


def commit(path, version):
    return path / "_delta_log" / f"{version:020}.json"


def actions(path, version):
    return [json.loads(line) for line in commit(path, version).read_text().splitlines()]


def write_commit(path, version, *written):
    commit(path, version).write_text("".join(json.dumps(action) + "\n" for action in written))


def action_of(path, version, name):
    return next(action[name] for action in actions(path, version) if name in action)


def start_at(files, start):
    files.source(start=start)
    files.define(flow("KEYS (id)"))


def ids_of(files):
    return [row["id"] for row in files.dump()]


def check_mirror(files, path):
    files.run()
    files.check(DeltaTable(path).to_pyarrow_table(engine="datafusion").to_pylist())


def clean_log(path):
    DeltaTable(path).create_checkpoint()
    for version in range(DeltaTable(path).version()):
        commit(path, version).unlink()


@pytest.mark.parametrize("partition_by", [None, ["zone"]])
def test_a_table_is_mirrored_after_each_step(files, path, partition_by):
    def merge():
        """In adding a column, it gives the table a new id."""
        source = rows([2, 3, 20, 21], "merged", more=1)
        merger = DeltaTable(path).merge(source, "s.id = t.id", "s", "t", merge_schema=True)
        merger.when_matched_delete("s.id = 3").when_matched_update_all().when_not_matched_insert_all().execute()

    for step in [
        lambda: create(path, range(6), partition_by=partition_by),
        lambda: append(path, range(6, 12)),
        lambda: DeltaTable(path).update({"name": "'updated'"}, predicate="id < 4"),
        lambda: DeltaTable(path).update({"id": "id + 99"}, predicate="id = 5"),
        merge,
        lambda: DeltaTable(path).delete("id = 7"),
        lambda: append(path, range(30, 33)),
        lambda: DeltaTable(path).optimize.compact(),
        lambda: DeltaTable(path).delete("zone = 'eu'"),
        lambda: write_deltalake(path, rows([1, 2, 40], "overwritten", more=2), mode="overwrite"),
        lambda: write_deltalake(path, rows([41], extra=7), mode="append", schema_mode="merge"),
        lambda: DeltaTable(path).delete(),
    ]:
        step()
        check_mirror(files, path)
    files.local("verify", files.pipeline, "--from", "source")


@pytest.mark.parametrize(("scd_type", "want"), [(1, ["IU", "IU", "I", "ID", "I"]), (2, ["IUI", "IUI", "I", "IU", "I"])])
def test_the_feed_has_only_what_a_version_changed(files, path, scd_type, want):
    """All commits have one time, as in a copy of the table."""
    files.define(flow("KEYS (id)", scd_type))
    create(path, range(4))
    DeltaTable(path).update({"name": "'updated'"}, predicate="id = 0")
    kept = [rows([0], "updated"), rows([1], "overwritten"), rows([2, 4])]
    write_deltalake(path, pa.concat_tables(kept), mode="overwrite")
    for version in range(3):
        os.utime(commit(path, version), (86400, 86400))
    files.crash("committed:3", "--batch-records", 3)
    files.run()
    feed = files.feed_values()
    assert ["".join(value["__change"] for value in feed if value["id"] == key) for key in range(5)] == want
    assert {value["__stamp"] for value in feed} == {f"1970-01-02T00:00:00.00{ms}000Z" for ms in range(3)}
    status = files.status()
    assert not status["counts"]["late"] and not any(value["__late"] for value in feed)
    assert status["files"] == [{"name": "_delta_log", "bytes": None, "lines": None, "version": 2}]
    files.local("verify", files.pipeline, "--from", "source")


def test_an_update_is_one_change_under_any_clause(job):
    path = job.folder / "orders"
    clauses = "KEYS (id) SEQUENCE BY at IGNORE NULL UPDATES"
    job.pipeline.write_text("CREATE SOURCE src WITH (path = 'orders');" + flow(clauses, 2))
    write_deltalake(path, rows([0], at=dt.datetime(2026, 1, 1, tzinfo=dt.UTC)), configuration=FEED_ON)
    DeltaTable(path).update({"name": "null", "zone": "'us'", "at": "'2026-02-01T00:00:00Z'"})
    job.run()
    assert [(row["name"], row["zone"], row["__START_AT"][:10]) for row in job.dump()] == [
        ("new", "eu", "2026-01-01"),
        ("new", "us", "2026-02-01"),
    ]
    assert [value["__change"] for value in job.feed_values()] == list("IUI")


def test_the_table_names_and_types_the_columns_of_its_files(files, path):
    at = dt.datetime(2026, 3, 1, 10)
    write_deltalake(path, rows([0], at=at.replace(tzinfo=dt.UTC), local=at), configuration=FEED_ON)
    for version, old in enumerate([False, True], 1):
        foreign = pa.table({"ID": [version], "Name": [b"bytes"], "at": [at], "local": [at]})
        pq.write_table(foreign, path / f"{version}.parquet", use_deprecated_int96_timestamps=old)
        write_commit(path, version, {"add": {"path": f"{version}.parquet", "dataChange": True}})
    files.run()
    want = {"name": "bytes", "zone": None, "at": "2026-03-01T10:00:00.000000Z", "local": "2026-03-01T10:00:00.000000"}
    assert files.dump()[1:] == [{"id": 1} | want, {"id": 2} | want]


def test_values_and_partition_values_are_typed(files, path):
    files.define(flow("KEYS (id)") + "CREATE FEED f FROM t WITH (path = 'out', encoding = 'connect-json');")
    at = dt.datetime(2026, 3, 1, 10, 0, 0, 48491)
    values = {"total": Decimal("7.90"), "day": at.date(), "at": at.replace(tzinfo=dt.UTC), "local": at, "ok": True}
    row = {"id": 1, "tags": [{"a": 1}]} | values | {f"p_{name}": value for name, value in values.items()}
    partitions = [f"p_{name}" for name in values]
    write_deltalake(path, pa.Table.from_pylist([row]), configuration=FEED_ON, partition_by=partitions)
    files.run()
    want = [Decimal("7.90"), "2026-03-01", "2026-03-01T10:00:00.048491Z", "2026-03-01T10:00:00.048491", True]
    assert list(files.dump()[0].values()) == [1, [{"a": 1}], *want, *want]


def test_a_killed_run_goes_on_within_a_version(files, path):
    create(path, range(30), partition_by=["zone"])
    DeltaTable(path).update({"name": "'updated'"}, predicate="id < 10")
    for _ in range(3):
        files.crash("committed:2", "--batch-records", 7)
    check_mirror(files, path)
    assert files.status()["counts"]["records"] == 50


def test_a_run_follows_the_table_until_it_is_replaced(files, path):
    create(path)
    files.start()
    append(path, [3])
    files.await_rows(rows(range(4)).to_pylist())
    shutil.rmtree(path)
    create(path)
    assert "replaced" in str(files.await_stopped())


@pytest.mark.parametrize(("start", "want"), [(1, [1, 2, 3]), ("2026-03-02T12:00:00Z", [2, 3]), ("latest", [3])])
def test_start(files, path, start, want):
    create(path, [0])
    append(path, [1])
    append(path, [2])
    for version in range(3):
        os.utime(commit(path, version), (0, dt.datetime(2026, 3, 1 + version, tzinfo=dt.UTC).timestamp()))
    start_at(files, start)
    files.run()
    append(path, [3])
    start_at(files, 0)
    files.run()
    assert ids_of(files) == want
    files.local("verify", files.pipeline, "--from", "source", status=1).assert_error("input_gap")


def test_repairs_read_the_versions_again(files, path):
    create(path)
    append(path, [3])
    start_at(files, 1)
    files.run()
    files.local("checkpoint", "create", "early")
    DeltaTable(path).update({"id": "4"}, predicate="id = 3")
    files.run()
    append(path, [5])
    for origin in ("source", "early"):
        files.local("verify", files.pipeline, "--from", origin)
    files.define(flow("KEYS (id) COLUMNS (id)"))
    files.local("replay", files.pipeline, "--from", "source", "--execute")
    assert files.dump() == [{"id": 4}]
    start_at(files, 1)
    files.local("rollback", files.pipeline, "--to", "early", "--execute")
    assert ids_of(files) == [3]
    files.run()
    assert ids_of(files) == [4, 5]


def test_a_cleaned_log_serves_only_those_who_kept_up(files, path):
    create(path)
    append(path, [3])
    clean_log(path)
    files.run(status=1).assert_error("delta_log_lost", "version 0", "start = 1")
    start_at(files, 9)
    files.run(status=1).assert_error("delta_start_ahead")
    start_at(files, 1)
    files.run()
    append(path, [4])
    DeltaTable(path).create_checkpoint()
    commit(path, 1).unlink()
    files.run()
    assert ids_of(files) == [3, 4]
    append(path, [5])
    append(path, [6])
    DeltaTable(path).create_checkpoint()
    commit(path, 3).unlink()
    files.run(status=1).assert_error("delta_log_lost", "version 3")


@pytest.mark.parametrize("form", ["parts", "v2.parquet", "v2.json"])
def test_other_checkpoints_and_one_that_is_later_than_the_oldest_commit(files, path, form):
    create(path)
    for key in range(3, 7):
        write_deltalake(path, rows([key], **{"extra": 1} if key > 3 else {}), mode="append", schema_mode="merge")
    head = [{"protocol": action_of(path, 0, "protocol")}, {"metaData": action_of(path, 2, "metaData")}]
    DeltaTable(path).create_checkpoint()
    commit(path, 0).unlink()
    classic = commit(path, 4).with_suffix(".checkpoint.parquet")
    content, unique = pq.read_table(classic), f".{uuid.uuid4()}"
    if form == "parts":
        for part in range(len(content)):
            pq.write_table(content.slice(part, 1), classic.with_suffix(f".{part + 1:010}.{len(content):010}.parquet"))
        classic.with_suffix(".0000000001.0000000002.parquet").write_text("one part of two")
    elif form == "v2.parquet":
        pq.write_table(content.drop_columns(["add", "remove"]), classic.with_suffix(f"{unique}.parquet"))
    else:
        written = [{"checkpointMetadata": {"version": 4}}, *head, {"sidecar": {"path": "unread.parquet"}}]
        classic.with_suffix(f"{unique}.json").write_text("\n".join(map(json.dumps, written)))
    classic.unlink()
    start_at(files, 1)
    files.run(status=1).assert_error("delta_log_lost", "version 1", "start = 2")
    start_at(files, 2)
    files.run()
    assert [(row["id"], row["extra"]) for row in files.dump()] == [(4, 1), (5, 1), (6, 1)]


def test_a_feed_that_is_off(files, path):
    create(path, configuration={})
    files.run(status=1).assert_error("delta_feed_off", "version 0")
    DeltaTable(path).alter.set_table_properties(FEED_ON)
    append(path, [3])
    start_at(files, 1)
    files.run()
    assert ids_of(files) == [3]
    DeltaTable(path).alter.set_table_properties({"delta.enableChangeDataFeed": "false"})
    files.run(status=1).assert_error("delta_feed_off", "version 3")


def test_a_replaced_table(files, path):
    create(path)
    append(path, [3])
    files.run()
    commit(path, 1).unlink()
    files.run(status=1).assert_error("delta_replaced", "fewer versions")
    append(path, [4])
    files.run(status=1).assert_error("delta_replaced", "last commit")
    shutil.rmtree(path / "_delta_log")
    files.run(status=1).assert_error("delta_replaced", "has no _delta_log")
    create(path, [7])
    append(path, [8])
    append(path, [9])
    clean_log(path)
    files.run(status=1).assert_error("delta_replaced", "another id")
    assert ids_of(files) == [0, 1, 2, 3]


def test_what_cannot_be_read_is_named(files, path):
    create(path)
    add, metadata = action_of(path, 0, "add"), action_of(path, 0, "metaData")
    by_id = metadata | {"configuration": FEED_ON | {"delta.columnMapping.mode": "id"}}
    for written, *said in [
        ([{"protocol": {"minReaderVersion": 4}}], "delta_unsupported", "reader version 4"),
        ([{"protocol": {"minReaderVersion": 3, "readerFeatures": ["typeWidening"]}}], "typeWidening"),
        ([{"protocol": {"minReaderVersion": 2}}, {"metaData": by_id}], 'mapping by "id"'),
        ([{"add": add | {"deletionVector": {"cardinality": 1}}}], "deletion vector in version 1"),
        ([{"add": add | {"path": "s3://bucket/a.parquet"}}], "remote file"),
        ([{"remove": add | {"path": "gone.parquet"}}], "delta_file_lost", "VACUUM"),
        ([{"metaData": metadata | {"schemaString": "{"}}], "delta_damaged", "schema"),
        ([[]], "delta_damaged", "line 1"),
        ([], "delta_damaged", "no action"),
    ]:
        write_commit(path, 1, *written)
        files.run(status=1).assert_error(*said)
    assert ids_of(files) == [0, 1, 2]


def test_column_mapping_and_commit_times(files, path):
    files.define(flow("KEYS (id)", scd_type=2))
    fields = [
        {"name": name, "type": "long", "metadata": {"delta.columnMapping.physicalName": f"col-{name}"}}
        for name in ("id", "part")
    ]
    settings = FEED_ON | {"delta.columnMapping.mode": "name", "delta.enableInCommitTimestamps": "true"}
    metadata = {"id": "a", "schemaString": json.dumps({"fields": fields}), "partitionColumns": ["part"]}
    (path / "_delta_log").mkdir()
    pq.write_table(pa.table({"col-id": [1], "id": [2]}), path / "a.parquet")
    write_commit(
        path,
        0,
        {"commitInfo": {"inCommitTimestamp": 1772323200001}},
        {"protocol": {"minReaderVersion": 2}},
        {"metaData": metadata | {"configuration": settings}},
        {"add": {"path": (path / "a.parquet").as_uri(), "partitionValues": {"col-part": "5"}, "dataChange": True}},
    )
    files.run()
    first = {"id": 1, "part": 5, "__START_AT": "2026-03-01T00:00:00.001000Z", "__END_AT": None}
    assert files.dump() == [first]

    # With cdc files, a version's deletion vectors are not needed.
    pq.write_table(pa.table({"col-id": [1], "_change_type": ["delete"]}), path / "b.parquet")
    write_commit(
        path,
        1,
        {"commitInfo": {"inCommitTimestamp": 1772323200002}},
        {"protocol": {"minReaderVersion": 3, "readerFeatures": ["columnMapping", "deletionVectors"]}},
        {"add": {"path": "a.parquet", "dataChange": True, "deletionVector": {"cardinality": 1}}},
        {"cdc": {"path": "b.parquet", "partitionValues": {"col-part": "5"}, "dataChange": False}},
    )
    files.run()
    assert files.dump() == [first | {"__END_AT": "2026-03-01T00:00:00.002000Z"}]


def test_a_group_reads_it_too(group):
    path = group.folder / "orders"
    group.pipeline.write_text("CREATE SOURCE src WITH (path = 'orders');" + flow("KEYS (id)"))
    create(path)
    group.run()
    DeltaTable(path).delete("id = 1")
    group.run(member="b")
    assert [(row["id"], row["__change"]) for row in group.feed_values() if row["id"] == 1] == [(1, "I"), (1, "D")]
    assert [row["id"] for row in group.command("dump", "t").objects] == [0, 2]


def test_it_is_no_folder_of_snapshots(files, path):
    create(path)
    files.define("CREATE FLOW f AS AUTO CDC INTO t FROM SNAPSHOT(src) KEYS (id);")
    files.run(status=1).assert_error("is a Delta table", "FROM STREAM")


def test_it_is_no_subfolder_of_plain_files(files, path):
    create(path / "inner")
    files.run(status=1).assert_error("file_kind_unsupported", 'inner" is a Delta table')
