"""The faults, and the supervisor that brings members back as systemd or Kubernetes would.

A fault only begins when it is injected, and heals later by itself, so several are in force at once.
"""

import math
import random
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from confluent_kafka.admin import PartitionMetadata

from support.cluster import Cluster
from support.jobs import KafkaJob
from support.kafka import EAGER_COMPACTION
from support.product import KILLED, Process
from support.waiting import wait_until

SESSION_SECONDS = 3

# How often each kind comes. Faults of the brokers take long, and come one at a time.
MEMBER_FAULTS = {"kill": 7, "lose_disk": 3, "stall": 3, "outage": 2, "terminate": 2, "kill_at_step": 4}
BROKER_FAULTS = {"restart_broker": 1, "compact": 1}

_STEPS = ["applied", "prepared", "committed", "checkpointed", "restoring"]
_USUAL_COMPACTION = {"segment.ms": "604800000", "min.cleanable.dirty.ratio": "0.5"}

# A member that starts while its brokers are away gives up, and is promised to do so within this time.
_GIVE_UP_SECONDS = 30


class Member:
    def __init__(self, job: KafkaJob, name: str, flags: list[str]) -> None:
        self.name = name
        self._job = job
        self._flags = flags
        self._process: Process | None = None
        self._allowed_endings: tuple[int, ...] = ()
        self._next_environment: dict[str, str] = {}
        self._start_at = 0.0
        self._resume_at: float | None = None

    @property
    def undisturbed(self) -> bool:
        return self._process is not None and self._resume_at is None and 0 not in self._allowed_endings

    def supervise(self, brokers_away: bool) -> None:
        """Does what is due. An exit that no fault explains is a failure."""
        now = time.monotonic()
        if self._process and self._resume_at is not None and now >= self._resume_at:
            self._process.send(signal.SIGCONT)
            self._resume_at = None
        if self._process and not self._process.running:
            self._reap(brokers_away)
        if not self._process and now >= self._start_at:
            self._process = self._job.start(*self._flags, member=self.name, env=self._next_environment)
            self._allowed_endings = (KILLED,) if self._next_environment else ()
            self._next_environment = {}

    def kill(self, down_seconds: float, brokers_away: bool, next_fault: str | None = None) -> None:
        self._process.send(signal.SIGKILL)
        self._allowed_endings += (KILLED,)
        self._reap(brokers_away)
        self._start_at = time.monotonic() + down_seconds
        self._next_environment = {"TIDELINE_FAULT": next_fault} if next_fault else {}

    def send(self, number: int) -> None:
        if process := self._process:
            process.send(number)

    def stall(self, seconds: float) -> None:
        self._process.send(signal.SIGSTOP)
        self._resume_at = time.monotonic() + seconds

    def terminate(self) -> None:
        self._process.send(signal.SIGTERM)
        # A process that has only just started has no handler yet.
        self._allowed_endings += (0, -signal.SIGTERM)

    def retire(self, brokers_away: bool) -> None:
        self._start_at = math.inf
        if self._process:
            self._process.send(signal.SIGCONT)
            self.terminate()
            self._reap(brokers_away)

    def _reap(self, brokers_away: bool) -> None:
        self._process.wait(self._allowed_endings + ((1,) if brokers_away else ()))
        self._process = self._resume_at = None


class Nemesis:
    def __init__(
        self, job: KafkaJob, cluster: Cluster, members: list[Member], changelogs: list[str], seed: int
    ) -> None:
        self.injected: Counter[str] = Counter()
        self._job = job
        self._cluster = cluster
        self._members = members
        self._changelogs = changelogs
        self._random = random.Random(seed)
        self._kinds = self._draw_kinds()
        self._next_kind = next(self._kinds)
        self._background = ThreadPoolExecutor(1)
        self._broker_fault: Future[None] | None = None
        self._brokers_back_at = -math.inf

    def supervise(self) -> None:
        if self._broker_fault and self._broker_fault.done():
            self._broker_fault.result()
            self._broker_fault = None
        for member in self._members:
            member.supervise(self._brokers_away)

    def try_inject(self) -> str | None:
        """Begins the next fault and describes it, unless its target is still down."""
        kind = self._next_kind
        if kind in BROKER_FAULTS:
            description = None if self._broker_fault else getattr(self, f"_{kind}")()
        else:
            candidates = [member for member in self._members if member.undisturbed]
            description = self._strike(kind, self._random.choice(candidates)) if candidates else None
        if description:
            self.injected[kind] += 1
            self._next_kind = next(self._kinds)
        return description

    def retire_members(self) -> None:
        for member in self._members:
            member.retire(self._brokers_away)

    @property
    def brokers_healed(self) -> bool:
        return self._broker_fault is None

    def close(self) -> None:
        self._background.shutdown()

    @property
    def _brokers_away(self) -> bool:
        return time.monotonic() < self._brokers_back_at + _GIVE_UP_SECONDS

    def _draw_kinds(self) -> Iterator[str]:
        """Each kind once, so that a short round has them all, and then by weight."""
        weights = MEMBER_FAULTS | BROKER_FAULTS
        deck = list(weights)
        while True:
            self._random.shuffle(deck)
            yield from deck
            deck = list(Counter(weights).elements())

    def _strike(self, kind: str, member: Member) -> str:
        brief, beyond_session = self._random.uniform(0, 1), SESSION_SECONDS + self._random.uniform(1, 4)
        step = None
        if kind == "stall":
            member.stall(beyond_session)
        elif kind == "terminate":
            member.terminate()
        else:
            if kind == "kill_at_step":
                step = f"{self._random.choice(_STEPS)}:{self._random.randint(1, 3)}"
            member.kill(beyond_session if kind == "outage" else brief, self._brokers_away, step)
            if kind == "lose_disk":
                self._job.lose_state(member.name)
        return f"{kind} {member.name} {step or ''}"

    def _restart_broker(self) -> str:
        """Kills the leader of a changelog partition, or shuts down the only broker.

        A lone Kafka 4.4.0 node that ends while it completes a transaction, even by a clean shutdown, can leave out a
        marker, and so lose a commit that it has acknowledged. So the members are held still for it, with their
        transactions open. One node of three needs no such care, if it stays down until the others have replaced it.
        """
        topic = self._job.kafka.topics()[self._random.choice(self._changelogs)]
        node = self._random.choice(list(topic.partitions.values())).leader
        alone = len(self._cluster.nodes) == 1

        def restart() -> None:
            self._cluster.stop_node(node, "TERM" if alone else "KILL")
            if alone:
                self._signal_members(signal.SIGCONT)
            else:
                self._await_partitions(lambda each: each.leader != node, "new leaders")
            self._cluster.start_node(node)
            # To lose a second copy before the first is back is more than Kafka promises to survive.
            self._await_partitions(lambda each: each.leader >= 0 and len(each.isrs) == len(each.replicas), "replicas")
            self._brokers_back_at = time.monotonic()

        if alone:
            self._signal_members(signal.SIGSTOP)
            time.sleep(1)
        self._brokers_back_at = math.inf
        self._begin(restart)
        return f"restart_broker {node} " + ("after TERM" if alone else "after KILL")

    def _signal_members(self, number: int) -> None:
        for member in self._members:
            member.send(number)

    def _await_partitions(self, condition: Callable[[PartitionMetadata], bool], what: str) -> None:
        def holds() -> bool:
            topics = self._job.kafka.topics().values()
            return all(condition(partition) for topic in topics for partition in topic.partitions.values())

        wait_until(holds, what, seconds=180, pause=0.5)

    def _compact(self) -> str:
        def compact() -> None:
            for topic in self._changelogs:
                self._job.kafka.configure(topic, EAGER_COMPACTION)
            time.sleep(6)
            for topic in self._changelogs:
                self._job.kafka.configure(topic, _USUAL_COMPACTION)

        self._begin(compact)
        return "compact"

    def _begin(self, fault: Callable[[], None]) -> None:
        self._broker_fault = self._background.submit(fault)
