"""The user's side of a trial: the pipeline, and what they do about each error, by its hint and docs/errors.md."""

import re
import shlex
from collections.abc import Callable

from fidelity.evidence import Evidence
from support.jobs import Job, flow
from support.values import Row


class User:
    def __init__(self, job: Job, scd_type: int, truth: Evidence) -> None:
        self.job, self.scd_type, self.truth = job, scd_type, truth
        # Without schemas, a decimal comes as bytes that only its declared type explains.
        self.columns = ["price DECIMAL(12,2)"] * (truth.settings.schemas is False and truth.shared.rig != "mongodb")
        self.clauses = ""
        self.options: dict[str, str] = {}
        self.define()

    def define(self) -> None:
        self.job.source(partitions=self.truth.settings.partitions, **self.options)
        columns = f" ({', '.join(self.columns)})" if self.columns else ""
        self.job.define(f"CREATE STREAMING TABLE t{columns};\n" + flow(self.clauses, self.scd_type))

    def follow(self, error: Row) -> None:
        """A stop must have a cause in what happened to the database."""
        said = f"{error['message']} [{error['code']}]\n  {error['detail']}\n  {error['hint']}"
        assert error["code"] in _REMEDIES, f"a stop that nothing explains: {said}"
        causes, remedy = _REMEDIES[error["code"]]
        assert any(cause in self.truth.events for cause in causes), f"a needless stop: {said}"
        remedy(self, error)

    def run_command(self, error: Row) -> None:
        """Runs the first command that the hint prints."""
        command = re.search(r"tideline (.*?--execute)", error["hint"])
        assert command, f"no command in: {error['hint']}"
        self.job.tideline.run(*shlex.split(command[1]))

    def replay(self, error: Row) -> None:
        self.define()
        self.job.local("replay", self.job.pipeline, "--from", "source", "--execute", *self.job.connection)


# For each code, the events that justify the stop, and its remedy.
_REMEDIES: dict[str, tuple[tuple[str, ...], Callable[[User, Row], None]]] = {
    "key_schema_changed": (("retype key", "widen key"), User.replay),
}
