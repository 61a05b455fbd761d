"""The user's side of a trial: the pipeline, and what they do about each error, by its hint and docs/errors.md."""

import random
import re
import shlex
from collections.abc import Callable

from fidelity.evidence import Evidence
from support.jobs import Job, flow
from support.values import Row

_RENAME = "ALTER TABLE t RENAME COLUMN label TO title;\n"


class User:
    def __init__(self, job: Job, scd_type: int, truth: Evidence) -> None:
        self.job, self.scd_type, self.truth = job, scd_type, truth
        # Without schemas, a decimal comes as bytes that only its declared type explains.
        self.columns = ["price DECIMAL(12,2)"] * (truth.settings.schemas is False and truth.shared.rig != "mongodb")
        self.clauses = ""
        self.statements = ""
        self.options: dict[str, str] = {}
        if (
            "rename column" in truth.events
            and "snapshot after rename" not in truth.events
            and truth.shared.rig != "mongodb"
        ):
            # One user declares the rename in advance. Another has a clause on the column, and learns of it by a stop.
            if random.Random(truth.settings.name).random() < 0.5:
                self.statements = _RENAME
            else:
                self.clauses = "WHERE NOT label <=> 'test'"
        self.define()

    def define(self) -> None:
        self.job.source(partitions=self.truth.settings.partitions, **self.options)
        columns = f" ({', '.join(self.columns)})" if self.columns else ""
        self.job.define(f"CREATE STREAMING TABLE t{columns};\n" + flow(self.clauses, self.scd_type) + self.statements)

    def follow(self, error: Row) -> None:
        """A stop must have a cause in what happened to the database."""
        said = f"{error['message']} [{error['code']}]\n  {error.get('detail')}\n  {error.get('hint')}"
        assert error["code"] in _REMEDIES, f"a stop that nothing explains: {said}"
        causes, remedy = _REMEDIES[error["code"]]
        assert any(cause in self.truth.events for cause in causes), f"a needless stop: {said}"
        remedy(self, error)

    def run_command(self, error: Row) -> None:
        """Runs the first command that the hint prints."""
        command = re.search(r"tideline (.*?--execute)", error["hint"])
        assert command, f"no command in: {error['hint']}"
        self._command(*(self.job.pipeline if word == "PIPELINE" else word for word in shlex.split(command[1])))

    def declare_rename(self, error: Row) -> None:
        self.statements += _RENAME
        self.define()

    def replay(self, error: Row) -> None:
        self.define()
        self._command("replay", self.job.pipeline, "--from", "source", "--execute")

    def _command(self, *arguments: object) -> None:
        self.job.local(*arguments, *self.job.connection)


# For each code, the events that justify the stop, and its remedy.
_REMEDIES: dict[str, tuple[tuple[str, ...], Callable[[User, Row], None]]] = {
    "snapshot_lacks_keys": (("second snapshot",), User.run_command),
    "column_missing": (("rename column",), User.declare_rename),
    "rename_pending": (("rename column",), User.run_command),
    "key_schema_changed": (("retype key", "widen key"), User.replay),
}
