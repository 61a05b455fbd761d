"""Encodings that we do not read, and schema ids that mean one thing in each of a registry's contexts."""

import pytest

from support.jobs import flow
from support.records import Record, plain
from support.registry import Catalog

PIPELINE = "CREATE STREAMING TABLE t TBLPROPERTIES ('on_error' = 'dead-letter');\n" + flow("KEYS (id) SEQUENCE BY id")
KEY = b'{"id":1}'
GOOD = [plain({"id": 1, "v": v}, ("id",)) for v in "ab"]
GLUE = Record(KEY, b"\x03\x00" + bytes(range(16)) + b"\x02")

UNSUPPORTED = [
    pytest.param("Protobuf", Record(KEY, b"\x00\x00\x00\x00\x01\x00\x08\x01"), id="registered-protobuf"),
    pytest.param("Protobuf", Record(KEY, b"\x08\x01\x12\x02hi"), id="bare-protobuf"),
    pytest.param("Glue", GLUE, id="glue"),
    pytest.param("Apicurio", Record(KEY, bytes(8) + b"\x01\x02"), id="apicurio-prefix"),
    pytest.param("Apicurio", Record(KEY, b"\x00\x02\x02", {"apicurio.value.globalId": bytes(8)}), id="apicurio-header"),
]


def dead_letters(job):
    return job.status()["counts"]["dead_letters"]


@pytest.mark.parametrize(("name", "record"), UNSUPPORTED)
def test_a_source_in_another_encoding_stops_by_name(files, registry, name, record):
    registry.add("src-value", "message Row {}", kind="PROTOBUF")
    files.define(PIPELINE)
    files.add([record] * 3)
    files.run(*registry.flags, status=1).assert_error("encoding_unsupported", name)
    assert dead_letters(files) == 0


def test_strays_are_dead_letters_until_two_come_in_a_row(job):
    job.define(PIPELINE)
    job.add([GLUE, GOOD[0], GLUE, GOOD[1], GLUE])
    job.run()
    job.check([{"id": 1, "v": "b"}])
    job.add([GLUE])
    for _ in range(2):
        job.run(status=1).assert_error("encoding_unsupported", "Glue")
        assert dead_letters(job) == 3


def row_schema(column):
    fields = [{"name": "id", "type": "long"}, {"name": column, "type": "string"}]
    return {"type": "record", "name": "Row", "fields": fields}


def test_an_id_is_looked_up_in_the_context_of_its_topic(job, registry):
    job.source("other")
    job.define(flow("KEYS (id) SEQUENCE BY id") + flow("KEYS (id) SEQUENCE BY id", table="u", source="other"))
    topic = job.topic("other") if hasattr(job, "topic") else "other"
    registry.contexts.append(Catalog())
    assert registry.add("any-value", row_schema("city")) == 1
    assert registry.add(f"{topic}-value", row_schema("name"), context=registry.contexts[0]) == 1
    for source in ("src", "other"):
        job.add([Record(KEY, b"\x00\x00\x00\x00\x01\x02\x02x")], source)
    job.run(*registry.flags)
    job.check([{"id": 1, "city": "x"}])
    job.check([{"id": 1, "name": "x"}], table="u")
