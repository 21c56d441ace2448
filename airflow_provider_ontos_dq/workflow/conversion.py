"""Converts a user's setting to the type that it is declared with, or refuses it.

A template is rendered as text, so ``"False"`` must become False and ``"['a', 'b']"`` a list. Nothing is taken for true
because it is not empty.
"""

from __future__ import annotations

import ast
import dataclasses
import functools
import json
import math
import os
import re
import types
import typing
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any, Literal

from ..errors import InputError

_NONE = type(None)
_LISTS = (Sequence, tuple)
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}
_COLLECTION = re.compile(r"[\[({].*[\])}]", re.S)
_EXPECTED: dict[object, str] = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    date: "a date",
    datetime: "a datetime",
    timedelta: "a timedelta",
    os.PathLike: "a path",
    Mapping: "a mapping",
    **dict.fromkeys(_LISTS, "a list"),
}


class _NoMatch(Exception):
    """The value is not of this kind. It may be of another that the setting takes."""


def holds_template(value: object) -> bool:
    return "{{" in str(value) or "{%" in str(value)


def converted(value: Any, hint: Any, name: str) -> Any:
    """Return a setting as the type ``hint``. Raises `InputError`, which calls the setting ``name``, if it is not one.

    Where None is allowed, so is the text ``None``, which is how Jinja renders it.
    """
    if isinstance(value, str) and value.strip() == "None" and _NONE in _options(hint):
        return None
    return _convert(value, hint, name)


def converted_fields(settings: Any, prefix: str = "") -> dict[str, Any]:
    """Return each field of a dataclass as its declared type."""
    cls: type = type(settings)
    return {name: converted(getattr(settings, name), hint, prefix + name) for name, hint in _field_hints(cls).items()}


@functools.cache
def _field_hints(cls: type) -> dict[str, Any]:
    hints = typing.get_type_hints(cls)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls) if field.init}


def _options(hint: Any) -> tuple[Any, ...]:
    return typing.get_args(hint) if typing.get_origin(hint) in (types.UnionType, typing.Union) else (hint,)


def _kind(hint: Any) -> Any:
    return typing.get_origin(hint) or hint


def _is_collection(hint: Any) -> bool:
    return _kind(hint) in (Mapping, *_LISTS) or dataclasses.is_dataclass(hint)


def _convert(value: Any, hint: Any, name: str) -> Any:
    options = _options(hint)
    if Any in options or object in options:
        return value
    if isinstance(value, type):
        raise InputError(f"{value.__name__} is the class itself. Write {value.__name__}(...).")
    if isinstance(value, os.PathLike) and holds_template(value):
        raise InputError(f"{name} is a Path that holds a template, and only text is rendered. Give it as a string.")
    if isinstance(value, str) and any(map(_is_collection, options)):
        value = _parsed(value, name)
    if isinstance(value, Mapping) and sum(map(dataclasses.is_dataclass, options)) > 1:
        raise _refusal(value, options, name)  # It does not say which of them it is.
    for option in options:
        if _is_already(value, option):
            return value
    # A single value stands for a list of one only if it can be nothing else.
    for option in sorted(options, key=lambda option: _kind(option) in _LISTS):
        with suppress(_NoMatch):
            return _as(value, option, name)
    raise _refusal(value, options, name)


def _parsed(text: str, name: str) -> object:
    """Return the list or the mapping that a text spells, in Python or JSON. Any other text stays as it is."""
    if not _COLLECTION.fullmatch(spelled := text.strip()):
        return text
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            found = parse(spelled)
            return found if isinstance(found, list | tuple | set | dict) else text
    if re.search(r"""['",(]""", spelled[1:-1]):
        raise InputError(
            f"{name} looks like a list or a mapping, but cannot be read as one. Its items must be quoted text or "
            "numbers, as in ['2026-01-02', '2026-01-03']."
        )
    return text


def _is_already(value: object, hint: Any) -> bool:
    kind = _kind(hint)
    if kind is Literal:
        return isinstance(value, str) and value in typing.get_args(hint)
    if kind is os.PathLike:  # Airflow's ObjectStoragePath is one only in some versions.
        return isinstance(value, os.PathLike) or hasattr(value, "protocol")
    if kind in (int, float):
        return type(value) is int or (kind is float and isinstance(value, float) and math.isfinite(value))
    return not _is_collection(hint) and isinstance(value, kind)


def _as(value: Any, hint: Any, name: str) -> Any:
    kind = _kind(hint)
    if kind is Mapping:
        return _as_mapping(value, typing.get_args(hint)[1], name)
    if kind in _LISTS:
        return _as_list(value, hint, name)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return _as_settings(value, hint, name)
    if kind is bool and isinstance(value, str | int) and (word := str(value).strip().lower()) in _BOOLEANS:
        return _BOOLEANS[word]
    if kind in (int, float) and isinstance(value, str):
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := kind(value)):
                return number
    if kind is str and (type(value) in (int, date) or _is_already(value, os.PathLike)):
        return str(value)
    raise _NoMatch


def _as_mapping(value: object, item: Any, name: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise _NoMatch
    if key := next(filter(holds_template, value), None):
        raise InputError(f"{name} has the key {key!r}, and keys are not rendered. Let one template give the mapping.")
    return {
        _convert(key, str, f"A key of {name}"): _convert(each, item, f"{name}[{key!r}]") for key, each in value.items()
    }


def _as_list(value: Any, hint: Any, name: str) -> Sequence[Any]:
    if isinstance(value, range):  # It may be far too long to list.
        return value
    if isinstance(value, Mapping):
        raise _NoMatch
    is_many = isinstance(value, typing.Collection) and not isinstance(value, str | bytes)
    items = value if is_many else () if value is None else [value]
    found = [_convert(each, typing.get_args(hint)[0], f"An item of {name}" if is_many else name) for each in items]
    return tuple(found) if _kind(hint) is tuple else found


def _as_settings(value: Any, cls: type, name: str) -> Any:
    """Return a settings object whose fields have their types. From XCom or a template it arrives as a mapping."""
    if isinstance(value, Mapping):
        try:
            value = cls(**value)
        except TypeError as error:
            known = ", ".join(_field_hints(cls))
            raise InputError(f"{name} does not have the fields of {cls.__name__}, which are {known}.") from error
    if not isinstance(value, cls):
        raise _NoMatch
    settings: Any = value
    return dataclasses.replace(settings, **converted_fields(settings, f"{name}."))


def _refusal(value: object, options: Sequence[Any], name: str) -> InputError:
    # A cluster's settings may hold secrets.
    is_shown = not isinstance(value, Mapping) and not any(
        _kind(each) is Mapping and Any in each.__args__ for each in options
    )
    is_plain = value is None or isinstance(value, str | int | float | date | list | tuple)
    found = f"{value!r:.200}" if is_shown and is_plain else f"a value of the type {type(value).__name__}"
    if choices := [choice for each in options if _kind(each) is Literal for choice in typing.get_args(each)]:
        advice = f"Choose from {', '.join(choices)}."
    else:
        kinds = (_kind(each) for each in options if each is not _NONE)
        advice = f"Give {' or '.join(dict.fromkeys(_EXPECTED.get(each) or f'{each.__name__}(...)' for each in kinds))}."
    unrendered = " It is not rendered as a template here." if isinstance(value, str) and holds_template(value) else ""
    return InputError(f"{name} is {found}. {advice}{unrendered}")
