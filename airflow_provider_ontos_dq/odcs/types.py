"""A contract's declared type as Spark DDL."""

from __future__ import annotations

from ..runner.sqltypes import UNKNOWN, SqlType, parse_type

_LOGICAL = {
    "string": "string",
    "integer": "bigint",
    "number": "double",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "time": "string",
}

# Names from other databases. FLOAT and REAL keep Spark's meaning.
_FOREIGN = {
    **dict.fromkeys(("text", "nvarchar", "nchar", "varchar2", "uuid", "bpchar", "character varying"), "string"),
    **dict.fromkeys(("int8", "bigserial", "int64"), "bigint"),
    **dict.fromkeys(("int4", "serial"), "int"),
    **dict.fromkeys(("float8", "float64", "double precision"), "double"),
    **dict.fromkeys(("datetime", "timestamptz"), "timestamp"),
    "int2": "smallint",
    "bool": "boolean",
    "bytea": "binary",
}


def physical_type(text: str) -> SqlType:
    """`UNKNOWN` if Spark has no such type."""
    parsed = parse_type(text)
    return parsed if parsed != UNKNOWN else parse_type(_FOREIGN.get(text.split("(")[0].strip().lower(), ""))


def logical_type(text: str) -> SqlType:
    return parse_type(_LOGICAL.get(text.lower(), ""))
