"""Where the checks run. Engines are plain settings: building one does no I/O.

An operator renders every field as a template and converts it to its type. The backend then checks the values.
"""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, ClassVar

from ..errors import InputError

FORMAT = 1


@dataclass(kw_only=True)
class SavedJob:
    """A named Databricks job, which is created or updated before each run.

    :param name: The job's name in the workspace. (templated)
    :param schedule: A Quartz cron expression, for runs that Databricks starts by itself. (templated)
    :param timezone: The time zone of ``schedule`` and of ``days_back``. (templated)
    :param days_back: The partition that a run started by Databricks checks: 0 is the day it starts, 1 the day before.
        With an hourly grain it checks each hour of that day. None is the whole table.
    :param partitions_back: In place of ``days_back``, for any grain: 0 is the hour, day or month in which the run
        starts, and 1 the one before.
    :param tags: The job's tags. (templated)
    :param permissions: Entries of a Databricks access control list, such as
        ``{"group_name": "stewards", "permission_level": "CAN_VIEW"}``. (templated)
    :param max_concurrent_runs: Further runs wait in the job's queue.
    """

    template_fields: ClassVar[Sequence[str]] = ("name", "schedule", "timezone", "tags", "permissions")

    name: str
    schedule: str | None = None
    timezone: str = "UTC"
    days_back: int | None = None
    partitions_back: int | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    permissions: Sequence[Mapping[str, str]] = field(default_factory=list)
    max_concurrent_runs: int = 16


@dataclass(kw_only=True)
class _Engine:
    tables: Mapping[str, str | os.PathLike[str]] = field(default_factory=dict)
    timeout: float | timedelta = 3600

    def __post_init__(self) -> None:
        self.timeout = _seconds(self.timeout)
        if isinstance(self.tables, Mapping):
            self.tables = {key: _plain(path) for key, path in self.tables.items()}

    def to_json(self) -> dict[str, Any]:
        """Return the settings as JSON values, for XCom and triggers. `engine_from_json` reads them."""
        return {"format": FORMAT, "engine": type(self).__name__.lower(), **_plain(self)}


@dataclass(kw_only=True)
class Local(_Engine):
    """Run the checks on the worker, with the embedded Sail engine (the extra ``[local]``).

    :param tables: ``SCHEMA`` or ``CONTRACT/SCHEMA`` to a Parquet, Delta or CSV path.
        A relative path starts at the worker's working directory. (templated)
    :param timeout: The run is stopped after this long (seconds, or a ``timedelta``).
    :param python: The interpreter of another environment that has Sail, for where ``[local]`` does not fit beside
        Airflow. Default: the worker's own. (templated)
    """

    template_fields: ClassVar[Sequence[str]] = ("tables", "python")

    python: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.python = _plain(self.python)


@dataclass(kw_only=True)
class Databricks(_Engine):
    """Run the checks as a Databricks job: a one-off run on serverless compute, unless told otherwise.

    :param conn_id: A connection of the Databricks provider. (templated)
    :param new_cluster: Run on a job cluster with this specification. (templated)
    :param existing_cluster_id: Run on this all-purpose cluster. (templated)
    :param environment_version: The serverless environment. It must have Python 3.10 to 3.12. Before version 6,
        installing DQX replaces libraries that Spark Connect uses. (templated)
    :param job: Create or update this saved job, and run it. (templated)
    :param job_id: Run this job, which you manage yourself. (templated)
    :param options: Further top-level settings of the run or saved job, such as ``run_as`` or ``budget_policy_id``.
        (templated)
    :param tables: ``SCHEMA`` or ``CONTRACT/SCHEMA`` to a path that the job reads in place of the catalog's table.
        (templated)
    :param timeout: Databricks stops the run after this long (seconds, or a ``timedelta``).
    :param queue_timeout: How much longer than ``timeout`` to wait, for a run that is queued, before cancelling it.
    """

    template_fields: ClassVar[Sequence[str]] = (
        "conn_id",
        "new_cluster",
        "existing_cluster_id",
        "environment_version",
        "job",
        "job_id",
        "options",
        "tables",
    )

    conn_id: str = "databricks_default"
    new_cluster: Mapping[str, Any] | None = None
    existing_cluster_id: str | None = None
    environment_version: str = "6"
    job: SavedJob | None = None
    job_id: int | str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    queue_timeout: float | timedelta = 3600

    def __post_init__(self) -> None:
        super().__post_init__()
        self.queue_timeout = _seconds(self.queue_timeout)


Engine = Databricks | Local


def engine_from_json(data: Mapping[str, Any]) -> Engine:
    settings = dict(data)
    version, kind = settings.pop("format", None), settings.pop("engine", None)
    if version != FORMAT or kind not in ("databricks", "local"):
        raise InputError(f"This release cannot read the engine {kind!r} of format {version!r}. Run the checks again.")
    if kind == "local":
        return Local(**settings)
    job = settings.pop("job", None)
    return Databricks(job=SavedJob(**job) if job else None, **settings)


def _seconds(duration: float | timedelta) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def _plain(value: Any) -> Any:
    if isinstance(value, _Engine | SavedJob):
        return {entry.name: _plain(getattr(value, entry.name)) for entry in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, os.PathLike) else value
