"""Avro as Confluent's serializer writes it, with the schemas in a stand-in registry."""

import datetime
import uuid
from dataclasses import replace
from decimal import Decimal

import pytest

from support.jobs import flow
from support.records import TOAST, Record, micros, plain, stamp
from support.registry import refusal

DEAD_LETTER = "CREATE STREAMING TABLE t TBLPROPERTIES ('on_error' = 'dead-letter');\n"
BY_SEQ = flow("KEYS (id) SEQUENCE BY seq COLUMNS * EXCEPT (seq)")


def schema(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": each, "type": kind} for each, kind in fields.items()]}


def connect(carrier, name, **more):
    return {"type": carrier, "connect.name": name} | more


KEY = schema("shop.orders.Key", id="int")
ROW = schema("Row", id="int", seq="long", name="string")
ORDER = schema(
    "shop.orders.Value",
    id="int",
    total=connect(
        "bytes",
        "org.apache.kafka.connect.data.Decimal",
        **{"logicalType": "decimal", "precision": 12, "scale": 2, "connect.parameters": {"scale": "2"}},
    ),
    placed=["null", connect("long", "io.debezium.time.MicroTimestamp")],
    note=["null", "string"],
)
SOURCE = schema("io.debezium.connector.postgresql.Source", connector="string", ts_us="long", lsn=["null", "long"])
ENVELOPE = schema(
    "shop.orders.Envelope", before=["null", ORDER], after=["null", "Value"], source=SOURCE, op="string", ts_ms="long"
)


def change(registry, op, lsn, key, total="0.00", placed=None, note=None, *, header):
    order = {"id": key, "total": Decimal(total), "placed": placed, "note": note}
    images = {"before": order, "after": None} if op == "d" else {"before": None, "after": order}
    source = {"connector": "postgresql", "ts_us": micros(lsn), "lsn": lsn}
    return registry.record({"id": key}, images | {"source": source, "op": op, "ts_ms": 0}, KEY, ENVELOPE, header=header)


def row(registry, key, seq, name, written=ROW, **options):
    return registry.record({"id": key}, {"id": key, "seq": seq, "name": name}, KEY, written, **options)


@pytest.mark.parametrize("header", [False, True], ids=["prefix", "header"])
def test_debezium_needs_no_clause(job, registry, header):
    job.define(flow("", 2))
    delete = change(registry, "d", 40, 0, header=header)
    job.add(
        [
            change(registry, "c", 10, 1, "7.90", 1772360567048491, "long ✓", header=header),
            change(registry, "c", 20, 0, "1.00", header=header),
            change(registry, "u", 30, 1, "-1.50", None, TOAST, header=header),
            delete,
            replace(delete, value=None),
        ]
    )
    job.run(*registry.flags)

    def version(key, total, placed, note, start, end):
        values = {"id": key, "total": Decimal(total), "placed": placed, "note": note}
        return values | {"__START_AT": stamp(start), "__END_AT": stamp(end)}

    want = [
        version(0, "1.00", None, None, 20, 40),
        version(1, "7.90", "2026-03-01T10:22:47.048491", "long ✓", 10, 30),
        version(1, "-1.50", None, "long ✓", 30, None),
    ]
    job.check(want, 2)


def test_every_type_of_a_plain_row(files, registry):
    def logical(carrier, name):
        return {"type": carrier, "logicalType": name}

    moment = datetime.datetime(2026, 3, 1, 10, 22, 47, 48491)
    identity = "0b5e1a52-7f3c-4d0e-9a41-6c2f8e7d1b93"
    suit = {"type": "enum", "name": "Suit", "symbols": ["CLUBS", "HEARTS"]}
    columns = {
        "id": ("long", 2**63 - 1, 2**63 - 1),
        "single": ("float", 0.1, Decimal("0.1")),
        "double": ("double", float("-inf"), "-Infinity"),
        "blob": ("bytes", b"\x03\x16", "AxY="),
        "suit": (suit, "HEARTS", "HEARTS"),
        "either": (["null", "int", "string"], 'a\0"🌊', 'a\0"🌊'),
        "scores": ({"type": "map", "values": {"type": "array", "items": "int"}}, {"a": [1, -2]}, {"a": [1, -2]}),
        "day": (logical("int", "date"), moment.date(), "2026-03-01"),
        "time": (logical("long", "time-micros"), moment.time(), "10:22:47.048491"),
        "local": (logical("long", "local-timestamp-micros"), moment, "2026-03-01T10:22:47.048491"),
        "at": (logical("long", "timestamp-micros"), moment.replace(tzinfo=datetime.UTC), "2026-03-01T10:22:47.048491Z"),
        "uuid": (logical("string", "uuid"), uuid.UUID(identity), identity),
    }
    types, sent, want = ({name: parts[at] for name, parts in columns.items()} for at in range(3))
    files.define(flow("KEYS (id) SEQUENCE BY at"))
    files.add([registry.record(None, sent, None, schema("Everything", **types))])
    files.run(*registry.flags)
    files.check([want])


def test_schemas_evolve_and_refer_to_others(job, registry):
    registry.add("geo.Point", schema("geo.Point", x="int", y="int"))
    registry.add("geo.Place", schema("geo.Place", point="Point"), ["geo.Point"])
    newer = schema("Row", place=["null", "geo.Place"], seq="long", id="long")
    place = {"point": {"x": 1, "y": -1}}
    job.define(BY_SEQ)
    job.add(
        [
            row(registry, 1, 1, "a"),
            row(registry, 2, 1, "b"),
            registry.record({"id": 2}, {"id": 2, "seq": 2, "place": place}, KEY, newer, references=["geo.Place"]),
            row(registry, 3, 1, "c"),
            row(registry, 4, 1, "d"),
            registry.record({"id": 4}, None, KEY, ROW),
        ]
    )
    job.run(*registry.flags)
    job.check([{"id": 1, "name": "a"}, {"id": 2, "place": place}, {"id": 3, "name": "c"}])


def test_a_topic_may_mix_avro_and_json(files, registry):
    number = registry.add("json", {"type": "object"}, kind="JSON")
    framed = b"\0" + number.to_bytes(4, "big") + b'{"id":3,"seq":1,"name":"c"}'
    files.define(BY_SEQ)
    files.add([row(registry, 1, 1, "a"), plain({"id": 2, "seq": 1, "name": "b"}), Record(None, framed)])
    files.run(*registry.flags)
    files.check([{"id": 1, "name": "a"}, {"id": 2, "name": "b"}, {"id": 3, "name": "c"}])


def test_without_a_registry_the_table_stops_and_dead_letters_nothing(files, registry):
    files.define(DEAD_LETTER + BY_SEQ)
    files.add([row(registry, 1, 1, "a")])
    files.run(status=1).assert_error("no registry is set", "schema.registry.url")
    files.run(*registry.flags)
    files.check([{"id": 1, "name": "a"}])


def test_field_case_24_a_wrong_magic_byte_is_never_skipped(group, registry):
    good = row(registry, 2, 1, "b")
    bad = replace(good, value=b"\x07" + good.value[1:])
    group.source(partitions=1)
    group.define(BY_SEQ)
    group.add([row(registry, 1, 1, "a"), bad, row(registry, 3, 1, "c")])
    group.run(*registry.flags, status=1).assert_error(group.place(0, 1), "0x07", "magic byte")
    group.check([{"id": 1, "name": "a"}])

    group.define(DEAD_LETTER + BY_SEQ)
    group.run(*registry.flags)
    group.check([{"id": 1, "name": "a"}, {"id": 3, "name": "c"}])
    (letter,) = group.kafka.read(f"{group.name}.dead-letters")
    assert (letter.key, letter.value) == (bad.key, bad.value)
    assert letter.headers["__connect.errors.offset"] == b"1"
    assert b"magic byte" in letter.headers["__connect.errors.exception.message"]


def test_an_outage_at_a_new_schema_waits_and_dead_letters_nothing(group, registry):
    group.source(partitions=1)
    group.define(DEAD_LETTER + BY_SEQ)
    group.add([row(registry, 1, 1, "a")])
    process = group.start(*registry.flags)
    group.await_rows([{"id": 1, "name": "a"}])

    with registry.trouble(refusal(50001)):
        asked = len(registry.requests)
        group.add([row(registry, 1, 2, "b", ROW | {"doc": "newer"}), row(registry, 2, 1, "c")])
        group.wait_until(lambda: len(registry.requests) >= asked + 2, "a second try")
        assert group.feed().rows == [{"id": 1, "name": "a"}]
    group.await_rows([{"id": 1, "name": "b"}, {"id": 2, "name": "c"}])
    process.stop()
    assert group.kafka.read(f"{group.name}.dead-letters") == []
