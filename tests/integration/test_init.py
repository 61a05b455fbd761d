"""`init`: whatever it prints must run, and give the table that the source describes."""

import os
from decimal import Decimal

import pytest

from support.records import Record, encode, plain, postgres
from support.values import assert_same_rows, dumps

FIRST, SECOND, OTHER = {"id": 1, "v": "secret-a"}, {"id": 1, "v": "secret-b"}, {"id": 2, "v": "secret-c"}
CHANGES = [("insert", FIRST), ("insert", OTHER), ("update", SECOND), ("delete", OTHER)]
SECONDS = 1772360000


def debezium(op, row, n):
    return postgres({"insert": "c"}.get(op, op[0]), row, n)


def flattened(op, row, n):
    marks = {"__op": {"insert": "c"}.get(op, op[0]), "__source_ts_ms": (SECONDS + n) * 1000}
    return plain(row | marks, ("id",))


def maxwell(op, row, n):
    key = {"database": "shop", "table": "orders", "pk.id": row["id"]}
    value = {"database": "shop", "table": "orders", "type": op, "ts": SECONDS + n, "data": row}
    return Record(encode(key), encode(value))


def canal(op, row, n):
    value = {"id": n, "database": "shop", "table": "orders", "pkNames": ["id"], "isDdl": False, "type": op.upper()}
    types = {"mysqlType": {"id": "int(11)", "v": "varchar(9)"}, "sqlType": {"id": 4, "v": 12}}
    data = [{name: str(cell) for name, cell in row.items()}]
    return plain(value | types | {"es": (SECONDS + n) * 1000, "ts": 0, "data": data, "old": None})


def goldengate(op, row, n):
    value = {"table": "SHOP.ORDERS", "op_type": op[0].upper(), "op_ts": f"2026-03-01 10:00:0{n}.000000"}
    return plain(value | {"pos": f"{n:020}", "primary_keys": ["id"], "before" if op == "delete" else "after": row})


def dms(op, row, n):
    metadata = {"timestamp": f"2026-03-01T10:00:0{n}.000000Z", "record-type": "data", "operation": op}
    return plain({"data": row, "metadata": metadata | {"schema-name": "shop", "table-name": "orders"}})


def delta(op, row, n):
    return plain(row | {"_change_type": {"update": "update_postimage"}.get(op, op), "_commit_version": n})


def iud(op, row, n):
    return plain(row | {"__change": op[0].upper(), "__seq": n, "__stamp": n, "__late": False}, ("id",))


def bare_key(op, row, n):
    return Record(str(row["id"]).encode(), encode(row | {"op": op}), timestamp_ms=(SECONDS + n) * 1000)


def init(job, location, *flags, status=0, **options):
    """Saves what `init` prints as the job's pipeline, and returns it with its comments unwrapped."""
    printed = job.tideline.run("init", location, *flags, status=status, **options).stdout
    assert "secret" not in printed
    job.pipeline.write_text(printed)
    return " ".join(word for word in printed.split() if word != "--")


def init_text(files, name, text, **options):
    (files.folder / name).write_text(text)
    return init(files, name, **options)


def lines(*rows):
    return "".join(dumps(row) + "\n" for row in rows)


def check_table(job, table, want, *flags):
    job.run(*flags)
    assert_same_rows(job.dump(table=table), want)


@pytest.mark.parametrize(
    ("spell", "option", "origin"),
    [
        (debezium, "debezium", "The fields of the Kafka key"),
        (flattened, "debezium", "The fields of the Kafka key"),
        (maxwell, "maxwell", "name their key"),
        (canal, "canal", "name their key"),
        (goldengate, "goldengate", "name their key"),
        (dms, "dms", "A guess"),
        (delta, "delta-cdf", "A guess"),
        (iud, "iud", "The fields of the Kafka key"),
        (bare_key, "plain", "equals the Kafka key"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_each_format_gives_a_pipeline_that_runs(files, spell, option, origin):
    files.source()
    files.add(spell(op, row, n + 1) for n, (op, row) in enumerate(CHANGES))
    text = init(files, "in/src/")
    assert f"format = '{option}'" in text
    assert origin in text
    assert "WARNING" not in text
    check_table(files, "src", [SECOND])


def test_a_topic_is_sampled_without_a_trace(group):
    group.source()
    group.add(postgres("c", {"id": n}, n + 1) for n in range(1100))
    before = {topic for topic in group.kafka.topics() if topic.startswith(group.name)}
    brokers = group.connection[:2]
    assert "a sample of 1000 records" in init(group, group.topic(), *brokers)
    group.tideline.run("init", group.topic("absent"), *brokers, status=1).assert_error("no topic")
    assert {topic for topic in group.kafka.topics() if topic.startswith(group.name)} == before
    assert not (group.folder / "tideline-state").exists()
    check_table(group, "src", [{"id": n} for n in range(1100)])


def test_avro_is_read_through_the_registry(files, registry):
    fields = [{"name": "id", "type": "long"}, {"name": "v", "type": "string"}]
    key, value = ({"type": "record", "name": f"R{count}", "fields": fields[:count]} for count in (1, 2))
    files.source()
    files.add(registry.record({"id": 1}, row, key, value) for row in (FIRST, SECOND))
    files.tideline.run("init", "in/src", status=1).assert_error("registry")
    assert "schema gives them" in init(files, "in/src", *registry.flags)
    check_table(files, "src", [SECOND], *registry.flags)


def test_plain_rows_get_their_sequence_and_deletes(files):
    rows = [
        {"op": "U", "orderId": 1, "v": "secret-b", "updated_at": "2026-03-02T00:00:00Z"},
        {"op": "I", "orderId": 1, "v": "secret-a", "updated_at": "2026-03-01T00:00:00Z"},
        {"op": "D", "orderId": 2, "v": None, "updated_at": "2026-03-02T00:00:00Z"},
        {"op": "I", "orderId": 2, "v": "secret-c", "updated_at": "2026-03-01T00:00:00Z"},
    ]
    text = init_text(files, "orders.jsonl", lines(*rows))
    assert "TRACK HISTORY ON * EXCEPT (updated_at)" in text
    check_table(files, "orders", [{name: cell for name, cell in rows[0].items() if name != "op"}])


def test_csv_gets_types_and_a_date_order(files):
    text = init_text(
        files,
        "Stock list.csv",
        "Part No;Zip;Ref;Price;In stock;Last modified\n"
        "1;10115;007;2.50;true;13/02/2026\n1;10115;007;3;false;01/03/2026\n2;20095;8;1.25;true;02/01/2026\n",
    )
    assert "date_order = 'dmy'" in text
    names = ["Part No", "Zip", "Ref", "Price", "In stock", "Last modified"]
    want = [(1, "10115", "007", 3, False, "2026-03-01"), (2, "20095", "8", Decimal("1.25"), True, "2026-01-02")]
    check_table(files, "Stock_list", [dict(zip(names, row, strict=True)) for row in want])


def test_what_needs_a_decision_is_warned_of(files):
    row = {"id": 1, "total": "AxY=", "state": "paid", "born_date": 20513, "created_at": 1772360567048491}
    row |= {"due": "01/02/2026", "sent": "1 March 2026", "rate": {"scale": 2, "value": "AxY="}}
    files.source()
    files.add([postgres("c", row, 1), postgres("u", row | {"state": "__debezium_unavailable_value"}, 2)])
    files.add([Record(None, b"{secret")])
    text = init(files, "in/src")
    for warning in [
        "total looks like a decimal in base64",
        "state comes as a placeholder",
        "born_date looks like days",
        "created_at looks like microseconds",
        "due has dates whose day and month",
        "sent has dates that are not in ISO 8601",
        "1 of them would stop the table",
    ]:
        assert f"WARNING: {warning}" in text
    assert text.count("WARNING") == 7
    assert "rate DECIMAL" in text


def test_no_key_is_invented(files):
    rows = [{"paid": 1, "customer_id": 7}, {"paid": 2, "customer_id": 8}]
    assert "no column looks like one" in init_text(files, "t.jsonl", lines(*rows), status=2)
    files.pipeline.write_text(files.pipeline.read_text().replace("-- KEYS (...)", "KEYS (paid)"))
    check_table(files, "t", rows)


def test_names_stay_text(files):
    key = "${NO_SUCH_VARIABLE}`; */ -- id"
    row = {key: 1, "a\nCREATE FEED x; \x1b[2J": "01/02/2026", "b' /* ${": "01/02/2026"}
    text = init_text(files, "it's ${A}\n.jsonl", lines(row))
    assert "\x1b" not in text
    check_table(files, "it_s___A__", [row])


def test_standard_input_is_read_only_as_far_as_the_sample(files):
    reader, writer = os.pipe()
    os.write(writer, lines(*({"id": n, "seq": n} for n in range(1001))).encode())
    text = init(files, "-", stdin=reader)
    os.close(reader)
    os.close(writer)
    assert "path = '-'" in text
    assert "SEQUENCE BY seq" in text


@pytest.mark.parametrize(
    ("arguments", "status", "word"),
    [(["shop.orders"], 1, "-b"), (["-"], 1, "no row"), (["--catalog", "c.json"], 2, "c.json")],
    ids=["missing", "empty", "catalog"],
)
def test_init_refuses(tideline, arguments, status, word):
    tideline.run("init", *arguments, status=status).assert_error(word)
