"""Gives repair commands to a job."""

from typing import Any

from support.jobs import Job
from support.product import Result, Status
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


def counts(summary: Row) -> tuple[int, int, int]:
    return summary["inserts"], summary["updates"], summary["deletes"]


def checkpoint(job: Job, name: str) -> str:
    """Makes one outside every state folder, and returns its path."""
    path = str(job.folder / "saved" / name)
    job.command("checkpoint", "create", path)
    return path
