"""Turns the slices of a run into a SQL filter that reaches the scan, and a key that tells the slices apart."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...model.constraints import Expression
from ...model.plan import TablePlan
from ...model.slicing import Slice
from ...model.spec import Partitioning
from .. import text as sql
from ..types import SqlType
from .cut import WHOLE, Cut
from .filters import RowFilter, row_filter
from .partitions import cut_of, has_column, partition_columns
from .segments import Split, split_of

__all__ = ["Slices", "has_column", "partition_columns", "slices", "whole_table"]


@dataclass(frozen=True)
class Slices:
    """The SQL that selects the checked rows of one table, and groups them by slice."""

    cut: Cut
    split: Split = field(default_factory=Split)
    filter: RowFilter = field(default_factory=RowFilter)
    keys: Mapping[Slice, str] = field(default_factory=dict)
    """Each slice's value of ``key``, cast to a string. Segments are known only once `with_found` has been told them."""

    @property
    def where(self) -> str:
        """True for a row that is checked."""
        return sql.all_of([self.cut.where, self.filter.condition])

    @property
    def key(self) -> str:
        """An expression with one value in each slice."""
        return self.split.key(self.groups)

    @property
    def groups(self) -> list[str]:
        """The expressions from which ``key`` is made. It is cheaper to group by these."""
        return [*self.split.expressions, self.cut.group]

    @property
    def several(self) -> bool:
        return bool(self.split.columns) or self.cut.several

    @property
    def columns(self) -> tuple[str, ...]:
        """All the columns that ``where`` reads, as the table spells them."""
        return (*self.cut.columns, *self.filter.columns)

    def with_found(self, keys: Iterable[str]) -> Slices:
        """Return these slices with the segments that have rows. Raises `BrokenCheck` for a key of no slice."""
        return replace(self, keys=self.split.slices(self.cut.keys, keys))


def whole_table() -> Slices:
    """Return the one slice that holds every row."""
    return Slices(WHOLE).with_found(())


def slices(
    table: TablePlan, row: SqlType, wanted: Sequence[Slice], partitioning: Partitioning, where: Expression | None = None
) -> Slices:
    """Return the SQL for the ``wanted`` partitions of a table whose columns are ``row``. Raises `BrokenCheck`."""
    cut = cut_of(table, row, wanted, partitioning)
    return Slices(cut, split_of(table, row, partitioning), row_filter(table, row, where)).with_found(())
