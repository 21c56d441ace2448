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

from .history.entry import reason_of
from .history.selection import Selection
from .model.plan import Check, Plan, Severity, TablePlan, Unchecked
from .model.report import CheckResult, Report, TableResult, results_for, worst_check
from .model.slicing import Slice
from .model.sqltypes import name_parts
from .model.verdicts import Status, Verdict, worst

_STATUSES = {Status.PASSED: "pass", Status.FAILED: "fail", Status.BROKEN: "error"}
_MOST_NAMED = 20
# Older clients know fewer fields.
_FIELDS = inspect.signature(Assertion).parameters


def checked_datasets(plan: Plan, report: Report, paths: Mapping[str, str], host: str | None) -> list[InputDataset]:
    """Return a dataset for each table that was checked, summed over all the slices of the run.

    :param paths: The files that were read in place of tables, as in `RunSpec.tables`.
    :param host: The workspace that ran the job. Default: the one that the contract's server names.
    """
    datasets = []
    for table in plan.tables:
        results = results_for(report, table)
        path = next((paths[alias] for alias in table.aliases if alias in paths), None)
        server = plan.contract(table.contract).server or {}
        namespace, name = _path_dataset_name(path) if path else _table_dataset_name(table, host or server.get("host"))
        facets: dict[str, Any] = {
            "dataQualityAssertions": DataQualityAssertionsDatasetFacet(_assertions(table, results, report))
        }
        if all(result.rows is not None for result in results):
            facets["dataQualityMetrics"] = _metrics(table, results)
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


def _assertions(table: TablePlan, results: Sequence[TableResult], report: Report) -> list[Assertion]:
    """Return an assertion for the table's verdict, for each check, and for each unchecked constraint."""
    slices = [result.slice for result in results]
    by_name = [{check.name: check for check in result.checks} for result in results]
    verdict = worst(result.verdict for result in results)
    can_skip = "status" in _FIELDS  # A client that cannot say "skip" would show a failure.
    if verdict is Verdict.BROKEN:
        status = "error"
    elif verdict.good:
        status = "pass"
    else:
        status = "fail"
    return [
        _assertion(
            status,
            assertion="dq:verdict",
            name=f"{table.schema}.verdict",
            severity="error",
            expected="passed or warned",
            actual=verdict.value,
            description=reason_of(table, results, report) or None,
            params={"run": report.run, "plan": report.plan, **_about_rows(results, report)},
        ),
        *(
            _check_assertion(check, slices, [checks[check.name] for checks in by_name])
            for check in table.checks
            if can_skip or any(_status(checks[check.name]) != "skip" for checks in by_name)
        ),
        *(_unchecked(entry) for entry in report.unchecked if (can_skip or entry.blocks) and entry.applies_to(table)),
    ]


def _status(check: CheckResult) -> str:
    return "error" if check.blocks else _STATUSES.get(check.status, "skip")


def _unchecked(entry: Unchecked) -> Assertion:
    if entry.blocks:
        status, severity, name = "error", "error", entry.check or entry.source
    else:
        status, severity, name = "skip", "warn", entry.source
    return _assertion(status, assertion=entry.constraint, name=name, severity=severity, description=entry.reason)


def _about_rows(results: Sequence[TableResult], report: Report) -> dict[str, Any]:
    """Return which rows a verdict is about, and what overrides did to it. What does not apply is left out."""
    ordered = sorted(results, key=lambda result: result.slice.order, reverse=True)
    first, held_back = ordered[0], [result for result in ordered if not result.verdict.good]
    findings = (check for result in results for check in result.checks if check.override)
    facts = {
        "slices": _labels(result.slice for result in ordered),
        "held_back": _labels(result.slice for result in held_back),
        "rows": Selection.of(first).label,
        "changes": first.changes and first.changes.text,
        "waived": list(dict.fromkeys(check.name for check in findings if check.is_waived))[:_MOST_NAMED],
        "overrides": [use.text for use in report.overrides][:_MOST_NAMED],
    }
    return {name: value for name, value in facts.items() if value}


def _labels(slices: Iterable[Slice]) -> list[str]:
    return list(islice(filter(None, (each.label for each in slices)), _MOST_NAMED))


def _check_assertion(check: Check, slices: Sequence[Slice], results: Sequence[CheckResult]) -> Assertion:
    worst_result = worst_check({id(result): result for result in results}.values())
    if worst_result.expected:
        expected, actual = worst_result.expected.label, worst_result.measured
    elif check.thresholds:
        limits = (f"{limit.operator.value} {' and '.join(limit.values)}" for limit in check.thresholds)
        unit = " percent" if check.percent else ""
        expected, actual = ", ".join(limits) + unit, worst_result.measured
    else:
        expected = f"at most {worst_result.tolerance} percent of rows" if worst_result.tolerance else "0"
        actual = None if worst_result.violations is None else sum(result.violations or 0 for result in results)
    failed = _labels(each for each, result in zip(slices, results, strict=True) if result.status.is_finding)
    is_error = worst_result.severity is Severity.ERROR or _status(worst_result) == "error"
    return _assertion(
        _status(worst_result),
        assertion=check.constraint,
        name=check.name,
        column=check.column,
        severity="error" if is_error else "warn",
        description=" ".join(filter(None, (check.message, worst_result.detail))) or None,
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


def _metrics(table: TablePlan, results: Sequence[TableResult]) -> DataQualityMetricsInputDatasetFacet:
    """Return the size of what was checked. Changed rows count with the unchanged ones, whose nulls are not known."""
    sizes = [result.changes.total_rows for result in results if result.changes and not result.changes.full_check]
    if sizes:
        return DataQualityMetricsInputDatasetFacet({}, sum(size or 0 for size in sizes))
    rows = sum(result.rows or 0 for result in results)
    return DataQualityMetricsInputDatasetFacet(_column_metrics(table, results), rows)


def _column_metrics(table: TablePlan, results: Sequence[TableResult]) -> dict[str, ColumnMetrics]:
    """Return the null counts that the checks took, for top-level columns. A nested violation is not always a null."""
    columns = {column.path[0] for column in table.columns if not (column.type or "array").lower().startswith("array")}
    counts: dict[str, list[int | None]] = {}
    for result in results:
        nulls = {
            check.column: check.violations
            for check in result.checks
            if check.constraint in ("odcs:nullValues", "odcs:required") and check.column in columns
        }
        for column, count in nulls.items():
            counts.setdefault(str(column), []).append(count)
    return {
        column: ColumnMetrics(nullCount=sum(filter(None, found)))
        for column, found in counts.items()
        if None not in found
    }
