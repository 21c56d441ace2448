"""Rebuilds a contract or a linked table from Ontos as a plain ODCS mapping, without timestamps or volatile ids."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..compiler.odcs.read.model import SEMANTIC_ASSIGNMENT
from ..errors import InputError
from ..model.plan import ContractInfo
from .assignments import COLUMN, CONTRACT, PROPERTY, SCHEMA, TABLE, Entity, Links, elements_of
from .client import Row
from .rules.translating import OPTIONS

_CONTRACT_KEYS = "apiVersion kind id name version status tenant domain dataProduct price slaDefaultElement"
_SCHEMA_KEYS = "name physicalName physicalType businessName description dataGranularityDescription tags relationships"
_PROPERTY_KEYS = (
    "name physicalName logicalType physicalType required unique partitioned classification description businessName "
    "encryptedName criticalDataElement transformLogic relationships tags"
)
_ASSET = "ontosAsset"
_MEMBER_KEYS = "username name role description dateIn dateOut replacedByUsername"
_SLA_KEYS = "uptimeTarget maxDowntimeMinutes queryResponseTimeMs dataFreshnessMinutes"


def camel(row: Mapping[str, Any] | None) -> Row:
    """Return the row with its keys in camel case, and without unset values. Ontos mixes both spellings."""
    return _filled({re.sub(r"_(.)", lambda match: match[1].upper(), key): value for key, value in (row or {}).items()})


def entities_of(stored: Row) -> Iterator[Entity]:
    return (entity for entity, _ in elements_of(stored["id"], stored))


def contract_mapping(stored: Row, links: Links) -> Row:
    """Return the contract as ODCS, without the quality rules, which Ontos lists separately."""
    row = camel(stored)
    sla = _pick(camel(row.get("sla")), _SLA_KEYS)
    support = row.get("support", [])
    if isinstance(support, Mapping):
        support = [{"channel": channel, "url": url} for channel, url in _filled(support).items()]
    return _filled(
        {
            **_pick(row, _CONTRACT_KEYS),
            "description": camel(row.get("description")),
            "tags": sorted(tag if isinstance(tag, str) else _tag(tag) for tag in row.get("tags", [])),
            "team": _ordered(_pick(camel(member), _MEMBER_KEYS) for member in row.get("team", [])),
            "roles": _ordered(map(camel, row.get("roles", []))),
            "support": _ordered(map(camel, support)),
            "slaProperties": _ordered([*map(camel, row.get("slaProperties", [])), *_properties(sla)]),
            "servers": sorted(map(_server, row.get("servers", [])), key=lambda s: (s.get("server", ""), _text(s))),
            "customProperties": _properties(row.get("customProperties", {})),
            "authoritativeDefinitions": _definitions(row, links.get(Entity(CONTRACT, row["id"]), ())),
            "schema": [_schema(camel(schema), row["id"], links) for schema in _by_name(row.get("schema", []))],
        }
    )


def table_mapping(table: str, links: Links, asset_ids: Iterable[str] = ()) -> Row:
    """Return a contract for a table that is linked to a class directly. It has only the columns that have links."""
    parts = table.split(".")
    if len(parts) != 3 or not all(parts):
        raise InputError(f"Ontos links the table {table!r}, which is not catalog.schema.table. Correct the link.")
    classes: set[str] = set()
    columns: dict[str, set[str]] = {}
    for entity, iris in links.items():
        if entity.type == TABLE:
            classes |= iris
        elif entity.type == COLUMN and (column := ".".join(entity.id.split(".")[3:])):
            columns.setdefault(column, set()).update(iris)
    schema = {
        "name": parts[2],
        "physicalName": table,
        "physicalType": "table",
        "authoritativeDefinitions": _definitions({}, classes),
        "properties": _fields(columns),
    }
    assets = [{"property": _ASSET, "value": asset_id} for asset_id in sorted(asset_ids)]
    head = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": f"uc:{table}", "name": table}
    return _filled({**head, "customProperties": assets, "schema": [schema]})


def assets_of(contract: ContractInfo) -> list[str]:
    """Return the ids of the assets that a directly linked table was found through."""
    if contract.ontos_id or contract.from_file or not contract.document:
        return []
    return [entry["value"] for entry in contract.document.get("customProperties", []) if entry["property"] == _ASSET]


def _schema(row: Row, contract_id: str, links: Links) -> Row:
    entity_id = f"{contract_id}#{row['name']}"
    columns = {
        entity.id.removeprefix(f"{entity_id}#"): iris
        for entity, iris in links.items()
        if entity.type == PROPERTY and entity.id.startswith(f"{entity_id}#")
    }
    properties = [camel(prop) for prop in _by_name(row.get("properties", []))]
    names = {prop["name"] for prop in properties}
    nested = {path: iris for path, iris in columns.items() if path not in names}
    return _filled(
        {
            **_pick(row, _SCHEMA_KEYS),
            "customProperties": _properties(row.get("customProperties", [])),
            "authoritativeDefinitions": _definitions(row, links.get(Entity(SCHEMA, entity_id), ())),
            "properties": [_property(prop, columns.get(prop["name"], ()), nested) for prop in properties],
        }
    )


def _property(row: Row, iris: Iterable[str], nested: Mapping[str, set[str]]) -> Row:
    prop = _pick(row, _PROPERTY_KEYS)
    # Ontos keeps a key's position and forgets the flag.
    for flag, position in (("primaryKey", "primaryKeyPosition"), ("partitioned", "partitionKeyPosition")):
        if row.get(position, -1) >= 0:
            prop.update({flag: True, position: row[position]})
        elif row.get(flag):
            prop[flag] = True
    prop = {key: value for key, value in prop.items() if value is not False}
    prop.update({key: _list(row.get(key, [])) for key in ("examples", "transformSourceObjects")})
    prop["logicalTypeOptions"] = _pick(row, " ".join(OPTIONS)) | _filled(row.get("logicalTypeOptions", {}))
    prop["authoritativeDefinitions"] = _definitions(row, iris)
    if row.get("logicalType") == "object":
        prop["properties"] = _fields(_below(row["name"], nested))
    elif row.get("logicalType") == "array":
        prop["items"] = _filled(
            {"logicalType": row.get("itemType"), "properties": _fields(_below(row["name"], nested))}
        )
    return _filled(prop)


def _below(name: str, paths: Mapping[str, set[str]]) -> dict[str, set[str]]:
    return {path.removeprefix(f"{name}."): iris for path, iris in paths.items() if path.startswith(f"{name}.")}


def _fields(paths: Mapping[str, set[str]]) -> list[Row]:
    """Return untyped properties for the dotted paths that have links."""
    return [
        _filled(
            {
                "name": name,
                "authoritativeDefinitions": _definitions({}, paths.get(name, ())),
                "properties": _fields(_below(name, paths)),
            }
        )
        for name in sorted({path.partition(".")[0] for path in paths} - {""})
    ]


def _definitions(row: Row, iris: Iterable[str]) -> list[Row]:
    """Return ``authoritativeDefinitions``, with assignments taken from the links. The stored ones may be stale."""
    stored = (_pick(entry, "url type") for entry in row.get("authoritativeDefinitions", []))
    others = _ordered(entry for entry in stored if entry.get("type") != SEMANTIC_ASSIGNMENT)
    return [*({"url": iri, "type": SEMANTIC_ASSIGNMENT} for iri in sorted(iris)), *others]


def _server(stored: Row) -> Row:
    server = camel(stored)
    return dict(sorted((server.pop("properties", {}) | server).items()))


def _tag(tag: Row) -> str:
    name = str(tag["fully_qualified_name"]).removeprefix("default/")
    return f"{name}={tag['assigned_value']}" if tag.get("assigned_value") else name


def _properties(stored: Mapping[str, Any] | list[Row]) -> list[Row]:
    if isinstance(stored, Mapping):
        return [{"property": name, "value": value} for name, value in sorted(stored.items())]
    return _ordered(_pick(entry, "property value description") for entry in stored)


def _list(value: Any) -> list[Any]:
    """Return the value as a list. Ontos gives some lists as JSON text."""
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return [value]
    return parsed if isinstance(parsed, list) else [value]


def _filled(row: Mapping[str, Any]) -> Row:
    return {key: value for key, value in row.items() if value not in (None, "", [], {})}


def _pick(row: Mapping[str, Any], keys: str) -> Row:
    return {key: row[key] for key in keys.split() if key in row}


def _text(row: Row) -> str:
    return json.dumps(row, sort_keys=True)


def _ordered(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=_text)


def _by_name(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row["name"])
