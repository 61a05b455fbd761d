"""Partial updates, WHERE, declared columns and the table's properties."""

import os
import random

import pytest

from support import model
from support.jobs import PLAIN, flow
from support.records import TOAST, postgres
from support.values import canonical, without

SEEDS = range(int(os.environ.get("PROPERTY_SEEDS", "2")))
CLAUSES = "KEYS (id) APPLY AS DELETE WHEN op = 'D' APPLY AS TRUNCATE WHEN op = 'T' SEQUENCE BY seq"
COLUMNS = ["a", "b", "doc", "rare", "rarer"]


def declare(columns="", **properties):
    listed = ", ".join(f"'{name}' = '{value}'" for name, value in properties.items())
    return f"CREATE STREAMING TABLE t {columns} {f'TBLPROPERTIES ({listed})' if listed else ''};\n"


def random_value(generator, depth):
    if depth and generator.random() < 0.7:
        return {name: random_value(generator, depth - 1) for name in "xyz" if generator.random() < 0.5}
    return generator.choice([None, None, 1, 2, [None]])


def random_row(generator):
    chances = dict(zip(COLUMNS, [0.7, 0.7, 0.7, 0.05, 0.02], strict=True))
    return {
        name: random_value(generator, 2 * (name == "doc")) for name in COLUMNS if generator.random() < chances[name]
    }


def ignoring_nulls_on(names):
    def meaning(row, _listed):
        return {name: model.ignoring_nulls(row.get(name)) if name in names else row.get(name) for name in COLUMNS}

    return meaning


def updating_listed(row, listed):
    return {name: row.get(name) if listed is None or name in listed else model.UNCHANGED for name in COLUMNS}


RULES = {
    "whole": ("", ignoring_nulls_on([])),
    "nulls": ("IGNORE NULL UPDATES", ignoring_nulls_on(COLUMNS)),
    "nulls-on": ("IGNORE NULL UPDATES ON (doc, rare)", ignoring_nulls_on(["doc", "rare"])),
    "nulls-except": ("IGNORE NULL UPDATES ON * EXCEPT (b, rarer)", ignoring_nulls_on(["a", "doc", "rare"])),
    "list": ("COLUMNS TO UPDATE changed", updating_listed),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("rule", "deletes"),
    [
        *((rule, "remove") for rule in RULES if rule != "whole"),
        ("nulls", "mark"),
        ("whole", "mark"),
        ("list", "ignore"),
    ],
)
def test_any_arrival_order_gives_the_models_table(files, rule, deletes, scd_type, seed):
    generator = random.Random(f"{rule} {deletes} {scd_type} {seed}")
    clause, meaning = RULES[rule]
    events = []
    for seq in range(1, 500):
        key, draw = generator.randrange(40), generator.random()
        if draw < 0.1:
            key = None if draw < 0.003 else key
            events.append(({"id": key, "op": "T" if key is None else "D"}, model.Change(key, None, seq, seq)))
            continue
        row, listed = random_row(generator), generator.choice([None, *[generator.sample(COLUMNS, 2)] * 5, []])
        changed = listed and [name.upper() if name in row else name for name in listed]
        change = model.Change(key, {"id": key} | meaning(row, listed), seq, seq)
        events.append(({"id": key, "op": "U", "changed": changed} | row, change))
    events += generator.sample([event for event in events if event[1].key is not None], 50)
    generator.shuffle(events)

    files.define(declare(deletes=deletes) + flow(f"{CLAUSES} COLUMNS * EXCEPT (op, seq, changed) {clause}", scd_type))
    for start, end in ((0, 200), (200, len(events))):
        files.add_rows(row | {"seq": change.order} for row, change in events[start:end])
        files.run("--batch-records", 37)
        files.check(model.table([change for _, change in events[:end]], scd_type, deletes=deletes), scd_type)
    assert files.status()["counts"]["orphans"] == 0


def test_a_late_change_brings_a_column_that_later_ones_leave_unchanged(files, scd_type):
    files.define(flow(PLAIN + " IGNORE NULL UPDATES", scd_type))
    files.add_rows([{"id": 1, "a": 2, "seq": 2}, {"id": 1, "a": 3, "seq": 3}, {"id": 1, "new": 1, "seq": 1}])
    files.run()
    assert without(files.dump()[-1], "__START_AT", "__END_AT") == {"id": 1, "a": 3, "new": 1}


def test_type_1_keeps_only_the_patches_that_still_matter(files):
    files.define(flow(PLAIN + " IGNORE NULL UPDATES"))
    files.add_rows({"id": 1, "doc": {"n": {"xyz"[seq % 3]: seq}, "no": None}, "seq": seq} for seq in range(1, 1000))
    files.run()
    (version,) = files.command("history", "t", 1).objects
    assert version["doc"] == {"n": {"x": 999, "y": 997, "z": 998}, "no": None}
    assert len(version["__changes"]) == 3


@pytest.mark.parametrize("changed", ["a", [1], {"a": 1}])
def test_an_update_list_must_be_names(files, changed):
    files.define(flow(PLAIN + " COLUMNS TO UPDATE changed"))
    files.add_rows([{"id": 1, "a": 1, "seq": 1, "changed": changed}])
    files.run(status=1).assert_error("bad_update_list", "line 1")


def test_where_drops_changes_but_not_an_envelopes_deletes(files):
    files.define(flow("KEYS (id) WHERE region = 'eu'"))
    rows = [{"id": 1, "region": "eu"}, {"id": 2, "region": "us"}, {"id": 3, "region": "eu"}, {"id": 4, "region": None}]
    files.add([*(postgres("c", row, 10) for row in rows), postgres("d", {"id": 3}, 20)])
    files.run()
    files.check(rows[:1])
    assert files.status()["counts"]["filtered"] == 2


def test_where_drops_a_plain_delete_and_a_row_without_a_key(files):
    files.define(flow(PLAIN + " WHERE kind = 'order'"))
    files.add_rows(
        [{"kind": "ping"}, {"id": 1, "kind": "order", "seq": 1}, {"id": 1, "kind": "other", "op": "D", "seq": 2}]
    )
    files.run()
    files.check([{"id": 1, "kind": "order"}])


def test_where_keeps_the_delete_of_a_key_change(files):
    def event(op, before, after, lsn):
        source = {"connector": "postgresql", "lsn": lsn, "ts_ms": lsn}
        return {"op": op, "before": before, "after": after, "source": source}

    old, new = {"id": 1, "region": "eu"}, {"id": 2, "region": "us"}
    files.define(flow("KEYS (id) WHERE region = 'eu'"))
    files.add_rows([event("c", None, old, 1), event("u", old, new, 2)])
    files.run()
    assert len(files.check([]).by_key) == 1


def test_declared_columns_come_first_and_new_ones_can_be_ignored(files):
    files.define(declare("(note STRING, n INT)", new_columns="ignore") + flow(PLAIN))
    files.add_rows([{"id": 1, "n": "7", "other": 1, "seq": 1}])
    files.run()
    assert [list(row.items()) for row in files.dump()] == [[("note", None), ("n", 7), ("id", 1)]]


def test_a_new_column_can_stop_the_table_until_it_is_allowed(files):
    files.define(declare("(id INT, n INT)", new_columns="stop", on_error="dead-letter") + flow(PLAIN))
    files.add_rows([{"id": 1, "n": 1, "seq": 1}, {"id": 2, "other": 2, "seq": 1}])
    files.run(status=1).assert_error("new_column", '"other"', "line 2")
    files.check([{"id": 1, "n": 1}])
    files.define(declare("(id INT, n INT)") + flow(PLAIN))
    files.run()
    files.check([{"id": 1, "n": 1}, {"id": 2, "other": 2}])


def test_a_delete_needs_only_its_key_to_fit_the_types(files):
    files.define(declare("(id INT, n INT)") + flow(PLAIN))
    files.add_rows([{"id": "1", "n": 1, "seq": 1}, {"id": 1, "n": "gone", "op": "D", "seq": 2}])
    files.add_rows([{"id": 2, "n": "many", "seq": 3}])
    files.run(status=1).assert_error('"n"', "line 1")
    assert len(files.check([]).by_key) == 1


def test_a_mark_keeps_the_last_values_and_not_the_filler(files, scd_type):
    files.define(declare(deletes="mark") + flow("KEYS (id)", scd_type))
    files.add([postgres("c", {"id": 1, "v": "a"}, 10), postgres("d", {"id": 1, "v": ""}, 20)])
    files.add([postgres("d", {"id": 2, "v": ""}, 30)])
    files.run()
    assert without(files.dump()[-1], "__START_AT", "__END_AT") == {"id": 1, "v": "a", "__IS_DELETED": True}
    files.add([postgres("c", {"id": 1, "v": TOAST}, 40)])
    files.run()
    assert without(files.dump()[-1], "__START_AT", "__END_AT") == {"id": 1, "v": None, "__IS_DELETED": False}


def test_a_key_keeps_its_own_surrogate(job, scd_type):
    job.define(declare(surrogate_key="sk") + flow(PLAIN, scd_type))
    job.add_rows({"id": key, "v": 1, "seq": 5} for key in range(30))
    job.run()
    first = {row["id"]: row["sk"] for row in job.dump()}
    job.lose_state()
    job.add_rows({"id": key, "op": "D", "seq": 6} for key in range(20))
    job.add_rows({"id": key, "v": seq, "seq": seq} for key in range(10, 50) for seq in (7, 2))
    job.run()
    rows = job.dump()
    assert canonical(sorted(map(canonical, job.feed(scd_type).rows))) == canonical(sorted(map(canonical, rows)))
    pairs = {*first.items(), *((row["id"], row["sk"]) for row in rows)}
    assert len(pairs) == len({key for key, _ in pairs}) == len({number for _, number in pairs}) == 50


@pytest.mark.parametrize(
    ("properties", "name"), [({"surrogate_key": "sk"}, "SK"), ({"deletes": "mark"}, "__is_deleted")]
)
def test_a_row_cannot_bring_a_column_that_the_table_adds(files, properties, name):
    files.define(declare(**properties) + flow(PLAIN))
    files.add_rows([{"id": 1, name: 1, "seq": 1}])
    files.run(status=1).assert_error("reserved_column")
