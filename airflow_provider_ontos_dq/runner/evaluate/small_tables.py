"""Scans tables of few rows, whose aggregates take longer to plan than to run, by listing what each row fails.

Several tables share one such query.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ...sql import queries
from ...sql.checks import SqlCheck
from ...sql.steps import WIDE
from ..rows.checked_rows import CheckedRows
from ..rows.tables import Tables
from .counting import Count, Counts, Failing, Sizes
from .measured.base import Aggregates

_TABLES_IN_A_QUERY = 8
"""Each task is sent the plan of them all."""


@dataclass
class SharedScan:
    """A table's scan, as a part of such a query."""

    checks: Sequence[SqlCheck]
    rows: CheckedRows
    failing: Failing
    aggregates: Aggregates
    found: tuple[Sizes, Counts] | None = None
    """What `counting.scan` would return. Without it, the table is scanned alone."""

    @property
    def fits(self) -> bool:
        """Only a scan of its own works out other aggregates, and stops at too many segments."""
        if self.aggregates.pending or self.rows.slices.split.columns or not self.checks:
            return False
        return self.rows.tables.engine.lists_failures(self.rows.opened, len(self.checks))

    def query(self) -> str:
        conditions = [self.failing[rule] for rule in self.checks]
        relation = self.rows.for_conditions((), conditions)
        return queries.failures_of_each_row(self.rows, relation, [each.sql for each in conditions])


def scan_together(scans: Sequence[SharedScan], tables: Tables) -> None:
    """Fill in `SharedScan.found` for the tables that fit."""
    small = [each for each in scans if each.fits]
    if len(small) > 1 or any(len(each.checks) > WIDE for each in small):  # One short scan gains nothing.
        number = math.ceil(len(small) / _TABLES_IN_A_QUERY)
        tables.engine.in_threads(_run, [small[start::number] for start in range(number)], tables.spec.max_active_tables)


def _run(scans: Sequence[SharedScan]) -> None:
    try:
        fetched = scans[0].rows.fetch(queries.failures_counted([each.query() for each in scans]))
    except Exception:  # Alone, each table finds out whether the fault is its own.
        return
    found: list[tuple[Sizes, Counts]] = [({}, {rule: Count() for rule in each.checks}) for each in scans]
    for number, key, place, rows in fetched:
        sizes, counts = found[number]
        (counts[scans[number].checks[int(place)]].violations if place else sizes)[key] = rows
    for scan, own in zip(scans, found, strict=True):
        scan.found = own
