"""Decides which columns' values a run must not show. Samples, measures, segments and errors all ask here."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import unquote

from ...errors import BrokenCheck
from ...model.constraints import Path
from ...model.plan import Column
from ...model.report import MASK as MASK
from ...model.report import TableResult
from ...model.verdicts import Verdict
from ...sql.types import STRING, UNKNOWN, SqlType, parse_type
from ..engine.opened import EVERY_COLUMN, OpenTable
from . import guess
from .shared_values import Place, shared_values

if TYPE_CHECKING:
    from ..rows.tables import Tables

_FOLDER = re.compile(r"(?<![^/ ])([^/= ]+)=([^/=]+?)(?=/|[.,:]? |\.?$)")


class Sensitivity:
    """The sensitive columns of a run's tables. It reads no rows, and asks the catalog only about what is to be shown.

    A column is sensitive if the contract or the catalog classifies it, if its name suggests so, or if it shares its
    values with such a column. One that the contract classifies as public never is.
    """

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._hidden: dict[Place, bool] = {}
        self._unreadable: set[str] = set()

    def hides(self, table: str, path: Path, values: Iterable[str] = ()) -> bool:
        """Return True if a column, or any field in it, must be masked. Some of its ``values`` may show that too."""
        place = Place(table, ()).at(*path)
        if place not in self._hidden:
            self._hidden[place] = self._any(place, lambda each: self._is_classified(each) or self._is_named_so(each))
        return self._hidden[place] or (bool(guess.by_values(values)) and not self.is_public(table, path))

    def is_public(self, table: str, path: Path) -> bool:
        return all(map(self._is_public, self._leaves(Place(table, ()).at(*path))))

    def find_sensitive_split(self, keys: Iterable[str]) -> str:
        """Return an error message if one of these tables is to be split by a classified column. No guess counts."""
        for key in keys:
            for name in self._tables.spec.partitioning.segments:
                opened = self._opened(key)
                if opened and opened.row.field(name) and self._any(Place(key, ()).at(name), self._is_classified):
                    return (
                        f"The contract or the catalog marks {name} of {self._tables.names[key]} as sensitive, or a "
                        "column that shares its values, and a segment's value is shown in reports and catalogs. "
                        "Split by another column, or classify it as public in the contract."
                    )
        return ""

    def without_folders(self, table: str, text: str) -> str:
        """Return a text that shows no sensitive value in a path such as ``email=.../part-0``."""

        def folder(found: re.Match[str]) -> str:
            owners = [table, *(key for key, plan in self._tables.plans.items() if plan.column(found[1]))]
            is_hidden = any(self.hides(key, (found[1],), [unquote(found[2])]) for key in owners)
            return f"{found[1]}={MASK}" if is_hidden else found[0]

        return _FOLDER.sub(folder, text) if "/" in text else text

    def without_folder_values(self, result: TableResult) -> TableResult:
        """Return a result whose errors and notes show no sensitive value in a path."""
        masked = functools.partial(self.without_folders, f"{result.contract}/{result.schema}")
        if result.verdict is Verdict.BROKEN:
            checks = tuple(replace(c, detail=masked(c.detail)) if "/" in c.detail else c for c in result.checks)
            result = replace(result, checks=checks, reason=masked(result.reason))
        notes = tuple(map(masked, result.notes))
        return result if notes == result.notes else replace(result, notes=notes)

    @functools.cached_property
    def _shared(self) -> dict[str, dict[Place, set[Place]]]:
        by_table: dict[str, dict[Place, set[Place]]] = defaultdict(dict)
        for place, others in shared_values(self._tables.plans.values()).items():
            by_table[place.table][place] = others
        return by_table

    def _any(self, start: Place, holds: Callable[[Place], bool]) -> bool:
        """Return True if something holds of a field of a column, or of one that shares its values, however remotely."""
        waiting, seen = [start], {start}
        while waiting:
            for leaf in self._leaves(waiting.pop()):
                if self._is_public(leaf):
                    continue
                if holds(leaf):
                    return True
                linked = self._shared.get(leaf.table, {})
                others = {other for own in linked if own.overlaps(leaf.path) for other in linked[own]} - seen
                seen |= others
                waiting += others
        return False

    def _opened(self, key: str) -> OpenTable | None:
        try:
            return None if key in self._unreadable else self._tables.open(key)
        except BrokenCheck:  # Its contract and the names of its columns still count.
            self._unreadable.add(key)
            return None

    def _stored(self, place: Place) -> tuple[Path, SqlType]:
        """Return a place's path as the table spells it, and its type."""
        opened = self._opened(place.table)
        path, sqltype = [], opened.row if opened else UNKNOWN
        for step in place.path:
            inner = sqltype.innermost
            name, sqltype = (inner.entry[1].innermost if inner.entry else inner).field(step) or (step, UNKNOWN)
            path.append(name)
        return tuple(path), sqltype

    def _leaves(self, place: Place) -> list[Place]:
        inner = list(guess.field_paths(self._stored(place)[1]))
        parents = {path[:-1] for path in inner}
        return [place.at(*path) for path in inner if path not in parents] or [place]

    @functools.cached_property
    def _columns_within(self) -> dict[Place, list[Column]]:
        """The declared columns and fields of each table, and of each of its own columns."""
        found: dict[Place, list[Column]] = defaultdict(list)
        for key, table in self._tables.plans.items():
            for column in table.columns:
                for place in (Place(key, ()), Place(key, ()).at(column.path[0])):
                    found[place].append(column)
        return found

    def _declared(self, place: Place) -> Iterator[Column]:
        near = self._columns_within.get(Place(place.table, place.path[:1]), ())
        return (column for column in near if place.overlaps(column.path))

    def _nearest(self, place: Place) -> Column | None:
        """Return the declared column at a place, or else the innermost that holds it."""
        around = (column for column in self._declared(place) if len(column.path) <= len(place.path))
        return max(around, key=lambda column: len(column.path), default=None)

    def _is_public(self, place: Place) -> bool:
        nearest = self._nearest(place)
        return bool(nearest and nearest.public) and not any(column.sensitive for column in self._declared(place))

    def _is_classified(self, place: Place) -> bool:
        table, opened, declared = self._tables.plans[place.table], self._opened(place.table), [*self._declared(place)]
        if any(column.sensitive for column in declared):
            return True
        if self._nearest(Place(place.table, place.path[:1])) is None:
            # A sensitive column that is missing may be there under another name.
            lost = (column.sensitive and opened and not opened.row.field(column.path[0]) for column in table.columns)
            if table.sensitive or any(lost):
                return True
        return opened is not None and not opened.protection.classified.isdisjoint((place.path[0], EVERY_COLUMN))

    def _is_named_so(self, place: Place) -> bool:
        """Guess by the table's name for a column, and by the contract's."""
        (path, stored), nearest, opened = self._stored(place), self._nearest(place), self._opened(place.table)
        declared = nearest if nearest and len(nearest.path) == len(path) else None
        if declared and opened and (opened.text_only or declared.logical):
            stored = parse_type(declared.logical or declared.type or "string")
        names = [path, *([declared.name.split(".")] if declared else [])]
        schema = self._tables.plans[place.table].schema
        is_text, is_key = stored.innermost in (STRING, UNKNOWN), place in self._shared.get(place.table, {})
        return any(guess.by_name(schema, each, is_text, is_key) for each in names)
