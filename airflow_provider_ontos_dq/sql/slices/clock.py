"""Reads periods as the clock on the wall shows them, for columns that have no time zone."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, time, timedelta

from ...errors import BrokenCheck
from ...model.periods import Grain, Period, time_zone
from ...model.slicing import Slice

Span = tuple[datetime, datetime]
"""A start, which is included, and an end, which is not."""

STEP = {Grain.HOUR: timedelta(hours=1), Grain.DAY: timedelta(days=1)}
_INSTANT = timedelta(microseconds=1)


def periods_of(wanted: Sequence[Slice], column: str) -> dict[Slice, Period]:
    """Return each slice's period. Raises `BrokenCheck` for a slice that is a plain value."""
    periods = {each: each.period for each in wanted if each.period}
    if odd := [each.partition for each in wanted if each not in periods]:
        raise BrokenCheck(
            f"The partition {odd[0]!r} is no date, which {column} needs. Write it as YYYY-MM-DD. "
            "For an hour or a month, give Partitioning(grain=...) or --grain."
        )
    return periods


def wall_spans(periods: Mapping[Slice, Period]) -> dict[Slice, Span]:
    """Return the times that the clock shows in each period. A skipped hour belongs to the one after it."""
    return {each: _wall_span(period) for each, period in periods.items()}


def _wall_span(period: Period) -> Span:
    zone = time_zone(period.timezone)

    def shown(moment: datetime) -> datetime:
        return moment.astimezone(zone).replace(tzinfo=None, fold=0)

    if period.grain in (Grain.DAY, Grain.MONTH):  # Where midnight is skipped, a day still begins with its date.
        return _midnight(shown(period.starts)), _midnight(shown(period.ends - _INSTANT)) + STEP[Grain.DAY]
    start = min(shown(period.starts - _INSTANT) + _INSTANT, shown(period.starts))
    end = shown(period.ends - _INSTANT) + _INSTANT
    if end <= start:
        raise BrokenCheck(
            f"The clock is put back within the window {period.name}, and the partition column has no time zone. "
            "Name a timestamp column, or check whole hours."
        )
    return (start.replace(minute=0) if period.grain else start), end


def _midnight(moment: datetime) -> datetime:
    return datetime.combine(moment, time())


def unit_of(spans: Iterable[Span]) -> Grain | None:
    """Return whether the spans are whole days or else whole hours, or None if they are neither."""
    times = {moment.time() for span in spans for moment in span}
    if times == {time()}:
        return Grain.DAY
    return Grain.HOUR if all(each == time(each.hour) for each in times) else None


def units_in(span: Span, unit: Grain) -> list[datetime]:
    """Return the start of each day or hour of a span."""
    start, end = span
    return [start + number * STEP[unit] for number in range((end - start) // STEP[unit])]


def joined(spans: Iterable[Span]) -> list[Span]:
    """Return the spans in order, with those that touch made into one."""
    runs: list[Span] = []
    for start, end in sorted(spans):
        if runs and start <= runs[-1][1]:
            runs[-1] = (runs[-1][0], max(end, runs[-1][1]))
        else:
            runs.append((start, end))
    return runs


def too_coarse(column: str, each: Slice) -> BrokenCheck:
    """Return the error for a column that cannot tell a slice's rows from those beside it."""
    return BrokenCheck(
        f"The partition column {column} is too coarse to find {each.partition}. Check a longer period, "
        "or name a finer column with Partitioning(columns=..., format=...) or --partition-column."
    )
