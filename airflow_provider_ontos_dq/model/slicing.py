"""The slice: the rows of a table that get one verdict."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .periods import Period, periods_named

Segment = Mapping[str, str | None]
"""The value of each column that a run is split by, as text. None is SQL's NULL."""

_OFFSET = re.compile(r"(?<=T\d\d)[+-]\d\d:\d\d$")


@dataclass(frozen=True)
class Slice:
    """A partition, a window or the whole table, or one segment of these. Equal names make equal slices."""

    partition: str | None = None
    """The name of a period, or a column's value. None: the whole table."""
    period: Period | None = field(default=None, compare=False)
    """The time that it covers. None for the whole table, and for a value that is no time."""
    segment: tuple[tuple[str, str | None], ...] = ()
    """The items of a `Segment`, sorted by column."""

    @classmethod
    def named(cls, partition: str | None, segment: Segment | None = None, period: Period | None = None) -> Slice:
        """Return the slice of a stored result. Without a stored period, the name is read as a time in UTC."""
        if period is None and partition is not None:
            period = next(iter(periods_named(_OFFSET.sub("", partition))), None)
        return cls(partition, period, tuple(sorted((segment or {}).items())))

    @property
    def label(self) -> str:
        """How people read it, as in ``2026-03-03, region=emea``. It is empty for the whole table."""
        if not self.segment:
            return self.partition or ""
        values = (f"{column} is NULL" if value is None else f"{column}={value}" for column, value in self.segment)
        return ", ".join([*([] if self.partition is None else [self.partition]), *values])

    @property
    def order(self) -> tuple[str, str]:
        """A key that sorts slices from old to new, whatever their sizes. Those with no time come first."""
        return (self.period.ends.isoformat(timespec="microseconds") if self.period else "", self.label)

    @property
    def unsplit(self) -> Slice:
        """The partition, window or table that this is a segment of."""
        return Slice(self.partition, self.period) if self.segment else self

    def wider(self) -> list[Slice]:
        """Return the slices that contain this one: those of the whole table, and those split by fewer columns."""
        if not self.segment:
            return [] if self.partition is None else [WHOLE_TABLE]
        sizes = range(len(self.segment), -1, -1)
        segments = [items for size in sizes for items in itertools.combinations(self.segment, size)]
        unsplit = dict.fromkeys((self.unsplit, WHOLE_TABLE))
        return [Slice(each.partition, each.period, items) for each in unsplit for items in segments][1:]


WHOLE_TABLE = Slice()
