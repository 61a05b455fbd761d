"""A broker that demands TLS, a login and permissions. Its plaintext listener stays open, for the tests' own client."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from support.cluster import QUICK_ABORTS, QUICK_START, Cluster
from support.kafka import Kafka
from support.network import HOST
from support.waiting import wait_until

PASSWORD = "test-only-Zq81xw"

# `owner` may do anything; `guest` only what a test grants.
_LOGINS = f'user_owner="{PASSWORD}" user_guest="{PASSWORD}"'


@dataclass(frozen=True)
class SecureBroker:
    plaintext: str
    tls: str
    sasl: str
    certificate: str

    def login(self, mechanism: str, user: str = "owner", password: str = PASSWORD) -> dict[str, object]:
        """librdkafka's settings for the `sasl` address."""
        return {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": self.certificate,
            "sasl.mechanisms": mechanism,
            "sasl.username": user,
            "sasl.password": password,
        }


def make_certificate(folder: Path) -> tuple[Path, Path]:
    """A new self-signed certificate for the loopback address, and its key."""
    folder.mkdir(parents=True, exist_ok=True)
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=test broker"]
    files = ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *request, *files], check=True, capture_output=True)
    return certificate, key


def start_secure_broker(folder: Path) -> SecureBroker:
    certificate, key = make_certificate(folder)
    (folder / "keystore.pem").write_text(key.read_text() + certificate.read_text())
    cluster = Cluster(folder, java_options=QUICK_START)
    plaintext, controller, tls, sasl = (f"{HOST}:{cluster.port() + step}" for step in range(4))
    security = "org.apache.kafka.common.security"
    cluster.settings = QUICK_ABORTS | {
        "listeners": f"PLAINTEXT://{plaintext},CONTROLLER://{controller},SSL://{tls},SASL_SSL://{sasl}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "keystore.pem"),
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{security}.plain.PlainLoginModule required {_LOGINS};",
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": f"{security}.scram.ScramLoginModule required;",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{security}.scram.ScramLoginModule required;",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:owner",
    }
    cluster.start()

    admin = Kafka(plaintext).admin
    for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
        credential = UserScramCredentialUpsertion("owner", ScramCredentialInfo(mechanism, 4096), PASSWORD.encode())
        admin.alter_user_scram_credentials([credential])["owner"].result()
    wait_until(
        lambda: len(admin.describe_user_scram_credentials(["owner"])["owner"].result().scram_credential_infos) == 2,
        "the SCRAM credentials",
    )
    return SecureBroker(plaintext, tls, sasl, str(certificate))


def grant(kafka: Kafka, resource: ResourceType, prefix: str, *operations: AclOperation) -> None:
    """Allows `guest` the operations on every name with the prefix."""
    bindings = [
        AclBinding(resource, prefix, ResourcePatternType.PREFIXED, "User:guest", "*", each, AclPermissionType.ALLOW)
        for each in operations
    ]
    for future in kafka.admin.create_acls(bindings).values():
        future.result()
