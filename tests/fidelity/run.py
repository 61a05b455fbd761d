"""Random work on live databases, through their real producers. Is Tideline's table the database's?

Each run's topic and truth are kept in the folder, so `--judge` can try another binary on them without a database. The
seed fixes the settings and the work; the timing is the machine's. The status is 1 if any run is wrong or unfinished.
"""

import argparse
import contextlib
import random
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from fidelity.capture import capture
from fidelity.evidence import Evidence
from fidelity.judge import Verdict, judge
from fidelity.settings import RIGS, choose_round, choose_settings
from support import ROOT
from support.cluster import QUICK_START, Cluster
from support.kafka import Kafka
from support.product import binary
from support.reports import note, print_table

BINARY = "build/tideline"
RUNS_IN_ROUND = 10
OUTCOMES = ("right", "stopped", "wrong")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="that of each rig's first round")
    parser.add_argument("--runs", type=int, default=100, help="how many runs, shared among the rigs")
    parser.add_argument("--rigs", nargs="+", choices=RIGS, default=RIGS)
    parser.add_argument("--rounds-at-once", type=int, default=2)
    parser.add_argument("--folder", type=Path, default=ROOT / "build/fidelity")
    parser.add_argument("--judge", nargs="*", metavar="NAME", help="only judge the kept runs whose names start so")
    parser.add_argument("--files-only", action="store_true", help="do not also run Tideline on a broker")
    return parser.parse_args()


def capture_all(options: argparse.Namespace, kafka: Kafka) -> tuple[list[str], dict[str, str]]:
    """Returns the names of the runs that were captured, and the failures of the others."""
    note(f"seed {options.seed}")
    rounds = defaultdict(list)
    for index in range(options.runs):
        number, rig = divmod(index, len(options.rigs))
        shared = choose_round(options.rigs[rig], options.seed + number // RUNS_IN_ROUND)
        rounds[shared].append(choose_settings(shared, number % RUNS_IN_ROUND))
    failures: dict[str, str] = {}
    with ThreadPoolExecutor(options.rounds_at_once) as pool:
        for failed in pool.map(lambda shared: capture(shared, rounds[shared], kafka, options.folder), rounds):
            failures |= failed
    return [each.name for runs in rounds.values() for each in runs if each.name not in failures], failures


def report(results: Sequence[tuple[Evidence, Verdict]]) -> None:
    """Prints each fault, and how many runs had each outcome, setting, event and stop."""
    tally: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for truth, verdict in results:
        for fault in verdict.faults:
            print(f"WRONG {fault}\n")
        settings = asdict(truth.settings) | {
            "name": None,
            "gtids": truth.shared.gtids if truth.shared.rig == "mysql" else None,
        }
        facts = [(OUTCOMES.index(verdict.outcome), f"**{verdict.outcome}**")]
        facts += [(3, f"stop: {code}") for code in set(verdict.stops)]
        facts += [(4, f"{name} = {value}") for name, value in settings.items() if value is not None]
        facts += [(5, event) for event in truth.events]
        for fact in facts:
            tally[fact][truth.shared.rig] += 1
    rows = [[fact[1], *(tally[fact][rig] or "" for rig in RIGS), tally[fact].total()] for fact in sorted(tally)]
    print_table(["Runs", *RIGS, "all"], rows)


def main() -> int:
    options = parse_options()
    options.folder = options.folder.resolve()
    binary(BINARY)
    with contextlib.ExitStack() as servers:
        kafka, failures = None, {}
        if options.judge is None or not options.files_only:
            scratch = Path(servers.enter_context(tempfile.TemporaryDirectory(prefix="tideline-fidelity-")))
            kafka = Kafka(servers.enter_context(Cluster(scratch, java_options=QUICK_START)).brokers)
        if options.judge is None:
            names, failures = capture_all(options, kafka)
        else:
            kept = sorted(path.parent.name for path in options.folder.glob("*/truth.json"))
            names = [name for name in kept if name.startswith(tuple(options.judge or [""]))]
        note(f"judging {len(names)} runs")
        broker = None if options.files_only else kafka
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda name: judge(options.folder / name, broker, BINARY), names))

    report(results)
    outcomes = Counter(verdict.outcome for _, verdict in results)
    summary = ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in OUTCOMES)
    print(f"\n{summary}, {len(failures)} unfinished" + (f"; seed {options.seed}" if options.judge is None else ""))
    return int(not results or bool(failures) or outcomes["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
