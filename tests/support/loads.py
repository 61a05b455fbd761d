"""Snapshot files for a job, and a model of what each load type makes of them."""

import random
from collections import defaultdict
from pathlib import Path

from support.jobs import Job
from support.values import Row, dumps

LOAD_TYPES = ("image", "full", "delta", "deltaimage", "reload", "overwrite", "additional")


def define(
    job: Job,
    scd_type: int,
    clauses: str = "",
    declaration: str = "",
    more: str = "",
    keys: str = "id",
    once: bool = False,
    **options: str,
) -> None:
    """Table `t`, from the snapshots in in/src/."""
    (job.folder / "in/src").mkdir(parents=True, exist_ok=True)
    settings = ", ".join(f"{name} = '{value}'" for name, value in ({"path": "in/src/"} | options).items())
    keys = "" if options.get("load") == "additional" else f"KEYS ({keys})"
    job.define(
        f"CREATE SOURCE nightly WITH ({settings});\nCREATE STREAMING TABLE t {declaration};\n"
        f"CREATE FLOW f AS AUTO CDC {'ONCE' if once else ''} INTO t FROM SNAPSHOT(nightly)\n"
        f"{keys} {clauses} STORED AS SCD TYPE {scd_type};\n{more}"
    )


def put(job: Job, name: str, content: str | list[Row]) -> Path:
    """The file appears whole."""
    path, draft = job.folder / "in/src" / name, job.folder / "draft"
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.write_text(content if isinstance(content, str) else "".join(dumps(row) + "\n" for row in content))
    return draft.rename(path)


def nights(seed: int | str) -> list[list[Row]]:
    """Three files whose keys come and go, with `day` in ranges that overlap."""
    chance = random.Random(seed)
    return [
        [{"id": key, "v": chance.choice("aab"), "day": chance.choice(days)} for key in chance.sample(range(40), 28)]
        for days in ([1, 2, 3], [3, 3, 5], [2, 3, 4])
    ]


class Model:
    """The rows have `id`, and `day` as their delta_column."""

    def __init__(self, load: str, scd_type: int) -> None:
        self._load, self._scd_type = load, scd_type
        self.keys = ["__ROW_ID" if load == "additional" else "id"]
        self.current: dict[int, tuple[Row, int]] = {}
        self.changes: dict[int, str] = defaultdict(str)
        self.watermark: int | None = None
        self._closed: list[Row] = []

    @property
    def rows(self) -> list[Row]:
        if self._scd_type == 1:
            return [row for row, _ in self.current.values()]
        return self._closed + [row | {"__START_AT": start, "__END_AT": None} for row, start in self.current.values()]

    def load(self, stamp: int, rows: list[Row]) -> None:
        days = [row["day"] for row in rows]
        if self._load in ("delta", "deltaimage", "additional"):
            self.watermark = max(self.watermark or 0, *days)
        if self._load == "additional":
            rows = [row | {"__ROW_ID": number} for number, row in enumerate(rows, len(self.current) + 1)]
        if self._load == "overwrite":
            for key in self.current:
                self.changes[key] += "D"
            self.current = {}
        loaded = {row[self.keys[0]]: row for row in rows}
        for key, (row, _) in list(self.current.items()):
            in_range = self._load == "deltaimage" and min(days) <= row["day"] <= max(days)
            if key not in loaded and (in_range or self._load in ("image", "reload")):
                self._close(key, stamp)
                self.changes[key] += "DU"[self._scd_type - 1]
        for key, row in loaded.items():
            if key not in self.current:
                self.changes[key] += "I"
            elif row != self.current[key][0] or (self._load, self._scd_type) == ("reload", 2):
                self._close(key, stamp)
                self.changes[key] += "U" if self._scd_type == 1 else "UI"
            else:
                continue
            self.current[key] = row, stamp

    def _close(self, key: int, stamp: int) -> None:
        row, start = self.current.pop(key)
        self._closed.append(row | {"__START_AT": start, "__END_AT": stamp})
