"""Chooses the class of each table and the property of each column: an ontology's, or a new one."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..runner.jobs.profiling.documents import TableProfile
from ..runner.masking import names as naming
from .ontology import Ontology, Proposal


@dataclass(frozen=True)
class Term:
    iri: str
    new_name: str | None = None
    """Its name in the draft's own namespace. None if it is an existing ontology's."""


@dataclass(frozen=True)
class TableTerms:
    """Its keys are the paths of columns, and ``()`` for the table itself."""

    terms: dict[tuple[str, ...], Term]
    reviews: dict[tuple[str, ...], str]
    """Why a term was proposed, or why none was."""


def choose_terms(tables: Sequence[TableProfile], namespace: str, ontology: Ontology | None) -> dict[str, TableTerms]:
    """Return each table's terms. Given an ontology, no class is invented."""
    taken: set[str] = set()

    def new_term(*names: str, is_class: bool = False) -> Term:
        words = [word for name in names for word in re.findall("[a-z0-9]+", naming.snake(name))]
        if not words or words[0][0].isdigit():
            words.insert(0, "table")
        stem = "".join(map(str.capitalize, words)) if is_class else "_".join(words)
        numbered = (f"{stem}_{number}" for number in itertools.count(2))
        name = next(each for each in itertools.chain([stem], numbered) if each.lower() not in taken)
        taken.add(name.lower())
        return Term(namespace + name, name)

    chosen = {}
    for table in tables:
        entity, found = naming.entity(table.name), TableTerms({}, {})
        proposal = ontology.class_for(table.name) if ontology else None
        if proposal is None:
            found.terms[()] = new_term(entity, is_class=True)
        else:
            _note(found, (), proposal)
        for column in table.columns:
            if ontology and proposal and len(column.path) == 1:
                _note(found, column.path, ontology.property_for(column.name, table.name, proposal.iri))
            if column.path not in found.terms:
                found.terms[column.path] = new_term(entity, *column.path)
        chosen[table.name] = found
    return chosen


def _note(found: TableTerms, path: tuple[str, ...], proposal: Proposal) -> None:
    if proposal.iri and Term(proposal.iri) in found.terms.values():
        proposal = Proposal(None, f"{proposal.iri} fits, but an earlier column has it.")
    if proposal.iri:
        found.terms[path] = Term(proposal.iri)
    if proposal.reason:
        found.reviews[path] = proposal.reason
