"""Lists the names that databases and file formats give their types, and what Spark may find stored under each.

A reading is Spark DDL, or one of `model.sqltypes.FAMILIES`. A name's most likely reading comes first.
"""

from __future__ import annotations

from collections.abc import Collection

Readings = tuple[str, ...]


def _each(names: str, *readings: str) -> dict[str, Readings]:
    return dict.fromkeys(map(str.strip, names.split(",")), readings)


SIZED_TEXT = _each(
    "string, char, varchar, character, character varying, char varying, nchar, nvarchar, varchar2, nvarchar2, bpchar, "
    "national character, national character varying, fixedstring",
    "string",
)
SIZED_BINARY = _each("binary, varbinary, binary varying, varbyte, bytes, raw, fixed_size_binary", "binary")
DECIMALS = _each("decimal, dec, numeric", "decimal") | _each(
    "number, bignumeric, bigdecimal, decimal128, decimal256", "number"
)
RANGES = {
    **{f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)},
    **{
        name: (0, 2**bits - 1)
        for signed, bits in (("tinyint", 8), ("smallint", 16), ("int", 32), ("integer", 32), ("bigint", 64))
        for name in (f"u{signed}", f"{signed} unsigned")
    },
    "mediumint": (-(2**23), 2**23 - 1),
    "mediumint unsigned": (0, 2**24 - 1),
}
"""Integer types that Spark lacks. They are stored in a wider type, so their values are checked."""

NAMES = {
    **SIZED_TEXT,
    **SIZED_BINARY,
    **DECIMALS,
    **dict.fromkeys(RANGES, ("integer",)),
    **_each("text, ntext, tinytext, mediumtext, longtext, clob, nclob, citext, str, utf8, large_string", "string"),
    **_each("enum, xml, xmltype, rowid, urowid, inet, cidr, macaddr", "string"),
    **_each("uuid, uniqueidentifier", "string", "binary"),
    **_each("blob, tinyblob, mediumblob, longblob, bytea, image, bfile, long raw, large_binary, fixed", "binary"),
    **_each("byte_array, fixed_len_byte_array", "binary", "string"),
    **_each("tinyint, byte, byteint, int1", "tinyint"),
    **_each("smallint, short, int2, int16, smallserial", "smallint"),
    **_each("int, integer, int4, int32, serial", "int"),
    **_each("bigint, long, int64, bigserial", "bigint"),
    "int8": ("bigint", "tinyint"),  # Eight bytes to PostgreSQL, and eight bits to Arrow.
    **_each("hugeint, uhugeint, int128", "integer"),
    **_each("float, real, float4, float32, binary_float, float16, half_float, halffloat", "float"),
    **_each("double, double precision, float8, float64, binary_double", "double"),
    **_each("money, smallmoney, decfloat", "number"),
    **_each("boolean, bool", "boolean"),
    "bit": ("boolean", "binary"),
    **_each("date, date32, date64", "date"),
    "year": ("integer", "date"),
    "timestamp_ntz": ("timestamp_ntz",),
    **_each(
        "timestamp, timestamp_ltz, timestamp_tz, timestampltz, timestampntz, timestamptz, timestamp_s, timestamp_ms, "
        "timestamp_ns, timestamp with time zone, timestamp without time zone, timestamp with local time zone, "
        "datetime, datetime2, datetime64, smalldatetime, int96",
        "timestamp",
    ),
    "datetimeoffset": ("timestamp", "string"),
    **_each("time, timetz, time32, time64, time with time zone, time without time zone", "time"),
    **_each("interval, duration", "interval day", "interval year", "string"),
    **_each("interval year, interval month, interval year to month", "interval year"),
    **_each(
        "interval day, interval hour, interval minute, interval second, interval day to hour, interval day to minute, "
        "interval day to second, interval hour to minute, interval hour to second, interval minute to second",
        "interval day",
    ),
    **_each("array, list, large_list, fixed_size_list, vector", "array"),
    **_each("struct, record, row, object, message", "object"),
    "map": ("map",),
    "variant": ("variant",),
    **_each("json, jsonb, super", "string", "object", "array"),
    **_each("void, null", "void"),
}
"""What a name means unless the server says otherwise. Spark's own names have Spark's meaning."""

_INTEGERS = "tinyint, byteint, smallint, int, integer, bigint"
_DATABASE = _each("float, real", "double", "float") | {"int8": ("bigint",)}
_ANY_DECIMAL = _each("decimal, dec, numeric", "number")
_SQL_SERVER: dict[str, Readings] = {
    **_DATABASE,
    "tinyint": ("smallint", "tinyint", "int"),  # It runs from 0 to 255.
    "smallint": ("smallint", "int"),
    "timestamp": ("timestamp", "binary"),  # Another name for rowversion.
}
_DIALECTS: dict[str, dict[str, Readings]] = {
    **dict.fromkeys(
        ("postgres", "postgresql", "cloudsql", "redshift", "db2", "informix", "teradata", "hana", "exasol"), _DATABASE
    ),
    **dict.fromkeys(("sqlserver", "synapse"), _SQL_SERVER),
    "duckdb": {"int8": ("bigint",)},
    "clickhouse": {"int8": ("tinyint",)},
    "vertica": _DATABASE | _each(_INTEGERS, "integer"),
    "bigquery": _DATABASE | _ANY_DECIMAL | _each(_INTEGERS, "integer"),
    "mysql": {**_DATABASE, "tinyint": ("tinyint", "int", "boolean"), "smallint": ("smallint", "int")},
    "oracle": {
        **_ANY_DECIMAL,
        **_each(_INTEGERS, "integer"),
        **_each("float, real, double precision", "number"),
        "date": ("date", "timestamp"),
        "long": ("string", "bigint"),
    },
    "snowflake": {
        **_DATABASE,
        **_ANY_DECIMAL,
        **_each(_INTEGERS, "integer"),
        "float4": ("double", "float"),
        "timestamp_ntz": ("timestamp_ntz", "timestamp"),
        # Its connector and its unloaded files give these as JSON text.
        "variant": ("variant", "object", "array", "string"),
        "object": ("object", "string"),
        "array": ("array", "variant", "string"),
    },
}


def readings_of(name: str, server_types: Collection[str]) -> Readings:
    """Return what a lower-case type name can mean on any of these types of server. Empty if it is not known."""
    dialects = [_DIALECTS.get(server_type, {}) for server_type in sorted(server_types)] or [{}]
    return tuple(dict.fromkeys(each for dialect in dialects for each in dialect.get(name, NAMES.get(name, ()))))
