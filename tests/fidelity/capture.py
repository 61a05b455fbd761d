"""Plays a round on live servers, and keeps each run's topic with the database's truth. Tideline has no part in it.

All runs of a round work at once. Between two spells of work the producer is killed, and once the replica is promoted
while it is down.
"""

import contextlib
import shutil
import time
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from importlib import import_module
from pathlib import Path

from fidelity.database import Database
from fidelity.evidence import Evidence, save
from fidelity.producers import Debezium, Maxwell, Producer
from fidelity.settings import Round, Settings
from fidelity.work import Work
from support.kafka import Kafka
from support.reports import note
from support.waiting import wait_until

# A rig's module is loaded when it is used, since `make test` installs only PostgreSQL's driver.
_DATABASES = {
    "postgres": ("postgres", "Postgres"),
    "mysql": ("mysql", "Mysql"),
    "mariadb": ("mysql", "Mariadb"),
    "maxwell": ("mysql", "Mariadb"),
    "mongodb": ("mongodb", "Mongodb"),
}

_PATIENCE_SECONDS = 180
_LOCK_SECONDS = 10
_FAILURES_MAX = 3
_NEED_A_KEY = ("retype key", "widen key", "add column with default")


class Run:
    """One table's way through the round."""

    def __init__(self, settings: Settings, producer: Producer) -> None:
        self.settings, self.producer, self.kafka = settings, producer, producer.kafka
        self.shared, self.database = producer.shared, producer.database
        self.debezium = producer if isinstance(producer, Debezium) else None
        self.events: Counter[str] = Counter()
        self.failure: str | None = None
        self._gaps: list[list[int]] = []
        self._progress: list[bytes] = []
        self._tokens = 0
        self._generation = 0
        self._snapshot = settings.first_load != "incremental"
        self._has_offsets = False

    def create(self) -> None:
        self.database.create(self.settings)
        self.kafka.create(self.producer.topic(self.settings), self.settings.partitions)
        progress = f"{self.settings.name}.progress"
        self.kafka.create(progress, 1)
        self._reader = self.kafka.reader({progress: 1}, fetch_wait_max_ms=500)
        self.database.servers.callback(self._reader.close)
        self.work = Work(self.database, self.settings, self.events)
        self.random = self.work.random
        self.work.fill()

    def begin(self) -> None:
        self._gaps.append([0])
        self._launch(busy=self.settings.first_load != "quiet")
        if not self.debezium or not self._snapshot:
            # Without a key, nothing says whether a bootstrap has a row that is inserted meanwhile.
            self._snapshot_incrementally(busy=self.settings.first_load != "quiet" and self.settings.primary_key)
        if not self._snapshot and self.settings.replica_identity in ("default", "index"):
            # Debezium drops the snapshot's copy of a row that has changed meanwhile, and with it the TOAST values.
            self._snapshot_incrementally(busy=False)
        self._gaps[-1].append(_now())

    def spell(self) -> None:
        kinds: list[Callable[[], None]] = [self.work.long_transaction, self.work.long_statement, self._alter]
        # Flattening drops truncates, and Maxwell and MongoDB's connector send none.
        if self.debezium and not self.settings.flatten and self.shared.rig != "mongodb":
            kinds.append(lambda: self._lock_table(self.work.truncate))
        if self.settings.primary_key:
            kinds.append(self._snapshot_incrementally)
        if self.debezium:
            kinds.append(self._restart)
        for event in self.random.sample(kinds, 2):
            self.work.changes(6)
            event()
        self.work.changes(6)
        # A mark can overtake the last few batches for another partition, but hardly twice.
        self._catch_up()
        self._catch_up()

    def outage(self, fault: str) -> None:
        """The work goes on while the producer is down."""
        self.events[fault] += 1
        if fault == "promotion":
            self.work.reconnect()
        rig = self.shared.rig
        # Offsets mean nothing on a MySQL replica without GTIDs, nor beside a slot that was made again.
        stranded = fault == "promotion" and (rig == "postgres" or not self.shared.gtids)
        if self.debezium and (stranded or self.random.random() < 0.12):
            self._generation += 1
            self._has_offsets = False
            self._snapshot = not (stranded and rig == "postgres") or self.random.random() < 0.25
            if self._snapshot:
                self.events["second snapshot"] += 1
                self._gaps.append([_now()])
        self.work.changes(self.random.choice([0, 5]))

    def resume(self) -> None:
        self._launch(busy=self.random.random() < 0.5)
        if len(self._gaps[-1]) == 1:
            self._gaps[-1].append(_now())

    def finish(self, folder: Path) -> None:
        events = +self.events
        changed_key = "widen key" in events or ("drop column" in events and not self.settings.primary_key)
        loses_toast = self.settings.flatten == "tombstone" and self.settings.replica_identity in ("default", "index")
        reload_ms = self._reload() if changed_key or loses_toast else None
        if self.debezium:
            self.debezium.remove(self.settings)
        session = self.work.session
        evidence = Evidence(self.shared, self.settings, events, self._gaps, session.rows(), session.audit(), reload_ms)
        session.close()
        save(folder / self.settings.name, evidence, self.kafka.brokers, self.producer.topic(self.settings))

    def _reload(self) -> int:
        """Ends the topic with a new snapshot, for the remedy that asks for one. Returns the time before it."""
        if self.debezium:
            self.debezium.remove(self.settings)
        began_ms = _now() // 1000
        if self.debezium:
            self.debezium.launch(self.settings, self._generation + 1, snapshot=True)
            self._catch_up()
        else:
            self._snapshot_incrementally(busy=False)
        self._catch_up()
        return began_ms

    def _launch(self, busy: bool) -> None:
        if self.debezium:
            self.debezium.launch(self.settings, self._generation, self._snapshot)
        self._catch_up(busy)
        if self.debezium and not self._has_offsets:
            # The first mark may have come in the snapshot. The second has been streamed.
            self._catch_up()
            self.debezium.restart(self.settings)
            self._has_offsets = True

    def _restart(self) -> None:
        self.events["clean restart"] += 1
        self.debezium.restart(self.settings)

    def _alter(self) -> None:
        keyed = self.settings.primary_key
        kinds = [kind for kind in self.work.session.alterations if not self.events[kind]]
        kind = self.random.choice([kind for kind in kinds if keyed or kind not in _NEED_A_KEY])
        self._lock_table(lambda: self.work.alter(kind))
        # The checklist asks for a snapshot after a new default, and some users take one after a rename.
        if kind == "add column with default":
            self._snapshot_incrementally()
        elif kind == "rename column" and keyed and self.random.random() < 0.3:
            self.events["snapshot after rename"] += 1
            self._snapshot_incrementally()

    def _lock_table(self, statement: Callable[[], None]) -> None:
        """Debezium can leave a failed snapshot's transaction open, which holds up DDL until its task is restarted."""
        with ThreadPoolExecutor(1) as pool:
            done = pool.submit(statement)
            while not wait([done], _LOCK_SECONDS).done and self.debezium:
                self._restart()
            done.result()

    def _snapshot_incrementally(self, busy: bool = True) -> None:
        self.events[f"incremental snapshot ({self.settings.incremental})" if self.debezium else "bootstrap"] += 1
        try:
            self._request_snapshot(busy)
        except TimeoutError:
            # Debezium can give a snapshot up without a word.
            if not self.debezium:
                raise
            self._restart()
            self._request_snapshot(busy=False)

    def _request_snapshot(self, busy: bool) -> None:
        self._catch_up()
        token = self._token()
        self.producer.request_snapshot(self.settings, self.work.session, token)
        self._await(lambda: self.producer.has_snapshot(self.settings, token, self._progress), "a snapshot", busy)
        # A read-only snapshot says that it is complete before it sends its last chunk.
        self._catch_up()

    def _catch_up(self, busy: bool = False) -> None:
        """Waits until the producer has sent all that is committed now."""
        token = self._token()
        self._await(lambda: any(token.encode() in message for message in self._progress), "a mark", busy, token)

    def _await(self, condition: Callable[[], bool], what: str, busy: bool, token: str = "") -> None:
        """Marks are written all the while: a producer that is starting misses some, and a snapshot needs traffic."""
        # The amount of work does not depend on the time that the producer takes.
        steps = [lambda: self.work.changes(1)] * 8 * busy
        polls = 0

        def poll() -> bool:
            nonlocal polls
            if steps:
                steps.pop()()
            if polls % 3 == 0:
                self.work.session.mark(token + self._token())
            if polls % 20 == 19 and (failure := self.producer.revive(self.settings)):
                self.events["failed connector"] += 1
                assert self.events["failed connector"] <= _FAILURES_MAX, failure
            polls += 1
            self._progress += [message.value() or b"" for message in self._reader.consume(1000, 0)]
            return not steps and condition()

        wait_until(poll, what, _PATIENCE_SECONDS, pause=0.2)

    def _token(self) -> str:
        self._tokens += 1
        return f"token{self._tokens}x"


def capture(shared: Round, settings: Sequence[Settings], kafka: Kafka, folder: Path) -> dict[str, str]:
    """Leaves a folder for each run. Returns the runs that could not be played to their end, with the reasons."""
    scratch = folder / "servers" / shared.name
    for stale in (scratch, *(folder / each.name for each in settings)):
        shutil.rmtree(stale, ignore_errors=True)
    scratch.mkdir(parents=True)
    module, name = _DATABASES[shared.rig]
    with contextlib.ExitStack() as servers:
        database: Database = getattr(import_module(f"fidelity.{module}"), name)(shared, scratch, servers)
        database.start()
        producer = (Maxwell if shared.rig == "maxwell" else Debezium)(database, kafka)
        runs = [Run(each, producer) for each in settings]
        _together(runs, Run.create)
        producer.start()
        _together(runs, Run.begin, Run.spell)
        for fault in shared.faults:
            note(f"{shared.name}: {fault}")
            producer.kill(fault)
            if fault == "promotion":
                database.promote()
            _together(runs, lambda run, fault=fault: run.outage(fault))
            producer.start()
            _together(runs, Run.resume, Run.spell)
        _together(runs, lambda run: run.finish(folder))
    for data in scratch.glob("data-*"):
        shutil.rmtree(data)
    return {run.settings.name: run.failure for run in runs if run.failure}


def _together(runs: Sequence[Run], *steps: Callable[[Run], None]) -> None:
    """A run that fails takes no further step, and the others go on."""

    def play(run: Run) -> None:
        try:
            for step in steps:
                step(run)
        except Exception:
            run.failure = traceback.format_exc()
            note(f"{run.settings.name}: {run.failure[-3000:]}")

    with ThreadPoolExecutor(len(runs)) as pool:
        pool.map(play, [run for run in runs if not run.failure])


def _now() -> int:
    return time.time_ns() // 1000
