"""Writes a plan's JSON with the work for a repeated part done once. The tables of a class repeat each other's checks.

Both writers give what `codec.encode` gives, but as text, so that a large plan is never held as JSON values.
"""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Container, Iterator, Mapping
from json.encoder import encode_basestring_ascii
from typing import Any

from .codec import Repeated, Tagged, encode, stored_fields

_LARGE = 5_000_000
"""Characters. A smaller value stays as it is, and easy to read."""
_REFERENCE = "$"
_SMALLEST_PART = 40


@functools.cache
def _fields(cls: type, in_order: bool) -> tuple[tuple[str, str, Any], ...]:
    """Return the members of a class's JSON form, as `stored_fields` does."""
    fields = stored_fields(cls)
    if issubclass(cls, Tagged):
        fields = (("", "is", None), *fields)
    return tuple(sorted(fields, key=lambda field: field[1]) if in_order else fields)


class _Writer:
    """Writes compact JSON. The text of a `Tagged` object, or of one of the ``repeated`` classes, is kept."""

    def __init__(self, repeated: tuple[type, ...], sort_keys: bool) -> None:
        self._repeated, self._sort_keys = (Tagged, *repeated), sort_keys
        self._plain = json.JSONEncoder(sort_keys=sort_keys, separators=(",", ":"), default=encode).encode
        self._texts: dict[int, str] = {}

    def members(self, value: Any) -> list[tuple[str, Any]]:
        cls: type = type(value)
        return [
            (key, item)
            for name, key, default in _fields(cls, self._sort_keys)
            if (item := getattr(value, name) if name else cls.__name__) != default
        ]

    def text(self, value: Any) -> str:
        if isinstance(value, str):
            return encode_basestring_ascii(value)
        if id(value) in self._texts:
            return self._texts[id(value)]
        if isinstance(value, tuple | list):
            return f"[{','.join(map(self.text, value))}]"
        if not hasattr(value, "__dataclass_fields__"):
            return self.plain(value)
        text = "{" + ",".join([f'"{name}":{self.text(item)}' for name, item in self.members(value)]) + "}"
        if isinstance(value, self._repeated):
            text = self._texts[id(value)] = self.part(text)
        return text

    def plain(self, value: Any) -> str:
        return self._plain(value)

    def part(self, text: str) -> str:
        return text


def digest_and_size(value: Any, repeated: tuple[type, ...], left_out: Container[str]) -> tuple[str, dict[str, int]]:
    """Return the `codec.digest` of a dataclass without some of its fields, and the length of each field's JSON."""
    writer, digest, sizes = _Writer(repeated, sort_keys=True), hashlib.sha256(), dict[str, int]()

    def pieces(item: Any) -> Iterator[str]:
        if not item or not isinstance(item, tuple):
            yield writer.text(item)
            return
        for index, member in enumerate(item):
            yield ("," if index else "[") + writer.text(member)
        yield "]"

    for name, item in writer.members(value):
        if name not in left_out:
            digest.update(f'{"," if sizes else "{"}"{name}":'.encode())
            sizes[name] = 0
            for piece in pieces(item):
                digest.update(piece.encode())
                sizes[name] += len(piece)
    digest.update(b"}")
    return digest.hexdigest(), sizes


def is_large(size: int) -> bool:
    return size > _LARGE


class _SharingWriter(_Writer):
    def __init__(self, repeated: tuple[type, ...]) -> None:
        super().__init__(repeated, sort_keys=False)
        self.references: dict[str, str] = {}
        self.is_ambiguous = False
        """Whether a user's own mapping could be taken for a reference."""

    def plain(self, value: Any) -> str:
        text = super().plain(value)
        self.is_ambiguous |= f'"{_REFERENCE}":' in text
        return text

    def part(self, text: str) -> str:
        if len(text) < _SMALLEST_PART:
            return text
        return self.references.setdefault(text, f'{{"{_REFERENCE}":{len(self.references)}}}')


def shared_json(head: Mapping[str, Any], value: Any, field: str, repeated: tuple[type, ...]) -> str | None:
    """Return the JSON of a dataclass after ``head``, with the parts of one field listed once under ``shared``.

    None if references could not be told from the field's content.
    """
    sharing, writer = _SharingWriter(repeated), _Writer((), sort_keys=False)
    members = [
        f'"{name}":{(sharing if name == field else writer).text(item)}'
        for name, item in (*head.items(), *writer.members(value))
    ]
    members.append(f'"shared":[{",".join(sharing.references)}]')
    return None if sharing.is_ambiguous else f"{{{','.join(members)}}}"


def expand(value: Any, shared: list[Any]) -> Any:
    """Return a JSON value with each reference replaced by its part."""
    parts: list[Any] = []

    def resolved(item: Any) -> Any:
        if isinstance(item, list):
            return list(map(resolved, item))
        if not isinstance(item, dict):
            return item
        return (
            parts[item[_REFERENCE]] if _REFERENCE in item else {name: resolved(inner) for name, inner in item.items()}
        )

    for part in shared:  # Each refers only to earlier ones.
        parts.append(Repeated(resolved(part)))
    return resolved(value)
