"""A value that goes with a check's failure, and the words for it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..wording import counted, printable

FILE = "_metadata.file_path"
COMMIT = "_metadata.row_commit_version"
"""Spark's names for where a row came from. A cause has them in place of a column."""


@dataclass(frozen=True)
class Cause:
    """A value that the failing rows share far more than the others, or whose share of the rows moved."""

    column: str
    value: str | None
    """None if it is not shown, or `is_null`."""
    failing: int
    """The failing rows with this value. Where its share moved, the rows that are missing or too many."""
    rows: int
    """The checked rows with this value."""
    expected: int | None = None
    """Where its share moved, the rows that it would have if it had kept pace with the other values."""
    is_null: bool = False

    def without_value(self) -> Cause:
        return replace(self, value=None, is_null=False)

    def sentence(self, violations: int | None, rows: int | None) -> str:
        """Return it in plain words, for a check that ``violations`` of ``rows`` rows failed. They hold the value."""
        if self.is_null:
            value = f"no {self.column}"
        elif self.value is None:
            value = f"one value of {self.column}"
        else:
            value = f"{self.column} = {printable(self.value) if self.value.strip() else repr(self.value)}"
        if self.expected is not None:
            have = "has" if self.rows == 1 else "have"
            return f"{counted(self.rows, 'row')} {have} {value}, where about {self.expected:,} would be expected."
        failing = "All" if self.failing == violations else f"{self.failing:,} of the"
        holds = f", which holds {_percent(self.rows / rows)} of the rows" if rows else ""
        return f"{failing} {counted(violations or self.failing, 'failing row')} have {value}{holds}."


def columns_sentence(causes: Iterable[Cause]) -> str:
    """Return what a log, an alert or a catalog may say of some causes: their columns. It is empty if there are none."""
    columns = dict.fromkeys(printable(cause.column) for cause in causes)
    return f"Likely cause: see {', '.join(columns)}." if columns else ""


def _percent(share: float) -> str:
    return "under 1%" if share < 0.01 else f"{min(round(100 * share), 99)}%"
