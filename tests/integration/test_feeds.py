"""Every feed rebuilds its table, whatever its shape and encoding; and what becomes of feeds that change or fail."""

import itertools
import random

from support.jobs import PLAIN, FileJob, flow
from support.records import TOAST, Record, encode, key_change, postgres, stamp
from support.registry import refusal
from support.shapes import Outlet
from support.values import assert_same_rows, loads, without

SHAPES = ("iud", "debezium", "upsert")
SMALL_STEPS = ("--batch-records", 25, "--checkpoint-interval", 1)
DECLARED = "CREATE STREAMING TABLE t (id BIGINT, v STRING);\n"


def sql(outlets):
    return "".join(outlet.sql for outlet in outlets)


def disorderly_changes(count, first_lsn, seed):
    """Few keys and few values, a fifth of the changes late, and a truncate in the middle."""
    generator = random.Random(seed)
    records = []
    for lsn in range(first_lsn, first_lsn + count):
        key, late = {"id": generator.randrange(12)}, generator.random() < 0.2
        row = key | {"v": generator.choice("ab"), "note": generator.choice(["x", "x", None])}
        record = postgres("d", key, lsn) if generator.random() < 0.2 else postgres("u", row, lsn)
        if lsn == first_lsn + count // 2:
            record, late = postgres("t", None, lsn), False
        records.append((lsn + late * generator.randrange(40), record))
    return [record for _, record in sorted(records, key=lambda pair: pair[0])]


def both_tables():
    columns = "(id BIGINT, v STRING, note STRING)"
    return (
        f"CREATE STREAMING TABLE t {columns}; CREATE STREAMING TABLE h {columns};\n"
        + flow("KEYS (id)", 1)
        + flow("KEYS (id) TRACK HISTORY ON (v)", 2, table="h")
    )


def test_every_feed_rebuilds_its_table_through_late_changes_and_kills(job, registry):
    views = [("t", "all"), ("h", "all"), ("h", "current")]
    if isinstance(job, FileJob):
        styles = itertools.product(SHAPES, ("json", "connect-json"), views)
    else:
        # Each pair of shape, encoding and view occurs once.
        encodings = ("json", "connect-json", "avro")
        styles = [(SHAPES[a], encodings[b], views[(a + b) % 3]) for a in range(3) for b in range(3)]
    outlets = [Outlet(job, shape, encoding, rows, table) for shape, encoding, (table, rows) in styles]
    job.define(both_tables() + sql(outlets))
    job.add(disorderly_changes(200, 100, seed=1))
    job.crash("prepared:3", *SMALL_STEPS, *registry.flags)
    job.crash("committed:2", *SMALL_STEPS, *registry.flags)
    assert "warning" not in job.run(*registry.flags).stderr

    tables = {table: job.dump(table=table) for table in "th"}
    assert len(tables["h"]) > 3 * len(tables["t"]) > 0
    for outlet in outlets:
        assert_same_rows(outlet.copy(registry).rows, tables["t" if outlet.rows == "current" else outlet.table])
        if not isinstance(job, FileJob):
            policy = job.kafka.config(outlet.place)["cleanup.policy"]
            assert policy == ("compact" if outlet.shape == "upsert" else "delete")


def test_current_rows_go_through_the_same_steps_as_a_type_1_table(files):
    latest, current = Outlet(files), Outlet(files, rows="current", table="h")
    files.define(both_tables() + sql([latest, current]))
    files.add(disorderly_changes(600, 100, seed=2))
    files.run()
    assert current.copy().steps == latest.copy().steps


def test_a_missed_truncate_and_the_change_after_it_are_two_steps(group):
    current = Outlet(group, rows="current")
    group.source(partitions=1)
    group.define(flow("KEYS (id)", 2) + current.sql)
    row = {"id": 1, "v": "a"}
    group.add([postgres("c", row, 10), postgres("t", None, 20), postgres("c", row, 30)])
    group.run()
    got = [(record.value["__change"], record.value["__stamp"]) for record in current.decoded()]
    assert got == [("I", stamp(10)), ("D", stamp(20)), ("I", stamp(30))]


def test_a_feed_with_a_schema_goes_on_with_deletes_alone_after_a_restart(files, scd_type):
    outlet = Outlet(files, "upsert", "connect-json", "current")
    files.define(DECLARED + flow("KEYS (id)", scd_type) + outlet.sql)
    files.add(postgres("c", {"id": key, "v": "a"}, 10) for key in range(3))
    files.run()
    files.add([postgres("d", {"id": 0}, 20), postgres("t", None, 30)])
    files.crash("sweeping:1")
    assert len(outlet.copy().rows) == 2
    files.run()
    assert outlet.copy().rows == []


def inline(row, **types):
    fields = [{"field": name, "optional": True} | kind for name, kind in types.items()]
    return Record(None, encode({"schema": {"type": "struct", "fields": fields}, "payload": row}))


def decimal(scale):
    return {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": str(scale)}}


def test_schemas_follow_the_source_record_by_record_at_any_batch_size(files):
    outlet = Outlet(files, "iud", "connect-json")
    files.define(flow("KEYS (id) SEQUENCE BY seq COLUMNS * EXCEPT (seq)", 2) + outlet.sql)
    known = {"id": {"type": "int64"}, "seq": {"type": "int64"}}
    files.add(
        [
            inline({"id": 1, "seq": 1, "price": "AxY="}, **known, price=decimal(2)),
            inline({"id": 2, "seq": 2, "price": "AxY=", "n": 5}, **known, price=decimal(3), n={"type": "int32"}),
            inline({"id": 2, "seq": 3, "price": "Bw==", "n": "x"}, **known, price=decimal(0), n={"type": "string"}),
        ]
    )
    whole = files.run("--dry-run")
    assert "warning" not in whole.stderr
    files.crash("committed:2", "--batch-records", 1)
    files.run("--batch-records", 1)
    assert [loads(record.value) for record in outlet.records()] == whole.objects

    scales = [value["schema"]["fields"][1]["parameters"]["scale"] for value in whole.objects]
    cells = [(value["payload"]["price"], value["payload"].get("n", "absent")) for value in whole.objects]
    assert scales == ["2", "3", "3", "3"]
    assert cells == [("AxY=", "absent"), ("AxY=", 5), ("AxY=", "5"), ("G1g=", "x")]


def test_a_column_of_unknown_type_stops_the_table_until_it_is_declared(job):
    outlet = Outlet(job, "upsert", "connect-json")

    def declare(columns):
        properties = "TBLPROPERTIES ('on_error' = 'dead-letter')"
        job.define(f"CREATE STREAMING TABLE t {columns} {properties};\n" + flow(PLAIN) + outlet.sql)

    rows = [{"id": 1, "v": "a"}, {"id": 2, "v": "b", "w": None}, {"id": 3, "v": "c", "w": 5}]
    job.source(partitions=1)
    declare("")
    job.add_rows(row | {"seq": 1} for row in rows)
    job.run(status=1).assert_error('type of columns "id", "v"', "Declare them")
    declare("(id BIGINT, v STRING)")
    job.run(status=1).assert_error('type of column "w"')
    assert_same_rows(outlet.copy().rows, rows[:2])
    declare("(id BIGINT, v STRING, w INT)")
    job.run()
    assert_same_rows(outlet.copy().rows, rows)


def test_a_key_cannot_be_declared_after_its_first_rows(files):
    rest = flow("KEYS (id) SEQUENCE BY seq") + Outlet(files, "iud", "connect-json").sql
    files.define(rest)
    files.add([inline({"id": 1, "seq": 1}, id={"type": "int64"}, seq={"type": "int64"})])
    files.run()
    files.define("CREATE STREAMING TABLE t (id STRING);\n" + rest)
    files.run(status=2).assert_error("another definition")


def test_columns_that_tideline_makes_have_types(files):
    outlet = Outlet(files, "upsert", "connect-json")
    table = "CREATE STREAMING TABLE t (id INT) TBLPROPERTIES ('deletes' = 'mark', 'surrogate_key' = 'sk');\n"
    files.define(table + flow(PLAIN) + outlet.sql)
    files.add_rows([{"id": 7, "seq": 1}, {"id": 7, "seq": 2, "op": "D"}])
    files.run()
    assert outlet.copy().rows == [{"id": 7, "sk": 1, "__IS_DELETED": True}]


def test_a_feed_that_starts_late_says_so_and_a_changed_one_is_refused(job):
    first, late = Outlet(job), Outlet(job, "upsert", label="late")
    restyled = first.sql.replace("'iud'", "'debezium'")
    job.define(flow(PLAIN) + first.sql)
    job.add_rows([{"id": 1, "v": "a", "seq": 1}])
    job.run()

    job.define(flow(PLAIN) + restyled)
    job.run(status=2).assert_error("stored: shape = 'iud'", "now: +shape = 'debezium'")
    job.command("plan", job.pipeline, status=2).assert_error("feed_changed")

    job.define(flow(PLAIN) + late.sql + first.sql.replace(f"FEED {first.name}", "FEED renamed"))
    job.add_rows([{"id": 2, "v": "b", "seq": 2}])
    result = job.run()
    result.assert_says(f'warning: feed "{late.name}" .* lacks the changes')
    assert "renamed" not in result.stderr
    assert late.copy().rows == [{"id": 2, "v": "b"}]
    assert_same_rows(first.copy().rows, job.dump())


def test_a_removed_feed_is_remembered(files):
    first, second = Outlet(files), Outlet(files, "upsert")
    for number, outlets in enumerate([[first, second], [second]]):
        files.define(flow(PLAIN) + sql(outlets))
        files.add_rows([{"id": number, "seq": 1}])
        assert "lacks" not in files.run().stderr
    files.define(flow(PLAIN) + first.sql.replace("'json'", "'connect-json'"))
    files.run(status=2).assert_error("feed_changed")
    files.define(flow(PLAIN) + sql([first, second]))
    for _ in range(2):
        files.run().assert_says(f'feed "{first.name}" .* lacks the changes')


def test_a_feed_without_a_place_takes_the_default_one(files):
    files.define(flow(PLAIN))
    files.add_rows([{"id": 1, "seq": 1}])
    files.run()
    files.define(flow(PLAIN) + "CREATE FEED a FROM t WITH (shape = 'upsert');")
    files.run(status=2).assert_error("feed_changed")
    same_place = f"CREATE FEED b FROM t WITH (path = '{files.state.name}/feed/t');"
    files.define(flow(PLAIN) + same_place + "CREATE FEED a FROM t WITH (shape = 'iud');")
    files.run(status=2).assert_error('feed "a" .* and so does feed "b"')
    files.define(flow(PLAIN) + same_place)
    files.add_rows([{"id": 2, "seq": 1}])
    assert "warning" not in files.run().stderr
    files.check([{"id": 1}, {"id": 2}])


def test_a_dry_run_names_each_feed_and_registers_nothing(job, registry):
    outlets = [Outlet(job), Outlet(job, "upsert", "json" if isinstance(job, FileJob) else "avro")]
    job.define(DECLARED + flow(PLAIN) + sql(outlets))
    job.add_rows([{"id": 1, "v": "a", "seq": 1}, {"id": 1, "op": "D", "seq": 2}])
    lines = job.run("--dry-run", *registry.flags).objects
    assert [(line["feed"], line["key"]) for line in lines] == [(outlet.name, {"id": 1}) for outlet in outlets] * 2
    assert [line["value"] for line in lines[1::2]] == [{"id": 1, "v": "a"}, None]
    assert registry.requests == [] and not any(outlet.records() for outlet in outlets)


def test_a_debezium_feed_can_be_read_as_a_source(files):
    outlet = Outlet(files, "debezium")
    files.define(flow("KEYS (id)") + outlet.sql)
    files.add(disorderly_changes(100, 100, seed=3))
    files.run()
    files.source("again", path=outlet.place)
    files.define(flow("KEYS (id)", table="again", source="again"))
    files.run()
    assert_same_rows(files.dump(table="again"), files.dump())


def test_an_existing_topic_keeps_its_partitions_and_is_checked(group):
    upserts = Outlet(group, "upsert")
    group.kafka.create(upserts.place, 5)
    group.define(flow(PLAIN) + upserts.sql)
    group.add_rows({"id": key, "seq": 1} for key in range(30))
    group.run().assert_says("cleanup.policy=compact")
    homes = {record.key: record.partition for record in upserts.records()}
    assert len(upserts.copy().rows) == 30 and len(set(homes.values())) == 5

    group.kafka.grow(upserts.place, 7)
    group.add_rows({"id": key, "op": "D", "seq": 2} for key in range(30))
    group.run()
    assert {record.key: record.partition for record in upserts.records() if record.value is None} == homes


def test_an_outage_of_the_registry_waits_and_a_refusal_stops_one_table(group, registry):
    outlet = Outlet(group, "debezium", "avro")
    group.define(DECLARED + flow("KEYS (id)") + flow("KEYS (id)", table="other") + outlet.sql)
    rows = [{"id": key, "v": "a"} for key in range(20)]
    group.add(postgres("c", row, 10) for row in rows)
    group.run(status=2).assert_error("no schema registry")

    with registry.trouble(refusal(40901, "Schema being registered is incompatible")):
        group.run(*registry.flags, status=1).assert_error('table "t" stopped')
    group.check(rows, table="other")

    def run_through_outage():
        asked = len(registry.requests)
        with registry.trouble(refusal(50001)):
            process = group.start("--once", *registry.flags)
            group.wait_until(lambda: len(registry.requests) > asked + 1, "a second try")
        process.wait()

    run_through_outage()
    assert_same_rows(outlet.copy(registry).rows, rows)

    # After the kill, only the sweep is left to need the schemas.
    group.add([postgres("t", None, 20)])
    group.crash("sweeping:1", *registry.flags)
    run_through_outage()
    assert outlet.copy(registry).rows == []


def test_a_key_change_brings_its_values_from_another_shard(group, registry):
    outlet = Outlet(group, "upsert", "avro")
    group.define(DECLARED + flow("KEYS (id)") + outlet.sql)
    group.add(postgres("c", {"id": key, "v": f"large {key}"}, 10) for key in range(6))
    for key in range(6):
        group.add(key_change(key, {"id": key + 100, "v": TOAST}, 20 + key))
    group.run(*registry.flags)
    assert_same_rows(outlet.copy(registry).rows, [{"id": key + 100, "v": f"large {key}"} for key in range(6)])


def test_a_value_that_avro_cannot_hold_is_never_written_as_another(group, registry):
    table = (
        "CREATE STREAMING TABLE t (id INT, price DECIMAL(5,2)) TBLPROPERTIES ('on_error' = 'dead-letter');\n"
        + flow(PLAIN)
    )
    outlet = Outlet(group, "iud", "avro")
    group.define(table)
    group.add_rows([{"id": 1, "price": "NaN", "seq": 1}])
    group.run()

    group.define(table + outlet.sql)
    group.add_rows([{"id": 1, "op": "D", "seq": 2}, {"id": 2, "price": "NaN", "seq": 2}])
    group.run(*registry.flags).assert_says('column "price" has a value', "tideline.unfit")
    (record,) = outlet.decoded(registry)
    assert without(record.value, "__seq", "__late") == {"id": 1, "price": None, "__change": "D", "__stamp": 2}
    assert record.headers == {"tideline.unfit": b'{"price":"NaN"}'}
    assert group.status()["counts"]["dead_letters"] == 1


def test_a_member_with_the_old_feeds_gives_way_and_no_pattern_reads_a_feed(group):
    first, added = Outlet(group), Outlet(group, "upsert")
    everything = f"CREATE SOURCE everything WITH (topic_pattern = '{group.name}-out_(.*)');\n"
    everything += "CREATE FLOW others AS AUTO CDC INTO * FROM STREAM(everything);\n"
    group.define(flow(PLAIN) + everything + first.sql)
    group.add_rows([{"id": 1, "seq": 1}])
    old = group.start()
    group.wait_until(first.records, "the first feed")

    group.define(flow(PLAIN) + everything + first.sql + added.sql)
    new = group.start(member="b")
    old.wait(2).assert_error("another member")
    group.add_rows([{"id": 2, "seq": 1}])
    group.wait_until(added.records, "the added feed")
    new.stop()
    assert len(first.copy().rows) == 2 and list(group.statuses()) == ["t"]
