"""Finds targets that are nearly what a table is assigned to. A typo in either would drop a shape unnoticed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..check_set import CheckSet
from ..focus import Focus
from ..references import References
from .contents import worst_severity
from .lookalikes import NearNames
from .read.model import Ontology, Shape
from .targets import asked_of_focus


class _Suspects:
    """The targets of one kind that the ontology does not declare."""

    def __init__(self, ontology: Ontology, by_term: Mapping[str, Mapping[str, Sequence[Shape]]]) -> None:
        self._shapes: dict[str, list[tuple[str, Shape]]] = defaultdict(list)
        for term, index in by_term.items():
            for iri in index.keys() - ontology.declared:
                self._shapes[iri] += [(term, shape) for shape in index[iri] if not shape.deactivated]
        self._names = NearNames(self._shapes)

    def like(self, meant: str) -> list[tuple[str, str, Shape]]:
        """Return the term, the value and the shape of each target that is nearly this IRI."""
        return [(term, iri, shape) for iri in self._names.like(meant) for term, shape in self._shapes[iri]]


class MisspeltTargets:
    """Lists the likely typos. A target that the ontology declares, or that a contract assigns, is not one."""

    def __init__(self, references: References) -> None:
        ontology, index = references.ontology, references.index
        self.references, self.ontology, self.index = references, ontology, index
        in_conditions = defaultdict(list)
        for shape in index.conditional:
            for iri in {iri for ref in shape.targets.where for iri in asked_of_focus(ontology[ref], ontology)[0]}:
                in_conditions[iri].append(shape)
        self.suspects = {
            "rdfs:Class": _Suspects(ontology, {"sh:targetClass": index.classes, "sh:targetWhere": in_conditions}),
            "rdf:Property": _Suspects(
                ontology, {"sh:targetSubjectsOf": index.subjects, "sh:targetObjectsOf": index.objects}
            ),
        }
        self.targeted = NearNames(index.classes, shortest=3)  # The table's columns must bear out a match.

    def _targetable(self, row: Focus) -> Iterator[tuple[str, str]]:
        """Yield the kind and IRI of each class and property by which a shape could reach this table."""
        for node in (focus for focus in row.walk() if focus.is_node):
            classes = (node.classes | node.contract_classes) - self.ontology.properties
            yield from (("rdfs:Class", iri) for iri in classes)
            yield from (("rdf:Property", iri) for iri in set(node.by_property) - self.ontology.classes - classes)

    def report(self, row: Focus, checks: CheckSet) -> None:
        self._report_targets(row, checks)
        self._report_classes(row, checks)

    def _report_classes(self, row: Focus, checks: CheckSet) -> None:
        """List the shapes that a table misses because it is assigned to an unknown class which is nearly theirs."""
        for own in row.classes - self.ontology.declared - self.index.classes.keys():
            for iri in set(self.targeted.like(own)) - row.classes - row.contract_classes:
                if iri not in self.ontology.declared and iri not in self.references.assigned_iris:
                    continue  # The target is the suspect.
                reason = (
                    f"The table is assigned to <{own}>, which no shape targets; did you mean <{iri}>? "
                    "If so, correct the assignment. If not, declare the table's class as an rdfs:Class."
                )
                for shape in self.index.classes[iri]:
                    if not shape.deactivated and self.index.reads(shape, row):
                        severity = worst_severity(shape, self.ontology)
                        checks.unchecked("sh:targetClass", shape.name, reason, severity=severity)

    def _report_targets(self, row: Focus, checks: CheckSet) -> None:
        for kind, meant in self._targetable(row):
            only_by_contract = meant in row.contract_classes - row.classes
            for term, iri, shape in self.suspects[kind].like(meant):
                if iri in self.references.assigned_iris or (only_by_contract and not self.index.reads(shape, row)):
                    continue
                reason = (
                    f"Nothing is assigned to its target <{iri}>; did you mean <{meant}>? "
                    f"If so, correct it. If not, declare the target as an {kind}."
                )
                checks.unchecked(term, shape.name, reason, severity=worst_severity(shape, self.ontology))
