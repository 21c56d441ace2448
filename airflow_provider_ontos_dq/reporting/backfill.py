"""Summarises each partition of a run or, where there is only one, each of its segments.

Partitions that are hours, days or months are laid out in a calendar, by the clock of their own time zone.
"""

from __future__ import annotations

import calendar
import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from itertools import chain

from ..judging.rollup import CheckInSlice, badness
from ..model.periods import Grain
from ..model.report import Report, TableResult
from ..model.slicing import Slice
from ..model.verdicts import Verdict, worst
from .rows import RowCount, segment_label, size_of, slice_noun
from .summary import CheckSummary, SampleTable, TableSummary, sample_table

NO_ROWS, ROWS_MISSING = "no rows", "partly empty"
_MOST_LINES = 4000
"""Over all partitions. It bounds the size of the page when everything fails every day."""
_SAMPLE_CHARACTERS = 600_000


@dataclass(frozen=True, eq=False)
class Part:
    """A slice, with all the results that count toward it."""

    slice: Slice
    results: Sequence[TableResult]

    @cached_property
    def verdict(self) -> Verdict:
        return worst(result.verdict for result in self.results)

    @cached_property
    def own(self) -> list[TableResult]:
        """Its results, less those of tables that were checked whole or not split."""
        found = [result for result in self.results if result.partition == self.slice.partition]
        return [result for result in found if result.segment] if self.slice.segment else found

    @cached_property
    def rows(self) -> RowCount | None:
        return RowCount.of(self.own)

    @cached_property
    def absence(self) -> str | None:
        """`NO_ROWS` or `ROWS_MISSING` if rows are absent and those that are there are good. Otherwise None."""
        empty = sum(size_of(result) == 0 for result in self.own)
        if not empty or not all(result.verdict.good or size_of(result) == 0 for result in self.results):
            return None
        return NO_ROWS if empty == len(self.own) else ROWS_MISSING

    @property
    def label(self) -> str:
        return self.absence or self.verdict


@dataclass(frozen=True)
class Line:
    """A check that did not pass in one slice."""

    summary: CheckSummary
    outcome: CheckInSlice
    samples: SampleTable
    allowance: int
    """How many characters its query may have."""


@dataclass(frozen=True)
class Panel:
    """What the page shows when a partition or a segment is chosen."""

    id: str
    name: str
    part: Part
    segments: list[Part]
    reasons: list[TableResult]
    """The results whose verdict has a reason of its own."""
    lines: list[Line]
    more: int


@dataclass(frozen=True)
class SegmentSummary:
    """One segment over all partitions."""

    name: str
    verdict: Verdict
    rows: RowCount | None
    tally: Mapping[tuple[Verdict, str], int]
    not_passed: list[Panel]


@dataclass(frozen=True)
class Backfill:
    noun: str
    panels: list[Panel]
    """From old to new."""
    segments: list[SegmentSummary]
    """The worst first. It is empty unless several partitions were split."""

    @property
    def tally(self) -> dict[tuple[Verdict, str], int]:
        return _tally(panel.part for panel in self.panels)

    @property
    def not_passed(self) -> list[Panel]:
        """The worst first."""
        found = (panel for panel in self.panels if panel.part.verdict is not Verdict.PASSED)
        return sorted(found, key=lambda panel: -panel.part.verdict.rank)


def _tally(parts: Iterable[Part]) -> dict[tuple[Verdict, str], int]:
    """Count parts by their verdict and label, the worst first."""
    counts = Counter((part.verdict, part.label) for part in parts)
    return dict(sorted(counts.items(), key=lambda item: (-item[0][0].rank, item[0][1])))


class _Panels:
    """Makes panels. It reads each result once, although that of a whole table counts toward every partition."""

    def __init__(self, tables: Sequence[TableSummary], troubled: int) -> None:
        self.most = max(3, min(25, _MOST_LINES // max(troubled, 1)))
        self.found: dict[int, tuple[int, list[tuple[CheckSummary, CheckInSlice]]]] = {}
        for table in tables:
            checks = {summary.check.name: summary for summary in table.checks}
            for result in table.results:
                if result.rows is not None and result.verdict is not Verdict.PASSED:
                    loud = [each for each in result.checks if each.status.is_against]
                    where, first = result.slice, heapq.nlargest(self.most, loud, key=badness)
                    self.found[id(result)] = (
                        len(loud),
                        [(checks[r.name], CheckInSlice(where, result, r)) for r in first],
                    )
        lines = min(sum(len(first) for _, first in self.found.values()), troubled * self.most)
        self.allowance = _SAMPLE_CHARACTERS // max(lines, 1)

    def panel(self, number: int, name: str, part: Part, segments: list[Part]) -> Panel:
        found = [self.found[id(result)] for result in part.results if id(result) in self.found]
        pairs = chain.from_iterable(first for _, first in found)
        lines = [
            Line(summary, outcome, sample_table([outcome], self.allowance, at_least=0), self.allowance)
            for summary, outcome in heapq.nlargest(self.most, pairs, key=lambda pair: badness(pair[1].result))
        ]
        reasons = [result for result in part.results if result.reason]
        more = sum(count for count, _ in found) - len(lines) + len(reasons[self.most :])
        return Panel(f"partition-{number}", name, part, segments, reasons[: self.most], lines, more)


def _segments(panels: Sequence[Panel]) -> list[SegmentSummary]:
    by_name: dict[str, list[tuple[Panel, Part]]] = defaultdict(list)
    for panel in panels:
        for part in panel.segments:
            by_name[segment_label(part.slice)].append((panel, part))
    found = (
        SegmentSummary(
            name=name,
            verdict=worst(part.verdict for _, part in pairs),
            rows=RowCount.of(result for _, part in pairs for result in part.own),
            tally=_tally(part for _, part in pairs),
            not_passed=[panel for panel, part in pairs if part.verdict is not Verdict.PASSED],
        )
        for name, pairs in by_name.items()
    )
    return sorted(found, key=lambda each: (-each.verdict.rank, each.name))


def backfill(report: Report, tables: Sequence[TableSummary]) -> Backfill | None:
    """Return the run's partitions or segments, or None if it has only one slice."""
    completed = replace(report, results=tuple(result for table in tables for result in table.results))
    finest = sorted((Part(*item) for item in completed.results_by_slice.items()), key=lambda part: part.slice.order)
    groups: list[tuple[str, Part, list[Part]]] = []
    if len(report.partitions) > 1:
        by_partition: dict[Slice, list[Part]] = defaultdict(list)
        for part in finest:
            by_partition[part.slice.unsplit].append(part)
        for whole, parts in by_partition.items():
            results = {id(result): result for part in parts for result in part.results}
            groups.append((whole.label, Part(whole, [*results.values()]), [p for p in parts if p.slice.segment]))
    else:
        groups = [(segment_label(part.slice), part, []) for part in finest if part.slice.segment]
    if not groups:
        return None
    maker = _Panels(tables, sum(part.verdict is not Verdict.PASSED for _, part, _ in groups))
    panels = [maker.panel(number, *group) for number, group in enumerate(groups)]
    return Backfill(slice_noun([part.slice for _, part, _ in groups]), panels, _segments(panels))


Slot = tuple[str, list[Panel]]
"""A place's label and its partitions: none if it was not asked for, and two for the hour that a clock repeats."""


@dataclass(frozen=True)
class Sheet:
    """A month of hours or of days, or a year of months."""

    title: str
    head: list[str]
    slots: list[Slot]
    """Row by row."""


@dataclass(frozen=True)
class Calendar:
    grain: Grain
    sheets: list[Sheet]
    step: int
    """How many partitions make a row."""


def _hours(first: date, placed: Sequence[tuple[datetime, Panel]]) -> Sheet:
    days: dict[date, list[list[Panel]]] = defaultdict(lambda: [[] for _ in range(24)])
    for start, panel in placed:
        days[start.date()][start.hour].append(panel)
    slots: list[Slot] = []
    for day, hours in days.items():
        slots += [(f"{day:%a} {day.day}", []), *(("", panels) for panels in hours)]
    return Sheet(f"{first:%B %Y}", ["", *("" if hour % 3 else str(hour) for hour in range(24))], slots)


def _days(first: date, placed: Sequence[tuple[datetime, Panel]]) -> Sheet:
    blanks, length = calendar.monthrange(first.year, first.month)
    days = [(str(day), [panel for start, panel in placed if start.day == day]) for day in range(1, length + 1)]
    return Sheet(f"{first:%B %Y}", list("MTWTFSS"), [*(("", []) for _ in range(blanks)), *days])


def _months(first: date, placed: Sequence[tuple[datetime, Panel]]) -> Sheet:
    months = [(calendar.month_abbr[n], [panel for start, panel in placed if start.month == n]) for n in range(1, 13)]
    return Sheet(str(first.year), [], months)


_LAYOUTS = {Grain.HOUR: (_hours, 24), Grain.DAY: (_days, 7), Grain.MONTH: (_months, 4)}


def calendar_of(panels: Sequence[Panel]) -> Calendar | None:
    """Return the calendar of partitions that all have one grain. Windows, segments and other values have none."""
    periods = [period for panel in panels if (period := panel.part.slice.period) and not panel.part.slice.segment]
    grains = {period.grain for period in periods}
    if len(periods) < len(panels) or len(grains) != 1 or (grain := grains.pop()) is None:
        return None
    by_sheet: dict[date, list[tuple[datetime, Panel]]] = defaultdict(list)
    for period, panel in zip(periods, panels, strict=True):
        start = period.local_start
        by_sheet[date(start.year, 1 if grain is Grain.MONTH else start.month, 1)].append((start, panel))
    lay_out, step = _LAYOUTS[grain]
    return Calendar(grain, [lay_out(*item) for item in by_sheet.items()], step)
