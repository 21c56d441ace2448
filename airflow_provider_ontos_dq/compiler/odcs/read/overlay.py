"""Merges a contract file with the same contract in Ontos, which loses rules and physical names on import."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ....errors import InputError
from .model import Contract, Property, Schema


def source_id(document: Mapping[str, object]) -> str | None:
    """Return the id that a contract had before Ontos replaced it."""
    entries = document.get("customProperties")
    found = (
        (e.get("value") for e in entries if isinstance(e, Mapping) and e.get("property") == "sourceId")
        if isinstance(entries, list)
        else ()
    )
    return next((str(value) for value in found if value), None)


def is_source_of(file: Contract, stored: Contract) -> bool:
    """Return True if Ontos's contract was imported from this file, going by the id or else the name."""
    original = source_id(stored.raw)
    return stored.ontos_id is not None and (
        file.id in (stored.id, original) or (not original and file.name == stored.name)
    )


def overlay(file: Contract, stored: Contract) -> Contract:
    """Return the file's rules and names, with Ontos's id and assignments."""
    if file.version and stored.version and file.version != stored.version:
        raise InputError(
            f"{file.location} is version {file.version} of {file.name}, and Ontos has {stored.version}. "
            "Give the file of that version, or name the matching version in Ontos by its id."
        )
    schemas = {schema.name: schema for schema in stored.schemas}
    if lost := sorted(schemas.keys() - {schema.name for schema in file.schemas}):
        raise InputError(f"{file.location} lacks the schema {lost[0]!r}, which {stored.location} has. Update the file.")
    merged = tuple(
        _schema(schema, schemas[schema.name]) if schema.name in schemas else schema for schema in file.schemas
    )
    return replace(file, id=stored.id, ontos_id=stored.ontos_id, servers=file.servers or stored.servers, schemas=merged)


def _schema(file: Schema, stored: Schema) -> Schema:
    return replace(
        file,
        iris=tuple(sorted({*file.iris, *stored.iris})),
        properties=_properties(file, stored),
        contract_iris=tuple(sorted({*file.contract_iris, *stored.contract_iris})),
        has_own_class=file.has_own_class or stored.has_own_class,
    )


def _properties(file: Schema | Property, stored: Schema | Property) -> tuple[Property, ...]:
    """Merge the properties. Those that only Ontos has come last, so that the file's keep their positions."""
    theirs = {prop.name: prop for prop in stored.properties}
    merged = [
        replace(
            prop,
            iris=tuple(sorted({*prop.iris, *other.iris})),
            properties=_properties(prop, other),
            sensitive=prop.sensitive or other.sensitive,
            public=prop.public or other.public,
        )
        if (other := theirs.pop(prop.name, None))
        else prop
        for prop in file.properties
    ]
    return (*merged, *theirs.values())
