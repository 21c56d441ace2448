"""What the user asks the compiler for, and what the compiler asks of Ontos."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from ..errors import InputError
from .documents import Document
from .odcs.read.model import Contract
from .odcs.read.remarks import Remarks
from .options import CompileOptions, IriMatch


@dataclass(kw_only=True)
class CompileRequest(CompileOptions):
    """The contracts and shapes to compile, with the options."""

    contracts: Sequence[str] = ()
    """Contracts in Ontos, by id or name."""
    classes: Sequence[str] = ()
    """IRIs of classes or concepts. Selects every table or column assigned to one of them, or to a subclass."""
    contract_files: Sequence[str] = ()
    shape_files: Sequence[str] = ()
    schema: str | None = None
    """Keep only this schema: ``SCHEMA`` or ``CONTRACT/SCHEMA``."""
    environment: str | None = None
    """Picks each contract's server, by its ``environment`` or its name."""
    tables_with_paths: Collection[str] = ()
    """The keys of `RunSpec.tables`. These schemas are read from paths, so they need no server."""

    def __post_init__(self) -> None:
        if self.iri_match not in list(IriMatch):
            raise InputError(f"iri_match is {self.iri_match!r}. Choose from {', '.join(IriMatch)}.")


class Catalog(Protocol):
    """A source of shapes and contracts, such as Ontos. Contracts come with their semantic assignments."""

    def shape_documents(self) -> list[Document]:
        """Return every ontology that may hold shapes or subclass links."""

    def contracts(self, ids_or_names: Sequence[str]) -> list[Contract]:
        """Return these contracts. Raises `InputError` for one that is unknown or ambiguous."""

    def assigned_to(self, iris: Collection[str]) -> list[Contract]:
        """Return the contracts assigned to one of these IRIs, and a contract for each table linked directly."""


@runtime_checkable
class LinkingCatalog(Catalog, Protocol):
    """A catalog that can also say what it found and could not hand on."""

    def linked_to(self, iris: Collection[str]) -> tuple[list[Contract], Remarks]:
        """Return the contracts that any link to these IRIs leads to, and the links that lead to none."""

    def remarks_on(self, contract: Contract) -> Remarks:
        """Return what was assumed about a contract from this catalog, and which of its rules cannot run."""
