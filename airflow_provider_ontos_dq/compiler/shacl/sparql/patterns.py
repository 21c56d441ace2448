"""Translates a query's graph pattern into the test that it has a solution.

The translation runs the query once, symbolically. A variable is bound to a column, and each choice that depends on
the data, such as whether an ``OPTIONAL`` matches, becomes a branch of the test.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from rdflib.term import Identifier, Variable

from ....errors import NotCheckable
from ....model import constraints as c
from ...focus import Focus
from ..logic import FALSE, TRUE
from ..navigation import Navigator, NoColumn
from ..read import algebra as a
from ..read.graph import RDF_TYPE
from .bindings import Stored, Values, both, either, is_resource, negated
from .expressions import Bindings, Expressions
from .triples import Then, Triples, lookup

MAX_STEPS = 2000

_UNTIED = 9


def translate(query: a.Select, focus: Focus, navigator: Navigator) -> tuple[c.Test | None, set[str]]:
    """Return the test that the query has no solution for the focus, and remarks for its author.

    The test is None if the query can have no solution, because a property has no column.
    Raises `NotCheckable`, naming the construct, if the test would not be exact.
    """
    if unbound := sorted(a.never_bound(query.pattern)):
        raise NotCheckable(f"The query reads ?{unbound[0].split('#')[0]}, a variable that is never bound. Correct it.")
    solver = _Solver(query.pattern, navigator)
    this = solver.values.stored(focus, is_subject=a.THIS in solver.triples.subjects and not focus.is_scalar)
    try:
        found = solver.exists(query.pattern, {a.THIS: this})
    except RecursionError:
        raise NotCheckable("The query has too many parts. Split it.") from None
    remarks = solver.expressions.remarks
    if missing := solver.triples.without_column():
        for start, iri in missing:
            navigator.record_missing(start, iri)
        if found != FALSE:
            raise NoColumn(f"<{min(iri for _, iri in missing)}>")
        if not remarks:
            return None, remarks
    asks_for_type = any(isinstance(part, a.IsA) or part == RDF_TYPE for part in a.walk(query.pattern))
    if found == FALSE and (remarks or not asks_for_type):
        cause = min(
            remarks, default="Look for a variable that is unbound where it is read, or a condition that is never true."
        )
        raise NotCheckable(f"The query finds nothing, whatever the table holds. {cause}")
    return c.Let(this.variable.name, negated(found)), remarks


class _Solver:
    def __init__(self, query: a.Pattern, navigator: Navigator) -> None:
        self.values = Values(navigator.references)
        subjects = {part.subject for part in a.walk(query) if isinstance(part, a.Triple | a.IsA)}
        self.triples = Triples(self.values, navigator, subjects)
        self.expressions = Expressions(self.values, self.exists)
        self.steps = 0

    def exists(self, pattern: a.Pattern, bindings: Bindings) -> c.Test:
        """Return the test that the pattern has a solution, with the values of ``bindings`` put in for its variables."""
        return self._solve(pattern, set(bindings), lambda _: TRUE, bindings)

    def _solve(self, pattern: a.Pattern, given: set[Variable], then: Then, bindings: Bindings) -> c.Test:
        """Return the test that ``then`` holds for some solution. ``given`` are the variables that were put in."""
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise NotCheckable(f"The query takes more than the limit of {MAX_STEPS:,} steps to translate. Split it.")
        if isinstance(pattern, a.Union):
            return either(self._solve(part, given, then, bindings) for part in pattern.parts)
        if not isinstance(pattern, a.Filter | a.Optional | a.Bind):
            return self._join(pattern.parts if isinstance(pattern, a.Join) else [pattern], given, then, bindings)
        _require_in_scope(pattern, bindings.keys() - given)
        if isinstance(pattern, a.Filter):
            rest = partial(self._filter, pattern.condition, then)
        elif isinstance(pattern, a.Optional):
            rest = partial(self._optional, pattern, given, then)
        else:
            rest = partial(self._bind, pattern, then)
        return self._solve(pattern.pattern, given, rest, bindings)

    def _filter(self, condition: a.Expression, then: Then, bindings: Bindings) -> c.Test:
        kept = self.expressions.truth(condition, bindings).true
        return FALSE if kept == FALSE else both(kept, then(bindings))

    def _optional(self, pattern: a.Optional, given: set[Variable], then: Then, bindings: Bindings) -> c.Test:
        def matched(rest: Then) -> c.Test:
            return self._solve(pattern.optional, given, partial(self._filter, pattern.condition, rest), bindings)

        return either([matched(then), both(negated(matched(lambda _: TRUE)), then(bindings))])

    def _bind(self, pattern: a.Bind, then: Then, bindings: Bindings) -> c.Test:
        cases = [case for case in self.expressions.cases(pattern.value, bindings) if case[0] != FALSE]
        tests = [both(test, self.triples.match(pattern.variable, bindings, then, value)) for test, value in cases]
        error = negated(either(test for test, _ in cases))
        return either(tests if error == FALSE else [*tests, both(error, then(bindings))])

    def _join(self, parts: Sequence[a.Pattern], given: set[Variable], then: Then, bindings: Bindings) -> c.Test:
        if not parts:
            return then(bindings)
        index = min(range(len(parts)), key=lambda index: self._cost(parts[index], bindings))
        first, rest = parts[index], partial(self._solve, a.Join((*parts[:index], *parts[index + 1 :])), given, then)
        if not isinstance(first, a.Triple | a.IsA | a.Same):
            return self._solve(first, given, rest, bindings)
        if self._cost(first, bindings) == _UNTIED:
            raise NotCheckable(
                f"The query has a triple about ?{first.subject.split('#')[0]} that nothing ties to $this, so one row "
                "would decide for all the others. If $this is meant, write that."
            )
        if isinstance(first, a.Triple):
            return self.triples.solve(first, bindings, rest)
        subject = lookup(first.subject, bindings)
        if isinstance(first, a.IsA):
            assert subject is not None
            return both(self.triples.is_a(subject, first.class_iri, subclasses=True), rest(bindings))
        if subject is None:
            return self.triples.match(first.subject, bindings, rest, bindings[Variable(first.object)])
        return self.triples.match(first.object, bindings, rest, subject)

    def _cost(self, part: a.Pattern, bindings: Bindings) -> int:
        """Return a part's rank in a join: constants first, then columns, then joins by key, then joins by value."""
        if isinstance(part, a.IsA):
            return _UNTIED if lookup(part.subject, bindings) is None else 1
        if not isinstance(part, a.Triple | a.Same):
            is_tied = not a.always_bound(part).isdisjoint(bindings)
            return 3 if is_tied or not a.always_bound(part) else 7
        subject, value = lookup(part.subject, bindings), lookup(part.object, bindings)
        if subject is not None:
            if isinstance(subject, Identifier):
                return 0
            return 1 if value is not None else 2
        if isinstance(value, Stored):
            return 4 if is_resource(value) else 5
        is_listed = value is not None and isinstance(part, a.Triple) and not self.triples.is_in_tables(part.predicate)
        return 6 if is_listed else _UNTIED


def _require_in_scope(pattern: a.Filter | a.Optional | a.Bind, outside: set[Variable]) -> None:
    """Refuse a group that reads a variable which only another group binds. SPARQL evaluates each group on its own."""
    if isinstance(pattern, a.Optional):
        read = a.mentions((pattern.optional, pattern.condition))
    else:
        read = a.mentions(pattern.condition if isinstance(pattern, a.Filter) else pattern.value)
    if hidden := sorted((read.keys() & outside) - a.always_bound(pattern.pattern)):
        raise NotCheckable(
            f"The query reads ?{hidden[0].split('#')[0]} in a nested group, and binds it outside that group. "
            "Move the FILTER, OPTIONAL or BIND out of the group."
        )
