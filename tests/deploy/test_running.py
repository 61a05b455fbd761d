"""The settings in deploy/, on real servers. No container engine or service manager takes part."""

import json
import os
import re

from support import debezium, deployments
from support.cluster import QUICK_START, Cluster
from support.deployments import COMPOSE, get, tool
from support.kafka import Kafka
from support.network import HOST
from support.records import postgres
from support.waiting import wait_until


def assignments(group):
    """By instance id: the member id, which is new after a restart, and the partitions."""
    members = group.kafka.admin.describe_consumer_groups([group.name])[group.name].result().members
    return {
        member.group_instance_id: (
            member.member_id,
            {(at.topic, at.partition) for at in member.assignment.topic_partitions},
        )
        for member in members
    }


class Pods:
    def __init__(self, group):
        self.group = group
        self.running = {}
        self.rows = 0
        self.more_flows = ""

    def start(self, number, volume=""):
        deployment = deployments.kubernetes(f"tideline-{number}")
        deployment.read_from(self.group)
        deployment.files[deployment.arguments[-1]] += self.more_flows
        root = self.group.folder / f"pod-{number}{volume}"
        self.running[number], _ = deployment.start(self.group.tideline, root, self.group.kafka.brokers, self.group.name)

    def check_flow(self):
        self.group.add((postgres("c", {"id": key}, 1) for key in range(self.rows, self.rows + 40)), "orders")
        self.rows += 40
        self.group.wait_until(lambda: len(self.group.feed_values("orders")) >= self.rows, "the feed", pause=0.3)
        assert sorted(value["id"] for value in self.group.feed_values("orders")) == list(range(self.rows))


def test_a_restarted_pod_gets_its_shards_back(group):
    pods = Pods(group)
    pods.start(0)
    pods.start(1)
    group.await_members(4)
    pods.check_flow()
    before = assignments(group)
    assert before.keys() == {f"{group.name}.tideline-{pod}-{thread}" for pod in (0, 1) for thread in (0, 1)}
    assert all(partitions for _, partitions in before.values())

    shards = {instance: partitions for instance, (_, partitions) in before.items()}

    # A pod that is stopped hands its shards over, and is dealt the same ones when it is back.
    pods.running[0].stop()
    group.await_members(2)
    pods.check_flow()
    pods.start(0)
    group.await_members(4)
    pods.check_flow()
    assert {instance: partitions for instance, (_, partitions) in assignments(group).items()} == shards

    # One that dies keeps its place, with or without its volume.
    for volume in "", "-new":
        before, deals = assignments(group), pods.running[1].stderr.count("assigned")
        pods.running[0].kill()
        pods.start(0, volume)
        pods.check_flow()
        after = assignments(group)
        assert {instance: partitions for instance, (_, partitions) in after.items()} == shards
        assert [instance for instance in sorted(after) if after[instance] != before[instance]] == sorted(after)[:2]
        assert pods.running[1].stderr.count("assigned") == deals > 0


def test_a_rolling_update_adds_a_table(group):
    pods = Pods(group)
    pods.start(0)
    pods.start(1)
    group.await_members(4)
    pods.check_flow()
    group.source("items")
    group.add((postgres("c", {"id": key}, 1) for key in range(30)), "items")
    pods.more_flows = f"CREATE FLOW items_cdc AS AUTO CDC INTO items FROM STREAM(`{group.topic('items')}`);"
    for number in 1, 0:
        pods.running[number].stop()
        pods.start(number)
        pods.check_flow()
    group.wait_until(lambda: len(group.feed_values("items")) == 30, "the new table's feed", pause=0.3)


def system_calls(names):
    """Expands systemd's groups."""
    calls = set()
    for name in names:
        if name.startswith("@"):
            lines = tool("systemd-analyze", "syscall-filter", name).splitlines()[1:]
            calls |= system_calls(line.strip() for line in lines if line.strip() and "#" not in line)
        else:
            calls.add(name)
    return calls


def test_a_run_stays_inside_the_units_sandbox(group):
    deployment = deployments.systemd()
    deployment.read_from(group)
    group.add((postgres("c", {"id": key}, 1) for key in range(500)), "orders")
    trace = group.folder / "trace"
    brokers = group.kafka.brokers.replace(HOST, "localhost")
    # LeakSanitizer cannot work under a tracer.
    wrapper = ["env", "LSAN_OPTIONS=detect_leaks=0", "strace", "--daemonize", "-f", "-qq", "-o", str(trace)]
    process, url = deployment.start(group.tideline, group.folder, brokers, group.name, wrapper=wrapper)
    group.wait_until(lambda: len(group.feed_values("orders")) == 500, "the feed", pause=0.3)
    for path in "/", "/metrics", "/api/status", "/api/history?table=orders&key=1":
        group.wait_until(lambda path=path: get(url + path), path)
    process.stop()

    text = trace.read_text()
    allowed, denied = deployments.unit_settings("SystemCallFilter")
    used = set(re.findall(r"(?m)^\d+ +(\w+)\(", text))
    assert {"connect", "fdatasync"} <= used
    assert used - (system_calls(allowed.split()) - system_calls(denied[1:].split())) == set()
    families = deployments.unit_settings("RestrictAddressFamilies")[0].split()
    assert set(re.findall(r"socket\((\w+)", text)) <= set(families)
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", text)
    written = set(re.findall(r'"(/[^"]*)", O_(?:WRONLY|RDWR)', text)) | set(re.findall(r'mkdir\("(.*?)".* = 0', text))
    home = f"{group.folder}/var/lib/{deployments.unit_settings('StateDirectory')[0]}/"
    assert (
        written and {path for path in written if not path.startswith((home, "/tmp/tideline-", "/proc/self/"))} == set()
    )


def dotted(variables, prefix):
    """Variables as settings, by the rule of both Kafka's and Debezium's images."""
    given = {name.removeprefix(prefix): value for name, value in variables.items() if name.startswith(prefix)}
    return {name.lower().replace("_", "."): value for name, value in given.items()}


def test_the_compose_files_chain_from_the_seed_to_the_table(tideline, tmp_path):
    services = deployments.services()
    broker = Cluster(tmp_path / "kafka", java_options=QUICK_START)
    ports = {"29092": broker.port(), "29093": broker.port() + 1, "9092": broker.port() + 2}

    def local(text):
        return re.sub(r"[\w.]*:(29092|29093|9092|8083)\b", lambda found: f"{HOST}:{ports[found[1]]}", text)

    # The test brokers' own defaults must not stand in for a setting that the file lacks.
    stock = {"offsets.topic": 3, "transaction.state.log": 3}
    broker.settings = {f"{name}.replication.factor": count for name, count in stock.items()}
    broker.settings["transaction.state.log.min.isr"] = 2
    broker.settings |= {
        name: local(value) for name, value in dotted(services["kafka"]["environment"], "KAFKA_").items()
    }
    del broker.settings["log.dirs"]

    variables = services["debezium"]["environment"]
    worker = dotted(variables, "CONNECT_") | {
        name: local(value) for name, value in dotted(variables, "").items() if not name.startswith("connect.")
    }
    connector = json.loads((COMPOSE.parent / "connector.json").read_text())
    account = services["postgres"]["environment"]
    assert [connector[f"database.{name}"] for name in ("hostname", "user", "password", "dbname")] == [
        "postgres",
        account["POSTGRES_USER"],
        account["POSTGRES_PASSWORD"],
        account["POSTGRES_DB"],
    ]

    with broker, debezium.postgres(tmp_path / "postgres.log") as server:
        database = server.create(account["POSTGRES_DB"])
        database.execute((COMPOSE.parent / "seed.sql").read_text())
        here = {"database.hostname": HOST, "database.port": str(database.port)}
        (tmp_path / "connector.json").write_text(json.dumps(connector | here))

        with debezium.connect(tmp_path, worker["bootstrap.servers"], worker) as connect:
            ports["8083"] = connect.port
            register = services["connector"]["entrypoint"] + services["connector"]["command"]
            moved = f"{tmp_path}/connector.json"
            tool(
                *(local(word).replace("/connector.json", moved) for word in register), env={"PATH": os.environ["PATH"]}
            )

            deployment = deployments.compose()
            name = deployment.variables["TIDELINE_NAME"]
            process, url = deployment.start(tideline, tmp_path, local(deployment.variables["TIDELINE_BROKERS"]), name)
            outside = Kafka(local(services["kafka"]["ports"][0].rsplit(":", 1)[0]))

            def await_feed(count):
                def ready():
                    return outside.partitions("shop.orders.feed") and len(outside.read("shop.orders.feed")) == count

                wait_until(lambda: ready() or tideline.check_alive(), f"{count} feed records", 180, pause=0.5)

            await_feed(3)
            database.execute("UPDATE orders SET status = 'paid' WHERE id = 1; DELETE FROM orders WHERE id = 2;")
            await_feed(6)
            assert get(f"{url}/readyz")
            process.stop()

    versions = tideline.run("dump", "orders", "--state", f"{tmp_path}{deployment.variables['TIDELINE_STATE']}").objects
    assert [(row["id"], row["status"], float(row["total"]), row["__END_AT"] is None) for row in versions] == [
        (1, "new", 120, False),
        (1, "paid", 120, True),
        (2, "new", 35.5, False),
        (3, "paid", 8.25, True),
    ]
