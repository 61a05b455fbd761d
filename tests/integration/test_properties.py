"""Seeded random histories must give the naive model's table, however they arrive.

A test's id holds its seed. PROPERTY_SEEDS=N runs N seeds of each kind on files.
"""

import os
import random
from dataclasses import dataclass
from itertools import pairwise

import pytest

from support import model
from support.jobs import flow
from support.records import TOAST, Record, plain, postgres, stamp, tombstone
from support.values import canonical

SEEDS = range(int(os.environ.get("PROPERTY_SEEDS", "6")))
VALUES = [None, "a", "a", "b", "é🌊", 1, "1", True, 9007199254740993, {"x": [1, None]}]


@dataclass(frozen=True)
class Event:
    """A change, and the records that carry it."""

    change: model.Change
    records: tuple[Record, ...]
    repeatable: bool = True


def random_row(generator, key):
    row = {"id": key, "tier": generator.choice(VALUES[:4]), "doc": generator.choice(VALUES)}
    return row | ({"extra": generator.choice([None, 0])} if generator.random() < 0.1 else {})


def plain_events(generator, count, keys, truncates):
    events = []
    for seq in range(1, count + 1):
        if truncates and generator.random() < 0.02:
            events.append(Event(model.Change(None, None, seq, seq), (plain({"op": "T", "seq": seq}),)))
            continue
        # Only arrival orders a tie, so to repeat one of its changes would be a new fact and no redelivery.
        key, tied = generator.randrange(keys), generator.random() < 0.1
        for _ in range(2 if tied else 1):
            row = None if generator.random() < 0.15 else random_row(generator, key)
            record = plain((row or {"id": key}) | {"op": "U" if row else "D", "seq": seq}, ("id",))
            events.append(Event(model.Change(key, row, seq, seq), (record,), repeatable=not tied))
    return events


def debezium_events(generator, count, keys, truncates):
    events, ticks = [], 1
    for lsn in range(100, 100 + count):
        # The changes of one transaction share its time.
        ticks += generator.random() < 0.6
        key, draw = generator.randrange(keys), generator.random()
        if truncates and draw < 0.02:
            key, row, records = None, None, [postgres("t", None, lsn, ticks=ticks)]
        elif draw < 0.17:
            row, records = None, [postgres("d", {"id": key, "tier": ""}, lsn, ticks=ticks)]
            records += [tombstone({"id": key}, ticks + 50)] * generator.randrange(2)
        else:
            row = random_row(generator, key)
            unchanged = [name for name in ("tier", "doc") if generator.random() < 0.3]
            records = [postgres("u", row | dict.fromkeys(unchanged, TOAST), lsn, ticks=ticks)]
            row |= dict.fromkeys(unchanged, model.UNCHANGED)
        events.append(Event(model.Change(key, row, lsn, stamp(ticks)), tuple(records)))
    return events


FORMATS = {
    "plain": (
        plain_events,
        "KEYS (id) APPLY AS DELETE WHEN op = 'D' APPLY AS TRUNCATE WHEN op = 'T' SEQUENCE BY seq"
        " COLUMNS * EXCEPT (op, seq)",
    ),
    "debezium": (debezium_events, "KEYS (id)"),
}


def deliver(generator, events):
    """Repeats some events, and delays each by up to a distance that ranges from none to all."""
    distance = generator.choice([0, 5, 30, 10 * len(events)])
    places = [(at + generator.uniform(0, distance), event) for at, event in enumerate(events)]
    places += [
        (at + generator.uniform(0, len(events)), event)
        for at, event in enumerate(events)
        if event.repeatable and generator.random() < 0.2
    ]
    return [event for _, event in sorted(places, key=lambda place: place[0])]


def run_history(job, kind, scd_type, seed, runs):
    """Delivers a history over several runs, and checks the table after each. Returns the last feed."""
    generator = random.Random(f"{kind} {scd_type} {seed}")
    make_events, clauses = FORMATS[kind]
    tracked = ["tier"] if scd_type == 2 and seed % 3 == 2 else None
    job.define(flow(clauses + (" TRACK HISTORY ON (tier)" if tracked else ""), scd_type))
    events = deliver(generator, make_events(generator, 300, generator.choice([3, 12, 40]), truncates=seed % 2 == 1))

    cuts = [0, *sorted(generator.sample(range(20, len(events)), runs - 1)), len(events)]
    for start, end in pairwise(cuts):
        job.add(record for event in events[start:end] for record in event.records)
        job.run("--batch-records", generator.choice([3, 10, 50] if job.connection else [1, 2, 7, 50]))
        feed = job.check(model.table([event.change for event in events[:end]], scd_type, tracked), scd_type)
    return feed


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", FORMATS)
def test_on_files_the_table_is_the_models_and_the_feed_ignores_batching(files, kind, scd_type, seed):
    in_pieces = run_history(files, kind, scd_type, seed, runs=3)
    files.lose_state()
    files.run()
    assert canonical(files.feed(scd_type).by_key) == canonical(in_pieces.by_key)


@pytest.mark.parametrize(("kind", "seed"), [("plain", 101), ("debezium", 103)])
def test_on_several_shards_the_table_is_the_models(group, kind, scd_type, seed):
    run_history(group, kind, scd_type, seed, runs=2)
