"""Opens each table of a plan once, and finds what a run asks for that its tables cannot give."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import BrokenCheck
from ...model.constraints import Expression
from ...model.plan import Plan, setting_for
from ...model.spec import RunSpec
from ...sql.slices import has_column, partition_columns
from ...sql.slices.filters import unqualified
from ...sql.types import quote_table
from ...state.marks import Marks
from ..engine.opened import OpenTable
from ..masking.columns import Sensitivity

if TYPE_CHECKING:
    from pyspark.sql import Column

    from ..engine.base import Engine

Found = dict[Hashable, Any]


class Tables:
    """The tables of one run, opened once, by whichever thread first asks for them."""

    def __init__(
        self, engine: Engine, plan: Plan, spec: RunSpec, marks: Marks | None = None, trial: Found | None = None
    ) -> None:
        self.engine, self.spec, self.marks = engine, spec, marks
        self.trial = trial
        """What the runs of a trial have found so far. None outside a trial, which compares only verdicts and counts."""
        self.plans = {table.key: table for table in (*plan.references, *plan.tables)}
        self.names = {key: table.table for key, table in self.plans.items()}
        self.dqx_messages: dict[str, Column] = {}
        """By DQX call. Tables of one class share their calls, and building one takes dozens of trips to the JVM."""
        self.sensitivity = Sensitivity(self)
        self._opened: dict[str, OpenTable] = {}
        self.mended: dict[str, OpenTable] = {}
        """Tables with rows from quarantine in them, which the run reads in place of the stored ones."""
        self._locks = {key: threading.Lock() for key in self.plans}

    def open(self, key: str) -> OpenTable:
        """Return the table with this key in the plan. Raises `BrokenCheck` if it cannot be read."""
        with self._locks[key]:
            if key not in self._opened:
                table = self.plans[key]
                path, version = setting_for(table, self.spec.tables), setting_for(table, self.spec.versions)
                self._opened[key] = self.engine.open(table, path, version)
        return self.mended.get(key) or self._opened[key]

    @property
    def versions(self) -> dict[str, int]:
        """The pinned version of each table that has been opened and has one."""
        return {key: table.version for key, table in sorted(self._opened.items()) if table.version is not None}

    def filter_of(self, key: str) -> Expression | None:
        """Return the run's filter on a table, which names its columns without the table's own name."""
        where = setting_for(self.plans[key], self.spec.where or {})
        return where and unqualified(where, self.plans[key], self.open(key).row)

    def is_shared(self, target: str) -> bool:
        """Return True if a table to write is, holds or lies inside another table that the run reads or writes."""
        spec = self.spec
        read = {_place(setting_for(table, spec.tables) or table.table) for table in self.plans.values()}
        halves = (name for each in spec.quarantine.values() for name in (each.failing, each.passing))
        written = map(_place, filter(None, (spec.results_table, *halves)))
        return sum(_overlap(_place(target), other) for other in (*read, *written)) > 1  # It meets itself.


def _place(name: str) -> str:
    """Return a table name or path in one spelling, so that two can be compared."""
    if "/" not in name:
        return quote_table(name).lower()
    return name.rstrip("/") if ":" in name else str(Path(name).resolve())


def _overlap(one: str, other: str) -> bool:
    """Return True if two places are the same, or one lies inside the other."""
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")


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
