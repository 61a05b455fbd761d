"""MySQL and MariaDB, each with a replica that writes a binlog of its own."""

import contextlib
import getpass
import signal
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar

import pymysql

from fidelity.database import CACHE, STANDARD_ALTERATIONS, Database, SqlSession
from fidelity.settings import Settings
from support.network import HOST, free_ports
from support.servers import check_running, serve
from support.values import Row
from support.waiting import wait_until

_OPTIONS = (
    f"--user={getpass.getuser()}",
    f"--bind-address={HOST}",
    "--socket=socket",
    "--log-bin=binlog",
    "--relay-log=relay",
    "--binlog-format=ROW",
    "--sync-binlog=0",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-buffer-pool-size=32M",
    "--max-connections=400",
    "--default-time-zone=+00:00",
    "--character-set-server=utf8mb4",
    # Without gap locks, two sessions wait for each other only on a row that both change.
    "--transaction-isolation=READ-COMMITTED",
)


class MysqlSession(SqlSession):
    statements: ClassVar = STANDARD_ALTERATIONS | {
        # Maxwell 1.22 does not know RENAME COLUMN.
        "rename column": "CHANGE label title varchar(40)",
        "retype column": "MODIFY quantity bigint NOT NULL",
        "retype key": "MODIFY id varchar(20) NOT NULL",
        "widen key": "DROP PRIMARY KEY, ADD PRIMARY KEY (id, tenant)",
    }


class Mysql(Database):
    connector_class = "io.debezium.connector.mysql.MySqlConnector"

    def start(self) -> None:
        self._running = self.servers.enter_context(contextlib.ExitStack())
        with ThreadPoolExecutor() as pool:
            self.port, self._replica_port = pool.map(self._start, (1, 2), (self._running, self.servers))
        # One server is some files ahead, so positions fall or leap at a promotion.
        for _ in range(3):
            self.execute("FLUSH BINARY LOGS", self._replica_port if self.shared.seed % 3 == 0 else self.port)
        for statement in self._replication():
            self.execute(statement, self._replica_port)

    def create(self, settings: Settings) -> None:
        self.execute(f"CREATE DATABASE {settings.name}")
        with contextlib.closing(self.session(settings)) as session:
            session.create_tables(settings.primary_key)

    def session(self, settings: Settings) -> MysqlSession:
        session = _session(self.port, settings.name)
        if settings.compression:
            session.execute("SET SESSION binlog_transaction_compression = ON")
        return session

    def promote(self) -> None:
        self.execute("CREATE DATABASE last_write")
        wait_until(lambda: self.execute("SHOW DATABASES LIKE 'last_write'", self._replica_port), "the replica", 300)
        self._running.close()
        self.port = self._replica_port
        self.execute("STOP REPLICA")
        self.execute("RESET REPLICA ALL")

    def connector(self, settings: Settings, files: Path) -> Row:
        return {
            "connector.class": self.connector_class,
            "database.hostname": HOST,
            "database.port": self.port,
            "database.user": "root",
            "database.server.id": 1000 + zlib.crc32(files.name.encode()) // 4,
            "database.include.list": settings.name,
            "include.schema.changes": settings.ddl_in_topic,
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": f"{files}.history",
            "schema.history.internal.store.only.captured.databases.ddl": True,
        }

    def execute(self, statement: str, port: int | None = None) -> list[Row]:
        with contextlib.closing(_session(port or self.port)) as session:
            return session.execute(statement)

    def _start(self, server_id: int, owner: contextlib.ExitStack) -> int:
        data, log, port = self.folder / f"data-{server_id}", self.folder / f"server-{server_id}.log", free_ports(1)
        command = [*self._install(data, log), *_OPTIONS, f"--port={port}", f"--server-id={server_id}"]
        server = owner.enter_context(serve(command, log, signal.SIGKILL))
        wait_until(lambda: check_running(server, log) and self._answers(port), "the database", 300, pause=0.3)
        return port

    def _answers(self, port: int) -> bool:
        with contextlib.suppress(pymysql.OperationalError):
            return bool(self.execute("SELECT 1", port))
        return False

    def _install(self, data: Path, log: Path) -> list[object]:
        """Makes the data folder, and returns the command that serves it."""
        server = [CACHE / "databases/bin/mysqld", "--no-defaults", f"--datadir={data}", "--innodb-flush-method=nosync"]
        with log.open("ab") as output:
            subprocess.run([*server, "--initialize-insecure", _OPTIONS[0]], check=True, stderr=output)
        gtids = "ON" if self.shared.gtids else "OFF"
        return [*server, f"--gtid-mode={gtids}", f"--enforce-gtid-consistency={gtids}", "--mysqlx=OFF"]

    def _replication(self) -> list[str]:
        source = f"SOURCE_HOST = '{HOST}', SOURCE_PORT = {self.port}, SOURCE_USER = 'root'"
        return [f"CHANGE REPLICATION SOURCE TO {source}, SOURCE_AUTO_POSITION = {self.shared.gtids:d}", "START REPLICA"]


class Mariadb(Mysql):
    connector_class = "io.debezium.connector.mariadb.MariaDbConnector"

    def _install(self, data: Path, log: Path) -> list[object]:
        base = CACHE / "mariadb/usr"
        server = [base / "sbin/mariadbd", "--no-defaults", f"--basedir={base}", f"--datadir={data}"]
        # A server that starts deletes the temporary tables that it finds, also those of another.
        server.append(f"--tmpdir={data}")
        scripts = [base / f"share/mysql/mysql_{name}.sql" for name in ("system_tables", "system_tables_data")]
        script = "CREATE DATABASE mysql;\nUSE mysql;\nSET @auth_root_socket = NULL;\n"
        script += "".join(path.read_text() for path in scripts)
        data.mkdir()
        with log.open("ab") as output:
            subprocess.run([*server, "--bootstrap", _OPTIONS[0]], input=script.encode(), check=True, stderr=output)
        # By default MariaDB calls a character set `utf8mb3` or `utf8` in a way that Maxwell does not expect.
        return [*server, "--log-slave-updates", "--old-mode="]

    def _replication(self) -> list[str]:
        source = f"MASTER_HOST = '{HOST}', MASTER_PORT = {self.port}, MASTER_USER = 'root'"
        return [f"CHANGE MASTER TO {source}, MASTER_USE_GTID = slave_pos", "START REPLICA"]


def _session(port: int, database: str | None = None) -> MysqlSession:
    connection = pymysql.connect(
        host=HOST, port=port, user="root", database=database, autocommit=True, ssl_disabled=True
    )
    return MysqlSession(connection)
