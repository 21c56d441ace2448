"""Rewrites the values of a column at any depth of its structs and arrays, such as to make its text plain."""

from __future__ import annotations

import re
from collections.abc import Callable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, BinaryType, DataType, MapType, StringType, StructField, StructType

from ...sql.types import quote

_DECLARED_TYPE = "__CHAR_VARCHAR_TYPE_STRING"
"""Spark shows CHAR and VARCHAR as STRING, and keeps the declared type under this key of the column's metadata."""
_PLAIN = "UTF8_BINARY"

Change = Callable[[DataType, DataType], Callable[[Column], Column] | None]
"""Given a value's type and the type wanted, returns how to rewrite the value.

With None, the fields of a struct or the items of an array are looked at in turn. With `unchanged`, they are not.
"""


def unchanged(value: Column) -> Column:
    """Return the value as it is."""
    return value


def rewrite(frame: DataFrame, wanted: StructType, change: Change) -> DataFrame:
    """Return the frame with the columns of ``wanted``, and ``change`` applied to each value in them.

    Names are matched in any case. A column or field that the frame lacks is NULL.
    """
    stored = frame.schema
    if _rewriter(stored, wanted, change) is None:
        return frame
    return frame.select(*_fields(lambda name: F.col(quote(name)), stored, wanted, change))


def _rewriter(stored: DataType, wanted: DataType, change: Change) -> Callable[[Column], Column] | None:
    """Return a function that rewrites a value of the type ``stored``, or None if nothing in it changes."""
    if convert := change(stored, wanted):
        return None if convert is unchanged else convert
    if isinstance(stored, ArrayType) and isinstance(wanted, ArrayType):
        item = _rewriter(stored.elementType, wanted.elementType, change)
        return None if item is None else lambda array: F.transform(array, item)
    if isinstance(stored, StructType) and isinstance(wanted, StructType):
        pairs = zip(stored.fields, wanted.fields, strict=False)
        if stored.names == wanted.names and not any(_rewriter(a.dataType, b.dataType, change) for a, b in pairs):
            return None
        return lambda value: F.when(value.isNotNull(), F.struct(*_fields(value.getField, stored, wanted, change)))
    return None


def _fields(get: Callable[[str], Column], stored: StructType, wanted: StructType, change: Change) -> list[Column]:
    by_name = {field.name.lower(): field for field in stored} | {field.name: field for field in stored}
    columns = []
    for field in wanted:
        found = by_name.get(field.name) or by_name.get(field.name.lower())
        if found is None:
            column = F.lit(None).cast(field.dataType)
        elif convert := _rewriter(found.dataType, field.dataType, change):
            column = convert(get(found.name))
        else:
            column = get(found.name)
        columns.append(column.alias(field.name))
    return columns


def with_plain_strings(frame: DataFrame) -> DataFrame:
    """Return the frame with every string, at any depth, in the binary collation and without the padding of CHAR(n).

    Under a collation that ignores case, 'GOLD' would be in ('gold'). Padding would fail lengths and patterns.
    """
    marked = StructType([StructField(field.name, _with_char_marked(frame, field)) for field in frame.schema])
    return rewrite(frame, marked, _plain)


def plain_columns(stored: StructType) -> dict[str, str]:
    """Return the SQL of each column of text that `with_plain_strings` changes. It does not reach nested text."""
    changed = {}
    for field in stored:
        name = value = quote(field.name)
        if getattr(field.dataType, "collation", _PLAIN) != _PLAIN:
            value = f"{value} COLLATE {_PLAIN}"
        if field.metadata.get(_DECLARED_TYPE, "").startswith("char("):
            value = f"rtrim({value})"
        if value != name:
            changed[field.name] = value
    return changed


def _with_char_marked(frame: DataFrame, field: StructField) -> DataType:
    """Return a column's type with BINARY in place of each CHAR(n), which PySpark's own types cannot show."""
    marked, found = re.subn(r"\bchar\(\d+\)( collate \w+)?", "binary", field.metadata.get(_DECLARED_TYPE, ""))
    return frame.select(F.lit(None).cast(marked)).schema[0].dataType if found else field.dataType


def _plain(stored: DataType, marked: DataType) -> Callable[[Column], Column] | None:
    if isinstance(stored, MapType) and isinstance(marked, MapType):
        return _plain_map(stored, marked)
    if not isinstance(stored, StringType):
        return None
    collated, padded = getattr(stored, "collation", _PLAIN) != _PLAIN, isinstance(marked, BinaryType)

    def plain(value: Column) -> Column:
        value = F.collate(value, _PLAIN) if collated else value
        return F.rtrim(value) if padded else value

    return plain if collated or padded else None


def _plain_map(stored: MapType, marked: MapType) -> Callable[[Column], Column] | None:
    """Return a function that makes a map's keys and values plain, or None if none changes."""
    key = _rewriter(stored.keyType, marked.keyType, _plain)
    value = _rewriter(stored.valueType, marked.valueType, _plain)

    def changed(entries: Column) -> Column:
        entries = F.transform_keys(entries, lambda k, _: key(k)) if key else entries
        return F.transform_values(entries, lambda _, v: value(v)) if value else entries

    return changed if key or value else None
