"""Publishes verdicts on classes, properties and shapes, as one collection for each contract and environment.

A concept's page shows a relation as two local names, so the verdict is in the predicate and the table in the result's
IRI. The concept is only ever an object, and results have no type: as a subject it would lose its own label in Ontos,
and typed results would fill the concept browser.

Any write to a collection makes Ontos rebuild a cache, which blocks the whole server for seconds. So a result holds no
counts, and is replaced only when a verdict, the list of failing constraints or a rule changes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rdflib import RDFS, XSD, Graph, Literal, Namespace, URIRef

from ...model.codec import digest
from ...reporting.markdown import is_web_address, one_line
from ...wording import listed
from ..client import RESULT_COLLECTIONS, OntosClient
from ..errors import NotFound
from .concept_results import ConceptResult
from .signposts import REPORT, in_iri, signposts
from .status import ContractStatus, RunEntry, SchemaResult

RESULT = Namespace("urn:ontos-dq:result#")
RESULTS = "urn:ontos-dq:result/"
_HELD_BACK = "A gate holds back the table's load."
_IRI = re.compile(r'[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20<>"{}|^`\\\ud800-\udfff]*')


@dataclass(frozen=True)
class ShownConcept:
    """The result of one table or column on one class or property."""

    entry: RunEntry
    result: SchemaResult
    concept: ConceptResult
    place: str
    """Such as ``main.sales.customers.email@prod``."""
    title: str
    caveats: tuple[str, ...]
    """What the verdict does not cover, in sentences that stay the same from run to run."""

    @property
    def is_held_back(self) -> bool:
        """Whether a gate holds back the table's load, though its verdict is good."""
        return _HELD_BACK in self.caveats

    @property
    def verdict(self) -> str:
        return self.concept.verdict.value.upper() if self.concept.verdict else "NOT CHECKED"


def shown_concepts(status: ContractStatus) -> Iterator[ShownConcept]:
    for entry, result in status.shown:
        caveats, holds = [], status.holds[result.schema]
        if result.selection.is_partial:
            caveats.append("Only some of the rows were checked.")
        if result.verdict.good and holds.is_held_back:
            caveats.append(_HELD_BACK)
        elif result.verdict.good and holds.others:
            caveats.append("Other slices of the table are held back.")
        # Ontos takes any text as a link's IRI. One that is not an IRI names no concept that could show a result.
        for concept in (concept for concept in result.concepts if _IRI.fullmatch(concept.iri)):
            place = ".".join(filter(None, (result.table, concept.column)))
            place = one_line("@".join(filter(None, (place, status.environment))), 300)
            owner = "" if status.contract.name == result.table else f" ({one_line(status.contract.name, 60)})"
            title = f"Data quality of {one_line(place, 170)}{owner}"
            yield ShownConcept(entry, result, concept, place, title, tuple(caveats))


def stored_results(client: OntosClient, key: str) -> Graph | None:
    """Return the results in the collection with this `ContractStatus.key`, or None if there is no collection."""
    try:
        return Graph().parse(data=client.collection_text(f"{RESULT_COLLECTIONS}{key}"), format="turtle")
    except NotFound:
        return None


def titles_in(results: Graph) -> set[tuple[str, str]]:
    """Return the concept and the title of each result."""
    return {
        (str(concept), str(title))
        for subject, title in results.subject_objects(RDFS.label)
        for concept in results.objects(subject)
        if isinstance(concept, URIRef)
    }


def is_current(found: Graph | None, wanted: Graph) -> bool:
    """Return True if a collection shows the wanted verdicts, though it may name an earlier run."""
    if found is None or not wanted:
        return found is None and not wanted
    one_import = len(set(found.objects(None, RESULT.content))) == 1
    return one_import and set(map(str, found.objects(None, RESULT.state))) == {state_of(wanted)}


def state_of(results: Graph) -> str:
    """Return the hash of what `results_graph` shows, or nothing if it shows no result."""
    return str(next(results.objects(None, RESULT.state), ""))


def replace_results(client: OntosClient, status: ContractStatus, found: Graph | None, wanted: Graph) -> None:
    """Make the collection hold ``wanted``. An import only adds triples, so other content is deleted first."""
    iri = f"{RESULT_COLLECTIONS}{status.key}"
    if found or not wanted:
        client.delete_collection(iri)
    if wanted:
        about = one_line(" in ".join(filter(None, (status.contract.name, status.environment))), 300)
        description = f"Data quality of {about}. It is replaced when a verdict changes, so edits are lost."
        client.ensure_collection(iri.removeprefix("urn:ontology:"), description)
        client.add_to_collection(iri, wanted.serialize(format="turtle"))


def results_graph(status: ContractStatus, contract_page: str | None) -> Graph:
    """Return the results as RDF, with a header that says whose they are and holds a hash of the verdicts."""
    graph = Graph()
    graph.bind("result", RESULT)
    shown = list(shown_concepts(status))
    lasting: set[tuple[str, str]] = set()
    for each in shown:
        _add_result(graph, status, each, contract_page)
        for post in signposts(status, each.entry, each.result, each.concept, contract_page):
            if _IRI.fullmatch(post.iri):
                graph.add((URIRef(post.iri), RESULT[post.predicate], URIRef(each.concept.iri)))
                graph.add((URIRef(post.iri), RDFS.comment, Literal(post.comment)))
                if post.predicate != REPORT:  # Each run has another.
                    lasting.add((each.concept.iri, post.iri))
    if not shown:
        return graph
    header = URIRef(f"{RESULTS}{status.key}")
    verdicts = sorted(
        [s.title, s.concept.iri, s.verdict, *s.concept.failing, *s.concept.unchecked, *s.caveats] for s in shown
    )
    graph.add((header, RESULT.content, Literal(digest(sorted([*map(str, triple)] for triple in graph))[:24])))
    graph.add((header, RESULT.state, Literal(digest([verdicts, contract_page, sorted(lasting)])[:24])))
    if status.contract.ontos_id:
        graph.add((header, RESULT.contractId, Literal(status.contract.ontos_id)))
        graph.add((header, RESULT.concepts, Literal(" ".join(sorted({each.concept.iri for each in shown})))))
    return graph


def _add_result(graph: Graph, status: ContractStatus, shown: ShownConcept, contract_page: str | None) -> None:
    entry, concept = shown.entry, shown.concept
    unique = digest([status.key, shown.result.schema, concept.column, concept.iri])[:16]
    subject = URIRef(f"{RESULTS}{unique}/{in_iri(shown.place)}")
    report = entry.report_url if is_web_address(entry.report_url) else ""
    partition = f" (partition {shown.result.partition})" if shown.result.partition else ""
    sentences = [f"{shown.verdict} since the run of {entry.started_at[:10]}{partition}.", *shown.caveats]
    if concept.failing:
        sentences.append(f"Failing: {listed(concept.failing, 5, '; ')}.")
    if concept.unchecked:
        sentences.append(f"Not checked: {listed(concept.unchecked, 5, '; ')}.")
    if report:
        sentences.append(f"Report of that run: {report}")
    if contract_page:
        sentences.append(f"Contract, with the latest run: {contract_page}")
    graph.add((subject, RESULT[f"dataQuality{shown.verdict.title().replace(' ', '')}"], URIRef(concept.iri)))
    if shown.is_held_back:
        graph.add((subject, RESULT.loadHeldBack, URIRef(concept.iri)))
    graph.add((subject, RDFS.label, Literal(shown.title)))
    graph.add((subject, RDFS.comment, Literal("\n".join(one_line(sentence, 2100) for sentence in sentences))))
    graph.add((subject, RESULT.checkedAt, Literal(entry.started_at, datatype=XSD.dateTime)))
    details = {
        "failing": concept.failing,
        "notChecked": concept.unchecked,
        "report": [report],
        "contract": [contract_page],
    }
    for name, texts in details.items():
        for text in filter(None, texts):
            graph.add((subject, RESULT[name], Literal(one_line(text, 2000))))
