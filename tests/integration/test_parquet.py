"""Our Parquet reader and writer against pyarrow, DuckDB and deltalake."""

import base64
import datetime as dt
import json
import random
import subprocess
import uuid
from decimal import Decimal

import deltalake
import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.product import binary, environment

EPOCH = dt.datetime(1970, 1, 1)


def tool(*arguments, stdin=b"", status=0):
    path = binary("build/san/tideline").with_name("parquet_tool")
    done = subprocess.run([path, *arguments], input=stdin, capture_output=True, env=environment(), check=False)
    assert done.returncode == status, done.stderr.decode()
    return done


def read(path, *columns):
    return [json.loads(line, parse_float=Decimal) for line in tool("read", path, *columns).stdout.splitlines()]


def refusal(path):
    return tool("read", path, status=1).stderr.decode()


def spelled(value):
    """A Python value as docs/types.md writes it."""
    if isinstance(value, dict):
        return {str(name): spelled(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [spelled(inner) for inner in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, dt.datetime) and value.tzinfo:
        return spelled(value.astimezone(dt.UTC).replace(tzinfo=None)) + "Z"
    if isinstance(value, dt.datetime | dt.time):
        return value.isoformat(timespec="microseconds")
    if isinstance(value, dt.date | uuid.UUID):
        return str(value)
    return Decimal(repr(value)) if isinstance(value, float) else value


def rows_of(table):
    return spelled(table.to_pylist(maps_as_pydicts="strict"))


def moment(draw, unit=1):
    return EPOCH + dt.timedelta(microseconds=draw.randrange(-(10**15), 10**15) // unit * unit)


def decimal_of(digits, scale):
    return lambda draw: Decimal(
        f"{draw.randrange(1 - 10**digits, 10**digits) // 10 ** draw.randrange(digits)}e-{scale}"
    )


# Each column's type for pyarrow, its KIND:PRECISION:SCALE for our writer, and a maker of values.
WRITTEN = {
    "flag": (pa.bool_(), "1", lambda draw: draw.random() < 0.5),
    "tiny": (pa.int8(), "2:8", lambda draw: draw.randrange(-128, 128)),
    "whole": (pa.int32(), "2:32", lambda draw: draw.randrange(-(2**31), 2**31)),
    "long": (pa.int64(), "2:64", lambda draw: draw.randrange(-(2**63), 2**63)),
    "single": (pa.float32(), "3:32", lambda draw: draw.randrange(-999, 999) / 4),
    "real": (pa.float64(), "3:64", lambda draw: draw.gauss(0, 1e6)),
    "price": (pa.decimal128(9, 2), "4:9:2", decimal_of(9, 2)),
    "total": (pa.decimal128(18, 4), "4:18:4", decimal_of(18, 4)),
    "wide": (pa.decimal128(38, 9), "4:38:9", decimal_of(38, 9)),
    "text": (pa.string(), "5", lambda draw: "".join(draw.choices('ab"\\\n\0é😀', k=draw.randrange(6)))),
    "blob": (pa.binary(), "6", lambda draw: draw.randbytes(draw.randrange(5))),
    "day": (pa.date32(), "7", lambda draw: moment(draw).date()),
    "clock": (pa.time64("us"), "8:6", lambda draw: moment(draw).time()),
    "local": (pa.timestamp("us"), "9:6", moment),
    "instant": (pa.timestamp("us", "UTC"), "10:6", lambda draw: moment(draw).replace(tzinfo=dt.UTC)),
}
ONLY_READ = {
    "u8": (pa.uint8(), None, lambda draw: draw.randrange(256)),
    "u32": (pa.uint32(), None, lambda draw: draw.randrange(2**32)),
    "u64": (pa.uint64(), None, lambda draw: draw.randrange(2**64)),
    "half": (pa.float16(), None, lambda draw: draw.randrange(-999, 999) / 4),
    "huge": (pa.decimal256(70, 10), None, decimal_of(70, 10)),
    "fixed": (pa.binary(3), None, lambda draw: draw.randbytes(3)),
    "uuid": (pa.uuid(), None, lambda draw: draw.randbytes(16)),
    "coarse": (pa.timestamp("ms"), None, lambda draw: moment(draw, 1000)),
    "fine": (pa.timestamp("ns"), None, moment),
    "short": (pa.time32("ms"), None, lambda draw: moment(draw, 1000).time()),
    "nothing": (pa.null(), None, lambda _: None),
}


def make_table(columns, count=1500):
    draw = random.Random(1)
    return pa.table(
        {
            name: pa.array([make(draw) if draw.random() < 0.8 else None for _ in range(count)], kind)
            for name, (kind, _, make) in columns.items()
        }
    )


def make_nested(kind, draw):
    if draw.random() < 0.15:
        return None
    if pa.types.is_struct(kind):
        return {field.name: make_nested(field.type, draw) for field in kind}
    if pa.types.is_map(kind):
        keys = [key if pa.types.is_integer(kind.key_type) else f"k{key}" for key in range(draw.randrange(3))]
        return [(key, make_nested(kind.item_type, draw)) for key in keys]
    if pa.types.is_list(kind):
        return [make_nested(kind.value_type, draw) for _ in range(draw.randrange(4))]
    return draw.randrange(100)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rows.parquet"


def write(path, columns, lines):
    path.write_bytes(tool("write", *columns, stdin="".join(f"{line}\n" for line in lines).encode()).stdout)


def test_pyarrow_and_duckdb_read_what_we_write(path):
    table = make_table(WRITTEN)
    lines = [
        "[" + ",".join(str(cell) if isinstance(cell, Decimal) else json.dumps(cell) for cell in row.values()) + "]"
        for row in rows_of(table)
    ]
    write(path, [f"{name}:{kind}" for name, (_, kind, _) in WRITTEN.items()], lines)

    assert pq.read_table(path, page_checksum_verification=True).equals(table)
    assert rows_of(pa.table(duckdb.read_parquet(str(path)))) == rows_of(table)
    assert read(path) == rows_of(table)
    footer = pq.read_metadata(path)
    assert footer.metadata[b"written.by"] == b"parquet_tool"
    for index, name in enumerate(WRITTEN):
        values = table[name].drop_null().to_pylist()
        statistics = footer.row_group(0).column(index).statistics
        assert (statistics.min, statistics.max) == (min(values), max(values)), name
        assert statistics.null_count == table[name].null_count


def test_duckdb_reads_our_json_infinities_and_row_groups(path):
    lines = [f'[{number},"{number:01000}"]' for number in range(40000)]
    write(path, ["id:2", "text:5", "any:0", "day:7", "at:9"], [*lines, '[-1,"",{"a":[1.50]},"-infinity","infinity"]'])
    assert pq.read_metadata(path).num_row_groups == 3
    rows = duckdb.read_parquet(str(path))
    assert rows.filter("id between 16000 and 17999 and text::int = id").count("*").fetchall() == [(2000,)]
    last = rows.filter("id < 0").project('"any"::text, typeof("any"), day::text, "at"::text')
    assert last.fetchall() == [('{"a":[1.50]}', "JSON", "-infinity", "infinity")]


def test_pyarrow_reads_a_file_without_rows(path):
    write(path, ["id:2"], [])
    assert pq.read_table(path).equals(pa.table({"id": pa.array([], pa.int64())}))


def test_a_copy_with_our_notes_is_not_held_to_our_seal(path):
    write(path, ["id:2"], ["[7]"])
    with pq.ParquetWriter(path.with_name("copy"), pq.read_schema(path)) as writer:
        writer.write_table(pq.read_table(path))
        writer.add_key_value_metadata(pq.read_metadata(path).metadata)
    assert read(path.with_name("copy")) == [{"id": 7}]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize(
    "options",
    [
        {"compression": "none", "use_dictionary": False},
        {"compression": "snappy", "dictionary_pagesize_limit": 500},
        {"compression": "zstd", "write_page_checksum": True, "store_decimal_as_integer": True},
        {"compression": "gzip", "write_page_index": True},
        {"compression": "lz4"},
    ],
    ids=lambda options: options["compression"],
)
def test_we_read_what_pyarrow_writes(path, version, options):
    table = make_table(WRITTEN | ONLY_READ)
    pq.write_table(
        table, path, data_page_version=version, row_group_size=700, data_page_size=300, write_batch_size=90, **options
    )
    assert read(path) == rows_of(table)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("DELTA_BINARY_PACKED", ["tiny", "whole", "long", "local", "u64"]),
        ("DELTA_LENGTH_BYTE_ARRAY", ["text", "blob"]),
        ("DELTA_BYTE_ARRAY", ["text", "blob", "fixed", "wide"]),
        ("BYTE_STREAM_SPLIT", ["single", "real", "long", "wide"]),
        ("RLE", ["flag"]),
    ],
)
def test_each_encoding(path, encoding, names):
    table = make_table(WRITTEN | ONLY_READ).select(names)
    table = pa.concat_tables([table, table.slice(0, 1), pa.Table.from_pylist([{}], table.schema)])
    with pq.ParquetWriter(path, table.schema, use_dictionary=False, column_encoding=encoding) as writer:
        for batch in table.to_batches():
            writer.write_batch(batch)
    assert read(path) == rows_of(table)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_we_read_what_duckdb_writes(path, version):
    table = make_table(WRITTEN)
    database = duckdb.connect()
    database.register("made", table)
    database.execute(f"copy made to '{path}' (parquet_version {version})")
    assert read(path) == rows_of(table)
    database.execute(
        f"""copy (select '-infinity'::date a, 'infinity'::timestamp b, '-infinity'::timestamptz c, 'nan'::float d,
                  interval '1 month 2 days 3.004 seconds' e, '{{"a": 1.10}}'::json f) to '{path}'"""
    )
    assert tool("read", path).stdout == (
        b'{"a":"-infinity","b":"infinity","c":"-infinity","d":"NaN","e":"P1M2DT3.004S","f":{"a":1.10}}\n'
    )


def test_int96_is_an_instant_in_any_year(path):
    times = [dt.datetime(1, 1, 1), dt.datetime(1969, 12, 31, 23, 59, 59, 999999), dt.datetime(9999, 12, 31)]
    table = pa.table({"far": times, "fine": pa.array([1, -1, None], pa.timestamp("ns"))})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True)
    assert pq.read_metadata(path).schema.column(0).physical_type == "INT96"
    assert read(path) == [
        {"far": "0001-01-01T00:00:00.000000Z", "fine": "1970-01-01T00:00:00.000000001Z"},
        {"far": "1969-12-31T23:59:59.999999Z", "fine": "1969-12-31T23:59:59.999999999Z"},
        {"far": "9999-12-31T00:00:00.000000Z", "fine": None},
    ]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_structs_lists_and_maps(path, version):
    number = pa.int32()
    pair = pa.struct({"a": number, "b": pa.list_(number)})
    kinds = {
        "pair": pair,
        "grid": pa.list_(pa.list_(number)),
        "pairs": pa.list_(pair),
        "named": pa.map_(pa.string(), pair),
        "numbered": pa.struct({"inner": pa.map_(number, pa.list_(number))}),
    }
    draw = random.Random(1)
    table = pa.table(
        {name: pa.array([make_nested(kind, draw) for _ in range(900)], kind) for name, kind in kinds.items()}
    )
    pq.write_table(table, path, data_page_version=version, row_group_size=400, data_page_size=100, write_batch_size=30)
    assert read(path) == rows_of(table)


def test_required_fields(path):
    item = pa.field("item", pa.int32(), nullable=False)
    schema = pa.schema([item, pa.field("items", pa.list_(item), nullable=False)])
    rows = [{"item": 1, "items": []}, {"item": 2, "items": [3, 4]}]
    pq.write_table(pa.Table.from_pylist(rows, schema), path)
    assert read(path) == rows


def test_a_delta_checkpoint_gives_its_protocol_and_schema(tmp_path):
    table = pa.table({"id": [1, 2], "part": ["a", "b"]})
    settings = {"delta.enableChangeDataFeed": "true"}
    deltalake.write_deltalake(tmp_path, table, partition_by=["part"], configuration=settings)
    deltalake.DeltaTable(tmp_path).create_checkpoint()
    (checkpoint,) = tmp_path.glob("_delta_log/*.checkpoint.parquet")
    assert read(checkpoint) == rows_of(pq.read_table(checkpoint))

    rows = read(checkpoint, "protocol", "metaData")
    assert all(set(row) == {"protocol", "metaData"} for row in rows)
    assert [row["protocol"]["minWriterVersion"] for row in rows if row["protocol"]] == [4]
    (about,) = (row["metaData"] for row in rows if row["metaData"])
    assert (about["partitionColumns"], about["configuration"]) == (["part"], settings)
    assert [field["name"] for field in json.loads(about["schemaString"])["fields"]] == ["id", "part"]


def test_the_older_lz4_codec_is_read_without_hadoops_framing(path):
    pq.write_table(pa.table({"id": range(1000)}), path, compression="lz4")
    raw, older = b"\x02id\x15\x0e", b"\x02id\x15\x0a"  # In the footer, a column's path and then its codec.
    assert path.read_bytes().count(raw) == 1
    path.write_bytes(path.read_bytes().replace(raw, older))
    assert read(path) == [{"id": key} for key in range(1000)]


def test_another_codec_is_refused_by_name_unless_its_column_is_left_out(path):
    pq.write_table(pa.table({"id": [1], "other": [2]}), path, compression={"id": "snappy", "other": "brotli"})
    assert f'"{path}": column "other": it has Brotli compression' in refusal(path)
    assert read(path, "id") == [{"id": 1}]


def test_other_refusals(path):
    duckdb.execute(f"copy (select 1::variant v) to '{path}'")
    assert 'column "v": it has the type VARIANT' in refusal(path)
    pq.write_table(pa.table([[1], [2]], names=["a", "a"]), path)
    assert 'column "a": it has a name that comes twice' in refusal(path)
    pq.write_table(pa.table({f"c{number}": [1] for number in range(4097)}), path)
    assert "above the limit of 4096 columns [parquet_too_large]" in refusal(path)
    path.write_bytes(path.read_bytes()[:-1])
    assert "[file_truncated]" in refusal(path)
    path.write_bytes(b"PARE" + bytes(20) + b"PARE")
    assert "it has encryption" in refusal(path)
    path.unlink()
    assert "[file_error]" in refusal(path)


def test_a_page_that_fails_its_crc_is_refused(path):
    pq.write_table(pa.table({"name": ["needle"]}), path, compression="none", write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"needle", b"noodle", 1))
    assert "fails its CRC [parquet_damaged]" in refusal(path)


def test_text_that_is_not_utf8_spoils_only_its_row(path):
    pq.write_table(pa.table({"name": pa.array([b"a", b"\xe9", b"c"]).view(pa.string())}), path)
    done = tool("read", path, status=1)
    assert done.stdout == b'{"name":"a"}\n{"name":"6Q=="}\n{"name":"c"}\n'
    assert b'row 2: column "name" is not UTF-8' in done.stderr


def test_pages_that_are_too_large_together_are_refused(path):
    value = pa.array(["x" * (90 << 20)])
    pq.write_table(pa.table(dict.fromkeys("abc", value)), path, compression="zstd", write_statistics=False)
    assert 'column "c": the sum of one page of each column is above the limit of 256 MiB' in refusal(path)
