"""Divides each partition by the values of some columns. The values are found while the rows are counted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...errors import BrokenCheck
from ...model.plan import TablePlan
from ...model.slicing import Slice
from ...model.spec import MAX_SEGMENTS, MAX_SLICES, Partitioning
from ..types import INTEGER_BITS, SqlType, quote
from .partitions import has_column

Items = tuple[tuple[str, str | None], ...]

_TYPES = ("string", "boolean", "date", *INTEGER_BITS)
_NULL = "-"
_NO_ROWS = "!"
"""Starts the key of a slice that has no rows. No row's key starts so."""
_MAX_VALUE_LENGTH = 200


@dataclass(frozen=True)
class Split:
    """The columns that a table is split by. A slice's key is each value behind its length, then the partition's key."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """Each column's name as the user wrote it, sorted, with its SQL."""
    expected: Mapping[str, Sequence[str | None]] = field(default_factory=dict)

    @property
    def expressions(self) -> list[str]:
        return list(self.columns.values())

    def key(self, groups: Sequence[str]) -> str:
        """Return the SQL of a slice's key, from that of the columns and then of the partition's key."""
        *values, partition = (f"CAST({group} AS STRING)" for group in groups)
        parts = [f"coalesce(concat(CAST(length({text}) AS STRING), ':', {text}), '{_NULL}')" for text in values]
        return f"concat({', '.join(parts)}, {partition})" if values else groups[0]

    def write(self, items: Items, partition: str) -> str:
        """Return the key that the rows of a segment have, in the partition with the key ``partition``."""
        return "".join(_NULL if value is None else f"{len(value)}:{value}" for _, value in items) + partition

    def read(self, key: str) -> tuple[Items, str]:
        """Return the segment and the partition's key that a row's key stands for."""
        items: list[tuple[str, str | None]] = []
        for name in self.columns:
            if key.startswith(_NULL):
                value, key = None, key[1:]
            else:
                length, _, rest = key.partition(":")
                value, key = rest[: int(length)], rest[int(length) :]
            items.append((name, value))
        return tuple(items), key

    def slices(self, partitions: Mapping[Slice, str], found: Iterable[str]) -> dict[Slice, str]:
        """Return the key of each slice: those with rows, expected ones with none, and partitions with none at all."""
        segments: dict[str, dict[Items, str]] = defaultdict(dict)
        for key in found:
            items, partition = self.read(key)
            segments[partition][items] = key
        if segments.keys() - set(partitions.values()):  # They would count toward no verdict.
            raise BrokenCheck(
                "Some rows match the partition filter and no partition. Check the partition column and zone."
            )
        if not self.columns:
            return dict(partitions)
        self._refuse_too_many(list(segments.values()))
        keys = {}
        for each, partition in partitions.items():
            own = {**segments[partition], **dict.fromkeys(self._absent(segments[partition]), _NO_ROWS + partition)}
            for items in sorted(own, key=lambda items: [(name, value is None, value) for name, value in items]) or [()]:
                keys[replace(each, segment=items)] = own.get(items, _NO_ROWS + partition)
        return keys

    def _absent(self, present: Iterable[Items]) -> Iterator[Items]:
        seen = {item for items in present for item in items}
        return (
            ((name, value),) for name, values in self.expected.items() for value in values if (name, value) not in seen
        )

    def _refuse_too_many(self, by_partition: Sequence[Mapping[Items, str]]) -> None:
        names, distinct = ", ".join(self.columns), {items for own in by_partition for items in own}
        if len(distinct) > MAX_SEGMENTS:
            raise BrokenCheck(
                f"Splitting by {names} gives more than the limit of {MAX_SEGMENTS} segments. "
                "Split by a column with fewer values, or leave some out with where or --where."
            )
        if sum(map(len, by_partition)) > MAX_SLICES:
            raise BrokenCheck(
                f"Splitting by {names} gives more than the limit of {MAX_SLICES:,} slices. Check fewer partitions."
            )
        if any(len(value or "") > _MAX_VALUE_LENGTH for items in distinct for _, value in items):
            raise BrokenCheck(
                f"A value of {names} has more than {_MAX_VALUE_LENGTH} characters. Split by a column of codes."
            )


def split_of(table: TablePlan, row: SqlType, partitioning: Partitioning) -> Split:
    """Return the split of a table, by those of the run's columns that it has."""
    expected = {name: values for name, values in partitioning.segments.items() if has_column(table, row, name)}
    columns = {}
    for name in sorted(expected):
        if not (found := row.field(name)):
            raise BrokenCheck(f"The column {name}, which the run is split by, is missing from {table.table}. Add it.")
        if found[1].name not in _TYPES:
            raise BrokenCheck(
                f"The column {name} is {found[1].ddl}. Split by a string, integer, boolean or date column."
            )
        columns[name] = quote(found[0])
    return Split(columns, expected)
