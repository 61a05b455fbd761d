"""PostgreSQL with a streaming standby, and an audit trigger that records the true history."""

import contextlib
from pathlib import Path
from typing import ClassVar

import psycopg

from fidelity.database import STANDARD_ALTERATIONS, Database, SqlSession
from fidelity.settings import Settings
from support import debezium
from support.network import HOST
from support.values import Row, loads
from support.waiting import wait_until

_AUDIT = """
    CREATE TABLE audit (serial bigserial, old_row json, new_row json);
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO audit (old_row, new_row) VALUES (row_to_json(OLD), row_to_json(NEW));
        RETURN NULL;
    END $$;
    CREATE FUNCTION audit_truncate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO audit (old_row) SELECT row_to_json(items) FROM items;
        RETURN NULL;
    END $$;
    CREATE TRIGGER changes AFTER INSERT OR UPDATE OR DELETE ON items FOR EACH ROW EXECUTE FUNCTION audit();
    CREATE TRIGGER truncates BEFORE TRUNCATE ON items EXECUTE FUNCTION audit_truncate();
"""

_IDENTITIES = {
    "default": "ALTER TABLE items REPLICA IDENTITY DEFAULT",
    "full": "ALTER TABLE items REPLICA IDENTITY FULL",
    "nothing": "ALTER TABLE items REPLICA IDENTITY NOTHING",
    "index": "CREATE UNIQUE INDEX wide ON items (id, tenant); ALTER TABLE items REPLICA IDENTITY USING INDEX wide",
}


class PostgresSession(SqlSession):
    statements: ClassVar = STANDARD_ALTERATIONS | {
        "retype column": "ALTER quantity TYPE bigint",
        "retype key": "ALTER id TYPE varchar(20)",
        "widen key": "DROP CONSTRAINT items_pkey, ADD PRIMARY KEY (id, tenant)",
    }

    def audit(self) -> list[Row]:
        changes = self.execute("""
            SELECT (extract(epoch FROM pg_xact_commit_timestamp(xmin)) * 1000000)::bigint AS committed,
                coalesce(old_row::text, 'null') AS old, coalesce(new_row::text, 'null') AS new
            FROM audit ORDER BY committed, serial""")
        return [change | {"old": loads(change["old"]), "new": loads(change["new"])} for change in changes]


class Postgres(Database):
    def start(self) -> None:
        self._names: list[str] = []
        self._running = self.servers.enter_context(contextlib.ExitStack())
        self._primary = self._running.enter_context(debezium.postgres(self.folder / "primary.log"))
        self.port = self._primary.port
        if "promotion" in self.shared.faults:
            self._standby = self.servers.enter_context(debezium.postgres(self.folder / "replica.log", self._primary))

    def create(self, settings: Settings) -> None:
        self._primary.execute(f"CREATE DATABASE {settings.name} STRATEGY file_copy;")
        self._names.append(settings.name)
        with contextlib.closing(self.session(settings)) as session:
            session.create_tables(settings.primary_key)
            # A long `doc` is then stored out of line, and an update that leaves it alone does not send it.
            session.execute("ALTER TABLE items ALTER doc SET STORAGE EXTERNAL")
            session.execute(_IDENTITIES[settings.replica_identity])
            session.execute(_AUDIT)
            session.execute("CREATE PUBLICATION dbz_publication FOR TABLE items, progress, signals")

    def session(self, settings: Settings) -> PostgresSession:
        return self._session(settings.name)

    def promote(self) -> None:
        """PostgreSQL 15 does not copy slots to a standby, so they are made again before the first write."""
        end = self._primary.execute("SELECT pg_current_wal_flush_lsn();").strip()
        caught_up = f"SELECT 1 WHERE pg_last_wal_replay_lsn() >= '{end}';"
        wait_until(lambda: self._standby.execute(caught_up), "the standby")
        self._running.close()
        self._standby.execute("SELECT pg_promote();")
        self._primary, self.port = self._standby, self._standby.port
        for name in self._names:
            with contextlib.closing(self._session(name)) as session:
                session.execute("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [name])

    def connector(self, settings: Settings, files: Path) -> Row:
        return {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": HOST,
            "database.port": self.port,
            "database.user": "postgres",
            "database.dbname": settings.name,
            "plugin.name": "pgoutput",
            "slot.name": settings.name,
        }

    def table(self, settings: Settings, name: str) -> str:
        return f"public.{name}"

    def _session(self, name: str) -> PostgresSession:
        place = {"host": HOST, "hostaddr": HOST, "port": self.port, "user": "postgres", "dbname": name}
        return PostgresSession(psycopg.connect(**place, autocommit=True, prepare_threshold=None))
