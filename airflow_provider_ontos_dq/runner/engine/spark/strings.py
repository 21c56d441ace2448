"""Makes a table's text compare as SHACL compares it: by its characters, with no collation and no padding."""

from __future__ import annotations

import re
from collections.abc import Callable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, DataType, MapType, StringType, StructField, StructType

from ..nested import Change, rewrite, rewriter

_DECLARED_TYPE = "__CHAR_VARCHAR_TYPE_STRING"
"""Spark shows CHAR and VARCHAR as STRING, and keeps the declared type under this key of the column's metadata."""
_PLAIN = "UTF8_BINARY"


def with_plain_strings(frame: DataFrame) -> DataFrame:
    """Return the frame with every string, at any depth, in the binary collation and without the padding of CHAR(n).

    Under a collation that ignores case, 'GOLD' would be in ('gold'). Padding would fail lengths and patterns.
    """
    marked = StructType([StructField(field.name, _with_char_marked(frame, field)) for field in frame.schema])
    return rewrite(frame, marked, _plain)


def _with_char_marked(frame: DataFrame, field: StructField) -> DataType:
    """Return a column's type with BINARY in place of each CHAR(n), which PySpark's own types cannot show."""
    marked, found = re.subn(r"\bchar\(\d+\)( collate \w+)?", "binary", field.metadata.get(_DECLARED_TYPE, ""))
    return frame.select(F.lit(None).cast(marked)).schema[0].dataType if found else field.dataType


def _plain(stored: DataType, marked: DataType) -> Callable[[Column], Column] | None:
    if isinstance(stored, MapType) and isinstance(marked, MapType):
        return _in_map(stored, marked, _plain)
    if not isinstance(stored, StringType):
        return None
    collated, padded = getattr(stored, "collation", _PLAIN) != _PLAIN, isinstance(marked, BinaryType)

    def plain(value: Column) -> Column:
        value = F.collate(value, _PLAIN) if collated else value
        return F.rtrim(value) if padded else value

    return plain if collated or padded else None


def _in_map(stored: MapType, marked: MapType, change: Change) -> Callable[[Column], Column] | None:
    """Return a function that applies ``change`` to a map's keys and values, or None if none changes."""
    key, value = rewriter(stored.keyType, marked.keyType, change), rewriter(stored.valueType, marked.valueType, change)

    def changed(entries: Column) -> Column:
        entries = F.transform_keys(entries, lambda k, _: key(k)) if key else entries
        return F.transform_values(entries, lambda _, v: value(v)) if value else entries

    return changed if key or value else None
