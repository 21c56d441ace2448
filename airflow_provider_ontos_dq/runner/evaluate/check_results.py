"""Gives each check of a table its result in each slice, once the failing rows have been counted."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from ...errors import BrokenCheck
from ...judging.checks import judge_check, untested
from ...judging.overrides import Overrides
from ...model import constraints as c
from ...model.plan import Check, TablePlan
from ...model.report import CheckResult
from ...model.slicing import WHOLE_TABLE
from ...model.verdicts import Status
from ...sql import steps
from ...sql.checks import SqlCheck
from ...sql.rows import where
from ...sql.schema_drift import Drift
from ...wording import listed
from ..engine.errors import describe, without_data
from ..rows.checked_rows import CheckedRows
from ..rows.excluded_rows import Unassigned
from . import dqx
from .counting import Count, Counts, Sizes
from .measured.checks import MeasuredChecks
from .queries import PlainAggregates, UsersQuery
from .repeats import Repeats

Results = dict[str, CheckResult]
"""One check's results, by slice's key. Equal results are one object, as a long range has millions."""


@dataclass(frozen=True, kw_only=True)
class Judge:
    """Judges the checks of one table. It runs the steps that count no failing rows."""

    table: TablePlan
    rows: CheckedRows
    sizes: Sizes
    counts: Counts
    unassigned: Mapping[SqlCheck, Unassigned]
    as_dqx: Mapping[SqlCheck, dict[str, Any]]
    measured: MeasuredChecks
    overrides: Overrides | None

    def results(self, step: steps.Step, rule: SqlCheck) -> Results:
        """Return the results of one of a step's checks."""
        judge = functools.partial(self._judge, step, rule)
        if self.overrides is None:
            return judge(None)
        results = self.overrides.results(self.table, rule.check, judge, self.sizes)
        if (unassigned := self.unassigned.get(rule)) and not unassigned.fail(rule.check):
            return _mapped(results, lambda result: unassigned.waived(result, rule.check))
        return results

    @functools.cached_property
    def _keys(self) -> list[str]:
        return list(dict.fromkeys(self.rows.slices.keys.values()))

    @functools.cached_property
    def _empty(self) -> list[str]:
        return [key for key in self._keys if not self.sizes.get(key)]

    @functools.cached_property
    def _aggregates(self) -> PlainAggregates:
        return PlainAggregates(self.table.checks, self.rows)

    def _judge(self, step: steps.Step, rule: SqlCheck, other: Check | None) -> Results:
        """Judge a check, or ``other`` in its place, which differs in its tolerance for a measured value."""
        try:
            results = self._evaluate(step, rule, other)
        except Exception as error:
            results = dict.fromkeys(self._keys, _broken(rule.check, error))
        if (unassigned := self.unassigned.get(rule)) and unassigned.fail(rule.check):
            return _mapped(results, lambda result: unassigned.added_to(result, rule.check))
        return results | _mapped({key: results[key] for key in self._empty}, untested)

    def _evaluate(self, step: steps.Step, rule: SqlCheck, other: Check | None) -> Results:
        match step, rule.check.test:
            case steps.Scan() | steps.Group(), _:
                return self._judge_rows(rule, self.counts[rule])
            case steps.Proven(), _:
                return self._judge_rows(rule, Count())
            case steps.Measure(), _:
                return self.measured.judge(rule, self.rows.slices.keys, self.sizes, other)
            case steps.Size(), _:
                sizes = {key: self.sizes.get(key, 0) for key in self._keys}
                return {key: judge_check(rule.check, size, None, size, "") for key, size in sizes.items()}
            case steps.Schema(), c.HasColumns() as test:
                return self._judge_schema(rule.check, test)
            case steps.PerSlice(), c.Query() as test:
                return self._judge_query(rule.check, test)
            case steps.Dataset(), c.DqxRule() as test:
                is_key = test.rule["check"]["function"] == "is_unique"
                return self._judge_dqx_key(rule) if is_key else self._judge_dqx_rule(rule)
        raise BrokenCheck(rule.error)

    def _judge_rows(self, rule: SqlCheck, count: Count) -> Results:
        """Judge a check whose failing rows were counted."""
        if count.error:
            raise BrokenCheck(count.error)
        check, detail = rule.check, rule.note
        if is_key := isinstance(check.test, c.Unique):
            detail = self._scope_of_keys
        clean = judge_check(check, 1, 0, 0 if is_key else None, detail)  # With no failing row, the size has no bearing.
        depends_on_size = bool(check.tolerance or check.percent)

        @functools.cache
        def judged(rows: int, failed: int, value: float | None, across: bool) -> CheckResult:
            result = judge_check(check, rows, failed, value, detail)
            return _with_snapshot_advice(result) if across else result

        return dict.fromkeys(self._keys, clean) | {
            key: judged(
                self.sizes.get(key, 0) if depends_on_size else 1,
                failed,
                count.keys.get(key, 0) if is_key else None,
                key in count.across,
            )
            for key, failed in count.violations.items()
            if failed
        }

    @property
    def _scope_of_keys(self) -> str:
        return f"Judged within the {'whole table' if self.rows.unique_in_table else 'partition'}."

    def _judge_schema(self, check: Check, test: c.HasColumns) -> Results:
        drift = Drift(test, self.rows.opened.row, self.rows.opened.text_only)
        query = drift.query(self.rows)
        unfit = {key: tuple(counts) for key, *counts in self.rows.fetch(query)} if query else {}
        differences = {counts: drift.differences(counts) for counts in {(), *unfit.values()}}
        results = {found: _drift_result(check, found) for found in differences.values()}
        return {key: results[differences[unfit.get(key, ())]] for key in self._keys}

    def _judge_query(self, check: Check, test: c.Query) -> Results:
        """Judge a query. One that may compare a slice with itself could not have failed, so it has not passed."""
        warning = "" if WHOLE_TABLE in self.rows.slices.keys else test.self_comparison_warning
        query = Repeats(self.rows).query(check, UsersQuery(test, self.rows, self._aggregates.answers))
        depends_on_size = bool(check.tolerance or check.percent)

        @functools.lru_cache(maxsize=None, typed=True)
        def judged(rows: int, value: float | Decimal) -> CheckResult:
            result = judge_check(check, rows, None, value, warning)
            return replace(result, status=Status.UNCHECKED) if warning and result.status is Status.PASSED else result

        return self._one_by_one(
            check, lambda key: judged(self.sizes.get(key, 0) if depends_on_size else 1, query.value(key))
        )

    def _judge_dqx_rule(self, rule: SqlCheck) -> Results:
        def judge(key: str) -> CheckResult:
            failing = dqx.failing_rows(self.as_dqx[rule], self.rows.in_slice(key), self.rows)
            with _no_data_in_errors():
                failed = failing.count()
            return judge_check(rule.check, self.sizes.get(key, 0), failed, None, "")

        return self._one_by_one(rule.check, judge)

    def _judge_dqx_key(self, rule: SqlCheck) -> Results:
        """Judge DQX's own uniqueness rule, which compares the same rows as any other key."""
        rows, cut = self.rows, self.rows.slices.cut
        failed: dict[str, int] = {}
        for scope in rows.scopes_of_keys():
            failing = rows.tables.engine.view(dqx.failing_rows(self.as_dqx[rule], scope, rows))
            with _no_data_in_errors():
                failed.update((key, n) for key, n in rows.fetch(rows.by_slice(where(failing, cut.where), "count(*)")))
        results = {
            key: judge_check(rule.check, self.sizes.get(key, 0), failed.get(key, 0), None, self._scope_of_keys)
            for key in self._keys
        }
        return _mapped(results, _with_snapshot_advice) if rows.unique_in_table and cut.columns else results

    def _one_by_one(self, check: Check, judge: Callable[[str], CheckResult]) -> Results:
        """Judge each slice by its key. An error in one breaks no other."""
        results = {}
        for key in self._keys:
            try:
                results[key] = judge(key)
            except Exception as error:
                results[key] = _broken(check, error)
        return results


@contextmanager
def _no_data_in_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise BrokenCheck(without_data(describe(error))) from None


def _mapped(results: Mapping[str, CheckResult], change: Callable[[CheckResult], CheckResult]) -> Results:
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
