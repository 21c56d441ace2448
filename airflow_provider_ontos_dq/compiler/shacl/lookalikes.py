"""Finds the column that was probably meant by a property with no column, whose rules would be dropped unnoticed."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from rdflib.term import URIRef

from ...model.wording import local_name
from ..focus import Focus
from .contents import properties_named
from .near_names import NearNames, folded

if TYPE_CHECKING:
    from ..references import References


class Lookalike(NamedTuple):
    column: str
    misspelt: str = ""
    """The column's IRI, if it or the property has a typo. Otherwise the column only has the property's name."""

    def reason(self, iri: str) -> str:
        if not self.misspelt:
            return f"No column is assigned to <{iri}>, and column {self.column} has its name. Assign it, if it is that."
        return (
            f"No column is assigned to <{iri}>; did you mean <{self.misspelt}>, as in column {self.column}? "
            "If so, correct one of the two. If not, declare each as an rdf:Property."
        )


class Lookalikes:
    """Knows all the properties that the shapes name."""

    def __init__(self, references: References) -> None:
        self._references, self._ontology = references, references.ontology
        self._named = {iri for shape in self._ontology.shapes for iri in properties_named(shape)}
        self._near = NearNames(self._named)
        self._by_name = defaultdict(list)
        for iri in self._named:
            self._by_name[folded(local_name(iri))].append(iri)
        self._typos = functools.cache(self._find_typos)
        self.of = functools.lru_cache(maxsize=64)(self._find)
        """Returns the lookalikes among the columns of a row or struct, by the property that they look like."""

    def _find(self, holder: Focus) -> Mapping[str, Lookalike]:
        found: dict[str, Lookalike] = {}
        for column in holder.fields:
            if self._named.isdisjoint(column.iris):
                names = (column.path[-1], column.element.name, *map(local_name, column.iris))
                alike = (iri for name in names for iri in self._by_name.get(folded(name), ()))
                found |= dict.fromkeys(alike, Lookalike(column.label))
        for own, columns in holder.by_property.items():
            for iri in self._typos(own):
                found[iri] = Lookalike(columns[0].label, own)
        return {iri: lookalike for iri, lookalike in found.items() if iri not in holder.by_property}

    def _find_typos(self, own: str) -> list[str]:
        """Return the properties that are nearly a column's IRI, unless each of the two is known to be meant."""
        is_meant = own in self._named or own in self._ontology.classes or self._is_typed(own)
        return [
            iri
            for iri in self._near.like(own)
            if not (is_meant and (self._is_typed(iri) or iri in self._references.assigned_iris))
        ]

    def _is_typed(self, iri: str) -> bool:
        return bool(self._ontology.vocabulary.graph.objects(URIRef(iri), "rdf:type"))
