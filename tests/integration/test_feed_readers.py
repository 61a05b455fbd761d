"""Our feeds, read by the code that their users run: Flink, Kafka Connect and Confluent's Python client."""

import subprocess
from datetime import date, datetime, time
from decimal import Decimal

from support import TESTS
from support.cluster import QUICK_START, fetch
from support.jobs import flow
from support.records import stamp
from support.shapes import Outlet
from support.values import load_lines, without

CONNECT = "org.apache.kafka.connect.data"
PRICE = "-12345678901234567890.1234"
TEXT = 'é "😀"\n'

# For each column: its type, a value, and what Flink, Kafka Connect and Python make of it.
COLUMNS = {
    "id": ("BIGINT", 2**63 - 1, str(2**63 - 1), f"Long {2**63 - 1}", 2**63 - 1),
    "flag": ("BOOLEAN", True, "true", "Boolean true", True),
    "small": ("SMALLINT", -7, "-7", "Short -7", -7),
    "count": ("INT", 70000, "70000", "Integer 70000", 70000),
    "half": ("FLOAT", 0.5, "0.5", "Float 0.5", 0.5),
    "ratio": ("DOUBLE", 0.1, "0.1", "Double 0.1", 0.1),
    "price": ("DECIMAL(24,4)", Decimal(PRICE), PRICE, f"BigDecimal {CONNECT}.Decimal {PRICE}", Decimal(PRICE)),
    "first name": ("STRING", TEXT, TEXT, f"String {TEXT}", TEXT),
    "blob": ("BINARY", "AP8=", "00ff", "byte[] 00ff", b"\x00\xff"),
    "born": ("DATE", "1969-12-30", "-2", f"Date {CONNECT}.Date 1969-12-30T00:00:00Z", date(1969, 12, 30)),
    "opens": ("TIME", "01:00:00", "3600000", "Long io.debezium.time.MicroTime 3600000000", time(1)),
    "coarse": (
        "TIMESTAMP_NTZ(3)",
        "2026-03-01T10:22:47.048",
        "2026-03-01T10:22:47.048",
        f"Date {CONNECT}.Timestamp 2026-03-01T10:22:47.048Z",
        datetime(2026, 3, 1, 10, 22, 47, 48000),
    ),
    "fine": (
        "TIMESTAMP_NTZ(6)",
        "2026-03-01T10:22:47.048491",
        "2026-03-01T10:22:47.048491",
        "Long io.debezium.time.MicroTimestamp 1772360567048491",
        datetime(2026, 3, 1, 10, 22, 47, 48491),
    ),
    "seen": (
        "TIMESTAMP_LTZ(9)",
        "2026-03-01T12:22:47.048491123+02:00",
        "2026-03-01T10:22:47.048491123",
        "String io.debezium.time.ZonedTimestamp 2026-03-01T10:22:47.048491123Z",
        "2026-03-01T10:22:47.048491123Z",
    ),
    "tags": ("ARRAY<INT>", [1, 2], "[1, 2]", "String io.debezium.data.Json [1,2]", "[1,2]"),
}
TYPES, ROW, IN_FLINK, IN_CONNECT, IN_PYTHON = ({name: facts[at] for name, facts in COLUMNS.items()} for at in range(5))


def emptied(row):
    return dict.fromkeys(row) | {"id": row["id"]}


def fill(job, scd_type, outlets, *flags):
    """The row is inserted at 1, loses all its values at 2, and is deleted at 3."""
    columns = ", ".join(f"`{name}` {kind}" for name, kind in TYPES.items())
    clauses = "KEYS (id) APPLY AS DELETE WHEN op = 'D' SEQUENCE BY at COLUMNS * EXCEPT (op, at)"
    feeds = "".join(outlet.sql for outlet in outlets)
    job.define(f"CREATE STREAMING TABLE t ({columns});\n" + flow(clauses, scd_type) + feeds)
    changes = [ROW, emptied(ROW), emptied(ROW) | {"op": "D"}]
    job.add_rows(change | {"at": stamp(at)} for at, change in enumerate(changes, 1))
    job.run(*flags)


def java(program, jars, lines, *arguments):
    source = TESTS / "readers" / f"{program}.java"
    command = ["java", QUICK_START, "-XX:+UseSerialGC", "-cp", ":".join(map(str, jars)), source, *arguments]
    done = subprocess.run(command, input=b"".join(line + b"\n" for line in lines), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return load_lines(done.stdout)


def test_flink_reads_the_debezium_shape(files):
    outlet = Outlet(files, "debezium")
    fill(files, 2, [outlet])
    types = TYPES | dict.fromkeys(["__START_AT", "__END_AT"], "TIMESTAMP_LTZ(6)")
    row_type = ", ".join(
        f"`{name}` {kind.replace('_NTZ', '').replace('BINARY', 'BYTES')}" for name, kind in types.items()
    )
    values = [record.value for record in outlet.records()]
    got = java("FlinkReader", fetch("flink").glob("*.jar"), values, f"ROW<{row_type}>")

    one, two, three = (stamp(at).removesuffix("000Z") for at in (1, 2, 3))
    full, empty = IN_FLINK.values(), emptied(IN_FLINK).values()
    assert got == [
        ["+I", *full, one, None, "t", one],
        ["-U", *full, one, None, "t", two],
        ["+U", *full, one, two, "t", two],
        ["+I", *empty, two, None, "t", two],
        ["-U", *empty, two, None, "t", three],
        ["+U", *empty, two, three, "t", three],
    ]


def test_kafka_connect_reads_connect_json(files):
    outlets = [Outlet(files, shape, "connect-json") for shape in ("upsert", "iud", "debezium")]
    fill(files, 1, outlets)
    records = [record for outlet in outlets for record in outlet.records()]
    jars = [
        jar for kind in ("connect-", "kafka-clients", "jackson-", "slf4j-api") for jar in fetch("jars").glob(f"{kind}*")
    ]
    got = java("ConnectReader", jars, [(record.key or b"") + b"\t" + (record.value or b"") for record in records])

    key = {"@": "tideline.t.Key", "id": IN_CONNECT["id"]}
    full, empty = ({"@": "tideline.t.Value"} | row for row in (IN_CONNECT, emptied(IN_CONNECT)))
    assert got[:3] == [[key, full], [key, empty], [key, None]]

    def shown(at):
        return f"String io.debezium.time.ZonedTimestamp {stamp(at)}"

    assert [value for _, value in got[3:6]] == [
        row | {"__change": f"String {change}", "__seq": f"Long {at}", "__stamp": shown(at), "__late": "Boolean false"}
        for at, change, row in [(1, "I", full), (2, "U", empty), (3, "D", empty)]
    ]
    assert [without(value, "source", "ts_ms") for _, value in got[6:]] == [
        {"@": "tideline.t.Envelope", "before": before, "after": after, "op": f"String {op}"}
        for op, before, after in [("c", None, full), ("u", full, empty), ("d", empty, None)]
    ]


def test_confluents_deserializer_reads_avro(group, registry):
    upserts, envelopes = Outlet(group, "upsert", "avro", "current"), Outlet(group, "debezium", "avro")
    fill(group, 2, [upserts, envelopes], *registry.flags)
    full = {name.replace(" ", "_u0020"): value for name, value in IN_PYTHON.items()}
    key = {"id": full["id"]}
    assert [(record.key, record.value) for record in upserts.decoded(registry)] == [
        (key, full),
        (key, emptied(full)),
        (key, None),
    ]

    closing = envelopes.decoded(registry)[1]
    version = full | {"__START_AT": stamp(1), "__END_AT": None}
    assert closing.key == key | {"__START_AT": stamp(1)}
    assert (closing.value["before"], closing.value["after"]) == (version, version | {"__END_AT": stamp(2)})

    (key_schema,), (value_schema,) = (registry.versions(f"{upserts.place}-{part}") for part in ("key", "value"))
    assert key_schema["fields"] == value_schema["fields"][:1] == [{"name": "id", "type": "long"}]
    assert all(field["type"][0] == "null" and field["default"] is None for field in value_schema["fields"][1:])
