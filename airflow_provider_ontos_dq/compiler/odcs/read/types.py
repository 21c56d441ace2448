"""Reads ``physicalType`` and ``logicalType``: which stored types meet them, and what they ask of the values.

Each name that a database or a file format gives a type has readings, which are what Spark may find stored under it.
A reading is Spark DDL, or one of the type `FAMILIES`. A name's most likely reading comes first.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ....model import constraints as c
from ....sql.datatypes import has_digits, in_range
from ....sql.types import FAMILIES, INTEGER_BITS, UNKNOWN, SqlType, array_of, parse_type, struct_of, unquote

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


_LOGICAL = {
    "string": "string",
    "integer": "bigint",
    "number": "double",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "time": "string",
}
LOGICAL_TYPES = (*_LOGICAL, "array", "object", "map", "vector")
_LOGICAL_OF = {
    **{name: name for name in (*LOGICAL_TYPES, "binary")},
    **dict.fromkeys(INTEGER_BITS, "integer"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    "timestamp_ntz": "timestamp",
    "struct": "object",
}
_TOKEN = re.compile(r"""`(?:[^`]|``)*`|"[^"]*"|'(?:[^'\\]|\\.|'')*'|-?\w+|\S""")
_CLOSERS = {"(": ")", "<": ">", "[": "]"}
_SUFFIXES = ("not", "comment", "collate")
_UUID = r"^[0-9A-Fa-f]{8}(-?[0-9A-Fa-f]{4}){3}-?[0-9A-Fa-f]{12}\z"  # As text, or as the digits of 16 bytes.
_MAX_LENGTH = 2**31 - 1


@dataclass(frozen=True)
class PhysicalType:
    """A ``physicalType``, or one of the types inside it."""

    readings: Readings
    """The stored types that meet it: Spark DDL, or names of `FAMILIES`."""
    limit: c.Test | None = None
    """What it asks of each value beyond the stored type, such as the length in ``VARCHAR(3)``."""
    parts: tuple[tuple[str, PhysicalType], ...] = ()
    """A struct's fields, an array's ``element``, or a map's ``key`` and ``value``."""
    not_null: bool = False

    @property
    def sqltype(self) -> SqlType:
        """The most likely Spark type, or `UNKNOWN` if the name stands for a whole family."""
        name = self.readings[0]
        if name == "array" and self.parts:
            return array_of(self.parts[0][1].sqltype)
        if name == "struct":
            return struct_of((label, part.sqltype) for label, part in self.parts)
        if name == "map":
            return SqlType(name) if self.parts else UNKNOWN
        return UNKNOWN if name in FAMILIES else parse_type(name)


def server_types(servers: Iterable[Mapping[str, Any]]) -> frozenset[str]:
    """Return the types of the servers whose dialect counts: Databricks if it is among them, else all of them."""
    types = frozenset(str(server.get("type")).lower() for server in servers)
    return frozenset({"databricks"}) if "databricks" in types else types


@functools.lru_cache(maxsize=4096)
def physical_type(text: str, dialects: frozenset[str] = frozenset()) -> PhysicalType | None:
    """Return the type as these types of server mean it, or None if it is not known or not well formed."""
    tokens = _TOKEN.findall(text)
    try:
        return _read(tokens, dialects)
    except (IndexError, ValueError, RecursionError):
        return None


def logical_name(text: str) -> str:
    """Return the logical type that a name stands for, so ``long`` is an integer. Empty if there is none."""
    bare = text.split("(")[0].strip().lower()
    if bare in _LOGICAL_OF:
        return _LOGICAL_OF[bare]
    physical = physical_type(text)
    return _LOGICAL_OF.get(physical.readings[0].split("(")[0], "") if physical else ""


def logical_type(name: str) -> SqlType:
    """Return the widest usual Spark type of a logical type, or `UNKNOWN`."""
    return parse_type(_LOGICAL.get(name, ""))


def _read(tokens: list[str], dialects: frozenset[str]) -> PhysicalType:
    """Read one type from all of ``tokens``. Raises `ValueError` or `IndexError`."""
    words: list[str] = []
    groups: list[tuple[str, list[list[str]]]] = []
    rest = tokens[::-1]
    while rest and rest[-1].lower() not in _SUFFIXES:
        token = rest.pop()
        if token in _CLOSERS:
            groups.append((token, _arguments(rest, _CLOSERS[token])))
        else:
            words.append(token.lower())
    name = " ".join(words)
    arrays = 0
    # Brackets make an array, but tools that export PostgreSQL's catalog write a length as varchar[50].
    while groups and groups[-1][0] == "[" and not (name in SIZED_TEXT and len(groups) == 1 and groups[0][1]):
        groups.pop()
        arrays += 1
    found = _named(name, groups[0][1] if groups else [], dialects)
    for _ in range(arrays):
        found = PhysicalType(("array",), parts=(("element", found),))
    return replace(found, not_null=_says_not_null(rest[::-1]))


def _arguments(rest: list[str], closer: str) -> list[list[str]]:
    """Take tokens from the end of ``rest`` up to the closing bracket, and return them split at commas."""
    arguments: list[list[str]] = [[]]
    depth = 0
    while (token := rest.pop()) != closer or depth:
        if token in _CLOSERS:
            depth += 1
        elif token in _CLOSERS.values():
            depth -= 1
        if token == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(token)
    return [argument for argument in arguments if argument]


def _says_not_null(tokens: list[str]) -> bool:
    """Read what may follow a type: ``NOT NULL``, ``COMMENT '...'`` and ``COLLATE name``."""
    pairs = list(zip(map(str.lower, tokens[::2]), map(str.lower, tokens[1::2]), strict=True))
    if any(pair != ("not", "null") and pair[0] not in ("comment", "collate") for pair in pairs):
        raise ValueError(tokens)
    return ("not", "null") in pairs


def _named(name: str, arguments: list[list[str]], dialects: frozenset[str]) -> PhysicalType:
    if name in ("nullable", "lowcardinality"):  # ClickHouse wraps types in these.
        return _read(arguments[0], dialects)
    readings = readings_of(name, dialects)
    if not readings:
        raise ValueError(name)
    if name in RANGES:
        return PhysicalType(readings, in_range(*RANGES[name]))
    if name in DECIMALS:
        return _decimal(readings, arguments)
    if name in ("uuid", "uniqueidentifier"):
        return PhysicalType(readings, c.Pattern(_UUID, _UUID))
    if not arguments:
        return PhysicalType(readings)
    if name in SIZED_TEXT or name in SIZED_BINARY:
        return PhysicalType(readings, _length(arguments[0][0], in_bytes=name in SIZED_BINARY))
    if name == "enum":
        members = (argument[0][1:-1].replace("''", "'") for argument in arguments)
        return PhysicalType(readings, c.OneOf(tuple(c.Term(c.Kind.CODE, member) for member in members)))
    if readings[0] == "array" and name != "vector":
        return PhysicalType(("array",), parts=(("element", _read(arguments[0], dialects)),))
    if readings[0] == "map":
        key, value = (_read(argument, dialects) for argument in arguments)
        return PhysicalType(readings, parts=(("key", key), ("value", value)))
    if readings[0] == "object":
        return PhysicalType(("struct",), parts=tuple(_field(argument, dialects) for argument in arguments))
    return PhysicalType(readings)  # The number in INT(11) or TIMESTAMP(3) limits no value that Spark can see.


def _field(tokens: list[str], dialects: frozenset[str]) -> tuple[str, PhysicalType]:
    label, *rest = tokens
    return unquote(label).strip('"'), _read(rest[1:] if rest[0] == ":" else rest, dialects)


def _length(size: str, in_bytes: bool) -> c.Test | None:
    if size.lower() == "max" or int(size) < 0:
        return None
    # The length of a binary value is that of its hexadecimal digits.
    return c.Length(c.Op.LE, min(int(size) * 2 if in_bytes else int(size), _MAX_LENGTH))


def _decimal(readings: Readings, arguments: list[list[str]]) -> PhysicalType:
    """Read a decimal type. Whoever writes a bare ``decimal`` means any number, not Spark's decimal(10,0)."""
    if not arguments:
        return PhysicalType(("number",))
    sizes = [38 if size == "*" else int(size) for (size,) in arguments]
    precision, scale = sizes if len(sizes) > 1 else (sizes[0], 0)
    if not 0 < precision <= 1000 or abs(scale) > 38:
        raise ValueError(sizes)
    if readings == ("decimal",) and 0 <= scale <= precision <= 38:
        return PhysicalType((f"decimal({precision},{scale})",))
    return PhysicalType(("number",), has_digits(precision, scale))
