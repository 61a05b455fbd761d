"""The user's side of a trial: the pipeline, and what they do about each error, by its hint and docs/errors.md."""

import random
import re
import shlex
from collections.abc import Callable

from fidelity.evidence import Evidence
from support.jobs import FileJob, Job, flow
from support.records import Record
from support.values import Row, instant

_RENAME = "ALTER TABLE t RENAME COLUMN label TO title;\n"


class User:
    def __init__(self, job: Job, scd_type: int, truth: Evidence, reload: list[Record]) -> None:
        """`reload` is the snapshot that the connector takes if it is asked to."""
        self.job, self._scd_type, self._truth, self._reload = job, scd_type, truth, reload
        self.has_reloaded = False
        documents = truth.shared.rig == "mongodb"
        # Without schemas, a decimal comes as bytes that only its declared type explains.
        self._columns = ["price DECIMAL(12,2)"] if truth.settings.schemas is False and not documents else []
        self._options: dict[str, str] = {}
        self._keys = self._where = self._statements = ""
        if "rename column" in truth.events and not documents:
            # One user declares the rename in advance. Another has a clause on the column, and learns of it by a stop.
            if random.Random(truth.settings.name).random() < 0.5:
                self._statements = _RENAME
            else:
                self._where = "WHERE NOT label <=> 'test'"
        self._define()

    def follow(self, error: Row) -> None:
        """A stop must have a cause in what happened to the database."""
        said = f"{error['message']} [{error['code']}]\n  {error.get('detail')}\n  {error.get('hint')}"
        assert error["code"] in _REMEDIES, f"a stop that nothing explains: {said}"
        causes, remedy = _REMEDIES[error["code"]]
        assert any(cause in self._truth.events for cause in causes), f"a needless stop: {said}"
        remedy(self, error)

    def give_command(self, error: Row) -> None:
        """Gives the first command that the hint prints."""
        command = re.search(r"tideline (.*?--execute)", error["hint"])
        assert command, f"no command in: {error['hint']}"
        self._command(*(self.job.pipeline if word == "PIPELINE" else word for word in shlex.split(command[1])))

    def declare_rename(self, error: Row) -> None:
        self._statements += _RENAME
        self._define()

    def add_statement(self, error: Row) -> None:
        self._statements += re.search(r"ALTER TABLE .*;", error["hint"])[0] + "\n"
        self._define()

    def declare_key_type(self, error: Row) -> None:
        self._columns.append("id STRING")
        self._define()
        self.give_command(error)

    def widen_key(self, error: Row) -> None:
        """Replays under the new key. If that has not helped, or the table has no key, it loads the table again."""
        if self._keys or not self._truth.settings.primary_key:
            return self.load_again(error)
        self._keys = "KEYS (id, tenant)"
        self._define()
        try:
            self.give_command(error)
        except AssertionError as refusal:
            if not re.search(r"\[(null_key|keys_drifted)\]", str(refusal)):
                raise
            self.load_again(error)

    def load_again(self, error: Row) -> None:
        assert self._reload and not self.has_reloaded, f"a needless stop: {error}"
        self.has_reloaded = True
        if isinstance(self.job, FileJob):
            (self.job.folder / "in/src").rename(self.job.folder / "in/older")
            (self.job.folder / "in/src").mkdir()
        else:
            self._options["start"] = instant(self._truth.reload_ms * 1000)
        self.job.add(self._reload)
        self._define()
        self._command("rollback", self.job.pipeline, "--to", "empty", "--execute")

    def _define(self) -> None:
        self.job.source(partitions=self._truth.settings.partitions, **self._options)
        columns = f" ({', '.join(self._columns)})" if self._columns else ""
        statements = flow(f"{self._keys} {self._where}", self._scd_type) + self._statements
        self.job.define(f"CREATE STREAMING TABLE t{columns};\n{statements}")

    def _command(self, *arguments: object) -> None:
        self.job.local(*arguments, *self.job.connection)


# For each code, the events that justify the stop, and its remedy.
_REMEDIES: dict[str, tuple[tuple[str, ...], Callable[[User, Row], None]]] = {
    "column_missing": (("rename column",), User.declare_rename),
    "ddl_changes_column": (("rename column", "drop column"), User.add_statement),
    "key_changed": (("widen key", "drop column"), User.widen_key),
    "key_change_loses_values": (("TOAST placeholder",), User.load_again),
    "keys_drifted": (("widen key",), User.load_again),
    "mixed_key": (("retype key",), User.declare_key_type),
    "rename_pending": (("rename column",), User.give_command),
    "snapshot_lacks_keys": (("second snapshot", "bootstrap"), User.give_command),
}
