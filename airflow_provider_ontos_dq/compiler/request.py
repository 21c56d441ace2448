"""What the user asks the compiler for, and what the compiler asks of Ontos."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..documents import Document
from ..odcs.model import Contract
from ..runner.codec import Word


class IriMatch(Word):
    """What a column holds where ``sh:in`` or ``sh:hasValue`` names an IRI."""

    IRI = "iri"
    LOCAL_NAME = "local-name"
    NOTATION = "notation"
    LABEL = "label"


@dataclass(frozen=True)
class CompileRequest:
    contracts: Sequence[str] = ()
    """Contracts in Ontos, by id or name."""
    classes: Sequence[str] = ()
    """IRIs of classes or concepts. Selects every table assigned to one of them, or to a subclass."""
    contract_files: Sequence[str] = ()
    shape_files: Sequence[str] = ()
    schema: str | None = None
    """Keep only this schema: ``SCHEMA`` or ``CONTRACT/SCHEMA``."""
    environment: str | None = None
    """Picks each contract's server, by its ``environment`` or its name."""
    table_names: Mapping[str, str] = field(default_factory=dict)
    """``[CONTRACT/]SCHEMA`` to a table name, in place of the contract's."""
    column_names: Mapping[str, str] = field(default_factory=dict)
    """``[CONTRACT/]SCHEMA.PROPERTY`` to a column name, in place of the contract's."""
    tables_with_paths: Collection[str] = ()
    """The keys of `RunSpec.tables`. These schemas are read from paths, so they need no server."""
    language: str = "en"
    """The preferred language of messages and labels."""
    iri_match: IriMatch = IriMatch.IRI
    allow_unreached: bool = False
    """A selected contract that no shape reaches is not broken."""
    allow_partial: bool = False
    """A required property with no column is unchecked, not broken: the table holds only part of its class."""
    allow_extra_columns: bool = True
    """A table may have columns that its contract does not declare."""


class Catalog(Protocol):
    """The governance app, as the compiler sees it. Contracts come with their semantic assignments."""

    def shape_documents(self) -> list[Document]:
        """Every ontology that may hold shapes or subclass links."""

    def contracts(self, ids_or_names: Sequence[str]) -> list[Contract]:
        """Raises `InputError` for one that is unknown or ambiguous."""

    def assigned_to(self, iris: Collection[str]) -> list[Contract]:
        """The contracts with a schema assigned to one of these IRIs, and a contract for each table linked directly."""
