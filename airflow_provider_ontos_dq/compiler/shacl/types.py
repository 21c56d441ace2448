"""Binds the constraints on a path that ends in ``rdf:type``. Its values are the classes of the tables a key is in."""

from __future__ import annotations

from collections.abc import Callable

from ...errors import NotCheckable
from ...model import constraints as c
from ..focus import Focus
from ..references import References
from .logic import TRUE, any_of
from .read import rules as r


def has_type(place: Focus, wanted: Callable[[set[str]], bool], references: References) -> c.Test:
    """Return the test that the classes assigned to a row or struct, or to a table that has the key, are wanted."""
    if place.is_node:
        return c.Constant(wanted(place.own_classes))
    if references.holds_codes(place):
        raise NotCheckable(f"Column {place.label} holds a vocabulary, whose types are not looked up. Use sh:class.")
    tables = references.known_referents(place) or references.keyed_tables()
    keys = [references.key_of(table) for table in tables if wanted(table.row.own_classes)]
    return any_of(map(c.KeyOf, keys)) if keys else c.Constant(False)


def type_test(rule: r.Rule | None, focus: Focus, places: list[Focus], references: References) -> c.Test:
    """Return the test on the focus that the types of the values at ``places`` meet a rule."""

    def count(wanted: Callable[[set[str]], bool], op: c.Op, limit: int) -> c.Test:
        where = tuple(has_type(place, wanted, references) for place in places)
        return c.Count(tuple(map(focus.path_to, places)), op, limit, where)

    if isinstance(rule, r.Among):
        if not all(place.is_node for place in places) and not any(map(references.rows_of, _iris(rule))):
            raise NotCheckable("No table is assigned to any of the listed classes. Add their contracts to the run.")
        return count(lambda classes: not classes <= _iris(rule), c.Op.LE, 0)
    if isinstance(rule, r.Passes) and any(isinstance(test, c.NodeKind) and test.iri for test in rule.tests):
        return TRUE
    if isinstance(rule, r.Counted) and rule.op is c.Op.GE and rule.limit <= 1:
        if rule.where is None:
            return count(bool, rule.op, rule.limit)
        if isinstance(among := rule.where, r.Among):
            return count(lambda classes: bool(classes & _iris(among)), rule.op, rule.limit)
    raise NotCheckable(
        "On rdf:type, only sh:in, sh:hasValue, sh:minCount 1 and sh:nodeKind sh:IRI are supported. Use one of those."
    )


def _iris(rule: r.Among) -> set[str]:
    return {member.iri for member in rule.members if isinstance(member, r.Iri)}
