"""Reads and validates which rows a user asks for: partitions, a range or a window, segments, filters and changes."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta

from ..compiler.literals import parse_moment
from ..errors import BrokenCheck, InputError, InvalidRule
from ..history.entry import TaskRef
from ..model.changes import LAST_GOOD, ChangedSince
from ..model.constraints import Expression
from ..model.periods import Grain, Period, periods_named, time_zone
from ..model.spec import MAX_PARTITIONS, MAX_SEGMENTS, MAX_SPLIT_COLUMNS, Partitioning

_SPLIT = "split_by (or --split-by)"
_RANGE = "The range (partition_range, or --from and --to)"
_WINDOW = "The window (window, or --window)"
_EXAMPLE = {Grain.HOUR: "2026-01-02T14", Grain.DAY: "2026-01-02", Grain.MONTH: "2026-01"}
_DAILY = Partitioning()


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


def listed_partitions(partition: object, partitioning: Partitioning = _DAILY) -> tuple[str, ...]:
    """Return the values of a ``partition`` argument. It is empty when the argument was rendered as nothing.

    Only a daily run takes a column's plain value. With another grain each value is a time, and gives the partitions
    that it touches.
    """
    if is_nothing(partition):
        return ()
    values = partition if isinstance(partition, Sequence) and not isinstance(partition, str) else [partition]
    _refuse_too_many(len(values))
    if partitioning.size != "day":
        return _names(period for value in values for period in _periods(value, partitioning))
    for value in values:
        if is_nothing(value) or isinstance(value, datetime) or not isinstance(value, str | int | date):
            raise InputError(f"{value!r} is not a partition. Give a date such as 2026-01-02, or a column's value.")
    return tuple(dict.fromkeys(map(str, values)))


def partitions_between(partition_range: object, partitioning: Partitioning = _DAILY) -> tuple[str, ...]:
    """Return every partition from a first to a last one. It is empty when both were rendered as nothing."""
    if not (pair := _pair(partition_range, f"{_RANGE} is {partition_range!r}. Give its first and its last partition")):
        return ()
    if partitioning.size == "day":
        try:
            pair = [date.fromisoformat(str(day)) for day in pair]
        except ValueError as error:
            raise InputError(
                f"{_RANGE} is {partition_range!r}. Give two dates such as 2026-01-02. "
                "For hours or months, add Partitioning(grain=...) or --grain."
            ) from error
    try:
        first, last = _periods(pair[0], partitioning)[0], _periods(pair[1], partitioning)[-1]
    except InputError as error:
        raise InputError(f"{_RANGE} is {partition_range!r}. {error}") from error
    if last.start < first.start:
        raise InputError(f"{_RANGE} ends on {last.name}, before it starts on {first.name}. Swap the two.")
    return _names(Period(first.start, last.end, None, partitioning.timezone).touched(partitioning.size))


def window_between(window: object, partitioning: Partitioning) -> tuple[str, ...]:
    """Return the name of the window between two moments. It is empty when both were rendered as nothing."""
    if not (pair := _pair(window, f"{_WINDOW} is {window!r}. Give True, or its start and its end")):
        return ()
    start, end = (moment_of(each, _WINDOW, partitioning.timezone) for each in pair)
    period = Period.window(start, end)
    if period.ends <= period.starts:
        raise InputError(
            f"{_WINDOW} runs from {period.start} to {period.end}, so it is empty. Give an end after its start."
        )
    return (period.name,)


def moment_of(value: object, what: str, zone: str) -> datetime:
    """Return the moment that a user gives. With no offset it is read in ``zone``, and a date is its midnight."""
    try:
        moment = parse_moment(value.isoformat() if isinstance(value, date) else str(value).strip())
    except (ValueError, OverflowError) as error:
        raise InputError(f"{what} has {value!r}, which is no moment. Write it as 2026-01-02T14:00:00Z.") from error
    if not 1 < moment.year < 9999:
        raise InputError(f"{what} has {value!r}, which is out of range. Give a moment in the years 2 to 9998.")
    if moment.tzinfo:
        return moment
    local = moment.replace(tzinfo=time_zone(zone))
    if local.utcoffset() != local.replace(fold=1).utcoffset() and moment.time() != datetime.min.time():
        raise InputError(f"{what} has {value!r}, which the clock in {zone} skips or shows twice. Add its offset.")
    return local


def is_nothing(value: object) -> bool:
    """Return True for an argument that is missing or blank. Jinja renders a null parameter as ``None``."""
    return value is None or (isinstance(value, str) and value.strip() in ("", "None"))


def _pair(value: object, complaint: str) -> list[object]:
    if is_nothing(value):
        return []
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise InputError(f"{complaint}, as a pair.")
    return [] if all(map(is_nothing, value)) else list(value)


def _periods(value: object, partitioning: Partitioning) -> list[Period]:
    """Return the periods of the run's grain that a month, a day, an hour or a moment touches."""
    grain, zone = partitioning.size, partitioning.timezone
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    if named := periods_named(text, zone):
        start, end = named[0].starts, named[-1].ends
    elif ":" in text:
        start = moment_of(text, "The partition", zone)
        end = start + timedelta(microseconds=1)
    else:
        raise InputError(f"{value!r} is no {grain} in {zone}. Write it as {_EXAMPLE[grain]}.")
    try:
        return list(itertools.islice(Period.window(start, end, zone).touched(grain), MAX_PARTITIONS + 1))
    except (OverflowError, ValueError) as error:
        raise InputError(f"{value!r} is out of range. Give a time in the years 2 to 9998.") from error


def _names(periods: Iterable[Period]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for period in periods:
        names[period.name] = None
        _refuse_too_many(len(names))
    return tuple(names)


def _refuse_too_many(count: int) -> None:
    if count > MAX_PARTITIONS:
        raise InputError(f"The partitions are more than the limit of {MAX_PARTITIONS:,} for one run. Split them up.")


def read_changed_since(value: object, task: TaskRef | None = None) -> ChangedSince | None:
    """Return the setting for a specification, or None for None or an empty mapping, which check all rows."""
    if value is None or (isinstance(value, Mapping) and not value):
        return None
    owner = (f"{task.dag_id}/{task.task_id}/{task.map_index}", task.run_id) if task else ("", "")
    if isinstance(value, Mapping):
        return ChangedSince({str(name): _start(start, value) for name, start in value.items()}, *owner)
    if str(value).strip() != LAST_GOOD:
        raise _not_understood(value)
    return ChangedSince(LAST_GOOD, *owner)


def from_words(words: Sequence[str]) -> Mapping[str, str] | str:
    """Return ``changed_since`` for the values of a flag or a form: ``last_good`` alone, or ``SCHEMA=VERSION`` each."""
    if [word.strip() for word in words] == [LAST_GOOD]:
        return LAST_GOOD
    starts: dict[str, str] = {}
    for word in words:
        name, _, start = (part.strip() for part in word.rpartition("="))
        if not name:
            raise _not_understood(" ".join(words))
        if starts.setdefault(name, start) != start:
            raise InputError(f"{name} is given two versions to start from, {starts[name]} and {start}. Keep one.")
    read_changed_since(starts)
    return starts


def _start(start: object, whole: object) -> int | str:
    text = str(start).strip()
    if text == LAST_GOOD:
        return LAST_GOOD
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise _not_understood(whole)
    return int(text)


def _not_understood(value: object) -> InputError:
    return InputError(
        f"Changed rows are asked for since {value!r}. Give changed_since='last_good' or --changed-since last_good, or "
        "each schema's Delta version, as in changed_since={'orders': 41} or --changed-since orders=41."
    )
