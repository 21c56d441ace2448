"""Sums up a shape together with all the shapes in it: how much it weighs, and which properties it reads."""

from __future__ import annotations

from collections.abc import Iterator

from ...model.plan import Severity
from .inner_shapes import referred_to
from .read import algebra
from .read import rules as r
from .read.model import Ontology, Shape


def _with_inner(shape: Shape, ontology: Ontology, through: type[r.Rule]) -> Iterator[Shape]:
    """Yield the shape, and the active shapes that its rules of one class lead to, however deep."""
    seen, waiting = {shape}, [shape]
    while waiting:
        current = waiting.pop()
        if not current.deactivated:
            yield current
            new = {ontology[ref] for rule in current.rules(through) for ref in referred_to(rule)} - seen
            seen |= new
            waiting += new


def worst_severity(shape: Shape, ontology: Ontology) -> Severity:
    """Return the highest severity that the shape's checks would have. Property shapes have their own."""
    found = {
        parameter.severity or each.severity
        for each in _with_inner(shape, ontology, r.HasProperty)
        for parameter in each.parameters
        if parameter.constrains and not isinstance(parameter.rule, r.HasProperty) and not parameter.is_target
    }
    return next((severity for severity in Severity if severity in found), shape.severity)


def properties_named(shape: Shape) -> Iterator[str]:
    """Yield the properties in a shape's own path, comparisons, keys and queries."""
    paths = (shape.path or (), *(rule.other for rule in shape.rules(r.Compared)))
    yield from (step.iri for path in paths for steps in path for step in steps)
    yield from filter(None, [shape.first_property])
    yield from (iri for rule in shape.rules(r.Unique) for iri in rule.properties)
    parts = (part for query in shape.rules(algebra.Select) for part in algebra.walk(query.pattern))
    yield from (part.predicate for part in parts if isinstance(part, algebra.Triple))


def properties_read(shape: Shape, ontology: Ontology) -> frozenset[str]:
    """Return the properties that the shape, or any shape in it, names."""
    return frozenset(iri for each in _with_inner(shape, ontology, r.Rule) for iri in properties_named(each))
