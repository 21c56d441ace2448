"""Follows a property path from a focus to the columns that hold its values, through structs and through keys.

The values of a path that ends in ``rdf:type`` are the classes of the tables that a key is in.
"""

from __future__ import annotations

from collections.abc import Callable

from ...errors import NotCheckable
from ...model import constraints as c
from ..focus import RDF_VALUE, Focus
from ..references import References
from .logic import TRUE, any_of
from .read import rules as r
from .read.rules import PropertyPath, Step


class NoColumn(NotCheckable):
    """No column is assigned to a path."""

    def __init__(self, path_text: str, in_other_table: bool = False) -> None:
        super().__init__(f"No column is assigned to {path_text}. Assign one.")
        self.in_other_table = in_other_table


class Navigator:
    """Serves one check, and gathers the links that its paths take."""

    def __init__(self, references: References) -> None:
        self.references = references
        self.links: dict[str, c.Link] = {}
        self.has_left_table = False
        """Whether the last path went through a key."""
        self.missing: list[tuple[Focus, str]] = []
        """The properties that paths asked for and that have no column, each after the row or struct that lacks it."""

    def joined(self, test: c.Test) -> c.Test:
        """Return the test together with the links taken so far."""
        return c.Joined(tuple(link for _, link in sorted(self.links.items())), test) if self.links else test

    def places(self, focus: Focus, path: PropertyPath) -> list[Focus]:
        """Return the columns, and the rows, that are a path's values. Raises `NotCheckable` if it leads nowhere."""
        found: dict[c.Path, Focus] = {}
        self.has_left_table = False
        for steps in path:
            level = [focus]
            for step in steps:
                starts, level = level, [reached for start in level for reached in self.step(start, step)]
                if not level:
                    for start in starts:
                        self.record_missing(start, step.iri)
            found |= {place.path: place for place in level}
        return list(found.values())

    def record_missing(self, start: Focus, iri: str) -> None:
        """Record that a step from a row, a struct or a key found no column."""
        holders = [start] if start.is_node else [each.row for each in self.references.known_referents(start)]
        self.missing += [(holder, iri) for holder in holders]

    def step(self, focus: Focus, step: Step) -> list[Focus]:
        """Return what one step leads to. A path to it from the focus goes on from the focus's own path."""
        self.has_left_table |= step.inverse or not focus.is_node
        if step.inverse:
            return self._referring_rows(focus, step.iri)
        if focus.is_node:
            return focus.by_property.get(step.iri, [])
        if step.iri == RDF_VALUE:
            return [focus]
        return [place for row in self.referred_rows(focus, step.iri) for place in row.by_property.get(step.iri, ())]

    def referred_rows(self, column: Focus, having: str | None = None) -> list[Focus]:
        """Return the rows that a column's value is the key of, in the tables that have a column for ``having``."""
        if not (referents := self.references.referents(column)):
            raise NotCheckable(
                f"Column {column.label} is not a struct and refers to no table, so "
                f"{having or 'its properties'} cannot be reached from it. Declare its fields in the contract, "
                "or say what it refers to, with sh:class or a relationship."
            )
        return [
            self._link(column, referent.row, ((referent.column,),), column.label)
            for referent in referents
            if having is None or having in referent.row.by_property
        ]

    def _referring_rows(self, focus: Focus, iri: str) -> list[Focus]:
        """Return the rows, of all the tables at hand, whose column for the property holds the focus."""
        references = self.references
        if focus.is_node and not focus.is_row:
            raise NotCheckable(
                f"An inverse path cannot start at {focus.label}, as a struct has no key. Start at the row."
            )
        holders = references.holders_of(iri)
        if struct := next((holder for holder in holders if not holder.is_row), None):
            raise NotCheckable(
                f"An inverse path cannot lead to {struct.label}, as it is a struct and not a row. "
                "Put the rule on that struct's shape."
            )
        found = []
        for row in references.in_environment(holders):
            by_source: dict[Focus, list[Focus]] = {}
            for column in row.by_property[iri]:
                if source := self._source(focus, column):
                    by_source.setdefault(source, []).append(column)
            for source, columns in by_source.items():
                label = ".".join(filter(None, (focus.label, f"{row.element.name}_by_{columns[0].label}")))
                found.append(self._link(source, row, tuple(column.path for column in columns), label))
        if not found:
            raise NotCheckable(
                f"No table of the run has a column for <{iri}> that refers to this one. Add its contract."
            )
        return found

    def _source(self, focus: Focus, column: Focus) -> Focus | None:
        """Return the column whose value ``column`` would hold to mean the focus. None if it cannot mean the focus."""
        if column.is_node:
            return None
        if not focus.is_row:
            return focus if self.references.may_mean_the_same(focus, column) else None
        if not (referents := self.references.known_referents(column)):
            return self.references.key_column(focus)
        names = [referent.column for referent in referents if referent.row.is_same_table(focus)]
        return next((field for field in focus.fields if field.path[-1] in names), None)

    def _link(self, source: Focus, row: Focus, columns: c.Paths, label: str) -> Focus:
        table = self.references.table_of(row)
        name = f"{table}({', '.join('.'.join(column) for column in columns)})"
        self.links[name] = c.Link(name, table, columns)
        return source.joined_to(row, name, label)


def has_type(place: Focus, wanted: Callable[[set[str]], bool], references: References) -> c.Test:
    """Return the test that the classes assigned to a row or struct, or to a table that has the key, are wanted."""
    if place.is_node:
        return c.Constant(wanted(place.own_classes))
    if references.holds_codes(place):
        raise NotCheckable(f"Column {place.label} holds a vocabulary, whose types are not looked up. Use sh:class.")
    tables = references.known_referents(place) or references.keyed_tables()
    keys = [references.key_of(table) for table in tables if wanted(table.row.own_classes)]
    return any_of(map(c.KeyOf, keys)) if keys else c.Constant(False)


def type_test(rule: r.Rule | None, focus: Focus, places: list[Focus], references: References) -> c.Test:
    """Return the test on the focus that the types of the values at ``places`` meet a rule."""

    def count(wanted: Callable[[set[str]], bool], op: c.Op, limit: int) -> c.Test:
        where = tuple(has_type(place, wanted, references) for place in places)
        return c.Count(tuple(map(focus.path_to, places)), op, limit, where)

    if isinstance(rule, r.Among):
        if not all(place.is_node for place in places) and not any(map(references.rows_of, _iris(rule))):
            raise NotCheckable("No table is assigned to any of the listed classes. Add their contracts to the run.")
        return count(lambda classes: not classes <= _iris(rule), c.Op.LE, 0)
    if isinstance(rule, r.Passes) and any(isinstance(test, c.NodeKind) and test.iri for test in rule.tests):
        return TRUE
    if isinstance(rule, r.Counted) and rule.op is c.Op.GE and rule.limit <= 1:
        if rule.where is None:
            return count(bool, rule.op, rule.limit)
        if isinstance(among := rule.where, r.Among):
            return count(lambda classes: bool(classes & _iris(among)), rule.op, rule.limit)
    raise NotCheckable(
        "On rdf:type, only sh:in, sh:hasValue, sh:minCount 1 and sh:nodeKind sh:IRI are supported. Use one of those."
    )


def _iris(rule: r.Among) -> set[str]:
    return {member.iri for member in rule.members if isinstance(member, r.Iri)}
