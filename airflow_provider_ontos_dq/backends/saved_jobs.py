"""Finding, creating and updating Databricks jobs."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..errors import InputError
from ..workspace import Refused, Workspace
from .engines import SavedJob
from .job_settings import MANAGED_TAG, SPEC_PARAMETER


def find_jobs(workspace: Workspace, name: str) -> list[dict[str, Any]]:
    """Return the jobs of this name that the provider made, oldest first. The oldest is the one in use."""
    listed = workspace.pages("2.2/jobs/list", {"name": name, "limit": 100}, "jobs")
    named = [job for job in listed if job["settings"]["name"] == name]  # The filter ignores case.
    ours = [job for job in named if MANAGED_TAG in job["settings"].get("tags", {})]
    if named and not ours:
        raise InputError(
            f"The Databricks job {name!r} ({named[0]['job_id']}) has no tag {MANAGED_TAG}, so it is someone else's and "
            "is left as it is. Choose another name, or run it with job_id."
        )
    return sorted(ours, key=lambda job: (job.get("created_time", 0), job["job_id"]))


def save_job(workspace: Workspace, job: SavedJob, settings: Mapping[str, Any]) -> int:
    """Create or update the job, and give its id."""
    found = workspace.retrying()(_find_or_create, workspace, job.name, settings)
    job_id = int(found["job_id"])
    if "schedule" in settings:
        # Whoever paused the schedule in Databricks had a reason.
        status = found["settings"].get("schedule", {}).get("pause_status", "UNPAUSED")
        settings = {**settings, "schedule": {**settings["schedule"], "pause_status": status}}
    workspace.json("POST", "2.2/jobs/reset", {"job_id": job_id, "new_settings": settings})
    if job.permissions:
        entries = [dict(entry) for entry in job.permissions]
        workspace.json("PATCH", f"2.0/permissions/jobs/{job_id}", {"access_control_list": entries})
    return job_id


def _find_or_create(workspace: Workspace, name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the provider's job of this name, creating it if there is none.

    The API takes no idempotency token here, so a retry looks for the job again first. If two tasks create a job at
    once, the one with the newer job deletes it.
    """
    if jobs := find_jobs(workspace, name):
        return jobs[0]
    # The schedule comes with the update, so that a duplicate which cannot be withdrawn never runs.
    settings = {key: value for key, value in settings.items() if key != "schedule"}
    job_id = workspace.json("POST", "2.2/jobs/create", settings, attempts=1)["job_id"]
    oldest = next(iter(find_jobs(workspace, name)), {"job_id": job_id, "settings": settings})
    if oldest["job_id"] != job_id:
        with suppress(Refused):
            workspace.json("POST", "2.2/jobs/delete", {"job_id": job_id})
    return oldest


def check_users_job(workspace: Workspace, job_id: int) -> dict[str, Any]:
    """Return a job's settings. Refuses a job that could run for ever, or would not check what it is asked to."""
    try:
        settings: dict[str, Any] = workspace.json("GET", "2.2/jobs/get", {"job_id": job_id})["settings"]
    except Refused as error:
        if not error.missing:
            raise
        raise InputError(f"There is no Databricks job {job_id}. Correct the engine's job_id.") from error
    if SPEC_PARAMETER not in [parameter["name"] for parameter in settings.get("parameters", ())]:
        raise InputError(
            f"The Databricks job {job_id} has no job parameter {SPEC_PARAMETER!r}. "
            f"Add it, and pass {{{{job.parameters.{SPEC_PARAMETER}}}}} to the runner's task."
        )
    tasks = settings.get("tasks", ())
    if not settings.get("timeout_seconds") and not (tasks and all(task.get("timeout_seconds") for task in tasks)):
        raise InputError(f"The Databricks job {job_id} has no timeout, so an orphaned run would never end. Set one.")
    return settings
