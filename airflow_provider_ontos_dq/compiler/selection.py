"""Finds the contracts and schemas that a request names."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..errors import InputError
from ..model.plan import Note, Unchecked
from ..wording import first_lines, listed, local_name
from .catalog import Catalog, Remarks, is_source_of, overlay
from .documents import read_document
from .focus import Focus, assigned
from .odcs.read.model import Contract, Property, Schema
from .odcs.read.reader import parse_contract
from .request import CompileRequest
from .shacl.read.model import Ontology
from .shacl.targets import TargetIndex
from .table_names import aliases, with_column_names

Selected = list[tuple[Contract, Schema]]


class Selection:
    """Reads the named contracts at once, and those of a class once the class hierarchy is known."""

    def __init__(self, request: CompileRequest, catalog: Catalog) -> None:
        if not (request.contracts or request.classes or request.contract_files):
            raise InputError("Nothing is selected. Name a contract in Ontos, a class, or a contract file.")
        if not (catalog.is_connected or request.contracts or request.contract_files):
            raise InputError("A class selects tables from Ontos or from contract files. Give one of them.")
        self.request, self.catalog = request, catalog
        self._renamed: set[str] = set()
        self._files = _once_each([parse_contract(read_document(path)) for path in request.contract_files])
        self._file_remarks = {file.id: catalog.translate_file(file) for file in self._files}
        self._merged: dict[str, str] = {}
        """From the id of a contract in Ontos to the id of the file that takes its place."""
        self.unchecked: list[Unchecked] = []
        """The rules of selected schemas and the links to selected classes that cannot be checked. Set by `resolve`."""
        self.notes: list[Note] = []
        """The notes on the same. Set by `resolve`."""
        self.named = self._prepared(catalog.contracts(request.contracts) if request.contracts else [])

    def _prepared(self, contracts: Sequence[Contract]) -> list[Contract]:
        """Return the contracts with their column overrides, and with a contract file in place of Ontos's copy."""
        prepared = []
        for contract in {contract.id: contract for contract in contracts}.values():
            if file := next((file for file in self._files if is_source_of(file, contract)), None):
                self._merged[contract.id] = file.id
                contract = overlay(file, contract)
            prepared.append(with_column_names(contract, self.request.column_names, self._renamed))
        return prepared

    def assigned_to(self, iris: Collection[str]) -> list[Contract]:
        return self._prepared(self.catalog.assigned_to(iris))

    def resolve(self, index: TargetIndex) -> tuple[list[Contract], Selected]:
        """Return all the contracts that were read, and the schemas to check."""
        request, ontology = self.request, index.ontology
        classes = [self._class_named(name, ontology) for name in request.classes]
        wanted = ontology.with_subclasses(classes)
        found, remarks = self._linked_to(wanted)
        unmerged = [file for file in self._files if file.id not in self._merged.values()]
        files = [with_column_names(file, request.column_names, self._renamed) for file in unmerged]
        contracts = list({contract.id: contract for contract in (*found, *self.named, *files)}.values())
        whole = {contract.id for contract in (self.named if wanted else contracts)}
        selected = [
            (contract, schema)
            for contract in sorted(contracts, key=lambda contract: contract.id)
            for schema in contract.schemas
            if contract.id in whole or wanted.intersection(_selected_by(schema, index))
        ]
        reached = {iri for _, schema in selected for iri in _selected_by(schema, index)} if classes else set()
        remarks.unchecked += _links_to_no_table(contracts, selected, wanted)
        for iri in classes:
            if iri not in ontology.with_superclasses(tuple(reached)):
                links = [f"{entry.source}: {entry.reason}" for entry in remarks.unchecked]
                problem = f"No table is assigned to the class {iri}. Check the IRI, or assign a schema to it."
                raise InputError("\n".join([problem, *first_lines(links, 10)]))
        if empty := next((contract for contract in contracts if contract.id in whole and not contract.schemas), None):
            raise InputError(f"{empty.location} describes no table. Add an entry under 'schema'.")
        self._refuse_unused_names(contracts)
        selected = self._narrowed(selected)
        self._keep_remarks(remarks, selected)
        return contracts, selected

    def _class_named(self, name: str, ontology: Ontology) -> str:
        """Return a class's IRI, given that or its last part. Of several classes with one name, tables decide."""
        if ":" in name:
            return name
        schemas = (schema for contract in (*self.named, *self._files) for schema in contract.schemas)
        at_hand = {iri for schema in schemas for iri in (*_assigned_within(schema, ontology), *schema.contract_iris)}
        found = sorted(iri for iri in ontology.classes | at_hand if local_name(iri) == name)
        if not found:
            raise InputError(f"No class is named {name!r}. Check the spelling and the capitals, or give its IRI.")

        def has_tables(iri: str) -> bool:
            family = ontology.with_subclasses([iri])
            return bool(family & at_hand or self._linked_to(family)[0])

        if len(found) > 1:
            found = list(filter(has_tables, found)) or found
        if len(found) > 1:
            raise InputError(f"Several classes are named {name!r}: {listed(found)}. Give the IRI of one.")
        return found[0]

    def _linked_to(self, iris: Collection[str]) -> tuple[list[Contract], Remarks]:
        if not iris:
            return [], Remarks()
        contracts, remarks = self.catalog.linked_to(iris)
        return self._prepared(contracts), remarks

    def _keep_remarks(self, remarks: Remarks, selected: Selected) -> None:
        """Add the remarks on each selected contract, and keep those that concern the selected schemas."""
        for contract in {contract.id: contract for contract, _ in selected}.values():
            if on_file := self._file_remarks.get(self._merged.get(contract.id, contract.id)):
                remarks.unchecked += [replace(entry, contract=contract.id) for entry in on_file.unchecked]
                remarks.notes += [replace(note, contract=contract.id) for note in on_file.notes]
            remarks.extend(self.catalog.remarks_on(contract))
        tables = {(contract.id, schema.name) for contract, schema in selected}

        def is_selected(remark: Unchecked | Note) -> bool:
            return remark.schema is None or (remark.contract, remark.schema) in tables

        self.unchecked = list(dict.fromkeys(filter(is_selected, remarks.unchecked)))
        self.notes = list(dict.fromkeys(filter(is_selected, remarks.notes)))

    def _narrowed(self, selected: Selected) -> Selected:
        name = self.request.schema
        kept = [
            (contract, schema) for contract, schema in selected if name is None or name in aliases(contract, schema)
        ]
        if not kept:
            raise InputError(f"No schema is named {name!r}. The schemas are: {_names(selected)}.")
        return kept

    def _refuse_unused_names(self, contracts: list[Contract]) -> None:
        """Refuse an override that names no schema or property, which would leave the check on the wrong one."""
        known = {alias for contract in contracts for schema in contract.schemas for alias in aliases(contract, schema)}
        if unused := sorted(self.request.table_names.keys() - known):
            every = [(contract, schema) for contract in contracts for schema in contract.schemas]
            raise InputError(
                f"A table name is given for {unused[0]!r}, which is no schema. The schemas are: {_names(every)}."
            )
        if unused := sorted(self.request.column_names.keys() - self._renamed):
            raise InputError(f"A column name is given for {unused[0]!r}, which is no property. Write SCHEMA.PROPERTY.")


def _assigned_within(element: Schema | Property, ontology: Ontology) -> set[str]:
    """Return the IRIs that a table or any of its columns is assigned to."""
    return set(assigned(element, ontology)).union(*(_assigned_within(prop, ontology) for prop in element.properties))


def _selected_by(schema: Schema, index: TargetIndex) -> set[str]:
    """Return the IRIs that select a table: its own, and those of its contract whose shapes read one of its columns."""
    ontology = index.ontology
    row, iris = Focus(schema, ontology), _assigned_within(schema, ontology)
    for iri in set(schema.contract_iris) - iris:
        shapes = (shape for each in ontology.with_superclasses([iri]) for shape in index.classes.get(each, ()))
        if any(index.reads(shape, row) for shape in shapes):
            iris.add(iri)
    return iris


def _links_to_no_table(contracts: Sequence[Contract], selected: Selected, wanted: set[str]) -> list[Unchecked]:
    """List the contracts that are assigned to a selected class, and of which no table is selected."""
    reason = (
        "It is linked to the class. Its schemas all have classes of their own, and none has a column for a property of "
        "the class's shapes. Assign such a column, or link a schema to the class."
    )
    checked = {contract.id for contract, _ in selected}
    return [
        Unchecked("dq:reached", f"the contract {contract.name} {contract.version}".strip(), reason, severity=None)
        for contract in contracts
        if contract.id not in checked and any(wanted.intersection(each.contract_iris) for each in contract.schemas)
    ]


def _names(selected: Selected) -> str:
    return ", ".join(sorted({schema.name for _, schema in selected}))


def _once_each(files: list[Contract]) -> list[Contract]:
    by_id: dict[str, Contract] = {}
    for file in files:
        first = by_id.setdefault(file.id, file)
        if replace(file, location=first.location) != first:
            raise InputError(
                f"{first.location} and {file.location} both have the id {file.id!r}. Change one, or give one."
            )
    return list(by_id.values())
