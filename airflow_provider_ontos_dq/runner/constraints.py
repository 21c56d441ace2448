"""What a check asserts, free of SQL and of column types.

A `Test` is true or false of one node: a row, a struct or a single value. A `TableTest` needs many rows.
"""

from __future__ import annotations

from dataclasses import dataclass

from .codec import Tagged, Word

Path = tuple[str, ...]
"""Physical field names leading from a node to its values, through structs and arrays. Empty: the node itself."""

Paths = tuple[Path, ...]
"""All the places that hold one property. Its values are their union."""


class Kind(Word):
    """The families of values that can be compared with each other."""

    STRING = "string"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    DATETIME = "dateTime"
    TIME = "time"
    CODE = "code"
    """Text that stands for an IRI. It matches the lexical form of a value of any type."""


class Op(Word):
    LT = "<"
    LE = "<="
    GT = ">"
    GE = ">="


@dataclass(frozen=True, order=True)
class Term:
    """A constant, in its XSD lexical form. A `DATETIME` is in UTC, without the zone."""

    kind: Kind
    text: str


class Constraint(Tagged):
    pass


class Test(Constraint):
    __test__ = False  # not a pytest class


@dataclass(frozen=True)
class Constant(Test):
    holds: bool


@dataclass(frozen=True)
class Datatype(Test):
    name: str
    """The local name of an XSD datatype."""


@dataclass(frozen=True)
class NodeKind(Test):
    """A struct is a blank node, a scalar is a literal, and a string that spells an absolute IRI is also an IRI."""

    iri: bool = False
    blank: bool = False
    literal: bool = False
    reference: bool = False
    """Scalars here are keys or codes that stand for IRIs."""


@dataclass(frozen=True)
class Length(Test):
    op: Op
    limit: int


@dataclass(frozen=True)
class Pattern(Test):
    """A search, already translated for each engine."""

    java: str
    rust: str | None
    """None when it needs lookaround or back-references, which Sail lacks."""
    recursive: bool = False
    """Java matches it with one stack frame for each repetition."""


@dataclass(frozen=True)
class OneOf(Test):
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Bound(Test):
    op: Op
    limit: Term


@dataclass(frozen=True)
class Reference:
    """The key of another table of the plan, or of one in its ``references``."""

    table: str
    """`TablePlan.key`."""
    columns: tuple[str, ...]


@dataclass(frozen=True)
class KeyOf(Test):
    """The value occurs in a one-column key."""

    target: Reference


@dataclass(frozen=True)
class IfStruct(Test):
    then: Test
    otherwise: Test


@dataclass(frozen=True)
class Not(Test):
    test: Test


@dataclass(frozen=True)
class AllOf(Test):
    tests: tuple[Test, ...]


@dataclass(frozen=True)
class AnyOf(Test):
    tests: tuple[Test, ...]


@dataclass(frozen=True)
class ExactlyOne(Test):
    tests: tuple[Test, ...]


@dataclass(frozen=True)
class Each(Test):
    """Every value passes."""

    paths: Paths
    test: Test


@dataclass(frozen=True)
class Count(Test):
    """The number of distinct values, or of those that pass ``where``, is within a limit."""

    paths: Paths
    op: Op
    limit: int
    where: Test | None = None


@dataclass(frozen=True)
class Pair(Test):
    """Base of the comparisons between two sets of values."""

    paths: Paths
    others: Paths
    text_as: Kind | None = None
    """What strings hold, when both sides are strings."""


@dataclass(frozen=True)
class Equals(Pair):
    pass


@dataclass(frozen=True)
class Disjoint(Pair):
    pass


@dataclass(frozen=True)
class LessThan(Pair):
    or_equal: bool = False


class TableTest(Constraint):
    pass


@dataclass(frozen=True)
class Unique(TableTest):
    """No other row has the same key. A key with a missing part is no key."""

    key: tuple[Paths, ...]


@dataclass(frozen=True)
class Broken(TableTest):
    """Known, when compiling, to be impossible to run. It closes the gate."""

    reason: str
