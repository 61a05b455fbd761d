"""The tests' own Kafka client: it fills topics, reads what was committed, and changes the cluster behind Tideline."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
    murmur2,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
)

from support.records import Record
from support.waiting import PATIENCE_SECONDS, wait_until

_MESSAGE_BYTES_MAX = 32 << 20

# Test records keep their own timestamps, which can lie years before or after the broker's clock.
_SOURCE_TOPIC = {
    "retention.ms": "-1",
    "message.timestamp.after.max.ms": str(2**63 - 1),
    "max.message.bytes": str(_MESSAGE_BYTES_MAX),
}

# The cleaner leaves the active segment alone, so segments must roll all the time.
EAGER_COMPACTION = {"segment.ms": "1000", "min.cleanable.dirty.ratio": "0.01", "min.compaction.lag.ms": "0"}


class Kafka:
    def __init__(self, brokers: str) -> None:
        self.brokers = brokers
        self._settings = {"bootstrap.servers": brokers, "log_level": 2, "reconnect.backoff.max.ms": 500}
        self.admin = AdminClient(self._settings)

    def topics(self) -> dict[str, Any]:
        return self.admin.list_topics(timeout=PATIENCE_SECONDS).topics

    def partitions(self, topic: str) -> int:
        """0 for a topic that does not exist."""
        return len(self.admin.list_topics(topic, timeout=PATIENCE_SECONDS).topics[topic].partitions)

    def create(self, topic: str, partitions: int, config: Mapping[str, str] | None = None) -> None:
        """Without a `config`, the topic suits any source record."""
        new = NewTopic(topic, partitions, -1, config=dict(_SOURCE_TOPIC if config is None else config))
        self.admin.create_topics([new])[topic].result()
        self._await_partitions(topic, partitions)

    def grow(self, topic: str, partitions: int) -> None:
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        self._await_partitions(topic, partitions)

    def delete(self, *topics: str) -> None:
        for future in self.admin.delete_topics(list(topics)).values():
            future.result()
        wait_until(lambda: not self.topics().keys() & topics, f"the deletion of {topics}")

    def expire(self, topic: str, partition: int, before_offset: int) -> None:
        for future in self.admin.delete_records([TopicPartition(topic, partition, before_offset)]).values():
            future.result()

    def config(self, topic: str) -> dict[str, str]:
        (future,) = self.admin.describe_configs([ConfigResource("topic", topic)]).values()
        return {name: entry.value for name, entry in future.result().items()}

    def configure(self, topic: str, config: Mapping[str, str]) -> None:
        entries = [ConfigEntry(*entry, incremental_operation=AlterConfigOpType.SET) for entry in config.items()]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()
        wait_until(lambda: config.items() <= self.config(topic).items(), f"the settings of {topic}")

    def ends(self, topic: str) -> list[int]:
        """Each partition's high watermark, beyond any open transaction."""
        return wait_until(lambda: self._try_ends(topic), f"the leaders of {topic}")

    def committed(self, group: str, topic: str) -> dict[int, int]:
        """The group's offsets by partition: none while its coordinator cannot be reached."""
        try:
            reply = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group].result()
        except KafkaException:
            return {}
        return {at.partition: at.offset for at in reply.topic_partitions if at.topic == topic and at.offset >= 0}

    def members(self, group: str) -> int:
        """The size of the group once it is stable, and 0 before."""
        try:
            description = self.admin.describe_consumer_groups([group])[group].result()
        except KafkaException:
            return 0
        return len(description.members) if description.state == ConsumerGroupState.STABLE else 0

    def producer(self, **settings: object) -> Producer:
        defaults = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "compression.type": "lz4",
            "message.max.bytes": _MESSAGE_BYTES_MAX,
            "queue.buffering.max.messages": 1_000_000,
        }
        return Producer(self._settings | defaults | _dotted(settings))

    def send(self, topic: str, records: Iterable[Record]) -> None:
        failures: list[KafkaError] = []
        producer = self.producer(linger_ms=20, on_delivery=lambda error, _: error and failures.append(error))
        partitions = self.partitions(topic)
        # Left to itself, a new client can wait up to a second before it looks for a topic's leaders.
        producer.list_topics(topic, timeout=PATIENCE_SECONDS)
        for record in records:
            producer.produce(
                topic,
                record.value,
                record.key,
                partition=home(record, partitions),
                timestamp=record.timestamp_ms,
                headers=record.headers,
            )
        assert producer.flush(PATIENCE_SECONDS) == 0 and not failures, f"cannot fill {topic}: {failures[:1]}"

    def reader(self, topics: Mapping[str, int], **settings: object) -> Consumer:
        """A `read_committed` consumer at the start of the topics, which are given with their partition counts."""
        defaults = {
            "group.id": "test-reader",
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "auto.offset.reset": "error",
            "fetch.wait.max.ms": 20,
            "fetch.queue.backoff.ms": 10,
        }
        consumer = Consumer(self._settings | defaults | _dotted(settings))
        for topic in topics:
            consumer.list_topics(topic, timeout=PATIENCE_SECONDS)
        consumer.assign(
            [TopicPartition(topic, at, OFFSET_BEGINNING) for topic, count in topics.items() for at in range(count)]
        )
        return consumer

    def read(self, topic: str) -> list[Record]:
        """All committed records, by partition and offset. It waits for the transactions that are open now."""
        if not self.partitions(topic):
            return []
        ends = self.ends(topic)
        unread = {partition for partition, end in enumerate(ends) if end}
        records = []
        consumer = self.reader({topic: len(ends)}, enable_partition_eof=True)
        deadline = time.monotonic() + PATIENCE_SECONDS
        try:
            while unread:
                assert time.monotonic() < deadline, f"a transaction stays open in {topic}, partitions {unread}"
                for message in consumer.consume(10_000, 0.02):
                    if not message.error():
                        records.append(_record(message))
                    elif message.error().code() != KafkaError._PARTITION_EOF:
                        raise KafkaException(message.error())
                    elif message.offset() >= ends[message.partition()]:
                        unread.discard(message.partition())
        finally:
            consumer.close()
        return sorted(records, key=lambda record: (record.partition, record.offset))

    def _try_ends(self, topic: str) -> list[int]:
        request = {TopicPartition(topic, at): OffsetSpec.latest() for at in range(self.partitions(topic))}
        if not request:
            return []
        futures = self.admin.list_offsets(request, isolation_level=IsolationLevel.READ_UNCOMMITTED)
        try:
            return [futures[at].result().offset for at in request]
        except KafkaException:
            return []

    def _await_partitions(self, topic: str, count: int) -> None:
        wait_until(lambda: len(self._try_ends(topic)) == count, f"the partitions of {topic}", pause=0.02)


def home(record: Record, partitions: int) -> int:
    if record.partition is not None:
        return record.partition
    return 0 if record.key is None else murmur2(record.key, partitions)


def _dotted(settings: Mapping[str, object]) -> dict[str, object]:
    """librdkafka's names for keyword arguments. The Python client's callbacks keep their underscores."""
    return {name if callable(value) else name.replace("_", "."): value for name, value in settings.items()}


def _record(message: Any) -> Record:
    headers = dict(message.headers() or [])
    return Record(
        message.key(), message.value(), headers, message.timestamp()[1], message.partition(), message.offset()
    )
