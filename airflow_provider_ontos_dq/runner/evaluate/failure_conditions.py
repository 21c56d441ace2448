"""The condition under which a row fails a check.

It is SQL text wherever possible, because each call that builds a `Column` is several trips to the JVM.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame

from ...sql import text as sql
from ...sql.checks import SqlCheck


@dataclass(frozen=True, eq=False)
class FailureCondition:
    sql: str
    """True for a row that fails."""
    supplied: Column | None = None
    """A column from DQX, which ``sql`` names."""

    @classmethod
    def of(cls, rule: SqlCheck) -> FailureCondition:
        return cls(sql.negate(str(rule.passes)))

    @classmethod
    def where_not_null(cls, column: Column, number: int) -> FailureCondition:
        return cls(f"dq_message_{number} IS NOT NULL", column.alias(f"dq_message_{number}"))


def with_supplied(frame: DataFrame, conditions: Iterable[FailureCondition]) -> DataFrame:
    columns = [condition.supplied for condition in conditions if condition.supplied is not None]
    return frame.select("*", *columns) if columns else frame
