"""Reads the overrides that a user gives: `Override` objects, or a YAML file that lists them."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence

from ..compiler.documents import read_document
from ..errors import InputError
from ..model.overrides import Override
from .conversion import holds_template

MAX_OVERRIDES = 1000
_KEYS = [field.name for field in dataclasses.fields(Override)]


def overrides_of(given: object) -> tuple[Override, ...]:
    """Return the overrides of an ``overrides`` argument: a file's path, or a list of `Override` objects or mappings."""
    if isinstance(given, str | os.PathLike):
        return _read(os.fspath(given))
    return _listed("overrides", () if given is None else given)


def _read(path: str) -> tuple[Override, ...]:
    from ..compiler.odcs.read.loader import load_yaml

    if not path.strip():
        raise InputError("The path of the overrides is empty. Give a YAML file, or leave out overrides or --overrides.")
    entries = load_yaml(read_document(path))
    return _listed(path, () if entries is None else entries)


def _listed(source: str, entries: object) -> tuple[Override, ...]:
    if not isinstance(entries, Sequence) or isinstance(entries, str):
        raise InputError(f"{source} is not a list of overrides. In a file, start each with '- check: NAME'.")
    if len(entries) > MAX_OVERRIDES:
        raise InputError(f"{source} has more than the limit of {MAX_OVERRIDES:,} overrides. Use patterns with *.")
    return tuple(_override(source, number, entry) for number, entry in enumerate(entries, 1))


def _override(source: str, number: int, entry: object) -> Override:
    if isinstance(entry, Override):  # Its templates are rendered by now, so it is validated again.
        entry = {key: value for key, value in vars(entry).items() if value is not None}
    place = f"{source}, line {entry.line}" if hasattr(entry, "line") else f"{source}, entry {number}"
    if not isinstance(entry, Mapping):
        raise InputError(f"{place}: {entry!r} is not an override. Give it check, reason, and severity or tolerance.")
    for key, value in entry.items():
        if key not in _KEYS:
            raise InputError(f"{place}: an override has no key {key!r}. Choose from {', '.join(_KEYS)}.")
        if key != "reason" and holds_template(value):
            raise InputError(
                f"{place}: {key} is {value!r}, a template that nothing renders. Give its value, or write the override "
                "in the DAG as Override(...)."
            )
        if value in (None, "None"):  # A blank until or environment would widen the override.
            raise InputError(f"{place}: {key} has no value. Give one, or remove the key.")
    if missing := [key for key in ("check", "reason") if key not in entry]:
        raise InputError(f"{place}: the override has no {missing[0]}. Add one.")
    try:
        return Override(**entry)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from error
