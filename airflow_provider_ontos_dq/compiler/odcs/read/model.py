"""The parts of a contract that the compiler uses. In each class, ``raw`` is the whole mapping as written."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .loader import Located

SEMANTIC_ASSIGNMENT = "http://databricks.com/ontology/uc/semanticAssignment"


@dataclass(frozen=True)
class Property:
    """A column, or a field of a struct."""

    name: str
    column: str
    """``physicalName``, else ``name``."""
    type: str | None
    """Spark DDL, if the declared type can be mapped."""
    iris: tuple[str, ...]
    """Assigned properties and, for a struct, classes. Those of an array's ``items`` are included."""
    links: tuple[str, ...]
    """Links to definitions. One counts as an assignment if the ontology knows its IRI."""
    properties: tuple[Property, ...]
    """The fields of a struct, or of the structs in an array."""
    sensitive: bool
    raw: Mapping[str, Any] = field(repr=False)
    logical: str | None = None
    """If ``type`` says that it is stored as text, the Spark DDL of the numbers, dates or booleans that it spells."""
    formats: tuple[str, ...] = ()
    """The Java patterns of its dates, where they are stored as text."""
    public: bool = False
    """It is classified as public, or what holds it is. ``sensitive`` counts for more."""


@dataclass(frozen=True)
class Schema:
    """One table of a contract."""

    name: str
    table: str
    """``physicalName``, else ``name``."""
    iris: tuple[str, ...]
    """Its own assignments, else the contract's."""
    links: tuple[str, ...]
    properties: tuple[Property, ...]
    primary_key: tuple[str, ...]
    partition_columns: tuple[str, ...]
    raw: Mapping[str, Any] = field(repr=False)
    sensitive: bool = False
    """True if the table or its contract is classified as a whole."""
    contract_iris: tuple[str, ...] = ()
    """The contract's assignments, also if it has its own."""
    contract_links: tuple[str, ...] = ()
    has_own_class: bool = False
    """False if ``iris`` are the contract's."""


@dataclass(frozen=True)
class Contract:
    """An ODCS data contract, from a file or from Ontos."""

    id: str
    name: str
    version: str
    servers: tuple[Mapping[str, Any], ...]
    schemas: tuple[Schema, ...]
    location: str
    """Where it came from, for messages."""
    ontos_id: str | None
    raw: Mapping[str, Any] = field(repr=False)
    linked_table: bool = False
    """True if it was made for a table that Ontos links to a class directly. It declares only the linked columns."""

    @property
    def from_file(self) -> bool:
        return isinstance(self.raw, Located)
