"""A table's one schema: its columns' ids, and the changes that are logged, counted and shown."""

import shutil
from dataclasses import replace

from support.jobs import flow
from support.records import encode, plain, postgres
from support.values import loads

BY_N = "KEYS (id) SEQUENCE BY n"


def typed(n, key, **types):
    """A row with Kafka Connect's inline schema, whose Kafka time follows `n`."""
    types = {"id": "int32", "n": "int32"} | types
    fields = [{"field": name, "type": kind, "optional": True} for name, kind in types.items()]
    value = {"schema": {"type": "struct", "fields": fields}, "payload": dict.fromkeys(types) | {"id": key, "n": n}}
    timestamp_ms = postgres("c", {"id": key}, n).timestamp_ms
    return replace(plain({"id": key}, ("id",)), value=encode(value), timestamp_ms=timestamp_ms)


def changes(status):
    return sorted((change["column"], change["change"], change["was"] or "") for change in status["column_changes"])


def ids(job):
    return {column["name"]: column["id"] for column in job.status()["columns"]}


def test_each_change_is_reported_once_however_many_shards_see_it(job):
    shapes = [{"a": "int32", "b": "string"}, {"a": "int64", "b": "string"}, {"a": "int64", "c": "string"}]
    job.define(flow(BY_N))
    job.add(typed(10 * i + key, key, **shape) for i, shape in enumerate(shapes) for key in range(1, 8))
    log = job.run().stderr
    job.add([typed(99, 1, **shapes[-1])])
    log += job.run().stderr

    for line in ('"a" was retyped from INT to BIGINT', '"b" was dropped', '"c" was added'):
        assert log.count(line) == 1
    status = job.status()
    assert changes(status) == [("a", "retyped", "INT"), ("b", "dropped", ""), ("c", "added", "")]
    assert [status["counts"][f"columns_{kind}"] for kind in ("added", "dropped", "retyped")] == [1, 1, 1]
    columns = [(column["id"], column["name"], column["type"], column["dropped"]) for column in status["columns"]]
    assert columns[2:] == [(3, "a", "BIGINT", False), (4, "b", "STRING", True), (5, "c", "STRING", False)]
    assert job.local("status").objects[0]["columns"] == status["columns"]
    assert "retyped  BIGINT  INT" in job.command("status", "--output", "table").stdout


def test_a_change_is_found_though_no_one_shard_sees_both_sides(group):
    group.define(flow(BY_N))
    records = [typed(1, 1, a="int32", b="string"), typed(2, 3, a="int64", c="string")]
    group.add(records[1:])
    group.run()
    group.add(records[:1])
    group.run()
    assert changes(group.status()) == [("a", "retyped", "INT"), ("b", "dropped", ""), ("c", "added", "")]


def test_sparse_rows_add_columns_one_by_one_and_drop_none(job):
    job.define(flow(BY_N))
    job.add_rows({"id": n % 7, "n": n, f"c{n}": n} for n in range(300))
    job.run()
    columns = job.status()["columns"]
    assert [column["id"] for column in columns] == list(range(1, 303))
    assert not any(column["dropped"] for column in columns)


def test_a_drop_is_found_by_the_threads_that_read_ahead(files):
    files.define(flow())
    files.add(postgres("c", {"id": n} | ({"v": 1} if not 3000 < n < 3500 else {}), n) for n in range(1, 5000))
    files.run("--threads", 2)
    assert [change["change"] for change in files.status()["column_changes"]] == ["dropped", "added"]


def test_rows_of_two_schemas_in_turn_are_reported_only_so_often(files):
    files.define(flow())
    files.add(postgres("c", {"id": n} | ({"v": 1} if n % 2 else {}), n) for n in range(1, 600))
    files.run()
    status = files.status()
    assert len(status["column_changes"]) == 16
    assert not status["columns"][1]["dropped"]


def test_a_refused_record_changes_no_column(files):
    files.define("CREATE STREAMING TABLE t (n INT) TBLPROPERTIES ('on_error' = 'dead-letter');" + flow())
    rows = [{"id": 1, "n": 1, "v": 1}, {"id": 2, "n": "bad", "w": 1}, {"id": 3, "n": 1, "v": 1}]
    files.add(postgres("c", row, row["id"]) for row in rows)
    files.run()
    assert changes(files.status()) == []


def test_a_snapshots_header_shows_the_changes(files):
    files.source("src")
    files.define("CREATE FLOW f AS AUTO CDC INTO t FROM SNAPSHOT(src) KEYS (id);")
    (files.folder / "in/src/2026-01-01.csv").write_text("id,a\n1,x\n")
    (files.folder / "in/src/2026-01-02.csv").write_text("id,b\n1,x\n")
    files.run()
    assert changes(files.status()) == [("a", "dropped", ""), ("b", "added", "")]


def test_an_id_outlasts_a_rename_a_replay_and_a_lost_state(job):
    clauses = "COLUMNS * EXCEPT (a)"
    job.define(flow())
    job.add([postgres("c", {"id": 1, "a": 1, "phone": "x"}, 1), postgres("u", {"id": 1, "a": 1, "mobile": "y"}, 2)])
    job.run()
    job.define(flow(clauses) + "ALTER TABLE t RENAME COLUMN phone TO mobile;")
    job.command("replay", job.pipeline, "--from", "source", "--execute")
    job.add([postgres("u", {"id": 1, "a": 1, "mobile": "y", "z": 1}, 3)])
    job.run()
    want = {"id": 1, "a": 2, "mobile": 3, "z": 5}
    assert ids(job) == want
    assert [(column["dropped"], column["former_names"]) for column in job.status()["columns"][1:3]] == [
        (True, []),
        (False, ["phone"]),
    ]
    saved = job.folder / "saved"
    job.command("checkpoint", "create", saved)
    shutil.rmtree(job.state)
    job.command("replay", job.pipeline, "--from", saved, "--execute")
    job.run()
    assert ids(job) == want


def test_two_members_give_their_columns_different_ids(group):
    group.define(flow(BY_N))
    members = [group.start(member=name) for name in "ab"]
    group.await_members(2)
    rows = [{"id": n, "n": n, f"c{n}": n} for n in range(20)]
    group.add_rows(rows)
    group.await_rows(rows)
    agreed = ids(group)
    assert sorted(agreed.values()) == list(range(1, 23))
    for member in members:
        member.stop()
    group.run(member="c")
    assert ids(group) == agreed
    assert group.local("status", member="c").objects[0]["columns"] == group.status()["columns"]


def test_a_decimal_of_unknown_precision_is_spelled_so(files):
    def priced(n, scale):
        record = typed(n, 1, price="bytes")
        value = loads(record.value)
        decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": scale}}
        value["schema"]["fields"][-1] |= decimal
        return replace(record, value=encode(value))

    files.define(flow(BY_N))
    files.add([priced(1, "2"), priced(2, "3")])
    assert "from DECIMAL(*,2) to DECIMAL(*,3)" in files.run().stderr
