"""Tideline's CPU and memory beside the same job on Kafka Streams, over one topic on one broker.

To profile, start a broker with tests/kafka/broker and pass --brokers and --only tideline: the filled topic stays
there for the next run.
"""

import argparse
import contextlib
import itertools
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from bench import recode
from bench.measure import Cost, count_changes, measure
from support import TESTS
from support.cluster import Cluster, fetch
from support.jobs import KafkaJob, flow
from support.kafka import Kafka
from support.product import Process, Tideline, binary
from support.registry import Registry
from support.reports import machine, note, print_table

BINARY = "build/tideline"
PARTITIONS = 8
SEED = 1
HOT_PERCENT = {"uniform": 0, "hot": 90}
ENCODINGS = {"json": "JSON", "avro": "Avro", "inline": "inline schemas"}
PROGRAMS = {"streams": "Kafka Streams", "tideline": "Tideline"}


@dataclass(frozen=True)
class Input:
    topic: str
    encoding: str
    inserts: int
    updates: int
    deletes: int

    @property
    def events(self) -> int:
        return self.inserts + self.updates + self.deletes

    def check_feed(self, brokers: str, feed: str, scd_type: int) -> None:
        """Every event changes its row, so the feed's size follows from the input's."""
        want = {"I": self.inserts, "U": self.updates, "D": self.deletes}
        if scd_type == 2:
            want = {"I": self.inserts + self.updates, "U": self.updates + self.deletes, "D": 0}
        if (got := count_changes(brokers, feed)) != want:
            raise RuntimeError(f"{feed} holds {got}, and should hold {want}")


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path, kafka: Kafka, registry: Registry) -> None:
        self.options = options
        self.folder = folder
        self.kafka = kafka
        self.registry = registry
        self.converters = {
            "avro": (recode.avro(recode.KEY, registry), recode.avro(recode.VALUE, registry)),
            "inline": (recode.inline(recode.KEY), recode.inline(recode.VALUE)),
        }

    def build(self) -> None:
        subprocess.run(["cc", "-O2", "-o", self.folder / "workload", TESTS / "bench" / "workload.c"], check=True)
        if "streams" in self.options.programs:
            source = TESTS / "bench" / "StreamsPeer.java"
            subprocess.run(["javac", "-proc:none", "-cp", f"{fetch('jars')}/*", "-d", self.folder, source], check=True)

    def fill(self, workload: str, encoding: str) -> Input:
        events, keys = self.options.events, self.options.keys
        topic = f"bench-{workload}-{events}-{keys}" + ("" if encoding == "json" else f"-{encoding}")
        generate = [self.folder / "workload", *map(str, (events, keys, HOT_PERCENT[workload], SEED))]
        if self.kafka.partitions(topic):
            counts = subprocess.run(generate, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True).stderr
        else:
            note(f"filling {topic}")
            self.kafka.create(topic, PARTITIONS)
            with subprocess.Popen(generate, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as generator:
                if encoding == "json":
                    self._send_lines(topic, generator.stdout)
                else:
                    self._send_converted(topic, generator.stdout, *self.converters[encoding])
                counts = generator.stderr.read()
        if (size := sum(self.kafka.ends(topic))) != events:
            raise RuntimeError(f"{topic} holds {size} of {events} events: delete it and run again")
        return Input(topic, encoding, *map(int, counts.split()))

    def run(self, program: str, source: Input, scd_type: int) -> Cost:
        with contextlib.ExitStack() as cleanup:
            job = KafkaJob(Tideline(self.folder / "run", BINARY), self.kafka)
            cleanup.callback(shutil.rmtree, job.folder)
            cleanup.callback(job.delete_topics)
            cleanup.callback(job.tideline.close)
            feed = job.own_topic("feed")
            if program == "tideline":
                process, group, stop_status = self._start_tideline(job, source, scd_type), job.name, 0
            else:
                process, group, stop_status = self._start_peer(job, source, scd_type), f"{feed}-app", 128 + 15
                cleanup.callback(process.send, signal.SIGKILL)
            note(f"pid {process.pid}: {shlex.join(process.command)}")
            cost = measure(process, self.kafka, group, source.topic, source.events, stop_status)
            source.check_feed(self.kafka.brokers, feed, scd_type)
            note(f"{cost.warm_cpu:.1f} µs for each event, and the feed is complete")
            return cost

    def _send_lines(self, topic: str, lines: IO[bytes]) -> None:
        produce = ["kcat", "-b", self.kafka.brokers, "-P", "-t", topic, "-K", "\t", "-z", "lz4"]
        settings = ["-X", "partitioner=murmur2_random", "-X", "enable.idempotence=true", "-X", "linger.ms=50"]
        subprocess.run([*produce, *settings], stdin=lines, check=True)

    def _send_converted(self, topic: str, lines: IO[bytes], key: recode.Converter, value: recode.Converter) -> None:
        producer = self.kafka.producer(linger_ms=50)
        for count, line in enumerate(lines, 1):
            key_text, value_text = line.rstrip().split(b"\t")
            producer.produce(topic, value(value_text), key(key_text))
            if count % 50_000 == 0:
                producer.flush()
        producer.flush()

    def _start_tideline(self, job: KafkaJob, source: Input, scd_type: int) -> Process:
        job.connection = ["-b", self.kafka.brokers, "--name", job.name]
        if source.encoding == "avro":
            job.connection += self.registry.flags
        job.pipeline.write_text(f"CREATE SOURCE src WITH (topic = '{source.topic}');\n" + flow("", scd_type))
        return job.start(*shlex.split(self.options.tideline_flags))

    def _start_peer(self, job: KafkaJob, source: Input, scd_type: int) -> Process:
        feed = job.own_topic("feed")
        self.kafka.create(feed, PARTITIONS)
        java = ["java", "-Xmx2g", "-XX:+UseParallelGC", "-cp", f"{self.folder}:{fetch('jars')}/*", "StreamsPeer"]
        return Process(
            [*java, self.kafka.brokers, source.topic, feed, str(scd_type), str(job.state)], job.folder / "peer"
        )


def report(options: argparse.Namespace, costs: dict[tuple[str, str, int, str], Cost]) -> None:
    def cpu(cost: Cost, peer: Cost | None, figure: str) -> str:
        own = getattr(cost, figure)
        return f"{own:.1f}" + (f" ({getattr(peer, figure) / own:.1f}x)" if peer and peer is not cost and own else "")

    rows = []
    for (workload, encoding, scd_type, program), cost in costs.items():
        peer = costs.get((workload, encoding, scd_type, "streams"))
        figures = [cpu(cost, peer, figure) for figure in ("warm_cpu", "warm_with_stop_cpu", "whole_cpu")]
        rate, memory = f"{cost.events_per_second:,.0f}", f"{cost.peak_mib:,.0f}"
        name = f"type {scd_type}, {workload}" + ("" if encoding == "json" else f", {ENCODINGS[encoding]}")
        rows.append([name, PROGRAMS[program], *figures, rate, memory])
    print(f"{options.events:,} events over {options.keys:,} keys, on {machine()}, shared with the broker.")
    print("CPU is in µs for each event; in brackets, how many times more Kafka Streams needs.\n")
    print_table(["Workload", "Program", "Warm CPU", "With a clean stop", "Whole run", "Events/s", "Peak MiB"], rows)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=3_000_000)
    parser.add_argument("--keys", type=int, default=1_000_000)
    parser.add_argument("--workloads", nargs="+", choices=HOT_PERCENT, default=["uniform"])
    parser.add_argument("--encodings", nargs="+", choices=ENCODINGS, default=["json"], help="the peer reads only json")
    parser.add_argument("--types", nargs="+", type=int, choices=[1, 2], default=[1, 2])
    parser.add_argument("--only", choices=PROGRAMS, help="run just this program")
    parser.add_argument("--brokers", help="use this running broker, and the topic that an earlier run filled there")
    parser.add_argument("--tideline-flags", default="", help="more flags, as in --tideline-flags='--memory 1G'")
    options = parser.parse_args()
    options.programs = [options.only] if options.only else list(PROGRAMS)
    return options


def main() -> None:
    options = parse_options()
    binary(BINARY)
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tideline-bench-")))
        kafka = Kafka(options.brokers or cleanup.enter_context(Cluster(folder)).brokers)
        bench = Bench(options, folder, kafka, cleanup.enter_context(Registry()))
        bench.build()
        costs = {}
        for workload, encoding in itertools.product(options.workloads, options.encodings):
            source = bench.fill(workload, encoding)
            for scd_type, program in itertools.product(options.types, options.programs):
                if program == "tideline" or encoding == "json":
                    costs[workload, encoding, scd_type, program] = bench.run(program, source, scd_type)
    report(options, costs)


if __name__ == "__main__":
    main()
