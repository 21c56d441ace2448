"""Chooses the sample rows that a page has room for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..judging.rollup import CheckInSlice
from ..model.spec import MAX_SAMPLES

_MOST_ROWS_OF_A_BACKFILL = 10


@dataclass(frozen=True)
class SampleTable:
    columns: list[str]
    keys: set[str]
    rows: list[tuple[str, Mapping[str, Any]]]
    """Each with the label of its slice."""
    more: int


def sample_table(outcomes: Sequence[CheckInSlice], allowance: int, at_least: int = 1) -> SampleTable:
    """Return the rows that fit in ``allowance`` characters. Each slice's first row comes before any slice's second."""
    sampled = [each for each in outcomes if each.result.samples]
    turns = range(max((len(each.result.samples) for each in sampled), default=0))
    drawn = ((at, turn) for turn in turns for at, each in enumerate(sampled) if turn < len(each.result.samples))
    rows: dict[tuple[int, int], tuple[str, Mapping[str, Any]]] = {}
    keys: set[str] = set()
    for at, turn in islice(drawn, _MOST_ROWS_OF_A_BACKFILL if len(outcomes) > 1 else MAX_SAMPLES):
        sample = sampled[at].result.samples[turn]
        cells = {**sample["key"], **sample["values"]}
        allowance -= sum(len(str(value)) + 30 for value in cells.values())
        if len(rows) >= at_least and allowance < 0:
            break
        rows[at, turn] = sampled[at].slice.label, cells
        keys |= sample["key"].keys() - sample["values"].keys()
    columns = list(dict.fromkeys(name for _, cells in rows.values() for name in cells))
    more = sum(len(each.result.samples) for each in sampled) - len(rows)
    return SampleTable(columns, keys, [rows[place] for place in sorted(rows)], more)
