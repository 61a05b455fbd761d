"""Seeded stories of runs, checkpoints, rollbacks, replays, prunes and kills.

After each step the table is the model's, and the feed builds the table and what was pruned.
A test's id holds its seed. PROPERTY_SEEDS=N runs N seeds of each kind on files.
"""

import random
from dataclasses import dataclass

import pytest
from test_properties import FORMATS, SEEDS, deliver

from support import model, repairs
from support.jobs import flow
from support.product import KILLED
from support.values import assert_same_rows

FAULTS = ["applied", "prepared", "committed", "checkpointed", "grafted", "rebuilding"]


@dataclass(frozen=True)
class Horizon:
    stamp: object
    reach: int  # How many events had been read.


@dataclass(frozen=True)
class Saved:
    path: str
    read: int
    cutoffs: frozenset


class Story:
    def __init__(self, job, kind, scd_type, seed):
        self.job, self.kind, self.scd_type = job, kind, scd_type
        self.random = random.Random(f"repair {kind} {scd_type} {seed}")
        make_events, self.clauses = FORMATS[kind]
        self.events = deliver(self.random, make_events(self.random, 240, self.random.choice([4, 15]), seed % 2 == 1))
        self.added = self.read = 0
        self.tracked, self.deletes = None, "remove"
        self.cutoffs, self.floors, self.saved = frozenset(), [], []
        self.pruned, self.pruned_to, self.surrogates = [], {}, {}
        self.log = []
        self.define()

    def define(self):
        properties = f"'on_error' = 'dead-letter', 'surrogate_key' = 'sk', 'deletes' = '{self.deletes}'"
        tracking = " TRACK HISTORY ON (tier)" if self.tracked else ""
        table = f"CREATE STREAMING TABLE t TBLPROPERTIES ({properties});\n"
        self.job.define(table + flow(self.clauses + tracking, self.scd_type))

    def counts(self, index, change):
        return not any(change.stamp > cutoff.stamp and index < cutoff.reach for cutoff in self.cutoffs) and not any(
            change.stamp < floor.stamp and index >= floor.reach for floor in self.floors
        )

    def model(self):
        changes = [event.change for at, event in enumerate(self.events[: self.read]) if self.counts(at, event.change)]
        rows = []
        for row in model.table(changes, self.scd_type, self.tracked, self.deletes):
            edge = self.pruned_to.get(row["id"])
            if edge is None:
                rows.append(row)
            elif row["__END_AT"] is None or row["__END_AT"] > edge:
                rows.append(row | {"__START_AT": max(row["__START_AT"], edge)})
        return rows

    def stored(self):
        return self.job.command("dump", "t").objects

    def check(self):
        rows = self.stored()
        assert_same_rows(self.job.feed(self.scd_type).rows, rows + self.pruned)
        for row in rows:
            number = row.pop("sk")
            assert self.surrogates.setdefault(row["id"], number) == number
        assert len(set(self.surrogates.values())) == len(self.surrogates)
        assert_same_rows(rows, self.model())

    def repair(self, *arguments):
        """Shows it, may be killed in it, and finishes it."""
        shown = repairs.preview(self.job, *arguments)
        batch = ["--batch-records", self.random.choice([0, 2, 5])]
        if self.random.random() < 0.5:
            fault = f"{self.random.choice(FAULTS)}:{self.random.choice([1, 1, 2, 3, 4])}"
            self.log.append(fault)
            options = {"env": {"TIDELINE_FAULT": fault}, "status": (0, KILLED)}
            if repairs.attempt(self.job, *arguments, *batch, "--execute", **options).status == 0:
                return
            if arguments[0] != "prune":
                assert_same_rows(self.job.feed(self.scd_type).rows, self.stored() + self.pruned)
            repairs.execute(self.job, *arguments, *batch)
        else:
            assert repairs.counts(repairs.execute(self.job, *arguments, *batch)) == repairs.counts(shown)

    def some_stamp(self, low, high):
        """One that no change has."""
        stamps = sorted(event.change.stamp for event in self.events[: self.read] if event.change.row)
        chosen = stamps[int(self.random.uniform(low, high) * (len(stamps) - 1))]
        return chosen + 0.5 if self.kind == "plain" else chosen[:-2] + "1Z"

    def run(self):
        end = min(self.added + self.random.randrange(20, 60), len(self.events))
        if end > self.added:
            self.job.add(record for event in self.events[self.added : end] for record in event.records)
        self.added = self.read = end
        members = ["a", "b"] if self.job.connection else ["a"]
        for process in [self.job.start("--once", "--batch-records", 25, member=member) for member in members]:
            process.wait()

    def checkpoint(self):
        self.saved.append(Saved(repairs.checkpoint(self.job, str(len(self.log))), self.read, self.cutoffs))

    def rollback(self):
        saved = self.random.choice([*self.saved, *self.saved, Saved("empty", 0, frozenset())])
        self.repair("rollback", "--to", saved.path)
        self.read, self.cutoffs = saved.read, saved.cutoffs

    def rollback_to_stamp(self):
        cutoff = self.read and self.scd_type == 2 and self.some_stamp(0.6, 1)
        if cutoff and all(cutoff >= floor.stamp for floor in self.floors):
            self.repair("rollback", "--to", cutoff)
            self.cutoffs |= {Horizon(cutoff, self.read)}

    def replay(self):
        saved = self.random.choice([None, *(saved for saved in self.saved if saved.read <= self.read)])
        cutoffs = self.cutoffs | (saved.cutoffs if saved else frozenset())
        size = len(self.job.feed(self.scd_type).values)
        self.repair("replay", "--from", saved.path if saved else "source")
        assert cutoffs != self.cutoffs or len(self.job.feed(self.scd_type).values) == size
        self.cutoffs = cutoffs

    def redefine(self):
        """What a prune has dropped cannot be tracked or marked any more."""
        if self.floors or self.scd_type == 1:
            self.tracked = ["tier"] if self.scd_type == 2 else None
        elif self.random.random() < 0.5:
            self.tracked = None if self.tracked else ["tier"]
        else:
            self.deletes = "mark" if self.deletes == "remove" else "remove"
        self.define()
        self.repair("replay", "--from", self.random.choice(["stored", "source"] if self.scd_type == 2 else ["source"]))

    def prune(self):
        if not self.read:
            return
        floor = self.some_stamp(0, 0.4)
        gone = [row for row in self.stored() if row.get("__END_AT") is not None and row["__END_AT"] <= floor]
        self.repair("prune", "--before", floor)
        self.floors.append(Horizon(floor, self.read))
        self.pruned += gone
        self.pruned_to |= {row["id"]: row["__END_AT"] for row in gone}
        self.saved = [saved for saved in self.saved if saved.read <= self.read]

    def verify(self):
        assert repairs.attempt(self.job, "verify").objects == []

    def tell(self, steps):
        for step in steps:
            self.log.append(step)
            print(self.log)
            getattr(self, step)()
            self.check()


STEPS = ["run", "run", "checkpoint", "rollback", "rollback_to_stamp", "replay", "redefine", "prune"]


@pytest.mark.parametrize("seed", SEEDS[: max(3, len(SEEDS) - 3)])
@pytest.mark.parametrize("kind", FORMATS)
def test_on_files_any_story_ends_with_the_models_table(files, kind, scd_type, seed):
    story = Story(files, kind, scd_type, seed)
    story.tell(["run", "checkpoint", *story.random.choices(STEPS, k=14), "run", "verify"])


@pytest.mark.parametrize(("kind", "seed"), [("plain", 201), ("debezium", 202)])
def test_with_two_members_too(group, kind, seed):
    steps = ["checkpoint", "run", "redefine", "rollback", "run", "prune", "replay", "rollback_to_stamp", "run"]
    Story(group, kind, 2, seed).tell(["run", *steps, "verify"])
