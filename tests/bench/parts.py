"""The benchmark's parts. Each prints a Markdown table, a row as soon as it is measured, with the targets."""

import itertools
import statistics
from collections.abc import Callable
from dataclasses import replace

from bench import chart
from bench.inputs import Workload
from bench.latency import measure_latency
from bench.programs import NAMES
from bench.queries import measure_queries
from bench.repairs import measure_repairs
from bench.runs import ONCE_REPEATS, Bench, Run
from bench.snapshots import measure_loads

HOT_PERCENT = {"uniform": 0, "hot": 90}
MEMORY_MIB = 512

CPU_METHOD = """\
CPU is in µs for each event: all threads, from the first quarter of the events to the process's exit. Tideline's
includes the flush at its clean stop. It is then restarted until RocksDB has no compaction left to do, and all the CPU
of that second process is added ("Owed"). A peer is charged for neither. Bytes are for each version, or in type 1 each
row. The changelog's are as the broker holds them when the run ends, and the peer's on disk leave out what it has not
flushed. Every record of each feed is checked."""


def _row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _table(title: str, text: str, *header: str) -> None:
    print(f"\n### {title}\n\n{text}\n")
    _row(*header)
    _row(*["---"] * len(header))


def _at_most(value: float, limit: float, unit: str = "", places: int = 2) -> str:
    return f"{value:,.{places}f}{unit} (at most {limit:g}: {'met' if value <= limit else 'MISSED'})"


def _at_least(ratio: float, limit: float) -> str:
    return f"{ratio:.2f}x (at least {limit:g}: {'met' if ratio >= limit else 'MISSED'})"


def _size(workload: Workload) -> str:
    return f"{workload.events:,} events over {workload.keys:,} keys"


def _fraction(workload: Workload, divisor: int) -> Workload:
    return replace(workload, events=workload.events // divisor, keys=max(workload.keys // divisor, 1))


def cost(bench: Bench) -> None:
    options, figures = bench.options, {}
    header = ["CPU", "Times less", "Owed", "Whole run", "Events/s", "Peak MiB", "Disk bytes", "Changelog bytes"]
    _table("Cost", f"{_size(bench.uniform)}.\n{CPU_METHOD}", "Workload", "Program", *header)
    for workload, scd_type, program in itertools.product(options.workloads, options.types, options.programs):
        run = Run(replace(bench.uniform, hot_percent=HOT_PERCENT[workload]), scd_type, program)
        name, own = f"type {scd_type}, {workload}", bench.cost(run)
        ratio, owed, peak = "", "", f"{own.peak_mib:,.0f}"
        if program == "tideline":
            owed, peak = f"{own.owed_cpu:.2f}", _at_most(own.peak_mib, MEMORY_MIB, places=0)
            if peer := bench.costs.get(replace(run, program="streams")):
                ratio, figures[name] = _at_least(peer.cpu / own.cpu, 4), (peer.cpu, own.cpu)
        speed = f"{own.whole_cpu:.1f}", f"{own.events_per_second:,.0f}"
        sizes = f"{own.disk_bytes:,.0f}", f"{own.changelog_bytes:,.0f}"
        _row(name, NAMES[program], f"{own.cpu:.1f}", ratio, owed, *speed, peak, *sizes)
    if figures:
        mean = statistics.geometric_mean(peer / own for peer, own in figures.values())
        _row(f"geometric mean of {len(figures)}", "Tideline", "", _at_least(mean, 6), *[""] * 6)
        if options.chart:
            options.chart.write_text(chart.draw(figures))


def release(bench: Bench) -> None:
    options = bench.options
    if not options.released:
        return
    about = f"{_size(bench.uniform)}. CPU as in the cost part: the median of {options.turns}, taking turns."
    _table("Beside a release", about, "Workload", "CPU", "The release's", "Against it", "Each turn")
    for workload, scd_type in itertools.product(options.workloads, options.types):
        run = Run(replace(bench.uniform, hot_percent=HOT_PERCENT[workload]), scd_type)
        binaries = None, options.released.resolve()
        turns = [[bench.cost(replace(run, binary=each, turn=n)).cpu for each in binaries] for n in range(options.turns)]
        own, released = map(statistics.median, zip(*turns, strict=True))
        ratios = ", ".join(f"{ours / theirs:.2f}" for ours, theirs in turns)
        _row(f"type {scd_type}, {workload}", f"{own:.1f}", f"{released:.1f}", f"{own / released:.2f}", ratios)


def memory(bench: Bench) -> None:
    _table("Memory", f"`--memory 128M` on a backlog of {_size(bench.uniform)}.", "Type", "Peak MiB", "CPU", "Events/s")
    for scd_type in bench.options.types:
        own = bench.cost(Run(bench.uniform, scd_type, flags=("--memory", "128M")))
        _row(scd_type, _at_most(own.peak_mib, 128, places=0), f"{own.cpu:.1f}", f"{own.events_per_second:,.0f}")


def scale(bench: Bench) -> None:
    large = Workload(bench.uniform.events * bench.options.scale, bench.uniform.keys * bench.options.scale)
    header = ["CPU", "Owed", "Against the cost part", "Peak MiB", "Events/s", "Disk bytes", "Nothing new"]
    _table(
        "Scale", f"{_size(large)}. Then `run --once` with nothing new, the worst of {ONCE_REPEATS}.", "Type", *header
    )
    for scd_type in bench.options.types:
        own, small = bench.cost(Run(large, scd_type, time_once=True)), bench.costs.get(Run(bench.uniform, scd_type))
        ratio = _at_most(own.cpu / small.cpu, 2.5, "x") if small else "not run"
        peak, once = _at_most(own.peak_mib, MEMORY_MIB, places=0), _at_most(own.once_seconds, 3, " s")
        figures = f"{own.events_per_second:,.0f}", f"{own.disk_bytes:,.0f}"
        _row(scd_type, f"{own.cpu:.1f}", f"{own.owed_cpu:.2f}", ratio, peak, *figures, once)


def once(bench: Bench) -> None:
    text = f"`run --once` with nothing new, after {_size(bench.uniform)}; the worst of {ONCE_REPEATS}."
    _table("Nothing new, on files", text, "Type", "State MiB", "Time")
    for scd_type in bench.options.types:
        own = bench.file_cost(scd_type, 1)
        _row(scd_type, f"{own.state_mib:,.0f}", _at_most(own.once_seconds, 0.3, " s"))


def latency(bench: Bench) -> None:
    rate, seconds = bench.options.rate, bench.options.latency_seconds
    workload = replace(bench.uniform, events=rate * seconds)
    text = (
        f"Milliseconds from `produce` to a `read_committed` consumer, at {rate:,} events a second for {seconds} s,\n"
        "without the first third."
    )
    _table("Latency", text, "Type", "Program", "p50", "p99", "Worst", "Events/s sent", "Driver's share of a core")
    for scd_type, program in itertools.product(bench.options.types, bench.options.programs):
        own = measure_latency(bench, Run(workload, scd_type, program), rate)
        p99 = _at_most(own.p99_ms, 250, places=0) if program == "tideline" else f"{own.p99_ms:,.0f}"
        driver = f"{own.events_per_second:,.0f}", f"{own.driver_share:.0%}"
        _row(scd_type, NAMES[program], f"{own.p50_ms:,.0f}", p99, f"{own.max_ms:,.0f}", *driver)


def skew(bench: Bench) -> None:
    one_key = Workload(bench.uniform.events // 3, 1)
    cases = [(f"one key with {one_key.events:,} changes", Run(one_key, each), 1.0) for each in bench.options.types]
    if 2 in bench.options.types:
        cases.append(("10% of changes late", Run(replace(bench.uniform, late_percent=10), 2), 2.0))
    text = f"Against {_size(bench.uniform)}, uniform and in order."
    _table("Skew", text, "Workload", "Type", "CPU", "Uniform CPU", "Ratio")
    for name, run, limit in cases:
        plain, own = bench.cost(Run(bench.uniform, run.scd_type)), bench.cost(run)
        _row(name, run.scd_type, f"{own.cpu:.1f}", f"{plain.cpu:.1f}", _at_most(own.cpu / plain.cpu, limit, "x"))


def threads(bench: Bench) -> None:
    text = f"Events a second of `run --once`, start to exit, on a file of {_size(bench.uniform)}."
    _table("Threads", text, "Type", "One thread", "Two threads", "Ratio")
    for scd_type in bench.options.types:
        one, two = (bench.file_cost(scd_type, count).events_per_second for count in (1, 2))
        _row(scd_type, f"{one:,.0f}", f"{two:,.0f}", _at_least(two / one, 1.6))


def shapes(bench: Bench) -> None:
    plain = _fraction(bench.uniform, 5)
    runs = {
        "10 columns, an integer key, JSON": Run(plain, 1),
        "100 columns": Run(replace(plain, columns=100), 1),
        "a string key of 36 bytes": Run(replace(plain, key_kind="string"), 1),
        "a key of two columns": Run(replace(plain, key_kind="composite"), 1),
        "repartitioned": Run(replace(plain, key_kind="foreign"), 1),
        "Avro": Run(replace(plain, encoding="avro"), 1),
        "inline schemas": Run(replace(plain, encoding="inline"), 1),
    }
    header = ["CPU", "Events/s", "Peak MiB", "Disk bytes", "Changelog bytes"]
    _table("Other shapes", f"{_size(plain)}. These have no target.", "Shape", "Type", *header)
    for (name, run), scd_type in itertools.product(runs.items(), bench.options.types):
        own = bench.cost(replace(run, scd_type=scd_type))
        figures = own.events_per_second, own.peak_mib, own.disk_bytes, own.changelog_bytes
        _row(name, scd_type, f"{own.cpu:.1f}", *(f"{figure:,.0f}" for figure in figures))


def sql(bench: Bench) -> None:
    versions, timings = measure_queries(bench, bench.uniform)
    text = f"On {versions:,} versions, from {_size(bench.uniform)}. The target by key is for 10,000,000 versions."
    _table("SQL", text, "Query", "Result", "CPU ms", "Beside the release", "Its CPU ms", "DuckDB ms")
    for timing in timings:
        own, released = timing.own, timing.released
        rate = timing.rows / own.seconds
        scan = f"{rate:,.0f} rows a second (at least 1,000,000: {'met' if rate >= 1e6 else 'MISSED'})"
        ratio = released.seconds / own.seconds if released else 0
        target = f" (at least 2: {'met' if ratio >= 2 else 'MISSED'})" if timing.rows else ""
        _row(
            timing.name,
            scan if timing.rows else _at_most(own.seconds * 1000, 50, " ms", 0),
            f"{own.cpu_seconds * 1000:,.0f}",
            f"{ratio:.2f} times as fast{target}" if released else "",
            f"{released.cpu_seconds * 1000:,.0f}" if released else "",
            f"{timing.duckdb.seconds * 1000:,.0f}" if timing.duckdb else "",
        )


def flink(bench: Bench) -> None:
    text = f"Type 1 on {_size(bench.uniform)}. Flink commits each second, and its feed is only counted. No target."
    _table("Flink", text, "Program", "CPU", "Times Tideline's", "Events/s", "Peak MiB")
    ours = bench.cost(Run(bench.uniform, 1))
    for program in ("tideline", "flink"):
        own = bench.cost(Run(bench.uniform, 1, program))
        figures = f"{own.events_per_second:,.0f}", f"{own.peak_mib:,.0f}"
        _row(NAMES[program], f"{own.cpu:.1f}", f"{own.cpu / ours.cpu:.1f}x", *figures)


def repairs(bench: Bench) -> None:
    workload = Workload(bench.uniform.events * 7 // 2, bench.uniform.keys)
    versions = bench.inputs.counts(workload).versions(2)
    text = f"Type 2 on a file of {_size(workload)}, which make {versions:,} versions."
    _table("Repairs", text, "Command", "Seconds", "Speed against the run", "CPU seconds", "Peak MiB")
    steps = measure_repairs(bench, workload)
    for name, step in steps.items():
        saves = name.startswith("checkpoint")
        seconds = _at_most(step.seconds, 2) if saves else f"{step.seconds:.1f}"
        speed = "" if saves or name.startswith("run") else _at_least(steps["run --once"].seconds / step.seconds, 0.5)
        _row(name, seconds, speed, f"{step.cpu_seconds:.1f}", _at_most(step.peak_mib, MEMORY_MIB, places=0))


def snapshots(bench: Bench) -> None:
    rows = bench.options.snapshot_rows
    text = (
        f"`image` loads of {rows:,} rows into a type 2 table, start to exit. The second changes 1% of them.\n"
        f"DuckDB does the same check and merge in SQL, with a memory_limit of {MEMORY_MIB} MiB, and writes no feed."
    )
    _table("Snapshots", text, "File", "Load", "Program", "Rows/s", "Seconds", "CPU seconds", "Peak MiB")
    for encoding in ("csv", "parquet"):
        steps = measure_loads(bench, rows, encoding)
        for (night, program), step in steps.items():
            rate, peak = f"{rows / step.seconds:,.0f}", f"{step.peak_mib:,.0f}"
            if program == "Tideline":
                peak = _at_most(step.peak_mib, MEMORY_MIB, places=0)
                ratio, least = steps[night, "DuckDB"].seconds / step.seconds, 0.4 if night == 1 else 1
                rate += f" ({ratio:.2f} times DuckDB; at least {least}: {'met' if ratio >= least else 'MISSED'})"
            _row(encoding, night, program, rate, f"{step.seconds:.1f}", f"{step.cpu_seconds:.1f}", peak)


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part
    for part in (cost, release, memory, latency, skew, threads, once, shapes, repairs, sql, snapshots, flink, scale)
}
