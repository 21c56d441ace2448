"""Converts frozen dataclasses to JSON values and back, with the standard library alone."""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
import json
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, TypeVar

T = TypeVar("T")


class FormatError(ValueError):
    """A stored document is cut off, is of another kind, or comes from a newer release."""


class Tagged:
    """Base of dataclasses that can stand in one another's place. JSON names the class under ``is``.

    The class names are therefore part of the stored format.
    """

    by_tag: ClassVar[dict[str, type[Tagged]]] = {}

    def __init_subclass__(cls) -> None:
        Tagged.by_tag[cls.__name__] = cls


class Repeated(dict[str, Any]):
    """A JSON object that stands at several places of a document, and is decoded once."""

    decoded: Any = None


class StrEnum(str, enum.Enum):
    """An enum whose members print and serialise as their text. The standard library has one only from Python 3.11."""

    def __str__(self) -> str:
        return str(self.value)


@functools.cache
def _defaults(cls: type) -> tuple[tuple[str, Any], ...]:
    return tuple((field.name, field.default) for field in dataclasses.fields(cls))


def encode(value: Any, seen: dict[int, Any] | None = None) -> Any:
    """Return the JSON form of a value. Fields at their default are left out, so adding a field changes no hash.

    With ``seen``, a `Tagged` object that occurs several times is encoded once, and its JSON form is shared.
    """
    if value is None or type(value) in (str, int, bool, float):
        return value
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, tuple | list):
        return [encode(item, seen) for item in value]
    if isinstance(value, Mapping):
        return {key: encode(item, seen) for key, item in value.items()}
    if seen and id(value) in seen:
        return seen[id(value)]
    cls: type = type(value)
    data = {"is": cls.__name__} if isinstance(value, Tagged) else {}
    for name, default in _defaults(cls):
        item = getattr(value, name)
        if item != default:
            data[name] = encode(item, seen)
    if seen is not None and isinstance(value, Tagged):
        seen[id(value)] = data
    return data


def encode_without(value: Any, left_out: str) -> dict[str, Any]:
    """Return the JSON form of a dataclass without one of its fields."""
    cls: type = type(value)
    items = ((name, getattr(value, name), default) for name, default in _defaults(cls) if name != left_out)
    return {name: encode(item) for name, item, default in items if item != default}


def decode(cls: type[T], data: Any, unpack: Callable[[Any], Any] | None = None) -> T:
    try:
        return typing.cast(T, _decoder(typing.cast(Any, cls))(unpack(data) if unpack else data))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise FormatError(f"not a valid {cls.__name__.lower()}: {type(error).__name__}: {error}") from error


def as_document(value: Any, version: int = 1) -> dict[str, Any]:
    """Return the JSON form of a dataclass or mapping, headed by its format number."""
    return {"format": version, **encode(value)}


def dump_document(value: Any, version: int = 1, *, indent: int | None = None) -> str:
    """Return a dataclass or mapping as a versioned JSON document, which `load_document` reads."""
    return json.dumps(as_document(value, version), indent=indent, separators=None if indent else (",", ":"))


def load_document(
    cls: type[T],
    text: str | bytes | bytearray,
    newest_format: int,
    *,
    strict: bool = False,
    unpack: Callable[[Any], Any] | None = None,
    upgrade: Callable[[Any], Any] | None = None,
) -> T:
    """Read a versioned JSON document. Unknown fields are skipped or, if ``strict``, refused at any depth.

    ``unpack`` turns the JSON value into the plain form of ``cls``, for a document that has another stored form.
    ``upgrade`` does so for a document of an older format.
    """
    kind = cls.__name__.lower()
    try:
        data = json.loads(text)
    except ValueError as error:
        raise FormatError(f"the {kind} is cut off or is not JSON: {error}") from error
    version = data.pop("format", None) if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise FormatError(f"not a {kind}: it has no format number")
    if version > newest_format:
        raise FormatError(f"the {kind} has format {version}, and this release reads up to {newest_format}: upgrade it")
    document = decode(cls, data, upgrade if upgrade and version < newest_format else unpack)
    if strict and (unknown := list(_unknown_fields(document, data))):
        raise FormatError(
            f"the {kind} has the field {unknown[0]!r}, which this release does not know: upgrade it. "
            "In a job of your own, install the wheel that the provider uploads"
        )
    return document


def _unknown_fields(value: Any, data: Any, prefix: str = "") -> Iterator[str]:
    """Yield the dotted names of the fields in ``data`` that were skipped when it was decoded to ``value``."""
    if dataclasses.is_dataclass(value):
        known = {field.name for field in dataclasses.fields(value)}
        for name, item in data.items():
            if name in known:
                yield from _unknown_fields(getattr(value, name), item, f"{prefix}{name}.")
            elif not (name == "is" and isinstance(value, Tagged)):
                yield prefix + name
    elif isinstance(value, Mapping):
        for key, item in data.items():
            yield from _unknown_fields(value[key], item, f"{prefix}{key}.")
    elif isinstance(value, tuple):
        for member, item in zip(value, data, strict=True):
            yield from _unknown_fields(member, item, prefix)


def digest(data: Any) -> str:
    """Return a hash of a JSON value that does not depend on the order of keys."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


@functools.cache
def _field_decoders(cls: type) -> dict[str, Callable[[Any], Any]]:
    hints = typing.get_type_hints(cls)
    return {name: _decoder(hints[name]) for name, _ in _defaults(cls)}


def _build(cls: type, data: Mapping[str, Any]) -> Any:
    if type(data) is cls:  # ``unpack`` has decoded it.
        return data
    if type(data) is Repeated and type(data.decoded) is cls:
        return data.decoded
    decoders = _field_decoders(cls)
    value = cls(**{name: decoders[name](item) for name, item in data.items() if name in decoders})
    if type(data) is Repeated:
        data.decoded = value
    return value


@functools.cache
def _decoder(hint: Any) -> Callable[[Any], Any]:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        options = [arg for arg in args if arg is not type(None)]
        inner = _decoder(options[0] if len(options) == 1 else Any)
        return lambda data: None if data is None else inner(data)
    if origin is tuple:
        item = _decoder(args[0])
        return lambda data: tuple(map(item, data))
    if origin in (dict, Mapping):
        entry = _decoder(args[1])
        return lambda data: {key: entry(value) for key, value in data.items()}
    if isinstance(hint, type) and issubclass(hint, Tagged):
        return lambda data: _build(Tagged.by_tag[data["is"]], data)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return functools.partial(_build, hint)
    if isinstance(hint, type) and issubclass(hint, enum.Enum):
        return hint
    return lambda data: data
