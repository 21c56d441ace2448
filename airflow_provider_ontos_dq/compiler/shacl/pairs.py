"""Binds the constraints that need to know when two values are the same: comparisons of two paths, and counts."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import NotCheckable
from ...model import constraints as c
from ..focus import Focus
from ..references import References
from .read.rules import Counted, Relation


def compare(
    relation: Relation, focus: Focus, places: Sequence[Focus], others: Sequence[Focus], references: References
) -> c.Test:
    """Return the test on the focus that the values at ``places`` stand in a relation to those at ``others``."""
    if relation is Relation.BOTH_OR_NEITHER:
        has, other_has = (c.Count(tuple(map(focus.path_to, side)), c.Op.GE, 1) for side in (places, others))
        return c.ExactlyOne((has, c.Not(other_has)))
    is_order = relation in (Relation.LESS, Relation.LESS_OR_EQUAL)
    if is_order and any(place.is_row for place in (*places, *others)):
        raise NotCheckable("Rows have no order. Compare one of their properties.")
    columns = with_rows_as_keys([*places, *others], references)
    places, others = columns[: len(places)], columns[len(places) :]
    paths, other_paths = (tuple(map(focus.path_to, side)) for side in (places, others))
    text_as = next((kind for place in (*places, *others) if (kind := place.kind)), None)
    if is_order:
        return c.LessThan(paths, other_paths, text_as, or_equal=relation is Relation.LESS_OR_EQUAL)
    test = {Relation.EQUAL: c.Equals, Relation.DISJOINT: c.Disjoint, Relation.SUBSET: c.Subset}[relation]
    return test(paths, other_paths, text_as)


def countable(rule: Counted, focus: Focus, places: list[Focus], references: References) -> list[Focus]:
    """Return the places whose values are to be counted. Raises `NotCheckable` if one thing could count twice."""
    only_asks_for_any = rule.limit <= (1 if rule.op is c.Op.GE else 0)
    nodes = [place for place in places if place.is_row or (place.is_node and place.is_joined)]
    if only_asks_for_any or not nodes:
        return places
    tables = {node.table for node in nodes}
    if len(nodes) == len(places) == len(tables) and all(_is_reached_once(node, focus) for node in nodes):
        return places
    if rule.where or len(tables) > 1:
        raise NotCheckable(
            "The path can reach the same row or struct in several ways, so they cannot be counted. "
            "Count the values of their key."
        )
    return with_rows_as_keys(places, references)


def _is_reached_once(node: Focus, focus: Focus) -> bool:
    """Return True for a row that is the focus, or that is joined to a single value of the focus."""
    if not node.is_row:
        return False
    step = node.parent if len(node.path) > len(focus.path) else None
    while step and len(step.path) > len(focus.path):
        if step.array_depth or step.is_row:
            return False
        step = step.parent
    return True


def with_rows_as_keys(places: Sequence[Focus], references: References) -> list[Focus]:
    """Return the places with each row's key column in place of the row. They must all mean rows of one table."""
    if struct := next((place for place in places if place.is_node and place.is_joined and not place.is_row), None):
        raise NotCheckable(
            f"The struct {struct.label} is in another table, and cannot be told from an equal one. "
            "Use one of its fields."
        )
    row = next((place for place in places if place.is_row), None)
    if row is None:
        return list(places)
    key = references.key_column(row)
    for place in places:
        if place.is_node:
            is_alike = place.is_row and place.is_same_table(row)
        else:
            referents = references.known_referents(place)
            is_alike = not referents or any(
                each.row.is_same_table(row) and each.column == key.path[-1] for each in referents
            )
        if not is_alike:
            raise NotCheckable(
                f"It compares rows of {row.element.name} with {place.label or 'the row'}, which is none. "
                "Compare their properties."
            )
    return [references.key_column(place) if place.is_row else place for place in places]
