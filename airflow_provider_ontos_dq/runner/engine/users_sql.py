"""Prepares users' SQL for a run: it reads the run's clock, and gives Spark's answer on the local engine too."""

from __future__ import annotations

from collections.abc import Mapping

from ...model.spec import EngineKind, RunSpec
from ...model.sqltypes import SqlType
from ...sql.run_clock import at_clock


def query_for_run(text: str, tables: Mapping[str, SqlType], spec: RunSpec) -> str:
    """Return a query as the engine must get it. ``tables`` has the row types. Raises `BrokenCheck`."""
    text = at_clock(text, spec.clock, (name for row in tables.values() for name, _ in row.fields))
    if spec.route is not EngineKind.LOCAL:
        return text
    from .sail.spark_semantics import query_as_on_spark

    return query_as_on_spark(text, tables)


def expression_for_run(text: str, row: SqlType, spec: RunSpec) -> str:
    """Return the same as `query_for_run`, for a condition on one row or an aggregate of a table's rows."""
    start, end = "SELECT (", ") FROM dq_row"
    return query_for_run(start + text + end, {"dq_row": row}, spec).removeprefix(start).removesuffix(end)
