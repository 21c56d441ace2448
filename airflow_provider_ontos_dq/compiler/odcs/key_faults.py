"""Works out what a key that ODCS does not define at its place was meant to be, and how serious that is."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from ...errors import InvalidRule, NotCheckable
from ...model.plan import Operator, Severity
from .options import OPTIONS
from .read import vocabulary
from .read.loader import as_json
from .read.quality import closest
from .read.reader import ASSIGNMENTS
from .read.vocabulary import Place

_FLAGS = ("required", "unique", "primaryKey")
_COLUMN_RULES = (*_FLAGS, "logicalTypeOptions", "items", "map", *OPTIONS)
RULE_KEYS = (*_FLAGS, "logicalTypeOptions", "quality", "relationships", *OPTIONS)
_RULE_PARTS = ("metric", "rule", "query", "arguments", "engine", "implementation", *(each.value for each in Operator))
# Where each key that states a rule belongs.
HOMES = {
    **dict.fromkeys(_COLUMN_RULES, "State it on a property."),
    **dict.fromkeys(("quality", "relationships", "properties"), "Indent it under a table or a property."),
    **dict.fromkeys(_RULE_PARTS, "It is part of a rule: put it in an entry of 'quality', which starts with '- '."),
    **dict.fromkeys(("from", "to"), "Put it in an entry of 'relationships', which starts with '- '."),
    "authoritativeDefinitions": "Indent it under the contract, a table or a property.",
}
# These are also everyday words, so they are taken for misplaced rules only near a table's rules.
_EVERYDAY = ("format", "timezone", "engine", "from", "to", "map", "items", "properties", "authoritativeDefinitions")
# Misspelt, each of these would lose a rule, a mask, or the right table or column.
_WEIGHTY = (
    *HOMES,
    *("physicalName", "physicalType", "logicalType", "classification", "partitioned", "url", "servers", "catalog"),
)
# How ODCS 2, dbt and other contract formats state things, and what ODCS 3 has in their place.
_FOREIGN = {
    **dict.fromkeys(("nullable", "isnullable", "optional", "notnull", "mandatory"), "required"),
    **dict.fromkeys(("primary", "isprimary"), "primaryKey"),
    **dict.fromkeys(("validvalues", "allowedvalues", "acceptedvalues", "values"), "enum"),
    **dict.fromkeys(("checks", "tests", "datatests", "rules", "constraints", "expectations"), "quality"),
    **dict.fromkeys(("dataquality", "qualityrules", "qualitychecks"), "quality"),
    **dict.fromkeys(("references", "foreignkey"), "relationships"),
    **dict.fromkeys(("columns", "fields"), "properties"),
    **dict.fromkeys(("min", "minvalue"), "minimum under logicalTypeOptions"),
    **dict.fromkeys(("max", "maxvalue"), "maximum under logicalTypeOptions"),
    **dict.fromkeys(("type", "datatype"), "logicalType or physicalType"),
    **dict.fromkeys(("pii", "sensitive"), "classification"),
    "regex": "pattern under logicalTypeOptions",
}
# Wherever one of these stands by mistake, a check is lost with it.
_CHECKED = frozenset(
    (*HOMES, *vocabulary.PROPERTY.read, "validValues", "missingValues", "slaProperties", "slaDefaultElement")
) - {*_EVERYDAY, "name"}
# At the top of a contract, these and their misspellings would hold rules.
_SECTIONS = (
    *("schema", "models", "tables", "quality", "slaProperties", "slaDefaultElement"),
    *("sla", "slas", "serviceLevels", "freshness", "latency"),
)
_HOLD_RULES = (vocabulary.SCHEMA, vocabulary.PROPERTY, vocabulary.RELATIONSHIP, vocabulary.MAP)
_ALLOW_NULL = ("nullable", "isnullable", "optional")


def shown(key: str) -> str:
    """Return a key without the value that a missing space has joined to it, as in ``password:secret``."""
    name, colon, _ = key.partition(":")
    return f"{name}:..." if colon else key


def _plain(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "")


def asks_for_nothing(key: str, value: Any) -> bool:
    """Return True for another spelling of a flag that is switched off, such as ``isUnique: false``."""
    if _plain(key) in _ALLOW_NULL:
        return as_json(value) is True
    return as_json(value) is False and (_FOREIGN.get(_plain(key)) or _closest(key, _FLAGS)) in _FLAGS


def fault_of(key: str, value: Any, place: Place, in_schema: bool) -> InvalidRule | NotCheckable:
    """Return what is wrong with a stray key: `InvalidRule` if it is plainly meant as a rule."""
    key = shown(key)
    if ":" in key and key.partition(":")[0] in (*place.keys, *_WEIGHTY):
        return InvalidRule(f"{key!r} is read as one key. Put a space after the colon.")
    if key.startswith("-"):
        return InvalidRule(f"{key!r} is read as a key. Put a space after the dash.")
    if key in HOMES and as_json(value) not in (None, [], {}):
        if in_schema or key not in _EVERYDAY or (key == "properties" and isinstance(value, list)):
            return InvalidRule(f"{key} does not belong on {place.name}. {HOMES[key]}")
    elif in_schema and (instead := _FOREIGN.get(_plain(key))) and place in (vocabulary.SCHEMA, vocabulary.PROPERTY):
        return NotCheckable(f"ODCS has no {key!r}, so it is not run. Use {instead}, or start the key with x-.")
    known = (*place.keys, *OPTIONS) if place is vocabulary.PROPERTY else place.keys
    meant = _closest(key, known)
    if meant in _WEIGHTY and key != "dimension":  # That is a key of quality rules, not a misspelt "dimensions".
        return InvalidRule(f"{key!r} is no key of ODCS. Did you mean {meant}?")
    advice = f"Did you mean {meant}?" if meant else "Correct or move it, or start it with x- if it is your own."
    return NotCheckable(f"ODCS has no {key!r} on {place.name}, so it is not read. {advice}")


def misspelt_description(key: str, raw: Mapping[str, Any], place: Place) -> str | None:
    """Return the key that ``raw`` lacks and that a stray one seems to stand for, in a place that only describes."""
    if (key in _CHECKED and key != "rule") or _holds_rules(raw[key]):  # That one is more likely a misspelt "role".
        return None
    if is_assignment(raw) and place is not vocabulary.LINK:
        return None
    return closest(key.partition(":")[0].lstrip("-"), [each for each in place.keys if each not in raw])


def severity_of(key: str, raw: Mapping[str, Any], place: Place, in_schema: bool) -> Severity | None:
    """Return how serious a stray key is: an error if it could stand for a rule, and None if it could not."""
    if place in _HOLD_RULES or key in _CHECKED or _holds_rules(raw[key]) or (key, raw[key]) == ("unit", "percent"):
        return Severity.ERROR
    could_be_a_column = in_schema or place is vocabulary.SLA or _holds_rules(raw)
    if (key == "name" and could_be_a_column and "value" not in raw) or is_assignment(raw):
        return Severity.ERROR
    meant = _closest(key, place.keys)
    if meant in place.read:
        return Severity.ERROR
    if place is not vocabulary.CONTRACT:
        return Severity.WARNING if key in HOMES else None
    if _closest(key, _SECTIONS) or _FOREIGN.get(_plain(key)) in ("quality", "properties", "relationships"):
        return Severity.ERROR
    return None if meant else Severity.WARNING


def is_assignment(raw: Mapping[str, Any]) -> bool:
    """Return True for a link that assigns a class or a property, through which shapes reach a table."""
    return str(raw.get("type")).lower() in ASSIGNMENTS


def _holds_rules(value: Any) -> bool:
    if isinstance(value, Mapping):
        return not _CHECKED.isdisjoint(value) or is_assignment(value) or any(map(_holds_rules, value.values()))
    return isinstance(value, list) and any(map(_holds_rules, value))


@functools.lru_cache(maxsize=4096)
def _closest(key: str, known: tuple[str, ...]) -> str | None:
    return closest(key, known, cutoff=0.8)
