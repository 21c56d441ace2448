"""Writes GEOMETRY and GEOGRAPHY values, which cannot be cast to text, in a form that can."""

from __future__ import annotations

from ...model.sqltypes import SqlType, quote
from ...sql.text import string


def without_spatial(value: str, sqltype: SqlType, depth: int = 0) -> str:
    """Return SQL for a value in which each spatial part, at any depth, is the hexadecimal text of its WKB."""
    key, item = f"dq_key{depth}", f"dq_item{depth}"
    if sqltype.name.startswith(("geometry", "geography")):
        return f"hex(st_asbinary({value}))"
    if inner := sqltype.element or (sqltype.entry and sqltype.entry[1]):
        if (changed := without_spatial(item, inner, depth + 1)) == item:
            return value
        if sqltype.element:
            return f"transform({value}, {item} -> {changed})"
        return f"transform_values({value}, ({key}, {item}) -> {changed})"
    stored = {name: f"{value}.{quote(name)}" for name, _ in sqltype.fields}
    fields = {name: without_spatial(stored[name], field, depth) for name, field in sqltype.fields}
    if fields == stored:
        return value
    listed = ", ".join(f"{string(name)}, {field}" for name, field in fields.items())
    return f"CASE WHEN {value} IS NOT NULL THEN named_struct({listed}) END"
