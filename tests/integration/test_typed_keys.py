"""Kafka keys with a schema or a typed column, on three partitions: where they are read, and what they delete."""

import base64
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

from support import repairs
from support.jobs import flow
from support.records import Record, encode, postgres
from support.values import loads

KEYS = ("id", "day", "price")
COUNT = 45


def day(number):
    return date(1970, 1, 1) + timedelta(number - 20)


def price(number):
    return Decimal(number * 130 - 1000).scaleb(-2)


def stored(number, v):
    return {"id": number, "day": day(number).isoformat(), "price": price(number), "v": v}


def opaque(number, v):
    """The row as Kafka Connect writes it in JSON."""
    cents = int(price(number) * 100)
    unscaled = cents.to_bytes((cents if cents >= 0 else ~cents).bit_length() // 8 + 1, "big", signed=True)
    return {"id": number, "day": number - 20, "price": base64.b64encode(unscaled).decode(), "v": v}


def inline(record, id_type="int32", parts=("key", "value")):
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    fields = [
        {"type": id_type, "field": "id"},
        {"type": "int32", "name": "io.debezium.time.Date", "field": "day"},
        {"type": "bytes", "field": "price"} | decimal,
    ]
    row = {"type": "struct", "fields": [*fields, {"type": "int32", "field": "v"}]}
    envelope = [row | {"field": "before"}, row | {"field": "after"}, {"type": "string", "field": "op"}]
    schemas = {"key": {"type": "struct", "fields": fields}, "value": {"type": "struct", "fields": envelope}}
    return replace(
        record,
        **{part: encode({"schema": schemas[part], "payload": loads(getattr(record, part))}) for part in parts},
    )


def avro(registry, record, header=False, id_type="int"):
    """The key is Avro, and the value has an inline schema."""
    number = loads(record.key)["id"]
    fields = [
        {"name": "id", "type": ["null", id_type]},
        {"name": "day", "type": {"type": "int", "logicalType": "date"}},
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
    ]
    key = {"id": number, "day": day(number), "price": price(number)}
    schema = {"type": "record", "name": "Key", "fields": fields}
    framed = registry.record(key, None, schema, schema, header=header)
    return replace(inline(record, parts=("value",)), key=framed.key, headers=framed.headers)


def traffic(spell, turn=0):
    """Of every three keys one stays, one is deleted, and one gets only a tombstone."""
    lsn = 10 * turn + 1
    records = [spell(postgres("c", opaque(number, turn), lsn, keys=KEYS)) for number in range(COUNT)]
    for number in range(COUNT):
        delete = spell(postgres("d", opaque(number, 0), lsn + 1, keys=KEYS))
        records += [[], [delete], [replace(delete, value=None)]][number % 3]
    return records


def test_typed_keys_are_read_directly_and_find_their_rows(group, registry):
    spellings = {
        "inline": inline,
        "typed_values": lambda record: inline(record, parts=("value",)),
        "typed_keys": lambda record: inline(record, parts=("key",)),
        "declared": lambda record: record,
        "prefix": lambda record: avro(registry, record),
        "header": lambda record: avro(registry, record, header=True),
    }
    for name, spell in spellings.items():
        group.source(name)
        group.add(traffic(spell), name)
    declaration = "CREATE STREAMING TABLE declared (day DATE, price DECIMAL(9,2));\n"
    group.define(declaration + "".join(flow(table=name, source=name) for name in spellings))
    group.run(*registry.flags)
    statuses = group.statuses()
    for name in spellings:
        row = opaque if name == "typed_keys" else stored
        group.check([row(number, 0) for number in range(0, COUNT, 3)], keys=KEYS, table=name)
        assert statuses[name]["counts"]["forwarded"] == 0, name


def test_keys_that_cannot_be_spelled_cross_to_their_shard(group):
    def keyed(number, value):
        return Record(encode({"id": f"{day(number):%d %b %Y}"}), encode(value))

    group.define("CREATE STREAMING TABLE t (id DATE);\n" + flow("KEYS (id) SEQUENCE BY _timestamp"))
    group.add(keyed(number, {"id": day(number).isoformat()}) for number in range(COUNT))
    group.add(replace(keyed(number, None), timestamp_ms=2_000_000_000_000) for number in range(10, COUNT))
    group.run()
    group.check([{"id": day(number).isoformat()} for number in range(10)])
    assert group.status()["counts"]["forwarded"] > 0


def test_a_changed_key_schema_stops_the_table_until_it_is_repartitioned_or_replayed(group, registry):
    spellings = {
        "inline": (inline, lambda record: inline(record, "int64")),
        "prefix": (lambda record: avro(registry, record), lambda record: avro(registry, record, id_type="long")),
    }
    flows = "".join(flow(table=name, source=name) for name in spellings)
    for name, (narrow, _) in spellings.items():
        group.source(name)
        group.add((narrow(postgres("c", opaque(number, 0), 1, keys=KEYS)) for number in range(COUNT)), name)
    group.define(flows)
    group.run(*registry.flags)

    for name, (_, wide) in spellings.items():
        group.add(traffic(wide, 1), name)
    group.run(*registry.flags, status=1).assert_error("key_schema_changed", "repartition = 'true'")
    assert [status["state"] for status in group.statuses().values()] == ["stopped", "stopped"]

    group.source("inline", repartition="true")
    group.define(flows)
    assert repairs.counts(
        repairs.execute(group, "replay", "--from", "source", "--table", "prefix", *registry.flags)
    ) == (0, 0, 0)
    group.run(*registry.flags)
    for name in spellings:
        group.check([stored(number, 1) for number in range(0, COUNT, 3)], keys=KEYS, table=name)
