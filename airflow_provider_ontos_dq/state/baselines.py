"""Chooses what an anomaly check compares a slice with: earlier periods of the table, or what earlier runs measured."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from ..model.constraints import Metric
from ..model.measures import Observation
from ..model.periods import Grain, Period, time_zone, utc_moment
from .anomalies import DAILY, MONTHLY, RUNS, WINDOWS, Baseline, Cadence

_DAY, _WEEK = timedelta(days=1), timedelta(weeks=1)


def earlier_periods(period: Period) -> tuple[Cadence, list[Period]]:
    """Return the periods that one is compared with, the newest first. An hour is compared with that of other days."""
    zone = period.timezone
    month = Period.containing(period.starts, Grain.MONTH, zone)
    if (month.start, month.end) == (period.start, period.end):
        months = [month]
        while len(months) <= MONTHLY.steps:
            months.append(months[-1].previous())
        return MONTHLY, months[1:]
    start, end = (moment.astimezone(time_zone(zone)).replace(tzinfo=None) for moment in (period.starts, period.ends))
    if period.grain:
        return DAILY, [_containing(start - age * _DAY, period.grain, zone) for age in range(1, DAILY.steps + 1)]
    length = end - start if end > start else period.ends - period.starts
    cadence, step = (DAILY, _DAY) if length <= _DAY else (WINDOWS, math.ceil(length / _WEEK) * _WEEK)
    starts = ((start - age * step).replace(tzinfo=time_zone(zone)) for age in range(1, cadence.steps + 1))
    return cadence, [Period.window(each, each + length, zone) for each in starts]


@functools.lru_cache(maxsize=4096)
def _containing(local: datetime, grain: Grain, zone: str) -> Period:
    return Period.containing(local.replace(tzinfo=time_zone(zone)), grain, zone)


def comparable_runs(observations: Iterable[Observation], clock: datetime) -> tuple[Observation, ...]:
    """Return those of a series' observations that `baseline_of_runs` can use, the oldest first."""
    earlier = _before(observations, clock)
    used = {*earlier[-RUNS.steps :], *_one_a_day(earlier, clock).values()}
    return tuple(each for each in earlier if each in used)


def baseline_of_runs(metric: Metric, observations: Iterable[Observation], clock: datetime) -> Baseline:
    """Return one run of each earlier day or, if too few days had one, the latest runs."""
    earlier = _before(observations, clock)
    by_age = _one_a_day(earlier, clock)
    if len(by_age) < DAILY.least:
        return Baseline(metric, RUNS, [each.value for each in reversed(earlier[-RUNS.steps :])])
    return Baseline(metric, DAILY, [by_age[age].value if age in by_age else None for age in range(1, DAILY.steps + 1)])


def _before(observations: Iterable[Observation], clock: datetime) -> list[Observation]:
    earlier = (each for each in observations if not each.period and utc_moment(each.at) < clock)
    return sorted(earlier, key=lambda each: utc_moment(each.at))


def _one_a_day(observations: Sequence[Observation], clock: datetime) -> dict[int, Observation]:
    """Return, by its age in days, the run of each day that is nearest to the clock's time of day."""
    ages = [((clock - utc_moment(each.at)) / _DAY, each) for each in observations]
    nearest_last = sorted(ages, key=lambda pair: -abs(pair[0] - round(pair[0])))
    return {round(age): each for age, each in nearest_last if 1 <= round(age) <= DAILY.steps}
