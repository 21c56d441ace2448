"""Divides a table's rules by column, so that the engine runs several small loops and still reads a column once."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from ...model.spec import EngineKind
from ...sql.checks import SqlCheck
from ..rows.checked_rows import CheckedRows

_NARROW = 16
"""The JVM optimises a short generated method best, and never compiles one of more than 8,000 bytes."""
_WIDE = 96
"""Past 100 aggregates, Spark stops fusing the scan and the counting into one generated loop."""


def batches(data: CheckedRows, rules: Iterable[SqlCheck]) -> list[list[SqlCheck]]:
    """Return the rules in one or more batches.

    The batches are wide where each would compute a view or a join again, and on Sail, which gains nothing from them.
    """
    ordered = sorted(rules, key=_columns)
    cheap_to_split = data.opened.columnar and not any(rule.helpers for rule in ordered)
    width = _NARROW if cheap_to_split and data.tables.spec.route is EngineKind.DATABRICKS else _WIDE
    found: list[list[SqlCheck]] = [[]]
    for _, group in itertools.groupby(ordered, _columns):
        alike = list(group)
        for start in range(0, len(alike), width):
            piece = alike[start : start + width]
            if len(found[-1]) + len(piece) > width:
                found.append([])
            found[-1] += piece
    return found


def _columns(rule: SqlCheck) -> list[str]:
    return sorted({path[0] for path in rule.reads})
