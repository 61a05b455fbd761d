"""The bytes that a folder takes on disk, and a topic on its broker."""

import io
import socket
import struct
from pathlib import Path

from support.kafka import Kafka
from support.waiting import PATIENCE_SECONDS

_DESCRIBE_LOG_DIRS, _VERSION = 35, 1


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def topic_bytes(kafka: Kafka, topic: str) -> int:
    """On the first broker, compressed. librdkafka has no call for this request."""
    count, name = kafka.partitions(topic), topic.encode()
    request = struct.pack(">hhih", _DESCRIBE_LOG_DIRS, _VERSION, 0, 0)
    request += struct.pack(f">ih{len(name)}si{count}i", 1, len(name), name, count, *range(count))
    host, _, port = kafka.brokers.split(",")[0].rpartition(":")
    with socket.create_connection((host, int(port)), PATIENCE_SECONDS) as broker, broker.makefile("rb") as stream:
        broker.sendall(struct.pack(">i", len(request)) + request)
        reply = io.BytesIO(stream.read(int.from_bytes(stream.read(4))))

    def take(layout: str) -> tuple[int, ...]:
        return struct.unpack(f">{layout}", reply.read(struct.calcsize(f">{layout}")))

    total = 0
    _correlation, _throttle, folders = take("iii")
    for _ in range(folders):
        error, path_length = take("hh")
        if error:
            raise RuntimeError(f"the broker cannot describe its logs: error {error}")
        for _ in range(take(f"{path_length}xi")[0]):
            (partitions,) = take(f"{take('h')[0]}xi")
            total += sum(take("iqq?")[1] for _ in range(partitions))
    return total
