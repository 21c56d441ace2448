"""Spreads the shapes of a contract's class over the contract's tables.

A contract that is assigned to a class as a whole may keep that class's properties in several tables.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..focus import Focus
from ..odcs.read.model import Schema
from ..references import References
from .targets import Targeted


def on_row(row: Focus, references: References) -> Iterator[Targeted]:
    """Yield the shapes that the row's own classes and properties select, and those of its contract's classes."""
    schema, index = row.element, references.index
    assert isinstance(schema, Schema)
    own = set()
    for targeted in index.on(row):
        if targeted.class_iri:
            own.add(targeted.shape)
        is_contracts = not schema.has_own_class and targeted.class_iri in row.contract_classes
        if not (is_contracts and (elsewhere := _in_other_tables(targeted, references))):
            yield targeted
        elif index.reads(targeted.shape, row):
            yield replace(targeted, elsewhere=elsewhere)
    for iri in sorted(row.contract_classes - row.classes):
        for shape in index.classes.get(iri, ()):
            if shape not in own and (index.reads(shape, row) or _has_typo(Targeted(shape, row), references)):
                yield Targeted(shape, row, class_iri=iri, values_only=True)


def _has_typo(targeted: Targeted, references: References) -> bool:
    read = references.index.properties_read(targeted.shape)
    return any(found.misspelt for iri, found in references.lookalikes.of(targeted.focus).items() if iri in read)


def _in_other_tables(targeted: Targeted, references: References) -> frozenset[str]:
    """Return the shape's properties that only other tables of the contract have.

    A table with a column that looks like one of them has probably lost its assignment, and is held to the whole shape.
    """
    row = targeted.focus
    lacking = references.index.properties_read(targeted.shape) - row.by_property.keys()
    if not lacking.isdisjoint(references.lookalikes.of(row)):
        return frozenset()
    return lacking & references.properties_by_contract[row.table[0]]
