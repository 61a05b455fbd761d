"""A stream of Debezium changes whose feed is known record by record, and is cheap to make and to check.

Event n is change number n // keys of key n % keys. Every seventh change of a key is a delete; each of the others
gives the row new values.
"""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from confluent_kafka import Producer

from support.jobs import Job, flow
from support.records import Record
from support.values import Row, assert_same_rows, instant

_FIRST_SECOND = 1_704_067_200
_EVENT = (
    '{"before":%s,"after":%s,"source":{"version":"3.7.1.Final","connector":"postgresql","name":"shop","ts_ms":%d,'
    '"snapshot":"false","db":"shop","sequence":"[\\"%d\\",\\"%d\\"]","ts_us":%d,"schema":"public","table":"orders",'
    '"txId":%d,"lsn":%d},"op":"%s","ts_ms":%d}'
)


@dataclass(frozen=True)
class Workload:
    keys: int

    def event(self, number: int) -> tuple[bytes, bytes]:
        """The Kafka key and value."""
        turn, key = divmod(number, self.keys)
        identity = f'{{"id":{key}}}'
        if _deletes(key, turn):
            op, before, after = "d", identity, "null"
        else:
            op = "c" if turn == 0 or _deletes(key, turn - 1) else "u"
            before, after = "null", f'{{"id":{key},"event":{number},"note":"order {key} turn {turn}"}}'
        micros, lsn = _FIRST_SECOND * 1_000_000 + _elapsed_us(number), 1000 + number * 8
        value = _EVENT % (before, after, micros // 1000, lsn, lsn, micros, number, lsn, op, micros // 1000)
        return identity.encode(), value.encode()

    def table(self, events: int) -> list[Row]:
        """The current rows after the first `events` events."""
        last = (divmod(number, self.keys) for number in range(max(events - self.keys, 0), events))
        return [self._row(key, turn) for turn, key in last if not _deletes(key, turn)]

    def feed(self, key: int, events: int, scd_type: int) -> Iterator[Row]:
        """The feed values of one key after the first `events` events."""
        seq, stored = 0, None
        for turn, number in enumerate(range(key, events, self.keys)):
            stamp = _stamp(number)
            row = None if _deletes(key, turn) else self._row(key, turn)
            if scd_type == 1:
                changes = [("U" if row else "D", row or stored)] if stored else [("I", row)] if row else []
            else:
                row = row and row | {"__START_AT": stamp, "__END_AT": None}
                changes = [("U", stored | {"__END_AT": stamp})] if stored else []
                changes += [("I", row)] if row else []
            for change, image in changes:
                seq += 1
                yield image | {"__change": change, "__seq": seq, "__stamp": stamp, "__late": False}
            stored = row

    def produce(self, producer: Producer, topic: str, numbers: Iterable[int]) -> None:
        """Queues the events. The caller flushes the producer."""
        for number in numbers:
            key, value = self.event(number)
            while True:
                try:
                    producer.produce(topic, value, key)
                    break
                except BufferError:
                    producer.poll(0.1)
        producer.poll(0)

    def _row(self, key: int, turn: int) -> Row:
        return {"id": key, "event": turn * self.keys + key, "note": f"order {key} turn {turn}"}


@dataclass(frozen=True)
class Table:
    name: str
    scd_type: int
    repartition: bool = False

    @property
    def source(self) -> str:
        return f"{self.name}_changes"


BOTH_TYPES = (Table("latest", 1), Table("versions", 2))


class Traffic:
    """Defines a job's tables, sends each the same workload, and holds their feeds to it."""

    def __init__(self, job: Job, keys: int = 60, tables: tuple[Table, ...] = BOTH_TYPES, partitions: int = 3) -> None:
        self.job = job
        self.tables = tables
        self.workload = Workload(keys)
        self.events = 0
        for table in tables:
            job.source(table.source, partitions, repartition="true" if table.repartition else "auto")
        job.define("".join(flow("KEYS (id)", table.scd_type, table.name, table.source) for table in tables))

    def send(self, count: int) -> None:
        records = [Record(*self.workload.event(number)) for number in range(self.events, self.events + count)]
        self.events += count
        for table in self.tables:
            self.job.add(records, table.source)

    def output_size(self) -> int:
        return sum(self.job.output_size(table.name) for table in self.tables)

    def await_feeds(self) -> None:
        """Waits until all that was sent is in the feeds, and checks them."""
        for table in self.tables:
            self._await_feed(table)

    def check(self, everywhere: bool = False) -> None:
        """Each feed is exactly as expected, and builds the stored table: the local one, or the whole group's."""
        dump = self.job.command if everywhere else self.job.local
        for table in self.tables:
            feed = self.job.feed(table.scd_type, table=table.name)
            assert sorted(feed.values, key=_place) == self._expected(table)
            assert_same_rows(dump("dump", table.name).objects, feed.rows)

    def _await_feed(self, table: Table) -> None:
        expected = self._expected(table)

        def complete() -> list[Row] | None:
            values = self.job.feed(table.scd_type, table=table.name).values
            return values if len(values) >= len(expected) else None

        assert sorted(self.job.wait_until(complete, f"the feed of {table.name}", pause=0.3), key=_place) == expected

    def _expected(self, table: Table) -> list[Row]:
        keys = range(self.workload.keys)
        return [value for key in keys for value in self.workload.feed(key, self.events, table.scd_type)]


def _place(value: Row) -> tuple[int, int]:
    return value["id"], value["__seq"]


def _deletes(key: int, turn: int) -> bool:
    return (key + turn) % 7 == 6


def _elapsed_us(number: int) -> int:
    return 2 * number + 1


def _stamp(number: int) -> str:
    seconds, micros = divmod(_elapsed_us(number), 1_000_000)
    return f"{_whole_second(seconds)}.{micros:06}Z"


@functools.cache
def _whole_second(seconds: int) -> str:
    return instant((_FIRST_SECOND + seconds) * 1_000_000).partition(".")[0]
