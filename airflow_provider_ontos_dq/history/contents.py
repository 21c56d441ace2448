"""Finds entries without reading them: by the names of their files, and by a list of what each DAG has checked.

A file's name tells when its run started and whose it is. The last two parts are hashes::

    history/dag-<DAG id>/<time>-<DAG run>-<run>.json
    history/cli/<time>-<DAG run>-<run>.json

The list of contracts and classes only grows. A writer stores the union of the files that it found under the hash of
its content, and then deletes those files. Two writers at once leave two files, of which a reader takes the union. So a
writer looks again, and the last one leaves a single file.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone

from ..errors import NotStored
from ..model.codec import FormatError, digest, dump_document, load_document
from ..store.base import Store
from ..store.layout import HISTORY_CONTENTS, history_folder
from ..wording import short_name
from .entry import Entry

FORMAT = 1
_MOST_LISTINGS = 3
_TIME = "%Y%m%dT%H%M%S%f"


def timestamp(moment: datetime) -> str:
    return moment.astimezone(timezone.utc).strftime(_TIME)


def short_hash(text: str) -> str:
    return digest(text)[:16]


def entry_name(entry: Entry) -> str:
    dag_run = short_hash(entry.task.run_id if entry.task else "")
    return f"{timestamp(entry.time)}-{dag_run}-{short_hash(entry.run)}.json"


def entry_path(entry: Entry) -> str:
    return f"{history_folder(entry.dag_id)}/{entry_name(entry)}"


def run_hash_in(name: str) -> str:
    return name.removesuffix(".json").rpartition("-")[2]


def time_in(name: str) -> datetime | None:
    """Return when the run started, or None for a file that is no entry."""
    try:
        return datetime.strptime(name.partition("-")[0], _TIME).replace(tzinfo=timezone.utc)
    except ValueError:
        return None


@dataclass(frozen=True)
class _Stored:
    names: Mapping[str, tuple[str, ...]]
    """By the folder of a DAG's entries."""


def names_in(entries: Iterable[Entry]) -> set[str]:
    """Return every name by which the contracts and classes of some entries can be asked for."""
    kinds = {(table.contract, table.contract_name, table.classes) for entry in entries for table in entry.tables}
    return {name for contract, title, iris in kinds for name in (contract, title, *iris, *map(short_name, iris))}


class Contents:
    """The list as it was when this object was made. A DAG that it does not know may have checked anything."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._paths: list[str] = []
        self._names: dict[str, set[str]] = {}
        self._is_whole = any(self._read() for _ in range(_MOST_LISTINGS))

    def _read(self) -> bool:
        """Take in the stored files, and return False if one could not be read, as when a union has replaced it."""
        self._paths = [f"{HISTORY_CONTENTS}/{name}" for name in self._store.names(HISTORY_CONTENTS)]
        try:
            for path in self._paths:
                for folder, names in load_document(_Stored, self._store.read(path), FORMAT).names.items():
                    self._names.setdefault(folder, set()).update(names)
        except (NotStored, FormatError):
            return False
        return True

    def may_have(self, dag_id: str | None, names: Iterable[str]) -> bool:
        """Return True if a DAG may have checked one of these contracts or classes."""
        known = self._names.get(history_folder(dag_id)) if self._is_whole else None
        return known is None or not known.isdisjoint(names)

    @classmethod
    def add(cls, store: Store, dag_id: str | None, names: set[str]) -> None:
        """Store that a DAG has checked these, which must be all that it ever has."""
        for _ in range(_MOST_LISTINGS):
            if not cls(store)._write(history_folder(dag_id), names):
                return

    def _write(self, folder: str, names: set[str]) -> bool:
        """Store the union with more names, and return True if that took the place of what was found."""
        if self._is_whole and len(self._paths) == 1 and folder in self._names and names <= self._names[folder]:
            return False
        self._names.setdefault(folder, set()).update(names)
        union = _Stored({folder: tuple(sorted(names)) for folder, names in sorted(self._names.items())})
        path = f"{HISTORY_CONTENTS}/{digest(union.names)[:24]}.json"
        self._store.write(path, dump_document(union, FORMAT).encode())
        if self._is_whole:
            for replaced in set(self._paths) - {path}:
                self._store.delete(replaced)
        return self._is_whole
