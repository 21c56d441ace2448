"""Keeps what one DAG's entries come to in a single file, so that years of runs take one read.

A summary is only a cache. It says which entries it was made from, and counts only as far as the listing of the DAG's
folder bears that out. So writers need no lock: if one overwrites another's summary, or writes none, a reader fetches
the entries that the summary lacks.
"""

from __future__ import annotations

import gzip
import zlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property

from ..errors import NotStored
from ..model.codec import FormatError, digest, dump_document, load_document
from ..store.base import Store
from ..store.layout import summary_path
from .attempts import BROKEN_SUFFIX, one_for_each_job
from .contents import run_hash_in, short_hash
from .current import Checkpoint, Timeline
from .entry import Entry, Place, place
from .results import SliceResult, Step, TableState

FORMAT = 1
RECENT = 200
"""How many of each table's newest entries a summary holds."""
SETTLED = timedelta(days=3)
"""How long a run may still be recorded or read. It exceeds the default ``lookback`` of `DqxCollectOperator`."""
_MOST_UNSETTLED = 2000


def _hidden(entries: Mapping[str, Entry], names: Sequence[str]) -> set[str]:
    """Return the names of the entries whose job has a broken report in the listing."""
    listed = set(map(run_hash_in, names))
    return {name for name, entry in entries.items() if short_hash(entry.run + BROKEN_SUFFIX) in listed}


@dataclass(frozen=True)
class Summary:
    dag_id: str | None
    entries: Mapping[str, Entry] = field(default_factory=dict)
    """By file name, oldest first: all after the horizon, each table's `RECENT` newest, and waivers of removals."""
    horizon: str = ""
    """The name of the last entry that went into the checkpoint."""
    settled: str = digest([])
    """A hash of the names up to the horizon."""
    checkpoint: Checkpoint = field(default_factory=Checkpoint)

    def lacks(self, names: Sequence[str]) -> list[str] | None:
        """Return the names of a listing that are still to be read, or None if the summary does not fit the listing."""
        cut = bisect_right(names, self.horizon)
        if digest(names[:cut]) != self.settled or not self.entries.keys() <= set(names):
            return None
        return [name for name in names[cut:] if name not in self.entries]

    def with_entries(self, found: Mapping[str, Entry], names: Sequence[str]) -> Summary:
        """Return the summary with more entries from after its horizon. ``names`` is the folder's listing."""
        entries = dict(sorted({**self.entries, **found}.items()))
        # A job that started long ago may still be recorded, and one from before the horizon means reading all again.
        open_names = [name for name in entries if name > self.horizon]
        settling = [
            name
            for at, name in enumerate(open_names[:-RECENT])
            if len(open_names) - at > _MOST_UNSETTLED or entries[open_names[-1]].time - entries[name].time > SETTLED
        ]
        if not settling:
            return replace(self, entries=entries)
        hidden = _hidden(entries, names)
        timeline = Timeline(one_for_each_job(entries[name] for name in settling if name not in hidden), self.checkpoint)
        horizon, seen, kept = settling[-1], Counter[object](), {}
        for name, entry in reversed(entries.items()):
            # Whatever a filter can tell apart is counted apart, so that the newest entries for any filter are here.
            kinds = [(place(entry, table), table.contract_name, table.classes) for table in entry.tables]
            is_needed = entry.waives_a_removal or any(seen[kind] < RECENT for kind in kinds)
            if name > horizon or (is_needed and name not in hidden):
                kept[name] = entry
            if name not in hidden:
                seen.update(kinds)
        settled = digest(names[: bisect_right(names, horizon)])
        return Summary(self.dag_id, dict(reversed(kept.items())), horizon, settled, timeline.checkpoint())

    def save(self, store: Store) -> None:
        store.write(summary_path(self.dag_id), gzip.compress(dump_document(self, FORMAT).encode(), 6, mtime=0))

    @classmethod
    def load(cls, store: Store, dag_id: str | None) -> Summary:
        """Return the stored summary. One that is missing, damaged or of a later format counts as empty."""
        try:
            found = load_document(cls, gzip.decompress(store.read(summary_path(dag_id))), FORMAT)
        except (NotStored, FormatError, gzip.BadGzipFile, EOFError, zlib.error):
            return cls(dag_id)
        return found if found.dag_id == dag_id else cls(dag_id)  # On a disk that ignores case, two DAGs share it.


@dataclass(frozen=True)
class DagHistory:
    """A DAG's history at the moment of one listing."""

    names: Sequence[str]
    summary: Summary

    @cached_property
    def recent(self) -> list[Entry]:
        """The summary's entries, oldest first."""
        hidden = _hidden(self.summary.entries, self.names)
        return one_for_each_job(entry for name, entry in self.summary.entries.items() if name not in hidden)

    @cached_property
    def unsettled(self) -> list[Entry]:
        """The entries that the checkpoint does not hold, oldest first."""
        runs = {entry.run for name, entry in self.summary.entries.items() if name > self.summary.horizon}
        return [entry for entry in self.recent if entry.run in runs]

    @property
    def is_whole(self) -> bool:
        """Whether `recent` has every run."""
        return len(self.summary.entries) == len(self.names)

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self.unsettled, self.summary.checkpoint)

    @cached_property
    def states(self) -> list[TableState]:
        return self._timeline.states()

    @property
    def standing(self) -> list[SliceResult]:
        return self._timeline.standing()

    @cached_property
    def steps(self) -> Mapping[tuple[str, Place], Step]:
        """What each recent run changed. Those from before the horizon are compared only with one another."""
        unsettled = {entry.run for entry in self.unsettled}
        return Timeline(entry for entry in self.recent if entry.run not in unsettled).steps | self._timeline.steps
