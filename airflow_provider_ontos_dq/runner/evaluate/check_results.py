"""Gives each check of a table its result in each slice, once the failing rows have been counted."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...judging.checks import judge_check, untested
from ...judging.overrides import Overrides
from ...model import constraints as c
from ...model.errors import BrokenCheck
from ...model.plan import Check, TablePlan
from ...model.report import CheckResult
from ...model.slicing import WHOLE_TABLE
from ...model.verdicts import Status
from ...model.wording import listed
from ...sql.checks import SqlCheck
from ..engine.errors import describe
from ..rows.checked_rows import CheckedRows
from ..rows.unassigned_rows import Unassigned
from . import dqx, queries, schema_drift
from .counting import Counts
from .measured.checks import MeasuredChecks


@dataclass(frozen=True, kw_only=True)
class Judge:
    """Judges the checks of one table. It runs those that need all the rows of a slice at once."""

    table: TablePlan
    rows: CheckedRows
    counts: Counts
    counted: Container[SqlCheck]
    """The checks whose failing rows are in ``counts``."""
    unassigned: Mapping[SqlCheck, Unassigned]
    as_dqx: Mapping[SqlCheck, dict[str, Any]]
    measured: MeasuredChecks
    overrides: Overrides | None

    def results(self, rule: SqlCheck) -> dict[str, CheckResult]:
        """Return a check's result by slice's key. Equal results are one object, as a long range has millions."""
        judge = functools.partial(self._judge, rule)
        if self.overrides is None:
            return judge(None)
        results = self.overrides.results(self.table, rule.check, judge, self.counts.rows)
        if (unassigned := self.unassigned.get(rule)) and not unassigned.fail(rule.check):
            return _mapped(results, lambda result: unassigned.waived(result, rule.check))
        return results

    @functools.cached_property
    def _keys(self) -> list[str]:
        return list(dict.fromkeys(self.rows.slices.keys.values()))

    def _judge(self, rule: SqlCheck, other: Check | None) -> dict[str, CheckResult]:
        """Judge a check, or ``other`` in its place, which differs in its tolerance for a measured value."""
        keys = self._keys
        if error := self.counts.errors.get(rule):
            results = dict.fromkeys(keys, CheckResult.of(rule.check, Status.BROKEN, detail=rule.error or error))
        elif isinstance(rule.check.test, c.Measured):
            results = self.measured.judge(rule, self.rows.slices.keys, self.counts.rows, other)
        elif rule in self.counted or rule.proven:
            results = self._judge_rows(rule, keys)
        else:
            results = self._judge_table(rule, keys)
        if (unassigned := self.unassigned.get(rule)) and unassigned.fail(rule.check):
            return _mapped(results, lambda result: unassigned.added_to(result, rule.check))
        return results | _mapped({key: results[key] for key in keys if not self.counts.rows.get(key)}, untested)

    def _judge_rows(self, rule: SqlCheck, keys: Sequence[str]) -> dict[str, CheckResult]:
        """Judge a check whose failing rows were counted."""
        check, counts, detail = rule.check, self.counts, rule.note
        violations, measured = counts.violations[rule], counts.measured[rule]
        if is_key := isinstance(check.test, c.Unique):
            detail = self._scope_of_keys
        clean = judge_check(check, 1, 0, 0 if is_key else None, detail)  # With no failing row, the size has no bearing.
        depends_on_size = bool(check.tolerance or check.percent)

        @functools.cache
        def judged(rows: int, failed: int, value: float | None, across: bool) -> CheckResult:
            result = judge_check(check, rows, failed, value, detail)
            return _with_snapshot_advice(result) if across else result

        return dict.fromkeys(keys, clean) | {
            key: judged(
                counts.rows.get(key, 0) if depends_on_size else 1,
                failed,
                measured.get(key, 0) if is_key else None,
                key in counts.across[rule],
            )
            for key, failed in violations.items()
            if failed
        }

    @property
    def _scope_of_keys(self) -> str:
        return f"Judged within the {'whole table' if self.rows.unique_in_table else 'partition'}."

    def _judge_table(self, rule: SqlCheck, keys: Sequence[str]) -> dict[str, CheckResult]:
        """Judge a check that needs all the rows of a slice at once."""
        check, test = rule.check, rule.check.test
        if isinstance(test, c.HasColumns):
            try:
                differences = schema_drift.drift(test, self.rows)
            except Exception as failure:
                return dict.fromkeys(keys, _broken(check, failure))
            results = {found: _drift_result(check, found) for found in set(differences.values())}
            return {key: results[differences[key]] for key in keys}
        if isinstance(test, c.DqxRule) and test.rule["check"]["function"] == "is_unique":
            return self._judge_dqx_key(rule, keys)
        return {key: self._judge_slice(rule, key) for key in keys}

    def _judge_dqx_key(self, rule: SqlCheck, keys: Sequence[str]) -> dict[str, CheckResult]:
        """Judge DQX's own uniqueness rule, which compares the same rows as any other key."""
        rows, cut = self.rows, self.rows.slices.cut
        scopes = [rows.in_all_partitions] if rows.unique_in_table else rows.rows_by_partition()
        failed: dict[str, int] = {}
        try:
            for scope in scopes:
                failing = dqx.failing_rows(self.as_dqx[rule], scope, rows).where(cut.where)
                failed.update((key, n) for key, n in queries.collect(rows.by_slice(failing, "count(*) AS dq_rows")))
        except Exception as failure:
            return dict.fromkeys(keys, _broken(rule.check, failure))
        results = {
            key: judge_check(rule.check, self.counts.rows.get(key, 0), failed.get(key, 0), None, self._scope_of_keys)
            for key in keys
        }
        if rows.unique_in_table and cut.columns:
            return _mapped(results, _with_snapshot_advice)
        return results

    def _judge_slice(self, rule: SqlCheck, key: str) -> CheckResult:
        check, test, rows = rule.check, rule.check.test, self.counts.rows.get(key, 0)
        try:
            if isinstance(test, c.RowCount):
                return judge_check(check, rows, None, rows, "")
            if isinstance(test, c.Query):
                return self._judge_query(check, test, key)
            if isinstance(test, c.DqxRule):
                failing = dqx.failing_rows(self.as_dqx[rule], self.rows.rows_of(key), self.rows)
                return judge_check(check, rows, queries.collect(failing.selectExpr("count(*)"))[0][0], None, "")
            raise BrokenCheck(f"This release cannot run a {type(test).__name__} check. Compile the plan again.")
        except Exception as failure:
            return _broken(check, failure)

    def _judge_query(self, check: Check, test: c.Query, key: str) -> CheckResult:
        """Judge a query. One that may compare a slice with itself could not have failed, so it has not passed."""
        doubt = "" if WHOLE_TABLE in self.rows.slices.keys else test.doubt
        value = queries.run_query(test, self.rows, self.table.key, key)
        result = judge_check(check, self.counts.rows.get(key, 0), None, value, doubt)
        return replace(result, status=Status.UNCHECKED) if doubt and result.status is Status.PASSED else result


def _mapped(results: Mapping[str, CheckResult], change: Callable[[CheckResult], CheckResult]) -> dict[str, CheckResult]:
    """Return the results with a change made to each. Those that were one object stay so."""
    changed = {place: change(result) for place, result in {id(each): each for each in results.values()}.items()}
    return {key: changed[id(result)] for key, result in results.items()}


def _with_snapshot_advice(result: CheckResult) -> CheckResult:
    if result.status is not Status.FAILED:
        return result
    advice = (
        "If each partition is a snapshot that repeats the keys, "
        "give Policy(unique_in_table=False) or --unique-in-partition."
    )
    return replace(result, detail=f"{result.detail} {advice}")


def _broken(check: Check, error: Exception) -> CheckResult:
    return CheckResult.of(
        check, Status.BROKEN, detail=str(error) if isinstance(error, BrokenCheck) else describe(error)
    )


def _drift_result(check: Check, differences: Sequence[str]) -> CheckResult:
    detail = listed(differences, 20, "; ")
    return CheckResult.of(check, Status.FAILED if differences else Status.PASSED, detail=detail and f"Column {detail}.")
