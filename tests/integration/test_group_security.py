"""TLS, logins and permissions, against a broker that demands them."""

import re

import pytest
from confluent_kafka.admin import AclOperation, ResourceType

from support.jobs import PLAIN, KafkaJob, flow
from support.kafka import Kafka
from support.secure import PASSWORD, grant, make_certificate
from support.values import assert_same_rows

TABLE = [{"id": key} for key in range(10)]


@pytest.fixture
def secured(tideline, secure_broker):
    job = KafkaJob(tideline, Kafka(secure_broker.plaintext))
    job.define(flow(PLAIN))
    job.add_rows(row | {"op": "U", "seq": 1} for row in TABLE)
    return job


def test_tls(secured, secure_broker):
    secured.connect(secure_broker.tls, {"security.protocol": "SSL", "ssl.ca.location": secure_broker.certificate})
    secured.run()
    secured.check(TABLE)


def test_an_untrusted_certificate(secured, secure_broker):
    other, _ = make_certificate(secured.folder / "other")
    secured.connect(secure_broker.tls, {"security.protocol": "SSL", "ssl.ca.location": other})
    secured.run(status=1, seconds=30).assert_error("certificate")


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_a_login_from_a_settings_file(secured, secure_broker, mechanism):
    settings = secured.folder / "kafka.conf"
    settings.write_text("".join(f"{name}={value}\n" for name, value in secure_broker.login(mechanism).items()))
    secured.connect(secure_broker.sasl)
    secured.connection += ["-F", str(settings)]
    assert PASSWORD not in secured.run().stderr
    secured.check(TABLE)
    assert_same_rows(secured.command("dump", "t").objects, TABLE)


def test_a_wrong_password_is_an_error_that_does_not_show_it(secured, secure_broker):
    secured.connect(secure_broker.sasl, secure_broker.login("SCRAM-SHA-512", password="not-" + PASSWORD))
    result = secured.run(status=1, seconds=30)
    result.assert_error("authentication|credentials")
    assert PASSWORD not in result.stderr


def test_without_the_right_to_create_topics_the_error_gives_the_commands(secured, secure_broker):
    kafka, name = secured.kafka, secured.name
    grant(kafka, ResourceType.GROUP, name, AclOperation.READ)
    grant(kafka, ResourceType.TRANSACTIONAL_ID, name, AclOperation.WRITE)
    grant(kafka, ResourceType.TOPIC, name, AclOperation.READ, AclOperation.WRITE, AclOperation.DESCRIBE_CONFIGS)
    secured.connect(secure_broker.sasl, secure_broker.login("PLAIN", user="guest"))
    secured.run(status=1, seconds=30).assert_error(rf"kafka-topics.*--create.*{name}\.", "kafka-acls")

    grant(kafka, ResourceType.TOPIC, name, AclOperation.CREATE)
    secured.run()
    secured.check(TABLE)


def test_one_refused_run_prints_every_command_that_is_needed(secured, secure_broker):
    kafka = secured.kafka
    grant(kafka, ResourceType.TOPIC, secured.topic(), AclOperation.READ)
    secured.connect(secure_broker.sasl, secure_broker.login("PLAIN", user="guest"))
    printed = secured.run(status=1, seconds=30).stderr

    for topic, partitions, configs in re.findall(r"--create --topic (\S+) --partitions (\d+)(.*)", printed):
        kafka.create(topic, int(partitions), dict(re.findall(r"--config (\S+)=(\S+)", configs)))
    for line in printed.partition("Either way")[2].splitlines()[1:]:
        kind, name = re.search(r"--(topic|group|transactional-id) (\S+)", line).groups()
        names = re.findall(r"--operation (\w+)", line.replace("DescribeConfigs", "Describe_Configs"))
        grant(kafka, ResourceType[kind.upper().replace("-", "_")], name, *(AclOperation[n.upper()] for n in names))
    assert "warning" not in secured.run().stderr
    secured.check(TABLE)


def test_the_documented_rights_are_enough(secured, secure_broker):
    """Those of docs/operations.md, for a table whose records cross its inbox and whose source grows."""
    kafka, name, allow = secured.kafka, secured.name, AclOperation
    grant(kafka, ResourceType.TOPIC, secured.topic(), allow.READ)
    own = allow.READ, allow.WRITE, allow.DESCRIBE_CONFIGS, allow.DELETE, allow.CREATE, allow.ALTER
    grant(kafka, ResourceType.TOPIC, f"{name}.", *own)
    grant(kafka, ResourceType.GROUP, name, allow.READ)
    grant(kafka, ResourceType.TRANSACTIONAL_ID, f"{name}.", allow.WRITE)
    secured.connect(secure_broker.sasl, secure_broker.login("PLAIN", user="guest"))
    secured.source(repartition="true")
    secured.define(flow(PLAIN))
    assert "warning" not in secured.run().stderr

    kafka.grow(secured.topic(), 4)
    more = [{"id": key} for key in range(10, 40)]
    secured.add_rows(row | {"op": "U", "seq": 1} for row in more)
    assert "warning" not in secured.run().stderr
    secured.check(TABLE + more)
    assert_same_rows(secured.command("dump", "t").objects, TABLE + more)
    assert secured.status()["lag"] == 0
    assert secured.status()["counts"]["forwarded"] > 0
