"""From counts and measured values to a check's status, in exact arithmetic."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from .plan import Check, Operator, Threshold
from .report import CheckResult, Status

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


def judge_check(check: Check, rows: int, violations: int | None, measured: float | None, detail: str) -> CheckResult:
    """``measured`` is the check's own metric, where that is not its number of violations."""
    if check.thresholds:
        value = Fraction(str((violations or 0) if measured is None else measured))
        if check.percent:
            value = value * 100 / rows if rows else Fraction(0)
        passed = all(_meets(value, threshold) for threshold in check.thresholds)
        measured = int(value) if value.denominator == 1 else float(value)
    else:
        passed = (violations or 0) * 100 <= Fraction(check.tolerance or 0) * rows
        if measured is None and any("quality/" in (source.pointer or "") for source in check.sources):
            measured = violations
    return replace(
        CheckResult.of(check, Status.PASSED if passed else Status.FAILED, violations, detail), measured=measured
    )
