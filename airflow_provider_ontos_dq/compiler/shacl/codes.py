"""Spells IRIs as a column holds them."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable

from rdflib.term import URIRef

from ...errors import NotCheckable
from ...model import constraints as c
from ...wording import local_name
from ..request import IriMatch
from .read.rules import Iri
from .read.vocabulary import MEMBERSHIP, Vocabulary


def one_of(members: Iterable[c.Term | Iri], match: IriMatch) -> c.OneOf:
    """Return the test that a value is one of these literals, or stands for one of these IRIs."""
    terms: list[c.Term] = []
    for member in members:
        terms += codes(member, match) if isinstance(member, Iri) else [member]
    return c.OneOf(tuple(dict.fromkeys(terms)))


def codes(member: Iri, match: IriMatch) -> list[c.Term]:
    """Return the values that stand for an IRI. Raises `NotCheckable` if there is none."""
    spellings = {
        IriMatch.IRI: (member.iri,),
        IriMatch.LOCAL_NAME: (local_name(member.iri),),
        IriMatch.NOTATION: member.notations,
        IriMatch.LABEL: (member.label,),
    }
    found = [c.Term(c.Kind.CODE, text) for text in spellings[match] if text]
    if not found:
        raise NotCheckable(f"<{member.iri}> has no {match} in the given files and models. Add one.")
    return found


def concepts_sharing_codes(vocabulary: Vocabulary, match: IriMatch) -> dict[str, set[str]]:
    """Return, for each SKOS concept that shares a code with another, all the concepts that have one of its codes."""
    predicates = () if match is IriMatch.IRI else (*MEMBERSHIP, "skos:notation")
    owners = defaultdict(set)
    for concept in {str(each) for predicate in predicates for each, _ in vocabulary.graph.pairs(predicate)}:
        with contextlib.suppress(NotCheckable):  # A concept that has no code shares none.
            for code in codes(vocabulary.member(URIRef(concept)), match):
                owners[code].add(concept)
    alike: dict[str, set[str]] = {}
    for concepts in (concepts for concepts in owners.values() if len(concepts) > 1):
        for iri in concepts:
            alike[iri] = alike[iri] | concepts if iri in alike else concepts
    return alike
