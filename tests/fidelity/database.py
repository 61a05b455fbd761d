"""What the work asks of a database, and the part of it that is the same in every SQL dialect.

Each run has a database of its own, with three tables: `items` is the one that is judged, `progress` takes the marks
that show how far the producer has read, and `signals` is Debezium's.
"""

import contextlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fidelity.settings import Round, Settings
from support.values import Row

CACHE = Path(
    os.environ.get("TIDELINE_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tideline"
)

COLUMNS = """id integer NOT NULL, tenant integer NOT NULL, quantity integer NOT NULL, price decimal(12,2),
    note varchar(40) DEFAULT 'none', doc text, label varchar(40), legacy integer"""


class Session(ABC):
    """One connection. Outside `begin` and `end`, each call is a transaction."""

    # The kinds of DDL that `alter` knows.
    alterations: Sequence[str] = ()

    @abstractmethod
    def ids(self) -> list[int]: ...

    @abstractmethod
    def rows(self) -> list[Row]: ...

    @abstractmethod
    def insert(self, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def update(self, ids: Sequence[int], changes: Row) -> None: ...

    @abstractmethod
    def delete(self, ids: Sequence[int]) -> None: ...

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def end(self, commit: bool) -> None: ...

    @abstractmethod
    def mark(self, token: str) -> None: ...

    @abstractmethod
    def signal(self, signal: Row) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def truncate(self) -> None:
        raise NotImplementedError

    def alter(self, kind: str) -> None:
        raise NotImplementedError

    def audit(self) -> list[Row] | None:
        """Every committed change in commit order, where the database can tell: `committed`, `old` and `new`."""
        return None


class Database(ABC):
    """A primary and its replica. `port` is that of whichever takes the writes."""

    port: int

    def __init__(self, shared: Round, folder: Path, servers: contextlib.ExitStack) -> None:
        self.shared, self.folder, self.servers = shared, folder, servers

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def create(self, settings: Settings) -> None: ...

    @abstractmethod
    def session(self, settings: Settings) -> Session: ...

    @abstractmethod
    def promote(self) -> None:
        """Lets the replica catch up, and puts it in the primary's place."""

    @abstractmethod
    def connector(self, settings: Settings, files: Path) -> Row:
        """Debezium's settings for this database. The connector may keep files whose names start with `files`."""

    def table(self, settings: Settings, name: str) -> str:
        """A table's name, as Debezium writes it."""
        return f"{settings.name}.{name}"


class SqlSession(Session):
    """Statements are constants, and values are parameters."""

    statements: dict[str, str]

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @property
    def alterations(self) -> Sequence[str]:
        return list(self.statements)

    def execute(self, statement: str, values: Sequence[object] | None = None) -> list[Row]:
        with self._connection.cursor() as cursor:
            cursor.execute(statement, values)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()] if names else []

    def ids(self) -> list[int]:
        return sorted({int(row["id"]) for row in self.execute("SELECT id FROM items")})

    def rows(self) -> list[Row]:
        return self.execute("SELECT * FROM items")

    def insert(self, rows: Sequence[Row]) -> None:
        tuples = ", ".join(_places(row) for row in rows)
        values = [_text(value) for row in rows for value in row.values()]
        self.execute(f"INSERT INTO items ({', '.join(rows[0])}) VALUES {tuples}", values)

    def update(self, ids: Sequence[int], changes: Row) -> None:
        assignments = ", ".join(f"{name} = %s" for name in changes)
        values = [_text(value) for value in (*changes.values(), *ids)]
        self.execute(f"UPDATE items SET {assignments} WHERE id IN {_places(ids)}", values)

    def delete(self, ids: Sequence[int]) -> None:
        self.execute(f"DELETE FROM items WHERE id IN {_places(ids)}", [_text(each) for each in ids])

    def begin(self) -> None:
        self.execute("BEGIN")

    def end(self, commit: bool) -> None:
        self.execute("COMMIT" if commit else "ROLLBACK")

    def truncate(self) -> None:
        self.execute("TRUNCATE TABLE items")

    def alter(self, kind: str) -> None:
        self.execute(f"ALTER TABLE items {self.statements[kind]}")

    def mark(self, token: str) -> None:
        self.execute("INSERT INTO progress VALUES (%s)", [token])

    def signal(self, signal: Row) -> None:
        self.execute(
            "INSERT INTO signals VALUES (%s, %s, %s)", [signal["id"], signal["type"], json.dumps(signal["data"])]
        )

    def close(self) -> None:
        self._connection.close()

    def create_tables(self, primary_key: bool) -> None:
        self.execute(f"CREATE TABLE items ({COLUMNS}{', PRIMARY KEY (id)' if primary_key else ''})")
        if not primary_key:
            self.execute("CREATE INDEX by_id ON items (id)")
        self.execute("CREATE TABLE progress (token varchar(80) PRIMARY KEY)")
        self.execute("CREATE TABLE signals (id varchar(80) PRIMARY KEY, type varchar(40), data varchar(2048))")


STANDARD_ALTERATIONS = {
    "add column": "ADD COLUMN added integer",
    "add column with default": "ADD COLUMN filled integer DEFAULT 7",
    "drop column": "DROP COLUMN legacy",
    "rename column": "RENAME COLUMN label TO title",
}


def _places(values: Sequence[object] | Row) -> str:
    return f"({', '.join(['%s'] * len(values))})"


def _text(value: object) -> str | None:
    """The server gives a quoted value its column's type, whatever DDL has made of that."""
    return None if value is None else str(value)
