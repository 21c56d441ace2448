"""Checks the settings of a Databricks engine, turns them into requests for the Jobs API, and saves its job."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ..errors import InputError
from ..workspace import Refused, Workspace
from .base import seconds
from .engines import Databricks, SavedJob
from .wheel import PACKAGE, RUN_ENTRY_POINT, SAVED_JOB_ENTRY_POINT

DQX = "databricks-labs-dqx==0.17.0"
SPEC_PARAMETER = "spec"
MANAGED_TAG = "managed-by-ontos-dq"
_KEY = "ontos_dq"
_OUR_SETTINGS = {
    "environments",
    "idempotency_token",
    "max_concurrent_runs",
    "name",
    "parameters",
    "schedule",
    "tags",
    "tasks",
    "timeout_seconds",
}


def check_engine(engine: Databricks) -> None:
    seconds("timeout", engine.timeout)
    if engine.new_cluster is not None and engine.existing_cluster_id is not None:
        raise InputError("The engine has both new_cluster and existing_cluster_id. Give one, or none for serverless.")
    if ours := sorted(_OUR_SETTINGS & set(engine.options)):
        raise InputError(f"The engine's options may not set {', '.join(ours)}. Use the engine's own arguments.")
    if engine.job_id is not None:
        if not str(engine.job_id).isdecimal():
            raise InputError(f"The engine's job_id is {engine.job_id!r}. Give the job's number.")
        if engine.job or engine.new_cluster or engine.existing_cluster_id or engine.options:
            raise InputError("With job_id, the job has its own settings. Remove job, options and the cluster.")
    if engine.job is not None:
        _check_saved_job(engine.job)


def _check_saved_job(job: SavedJob) -> None:
    if not isinstance(job, SavedJob) or not job.name.strip():
        raise InputError(f"The engine's job is {job!r}. Give SavedJob(name=...), or job_id for a job that you manage.")
    if job.schedule is not None and len(job.schedule.split()) not in (6, 7):
        raise InputError(
            f"The schedule {job.schedule!r} of the job {job.name!r} is not a Quartz expression. "
            "Those begin with the seconds: 03:00 every day is '0 0 3 * * ?'."
        )
    for name, count in (("days_back", job.days_back), ("partitions_back", job.partitions_back)):
        if count is not None and (not isinstance(count, int) or not 0 <= count <= 100_000):
            raise InputError(f"{name} of the job {job.name!r} is {count!r}. Give a whole number from 0.")
    if job.days_back is not None and job.partitions_back is not None:
        raise InputError(f"The job {job.name!r} has both days_back and partitions_back. Keep one.")
    if job.max_concurrent_runs not in range(1, 1001):
        raise InputError(f"max_concurrent_runs of the job {job.name!r} must be from 1 to 1000.")
    try:
        ZoneInfo(job.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(f"{job.timezone!r} is not a time zone. Give a name such as Europe/Paris.") from error


def one_off_run(
    engine: Databricks, wheel: str, run: str, argument: str, entry_point: str = RUN_ENTRY_POINT
) -> dict[str, Any]:
    return {"run_name": f"ontos-dq {run}", **_settings(engine, wheel, entry_point, [argument])}


def saved_job(engine: Databricks, job: SavedJob, wheel: str, schedule: str) -> dict[str, Any]:
    # Job parameters reach a task's positional parameters only by reference.
    parameters = ["{{job.parameters." + SPEC_PARAMETER + "}}", "{{job.run_id}}", "{{job.start_time.timestamp_ms}}"]
    settings = {
        **_settings(engine, wheel, SAVED_JOB_ENTRY_POINT, parameters),
        "name": job.name,
        "tags": {**job.tags, MANAGED_TAG: "true"},
        "parameters": [{"name": SPEC_PARAMETER, "default": schedule}],
        "max_concurrent_runs": job.max_concurrent_runs,
    }
    if job.schedule:
        settings["schedule"] = {"quartz_cron_expression": job.schedule, "timezone_id": job.timezone}
    return settings


def _settings(engine: Databricks, wheel: str, entry_point: str, parameters: Sequence[str]) -> dict[str, Any]:
    task: dict[str, Any] = {
        "task_key": _KEY,
        "python_wheel_task": {"package_name": PACKAGE, "entry_point": entry_point, "parameters": list(parameters)},
        "max_retries": 0,
    }
    timeout = math.ceil(seconds("timeout", engine.timeout))
    settings = {"queue": {"enabled": True}, **engine.options, "tasks": [task], "timeout_seconds": timeout}
    libraries = [{"whl": wheel}, {"pypi": {"package": DQX}}]
    if engine.new_cluster is not None:
        task |= {"new_cluster": dict(engine.new_cluster), "libraries": libraries}
    elif engine.existing_cluster_id is not None:
        task |= {"existing_cluster_id": engine.existing_cluster_id, "libraries": libraries}
    else:
        # Auto-optimisation would run a broken task again. Retries are Airflow's.
        task |= {"environment_key": _KEY, "disable_auto_optimization": True}
        spec = {"environment_version": str(engine.environment_version), "dependencies": [wheel, DQX]}
        settings["environments"] = [{"environment_key": _KEY, "spec": spec}]
    return settings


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
