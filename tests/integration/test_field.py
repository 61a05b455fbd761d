"""Runs every case in tests/field, whose README says what a case is."""

import json
import re
import shutil

import pytest

from support import ROOT
from support.records import Record
from support.values import assert_same_rows, dumps, loads

CASES = sorted(path.parent for path in (ROOT / "tests/field").glob("*/*/want.json"))
FOLDER_SOURCE = re.compile(r"CREATE SOURCE (\w+) WITH \(path = '(\w+)'\);\n")


def name_of(case):
    return f"{case.parent.name}/{case.name}"


def is_messages(case):
    inputs = [path for path in case.glob("*/**/*") if path.is_file()]
    return case.parent.name not in ("files", "sql") and all(path.suffix == ".jsonl" for path in inputs)


def to_bytes(value):
    return None if value is None else (value if isinstance(value, str) else dumps(value)).encode()


def to_record(line):
    """A line is kcat's output, or a message without a key. The broker's partitions are chosen anew."""
    dumped = json.loads(line)
    if not {"topic", "offset", "payload"} <= dumped.keys():
        return Record(None, line.encode())
    names_and_values = dumped.get("headers") or []
    headers = dict(zip(names_and_values[::2], map(to_bytes, names_and_values[1::2]), strict=True))
    return Record(to_bytes(dumped.get("key")), to_bytes(dumped["payload"]), headers, dumped["ts"])


def check(job, want):
    may_stop = want.get("stops") or want.get("or_stops")
    result = job.run(status=(0, 1, 2) if may_stop else 0)
    if "never" in want:
        assert want["never"] not in dumps(job.feed_values())
    if result.status or want.get("stops"):
        assert result.status in ([want["status"]] if "status" in want else [1, 2])
        result.assert_error("hint: ", re.escape(want.get("says", "")))
    else:
        assert_same_rows(job.local("sql", want["query"]).objects if "query" in want else job.dump(), want["rows"])


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_on_files(files, case):
    want = loads((case / "want.json").read_text())
    shutil.copytree(case, files.folder, dirs_exist_ok=True)
    pipeline = files.tideline.run("init", "in").stdout if want.get("init") else (case / "p.sql").read_text()
    files.pipeline.write_text(pipeline)
    if want.get("init") and "query" in want:
        (table,) = re.findall(r"AUTO CDC INTO (\S+)", pipeline)
        want["query"] = f"with t as (select * from lake.{table}) {want['query']}"
    check(files, want)


@pytest.mark.parametrize("case", list(filter(is_messages, CASES)), ids=name_of)
def test_in_a_group(group, case):
    pipeline = (case / "p.sql").read_text()
    for source, folder in FOLDER_SOURCE.findall(pipeline):
        group.source(source)
        for path in sorted((case / folder).iterdir()):
            group.add(map(to_record, path.read_text().splitlines()), source)
    group.define(FOLDER_SOURCE.sub("", pipeline))
    check(group, loads((case / "want.json").read_text()))
