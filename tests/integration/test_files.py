"""Files as people save them give the same table as a clean file, or a message that names the cause."""

import csv
import gzip
import io
import json
import os
import subprocess
from pathlib import Path

import fastavro
import pytest

from support.jobs import flow
from support.values import assert_same_rows

SAMPLES = Path(__file__).resolve().parents[3] / "shared" / "samples" / "avro"
BY_SEQ = "KEYS (id) SEQUENCE BY seq"
ROWS = [
    {"id": "1", "seq": "1", "name": "old"},
    {"id": "2", "seq": "2", "name": 'Zoë, "Z"; 🌊\nOsaka'},
    {"id": "3", "seq": "3", "name": None},
    {"id": "1", "seq": "10", "name": "new"},
]
SCHEMA = {"type": "record", "name": "row", "fields": [{"name": name, "type": ["null", "string"]} for name in ROWS[0]]}


def as_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_lines(rows, **options):
    return "".join(json.dumps(row, ensure_ascii=False, **options) + "\n" for row in rows)


def as_avro(rows, codec="null", sync_interval=30):
    out = io.BytesIO()
    fastavro.writer(out, SCHEMA, rows, codec, sync_interval)
    return out.getvalue()


def as_kcat(rows):
    place = {"topic": "t", "partition": 0, "offset": 0, "ts": 1, "key": None}
    return [place | {"payload": json.dumps(row)} for row in rows]


FORMS = {
    "clean.csv": lambda rows: as_csv(rows).encode(),
    "excel.csv": lambda rows: ("sep=;\r\nReport;;\r\n;;\r\n" + as_csv(rows, delimiter=";")).encode("utf-8-sig"),
    "unicode.txt": lambda rows: as_csv(rows, delimiter="\t").encode("utf-16"),
    "pipes.gz": lambda rows: gzip.compress(as_csv(rows, delimiter="|").encode("utf-16-be")),
    "pretty.json": lambda rows: as_lines(rows, indent=2).encode(),
    "joined.json": lambda rows: "".join(map(json.dumps, rows)).encode(),
    "array.json": lambda rows: json.dumps(rows).encode(),
    "kcat.json": lambda rows: json.dumps(as_kcat(rows), indent=1).encode("utf-16"),
    "members.jsonl.gz": lambda rows: b"".join(gzip.compress(as_lines([row]).encode()) for row in rows),
    "null.avro": as_avro,
    "deflate.avro": lambda rows: as_avro(rows, "deflate"),
    "null.avro.gz": lambda rows: gzip.compress(as_avro(rows)),
}


def define_each(files, contents, clauses=BY_SEQ):
    """Gives each content a file, a source and a table. Returns the tables by the files' names."""
    tables = {name: f"t{number}" for number, name in enumerate(contents)}
    for name, table in tables.items():
        files.source(f"from_{table}")
        (files.folder / "in" / f"from_{table}" / name).write_bytes(contents[name])
    files.define("".join(flow(clauses, table=table, source=f"from_{table}") for table in tables.values()))
    return tables


def put(files, name, content):
    path = files.folder / "in" / "src" / name
    path.write_bytes(content)
    return path


def test_each_form_gives_the_same_table(files):
    tables = define_each(files, {name: write(ROWS) for name, write in FORMS.items()})
    files.run()
    for table in tables.values():
        files.check(ROWS[1:], table=table)


def test_kills_in_the_middle_of_each_form(files):
    rows = [{"id": str(number), "seq": "1", "name": "é\n" * (number % 40)} for number in range(1, 500)]
    rows = [row | {"name": row["name"] or None} for row in rows]
    tables = define_each(files, {name: write(rows) for name, write in FORMS.items()})
    for fault in ["committed:14", "prepared:17", "applied:9", "checkpointed:11"]:
        files.crash(fault, "--batch-records", 70)
    files.run()
    for table, status in files.statuses().items():
        assert status["counts"]["records"] == len(rows), table
    for table in tables.values():
        assert_same_rows(files.feed(table=table).rows, rows)


@pytest.mark.parametrize("form", ["excel.csv", "pipes.gz", "kcat.json", "deflate.avro"])
def test_standard_input(files, form):
    files.source(path="-")
    files.define(flow(BY_SEQ))
    reader, writer = os.pipe()
    os.write(writer, FORMS[form](ROWS))
    os.close(writer)
    files.run(stdin=reader)
    os.close(reader)
    files.check(ROWS[1:])


def test_files_that_are_still_being_written_wait(files):
    contents = {name: FORMS[name](ROWS) for name in ["unicode.txt", "array.json", "members.jsonl.gz", "deflate.avro"]}
    tables = define_each(files, {name: content[:-21] for name, content in contents.items()})
    process = files.start()
    for table in tables.values():
        files.wait_until(lambda table=table: files.output_size(table), table)
    for name, table in tables.items():
        with (files.folder / "in" / f"from_{table}" / name).open("ab") as file:
            file.write(contents[name][-21:])
    for table in tables.values():
        files.await_rows(ROWS[1:], table=table)
    process.stop()


def test_what_cannot_be_read_is_named(files):
    packed = gzip.compress(as_lines(ROWS).encode())
    causes = {
        "cut.gz": (packed[:-9], "cut short, in the middle of its gzip data"),
        "damaged.gz": (packed[:-8] + bytes(8), "gzip data is damaged"),
        "cut.avro": (as_avro(ROWS)[:-1], "cut short, in the middle of its Avro data"),
        "xz.avro": (as_avro(ROWS, "xz"), 'Avro codec is "xz"'),
        "cut.json": (json.dumps(ROWS).encode()[:-1], "cut short, in the middle of a JSON array"),
        "book.xlsx": (b"PK\3\4\x14\0", "Excel workbook"),
        "twins.csv": (b"id,seq,ID\n1,1,1\n", "columns 1 and 3 have the same name"),
        "ansi.csv": ("id,seq,name\n1,1,Zoë\n".encode("cp1252"), "line 2: the row is not UTF-8"),
    }
    define_each(files, {name: content for name, (content, _) in causes.items()})
    files.run(status=1).assert_says(*(f'{name}".*{cause}' for name, (_, cause) in causes.items()), "Windows-1252")


def test_a_ragged_row_stops_the_table_until_it_is_mended(files):
    files.define(flow(BY_SEQ))
    put(files, "a.csv", b'id,seq,name\n1,1,"a\nb"\n2,1,Smith, Jo\n')
    files.run(status=1).assert_says("line 4: the row has 4 fields, where the file's rows have 3")
    put(files, "a.csv", b'id,seq,name\n1,1,"a\nb"\n2,1,"Smith, Jo"\n')
    files.run()
    files.check([{"id": "1", "seq": "1", "name": "a\nb"}, {"id": "2", "seq": "1", "name": "Smith, Jo"}])


def test_a_dead_letter_keeps_its_row_and_can_be_mended_and_redriven(files):
    files.define("CREATE STREAMING TABLE t (day DATE) TBLPROPERTIES ('on_error' = 'dead-letter');\n" + flow(BY_SEQ))
    put(files, "a.csv", b"id;seq;day\n1;1\n2;1;31 Jan 2026\n3;1;x;y\n")
    files.run()
    letters = files.local("dead-letters", "list").objects
    assert [(letter["offset"], letter["value"]) for letter in letters] == [(2, "1;1"), (4, "3;1;x;y")]
    (path,) = (files.state / "dead-letters").rglob("*.jsonl")
    path.write_text(path.read_text().replace('"1;1"', '"1;1;30 Jan 2026"'))
    files.local("dead-letters", "redrive", files.pipeline, "--execute")
    files.run()
    files.check([{"id": "1", "seq": "1", "day": "2026-01-30"}, {"id": "2", "seq": "1", "day": "2026-01-31"}])
    (letter,) = files.local("dead-letters", "list").objects
    assert (letter["code"], letter["value"]) == ("csv_ragged_row", "3;1;x;y")


def test_a_dump_as_csv_reads_back(files):
    names = ["", None, " padded ", "=1+1", "'=1+1", "-5", "'tis", 'a,b;c|d\t"e"\r\n']
    rows = [{"id": str(number), "seq": "1", "name": name} for number, name in enumerate(names)]
    files.define(flow(BY_SEQ))
    files.add_rows(rows)
    files.run()
    command = [files.tideline.binary, "dump", "t", "--state", files.state, "--output", "csv"]
    dumped = subprocess.run(command, capture_output=True, check=True).stdout
    files.lose_state()
    tables = define_each(files, {"dump.csv": dumped})
    files.run()
    files.check(rows, table=tables["dump.csv"])


@pytest.mark.skipif(not SAMPLES.exists(), reason="Apache Avro's sample files are not here")
def test_apache_avros_own_containers(files):
    want = [json.loads(line) for line in (SAMPLES / "weather.json").read_text().splitlines()]
    contents = {path.name: path.read_bytes() for path in SAMPLES.glob("weather*.avro")}
    tables = define_each(files, contents, "KEYS (station, time) SEQUENCE BY time")
    files.run()
    assert len(tables) == 3
    for table in tables.values():
        assert_same_rows(files.dump(table=table), want)
