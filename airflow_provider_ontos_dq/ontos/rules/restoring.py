"""Puts a contract's quality rules, foreign keys and SLA entries back in their places.

Ontos returns the rules as one list that does not say where each belongs, and leaves the rest out. Its ODCS
export has all three, when it works. Without it, the foreign keys of tables come from a route of their own.
"""

from __future__ import annotations

import json
from collections.abc import Iterator

from ...compiler.documents import Document
from ...compiler.odcs.read.loader import as_json, load_yaml
from ..client import OntosClient, Row
from ..odcs import camel
from .forms import COLUMN_PLACEHOLDER, THRESHOLDS

_TEXTS = "name description type dimension businessImpact severity method schedule scheduler unit rule query engine"
_COMPARED = ("type", "description", "dimension", "severity", "query", "implementation", *THRESHOLDS)


def read_export(client: OntosClient, contract_id: str) -> Row | None:
    """Return a contract as Ontos exports it, or None if it cannot."""
    text = client.contract_export(contract_id)
    return None if text is None else dict(load_yaml(Document("The ODCS export of Ontos", text or "{}")))


def add_rules_and_keys(client: OntosClient, mapping: Row, stored_rules: list[Row], export: Row | None) -> list[Row]:
    """Add ``quality``, ``relationships`` and ``slaProperties`` to a rebuilt contract. Return the unplaced rules."""
    schemas: list[Row] = mapping.get("schema", [])
    rules = sorted(map(camel, stored_rules), key=_as_text)
    rules = [rule for rule in rules if rule.get("enabled", True)]
    if export is None:
        keys = client.foreign_keys(mapping["id"])
        for schema in schemas:
            _add_keys(schema, keys.get(schema["name"], []))
    document = export or {}
    if entries := as_json(document.get("slaProperties") or []):
        mapping["slaProperties"] = sorted(entries, key=_as_text)
    if element := document.get("slaDefaultElement"):
        mapping["slaDefaultElement"] = str(element)
    for owner, exported in _exported_elements(document, schemas):
        _add_keys(owner, as_json(exported.get("relationships") or []))
        for entry in exported.get("quality") or []:
            if rule := next((rule for rule in rules if _is_same(rule, entry)), None):
                rules.remove(rule)
                owner.setdefault("quality", []).append(_kept(rule))
    unplaced = []
    for rule in rules:
        if rule.get("type") == "text" or (len(schemas) == 1 and not _needs_column(rule)):
            for schema in schemas:
                schema.setdefault("quality", []).append(_kept(rule))
        else:
            unplaced.append(_kept(rule))
    for owner in (*schemas, *(prop for schema in schemas for prop in schema.get("properties", []))):
        owner.get("quality", []).sort(key=_as_text)
    return unplaced


def _exported_elements(export: Row, schemas: list[Row]) -> Iterator[tuple[Row, Row]]:
    """Yield each schema and property of the rebuilt contract, with its counterpart in the export."""
    owners = {(schema["name"], None): schema for schema in schemas}
    owners |= {(schema["name"], prop["name"]): prop for schema in schemas for prop in schema.get("properties", [])}
    for schema in export.get("schema") or []:
        for name, element in [(None, schema), *((prop["name"], prop) for prop in schema.get("properties") or [])]:
            if owner := owners.get((schema["name"], name)):
                yield owner, element


def _add_keys(owner: Row, entries: list[Row]) -> None:
    keys = [{name: entry[name] for name in ("type", "from", "to") if entry.get(name)} for entry in entries]
    if keys:
        owner["relationships"] = sorted(keys, key=_as_text)


def _is_same(rule: Row, exported: Row) -> bool:
    """Return True if an exported rule is this stored one. The export also has made-up rules, which match none."""
    same_name = exported.get("rule") == rule.get("rule", rule.get("name"))
    return same_name and all(rule.get(key) == exported.get(key) for key in _COMPARED)


def _needs_column(rule: Row) -> bool:
    whole_query = rule.get("type") == "sql" and not COLUMN_PLACEHOLDER.search(rule.get("query", ""))
    return rule.get("level") == "property" and not whole_query


def _kept(rule: Row) -> Row:
    """Return the rule as Ontos would export it, with its name."""
    kept = {key: rule[key] for key in (*_TEXTS.split(), "implementation", *THRESHOLDS) if key in rule}
    if tags := [tag.strip(' "') for tag in rule.get("tags", "").strip("{}[]").split(",") if tag.strip(' "')]:
        kept["tags"] = tags
    return kept


def _as_text(row: Row) -> str:
    return json.dumps(row, sort_keys=True)
