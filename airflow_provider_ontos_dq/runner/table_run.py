"""Checks one table: writes the SQL for its real schema, runs the steps, takes samples and gives the verdict."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import Column

from ..errors import BrokenCheck
from ..judging.overrides import Overrides
from ..model import constraints as c
from ..model.plan import TablePlan, Unchecked
from ..model.report import TableResult
from ..model.verdicts import Status
from ..sql.checks import SqlCheck, lower
from ..sql.context import Target
from ..sql.dqx import compares_rows, dqx_rule, supplies_condition
from ..sql.steps import Group, Join, Measure, Scan, Step, steps
from ..sql.text import all_of
from ..sql.types import unquote
from .engine.errors import describe, without_data
from .evaluate import counting, dqx
from .evaluate.check_results import Judge
from .evaluate.counting import Count, Counts, Sizes
from .evaluate.filters import require_sound_filters
from .evaluate.measured.checks import MeasuredChecks
from .evaluate.repeats import Repeats
from .evaluate.small_tables import SharedScan
from .evaluate.text_order import require_true_order, require_true_order_in_shape, with_advice_on_types
from .masking.measures import without_sensitive_values
from .output.causes import CauseFinder, Causes
from .output.fingerprints import add_fingerprints
from .output.row_queries import RowQueries
from .output.sampling import Sampler, Samples, SampleScope
from .output.slice_results import Findings, Judged, slice_results
from .rows.changes.changed_rows import ChangedRows
from .rows.checked_rows import CheckedRows, FailureCondition, with_supplied
from .rows.excluded_rows import count_left_out, find_unassigned, require_condition
from .rows.tables import Tables

log = logging.getLogger(__name__)


class TableRun:
    """The checks of one table in one run.

    It raises `BrokenCheck`, or the engine's error, only when the table as a whole cannot be checked.
    """

    def __init__(self, table: TablePlan, tables: Tables, overrides: Overrides | None = None) -> None:
        self.table, self.spec, self.overrides = table, tables.spec, overrides
        self.rows = CheckedRows.of(tables, table.key, self.spec.slices)
        require_condition(self.rows)
        if where := tables.filter_of(table.key):
            require_true_order(where, table.key, tables)
        target = Target(
            self.rows.opened.row,
            tables.engine.has_java_regex,
            row_of=lambda key: tables.open(key).row,
            users_sql=lambda condition, row: tables.engine.users_expression(condition, row, tables.spec.clock),
            now=self.spec.clock,
            other_segments=self.rows.other_segments,
        )
        self.as_dqx: dict[SqlCheck, dict[str, Any]] = {}
        self.failing: dict[SqlCheck, FailureCondition] = {}
        """The condition under which a row fails, for each check whose failing rows are counted."""
        self.judged: Judged = {}
        self.sizes: Sizes = {}
        """What `results` has found, by slice's key."""
        self.rules = self._analysed([self._prepared(lower(check, target), target) for check in table.checks])
        self.changed = ChangedRows(table, self.rows, self.rules)
        self.steps = steps(self.rules, self.changed.checks if self.changed.rows else None)
        measured = (rule for step in self.steps if isinstance(step, Measure) for rule in step.checks)
        self.measured = MeasuredChecks(table, self.rows, measured, overrides)
        self._repeats = Repeats(self.rows)
        self._known = self._repeats.counts(self.failing)
        self.shared = SharedScan(self._left(self.steps[0]).checks, self.rows, self.failing, self.measured.aggregates)

    def _left(self, step: Step) -> Step:
        """Return a step without the checks whose counts are known."""
        return replace(step, checks=tuple(rule for rule in step.checks if rule not in self._known))

    def _prepared(self, rule: SqlCheck, target: Target) -> SqlCheck:
        """Return a check, or one with its error. Record its DQX rule and its condition."""
        tables, test = self.rows.tables, rule.check.test
        if rule.error:
            return rule
        metadata = dqx_rule(rule, target, tables.names) or {}
        try:
            require_true_order(test, self.table.key, tables)
            require_sound_filters(test, self.table.key, tables, target)
            require_true_order_in_shape(rule.orderings, self.table.key, tables)
            if condition := self._condition(rule, metadata):
                self.failing[rule] = condition
        except Exception as error:
            rule = replace(rule, error=describe(error))
        if metadata:
            self.as_dqx[rule] = metadata
        return rule

    def _analysed(self, rules: list[SqlCheck]) -> list[SqlCheck]:
        """Return the checks, with an error for each whose users' SQL is invalid. At this stage it holds no data."""

        def why_invalid(some: Sequence[SqlCheck]) -> str:
            conditions = [self.failing[rule] for rule in some]
            try:
                _ = with_supplied(self.rows.rows, conditions).where(all_of(each.sql for each in conditions)).schema
            except Exception as error:
                return describe(error)
            return ""

        users, broken = [rule for rule in self.failing if _has_users_sql(rule)], {}
        if len(users) > 1 and not why_invalid(users):  # Each analysis costs as much as the table is wide.
            return rules
        for rule in users:
            if error := why_invalid([rule]):
                broken[rule] = replace(rule, error=error)
                del self.failing[rule]
        self.as_dqx = {broken.get(rule, rule): metadata for rule, metadata in self.as_dqx.items()}
        return [broken.get(rule, rule) for rule in rules]

    def _condition(self, rule: SqlCheck, metadata: Mapping[str, Any]) -> FailureCondition | None:
        """Return the condition under which a row fails, for a check that has one."""
        test, number = rule.check.test, len(self.failing)
        if isinstance(test, c.DqxRule):
            dqx.require_dqx()
            self._require_columns(test)
            if compares_rows(test):
                return None
            return FailureCondition.where_not_null(dqx.users_message(metadata, self.rows), number)
        if rule.passes is None or rule.proven:
            return None
        if self.rows.tables.engine.has_dqx and supplies_condition(rule, metadata):
            return FailureCondition.where_not_null(self._dqx_message(metadata["check"]), number)
        return FailureCondition(rule.fails)

    def _dqx_message(self, call: Mapping[str, Any]) -> Column:
        built, key = self.rows.tables.dqx_messages, repr(call)
        if key not in built:
            built[key] = dqx.own_message(call)
        return built[key]

    def results(self, unchecked: Sequence[Unchecked]) -> list[TableResult]:
        """Run the checks, and return the result of each slice."""
        left_out = count_left_out(self.rows)
        if not self.failing:
            self.rows.require_files()
        sizes, changed_sizes, counts = self._count()
        found = [*sizes, *self.measured.missing_segments()]
        self.rows = replace(self.rows, slices=self.rows.slices.with_found(found))
        if self.spec.policy.allow_empty:
            self.rows.require_matching_format(self.table, (key for key, size in sizes.items() if size))
        counted = [rule for rule in self.failing if not counts[rule].error]
        unassigned = find_unassigned(self.table, self.rows, counted, self._sample)
        judge = Judge(
            table=self.table,
            rows=self.rows,
            sizes=sizes,
            counts=counts,
            unassigned=unassigned.by_check,
            as_dqx=self.as_dqx,
            measured=self.measured,
            overrides=self.overrides,
        )
        step_of = {rule: step for step in self.steps for rule in step.checks}
        judged, key, tables = {}, self.table.key, self.rows.tables
        for rule in self.rules:
            own = with_advice_on_types(rule.check.test, judge.results(step_of[rule], rule), key, tables)
            judged[rule] = without_sensitive_values(rule.check, own, key, tables)
        finder = CauseFinder(
            table=self.table,
            rows=self.rows,
            sizes=sizes,
            changed_sizes=changed_sizes,
            failing=self.failing,
            read_by=self.changed.read_by,
            measured=self.measured,
        )
        unsampled = self._explain(judged, counts, finder)
        self.judged, self.sizes = judged, sizes
        findings = Findings(judged, sizes, left_out, unchecked, unsampled)
        results = slice_results(self.table, self.rows, findings)
        results = unassigned.warned(self.changed.reported(results, self.rows.slices, changed_sizes))
        violations = {rule: counts[rule].violations for rule in counted}
        if unassigned.by_check or unassigned.warning or any(any(each.values()) for each in violations.values()):
            return RowQueries(self.table, self.rows, self.changed, violations).added_to(results)
        return results

    def _count(self) -> tuple[Sizes, Sizes, Counts]:
        """Run the steps that count. Return the slices' sizes, their numbers of changed rows, and the failing rows."""
        sizes: Sizes = {}
        changed_sizes: Sizes = {}
        counts, aggregates = dict(self._known), self.measured.aggregates
        for step in map(self._left, self.steps):
            match step:
                case Join() | Group() if not step.checks:
                    continue
                case Join():
                    found = counting.join(step, self.rows, self.failing)
                case Group():
                    found = counting.group(step, self.rows, self.failing)
                case Scan(of_changed_rows=True) if self.changed.rows:
                    changed_sizes, found = counting.scan(step, self.changed.rows, self.failing)
                    self.rows.slices.with_found(changed_sizes)
                case Scan():
                    sizes, found = self.shared.found or counting.scan(step, self.rows, self.failing, aggregates)
                    self.rows.slices.with_found(sizes)  # It refuses too many segments, before another query is sent.
                case _:
                    continue
            counts |= {rule: self._reviewed(rule, count) for rule, count in found.items()}
        self._repeats.keep(counts)
        return sizes, changed_sizes, counts

    def _reviewed(self, rule: SqlCheck, count: Count) -> Count:
        """Keep data out of the error of a user's condition, and break one that overflowed without an error."""
        if count.error and c.has_users_condition(rule.check.test):
            return Count(error=without_data(count.error))
        if not _has_users_sql(rule):
            return count
        test, rows, condition = rule.check.test, self.changed.read_by(rule), self.failing[rule]
        text = "".join(test.parts) if isinstance(test, c.Expression) else json.dumps(self.as_dqx[rule]["check"])
        try:
            rows.tables.engine.refuse_silent_overflow(
                text, lambda: with_supplied(rows.rows, [condition]).where(condition.sql).count()
            )
        except BrokenCheck as error:
            return Count(error=str(error))
        return count

    def _require_columns(self, test: c.DqxRule) -> None:
        """Refuse a DQX rule on a missing column. Spark would read one named ``user`` as the function, and pass."""
        call = test.rule["check"]
        arguments = call.get("arguments") or {}
        for name in [arguments.get("column"), *(arguments.get("columns") or ()), *(call.get("for_each_column") or ())]:
            if re.fullmatch(r"\w+|`[^`]+`", name or "") and not self.rows.opened.row.field(unquote(str(name))):
                raise BrokenCheck(f"Column {name} is missing from the table. Add it, or correct the rule.")

    def _explain(self, judged: Judged, counts: Counts, finder: CauseFinder) -> set[str]:
        """Add samples, fingerprints and causes to the failed results. Return the same as `_add_samples`.

        In a large table the causes are sought meanwhile, as a query with a LIMIT leaves most cores idle.
        """
        engine, unsampled, causes = self.rows.tables.engine, set[str](), Causes()

        def sample() -> None:
            unsampled.update(self._add_samples(judged, counts))
            add_fingerprints(judged, self.failing, self.changed)

        def seek() -> None:
            causes.update(finder.find(judged))

        has_failures = any(any(count.violations.values()) for count in counts.values())
        at_once = 2 if has_failures and not engine.is_small(self.rows.opened) else 1
        engine.in_threads(lambda work: work(), [sample, seek], at_once)
        for (rule, key), own in causes.items():
            judged[rule][key] = replace(judged[rule][key], causes=own)
        return unsampled

    def _add_samples(self, judged: Judged, counts: Counts) -> set[str]:
        """Add samples to the failed results, and return the keys of the slices in which some are left without."""
        if self.spec.sampling.rows <= 0:
            return set()
        wanted: dict[SqlCheck, dict[str, int]] = {}
        for rule in self.failing:
            for key, failed in counts[rule].violations.items():
                if failed and judged[rule][key].status is Status.FAILED:
                    wanted.setdefault(rule, {})[key] = failed
        if not wanted:
            return set()
        # The plain SQL finds the same rows as DQX's column, and is quicker to plan.
        failing = {rule: FailureCondition(rule.fails) if rule.passes else self.failing[rule] for rule in wanted}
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


def _has_users_sql(rule: SqlCheck) -> bool:
    return isinstance(rule.check.test, c.DqxRule | c.Expression)
