"""Takes the numbers out of the results of checks that measure a sensitive column, as ``max(salary)`` does."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...model import constraints as c
from ...model.plan import Check
from ...model.report import CheckResult
from ...model.verdicts import Status
from ...sql.types import quote
from ...sql.users_text import STAR, result_names
from ..rows.tables import Tables
from . import guess

MASKED = "Its values are masked, as they come from a sensitive column."
_NAME = r"(?:`[^`]*`|[^\W\d]\w*)"
_NAMES = rf"\s*\(\s*{_NAME}(?:\s*,\s*{_NAME})*\s*\)"
_ALIAS_LIST = re.compile(
    rf"(?:\)\s*|(?:\bfrom\s|\bjoin\s|,)\s*[^\s(),]+\s+)(?:as\s+)?"
    rf"(?!(?:where|having|on|using|over|and|or|in|when|then|else)\b){_NAME}{_NAMES}|{_NAME}{_NAMES}\s*as\s*\(",
    re.IGNORECASE,
)
"""New names for the columns of a table, a subquery or a common table expression, as in ``t AS z(a, b)``."""
_SET_OPERATION = re.compile(r"\b(union|except|intersect|minus)\b", re.IGNORECASE)


def without_sensitive_values(
    check: Check, results: dict[str, CheckResult], table: str, tables: Tables
) -> dict[str, CheckResult]:
    """Return a check's results, with no number that a sensitive column gave. A count of rows is no such number."""
    if not isinstance(check.test, c.Query | c.Measured) or not any(map(_has_values, results.values())):
        return results
    columns = list(_measured_columns(check.test, table, tables))
    numbers = {f"{result.measured}" for result in results.values() if isinstance(result.measured, int)}
    if not any(
        tables.sensitivity.hides(key, path, numbers) if key else guess.by_name("", path, is_text=False)
        for key, path in columns
    ):
        return results
    return {key: _masked(result, check) if _has_values(result) else result for key, result in results.items()}


def _has_values(result: CheckResult) -> bool:
    return result.status is not Status.BROKEN


def _masked(result: CheckResult, check: Check) -> CheckResult:
    reason = re.sub(r"^The exact value is \S+ ?", "", result.detail) if result.status is Status.UNCHECKED else ""
    message = check.message if result.message else ""
    return replace(result, measured=None, expected=None, message=message, detail=f"{reason} {MASKED}".strip())


def _measured_columns(test: c.Constraint, table: str, tables: Tables) -> Iterator[tuple[str | None, c.Path]]:
    """Yield the columns whose values a check's number may show, each with its table if the plan has that."""
    if isinstance(test, c.Freshness) or (isinstance(test, c.Anomaly) and test.metric in (c.Metric.MEAN, c.Metric.SUM)):
        yield table, test.path
    elif isinstance(test, c.Reconciliation):
        for key, measure in ((table, test.measure), (test.source, test.source_measure)):
            yield from _in_sql(f"SELECT {measure.text([*map(quote, measure.columns)])}", {"": key}, tables)
    elif isinstance(test, c.Query):
        yield from _in_sql(test.sql, test.tables, tables)


def _in_sql(query: str, views: Mapping[str, str], tables: Tables) -> Iterator[tuple[str | None, c.Path]]:
    """Yield the columns that a query's names may stand for. A name may start with that of a table, or its alias."""
    rows = {key: tables.open(key).row for key in views.values()}
    names = result_names(query)
    if names and (_ALIAS_LIST.search(query) or (STAR in names and _SET_OPERATION.search(query))):
        # Columns are named by their position, so a name may stand for any of them.
        yield from ((key, (column,)) for key, row in rows.items() for column, _ in row.fields)
    for name in names:
        if name == STAR:  # A result has one column.
            yield from ((key, (row.fields[0][0],)) for key, row in rows.items() if len(row.fields) == 1)
            continue
        found = [(key, name[at:]) for key, row in rows.items() for at, part in enumerate(name) if row.field(part)]
        yield from found
        if not found:
            yield None, name[-1:]
