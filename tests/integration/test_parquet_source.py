"""Parquet files as a source: typed, resumed within a file, and never read in part without a word."""

import datetime as dt
import gzip
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.jobs import PLAIN, flow

BY_SEQ = "KEYS (id) SEQUENCE BY seq"
DEAD_LETTERS = "CREATE STREAMING TABLE t TBLPROPERTIES ('on_error' = 'dead-letter');\n"


def as_parquet(table, **options):
    out = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(table) if isinstance(table, list) else table, out, **options)
    return out.getvalue().to_pybytes()


def numbered(count):
    return [{"id": number, "seq": 1, "name": f"{number:0200}"} for number in range(count)]


def test_rows_keep_their_types_beside_other_kinds_of_file(files):
    files.define(flow(PLAIN) + "CREATE FEED f FROM t WITH (path = 'out', encoding = 'connect-json');")
    first = {"total": Decimal("7.90"), "at": dt.datetime(2026, 3, 1, tzinfo=dt.UTC), "raw": b"\3\x16", "tags": ["a"]}
    files.add_text(as_parquet([{"id": 1, "op": "U", "seq": 1} | first, {"id": 2, "op": "U", "seq": 1}]))
    files.add_text(as_parquet(pa.table({"id": pa.array([], pa.int64())})))
    files.add_text('{"id":2,"op":"D","seq":2}\n')
    files.run()
    assert files.local("dump", "t").stdout == (
        '{"id":1,"total":7.90,"at":"2026-03-01T00:00:00.000000Z","raw":"AxY=","tags":["a"]}\n'
    )
    (feed,) = (files.folder / "out").rglob("*.jsonl")
    fields = {field["field"]: field for field in json.loads(feed.read_text().splitlines()[0])["schema"]["fields"]}
    assert (fields["id"]["type"], fields["total"]["parameters"]["scale"]) == ("int64", "2")


def test_delta_change_rows(files):
    files.define(flow("KEYS (id)"))
    changes = [(1, "insert", 1), (2, "insert", 1), (1, "delete", 2)]
    files.add_text(
        as_parquet(
            [
                {"id": key, "_change_type": kind, "_commit_version": at, "_commit_timestamp": dt.datetime(2026, 3, at)}
                for key, kind, at in changes
            ]
        )
    )
    files.run()
    files.check([{"id": 2}])


def test_a_damaged_page_stops_the_table_and_a_sound_copy_goes_on_there(files):
    rows = numbered(30000)
    sound = as_parquet(rows, compression="none", write_page_checksum=True, row_group_size=5000)
    files.define(flow(BY_SEQ))
    path = files.add_text(sound.replace(rows[27777]["name"].encode(), b"x" * 200))
    files.run(status=1).assert_error(path.name, 'column "name"', "fails its CRC")
    assert len(files.dump()) == 25000
    path.write_bytes(as_parquet(rows, compression="zstd"))
    files.run().assert_says("read 5000 records")
    files.run().assert_says("read 0 records")
    files.check(rows)


def test_a_file_that_was_replaced_by_other_rows_stops_the_table(files):
    files.define(flow(BY_SEQ))
    path = files.add_text(as_parquet(numbered(3)))
    files.run()
    path.write_bytes(as_parquet(numbered(4)[1:]))
    files.run(status=1).assert_error("file_rewritten")


def test_a_file_waits_for_its_footer(files):
    rows = numbered(5)
    whole = as_parquet(rows[1:])
    files.define(flow(BY_SEQ))
    path = files.add_text(whole[:-9])
    files.run(status=1).assert_error("file_truncated")
    files.add_text(as_parquet(rows[:1]))
    files.start()
    files.await_rows(rows[:1])
    with path.open("ab") as growing:
        growing.write(whole[-9:])
    files.await_rows(rows)


def test_a_bad_row_is_redriven_only_once_it_is_mended(files):
    names = pa.array([b"\xe9", b"\xe8", b"c"]).view(pa.string())
    files.define(DEAD_LETTERS + flow(BY_SEQ))
    files.add_text(as_parquet(pa.table({"id": [1, 2, 3], "seq": [1, 1, 1], "name": names})))
    files.run()
    letters = files.local("dead-letters", "list").objects
    assert [(letter["offset"], letter["code"]) for letter in letters] == [(1, "not_utf8"), (2, "not_utf8")]
    (path,) = (files.state / "dead-letters").rglob("*.jsonl")
    path.write_text(path.read_text().replace("!{", "{", 1).replace("6Q==", "e"))
    files.local("dead-letters", "redrive", files.pipeline, "--execute")
    files.run()
    files.check([{"id": 1, "seq": 1, "name": "e"}, {"id": 3, "seq": 1, "name": "c"}])


@pytest.mark.parametrize(
    ("encoding", "content", "words"),
    [
        ("auto", gzip.compress(as_parquet(numbered(1))), "Parquet within an archive"),
        ("auto", as_parquet(numbered(1), compression="brotli"), "Brotli"),
        ("auto", b"PARE" + bytes(20) + b"PARE", "encryption"),
        ("json", as_parquet(numbered(1)), "it is a Parquet file"),
        ("parquet", b'{"id":1,"seq":1}\n', "it is not a Parquet file"),
    ],
    ids=["archive", "codec", "encrypted", "forced-json", "forced-parquet"],
)
def test_what_is_refused(files, encoding, content, words):
    files.source(encoding=encoding)
    files.define(flow(BY_SEQ))
    files.add_text(content)
    files.run(status=1).assert_error(words)


@pytest.mark.parametrize("name", ["PAR1", "PARENT"])
def test_csv_may_start_with_the_magic(files, name):
    files.source(encoding="csv")
    files.define(flow(BY_SEQ))
    files.add_text(f"{name},id,seq\na,1,1\n")
    files.run()
    files.check([{name: "a", "id": "1", "seq": "1"}])
