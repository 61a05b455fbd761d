"""Folders and files as other programs leave them: Hive's and DMS's layouts, and CSV's dialects."""

import io

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.repairs import attempt


def define(job, options="", declaration="", clauses="KEYS (id) SEQUENCE BY id"):
    (job.folder / "in/src").mkdir(parents=True, exist_ok=True)
    job.define(
        f"CREATE SOURCE s WITH (path = 'in/src/'{options}); CREATE STREAMING TABLE t {declaration};\n"
        f"CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(s) {clauses};"
    )


def write(job, name, content):
    path = job.folder / "in/src" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def as_parquet(rows):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), out)
    return out.getvalue()


def as_avro(rows):
    out = io.BytesIO()
    fields = [{"name": name, "type": "string" if isinstance(value, str) else "long"} for name, value in rows[0].items()]
    fastavro.writer(out, {"type": "record", "name": "", "fields": fields}, rows)
    return out.getvalue()


def test_folders_are_columns_of_every_kind_of_file(job):
    define(job, declaration="(id INT, n INT)")
    folder = "N=07/plain/a%3Db=x%2Fy %zz/_z=__HIVE_DEFAULT_PARTITION__/own=folder/"
    write(job, folder + "t.csv", "id,OWN\n1,file\n")
    write(job, folder + "t.jsonl", '{"id": 2, "own": "file"}\n{ "id": 3, "x": NaN }\n')
    write(job, folder + "t.parquet", as_parquet([{"id": 4, "own": "file"}]))
    write(job, folder + "t.avro", as_avro([{"id": 5, "own": "file"}]))
    job.run()
    found = [{name.lower(): value for name, value in row.items() if value is not None} for row in job.dump()]
    shared = {"n": 7, "a=b": "x/y %zz", "own": "file"}
    assert found == [shared | {"id": key} | ({"own": "folder", "x": "NaN"} if key == 3 else {}) for key in range(1, 6)]


def test_a_mended_dead_letter_keeps_its_folders_and_its_dialect(files):
    define(files, declaration="TBLPROPERTIES ('on_error' = 'dead-letter')")
    write(files, "k=v/t.csv", ',id,name\n0,1,"a\\"b"\n1,2,"c\\"d",extra\n')
    files.run()
    [letters] = (files.state / "dead-letters").rglob("*.jsonl")
    letters.write_text(letters.read_text().replace(",extra", ""))
    files.command("dead-letters", "redrive", files.pipeline, "--execute")
    files.run()
    files.check([{"id": "1", "name": 'a"b', "k": "v"}, {"id": "2", "name": 'c"d', "k": "v"}])


def test_locks_and_backups_are_passed_over(files):
    define(files)
    write(files, "t.csv", "id\n1\n")
    for name in ("~$t.xlsx", ".~lock.t.csv#", "t.csv.lock", "t.csv~", "Thumbs.db", "t.csv:Zone.Identifier"):
        write(files, name, b"\x00junk\n\xff")
    files.run()
    files.check([{"id": "1"}])


@pytest.mark.parametrize("with_changes", [False, True])
@pytest.mark.parametrize("kind", ["parquet", "csv", "bare csv"])
def test_dms_works_with_what_init_prints(files, kind, with_changes):
    def add(name, rows):
        lines = [row.values() for row in rows] if kind == "bare csv" else [rows[0], *(row.values() for row in rows)]
        text = "".join(",".join(map(str, line)) + "\n" for line in lines)
        write(files, f"{name}.{kind.split()[-1]}", as_parquet(rows) if kind == "parquet" else text)

    def add_changes():
        edits = [("U", 1, "Oslo"), ("D", 2, "Lyon"), ("I", 5000, "Rome"), ("U", 5000, "Bern")]
        add("20260301-102247123", [{"Op": op, "id": key, "city": city} for op, key, city in edits])

    add("LOAD00000001", [{"id": key, "city": "Lyon"} for key in range(2, 1200)])
    if with_changes:
        add_changes()
    printed = files.tideline.run("init", "in/src").stdout
    files.pipeline.write_text(printed.replace("column1", "id").replace("column2", "city"))
    if not with_changes:
        add_changes()
    files.run()
    add("LOAD00000002", [{"id": 1, "city": "Graz"}])
    add("2026/03/02/20260302-000000000", [{"Op": "D", "id": 3, "city": "Lyon"}])
    files.run()
    want = [{"id": key, "city": "Lyon"} for key in range(4, 1200)]
    assert files.local("sql", "select id, city from src order by id").objects == [
        {"id": 1, "city": "Oslo"},
        *want,
        {"id": 5000, "city": "Bern"},
    ]


def test_csv_without_a_header_takes_the_declared_names(job):
    define(job, declaration="(id INT, `a;b` STRING)")
    write(job, "1.csv", "1;x\n")
    job.run(status=1).assert_error("csv_header_missing", "header = 'false'")
    define(job, ", header = 'false'", "(id INT, `a;b` STRING)")
    job.run()
    write(job, "1.csv", "2;y,z\n")
    job.run()
    job.check([{"id": 1, "a;b": "x"}, {"id": 2, "a;b": "y,z"}])


def test_csv_without_a_header_must_fit_the_declared_columns(files):
    write(files, "1.csv", "1,a,b\n")
    define(files, ", header = 'false'")
    files.run(status=1).assert_error("csv_header_missing", "declare all")
    define(files, ", header = 'false'", "(id INT, v STRING)")
    files.run(status=1).assert_error("csv_ragged_row", "line 1")


def test_backslashes_are_escapes_where_the_file_or_the_source_says_so(files):
    define(files)
    write(files, "1.csv", 'id,v\n1,"a\\\\b,"\n2,"say \\"hi\\""\n')
    write(files, "2.csv", 'id,v\n3,"a\\\\b,"\n')
    files.run()
    write(files, "1.csv", '4,"a\\\\b,"\n')
    files.run()
    attempt(files, "verify")
    define(files, ", escape = 'backslash'")
    write(files, "3.csv", 'id,v\n5,"a\\\\b,"\n')
    files.run()
    assert [row["v"] for row in files.dump()] == ["a\\b,", 'say "hi"', "a\\\\b,", "a\\b,", "a\\b,"]


@pytest.mark.parametrize(("charset", "text"), [("WINDOWS-1252", "Zoë €"), ("CP932", "表ソ"), ("CP1255", "שלום")])
def test_a_charset_is_named_and_a_byte_order_mark_overrides_it(files, charset, text):
    define(files)
    write(files, "1.csv", f"id,v\n1,plain\n2,{text}".encode(charset))
    files.run(status=1).assert_error("not_utf8", "charset = ")
    define(files, f", charset = '{charset}'")
    write(files, "2.csv", f"id,v\n3,{text}\n".encode("utf-8-sig"))
    write(files, "3.csv", f"id,v\n4,{text}\n".encode("utf-32"))
    files.pipeline.write_text(files.command("plan", files.pipeline).stdout)
    files.run()
    assert [row["v"] for row in files.dump()] == ["plain", text, text, text]
    attempt(files, "verify")


def test_a_byte_outside_the_charset_spoils_only_its_row(files):
    define(files, ", charset = 'WINDOWS-1252'", "TBLPROPERTIES ('on_error' = 'dead-letter')")
    write(files, "1.csv", b"id,v\n1,\x81\n2,\xe9\n")
    files.run()
    files.check([{"id": "2", "v": "é"}])
    for name in ("KLINGON", "ASCII//IGNORE", ""):
        define(files, f", charset = '{name}'")
        files.run(status=2).assert_error("unknown charset")
