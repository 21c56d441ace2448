"""Checks one table: writes the SQL for its real schema, counts failing rows, takes samples and gives the verdict."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import Column, DataFrame

from ..judging.overrides import Overrides
from ..model import constraints as c
from ..model.errors import BrokenCheck
from ..model.plan import TablePlan, Unchecked
from ..model.report import TableResult
from ..model.spec import EngineKind
from ..model.sqltypes import unquote
from ..model.verdicts import Status
from ..sql.checks import SqlCheck, lower
from ..sql.context import Target
from ..sql.dqx import dqx_rule
from .engine.errors import describe, without_data
from .engine.users_sql import expression_for_run
from .evaluate import counting, dqx, queries
from .evaluate.check_results import Judge
from .evaluate.failure_conditions import FailureCondition, with_supplied
from .evaluate.measured.checks import MeasuredChecks
from .evaluate.text_order import require_true_order, require_true_order_in_shape
from .masking.measures import without_sensitive_values
from .output.quarantine import writing as quarantine
from .output.sample_scope import SampleScope
from .output.sampling import Sampler, Samples
from .output.slice_results import Findings, Judged, slice_results
from .rows import left_out
from .rows.changes.changed_rows import ChangedRows
from .rows.checked_rows import CheckedRows
from .rows.tables import Tables, setting_for
from .rows.unassigned_rows import find_unassigned

log = logging.getLogger(__name__)


class TableRun:
    """The checks of one table in one run.

    It raises `BrokenCheck`, or the engine's error, only when the table as a whole cannot be checked.
    """

    def __init__(self, table: TablePlan, tables: Tables, overrides: Overrides | None = None) -> None:
        self.table, self.spec, self.overrides = table, tables.spec, overrides
        self.rows = CheckedRows.of(tables, table.key, self.spec.slices)
        left_out.require_condition(self.rows)
        if where := tables.filter_of(table.key):
            require_true_order(where, table.key, tables)
        target = Target(
            self.rows.opened.row, java=self.spec.route is EngineKind.DATABRICKS, row_of=lambda key: tables.open(key).row
        )
        self.rules = [self._for_run(lower(check, target)) for check in table.checks]
        self.as_dqx: dict[SqlCheck, dict[str, Any]] = {
            rule: metadata
            for rule in self.rules
            if not rule.error and (metadata := dqx_rule(rule, target, tables.names))
        }
        self.changed = ChangedRows(table, self.rows, self.rules)
        self.measured = MeasuredChecks(table, self.rows, self.rules, overrides)
        self.counts = counting.Counts(aggregates=self.measured.aggregates)
        self.failing: dict[SqlCheck, FailureCondition] = {}

    def _for_run(self, rule: SqlCheck) -> SqlCheck:
        """Return the check, with a user's expression as the engine must get it."""
        if not (rule.passes and isinstance(rule.check.test, c.Expression)):
            return rule
        try:
            return replace(rule, passes=expression_for_run(rule.passes, self.rows.opened.row, self.spec))
        except BrokenCheck as error:
            return SqlCheck(rule.check, error=str(error))

    def results(self, unchecked: Sequence[Unchecked]) -> list[TableResult]:
        """Run the checks, and return the result of each slice."""
        for rule in self.rules:
            try:
                self._prepare(rule)
            except Exception as error:
                self.counts.errors[rule] = describe(error)
        left = left_out.count_left_out(self.rows)
        if not self.failing:
            self.rows.require_files()
        self.changed.count(self.failing, self.counts)
        found = [*self.counts.rows, *self.measured.missing_segments()]
        self.rows = replace(self.rows, slices=self.rows.slices.with_found(found))
        for rule in filter(_has_users_sql, self.failing):
            self._review_users_sql(rule)
        if self.spec.policy.allow_empty:
            self.rows.require_matching_format(self.table, (key for key, size in self.counts.rows.items() if size))
        counted = [rule for rule in self.failing if rule not in self.counts.errors]
        unassigned = find_unassigned(self.table, self.rows, counted, self._sample)
        judge = Judge(
            table=self.table,
            rows=self.rows,
            counts=self.counts,
            counted=self.failing,
            unassigned=unassigned.by_check,
            as_dqx=self.as_dqx,
            measured=self.measured,
            overrides=self.overrides,
        )
        judged = {
            rule: without_sensitive_values(rule.check, judge.results(rule), self.table.key, self.rows.tables)
            for rule in self.rules
        }
        unsampled = self._add_samples(judged)
        problem, notes = self._quarantine(judged)
        findings = Findings(judged, self.counts.rows, left, unchecked, problem, unsampled, notes)
        results = slice_results(self.table, self.rows, findings)
        return unassigned.warned(self.changed.reported(results, self.rows.slices))

    def _prepare(self, rule: SqlCheck) -> None:
        """Find the condition under which a row fails, for a rule that has one."""
        if rule.error:
            raise BrokenCheck(rule.error)
        require_true_order(rule.check.test, self.table.key, self.rows.tables)
        require_true_order_in_shape(rule.orderings, self.table.key, self.rows.tables)
        if isinstance(rule.check.test, c.DqxRule):
            dqx.require_dqx()
            self._require_columns(rule.check.test)
            if (message := dqx.users_message(self.as_dqx[rule], self.rows)) is not None:
                self.failing[rule] = FailureCondition.where_not_null(message, len(self.failing))
        elif rule.passes is not None and not rule.proven:
            call = self.as_dqx[rule]["check"]
            # To our own SQL, DQX's sql_expression would add only a message, which nothing reads.
            if self.spec.route is EngineKind.DATABRICKS and not rule.helpers and call["function"] != "sql_expression":
                self.failing[rule] = FailureCondition.where_not_null(self._dqx_message(call), len(self.failing))
            else:
                self.failing[rule] = FailureCondition.of(rule)
        if rule in self.failing and _has_users_sql(rule):
            _ = self._failing_rows(rule).schema  # An error at this stage is about the SQL, and holds no data.

    def _dqx_message(self, call: Mapping[str, Any]) -> Column:
        built, key = self.rows.tables.dqx_messages, repr(call)
        if key not in built:
            built[key] = dqx.own_message(call)
        return built[key]

    def _failing_rows(self, rule: SqlCheck) -> DataFrame:
        condition = self.failing[rule]
        return with_supplied(self.changed.read_by(rule).rows, [condition]).where(condition.sql)

    def _review_users_sql(self, rule: SqlCheck) -> None:
        """Keep data out of the error of a user's condition, and break one that overflowed without an error."""
        if rule in self.counts.errors:
            self.counts.errors[rule] = without_data(self.counts.errors[rule])
            return
        test = rule.check.test
        text = "".join(test.parts) if isinstance(test, c.Expression) else json.dumps(self.as_dqx[rule]["check"])
        try:
            queries.refuse_silent_overflow(self.rows.tables.spark, text, lambda: self._failing_rows(rule).count())
        except BrokenCheck as error:
            self.counts.errors[rule] = str(error)

    def _require_columns(self, test: c.DqxRule) -> None:
        """Refuse a DQX rule on a missing column. Spark would read one named ``user`` as the function, and pass."""
        call = test.rule["check"]
        arguments = call.get("arguments") or {}
        for name in [arguments.get("column"), *(arguments.get("columns") or ()), *(call.get("for_each_column") or ())]:
            if re.fullmatch(r"\w+|`[^`]+`", name or "") and not self.rows.opened.row.field(unquote(str(name))):
                raise BrokenCheck(f"Column {name} is missing from the table. Add it, or correct the rule.")

    def _add_samples(self, judged: Judged) -> set[str]:
        """Add samples to the failed results, and return the keys of the slices in which some are left without."""
        if self.spec.sampling.rows <= 0:
            return set()
        wanted: dict[SqlCheck, dict[str, int]] = {}
        for rule in self.failing:
            for key, failed in self.counts.violations[rule].items():
                if failed and judged[rule][key].status is Status.FAILED:
                    wanted.setdefault(rule, {})[key] = failed
        if not wanted:
            return set()
        # The plain SQL finds the same rows as DQX's column, and is quicker to plan.
        failing = {rule: FailureCondition.of(rule) if rule.passes else self.failing[rule] for rule in wanted}
        scope = SampleScope(self.rows, self.table, wanted)
        for read, own in self.changed.divide(failing):
            for (rule, key), rows in self._sample(read, own, scope).items():
                result = judged[rule][key]  # It may have samples of rows in no partition.
                judged[rule][key] = replace(result, samples=(*rows, *result.samples)[: self.spec.sampling.rows])
        return scope.left_out

    def _sample(self, rows: CheckedRows, failing: Mapping[SqlCheck, FailureCondition], scope: SampleScope) -> Samples:
        if self.spec.sampling.rows <= 0:
            return {}
        sampler = Sampler(rows, self.table, self.spec.sampling, failing, scope)
        try:
            sampler.collect()
        except Exception as error:  # The counts stand without samples.
            log.warning("Some sample rows of %s could not be read: %s", self.table.table, describe(error))
        return sampler.samples

    def _quarantine(self, judged: Judged) -> tuple[str, tuple[str, ...]]:
        """Write the quarantine tables. Return what went wrong, if anything, and notes for the report."""
        targets = setting_for(self.table, self.spec.quarantine)
        if targets is None:
            return "", ()
        if any(result.status is Status.BROKEN for results in judged.values() for result in results.values()):
            return "Quarantine was not written: while a check is broken, no row is known to pass.", ()
        broken = {
            rule: fails
            for rule, fails in self.failing.items()
            if any(self.counts.violations[rule].values()) or self.changed.may_fail_elsewhere(rule)
        }
        try:
            return "", quarantine.separate(self.rows, self.table, targets, broken, self.counts.rows)
        except Exception as error:
            return f"Quarantine failed: {error if isinstance(error, BrokenCheck) else describe(error)}", ()


def _has_users_sql(rule: SqlCheck) -> bool:
    return isinstance(rule.check.test, c.DqxRule | c.Expression)
