"""The workload's schemas, as Kafka Connect's converters write them: inline, and in Avro. message.c follows them."""

import json
from typing import Any

from support.registry import Registry

Schema = dict[str, Any]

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


def inline(schema: Schema) -> str:
    return json.dumps(schema, separators=(",", ":"))


def register(schema: Schema, registry: Registry) -> str:
    """The schema's id. Called in the same order, it gives the same ids in every run."""
    return str(registry.add(schema["name"], avro_schema(schema, set())))
