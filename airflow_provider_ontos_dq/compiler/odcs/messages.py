"""Writes the default message of each check that a contract declares, such as ``amount must be at least 0.``"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...model.wording import listed, printable
from .element import ContractElement
from .read.loader import is_true

_OPTIONS = {
    "minLength": "must have a length of at least {}",
    "maxLength": "must have a length of at most {}",
    "minItems": "must have {} or more items",
    "maxItems": "must have {} or fewer items",
    "minProperties": "must have a value in at least {} of its fields",
    "maxProperties": "must have a value in at most {} of its fields",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be greater than {}",
    "exclusiveMaximum": "must be less than {}",
    "pattern": "must match the pattern {}",
    "format": "must be in the format {}",
    "multipleOf": "must be a multiple of {}",
    "uniqueItems": "must not hold the same item twice",
    "required": "must have a value for {}",
    "enum": "must be one of {}",
    "dimensions": "must be a vector of length {}",
}
_MOMENT_BOUNDS = {
    "minimum": "must not be before {}",
    "maximum": "must not be after {}",
    "exclusiveMinimum": "must be after {}",
    "exclusiveMaximum": "must be before {}",
}


def option_message(element: ContractElement, options: Mapping[str, Any], key: str) -> str:
    """Return the message for one entry of ``logicalTypeOptions``, or for ``enum``."""
    items = options[key] if isinstance(options[key], list) else [options[key]]
    texts = [str(item.get("value") if isinstance(item, Mapping) else item) for item in items]
    exclusive = f"exclusive{key.capitalize()}"
    if is_true(options.get(exclusive)):  # ODCS 3.0 marks a bound as exclusive with a flag beside it.
        key = exclusive
    template = _MOMENT_BOUNDS[key] if element.is_temporal and key in _MOMENT_BOUNDS else _OPTIONS[key]
    return f"{element.label} {template.format(printable(listed(texts, 10), 200))}."
