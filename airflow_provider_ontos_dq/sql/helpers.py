"""Describes the columns that a check needs beside the table's own. The runner adds each with one join."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from ..model.codec import digest
from .types import quote

KEY, WEIGHT = "dq_key", "dq_rows"
"""Two fields of each joined row: the key by which it was found, and the number of rows that it stands for."""


@dataclass(frozen=True)
class Keys:
    """An expression on the rows of another table."""

    table: str
    """`TablePlan.key`."""
    sql: str
    many: bool = False
    """It is an array of distinct values."""

    @property
    def each(self) -> str:
        """The expression that gives one row for each value."""
        return f"explode({self.sql})" if self.many else self.sql


@dataclass(frozen=True)
class Lookup:
    """A helper column: an array of those of the row's ``keys`` that occur among the ``targets``.

    With ``rows``, there is one target, and a second column holds an array of the target's rows that have these keys.
    """

    keys: str
    many: bool
    targets: tuple[Keys, ...]
    rows: bool = False
    columns: tuple[str, ...] = ()
    """The columns that each of those rows carries."""
    helpers: tuple[Lookup, ...] = ()
    """Lookups from the target's table, whose columns each row carries too."""

    @cached_property
    def name(self) -> str:
        return f"dq_found_{digest([self.keys, *([target.table, target.sql] for target in self.targets)])[:12]}"

    @property
    def rows_name(self) -> str:
        return f"{self.name}_rows"

    @property
    def carried(self) -> list[str]:
        """The quoted names of all that each joined row carries. With none, the rows are only counted."""
        inner = [helper.name for helper in self.helpers] + [helper.rows_name for helper in self.helpers if helper.rows]
        return [*map(quote, self.columns), *inner]

    @property
    def collected(self) -> str:
        """The aggregate that gathers the joined rows."""
        return f"collect_list(struct({', '.join((KEY, WEIGHT, *self.carried))}))"


@dataclass(frozen=True)
class Duplicates:
    """A helper column: true when another row has the same key."""

    key: tuple[str, ...]
    many: bool = False
    """The key's one part is an array of distinct values, none of which may be shared."""
    elsewhere: tuple[tuple[Keys, ...], ...] = ()
    """The same key in other tables, whose rows count too."""

    @cached_property
    def name(self) -> str:
        others = ([part.table, part.sql] for key in self.elsewhere for part in key)
        return f"dq_shared_{digest([*self.key, *others])[:12]}"


Helper = Lookup | Duplicates


def merged(helpers: Iterable[Helper]) -> tuple[Helper, ...]:
    """Return one helper for each name. A lookup then carries all that any of that name asked for."""
    helpers = list(helpers)
    duplicates = dict.fromkeys(helper for helper in helpers if isinstance(helper, Duplicates))
    return (*duplicates, *_merged_lookups(helper for helper in helpers if isinstance(helper, Lookup)))


def _merged_lookups(lookups: Iterable[Lookup]) -> tuple[Lookup, ...]:
    by_name: dict[str, Lookup] = {}
    for lookup in lookups:
        first = by_name.setdefault(lookup.name, lookup)
        if first is not lookup:
            by_name[lookup.name] = replace(
                first,
                rows=first.rows or lookup.rows,
                columns=tuple(sorted({*first.columns, *lookup.columns})),
                helpers=_merged_lookups((*first.helpers, *lookup.helpers)),
            )
    return tuple(by_name[name] for name in sorted(by_name))
