"""Real Apache Kafka nodes on loopback, started through kafka/broker."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import TESTS
from support.network import HOST, free_ports

SCRIPT = TESTS / "kafka" / "broker"

# A short-lived broker spends more on optimising its code than it gains.
QUICK_START = "-XX:TieredStopAtLevel=1"

# Ends a dead member's transaction soon after its timeout. Only for brokers that never restart: with this setting,
# Kafka 4.4.0 loses the abort marker of a transaction that expires while the broker starts.
QUICK_ABORTS = {"transaction.abort.timed.out.transaction.cleanup.interval.ms": "500"}

PORTS_PER_NODE = 8


def fetch(what: str) -> Path:
    """The folder of Kafka's "jars", of Kafka Connect's "plugins", or of the jars of "flink"."""
    return Path(subprocess.run([SCRIPT, what], check=True, stdout=subprocess.PIPE, text=True).stdout.strip())


def stop_nodes(folder: Path) -> None:
    for pid in folder.glob("**/node-*/pid"):
        subprocess.run([SCRIPT, "stop", pid.parent], check=True)


class Cluster:
    """Nodes are numbered from 1. Each has PORTS_PER_NODE ports: clients, controller, then free for listeners."""

    def __init__(self, folder: Path, size: int = 1, java_options: str = "") -> None:
        self.folder = folder
        self.nodes = list(range(1, size + 1))
        self.settings: dict[str, str] = {}
        self._first_port = free_ports(size * PORTS_PER_NODE)
        self._java_options = java_options
        if size > 1:
            self.settings = {
                "controller.quorum.voters": ",".join(f"{node}@{HOST}:{self.port(node) + 1}" for node in self.nodes),
                "default.replication.factor": "3",
                "min.insync.replicas": "2",
                "offsets.topic.replication.factor": "3",
                "transaction.state.log.replication.factor": "3",
                "transaction.state.log.min.isr": "2",
                "broker.heartbeat.interval.ms": "500",
                "broker.session.timeout.ms": "4000",
            }

    def __enter__(self) -> "Cluster":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        stop_nodes(self.folder)

    @property
    def brokers(self) -> str:
        return ",".join(f"{HOST}:{self.port(node)}" for node in self.nodes)

    def port(self, node: int = 1) -> int:
        return self._first_port + (node - 1) * PORTS_PER_NODE

    def start(self) -> None:
        # No node answers before a majority of them runs.
        try:
            with ThreadPoolExecutor(len(self.nodes)) as pool:
                list(pool.map(self.start_node, self.nodes))
        except BaseException:
            stop_nodes(self.folder)
            raise

    def start_node(self, node: int) -> None:
        settings = [f"{name}={value}" for name, value in (self.settings | {"node.id": str(node)}).items()]
        command = [SCRIPT, "start", self.folder / f"node-{node}", str(self.port(node)), *settings]
        subprocess.run(command, check=True, env=os.environ | {"KAFKA_JAVA_OPTIONS": self._java_options})

    def stop_node(self, node: int, signal: str) -> None:
        subprocess.run([SCRIPT, "stop", self.folder / f"node-{node}", signal], check=True)
