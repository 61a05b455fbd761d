"""The workload's events as Kafka Connect's other converters write them: in Avro, and with inline schemas."""

import io
import json
from collections.abc import Callable
from typing import Any

import fastavro

from support.registry import Registry

Schema = dict[str, Any]
Converter = Callable[[bytes], bytes]

_AVRO_TYPES = {"int32": "int", "int64": "long", "string": "string", "boolean": "boolean"}


def _struct(name: str, /, **fields: str | Schema) -> Schema:
    """A Connect schema. A field is another, or a type's name, with a question mark if it is optional."""

    def schema(field: str | Schema) -> Schema:
        return field if isinstance(field, dict) else {"type": field.rstrip("?"), "optional": field.endswith("?")}

    members = [schema(field) | {"field": column} for column, field in fields.items()]
    return {"type": "struct", "fields": members, "optional": name.endswith("?"), "name": name.rstrip("?")}


_ROW = _struct(
    "shop.public.orders.Value?",
    order_id="int64",
    customer_id="int64",
    status="string",
    total="string",
    quantity="int32",
    email="string?",
    city="string?",
    gift="boolean",
    note="string?",
    updated_at={"type": "int64", "optional": False, "name": "io.debezium.time.MicroTimestamp", "version": 1},
)
_SOURCE = _struct(
    "io.debezium.connector.postgresql.Source",
    version="string",
    connector="string",
    name="string",
    ts_ms="int64",
    snapshot="string?",
    db="string",
    sequence="string?",
    ts_us="int64?",
    ts_ns="int64?",
    schema="string",
    table="string",
    txId="int64?",
    lsn="int64?",
    xmin="int64?",
)
KEY = _struct("shop.public.orders.Key", order_id="int64")
VALUE = _struct(
    "shop.public.orders.Envelope",
    before=_ROW,
    after=_ROW,
    source=_SOURCE,
    transaction=_struct("event.block?", id="string", total_order="int64", data_collection_order="int64"),
    op="string",
    ts_ms="int64?",
    ts_us="int64?",
    ts_ns="int64?",
)


def avro_schema(schema: Schema, defined: set[str]) -> Any:
    name = schema.get("name")
    if schema["type"] != "struct":
        avro = {"type": _AVRO_TYPES[schema["type"]], "connect.name": name} if name else _AVRO_TYPES[schema["type"]]
    elif name in defined:
        avro = name
    else:
        defined.add(name)
        fields = [{"name": field["field"], "type": avro_schema(field, defined)} for field in schema["fields"]]
        avro = {"type": "record", "name": name, "fields": fields, "connect.name": name}
    return ["null", avro] if schema["optional"] else avro


def inline(schema: Schema) -> Converter:
    head = b'{"schema":%b,"payload":' % json.dumps(schema, separators=(",", ":")).encode()
    return lambda text: head + text + b"}"


def avro(schema: Schema, registry: Registry) -> Converter:
    """It registers the schema at once, so that ids are the same in every run."""
    written = avro_schema(schema, set())
    prefix = b"\0" + registry.add(schema["name"], written).to_bytes(4, "big")
    parsed = fastavro.parse_schema(written)

    def convert(text: bytes) -> bytes:
        body = io.BytesIO()
        fastavro.schemaless_writer(body, parsed, json.loads(text))
        return prefix + body.getvalue()

    return convert
