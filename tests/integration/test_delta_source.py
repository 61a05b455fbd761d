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

from support.delta import action_of, commit, write_commit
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


def start_at(files, start):
    files.source(start=start)
    files.define(flow("KEYS (id)"))


def ids_of(files):
    return [row["id"] for row in files.dump()]


def check_mirror(files, path):
    files.run()
    files.check(DeltaTable(path).to_pyarrow_table(engine="datafusion").to_pylist())


def start_again(files, path):
    start_at(files, "earliest")
    files.local("rollback", files.pipeline, "--to", "empty", "--execute")
    check_mirror(files, path)


def clean_log(path):
    DeltaTable(path).create_checkpoint()
    for version in range(DeltaTable(path).version()):
        commit(path, version).unlink()


@pytest.mark.parametrize(("partition_by", "settings"), [(None, FEED_ON), (["zone"], FEED_ON), (["zone"], {})])
def test_a_table_is_mirrored_after_each_step(files, path, partition_by, settings):
    def merge():
        """In adding a column, it gives the table a new id."""
        source = rows([2, 3, 20, 21], "merged", more=1)
        merger = DeltaTable(path).merge(source, "s.id = t.id", "s", "t", merge_schema=True)
        merger.when_matched_delete("s.id = 3").when_matched_update_all().when_not_matched_insert_all().execute()

    for step in [
        lambda: create(path, range(6), partition_by=partition_by, configuration=settings),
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
        lambda: DeltaTable(path).restore(4),
        lambda: write_deltalake(
            path, pa.table({"id": [1, 50], "b": [3, 4]}), mode="overwrite", schema_mode="overwrite", partition_by=[]
        ),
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
    values = {
        "total": Decimal("7.90"),
        "day": at.date(),
        "raw": b"\xff\\",
        "at": at.replace(tzinfo=dt.UTC),
        "local": at,
        "ok": True,
    }
    row = {"id": 1, "tags": [{"a": 1}]} | values | {f"p_{name}": value for name, value in values.items()}
    partitions = [f"p_{name}" for name in values]
    write_deltalake(path, pa.Table.from_pylist([row]), configuration=FEED_ON, partition_by=partitions)
    files.run()
    want = [Decimal("7.90"), "2026-03-01", "/1w=", "2026-03-01T10:00:00.048491Z", "2026-03-01T10:00:00.048491", True]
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
    start_at(files, 0)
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
    files.run(status=1).assert_error("delta_log_lost", "version 3", "leave out start", "rollback --to empty")
    start_again(files, path)


def recast_checkpoint(path, version, form, head):
    """Puts a checkpoint of another form in place of the classic one."""
    classic = commit(path, version).with_suffix(".checkpoint.parquet")
    content, unique = pq.read_table(classic), f".{uuid.uuid4()}"
    if form == "classic":
        return
    classic.unlink()
    if form == "parts":
        for part in range(len(content)):
            pq.write_table(content.slice(part, 1), classic.with_suffix(f".{part + 1:010}.{len(content):010}.parquet"))
        classic.with_suffix(".0000000001.0000000002.parquet").write_text("one part of two")
        return
    (classic.parent / "_sidecars").mkdir()
    for name, part in [("a a", content.slice(0, 3)), ("b", content.slice(3))]:
        pq.write_table(part.select(["add", "remove"]), classic.parent / "_sidecars" / f"{name}.parquet")
    sidecars = [{"path": "a%20a.parquet"}, {"path": "file:/elsewhere/_delta_log/_sidecars/b.parquet"}]
    if form == "v2.parquet":
        top = content.select(["protocol", "metaData"])
        top = top.append_column("sidecar", pa.array(sidecars + [None] * (len(top) - 2)))
        pq.write_table(top, classic.with_suffix(f"{unique}.parquet"))
    else:
        written = [{"checkpointMetadata": {"version": version}}, *head, *({"sidecar": one} for one in sidecars)]
        classic.with_suffix(f"{unique}.json").write_text("\n".join(map(json.dumps, written)))


@pytest.mark.parametrize("form", ["classic", "parts", "v2.parquet", "v2.json"])
def test_every_checkpoint_and_one_that_is_later_than_the_oldest_commit(files, path, form):
    create(path, partition_by=["zone"])
    for key in range(3, 7):
        write_deltalake(path, rows([key], **{"extra": 1} if key > 3 else {}), mode="append", schema_mode="merge")
    want = DeltaTable(path).to_pyarrow_table(engine="datafusion").to_pylist()
    head = [{"protocol": action_of(path, 0, "protocol")}, {"metaData": action_of(path, 2, "metaData")}]
    DeltaTable(path).create_checkpoint()
    commit(path, 0).unlink()
    recast_checkpoint(path, 4, form, head)
    start_at(files, 1)
    files.run(status=1).assert_error("delta_log_lost", "version 1", "start = 2")
    start_at(files, 2)
    files.run()
    assert [(row["id"], row["extra"]) for row in files.dump()] == [(4, 1), (5, 1), (6, 1)]

    for version in range(1, 5):
        commit(path, version).unlink()
    start_at(files, "earliest")
    files.local("rollback", files.pipeline, "--to", "empty", "--execute")
    files.run()
    files.run()
    files.check(want)


@pytest.mark.parametrize("clauses", ["", "SEQUENCE BY at", "IGNORE NULL UPDATES"])
@pytest.mark.parametrize("scd_type", [1, 2])
def test_without_a_feed_a_row_that_is_only_rewritten_gives_nothing(files, path, scd_type, clauses):
    files.define(flow(f"KEYS (id) {clauses}", scd_type))
    write_deltalake(path, rows(range(4), at="2026-01-01T00:00:00Z"))
    DeltaTable(path).delete("id = 3")
    files.run()
    DeltaTable(path).update({"name": "'updated'", "at": "'2026-02-01T00:00:00Z'"}, predicate="id = 0")
    DeltaTable(path).update({"name": "'again'", "at": "'2026-03-01T00:00:00Z'"}, predicate="id = 0")
    files.crash("committed:2", "--batch-records", 2)
    files.run()
    feed = files.feed_values()
    want = ["IUU" if scd_type == 1 else "IUIUI", "I", "I", ""]
    assert ["".join(value["__change"] for value in feed if value["id"] == key) for key in range(4)] == want
    files.local("verify", files.pipeline, "--from", "source")


def test_a_start_from_the_rows_goes_on_after_a_kill_and_a_new_checkpoint(files, path):
    create(path, range(30), partition_by=["zone"], configuration={})
    append(path, range(30, 40))
    files.crash("committed:2", "--batch-records", 7)
    DeltaTable(path).create_checkpoint()
    DeltaTable(path).alter.set_table_properties(FEED_ON)
    DeltaTable(path).delete("id = 1")
    check_mirror(files, path)
    assert files.status()["counts"]["records"] == 41


def test_start_0_gives_the_whole_history_without_a_feed(files, path):
    create(path, configuration={})
    DeltaTable(path).delete("id = 1")
    start_at(files, 0)
    files.run()
    assert [value["__change"] for value in files.feed_values() if value["id"] == 1] == ["I", "D"]


@pytest.mark.parametrize("has_read", [False, True])
def test_a_vacuumed_file(files, path, has_read):
    create(path)
    if has_read:
        files.run()
    write_deltalake(path, rows([1, 7]), mode="overwrite")
    DeltaTable(path).vacuum(0, dry_run=False, enforce_retention_duration=False)
    if has_read:
        files.run(status=1).assert_error("delta_file_lost", "version 1", "rollback --to empty")
        start_again(files, path)
    append(path, [8])
    check_mirror(files, path)


def test_a_table_may_have_no_columns_at_first(files, path):
    create(path)
    protocol, metadata, add = (action_of(path, 0, name) for name in ("protocol", "metaData", "add"))
    write_commit(path, 0, {"protocol": protocol}, {"metaData": metadata | {"schemaString": '{"fields":[]}'}})
    files.run()
    write_commit(path, 1, {"metaData": metadata}, {"add": add})
    files.run()
    assert ids_of(files) == [0, 1, 2]


def test_a_removal_need_not_repeat_its_partition_values(files, path):
    files.define(flow("KEYS (id, zone)"))
    create(path, [0], partition_by=["zone"])
    files.run()
    write_commit(path, 1, {"remove": {"path": action_of(path, 0, "add")["path"], "dataChange": True}})
    files.run()
    assert files.dump() == []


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
    files.run()
    add, metadata = action_of(path, 0, "add"), action_of(path, 0, "metaData")
    by_luck = metadata | {"configuration": FEED_ON | {"delta.columnMapping.mode": "luck"}}
    for written, *said in [
        ([{"protocol": {"minReaderVersion": 4}}], "delta_unsupported", "reader version 4"),
        ([{"protocol": {"minReaderVersion": 3, "readerFeatures": ["catalogManaged"]}}], "catalogManaged"),
        ([{"protocol": {"minReaderVersion": 2}}, {"metaData": by_luck}], 'mapping by "luck"'),
        ([{"add": add | {"deletionVector": {"cardinality": 1}}}], "delta_damaged", "deletion vector of version 1"),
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
    create(path, configuration={})
    group.run()
    DeltaTable(path).delete("id = 1")
    group.run(member="b")
    assert sorted((row["id"], row["__change"]) for row in group.feed_values()) == [
        (0, "I"),
        (1, "D"),
        (1, "I"),
        (2, "I"),
    ]
    assert [row["id"] for row in group.command("dump", "t").objects] == [0, 2]


def test_it_is_no_folder_of_snapshots(files, path):
    create(path)
    files.define("CREATE FLOW f AS AUTO CDC INTO t FROM SNAPSHOT(src) KEYS (id);")
    files.run(status=1).assert_error("is a Delta table", "FROM STREAM")


def test_it_is_no_subfolder_of_plain_files(files, path):
    create(path / "inner")
    files.run(status=1).assert_error("file_kind_unsupported", 'inner" is a Delta table')
