"""`init --catalog`."""

import json
import re

import pytest

COLUMNS = [{"name": "id", "primary_key": True}, {"name": "no", "business_key": True, "description": "ours"}]


def init(tideline, *tables, status=0):
    entries = [{"name": f"t{number}", "source": {"path": "in/"}} | table for number, table in enumerate(tables)]
    (tideline.folder / "c.json").write_text(json.dumps({"tables": entries}))
    return tideline.run("init", "--catalog", "c.json", status=status)


def test_precedence(tideline):
    config = {"keys": ["a", "b"], "scd_type": 2}
    cases = [
        ({"columns": COLUMNS[:1]}, ("the primary_key columns", "id", "1")),
        ({"columns": COLUMNS}, ("the business_key columns", "no", "1")),
        ({"columns": COLUMNS, "config": config, "override": {"keys": [], "scd_type": None}}, ("config", "a, b", "2")),
        ({"columns": COLUMNS, "config": config, "override": {"keys": "c"}}, ("override", "c", "2")),
        ({"config": config, "override": {"scd_type": 1}}, ("config", "a, b", "1")),
    ]
    text = init(tideline, *(table for table, _ in cases)).stdout
    found = re.findall(r"-- From ([\w ]+)\.\n +KEYS \((.*?)\).*?SCD TYPE (\d)", text, re.DOTALL)
    assert found == [want for _, want in cases]


def test_names_and_values_add_no_syntax(tideline):
    key, operation, value = "a`b; --", "the ${OP}", "it's\n${X}\\"
    rows = [
        {key: number, operation: op, "d": 1, "s": seq} for number, op, seq in [(1, "", 1), (2, "", 1), (2, value, 2)]
    ]
    (tideline.folder / "in").mkdir()
    (tideline.folder / "in/rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    table = {
        "name": "select",
        "columns": [{"name": key, "type": "INT", "primary_key": True}, {"name": operation, "type": "STRING"}],
        "config": {"sequence_by": ["d", "s"], "operation_column": operation, "delete_value": ["D", value]},
    }
    (tideline.folder / "p.sql").write_text(init(tideline, table).stdout)
    tideline.run("run", "p.sql", "--once")
    assert tideline.run("dump", "select").objects == [{key: 1, "d": 1, "s": 1}]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"columns": [{"name": "id"}]}, "has no key"),
        ({"override": {"key": "id"}}, 'Did you mean "keys"'),
        ({"columns": [{"name": "no", "busines_key": True}]}, 'Did you mean "business_key"'),
        ({"columns": [{"name": "no", "business_key": "yes"}]}, "true or false"),
        ({"config": {"scd_type": 3}}, "1 or 2"),
        ({"config": {"operation_column": "op"}}, "both, or neither"),
        ({"config": {"operation_column": "op ", "delete_value": "D"}}, "blanks"),
        ({"config": {"deletes": "soft"}}, "mark"),
        ({"columns": [{"name": "id", "type": "INT, x INT"}]}, "one type"),
        ({"source": None}, "source"),
        ({"source": {"pth": "in/"}}, "path"),
    ],
)
def test_a_bad_table_is_named_and_nothing_is_printed(tideline, table, words):
    result = init(tideline, {"columns": COLUMNS}, {"columns": COLUMNS} | table, status=2)
    result.assert_error('c.json: table "t1"', words)
    assert result.stdout == ""


def test_a_source_with_a_load_type_is_a_snapshot(tideline):
    tables = [{"source": {"path": "in/", "load": load}, "columns": COLUMNS} for load in ["image", "additional"]]
    text = init(tideline, *tables).stdout
    assert (text.count("FROM SNAPSHOT("), text.count("KEYS (no)")) == (2, 1)


def test_a_bad_file(tideline):
    for content, words in [(b"", "c.json"), (b"[]", '"tables"'), ("{}".encode("utf-16"), "UTF-8")]:
        (tideline.folder / "c.json").write_bytes(content)
        tideline.run("init", "--catalog", "c.json", status=2).assert_error(words)
    tideline.run("init", "--catalog", "c.json", "in/", status=2).assert_error("not both")
    init(tideline, {"columns": COLUMNS}, {"name": "T0", "columns": COLUMNS}, status=2).assert_error("T0")
