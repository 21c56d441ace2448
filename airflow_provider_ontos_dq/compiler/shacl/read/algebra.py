"""Defines the part of SPARQL's algebra that a table can answer, and analyses the variables of a pattern."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

from rdflib.term import Identifier, Variable

from .graph import RDF_TYPE
from .rules import Rule

THIS = Variable("this")


class Pattern:
    """Base of the graph patterns."""


@dataclass(frozen=True)
class Call:
    """An operator or a function, named as in a query."""

    name: str
    arguments: tuple[Expression, ...]


Expression = Identifier | Call | Pattern
"""A pattern stands for ``EXISTS`` of it."""


@dataclass(frozen=True)
class Triple(Pattern):
    subject: Identifier
    predicate: str
    object: Identifier
    repeat: str = ""
    """``*`` or ``+`` for a repeated predicate."""


@dataclass(frozen=True)
class IsA(Pattern):
    """``rdf:type/rdfs:subClassOf*``, up to a named class."""

    subject: Identifier
    class_iri: str


@dataclass(frozen=True)
class Same(Pattern):
    """The path of no steps."""

    subject: Identifier
    object: Identifier


@dataclass(frozen=True)
class Join(Pattern):
    parts: tuple[Pattern, ...]


@dataclass(frozen=True)
class Union(Pattern):
    parts: tuple[Pattern, ...]


@dataclass(frozen=True)
class Filter(Pattern):
    pattern: Pattern
    condition: Expression


@dataclass(frozen=True)
class Optional(Pattern):
    pattern: Pattern
    optional: Pattern
    condition: Expression


@dataclass(frozen=True)
class Bind(Pattern):
    pattern: Pattern
    variable: Variable
    value: Expression


@dataclass(frozen=True)
class Select(Rule):
    """A SPARQL constraint. A focus node fails if the pattern has a solution in which ``$this`` is that node."""

    pattern: Pattern


def _children(node: object) -> Iterator[object]:
    if isinstance(node, tuple):
        yield from node
    elif isinstance(node, Pattern | Call):
        yield from (getattr(node, field.name) for field in fields(node))  # type: ignore[arg-type]


def walk(node: object) -> Iterator[object]:
    """Yield a pattern or expression, and all that it holds."""
    yield node
    for child in _children(node):
        yield from walk(child)


def mentions(node: object) -> Counter[Variable]:
    """Return how often each variable occurs."""
    return Counter(part for part in walk(node) if isinstance(part, Variable))


def always_bound(pattern: Pattern) -> set[Variable]:
    """Return the variables that every solution binds."""
    if isinstance(pattern, Join):
        return set[Variable]().union(*map(always_bound, pattern.parts))
    if isinstance(pattern, Union):
        return set.intersection(*map(always_bound, pattern.parts))
    if isinstance(pattern, Filter | Optional | Bind):
        return always_bound(pattern.pattern)
    return set(mentions(pattern))


def never_bound(pattern: Pattern) -> set[Variable]:
    """Return the variables that are read, and that no part of the pattern binds."""
    parts = list(walk(pattern))
    bound = mentions(tuple(part for part in parts if isinstance(part, Triple | IsA | Same)))
    return mentions(pattern).keys() - {THIS, *bound, *(part.variable for part in parts if isinstance(part, Bind))}


def join(parts: Iterator[Pattern] | list[Pattern]) -> Pattern:
    """Return the join of the parts, with no join inside a join."""
    flat = tuple(inner for part in parts for inner in (part.parts if isinstance(part, Join) else [part]))
    return flat[0] if len(flat) == 1 else Join(flat)


def without_unused(pattern: Pattern) -> Pattern:
    """Return the pattern without each ``OPTIONAL`` and ``BIND`` whose variables only feed the message."""
    while (pruned := _pruned(pattern, mentions(pattern))) != pattern:
        pattern = pruned
    return pattern


def _pruned(pattern: Pattern, everywhere: Counter[Variable]) -> Pattern:
    if isinstance(pattern, Join | Union):
        parts = [_pruned(part, everywhere) for part in pattern.parts]
        return join(parts) if isinstance(pattern, Join) else Union(tuple(parts))
    if not isinstance(pattern, Filter | Optional | Bind):
        return pattern
    inner = _pruned(pattern.pattern, everywhere)
    if isinstance(pattern, Bind) and everywhere[pattern.variable] == 1:
        return inner
    if isinstance(pattern, Optional):
        own = mentions((pattern.optional, pattern.condition))
        if all(own[variable] == everywhere[variable] for variable in own.keys() - always_bound(inner) - {THIS}):
            return inner
    return replace(pattern, pattern=inner)


def required_classes(pattern: Pattern) -> set[str]:
    """Return classes of which ``$this`` must have one in every solution. Empty if the pattern does not say."""
    if isinstance(pattern, IsA) and pattern.subject == THIS:
        return {pattern.class_iri}
    if isinstance(pattern, Triple) and pattern.subject == THIS and pattern.predicate == RDF_TYPE:
        return set() if isinstance(pattern.object, Variable) else {str(pattern.object)}
    if isinstance(pattern, Filter | Optional | Bind):
        return required_classes(pattern.pattern)
    found = [required_classes(part) for part in pattern.parts] if isinstance(pattern, Join | Union) else []
    return set() if isinstance(pattern, Union) and not all(found) else set[str]().union(*found)
