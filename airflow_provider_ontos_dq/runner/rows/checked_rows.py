"""Selects the rows that a run checks in one table, and adds the helper columns that checks ask for."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ...model.errors import BrokenCheck
from ...model.plan import TablePlan
from ...model.slicing import Slice
from ...model.spec import EngineKind
from ...model.sqltypes import quote
from ...sql import text as sql
from ...sql.helpers import Duplicates, Helper, Lookup, merged
from ...sql.slices import Slices, slices
from ..engine.declared_keys import opaque, opaque_rows
from ..engine.users_sql import expression_for_run
from .joins import array_id, union, with_lookup
from .tables import OpenTable, Tables

PART = "dq_partition"


@dataclass(frozen=True)
class CheckedRows:
    tables: Tables
    opened: OpenTable
    slices: Slices
    unique_in_table: bool = True
    """A key must be unique among the rows of all partitions, and not only in its own."""

    @classmethod
    def of(cls, tables: Tables, key: str, wanted: Sequence[Slice]) -> CheckedRows:
        """Return some partitions of the table with this key in the plan, under the run's filter and split."""
        table, opened, spec = tables.plans[key], tables.open(key), tables.spec
        found = slices(table, opened.row, wanted, spec.partitioning, tables.filter_of(key))
        if found.filter.shown:
            condition = expression_for_run(found.filter.condition, opened.row, spec)
            found = replace(found, filter=replace(found.filter, condition=condition))
        return cls(tables, opened, found, found.cut.where == sql.TRUE or spec.policy.unique_in(table))

    @property
    def several(self) -> bool:
        return self.slices.several

    @property
    def part(self) -> str:
        """The expression that tells the slices apart. A constant when there is one."""
        return self.slices.key

    @functools.cached_property
    def rows(self) -> DataFrame:
        return _where(self.opened.frame, self.slices.where)

    @property
    def in_all_partitions(self) -> DataFrame:
        """The rows of the whole table that meet the run's filter."""
        return _where(self.opened.frame, self.slices.filter.condition)

    def rows_of(self, key: str) -> DataFrame:
        return self.rows.where(f"CAST({self.part} AS STRING) = {sql.string(key)}") if self.several else self.rows

    def rows_by_partition(self) -> list[DataFrame]:
        """Return the rows of each partition, with all its segments."""
        cut = self.slices.cut
        keys = dict.fromkeys(cut.keys.values())
        return [self.rows.where(f"CAST({cut.group} AS STRING) = {sql.string(key)}") for key in keys]

    def by_slice(self, frame: DataFrame, *aggregates: str) -> DataFrame:
        """Return one row for each slice that has rows in ``frame``: its key as text in `PART`, then the aggregates."""
        if not self.several:
            totals = frame.selectExpr(*aggregates)
            return totals.selectExpr(f"{self.part} AS {PART}", "*")
        groups = {f"dq_group{number}": group for number, group in enumerate(self.slices.groups)}
        grouped = frame.groupBy(*(F.expr(f"{group} AS {name}") for name, group in groups.items()))
        key = self.slices.split.key(list(groups))
        return grouped.agg(*map(F.expr, aggregates)).selectExpr(f"CAST({key} AS STRING) AS {PART}", "*").drop(*groups)

    def require_files(self) -> None:
        """Open the data files of a Delta table. Its log alone can give a row count, even when they are gone."""
        if self.opened.version is not None:
            opaque_rows(self.rows).count()

    def require_matching_format(self, table: TablePlan, keys_with_rows: Iterable[str]) -> None:
        """Refuse a date format that fits no row. With it every partition is empty, and would pass for ever."""

        @functools.cache
        def some_row(condition: str) -> bool:
            return bool(self.opened.frame.where(condition).selectExpr("1").take(1))

        with_rows = {self.slices.split.read(key)[1] for key in keys_with_rows}
        for spelling, keys in self.slices.cut.spellings.items():
            if with_rows.isdisjoint(keys) and not some_row(spelling.alike) and some_row(spelling.expected):
                raise BrokenCheck(
                    f"No partition of {table.table} is written like {spelling.example or keys[0]}. Give the day as "
                    "YYYY-MM-DD, and the column's spelling as the partition format, in strftime codes such as %Y%m%d."
                )

    def with_helpers(self, helpers: Iterable[Helper]) -> DataFrame:
        """Return the rows with the helpers' columns. Each join is to distinct keys, so no row is repeated or lost."""
        frame = self.rows
        for helper in merged(helpers):
            if isinstance(helper, Lookup):
                frame = with_lookup(frame, self.rows, helper, self.tables)
            else:
                frame = self._with_shared(frame, helper)
        return frame

    def shared_keys(self, helper: Duplicates) -> DataFrame:
        """Return the keys that recur: the slice, ``dq_key0`` and so on, and ``dq_rows`` of it that hold the key.

        ``dq_across`` is true for a key that another partition holds too.
        """
        names = [f"dq_key{index}" for index in range(len(helper.key))]
        parts = [f"explode({helper.key[0]})"] if helper.many else helper.key
        columns = [f"{part} AS {name}" for part, name in zip(parts, names, strict=True)]
        if self.slices.split.columns:  # A key that two segments of a partition share recurs too.
            keys = self.rows.selectExpr(f"{self.part} AS {PART}", f"{self.slices.cut.group} AS dq_scope", *columns)
            counted = _rows_by_key(keys, names, PART, "dq_scope")
            in_partition = f"sum(dq_rows) OVER (PARTITION BY dq_scope, {', '.join(names)})"
        else:
            counted = _rows_by_key(self.rows.selectExpr(f"{self.part} AS {PART}", *columns), names, PART)
            in_partition = "dq_rows"
        counted = counted.selectExpr(PART, *names, "dq_rows", f"{in_partition} AS dq_in_partition")
        recurs, across = ["dq_in_partition > 1"], sql.FALSE
        if self._may_span_partitions(helper):
            everywhere = self._rows_by_key_in_table(columns, names).where("dq_rows > 1")
            counted = _beside(counted, everywhere, names, "dq_in_table")
            across = sql.otherwise("dq_in_table > dq_in_partition", False)
        if helper.elsewhere:
            taken = [
                self.tables.open(key[0].table).frame.selectExpr(*(part.each for part in key)).toDF(*names)
                for key in helper.elsewhere
            ]
            counted = _beside(counted, _rows_by_key(union(taken), names), names, "dq_elsewhere")
            recurs.append("dq_elsewhere IS NOT NULL")
        return counted.where(sql.any_of([*recurs, across])).selectExpr(
            PART, *names, "dq_rows", f"{across} AS dq_across"
        )

    def _rows_by_key_in_table(self, columns: Sequence[str], names: Sequence[str]) -> DataFrame:
        keys = self.in_all_partitions.selectExpr(*columns)
        if self.tables.spec.route is EngineKind.LOCAL:  # Sail skips files by a plain key, and knows no declared ones.
            return keys.groupBy(*names).agg(F.expr("count(*) AS dq_rows"))
        return _rows_by_key(keys, names)

    def _may_span_partitions(self, helper: Duplicates) -> bool:
        """Return True if a key must be sought in other partitions. One that holds the partition columns is in none."""
        return self.unique_in_table and not set(map(quote, self.slices.cut.used)) <= set(helper.key)

    def _with_shared(self, frame: DataFrame, helper: Duplicates) -> DataFrame:
        name, shared = helper.name, self.shared_keys(helper)
        if helper.many:
            array = array_id(helper.key[0], self.part)
            items = self.rows.selectExpr(
                f"{array} AS {name}_id", f"{self.part} AS dq_of", f"explode({helper.key[0]}) AS dq_item"
            )
            found = items.join(shared, F.expr(f"dq_item = dq_key0 AND dq_of = {PART}"), "left_semi")
            arrays = found.selectExpr(f"{name}_id").distinct().selectExpr(f"{name}_id", f"true AS {name}")
            return frame.join(arrays, F.expr(f"{array} = {name}_id"), "left")
        own = [self.part, *helper.key]
        theirs = [PART, *(f"dq_key{index}" for index in range(len(helper.key)))]
        shared = shared.selectExpr(*(f"{column} AS {name}_{column}" for column in theirs), f"true AS {name}")
        same = " AND ".join(f"{a} = {name}_{b}" for a, b in zip(own, theirs, strict=True))
        return frame.join(shared, F.expr(same), "left")


def _rows_by_key(keys: DataFrame, names: Sequence[str], *within: str) -> DataFrame:
    """Return each key that has no NULL part, for each value of ``within``, with its count in ``dq_rows``.

    The CASE hides that a column is constant, as one day's partition is. Sail's grouping would take quadratic time.
    """
    whole = " AND ".join(f"{name} IS NOT NULL" for name in names)
    values = {name: name for name in within} | {name: opaque(name) for name in names}
    hidden = keys.selectExpr(*(f"CASE WHEN {whole} THEN {value} END AS {name}" for name, value in values.items()))
    return hidden.where(f"{names[0]} IS NOT NULL").groupBy(*values).agg(F.expr("count(*) AS dq_rows"))


def _beside(keys: DataFrame, others: DataFrame, names: Sequence[str], count: str) -> DataFrame:
    """Return the keys with a column ``count``: their ``dq_rows`` among the others, or NULL."""
    renamed = others.toDF(*(f"{count}_{name}" for name in names), count)
    return keys.join(renamed, F.expr(" AND ".join(f"{name} = {count}_{name}" for name in names)), "left")


def _where(frame: DataFrame, condition: str) -> DataFrame:
    return frame if condition == sql.TRUE else frame.where(condition)
