"""Runs a plan from a specification file, and writes the report. Bad data gives a failing report, not an error."""

from __future__ import annotations

import itertools
import logging
import sys
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import BrokenCheck
from ..judging.overrides import Overrides
from ..model.constraints import Query, Reconciliation, has_users_condition
from ..model.plan import Plan, TablePlan
from ..model.report import ExecutedRules, Report, TableResult, all_unreadable, executed_to_json, now
from ..model.spec import Policy, RunSpec
from ..model.verdicts import Verdict, worst
from ..state.files import EXECUTED, REPORT, MountedFiles, write_in_place
from ..state.marks import Marks
from .engine.errors import describe
from .engine.session import open_engine, spark_session
from .mistakes import find_mistake
from .rows.hidden_rows import hidden_by_policies
from .rows.tables import Found, Tables, find_missing_column

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from .table_run import TableRun

log = logging.getLogger(__name__)

_IDLE = (
    "No table has changed since the last good run. See whether the load ran, "
    "or give Policy(allow_empty=True) or --allow-empty."
)


def main(arguments: list[str] | None = None) -> None:
    """Run the specification whose path is the only argument, and write the results beside it."""
    (argument,) = sys.argv[1:] if arguments is None else arguments
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger(__package__).setLevel(logging.INFO)
    folder = Path(argument).parent
    spec = RunSpec.from_json(Path(argument).read_bytes())
    plan = Plan.from_json((folder / spec.plan_path).read_bytes())
    if plan.id != spec.plan:
        raise ValueError(f"{folder / spec.plan_path} is plan {plan.id}, not {spec.plan}. Compile again.")
    marks = Marks(MountedFiles(folder.absolute().parent.parent), spec)
    with spark_session(spec.engine_kind) as spark:
        report, executed = run(plan, spec, spark, marks)
    write_in_place(folder / EXECUTED, executed_to_json(executed).encode())
    write_in_place(folder / REPORT, report.chunks())
    marks.keep_if_good(report)
    log.info("Verdict: %s", report.verdict)


def run(
    plan: Plan,
    spec: RunSpec,
    spark: SparkSession,
    marks: Marks | None = None,
    only: Collection[str] | None = None,
    trial: Found | None = None,
) -> tuple[Report, ExecutedRules]:
    """Check every table of the plan, or those whose key is in ``only``. Return the report, and the DQX rules run.

    Runs that share a ``trial`` count an equal check once, and seek no causes.
    """
    from .output import results_table
    from .output.quarantine.mends import put_in_mends
    from .output.quarantine.routing import Routing
    from .output.sources import row_sources
    from .rows.changes.late_rows import LateRows, find_late_rows

    started, overrides = now(), Overrides(plan, spec)
    with open_engine(spec.engine_kind, spark) as engine:
        overridden = replace(plan, tables=tuple(map(overrides.table, plan.tables)))
        tables = Tables(engine, overridden, spec, marks, trial)
        mistake = find_mistake(plan, spec) or find_missing_column(plan, spec, tables)
        mistake = mistake or tables.sensitivity.find_sensitive_split(table.key for table in plan.tables)
        if spec.results_table and not mistake:
            mistake = results_table.find_unusable(spec.results_table, tables)
        late = LateRows(spec, error=mistake) if mistake else find_late_rows(plan, tables)
        if late.error:
            return Report.broken(plan, spec.run, spec.partitions, late.error), {}
        tables.spec = spec = late.spec
        if hidden := hidden_by_policies(overridden.tables, tables):
            overrides = Overrides(plan, replace(spec, unchecked=(*spec.unchecked, *hidden)))
        keys = [table.key for table in plan.tables if only is None or table.key in only]
        mends = put_in_mends(tables, keys)
        checked = _check_tables(keys, tables, overrides)
        report = Report(
            plan.id,
            spec.run,
            _warned_if_idle((result for each in checked.values() for result in each.results), spec.policy),
            overrides.unchecked,
            spec.partitions,
            plan.environment,
            started,
            notes=(*plan.notes, *spec.notes),
            overrides=overrides.uses,
            as_of=spec.as_of,
            versions=tables.versions,
            sources=row_sources(tables, [result for each in checked.values() for result in each.results]),
            late=late.partitions,
        )
        if spec.quarantine:
            runs = {key: each.run for key, each in checked.items() if each.run}
            results = map(tables.sensitivity.without_folder_values, Routing(plan, tables, report).run(runs, mends))
            report = replace(report, results=tuple(results), finished_at=now())
        if spec.results_table:
            report = results_table.write_results(spec.results_table, plan, report, tables)
    return report, {key: each.executed for key, each in checked.items() if each.executed is not None}


class _Checked(NamedTuple):
    results: list[TableResult]
    executed: list[dict[str, Any]] | None
    """The DQX rules. None if the table could not be checked."""
    run: TableRun | None = None
    """Kept if the run has a quarantine."""


def _check_tables(keys: list[str], tables: Tables, overrides: Overrides) -> dict[str, _Checked]:
    """Check several tables at a time, and return what was found by `TablePlan.key`, in the order of ``keys``.

    A table whose checks change a setting of the session is checked alone, after the others.
    """
    from .evaluate.small_tables import scan_together
    from .table_run import TableRun

    spec, numbers = tables.spec, itertools.count(1)

    def unreadable(table: TablePlan, error: Exception) -> _Checked:
        reason = str(error) if isinstance(error, BrokenCheck) else f"Cannot read {table.table}: {describe(error)}"
        return _Checked(all_unreadable(table, spec.partitions, reason), None)

    def prepare(key: str) -> TableRun | _Checked:
        try:
            return TableRun(tables.plans[key], tables, overrides)
        except Exception as error:
            return unreadable(tables.plans[key], error)

    def check(key: str) -> _Checked:
        table = tables.plans[key]
        log.info("Checking %s (table %d of %d, %d checks)", table.table, next(numbers), len(keys), len(table.checks))
        if isinstance(table_run := prepared.pop(key, None) or prepare(key), _Checked):
            return table_run
        try:
            kept = table_run if spec.quarantine else None
            return _Checked(table_run.results(overrides.unchecked), list(table_run.as_dqx.values()), kept)
        except Exception as error:
            return unreadable(table, error)

    together = [key for key in keys if not _may_switch_ansi(tables.plans[key], tables)]
    prepared = dict(zip(together, tables.engine.in_threads(prepare, together, spec.max_active_tables), strict=True))
    scan_together([each.shared for each in prepared.values() if isinstance(each, TableRun)], tables)
    found = tables.engine.in_threads(check, together, spec.max_active_tables)
    done = dict(zip(together, found, strict=True))
    checked = {key: done.get(key) or check(key) for key in keys}
    masked = tables.sensitivity.without_folder_values
    return {key: each._replace(results=[*map(masked, each.results)]) for key, each in checked.items()}


def _may_switch_ansi(table: TablePlan, tables: Tables) -> bool:
    """Return True if `Engine.refuse_silent_overflow` may switch ANSI mode on while the table is checked."""
    tests = (check.test for check in table.checks)
    has_users_sql = any(isinstance(test, Query | Reconciliation) or has_users_condition(test) for test in tests)
    return has_users_sql and not tables.engine.is_ansi


def _warned_if_idle(results: Iterable[TableResult], policy: Policy) -> tuple[TableResult, ...]:
    """Return a run's results, with a warning if none of the tables that start from the last good run has changed."""
    every = tuple(results)
    if policy.allow_empty or not all(map(_is_unchanged, filter(_is_followed, every))):
        return every
    return tuple(_warned(result) if _is_followed(result) else result for result in every)


def _is_followed(result: TableResult) -> bool:
    return bool(result.changes and result.changes.last_good)


def _is_unchanged(result: TableResult) -> bool:
    return bool(result.changes and not (result.rows or result.changes.full_check or result.changes.deleted))


def _warned(result: TableResult) -> TableResult:
    return replace(result, verdict=worst([result.verdict, Verdict.WARNED]), reason=f"{result.reason} {_IDLE}".strip())
