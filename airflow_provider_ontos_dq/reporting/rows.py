"""Says which rows results are about: how many, in which slices, and what a filter or a check of changes left out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..model.report import TableResult
from ..model.slicing import Slice
from ..wording import counted


@dataclass(frozen=True)
class RowCount:
    """The rows of some results. As text, it reads like ``200 changed rows of 20,000, 12 left out``."""

    checked: int
    total: int
    """More than ``checked`` where only changed rows were read."""
    left_out: int
    only_changed: bool

    @classmethod
    def of(cls, results: Iterable[TableResult]) -> RowCount | None:
        """Return the sum over the results, or None if none could be read."""
        read = [result for result in results if result.rows is not None]
        if not read:
            return None
        return cls(
            checked=sum(result.rows or 0 for result in read),
            total=sum(size_of(result) or 0 for result in read),
            left_out=sum(result.left_out or 0 for result in read),
            only_changed=any(result.changes and not result.changes.full_check for result in read),
        )

    def __str__(self) -> str:
        text = counted(self.checked, "row")
        if self.only_changed:
            text = f"{counted(self.checked, 'changed row')} of {self.total:,}"
        return f"{text}, {self.left_out:,} left out" if self.left_out else text


def size_of(result: TableResult) -> int | None:
    """Return the rows of a result's slice, changed or not."""
    if result.changes and result.changes.total_rows is not None:
        return result.changes.total_rows
    return result.rows


def narrowing(results: Sequence[TableResult]) -> list[str]:
    """Return sentences on the filter and the changed rows of one table's results. Most tables have none."""
    sentences = []
    if where := next((result.where for result in results if result.where), None):
        counts = [result.left_out for result in results if result.left_out is not None]
        scope = " of these segments" if any(result.segment for result in results) else ""
        left_out = f" The filter left out {counted(sum(counts), 'row')}{scope}." if counts else ""
        sentences.append(f"Only rows where {where} were checked.{left_out}")
    return sentences + list(dict.fromkeys(result.changes.text for result in results if result.changes))


def slice_noun(slices: Sequence[Slice]) -> str:
    """Return what to call these slices: ``partition``, ``segment``, or ``slice`` for segments of several partitions."""
    if not any(each.segment for each in slices):
        return "partition"
    return "segment" if len({each.partition for each in slices}) == 1 else "slice"


def segment_label(each: Slice) -> str:
    """Return a slice's label without its partition, such as ``region=emea``."""
    return Slice(segment=each.segment).label
