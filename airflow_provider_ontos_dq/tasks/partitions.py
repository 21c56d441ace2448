"""Finds the partition or the window that a DAG run stands for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from ..model.periods import Period
from ..model.spec import Partitioning
from ..workflow.partitions import listed_partitions, window_between

_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)T\d\d:\d\d.*")


def partitions_of_run(context: Mapping[str, Any], partitioning: Partitioning) -> tuple[str, ...]:
    """Return the partitions of the DAG run's partition key, else the one in which its logical date lies."""
    if key := context.get("partition_key"):
        # A cron timetable's keys carry the time of the tick, unless it was given a key_format.
        timestamp = partitioning.size == "day" and _TIMESTAMP.fullmatch(key)
        return listed_partitions(timestamp[1] if timestamp else key, partitioning)
    logical_date = context.get("logical_date")
    # Airflow 2 dates such a run by the moment of the event, which says nothing about the data.
    if logical_date is None or getattr(context.get("dag_run"), "run_type", None) == "dataset_triggered":
        raise InputError(
            "This DAG run has neither a partition key nor a logical date of its own, so there is no partition "
            "to check. Trigger it with a logical date, or give the task a partition with partition=..."
        )
    return (Period.containing(logical_date, partitioning.size, partitioning.timezone).name,)


def window_of_run(context: Mapping[str, Any], partitioning: Partitioning) -> tuple[str, ...]:
    """Return the name of the DAG run's data interval."""
    start, end = context.get("data_interval_start"), context.get("data_interval_end")
    if start is None or end is None or start == end:
        raise InputError(
            "window=True checks the DAG run's data interval, and this run's is empty, as it is under Airflow 3's "
            "cron schedules and in a run with no date. Use schedule=CronDataIntervalTimetable(...), or give "
            "window=(start, end), or check a partition with partitioned=True."
        )
    return window_between((start, end), partitioning)
