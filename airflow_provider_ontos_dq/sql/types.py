"""Describes Spark types and names as plain values, so that SQL can be written without PySpark."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..model.constraints import Kind

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
FLOATING = ("float", "double")
FAMILIES = {
    "integer": tuple(INTEGER_BITS),
    "number": (*INTEGER_BITS, *FLOATING, "decimal"),
    "time": ("time", "string", *INTEGER_BITS, "timestamp", "timestamp_ntz"),  # Older Delta has no TIME.
    "interval day": ("interval day", "interval hour", "interval minute", "interval second"),
    "interval year": ("interval year", "interval month"),
    "array": ("array",),
    "vector": ("array",),
    "struct": ("struct",),
    "map": ("map",),
    "object": ("struct", "map", "variant"),
}
"""Declared types that several Spark types meet, with the names of those types."""

_KINDS = {
    **dict.fromkeys((*INTEGER_BITS, *FLOATING, "decimal"), Kind.NUMBER),
    **dict.fromkeys(("timestamp", "timestamp_ntz"), Kind.DATETIME),
    "string": Kind.STRING,
    "boolean": Kind.BOOLEAN,
    "date": Kind.DATE,
}
_ALIASES = {
    "byte": "tinyint",
    "short": "smallint",
    "integer": "int",
    "long": "bigint",
    "real": "float",
    "dec": "decimal",
    "numeric": "decimal",
    "char": "string",
    "varchar": "string",
    "timestamp_ltz": "timestamp",
}
_OPAQUE = ("binary", "variant", "void", "unknown")
_TOKEN = re.compile(r"`(?:[^`]|``)*`|\w+|\S")


@dataclass(frozen=True)
class SqlType:
    """A Spark data type. ``element`` is set for an array, and ``fields`` for a struct."""

    name: str
    precision: int = 0
    scale: int = 0
    element: SqlType | None = None
    fields: tuple[tuple[str, SqlType], ...] = ()
    entry: tuple[SqlType, SqlType] | None = dataclasses.field(default=None, compare=False)
    """The types of a stored map's keys and values."""
    text_of: TextOf | None = dataclasses.field(default=None, compare=False)
    """For a string, what the contract declares that it holds instead of plain text."""

    @property
    def kind(self) -> Kind | None:
        return _KINDS.get(self.name)

    @property
    def innermost(self) -> SqlType:
        """The type of an array's items, however deeply they nest. For any other type it is the type itself."""
        return self.element.innermost if self.element else self

    @functools.cached_property
    def _by_name(self) -> dict[str, tuple[str, SqlType]]:
        folded = {name.lower(): (name, sqltype) for name, sqltype in self.fields}
        return folded | {name: (name, sqltype) for name, sqltype in self.fields}

    def field(self, name: str) -> tuple[str, SqlType] | None:
        """Return the real name and the type of a struct's field. Case is ignored, as in Spark."""
        return self._by_name.get(name) or self._by_name.get(name.lower())

    @property
    def ddl(self) -> str:
        if self.element:
            return f"array<{self.element.ddl}>"
        if self.name == "struct":
            return f"struct<{','.join(f'{quote(name)}:{sqltype.ddl}' for name, sqltype in self.fields)}>"
        return f"decimal({self.precision},{self.scale})" if self.name == "decimal" else self.name


@dataclass(frozen=True)
class TextOf:
    """The type of the values that a string spells and, for dates, their Java patterns if they are not in ISO 8601."""

    type: SqlType
    formats: tuple[str, ...] = ()


UNKNOWN = SqlType("unknown")
STRING = SqlType("string")


def quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def unquote(name: str) -> str:
    return name[1:-1].replace("``", "`") if len(name) > 1 and name[0] == name[-1] == "`" else name


def name_parts(name: str) -> list[str]:
    """Return the parts of a dotted name, any of which may be in backticks."""
    return [unquote(part) for part in re.findall(r"`(?:[^`]|``)*`(?=\.|\Z)|[^.]+", name)]


def quote_table(name: str) -> str:
    return ".".join(map(quote, name_parts(name)))


def array_of(element: SqlType) -> SqlType:
    return SqlType("array", element=element)


def struct_of(fields: Iterable[tuple[str, SqlType]]) -> SqlType:
    return SqlType("struct", fields=tuple(fields))


def from_spark(data: Any) -> SqlType:
    """Return the type that PySpark's ``DataType.jsonValue()`` describes."""
    if isinstance(data, str):
        parsed = parse_type(data)
        return SqlType(data) if parsed == UNKNOWN else parsed
    if data["type"] == "array":
        return array_of(from_spark(data["elementType"]))
    if data["type"] == "struct":
        return struct_of((field["name"], from_spark(field["type"])) for field in data["fields"])
    if data["type"] == "map":
        return SqlType("map", entry=(from_spark(data["keyType"]), from_spark(data["valueType"])))
    return SqlType(data["type"])


@functools.lru_cache(maxsize=4096)
def parse_type(ddl: str) -> SqlType:
    """Return the type that Spark DDL names, or `UNKNOWN` if the text is not a Spark type."""
    tokens = _TOKEN.findall(ddl)[::-1]
    try:
        parsed = _parse(tokens)
    except (IndexError, ValueError, RecursionError):
        return UNKNOWN
    return UNKNOWN if tokens else parsed


def _accept(tokens: list[str], token: str) -> bool:
    """Take the next token if it is ``token``, and return whether it was."""
    if not tokens or tokens[-1] != token:
        return False
    tokens.pop()
    return True


def _parse(tokens: list[str]) -> SqlType:
    name = tokens.pop().lower()
    name = _ALIASES.get(name, name)
    if name in ("array", "struct", "map") and _accept(tokens, "<"):
        members = []
        while not _accept(tokens, ">"):
            label = unquote(tokens.pop()) if name == "struct" else ""
            _accept(tokens, ":")
            members.append((label, _parse(tokens)))
            _accept(tokens, ",")
        if name == "array":
            return array_of(members[0][1])
        return struct_of(members) if name == "struct" else SqlType("map")
    sizes = []
    if _accept(tokens, "("):
        while not _accept(tokens, ")"):
            sizes.append(int(tokens.pop()))
            _accept(tokens, ",")
    if name == "decimal":
        precision, scale = [*sizes, 0][:2] if sizes else (10, 0)
        return SqlType(name, precision, scale) if scale <= precision <= 38 else UNKNOWN
    if name not in _KINDS and name not in _OPAQUE and name != "map":
        raise ValueError(name)
    return SqlType(name)
