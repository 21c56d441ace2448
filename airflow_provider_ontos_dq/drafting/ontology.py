"""Chooses the class of each table and the property of each column: an ontology's, by name and label, or a new one."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rdflib.term import Identifier, Literal, URIRef

from ..compiler.documents import Document
from ..compiler.shacl.read.graph import Graph, short
from ..errors import InvalidShape
from ..runner.jobs.profiling.documents import TableProfile
from ..runner.masking import names as naming
from ..wording import local_name

_CLASSES = {"owl:Class", "rdfs:Class", "skos:Concept", "sh:ShapeClass"}
_PROPERTIES = {"owl:DatatypeProperty", "owl:ObjectProperty", "owl:FunctionalProperty", "rdf:Property"}
_LABELS = ("rdfs:label", "skos:prefLabel", "skos:altLabel")


@dataclass(frozen=True)
class Proposal:
    iri: str | None
    """None if nothing fits, or if several terms fit equally well."""
    reason: str


class Ontology:
    """The classes and properties that some documents declare, or that their shapes use."""

    def __init__(self, documents: Iterable[Document]) -> None:
        graph = self._graph = Graph(documents)
        types = [(node, short(str(kind))) for node, kind in graph.pairs("rdf:type")]
        classes = {node for node, kind in types if kind in _CLASSES}
        classes |= {value for name in ("sh:targetClass", "sh:class") for _, value in graph.pairs(name)}
        classes |= {node for pair in graph.pairs("rdfs:subClassOf") for node in pair}
        self._domains: dict[Identifier, set[Identifier]] = defaultdict(set)
        labels: dict[Identifier, list[Identifier]] = defaultdict(list)
        for prop, domain in graph.pairs("rdfs:domain"):
            self._domains[prop].update(self._members(domain))
        for shape, inner in graph.pairs("sh:property"):
            for path in graph.objects(inner, "sh:path"):
                self._domains[path].update(graph.objects(shape, "sh:targetClass") or [shape])
                labels[path] += graph.objects(inner, "sh:name")
        properties = {node for node, kind in types if kind in _PROPERTIES} | {
            path for _, path in graph.pairs("sh:path")
        }
        self._classes = self._index(classes, labels)
        self._properties = self._index(properties | set(self._domains), labels)

    def _members(self, domain: Identifier) -> list[Identifier]:
        try:
            unions = [each for head in self._graph.objects(domain, "owl:unionOf") for each in self._graph.items(head)]
        except InvalidShape:
            unions = []
        return unions or [domain]

    def _index(
        self, terms: Iterable[Identifier], labels: Mapping[Identifier, list[Identifier]]
    ) -> dict[str, dict[str, str]]:
        """Return, for each normalised name, the IRIs that have it, and where they have it."""
        index: dict[str, dict[str, str]] = defaultdict(dict)
        for term in sorted(term for term in terms if isinstance(term, URIRef)):
            index[_normalised(local_name(term))][str(term)] = "its name"
            given = [*(label for name in _LABELS for label in self._graph.objects(term, name)), *labels.get(term, ())]
            for label in sorted(str(label) for label in given if isinstance(label, Literal)):
                index[_normalised(label)].setdefault(str(term), f'its label "{label}"')
        index.pop("", None)
        return index

    def class_for(self, table: str) -> Proposal:
        for name in (table, naming.entity(table)):
            if found := self._classes.get(_normalised(name)):
                return _only(found)
        return Proposal(None, "No class has this name or label.")

    def property_for(self, column: str, table: str, class_iri: str | None) -> Proposal:
        """Return the property of a column. One of the table's class wins over one that belongs to no class."""
        name, entity = naming.unprefixed(column), naming.entity(table)
        names = [column, name, f"{entity} {name}", name.removeprefix(f"{entity}_"), name.removesuffix("_id")]
        lineage = self._with_superclasses(class_iri)
        candidates = [self._properties.get(_normalised(each), {}) for each in names]
        own = [{iri: how for iri, how in found.items() if self._domains[URIRef(iri)] & lineage} for found in candidates]
        free = [{iri: how for iri, how in found.items() if not self._domains[URIRef(iri)]} for found in candidates]
        if found := next(filter(None, own + free), None):
            return _only(found)
        if elsewhere := sorted(candidates[0]):
            return Proposal(None, f"{elsewhere[0]} has this name, but belongs to another class.")
        return Proposal(None, "")

    def _with_superclasses(self, iri: str | None) -> set[Identifier]:
        found: set[Identifier] = set()
        waiting: list[Identifier] = [URIRef(iri)] if iri else []
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                waiting += self._graph.objects(node, "rdfs:subClassOf")
        return found


def _normalised(name: str) -> str:
    """Return a name without its case, spaces, plural and leading "has"."""
    words = naming.words(name)
    return naming.singular("".join(words[1:] if len(words) > 1 and words[0] == "has" else words))


def _only(found: Mapping[str, str]) -> Proposal:
    if len(found) > 1:
        return Proposal(None, f"{' and '.join(found)} fit equally well. Assign one.")
    ((iri, how),) = found.items()
    return Proposal(iri, f"Proposed by {how}.")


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
