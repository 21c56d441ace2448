"""A report's results for one table, complete: whatever the report does not vouch for is broken."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from .plan import TablePlan
from .report import CheckResult, Report, Status, TableResult, Verdict, unreadable


def results_for(report: Report, table: TablePlan) -> list[TableResult]:
    """One for each partition, or one for the whole table, each with a result for every check of the plan."""
    results = [
        result for result in report.results if (result.contract, result.schema) == (table.contract, table.schema)
    ]
    if report.error or not results:
        partitions: Sequence[str | None] = report.partitions or [None]
        return [unreadable(table, part, report.error or "The report lacks this table.") for part in partitions]
    return [_completed(result, table) for result in results]


def _completed(result: TableResult, table: TablePlan) -> TableResult:
    reported = {check.name for check in result.checks}
    lost = [
        CheckResult.of(check, Status.BROKEN, detail="The report lacks this check.")
        for check in table.checks
        if check.name not in reported
    ]
    return replace(result, checks=(*result.checks, *lost), verdict=Verdict.BROKEN) if lost else result


def worst_check(checks: Iterable[CheckResult]) -> CheckResult:
    return max(checks, key=lambda check: list(Verdict).index(check.verdict))
