"""Validates the settings that divide and filter a table's rows: the partitioning, and the ``where`` conditions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime

from ..errors import InputError, InvalidRule
from ..model.constraints import Expression
from ..model.errors import BrokenCheck
from ..model.periods import Grain, time_zone
from ..model.spec import MAX_SEGMENTS, MAX_SPLIT_COLUMNS, Partitioning

_SPLIT = "split_by (or --split-by)"


def valid_partitioning(partitioning: Partitioning) -> Partitioning:
    """Return the partitioning as a specification stores it."""
    if partitioning.grain not in (*Grain, None):
        raise InputError(f"The grain is {partitioning.grain!r}. Choose from {', '.join(Grain)}.")
    try:
        time_zone(partitioning.timezone)
    except BrokenCheck as error:
        raise InputError(f"The time zone is unknown: {error}") from error
    columns = partitioning.columns
    columns = (columns,) if isinstance(columns, str) else tuple(columns)
    return replace(partitioning, columns=columns, split_by=_valid_split(partitioning, columns) or None)


def _valid_split(partitioning: Partitioning, columns: Iterable[str]) -> dict[str, tuple[str | None, ...]]:
    for name, values in partitioning.split_by.items() if isinstance(partitioning.split_by, Mapping) else ():
        is_list = values is None or isinstance(values, list | tuple | set | frozenset | range)
        if not is_list or len(values or ()) > MAX_SEGMENTS or not all(map(_is_segment_value, values or ())):
            raise InputError(
                f"{_SPLIT} gives {name} the values {values!r:.200}. Give a list of at most {MAX_SEGMENTS} texts, "
                "integers, booleans or dates, or an empty one."
            )
    segments = partitioning.segments
    names = [name.lower() for name in segments if isinstance(name, str) and name.strip()]
    if len(set(names)) != len(segments) or len(segments) > MAX_SPLIT_COLUMNS:
        raise InputError(f"{_SPLIT} names {list(segments)}. Name up to {MAX_SPLIT_COLUMNS} different columns.")
    if both := [name for name in columns if name.lower() in names]:
        raise InputError(f"{both[0]} is a partition column, and is in {_SPLIT} too. Keep it in one of them.")
    return {name: tuple(sorted(values, key=str)) for name, values in segments.items()}


def _is_segment_value(value: object) -> bool:
    return value is None or (isinstance(value, str | int | date) and not isinstance(value, datetime))


def split_from_text(texts: Iterable[str]) -> dict[str, list[str]]:
    """Read each ``COLUMN`` or ``COLUMN=VALUE,VALUE``, as a flag or a form gives it."""
    found: dict[str, list[str]] = {}
    for text in texts:
        name, has_values, listed = text.partition("=")
        values = [value.strip() for value in listed.split(",")] if has_values else []
        if "" in values or "," in name:
            raise InputError(f"{_SPLIT} is {text!r}. Write one column, as in region or region=emea,apac.")
        found.setdefault(name.strip(), []).extend(values)
    return found


def row_filters(where: Mapping[str, str] | None) -> dict[str, Expression] | None:
    """Return each schema's condition, once it has passed the guard that all of users' SQL passes."""
    return {name: _row_filter(name, text) for name, text in where.items()} if where else None


def _row_filter(name: str, text: str) -> Expression:
    from ..compiler.user_sql.names import parse_row_filter

    try:
        return parse_row_filter(text)
    except InvalidRule as error:
        raise InputError(f"The filter of {name} (where, or --where) cannot be used: {error}") from error
