"""Puts the roll-up of a report into words, by table and check. The page and the JUnit file are both made from it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from ..judging.rollup import CheckInSlice, CheckRollup, TableRollup, slice_labels
from ..model.plan import Plan, Severity, TablePlan
from ..model.report import Report, TableResult
from ..model.spec import MAX_SAMPLES
from ..model.verdicts import Status, Verdict, worst
from ..wording import counted
from .rows import RowCount, narrowing, slice_noun
from .text import finding

_MOST_ROWS_OF_A_BACKFILL = 10


@dataclass(frozen=True, eq=False)
class CheckSummary(CheckRollup):
    table: TablePlan
    noun: str
    """What the table's slices are called."""

    @property
    def label(self) -> str:
        """Its verdict, or ``unchecked`` if it was not judged somewhere, or ``untested`` if it met no row at all."""
        if self.findings or self.worst_result is None or self.unreadable:
            return self.verdict
        return self.worst_result.status

    @property
    def finding(self) -> str:
        """Its count, or else its measured value in the worst slice."""
        result, slices = self.worst_result, len(self.slices)
        if result is None:
            return "not run"
        if self.unreadable and not self.findings:
            return f"not run in {counted(self.unreadable, self.noun)}"
        if self.label is Status.UNTESTED:
            return "no rows"
        if self.label is Status.UNCHECKED:
            return f"in {len(self.unjudged):,} of {counted(slices, self.noun)}" if slices > 1 else ""
        if not (self.findings or self.violations or self.check.thresholds or (result.expected and slices == 1)):
            return ""
        return finding(replace(result, violations=self.violations, rows=None), self.rows)

    @property
    def message(self) -> str:
        """What is wrong in the worst slice, or else what would be said of a failure."""
        return (self.worst_result and self.worst_result.message) or self.check.message

    @property
    def detail(self) -> str:
        return self.worst_result.detail if self.worst_result else ""

    @property
    def severity(self) -> Severity:
        """The severity that applied, which an override may have changed."""
        return (self.worst_result or self.check).severity

    @property
    def tolerance(self) -> str | None:
        return (self.worst_result or self.check).tolerance

    @property
    def is_waived(self) -> bool:
        return self.verdict.good and self.has_waiver

    @cached_property
    def failed_slices(self) -> list[str]:
        """The labels of the slices in which it failed or broke."""
        return list(slice_labels(self.findings))

    @property
    def unjudged_slices(self) -> list[str]:
        return list(slice_labels(self.unjudged))


@dataclass(frozen=True)
class Notice:
    """What decided a table's verdict, where its checks do not show it."""

    verdict: Verdict
    reason: str
    slices: list[str]


class TableSummary(TableRollup):
    @cached_property
    def checks(self) -> Sequence[CheckSummary]:
        noun = slice_noun([where for where, _ in self.slices])
        return [CheckSummary(*parts, self.plan, noun) for parts in self._by_check()]

    @cached_property
    def rows(self) -> RowCount | None:
        return RowCount.of(self.results)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for result in self.results for note in result.notes))

    @cached_property
    def narrowing(self) -> list[str]:
        return narrowing(self.results)

    @cached_property
    def notices(self) -> list[Notice]:
        by_reason: dict[str, list[TableResult]] = defaultdict(list)
        for result in self.results:
            if result.reason or result.rows is None:
                by_reason[result.reason or "The table could not be read."].append(result)
        return [
            Notice(worst(r.verdict for r in results), reason, [label for r in results if (label := r.slice.label)])
            for reason, results in by_reason.items()
        ]


def summarize(plan: Plan, report: Report) -> list[TableSummary]:
    """Return a summary for each table, in the plan's order. What the report lacks counts as broken."""
    return [TableSummary.of(report, table) for table in plan.tables]


def worst_first(checks: Iterable[CheckSummary]) -> list[CheckSummary]:
    return sorted(checks, key=lambda summary: (-summary.verdict.rank, -summary.violations))


@dataclass(frozen=True)
class SampleTable:
    columns: list[str]
    keys: set[str]
    rows: list[tuple[str, Mapping[str, Any]]]
    """Each with the label of its slice."""
    more: int


def sample_table(outcomes: Sequence[CheckInSlice], allowance: int, at_least: int = 1) -> SampleTable:
    """Return the rows that fit in ``allowance`` characters. Each slice's first row comes before any slice's second."""
    sampled = [each for each in outcomes if each.result.samples]
    turns = range(max((len(each.result.samples) for each in sampled), default=0))
    drawn = ((at, turn) for turn in turns for at, each in enumerate(sampled) if turn < len(each.result.samples))
    rows: dict[tuple[int, int], tuple[str, Mapping[str, Any]]] = {}
    keys: set[str] = set()
    for at, turn in islice(drawn, _MOST_ROWS_OF_A_BACKFILL if len(outcomes) > 1 else MAX_SAMPLES):
        sample = sampled[at].result.samples[turn]
        cells = {**sample["key"], **sample["values"]}
        allowance -= sum(len(str(value)) + 30 for value in cells.values())
        if len(rows) >= at_least and allowance < 0:
            break
        rows[at, turn] = sampled[at].slice.label, cells
        keys |= sample["key"].keys() - sample["values"].keys()
    columns = list(dict.fromkeys(name for _, cells in rows.values() for name in cells))
    more = sum(len(each.result.samples) for each in sampled) - len(rows)
    return SampleTable(columns, keys, [rows[place] for place in sorted(rows)], more)
