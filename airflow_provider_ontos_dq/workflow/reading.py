"""Finds the tables that a check reads besides its own."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from ..model import constraints as c
from ..model.plan import Check


def tables_read(checks: Iterable[Check]) -> set[str]:
    """Return the `TablePlan.key` of every table that the checks' tests name. Their own may be among them."""
    found: set[str] = set()
    seen: set[int] = set()  # Large plans share their parts.
    waiting: list[object] = [check.test for check in checks]
    while waiting:
        part = waiting.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, c.Reference | c.Link | c.OtherKey):
            found.add(part.table)
        elif isinstance(part, c.Reconciliation):
            found.add(part.source)
        elif isinstance(part, c.Query):
            found.update(part.tables.values())
        elif isinstance(part, tuple):
            waiting.extend(part)
        elif dataclasses.is_dataclass(part):
            waiting.extend(getattr(part, field.name) for field in dataclasses.fields(part))
    return found
