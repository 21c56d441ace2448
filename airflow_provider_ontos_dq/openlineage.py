"""Converts a report to OpenLineage datasets with data-quality facets. It needs OpenLineage to be installed."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from openlineage.client.event_v2 import InputDataset
from openlineage.client.generated.data_quality_assertions_dataset import Assertion, DataQualityAssertionsDatasetFacet
from openlineage.client.generated.data_quality_metrics_input_dataset import (
    ColumnMetrics,
    DataQualityMetricsInputDatasetFacet,
)

from .history.entry import Selection
from .judging.rechecks import own_part, rechecked_in
from .judging.rollup import CheckRollup, TableRollup, slice_labels
from .model.causes import columns_sentence
from .model.decision import Decision, Outcome, Ruling
from .model.plan import Plan, Severity, TablePlan, Unchecked, setting_for
from .model.report import CheckResult, Report
from .model.slicing import Slice
from .model.verdicts import FINDINGS, Status, Verdict
from .reporting.gates import first_hold, rulings_by_table
from .sql.types import name_parts

_STATUSES = {Status.PASSED: "pass", Status.FAILED: "fail", Status.BROKEN: "error"}
_MOST_NAMED = 20
# Older clients know fewer fields.
_FIELDS = inspect.signature(Assertion).parameters


def checked_datasets(
    plan: Plan, report: Report, paths: Mapping[str, str], host: str | None, decisions: Sequence[Decision] = ()
) -> list[InputDataset]:
    """Return a dataset for each table that was checked, summed over all the slices of the run.

    :param paths: The files that were read in place of tables, as in `RunSpec.tables`.
    :param host: The workspace that ran the job. Default: the one that the contract's server names.
    :param decisions: What the gates decided on the report. Partitions that were only checked again are left out.
    """
    datasets, report = [], own_part(report, rechecked_in(decisions))
    rulings = rulings_by_table(decisions)
    for table in plan.tables:
        rollup = TableRollup.of(report, table)
        path = setting_for(table, paths)
        server = plan.contract(table.contract).server or {}
        namespace, name = _path_dataset_name(path) if path else _table_dataset_name(table, host or server.get("host"))
        facets: dict[str, Any] = {
            "dataQualityAssertions": DataQualityAssertionsDatasetFacet(_assertions(rollup, report, rulings[table.key]))
        }
        if all(result.rows is not None for result in rollup.results):
            facets["dataQualityMetrics"] = _metrics(rollup)
        datasets.append(InputDataset(namespace=namespace, name=name, inputFacets=facets))
    return datasets


def _table_dataset_name(table: TablePlan, host: str | None) -> tuple[str, str]:
    """Return a table's namespace and name as Airflow's Databricks provider writes them, so that lineage joins up."""
    hostname = host and urlsplit(host if "://" in host else f"//{host}").hostname
    return f"databricks://{hostname}" if hostname else "databricks", ".".join(name_parts(table.table))


def _path_dataset_name(path: str) -> tuple[str, str]:
    """Return the namespace and name of a file or an object storage URL."""
    url = urlsplit(path)
    if "://" not in path or url.scheme == "file":
        return "file", path.removeprefix("file://")
    # Azure puts the container before an @. A login there has a colon, and is left out.
    authority = url.netloc.rpartition("@")[2] if url.password else url.netloc
    return f"{'s3' if url.scheme == 's3a' else url.scheme}://{authority}", url.path.strip("/") or "/"


def _assertions(table: TableRollup, report: Report, rulings: Mapping[Slice, Ruling]) -> list[Assertion]:
    """Return an assertion for the table's verdict, for each check, and for each unchecked constraint."""
    verdict, hold = table.verdict, first_hold(rulings)
    can_skip = "status" in _FIELDS  # A client that cannot say "skip" would show a failure.
    if verdict is Verdict.BROKEN:
        status = "error"
    elif verdict.good and not hold:
        status = "pass"
    else:
        status = "fail"
    return [
        _assertion(
            status,
            assertion="dq:verdict",
            name=f"{table.plan.schema}.verdict",
            severity="error",
            expected="not held back" if hold and verdict.good else "passed or warned",
            actual=verdict.value,
            description=table.reason or (hold.why if hold else None),
            params={"run": report.run, "plan": report.plan, **_about_rows(table, report, rulings)},
        ),
        *(_check_assertion(check) for check in table.checks if can_skip or _has_outcome(check)),
        *(_unchecked(entry) for entry in table.unchecked if can_skip or entry.blocks),
    ]


def _status(check: CheckResult) -> str:
    return "error" if check.blocks else _STATUSES.get(check.status, "skip")


def _has_outcome(check: CheckRollup) -> bool:
    return any(_status(result) != "skip" for result in check.results)


def _unchecked(entry: Unchecked) -> Assertion:
    if entry.blocks:
        status, severity, name = "error", "error", entry.check or entry.source
    else:
        status, severity, name = "skip", "warn", entry.source
    return _assertion(status, assertion=entry.constraint, name=name, severity=severity, description=entry.reason)


def _about_rows(table: TableRollup, report: Report, rulings: Mapping[Slice, Ruling]) -> dict[str, Any]:
    """Return which rows a verdict is about, and what overrides and gates did to it. What does not apply is left out."""
    newest = table.results[-1]
    held = (where for where, each in rulings.items() if each.outcome is Outcome.HELD)
    excused = (each for each in rulings.values() if each.outcome.let_through and each.why)
    facts = {
        "slices": _first(where.label for where, _ in reversed(table.slices)),
        "held_back": _first(each.label for each in sorted(held, key=lambda each: each.order, reverse=True)),
        "let_through": _first(f"{each.label}: {each.why}" for each in excused),
        "rows": Selection.of(newest).label,
        "changes": newest.changes and newest.changes.text,
        "waived": _first(each.check.name for each in table.checks if each.has_waiver),
        "overrides": _first(use.text for use in report.overrides),
    }
    return {name: value for name, value in facts.items() if value}


def _first(names: Iterable[str]) -> list[str]:
    return list(islice(filter(None, names), _MOST_NAMED))


def _check_assertion(rollup: CheckRollup) -> Assertion:
    check, worst_result = rollup.check, rollup.merged
    if worst_result.expected:
        expected, actual = worst_result.expected.label, worst_result.measured
    elif check.thresholds:
        limits = (f"{limit.operator.value} {' and '.join(limit.values)}" for limit in check.thresholds)
        unit = " percent" if check.percent else ""
        expected, actual = ", ".join(limits) + unit, worst_result.measured
    else:
        expected = f"at most {worst_result.tolerance} percent of rows" if worst_result.tolerance else "0"
        actual = None if worst_result.violations is None else rollup.all_violations
    failed = _first(slice_labels(rollup.with_status(FINDINGS, unreadable=True)))
    is_error = worst_result.severity is Severity.ERROR or _status(worst_result) == "error"
    words = check.message, worst_result.detail, columns_sentence(worst_result.causes)
    return _assertion(
        _status(worst_result),
        assertion=check.constraint,
        name=check.name,
        column=check.column,
        severity="error" if is_error else "warn",
        description=" ".join(filter(None, words)) or None,
        expected=expected,
        actual=None if actual is None else str(actual),
        params={
            "dimension": check.dimension.value,
            **({"partitions": failed} if failed else {}),
            **({"override": worst_result.override.text} if worst_result.override else {}),
        },
    )


def _assertion(status: str, **fields: Any) -> Assertion:
    fields |= {"status": status, "success": status == "pass"}
    return Assertion(**{name: value for name, value in fields.items() if name in _FIELDS})


def _metrics(table: TableRollup) -> DataQualityMetricsInputDatasetFacet:
    """Return the size of what was checked. Changed rows count with the unchanged ones, whose nulls are not known."""
    sizes = [each.changes.total_rows for each in table.results if each.changes and not each.changes.full_check]
    if sizes:
        return DataQualityMetricsInputDatasetFacet({}, sum(size or 0 for size in sizes))
    return DataQualityMetricsInputDatasetFacet(_column_metrics(table), sum(each.rows or 0 for each in table.results))


def _column_metrics(table: TableRollup) -> dict[str, ColumnMetrics]:
    """Return the null counts that the checks took, for top-level columns. A nested violation is not always a null."""
    columns = {each.path[0] for each in table.plan.columns if not (each.type or "array").lower().startswith("array")}
    nulls = {
        str(each.check.column): each
        for each in table.checks
        if each.check.constraint in ("odcs:nullValues", "odcs:required") and each.check.column in columns
    }
    return {
        column: ColumnMetrics(nullCount=check.all_violations)
        for column, check in nulls.items()
        if all(result.violations is not None for result in check.results)
    }
