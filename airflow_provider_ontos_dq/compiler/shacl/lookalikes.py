"""Finds misspelt IRIs, and the column that was probably meant by a property that has none.

The rules of such a property would otherwise be dropped unnoticed.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from rdflib.namespace import OWL, RDF, RDFS, SH, SKOS, XSD
from rdflib.term import URIRef

from ...wording import local_name
from ..focus import Focus
from .contents import properties_named
from .read.graph import PREFIXES

if TYPE_CHECKING:
    from ..references import References

_SHORTEST = 5
"""Shorter names often differ by one letter on purpose."""
_ASSIGN = "Assign it to that property, or to the one that it holds."


def folded(iri: str) -> str:
    """Return an IRI without what people vary by accident: the scheme, ``www``, separators and case."""
    return re.sub(r"^https?://(www\.)?|[#/:_-]", "", iri.lower())


def _has_wrong_prefix(iri: str) -> bool:
    """Return True for a name in the namespace of SHACL, XSD, RDF, RDFS, OWL or SKOS that is none of their terms."""
    if iri.startswith(PREFIXES["dq"]):
        return True
    return any(iri.startswith(str(known)) and iri not in known for known in (SH, XSD, RDF, RDFS, OWL, SKOS))


def _small_letters(iri: str, shortest: int) -> list[int]:
    """Return where the folded IRI has the lower-case letters of its last part, if that part is long enough."""
    name = re.sub("[_-]", "", local_name(iri))
    start = len(folded(iri)) - len(name)
    return [start + n for n, letter in enumerate(name) if letter.islower()] if len(name) >= shortest else []


def _less_one_letter(iri: str, shortest: int) -> set[str]:
    text = folded(iri)
    return {text[:n] + text[n + 1 :] for n in _small_letters(iri, shortest + 1)}


def _two_letters_swapped(iri: str, shortest: int) -> set[str]:
    text, places = folded(iri), _small_letters(iri, shortest)
    return {text[:n] + text[n + 1] + text[n] + text[n + 2 :] for n in places if n + 1 in places}


class NearNames:
    """Holds IRIs, each of which is found by any IRI that it nearly is."""

    def __init__(self, iris: Iterable[str], shortest: int = _SHORTEST) -> None:
        self._shortest = shortest
        self._whole: dict[str, set[str]] = defaultdict(set)
        self._shortened: dict[str, set[str]] = defaultdict(set)
        for iri in iris:
            self._whole[folded(iri)].add(iri)
            if _has_wrong_prefix(iri):
                self._whole[folded(local_name(iri))].add(iri)
            for key in _less_one_letter(iri, shortest):
                self._shortened[key].add(iri)

    def like(self, iri: str) -> list[str]:
        if not self._whole:
            return []
        # A target in quotes may be a bare name.
        slips = _less_one_letter(iri, self._shortest) | _two_letters_swapped(iri, self._shortest)
        keys = {folded(iri), folded(local_name(iri)), *slips}
        found = self._shortened.get(folded(iri), set()).union(*(self._whole.get(key, ()) for key in keys))
        return sorted(found - {iri})


class Lookalike(NamedTuple):
    column: str
    misspelt: str = ""
    """The column's IRI, if it or the property has a typo. Otherwise the column only has the property's name."""
    is_unassigned: bool = False
    """The column has no IRI at all, so nothing says that it holds another property."""

    def reason(self, iri: str) -> str:
        if not self.misspelt:
            return f"No column is assigned to <{iri}>, and column {self.column} has its name. {_ASSIGN}"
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
                found |= dict.fromkeys(alike, Lookalike(column.label, is_unassigned=not column.iris))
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
