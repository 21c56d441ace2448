"""Reads the rows of `sql.causes.value_counts`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

from ...judging.causes import Tally
from ...sql.causes import BUCKETS, FAMILY, LONGEST_VALUE


class ValueCounts:
    """A value is counted only if it has its bucket to itself in its whole family of groups."""

    def __init__(
        self, columns: Sequence[str], rows: Sequence[Sequence[Any]], steps: Mapping[int, int], sizes: Mapping[int, int]
    ) -> None:
        """A group in ``steps`` is a sample of one row in so many. Its counts are scaled up, to its size if known."""
        self.texts: dict[int, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
        """The values that were seen, by the column's number and the group."""
        self._tallies: dict[int, dict[str, Tally]] = defaultdict(dict)
        seen: dict[tuple[int, int, int], set[str | None]] = defaultdict(set)
        for group, column, bucket, low, high, *_ in rows:
            seen[group // FAMILY, column, bucket] |= {low, high}
            self.texts[column][group].update(filter(None, (low, high)))
        for group, column, bucket, value, _, count, size, filled, buckets, mixed in sorted(rows, key=itemgetter(1, 2)):
            distinct = filled if mixed > BUCKETS / 2 else buckets + mixed  # Full buckets no longer tell how many.
            scale = sizes[group] / size if group in steps and group in sizes else steps.get(group, 1)
            tally = self._tallies[group].setdefault(columns[column], Tally(round(size * scale), filled, distinct))
            if len(seen[group // FAMILY, column, bucket]) == 1 and len(value or "") <= LONGEST_VALUE:
                tally.counts[value] = round(count * scale)

    def tallies(self, groups: Sequence[int], columns: Iterable[str]) -> list[dict[str, Tally]]:
        """Return the tallies of the first group, and of the others that have rows, without nearly unique columns."""
        found = [self._tallies[group] for group in groups if self._tallies[group]]
        if not self._tallies[groups[0]]:
            return [{}]
        kept = [
            name for name in columns if not max((each[name] for each in found), key=lambda t: t.rows).is_nearly_unique
        ]
        return [{name: each[name] for name in kept} for each in found]
