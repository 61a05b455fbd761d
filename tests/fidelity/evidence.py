"""What a run leaves in its folder: `topic.jsonl`, as `kcat -J` prints it, and `truth.json`."""

import heapq
import json
import subprocess
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

from fidelity.settings import Round, Settings
from support.records import TOAST, Record
from support.values import Row, dumps, load_lines, loads


@dataclass(frozen=True)
class Evidence:
    shared: Round
    settings: Settings
    events: dict[str, int]
    # Spans of time, in microseconds, whose changes the topic shows only through a snapshot.
    gaps: list[list[int]]
    table: list[Row]
    audit: list[Row] | None
    # The records from this time on are a new snapshot, which a trial gets only if a remedy asks for it.
    reload_ms: int | None = None


def save(folder: Path, evidence: Evidence, brokers: str, topic: str) -> None:
    dump = subprocess.run(["kcat", "-CJeq", "-b", brokers, "-t", topic], check=True, stdout=subprocess.PIPE).stdout
    partitions = defaultdict(list)
    for line in load_lines(dump):
        partitions[line["partition"]].append(line)
    # A reader may get the partitions in any interleaving. These two are the extremes.
    order = "ts" if evidence.settings.arrival == "by time" else "partition"
    lines = list(heapq.merge(*partitions.values(), key=lambda line: line[order]))
    truth = asdict(evidence) | {"events": dict(evidence.events) | _seen(lines)}
    truth["shared"]["faults"] = list(evidence.shared.faults)
    folder.mkdir()
    (folder / "topic.jsonl").write_text("".join(dumps(line) + "\n" for line in lines))
    (folder / "truth.json").write_text(dumps(truth) + "\n")


def load(folder: Path) -> tuple[Evidence, list[Record]]:
    truth = loads((folder / "truth.json").read_text())
    evidence = Evidence(**truth | {"shared": Round(**truth["shared"]), "settings": Settings(**truth["settings"])})
    return evidence, [_record(line) for line in load_lines((folder / "topic.jsonl").read_bytes())]


def _record(line: Row) -> Record:
    key, value = (None if line[part] is None else line[part].encode() for part in ("key", "payload"))
    parts = line.get("headers", [])
    headers = {name: text and text.encode() for name, text in zip(parts[::2], parts[1::2], strict=True)}
    return Record(key, value, headers, line["ts"], line["partition"])


def _seen(lines: list[Row]) -> dict[str, int]:
    """The events that only the topic can confirm."""
    values = [line["payload"] for line in lines if line["payload"]]
    changes = Counter(filter(None, (_identity(json.loads(value) or {}) for value in values)))
    seen = {"redelivery": changes.total() - len(changes), "TOAST placeholder": sum(TOAST in each for each in values)}
    return {name: count for name, count in seen.items() if count}


def _identity(message: Row) -> str | None:
    """What is the same in each delivery of a streamed change, and in no other change."""
    message = message.get("payload", message) or {}
    source = message.get("source")
    if not source:
        return json.dumps(message) if "xid" in message or message.get("__op") in ("c", "u", "d") else None
    place = [source.get(name) for name in ("ts_us", "lsn", "ord")] + [source.get("gtid") or source.get("pos")]
    change = [message.get(name) for name in ("op", "before", "after", "updateDescription")]
    return json.dumps([place, change]) if message.get("op") in ("c", "u") else None
