"""Declares each SHACL constraint: how its value is read, the rule that it becomes, its message and its manual entry.

A new constraint is one entry of `COMPONENTS`. The compiler knows rules only by their classes, in `rules`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol

from rdflib.term import BNode, Identifier, Literal, URIRef

from ....errors import InvalidShape, NotCheckable
from ....model import constraints as c
from ....model.measures import Duration
from ....model.plan import Dimension
from ....wording import local_name
from ...regex.translate import RegexError, translate
from . import rules as r
from .graph import Graph, short
from .model import BeyondTables
from .paths import read_path
from .sparql import read_select
from .terms import boolean, iri, natural, term, xsd_name
from .vocabulary import Vocabulary

_MAX_VALUE_LENGTH = 200
_LITERAL_OR_IRI = re.compile(r'("(?:[^"\\]|\\.)*")(?:\^\^\S+)?|<([^>]*)>')
_NODE_KINDS = ("IRI", "BlankNode", "Literal", "BlankNodeOrIRI", "BlankNodeOrLiteral", "IRIOrLiteral", "TripleTerm")
_TAGGED = ("rdf:langString", "rdf:dirLangString")
_NO_TAGS = "A table has no language tags"
_NO_STATEMENTS = "A table makes no statements about its values"
_LINE_BREAK = "[\f\r\n\v]"


class Reading(Protocol):
    """What a component may ask of the reader."""

    graph: Graph
    vocabulary: Vocabulary

    def ref(self, node: Identifier) -> r.ShapeRef:
        """Return the reference to a shape, which is then read too."""


Read = Callable[[Reading, Identifier, Identifier], r.Rule | None]
"""Takes the shape and the parameter's value. Returns None if the value switches the constraint off."""


@dataclass(frozen=True)
class Component:
    """One kind of constraint."""

    read: Read
    meaning: str
    """Its line in the manual."""
    message: str = ""
    """What a failing check says after the column's name, if the shape has no ``sh:message``. ``{}`` is the value."""
    message_for_one: str = ""
    """The message for a value of 1, where that reads differently."""
    dimension: Dimension = Dimension.CONFORMITY
    repeatable: bool = False
    needs_path: bool = False
    needs_value: bool = False
    """A property that has no value can violate it."""
    is_node: bool = False
    """The value is a node that may have a name, a message and a severity of its own, and may be deactivated."""

    def default_message(self, subject: str, value_text: str) -> str:
        """Return a sentence such as "amount must be at least 0.", with IRIs cut to their last part."""
        value = _LITERAL_OR_IRI.sub(
            lambda found: found[1] or local_name(found[2]), value_text[: 10 * _MAX_VALUE_LENGTH]
        )
        if len(value) > _MAX_VALUE_LENGTH:
            value = f"{value[:_MAX_VALUE_LENGTH]} .."
        wording = self.message_for_one if value == "1" and self.message_for_one else self.message
        return f"{subject} {wording.format(value)}."


def _one_or_list(reading: Reading, value: Identifier) -> tuple[str, ...]:
    """Return an IRI, or those of a list."""
    iris = tuple(map(iri, reading.graph.items(value) if reading.graph.is_list(value) else [value]))
    if not iris:
        raise InvalidShape("the list must have at least one member")
    return iris


def shape_ref(reading: Reading, value: Identifier) -> r.ShapeRef:
    """Return the reference to the shape that a value names. Raises `InvalidShape` if it names none."""
    if isinstance(value, Literal):
        raise InvalidShape("the value must be a shape")
    facts = reading.graph.facts.get(value, {})
    said = (*facts, *map(short, facts.get("rdf:type", ())))
    # A class that is named in place of its shape would let every value pass.
    if isinstance(value, URIRef) and not any(name.startswith(("sh:", "dq:", "dash:")) for name in said):
        raise InvalidShape(f"the shape <{value}> is defined in none of the given files and models")
    return reading.ref(value)


def _shape(logic: r.Logic) -> Read:
    return lambda reading, shape, value: r.Conforms(logic, (shape_ref(reading, value),))


def _shapes(logic: r.Logic) -> Read:
    return lambda reading, shape, value: r.Conforms(
        logic, tuple(shape_ref(reading, item) for item in reading.graph.items(value))
    )


def _property(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule:
    ref = shape_ref(reading, value)
    if not reading.graph.objects(value, "sh:path"):
        raise InvalidShape("a property shape must have a sh:path")
    return r.HasProperty(ref)


def _datatypes(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule:
    datatypes = _one_or_list(reading, value)
    if all(short(datatype) in _TAGGED for datatype in datatypes):
        raise BeyondTables(_NO_TAGS)
    return r.Passes(tuple(dict.fromkeys(map(_datatype, datatypes))))


def _datatype(datatype: str) -> c.Test:
    name = short(datatype)
    if name == "rdfs:Literal":
        return c.NodeKind(literal=True)
    if name in _TAGGED:
        return c.Datatype("string")
    if not (known := xsd_name(datatype)):
        raise NotCheckable(f"{name} is not among the XSD datatypes that can be judged. Use one of those, or sh:pattern")
    return c.Datatype(known)


def _node_kind(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule:
    names = [short(kind) for kind in _one_or_list(reading, value)]
    if not set(names) <= {f"sh:{kind}" for kind in _NODE_KINDS}:
        raise InvalidShape(f"the value must be one of sh:{', sh:'.join(_NODE_KINDS)}")
    said = " ".join(names)
    return r.Passes((c.NodeKind(iri="IRI" in said, blank="BlankNode" in said, literal="Literal" in said),))


def _class(reading: Reading, shape: Identifier, value: Identifier) -> r.InstanceOf:
    return r.InstanceOf(_one_or_list(reading, value))


def _root_class(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule:
    return r.Among(reading.vocabulary.members(reading.vocabulary.subclasses(_one_or_list(reading, value))))


def _in_scheme(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule:
    members: list[r.Iri] = []
    for scheme in _one_or_list(reading, value):
        if not (concepts := reading.vocabulary.members(reading.vocabulary.concepts(URIRef(scheme)))):
            raise NotCheckable(f"the scheme <{scheme}> has no concepts in the given files and models. Add them")
        members += concepts
    return r.Among(tuple(members))


def _count(op: c.Op) -> Read:
    return lambda reading, shape, value: r.Counted(op, natural(value))


def _bound(op: c.Op) -> Read:
    def read(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule:
        limit = term(value)
        if limit.kind is c.Kind.CODE:
            raise NotCheckable("values of this datatype cannot be ordered. Give a number, a date, a time or a string")
        is_nan = limit.kind is c.Kind.NUMBER and Decimal(limit.text).is_nan()
        return r.Passes((c.Constant(False) if is_nan else c.Bound(op, limit),))

    return read


def _length(op: c.Op) -> Read:
    return lambda reading, shape, value: r.Passes((c.Length(op, natural(value)),))


def _pattern(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule:
    flags = reading.graph.objects(shape, "sh:flags")
    if not all(isinstance(text, Literal) for text in (value, *flags)) or len(flags) > 1:
        raise InvalidShape("the pattern and its sh:flags must each be one string")
    try:
        return r.Passes((translate(str(value), "".join(flags)),))
    except RegexError as error:
        raise InvalidShape(f"the pattern is invalid: {error}") from error


def _member(reading: Reading, value: Identifier) -> c.Term | r.Iri:
    if isinstance(value, BNode):
        raise NotCheckable("no value in a table is a particular blank node. Write a literal or an IRI")
    return reading.vocabulary.member(value) if isinstance(value, URIRef) else term(value)


def _in(reading: Reading, shape: Identifier, value: Identifier) -> r.Among:
    return r.Among(tuple(_member(reading, item) for item in reading.graph.items(value)))


def _has_value(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule:
    among = r.Among((_member(reading, value),))
    return r.Counted(c.Op.GE, 1, among) if reading.graph.objects(shape, "sh:path") else among


def _some(read: Read) -> Read:
    """Return a reader for "at least one value meets this rule"."""

    def read_some(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule:
        rule = read(reading, shape, value)
        assert isinstance(rule, r.ValueRule)
        return r.Counted(c.Op.GE, 1, rule)

    return read_some


def _compared(relation: r.Relation) -> Read:
    def read(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule:
        if isinstance(value, Literal):
            raise InvalidShape("the value must be an IRI or a path")
        return r.Compared(relation, read_path(reading.graph, value))

    return read


def _qualified(op: c.Op) -> Read:
    def read(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule:
        own = reading.graph.objects(shape, "sh:qualifiedValueShape")
        if len(own) != 1:
            raise InvalidShape("it needs exactly one sh:qualifiedValueShape")
        siblings = tuple(shape_ref(reading, sibling) for sibling in _siblings(reading, shape, own[0]))
        return r.Counted(op, natural(value), r.Conforms(r.Logic.ALL, (shape_ref(reading, own[0]),)), siblings)

    return read


def _siblings(reading: Reading, shape: Identifier, own: Identifier) -> list[Identifier]:
    """Return the other qualified shapes of the shape's parents, if a value may count for only one of them."""
    graph = reading.graph
    if not any(boolean(flag) for flag in graph.objects(shape, "sh:qualifiedValueShapesDisjoint")):
        return []
    parents = reading.vocabulary.subjects("sh:property", shape)
    others = (other for parent in parents for other in graph.objects(parent, "sh:property"))
    siblings = {found for other in others for found in graph.objects(other, "sh:qualifiedValueShape")} - {own}
    # A model that is given twice holds a copy of this very shape, which is no sibling.
    copies = {
        found
        for found in siblings
        if graph.origin(found) != graph.origin(own) and graph.content(found) == graph.content(own)
    }
    return sorted(siblings - copies, key=graph.content)


def _closed(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule | None:
    if short(value) == "sh:ByTypes":
        raise NotCheckable("sh:ByTypes is not supported. List the properties, and write sh:closed true")
    graph = reading.graph
    ignored = [iri(item) for head in graph.objects(shape, "sh:ignoredProperties") for item in graph.items(head)]
    paths = [path for child in graph.objects(shape, "sh:property") for path in graph.objects(child, "sh:path")]
    allowed = frozenset([*ignored, *(str(path) for path in paths if isinstance(path, URIRef))])
    return r.Closed(allowed) if boolean(value) else None


def _list_length(op: c.Op) -> Read:
    return lambda reading, shape, value: r.AsList(c.Size(op, natural(value)))


def _if_true(rule: r.Rule) -> Read:
    return lambda reading, shape, value: rule if boolean(value) else None


def _freshness(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule:
    if not isinstance(value, Literal) or not (limit := Duration.parse(str(value))):
        raise InvalidShape('the value must be a length of time, such as "PT4H" or "P2D"')
    return r.Measured(limit=limit)


def _anomaly(reading: Reading, shape: Identifier, value: Identifier) -> r.Rule:
    try:
        return r.Measured(c.Metric(str(value)))
    except ValueError:
        raise InvalidShape(f"the value must be one of the strings {', '.join(c.Metric)}") from None


def _unique_lang(reading: Reading, shape: Identifier, value: Identifier) -> None:
    if boolean(value):
        raise BeyondTables(_NO_TAGS)


def _not_run(reason: str) -> Component:
    def read(reading: Reading, shape: Identifier, value: Identifier) -> None:
        raise NotCheckable(f"{reason}. Write it with SHACL's own constraints, or with sh:sparql")

    return Component(read, f"**Unchecked.** {reason}", repeatable=True, needs_value=True, is_node=True)


def _beyond_tables(reason: str) -> Component:
    def read(reading: Reading, shape: Identifier, value: Identifier) -> None:
        raise BeyondTables(reason)

    return Component(read, f"**A note.** {reason}", repeatable=True, is_node=True)


def _logical(read: Read, meaning: str, message: str) -> Component:
    return Component(read, meaning, message, repeatable=True)


def _pair(relation: r.Relation, meaning: str, message: str, needs_path: bool = False) -> Component:
    return Component(
        _compared(relation),
        meaning,
        message,
        dimension=Dimension.CONSISTENCY,
        repeatable=True,
        needs_path=needs_path,
        needs_value=relation in (r.Relation.EQUAL, r.Relation.BOTH_OR_NEITHER),
    )


_SINGLE_LINE = Component(
    _if_true(r.Passes((c.Not(translate(_LINE_BREAK)),))), "No value has a line break", "must have no line break"
)
_ROOT_CLASS = Component(
    _root_class, "Each value is the class, or one of its subclasses", "must be {} or a subclass of it", repeatable=True
)
_SUBSET = _pair(r.Relation.SUBSET, "Each value is also one of the other property's", "must be among the values of {}")

COMPONENTS = {
    "sh:datatype": Component(
        _datatypes,
        "Each value is in the datatype's value space or, if a string, is a lexical form of it",
        "must be a valid {}",
    ),
    "sh:nodeKind": Component(
        _node_kind,
        "A struct is a blank node, a scalar a literal; a key, or a string that spells an IRI, is an IRI",
        "must be of the kind {}",
    ),
    "sh:class": Component(
        _class,
        "A scalar is a key of the class's tables or, if it has none, one of its listed instances; "
        "a struct is itself assigned to the class",
        "must be a known {}",
        dimension=Dimension.CONSISTENCY,
        repeatable=True,
    ),
    "sh:minCount": Component(
        _count(c.Op.GE),
        "At least so many distinct values; NULL is none",
        "must have at least {} values",
        "must have a value",
        dimension=Dimension.COMPLETENESS,
        needs_value=True,
        needs_path=True,
    ),
    "sh:maxCount": Component(
        _count(c.Op.LE),
        "At most so many distinct values",
        "must have at most {} values",
        "must have at most one value",
        needs_path=True,
    ),
    "sh:minInclusive": Component(_bound(c.Op.GE), "Each value is at least the limit", "must be at least {}"),
    "sh:minExclusive": Component(_bound(c.Op.GT), "Each value is above the limit", "must be greater than {}"),
    "sh:maxInclusive": Component(_bound(c.Op.LE), "Each value is at most the limit", "must be at most {}"),
    "sh:maxExclusive": Component(_bound(c.Op.LT), "Each value is below the limit", "must be less than {}"),
    "sh:minLength": Component(
        _length(c.Op.GE),
        "Each value's text has at least so many characters",
        "must have at least {} characters",
        "must not be empty",
    ),
    "sh:maxLength": Component(
        _length(c.Op.LE),
        "Each value's text has at most so many characters",
        "must have at most {} characters",
        "must have at most one character",
    ),
    "sh:pattern": Component(
        _pattern,
        "The XPath expression, with its `sh:flags`, is found in each value's text",
        "must match {}",
        repeatable=True,
    ),
    "sh:in": Component(_in, "Each value is in the list", "must be one of {}"),
    "dq:inScheme": Component(
        _in_scheme, "Each value is a concept of the SKOS scheme", "must be a concept of {}", repeatable=True
    ),
    "sh:hasValue": Component(
        _has_value, "One of the values is this one", "must have the value {}", repeatable=True, needs_value=True
    ),
    "sh:equals": _pair(r.Relation.EQUAL, "The two properties have the same values", "must equal {}"),
    "sh:disjoint": _pair(r.Relation.DISJOINT, "The two properties share no value", "must differ from {}"),
    "sh:lessThan": _pair(
        r.Relation.LESS, "Each value is below each of the other property's", "must be less than {}", needs_path=True
    ),
    "sh:lessThanOrEquals": _pair(
        r.Relation.LESS_OR_EQUAL, "No value is above one of the other property's", "must be at most {}", needs_path=True
    ),
    "sh:not": _logical(_shape(r.Logic.NONE), "No value conforms to the shape", "must not conform to {}"),
    "sh:and": _logical(_shapes(r.Logic.ALL), "Each value conforms to all the shapes", "must conform to all of {}"),
    "sh:or": _logical(
        _shapes(r.Logic.ANY), "Each value conforms to at least one", "must conform to at least one of {}"
    ),
    "sh:xone": _logical(
        _shapes(r.Logic.ONE), "Each value conforms to exactly one", "must conform to exactly one of {}"
    ),
    "sh:node": _logical(_shape(r.Logic.ALL), "Each value conforms to the shape", "must conform to {}"),
    "sh:property": _logical(_property, "The row, or each struct, conforms to the property shape", "must conform to {}"),
    "sh:qualifiedMinCount": Component(
        _qualified(c.Op.GE),
        "At least so many values conform to `sh:qualifiedValueShape` (and, if disjoint, to no sibling)",
        "must have at least {} values that conform to the qualified shape",
        "must have a value that conforms to the qualified shape",
        dimension=Dimension.COMPLETENESS,
        needs_value=True,
        needs_path=True,
    ),
    "sh:qualifiedMaxCount": Component(
        _qualified(c.Op.LE),
        "At most so many do",
        "must have at most {} values that conform to the qualified shape",
        "must have at most one value that conforms to the qualified shape",
        needs_path=True,
    ),
    "sh:closed": Component(
        _closed,
        "Columns assigned to properties outside the shape and its `sh:ignoredProperties` hold no value",
        "must have no value for a property outside the closed shape",
    ),
    "dq:unique": Component(
        _if_true(r.Unique()),
        "No two rows of the table share a value",
        "must be unique",
        dimension=Dimension.UNIQUENESS,
        needs_path=True,
    ),
    "dq:freshness": Component(
        _freshness,
        "The newest value is at most so old at the end of the slice, or at the run's clock if that is earlier",
        dimension=Dimension.TIMELINESS,
        needs_value=True,
    ),
    "dq:anomaly": Component(
        _anomaly,
        "The metric is usual for this table: `rowCount`, `nullValues`, `distinctValues`, `mean` or `sum`",
        repeatable=True,
    ),
    "dash:uniqueValueForClass": Component(
        lambda reading, shape, value: r.Unique(among_class=iri(value)),
        "No two rows share a value, in this table and all the tables of the class",
        "must be unique",
        dimension=Dimension.UNIQUENESS,
        repeatable=True,
        needs_path=True,
    ),
    "sh:uniqueValuesFor": Component(
        lambda reading, shape, value: r.Unique(_one_or_list(reading, value), among_targets=True),
        "No two rows, in all the tables that the shape targets, share the values of a property or of a list of them",
        "must not share {} with another row",
        dimension=Dimension.UNIQUENESS,
        repeatable=True,
    ),
    "sh:sparql": Component(
        lambda reading, shape, value: read_select(reading.graph, value, shape),
        "The query has no solution for the row. See [SPARQL](#sparql)",
        "must meet the SPARQL constraint {}",
        dimension=Dimension.CONSISTENCY,
        repeatable=True,
        needs_value=True,
        is_node=True,
    ),
    "sh:singleLine": _SINGLE_LINE,
    "sh:someValue": Component(
        _some(_shape(r.Logic.ALL)),
        "At least one value conforms to the shape",
        "must have a value that conforms to {}",
        needs_value=True,
        repeatable=True,
    ),
    "sh:subsetOf": _SUBSET,
    "sh:rootClass": _ROOT_CLASS,
    "sh:memberShape": _logical(
        lambda reading, shape, value: r.AsList(members=shape_ref(reading, value)),
        "Each item of the array conforms to the shape",
        "must have only items that conform to {}",
    ),
    "sh:minListLength": Component(
        _list_length(c.Op.GE),
        "The array has at least so many items, repeats included",
        "must have at least {} items",
        "must have an item",
    ),
    "sh:maxListLength": Component(
        _list_length(c.Op.LE),
        "The array has at most so many items, repeats included",
        "must have at most {} items",
        "must have at most one item",
    ),
    "sh:uniqueMembers": Component(
        _if_true(r.AsList(c.DistinctItems())), "The array repeats no item", "must not repeat an item"
    ),
    "dash:singleLine": _SINGLE_LINE,
    "dash:subSetOf": _SUBSET,
    "dash:rootClass": _ROOT_CLASS,
    "dash:coExistsWith": _pair(
        r.Relation.BOTH_OR_NEITHER,
        "Both properties have a value, or neither has",
        "must have a value exactly when {} has one",
        needs_path=True,
    ),
    "dash:hasValueIn": Component(
        _some(_in), "At least one value is in the list", "must have a value among {}", repeatable=True, needs_value=True
    ),
    "dash:hasValueWithClass": Component(
        _some(_class),
        "At least one value meets `sh:class`",
        "must have a value that is a known {}",
        needs_value=True,
        dimension=Dimension.CONSISTENCY,
        repeatable=True,
    ),
    "dash:nonRecursive": Component(
        _if_true(r.Compared(r.Relation.DISJOINT, ((),))),
        "No value is the row's own key",
        "must not refer to its own row",
        dimension=Dimension.CONSISTENCY,
        needs_path=True,
    ),
}

NOT_RUN = {
    "sh:languageIn": _beyond_tables(_NO_TAGS),
    "sh:uniqueLang": Component(_unique_lang, f"**A note.** {_NO_TAGS}"),
    "sh:js": _not_run("JavaScript cannot run on a table"),
    "sh:expression": _not_run("A node expression cannot run on a table"),
    "sh:nodeByExpression": _not_run("A node expression cannot run on a table"),
    "sh:reifierShape": _beyond_tables(_NO_STATEMENTS),
    "sh:reificationRequired": _beyond_tables(_NO_STATEMENTS),
}

NO_CONSTRAINT = {
    "sh:rule": Component(
        lambda reading, shape, value: r.Describes("An inference rule (sh:rule) constrains nothing, and is not run."),
        "An inference rule",
        repeatable=True,
    ),
}

COMPANIONS = {
    "sh:flags": ("sh:pattern",),
    "sh:ignoredProperties": ("sh:closed",),
    "sh:qualifiedValueShape": ("sh:qualifiedMinCount", "sh:qualifiedMaxCount"),
    "sh:qualifiedValueShapesDisjoint": ("sh:qualifiedValueShape",),
}
"""Parameters that only modify another, one of which must be there."""

DASH_CONSTRAINTS = frozenset(
    f"dash:{name}" for name in ("closedByTypes", "reifiableBy", "stem", "symmetric", "uriStart")
)
"""The DASH constraints that do not run. The rest of DASH describes forms and views, and constrains nothing."""
