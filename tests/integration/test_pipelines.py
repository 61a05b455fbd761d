"""The pipeline file: what `plan` shows, what is refused, and what may change once there is state."""

import pytest

from support.jobs import PLAIN, flow
from support.records import postgres, stamp
from support.values import assert_same_rows

ROWS = [{"id": 1, "v": "a", "w": 1, "op": "U", "seq": 1}, {"id": 2, "v": "b", "w": 2, "op": "U", "seq": 2}]
TABLE = [{"id": 1, "v": "a", "w": 1}, {"id": 2, "v": "b", "w": 2}]


def test_plan_prints_the_flow_in_full_and_stores_nothing(files):
    files.define("CREATE FLOW f AS AUTO CDC INTO orders FROM STREAM(src) KEYS (order_no);")
    plan = files.local("plan", files.pipeline).stdout
    for fact in ("orders", "order_no", "_commit_timestamp", "SCD TYPE 1"):
        assert fact.lower() in plan.lower()
    assert not files.state.exists()


def test_a_misspelling_gets_its_place_and_the_nearest_word(files):
    files.pipeline.write_text("CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(src)\n  KEYS (id)\n    SEQENCE BY seq;\n")
    files.local("plan", files.pipeline, status=2).assert_error(r"\b3(:|,? column )5\b", r"SEQUENCE\b")


@pytest.mark.parametrize(
    ("statements", "word"),
    [
        ("CREATE STREAMING TABLE t (v DECIMEL(12,2));" + flow(PLAIN), "DECIMAL"),
        ("CREATE STREAMING TABLE t TBLPROPERTIES ('deletes' = 'soft');" + flow(PLAIN), "deletes"),
        ("CREATE STREAMING TABLE t TBLPROPERTIES ('on_eror' = 'stop');" + flow(PLAIN), "on_error"),
        (flow(PLAIN) + "CREATE FEED f FROM u;", "table"),
        (flow("KEYS (id) SEQUENCE BY seq COLUMNS (id, __START_AT)", 2), "__START_AT"),
        (flow("KEYS (${NO_SUCH_VARIABLE})"), "NO_SUCH_VARIABLE"),
        ("-- nothing", "flow"),
    ],
    ids=["types", "deletes", "unknown-property", "feed", "our-column", "variable", "no-flow"],
)
def test_a_pipeline_is_refused(files, statements, word):
    files.define(statements)
    files.run(status=2).assert_error(word)


@pytest.mark.parametrize(("option", "value"), [("load", "image")])
def test_a_source_option_that_is_not_supported_is_refused(files, option, value):
    files.source(**{option: value})
    files.define(flow(PLAIN))
    files.run(status=2).assert_error(f"{option}|{value}")


def declared(columns, new_columns):
    return f"CREATE STREAMING TABLE t ({columns}) TBLPROPERTIES ('new_columns' = '{new_columns}');" + flow(PLAIN)


def test_a_table_that_stopped_at_a_new_column_can_declare_it(job):
    job.define(declared("id INT", "stop"))
    job.add_rows([{"id": 1, "op": "I", "seq": 1}, {"id": 1, "op": "U", "seq": 2, "day": 1}])
    job.run(status=1).assert_error("day")
    job.define(declared("id INT, day DATE, seq STRING", "stop"))
    job.run(status=2).assert_error("definition_changed", "seq")
    job.define(declared("id INT, day DATE", "add"))
    job.run()
    job.check([{"id": 1, "day": "1970-01-02"}])

    job.define(declared("id INT, day DATE, v INT", "stop"))
    job.run(status=2).assert_error("definition_changed", "from its start")
    job.define(declared("id INT, day STRING", "add"))
    job.run(status=2).assert_error("stored: COLUMN `day` DATE")


def test_a_databricks_pipeline_runs_as_written(files):
    files.source()
    files.define("""
        -- Lower case, backticks, double quotes, a variable and properties meant for Delta.
        CREATE OR REFRESH STREAMING TABLE t COMMENT "Orders" TBLPROPERTIES ("delta.enableChangeDataFeed" = "true");
        apply changes into t from stream(`src`) stored as scd type ${TYPE:-1}
        columns * except (OP, `seq`) sequence by SEQ apply as delete when op = "D" keys (${KEY});
    """)
    files.add_rows(ROWS)
    files.run(env={"KEY": "id"}).assert_says(r"delta\.enableChangeDataFeed")
    files.check(TABLE)


def test_metadata_can_be_stored_and_tested(files):
    files.define(flow("APPLY AS DELETE WHEN _source.txId = 9 COLUMNS (id, _commit_timestamp)"))
    files.add([postgres("c", {"id": 2}, 1), postgres("u", {"id": 1}, 2), postgres("u", {"id": 2}, 3, txId=9)])
    files.run()
    files.check([{"id": 1, "_commit_timestamp": stamp(2)}])


def test_an_undeclared_source_is_the_topic_of_that_name(group):
    group.source()
    group.add([postgres("c", {"id": 1, "v": "a"}, 1)])
    group.pipeline.write_text(f"CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(`{group.topic()}`);")
    group.run()
    group.check([{"id": 1, "v": "a"}])


@pytest.mark.parametrize(
    "changed",
    [
        flow(PLAIN, 2),
        flow(PLAIN.replace("KEYS (id)", "KEYS (v)")),
        flow(PLAIN.replace("BY seq", "BY w")),
        flow(PLAIN.replace("'D'", "'X'")),
        flow(PLAIN.replace("(op, seq)", "(op, seq, v)")),
    ],
    ids=["type", "keys", "sequence", "delete-condition", "columns"],
)
def test_a_change_of_meaning_is_refused(files, changed):
    files.define(flow(PLAIN))
    files.add_rows(ROWS)
    files.run()
    files.define(changed)
    files.add_rows([ROWS[0] | {"v": "z", "seq": 9}])
    files.run(status=2).assert_error('"t"', "replay")
    files.check(TABLE)


def test_a_change_of_wording_is_accepted(files):
    files.define(flow(PLAIN))
    files.add_rows(ROWS[:1])
    files.run()
    files.define("""/* The same flow. */ create flow renamed as auto cdc into t from stream(src)
        sequence by SEQ columns * except (op, seq) keys (ID) apply as delete when op = "D";""")
    files.add_rows(ROWS[1:])
    files.run()
    files.check(TABLE)


def test_the_definition_outlives_the_disk(group):
    group.define(flow(PLAIN))
    group.add_rows(ROWS)
    group.run()
    group.lose_state()
    group.define(flow(PLAIN, 2))
    group.run(status=2).assert_error('"t"', "replay")
    assert_same_rows(group.feed().rows, TABLE)


def test_a_table_that_left_the_pipeline_stays_readable(files):
    files.define(flow(PLAIN))
    files.add_rows(ROWS)
    files.run()
    files.define(flow(PLAIN, table="other"))
    files.run()
    files.check(TABLE)
    files.check(TABLE, table="other")
