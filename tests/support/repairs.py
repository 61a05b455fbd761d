"""Gives repair commands to a job."""

from typing import Any

from support.jobs import Job
from support.product import Result, Status
from support.records import Record, stamp
from support.values import Row


def attempt(
    job: Job, command: str, *arguments: object, status: Status = 0, member: str = "a", **options: Any
) -> Result:
    """Runs in the state folder of a member, as an operator would on its machine."""
    state = ["--state", job.state_of(member), *job.connection]
    return job.tideline.run(command, job.pipeline, *arguments, *state, status=status, **options)


def preview(job: Job, command: str, *arguments: object) -> Row:
    (summary,) = attempt(job, command, *arguments).objects
    assert summary["executed"] is False
    return summary


def execute(job: Job, command: str, *arguments: object, **options: Any) -> Row:
    summary = attempt(job, command, *arguments, "--execute", **options).objects[-1]
    assert summary["executed"] is True
    return summary


def begin_again(job: Job, snapshot: list[Record], statements: str, ticks: float) -> None:
    """Loads the table from a new snapshot, which began at `ticks`, as errors advise."""
    older = list(job.folder.glob("in/src/*"))
    job.add(snapshot)
    for path in older:
        path.unlink()
    if not older:
        job.source(start=str(stamp(ticks)))
    job.define(statements)
    execute(job, "rollback", "--table", "t", "--to", "empty")
    job.run()


def counts(summary: Row) -> tuple[int, int, int]:
    return summary["inserts"], summary["updates"], summary["deletes"]


def checkpoint(job: Job, name: str) -> str:
    """Makes one outside every state folder, and returns its path."""
    path = str(job.folder / "saved" / name)
    job.command("checkpoint", "create", path)
    return path
