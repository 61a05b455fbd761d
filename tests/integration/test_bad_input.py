"""A bad record stops its table with its place and its cause. All before it is committed, and nothing after is lost."""

import random
import re
from decimal import Decimal

import pytest

from support.jobs import PLAIN, flow
from support.records import Record, encode, plain, postgres
from support.values import dumps, loads

SECRET = "card-4111"


def line(**columns):
    return dumps({"id": 2, "op": "U", "seq": 2, "note": SECRET} | columns).encode()


def raw(value):
    return line()[:-1] + b',"v":' + value + b"}"


def good(key):
    return {"id": key, "op": "U", "seq": 1}


def nested(depth):
    return raw(b"[" * depth + b"]" * depth)


BAD_LINES = {
    "cut-short": (lambda: line()[:-4], "JSON"),
    "trailing-text": (lambda: line() + b" x", "JSON"),
    "leading-zero": (lambda: raw(b"007"), "JSON|number"),
    "bad-escape": (lambda: raw(rb'"\uZZZZ"'), "JSON|escape"),
    "bad-utf8": (lambda: raw(b'"\xff\xfe"'), "JSON|UTF-8"),
    "raw-control-byte": (lambda: raw(b'"a\x00b"'), "JSON|control"),
    "no-object": (lambda: b"[1,2]", "object"),
    "null-key": (lambda: line(id=None), r"\bid\b"),
    "missing-key": (lambda: line().replace(b'"id":2,', b""), r"\bid\b"),
    "null-sequence": (lambda: line(seq=None), "sequence"),
    "another-kind-of-sequence": (lambda: line(id=1, seq="soon"), "sequence"),
    "a-column-that-we-write": (lambda: line(__change="I"), "__change"),
    "record-limit": (lambda: line(v="x" * (16 << 20)), "16 MiB"),
    "nesting-limit": (lambda: nested(129), "128"),
    "nesting-far-beyond-the-limit": (lambda: nested(1_000_000), "128"),
    "column-limit": (lambda: line(**{f"c{at}": at for at in range(4097)}), "4,?096"),
    "key-limit": (lambda: line(id="k" * (65 << 10)), "64 KiB"),
}


@pytest.mark.parametrize("name", BAD_LINES)
def test_a_bad_line_stops_the_table_there(files, name):
    make_line, cause = BAD_LINES[name]
    files.define(flow(PLAIN))
    path = files.add_text(b"\n".join([encode(good(1)), make_line(), encode(good(3)), b""]))
    result = files.run(status=1)
    result.assert_error(rf'file ".*{re.escape(path.name)}" line 2\b', cause, "hint: ")
    assert SECRET not in result.stderr
    files.check([{"id": 1}])


def test_a_restart_stops_at_the_same_record_and_skips_nothing(group):
    group.source(partitions=1)
    group.define(flow(PLAIN))
    group.add([plain(good(1), ("id",)), Record(b'{"id":2}', b"\x07not JSON"), plain(good(3), ("id",))])
    for _ in range(2):
        group.run(status=1).assert_error(group.place(0, 1), "JSON", "hint: ")
        group.check([{"id": 1}])
        assert group.kafka.committed(group.name, group.topic()) == {0: 1}

    status = group.status()
    assert (status["state"], status["lag"]) == ("stopped", 2)
    assert re.search(group.place(0, 1), status["error"]["message"])

    group.define("CREATE STREAMING TABLE t TBLPROPERTIES ('on_error' = 'dead-letter');\n" + flow(PLAIN))
    group.run()
    group.check([{"id": 1}, {"id": 3}])


def test_a_mended_line_lets_the_table_go_on(files):
    files.define(flow(PLAIN))
    path = files.add_text(b"\n".join([encode(good(1)), line(id=None), encode(good(3)), b""]))
    files.run(status=1)
    path.write_bytes(path.read_bytes().replace(b"null", b"2"))
    files.run()
    files.check([{"id": 1}, {"id": 2, "note": SECRET}, {"id": 3}])


def envelope(**members):
    record = postgres("u", {"id": 2}, 2)
    return Record(record.key, encode(loads(record.value) | members))


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        pytest.param(envelope(op="z"), r"\bop", id="unknown-operation"),
        pytest.param(envelope(after=None), "after|row", id="no-row"),
        pytest.param(envelope(after=5), "after|row", id="row-is-no-object"),
        pytest.param(postgres("c", {"id": None}, 2), r"\bid\b", id="null-key"),
        pytest.param(postgres("u", {"id": 2}, 2, ts_ms=None, ts_us=None), "_timestamp", id="no-commit-time"),
    ],
)
def test_a_bad_envelope_stops_the_table_there(files, record, cause):
    files.define(flow("KEYS (id)"))
    files.add([postgres("c", {"id": 1}, 1), record, postgres("c", {"id": 3}, 3)])
    files.run(status=1).assert_error(r"line 2\b", cause)
    files.check([{"id": 1}])


def test_damaged_records_never_crash_the_process(group):
    generator = random.Random(11)
    records = []
    for lsn in range(1, 1500):
        record = postgres("u", {"id": lsn, "v": 'é"🌊', "more": [1, {"a": Decimal("2.5")}]}, lsn)
        value = bytearray(record.value)
        at = generator.randrange(len(value))
        value[at : at + generator.choice([0, 1, 1, 30, 900])] = generator.choice(
            [b"", b'"', b"{", b"]", b"\\", b"\xff", b"\x00", b"-", b"e999", b"9" * 40, b"null"]
        )
        records.append(Record(record.key, bytes(value)))
    group.source(format="debezium", repartition="true")
    group.define("CREATE STREAMING TABLE t TBLPROPERTIES ('on_error' = 'dead-letter');\n" + flow("KEYS (id)"))
    group.add(records)
    group.run()
    status = group.status()
    assert status["lag"] == 0 and status["rows"] > 0
    assert status["counts"]["dead_letters"] == len(group.kafka.read(f"{group.name}.dead-letters")) > 0


def test_values_are_exact(job):
    values = {
        "int64": 2**63 - 1,
        "beyond_doubles": 9007199254740993,
        "decimal": Decimal("-1234567890123456789012345678.9012345678"),
        "text": 'a\x00b"\\\n\u2028é🌊',
        "empty": "",
        "nested": {"a": [1, None, {"b": Decimal("0.10")}]},
    }
    rows = [{"id": 9007199254740992, "seq": 1} | values, {"id": 9007199254740993, "seq": 1}]
    job.define(flow("KEYS (id) SEQUENCE BY seq"))
    job.add_rows(rows)
    job.run()
    job.check(rows)


def test_values_compare_by_value(files):
    files.define(flow(PLAIN, 2))
    files.add_text(
        '{"id":"A","op":"U","seq":1,"v":1.50,"w":"A"}\n'
        '{"w":"\\u0041","v":15e-1,"id":"\\u0041","op":"U","seq":2,"new":null}\n'
        '{"id":"A","op":"U","seq":3,"v":"1.5","w":"A"}\n'
    )
    files.run()
    first = {"id": "A", "v": Decimal("1.5"), "w": "A", "__START_AT": 1, "__END_AT": 3}
    assert files.check([first, {"id": "A", "v": "1.5", "w": "A", "__START_AT": 3}], 2).changes("A") == "IUI"


@pytest.mark.parametrize(
    ("lower", "higher"),
    [("999", "1000"), (9, "10"), ("2026-03-01T12:00:00+02:00", "2026-03-01T10:00:00.5Z"), ("Z", "a")],
)
def test_sequences_order_by_what_they_spell(files, lower, higher):
    files.define(flow(PLAIN))
    files.add_rows([{"id": 1, "v": "new", "op": "U", "seq": higher}, {"id": 1, "v": "old", "op": "U", "seq": lower}])
    files.run()
    files.check([{"id": 1, "v": "new"}])


def test_input_just_within_the_limits_is_taken(job):
    rows = [
        {"id": "large", "seq": 1, "v": random.Random(1).randbytes(7 << 20).hex()},
        {"id": "k" * (60 << 10), "seq": 1},
        {"id": "deep", "seq": 1, "v": loads("[" * 120 + "]" * 120)},
        {"id": "wide", "seq": 1} | {f"c{at}": at for at in range(4000)},
    ]
    job.define(flow("KEYS (id) SEQUENCE BY seq"))
    job.add_rows(rows)
    job.run()
    job.lose_state()
    job.run()
    job.check(rows)


def test_a_record_over_the_limit_on_kafka(group):
    group.source(partitions=1)
    group.define(flow(PLAIN))
    group.add([plain(good(1), ("id",)), Record(b'{"id":2}', line(v="x" * (16 << 20)))])
    group.run(status=1).assert_error(group.place(0, 1), "16 MiB")
    group.check([{"id": 1}])
