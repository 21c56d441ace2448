"""Writes out the named shapes that a constraint refers to, whose names alone do not say what a check asks."""

from __future__ import annotations

from collections.abc import Iterator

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
