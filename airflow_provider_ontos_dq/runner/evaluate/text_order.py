"""Refuses a rule that would put numbers or dates that are stored as text in the order of that text.

So too a rule that would tell two spellings of one value apart, such as 7 and 7.0.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from ...errors import BrokenCheck
from ...model import constraints as c
from ...model.report import CheckResult
from ...model.verdicts import Status
from ...sql.queries import misordered
from ...sql.types import parse_type, quote
from ...wording import listed
from ..rows.tables import Tables

QUERY_KINDS = (c.Kind.NUMBER, c.Kind.BOOLEAN)
"""The declared kinds to which a query's columns are converted. An expression's are converted to any kind."""

_MOST_TEXTS = 1_000_000
"""The values are sorted on one executor, so only so many of a table's are looked at."""


def require_true_order(test: c.Constraint, table: str, tables: Tables) -> None:
    """Raise `BrokenCheck` if a rule or a filter orders texts that spell values in another order.

    ``table`` is the key of the table that it stands on.
    """
    if isinstance(test, c.Expression):
        as_stored = [each for each in test.orderings if not any(map(test.orders, each.columns))]
        _require([each for each in test.orderings if each not in as_stored], [table], tables, tuple(c.Kind))
        _require(as_stored, [table], tables, [kind for kind in c.Kind if kind is not c.Kind.STRING])
    elif isinstance(test, c.Query):
        _require(test.orderings, set(test.tables.values()), tables, QUERY_KINDS)
    elif isinstance(test, c.DqxRule):
        _require(test.orderings, [table], tables, ())
    elif isinstance(test, c.Reconciliation):
        require_true_order(test.measure, table, tables)
        require_true_order(test.source_measure, test.source, tables)


def require_true_order_in_shape(orderings: Iterable[c.Ordering], table: str, tables: Tables) -> None:
    """Raise `BrokenCheck` if a shape orders two columns of a CSV file that have no declared type and are no text."""
    _require(orderings, [table], tables, tuple(c.Kind), "Give them a logicalType in the contract.")


def with_advice_on_types(
    test: c.Constraint, results: dict[str, CheckResult], table: str, tables: Tables
) -> dict[str, CheckResult]:
    """Return a check's results. Where users' SQL broke on a file that has only text, they say how to give it types."""
    opened, advice = tables.open(table), ""
    if opened.text_only and isinstance(test, c.Query):
        advice = "To compute with a column of this file, give it a logicalType in the contract."
    elif opened.text_only and isinstance(test, c.Expression):
        untyped = (name for name, kind in zip(test.columns, test.types, strict=False) if not kind)
        if names := [name for name in dict.fromkeys(untyped) if opened.row.field(name)]:
            advice = f"With no logicalType in the contract, this file has only text in {listed(names)}."
    if not advice:
        return results
    return {
        key: replace(result, detail=f"{result.detail} {advice}") if result.status is Status.BROKEN else result
        for key, result in results.items()
    }


def _require(
    orderings: Iterable[c.Ordering],
    keys: Collection[str],
    tables: Tables,
    converted: Collection[c.Kind],
    advice: str = "",
) -> None:
    for ordering in orderings:
        columns = [_as_text(name, keys, tables, converted) for name in ordering.columns]
        if not all(columns):
            continue
        if tables.engine.sql(misordered(ordering, [query for queries in columns for query in queries])).collect():
            fault = "ordered as text, in which 9 comes after 10"
            if ordering.equality:
                fault = "compared as text, in which 7 is not 7.0"
            declare = ", or give a logicalType in the contract where there is none" if converted else ""
            raise BrokenCheck(
                f"The values of {' and '.join(ordering.columns)} would be {fault}. "
                + (advice or f"Add a CAST to the SQL{declare}.")
            )


def _as_text(name: str, keys: Collection[str], tables: Tables, converted: Collection[c.Kind]) -> list[str]:
    """Return queries for a column's values in each table where the SQL gets them as text, and they may be no text."""
    queries = []
    for key in keys:
        opened, declared = tables.open(key), tables.plans[key].column(name)
        if not (found := opened.row.field(name)) or found[1].name != "string":
            continue
        texts = f"{quote(found[0])} AS dq_text FROM {opened.view}"
        kind = parse_type((declared and declared.type) or "").kind
        if declared and declared.logical and c.Kind.STRING not in converted:
            queries.append(f"SELECT * FROM (SELECT DISTINCT {texts} LIMIT {_MOST_TEXTS})")
        elif opened.text_only and kind not in (c.Kind.STRING, *converted):
            queries.append(f"SELECT {texts}")
    return queries
