"""Converts frozen dataclasses to JSON values and back, with the standard library alone."""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
import json
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

T = TypeVar("T")

_JSON_NAMES: dict[Any, str] = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    type(None): "null",
}


class FormatError(ValueError):
    """A stored document is cut off, is of another kind, or comes from a newer release."""


class _WrongType(TypeError):
    """A JSON value is not of its field's type. The message leaves out the value, which may be a row's."""

    def __init__(self, data: Any, expected: str) -> None:
        super().__init__()
        self.found, self.expected = _JSON_NAMES.get(type(data), "an object"), expected
        self.fields: list[str] = []

    def __str__(self) -> str:
        return f"{'.'.join(reversed(self.fields)) or 'it'} holds {self.found}, where {self.expected} is expected"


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
def stored_fields(cls: type) -> tuple[tuple[str, str, Any], ...]:
    """Return the name, the JSON key and the default of each field. ``metadata={"key": ...}`` sets another key."""
    return tuple((each.name, each.metadata.get("key", each.name), each.default) for each in dataclasses.fields(cls))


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
    for name, key, default in stored_fields(cls):
        item = getattr(value, name)
        if item != default:
            data[key] = encode(item, seen)
    if seen is not None and isinstance(value, Tagged):
        seen[id(value)] = data
    return data


def stored_members(value: Any, left_out: str = "") -> dict[str, Any]:
    """Return the fields of a dataclass that `encode` writes, by their JSON keys, and as they are."""
    cls: type = type(value)
    return {
        key: item
        for name, key, default in stored_fields(cls)
        if (item := getattr(value, name)) is not default and item != default and name != left_out
    }


def encode_without(value: Any, left_out: str) -> dict[str, Any]:
    """Return the JSON form of a dataclass without one of its fields."""
    return {key: encode(item) for key, item in stored_members(value, left_out).items()}


def decode(cls: type[T], data: Any, unpack: Callable[[Any], Any] | None = None) -> T:
    try:
        return typing.cast(T, _decoder(typing.cast(Any, cls))(unpack(data) if unpack else data))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        fault = str(error) if isinstance(error, _WrongType) else f"{type(error).__name__}: {error}"
        raise FormatError(f"not a valid {cls.__name__.lower()}: {fault}") from error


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
        cls: type = type(value)
        names = {key: name for name, key, _ in stored_fields(cls)}
        for key, item in data.items():
            if key in names:
                yield from _unknown_fields(getattr(value, names[key]), item, f"{prefix}{key}.")
            elif not (key == "is" and isinstance(value, Tagged)):
                yield prefix + key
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
def _field_decoders(cls: type) -> dict[str, tuple[str, Callable[[Any], Any]]]:
    """Return each field's name and decoder, by its JSON key."""
    hints = typing.get_type_hints(cls)
    return {key: (name, _decoder(hints[name])) for name, key, _ in stored_fields(cls)}


def _build(cls: type, data: Any) -> Any:
    if type(data) is cls:  # ``unpack`` has decoded it.
        return data
    if type(data) is Repeated and type(data.decoded) is cls:
        return data.decoded
    members, decoders, fields = _an_object(data), _field_decoders(cls), {}
    try:
        for key, item in members.items():
            if key in decoders:
                name, decoder = decoders[key]
                fields[name] = decoder(item)
    except _WrongType as error:
        error.fields.append(key)
        raise
    value = cls(**fields)
    if type(data) is Repeated:
        data.decoded = value
    return value


@functools.cache
def _decoder(hint: Any) -> Callable[[Any], Any]:
    """Return a function that turns a JSON value into a value of this type, or raises `_WrongType`."""
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return lambda data: data
    if origin in (types.UnionType, typing.Union):
        first_fit = _first_fit([_decoder(arg) for arg in args if arg is not type(None)])
        return (lambda data: None if data is None else first_fit(data)) if type(None) in args else first_fit
    if origin is tuple and args[-1] is not ...:
        parts = [_decoder(arg) for arg in args]
        return lambda data: tuple(part(each) for part, each in zip(parts, _a_list(data), strict=True))
    if origin in (tuple, Sequence):
        item = _decoder(args[0])
        return lambda data: tuple(map(item, _a_list(data)))
    if origin in (dict, Mapping):
        entry = _decoder(args[1])
        return lambda data: {key: entry(value) for key, value in _an_object(data).items()}
    if origin is typing.Literal:
        return functools.partial(_one_of, args)
    return _class_decoder(hint)


def _class_decoder(cls: type) -> Callable[[Any], Any]:
    if issubclass(cls, Tagged):
        return lambda data: _build(_tagged_class(cls, data), data)
    if dataclasses.is_dataclass(cls):
        return functools.partial(_build, cls)
    if issubclass(cls, enum.Enum):
        return cls
    accepted = (float, int) if cls is float else (cls,)

    def scalar(data: Any) -> Any:
        if type(data) not in accepted:
            raise _WrongType(data, _JSON_NAMES.get(cls, cls.__name__))
        return data

    return scalar


def _first_fit(options: Sequence[Callable[[Any], Any]]) -> Callable[[Any], Any]:
    def decoded(data: Any) -> Any:
        expected = []
        for option in options:
            try:
                return option(data)
            except _WrongType as error:
                expected.append(error.expected)
        raise _WrongType(data, " or ".join(expected))

    return options[0] if len(options) == 1 else decoded


def _tagged_class(base: type, data: Any) -> type:
    cls = Tagged.by_tag[_an_object(data)["is"]]
    if not issubclass(cls, base):
        raise _WrongType(data, f"a kind of {base.__name__}")
    return cls


def _a_list(data: Any) -> Any:
    if not isinstance(data, list | tuple):
        raise _WrongType(data, "a list")
    return data


def _an_object(data: Any) -> Any:
    if not isinstance(data, dict):
        raise _WrongType(data, "an object")
    return data


def _one_of(choices: Sequence[Any], data: Any) -> Any:
    if data not in choices:
        raise _WrongType(data, f"one of {', '.join(map(str, choices))}")
    return data
