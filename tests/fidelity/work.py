"""Seeded random work on one table. It knows nothing of producers, and counts what it does."""

import contextlib
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from fidelity.database import Database
from fidelity.settings import Settings
from support.values import Row

# Few keys and few values, so that keys come back and a row returns to what it once was.
_IDS = range(1, 41)
_FIRST_ROWS = 20
_TOAST_BYTES = 2100

# Longer than the second in which MySQL counts its time.
_LOCK_SECONDS = 1.2


class Work:
    def __init__(self, database: Database, settings: Settings, events: Counter[str]) -> None:
        self.database, self.settings, self.events = database, settings, events
        self.random = random.Random(f"work {settings.name}")
        self.session = database.session(settings)
        self._optional = ["price", "note", "doc", "label", "legacy"]
        # The keys that an open transaction has changed. The other session keeps off them.
        self._locked: set[int] = set()
        self._append_only = settings.replica_identity == "nothing"

    def reconnect(self) -> None:
        self.session.close()
        self.session = self.database.session(self.settings)

    def fill(self) -> None:
        self.session.insert([self._row(each) for each in self._free(_FIRST_ROWS) or [self._new_id()]])

    def changes(self, count: int) -> None:
        kinds: list[Callable[[], object]] = [self._change] * 8 + [self._transaction] * 3
        for _ in range(count):
            self.random.choice(kinds)()
        if not self.session.ids():
            self.fill()

    def long_transaction(self) -> None:
        """It begins before others and commits after them, and changes rows that they have changed meanwhile."""
        self.events["long transaction"] += 1
        with contextlib.closing(self.database.session(self.settings)) as slow:
            quick = self.session
            slow.begin()
            locked: set[int] = set()
            # MongoDB aborts a transaction that writes a document which has changed since it began.
            touched: set[int] = set()
            for _ in range(3):
                self.session, self._locked = slow, touched if self.database.shared.rig == "mongodb" else set()
                locked |= self._change()
                self.session, self._locked = quick, locked
                for _ in range(3):
                    touched |= self._change()
            slow.end(commit=True)
            self._locked = set()

    def long_statement(self) -> None:
        """An update waits for a row's lock, so it starts before the change that it overwrites."""
        if self._append_only:
            return
        self.events["long statement"] += 1
        ids, waiting = self._live(1), self._values()
        with contextlib.closing(self.database.session(self.settings)) as slow, ThreadPoolExecutor(1) as pool:
            self.session.begin()
            self.session.update(ids, {"quantity": 100})
            done = pool.submit(slow.update, ids, waiting | {"quantity": 102})
            time.sleep(_LOCK_SECONDS)
            self.session.update(ids, {"quantity": 101})
            self.session.end(commit=True)
            done.result()

    def truncate(self) -> None:
        """In PostgreSQL it can be part of a transaction. Elsewhere it commits what came before it."""
        self.events["truncate"] += 1
        self.session.begin()
        self._change()
        self.session.truncate()
        self.fill()
        self.session.end(commit=True)

    def alter(self, kind: str) -> None:
        self.events[kind] += 1
        self.session.alter(kind)
        removed = {"drop column": "legacy", "rename column": "label"}.get(kind)
        added = {"add column": "added", "add column with default": "filled", "rename column": "title"}.get(kind)
        self._optional = [name for name in (*self._optional, added) if name not in (removed, None)]
        # DDL sends no row, so the topic shows it only from the next change.
        self._insert() or self._update()

    def _transaction(self) -> None:
        self.session.begin()
        for _ in range(self.random.randint(2, 6)):
            self._change()
        commit = self.random.random() < 0.85
        self.session.end(commit)
        self.events["transaction" if commit else "rollback"] += 1

    def _change(self) -> set[int]:
        """Returns the keys that it has changed."""
        kinds = [self._insert] * 3
        if not self._append_only:
            kinds += [self._update] * 5 + [self._delete, self._delete, self._replace]
            kinds += [self._change_key] * 2 * (self.database.shared.rig != "mongodb")
        return set(self.random.choice(kinds)())

    def _insert(self) -> Sequence[int]:
        ids = self._free(self.random.choice([1, 1, 3])) or [self._new_id()] * self._append_only
        rows = [self._row(each) for each in ids]
        if rows and not self.settings.primary_key and self.random.random() < 0.3:
            self.events["equal rows"] += 1
            rows.append(rows[0])
        elif rows and self.events["widen key"] and self.random.random() < 0.5:
            rows.append(rows[0] | {"tenant": rows[0]["tenant"] + 3})
        if rows:
            self.session.insert(rows)
        return ids

    def _update(self) -> Sequence[int]:
        if ids := self._live(self.random.choice([1, 1, 1, 4])):
            self.session.update(ids, self._values())
        return ids

    def _delete(self) -> Sequence[int]:
        if ids := self._live(self.random.choice([1, 1, 2])):
            self.session.delete(ids)
        return ids

    def _replace(self) -> Sequence[int]:
        if ids := self._delete():
            self.session.insert([self._row(each) for each in ids])
        return ids

    def _change_key(self) -> Sequence[int]:
        old, new = self._live(1), self._free(1)
        if not (old and new):
            return []
        self.events["key change"] += 1
        self.session.update(old, {"id": new[0]})
        return [*old, *new]

    def _live(self, count: int) -> list[int]:
        return self._sample([each for each in self.session.ids() if each not in self._locked], count)

    def _free(self, count: int) -> list[int]:
        taken = self._locked.union(self.session.ids())
        return self._sample([each for each in _IDS if each not in taken], count)

    def _new_id(self) -> int:
        return self.random.randrange(100, 10**9)

    def _sample(self, ids: list[int], count: int) -> list[int]:
        return self.random.sample(ids, min(count, len(ids)))

    def _row(self, key: int) -> Row:
        fixed = {"id": key, "tenant": self.random.randint(1, 3), "quantity": self.random.randrange(4)}
        return fixed | {name: self._value(name) for name in self._optional}

    def _values(self) -> Row:
        names = self.random.sample(self._optional, self.random.choice([0, 0, 1, 2]))
        return {name: self._value(name) for name in names} or {"quantity": self.random.randrange(4)}

    def _value(self, name: str) -> object:
        number = self.random.randrange(5)
        if number == 0:
            return None
        if name == "price":
            return Decimal(number * 1250 - 2500) / 100
        if name == "doc":
            return str(number) * (_TOAST_BYTES if self.database.shared.rig == "postgres" and number > 2 else 3)
        return f'Zoë "{number}"' if name in ("note", "label", "title") else number
