"""Which partitions a task checks. Never today's, and never the whole table by accident."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ..errors import InputError
from ..runner.spec import MAX_PARTITIONS

_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)T\d\d:\d\d.*")


def listed_partitions(partition: object) -> tuple[str, ...]:
    """The values of a rendered ``partition`` argument. Empty when it came out as nothing."""
    if _is_nothing(partition):
        return ()
    values = partition if isinstance(partition, Sequence) and not isinstance(partition, str) else [partition]
    _refuse_too_many(len(values))
    for value in values:
        if _is_nothing(value) or isinstance(value, datetime) or not isinstance(value, str | int | date):
            raise InputError(f"{value!r} is not a partition. Give a date such as 2026-01-02, or a column's value.")
    return tuple(dict.fromkeys(map(str, values)))


def days_of(partition_range: object) -> tuple[str, ...]:
    """Every day of a rendered ``partition_range``, both ends included. Empty when both came out as nothing."""
    if _is_nothing(partition_range):
        return ()
    if not isinstance(partition_range, list | tuple) or len(partition_range) != 2:
        raise InputError(f"partition_range is {partition_range!r}. Give its first and its last day, as a pair.")
    if all(map(_is_nothing, partition_range)):
        return ()
    try:
        first, last = (date.fromisoformat(str(day)) for day in partition_range)
    except ValueError as error:
        raise InputError(f"partition_range is {partition_range!r}. Give two dates such as 2026-01-02.") from error
    if last < first:
        raise InputError(f"partition_range ends on {last}, before it starts on {first}. Swap the two.")
    count = (last - first).days + 1
    _refuse_too_many(count)
    return tuple(str(first + timedelta(days=offset)) for offset in range(count))


def partition_of_run(context: Mapping[str, Any], timezone: str) -> str:
    """The DAG run's partition key, else the day of its logical date in ``timezone``."""
    if key := context.get("partition_key"):
        # A cron timetable's keys carry the time of the tick, unless it was given a key_format.
        timestamp = _TIMESTAMP.fullmatch(key)
        return str(timestamp[1] if timestamp else key)
    logical_date = context.get("logical_date")
    # Airflow 2 dates such a run by the moment of the event, which says nothing about the data.
    if logical_date is None or getattr(context.get("dag_run"), "run_type", None) == "dataset_triggered":
        raise InputError(
            "This DAG run has neither a partition key nor a logical date of its own, so there is no partition "
            "to check. Trigger it with a logical date, or give the task a partition."
        )
    try:
        return str(logical_date.astimezone(ZoneInfo(timezone)).date())
    except (ZoneInfoNotFoundError, ValueError) as error:
        raise InputError(f"The time zone {timezone!r} is unknown. Give a name such as Europe/Berlin.") from error


def _is_nothing(value: object) -> bool:
    # Jinja renders a null parameter as "None".
    return value is None or (isinstance(value, str) and value.strip() in ("", "None"))


def _refuse_too_many(count: int) -> None:
    if count > MAX_PARTITIONS:
        raise InputError(f"{count} partitions are more than the {MAX_PARTITIONS} of one run. Split them up.")
