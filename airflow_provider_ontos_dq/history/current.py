"""The one definition of what is current, for the plugin, the report, the command line and Ontos.

A `Timeline` takes runs in the order in which they started, and keeps the results that still stand:

- A result stands until a later run has read the same rows: the same partition, with no other filter.
- A table's state is its newest slice. Other slices may stand as failed or broken. Whether they are held back is for
  their gate to say: see `held`.
- A retry or a clear also withdraws what its earlier attempt said about slices in which that found no rows.
- A table leaves when the gate that checked it goes on under another name for it.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..model.verdicts import Verdict, worst
from .attempts import DagRun, dag_run_of, replaces, same_gate
from .entry import Entry, Place, TableEntry, place
from .results import SliceResult, Step, Streak, TableState

ResultId = tuple[str, str, str | None]
"""A run, ``CONTRACT/SCHEMA`` and a partition."""


def _id(result: SliceResult) -> ResultId:
    return result.entry.run, result.table.key, result.partition


def _side_by_side(one: Entry, other: Entry) -> bool:
    """Return True for two gates of one DAG run. Each has its own load, so neither speaks for the other."""
    return dag_run_of(one) is not None and dag_run_of(one) == dag_run_of(other) and not same_gate(one, other)


def _supersedes(later: SliceResult, earlier: SliceResult) -> bool:
    """Return True if a result takes the place of one for the same partition."""
    if _side_by_side(later.entry, earlier.entry):
        return False
    if not earlier.is_read:
        return True
    return later.is_read and (
        later.table.selection.covers(earlier.table.selection) or replaces(later.entry, earlier.entry)
    )


class _Table:
    """The results that stand for one table. Of the good ones, it keeps only those that may be its state."""

    def __init__(self) -> None:
        self.by_partition: dict[str | None, list[SliceResult]] = {}
        self.by_dag_run: dict[DagRun | None, dict[SliceResult, None]] = defaultdict(dict)
        self.lanes: dict[bool, list[SliceResult]] = {True: [], False: []}
        """The results with and without an order of partitions, each sorted from old to new."""
        self.good: dict[SliceResult, None] = {}
        self.had_rows = False
        self.changed_at: str | None = None

    def __iter__(self) -> Iterator[SliceResult]:
        return (result for lane in self.lanes.values() for result in lane)

    def add(self, result: SliceResult) -> None:
        self.by_partition.setdefault(result.partition, []).append(result)
        self.by_dag_run[dag_run_of(result.entry)][result] = None
        insort(self.lanes[result.is_ordered], result, key=lambda each: each.order)
        if result.verdict.good:
            self.good[result] = None

    def remove(self, result: SliceResult) -> None:
        dag_run, lane = dag_run_of(result.entry), self.lanes[result.is_ordered]
        self.by_partition[result.partition].remove(result)
        del self.by_dag_run[dag_run][result]
        del lane[lane.index(result, bisect_left(lane, result.order, key=lambda each: each.order))]
        self.good.pop(result, None)
        if not self.by_partition[result.partition]:
            del self.by_partition[result.partition]
        if not self.by_dag_run[dag_run]:
            del self.by_dag_run[dag_run]

    def of_dag_run(self, entry: Entry) -> list[SliceResult]:
        return list(self.by_dag_run.get(dag_run, ())) if (dag_run := dag_run_of(entry)) else []

    def _tied_with(self, head: SliceResult) -> list[SliceResult]:
        """Return the newest result, and other gates' results that tie with it."""
        if head.is_ordered and len(self.by_partition[head.partition]) == 1:
            return [head]
        beside = (each for each in self.by_partition[head.partition] if each.is_read and not each.verdict.good)
        siblings = self.by_partition[head.partition] if head.is_ordered else self.of_dag_run(head.entry)
        return [
            head,
            *(each for each in beside if not same_gate(each.entry, head.entry)),
            *(
                each
                for each in siblings
                if each.is_ordered == head.is_ordered and _side_by_side(each.entry, head.entry)
            ),
        ]

    def newest(self) -> SliceResult | None:
        """Return the state: the worst result that ties with the newest partition, or with a later whole-table run."""
        heads = [lane[-1] for lane in self.lanes.values() if lane]
        if not heads:
            return None
        head = heads[0] if len(heads) == 1 else max(heads, key=lambda each: (not each.is_premature, each.order[1:]))
        tied = self._tied_with(head)
        return head if len(tied) == 1 else max(tied, key=lambda each: (each.verdict.rank, each.order[1:]))

    def forget_old_passes(self) -> None:
        """Drop the good results that cannot be the state. The newest with rows may be, if a later one is withdrawn."""
        needed: set[SliceResult | None] = set()
        for lane in filter(None, self.lanes.values()):
            needed |= {*self._tied_with(lane[-1]), next((e for e in reversed(lane) if e.outcome.has_rows), None)}
        for result in [each for each in reversed(self.good) if each not in needed]:
            self.remove(result)

    def state(self) -> TableState | None:
        if (newest := self.newest()) is None:
            return None
        bad: dict[tuple[str | None, str], SliceResult] = {}
        for result in sorted(self, key=lambda each: each.order, reverse=True):
            shown_as = result.partition, result.table.selection.label
            if not result.verdict.good and shown_as != (newest.partition, newest.table.selection.label):
                bad.setdefault(shown_as, result)
        return TableState(newest, tuple(bad.values()), self.changed_at)


@dataclass(frozen=True)
class _Update:
    """What one run did to the results that stand for one table."""

    added: Sequence[SliceResult]
    ended: Sequence[SliceResult]
    """The earlier results that the added ones supersede."""
    displaced: Sequence[SliceResult]
    """The table's earlier state, if the run gives the new one."""
    ongoing: Mapping[str, Streak]
    """The streaks of the ended results and of the earlier state."""
    had_rows: bool
    """Whether an earlier run checked any rows."""

    def streaks(self) -> dict[str, Streak]:
        """Return the streaks that the run extends or starts, and those that it keeps because it could not judge."""
        entry, table = self.added[0].entry, self.added[0].table
        judged_all = not table.undecided and all(result.outcome.has_rows for result in self.added)
        found = {} if judged_all else _longest([*self.ended, *self.displaced])
        for check in table.failed_checks:
            so_far = self.ongoing.get(check.name) or Streak(entry.time.isoformat(), 0, self.had_rows, only_broke=True)
            only_broke = so_far.only_broke and check.verdict is Verdict.BROKEN
            found[check.name] = replace(so_far, runs=so_far.runs + 1, only_broke=only_broke)
        return found

    def step(self, streaks: Mapping[str, Streak], standing: Iterable[SliceResult]) -> Step:
        """Return which checks began or stopped failing. ``standing`` are the table's results after the run."""
        entry, table = self.added[0].entry, self.added[0].table
        replaced = [*(each for each in self.ended if each.partition not in entry.rechecked), *self.displaced]
        own = {check.name: streaks[check.name] for check in table.failed_checks}
        # A filtered run that passes says nothing about the other rows.
        retested = [*self.ended, *(each for each in self.displaced if table.selection.covers(each.table.selection))]
        stopped = _failing(_longest(retested)) - {*own, *(table.undecided or ())}
        if stopped and not self.displaced:  # An old slice was mended, and the check may still fail in another.
            stopped -= {name for result in standing for name in result.failing}
        return Step(
            previous=worst(each.verdict for each in replaced) if replaced else None,
            streaks=own,
            newly_failing=tuple(sorted(_failing(own) - _failing(self.ongoing))) if self.had_rows else (),
            stopped_failing=tuple(sorted(stopped)) if table.judged else (),
            same_rules=all(each.table.rules == table.rules and each.outcome.has_rows for each in retested),
        )


def _failing(streaks: Mapping[str, Streak]) -> set[str]:
    """Return the checks that are known to have failed, and did not only break."""
    return {name for name, streak in streaks.items() if not streak.only_broke}


@dataclass(frozen=True)
class _SavedRun:
    run: str
    partitions: tuple[str | None, ...]
    streaks: Mapping[str, Streak]


@dataclass(frozen=True)
class _SavedTable:
    key: str
    runs: tuple[_SavedRun, ...]
    had_rows: bool
    changed_at: str | None


@dataclass(frozen=True)
class Checkpoint:
    """A timeline in a form that can be stored. Its entries have only the tables for which a result stands."""

    entries: tuple[Entry, ...] = ()
    tables: tuple[_SavedTable, ...] = ()


class Timeline:
    """Works out what is current from one series of runs, such as a DAG's. Add them oldest first."""

    def __init__(self, entries: Iterable[Entry] = (), start: Checkpoint | None = None) -> None:
        self._tables: dict[Place, _Table] = defaultdict(_Table)
        self.steps: dict[tuple[str, Place], Step] = {}
        """What each added run changed for each of its tables."""
        self.ended_by: dict[ResultId, str] = {}
        """The run that took each result's place."""
        if start:
            self._restore(start)
        for entry in entries:
            self.add(entry)

    def states(self) -> list[TableState]:
        return [state for table in self._tables.values() if (state := table.state())]

    def standing(self) -> list[SliceResult]:
        """Return the results that no later run has taken the place of, less old passes."""
        return [result for table in self._tables.values() for result in table]

    def add(self, entry: Entry) -> None:
        left = self._retire(entry)
        for table in entry.tables:
            where = place(entry, table)
            step = self._add_table(self._tables[where], entry, table)
            if step.previous is None and left:  # It is new under this name.
                step = replace(step, previous=worst(left))
            self.steps[entry.run, where] = step

    def _end(self, known: _Table, results: Iterable[SliceResult], entry: Entry) -> None:
        for result in results:
            known.remove(result)
            self.ended_by[_id(result)] = entry.run

    def _retire(self, entry: Entry) -> list[Verdict]:
        """Remove what the run's gate said about tables that it has renamed or dropped, and return their verdicts."""
        if entry.error:  # A failed compile is reported on the last good plan, which may be out of date.
            return []
        places = {place(entry, table) for table in entry.tables}
        verdicts = []
        for where in [where for where in self._tables if where not in places]:
            known = self._tables[where]
            is_renamed = where[0] == entry.environment and entry.lacks(next(iter(known)).table)
            if is_renamed or any(replaces(entry, result.entry) for result in known.of_dag_run(entry)):
                newest = known.newest()
                own = [each for each in known if same_gate(entry, each.entry) or not (entry.task or each.entry.task)]
                verdicts += [newest.verdict] if newest and newest in own else []
                self._end(known, own, entry)
                if not known.by_partition:
                    del self._tables[where]
        return verdicts

    def _add_table(self, known: _Table, entry: Entry, table: TableEntry) -> Step:
        streaks: dict[str, Streak] = {}  # The new results share it. It depends on what they take the place of.
        added = [SliceResult(entry, table, name, outcome, streaks) for name, outcome in entry.outcomes_of(table)]
        update = self._update_state(known, added)
        streaks |= update.streaks()
        step = update.step(streaks, known)
        known.forget_old_passes()
        return step

    def _update_state(self, known: _Table, added: Sequence[SliceResult]) -> _Update:
        """Put a run's results for one table in the place of those that they supersede."""
        entry, before, had_rows = added[0].entry, known.newest(), known.had_rows
        ended = _ended(known, entry, added)
        self._end(known, ended, entry)
        for result in added:
            known.add(result)
        after = known.newest()
        assert after, "A result was just added."
        if before and before.verdict is not after.verdict:
            known.changed_at = entry.started_at
        known.had_rows |= added[0].table.rows > 0
        displaced = [before] if before and after.entry is entry else []
        return _Update(added, ended, displaced, _longest([*ended, *filter(None, [before])]), had_rows)

    def checkpoint(self) -> Checkpoint:
        entries: dict[str, tuple[Entry, list[TableEntry]]] = {}
        tables = []
        for (_, key, _), known in self._tables.items():
            by_run: dict[str, list[SliceResult]] = defaultdict(list)
            for result in known:
                by_run[result.entry.run].append(result)
            for run, (first, *_) in by_run.items():
                entries.setdefault(run, (first.entry, []))[1].append(first.table)
            runs = (_SavedRun(run, tuple(e.partition for e in own), own[0].run_streaks) for run, own in by_run.items())
            tables.append(_SavedTable(key, tuple(runs), known.had_rows, known.changed_at))
        return Checkpoint(tuple(replace(entry, tables=tuple(own)) for entry, own in entries.values()), tuple(tables))

    def _restore(self, checkpoint: Checkpoint) -> None:
        found = {(entry.run, table.key): (entry, table) for entry in checkpoint.entries for table in entry.tables}
        for saved in checkpoint.tables:
            for run in saved.runs:
                entry, table = found[run.run, saved.key]
                known = self._tables[place(entry, table)]
                known.had_rows, known.changed_at = saved.had_rows, saved.changed_at
                outcomes, streaks = dict(entry.outcomes_of(table)), dict(run.streaks)
                for name in run.partitions:
                    known.add(SliceResult(entry, table, name, outcomes[name], streaks))


def _ended(known: _Table, entry: Entry, added: Sequence[SliceResult]) -> list[SliceResult]:
    """Return the results that a run's results for one table take the place of."""
    ended: list[SliceResult] = []
    for result in added:
        ended += (each for each in known.by_partition.get(result.partition, ()) if _supersedes(result, each))
    # A run that breaks early may not know its partitions, nor which of its tables have none.
    guessed = [None, *(entry.partitions if added[0].partition is None else ())]
    for name in guessed:
        ended += (each for each in known.by_partition.get(name, ()) if not each.is_read and _supersedes(added[0], each))
    if not entry.error:
        ended += (each for each in known.of_dag_run(entry) if not each.outcome.has_rows and replaces(entry, each.entry))
    return list(dict.fromkeys(ended))


def _longest(results: Iterable[SliceResult]) -> dict[str, Streak]:
    """Return the streaks that go on through any of the results. Of two for one check, the older counts."""
    found: dict[str, Streak] = {}
    # The slices of a backfill share their outcomes.
    for result in {(id(each.run_streaks), id(each.outcome)): each for each in results}.values():
        for name, streak in result.streaks.items():
            if name not in found or (streak.since, -streak.runs) < (found[name].since, -found[name].runs):
                found[name] = streak
    return found


def deciding_runs(entries: Sequence[Entry], staying: Iterable[str] = (), most_held_back: int | None = None) -> set[str]:
    """Return runs that give the same states by themselves, so that the others can be deleted.

    Those are the runs that are shown or ``staying``, and the later ones without which a mended slice would come back.

    :param most_held_back: Of the runs that only hold back a slice, keep no more than the newest so many.
    """

    def shown(timeline: Timeline) -> set[ResultId]:
        return {_id(result) for state in timeline.states() for result in (state.newest, *state.bad)}

    whole = Timeline(entries)
    current = shown(whole)
    needed = {state.newest.entry.run for state in whole.states()}
    holding_back = {run for run, _, _ in current} - needed
    needed |= {*staying, *[entry.run for entry in reversed(entries) if entry.run in holding_back][:most_held_back]}
    while True:
        returned = shown(Timeline(entry for entry in entries if entry.run in needed)) - current
        more = {whole.ended_by[result] for result in returned if result in whole.ended_by} - needed
        if not more:
            return needed
        needed |= more
