"""What the three kinds of measured check share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from ....model.measures import Expected
from ....model.plan import Check, TablePlan
from ....model.report import CheckResult
from ....model.slicing import Slice
from ....model.verdicts import Status
from ....sql.context import Target
from ...rows.checked_rows import CheckedRows
from .aggregates import Aggregates


@dataclass(frozen=True)
class Subject:
    """The table that is checked."""

    table: TablePlan
    rows: CheckedRows
    clock: datetime
    aggregates: Aggregates

    @property
    def target(self) -> Target:
        return Target(self.rows.opened.row)

    def is_awaited(self, each: Slice) -> bool:
        """Return False for a segment that is retired: ``split_by`` lists a column's values, and not this one's."""
        listed = self.rows.slices.split.expected
        return all(not listed.get(name) or value in listed[name] for name, value in each.segment)


class Measurement(ABC):
    """One check on one table. Any method may raise `NotJudged` or `BrokenCheck`, which then holds for every slice."""

    def __init__(self, check: Check, subject: Subject) -> None:
        self.check, self.subject = check, subject

    def missing(self) -> Iterable[Slice]:
        """Return segments that should have rows. Without a result of their own, their absence would go unseen."""
        return ()

    @abstractmethod
    def judge(self, slices: dict[str, Slice], sizes: dict[str, int]) -> dict[str, CheckResult]:
        """Return the result of each slice. The slices and their numbers of rows are by key."""

    def result(self, passed: bool, finding: str, value: float | None, expected: Expected | None) -> CheckResult:
        """Return a result that gives the finding in its message if it failed, and else in its detail."""
        result = CheckResult.of(
            self.check, Status.PASSED if passed else Status.FAILED, detail=finding if passed else ""
        )
        message = "" if passed else f"{self.check.message} {finding}".strip()
        return replace(result, message=message, measured=plain(value), expected=expected)


def plain(value: float | None) -> float | None:
    """Return a whole number as an ``int``, so that a report shows a count without a fraction."""
    return int(value) if value is not None and value == round(value) and abs(value) < 2**53 else value
