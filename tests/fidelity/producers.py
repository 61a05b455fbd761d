"""Debezium in a Kafka Connect worker, and Maxwell. One process serves all the runs of a round.

Their settings follow docs/producers.md: each is either varied, or is what the checklist asks for.
"""

import contextlib
import json
import random
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from confluent_kafka import KafkaException

from fidelity.database import CACHE, Database, Session
from fidelity.settings import Settings
from support import debezium
from support.cluster import QUICK_START
from support.kafka import Kafka
from support.network import HOST
from support.servers import check_running, serve
from support.values import Row
from support.waiting import wait_until

_JARS = CACHE / "producers"

_POSITION_FIELDS = {
    "postgres": ",source.sequence,source.lsn",
    "mysql": ",source.server_id,source.gtid,source.file,source.pos,source.row",
    "mariadb": ",source.server_id,source.gtid,source.file,source.pos,source.row",
    "mongodb": "",
}


class Producer(ABC):
    """It sends a run's `items` to `topic(settings)`, and whatever else it has to the topic `NAME.progress`."""

    def __init__(self, database: Database, kafka: Kafka) -> None:
        self.database, self.kafka = database, kafka
        self.shared, self.folder = database.shared, database.folder
        self._process = database.servers.enter_context(contextlib.ExitStack())

    def kill(self, fault: str) -> None:
        self._process.close()

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def topic(self, settings: Settings) -> str: ...

    @abstractmethod
    def revive(self, settings: Settings) -> str | None:
        """Restarts the run's connector if it has failed, as its operator would, and returns the failure."""

    @abstractmethod
    def request_snapshot(self, settings: Settings, session: Session, token: str) -> None:
        """Has the table read again while the stream goes on."""

    @abstractmethod
    def has_snapshot(self, settings: Settings, token: str, progress: Sequence[bytes]) -> bool: ...


class Debezium(Producer):
    """The worker stores offsets only when a task stops, so a kill redelivers all since the last `restart`."""

    def __init__(self, database: Database, kafka: Kafka) -> None:
        super().__init__(database, kafka)
        self._connectors: dict[str, str] = {}

    def start(self) -> None:
        rig = self.shared.rig
        settings: Row = {"offset.flush.interval.ms": 86_400_000, "task.shutdown.graceful.timeout.ms": 120_000}
        settings |= {"offset.flush.timeout.ms": 120_000, "producer.batch.size": 256 << 10}
        if rig != "postgres":
            settings["plugin.path"] = _JARS / rig
        jars = _JARS / "connect/jars" if rig in ("mariadb", "mongodb") else None
        self._worker = self._process.enter_context(
            debezium.connect(self.folder, self.kafka.brokers, None, settings, jars)
        )

    def launch(self, settings: Settings, generation: int, snapshot: bool) -> None:
        """Each generation is a connector of another name, which starts without offsets."""
        name = self._connectors[settings.name] = f"{settings.name}-{generation}"
        config = self._config(settings) | self.database.connector(settings, self.folder / name)
        config["snapshot.mode"] = "initial" if snapshot else "no_data"
        texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in config.items()}
        self._worker.call("PUT", f"/connectors/{name}/config", texts)

    def restart(self, settings: Settings) -> None:
        self._worker.call("POST", f"/connectors/{self._connectors[settings.name]}/tasks/0/restart")

    def remove(self, settings: Settings) -> None:
        self._worker.call("DELETE", f"/connectors/{self._connectors[settings.name]}")

    def topic(self, settings: Settings) -> str:
        return f"{settings.name}.{self.database.table(settings, 'items')}"

    def revive(self, settings: Settings) -> str | None:
        for task in self._worker.call("GET", f"/connectors/{self._connectors[settings.name]}/status")["tasks"]:
            if task["state"] == "FAILED":
                self.restart(settings)
                return task["trace"]
        return None

    def request_snapshot(self, settings: Settings, session: Session, token: str) -> None:
        data = {"type": "incremental", "data-collections": [self.database.table(settings, "items")]}
        request = {"id": token, "type": "execute-snapshot", "data": data}
        if settings.incremental == "read-only":
            with self._signal_file(settings).open("a") as signals:
                signals.write(json.dumps(request) + "\n")
        else:
            session.signal(request)

    def has_snapshot(self, settings: Settings, token: str, progress: Sequence[bytes]) -> bool:
        return any(f'"{token}"'.encode() in message and b'"COMPLETED"' in message for message in progress)

    def _signal_file(self, settings: Settings) -> Path:
        return self.folder / f"{settings.name}.signals"

    def _config(self, settings: Settings) -> Row:
        # The order of the tables decides which of them has the first and the last row of a snapshot.
        tables = random.Random(settings.name).sample(["items", "progress", "signals"], 3)
        included = "collection.include.list" if self.shared.rig == "mongodb" else "table.include.list"
        config = {
            "topic.prefix": settings.name,
            included: ",".join(self.database.table(settings, table) for table in tables),
            "skipped.operations": "none",
            "poll.interval.ms": 200,
            "incremental.snapshot.chunk.size": 8,
            "notification.enabled.channels": "sink",
            "notification.sink.topic.name": f"{settings.name}.progress",
        }
        for part in ("key", "value"):
            config[f"{part}.converter"] = debezium.JSON_CONVERTER
            config[f"{part}.converter.schemas.enable"] = settings.schemas
            config[f"{part}.converter.replace.null.with.default"] = False
        if settings.incremental == "read-only":
            config |= {"read.only": True, "signal.enabled.channels": "file", "signal.poll.interval.ms": 300}
            config["signal.file"] = str(self._signal_file(settings))
        else:
            config["signal.data.collection"] = self.database.table(settings, "signals")
        return config | self._transforms(settings)

    def _transforms(self, settings: Settings) -> Row:
        router = "org.apache.kafka.connect.transforms.RegexRouter"
        transforms: dict[str, Row] = {}
        if settings.ddl_in_topic:
            transforms["ddl"] = {"type": router, "regex": settings.name, "replacement": self.topic(settings)}
        transforms["rest"] = {"type": router, "regex": r"(?!.*\.items$).*", "replacement": f"{settings.name}.progress"}
        if settings.flatten:
            transforms["flatten"] = {
                "type": "io.debezium.connector.mongodb.transforms.ExtractNewDocumentState"
                if self.shared.rig == "mongodb"
                else "io.debezium.transforms.ExtractNewRecordState",
                "add.fields": "op,source.ts_us,source.snapshot" + _POSITION_FIELDS[self.shared.rig],
                "delete.tombstone.handling.mode": settings.flatten,
                "replace.null.with.default": False,
            }
        return {"transforms": ",".join(transforms)} | {
            f"transforms.{name}.{option}": value
            for name, options in transforms.items()
            for option, value in options.items()
        }


class Maxwell(Producer):
    """It stores its position in the database every second, and finds it again on a replica by its heartbeats."""

    def start(self) -> None:
        # Maxwell also sends the requests for bootstraps, to a topic that all rounds share.
        with contextlib.suppress(KafkaException):
            self.kafka.create("maxwell.bootstrap", 1)
        # Its binlog client cannot log in without a password.
        self.database.execute("GRANT ALL ON *.* TO maxwell@localhost IDENTIFIED BY 'maxwell'")
        options = {
            "host": HOST,
            "port": self.database.port,
            "user": "maxwell",
            "password": "maxwell",
            "producer": "kafka",
            "kafka.bootstrap.servers": self.kafka.brokers,
            "kafka_topic": "%{database}.%{table}",
            "producer_partition_by": self.shared.partition_by,
            "filter": "exclude: *.*, include: *.items, include: *.progress",
            "output_binlog_position": json.dumps(self.shared.positions),
            "output_xoffset": json.dumps(self.shared.positions),
            "output_server_id": json.dumps(self.shared.positions),
            "master_recovery": "true",
            "bootstrapper": "sync",
        }
        java = [
            CACHE / "java-11/bin/java",
            "-Xmx256m",
            "-XX:+UseSerialGC",
            QUICK_START,
            "-cp",
            f"{_JARS}/maxwell/jars/*",
        ]
        command = [*java, "com.zendesk.maxwell.Maxwell", *(f"--{name}={value}" for name, value in options.items())]
        self._log = self.folder / "maxwell.log"
        self._server = self._process.enter_context(serve(command, self._log, signal.SIGKILL, cwd=self.folder))

    def kill(self, fault: str) -> None:
        # On a replica Maxwell starts from its last heartbeat, and fails if there was DDL after that.
        if fault == "promotion":
            passed = f"SELECT 1 FROM maxwell.positions WHERE last_heartbeat_read > {time.time_ns() // 10**6}"
            wait_until(lambda: self.database.execute(passed), "Maxwell's heartbeat", pause=0.3)
        super().kill(fault)

    def topic(self, settings: Settings) -> str:
        return f"{settings.name}.items"

    def revive(self, settings: Settings) -> None:
        check_running(self._server, self._log)

    def request_snapshot(self, settings: Settings, session: Session, token: str) -> None:
        request = "INSERT INTO maxwell.bootstrap (database_name, table_name) VALUES (%s, 'items')"
        session.execute(request, [settings.name])

    def has_snapshot(self, settings: Settings, token: str, progress: Sequence[bytes]) -> bool:
        waiting = self.database.execute("SELECT database_name FROM maxwell.bootstrap WHERE NOT is_complete")
        return {"database_name": settings.name} not in waiting
