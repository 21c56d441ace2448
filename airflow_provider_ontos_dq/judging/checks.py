"""Decides a check's status from its counts, in exact arithmetic, and a table's verdict from its checks."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from ..model.constraints import TableTest
from ..model.plan import Check, Dimension, Operator, Severity, TablePlan, Threshold, Unchecked
from ..model.report import CheckResult
from ..model.spec import Policy
from ..model.verdicts import Status, Verdict, verdict_of_unchecked, worst
from ..wording import counted

IN_PARTITION = "dq:inPartition"
"""The constraint of `unassigned_check`. Its count is that of the whole table, repeated in each slice."""
_MEETS: dict[Operator, Callable[..., bool]] = {
    Operator.EQ: operator.eq,
    Operator.NE: operator.ne,
    Operator.GT: operator.gt,
    Operator.GE: operator.ge,
    Operator.LT: operator.lt,
    Operator.LE: operator.le,
    Operator.BETWEEN: lambda value, low, high: low <= value <= high,
    Operator.NOT_BETWEEN: lambda value, low, high: not low <= value <= high,
}


def _meets(value: Fraction, threshold: Threshold) -> bool:
    return _MEETS[threshold.operator](value, *map(Fraction, threshold.values))


def within_tolerance(violations: int, rows: int, tolerance: str | None) -> bool:
    """Return True if at most ``tolerance`` percent of the rows fail."""
    return violations * 100 <= Fraction(tolerance or 0) * rows


def judge_check(
    check: Check, rows: int, violations: int | None, measured: float | Decimal | None, detail: str
) -> CheckResult:
    """Return a check's result. ``measured`` is its own metric, where that is not its number of violations."""
    if check.thresholds:
        value = Fraction(str((violations or 0) if measured is None else measured))
        if check.percent:
            value = value * 100 / rows if rows else Fraction(0)
        passed = all(_meets(value, threshold) for threshold in check.thresholds)
        if isinstance(measured, Decimal) and not check.percent and Decimal(str(float(measured))) != measured:
            detail = f"The exact value is {measured:f}. {detail}".strip()
        shown: float | None = int(value) if value.denominator == 1 else float(value)
    else:
        passed = within_tolerance(violations or 0, rows, check.tolerance)
        shown = violations if any(source.is_quality_rule for source in check.sources) else None
        if measured is not None:
            shown = int(measured)
    return replace(
        CheckResult.of(check, Status.PASSED if passed else Status.FAILED, violations, detail), measured=shown
    )


def judge(
    table: TablePlan, rows: int | None, checks: Sequence[CheckResult], unchecked: Sequence[Unchecked], policy: Policy
) -> tuple[Verdict, str]:
    """Return the verdict on one table or partition, and its `TableResult.reason`."""
    passed = Status.PASSED  # A long range has millions of results, and most are this.
    findings = [(Verdict.PASSED, "") if checks else (Verdict.BROKEN, "Nothing compiled to a check.")]
    findings += [(check.verdict, "") for check in checks if check.status is not passed]
    if rows == 0 and not policy.allow_empty and not any(check.usually_empty for check in checks):
        findings.append(
            (Verdict.FAILED, "There are no rows. Load them, or give Policy(allow_empty=True) or --allow-empty.")
        )
    own = [entry for entry in unchecked if entry.applies_to(table)]
    findings += [(verdict_of_unchecked(entry), "") for entry in own]
    if blocking := sum(entry.blocks for entry in own) + sum(check.blocks for check in checks):
        findings.append((Verdict.FAILED, _why_unchecked_blocks(blocking, policy)))
    return worst(verdict for verdict, _ in findings), " ".join(reason for _, reason in findings if reason)


def _why_unchecked_blocks(number: int, policy: Policy) -> str:
    if policy.fail_on_unchecked:
        return "Some constraints could not be checked, and fail_on_unchecked (or --fail-on-unchecked) requires all."
    return f"{counted(number, 'blocking rule')} did not run."


def untested(result: CheckResult) -> CheckResult:
    """Return a check's result on a slice with no rows, where it may fail or break, but has not passed."""
    return replace(result, status=Status.UNTESTED) if result.status is Status.PASSED else result


def unassigned_check(table: TablePlan) -> Check:
    """Return the check that a run adds, last in each result, when some of a table's rows lie in no partition.

    It is in no plan, because the run chooses the partition columns.
    """
    return Check(
        name=f"{table.schema}.inPartition",
        constraint=IN_PARTITION,
        test=TableTest(),
        severity=Severity.WARNING,
        dimension=Dimension.COMPLETENESS,
        message="Some rows are in no partition, so they are not checked.",
    )
