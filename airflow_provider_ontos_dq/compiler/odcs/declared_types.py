"""Compiles a property's ``logicalType`` and ``physicalType``: the type to compare, and checks on the values."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...errors import NotCheckable
from ...model import constraints as c
from ...model.plan import Dimension, NoteKind
from ...sql.datatypes import spells_logical_type
from ...sql.types import FAMILIES, FLOATING
from .element import ContractElement
from .read.quality import closest
from .read.scalars import type_options
from .read.types import LOGICAL_TYPES, NAMES, PhysicalType, logical_name, physical_type

_IN_WORDS = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "date": "a date such as 2026-01-02, unless the contract gives another format",
    "timestamp": "a timestamp such as 2026-01-02T10:00:00, unless the contract gives another format",
    "time": "a time such as 10:00:00, unless the contract gives another format",
}


def declared_type(element: ContractElement, dialects: frozenset[str]) -> c.Declared:
    """Return what the stored type of an element is compared with. A type that is not known is reported."""
    depth = next(count for count, step in enumerate(reversed(element.steps)) if step is not None)
    return _placed(_declared(element, element.raw, dialects), element.path, depth)


@functools.lru_cache(maxsize=8192)
def _placed(declared: c.Declared, path: c.Path, depth: int) -> c.Declared:
    """Return one object for equal columns, so that a plan holds and writes it once."""
    return replace(declared, path=path, depth=depth)


def add_type_checks(element: ContractElement, dialects: frozenset[str]) -> None:
    """Add a row check for each thing that the declared types ask and the stored type does not ensure."""
    written = _text(element.raw, "physicalType")
    physical = physical_type(written, dialects)
    if physical is None:
        return
    if physical.limit or physical.parts or physical.not_null:
        source = element.source("physicalType", {"physicalType": written})
        with element.reading("physicalType", source, element.raw):
            if test := _fits(physical):
                # On a plain column it is the test that maxLength gives, so that the two become one check.
                plain = not physical.parts and not physical.not_null
                test = c.Each(element.path, test) if plain else element.cell(test, physical.not_null)
                element.add("physicalType", test, f"{element.label} must fit {written}.", source, Dimension.CONFORMITY)
    if test := _is_of_logical_type(element, physical):
        source = element.source("logicalType", {"logicalType": element.raw["logicalType"]})
        message = f"{element.label} must be {_IN_WORDS[element.logical_type]}."
        element.add("logicalType", c.Each(element.path, test), message, source, Dimension.CONFORMITY)
    elif _disagree(element.logical_type, logical_name(written)) and not _has_date_format(element.raw):
        text = (
            f"Only the physicalType {written} is checked, not that the values are of the type {element.logical_type}."
        )
        element.findings.note(NoteKind.ASSUMED, element.source("logicalType", written).id, text)


def _disagree(logical: str, of_physical: str) -> bool:
    """Return True if a logical type asks for something that a column of the physical type does not ensure."""
    alike = ({"integer", "number"}, {"date", "timestamp"}, {logical})
    return logical in _IN_WORDS and not any({logical, of_physical} <= names for names in alike)


def _fits(physical: PhysicalType) -> c.Test | None:
    """Return the test for the lengths, ranges and ``NOT NULL`` marks anywhere in a type, or None if it has none."""
    family = physical.readings[0]
    tests = [physical.limit] if physical.limit else []
    for label, part in physical.parts:
        inner = _fits(part)
        if inner is None or (family == "map" and label == "key" and inner == c.Constant(True)):
            continue
        if family == "map":
            raise NotCheckable("A limit on a map's keys or values cannot be checked. State it as a SQL rule.")
        tests.append(c.Cell(label if family == "struct" else None, inner, part.not_null))
    if not tests:
        return c.Constant(True) if physical.not_null else None
    return tests[0] if len(tests) == 1 else c.AllOf(tuple(tests))


def _is_of_logical_type(element: ContractElement, physical: PhysicalType) -> c.Test | None:
    """Return a test for values whose physical type holds more than their logical type allows."""
    stored = physical.readings[0]
    if physical.readings == ("string",) and not _has_date_format(element.raw):
        return spells_logical_type(element.logical_type)
    has_fractions = stored in FLOATING or physical.sqltype.scale > 0 or stored == "number"
    return c.Datatype("integer") if element.logical_type == "integer" and has_fractions else None


def _declared(element: ContractElement, raw: Mapping[str, Any], dialects: frozenset[str]) -> c.Declared:
    """Return the type that ``raw`` declares, with no path. It is the element itself, or a part of its ``map``."""
    written, logical = _text(raw, "physicalType"), logical_name(_text(raw, "logicalType"))
    physical = physical_type(written, dialects)
    _report_unknown_types(element, raw, physical)
    if physical:
        declared = _from_physical(physical, written)
    else:
        declared = c.Declared((), logical=logical or ("array" if isinstance(raw.get("items"), Mapping) else ""))
    if _has_date_format(raw) and not declared.type:
        return c.Declared(())  # It may be kept as text or as a number, which the format's own check judges.
    inside = _inside(element, raw, dialects)
    if inside and not declared.type and not declared.logical:
        declared = replace(declared, logical="array" if raw.get("itemType") else "object")
    return replace(declared, parts=(*declared.parts, *inside)) if inside else declared


@functools.lru_cache(maxsize=1024)
def _from_physical(physical: PhysicalType, written: str = "") -> c.Declared:
    first, *others = physical.readings
    parts = tuple(replace(_from_physical(part), path=(label,)) for label, part in physical.parts)
    if first in FAMILIES:
        return c.Declared((), logical=first, also=tuple(others), parts=parts, written=written)
    return c.Declared((), first, also=tuple(others), written=written if others else "")


def _inside(element: ContractElement, raw: Mapping[str, Any], dialects: frozenset[str]) -> list[c.Declared]:
    """Return the declared types below ``raw`` that are not elements of their own, which is all that is in a map."""
    sides = raw.get("map")
    below = [(side, sides.get(side)) for side in ("key", "value")] if isinstance(sides, Mapping) else []
    if raw.get("itemType"):  # How Ontos exports the logical type of an array's items.
        below.append(("element", {"logicalType": raw["itemType"]}))
    if raw is not element.raw:
        below.append(("element", raw.get("items")))
        fields = raw.get("properties")
        for field in fields if isinstance(fields, list) else ():
            if isinstance(field, Mapping):
                below.append((_text(field, "physicalName") or _text(field, "name"), field))
    return [
        replace(_declared(element, inner, dialects), path=(label,))
        for label, inner in below
        if isinstance(inner, Mapping)
    ]


def _report_unknown_types(element: ContractElement, raw: Mapping[str, Any], physical: PhysicalType | None) -> None:
    """List a type that is not known as unchecked. A database's own type beside a logical type gets only a note."""
    logical, written = _text(raw, "logicalType"), _text(raw, "physicalType")
    if logical and not logical_name(logical) and not physical_type(logical):
        _report(element, raw, "logicalType", closest(logical, LOGICAL_TYPES))
    if written and physical is None:
        name = re.split(r"[(<\[]", written)[0].strip()
        meant = closest(name, NAMES, cutoff=0.82)
        if meant or not logical_name(logical):
            _report(element, raw, "physicalType", None if meant == name.lower() else meant)
        else:
            text = f"The physicalType {written!r} is not known, so only the logicalType {logical} is checked."
            element.findings.note(NoteKind.ASSUMED, element.source("physicalType", written).id, text)


def _report(element: ContractElement, raw: Mapping[str, Any], key: str, meant: str | None) -> None:
    advice = f"Did you mean {meant}?" if meant else "Write it as Spark does, or give only a logicalType such as string."
    with element.reading(key, element.source(key, {key: raw[key]}), raw):
        raise NotCheckable(f"{element.where(raw, key)}: {_text(raw, key)!r} is no type that is known. {advice}")


def _has_date_format(raw: Mapping[str, Any]) -> bool:
    is_temporal = logical_name(_text(raw, "logicalType")) in ("date", "timestamp", "time")
    return is_temporal and bool(type_options(raw).get("format"))


def _text(raw: Mapping[str, Any], key: str) -> str:
    return str(raw.get(key) or "").strip()
