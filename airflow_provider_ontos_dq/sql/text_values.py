"""Reads the dates, times and other values that a contract declares in a column of text.

It reads every spelling that the contract's type checks accept. A value that passed those and could not be read here
would pass users' conditions too, because they pass on NULL.
"""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import date

from ..model.constraints import Kind, Path
from ..model.plan import TablePlan
from . import text as sql
from .types import SqlType, TextOf, parse_type

ISO_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
WITH_OFFSET = ":[0-9.]+ *[A-Za-z+-]"
"""Is found in an ISO timestamp that has an offset or a zone."""


def parse_day(value: str) -> date | None:
    """Return the day that text of the form ``2026-01-02`` names, or None for any other text."""
    try:
        return date.fromisoformat(value) if re.fullmatch(r"\d{4}-\d\d-\d\d", value) else None
    except ValueError:
        return None


def with_text_values(row: SqlType, table: TablePlan) -> SqlType:
    """Return a table's row type, with `SqlType.text_of` set on each string that is declared to hold something else."""
    declared = {}
    for column in table.columns:
        meant = parse_type(column.logical or column.type or "").innermost
        if meant.kind not in (None, Kind.STRING):
            declared[tuple(map(str.lower, column.path))] = TextOf(meant, column.formats)

    def marked(sqltype: SqlType, path: Path) -> SqlType:
        if sqltype.element:
            return replace(sqltype, element=marked(sqltype.element, path))
        if sqltype.fields:
            fields = ((name, marked(inner, (*path, name.lower()))) for name, inner in sqltype.fields)
            return replace(sqltype, fields=tuple(fields))
        return replace(sqltype, text_of=declared[path]) if sqltype.name == "string" and path in declared else sqltype

    return marked(row, ()) if declared else row


def moment_in(text: str, formats: tuple[str, ...] = ()) -> str:
    """Return the timestamp that text spells in one of some Java patterns, or in ISO 8601. A date is its midnight."""
    if formats:
        return first_of(*(f"try_to_timestamp({text}, {sql.string(each)})" for each in formats))
    # A cast reads an offset only after seconds.
    with_seconds = f"concat(substr({text}, 1, 16), ':00', substr({text}, 17))"
    return first_of(f"try_cast({text} AS TIMESTAMP)", f"try_cast({with_seconds} AS TIMESTAMP)")


def value_in(text: str, meant: TextOf) -> str:
    """Return the value that text spells, in its declared type, or NULL."""
    if meant.formats or meant.type.name == "timestamp":
        has_time = meant.type.name == "date" and has_time_of_day(meant.formats)
        return f"CAST({moment_in(text, meant.formats)} AS {'timestamp' if has_time else meant.type.ddl})"
    if meant.type.name == "date":
        return first_of(f"try_cast({text} AS date)", f"try_cast(substr({text}, 1, 10) AS date)")
    return f"try_cast({text} AS {meant.type.ddl})"


def first_of(value: str, *others: str) -> str:
    """Return the first value that is not NULL. Sail cannot replace a quarantine's rows by a filter with `coalesce`."""
    return f"CASE WHEN {value} IS NOT NULL THEN {value} ELSE {first_of(*others)} END" if others else value


def has_time_of_day(formats: tuple[str, ...]) -> bool:
    """Return True if some Java date patterns hold an hour."""
    return not letters_of(formats).isdisjoint("HhKk")


def letters_of(formats: tuple[str, ...]) -> set[str]:
    """Return the characters of some Java date patterns that are not in quotes. A quoted Z counts, as it means UTC."""
    return set(re.sub("'(?!Z')[^']*'|'(Z)'", r"\1", "".join(formats)))
