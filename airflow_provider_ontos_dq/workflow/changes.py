"""Reads a user's ``changed_since``, and refuses what it cannot be combined with."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ..errors import InputError
from ..history.entry import TaskRef
from ..model.changes import LAST_GOOD, ChangedSince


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
