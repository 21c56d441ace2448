"""What a constraint asks, before it meets a table. The class of a rule decides how the compiler binds it to columns."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import NamedTuple

from ....model import constraints as c
from ....model.measures import Duration


class Step(NamedTuple):
    """One property of a path. An inverse step leads from a value to the things that have it."""

    iri: str
    inverse: bool = False

    def __str__(self) -> str:
        return f"^<{self.iri}>" if self.inverse else f"<{self.iri}>"


PropertyPath = tuple[tuple[Step, ...], ...]
"""Alternatives, each a sequence of steps. An empty sequence is the focus node itself."""


def path_of(iri: str) -> PropertyPath:
    """Return the path that consists of one property."""
    return ((Step(iri),),)


@dataclass(frozen=True)
class ShapeRef:
    """An index into `Ontology.shapes`. Shapes may refer to each other in a circle."""

    index: int


@dataclass(frozen=True)
class Iri:
    """An IRI that a column may hold, with the texts that may stand for it."""

    iri: str
    notations: tuple[str, ...]
    label: str


class Rule:
    """Base of all rules."""


class ValueRule(Rule):
    """Base of the rules that each value must meet on its own. They become one check for each column."""


@dataclass(frozen=True)
class Passes(ValueRule):
    """The value passes at least one of these tests, which are the same for every table."""

    tests: tuple[c.Test, ...]


@dataclass(frozen=True)
class Among(ValueRule):
    """The value is one of these."""

    members: tuple[c.Term | Iri, ...]


@dataclass(frozen=True)
class InstanceOf(ValueRule):
    """The value is an instance of at least one of these classes."""

    classes: tuple[str, ...]


class Logic(enum.Enum):
    """To how many of several shapes a value must conform."""

    ALL = enum.auto()
    ANY = enum.auto()
    ONE = enum.auto()
    NONE = enum.auto()


@dataclass(frozen=True)
class Conforms(ValueRule):
    """The value conforms to all, any, one or none of these shapes."""

    logic: Logic
    shapes: tuple[ShapeRef, ...]


@dataclass(frozen=True)
class HasProperty(ValueRule):
    """The value conforms to a property shape, whose constraints report failures of their own."""

    shape: ShapeRef


@dataclass(frozen=True)
class Closed(ValueRule):
    """The row or struct has values for these properties only."""

    allowed: frozenset[str]


@dataclass(frozen=True)
class Counted(Rule):
    """The number of values, or of those that meet ``where`` and conform to no shape of ``unless``, is in a limit."""

    op: c.Op
    limit: int
    where: ValueRule | None = None
    unless: tuple[ShapeRef, ...] = ()

    @property
    def requires_value(self) -> bool:
        """Whether it is a ``sh:minCount`` of at least 1."""
        return self.op is c.Op.GE and self.limit > 0 and self.where is None


class Relation(enum.Enum):
    """How the values of two paths must compare."""

    EQUAL = enum.auto()
    DISJOINT = enum.auto()
    SUBSET = enum.auto()
    LESS = enum.auto()
    LESS_OR_EQUAL = enum.auto()
    BOTH_OR_NEITHER = enum.auto()


@dataclass(frozen=True)
class Compared(Rule):
    """The values stand in a relation to those of another path."""

    relation: Relation
    other: PropertyPath


@dataclass(frozen=True)
class AsList(Rule):
    """An array, read as one list, passes a test, or each of its members conforms to a shape."""

    test: c.Test | None = None
    members: ShapeRef | None = None


@dataclass(frozen=True)
class Unique(Rule):
    """No two rows share the values of the shape's path, or of these properties."""

    properties: tuple[str, ...] = ()
    among_class: str | None = None
    """The rows of all this class's tables count."""
    among_targets: bool = False
    """The rows of all the tables that the shape targets count."""


@dataclass(frozen=True)
class Measured(Rule):
    """A metric of all the rows is usual for the table or, with a ``limit``, the newest value is at most so old."""

    metric: c.Metric | None = None
    limit: Duration | None = None


@dataclass(frozen=True)
class Describes(Rule):
    """Something that looks like a constraint and constrains nothing. The report notes it."""

    note: str
