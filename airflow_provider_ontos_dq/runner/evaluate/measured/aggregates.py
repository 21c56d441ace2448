"""Numbers that are worked out for each slice, with as few queries as possible."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyspark.sql import DataFrame, Row

from ....model.errors import BrokenCheck
from ....model.spec import MAX_SEGMENTS
from ...rows.checked_rows import CheckedRows


class Aggregates:
    """The values of some aggregates of ``rows``, by their SQL and then by the slice's key.

    The pass that counts failing rows can work them out on its way. Those that it has not take one query together.
    """

    def __init__(self, rows: CheckedRows, wanted: Iterable[str] = ()) -> None:
        self.rows = rows
        self.pending = list(dict.fromkeys(wanted))
        self._values: dict[str, dict[str, float | None]] = {}

    def of(self, aggregate: str) -> dict[str, float | None]:
        """Return an aggregate's values. A slice with no rows may have no entry."""
        if aggregate not in self._values:
            together = list(dict.fromkeys([aggregate, *self.pending]))
            try:
                self._query(together)
            except Exception:
                if len(together) == 1:
                    raise
                self.pending = []  # One that throws must not break the others.
                self._query([aggregate])
        return self._values[aggregate]

    def keep(self, aggregates: Sequence[str], found: Sequence[tuple[str, Sequence[float | None]]]) -> None:
        """Record what `as_array` gave for each slice's key."""
        for index, aggregate in enumerate(aggregates):
            self._values[aggregate] = {key: values[index] for key, values in found}
        self.pending = [each for each in self.pending if each not in self._values]

    def _query(self, aggregates: Sequence[str]) -> None:
        frame = self.rows.by_slice(self.rows.rows, f"{as_array(aggregates)} AS dq_values")
        self.keep(aggregates, [(key, values) for key, values in collect_slices(self.rows, frame)])


def as_array(aggregates: Sequence[str]) -> str:
    return f"array({', '.join(f'CAST({each} AS DOUBLE)' for each in aggregates)})"


def collect_slices(rows: CheckedRows, frame: DataFrame) -> list[Row]:
    """Return a frame that has a row for each slice. Raises `BrokenCheck` if the split gives far too many."""
    if not rows.slices.split.columns:
        return frame.collect()
    most = MAX_SEGMENTS * len(rows.slices.cut.keys)
    if len(found := frame.limit(most + 1).collect()) > most:
        raise BrokenCheck(
            f"The rows that this check compares with have more than the limit of {MAX_SEGMENTS} segments. "
            "Leave some out with where or --where."
        )
    return found
