"""Tells when a DAG runs more or less often than the partitions that it checks are long."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from ..model.periods import Grain, Period

_TICKS = 30


def runs_more_often(context: Mapping[str, Any], period: Period) -> bool:
    """Return True if the DAG's schedule puts two runs into one period of this size."""
    grain, zone = period.grain or Grain.DAY, period.timezone
    return any(
        Period.containing(first, grain, zone) == Period.containing(second, grain, zone)
        # When the clock goes back, one day can hold two daily runs.
        and (grain is not Grain.DAY or second - first < timedelta(hours=23))
        for first, second in itertools.pairwise(_ticks(context, period.starts))
    )


def cadence_warning(context: Mapping[str, Any], period: Period) -> str:
    """Return a warning if the DAG's runs do not match one ``period`` each, or an empty string."""
    if (grain := period.grain) is None:
        return ""
    if runs_more_often(context, period):
        finer = (
            'Partitioning(grain="hour") or '
            if grain is Grain.DAY
            else "a finer grain or "
            if grain is Grain.MONTH
            else ""
        )
        return (
            f"This DAG runs more often than once every {grain}, and each run checks the whole {grain} {period.name}. "
            f"A load that never arrived passes on that {grain}'s earlier rows. "
            f"To check only this run's rows, use {finer}window=True."
        )
    ticks = _ticks(context, period.starts)
    pairs = list(itertools.pairwise(Period.containing(tick, grain, period.timezone) for tick in ticks))
    if pairs and all(first.ends < second.starts for first, second in pairs):
        return (
            f"This DAG runs less often than once every {grain}, and this run checks only the {grain} {period.name}. "
            "To check all that lies between two runs, use partition_range or window=True."
        )
    return ""


def _ticks(context: Mapping[str, Any], start: datetime) -> list[datetime]:
    """Return some times at which the DAG runs, in order, or none if its schedule does not say."""
    if ticks := sorted(set(_ticks_of(context["dag"].timetable, start))):
        return ticks
    end = context.get("data_interval_end")
    return _every(end - context["data_interval_start"], start) if end else []


def _ticks_of(timetable: object, start: datetime) -> list[datetime]:
    from croniter import CroniterError, croniter  # type: ignore[import-untyped]

    def setting(name: str) -> Any:
        """The timetables of Airflow's core keep private what those of the Task SDK show."""
        return getattr(timetable, name, getattr(timetable, f"_{name}", None))

    if inner := setting("timetables") or [*filter(None, [setting("timetable")])]:
        return [tick for each in inner for tick in _ticks_of(each, start)]
    if isinstance(cron := setting("expression"), str):
        try:
            return list(itertools.islice(croniter(cron, start).all_next(datetime), _TICKS))
        except CroniterError:
            return []
    return sorted(tick for tick in setting("event_dates") or () if tick >= start)[:_TICKS] or _every(
        setting("delta"), start
    )


def _every(delta: timedelta | None, start: datetime) -> list[datetime]:
    # From noon, a change of the clock puts no two daily runs into one day.
    return [start + timedelta(hours=12, minutes=1) + delta * number for number in range(_TICKS)] if delta else []
