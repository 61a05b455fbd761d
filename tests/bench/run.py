"""Measures Tideline against its performance targets, beside the same job on Kafka Streams, on one broker.

To profile, start a broker with tests/kafka/broker and pass --brokers and --only tideline: the filled topics stay
there for the next run. A missed target is marked in its table. A wrong feed or a failed run ends its part, and makes
the exit status 1.
"""

import argparse
import contextlib
import sys
import tempfile
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from bench.parts import HOT_PERCENT, PARTS
from bench.runs import BINARY, Bench
from support.product import binary
from support.reports import machine, note

PROGRAMS = ["streams", "tideline"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=[*PARTS, "all"], default=["cost"], help="run in the order given")
    parser.add_argument("--events", type=int, default=3_000_000)
    parser.add_argument("--keys", type=int, default=1_000_000)
    parser.add_argument("--types", nargs="+", type=int, choices=[1, 2], default=[1, 2])
    parser.add_argument("--workloads", nargs="+", choices=HOT_PERCENT, default=list(HOT_PERCENT), help="of cost")
    parser.add_argument("--only", choices=PROGRAMS, help="run just this program in cost and latency")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw cost as SVG; it needs both programs")
    parser.add_argument("--scale", type=int, default=10, help="how many times larger the scale part is")
    parser.add_argument("--snapshot-rows", type=int, default=5_000_000, help="in each file of the snapshots part")
    parser.add_argument(
        "--released", type=Path, metavar="BINARY", help="an earlier release, to time beside ours in release and sql"
    )
    parser.add_argument("--turns", type=int, default=3, help="of each binary in the release part")
    parser.add_argument("--rate", type=int, default=10_000, help="events a second in the latency part")
    parser.add_argument("--latency-seconds", type=int, default=30)
    parser.add_argument("--brokers", help="use this running broker, and the topics that earlier runs filled there")
    parser.add_argument("--tideline-flags", default="", help="more flags, as in --tideline-flags='--memory 1G'")
    options = parser.parse_args()
    options.programs = [options.only] if options.only else PROGRAMS
    options.parts = list(PARTS) if "all" in options.parts else options.parts
    if options.chart and (options.only or "cost" not in options.parts):
        parser.error("--chart needs the cost part, with both programs")
    return options


def main() -> None:
    options = parse_options()
    binary(BINARY)
    failed = []
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tideline-bench-")))
        bench = Bench(options, folder, cleanup)
        print(f"On {machine()}, shared with the broker.", flush=True)
        for name in options.parts:
            try:
                PARTS[name](bench)
            except Exception:
                note(f"{name} failed:\n{traceback.format_exc()}")
                failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
