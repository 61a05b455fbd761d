"""Starts Tideline, or a peer, on a job's topics."""

import functools
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.inputs import PARTITIONS
from support import TESTS
from support.cluster import fetch
from support.jobs import KafkaJob, flow
from support.product import Process

NAMES = {"tideline": "Tideline", "streams": "Kafka Streams", "flink": "Flink SQL"}

_PEERS = {"streams": ("StreamsPeer", "jars"), "flink": ("FlinkPeer", "flink-peer")}
_JVM_TERMINATED = 128 + 15


@dataclass(frozen=True)
class Running:
    process: Process
    group: str
    changelog: str
    stop_status: int


def start_tideline(job: KafkaJob, topic: str, scd_type: int, flags: Sequence[str], repartition: bool) -> Running:
    job.connection = ["-b", job.kafka.brokers, "--name", job.name, *flags]
    keys = "KEYS (order_id)" if repartition else ""
    job.pipeline.write_text(f"CREATE SOURCE src WITH (topic = '{topic}');\n" + flow(keys, scd_type))
    return Running(job.start(), job.name, job.own_topic("changelog"), 0)


def start_peer(job: KafkaJob, topic: str, scd_type: int, program: str, classes: Path) -> Running:
    feed = job.own_topic("feed")
    job.kafka.create(feed, PARTITIONS)
    job.state.mkdir()
    options = ["-Xmx2g", "-XX:+UseParallelGC", f"-Djava.io.tmpdir={job.folder}"]
    java = ["java", *options, "-cp", _compile(program, classes), _PEERS[program][0]]
    arguments = [job.kafka.brokers, topic, feed, *([str(scd_type)] if program == "streams" else []), str(job.state)]
    process = Process([*java, *arguments], job.folder / "peer")
    return Running(process, f"{feed}-app", f"{feed}-app-rows-changelog", _JVM_TERMINATED)


@functools.cache
def _compile(program: str, classes: Path) -> str:
    """Returns the class path."""
    name, jars = _PEERS[program]
    path = f"{classes}:{fetch(jars)}/*"
    subprocess.run(["javac", "-proc:none", "-cp", path, "-d", classes, TESTS / "bench" / f"{name}.java"], check=True)
    return path
