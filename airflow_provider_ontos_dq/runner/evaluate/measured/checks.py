"""Runs all the freshness, anomaly and reconciliation checks of one table."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from ....errors import BrokenCheck
from ....judging.overrides import Overrides
from ....model import constraints as c
from ....model.measures import NotJudged
from ....model.plan import Check, TablePlan
from ....model.report import CheckResult
from ....model.slicing import Slice
from ....model.verdicts import Status
from ....sql.checks import SqlCheck
from ...engine.errors import describe
from ...rows.checked_rows import CheckedRows
from .anomalies import AnomalyMeasurement, LookBack
from .base import Aggregates, Measurement, Subject
from .freshness import FreshnessMeasurement
from .reconciliation import ReconciliationMeasurement


class MeasuredChecks:
    """They read all the checked rows, also in a run of changed rows. One that cannot run affects no other."""

    def __init__(
        self, table: TablePlan, rows: CheckedRows, rules: Iterable[SqlCheck], overrides: Overrides | None = None
    ) -> None:
        self._overrides = overrides
        self.aggregates = Aggregates(rows)
        self._subject = Subject(table, rows, rows.tables.spec.clock, self.aggregates)
        self._look_back = LookBack(self._subject)
        self._measurements: dict[SqlCheck, Measurement] = {}
        self._stopped: dict[SqlCheck, CheckResult] = {}
        for rule in rules:
            with self._guarding(rule):
                self._measurements[rule] = self._measurement(rule.check)

    def _measurement(self, check: Check) -> Measurement:
        if isinstance(check.test, c.Freshness):
            return FreshnessMeasurement(check, self._subject)
        if isinstance(check.test, c.Anomaly):
            is_waived = self._overrides is not None and self._overrides.waives(self._subject.table, check.name)
            return AnomalyMeasurement(check, self._subject, self._look_back, is_waived)
        return ReconciliationMeasurement(check, self._subject)

    def missing_segments(self) -> list[str]:
        """Return the keys of the segments that need a result even if they have no rows."""
        slices = self._subject.rows.slices
        missing: list[Slice] = []
        for rule, measurement in self._measurements.items():
            with self._guarding(rule):
                missing += measurement.missing()
        return [slices.split.write(each.segment, slices.cut.keys[each.unsplit]) for each in missing]

    def compared(self, rule: SqlCheck) -> tuple[CheckedRows, CheckedRows]:
        """Return the rows that a reconciliation compares: the table's, and the source's."""
        measurement = self._measurements[rule]
        assert isinstance(measurement, ReconciliationMeasurement)
        return measurement.sides

    def judge(
        self, rule: SqlCheck, keys: Mapping[Slice, str], sizes: dict[str, int], other: Check | None = None
    ) -> dict[str, CheckResult]:
        """Return a check's result by slice's key. With ``other``, what was measured is held to that one's tolerance."""
        if rule not in self._stopped:
            with self._guarding(rule):
                measurement = copy.copy(self._measurements[rule]) if other else self._measurements[rule]
                measurement.check = other or rule.check
                return measurement.judge({key: each for each, key in keys.items()}, sizes)
        return dict.fromkeys(keys.values(), self._stopped[rule])

    @contextmanager
    def _guarding(self, rule: SqlCheck) -> Iterator[None]:
        try:
            yield
        except NotJudged as why:
            self._stopped[rule] = CheckResult.of(rule.check, Status.UNCHECKED, detail=str(why))
        except Exception as error:
            detail = str(error) if isinstance(error, BrokenCheck) else describe(error)
            self._stopped[rule] = CheckResult.of(rule.check, Status.BROKEN, detail=detail)
