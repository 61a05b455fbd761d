"""A stand-in for Confluent's schema registry, on loopback, and Avro records written and read by Confluent's client.

The client talks to the stand-in over HTTP, so every test that sends Avro also checks that it accepts the stand-in.
"""

import base64
import contextlib
import json
import socket
import socketserver
import ssl
import threading
import uuid
from collections.abc import Iterator, Sequence
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, unquote, urlsplit

from support.network import HOST
from support.records import Record

if TYPE_CHECKING:
    from confluent_kafka.schema_registry import SchemaRegistryClient

Json = dict[str, Any]
Reply = tuple[int, Any]

_CONTENT_TYPE = "application/vnd.schemaregistry.v1+json"
# The tests' own client calls below this path.
_OWN_PATH = "tests"


def refusal(code: int, message: str = "Refused") -> Reply:
    """The HTTP status is the code's first three digits."""
    return int(str(code)[:3]), {"error_code": code, "message": message}


class Catalog:
    """The schemas and subjects, and the registry's calls on them."""

    def __init__(self) -> None:
        self.schemas: list[Json] = []
        self.subjects: dict[str, list[int]] = {}
        self._lock = threading.Lock()

    def answer(self, method: str, path: Sequence[str], body: Json) -> Reply:
        with self._lock:
            match method, *path:
                case "GET", "schemas", "ids", number:
                    known = number.isdigit() and 1 <= int(number) <= len(self.schemas)
                    return (200, self.schemas[int(number) - 1]) if known else refusal(40403, "Schema not found")
                case "GET", "schemas", "guids", guid:
                    found = [schema for schema in self.schemas if schema["guid"] == guid]
                    return (200, found[0]) if found else refusal(40403, "Schema not found")
                case "GET", "subjects":
                    return 200, sorted(self.subjects)
                case "POST", "subjects", subject, "versions":
                    return self._register(subject, body)
                case _, "subjects", subject, *_ if subject not in self.subjects:
                    return refusal(40401, "Subject not found")
                case "GET", "subjects", subject, "versions", version:
                    return self._version(subject, version)
                case "POST", "subjects", subject:
                    ids, number = self.subjects[subject], self._find(body)
                    known = number in ids
                    return self._version(subject, str(ids.index(number) + 1)) if known else refusal(40403)
            return refusal(404, "HTTP 404 Not Found")

    def _version(self, subject: str, version: str) -> Reply:
        ids = self.subjects[subject]
        if version in ("latest", "-1"):
            version = str(len(ids))
        if not version.isdigit() or int(version) == 0:
            return refusal(42202, "The specified version is not a valid version id")
        if int(version) > len(ids):
            return refusal(40402, "Version not found")
        number = ids[int(version) - 1]
        return 200, {"subject": subject, "version": int(version), "id": number} | self.schemas[number - 1]

    def _find(self, body: Json) -> int | None:
        guid = _stored(body)["guid"]
        return next((at + 1 for at, schema in enumerate(self.schemas) if schema["guid"] == guid), None)

    def _register(self, subject: str, body: Json) -> Reply:
        try:
            if body.get("schemaType") != "PROTOBUF":
                json.loads(body["schema"])
        except (KeyError, TypeError, ValueError):
            return refusal(42201, "Invalid schema")
        if not self._find(body):
            self.schemas.append(_stored(body))
        number, ids = self._find(body), self.subjects.setdefault(subject, [])
        if number not in ids:
            ids.append(number)
        return self._version(subject, str(ids.index(number) + 1))


def _stored(body: Json) -> Json:
    """As the registry does, it leaves out the type AVRO and an empty list of references."""
    schema = {"schema": body["schema"]}
    if body.get("schemaType", "AVRO") != "AVRO":
        schema["schemaType"] = body["schemaType"]
    if body.get("references"):
        schema["references"] = body["references"]
    return schema | {"guid": str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(schema, sort_keys=True)))}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Registry"

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.answer(self.command, self.path, self.headers, body)
        if reply is None:
            self.close_connection = True
            return
        status, content = reply
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        if status // 100 == 3:
            self.send_header("Location", content["location"])
        self.send_header("Content-Type", "text/html" if isinstance(content, bytes) else _CONTENT_TYPE)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *arguments: object) -> None:
        pass


class Registry(socketserver.ThreadingTCPServer):
    """With `tls`, a certificate and its key, it speaks HTTPS; with `client_ca` it wants a certificate too.

    `requests`, `trouble` and the credentials concern the product only: the tests' own client is always served.
    """

    daemon_threads = True

    def __init__(
        self, tls: tuple[Path, Path] | None = None, client_ca: Path | None = None, catalog: Catalog | None = None
    ) -> None:
        super().__init__((HOST, 0), _Handler)
        self.catalog = catalog or Catalog()
        self.contexts: list[Catalog] = []  # Beside the default one. Each has its own ids.
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.server_address[1]}"
        self.requests: list[str] = []
        self._authorization: str | None = None
        self._trouble: Reply | str | None = None
        self._ended = threading.Event()
        self._client: SchemaRegistryClient | None = None
        self._serializers: dict[object, Any] = {}
        self._tls = None
        if tls:
            self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=client_ca)
            self._tls.load_cert_chain(*tls)
            self._tls.verify_mode = ssl.CERT_REQUIRED if client_ca else ssl.CERT_NONE
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def flags(self) -> list[str]:
        """What points the product here."""
        return ["-X", f"schema.registry.url={self.url}"]

    def require_login(self, user: str, password: str) -> None:
        self._authorization = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()

    def require_token(self, token: str) -> None:
        self._authorization = f"Bearer {token}"

    @contextlib.contextmanager
    def trouble(self, reply: Reply | str = "drop") -> Iterator[None]:
        """Every request gets `reply`, such as `refusal(50001)`; or its connection is "drop"ped, or left to "hang"."""
        self._trouble = reply
        try:
            yield
        finally:
            self._trouble = None

    def add(
        self,
        subject: str,
        schema: Json | str,
        references: Sequence[str] = (),
        kind: str = "AVRO",
        context: Catalog | None = None,
    ) -> int:
        """Registers a schema, and returns its id. A reference is to the latest version of a subject of that name."""
        body = {
            "schema": schema if isinstance(schema, str) else json.dumps(schema),
            "schemaType": kind,
            "references": self._references(references),
        }
        return (context or self.catalog).answer("POST", ["subjects", subject, "versions"], body)[1]["id"]

    def versions(self, subject: str) -> list[Any]:
        """The subject's schemas, oldest first."""
        return [json.loads(self.catalog.schemas[at - 1]["schema"]) for at in self.catalog.subjects.get(subject, [])]

    def record(
        self,
        key: Any,
        value: Any,
        key_schema: Json | str | None,
        value_schema: Json | str,
        *,
        topic: str = "src",
        header: bool = False,
        references: Sequence[str] = (),
    ) -> Record:
        """Confluent's Avro, with the schema's id in a prefix, or its GUID in a `header`. None is Kafka's null.

        Without a `key_schema`, the key is bytes already. `references` are those of the value's schema.
        """
        from confluent_kafka.serialization import SerializationContext

        headers: list[tuple[str, bytes]] = []
        if key_schema:
            key = self._serializer(key_schema, header, ())(key, SerializationContext(topic, "key", headers))
        value = self._serializer(value_schema, header, references)(value, SerializationContext(topic, "value", headers))
        return Record(key, value, dict(headers))

    def decode(self, record: Record, topic: str = "feed") -> tuple[Any, Any]:
        """The key and the value, as Confluent's deserializer reads them. It refuses any below 6 bytes."""
        from confluent_kafka.schema_registry.avro import AvroDeserializer
        from confluent_kafka.serialization import SerializationContext

        if "reader" not in self._serializers:
            self._serializers["reader"] = AvroDeserializer(self.client, conf={"subject.name.strategy.type": "TOPIC"})
        read, headers = self._serializers["reader"], list(record.headers.items())
        return (
            read(record.key, SerializationContext(topic, "key", headers)),
            read(record.value, SerializationContext(topic, "value", headers)),
        )

    @property
    def client(self) -> "SchemaRegistryClient":
        """Confluent's, which is slow to import. It has no TLS settings: let a plain registry share the `catalog`."""
        from confluent_kafka.schema_registry import SchemaRegistryClient

        if not self._client:
            self._client = SchemaRegistryClient({"url": f"{self.url}/{_OWN_PATH}"})
        return self._client

    def answer(self, method: str, target: str, headers: Any, body: bytes) -> Reply | None:
        path = [unquote(part) for part in urlsplit(target).path.split("/")[1:]]
        if path[0] == _OWN_PATH:
            return self.catalog.answer(method, path[1:], json.loads(body or "{}"))
        self.requests.append(f"{method} {target}")
        trouble = self._trouble
        if trouble == "hang":
            self._ended.wait()
        if trouble:
            return None if isinstance(trouble, str) else trouble
        if self._authorization and headers.get("Authorization") != self._authorization:
            return refusal(401, "Unauthorized")
        if method == "POST" and headers.get("Content-Type") not in (_CONTENT_TYPE, "application/json"):
            return refusal(415, "HTTP 415 Unsupported Media Type")
        subject = parse_qs(urlsplit(target).query).get("subject", [""])[0]
        catalog = next((context for context in self.contexts if subject in context.subjects), self.catalog)
        return catalog.answer(method, path, json.loads(body or "{}"))

    def finish_request(self, request: socket.socket, client_address: Any) -> None:
        with contextlib.suppress(OSError):
            if not self._tls:
                super().finish_request(request, client_address)
                return
            # To close a socket with unread bytes resets it, and the client would miss the alert of a failed handshake.
            with request.dup() as raw:
                try:
                    secured = self._tls.wrap_socket(request, server_side=True)
                except ssl.SSLError:
                    raw.settimeout(5)
                    while raw.recv(4096):
                        pass
                    return
            with secured:
                super().finish_request(secured, client_address)

    def server_close(self) -> None:
        self._ended.set()
        self.shutdown()
        super().server_close()

    def _references(self, subjects: Sequence[str]) -> list[Json]:
        return [{"name": name, "subject": name, "version": len(self.catalog.subjects[name])} for name in subjects]

    def _serializer(self, schema: Json | str, header: bool, references: Sequence[str]) -> Any:
        from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer
        from confluent_kafka.schema_registry.avro import AvroSerializer

        text = schema if isinstance(schema, str) else json.dumps(schema)
        identity = (text, header, *references)
        if identity not in self._serializers:
            parts = [SchemaReference(**reference) for reference in self._references(references)]
            settings = {"subject.name.strategy.type": "TOPIC"}
            if header:
                settings["schema.id.serializer"] = header_schema_id_serializer
            self._serializers[identity] = AvroSerializer(self.client, Schema(text, "AVRO", parts), conf=settings)
        return self._serializers[identity]
