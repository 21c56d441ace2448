"""Compiles what a contract declares about one table to checks."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from ...errors import InputError, InvalidRule, NotCheckable
from ...model import constraints as c
from ...model.plan import Check, Dimension, Source
from ...sql.types import name_parts
from ..check_set import CheckSet
from ..references import References
from ..request import CompileRequest
from ..table_names import server_for, table_name
from .declared_types import add_type_checks, declared_type
from .element import ContractElement
from .options import add_option_checks
from .quality import add_quality_checks, unique
from .read import scalars
from .read.model import Contract, Schema
from .read.types import server_types
from .service_levels import add_freshness_checks
from .unknown_keys import report_unknown_keys

if TYPE_CHECKING:
    from ..user_sql.names import TableNames

_BY_ID = re.compile(r"/?schema/([^/]+)/properties/(.+)")


class ContractChecks:
    """Adds the checks of one schema object to ``checks``."""

    def __init__(
        self, contract: Contract, schema: Schema, checks: CheckSet, references: References, request: CompileRequest
    ) -> None:
        self.root = ContractElement(contract, schema, checks, schema.raw)
        self.references, self.request = references, request
        server = server_for(contract, schema, request)
        self.dialects = server_types([server] if server else contract.servers)

    def compile(self) -> None:
        root = self.root
        elements = list(root.walk())
        for element in elements:
            report_unknown_keys(element)
            add_quality_checks(element, self._query, self.references)
            self._relationships(element)
            if element is not root:
                self._flags(element)
                add_option_checks(element)
                add_type_checks(element, self.dialects)
        add_freshness_checks(root)
        if root.schema.primary_key:
            key = unique([(column,) for column in root.schema.primary_key])
            source = root.source("primaryKey", {"primaryKey": list(root.schema.primary_key)})
            message = f"The primary key ({', '.join(root.schema.primary_key)}) must be unique."
            root.add("primaryKey", key, message, source, Dimension.UNIQUENESS)
        if root.schema.properties and not root.contract.linked_table:
            self._columns(elements[1:])

    def _flags(self, element: ContractElement) -> None:
        """Add the checks for ``required``, ``unique`` and ``primaryKey``."""
        for keyword in ("required", "unique", "primaryKey"):
            if element.raw.get(keyword) is None:
                continue
            source = element.source(keyword, {keyword: element.raw[keyword]})
            with element.reading(keyword, source, element.raw):
                if not scalars.flag(element.raw[keyword], keyword):
                    continue
                if keyword == "unique":
                    message = f"{element.label} must be unique."
                    element.add(keyword, unique([element.path]), message, source, Dimension.UNIQUENESS)
                elif keyword == "primaryKey" and len(element.steps) > 1:
                    raise NotCheckable("A nested property cannot be part of the primary key. Use duplicateValues.")
                else:
                    test, message = element.not_null(through_structs=False), f"{element.label} must have a value."
                    element.add("required", test, message, source, Dimension.COMPLETENESS)

    def _columns(self, elements: list[ContractElement]) -> None:
        """Add the check that the table has the declared columns and types."""
        declared = [declared_type(element, self.dialects) for element in elements]
        columns = [column for column in declared if column.type or column.logical or not column.depth]
        root = self.root
        lost = " Ontos keeps no physical column names, and calls untyped columns strings: give the contract's file too."
        hint = "" if root.contract.from_file else lost
        check = Check(
            name="",
            constraint="odcs:schema",
            test=c.HasColumns(tuple(sorted(columns, key=lambda column: column.path)), self.request.allow_extra_columns),
            message=f"The table must have the columns and types that the contract declares.{hint}",
            sources=(root.source("properties", "the declared columns and types", f"{root.schema.name}.schema"),),
        )
        root.findings.add(check, "")

    @functools.cached_property
    def _tables(self) -> TableNames:
        """The names by which a query can mean a table of its contract. The rule's own table comes last, and wins."""
        contract, own = self.root.contract, self.root.schema
        tables = {}
        for schema in sorted(contract.schemas, key=lambda schema: schema is own):
            try:
                parts = tuple(name_parts(table_name(contract, schema, self.request).lower()))
            except InputError:  # It has no server here, and so only the contract's own name for it.
                parts = tuple(name_parts(schema.table.lower()))
            names = ((schema.name.lower(),), *(parts[index:] for index in range(len(parts))))
            tables.update(dict.fromkeys(names, functools.partial(self._key_of, schema)))
        return tables

    def _key_of(self, schema: Schema) -> str:
        return self.references.to(self.root.contract, schema, ()).table

    def _query(self, text: str, element: ContractElement) -> c.Query:
        from .queries import read_query  # It imports sqlglot, which a contract without SQL need not wait for.

        return read_query(text, element, table_name(element.contract, element.schema, self.request), self._tables)

    def _relationships(self, element: ContractElement) -> None:
        """Add a foreign key check for each entry of ``relationships``."""
        entries = element.raw.get("relationships") or []
        if not isinstance(entries, list):
            entries = [None]  # It is reported as one incomplete entry.
        for index, entry in enumerate(entries):
            source = element.source(f"relationships/{index}", entry)
            with element.reading("relationships", source, entry if isinstance(entry, Mapping) else element.raw):
                if not isinstance(entry, Mapping) or not entry.get("to") or not (element.path or entry.get("from")):
                    raise InvalidRule(
                        "a relationship is an entry with 'to', and on a table with 'from' too. Complete it."
                    )
                if str(entry.get("type") or "foreignKey").lower() != "foreignkey":
                    raise NotCheckable(
                        f"A relationship of the type {entry['type']} cannot be checked. Write 'type: foreignKey'."
                    )
                targets = [self._end(text) for text in _texts(entry, "to")]
                own = [self._own_end(text) for text in _texts(entry, "from")] if entry.get("from") else [element]
                if not element.path:
                    self._foreign_key(element, own, targets, source)
                elif [(end.schema.name, end.path) for end in own] != [(element.schema.name, element.path)]:
                    raise InvalidRule(
                        "on a property, 'from' is that property. Move the relationship to the table.", "from"
                    )
                else:
                    for target in targets:
                        self._foreign_key(element, [element], [target], source)

    def _foreign_key(
        self, element: ContractElement, own: list[ContractElement], targets: list[ContractElement], source: Source
    ) -> None:
        other = targets[0]
        if len(own) != len(targets) or any(end.schema is not other.schema for end in targets):
            raise InvalidRule(
                "'from' and 'to' must list equally many properties, each side of one table. Correct them."
            )
        if any(end.schema is not element.schema for end in own):
            raise InvalidRule(
                f"'from' must name properties of {element.schema.name}. Move the relationship to their table.", "from"
            )
        if any(len(end.steps) > 1 for end in targets):
            raise NotCheckable("A relationship to a nested property cannot be checked. State it as a SQL rule.")
        reference = self.references.to(other.contract, other.schema, tuple(end.column for end in targets))
        labels = " and ".join(end.label for end in own)
        message = f"{labels} must match a row of {other.schema.name} ({', '.join(reference.columns)})."
        if len(own) == 1:
            own[0].add("relationships", c.Each(own[0].path, c.KeyOf(reference)), message, source, Dimension.CONSISTENCY)
        else:
            test = c.ForeignKey(tuple(end.path for end in own), reference)
            element.add("relationships", test, message, source, Dimension.CONSISTENCY)

    def _own_end(self, text: str) -> ContractElement:
        """Return the property that ``from`` names. The table's own name may be left out."""
        return self._end(text) if re.search("[./#]", text) else self.root.named(text)

    def _end(self, text: str) -> ContractElement:
        """Return the property named by ``table.column`` or ``schema/ID/properties/ID``, after any ``FILE#``."""
        file, _, place = text.rpartition("#")
        own, given = self.root.contract, self.references.contracts
        beside = os.path.realpath(PurePosixPath(own.location).parent / file.removeprefix("file://"))
        at_path = [each for each in given if each.from_file and os.path.realpath(each.location) == beside]
        by_name = [each for each in given if PurePosixPath(file).name in (PurePosixPath(each.location).name, each.id)]
        search_order = (at_path, by_name) if file else ([own], given)
        for contracts in search_order:
            tables = (
                ContractElement(each, schema, self.root.findings, schema.raw)
                for each in contracts
                for schema in each.schemas
            )
            named = [(table, rest) for table in tables if (rest := _below(table.schema, place))]
            if len({table.contract.id for table, _ in named}) > 1:
                locations = " or ".join(sorted({table.contract.location for table, _ in named}))
                raise InvalidRule(f"{text} could be in {locations}. Put the file's path and a # before it.", "to")
            if named:
                element, steps = named[0]
                for step in steps:
                    with_id = (inner for inner in element.walk() if inner.raw.get("id") == step and "/" in place)
                    element = next(
                        (inner for inner in with_id if len(inner.path) == len(element.path) + 1), None
                    ) or element.named(step)
                return element
        raise NotCheckable(f"{text} is in none of the given contracts. Add its contract to the run.")


def _below(schema: Schema, place: str) -> list[str]:
    """Return what follows the schema in a reference: ids, or one dotted name. Empty if it is to another schema."""
    by_id = _BY_ID.fullmatch(place)
    if by_id and by_id[1] in (schema.raw.get("id"), schema.name):
        return by_id[2].split("/properties/")
    return [place[len(schema.name) + 1 :]] if place.startswith(f"{schema.name}.") else []


def _texts(entry: Mapping[str, Any], key: str) -> list[str]:
    return [scalars.spelling(item, key) for item in (entry[key] if isinstance(entry[key], list) else [entry[key]])]
