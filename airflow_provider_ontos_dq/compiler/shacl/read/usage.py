"""Gathers what all the shapes together say about each property's values: their classes, datatype and kind."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ....model import constraints as c
from ....model.xsd import DATATYPES
from . import rules as r
from .model import Ontology, Shape


def with_usage(ontology: Ontology) -> Ontology:
    """Return the ontology with its ``references``, ``enumerated``, ``iri_valued`` and ``kinds`` filled in."""
    references: dict[str, set[str]] = defaultdict(set)
    references_from: dict[tuple[str, str], set[str]] = defaultdict(set)
    kinds: dict[str, set[c.Kind | None]] = defaultdict(set)
    enumerated: dict[str, set[str]] = defaultdict(set)
    iri_valued = set(ontology.iri_valued)
    for shape in ontology.shapes:
        for name, rule in _value_rules(shape, ontology):
            if isinstance(rule, r.InstanceOf):
                references[name].update(rule.classes)
            elif isinstance(rule, r.Among) and any(isinstance(member, r.Iri) for member in rule.members):
                enumerated[name].update(member.iri for member in rule.members if isinstance(member, r.Iri))
            elif isinstance(rule, r.Passes):
                kinds[name].update(DATATYPES[test.name].kind for test in rule.tests if isinstance(test, c.Datatype))
                if all(isinstance(test, c.NodeKind) and test.iri and not test.literal for test in rule.tests):
                    iri_valued.add(name)
        for class_iri, name, classes in _references_of_targets(shape, ontology):
            references_from[class_iri, name].update(classes)
    return replace(
        ontology,
        references={name: frozenset(classes) for name, classes in references.items()},
        references_from={key: frozenset(classes) for key, classes in references_from.items()},
        enumerated={name: frozenset(members) for name, members in enumerated.items()},
        iri_valued=frozenset({*iri_valued, *enumerated, *references}),
        kinds={name: kind for name, found in kinds.items() if len(found) == 1 and (kind := found.pop())},
    )


def _references_of_targets(shape: Shape, ontology: Ontology) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Yield a class that the shape targets, a property of it, and the classes of that property's values."""
    if shape.deactivated:
        return
    for child in (shape, *(ontology[rule.shape] for rule in shape.rules(r.HasProperty))):
        for name, rule in _value_rules(child, ontology):
            if isinstance(rule, r.InstanceOf) and child.path == r.path_of(name):
                yield from ((class_iri, name, rule.classes) for class_iri in shape.targets.classes)


def _value_rules(shape: Shape, ontology: Ontology) -> Iterator[tuple[str, r.ValueRule]]:
    """Yield a property shape's property with each rule on its values, also those of the node shapes that it names."""
    if shape.deactivated or not (name := shape.property_iri):
        return
    counted = [rule.where for rule in shape.rules(r.Counted) if isinstance(rule.where, r.Among | r.InstanceOf)]
    for rule in (*shape.rules(r.ValueRule), *counted):
        yield name, rule
        if isinstance(rule, r.Conforms) and rule.logic is not r.Logic.NONE:
            named = [ontology[ref] for ref in rule.shapes if not ontology[ref].path_text]
            yield from ((name, inner) for each in named for inner in each.rules(r.ValueRule))
