"""A real PostgreSQL, and Debezium reading it from inside Kafka Connect."""

import contextlib
import http.client
import json
import os
import pwd
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from support.cluster import QUICK_START, fetch
from support.network import HOST, free_ports
from support.servers import check_running, serve, write_properties
from support.values import Row, load_lines
from support.waiting import wait_until

JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"

_PROGRAMS = Path("/usr/lib/postgresql/15/bin")
_SETTINGS = (
    f"listen_addresses={HOST}",
    "unix_socket_directories=",
    "fsync=off",
    "wal_level=logical",
    "track_commit_timestamp=on",
    "max_connections=300",
    "max_wal_senders=64",
    "max_replication_slots=64",
)


class Postgres:
    """One database of a server, as the user of the same name."""

    def __init__(self, port: int, name: str = "postgres") -> None:
        self.port = port
        self.name = name

    def create(self, name: str) -> "Postgres":
        self.execute(f"CREATE USER {name} SUPERUSER; CREATE DATABASE {name} OWNER {name};")
        return Postgres(self.port, name)

    def execute(self, statements: str) -> str:
        """Each statement is its own transaction, unless it stands between BEGIN and COMMIT."""
        command = [_PROGRAMS / "psql", "--no-psqlrc", "-qAt", "-v", "ON_ERROR_STOP=1", *self._connection()]
        done = subprocess.run(command, input=statements, capture_output=True, encoding="utf-8", env=_environment())
        assert done.returncode == 0, done.stderr
        return done.stdout

    def rows(self, table: str) -> list[Row]:
        return load_lines(self.execute(f"SELECT row_to_json({table}) FROM {table};"))

    def is_ready(self) -> bool:
        return subprocess.run([_PROGRAMS / "pg_isready", "-q", *self._connection()], env=_environment()).returncode == 0

    def _connection(self) -> list[str]:
        return ["-h", HOST, "-p", str(self.port), "-U", self.name, "-d", self.name]


@contextlib.contextmanager
def postgres(log: Path, primary: Postgres | None = None) -> Iterator[Postgres]:
    """A new server, or a standby of `primary`."""
    # The server refuses to run as root, and no other user can enter pytest's folders.
    with tempfile.TemporaryDirectory(prefix="tideline-postgres-") as data:
        options: dict[str, Any] = {"cwd": data, "env": _environment()}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(data, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        create = [_PROGRAMS / "initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        if primary:
            source = ["-h", HOST, "-p", str(primary.port), "-U", "postgres"]
            create = [_PROGRAMS / "pg_basebackup", "-D", data, *source, "--write-recovery-conf", "-c", "fast", "-N"]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL, **options)

        database = Postgres(free_ports(1))
        command = [_PROGRAMS / "postgres", "-D", data, "-p", str(database.port), *(f"--{each}" for each in _SETTINGS)]
        with serve(command, log, signal.SIGQUIT, **options) as server:
            wait_until(lambda: check_running(server, log) and database.is_ready(), "PostgreSQL")
            yield database


class Connect:
    def __init__(self, port: int, server: subprocess.Popen[bytes], log: Path) -> None:
        self.port, self._server, self._log = port, server, log

    @contextlib.contextmanager
    def capture(self, database: Postgres, settings: Mapping[str, object]) -> Iterator[None]:
        """Runs a connector on the database, whatever the settings name. It returns once the snapshot is over."""
        place = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": HOST,
            "database.port": database.port,
            "database.user": database.name,
            "database.dbname": database.name,
            "slot.name": database.name,
        }
        self.call("PUT", f"/connectors/{database.name}/config", {**settings, **place})
        streaming = f"SELECT pid FROM pg_stat_replication WHERE state = 'streaming' AND usename = '{database.name}';"
        wait_until(lambda: self._is_running() and database.execute(streaming), "Debezium", 180, pause=0.5)
        try:
            yield
        finally:
            self.call("DELETE", f"/connectors/{database.name}")

    def is_ready(self) -> bool:
        self._is_running()
        with contextlib.suppress(OSError, AssertionError):
            return bool(self.call("GET", "/health"))
        return False

    def _is_running(self) -> bool:
        return check_running(self._server, self._log)

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Returns the reply of the REST API, which must be a success."""
        with contextlib.closing(http.client.HTTPConnection(HOST, self.port, timeout=180)) as connection:
            connection.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
            reply = connection.getresponse()
            text = reply.read()
            assert reply.status < 300, text
            return text and json.loads(text)


@contextlib.contextmanager
def connect(
    folder: Path,
    brokers: str,
    distributed: Mapping[str, str] | None = None,
    settings: Mapping[str, object] | None = None,
    jars: Path | None = None,
) -> Iterator[Connect]:
    """A worker whose converters are those of Debezium's image: JSON, with schemas.

    It is standalone, unless it is given the settings of a distributed one. It ends as in a crash.
    """
    port = free_ports(1)
    worker = {
        "bootstrap.servers": brokers,
        "listeners": f"http://{HOST}:{port}",
        "plugin.path": fetch("plugins"),
        "plugin.discovery": "service_load",
        "key.converter": JSON_CONVERTER,
        "value.converter": JSON_CONVERTER,
        **(distributed or {"offset.storage.file.filename": folder / "connect.offsets"}),
        **(settings or {}),
    }
    java = ["java", "-Xmx512m", "-XX:+UseSerialGC", QUICK_START, "-Dlog4j2.level=WARN"]
    command = [
        *java,
        *("-cp", f"{jars or fetch('jars')}/*"),
        f"org.apache.kafka.connect.cli.Connect{'Distributed' if distributed else 'Standalone'}",
        write_properties(folder / "worker.properties", worker),
    ]
    log = folder / "connect.log"
    with serve(command, log, signal.SIGKILL) as server:
        started = Connect(port, server, log)
        wait_until(started.is_ready, "Kafka Connect", 180, pause=0.3)
        yield started


def _environment() -> dict[str, str]:
    """Without the caller's PG* variables, which could point at another server."""
    return {"PATH": os.environ["PATH"], "PGCLIENTENCODING": "UTF8", "LC_ALL": "C"}
