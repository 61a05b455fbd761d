"""Other projects' example messages, where a folder of them stands beside the checkout. Each SOURCES.md there states
the results that are checked here. Avro's are read by the tests of Avro and of files, and Delta tables by
test_delta_tables.py."""

import json
import re
from decimal import Decimal

import pytest

from support import ROOT
from support.delta import PUBLIC_TABLES
from support.jobs import flow
from support.records import Record, encode
from support.values import loads

SAMPLES = ROOT.parent / "shared" / "samples"

pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="there are no samples beside the checkout")


def messages(path):
    """The text of each JSON document in a file, without its licence comment."""
    text = re.sub(r"\A\s*/\*.*?\*/", "", (SAMPLES / path).read_text(), flags=re.DOTALL)
    while text := text.lstrip():
        end = json.JSONDecoder().raw_decode(text)[1]
        yield text[:end].encode()
        text = text[end:]


def records(*paths):
    return [Record(None, message) for path in paths for message in messages(path)]


def table(files, sample, clauses="KEYS (id)"):
    files.define(flow(clauses))
    files.add(sample)
    files.run()
    return files.dump()


def pick(rows, *names):
    return [tuple(row.get(name) for name in names) for row in rows]


def weight(value):
    return pytest.approx(value, rel=1e-6)


def with_floats(rows):
    return [row | {"weight": float(row["weight"])} for row in rows]


PRODUCTS = {
    101: ("scooter", "Small 2-wheel scooter", 3.14),
    102: ("car battery", "12V car battery", 8.1),
    103: ("12-pack drill bits", "12-pack of drill bits with sizes ranging from #40 to #3", 0.8),
    104: ("hammer", "12oz carpenter's hammer", 0.75),
    105: ("hammer", "14oz carpenter's hammer", 0.875),
    106: ("hammer", "18oz carpenter hammer", 1),
    107: ("rocks", "box of assorted rocks", 5.1),
    108: ("jacket", "water resistent black wind breaker", 0.1),
    109: ("spare tire", "24 inch spare tire", 22.2),
    110: ("jacket", "new water resistent white wind breaker", 0.5),
}
TEN_PRODUCTS = [
    "debezium-json/mysql-products.jsonl",
    "debezium-json/postgres-products.jsonl",
    "goldengate/products.jsonl",
]
EIGHT_PRODUCTS = ["canal/products.jsonl", "maxwell/products.jsonl"]
EVOLUTIONS = {"aws-dms": 3, "debezium-json": 3, "goldengate": 3, "maxwell": 3, "canal": 5}


def evolution(folder):
    return [f"{folder}/evolution-{number + 1}.txt" for number in range(EVOLUTIONS[folder])]


@pytest.mark.parametrize("path", TEN_PRODUCTS)
def test_ten_products(files, path):
    rows = with_floats(table(files, records(path)))
    want = [(key, name, text, weight(number)) for key, (name, text, number) in PRODUCTS.items()]
    assert pick(rows, "id", "name", "description", "weight") == want


@pytest.mark.parametrize("path", EIGHT_PRODUCTS)
def test_eight_products(files, path):
    rows = with_floats(table(files, records(path)))
    assert pick(rows, "id", "name") == [(key, PRODUCTS[key][0]) for key in (101, *range(104, 111))]
    assert rows[0]["weight"] == weight(5.17)


@pytest.mark.parametrize("folder", sorted(EVOLUTIONS.keys() - {"canal"}))
def test_columns_appear(files, folder):
    rows = with_floats(table(files, records(*evolution(folder))))
    assert list(rows[0]) == ["id", "name", "description", "weight", "age", "address"]
    assert pick(rows, "id", "name", "weight", "age", "address") == [
        (102, "car battery", 8.1, None, None),
        (103, "12-pack drill bits", 0.8, 18, None),
        (104, "hammer", 0.75, 24, None),
        (105, "hammer", 0.875, None, "Beijing"),
        (107, "rocks", 5.3, None, None),
    ]


def test_canals_columns_appear_and_widen(files):
    rows = table(files, records(*evolution("canal")), "KEYS (_id, pt)")
    assert pick(rows, "pt", "_id", "v1", "v2") == [
        (1, 1, "one", None),
        (1, 2, "second", None),
        (2, 3, "three", 30000000000),
        (2, 4, "four", None),
        (1, 6, "six", 60),
        (2, 7, "seven", 70000000000),
        (2, 8, "very long string", 80000000000),
        (1, 9, "nine", 90000000000),
    ]
    assert pick([rows[3], rows[7]], "v3", "v4", "v5") == [
        (None, "Zm91ci5iaW4ubG9uZw==", Decimal("4.00000000004")),
        (Decimal("99999.999"), "bmluZS5iaW4ubG9uZw==", Decimal("9.00000000009")),
    ]


# Files whose table is known by its size and by some values of its first row.
SINGLES = {
    "canal/alltypes.txt": (
        "",
        2,
        {
            "_fixed": Decimal("123456789876543212345678987654321.110"),
            "_datetime6": "2023-03-23T14:30:05.123456",
            "_time": "10:13:23.000000",
            "_bin": "Ynl0ZXM=",
            "_enum": "value1",
            "_set": "a,b",
        },
    ),
    "debezium-json/mysql-alltypes-wrapped.txt": (
        "KEYS (_id)",
        1,
        {
            "_fixed": Decimal("123456789876543212345678987654321.11"),
            "_big_decimal": Decimal("2222222222222222300000001111.1234567890"),
            "_date": "2023-03-23",
            "_datetime6": "2023-03-23T14:30:05.123456",
            "_timestamp": "2023-03-23T22:00:10.123456Z",
        },
    ),
    "debezium-json/sqlserver-types.jsonl": ("KEYS (id)", 1, {"f39": 1734382927000000000}),
    "debezium-json/oracle-types.jsonl": ("KEYS (F1)", 1, {"F2": {"scale": 0, "value": "AQ=="}}),
    "debezium-flattened/orders.json": ("KEYS (id)", 1, {"id": 10003, "order_date": "2016-02-19"}),
    "debezium-flattened/geometry.json": ("KEYS (id)", 1, {"id": 1, "h": None}),
}


@pytest.mark.parametrize("path", SINGLES)
def test_values(files, path):
    clauses, count, values = SINGLES[path]
    rows = table(files, records(path), clauses)
    assert len(rows) == count
    assert {name: rows[0][name] for name in values} == values
    assert not any(name.startswith("__") for name in rows[0])


CUSTOMERS = "debezium-json/mysql-customers-wrapped.jsonl"
DELETE = ["debezium-json/mysql-delete-key.json", "debezium-json/mysql-delete-value.json"]
SCHEMA_CHANGE = "debezium-json/mysql-schema-change.json"
DECIMALS = "debezium-json/mysql-base64-decimals-wrapped.json"


def test_customers(files):
    assert pick(table(files, records(CUSTOMERS)), "id", "first_name", "last_name", "email") == [
        (1001, "Sally", "Alpha", "user1001@example.com"),
        (1002, "George", "Bravo", "user1002@example.com"),
        (1003, "Edward", "Charlie", "user1003@example.com"),
        (1004, "Anne1", "Delta", "user1004@example.com"),
        (1005, "add", "add2", "add"),
    ]


def test_a_schema_change_is_passed_over_and_a_delete_finds_its_row(files):
    delete = Record(*(next(messages(path)) for path in DELETE))
    rows = table(files, [*records(SCHEMA_CHANGE, CUSTOMERS), delete])
    assert pick(rows, "id") == [(1001,), (1002,), (1003,), (1005,)]
    assert files.status()["counts"]["passed"] == 1


def test_base64_decimals(files):
    """The schemas in this file are not those of its payloads, so the types are declared."""
    table = "CREATE STREAMING TABLE t (big_un_c DECIMAL(20,0), decimal_c DECIMAL(8,4))"
    files.define(f"{table} TBLPROPERTIES ('source_tables' = 'one');" + flow("KEYS (id)"))
    files.add([Record(None, encode(message["payload"])) for message in loads(next(messages(DECIMALS))).values()])
    files.run()
    assert pick(files.dump(), "big_un_c", "decimal_c") == [(18446744073709551615, Decimal("123.4567"))]


MONGODB = {name: f"debezium-mongodb/{name}.txt" for name in ("insert", "update", "delete")}


def test_mongodb(files):
    def cases(name):
        texts = list(messages(MONGODB[name]))
        return [Record(key, value) for key, value in zip(texts[::2], texts[1::2], strict=True)]

    document = {"_id": "67ab25755c0d5ac87eb8c632", "created_at": 1736207571013, "created_by": "peter"}
    inserted = document | {"tags": ["pending"], "updated_at": "2025-02-13T14:01:37.970000Z"}
    updated = document | {"tags": ["succeed"], "updated_at": "2025-02-13T14:03:17.970000Z"}
    assert table(files, cases("insert"), "") == [inserted]
    assert table(files, [each for case in cases("update") for each in (*cases("insert"), case)], "") == [updated]
    assert table(files, [each for case in cases("delete") for each in (*cases("insert"), case)], "") == []
    assert files.feed(keys=["_id"]).changes(document["_id"]) == "IUUU" + "UD" + "ID" * 2


PEOPLE, RESTORES = "delta-cdf/people.jsonl", "delta-cdf/deletes-and-restores.jsonl"


def test_delta_people(files):
    days = {
        "Steve": 22,
        "Bob": 22,
        "Dave": 22,
        "Kate": 22,
        "Emily": 29,
        "Carl": 29,
        "Claire": 25,
        "Ada": 25,
        "Borb": 25,
    }
    want = zip((1, 2, 3, 4, 5, 6, 8, 9, 10), days.items(), strict=True)
    assert table(files, records(PEOPLE)) == [
        {"id": key, "name": name, "birthday": f"2023-12-{day}"} for key, (name, day) in want
    ]


def test_delta_deletes_and_restores(files):
    assert table(files, records(RESTORES), "KEYS (value)") == [{"value": value} for value in range(10)]


def test_no_sample_is_left_out():
    read = {*TEN_PRODUCTS, *EIGHT_PRODUCTS, *SINGLES, *DELETE, *MONGODB.values()}
    read |= {CUSTOMERS, SCHEMA_CHANGE, DECIMALS, PEOPLE, RESTORES}
    read |= {path for folder in EVOLUTIONS for path in evolution(folder)}
    read |= {f"delta-tables/{name}" for name in PUBLIC_TABLES}
    paths = [path for path in SAMPLES.glob("*/*") if "avro" not in path.parent.name and path.name != "SOURCES.md"]
    assert {str(path.relative_to(SAMPLES)) for path in paths} == read
