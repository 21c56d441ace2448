"""Counts the rows that a run's filter leaves out."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from ...model.errors import BrokenCheck
from ...model.slicing import Slice
from ...model.wording import counted
from ...sql import text as sql
from ...sql.slices import Slices
from ..engine.errors import describe, without_data
from .checked_rows import CheckedRows


def require_condition(rows: CheckedRows) -> None:
    """Raise `BrokenCheck` if the engine cannot read the filter, or it is no condition."""
    condition, shown = rows.slices.filter.condition, rows.slices.filter.shown
    if shown is None:
        return
    try:
        kind = rows.opened.frame.selectExpr(f"{condition} AS dq_filter").schema[0].dataType.simpleString()
    except Exception as error:
        raise BrokenCheck(f"The filter {shown} cannot be used. Correct it. {describe(error)}") from None
    if kind != "boolean":
        raise BrokenCheck(f"The filter {shown} gives a {kind}, not true or false. Compare it with something.")


def count_left_out(rows: CheckedRows) -> dict[str, tuple[int, int]]:
    """Return, by slice's key, how many rows the filter leaves out, and for how many of those it is NULL."""
    condition, shown = rows.slices.filter.condition, rows.slices.filter.shown
    if shown is None:
        return {}
    aggregates = (
        f"count_if({sql.negate(sql.otherwise(condition, False))}) AS dq_out",
        f"count_if({condition} IS NULL) AS dq_null",
    )
    try:
        found = rows.by_slice(rows.opened.frame.where(rows.slices.cut.where), *aggregates).collect()
    except Exception as error:
        raise BrokenCheck(f"The filter {shown} cannot be evaluated. {without_data(describe(error))}") from None
    return {key: (out or 0, null or 0) for key, out, null in found}


def by_slice(left_out: dict[str, tuple[int, int]], slices: Slices) -> tuple[dict[Slice, int], tuple[str, ...]]:
    """Return how many rows each slice leaves out, and notes on what those numbers do not say."""
    partitions = defaultdict(list)
    for each, key in slices.cut.keys.items():
        partitions[key].append(each)
    numbers = dict.fromkeys(slices.keys, 0) if slices.filter.shown else {}
    elsewhere, notes = 0, []
    for key, (out, _) in left_out.items():
        items, partition = slices.split.read(key)
        segments = (replace(each, segment=items) for each in partitions[partition])
        holders = [wider for each in segments for wider in (each, *each.wider()) if wider in numbers]
        for each in holders:
            numbers[each] += out
        elsewhere += 0 if holders else out
    if null := sum(null for _, null in left_out.values()):
        notes.append(f"The filter is NULL for {counted(null, 'row')} in this run. As in SQL, such rows are left out.")
    if elsewhere:
        notes.append(f"The filter also leaves out {counted(elsewhere, 'row')} of segments in which no row meets it.")
    return numbers, tuple(notes)
