"""The checks that a contract's own rules ask of one table."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from ..errors import InputError
from ..odcs import values
from ..odcs.model import Contract, Schema
from ..odcs.quality import closest, unknown
from ..odcs.types import physical_type
from ..odcs.values import Fault, NotRunnable
from ..runner import constraints as c
from ..runner.plan import Check, Dimension, Source
from ..runner.sqltypes import UNKNOWN, name_parts
from .findings import Findings
from .option_checks import add_option_checks
from .placement import table_name
from .quality_checks import add_quality_checks, unique
from .queries import Tables, read_query
from .references import References
from .request import CompileRequest
from .site import Site

_RULE_KEYS = ("quality", "required", "unique", "primaryKey", "logicalTypeOptions", "relationships", "properties")
_LOOK_ALIKES = ("primaryKeyPosition", "customProperties", "logicalType")
_BY_ID = re.compile(r"/?schema/([^/]+)/properties/([^/]+)")


class ContractChecks:
    def __init__(
        self, contract: Contract, schema: Schema, findings: Findings, references: References, request: CompileRequest
    ) -> None:
        self.root = Site(contract, schema, findings, schema.raw)
        self.references, self.request = references, request

    def compile(self) -> None:
        root = self.root
        sites = list(root.walk())
        for site in sites:
            self._misspelt_keys(site)
            add_quality_checks(site, self._query)
            self._relationships(site)
            if site is not root:
                self._flags(site)
                add_option_checks(site)
        if root.schema.primary_key:
            key = unique([(column,) for column in root.schema.primary_key])
            source = root.source("primaryKey", {"primaryKey": list(root.schema.primary_key)})
            root.add("primaryKey", key, "The primary key is not unique.", source, Dimension.UNIQUENESS)
        if root.schema.properties and not root.contract.id.startswith("uc:"):
            self._compliance([site for site in sites[1:] if site.steps[-1] is not None])
        if root.contract.raw.get("quality"):
            root.findings.unchecked(
                "odcs:quality", root.contract.name, "ODCS has no rules on the contract itself. Move them to a schema."
            )

    def _misspelt_keys(self, site: Site) -> None:
        """Other unknown keys are left alone, but a rule under ``qualty`` would never run."""
        for key in site.raw:
            if key not in (*_RULE_KEYS, *_LOOK_ALIKES) and _resembles_a_rule(key):
                with site.reading("key", site.source(key, key), site.raw):
                    raise unknown("key of ODCS", key, _RULE_KEYS, key)

    def _flags(self, site: Site) -> None:
        for keyword in ("required", "unique", "primaryKey"):
            if site.raw.get(keyword) is None:
                continue
            source = site.source(keyword, {keyword: site.raw[keyword]})
            with site.reading(keyword, source, site.raw):
                if not values.flag(site.raw[keyword], keyword):
                    continue
                if keyword == "unique":
                    site.add(keyword, unique([site.path]), "Not unique.", source, Dimension.UNIQUENESS)
                elif keyword == "primaryKey" and len(site.steps) > 1:
                    raise NotRunnable("A nested property cannot be part of the primary key. Use duplicateValues.")
                else:
                    site.add(
                        "required", site.not_null(through_structs=False), "No value.", source, Dimension.COMPLETENESS
                    )

    def _compliance(self, sites: list[Site]) -> None:
        columns = []
        for site in sites:
            exact = physical_type(str(site.raw.get("physicalType") or ""))
            loose = site.logical_type or ("array" if "items" in site.raw else "")
            options = site.raw.get("logicalTypeOptions")
            if loose in ("date", "timestamp") and isinstance(options, Mapping) and options.get("format"):
                loose = ""  # It may be kept as text, which the format's own check judges.
            columns.append(c.Declared(site.path, *(("", loose) if exact == UNKNOWN else (exact.ddl, ""))))
        root = self.root
        hint = (
            ""
            if root.contract.from_file
            else " Ontos keeps no physical column names: give them, or the contract's file."
        )
        check = Check(
            name="",
            constraint="odcs:schema",
            test=c.HasColumns(tuple(sorted(columns, key=lambda column: column.path)), self.request.allow_extra_columns),
            message=f"The table's columns differ from the contract's.{hint}",
            sources=(root.source("properties", "the declared columns and types", f"{root.schema.name}.schema"),),
        )
        root.findings.add(check, "")

    @functools.cached_property
    def _tables(self) -> Tables:
        """The names by which a query can mean a table of its contract. The rule's own table comes last, and wins."""
        contract, own = self.root.contract, self.root.schema
        tables = {}
        for schema in sorted(contract.schemas, key=lambda schema: schema is own):
            try:
                parts = tuple(name_parts(table_name(contract, schema, self.request).lower()))
            except InputError:  # It has no server here, and so only the contract's own name for it.
                parts = tuple(name_parts(schema.table.lower()))
            for name in ((schema.name.lower(),), *(parts[index:] for index in range(len(parts)))):
                tables[name] = functools.partial(self._key_of, schema)
        return tables

    def _key_of(self, schema: Schema) -> str:
        return self.references.to(self.root.contract, schema, ()).table

    def _query(self, text: str, site: Site) -> c.Query:
        return read_query(text, site, table_name(site.contract, site.schema, self.request), self._tables)

    def _relationships(self, site: Site) -> None:
        entries = site.raw.get("relationships") or []
        for index, entry in enumerate(entries if isinstance(entries, list) else [None]):
            source = site.source(f"relationships/{index}", entry)
            with site.reading("relationships", source, entry if isinstance(entry, Mapping) else site.raw):
                if not isinstance(entry, Mapping) or not entry.get("to") or not (site.path or entry.get("from")):
                    raise Fault("a relationship is an entry with 'to', and on a table with 'from' too. Complete it.")
                if str(entry.get("type") or "foreignKey").lower() != "foreignkey":
                    raise NotRunnable(f"A relationship of the type {entry['type']} cannot be checked.")
                targets = [self._end(text) for text in _texts(entry, "to")]
                if site.path:
                    for target in targets:
                        self._foreign_key(site, [site], [target], source)
                else:
                    self._foreign_key(site, [self._end(text) for text in _texts(entry, "from")], targets, source)

    def _foreign_key(self, site: Site, own: list[Site], targets: list[Site], source: Source) -> None:
        other = targets[0]
        if len(own) != len(targets) or any(end.schema is not other.schema for end in targets):
            raise Fault("'from' and 'to' must list equally many properties, each side of one table. Correct them.")
        if any(end.schema is not site.schema for end in own):
            raise Fault(
                f"'from' must name properties of {site.schema.name}. Move the relationship to their table.", "from"
            )
        if any(len(end.steps) > 1 for end in targets):
            raise NotRunnable("A relationship to a nested property cannot be checked.")
        reference = self.references.to(other.contract, other.schema, tuple(end.column for end in targets))
        message = f"Not found in {other.schema.name} ({', '.join(reference.columns)})."
        if len(own) == 1:
            own[0].add("relationships", c.Each(own[0].path, c.KeyOf(reference)), message, source, Dimension.CONSISTENCY)
        else:
            test = c.ForeignKey(tuple(end.path for end in own), reference)
            site.add("relationships", test, message, source, Dimension.CONSISTENCY)

    def _end(self, text: str) -> Site:
        """From ``table.column`` or ``schema/ID/properties/ID``, after an optional ``FILE#``."""
        file, _, place = text.rpartition("#")
        own, given = self.root.contract, self.references.contracts
        wanted = PurePosixPath(file).name
        contracts = [k for k in given if wanted in (PurePosixPath(k.location).name, k.id)] if file else [own, *given]
        by_id = _BY_ID.fullmatch(place)
        for contract, schema in [(each, schema) for each in contracts for schema in each.schemas]:
            table = Site(contract, schema, self.root.findings, schema.raw)
            if by_id and by_id[1] in (schema.raw.get("id"), schema.name):
                found = (child for child in table.children() if child.raw.get("id") == by_id[2])
                return next(found, None) or table.named(by_id[2])
            if place.startswith(f"{schema.name}."):
                return table.named(place[len(schema.name) + 1 :])
        raise NotRunnable(f"{text} is in none of the given contracts. Add its contract to the run.")


@functools.cache
def _resembles_a_rule(key: str) -> bool:
    return closest(key, (*_RULE_KEYS, *_LOOK_ALIKES)) in _RULE_KEYS


def _texts(entry: Mapping[str, Any], key: str) -> list[str]:
    return [values.spelling(item, key) for item in (entry[key] if isinstance(entry[key], list) else [entry[key]])]
