"""Sums up a shape with all the shapes in it: its highest severity, the properties that it reads, and its text."""

from __future__ import annotations

from collections.abc import Iterator

from ...model.plan import Severity
from .read import algebra
from .read import rules as r
from .read.model import Ontology, Parameter, Shape

_MOST_SHAPES = 40
_LONGEST = 4000


def referred_to(rule: r.Rule | None) -> Iterator[r.ShapeRef]:
    """Yield the shapes that a rule names."""
    if isinstance(rule, r.Conforms):
        yield from rule.shapes
    elif isinstance(rule, r.HasProperty):
        yield rule.shape
    elif isinstance(rule, r.Counted):
        yield from referred_to(rule.where)
    elif isinstance(rule, r.AsList) and rule.members:
        yield rule.members


def _statements(shape: Shape, ontology: Ontology, *, is_inner: bool = False) -> list[str]:
    said = [f"sh:path {shape.path_text}"] if shape.path_text else []
    for parameter in shape.parameters:
        text = parameter.text
        if isinstance(parameter.rule, r.HasProperty):
            inner = ["..."] if is_inner else _statements(ontology[parameter.rule.shape], ontology, is_inner=True)
            text = f"[ {' ; '.join(inner)} ]"
        said.append(f"{parameter.name} {text}")
    return said


def inner_shapes(parameter: Parameter, ontology: Ontology) -> str:
    """Return the named node shapes under a constraint in Turtle, the nearest first. It is empty if there are none."""
    found = list(referred_to(parameter.rule))
    for ref in found:  # The list grows while it is read.
        deeper = (each for own in ontology[ref].parameters for each in referred_to(own.rule))
        if len(found) < _MOST_SHAPES:
            found += [each for each in dict.fromkeys(deeper) if each not in found]
    shapes = (ontology[ref] for ref in found[:_MOST_SHAPES])
    # A blank node has a description for a name, and is written out where it is used.
    named = [shape for shape in shapes if " " not in shape.name and not shape.path_text]
    text = "\n\n".join(f"<{each.name}>\n    " + " ;\n    ".join(_statements(each, ontology)) + " ." for each in named)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]} ..."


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
