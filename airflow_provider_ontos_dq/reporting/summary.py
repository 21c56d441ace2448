"""Sums a report over its slices, by table and check. The page and the JUnit file are both made from it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from ..model.overrides import Overridden
from ..model.plan import Check, Plan, Severity, TablePlan, Unchecked
from ..model.report import CheckResult, Report, TableResult, results_for
from ..model.slicing import WHOLE_TABLE, Slice
from ..model.unassigned import with_unassigned_check
from ..model.verdicts import Status, Verdict, worst
from ..model.wording import counted
from .rows import RowCount, narrowing, slice_noun
from .text import finding


class Outcome(NamedTuple):
    """A check's result in one slice."""

    slice: Slice
    table: TableResult
    result: CheckResult

    @property
    def rows(self) -> int:
        """The rows that the check judged."""
        return self.result.rows or self.table.rows or 0


def severity_first(result: CheckResult) -> tuple[int, int]:
    """Return a key that sorts results from the worst to the best."""
    return -result.verdict.rank, -(result.violations or 0)


@dataclass(eq=False)
class CheckSummary:
    """One check over all slices. Plain passes are only counted, as a backfill can have millions."""

    table: TablePlan
    check: Check
    noun: str
    """What the table's slices are called."""
    slices: int
    unreadable: int
    """In how many slices the table could not be read."""
    findings: list[Outcome] = field(default_factory=list)
    """Where it failed or broke, from old to new."""
    unjudged: list[Outcome] = field(default_factory=list)
    """Where it could not be judged, as for too little history."""
    measures: list[Outcome] = field(default_factory=list)
    """Where it has an expected range."""
    last_pass: CheckResult | None = None
    passed_rows: int = 0
    tolerated: int = 0
    """The failing rows of the slices in which it passed."""
    last: CheckResult | None = None

    def add(self, where: Slice, table: TableResult, result: CheckResult) -> None:
        self.last = result
        if result.status is Status.PASSED:
            self.last_pass = result
            self.passed_rows += result.rows or table.rows or 0
            self.tolerated += result.violations or 0
        elif result.status is Status.UNCHECKED:
            self.unjudged.append(Outcome(where, table, result))
        elif result.status is not Status.UNTESTED:
            self.findings.append(Outcome(where, table, result))
        if result.expected:
            self.measures.append(Outcome(where, table, result))

    @cached_property
    def worst_result(self) -> CheckResult | None:
        if self.findings:
            return min((each.result for each in self.findings), key=severity_first)
        return self.unjudged[-1].result if self.unjudged else self.last_pass or self.last

    @cached_property
    def verdict(self) -> Verdict:
        if self.worst_result is None or (self.unreadable and not self.findings):
            return Verdict.BROKEN
        return self.worst_result.verdict

    @property
    def label(self) -> str:
        """Its verdict, or ``unchecked`` if it was not judged somewhere, or ``untested`` if it met no row at all."""
        if self.findings or self.worst_result is None or self.unreadable:
            return self.verdict
        return self.worst_result.status

    @cached_property
    def violations(self) -> int:
        """The failing rows of the failed slices, if any failed. The others would dilute the share."""
        return sum(each.result.violations or 0 for each in self.findings) if self.findings else self.tolerated

    @cached_property
    def rows(self) -> int:
        return sum(each.rows for each in self.findings) if self.findings else self.passed_rows

    @property
    def finding(self) -> str:
        """Its count, or else its measured value in the worst slice."""
        result = self.worst_result
        if result is None:
            return "not run"
        if self.unreadable and not self.findings:
            return f"not run in {counted(self.unreadable, self.noun)}"
        if self.label is Status.UNTESTED:
            return "no rows"
        if self.label is Status.UNCHECKED:
            return f"in {len(self.unjudged):,} of {counted(self.slices, self.noun)}" if self.slices > 1 else ""
        if not (self.findings or self.violations or self.check.thresholds or (result.expected and self.slices == 1)):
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

    @cached_property
    def override(self) -> Overridden | None:
        """Its override, with the worst result that any slice has without it."""
        results = (*(each.result for each in self.findings), self.worst_result)
        found = (result.override for result in results if result and result.override)
        return max(found, key=lambda override: override.verdict.rank, default=None)

    @cached_property
    def is_waived(self) -> bool:
        return self.verdict.good and any(each.result.is_waived for each in (*self.findings, *self.unjudged))

    @cached_property
    def failed_slices(self) -> list[str]:
        """The labels of the slices in which it failed or broke."""
        return _labels(each.slice for each in self.findings)

    @property
    def unjudged_slices(self) -> list[str]:
        return _labels(each.slice for each in self.unjudged)


def _labels(slices: Iterable[Slice]) -> list[str]:
    return [each.label for each in slices if each != WHOLE_TABLE]


@dataclass(frozen=True)
class Notice:
    """What decided a table's verdict, where its checks do not show it."""

    verdict: Verdict
    reason: str
    slices: list[str]


@dataclass(frozen=True, eq=False)
class TableSummary:
    plan: TablePlan
    results: list[TableResult]
    """From old to new."""
    checks: list[CheckSummary]
    unchecked: list[Unchecked]

    @cached_property
    def verdict(self) -> Verdict:
        return worst(result.verdict for result in self.results)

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
            Notice(worst(r.verdict for r in results), reason, _labels(r.slice for r in results))
            for reason, results in by_reason.items()
        ]


def _table(table: TablePlan, report: Report) -> TableSummary:
    results = results_for(report, table)
    table = with_unassigned_check(table, results)
    ordered = sorted(((result.slice, result) for result in results), key=lambda pair: pair[0].order)
    read = [pair for pair in ordered if pair[1].rows is not None]
    noun = slice_noun([where for where, _ in ordered])
    checks = {
        each.name: CheckSummary(table, each, noun, len(ordered), len(ordered) - len(read)) for each in table.checks
    }
    for where, result in read:
        for outcome in result.checks:
            if summary := checks.get(outcome.name):
                summary.add(where, result, outcome)
    unchecked = [entry for entry in report.unchecked if entry.applies_to(table)]
    return TableSummary(table, [result for _, result in ordered], list(checks.values()), unchecked)


def summarize(plan: Plan, report: Report) -> list[TableSummary]:
    """Return a summary for each table, in the plan's order. What the report lacks counts as broken."""
    return [_table(table, report) for table in plan.tables]


def worst_first(checks: Iterable[CheckSummary]) -> list[CheckSummary]:
    return sorted(checks, key=lambda summary: (-summary.verdict.rank, -summary.violations))
