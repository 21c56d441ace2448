"""Summarises each partition of a run or, where there is only one, each of its segments."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from ..judging.rollup import CheckInSlice, badness
from ..model.report import Report, TableResult
from ..model.slicing import Slice
from ..model.verdicts import Verdict, worst
from .rows import RowCount, segment_label, size_of, slice_noun
from .samples import SampleTable, sample_table
from .summary import CheckSummary, TableSummary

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
            Line(summary, outcome, sample_table([outcome], self.allowance, at_least=0))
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
