"""Hours, days, months and windows of time, and the names that they have as partitions."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ..errors import BrokenCheck
from .codec import StrEnum


class Grain(StrEnum):
    """The size of a partition."""

    HOUR = "hour"
    DAY = "day"
    MONTH = "month"


_NAME = re.compile(r"(\d{4})-(\d\d)(?:-(\d\d)(?:T(\d\d)([+-]\d\d:\d\d)?)?)?", re.ASCII)
_MOMENT = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{6})?Z"
_WINDOW = re.compile(f"({_MOMENT})/({_MOMENT})", re.ASCII)
_QUARTER_HOUR = timedelta(minutes=15)
"""Every time zone's offset, and every change of it, is a multiple of this."""


@dataclass(frozen=True)
class Period:
    """A span of time. Its start is included, and its end is not."""

    start: str
    """In UTC, as in ``2026-03-03T14:00:00Z``."""
    end: str
    grain: Grain | None = None
    """None for a window, which can have any length."""
    timezone: str = "UTC"
    """The zone whose calendar and clock name it."""

    @classmethod
    def window(cls, start: datetime, end: datetime, zone: str = "UTC") -> Period:
        return cls(utc_text(start), utc_text(end), None, zone)

    @classmethod
    def containing(cls, moment: datetime, grain: Grain, zone: str = "UTC") -> Period:
        """Return the hour, day or month in which a moment lies."""
        clock = time_zone(zone)
        if grain is Grain.HOUR:
            start, end = _hour_around(moment.astimezone(timezone.utc), clock)
        else:
            start = moment.astimezone(clock).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
            start = start if grain is Grain.DAY else start.replace(day=1)
            end = start + timedelta(1) if grain is Grain.DAY else (start + timedelta(31)).replace(day=1)
        return cls(utc_text(start), utc_text(end), grain, zone)

    @property
    def starts(self) -> datetime:
        return utc_moment(self.start)

    @property
    def ends(self) -> datetime:
        return utc_moment(self.end)

    @property
    def local_start(self) -> datetime:
        """The start on the zone's own clock, which gives the weekday and the hour."""
        return self.starts.astimezone(time_zone(self.timezone))

    @property
    def is_repeated(self) -> bool:
        """Whether it is one of the two hours that the clock shows alike when daylight saving time ends."""
        local = self.local_start
        return self.grain is Grain.HOUR and local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()

    @property
    def name(self) -> str:
        """``2026-03``, ``2026-03-03``, ``2026-03-03T14`` or ``START/END``. A repeated hour has its offset too."""
        if self.grain is None:
            return f"{self.start}/{self.end}"
        text = self.local_start.isoformat()
        if self.grain is Grain.HOUR:
            return text[:13] + (text[19:] if self.is_repeated else "")
        return text[: 10 if self.grain is Grain.DAY else 7]

    def next(self) -> Period:
        """Return the period of the same size that starts where this one ends."""
        if self.grain is None:
            return Period.window(self.ends, self.ends + (self.ends - self.starts), self.timezone)
        return Period.containing(self.ends, self.grain, self.timezone)

    def previous(self) -> Period:
        """Return the period of the same size that ends where this one starts."""
        if self.grain is None:
            return Period.window(self.starts - (self.ends - self.starts), self.starts, self.timezone)
        return Period.containing(self.starts - timedelta(seconds=1), self.grain, self.timezone)

    def touched(self, grain: Grain) -> Iterator[Period]:
        """Yield the hours, days or months that this period overlaps."""
        period, end = Period.containing(self.starts, grain, self.timezone), self.ends
        yield period
        while period.ends < end:
            yield (period := period.next())


def _hour_around(moment: datetime, clock: tzinfo) -> tuple[datetime, datetime]:
    """Return the span in which the clock shows one hour with one offset. Some zones move by half an hour."""

    def shown(at: datetime) -> tuple[int, timedelta | None]:
        local = at.astimezone(clock)
        return local.hour, local.utcoffset()

    start = end = moment.replace(minute=moment.minute // 15 * 15, second=0, microsecond=0)
    hour = shown(moment)
    while shown(start - _QUARTER_HOUR) == hour:
        start -= _QUARTER_HOUR
    while shown(end) == hour:
        end += _QUARTER_HOUR
    return start, end


@functools.lru_cache(maxsize=20_000)
def periods_named(name: str, zone: str = "UTC") -> tuple[Period, ...]:
    """Return the period that a partition's name stands for, or none if the name is a column's plain value.

    An hour that the clock repeats gives two unless it has its offset, and one that the clock skips gives none.
    """
    try:
        if window := _WINDOW.fullmatch(name):
            return (Period.window(utc_moment(window[1]), utc_moment(window[2]), zone),)
        if not (found := _NAME.fullmatch(name)):
            return ()
        year, month, day, hour, offset = found.groups()
        local = datetime(int(year), int(month), int(day or 1), int(hour or 0), tzinfo=time_zone(zone))
        if hour is None:
            period = Period.containing(local.replace(hour=12), Grain.DAY if day else Grain.MONTH, zone)
            return (period,) if period.name == name else ()
        moments = dict.fromkeys(local.replace(minute=59, fold=n).astimezone(timezone.utc) for n in (0, 1))
        hours = [Period.containing(moment, Grain.HOUR, zone) for moment in moments]
    except (ValueError, OverflowError):
        return ()
    shown = {each: each.local_start.isoformat() for each in hours}
    return tuple(each for each, text in shown.items() if text[:13] == name[:13] and offset in (None, text[19:]))


def time_zone(name: str) -> tzinfo:
    """Return a zone by its name. Raises `BrokenCheck` for an unknown one."""
    try:
        return timezone.utc if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise BrokenCheck(f"{name!r} is no time zone. Use a name such as Europe/Berlin.") from error


def utc_text(moment: datetime) -> str:
    """Return a moment as ``2026-03-03T14:00:00Z``, with microseconds if it has any."""
    return datetime.isoformat(moment.astimezone(timezone.utc)).replace("+00:00", "Z")


def utc_moment(text: str) -> datetime:
    """Read what `utc_text` wrote."""
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def in_runs(names: Iterable[str]) -> list[tuple[str, int]]:
    """Return partitions' names in short: the first of each run of consecutive ones, and their number."""
    runs: list[tuple[str, int]] = []
    expected = None
    for name in names:
        runs.append((runs[-1][0], runs.pop()[1] + 1) if name == expected else (name, 1))
        expected = _following(name)
    return runs


def from_runs(runs: Iterable[tuple[str, int]]) -> tuple[str, ...]:
    """Return the names that `in_runs` shortened."""
    names = []
    for first, count in runs:
        names.append(first)
        for _ in range(count - 1):
            names.append(str(_following(names[-1])))
    return tuple(names)


def _following(name: str) -> str | None:
    try:
        return next((period.next().name for period in periods_named(name)), None)
    except (OverflowError, ValueError):
        return None
