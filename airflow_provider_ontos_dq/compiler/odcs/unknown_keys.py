"""Accounts for every key of a contract: one that is neither run nor descriptive is reported with its line.

A key that is plainly a misspelt or misplaced rule becomes a broken check. Any other that could stand for a rule is
listed as unchecked, and the rest get a note.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...errors import InvalidRule, NotCheckable
from ...model.plan import NoteKind, Operator, Severity, Source
from .element import ContractElement
from .options import DESCRIPTIVE_OPTIONS, OPTIONS
from .read import quality, vocabulary
from .read.loader import Located, as_json, is_true
from .read.quality import closest
from .read.reader import ASSIGNMENTS, elements_within, link_type
from .read.types import logical_name
from .read.vocabulary import Place
from .service_levels import lacks_its_column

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
    return link_type(str(raw.get("type"))) in ASSIGNMENTS


def _holds_rules(value: Any) -> bool:
    if isinstance(value, Mapping):
        return not _CHECKED.isdisjoint(value) or is_assignment(value) or any(map(_holds_rules, value.values()))
    return isinstance(value, list) and any(map(_holds_rules, value))


@functools.lru_cache(maxsize=4096)
def _closest(key: str, known: tuple[str, ...]) -> str | None:
    return closest(key, known, cutoff=0.8)


_SIDES = ("key", "value")
_ONTOS_DESCRIPTIONS = ("precision", "customFormat")


def report_unknown_keys(element: ContractElement) -> None:
    """Report what an element states and nothing would run. For a table, the contract's own keys are included."""
    keys = _Keys(element, ".".join(filter(None, (element.schema.name, element.column))))
    if element.prop is None:
        if element.contract.from_file:  # From Ontos's API, all but the tables has Ontos's own keys.
            replace(keys, name=element.contract.name, in_schema=False).mapping(
                element.contract.raw, vocabulary.CONTRACT
            )
        keys.mapping(element.raw, vocabulary.SCHEMA)
        keys.table_type(element.raw)
    else:
        keys.mapping(element.raw, vocabulary.PROPERTY)
        keys.nesting(element.raw)
        keys.key_marks(element.raw)
    _report_skipped_properties(element, keys)


def _report_skipped_properties(element: ContractElement, keys: _Keys) -> None:
    """Report the rules of measures, and of properties that only Ontos has."""
    declared = () if element.has_items else element.raw.get("properties") or ()
    for position, raw in enumerate(declared):
        if raw.get("semanticType") == "measure":
            measure = keys.below(f"properties/{position}", str(raw["name"]))
            measure.unrun_property(raw)
            if severities := set(_severities(raw)):
                source = element.source(f"properties/{position}", raw, f"{element.schema.name}.{raw['name']}")
                with element.reading("measure", source, raw, _highest(severities), str(raw["name"])):
                    raise NotCheckable("A measure is no column, so its rules cannot be run. State them as SQL rules.")
    names = {str(raw["name"]) for raw in declared}
    for prop in element.properties:
        if prop.name not in names and (severities := set(_severities(prop.raw))):
            reason = f"Only Ontos has this property, so its rules are not run. Add it to {element.contract.location}."
            stem = ".".join((*element.path, prop.name))
            source_id = f"{element.schema.name}.{stem}"
            element.findings.unchecked("odcs:properties", source_id, reason, severity=_highest(severities), stem=stem)


@dataclass(frozen=True)
class _Keys:
    """Walks the keys at and below one mapping of a contract, and reports on the element's table."""

    element: ContractElement
    name: str
    """The dotted name of the mapping, for sources."""
    pointer: str = ""
    in_schema: bool = True
    describes: bool = False
    """True under a key that only describes, such as ``roles``."""

    def below(self, step: str, name: str = "", describes: bool = False) -> _Keys:
        pointer, describes = f"{self.pointer}{step}/", self.describes or describes
        return _Keys(self.element, f"{self.name}.{name or step}", pointer, self.in_schema, describes)

    def mapping(self, raw: Mapping[str, Any], place: Place) -> None:
        self.blank_rules(raw, place)
        for key, value in raw.items():
            if key.startswith("x-") or (place is vocabulary.PROPERTY and key in OPTIONS and key not in place.read):
                continue  # An option beside logicalType is run as if it were under logicalTypeOptions.
            if place is vocabulary.RULE:
                self.below(key, describes=True).value(value, place.inner.get(key))
            elif key in place.keys:
                self.check_version(raw, key, place)
                if not isinstance(value, str):
                    self.below(key, describes=key in place.descriptive).value(
                        value, place.inner.get(key, vocabulary.TEXT)
                    )
            else:
                self.stray(raw, key, place)
        if place is vocabulary.PROPERTY and isinstance(options := raw.get("logicalTypeOptions"), Mapping):
            self.below("logicalTypeOptions").blank_rules(options, place)
        could_assign = place is vocabulary.LINK and not self.describes and self.element.contract.from_file
        if could_assign and raw.get("url") and not raw.get("type"):
            self.report(raw, "url", NotCheckable("the link has no type, so it assigns nothing. Add 'type'."))
        elif could_assign and is_assignment(raw) and not raw.get("url"):
            self.report(raw, "type", NotCheckable("the link has no url, so it assigns nothing. Add 'url'."))

    def value(self, value: Any, place: Place | None) -> None:
        if place is None:
            return
        if isinstance(value, list):
            for index, item in enumerate(value):
                if isinstance(item, Mapping):
                    self.below(str(index)).mapping(item, place)
                else:
                    self.below(str(index)).value(item, place)
        elif isinstance(value, Mapping):
            # Ontos exports a role's custom properties as one mapping of names to values.
            is_free_form = (
                place is vocabulary.CUSTOM_PROPERTY and not self.in_schema and not value.keys() & set(RULE_KEYS)
            )
            if not is_free_form:
                self.mapping(value, place)

    def blank_rules(self, raw: Mapping[str, Any], place: Place) -> None:
        """Report a rule's key with nothing after it, since what belonged there has been lost or has moved."""
        if not isinstance(raw, Located) or not raw.blank:
            return
        keys = (*place.read, *OPTIONS) if place is vocabulary.PROPERTY else place.read
        for key in raw.blank.intersection(keys):
            if key in HOMES and key != "authoritativeDefinitions":
                self.report(raw, key, NotCheckable(f"{key!r} has nothing after it. Complete or remove it."))

    def check_version(self, raw: Mapping[str, Any], key: str, place: Place) -> None:
        contract = self.element.contract
        since = place.descriptive.get(key)
        if since and contract.from_file and since > vocabulary.version_of(contract.raw):
            problem = (
                f"ODCS {contract.raw['apiVersion']} has no {key!r} on {place.name}. "
                f"Raise apiVersion to v{since[0]}.{since[1]}.0, or start the key with x-."
            )
            self.note(raw, key, problem)

    def stray(self, raw: Mapping[str, Any], key: str, place: Place) -> None:
        """Report a key that ODCS does not define at this place."""
        if place is vocabulary.PROPERTY and key in _ONTOS_DESCRIPTIONS:
            self.note(raw, key, f"{key!r} is not a key of ODCS, and is not checked.")
        elif asks_for_nothing(key, raw[key]):
            self.note(raw, key, f"{key!r} is not a key of {place.name}, and with this value it asks for nothing.")
        elif place is vocabulary.SLA and lacks_its_column(raw):
            self.report(raw, key, fault_of(key, raw[key], place, self.in_schema))
        elif self.describes and (meant := misspelt_description(key, raw, place)):
            self.note(raw, key, f"ODCS has no {shown(key)!r} on {place.name}. Did you mean {meant}?")
        else:
            fault = fault_of(key, raw[key], place, self.in_schema)
            severity = severity_of(key, raw, place, self.in_schema)
            if severity or isinstance(fault, InvalidRule):
                self.report(raw, key, fault, severity or Severity.ERROR)
            else:
                self.note(raw, key, str(fault))

    def table_type(self, raw: Mapping[str, Any]) -> None:
        """Report a column's type on a table, which is what a lost indent gives."""
        logical = str(raw.get("logicalType") or "")
        if logical_name(logical) not in ("", "object", "array", "binary"):
            problem = f"a table's logicalType is object, not {logical!r}. If it is a property's, indent it."
            self.report(raw, "logicalType", NotCheckable(problem))

    def key_marks(self, raw: Mapping[str, Any]) -> None:
        """Report marks of the primary key or the partition columns that have no effect."""
        if is_true(raw.get("partitioned")) and len(self.element.steps) > 1:
            fault = NotCheckable("only a column can be a partition column. Remove the mark.")
            self.report(raw, "partitioned", fault, Severity.WARNING)
        for flag, position in (("primaryKey", "primaryKeyPosition"), ("partitioned", "partitionKeyPosition")):
            if raw.get(flag) is None and str(raw.get(position)).isdecimal():
                fault = NotCheckable(f"{position} has no effect alone. Add '{flag}: true'.")
                self.report(raw, position, fault, Severity.ERROR if flag == "primaryKey" else Severity.WARNING)

    def nesting(self, raw: Mapping[str, Any]) -> None:
        """Report ``items``, ``properties`` and ``map`` where they are written so that nothing would read them."""
        if raw.get("items") and not isinstance(raw["items"], Mapping):
            problem = "items must be one mapping, such as 'items: {logicalType: string}'. Write it so."
            self.report(raw, "items", InvalidRule(problem))
        if raw.get("properties") and isinstance(raw.get("items"), Mapping):
            self.report(raw, "properties", InvalidRule("an array's properties belong under its items. Indent them."))
        if not (sides := raw.get("map")):
            return
        if not isinstance(sides, Mapping) or not all(isinstance(sides.get(side, {}), Mapping) for side in _SIDES):
            problem = "map must hold the mappings 'key' and 'value', such as 'value: {logicalType: string}'."
            self.report(raw, "map", InvalidRule(problem))
            return
        for side in _SIDES:
            self.below(f"map/{side}", f"map.{side}").unrun_property(sides.get(side, {}))
        # No map can have a NULL key, so that rule always holds.
        key_rules = {key: value for key, value in sides.get("key", {}).items() if key != "required"}
        if severities := {*_severities(key_rules), *_severities(sides.get("value", {}))}:
            problem = "the rules on a map's keys and values cannot be run. State them as SQL rules."
            with self.element.reading("map", self.source("map"), raw, _highest(severities)):
                raise NotCheckable(f"{self.element.where(raw, 'map')}: {problem}")

    def unrun_property(self, raw: Mapping[str, Any]) -> None:
        """Walk a measure, or a map's keys or values. Unlike columns, they are not elements of their own."""
        for inner in elements_within(raw):
            self.mapping(inner, vocabulary.PROPERTY)

    def source(self, key: str) -> Source:
        """Return the source of a key. Its value is left out, since a server's may be a password."""
        key = shown(key)
        source = self.element.source(self.pointer + key, key, f"{self.name}.{key}")
        return source if self.in_schema else replace(source, pointer=f"/{self.pointer}{key}")

    def note(self, raw: Mapping[str, Any], key: str, text: str) -> None:
        self.element.findings.note(
            NoteKind.DESCRIPTIVE, f"{self.name}.{shown(key)}", f"{self.element.where(raw, key)}: {text}"
        )

    def report(
        self, raw: Mapping[str, Any], key: str, fault: InvalidRule | NotCheckable, severity: Severity = Severity.ERROR
    ) -> None:
        with self.element.reading("key", self.source(key), raw, severity, key.partition(":")[0]):
            if isinstance(fault, InvalidRule):
                raise InvalidRule(str(fault), key)
            raise NotCheckable(f"{self.element.where(raw, key)}: {fault}")


def _severities(element: Mapping[str, Any]) -> Iterator[Severity | None]:
    """Yield the `Unchecked.severity` of each rule at or below a property that is not checked."""
    for inner in elements_within(element):
        options = inner.get("logicalTypeOptions")
        stated = [(key, inner.get(key)) for key in RULE_KEYS]
        for key, value in [*stated, *(options.items() if isinstance(options, Mapping) else ())]:
            if key == "quality" and isinstance(value, list):
                yield from (quality.unchecked_severity(rule if isinstance(rule, Mapping) else {}) for rule in value)
            elif (
                key in DESCRIPTIVE_OPTIONS or key.startswith("x-") or (value is options and isinstance(value, Mapping))
            ):
                continue
            elif as_json(value) not in (None, False, [], {}):
                yield Severity.ERROR


def _highest(severities: set[Severity | None]) -> Severity | None:
    return next((severity for severity in Severity if severity in severities), None)
