"""Finds the IRIs that differ from a given one by a slip of the pen."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from rdflib.namespace import OWL, RDF, RDFS, SH, SKOS, XSD

from ...model.wording import local_name
from .read.graph import PREFIXES

_SHORTEST = 5
"""Shorter names often differ by one letter on purpose."""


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


def _less_one_letter(iri: str) -> set[str]:
    text = folded(iri)
    return {text[:n] + text[n + 1 :] for n in _small_letters(iri, _SHORTEST + 1)}


def _two_letters_swapped(iri: str) -> set[str]:
    text, places = folded(iri), _small_letters(iri, _SHORTEST)
    return {text[:n] + text[n + 1] + text[n] + text[n + 2 :] for n in places if n + 1 in places}


class NearNames:
    """Holds IRIs, each of which is found by any IRI that it nearly is."""

    def __init__(self, iris: Iterable[str]) -> None:
        self._whole: dict[str, set[str]] = defaultdict(set)
        self._shortened: dict[str, set[str]] = defaultdict(set)
        for iri in iris:
            self._whole[folded(iri)].add(iri)
            if _has_wrong_prefix(iri):
                self._whole[folded(local_name(iri))].add(iri)
            for key in _less_one_letter(iri):
                self._shortened[key].add(iri)

    def like(self, iri: str) -> list[str]:
        if not self._whole:
            return []
        # A target in quotes may be a bare name.
        keys = {folded(iri), folded(local_name(iri)), *_less_one_letter(iri), *_two_letters_swapped(iri)}
        found = self._shortened.get(folded(iri), set()).union(*(self._whole.get(key, ()) for key in keys))
        return sorted(found - {iri})
