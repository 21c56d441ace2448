"""Collects what a report must say about contracts before they are compiled: what cannot be checked, and notes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ....model.plan import Note, NoteKind, Severity, Unchecked, unchecked_name
from .model import Contract, Property, Schema

SOME_COLUMN = "properties"
"""The `Unchecked.pointer` of a rule that is on one of a table's columns, when it is not known which."""


def pointer_to(schema: Schema, prop: Property | None) -> str | None:
    """Return the `Unchecked.pointer` of a column. It is None for the table, and for a column that a file lacks."""
    declared = enumerate(schema.raw.get("properties") or ())
    return next((f"properties/{index}" for index, raw in declared if prop and raw is prop.raw), None)


@dataclass
class Remarks:
    unchecked: list[Unchecked] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def not_checked(
        self,
        contract: Contract,
        schema: Schema,
        constraint: str,
        source: str,
        reason: str,
        pointer: str | None = None,
        *,
        severity: Severity | None = Severity.ERROR,
        stem: str = "",
    ) -> None:
        """List a rule that cannot be run. ``severity`` is the rule's own, and ``stem`` is its column."""
        entry = Unchecked(constraint, source, reason, contract.id, schema.name, pointer=pointer, severity=severity)
        self.unchecked.append(replace(entry, check=unchecked_name(schema.name, stem, constraint)))

    def assumed(self, contract: Contract, schema: Schema, source: str, text: str) -> None:
        self.notes.append(Note(NoteKind.ASSUMED, source, text, contract.id, schema.name))

    def extend(self, other: Remarks) -> None:
        self.unchecked += other.unchecked
        self.notes += other.notes
