"""Writes a measure so that its floating-point sums hardly depend on the order of the rows, and bounds their error."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .users_text import blanked

EPSILON = 2.0**-52
"""The distance between neighbouring doubles is at most this share of their size."""

_SUM = re.compile(r"(?<![\w.])(?:try_)?(sum|avg|mean)\s*\((\s*distinct\b)?", re.IGNORECASE)
_FILTER = re.compile(r"\s*filter\s*\(", re.IGNORECASE)
_STATISTIC = re.compile(r"\b(std\w*|var\w*|co(rr|var\w+)|regr_\w+|skewness|kurtosis)\s*\(", re.IGNORECASE)
_ON_INTEGERS = re.compile(r"\bdiv\b|[&|^~]", re.IGNORECASE)


@dataclass(frozen=True)
class _Sum:
    """One call of ``sum`` or ``avg``, with its place in the measure."""

    start: int
    end: int
    value: str
    error: str


def with_rounding_error(measure: str) -> tuple[str, str]:
    """Return two aggregates: a measure with accurate sums, and how far rounding may have moved it.

    The error of each sum is carried through the arithmetic around it by working the measure out at both its ends.
    """
    code = blanked(measure)
    sums = [] if _ON_INTEGERS.search(code) else list(_sums(measure, code))

    def written(moved: _Sum | None = None, sign: str = "") -> str:
        text = measure
        for each in reversed(sums):
            value = f"{each.value} {sign} {each.error}" if each is moved else each.value
            text = f"{text[: each.start]}({value}){text[each.end :]}"
        return f"CAST(({text}) AS DOUBLE)"

    value = written()
    steps = "4 * count(*)" if _STATISTIC.search(code) else "2"  # A variance is updated, and rounded, row by row.
    errors = (f"greatest({', '.join(f'abs({written(each, sign)} - {value})' for sign in '+-')})" for each in sums)
    return value, " + ".join([f"abs({value}) * {steps} * {EPSILON}", *(f"coalesce({each}, 0)" for each in errors)])


def _sums(measure: str, code: str) -> Iterator[_Sum]:
    """Yield the sums. Each adds its values' whole parts, which is exact below 2^53, apart from their fractions."""
    for call in _SUM.finditer(code):
        if measure[call.end(1)] == "`":  # The measure keeps such a call as it is.
            continue
        close = end = _closing(code, code.index("(", call.start()))
        if clause := _FILTER.match(code, close):
            end = _closing(code, clause.end() - 1)
        each, only = f"try_cast(({measure[call.end() : close - 1]}) AS DOUBLE)", measure[close:end]
        count, size = f"count({each}){only}", f"sum(abs({each})){only}"
        if call[2]:  # Parts of distinct values need not be distinct.
            value, inexact = measure[call.start() : end], size
        else:
            value = f"sum(rint({each})){only} + sum({each} - rint({each})){only}"
            inexact = f"CASE WHEN {size} < {2**52} THEN sum(abs({each} - rint({each}))){only} ELSE {size} END"
        error = f"({size} + {inexact} * {count} / 2) * {EPSILON}"
        if call[1].lower() != "sum":
            error = f"{error} / nullif(count({call[2] or ''} {each}){only}, 0)"
            value = value if call[2] else f"({value}) / nullif({count}, 0)"
        yield _Sum(call.start(), end, value, error)


def _closing(code: str, opening: int) -> int:
    """Return the position after the parenthesis that closes the one at ``opening``."""
    depth = 0
    for position in range(opening, len(code)):
        depth += {"(": 1, ")": -1}.get(code[position], 0)
        if not depth:
            return position + 1
    return len(code)
