"""The figures of the repairs: a replay beside a run, and a checkpoint, on one large type 2 table in files."""

import os
import time
from dataclasses import dataclass

from bench.inputs import Workload
from bench.runs import Bench
from support.jobs import FileJob, flow
from support.product import Process
from support.usage import cpu_seconds, peak_mib
from support.values import load_lines


@dataclass(frozen=True)
class Step:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output: str


def follow(process: Process) -> Step:
    start, peak = time.monotonic(), 0.0
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        try:
            peak = peak_mib(process.pid)
        except StopIteration:
            # A process that is ending has no memory to report.
            continue
        time.sleep(0.01)
    return Step(time.monotonic() - start, cpu_seconds(process.pid), peak, process.wait().stdout)


def measure_repairs(bench: Bench, workload: Workload) -> dict[str, Step]:
    source = f"CREATE SOURCE src WITH (path = '{bench.inputs.file(workload)}');\n"
    with bench.tideline() as tideline:
        job = FileJob(tideline)

        def step(*arguments: object) -> Step:
            return follow(tideline.start(*arguments, "--state", job.state))

        job.pipeline.write_text(source + flow("KEYS (order_id)", 2))
        steps = {"run --once": step("run", job.pipeline, "--once")}
        steps["checkpoint create"] = step("checkpoint", "create", "saved")
        for base in ("source", "stored"):
            size = job.output_size()
            done = steps[f"replay --from {base}"] = step("replay", job.pipeline, "--from", base, "--execute")
            if job.output_size() != size or load_lines(done.output)[0]["samples"]:
                raise RuntimeError(f"a replay from {base} that changes nothing has published something")
        job.pipeline.write_text(source + flow("KEYS (order_id) TRACK HISTORY ON (status)", 2))
        steps["the same, tracking one column"] = step("replay", job.pipeline, "--from", "stored", "--execute")
        return steps
