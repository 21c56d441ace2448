"""Writes a report to a Delta table, with a row for each check and slice. No sample row is written."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from ...errors import BrokenCheck
from ...judging.checks import unassigned_check
from ...model.periods import utc_moment
from ...model.plan import Check, Plan, TablePlan
from ...model.report import CheckResult, Report, TableResult
from ...sql import text as sql
from ..engine.commits import OWNER
from ..engine.errors import describe
from ..engine.targets import Target
from ..rows.tables import Tables

COLUMNS = {
    "run": "STRING",
    "run_series": "STRING",
    "checked_at": "TIMESTAMP",
    "plan": "STRING",
    "environment": "STRING",
    "contract": "STRING",
    "contract_name": "STRING",
    "schema_name": "STRING",
    "table_name": "STRING",
    "table_version": "BIGINT",
    "partition_name": "STRING",
    "period_start": "TIMESTAMP",
    "period_end": "TIMESTAMP",
    "segment": "STRING",
    "row_filter": "STRING",
    "changed_since": "BIGINT",
    "slice_verdict": "STRING",
    "slice_reason": "STRING",
    "check_name": "STRING",
    "column_name": "STRING",
    "constraint_name": "STRING",
    "dimension": "STRING",
    "class_iris": "ARRAY<STRING>",
    "property_iris": "ARRAY<STRING>",
    "severity": "STRING",
    "status": "STRING",
    "verdict": "STRING",
    "checked_rows": "BIGINT",
    "failing_rows": "BIGINT",
    "measured": "DOUBLE",
    "override_reason": "STRING",
    "verdict_without_override": "STRING",
}
_BATCH = 50_000
"""Rows in one commit. It bounds the driver's memory for a long range."""


def find_unusable(target: str, tables: Tables) -> str:
    """Return why results cannot go to this table, or an empty string. It is asked before any data is checked."""
    if tables.is_shared(target):
        return f"The results table {target} is, holds or lies inside a checked or quarantine table. Give a new table."
    if not tables.engine.can_write(target):
        return f"The local engine has no catalog, and writes to no URL. Give the results table {target} as a path."
    try:
        table = tables.engine.target(target)
        if table.exists():
            _require_results(table)
    except BrokenCheck as error:
        return f"The results table cannot be written: {error}"
    except Exception as error:
        return f"The results table {target} cannot be written: {describe(error)}"
    return ""


def _require_results(table: Target) -> None:
    if not COLUMNS.keys() <= set(map(str.lower, table.read().columns)) or OWNER in table.detail().properties:
        raise BrokenCheck(
            f"{table.place} holds another table, and not results. Give a new table as results_table or --results-table."
        )


def write_results(target: str, plan: Plan, report: Report, tables: Tables) -> Report:
    """Write a report and return it, as a broken one if it could not be written."""
    try:
        _write(target, plan, report, tables)
    except Exception as error:
        advice = "Check its name and grants, or leave out results_table or --results-table."
        return replace(report, error=f"The results table {target} cannot be written: {describe(error)} {advice}")
    return report


def _write(target: str, plan: Plan, report: Report, tables: Tables) -> None:
    """Add a report's rows, in place of those that an earlier try of the same job wrote.

    If a later try has written its rows, they stay.
    """
    series = tables.spec.series or report.run
    other_tries = f"run_series = {sql.string(series)}"
    started = f"CAST({sql.string(report.started_at)} AS TIMESTAMP)"
    schema = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
    rows = (tuple(row[name] for name in COLUMNS) for row in _rows(plan, report, series))
    table = tables.engine.target(target)
    with table.turn():
        if not table.exists():
            table.create(tables.engine.spark.createDataFrame([], schema))
        _require_results(table)
        tries = table.read().where(other_tries)
        is_retry, is_late = tries.selectExpr("count(*)", f"max({sql.one_if(f'checked_at > {started}')})").collect()[0]
        if is_late:
            return
        while batch := list(itertools.islice(rows, _BATCH)):
            table.add(tables.engine.spark.createDataFrame(batch, schema).coalesce(1), other_tries if is_retry else None)
            is_retry = False


def _rows(plan: Plan, report: Report, series: str) -> Iterator[dict[str, Any]]:
    run = {
        "run": report.run,
        "run_series": series,
        "checked_at": datetime.fromisoformat(report.started_at),
        "plan": report.plan,
        "environment": report.environment,
    }
    tables = {(table.contract, table.schema): table for table in plan.tables}
    meanings = {
        (table.key, check.name): _meaning(table, check)
        for table in plan.tables
        for check in (*table.checks, unassigned_check(table))
    }
    for result in report.results:
        table = tables[result.contract, result.schema]
        shared = run | _of_slice(table, result)
        for check in result.checks:
            yield shared | meanings[table.key, check.name] | _of_check(check, result)


def _of_slice(table: TablePlan, result: TableResult) -> dict[str, Any]:
    period, changes = result.period, result.changes
    return {
        "contract": table.contract,
        "contract_name": table.contract_name,
        "schema_name": table.schema,
        "table_name": table.table,
        "table_version": result.version,
        "partition_name": result.partition,
        "period_start": period and utc_moment(period.start),
        "period_end": period and utc_moment(period.end),
        "segment": json.dumps(dict(result.slice.segment), ensure_ascii=False) if result.segment else None,
        "row_filter": result.where,
        "changed_since": changes.since if changes and not changes.full_check else None,
        "slice_verdict": result.verdict.value,
        "slice_reason": result.reason or None,
    }


def _meaning(table: TablePlan, check: Check) -> dict[str, Sequence[str]]:
    """Return the classes and properties of a check's shapes or, for a contract's rule, of its table and column."""
    classes = {source.class_iri for source in check.sources if source.class_iri}
    properties = {source.property_iri for source in check.sources if source.property_iri}
    assigned = (iri for column in table.columns if ".".join(column.path) == check.column for iri in column.iris)
    return {"class_iris": sorted(classes or table.classes), "property_iris": sorted(properties or assigned)}


def _of_check(check: CheckResult, result: TableResult) -> dict[str, Any]:
    return {
        "check_name": check.name,
        "column_name": check.column,
        "constraint_name": check.constraint,
        "dimension": check.dimension.value,
        "severity": check.severity.value,
        "status": check.status.value,
        "verdict": check.verdict.value,
        "checked_rows": result.rows if check.rows is None else check.rows,
        "failing_rows": check.violations,
        "measured": None if check.measured is None else float(check.measured),
        "override_reason": check.override and check.override.by.reason,
        "verdict_without_override": (check.override or check).verdict.value,
    }
