"""Binds SHACL 1.2's list constraints. They read an array as one list, where other constraints read a set of values."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import NotCheckable
from ...model import constraints as c
from ..focus import Focus
from .logic import NOTHING, TRUE, all_of, each
from .read import rules as r


def list_test(test: c.Test | None, members: c.Test | None, focus: Focus, place: Focus) -> c.Test:
    """Return the test on the focus that the array at ``place`` passes ``test``, or that its items pass ``members``."""
    path = focus.path_to(place)
    if not path or place.is_row:
        raise NotCheckable("A list constraint needs an array. Put it on the property shape of that column.")
    if place.array_depth > 1:
        raise NotCheckable(
            f"Column {place.label} is an array of arrays, which is not read as a list of lists. "
            "Write a SQL rule in the contract."
        )
    if members is NOTHING:
        return NOTHING
    # A value that is no array is no list, whatever it holds.
    stored = each(path[:-1], c.Cell(path[-1], c.Items(test or TRUE)))
    return all_of([stored, each(path, members)]) if members else stored


def beside_list_rule(rule: r.Rule | None, focus: Focus, places: Sequence[Focus]) -> c.Test:
    """Return the test for another constraint of a shape that has a list constraint. There, an array is one value."""
    if (
        isinstance(rule, r.Counted)
        and not rule.where
        and len(places) == 1
        and len(path := focus.path_to(places[0])) == 1
    ):
        if rule.op is c.Op.GE and rule.limit <= 1:
            return c.Cell(path[0], TRUE, required=rule.limit == 1)
        if rule.op is c.Op.LE and rule.limit >= 1:
            return TRUE
    raise NotCheckable(
        "Beside a list constraint, the array is one value. Put a constraint on its items in sh:memberShape."
    )
