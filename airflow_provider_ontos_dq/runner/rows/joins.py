"""Adds a lookup's columns to a table's rows. Each join is to distinct keys, so no row is repeated or lost."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ...sql.helpers import KEY, WEIGHT, Lookup
from ..engine.declared_keys import opaque
from .tables import Tables


def union(frames: Sequence[DataFrame]) -> DataFrame:
    """Return the rows of all the frames. The union is balanced, as Spark Connect limits the depth of a plan."""
    half = len(frames) // 2
    return union(frames[:half]).union(union(frames[half:])) if half else frames[0]


def array_id(array: str, partition: str = "''") -> str:
    """Return text that is equal for equal arrays in one partition."""
    texts = f"transform({array}, dq_v -> CAST(dq_v AS STRING))"
    return f"to_json(named_struct('p', CAST({partition} AS STRING), 'v', {texts}))"


def with_lookup(frame: DataFrame, rows: DataFrame, lookup: Lookup, tables: Tables) -> DataFrame:
    """Return the frame with the lookup's columns. ``rows`` is the frame without any helper column."""
    name, found = lookup.name, _found(lookup, tables)
    if not lookup.many:
        joined_rows = [lookup.rows_name] if lookup.rows else []
        found = found.selectExpr(f"{KEY} AS {name}_key", f"array({KEY}) AS {name}", *joined_rows)
        return frame.join(found, F.expr(f"{lookup.keys} = {name}_key"), "left")
    items = rows.selectExpr(f"{array_id(lookup.keys)} AS {name}_id", f"explode({lookup.keys}) AS dq_item").distinct()
    columns = [f"collect_list(dq_item) AS {name}"]
    if lookup.rows:
        columns.append(f"flatten(collect_list({lookup.rows_name})) AS {lookup.rows_name}")
    matches = items.join(found, F.expr(f"dq_item = {KEY}"), "inner" if lookup.rows else "left_semi")
    by_array = matches.groupBy(f"{name}_id").agg(*map(F.expr, columns))
    return frame.join(by_array, F.expr(f"{array_id(lookup.keys)} = {name}_id"), "left")


def _found(lookup: Lookup, tables: Tables) -> DataFrame:
    """Return each key of the targets once, with the rows that have it if the lookup asks for them."""
    if not lookup.rows:
        keys = [tables.open(target.table).frame.selectExpr(f"{target.each} AS {KEY}") for target in lookup.targets]
        return union(keys).selectExpr(f"{opaque(KEY)} AS {KEY}").distinct()
    (target,) = lookup.targets
    frame = rows = tables.open(target.table).frame
    for inner in lookup.helpers:
        frame = with_lookup(frame, rows, inner, tables)
    frame = frame.selectExpr(f"{target.each} AS {KEY}", f"1L AS {WEIGHT}", *lookup.carried).where(f"{KEY} IS NOT NULL")
    frame = frame.withColumn(KEY, F.expr(opaque(KEY)))
    if not lookup.carried:
        frame = frame.groupBy(KEY).agg(F.expr(f"count(*) AS {WEIGHT}"))
    return frame.groupBy(KEY).agg(F.expr(f"{lookup.collected} AS {lookup.rows_name}"))
