"""Converts a contract's scalars to the plan's constants. The column's type decides what a scalar means."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import timezone
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ....errors import InvalidRule, NotCheckable
from ....model.constraints import Kind, Term
from ...literals import parse_moment, parse_term
from .loader import Plain

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_NOT_FINITE = {"nan": "NaN", "inf": "INF", "infinity": "INF", "-inf": "-INF", "-infinity": "-INF"}


def spelling(value: Any, key: str) -> str:
    """Return a scalar as it was written. Like the functions below, it raises `InvalidRule` naming ``key``."""
    if isinstance(value, dict | list) or value is None:
        raise InvalidRule(f"{key} must be one value. Write one.", key)
    return str(value).lower() if isinstance(value, bool) else str(value)


def number(value: Any, key: str) -> str:
    """Return a number as decimal text."""
    term = typed(spelling(value, key), Kind.NUMBER)
    if term is None:
        raise InvalidRule(f"{key} is {value!r}, which is no number. Write one such as 10 or 2.5.", key)
    return term.text


def natural(value: Any, key: str) -> int:
    """Return a whole number from 0 up, capped at the largest that Spark's ``int`` holds."""
    text = number(value, key)
    if not text.isdecimal():
        raise InvalidRule(f"{key} is {value}. Write a whole number from 0 up.", key)
    return min(int(text), 2**31 - 1)


def flag(value: Any, key: str) -> bool:
    """Return a boolean. A key with no value is false."""
    found = False if value is None else Plain(spelling(value, key)).boolean
    if found is None:
        raise InvalidRule(f"{key} is {value!r}. Write true or false.", key)
    return found


def typed(text: str, kind: Kind | None, zone: str = "UTC") -> Term | None:
    """Return the text as a constant of that kind, or None if it is not one."""
    try:
        if kind is Kind.NUMBER and Plain(text).is_number:
            return parse_term(kind, text)
        if kind is Kind.BOOLEAN and Plain(text).boolean is not None:
            return parse_term(kind, text.lower())
        if kind is Kind.DATE and _DAY.fullmatch(text):
            return parse_term(kind, text)
        if kind is Kind.TIME and re.match(r"\d\d:\d\d", text):
            return parse_term(kind, text)
        if kind is Kind.DATETIME and _DAY.match(text):
            moment = parse_moment(text)
            local = timezone.utc if zone == "UTC" else ZoneInfo(zone)
            return parse_term(kind, moment.replace(tzinfo=moment.tzinfo or local).isoformat())
    except (ZoneInfoNotFoundError, OSError) as error:
        raise InvalidRule(f"{zone!r} is no time zone. Use a name such as Europe/Berlin.", "defaultTimezone") from error
    except (NotCheckable, ValueError, OverflowError):
        return None
    return None


def listed(values: Any, key: str, kind: Kind | None) -> tuple[Term, ...]:
    """Return the constants of a list. In a text column, ``NO``, ``010`` and ``1.10`` stay as written.

    NULL is left out, because it is never invalid and always missing.
    """
    if not isinstance(values, list):
        raise InvalidRule(f"{key} must be a list. Write it as [a, b].", key)
    texts = [spelling(value, key) for value in values if value is not None]
    return tuple(dict.fromkeys(term for text in texts for term in _readings(text, kind)))


def _readings(text: str, kind: Kind | None) -> list[Term]:
    """Return each constant that a listed value can mean in a column of that kind.

    A value that could never equal a stored one would make ``missingValues`` a check that cannot fail.
    """
    as_written = Term(Kind.CODE, text)
    if kind is Kind.DATE:  # ODCS 3.0 calls timestamps dates too.
        return list(filter(None, (as_written, typed(text, Kind.DATETIME))))
    may_be_number = kind is Kind.NUMBER or (kind is None and text == "NaN")
    not_finite = _NOT_FINITE.get(text.lower().replace(".", ""))
    if may_be_number and not_finite:
        return [as_written, Term(Kind.NUMBER, not_finite)]
    return [typed(text, kind) or as_written]


def type_options(prop: Mapping[str, Any]) -> dict[str, Any]:
    """Return a property's keys with its ``logicalTypeOptions``. An option means the same in either place."""
    nested = prop.get("logicalTypeOptions")
    return {**prop, **(nested if isinstance(nested, Mapping) else {})}


def declared_zone(options: Mapping[str, Any]) -> str | None:
    """Return the time zone that `type_options` give to values with no offset."""
    return str(options.get("defaultTimezone") or "") or None
