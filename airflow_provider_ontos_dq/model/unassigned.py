"""The check that a run adds to a table when some of its rows lie in no partition, where no run would judge them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from .constraints import TableTest
from .plan import Check, Dimension, Severity, TablePlan
from .report import TableResult

_CONSTRAINT = "dq:inPartition"


def unassigned_check(table: TablePlan) -> Check:
    """Return the check. It is in no plan, because the run chooses the partition columns."""
    return Check(
        name=f"{table.schema}.inPartition",
        constraint=_CONSTRAINT,
        test=TableTest(),
        severity=Severity.WARNING,
        dimension=Dimension.COMPLETENESS,
        message="Some rows are in no partition, so they are not checked.",
    )


def with_unassigned_check(table: TablePlan, results: Iterable[TableResult]) -> TablePlan:
    """Return the table with that check too, if its results have it. It comes last in each of them."""
    if any(result.checks and result.checks[-1].constraint == _CONSTRAINT for result in results):
        return replace(table, checks=(*table.checks, unassigned_check(table)))
    return table
