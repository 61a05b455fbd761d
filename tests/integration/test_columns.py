"""The source's columns change: clauses that name a missing one, and declared renames."""

import re
from dataclasses import replace

import pytest

from support.envelopes import canal, dms, flattened, goldengate, maxwell
from support.feed import FIELDS
from support.jobs import flow
from support.product import KILLED
from support.records import TOAST, encode, postgres, stamp
from support.values import assert_same_rows, dumps, without

PHONE_TO_MOBILE = "ALTER TABLE t RENAME COLUMN phone TO mobile;"
HIDE_EMAIL = "KEYS (id) COLUMNS * EXCEPT (email)"


def offered(result, words):
    """The statement that an error's hint prints."""
    return re.search(rf"ALTER TABLE \w+ {words}.*;", result.stderr)[0]


def replay_stored(job):
    job.run(status=(1, 2)).assert_error("rename_pending", "replay PIPELINE --table t --from stored --execute")
    job.command("replay", job.pipeline, "--table", "t", "--from", "stored", "--execute")


def version(start, end, **row):
    return row | {"__START_AT": stamp(start), "__END_AT": stamp(end)}


def with_schema(record, row, names):
    fields = [{"field": name, "type": "int64" if name in ("id", "n") else "string", "optional": True} for name in names]
    return replace(record, value=encode({"schema": {"type": "struct", "fields": fields}, "payload": row}))


@pytest.mark.parametrize(
    "clause",
    [
        "KEYS (gone) SEQUENCE BY n",
        "KEYS (id) SEQUENCE BY gone",
        "KEYS (id) SEQUENCE BY STRUCT(n, gone)",
        "KEYS (id) SEQUENCE BY n APPLY AS TRUNCATE WHEN gone.x = 1",
        "KEYS (id) SEQUENCE BY n COLUMNS (id, gone)",
        "KEYS (id) SEQUENCE BY n COLUMNS TO UPDATE gone",
        "KEYS (id) SEQUENCE BY n IGNORE NULL UPDATES ON (gone)",
        "KEYS (id) SEQUENCE BY n TRACK HISTORY ON * EXCEPT (gone)",
    ],
)
def test_every_clause_needs_its_column_even_with_dead_letters(files, clause):
    files.define("CREATE STREAMING TABLE t TBLPROPERTIES ('on_error' = 'dead-letter');" + flow(clause, 2))
    (files.folder / "in/src/a.csv").write_text("id,n,v\n1,1,a\n")
    files.run(status=1).assert_error("column_missing", '"gone"', "The record has id, n, v")
    assert files.feed_values() == []


WHOLE_ROWS = {
    "debezium": lambda row, n: postgres("c", row, n),
    "flattened": lambda row, n: flattened("c", row, n),
    "maxwell": lambda row, n: maxwell("insert", row, n),
    "maxwell update": lambda row, n: maxwell("update", row, n, old={list(row)[1]: "x"}),
    "canal update": lambda row, n: canal("UPDATE", [row], n, [{list(row)[1]: "x"}]),
    "goldengate": lambda row, n: goldengate("I", n, after=row),
}


@pytest.mark.parametrize("make", WHOLE_ROWS.values(), ids=WHOLE_ROWS)
def test_an_excepted_column_is_not_published_under_a_new_name(files, make):
    files.define(flow(HIDE_EMAIL))
    files.add([make({"id": 1, "email": "secret"}, 1), make({"id": 2, "emails": "secret"}, 2)])
    stopped = files.run(status=1)
    files.define(flow(HIDE_EMAIL) + offered(stopped, "RENAME"))
    files.run()
    assert [list(row) for row in files.dump()] == [["id"], ["id"]]
    assert "secret" not in dumps(files.feed_values())


def test_rows_that_may_leave_columns_out_do_not_stop(files):
    files.define(flow(HIDE_EMAIL))
    files.add([dms("insert", {"id": 1, "email": "secret"}, 1, 1), dms("insert", {"id": 2}, 2, 2)])
    files.run()
    files.check([{"id": 1}, {"id": 2}])


def test_a_schema_has_the_columns_that_its_row_leaves_out(files):
    files.define(flow(HIDE_EMAIL + " SEQUENCE BY n"))
    record = postgres("c", {"id": 1}, 1)
    files.add([with_schema(record, {"id": 1, "n": 1}, ["id", "n", "email"])])
    files.run()
    files.add([with_schema(record, {"id": 1, "n": 2}, ["id", "n"])])
    files.run(status=1).assert_error("column_missing")


def test_a_dropped_column_can_be_declared_optional(job):
    job.define(flow(HIDE_EMAIL))
    job.add([postgres("c", {"id": 1, "email": "secret", "v": "a"}, 1), postgres("u", {"id": 1, "v": "b"}, 2)])
    stopped = job.run(status=1)
    job.define(flow(HIDE_EMAIL) + offered(stopped, "ALTER"))
    job.run()
    job.check([{"id": 1, "v": "b"}])


def test_under_a_pattern_only_a_table_that_had_an_excepted_column_needs_it(group):
    for name in ("t", "other"):
        group.source(name)
    pipeline = (
        f"CREATE SOURCE every WITH (topic_pattern = '{group.name}-in[.](.*)');"
        "CREATE FLOW f AS AUTO CDC INTO * FROM STREAM(every) COLUMNS * EXCEPT (email);"
    )
    group.pipeline.write_text(pipeline)
    group.add([postgres("c", {"id": 1, "v": "a"}, 1)], "other")
    group.add([postgres("c", {"id": 1}, 1), postgres("u", {"id": 1, "email": "secret"}, 2)], "t")
    group.run()
    group.add([postgres("c", {"id": key, "emails": "secret"}, 3 + key) for key in range(2, 8)], "t")
    group.lose_state()
    stopped = group.run(status=1)
    assert group.status("other")["state"] == "ok"
    group.pipeline.write_text(pipeline + offered(stopped, "RENAME"))
    group.run()
    group.check({"id": key} for key in range(1, 8))


def test_a_new_table_finds_an_excepted_column_in_any_partition_of_its_backlog(group):
    group.source("t")
    pipeline = (
        f"CREATE SOURCE every WITH (topic_pattern = '{group.name}-in[.](.*)');"
        "CREATE FLOW f AS AUTO CDC INTO * FROM STREAM(every) COLUMNS * EXCEPT (email);"
    )
    group.pipeline.write_text(pipeline)
    # Only the middle partition has the old name, and each of the others fills a poll.
    keys = range(2, 2600)
    renamed = [postgres("c", {"id": key, "emails": "secret"}, key).to(key % 2 * 2) for key in keys]
    group.add([postgres("c", {"id": 1, "email": "secret"}, 1).to(1), *renamed], "t")
    stopped = group.run(status=1)
    assert "secret" not in dumps(group.feed_values())
    group.pipeline.write_text(pipeline + offered(stopped, "RENAME"))
    group.run()
    assert_same_rows(group.dump(), [{"id": key} for key in (1, *keys)])


BEFORE = [postgres("c", {"id": key, "phone": f"p{key}", "v": "a"}, key) for key in (1, 2, 3)]
AFTER = [
    postgres("u", {"id": 1, "mobile": "p1", "v": "a"}, 11),
    postgres("u", {"id": 2, "mobile": None, "v": "b"}, 12),
    postgres("c", {"id": 4, "mobile": "p4", "v": "a"}, 14),
]
HISTORY = [
    version(1, None, id=1, mobile="p1", v="a"),
    version(2, 12, id=2, mobile="p2", v="a"),
    version(12, None, id=2, mobile=None, v="b"),
    version(3, None, id=3, mobile="p3", v="a"),
    version(14, None, id=4, mobile="p4", v="a"),
]


@pytest.mark.parametrize("scd_type", [1, 2])
@pytest.mark.parametrize("arrived", [False, True])
def test_a_rename_gives_one_column_with_its_history(job, arrived, scd_type):
    job.define(flow("", scd_type))
    job.add(BEFORE + AFTER if arrived else BEFORE)
    job.run()
    job.define(flow("", scd_type) + PHONE_TO_MOBILE)
    replay_stored(job)
    job.add(BEFORE if arrived else AFTER)
    job.run()
    current = [without(row, "__START_AT", "__END_AT") for row in HISTORY if row["__END_AT"] is None]
    job.check(HISTORY if scd_type == 2 else current, scd_type)
    assert not any("phone" in row for row in job.dump())
    job.command("verify", job.pipeline)


@pytest.mark.parametrize("scd_type", [1, 2])
def test_joined_columns_keep_what_updates_left_unchanged(files, scd_type):
    files.define(flow("KEYS (id)", scd_type))
    files.add([goldengate("I", key, after={"id": key, "phone": "old", "v": "a"}) for key in (1, 2, 3)])
    changes = [{"id": 1, "mobile": "new"}, {"id": 2, "mobile": None}, {"id": 3, "v": "b"}, {"id": 1, "v": "b"}]
    files.add([goldengate("U", 10 + n, after=change) for n, change in enumerate(changes)])
    files.run()
    files.define(flow("KEYS (id)", scd_type) + PHONE_TO_MOBILE)
    replay_stored(files)
    current = [without(row, "__START_AT", "__END_AT") for row in files.dump() if not row.get("__END_AT")]
    want = [{"id": 1, "mobile": "new", "v": "b"}, {"id": 2, "v": "a"}, {"id": 3, "mobile": "old", "v": "b"}]
    assert_same_rows(current, want)


def test_a_placeholder_under_the_new_name_takes_the_old_names_value(files):
    files.define(flow("", 2))
    files.add([BEFORE[0], postgres("u", {"id": 1, "mobile": TOAST, "v": "b"}, 5)])
    files.run()
    files.define(flow("", 2) + PHONE_TO_MOBILE)
    replay_stored(files)
    files.check([version(1, 5, id=1, mobile="p1", v="a"), version(5, None, id=1, mobile="p1", v="b")], 2)


def test_clauses_can_use_any_name_of_a_column(files):
    def pipeline(name):
        clauses = f"WHERE {name} != 'phone' COLUMNS (id, {name}, v) TRACK HISTORY ON ({name}, v)"
        return f"CREATE STREAMING TABLE t ({name} STRING, v STRING);" + flow(clauses, 2)

    renames = PHONE_TO_MOBILE + "ALTER TABLE t RENAME COLUMN mobile TO z;"
    files.define(pipeline("phone"))
    files.add(BEFORE[:1])
    files.run()
    files.define(pipeline("mobile") + renames)
    replay_stored(files)
    files.add(AFTER[:1])
    files.run()
    files.define(pipeline("z"))
    files.add([postgres("u", {"id": 1, "z": "p1", "v": "a"}, 20)])
    files.run()
    files.check([version(1, None, id=1, z="p1", v="a")], 2)


def test_a_rename_takes_back_what_sparse_rows_published(files):
    files.define(flow(HIDE_EMAIL + " SEQUENCE BY n"))
    files.add_rows([{"id": 1, "n": 1, "email": "secret"}, {"id": 2, "n": 2, "mail": "secret"}])
    files.run()
    files.define(flow(HIDE_EMAIL + " SEQUENCE BY n") + "ALTER TABLE t RENAME COLUMN email TO mail;")
    replay_stored(files)
    files.check([{"id": 1, "n": 1}, {"id": 2, "n": 2}])


@pytest.mark.parametrize("declared_first", [False, True])
def test_a_renamed_key_keeps_its_history(job, declared_first):
    keys = range(1, 7)
    rename = "ALTER TABLE t RENAME COLUMN id TO ids;"
    job.define(flow("", 2) + (rename if declared_first else ""))
    job.add([postgres("c", {"id": key, "v": "a"}, key) for key in keys])
    job.run()
    job.add([postgres("u", {"ids": key, "v": "b"}, 10 + key, keys=("ids",)) for key in keys])
    job.add([postgres("d", {"ids": 6, "v": ""}, 20, keys=("ids",))])
    if not declared_first:
        job.define(flow("", 2) + offered(job.run(status=1), "RENAME"))
        replay_stored(job)
    job.run()
    want = [version(key, 10 + key, ids=key, v="a") for key in keys]
    want += [version(10 + key, 20 if key == 6 else None, ids=key, v="b") for key in keys]
    assert_same_rows(job.dump(), want)
    read = {}
    for value in job.feed_values():
        identity = value.get("id"), value.get("ids"), value["__START_AT"]
        assert (read.pop(identity, None) is None) == (value["__change"] == "I")
        if value["__change"] != "D":
            read[identity] = without(value, *FIELDS)
    assert_same_rows(read.values(), want)
    job.command("verify", job.pipeline)


@pytest.mark.parametrize(
    ("statements", "says"),
    [
        ("ALTER TABLE u RENAME COLUMN a TO b;", 'no flow fills table "u"'),
        ("ALTER TABLE t RENAME COLUMN a TO A;", "the two names are the same"),
        ("ALTER TABLE t RENAME COLUMN a TO __seq;", "a name that Tideline writes"),
        ("ALTER TABLE t RENAME COLUMN a TO b; ALTER TABLE t RENAME COLUMN b TO a;", 'has renamed column "a"'),
        ("ALTER TABLE t RENAME COLUMN a TO b; ALTER TABLE t RENAME COLUMN a TO c;", 'has renamed column "a"'),
        ("ALTER TABLE t RENAME COLUMN email TO id;", 'the key "id" in an EXCEPT list'),
        ("ALTER TABLE t DROP COLUMN a;", "RENAME"),
    ],
)
def test_an_unsound_alteration_is_refused(files, statements, says):
    files.define(flow(HIDE_EMAIL) + statements)
    files.run(status=2).assert_error(says)


def test_an_archive_is_read_under_the_new_names(files):
    files.define(flow("", 2))
    files.add([BEFORE[0], postgres("u", {"id": 1, "phone": "p2", "v": "a"}, 5)])
    files.run()
    files.command("prune", files.pipeline, "--before", stamp(6), "--archive", files.folder / "archive", "--execute")
    files.define(flow("", 2) + PHONE_TO_MOBILE + "ALTER TABLE t RENAME COLUMN id TO k;")
    replay_stored(files)
    rows = files.local("sql", "SELECT k, mobile FROM lake_history.t ORDER BY mobile").objects
    assert rows == [{"k": 1, "mobile": "p1"}]


def test_plan_shows_the_rename_and_the_replay_that_it_needs(files):
    files.define(flow())
    files.add(BEFORE)
    files.run()
    files.define(flow() + PHONE_TO_MOBILE)
    assert "--from stored" in files.command("plan", files.pipeline, status=2).stdout
    replay_stored(files)
    assert PHONE_TO_MOBILE in files.command("plan", files.pipeline).stdout


@pytest.mark.parametrize("fault", ["checkpointed:1", "grafted:1"])
def test_a_replay_that_renames_a_key_goes_on_after_a_kill(files, fault):
    files.define(flow("", 2))
    files.add(BEFORE)
    files.run()
    files.define(flow("", 2) + PHONE_TO_MOBILE + "ALTER TABLE t RENAME COLUMN id TO k;")
    replay = ["replay", files.pipeline, "--from", "stored", "--execute", "--state", files.state]
    files.tideline.run(*replay, env={"TIDELINE_FAULT": fault}, status=KILLED)
    files.tideline.run(*replay)
    files.run()
    assert_same_rows(files.dump(), [version(key, None, k=key, mobile=f"p{key}", v="a") for key in (1, 2, 3)])
    assert "".join(value["__change"] for value in files.feed_values()) == "IIIDIDIDI"


def test_a_row_that_where_drops_anyway_may_lack_columns(files):
    files.define(flow("WHERE kind = 'order' AND total > 0 COLUMNS (id, total)"))
    files.add([postgres("c", {"id": 1, "kind": "user"}, 1), postgres("c", {"id": 2, "kind": "order", "total": 5}, 2)])
    files.run()
    files.check([{"id": 2, "total": 5}])
    files.add([postgres("c", {"id": 3, "kind": "order"}, 3)])
    files.run(status=1).assert_error("column_missing", '"total"')


def test_a_delete_can_be_the_first_to_have_a_renamed_key(files):
    files.define(flow())
    files.add([*BEFORE[:2], postgres("d", {"ids": 1, "phone": "", "v": ""}, 9, keys=("ids",))])
    files.define(flow() + offered(files.run(status=1), "RENAME"))
    replay_stored(files)
    files.run()
    assert files.dump() == [{"ids": 2, "phone": "p2", "v": "a"}]


def test_a_table_without_a_key_hides_and_renames_columns_too(files):
    def keyless(op, row, lsn):
        return replace(postgres(op, row, lsn, keys=()), key=None)

    hide = flow("COLUMNS * EXCEPT (email)")
    files.define(hide)
    files.add(
        [keyless("c", {"phone": "p1", "email": "secret"}, 1), keyless("c", {"phone": "p2", "emails": "secret"}, 2)]
    )
    hide += offered(files.run(status=1), "RENAME")
    files.define(hide)
    files.run()
    files.define(hide + PHONE_TO_MOBILE)
    replay_stored(files)
    files.add([keyless("d", {"mobile": "p1", "emails": "secret"}, 3)])
    files.run()
    assert [row["mobile"] for row in files.dump()] == ["p2"]
    assert "secret" not in dumps(files.feed_values())


def test_equal_rows_without_a_key_are_still_told_apart_by_a_renamed_column(files):
    def keyless(op, row, lsn):
        return replace(postgres(op, {"v": 1} | row, lsn, keys=()), key=None)

    files.define(flow())
    files.add([keyless("c", {"v": 0}, 1)])
    files.run()
    files.add([keyless("c", {"phone": "p1"}, 2), keyless("c", {"phone": "p2"}, 3)])
    files.run()
    files.define(flow() + PHONE_TO_MOBILE)
    replay_stored(files)
    files.add([keyless("d", {"mobile": "p1"}, 4)])
    files.run()
    assert [row["mobile"] for row in files.dump() if row["v"]] == ["p2"]


def test_a_typed_upsert_feed_ends_with_the_renamed_key_alone(files):
    table = "CREATE STREAMING TABLE t (id INT, phone STRING, v STRING);"
    feed = "CREATE FEED now FROM t WITH (shape = 'upsert', encoding = 'connect-json');"
    files.define(table + flow() + feed)
    files.add(BEFORE[:1])
    files.run()
    files.define(table + flow() + feed + PHONE_TO_MOBILE + "ALTER TABLE t RENAME COLUMN id TO k;")
    replay_stored(files)
    _, removed, added = files.feed_values()
    assert (removed["key"]["payload"], removed["value"]) == ({"id": 1}, None)
    assert added["key"]["payload"] == {"k": 1}
    assert (added["value"]["payload"]["k"], added["value"]["payload"]["mobile"]) == (1, "p1")


def test_a_rule_for_absent_columns_does_not_let_an_excepted_one_leak(files):
    files.define(flow("KEYS (id) IGNORE NULL UPDATES COLUMNS * EXCEPT (email)"))
    files.add([postgres("c", {"id": 1, "email": "secret"}, 1), postgres("u", {"id": 1, "mail": "secret"}, 2)])
    files.run(status=1).assert_error("column_missing")
    assert "secret" not in dumps(files.feed_values())


def test_an_old_value_under_a_former_name_is_no_column(files):
    files.define(flow(HIDE_EMAIL) + "ALTER TABLE t RENAME COLUMN email TO mail;")
    files.add([dms("insert", {"id": 1}, 1), dms("update", {"id": 1, "BI_id": 1, "BI_email": "secret"}, 2)])
    files.run()
    files.check([{"id": 1}])


def test_a_where_that_drops_every_sparse_row_for_a_missing_column_warns(files):
    files.define(flow("KEYS (id) WHERE stauts != 'test'"))
    files.add([dms("insert", {"id": 1, "status": "live"}, 1)])
    files.run().assert_says("warning", "stauts")


def test_the_log_says_what_ends_the_values_of_a_column_that_maxwell_drops(files):
    files.define(flow(""))
    files.add([maxwell("insert", {"id": 1, "v": "a", "n": 1}, 1), maxwell("insert", {"id": 2, "n": 1}, 2)])
    assert re.search('"v" was dropped.*Rows keep its value.*SET OPTIONAL', files.run().stderr)


@pytest.mark.parametrize("clauses", ["", "COLUMNS * EXCEPT ({})", "WHERE {} != 'x'"])
def test_a_former_name_can_come_back_as_a_new_column(files, clauses):
    files.define(flow(clauses.format("phone")) + PHONE_TO_MOBILE)
    files.add([postgres("c", {"id": 1, "phone": "p1"}, 1), postgres("c", {"id": 2, "mobile": "p2"}, 2)])
    files.add([postgres("c", {"id": 3, "mobile": "p3", "phone": "new"}, 3)])
    files.run(status=1).assert_error("duplicate_column", "--from stored")
    files.command("replay", files.pipeline, "--table", "t", "--from", "stored", "--execute")
    files.define(flow(clauses.format("mobile")))
    files.run()
    rows = [{"id": 1, "mobile": "p1"}, {"id": 2, "mobile": "p2"}, {"id": 3, "mobile": "p3", "phone": "new"}]
    files.check([without(row, "mobile") for row in rows] if "EXCEPT" in clauses else rows)


@pytest.mark.parametrize("scd_type", [1, 2])
def test_a_former_name_can_come_back_after_a_replay(job, scd_type):
    job.define(flow("", scd_type))
    job.add([postgres("c", {"id": 1, "phone": "p1"}, 1)])
    job.run()
    job.define(flow("", scd_type) + PHONE_TO_MOBILE)
    replay_stored(job)
    job.add([postgres("c", {"id": 2, "mobile": "p2", "phone": "new"}, 2)])
    job.run(status=1).assert_error("duplicate_column")
    job.command("replay", job.pipeline, "--table", "t", "--from", "stored", "--execute")
    job.define(flow("", scd_type))
    job.run()
    assert {(row["mobile"], row.get("phone")) for row in job.dump()} == {("p1", None), ("p2", "new")}
    assert {column["name"] for column in job.status()["columns"]} >= {"mobile", "phone"}
