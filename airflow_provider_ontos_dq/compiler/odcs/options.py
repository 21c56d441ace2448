"""Compiles a property's ``logicalTypeOptions`` and ``enum`` to checks."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from ...errors import InvalidRule, NotCheckable
from ...model import constraints as c
from ...model.plan import Dimension
from ..regex.translate import ECMA, RegexError, translate
from .element import TEMPORAL, ContractElement
from .messages import option_message
from .read import scalars
from .read.formats import format_test, formatted
from .read.loader import Plain
from .read.quality import unknown

_LENGTHS = {"minLength": c.Op.GE, "maxLength": c.Op.LE}
_SIZES = {"minItems": c.Op.GE, "maxItems": c.Op.LE, "minProperties": c.Op.GE, "maxProperties": c.Op.LE}
_BOUNDS = {"minimum": c.Op.GE, "maximum": c.Op.LE, "exclusiveMinimum": c.Op.GT, "exclusiveMaximum": c.Op.LT}
DESCRIPTIVE_OPTIONS = (
    "timezone",
    "defaultTimezone",
    "elementType",
    "distanceMetric",
    "embeddingModel",
    "embeddingModelVersion",
)
OPTIONS = (
    *_LENGTHS,
    *_SIZES,
    *_BOUNDS,
    *DESCRIPTIVE_OPTIONS,
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "required",
    "enum",
    "dimensions",
    "normalized",
)


def pattern_test(element: ContractElement, pattern: Any) -> c.Test:
    """Return the test for an ECMA-262 regular expression."""
    text = element.text(scalars.spelling(pattern, "pattern"))
    if "\b" in text:
        raise InvalidRule(
            "the pattern holds a backspace, which is what \\b means in double quotes. Use single quotes.", "pattern"
        )
    try:
        return translate(text, "", ECMA)
    except RegexError as error:
        raise InvalidRule(f"the pattern is invalid: {error}. Correct it.", "pattern") from error


def one_of(element: ContractElement, listed: Any, key: str) -> c.OneOf:
    """Return a test that a value is in the list, whose entries are read as the element's type."""
    filled = (
        [element.text(item) if isinstance(item, str) else item for item in listed]
        if isinstance(listed, list)
        else listed
    )
    return c.OneOf(scalars.listed(filled, key, element.kind))


def add_option_checks(element: ContractElement) -> None:
    """Add a check for each option of a property."""
    options = element.raw.get("logicalTypeOptions") or {}
    if not isinstance(options, Mapping):
        with element.reading("logicalTypeOptions", element.source("logicalTypeOptions", options), element.raw):
            raise InvalidRule("logicalTypeOptions must be a mapping. Indent its entries.")
        return
    stated = [(options, "logicalTypeOptions/", key) for key in options if not key.startswith("x-")]
    # Written beside logicalType, as in JSON Schema, they can mean nothing else.
    stated += [(element.raw, "", key) for key in element.raw if key in OPTIONS and key != "required"]
    for owner, prefix, key in stated:
        together = {**scalars.type_options(element.raw), key: owner[key]}
        source = element.source(prefix + key, {key: owner[key]})
        with element.reading(key, source, owner):
            if ":" in key:
                raise InvalidRule(f"{key!r} is read as one key. Put a space after the colon.", key)
            if key not in OPTIONS:
                raise unknown("option", key, OPTIONS, key)
            if owner[key] is not None and (test := _test(element, together, key)):
                dimension = Dimension.COMPLETENESS if key == "required" else Dimension.CONFORMITY
                element.add(key, test, option_message(element, together, key), source, dimension)


def _test(element: ContractElement, options: Mapping[str, Any], key: str) -> c.Test | None:
    value = options[key]
    if key in _SIZES:
        return element.cell(c.Size(_SIZES[key], scalars.natural(value, key)))
    if key == "dimensions":
        return element.cell(c.AllOf(tuple(c.Size(op, scalars.natural(value, key)) for op in (c.Op.GE, c.Op.LE))))
    if key == "uniqueItems":
        return element.cell(c.DistinctItems()) if scalars.flag(value, key) else None
    if key == "required":
        if not isinstance(value, list):
            raise InvalidRule(
                "required, under logicalTypeOptions, lists an object's properties. Write it as [a, b].", key
            )
        columns = {prop.name: prop.column for prop in element.properties}
        names = [scalars.spelling(name, key) for name in value]
        return element.cell(c.AllOf(tuple(c.Cell(columns.get(name, name), c.Constant(True), True) for name in names)))
    test = _value_test(element, options, key)
    return test and c.Each(element.path, test)


def _value_test(element: ContractElement, options: Mapping[str, Any], key: str) -> c.Test | None:
    value = options[key]
    if key in _LENGTHS:
        return c.Length(_LENGTHS[key], scalars.natural(value, key))
    if key in _BOUNDS:
        return _bound(element, options, key)
    if key == "pattern":
        return pattern_test(element, value)
    if key == "enum":
        entries = (
            value if not isinstance(value, list) else [e.get("value") if isinstance(e, Mapping) else e for e in value]
        )
        return one_of(element, entries, key)
    if key == "multipleOf":
        step = scalars.number(value, key)
        if Decimal(step) <= 0 or len(step) > 30:
            raise InvalidRule(f"multipleOf is {value}. Write a number above 0, of at most 30 digits.", key)
        return c.MultipleOf(step)
    if key == "format":
        name = scalars.spelling(value, key)
        return formatted(name, c.Constant(True)) if element.is_temporal else format_test(name.lower())
    if key == "normalized" and scalars.flag(value, key):
        raise NotCheckable("That a vector has length 1 cannot be checked. State it as a SQL rule, with a tolerance.")
    return None  # The other options only describe.


def _bound(element: ContractElement, options: Mapping[str, Any], key: str) -> c.Test | None:
    """Return the test for a minimum or maximum.

    In ODCS 3.0 the exclusive keys are booleans that modify the plain bound. Later they are bounds themselves.
    """
    text, op = element.text(scalars.spelling(options[key], key)), _BOUNDS[key]
    if not op.inclusive and (switch := Plain(text).boolean) is not None:
        if switch and options.get(plain := key.removeprefix("exclusive").lower()) is None:
            raise InvalidRule(f"{key} is true, and there is no {plain}. Add it, or write the bound here.", key)
        return None
    twin = options.get(f"exclusive{key.capitalize()}")
    if twin is not None and Plain(scalars.spelling(twin, key)).boolean:
        op = c.Op.GT if op.is_minimum else c.Op.LT
    if not element.is_temporal and (element.kind is c.Kind.NUMBER or Plain(text).is_number):
        return c.Bound(op, c.Term(c.Kind.NUMBER, scalars.number(text, key)))
    return _moment_bound(element, options, key, op, text)


def _moment_bound(element: ContractElement, options: Mapping[str, Any], key: str, op: c.Op, text: str) -> c.Test:
    """Return the test for a bound on dates or times, in each form that the column may be stored in."""
    zone, java_format = scalars.declared_zone(options) or "UTC", options.get("format")
    stored_as = str(element.raw.get("physicalType")).lower()
    if (
        stored_as == "timestamp_ntz" or element.kind is c.Kind.TIME
    ):  # The values are read by the same clock as the bound.
        zone = "UTC"
    limits = [term for kind in TEMPORAL if (term := scalars.typed(text, kind, zone))]
    if not limits:
        if java_format:
            raise NotCheckable(f"The bound {text} is not in ISO 8601, such as 2026-01-02. Write it so.")
        raise InvalidRule(f"{key} is {text!r}, which is no number, date or time. Write it as in 2026-01-02.", key)
    bounds = [c.Bound(op, limit) for limit in limits]
    if limits[0].kind is c.Kind.DATE and op in (c.Op.LE, c.Op.GT):
        bounds[1:] = [_at_end_of_day(op, text, zone)]
    if limits[0].kind is c.Kind.DATETIME and (element.kind is c.Kind.DATE or stored_as == "date"):
        bounds.insert(0, _on_days(op, text))
    if stored_as == "date":
        return bounds[0]
    if java_format and element.is_temporal:
        if limits[0].kind is c.Kind.TIME:
            bounds = [c.Bound(op, c.Term(c.Kind.DATETIME, limits[0].text))]
        return formatted(str(java_format), c.AnyOf(tuple(bounds)), zone)
    return bounds[0] if len(bounds) == 1 else c.AnyOf(tuple(bounds))


def _at_end_of_day(op: c.Op, day: str, zone: str) -> c.Bound:
    """Return the test on timestamps for being at most, or after, a date. A date covers its whole day."""
    if day == date.max.isoformat():
        return c.Bound(op, c.Term(c.Kind.DATETIME, f"{day}T{time.max}"))
    midnight = scalars.typed((date.fromisoformat(day) + timedelta(days=1)).isoformat(), c.Kind.DATETIME, zone)
    assert midnight
    return c.Bound(c.Op.GE if op.is_minimum else c.Op.LT, midnight)


def _on_days(op: c.Op, moment: str) -> c.Bound:
    """Return the test on dates for a bound that is written with a time. A date stands for its midnight."""
    if datetime.fromisoformat(moment).time() != time():
        op = c.Op.GT if op.is_minimum else c.Op.LE
    return c.Bound(op, c.Term(c.Kind.DATE, moment[:10]))
