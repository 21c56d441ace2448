"""Draws random rows in which to look for causes: from a table's first rows if those are typical, or else from all."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...sql import text as sql
from ...sql.causes import drawn
from ..rows.checked_rows import CheckedRows

_LARGEST_HEAD = 0.25
"""The share of the rows past which it is better to read them all at once."""
_MORE_FAILING, _MORE_CHECKED = 1.7, 4
"""The first rows give this many times the wanted rows, as their numbers must also show that they are typical."""
_SIGMAS = 4
"""With some tens of pools, chance then seldom makes all rows be read."""
_MOSTLY = 0.9


class Pool(NamedTuple):
    """The rows of one slice that meet a condition."""

    condition: str
    key: str


Drawn = dict[Pool, list[Sequence[Any]]]
"""The texts of each row."""


def draw(
    rows: CheckedRows,
    relation: str,
    texts: Sequence[str],
    wanted: Mapping[Pool, tuple[int, int]],
    *,
    may_stop_early: bool,
) -> Drawn:
    """Return about so many rows of each pool. ``wanted`` has that number, and how many the pool has.

    Failing rows that gather in some files make the first rows fail more or less often than the table does. Where
    they do not, the first rows hold whatever the failing ones share, and the others need not be read.
    """
    more = {
        pool: number * (_MORE_CHECKED if pool.condition == sql.TRUE else _MORE_FAILING)
        for pool, (number, _) in wanted.items()
    }
    head = max(more[pool] / size for pool, (_, size) in wanted.items())
    if may_stop_early and head <= _LARGEST_HEAD:
        shares, limit = (
            {pool: more[pool] / size / head for pool, (_, size) in wanted.items()},
            round(sum(more.values())),
        )
        found, number = _fetch(rows, relation, texts, shares, limit)
        if number < limit or _is_typical(found, more):
            return _without_repeats(found)
    shares = {pool: number / size for pool, (number, size) in wanted.items()}
    return _without_repeats(_fetch(rows, relation, texts, shares)[0])


def _without_repeats(found: Drawn) -> Drawn:
    """Return each failing row once, if the table's rows mostly differ. A row sent twice is no more evidence."""
    distinct: Drawn = {pool: list(dict.fromkeys(map(tuple, rows))) for pool, rows in found.items()}
    plain = [pool for pool in found if pool.condition == sql.TRUE]
    if any(len(distinct[pool]) < _MOSTLY * len(found[pool]) for pool in plain):
        return found
    return distinct | {pool: found[pool] for pool in plain}


def _fetch(
    rows: CheckedRows, relation: str, texts: Sequence[str], shares: Mapping[Pool, float], limit: int | None = None
) -> tuple[Drawn, int]:
    """Return a share of each pool's rows, and the number of rows that the query gave."""
    by_condition: dict[str, dict[str, float]] = defaultdict(dict)
    for pool, share in shares.items():
        by_condition[pool.condition][pool.key] = share
    is_compiled = rows.tables.engine.compiles_queries
    fetched = rows.fetch(drawn(relation, rows.slice_key, by_condition, texts, limit=limit, is_compiled=is_compiled))
    found: Drawn = {pool: [] for pool in shares}
    for key, *values in fetched:
        for condition, is_drawn in zip(by_condition, values, strict=False):
            if is_drawn:
                found[Pool(condition, key)].append(values[len(by_condition) :])
    return found, len(fetched)


def _is_typical(found: Drawn, expected: Mapping[Pool, float]) -> bool:
    """Return True if, but for chance, each pool gave its part beside the rows that were drawn under no condition."""
    plain = [pool for pool in expected if pool.condition == sql.TRUE]
    read, usual = sum(len(found[pool]) for pool in plain), sum(expected[pool] for pool in plain)
    return all(
        abs(len(found[pool]) * usual - read * own) <= _SIGMAS * math.sqrt((len(found[pool]) + read) * own * usual)
        for pool, own in expected.items()
    )
