"""Chooses the slices in which failed checks are sampled, so that sampling reads only their partitions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ...model.periods import Grain
from ...model.plan import TablePlan
from ...sql import text as sql
from ...sql.checks import SqlCheck
from ...sql.slices.partitions import cut_of
from ..rows.checked_rows import CheckedRows

MANY_SLICES = 1000
NEWEST_PARTITIONS = 30
NOT_SAMPLED = (
    f"A run of this size has samples only in the newest {NEWEST_PARTITIONS} partitions in which a check fails. "
    "Check this partition alone to see its failing rows."
)
_MOST_RANGES = 30
"""Each partition in a filter costs two comparisons for each row. Past this many, one range around them is quicker."""


class SampleScope:
    """Every failed slice is sampled, except in a run of many hours or segments. There it would double the time."""

    def __init__(
        self, checked: CheckedRows, table: TablePlan, violations: Mapping[SqlCheck, Mapping[str, int]]
    ) -> None:
        self._checked, self._table = checked, table
        slices, partitioning = checked.slices, checked.tables.spec.partitioning
        self._partitions = sorted(slices.cut.keys, key=lambda each: each.order)
        places = {slices.cut.keys[each]: place for place, each in enumerate(self._partitions)}
        keys = {key for own in violations.values() for key in own}
        self._place = {key: places[slices.split.read(key)[1]] for key in keys}
        is_fine = bool(slices.split.columns) or partitioning.size is Grain.HOUR
        is_large = is_fine and len(slices.keys) > MANY_SLICES
        self.wanted = {rule: self._newest(own) if is_large else own for rule, own in violations.items()}
        """The number of failing rows in each slice that is sampled."""
        self.left_out = {key for rule, own in violations.items() for key in own.keys() - self.wanted[rule].keys()}
        """The keys of the slices in which some failed check is not sampled."""

    def _newest(self, counts: Mapping[str, int]) -> Mapping[str, int]:
        oldest = sorted({self._place[key] for key in counts})[-NEWEST_PARTITIONS:][0]
        return {key: count for key, count in counts.items() if self._place[key] >= oldest}

    def where(self, rules: Iterable[SqlCheck]) -> str:
        """Return a filter that keeps at least the rows of the slices in which these checks are sampled."""
        places = sorted({self._place[key] for rule in rules for key in self.wanted[rule]})
        if len(places) > _MOST_RANGES:
            places = list(range(places[0], places[-1] + 1))
        if len(places) == len(self._partitions) or not self._checked.slices.cut.several:
            return sql.TRUE
        wanted = [self._partitions[place] for place in places]
        return cut_of(self._table, self._checked.opened.row, wanted, self._checked.tables.spec.partitioning).where
