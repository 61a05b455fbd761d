"""A Delta table's log, for tests that write one by hand or show it a version at a time."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Those among the samples, with their keys.
PUBLIC_TABLES = {
    "cdf-table-with-cdc-and-dvs": "id",
    "cdf-table-with-dv": "value",
    "cdf-column-mapping-name-mode": "id",
    "cdf-column-mapping-id-mode": "id",
}


def commit(path: Path, version: int) -> Path:
    return path / "_delta_log" / f"{version:020}.json"


def write_commit(path: Path, version: int, *written: object) -> None:
    commit(path, version).write_text("".join(json.dumps(action) + "\n" for action in written))


def action_of(path: Path, version: int, name: str) -> Any:
    actions = map(json.loads, commit(path, version).read_text().splitlines())
    return next(action[name] for action in actions if name in action)


def grow(table: Path, path: Path) -> Iterator[int]:
    """Makes `path` a copy of the table, and yields each version while that is the copy's latest."""
    shutil.copytree(table, path, dirs_exist_ok=True)
    for file in list(path.glob("_delta_log/0*")):
        file.unlink()
    version = 0
    while commit(table, version).exists():
        for file in table.glob(f"_delta_log/{version:020}.*"):
            shutil.copy(file, path / "_delta_log")
        yield version
        version += 1
