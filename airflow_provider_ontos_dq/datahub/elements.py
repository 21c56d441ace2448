"""Reads a plan's ODCS document. The compiler does not vet what it does not run, so a malformed part reads as absent."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

Element = Mapping[str, Any]

# What DataHub's YAML loader takes for a number.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,100})")
_DECIMAL = re.compile(r"([-+]?[0-9]+\.[0-9]*|\.[0-9]+)([eE][-+][0-9]+)?")


class Field(NamedTuple):
    path: str
    """Names, joined by dots."""
    pointer: str
    """As `Source.pointer`, with a slash at its end."""
    element: Element


def text(element: Element, key: str) -> str:
    value = element.get(key)
    return "" if value is None or isinstance(value, Mapping | list) else str(value)


def listed(element: Element, key: str) -> list[Any]:
    value = element.get(key)
    return value if isinstance(value, list) else []


def numbered(element: Element, key: str) -> list[tuple[int, Element]]:
    return [(position, entry) for position, entry in enumerate(listed(element, key)) if isinstance(entry, Mapping)]


def entries(element: Element, key: str) -> list[Element]:
    return [entry for _, entry in numbered(element, key)]


def fields(parent: Element, path: str = "", pointer: str = "", *, measures: bool = True) -> Iterator[Field]:
    """List a schema's fields, parents before children. Like DataHub, it does not look inside an array's ``items``."""
    for position, element in numbered(parent, "properties"):
        if measures or text(element, "semanticType").strip().lower() != "measure":
            field = Field(path + text(element, "name"), f"{pointer}properties/{position}/", element)
            yield field
            yield from fields(element, f"{field.path}.", field.pointer, measures=measures)


def with_numbers(value: Any) -> Any:
    """Return a value with its numbers restored. A plan keeps them as text, and DataHub shows them as numbers."""
    if isinstance(value, Mapping):
        return {key: with_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_numbers(item) for item in value]
    if isinstance(value, str) and _INTEGER.fullmatch(value):
        return int(value)
    return float(value) if isinstance(value, str) and _DECIMAL.fullmatch(value) else value


def column_values(values: Any, column: Element) -> Any:
    """Return the values that a column may hold. Those of a string column stay as written."""
    return values if text(column, "logicalType") == "string" else with_numbers(values)
