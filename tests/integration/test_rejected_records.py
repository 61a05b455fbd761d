"""A record that is refused leaves nothing behind, even where its first rows were sound."""

from dataclasses import replace

from support.envelopes import canal
from support.jobs import flow
from support.records import encode
from support.values import loads

DEAD_LETTERS = "CREATE STREAMING TABLE t TBLPROPERTIES ('on_error' = 'dead-letter');\n"


def insert(rows, second, **types):
    record = canal("INSERT", rows, second)
    value = loads(record.value)
    return replace(record, value=encode(value | {"mysqlType": value["mysqlType"] | types}))


def half_sound(second, **types):
    """Its second row has no key."""
    return insert([{"id": 2, "n": 2, "ghost": "x"}, {"id": None, "n": 3, "ghost": "y"}], second, **types)


def define(job, statements):
    job.source(partitions=1)
    job.define(DEAD_LETTERS + statements)


def test_it_adds_no_column(job):
    define(job, flow())
    job.add([insert([{"id": 1, "n": 1}], 1), half_sound(2), insert([{"id": 3, "n": 3, "v": "a"}], 3)])
    job.run()
    assert job.dump() == [{"id": 1, "n": 1, "v": None}, {"id": 3, "n": 3, "v": "a"}]
    assert not any("ghost" in value for value in map(str, job.feed_values()))
    counts = job.status()["counts"]
    assert (counts["records"], counts["dead_letters"]) == (3, 1)


def test_its_column_can_come_later(files):
    define(files, flow())
    files.add([insert([{"id": 1}], 1), half_sound(2), insert([{"id": 3, "v": "a", "ghost": "z"}], 3)])
    files.run()
    assert files.dump() == [{"id": 1, "v": None, "ghost": None}, {"id": 3, "v": "a", "ghost": "z"}]


def test_it_does_not_settle_the_kind_of_the_sequence(files):
    define(files, flow("KEYS (id) SEQUENCE BY n"))
    bad = insert([{"id": 1, "n": "text"}, {"id": None, "n": "text"}], 1, n="varchar(9)")
    files.add([bad, insert([{"id": 3, "n": 3}], 2)])
    files.run()
    files.check([{"id": 3, "n": 3}])


def test_it_registers_no_schema_and_widens_no_type(group, registry):
    topic = f"{group.name}-avro"
    define(group, flow() + f"CREATE FEED f FROM t WITH (topic = '{topic}', encoding = 'avro');")
    group.add(
        [insert([{"id": 1, "n": 1}], 1), half_sound(2, n="bigint(20)", ghost="text"), insert([{"id": 3, "n": 3}], 3)]
    )
    group.run(*registry.flags)
    assert len(registry.versions(f"{topic}-value")) == 1
    assert len(group.kafka.read(topic)) == 2
