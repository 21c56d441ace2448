"""Turns the partitions, the range or the window that a user gives into the names of partitions."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta

from ..compiler.moments import parse_moment
from ..errors import InputError
from ..model.periods import Grain, Period, periods_named, time_zone
from ..model.spec import MAX_PARTITIONS, Partitioning

_RANGE = "The range (partition_range, or --from and --to)"
_WINDOW = "The window (window, or --window)"
_EXAMPLE = {Grain.HOUR: "2026-01-02T14", Grain.DAY: "2026-01-02", Grain.MONTH: "2026-01"}
_DAILY = Partitioning()


def listed_partitions(partition: object, partitioning: Partitioning = _DAILY) -> tuple[str, ...]:
    """Return the values of a ``partition`` argument. It is empty when the argument was rendered as nothing.

    Only a daily run takes a column's plain value. With another grain each value is a time, and gives the partitions
    that it touches.
    """
    if is_nothing(partition):
        return ()
    values = partition if isinstance(partition, Sequence) and not isinstance(partition, str) else [partition]
    _refuse_too_many(len(values))
    if partitioning.size != "day":
        return _names(period for value in values for period in _periods(value, partitioning))
    for value in values:
        if is_nothing(value) or isinstance(value, datetime) or not isinstance(value, str | int | date):
            raise InputError(f"{value!r} is not a partition. Give a date such as 2026-01-02, or a column's value.")
    return tuple(dict.fromkeys(map(str, values)))


def partitions_between(partition_range: object, partitioning: Partitioning = _DAILY) -> tuple[str, ...]:
    """Return every partition from a first to a last one. It is empty when both were rendered as nothing."""
    if not (pair := _pair(partition_range, f"{_RANGE} is {partition_range!r}. Give its first and its last partition")):
        return ()
    if partitioning.size == "day":
        try:
            pair = [date.fromisoformat(str(day)) for day in pair]
        except ValueError as error:
            raise InputError(
                f"{_RANGE} is {partition_range!r}. Give two dates such as 2026-01-02. "
                "For hours or months, add Partitioning(grain=...) or --grain."
            ) from error
    try:
        first, last = _periods(pair[0], partitioning)[0], _periods(pair[1], partitioning)[-1]
    except InputError as error:
        raise InputError(f"{_RANGE} is {partition_range!r}. {error}") from error
    if last.start < first.start:
        raise InputError(f"{_RANGE} ends on {last.name}, before it starts on {first.name}. Swap the two.")
    return _names(Period(first.start, last.end, None, partitioning.timezone).touched(partitioning.size))


def window_between(window: object, partitioning: Partitioning) -> tuple[str, ...]:
    """Return the name of the window between two moments. It is empty when both were rendered as nothing."""
    if not (pair := _pair(window, f"{_WINDOW} is {window!r}. Give True, or its start and its end")):
        return ()
    start, end = (moment_of(each, _WINDOW, partitioning.timezone) for each in pair)
    period = Period.window(start, end)
    if period.ends <= period.starts:
        raise InputError(
            f"{_WINDOW} runs from {period.start} to {period.end}, so it is empty. Give an end after its start."
        )
    return (period.name,)


def moment_of(value: object, what: str, zone: str) -> datetime:
    """Return the moment that a user gives. With no offset it is read in ``zone``, and a date is its midnight."""
    try:
        moment = parse_moment(value.isoformat() if isinstance(value, date) else str(value).strip())
    except (ValueError, OverflowError) as error:
        raise InputError(f"{what} has {value!r}, which is no moment. Write it as 2026-01-02T14:00:00Z.") from error
    if not 1 < moment.year < 9999:
        raise InputError(f"{what} has {value!r}, which is out of range. Give a moment in the years 2 to 9998.")
    if moment.tzinfo:
        return moment
    local = moment.replace(tzinfo=time_zone(zone))
    if local.utcoffset() != local.replace(fold=1).utcoffset() and moment.time() != datetime.min.time():
        raise InputError(f"{what} has {value!r}, which the clock in {zone} skips or shows twice. Add its offset.")
    return local


def is_nothing(value: object) -> bool:
    """Return True for an argument that is missing or blank. Jinja renders a null parameter as ``None``."""
    return value is None or (isinstance(value, str) and value.strip() in ("", "None"))


def _pair(value: object, complaint: str) -> list[object]:
    if is_nothing(value):
        return []
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise InputError(f"{complaint}, as a pair.")
    return [] if all(map(is_nothing, value)) else list(value)


def _periods(value: object, partitioning: Partitioning) -> list[Period]:
    """Return the periods of the run's grain that a month, a day, an hour or a moment touches."""
    grain, zone = partitioning.size, partitioning.timezone
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    if named := periods_named(text, zone):
        start, end = named[0].starts, named[-1].ends
    elif ":" in text:
        start = moment_of(text, "The partition", zone)
        end = start + timedelta(microseconds=1)
    else:
        raise InputError(f"{value!r} is no {grain} in {zone}. Write it as {_EXAMPLE[grain]}.")
    try:
        return list(itertools.islice(Period.window(start, end, zone).touched(grain), MAX_PARTITIONS + 1))
    except (OverflowError, ValueError) as error:
        raise InputError(f"{value!r} is out of range. Give a time in the years 2 to 9998.") from error


def _names(periods: Iterable[Period]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for period in periods:
        names[period.name] = None
        _refuse_too_many(len(names))
    return tuple(names)


def _refuse_too_many(count: int) -> None:
    if count > MAX_PARTITIONS:
        raise InputError(f"The partitions are more than the limit of {MAX_PARTITIONS:,} for one run. Split them up.")
