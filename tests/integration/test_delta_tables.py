"""Delta tables that Spark and Databricks wrote, and some by hand: deletion vectors, column mapping, wider types."""

import datetime as dt
import json
import os
import shutil
import struct
import tarfile
import zlib
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake

from support import ROOT
from support.delta import PUBLIC_TABLES, action_of, commit, grow, write_commit
from support.jobs import flow
from support.values import assert_same_rows, loads, without

SAMPLES = ROOT.parent / "shared" / "samples" / "delta-tables"
SPARK_TABLES = os.environ.get("SPARK_TABLES", ROOT / "tests/interop/spark-tables.tar.xz")
Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


@pytest.fixture
def path(files):
    files.define(flow("KEYS (id)"))
    return files.folder / "in" / "src"


@pytest.fixture
def spark(tmp_path):
    with tarfile.open(SPARK_TABLES) as archive:
        archive.extractall(tmp_path / "spark")
    return tmp_path / "spark"


def read_by_spark(table):
    versions = json.loads(table.with_suffix(".json").read_text())
    return {int(version): [loads(row) for row in rows] for version, rows in versions.items()}


def current(files):
    return [without(row, "__START_AT") for row in files.dump() if row.get("__END_AT") is None]


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="there are no samples beside the checkout")
@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize("name", PUBLIC_TABLES)
def test_a_public_table_is_as_deltalake_reads_it(files, path, name, at_once):
    files.define(flow(f"KEYS ({PUBLIC_TABLES[name]})"))
    versions = grow(SAMPLES / name, path)
    for version in list(versions)[-1:] if at_once else versions:
        files.run()
        query = QueryBuilder().register("t", DeltaTable(SAMPLES / name, version=version)).execute("SELECT * FROM t")
        want = pa.table(query.read_all()).to_pylist()
        assert_same_rows(files.dump(), loads(json.dumps(want)))
    files.local("verify", files.pipeline, "--from", "source")


@pytest.mark.parametrize("name", ["feed-off", "feed-on", "containers"])
def test_a_spark_table_is_mirrored_at_each_version(files, path, spark, name):
    want = read_by_spark(spark / name)
    for version in grow(spark / name, path):
        files.run()
        assert_same_rows(files.dump(), want[version])
    files.check(want[version])
    files.local("verify", files.pipeline, "--from", "source")


@pytest.mark.parametrize("name", ["feed-off", "feed-on"])
def test_a_spark_table_is_mirrored_at_once(files, path, spark, name):
    """Of feed-off only the checkpoint with sidecars is left, and the versions after it."""
    files.define(flow("KEYS (id)", scd_type=2))
    shutil.copytree(spark / name, path, dirs_exist_ok=True)
    for version in range(6 if name == "feed-off" else 0):
        commit(path, version).unlink()
    want = read_by_spark(spark / name)
    files.run()
    assert_same_rows(current(files), want[max(want)])
    files.local("verify", files.pipeline, "--from", "source")


@pytest.mark.parametrize("name", ["feed-off", "feed-on"])
@pytest.mark.parametrize("declared", ["not, as it is past", "before", "after"])
def test_a_column_that_spark_renames_is_one_column(files, path, spark, name, declared):
    """Version 4 is the rename. Row 0 never changes."""
    rename = "ALTER TABLE t RENAME COLUMN tel TO phone;"
    files.source(start=0)
    files.define(flow("KEYS (id)", scd_type=2) + (rename if declared == "before" else ""))
    for version in grow(spark / name, path):
        if version == 3 and declared in ("before", "after"):
            files.run()
        if version == 5:
            break
    if declared == "after":
        for _ in range(2):
            files.run(status=1).assert_error("rename_undeclared", rename, "--table t --from stored --execute")
        assert_same_rows(current(files), read_by_spark(spark / name)[3])
        files.define(flow("KEYS (id)", scd_type=2) + rename)
        files.local("replay", files.pipeline, "--table", "t", "--from", "stored", "--execute")
    files.crash("committed:2", "--batch-records", 5)
    files.run()
    files.local("verify", files.pipeline, "--from", "source")
    rows = files.dump()
    assert [(row["phone"], row["__END_AT"]) for row in rows if row["id"] == 0] == [("555-0", None)]
    assert all(row["phone"] and "tel" not in row for row in rows)
    assert_same_rows(current(files), read_by_spark(spark / name)[5])


def field(number, name, kind):
    mapping = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"col-{number}"}
    return {"name": name, "type": kind, "metadata": mapping}


def struct_of(*fields):
    return {"type": "struct", "fields": list(fields)}


def head(mode, *fields):
    features = ["columnMapping", "timestampNtz", "typeWidening", "variantType"]
    metadata = {"id": "a", "schemaString": json.dumps(struct_of(*fields))}
    return [
        {"protocol": {"minReaderVersion": 3, "readerFeatures": features}},
        {"metaData": metadata | {"configuration": {"delta.columnMapping.mode": mode}}},
    ]


@pytest.mark.parametrize("mode", ["name", "id"])
def test_fields_are_renamed_dropped_and_added_at_any_depth(files, path, mode):
    """Under mapping by id, the names in the file mean nothing."""

    def stored(number, kind):
        return pa.field(
            f"{'col' if mode == 'name' else 'other'}-{number}", kind, metadata={"PARQUET:field_id": str(number)}
        )

    def change(version, top, inner, *more):
        floors = {"type": "array", "elementType": struct_of(*inner)}
        homes = {"type": "map", "keyType": "string", "valueType": struct_of(field(4, "floors", floors))}
        write_commit(path, version, *head(mode, field(1, "id", "long"), top, field(3, "homes", homes)), *more)
        files.run()

    floor = pa.struct([stored(5, pa.int64()), stored(6, pa.bool_())])
    homes = pa.map_(pa.string(), pa.struct([stored(4, pa.list_(floor))]))
    schema = pa.schema([stored(1, pa.int64()), stored(2, pa.string()), stored(3, homes)])
    (path / "_delta_log").mkdir()
    pq.write_table(pa.table([[1], ["x"], [[("a", ([(7, True), None],))]]], schema=schema), path / "a.parquet")

    add = {"add": {"path": "a.parquet", "dataChange": True}}
    change(0, field(2, "note", "string"), [field(5, "n", "long"), field(6, "old", "boolean")], add)
    files.check([{"id": 1, "note": "x", "homes": {"a": {"floors": [{"n": 7, "old": True}, None]}}}])
    change(1, field(7, "note", "string"), [field(8, "old", "boolean"), field(5, "number", "long")])
    files.check([{"id": 1, "homes": {"a": {"floors": [{"old": None, "number": 7}, None]}}}])
    assert [value["__change"] for value in files.feed_values()] == ["I", "U"]


def test_a_renamed_key_waits_for_its_declaration(files, path):
    (path / "_delta_log").mkdir()
    pq.write_table(pa.table({"col-1": [1, 2]}), path / "a.parquet")
    write_commit(path, 0, *head("name", field(1, "id", "long")), {"add": {"path": "a.parquet", "dataChange": True}})
    files.run()
    write_commit(path, 1, *head("name", field(1, "number", "long")))
    files.run(status=1).assert_error("column_missing", "RENAME COLUMN")
    files.define(flow("KEYS (id)") + "ALTER TABLE t RENAME COLUMN id TO number;")
    files.local("replay", files.pipeline, "--from", "stored", "--execute")
    files.run()
    assert files.dump() == [{"number": 1}, {"number": 2}]


def test_a_group_stops_before_a_rename_too(group):
    path = group.folder / "orders"
    pipeline = "CREATE SOURCE src WITH (path = 'orders');" + flow("KEYS (id)", scd_type=2)
    group.pipeline.write_text(pipeline)
    (path / "_delta_log").mkdir(parents=True)
    pq.write_table(pa.table({"col-1": [1], "col-2": [5]}), path / "a.parquet")
    add = {"add": {"path": "a.parquet", "dataChange": True}}
    write_commit(path, 0, *head("name", field(1, "id", "long"), field(2, "tel", "long")), add)
    group.run()
    write_commit(path, 1, *head("name", field(1, "id", "long"), field(2, "phone", "long")))
    rename = "ALTER TABLE t RENAME COLUMN tel TO phone;"
    group.run(status=1).assert_error("rename_undeclared", rename)
    group.pipeline.write_text(pipeline + rename)
    group.command("replay", group.pipeline, "--table", "t", "--from", "stored", "--execute")
    group.run()
    assert [without(row, "__START_AT") for row in group.dump()] == [{"id": 1, "phone": 5, "__END_AT": None}]


def test_only_the_rename_of_a_stored_column_stops_and_a_name_can_be_used_again(files, path):
    def rename(version, *names, more=()):
        fields = [field(at, name, "long") for at, name in enumerate(["id", *names])]
        write_commit(path, version, *head("name", *fields), *more)

    def declare(columns, statement):
        files.define(flow(f"KEYS (id) COLUMNS (id, {columns})", scd_type=2) + statement)
        files.local("replay", files.pipeline, "--from", "stored", "--execute")
        files.run()

    (path / "_delta_log").mkdir()
    pq.write_table(pa.table({f"col-{at}": [at] for at in range(4)}), path / "a.parquet")
    files.define(flow("KEYS (id) COLUMNS (id, a, b)", scd_type=2))
    rename(0, "a", "b", "c", more=[{"add": {"path": "a.parquet", "dataChange": True}}])
    files.run()
    rename(1, "a", "b", "d")
    files.run()
    rename(2, "x", "b", "d")
    files.run(status=1).assert_error("rename_undeclared", "RENAME COLUMN a TO x;")
    declare("a, b", "ALTER TABLE t RENAME COLUMN a TO x;")
    rename(3, "x", "a", "d")
    files.run(status=1).assert_error("rename_undeclared", "RENAME COLUMN b TO a;", "first remove")
    declare("x, b", "ALTER TABLE t RENAME COLUMN b TO a;")
    assert [without(row, "__START_AT") for row in files.dump()] == [{"id": 0, "x": 1, "a": 2, "__END_AT": None}]


def test_wider_types(files, path):
    """The key is among them."""
    day, midnight = dt.date(2026, 3, 1), "2026-03-01T00:00:00.000000"
    maps = [
        {"type": "map", "keyType": key, "valueType": value}
        for key, value in [("integer", "date"), ("double", "timestamp_ntz")]
    ]
    columns = [
        ("id", pa.array([day]), "date", "timestamp_ntz", midnight),
        ("count", pa.array([5], pa.int8()), "byte", "long", 5),
        ("ratio", pa.array([0.1], pa.float32()), "float", "double", Decimal("0.10000000149011612")),
        ("total", pa.array([Decimal("7.9")]), "decimal(2,1)", "decimal(9,3)", Decimal("7.900")),
        ("whole", pa.array([-3], pa.int32()), "integer", "decimal(12,2)", Decimal("-3.00")),
        ("days", pa.array([[(2, day)]], pa.map_(pa.int32(), pa.date32())), *maps, {"2.0": midnight}),
    ]
    (path / "_delta_log").mkdir()
    pq.write_table(pa.table({f"col-{at}": column[1] for at, column in enumerate(columns)}), path / "a.parquet")
    for version, more in enumerate([[{"add": {"path": "a.parquet", "dataChange": True}}], []]):
        fields = [field(at, column[0], column[2 + version]) for at, column in enumerate(columns)]
        write_commit(path, version, *head("name", *fields), *more)
        files.run()
    assert [list(map(str, row.values())) for row in files.dump()] == [[str(column[4]) for column in columns]]


def test_a_variant_is_its_value(files, path):
    names = b"\1\2\0\1\2ab"
    items = b"\3\3\0\6\x0a\x0b" + b"\x20\2\xfa\0\0\0" + b"\x0dabc" + b"\4"
    value = b"\2\2\0\1\0\2\x13" + b"\x0c\xf9" + items
    (path / "_delta_log").mkdir()
    variants = [{"metadata": names, "value": value}, None, {"metadata": names, "value": value[:-1]}]
    pq.write_table(pa.table({"col-1": [1, 2, 3], "col-2": variants}), path / "a.parquet")
    add = {"add": {"path": "a.parquet", "dataChange": True}}
    write_commit(path, 0, *head("name", field(1, "id", "long"), field(2, "v", "variant")), add)
    files.run(status=1).assert_error("delta_damaged", "a variant in row 3")
    assert files.dump() == [{"id": 1, "v": {"a": -7, "b": [Decimal("2.50"), "abc", True]}}, {"id": 2, "v": None}]
    pq.write_table(pa.table({"col-1": [1, 2, 3], "col-2": [variants[0] | {"typed_value": 1}] * 3}), path / "a.parquet")
    files.run(status=1).assert_error("a shredded variant")


def z85(data):
    words = struct.unpack(f">{(len(data) + 3) // 4}I", data + bytes(-len(data) % 4))
    return "".join(Z85[word // 85**power % 85] for word in words for power in range(4, -1, -1))


def bitmap_of(*numbers):
    """One array container."""
    return struct.pack(f"<IQIIIHHI{len(numbers)}H", 1681511377, 1, 0, 12346, 1, 0, len(numbers) - 1, 16, *numbers)


def test_deletion_vectors_inline_and_by_path_and_damaged_ones(files, path):
    write_deltalake(path, pa.table({"id": range(5)}))
    files.run()
    add = action_of(path, 0, "add")
    first, second = bitmap_of(1), bitmap_of(0, 4)
    inline = {"storageType": "i", "pathOrInlineDv": z85(first), "sizeInBytes": len(first), "cardinality": 1}
    write_commit(path, 1, {"add": add | {"deletionVector": inline}}, {"remove": add})
    files.run()
    assert [row["id"] for row in files.dump()] == [0, 2, 3, 4]

    file = files.folder / "a vector.bin"
    file.write_bytes(b"\1.." + struct.pack(">I", len(second)) + second + struct.pack(">I", zlib.crc32(second)))
    named = {"storageType": "p", "pathOrInlineDv": file.as_uri(), "offset": 3, "sizeInBytes": len(second)}
    named["cardinality"] = 2

    def replace(vector):
        write_commit(path, 2, {"remove": add | {"deletionVector": inline}}, {"add": add | {"deletionVector": vector}})

    (files.folder / "bad.bin").write_bytes(file.read_bytes()[:-1] + b"?")
    for vector, said in [
        (named | {"offset": 1}, "not where"),
        (named | {"offset": 4}, "passes the end"),
        (named | {"cardinality": 3}, "cardinality"),
        (named | {"pathOrInlineDv": str(files.folder / "bad.bin")}, "checksum"),
        (named | {"pathOrInlineDv": "/no/such.bin"}, "delta_file_lost"),
        (inline | {"pathOrInlineDv": z85(bitmap_of(5))}, "a row that it lacks"),
        (inline | {"pathOrInlineDv": "#####" + z85(first)}, "Z85"),
        (inline | {"pathOrInlineDv": z85(first[::-1])}, "no Roaring bitmap"),
    ]:
        replace(vector)
        files.run(status=1).assert_error(said)
    replace(named)
    files.run()
    assert [(value["id"], value["__change"]) for value in files.feed_values()[5:]] == [
        (1, "D"),
        (1, "I"),
        (0, "D"),
        (4, "D"),
    ]
