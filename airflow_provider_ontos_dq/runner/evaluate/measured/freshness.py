"""Judges the age of a slice's newest value."""

from __future__ import annotations

import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone

from ....model.constraints import Freshness
from ....model.measures import Duration, Expected, NotJudged, Unit
from ....model.periods import Period, utc_text
from ....model.plan import Check
from ....model.report import CheckResult
from ....model.slicing import Slice
from ....model.spec import MAX_PARTITIONS
from ....sql.measures import Moments
from ....sql.rows import PART, numbered
from ....sql.slices.segments import Items
from ...rows.checked_rows import CheckedRows
from .base import Measurement, Subject

_LATE = 86_400
"""A value that is more seconds than this after the end of its slice is taken for a mistake, unless most are."""
_STEP = 900
"""Every partition ends at a multiple of this."""
_LOOK_BACK = 30 * 86_400
"""For how many seconds a segment that has stopped is missed, from when it became stale."""


class _Timeline:
    """The newest value that one segment had at different moments."""

    def __init__(self, steps: Sequence[tuple[int, float]]) -> None:
        """Each step is its start, and the newest of the values that begin in it."""
        self._starts, newest = zip(*sorted(steps), strict=True)
        self._newest = list(itertools.accumulate(newest, max))

    def at(self, end: int) -> float | None:
        index = bisect.bisect_left(self._starts, end)
        return self._newest[index - 1] if index else None


class FreshnessMeasurement(Measurement):
    def __init__(self, check: Check, subject: Subject) -> None:
        super().__init__(check, subject)
        assert isinstance(check.test, Freshness)
        self._path, self._limit = check.test.path, Duration(check.test.seconds, check.test.months)
        self._moments = Moments(check.test, subject.target, subject.rows.tables.spec.partitioning.timezone)
        self._now = int(subject.clock.timestamp())
        self._moment, self._sql = self._moments.at(self._now), self._moments.aggregates(self._now)
        subject.aggregates.pending += self._sql

    def _allowed(self, end: int) -> int:
        """Return the limit in seconds, which for months depends on the moment that it is counted back from."""
        return end - int(self._limit.before(_utc(end)).timestamp())

    def _end(self, each: Slice) -> int:
        return min(self._now, int(each.period.ends.timestamp())) if each.period else self._now

    def missing(self) -> Iterator[Slice]:
        """Yield the segments that have stopped: their newest value is stale, and has been for at most `_LOOK_BACK`."""
        slices = self.subject.rows.slices
        ends = {each: self._end(each) for each in slices.cut.keys if each.period}
        if not (ends and slices.split.columns) or all(map(slices.split.expected.get, slices.split.columns)):
            return
        timelines = self._timelines(self._recent_rows(ends), list(ends.values()))
        for each, end in ends.items():
            oldest = end - self._allowed(end)
            for segment, timeline in timelines.items():
                newest, part = timeline.at(end), replace(each, segment=segment)
                if newest is not None and oldest - _LOOK_BACK <= newest < oldest and self.subject.is_awaited(part):
                    yield part

    def _earliest(self, ends: Sequence[int]) -> int:
        """Return the oldest value that has a bearing on slices with these ends."""
        return min(end - self._allowed(end) for end in ends) - _LOOK_BACK

    def _recent_rows(self, ends: dict[Slice, int]) -> str:
        """Return the rows of the partitions in the look-back, or those of all where it has too many to name."""
        rows, period = self.subject.rows, next(iter(ends)).period
        if period and period.grain:
            span = Period.window(
                _utc(self._earliest(list(ends.values())) - 1), _utc(max(ends.values())), period.timezone
            )
            recent = [Slice(each.name, each) for each in itertools.islice(span.touched(period.grain), MAX_PARTITIONS)]
            if len(recent) < MAX_PARTITIONS:
                return CheckedRows.of(rows.tables, self.subject.table.key, recent).checked
        return rows.in_all_partitions

    def judge(self, slices: dict[str, Slice], sizes: dict[str, int]) -> dict[str, CheckResult]:
        newest, moments, values = (self.subject.aggregates.of(each) for each in self._sql)
        if any(values.values()) and not any(moments.values()):
            raise NotJudged(
                f"No value of {'.'.join(self._path)} is a date or a timestamp, so stale data passes. "
                "Name another column, or declare its type and its format in logicalTypeOptions."
            )
        ends = {key: self._end(each) for key, each in slices.items()}
        empty = {key: each for key, each in slices.items() if not sizes.get(key) and each.period}
        newest = newest | self._without_late_values(newest, ends) | self._in_other_partitions(empty, ends)
        return {key: self._judged(newest.get(key), ends[key], bool(moments.get(key))) for key in slices}

    def _judged(self, newest: float | None, end: int, has_moments: bool) -> CheckResult:
        expected, when = Expected(0, self._allowed(end), unit=Unit.SECONDS), _text(end)
        if newest is None:
            problem = f"Every value lies after the run's clock, {_text(self._now)}. Check the time zone."
            return self.result(False, problem if has_moments else f"There is no such value at {when}.", None, expected)
        age = max(end - newest, 0)
        finding = f"At {when} the newest value is {Unit.SECONDS.show(age)} old; expected {expected.label}."
        return self.result(age <= expected.high, finding, age, expected)

    def _without_late_values(self, newest: dict[str, float | None], ends: dict[str, int]) -> dict[str, float | None]:
        """Return the newest value of each past slice in which a few values lie far beyond its end.

        When the slice was first checked they lay in the future, so a backfill must not count them either.
        """
        cutoffs = [(key, end + _LATE) for key, end in ends.items() if (newest.get(key) or 0) > end + _LATE]
        if not cutoffs:
            return {}
        rows = self.subject.rows
        engine = rows.tables.engine
        limits = engine.view(engine.spark.createDataFrame(cutoffs, "dq_slice string, dq_cutoff bigint"))
        columns = f"{rows.slice_key} AS {PART}, {self._moment} AS dq_moment, {self._moments.begins} AS dq_at"
        found = rows.fetch(
            f"SELECT {PART}, max(CASE WHEN dq_at <= dq_cutoff THEN dq_moment END) AS dq_newest, "
            "2 * count_if(dq_at <= dq_cutoff) >= count(*) AS dq_most "
            f"FROM (SELECT {columns} FROM {rows.checked}) JOIN {limits} ON {PART} = dq_slice "
            f"WHERE dq_moment IS NOT NULL GROUP BY {PART}"
        )
        return {key: moment for key, moment, is_most in found if is_most}

    def _in_other_partitions(self, empty: dict[str, Slice], ends: dict[str, int]) -> dict[str, float | None]:
        """Return, for each slice with no rows, the newest value that its table or segment has in the look-back."""
        if not empty:
            return {}
        timelines = self._timelines(self.subject.rows.in_all_partitions, [ends[key] for key in empty])
        within = {
            part: [timeline for segment, timeline in timelines.items() if set(part) <= set(segment)]
            for part in {each.segment for each in empty.values()}
        }
        found = {key: [timeline.at(ends[key]) for timeline in within[each.segment]] for key, each in empty.items()}
        return {key: max((each for each in newest if each is not None), default=None) for key, newest in found.items()}

    def _timelines(self, relation: str, ends: Sequence[int]) -> dict[Items, _Timeline]:
        """Return the timeline of each segment that has a value in the look-back. It is exact at each of ``ends``."""
        begins, first = self._moments.begins, min(ends)
        size = math.gcd(*(end - first for end in ends if end < self._now))
        size = _STEP if size % _STEP else size or max(ends) - first or _STEP
        columns = self.subject.rows.slices.split.columns
        step = f"CASE WHEN {begins} < {first} THEN -1 ELSE ({begins} - {first}) DIV {size} END"
        groups = [*(f"CAST({column} AS STRING)" for column in columns.values()), step]
        found = self.subject.rows.fetch(
            f"SELECT {numbered([*groups, f'max({self._moment})'])} FROM {relation} "
            f"WHERE {self._moment} >= {self._earliest(ends)} AND {begins} < {max(ends)} "
            f"GROUP BY {', '.join(str(place) for place in range(1, len(groups) + 1))}"
        )
        steps = defaultdict(list)
        for *values, number, moment in found:
            steps[tuple(zip(columns, values, strict=True))].append((first + number * size, moment))
        return {segment: _Timeline(own) for segment, own in steps.items()}


def _utc(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, timezone.utc)


def _text(seconds: int) -> str:
    return utc_text(_utc(seconds))
