"""Compiles a shape once for all the tables that have the same columns for it, as those of a class hierarchy do."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from ..check_set import CheckSet
from .read import rules as r
from .read.graph import RDF_TYPE
from .read.model import Ontology, Shape

if TYPE_CHECKING:
    from .lookalikes import Lookalikes
    from .targets import Targeted


class CompiledShapes:
    """Keeps the checks of each shape that reads only plain columns of its own row. Any other is compiled each time."""

    def __init__(self, ontology: Ontology) -> None:
        self._ontology = ontology
        self._properties: dict[Shape, tuple[str, ...] | None] = {}
        self._compiled: dict[Hashable, CheckSet] = {}

    def add(
        self,
        targeted: Targeted,
        checks: CheckSet,
        compile_into: Callable[[Targeted, CheckSet], None],
        lookalikes: Lookalikes,
    ) -> None:
        """Add the checks of a targeted shape to those of its table."""
        key = self._key(targeted, lookalikes)
        if key is None:
            compile_into(targeted, checks)
            return
        if key not in self._compiled:
            compiled = CheckSet(checks.contract, checks.schema)
            compile_into(targeted, compiled)
            self._compiled[key] = compiled
        checks.update(self._compiled[key])

    def _key(self, targeted: Targeted, lookalikes: Lookalikes) -> Hashable | None:
        """Return all that the shape's checks depend on, or None if they depend on the table itself."""
        shape, row = targeted.shape, targeted.focus
        if not row.is_row or targeted.values_only or targeted.elsewhere:
            return None
        if shape not in self._properties:
            self._properties[shape] = _own_properties(shape, self._ontology)
        if (properties := self._properties[shape]) is None:
            return None
        columns = [column for iri in properties for column in row.by_property.get(iri, ())]
        has_relationships = any(each.element.raw.get("relationships") for each in (row, *columns))
        if has_relationships or any(column.is_node for column in columns):
            return None
        described = tuple(
            (column.path, column.declared_type, column.declared_kind, column.array_depth, column.iris)
            for column in columns
        )
        if not lookalikes.of(row).keys().isdisjoint(properties):
            return None
        return shape, targeted.class_iri, targeted.property_iri, targeted.only_with, targeted.only_if, described


def _own_properties(shape: Shape, ontology: Ontology) -> tuple[str, ...] | None:
    """Return the properties of the row that a shape reads. None if it does more than test and count their values."""
    properties: dict[str, None] = {}
    seen = {(shape, True)}
    waiting = [(shape, True)]
    while waiting:
        current, on_row = waiting.pop()
        if current.path_text and not current.path:
            return None
        if current.path:
            if not on_row or current.property_iri in (None, RDF_TYPE) or len(current.path[0]) != 1:
                return None
            properties[current.path[0][0].iri], on_row = None, False
        for rule in current.rules(r.Rule):
            refs = _inner_shapes(rule, on_row)
            if refs is None:
                return None
            new = [entry for ref in refs if (entry := (ontology[ref], on_row)) not in seen]
            seen.update(new)
            waiting += new
    return tuple(properties)


def _inner_shapes(rule: r.Rule, on_row: bool) -> tuple[r.ShapeRef, ...] | None:
    """Return the shapes that a rule refers to. None unless the rule is known to read nothing but its values."""
    if isinstance(rule, r.HasProperty):
        return (rule.shape,)
    if isinstance(rule, r.Conforms):
        return rule.shapes
    if on_row:
        return () if isinstance(rule, r.Describes) else None
    if isinstance(rule, r.Counted):
        inner = _inner_shapes(rule.where, on_row) if rule.where else ()
        return None if inner is None else (*inner, *rule.unless)
    return () if isinstance(rule, r.Passes | r.Among | r.InstanceOf | r.Describes) else None
