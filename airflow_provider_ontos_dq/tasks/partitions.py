"""Finds the partition or the window that a DAG run stands for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from ..model.periods import Grain, Period, periods_named
from ..model.spec import Partitioning
from ..workflow.options import PartitionOptions
from ..workflow.partitions import listed_partitions, window_between
from .cadence import leaves_days_out, runs_more_often

_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)T\d\d:\d\d.*")


def own_partitions(context: Mapping[str, Any], options: PartitionOptions) -> tuple[str, ...]:
    """Return what ``window=True`` or else ``partitioned=True`` stands for in this DAG run."""
    partitioning = options.partitioning
    if options.window is True:
        return window_of_run(context, partitioning)
    partitions = partitions_of_run(context, partitioning)
    periods = periods_named(partitions[0], partitioning.timezone) if partitions and not partitioning.grain else ()
    days = [period for period in periods if period.grain is Grain.DAY]
    if any(runs_more_often(context, day) for day in days):
        raise InputError(
            f"This DAG runs more often than once a day, and partitioned=True would check all of {partitions[0]}, "
            "so a load that never arrived would pass on that day's earlier rows. Give the grain: "
            'partitioning=Partitioning(grain="hour") checks the run\'s hour, and grain="day" its day so far. '
            "Or check its data interval with window=True."
        )
    if any(leaves_days_out(context, day) for day in days):
        raise InputError(
            f"This DAG does not run every day, and partitioned=True would check only {partitions[0]}, so the days "
            "between two runs could be loaded unchecked. Check the run's data interval with window=True, or its days "
            'with partition_range=(first, last). Or give the grain: partitioning=Partitioning(grain="month") checks '
            'the run\'s month, and grain="day" only its day.'
        )
    return partitions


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
