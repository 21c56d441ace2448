"""Prepares the rows of any table or view for a new Delta table."""

from __future__ import annotations

import re
from collections.abc import Collection

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, MapType, NullType, StringType, StructField, StructType

from ....model.sqltypes import quote
from ....sql.slices import Slices

_NOT_IN_DELTA = re.compile(r"void|interval.*")
_TIME = re.compile(r"time(\(\d\))?")
"""Only a recent Delta has this type."""
_NEEDS_MAPPING = re.compile(r"[ ,;{}()\n\t=]")


def storable(frame: DataFrame, keep_time: Collection[str] = ()) -> DataFrame:
    """Return the rows without their columns' metadata, and with text in place of the types that Delta lacks.

    The metadata holds a column's default, identity and generation rule, which the new table would refuse or enforce.
    ``keep_time`` names, in lower case, the columns in which TIME stays as it is.
    """
    schema = delta_schema(frame.schema, keep_time=keep_time)
    if schema == frame.schema:
        return frame
    return frame.select(*(F.col(quote(field.name)).cast(field.dataType).alias(field.name) for field in schema))


def delta_schema(schema: StructType, keep_void: bool = False, keep_time: Collection[str] = ()) -> StructType:
    """Return the schema that `storable` gives. With ``keep_void``, a column of the type VOID keeps it."""

    def plain(datatype: DataType, has_time: bool) -> DataType:
        if isinstance(datatype, StructType):
            return StructType([StructField(field.name, plain(field.dataType, has_time)) for field in datatype])
        if isinstance(datatype, MapType):
            return MapType(plain(datatype.keyType, has_time), plain(datatype.valueType, has_time))
        if isinstance(datatype, ArrayType):
            return ArrayType(plain(datatype.elementType, has_time))
        if isinstance(datatype, NullType) and keep_void:
            return datatype
        name = datatype.simpleString()
        return StringType() if _NOT_IN_DELTA.fullmatch(name) or (_TIME.fullmatch(name) and not has_time) else datatype

    return StructType([StructField(each.name, plain(each.dataType, each.name.lower() in keep_time)) for each in schema])


def time_columns(schema: StructType) -> set[str]:
    """Return, in lower case, the columns that hold a TIME at any depth."""
    kept = delta_schema(schema, keep_time={name.lower() for name in schema.names})
    return {one.name.lower() for one, other in zip(kept, delta_schema(schema), strict=True) if one != other}


def needs_column_mapping(datatype: DataType) -> bool:
    """Return True if a name, at any depth, has a character that Delta allows only with column mapping."""
    if isinstance(datatype, StructType):
        return any(_NEEDS_MAPPING.search(field.name) or needs_column_mapping(field.dataType) for field in datatype)
    if isinstance(datatype, MapType):
        return needs_column_mapping(datatype.keyType) or needs_column_mapping(datatype.valueType)
    return isinstance(datatype, ArrayType) and needs_column_mapping(datatype.elementType)


def partition_by(frame: DataFrame, slices: Slices) -> tuple[str, ...]:
    """Return the columns by which to partition a new table. Delta needs one column that is no partition column."""
    return slices.cut.folders if len(slices.cut.folders) < len(frame.columns) else ()
