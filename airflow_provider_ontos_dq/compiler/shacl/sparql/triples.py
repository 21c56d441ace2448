"""Translates one triple pattern: from a table's columns, or from the ontology while compiling."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from rdflib.term import Identifier, URIRef, Variable

from ....errors import NotCheckable
from ....model import constraints as c
from ...focus import RDF_VALUE, Focus
from ...references import References
from ..logic import FALSE
from ..navigation import Navigator, has_type
from ..read import algebra as a
from ..read.graph import RDF_TYPE, short
from ..read.rules import Step
from ..read.sparql import unsupported
from ..read.vocabulary import MEMBERSHIP
from .bindings import Bound, Derived, Stored, Values, at, both, either, is_resource
from .expressions import Bindings

Then = Callable[[Bindings], c.Test]
"""Translates the rest of the query, given the bindings so far."""


def lookup(term: Identifier, bindings: Bindings) -> Bound | None:
    """Return a constant, or what a variable is bound to."""
    return bindings.get(term) if isinstance(term, Variable) else term


class Triples:
    """``subjects`` are the variables that the query uses as a subject anywhere."""

    def __init__(self, values: Values, navigator: Navigator, subjects: set[Identifier]) -> None:
        self.values, self.navigator, self.subjects = values, navigator, subjects
        self.references, self.vocabulary = values.references, values.ontology.vocabulary
        self.shared_codes = SharedCodes(self.references)
        self._followed: set[a.Triple] = set()
        self._dead_ends: dict[a.Triple, Focus] = {}

    def without_column(self) -> list[tuple[Focus, str]]:
        """Return the start and the predicate of each triple that none of its tables has a column for."""
        return [(start, each.predicate) for each, start in self._dead_ends.items() if each not in self._followed]

    def is_in_tables(self, predicate: str) -> bool:
        return predicate == RDF_TYPE or bool(self.references.holders_of(predicate))

    def match(self, term: Identifier, bindings: Bindings, then: Then, value: Bound) -> c.Test:
        """Bind a variable to a value or, if the term has a value already, require that they are equal."""
        known = lookup(term, bindings)
        if known is None:
            return then({**bindings, Variable(term): value})
        same = self.values.compare(value, "=", known).true
        return FALSE if same == FALSE else both(same, then(bindings))

    def solve(self, triple: a.Triple, bindings: Bindings, then: Then) -> c.Test:
        """Return the test that the triple matches in a way for which ``then`` holds. One of its ends has a value."""
        subject, value = lookup(triple.subject, bindings), lookup(triple.object, bindings)
        if isinstance(subject, Derived) or (subject is None and isinstance(value, Derived)):
            raise unsupported("a computed value to look something up by")
        if isinstance(subject, Stored):
            return self._forward(triple, subject, bindings, then)
        if subject is None and isinstance(value, Stored) and self.is_in_tables(triple.predicate):
            return self._follow(triple, value, bindings, then, inverse=True)
        return self._from_ontology(triple, bindings, then)

    def _forward(self, triple: a.Triple, subject: Stored, bindings: Bindings, then: Then) -> c.Test:
        focus, predicate = subject.focus, triple.predicate
        rows = [focus] if focus.is_node else [each.row for each in self.references.known_referents(focus)]
        if any(predicate in row.by_property for row in rows) or predicate == RDF_VALUE:
            return self._follow(triple, subject, bindings, then, inverse=False)
        if predicate == RDF_TYPE and not triple.repeat:
            known = lookup(triple.object, bindings)
            if isinstance(known, URIRef):
                return both(self.is_a(subject, str(known), subclasses=False), then(bindings))
            if rows:
                classes = sorted({iri for row in rows for iri in row.own_classes})
                return either(
                    both(
                        self.is_a(subject, iri, subclasses=False),
                        self.match(triple.object, bindings, then, URIRef(iri)),
                    )
                    for iri in classes
                )
        # Most of an ontology has labels, and that does not make every column one of its vocabularies.
        is_about_data = self.is_in_tables(predicate) or short(predicate) in ("rdfs:label", "rdfs:comment")
        if rows or (not self.references.holds_codes(focus) and is_about_data):
            return self._follow(triple, subject, bindings, then, inverse=False)
        return self._from_ontology(triple, bindings, then)

    def _follow(self, triple: a.Triple, start: Stored, bindings: Bindings, then: Then, *, inverse: bool) -> c.Test:
        if triple.repeat:
            raise unsupported(f"the repeated path <{triple.predicate}>{triple.repeat} over rows")
        places = self.navigator.step(start.focus, Step(triple.predicate, inverse))
        if places:
            self._followed.add(triple)
        else:
            self._dead_ends[triple] = start.focus
        end = triple.subject if inverse else triple.object
        reached = partial(self.match, end, bindings, then)
        is_subject = isinstance(end, Variable) and end in self.subjects
        return either(self.values.some(start, place, reached, is_subject) for place in places)

    def is_a(self, subject: Bound, class_iri: str, *, subclasses: bool) -> c.Test:
        """Return the test that something is of a class, by the table that it is in or else by the ontology."""
        classes = self.values.ontology.with_subclasses([class_iri]) if subclasses else {class_iri}
        listed = [each for iri in sorted(classes) for each in self.vocabulary.subjects("rdf:type", URIRef(iri))]
        if not isinstance(subject, Stored):
            return c.Constant(subject in listed)
        focus = subject.focus
        if focus.is_node:
            if RDF_TYPE in focus.by_property:
                raise unsupported("rdfs:subClassOf* after a column that holds rdf:type")
            is_known = class_iri in self.values.ontology.classes or class_iri in focus.classes
            if not (is_known or self.references.rows_of(class_iri)):
                raise NotCheckable(
                    f"The query asks for the class <{class_iri}>, which no table is assigned to and the ontology "
                    "does not have. Correct it, or declare it as an rdfs:Class."
                )
            return has_type(focus, lambda own: bool(own & classes), self.references)
        if keys := self.references.keys_of(class_iri):
            known = {each.row.table for each in self.references.known_referents(focus)}
            wanted = [key for key in keys if key.row.own_classes & classes and (not known or key.row.table in known)]
            return at(subject, either(c.KeyOf(self.references.key_of(key)) for key in wanted))
        if not listed:
            raise NotCheckable(
                f"No table is assigned to the class <{class_iri}>, and the ontology lists no instance of it. "
                "Add its contract to the run."
            )
        return self.values.among(subject, listed)

    def _from_ontology(self, triple: a.Triple, bindings: Bindings, then: Then) -> c.Test:
        terms = (triple.subject, triple.object)
        ends = [lookup(term, bindings) for term in terms]
        if any(isinstance(end, Derived) for end in ends):
            raise unsupported("a computed value to look something up by")
        pairs = self._pairs(triple, *(end if isinstance(end, Identifier) else None for end in ends))
        if not pairs and isinstance(triple.subject, URIRef) and self.references.holders_of(triple.predicate):
            raise NotCheckable(
                f"The query asks about the row <{triple.subject}>, and a row has no IRI. Find it by its key's property."
            )
        is_named = any(not isinstance(term, Variable) for term in terms)
        if not pairs and (any(isinstance(end, Stored) for end in ends) or (is_named and None in ends)):
            said = [end.n3() if isinstance(end, Identifier) else "..." for end in ends]
            raise NotCheckable(
                f"The query looks for {said[0]} <{triple.predicate}> {said[1]}, and neither a column nor the given "
                "files and models have that. Add the vocabulary."
            )
        # All the constants that one column may hold become one list.
        listed = next((index for index, end in enumerate(ends) if isinstance(end, Stored)), 0)
        groups = defaultdict(list)
        for pair in pairs:
            groups[pair[1 - listed]].append(pair[listed])
        tests = []
        for other in sorted(groups, key=self.vocabulary.graph.content):
            rest = partial(self._match_constant, terms[1 - listed], other, then)
            if isinstance(column := ends[listed], Stored):
                names_its_scheme = short(triple.predicate) in MEMBERSHIP
                meant = groups[other] if names_its_scheme else self.shared_codes.meant_by(column.focus, groups[other])
                tests.append(both(self.values.among(column, meant), rest(bindings)))
            else:
                tests += [self._match_constant(terms[listed], each, rest, bindings) for each in groups[other]]
        return either(tests)

    def _match_constant(self, term: Identifier, value: Identifier, then: Then, bindings: Bindings) -> c.Test:
        known = lookup(term, bindings)
        if isinstance(known, Identifier):
            return then(bindings) if known == value else FALSE
        if isinstance(known, Stored) and is_resource(value):
            return both(self.values.among(known, [value]), then(bindings))
        return self.match(term, bindings, then, value)

    def _pairs(
        self, triple: a.Triple, subject: Identifier | None = None, value: Identifier | None = None
    ) -> list[tuple[Identifier, Identifier]]:
        """Return the subjects and objects that the ontology has for the triple, given those ends that are constants."""
        graph, predicate = self.vocabulary.graph, short(triple.predicate)
        start = subject if subject is not None else value
        if start is None:
            if triple.repeat:
                raise unsupported(f"the repeated path <{triple.predicate}>{triple.repeat} with no constant at one end")
            return sorted(graph.pairs(predicate), key=lambda pair: graph.content(pair[0]))
        inverse = subject is None
        found = set(self.vocabulary.subjects(predicate, start) if inverse else graph.objects(start, predicate))
        if triple.repeat:
            found = self.vocabulary.closure(
                {*found, start} if triple.repeat == "*" else found, predicate, inverse=inverse
            )
        ends = sorted(found, key=graph.content)
        return [(end, start) for end in ends] if inverse else [(start, end) for end in ends if value in (None, end)]


class SharedCodes:
    """Tells which concept a query's column means by a code that several concepts have, as two schemes often do."""

    def __init__(self, references: References) -> None:
        self._references = references
        self._listed: dict[Focus, set[str]] = {}

    def meant_by(self, column: Focus, concepts: Sequence[Identifier]) -> list[Identifier]:
        """Return the concepts without those whose code means another in this column.

        Raises `NotCheckable` if a code may mean one of them, or may mean some other concept.
        """
        if not self._references.concepts_alike:
            return list(concepts)
        if column not in self._listed:
            self._listed[column] = self._references.listed_for(column)
        kept, given = [], set(map(str, concepts))
        for concept in concepts:
            alike = self._references.concepts_alike.get(str(concept), {str(concept)})
            possible = alike & self._listed[column] or alike
            if str(concept) not in possible:
                continue
            if others := possible - given:
                raise NotCheckable(
                    f"<{concept}> and <{min(others)}> have the same {self._references.request.iri_match}, "
                    f"so column {column.label} may mean either. "
                    "Give its property one vocabulary, with dq:inScheme."
                )
            kept.append(concept)
        return kept
