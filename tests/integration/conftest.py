"""Fixtures. A broker starts when a test first needs it, serves all of pytest's workers, and ends with the run."""

import fcntl
import pickle
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.cluster import QUICK_ABORTS, QUICK_START, Cluster, stop_nodes  # noqa: E402
from support.jobs import FileJob, KafkaJob  # noqa: E402
from support.kafka import Kafka  # noqa: E402
from support.network import HOST  # noqa: E402
from support.product import Tideline  # noqa: E402
from support.registry import Registry  # noqa: E402
from support.secure import start_secure_broker  # noqa: E402

SERVERS = pytest.StashKey[Path]()


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        config.stash[SERVERS] = Path(config.workerinput["servers"])
        return
    folder = config.stash[SERVERS] = Path(tempfile.mkdtemp(prefix="tideline-servers-"))
    config.add_cleanup(lambda: shutil.rmtree(folder))
    config.add_cleanup(lambda: stop_nodes(folder))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["servers"] = str(node.config.stash[SERVERS])


def shared_server(config, name, start):
    """The result of `start(folder)`, which only the first worker to ask calls."""
    folder = config.stash[SERVERS] / name
    description = folder.with_suffix(".pickle")
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not description.exists():
            description.write_bytes(pickle.dumps(start(folder)))
        return pickle.loads(description.read_bytes())


def start_broker(folder):
    """Clients of the third port are told to use the fourth, where a test can count their bytes."""
    cluster = Cluster(folder, java_options=QUICK_START)
    plaintext, controller, metered, meter = (f"{HOST}:{cluster.port() + step}" for step in range(4))
    cluster.settings = QUICK_ABORTS | {
        "listeners": f"PLAINTEXT://{plaintext},CONTROLLER://{controller},METERED://{metered}",
        "advertised.listeners": f"PLAINTEXT://{plaintext},METERED://{meter}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,METERED:PLAINTEXT",
    }
    cluster.start()
    return cluster


@pytest.fixture(scope="session")
def cluster(pytestconfig):
    return shared_server(pytestconfig, "plain", start_broker)


@pytest.fixture(scope="session")
def secure_broker(pytestconfig):
    return shared_server(pytestconfig, "secure", start_secure_broker)


@pytest.fixture(scope="session")
def kafka(cluster):
    return Kafka(cluster.brokers)


@pytest.fixture
def tideline(tmp_path):
    runner = Tideline(tmp_path)
    yield runner
    # pytest shows this only beside a failure.
    for process in runner.processes:
        if process.stderr:
            print(process.describe()[:3000])
    runner.close()


@pytest.fixture
def registry():
    with Registry() as server:
        yield server


@pytest.fixture
def files(tideline):
    return FileJob(tideline)


@pytest.fixture
def group(tideline, kafka):
    job = KafkaJob(tideline, kafka)
    yield job
    tideline.close()
    job.delete_topics()


@pytest.fixture(params=["files", "group"])
def job(request):
    """Runs the test on files, and again on Kafka."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[1, 2], ids=["type1", "type2"])
def scd_type(request):
    return request.param
