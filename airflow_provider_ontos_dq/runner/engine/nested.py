"""Rewrites the values of a column at any depth of its structs and arrays."""

from __future__ import annotations

from collections.abc import Callable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, StructType

from ...model.sqltypes import quote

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
    if rewriter(stored, wanted, change) is None:
        return frame
    return frame.select(*_fields(lambda name: F.col(quote(name)), stored, wanted, change))


def rewriter(stored: DataType, wanted: DataType, change: Change) -> Callable[[Column], Column] | None:
    """Return a function that rewrites a value of the type ``stored``, or None if nothing in it changes."""
    if convert := change(stored, wanted):
        return None if convert is unchanged else convert
    if isinstance(stored, ArrayType) and isinstance(wanted, ArrayType):
        item = rewriter(stored.elementType, wanted.elementType, change)
        return None if item is None else lambda array: F.transform(array, item)
    if isinstance(stored, StructType) and isinstance(wanted, StructType):
        pairs = zip(stored.fields, wanted.fields, strict=False)
        if stored.names == wanted.names and not any(rewriter(a.dataType, b.dataType, change) for a, b in pairs):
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
        elif convert := rewriter(found.dataType, field.dataType, change):
            column = convert(get(found.name))
        else:
            column = get(found.name)
        columns.append(column.alias(field.name))
    return columns
