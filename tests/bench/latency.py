"""The time from a change's `produce` call until a read_committed consumer has all its feed records."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime

from confluent_kafka import Consumer, KafkaException, Producer

from bench.inputs import PARTITIONS, read_command
from bench.runs import Bench, Run
from support.waiting import PATIENCE_SECONDS, wait_until

EPOCH_MS = 1_790_000_000_000
TICK_SECONDS = 0.005
# It holds __stamp, whose parsing waits until the run is over.
TAIL_BYTES = 64

Arrivals = list[tuple[float, list[bytes]]]


@dataclass(frozen=True)
class Latency:
    p50_ms: float
    p99_ms: float
    max_ms: float
    events_per_second: float
    driver_share: float


def _produce(producer: Producer, topic: str, records: list[list[bytes]], rate: int) -> list[float]:
    """Returns when each was sent."""
    start, sent = time.monotonic(), []
    while len(sent) < len(records):
        for key, value in records[len(sent) : int((time.monotonic() - start) * rate)]:
            sent.append(time.monotonic())
            producer.produce(topic, value, key)
        producer.poll(0)
        time.sleep(TICK_SECONDS)
    producer.flush(PATIENCE_SECONDS)
    return sent


def _consume(consumer: Consumer, count: int) -> Arrivals:
    arrivals, latest = [], time.monotonic()
    while count > 0:
        if messages := consumer.consume(10_000, TICK_SECONDS):
            latest = time.monotonic()
            if error := next(filter(None, (message.error() for message in messages)), None):
                raise KafkaException(error)
            arrivals.append((latest, [message.value()[-TAIL_BYTES:] for message in messages]))
            count -= len(messages)
        elif time.monotonic() - latest > PATIENCE_SECONDS:
            raise TimeoutError(f"{count} feed records never came")
    return arrivals


def _event_number(tail: bytes) -> int:
    stamp = tail.partition(b'"__stamp":"')[2].partition(b'"')[0]
    return round(datetime.fromisoformat(stamp.decode()).timestamp() * 1000) - EPOCH_MS


def measure_latency(bench: Bench, run: Run, rate: int) -> Latency:
    """The first event shows that the program is ready. The first third warms it up, and is left out."""
    kafka, counts, records = bench.kafka, bench.inputs.counts(run.workload), bench.inputs.records(run.workload)
    feed_records = len(records) + (counts.updates if run.scd_type == 2 else 0)
    with bench.job() as job:
        topic, feed = job.topic(), job.own_topic("feed")
        kafka.create(topic, PARTITIONS)
        producer = kafka.producer(linger_ms=5, delivery_report_only_error=True)
        _produce(producer, topic, records[:1], rate)
        with bench.start(job, run, topic) as running, ThreadPoolExecutor(1) as pool:
            wait_until(lambda: sum(kafka.committed(running.group, topic).values()), "the first commit")
            consumer = kafka.reader({feed: kafka.partitions(feed)})
            _consume(consumer, 1)
            start, start_cpu = time.monotonic(), time.process_time()
            sending = pool.submit(_produce, producer, topic, records[1:], rate)
            arrivals = _consume(consumer, feed_records - 1)
            share = (time.process_time() - start_cpu) / (time.monotonic() - start)
            consumer.close()
            sent = dict(enumerate(sending.result(), 2))
        bench.inputs.check_feed(read_command(kafka.brokers, feed), run.workload, run.scd_type)

    read = {_event_number(tail): at for at, tails in arrivals for tail in tails}
    warm = range(len(records) // 3, len(records) + 1)
    delays = [(read[number] - sent[number]) * 1000 for number in warm]
    percentiles = statistics.quantiles(delays, n=100)
    return Latency(percentiles[49], percentiles[98], max(delays), len(warm) / (sent[warm[-1]] - sent[warm[0]]), share)
