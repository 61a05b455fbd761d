"""The whole chain, live: PostgreSQL, Debezium in Kafka Connect, Kafka, Tideline, and a reader of the feed."""

import json
import random

import pytest

from support import ROOT, debezium, manual, model
from support.network import HOST, free_ports
from support.values import assert_same_rows, canonical_rows

COMPOSE = ROOT / "deploy/compose"

CONNECTOR = {
    "plugin.name": "pgoutput",
    "skipped.operations": "none",
    "poll.interval.ms": 50,
    "topic.creation.default.partitions": 3,
    "topic.creation.default.replication.factor": 1,
    "key.converter": debezium.JSON_CONVERTER,
    "value.converter": debezium.JSON_CONVERTER,
    "key.converter.schemas.enable": "false",
    "value.converter.schemas.enable": "false",
}

# The documents are stored out of line, so an update that leaves one alone sends a placeholder.
SETUP = """
    CREATE TABLE orders (id bigint PRIMARY KEY, customer text, quantity integer NOT NULL, doc text);
    ALTER TABLE orders ALTER doc SET STORAGE EXTERNAL;
    INSERT INTO orders SELECT n, 'Zoë 🌊 "' || n || '"', 0, repeat(md5(n::text), 100) FROM generate_series(1, 30) n;
    INSERT INTO orders VALUES (9007199254740993, NULL, 0, NULL);
"""


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with debezium.postgres(tmp_path_factory.mktemp("postgres") / "postgres.log") as server:
        yield server


@pytest.fixture(scope="module")
def connect(tmp_path_factory, kafka):
    with debezium.connect(tmp_path_factory.mktemp("connect"), kafka.brokers) as worker:
        yield worker


def random_statements(generator, count):
    statements = []
    for _ in range(count):
        key, other = generator.randrange(1, 60), generator.randrange(1, 60)
        insert = (
            f"INSERT INTO orders VALUES ({key}, 'new', {other}, repeat(md5('{other}'), 100)) ON CONFLICT DO NOTHING;"
        )
        delete = f"DELETE FROM orders WHERE id = {key};"
        choices = [
            insert,
            insert,
            delete,
            f"BEGIN; {delete} {insert} COMMIT;",
            f"BEGIN; {delete} ROLLBACK;",
            f"UPDATE orders SET quantity = quantity + 1 WHERE id BETWEEN {key} AND {key + 4};",
            f"UPDATE orders SET customer = NULL WHERE id = {key};",
            f"UPDATE orders SET id = {other} WHERE id = {key} AND NOT EXISTS (SELECT FROM orders WHERE id = {other});",
        ]
        statements.append(generator.choice(choices))
    return "\n".join(statements)


def await_table(job, database):
    truth = database.rows("orders")
    wanted = canonical_rows(truth)
    job.wait_until(lambda: canonical_rows(model.current(job.feed(2).rows)) == wanted, "the database's table", pause=0.5)
    return truth


def test_the_table_follows_the_database_through_a_crash_and_a_truncate(group, postgres, connect):
    generator = random.Random(3)
    topic = f"{group.name}-in.public.orders"
    group.pipeline.write_text(f"CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(`{topic}`) STORED AS SCD TYPE 2;")
    database = postgres.create("chain")
    database.execute(SETUP)
    with connect.capture(database, CONNECTOR | {"topic.prefix": f"{group.name}-in"}):
        group.wait_until(lambda: group.kafka.partitions(topic), "Debezium's topic")
        process = group.start()
        snapshot = await_table(group, database)
        database.execute(random_statements(generator, 150))
        await_table(group, database)

        database.execute(random_statements(generator, 150))
        process.kill()
        group.lose_state()
        process = group.start()
        await_table(group, database)

        database.execute("TRUNCATE orders;\n" + random_statements(generator, 50))
        truth = await_table(group, database)
        process.stop()
    group.run()

    versions = group.dump()
    assert_same_rows(model.current(versions), truth)
    assert_same_rows(group.feed(2).rows, versions)
    first_moment = min(version["__START_AT"] for version in versions)
    as_of = group.dump("--as-of", first_moment)
    assert_same_rows(model.current(row | {"__END_AT": None} for row in as_of), snapshot)


def test_the_tutorial(tideline, kafka, postgres, connect):
    """Our servers stand in for the Compose file's containers, with its seed and its connector."""
    database = postgres.create("shop")
    database.execute((COMPOSE / "seed.sql").read_text())
    servers = {
        "localhost:9092": kafka.brokers,
        "localhost:5432": f"{HOST}:{database.port}",
        "localhost:8080": f"{HOST}:{free_ports(1)}",
    }
    with connect.capture(database, json.loads((COMPOSE / "connector.json").read_text())):
        manual.Reader(tideline, servers).follow("docs/tutorial.md")
