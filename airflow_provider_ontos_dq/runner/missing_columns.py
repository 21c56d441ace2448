"""Refuses a run that is cut or split by a column that none of its tables has."""

from __future__ import annotations

from ..model.errors import BrokenCheck
from ..model.plan import Plan
from ..model.spec import RunSpec
from ..sql.slices import has_column, partition_columns
from .rows.tables import Tables


def find_missing_column(plan: Plan, spec: RunSpec, tables: Tables) -> str:
    """Return an error message if no table has the partition column or a column to split by, or an empty string."""
    try:
        return _partition_column(plan, spec, tables) or _split_column(plan, spec, tables)
    except BrokenCheck:
        return ""  # The table's own result says why.


def _partition_column(plan: Plan, spec: RunSpec, tables: Tables) -> str:
    if not spec.partitions:
        return ""
    named = tuple(spec.partitioning.columns)
    for table in plan.tables:
        columns = partition_columns(table, tables.open(table.key).row, spec.partitioning)
        if columns and named in ((), tuple(columns)):
            return ""
    if named:
        return f"No table has the partition column {', '.join(named)}. Check its name."
    return (
        "A partition was asked for, but no table has a partition column. "
        "Mark one as 'partitioned: true' in the contract, name it with Partitioning(columns=...) or "
        "--partition-column, or check whole tables."
    )


def _split_column(plan: Plan, spec: RunSpec, tables: Tables) -> str:
    for name in spec.partitioning.segments:
        if not any(has_column(table, tables.open(table.key).row, name) for table in plan.tables):
            return f"No table has the column {name}, which the run is to be split by. Check its name."
    return ""
