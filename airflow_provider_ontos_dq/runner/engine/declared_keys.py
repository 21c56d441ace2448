"""Keeps the optimiser from trusting a table's declared keys, which Databricks does not enforce.

Given a key that is marked RELY, it drops a DISTINCT, a grouping or a join, and so would not see the duplicates.
"""

from __future__ import annotations

from pyspark.sql import DataFrame


def opaque(column: str) -> str:
    """Return SQL with the value and type of a column, which the optimiser does not simplify back to it."""
    return f"greatest({column}, {column})"


def opaque_rows(frame: DataFrame) -> DataFrame:
    """Return the same rows, of which the optimiser knows neither keys nor statistics. Filters reach the scan."""
    return frame.selectExpr("*", "explode(array(1)) AS dq_once").drop("dq_once")
