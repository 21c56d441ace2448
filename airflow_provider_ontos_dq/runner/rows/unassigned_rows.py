"""Finds the rows whose partition column is NULL or names no date. They lie in no partition of any run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...judging.checks import judge_check
from ...model.plan import Check, Severity, TablePlan
from ...model.report import CheckResult, TableResult
from ...model.sqltypes import quote
from ...model.unassigned import unassigned_check
from ...model.verdicts import Status, worst
from ...model.wording import counted, listed
from ...sql import text as sql
from ...sql.checks import SqlCheck
from ...sql.slices import Slices
from ...sql.slices.cut import WHOLE
from ..evaluate.failure_conditions import FailureCondition
from ..output.sample_scope import SampleScope
from ..output.sampling import Samples
from .checked_rows import CheckedRows

Sample = Callable[[CheckedRows, Mapping[SqlCheck, FailureCondition], SampleScope], Samples]


@dataclass(frozen=True)
class Unassigned:
    """The rows in no partition that fail one check. A tolerance is taken as a share of the whole table."""

    number: int
    table_rows: int
    samples: tuple[Mapping[str, Any], ...] = ()

    def fail(self, check: Check) -> bool:
        return judge_check(check, self.table_rows, self.number, None, "").status is Status.FAILED

    def added_to(self, result: CheckResult, check: Check) -> CheckResult:
        """Return a check's result on one partition, failed by these rows too."""
        rows = counted(self.number, "row")
        detail = f"{rows} of the table cannot be in any partition: the partition column is NULL or no date."
        violations = (result.violations or 0) + self.number
        failed = CheckResult.of(check, Status.FAILED, violations, detail)
        return replace(failed, samples=self.samples, measured=None if result.measured is None else violations)

    def waived(self, result: CheckResult, check: Check) -> CheckResult:
        """Return the result as a waived failure, if only its override's tolerance lets these rows pass."""
        without = result.override
        if not without or result.status is Status.FAILED or not self.fail(replace(check, tolerance=without.tolerance)):
            return result
        severity = Severity.WARNING if check.severity is Severity.ERROR else check.severity
        return replace(self.added_to(result, check), severity=severity, override=replace(without, status=Status.FAILED))


@dataclass(frozen=True)
class UnassignedRows:
    """What a run says about a table's rows that lie in no partition."""

    by_check: Mapping[SqlCheck, Unassigned] = field(default_factory=dict)
    """Those that fail each check of the partition columns."""
    warning: CheckResult | None = None
    """About all of them. None if there are none, or if a check of the plan fails for them all."""

    def warned(self, results: list[TableResult]) -> list[TableResult]:
        """Return the table's results with the warning."""
        if (warning := self.warning) is None:
            return results
        distinct = {id(each.checks): each.checks for each in results}
        longer = {key: (*checks, warning) for key, checks in distinct.items()}
        return [
            replace(each, checks=longer[id(each.checks)], verdict=worst([each.verdict, warning.verdict]))
            for each in results
        ]


def find_unassigned(table: TablePlan, rows: CheckedRows, checks: Iterable[SqlCheck], sample: Sample) -> UnassignedRows:
    """Count and sample the rows in no partition. For the checks, a value that names no partition counts as NULL."""
    cut = rows.slices.cut
    if not cut.columns:
        return UnassignedRows()
    columns = {(name,) for name in cut.columns}
    own = [each for each in checks if each.passes and each.reads and set(each.reads) <= columns and not each.helpers]
    every = SqlCheck(unassigned_check(table), sql.FALSE, reads=tuple((name,) for name in cut.used))
    fails = {each: sql.negate(str(each.passes)) for each in (every, *own)}
    counts = (f"count_if({condition}) AS dq_{number}" for number, condition in enumerate(fails.values()))
    values = (f"CASE WHEN {sql.negate(cut.invalid)} THEN {quote(name)} END AS {quote(name)}" for name in cut.columns)
    frame = rows.in_all_partitions.where(sql.any_of([cut.lacks_value, cut.invalid]))
    (found,) = frame.selectExpr(*values).selectExpr(*counts).collect()
    numbers = {each: number for each, number in zip(fails, found, strict=True) if number}
    if not numbers:
        return UnassignedRows()

    outside = replace(rows, opened=replace(rows.opened, frame=frame), slices=Slices(WHOLE).with_found(()))
    failing = {each: FailureCondition(sql.any_of([cut.invalid, fails[each]])) for each in numbers}
    samples = sample(outside, failing, SampleScope(outside, table, {each: {"": n} for each, n in numbers.items()}))
    size = rows.in_all_partitions.count()
    by_check = {each: Unassigned(n, size, tuple(samples.get((each, ""), ()))) for each, n in numbers.items()}
    whole = by_check.pop(every)
    if any(its.number == whole.number and its.fail(each.check) for each, its in by_check.items()):
        return UnassignedRows(by_check)
    detail = (
        f"In {counted(whole.number, 'row')} of the table, {listed(cut.used)} is NULL or no date. "
        "Correct them, or leave them out with where or --where."
    )
    warning = CheckResult.of(every.check, Status.FAILED, whole.number, detail)
    return UnassignedRows(by_check, replace(warning, samples=whole.samples, rows=size))
