"""A MongoDB replica set of two members. A row's `id` is its document's `_id`."""

import signal
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from bson import Decimal128
from pymongo import MongoClient

from fidelity.database import CACHE, Database, Session
from fidelity.settings import Settings
from support.network import HOST, free_ports
from support.servers import serve
from support.values import Row
from support.waiting import wait_until

_CAPTURE_MODES = {
    "whole documents": "change_streams_update_full",
    "pre-images": "change_streams_update_full_with_pre_image",
    "changed fields": "change_streams",
}


class MongoSession(Session):
    alterations = ("add column", "drop column", "rename column")

    def __init__(self, client: MongoClient, name: str) -> None:
        self._database = client[name]
        self._items = self._database.items
        self._session = client.start_session()

    def ids(self) -> list[int]:
        return sorted(self._items.distinct("_id", session=self._session))

    def rows(self) -> list[Row]:
        return [
            {name: value.to_decimal() if isinstance(value, Decimal128) else value for name, value in document.items()}
            for document in self._items.find()
        ]

    def insert(self, rows: Sequence[Row]) -> None:
        self._items.insert_many(map(_document, rows), session=self._session)

    def update(self, ids: Sequence[int], changes: Row) -> None:
        """A null removes its field."""
        fields = _document(changes)
        update = {
            "$set": {name: value for name, value in fields.items() if value is not None},
            "$unset": {name: "" for name, value in fields.items() if value is None},
        }
        self._items.update_many({"_id": {"$in": ids}}, update, session=self._session)

    def delete(self, ids: Sequence[int]) -> None:
        self._items.delete_many({"_id": {"$in": ids}}, session=self._session)

    def begin(self) -> None:
        self._session.start_transaction()

    def end(self, commit: bool) -> None:
        (self._session.commit_transaction if commit else self._session.abort_transaction)()

    def alter(self, kind: str) -> None:
        """Documents have no DDL, so a migration updates them all."""
        migrations = {
            "add column": {"$set": {"added": 1}},
            "drop column": {"$unset": {"legacy": ""}},
            "rename column": {"$rename": {"label": "title"}},
        }
        self._items.update_many({}, migrations[kind])

    def mark(self, token: str) -> None:
        self._database.progress.insert_one({"token": token})

    def signal(self, signal: Row) -> None:
        self._database.signals.insert_one({"_id": signal["id"], "type": signal["type"], "data": signal["data"]})

    def close(self) -> None:
        self._session.end_session()


class Mongodb(Database):
    def start(self) -> None:
        self.port = free_ports(2)
        self._members = [f"{HOST}:{self.port + number}" for number in range(2)]
        for number in range(2):
            data = self.folder / f"data-{number}"
            data.mkdir()
            command = [CACHE / "databases/bin/mongod", "--dbpath", data, "--bind_ip", HOST, "--nounixsocket"]
            command += ["--port", str(self.port + number), "--replSet", "rs", "--oplogSize", "200", "--quiet"]
            command += ["--wiredTigerCacheSizeGB", "0.25", "--setParameter", "diagnosticDataCollectionEnabled=false"]
            command += ["--setParameter", "transactionLifetimeLimitSeconds=600"]
            self.servers.enter_context(serve(command, self.folder / f"server-{number}.log", signal.SIGKILL))
        members = [{"_id": number, "host": member} for number, member in enumerate(self._members)]
        for member in reversed(self._members):
            direct = self.servers.enter_context(MongoClient(member, directConnection=True))
            direct.admin.command("ping")
        direct.admin.command("replSetInitiate", {"_id": "rs", "members": members})
        self._client = self.servers.enter_context(MongoClient(self._members, replicaSet="rs", timeoutMS=180_000))

    def create(self, settings: Settings) -> None:
        database = self._client[settings.name]
        database.create_collection("items", changeStreamPreAndPostImages={"enabled": True})
        for name in ("progress", "signals"):
            database.create_collection(name, changeStreamPreAndPostImages={"enabled": True})

    def session(self, settings: Settings) -> MongoSession:
        return MongoSession(self._client, settings.name)

    def promote(self) -> None:
        before = self._primary()
        self._client.admin.command("replSetStepDown", 600, secondaryCatchUpPeriodSecs=60)
        wait_until(lambda: self._primary() != before, "the other member to lead")

    def connector(self, settings: Settings, files: Path) -> Row:
        # Flattening needs whole documents.
        mode = "whole documents" if settings.flatten else settings.capture_mode
        return {
            "connector.class": "io.debezium.connector.mongodb.MongoDbConnector",
            "mongodb.connection.string": f"mongodb://{','.join(self._members)}/?replicaSet=rs",
            "capture.mode": _CAPTURE_MODES[mode],
            "capture.mode.full.update.type": "post_image",
            "capture.scope": "database",
            "capture.target": settings.name,
        }

    def _primary(self) -> str:
        return self._client.admin.command("hello")["me"]


def _document(row: Row) -> Row:
    return {
        "_id" if name == "id" else name: Decimal128(value) if isinstance(value, Decimal) else value
        for name, value in row.items()
    }
