"""Finds the shapes that apply to a row, a struct or a column."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ...model import constraints as c
from ...wording import local_name
from ..focus import RDF_VALUE, Focus
from .contents import properties_read
from .logic import each
from .read import rules as r
from .read.model import Ontology, Shape
from .reuse import CompiledShapes


@dataclass(frozen=True)
class Targeted:
    """A shape, and the focus that one of its targets selects."""

    shape: Shape
    focus: Focus
    class_iri: str | None = None
    property_iri: str | None = None
    only_with: c.Paths = ()
    """The focus is selected only when it has a value here."""
    only_if: c.Test | None = None
    """The focus is selected only when it passes this test."""
    values_only: bool = False
    """The class is only the contract's, and the table has another. So the rows are not its instances."""
    elsewhere: frozenset[str] = frozenset()
    """The class is only the contract's, and these properties of it are in the contract's other tables."""

    @property
    def selects_every_row(self) -> bool:
        return self.focus.is_row and not self.only_with and not self.only_if

    def on_row(self, focus: Focus, test: c.Test) -> c.Test:
        """Return a test on the row, given one on the selected focus or on something inside it."""
        test = each(self.focus.path_to(focus), test)
        if self.only_with:
            test = c.AnyOf((c.Count(self.only_with, c.Op.LE, 0), test))
        if self.only_if:
            test = c.AnyOf((c.Not(self.only_if), test))
        return each(self.focus.path, test)


def describes_own_value(shape: Shape) -> bool:
    """Return True for a property shape whose path is ``rdf:value``."""
    return shape.path == r.path_of(RDF_VALUE)


class TargetIndex:
    """The shapes by what they target."""

    def __init__(self, ontology: Ontology, attach_property_shapes: bool = True) -> None:
        self.ontology = ontology
        self.compiled = CompiledShapes(ontology)
        self.properties_read = functools.cache(functools.partial(properties_read, ontology=ontology))
        self.classes: dict[str, list[Shape]] = defaultdict(list)
        self.subjects: dict[str, list[Shape]] = defaultdict(list)
        self.objects: dict[str, list[Shape]] = defaultdict(list)
        self.attached: dict[str, list[Shape]] = defaultdict(list)
        """Property shapes that have no target and that no shape uses, by the property that their path starts with."""
        self.custom = [shape for shape in ontology.shapes if shape.targets.custom]
        self.conditional = [shape for shape in ontology.shapes if shape.targets.where]
        for shape in ontology.shapes:
            stands_alone = attach_property_shapes and not shape.targets and not shape.is_part
            starts = {steps[0].iri for steps in shape.path or () if stands_alone and steps and not steps[0].inverse}
            for index, iris in (
                (self.classes, shape.targets.classes),
                (self.subjects, shape.targets.subjects_of),
                (self.objects, shape.targets.objects_of),
                (self.attached, starts),
            ):
                for iri in iris:
                    index[iri].append(shape)

    def on(self, focus: Focus) -> Iterator[Targeted]:
        """Yield the shapes that a class or a property of the focus selects."""
        for iri in sorted(focus.classes):
            for shape in self.classes.get(iri, ()):
                if not focus.is_scalar or self._fits_a_scalar(shape):
                    yield Targeted(shape, focus, class_iri=iri)
        for iri, places in focus.by_property.items():
            for shape in self.subjects.get(iri, ()):
                yield Targeted(shape, focus, property_iri=iri, only_with=tuple(map(focus.path_to, places)))
            for shape in self.objects.get(iri, ()):
                yield from (Targeted(shape, place, property_iri=iri) for place in places)
            yield from (Targeted(shape, focus, property_iri=iri) for shape in self.attached.get(iri, ()))

    def reads(self, shape: Shape, focus: Focus) -> bool:
        """Return True if a row or struct has a column for a property that the shape names."""
        return not self.properties_read(shape).isdisjoint(focus.by_property)

    def named_by(self, shape: Shape, row: Focus) -> set[str]:
        """Return the names of the table's classes and properties by which a shape's custom targets seem to select."""
        parts = row.walk()
        fitting = [focus for focus in parts if not focus.is_scalar or self._fits_a_scalar(shape)]
        classes = {iri for focus in fitting for iri in focus.classes}
        if self.reads(shape, row):
            classes |= row.contract_classes
        properties = {iri for focus in parts for iri in focus.classes} - self.ontology.classes
        words = set(map(local_name, classes | properties))
        named: set[str] = set()
        for target in shape.targets.custom:
            named |= set(map(local_name, classes & target.classes)) | (words & target.words)
        return named

    def _fits_a_scalar(self, shape: Shape) -> bool:
        """Return False for a shape with properties. They are in the table that a column of this class refers to."""
        if shape.path_text:
            return describes_own_value(shape)
        if not any(parameter.name == "sh:property" for parameter in shape.parameters):
            return True
        return any(describes_own_value(self.ontology[rule.shape]) for rule in shape.rules(r.HasProperty))


def asked_of_focus(shape: Shape, ontology: Ontology) -> tuple[set[str], set[str]]:
    """Return the classes and the properties that a shape asks of the focus node itself, other than by negation."""
    classes: set[str] = set()
    properties: set[str] = set()
    seen, waiting = {shape}, [shape]
    while waiting:
        current = waiting.pop()
        if current.path_text:
            properties.update(steps[0].iri for steps in current.path or () if steps)
            continue
        classes.update(iri for rule in current.rules(r.InstanceOf) for iri in rule.classes)
        refs = [ref for rule in current.rules(r.Conforms) if rule.logic is not r.Logic.NONE for ref in rule.shapes]
        new = {ontology[ref] for ref in (*refs, *(rule.shape for rule in current.rules(r.HasProperty)))} - seen
        seen |= new
        waiting += new
    return classes, properties
