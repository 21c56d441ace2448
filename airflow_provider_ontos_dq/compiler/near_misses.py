"""Targets that are almost what a table is assigned to. A slip in one would drop its whole shape in silence."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from ..odcs.model import Contract
from ..shacl.graph import local_name
from ..shacl.model import Ontology, Shape
from .findings import Findings
from .focus import Focus

_SHORTEST = 5
"""Shorter names often differ by one letter on purpose."""

_Target = tuple[str, str, Shape]
"""The term, its value, and the shape that has it."""


def _folded(iri: str) -> str:
    """Without what people vary by accident: the scheme, ``www``, separators and case."""
    return re.sub(r"^https?://(www\.)?|[#/:]", "", iri.lower())


def _less_one_letter(iri: str) -> set[str]:
    name, folded = local_name(iri), _folded(iri)
    places = range(len(folded) - len(name), len(folded)) if len(name) > _SHORTEST else ()
    return {folded[:n] + folded[n + 1 :] for n, letter in zip(places, name, strict=False) if letter.islower()}


class NearMisses:
    """Only a target that the ontology and the contracts know nothing else of is suspect."""

    def __init__(self, ontology: Ontology, contracts: Sequence[Contract]) -> None:
        self.ontology, self.contracts = ontology, contracts
        self.whole: dict[str, list[_Target]] = defaultdict(list)
        self.shortened: dict[str, list[_Target]] = defaultdict(list)
        for target in self._undeclared():
            self.whole[_folded(target[1])].append(target)
            for key in _less_one_letter(target[1]):
                self.shortened[key].append(target)

    def _undeclared(self) -> Iterator[_Target]:
        for shape in self.ontology.shapes:
            for term, iris in (
                ("sh:targetClass", shape.targets.classes),
                ("sh:targetSubjectsOf", shape.targets.subjects_of),
                ("sh:targetObjectsOf", shape.targets.objects_of),
            ):
                if not shape.deactivated:
                    yield from ((term, iri, shape) for iri in iris if iri not in self.ontology.declared)

    @cached_property
    def _assigned(self) -> set[str]:
        rows = (Focus(schema, self.ontology) for contract in self.contracts for schema in contract.schemas)
        return {iri for row in rows for focus in row.walk() for iri in focus.iris}

    def _like(self, iri: str) -> list[_Target]:
        keys = {_folded(iri), _folded(local_name(iri)), *_less_one_letter(iri)}  # A quoted target may be a bare name.
        found = [*(target for key in keys for target in self.whole.get(key, ())), *self.shortened.get(_folded(iri), ())]
        return [target for target in found if target[1] != iri and target[1] not in self._assigned]

    def report(self, row: Focus, findings: Findings) -> None:
        for node in (focus for focus in row.walk() if focus.is_node and self.whole):
            classes, properties = (
                node.classes - self.ontology.properties,
                node.by_property.keys() - self.ontology.classes,
            )
            for meant in (*classes, *properties):
                for term, iri, shape in self._like(meant):
                    if (term == "sh:targetClass") == (meant in classes):
                        kind = "rdfs:Class" if meant in classes else "rdf:Property"
                        reason = (
                            f"Nothing is assigned to its target <{iri}>; did you mean <{meant}>? "
                            f"If so, correct it. If not, declare the target as an {kind}."
                        )
                        findings.unchecked(term, shape.name, reason)
