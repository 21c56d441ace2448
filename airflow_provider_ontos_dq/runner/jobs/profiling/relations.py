"""Finds orders, sums and products among a table's columns. The sample suggests them, and one scan tries them all."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame

from ...masking import names as naming
from . import texts
from .documents import Relation
from .fields import MOST_RELATED, Field, aggregate, relatable, rows_where

_FEWEST_ROWS = 20
"""That bear a relation out."""
_MOST_BROKEN = 0.005
"""The share of rows that may break a relation, as some do in real data."""
_NEIGHBOURS = 8
"""A sum of four columns is looked for among so many that follow each other."""
_MOST_ORDERS, _MOST_FORMULAS = 24, 12
_PLACES = 6
_ENDS = ({"low", "high"}, {"min", "max"}, {"start", "end"}, {"first", "last"})


class _Column:
    """A column's sample, as values that can be compared."""

    def __init__(self, field: Field) -> None:
        self.field, self.name, self.kind = field, field.name, field.profile.logical
        self.values: list[Any] = list(field.sample)
        if self.kind in texts.TEMPORAL:
            return
        self.kind, self.values = "number", [None if text is None else float(text) for text in field.sample]
        self.telling = int("".join(["0" if value in (None, 0, 1) else "1" for value in reversed(self.values)]), 2)
        """A bit for each row in which adding it, or multiplying by it, changes something."""
        fractions = [] if field.is_whole_number else [float(f"{float(text):.12g}") for text in field.distinct]
        places = next((n for n in range(_PLACES) if all(round(each, n) == each for each in fractions)), _PLACES)
        self.unit = 10.0**-places if places else 0.0
        """Its last decimal place, or 0 for whole numbers."""
        if field.stored.name == "float":
            self.unit = max(self.unit, 1e-6 * max(abs(value or 0) for value in self.values))


def find_relations(frame: DataFrame, fields: Sequence[Field]) -> tuple[Relation, ...]:
    """Return the relations that all rows, or all but a very few, keep."""
    columns = [_Column(each) for each in list(filter(_is_comparable, relatable(fields)))[:MOST_RELATED]]
    equal, distinct = _without_copies(columns)
    numbers = [each for each in distinct if each.kind == "number"]
    formulas = list(itertools.islice(_formulas(numbers), _MOST_FORMULAS))
    candidates = [*equal[:_MOST_FORMULAS], *formulas, *_orders(distinct, formulas)[:_MOST_ORDERS]]
    sql_of = {each.name: each.field.sql for each in columns} | {
        each.name: f"CAST({each.field.sql} AS DOUBLE)" for each in columns if each.kind == "number"
    }
    wanted = {}
    for each in candidates:
        holds = each.condition(sql_of.__getitem__)
        wanted[each, "rows"] = rows_where(holds)
        wanted[each, "broken"] = rows_where(f"NOT ({holds})")
    found = aggregate(frame, wanted)
    tried = (replace(each, rows=found[each, "rows"], broken=found[each, "broken"]) for each in candidates)
    return tuple(each for each in tried if each.broken <= _MOST_BROKEN * each.rows)


def _is_comparable(each: Field) -> bool:
    if each.profile.logical in texts.TEMPORAL:
        return not each.profile.sensitive
    is_measure = naming.is_measure(each.name) and not each.profile.non_finite
    return is_measure and each.profile.numbers is not None and each.profile.numbers.deviation > 0


def _is_kept(outcomes: Iterator[bool], size: int) -> bool:
    """Return True if enough of a sample's rows keep a relation, and few enough break it. It stops when too many do."""
    kept = broken = 0
    for holds in outcomes:
        kept, broken = kept + holds, broken + (not holds)
        if broken > _MOST_BROKEN * size:
            return False
    return kept >= _FEWEST_ROWS


def _pairs(first: Sequence[Any], second: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    return ((a, b) for a, b in zip(first, second, strict=True) if a is not None and b is not None)


def _without_copies(columns: Sequence[_Column]) -> tuple[list[Relation], list[_Column]]:
    """Return the equalities, and one of each set of equal columns."""
    equal, first = [], dict[tuple[Any, ...], _Column]()
    for each in columns:
        original = first.setdefault(tuple(each.values), each)
        if original is not each and len(each.field.distinct) >= _FEWEST_ROWS / 2:
            equal.append(Relation((each.name,), "=", (original.name,)))
    return equal, list(first.values())


def _orders(columns: Sequence[_Column], formulas: Sequence[Relation]) -> list[Relation]:
    """Return the orders that the columns' ranges do not explain, and that no two others imply unless names pair up."""
    found = [(low, high) for low, high in itertools.permutations(columns, 2) if _is_ordered(low, high)]
    known = set(found)
    parts = {(part, each.right[0]) for each in formulas if len(each.right) == 1 for part in each.left}
    return [
        Relation((low.name,), "<=", (high.name,))
        for low, high in sorted(found, key=lambda pair: not _are_ends(*pair))
        if _are_ends(low, high)
        or ((low.name, high.name) not in parts and not any({(low, each), (each, high)} <= known for each in columns))
    ]


def _are_ends(low: _Column, high: _Column) -> bool:
    return set(naming.words(low.name)) ^ set(naming.words(high.name)) in _ENDS


def _is_ordered(low: _Column, high: _Column) -> bool:
    size = len(low.values)
    if low.kind != high.kind or not _is_kept((a <= b for a, b in _pairs(low.values, high.values)), size):
        return False
    if _are_ends(low, high):
        return True
    # If the values of other rows keep the order too, it only says which column is the larger. Two columns that rise
    # and fall together keep it with the rows nearby, and only ties or their names show that they must.
    is_tied = sum(bool(a) and a == b for a, b in _pairs(low.values, high.values)) >= max(0.01 * size, 3)
    is_named = low.kind != "number" or not set(naming.words(low.name)).isdisjoint(naming.words(high.name))
    shifts = (size // 2,) if is_tied or is_named else (size // 2, 7)
    return all(_crosses(low.values, high.values[shift:] + high.values[:shift]) for shift in shifts)


def _crosses(low: Sequence[Any], high: Sequence[Any]) -> bool:
    crossed = [a > b for a, b in _pairs(low, high)]
    return sum(crossed) >= max(_FEWEST_ROWS, 0.1 * len(crossed))


def _formulas(columns: Sequence[_Column]) -> Iterator[Relation]:
    """Yield the sums and products of two columns, and then the sums of four neighbours that hold no shorter one."""
    found: list[set[str]] = []
    for left, sign, right in _possible_formulas(columns):
        names = {each.name for each in (*left, *right)}
        if not any(len(names & earlier) >= 3 for earlier in found) and (formula := _formula(left, sign, right)):
            found.append(names)
            yield formula


def _possible_formulas(columns: Sequence[_Column]) -> Iterator[tuple[Sequence[_Column], str, Sequence[_Column]]]:
    for pair in itertools.combinations(columns, 2):
        if (pair[0].telling & pair[1].telling).bit_count() >= _FEWEST_ROWS:
            yield from ((pair, sign, [whole]) for whole in columns if whole not in pair for sign in "+*")
    for start, first in enumerate(columns):
        for rest in itertools.combinations(columns[start + 1 : start + _NEIGHBOURS], 3):
            four = (first, *rest)
            for right in (*itertools.combinations(four, 1), *itertools.combinations(rest, 2)):
                yield [each for each in four if each not in right], "+", right


def _formula(left: Sequence[_Column], sign: str, right: Sequence[_Column]) -> Relation | None:
    """Return the relation if the sample keeps it, but for rounding. Three rows decide whether the rest are read."""
    every = (*left, *right)
    telling = functools.reduce(operator.and_, (each.telling for each in every))
    if telling.bit_count() < _FEWEST_ROWS:
        return None
    slack = float(f"{1.5 * max(each.unit for each in (every if sign == '+' else right)):.2g}")
    if sign == "*" and not slack and any(each.unit for each in left):
        slack = 1.0
    combine = sum if sign == "+" else math.prod

    def holds(row: int) -> bool:
        return bool(abs(combine(each.values[row] for each in left) - sum(each.values[row] for each in right)) <= slack)

    probes, last = [], telling
    for _ in range(3):
        probes.append(last.bit_length() - 1)
        last ^= 1 << probes[-1]
    if sum(map(holds, probes)) < 2 or any(4 * slack > _size(each) for each in every):
        return None
    size = len(right[0].values)
    rows = (row for row in range(size) if all(each.values[row] is not None for each in every))
    names = (tuple(each.name for each in side) for side in (left, right))
    return Relation(next(names), sign, next(names), slack) if _is_kept(map(holds, rows), size) else None


def _size(column: _Column) -> float:
    """Return a column's mean size. One that is lost in the rounding of the others is no part of their sum."""
    sizes = [abs(value) for value in column.values if value]
    return float(sum(sizes) / len(sizes))
