"""Lists the contracts and classes that each DAG has checked, so that the files of other DAGs need not be read.

The list only grows. A writer stores the union of the files that it found under the hash of its content, and then
deletes those files. Two writers at once leave two files, of which a reader takes the union. So a writer looks again,
and the last one leaves a single file.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..errors import NotStored
from ..model.codec import FormatError, digest, dump_document, load_document
from .base import Store
from .layout import HISTORY_CONTENTS, history_folder

FORMAT = 1
_MOST_LISTINGS = 3


@dataclass(frozen=True)
class _Stored:
    names: Mapping[str, tuple[str, ...]]
    """By the folder of a DAG's entries."""


def dags_with(store: Store, dag_ids: Collection[str | None], names: Collection[str]) -> list[str | None]:
    """Return those of the DAGs that may have checked one of these contracts or classes. Any unlisted one may have."""
    if not dag_ids:
        return []
    known, paths = _read(store)
    own = ((dag_id, known.get(history_folder(dag_id)) if paths else None) for dag_id in dag_ids)
    return [dag_id for dag_id, checked in own if checked is None or not checked.isdisjoint(names)]


def add_checked(store: Store, dag_id: str | None, names: set[str]) -> None:
    """Store that a DAG has checked these, which must be all that it ever has."""
    folder = history_folder(dag_id)
    for _ in range(_MOST_LISTINGS):
        known, paths = _read(store)
        if len(paths) == 1 and folder in known and names <= known[folder]:
            return
        known.setdefault(folder, set()).update(names)
        union = _Stored({each: tuple(sorted(checked)) for each, checked in sorted(known.items())})
        path = f"{HISTORY_CONTENTS}/{digest(union.names)[:24]}.json"
        store.write(path, dump_document(union, FORMAT).encode())
        for replaced in set(paths) - {path}:
            store.delete(replaced)


def _read(store: Store) -> tuple[dict[str, set[str]], list[str]]:
    """Return the names by folder, and the paths of the files if all could be read. A union may just replace one."""
    known: dict[str, set[str]] = {}
    for _ in range(_MOST_LISTINGS):
        paths = [f"{HISTORY_CONTENTS}/{name}" for name in store.names(HISTORY_CONTENTS)]
        try:
            for path in paths:
                for folder, names in load_document(_Stored, store.read(path), FORMAT).names.items():
                    known.setdefault(folder, set()).update(names)
        except (NotStored, FormatError):
            continue
        return known, paths
    return known, []
