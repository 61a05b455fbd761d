"""The writer of the input and the reader of the feeds. Each is a process, and neither is ever disturbed."""

import json
import time
from dataclasses import dataclass
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Event

from confluent_kafka import KafkaError, KafkaException, Message, murmur2

from support.kafka import Kafka
from support.workload import Workload


@dataclass(frozen=True)
class Stream:
    source_topic: str
    feed_topic: str
    scd_type: int


@dataclass(frozen=True)
class Plan:
    """Every stream gets the first `events` events of the workload."""

    brokers: str
    streams: list[Stream]
    workload: Workload
    events: int


def write_input(plan: Plan, rate: float, allowed: Synchronized) -> None:
    """Sends `rate` events a second to each stream, but never more than `allowed` in all."""
    failures: list[KafkaError] = []
    producer = Kafka(plan.brokers).producer(
        linger_ms=50,
        message_timeout_ms=0,
        delivery_report_only_error=True,
        on_delivery=lambda error, _: failures.append(error),
    )
    sent, last = 0, time.monotonic()
    while sent < plan.events:
        time.sleep(0.05)
        now = time.monotonic()
        end, last = min(sent + max(round(rate * (now - last)), 1), allowed.value), now
        for stream in plan.streams:
            plan.workload.produce(producer, stream.source_topic, range(sent, end))
        sent = end
    producer.flush()
    assert not failures, f"cannot write the input: {failures[0]}"


class FeedReader:
    """Holds each committed record to the one that its key must have next, so that a loss or a double shows at once."""

    def __init__(self, plan: Plan, partitions: dict[str, int]) -> None:
        keys = range(plan.workload.keys)
        self._expected = {
            stream.feed_topic: [plan.workload.feed(key, plan.events, stream.scd_type) for key in keys]
            for stream in plan.streams
        }
        self._next = {topic: [next(values, None) for values in by_key] for topic, by_key in self._expected.items()}
        self._homes = {
            topic: [murmur2(b'{"id":%d}' % key, count) for key in keys] for topic, count in partitions.items()
        }
        self.unfinished_keys = sum(value is not None for values in self._next.values() for value in values)

    def accept(self, message: Message) -> None:
        topic, value = message.topic(), json.loads(message.value().decode())
        key, upcoming = value["id"], self._next[topic]
        if value != upcoming[key] or message.partition() != self._homes[topic][key]:
            raise AssertionError(
                f"{topic} partition {message.partition()} offset {message.offset()} holds\n  {value}\n"
                f"where partition {self._homes[topic][key]} should hold\n  {upcoming[key] or 'no more of this key'}"
            )
        upcoming[key] = next(self._expected[topic][key], None)
        self.unfinished_keys -= upcoming[key] is None


def read_feeds(plan: Plan, checked: Synchronized, complete: Event, members_stopped: Event) -> None:
    """Counts records in `checked` and sets `complete` after the last. It then reads to the ends, for any surplus."""
    kafka = Kafka(plan.brokers)
    partitions = {stream.feed_topic: kafka.partitions(stream.feed_topic) for stream in plan.streams}
    reader = FeedReader(plan, partitions)
    consumer = kafka.reader(partitions, enable_partition_eof=True, fetch_wait_max_ms=200)
    reached: dict[tuple[str, int], int] = {}
    ends: dict[tuple[str, int], int] = {}
    while not ends or any(reached.get(place, 0) < end for place, end in ends.items()):
        count = 0
        for message in consumer.consume(10_000, 0.2):
            error = message.error()
            if not error:
                reader.accept(message)
                count += 1
            elif error.code() == KafkaError._PARTITION_EOF:
                reached[message.topic(), message.partition()] = message.offset()
            elif error.fatal() or error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise KafkaException(error)
        checked.value += count
        if not reader.unfinished_keys:
            complete.set()
        if not ends and members_stopped.is_set():
            ends = {(topic, at): end for topic in partitions for at, end in enumerate(kafka.ends(topic))}
    consumer.close()
