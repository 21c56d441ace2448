"""Reads and writes the history of a store.

Each run has a file of its own, which is never changed, so concurrent runs cannot lose one another's entries. What is
current, and the newest runs, are read through each DAG's summary.
"""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache

from ..decisions.ledger import DagIds, Ledger
from ..errors import InputError, NotStored, OntosDqError
from ..model.codec import FormatError
from ..model.decision import HeldSlice
from ..model.verdicts import Verdict
from ..store.base import Store
from ..store.contents import add_checked, dags_with
from ..store.layout import HISTORY, history_dag_ids, history_folder
from .attempts import one_for_each_job, replacements
from .contents import entry_name, entry_path, names_in, run_hash_in, short_hash, timestamp
from .current import Timeline
from .entry import Entry, Place, TableEntry, place
from .held import held_slices, with_held
from .loads import Load
from .results import SliceResult, Streak, TableState
from .series import HistoryFilter, Line, Point, SeriesBuilder, series
from .summary import RECENT, DagHistory, Summary

log = logging.getLogger(__name__)

_READER_THREADS = 8
_EARLIER_RUNS_TO_COMPARE = 20
_EARLIER_RUNS_ON_A_PAGE = 60


@dataclass(frozen=True)
class RunContext:
    """What a DAG's history says about one of its runs."""

    points: Sequence[Point] = ()
    """The earlier runs on the same tables, and last this one."""
    streaks: Mapping[Place, Mapping[str, Streak]] = field(default_factory=dict)
    """Of the checks that did not pass in this run."""
    states: Sequence[TableState] = ()
    """Those of the run's tables, just after it, with what is held back at present."""
    replaced_by: Entry | None = None


class History:
    """A store's history. It caches what it has read, so keep one for each store. Listings are never cached."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._entry = lru_cache(maxsize=5000)(self._read)
        self.plan = lru_cache(maxsize=32)(store.load_plan)
        self._dags: dict[str | None, DagHistory] = {}
        self._in_contents: dict[str | None, set[str]] = {}
        """The names in a DAG's stored summary. `store.contents` has them, as it is written first."""

    def record(self, entry: Entry) -> bool:
        """Store an entry, and return True unless its DAG has recorded the report before, in any DAG run.

        `workflow.record.record_run` also stores the page.
        """
        names, name = self.names(entry.dag_id), entry_name(entry)
        start, run_hash = f"{timestamp(entry.time)}-", run_hash_in(name)
        if any(other.startswith(start) and run_hash_in(other) == run_hash for other in names):
            return False
        self.store.write(entry_path(entry), entry.to_json().encode())
        try:
            dag = self._catch_up(entry.dag_id, sorted([*names, name]), {name: entry})
            self._save(dag.summary, self._in_contents[entry.dag_id])
        except (OntosDqError, OSError) as error:
            log.warning("Run %s is in the history, but the history's summary was not updated. %s", entry.run, error)
        return True

    def summarise(self, dag_id: str | None) -> None:
        """Bring a DAG's stored summary up to date."""
        self._save(self.of_dag(dag_id).summary, set())

    def _save(self, summary: Summary, in_contents: set[str]) -> None:
        names = names_in(summary.entries.values())
        if not names <= in_contents:
            add_checked(self.store, summary.dag_id, names)
        summary.save(self.store)

    def dag_ids(self) -> list[str | None]:
        """Return the ids of the DAGs that have entries. None stands for the command line."""
        return history_dag_ids(self.store.names(HISTORY))

    def names(self, dag_id: str | None) -> list[str]:
        """Return the file names of a DAG's entries, oldest first."""
        return [name for name in self.store.names(history_folder(dag_id)) if name.endswith(".json")]

    def of_dag(self, dag_id: str | None) -> DagHistory:
        return self._catch_up(dag_id, self.names(dag_id), {})

    def other_dag_ids(self, known: Collection[str | None], contracts: Collection[str]) -> list[str | None]:
        """Return the DAGs, apart from the known ones, that may have checked one of these contracts."""
        others = [other for other in self.dag_ids() if other not in known] if contracts else []
        return dags_with(self.store, others, contracts)

    def of_dag_and_contracts(self, dag_id: str | None, contracts: Collection[str]) -> list[DagHistory]:
        """Return the history of a DAG, and of each other one that may have checked one of these contracts."""
        with ThreadPoolExecutor(_READER_THREADS) as pool:
            return list(pool.map(self.of_dag, [dag_id, *self.other_dag_ids([dag_id], contracts)]))

    def held_slices(self, dag_ids: DagIds = None) -> list[HeldSlice]:
        """Return the slices that are held back, from old to new, with those of runs that have no decision."""
        dag_ids = None if dag_ids is None else list(dag_ids)
        bad = _bad(state for dag in self._of_dags(HistoryFilter(), dag_ids) for state in dag.states)
        return [each for each in held_slices(Ledger(self.store), dag_ids, bad) if not each.ended_at]

    def states(self, dag_id: str | None) -> list[TableState]:
        """Return the state of each of a DAG's tables, with what is held back."""
        return self.with_held(self.of_dag(dag_id).states)

    def with_held(self, states: Sequence[TableState], runs: Collection[str] | None = None) -> list[TableState]:
        """Return the states with what their DAGs hold back. Given ``runs``, only with what those judged last."""
        by_dag: dict[str | None, list[TableState]] = defaultdict(list)
        for state in states:
            by_dag[state.dag_id].append(state)
        held: dict[str | None, list[HeldSlice]] = defaultdict(list)
        # The states may be those of an earlier moment, or of some runs only.
        bad = _bad(state for dag_id in by_dag for state in (self._dags.get(dag_id) or self.of_dag(dag_id)).states)
        for each in held_slices(Ledger(self.store), list(by_dag), bad):
            if not each.ended_at and (runs is None or each.run in runs):
                held[each.gate.dag_id].append(each)
        return [state for dag, own in by_dag.items() for state in with_held(own, held[dag], self._entry_finder(dag))]

    def _entry_finder(self, dag_id: str | None) -> Callable[[str], Entry | None]:
        """Return a function that gives a run's entry in a DAG that has been read."""
        dag = self._dags[dag_id]
        names = {run_hash_in(name): name for name in dag.names}

        def entry_of(run: str) -> Entry | None:
            name = names.get(short_hash(run))
            return None if name is None else dag.summary.entries.get(name) or self._read_if_stored(dag_id, name)

        return entry_of

    def with_loads(self, points: Sequence[Point]) -> list[Point]:
        """Return the points with what the gates decided. It reads files of each run, which pruning removes."""
        loads = self._loads({point.entry.run for point in points})
        return [_with_loads(point, loads) for point in points]

    def _loads(self, runs: Collection[str]) -> dict[str, tuple[Load, ...]]:
        ledger = Ledger(self.store)
        with ThreadPoolExecutor(_READER_THREADS) as pool:
            decisions = dict(zip(runs, pool.map(ledger.decisions, runs), strict=True))
        holding = {each.gate.dag_id for own in decisions.values() for each in own if each.held}
        released = [each for each in ledger.held(holding, ended=True) if each.release]
        return {run: tuple(Load.of(each, released) for each in own) for run, own in decisions.items()}

    def lines(self, scope: HistoryFilter, dag_ids: DagIds = None, limit: int = 20) -> list[Line]:
        """Return the state and the newest ``limit`` points of each table in each DAG, the worst first.

        DAGs are kept apart, so that a pass on demand does not hide the daily load's failure.
        """
        found = self.completed([e for dag in self._of_dags(scope, dag_ids) for e in self._lines(dag, scope, limit)])
        return sorted(found, key=lambda line: _urgency(line.state))

    def completed(self, lines: Sequence[Line], runs: Collection[str] | None = None) -> list[Line]:
        """Return the lines with what is held back, and with the decisions on those of their runs that did not pass."""
        states = {(each.dag_id, each.place): each for each in self.with_held([line.state for line in lines], runs)}
        loads = self._loads({line.point.entry.run for line in lines if line.point.entry.verdict is not Verdict.PASSED})
        return [
            Line(states[line.state.dag_id, line.state.place], line.points, _with_loads(line.point, loads))
            for line in lines
        ]

    def recent(self, scope: HistoryFilter, dag_ids: DagIds = None, limit: int | None = RECENT) -> list[Entry]:
        """Return each DAG's newest ``limit`` entries that have a matching table, oldest first."""
        return one_for_each_job(e for dag in self._of_dags(scope, dag_ids) for e in self._newest(dag, scope, limit))

    def trend(self, history_filter: HistoryFilter, last: int, dag_ids: DagIds = None) -> list[Point]:
        """Return the newest ``last`` points. A few earlier runs are read too, to compare the oldest point with."""
        return self._trend_and_states(history_filter, last, dag_ids)[0]

    def trend_and_states(
        self, history_filter: HistoryFilter, last: int, dag_ids: DagIds = None
    ) -> tuple[list[Point], list[TableState]]:
        """Return the `trend` with its decisions, and the state of each matching table in each DAG, the worst first."""
        points, states = self._trend_and_states(history_filter, last, dag_ids)
        return self.with_loads(points), sorted(self.with_held(states), key=_urgency)

    def _trend_and_states(
        self, history_filter: HistoryFilter, last: int, dag_ids: DagIds
    ) -> tuple[list[Point], list[TableState]]:
        dags = self._of_dags(history_filter, dag_ids)
        states = [s for dag in dags for s in dag.states if history_filter.matches(s.newest.entry, s.newest.table)]
        steps = {key: step for dag in dags for key, step in dag.steps.items()}

        def points(limit: int | None) -> list[Point]:
            entries = one_for_each_job(entry for dag in dags for entry in self._newest(dag, history_filter, limit))
            return series(entries, history_filter, self.plan, steps)[-last:]

        found = points(RECENT if last <= RECENT else last + _EARLIER_RUNS_TO_COMPARE)
        # Whether a run has a property or a check shows only in its plan, so any older run may have one.
        if history_filter.is_narrow and len(found) < last:
            found = points(None)
        return found, states

    def series(self, entries: Sequence[Entry], history_filter: HistoryFilter, *, alone: bool = True) -> list[Point]:
        """Return a point for each entry that has a check matching the filter. It may read plans, but no reports.

        :param alone: Compare the entries only with one another. Otherwise they must have come from `recent`.
        """
        dags = () if alone else (self._dags[dag_id] for dag_id in {entry.dag_id for entry in entries})
        return series(entries, history_filter, self.plan, {key: at for dag in dags for key, at in dag.steps.items()})

    def context(self, entry: Entry, *, as_recorded: bool = False) -> RunContext:
        """Return a run's place in its own DAG's history. Whoever may see the run need not have access to another.

        :param as_recorded: If this object has just recorded the run, do not look for later ones.
        """
        dag, places = self._dags.get(entry.dag_id), {place(entry, table) for table in entry.tables}
        if not (as_recorded and dag and entry_name(entry) in dag.names):
            dag = self.of_dag(entry.dag_id)

        def is_earlier(other: Entry) -> bool:
            return (other.time, other.run) < (entry.time, entry.run)

        def shares_a_table(other: Entry) -> bool:
            return any(place(other, table) in places for table in other.tables)

        if entry_name(entry) > dag.summary.horizon:
            earlier = [other for other in dag.recent if is_earlier(other) and shares_a_table(other)]
            timeline = Timeline(filter(is_earlier, dag.unsettled), dag.summary.checkpoint)
            of_dag_run = dag.recent
        else:
            names = [name for name in dag.names if name < timestamp(entry.time)][-RECENT:]
            earlier = one_for_each_job(self._read_newest(entry.dag_id, names, _EARLIER_RUNS_ON_A_PAGE, shares_a_table))
            timeline = Timeline(earlier)
            of_dag_run = self.entries([entry.dag_id], run_id=entry.task.run_id) if entry.task else []
        timeline.add(entry)
        steps = {where: timeline.steps[entry.run, where] for where in places}
        shown = [*earlier[-_EARLIER_RUNS_ON_A_PAGE:], entry]
        replaced = replacements(one_for_each_job({each.run: each for each in (*of_dag_run, *shown)}.values()))
        builder = SeriesBuilder(HistoryFilter(), self.plan, timeline.steps, replaced)
        return RunContext(
            points=[point for point in map(builder.point, shown) if point],
            streaks={where: step.streaks for where, step in steps.items()},
            states=self.with_held([state for state in timeline.states() if state.place in places]),
            replaced_by=replaced.get(entry.run),
        )

    def previous_verdicts(self, dag_id: str | None, run: str) -> dict[str, Verdict]:
        """Return the verdicts that a recent run took the place of, by `TablePlan.key`, where any is known."""
        dag = self.of_dag(dag_id)
        # When a task fails with no report, each task that acts on it records that failure. The first one counts.
        earlier = {later.run: name for name, later in replacements(dag.recent).items()}
        errors = {entry.run: entry.error for entry in dag.recent}
        while run in earlier and errors[run] and errors[earlier[run]] == errors[run]:
            run = earlier[run]
        return {key: step.previous for (name, (_, key, _)), step in dag.steps.items() if name == run and step.previous}

    def entries(
        self,
        dag_ids: DagIds = None,
        *,
        run_id: str | None = None,
        since: datetime | None = None,
        before: datetime | None = None,
        limit: int | None = None,
        where: Callable[[Entry], bool] | None = None,
    ) -> list[Entry]:
        """Return one entry for each run, oldest first. It reads a file for each, so prefer `recent`.

        :param run_id: Only this DAG run. It has an entry for each check that a retry or a clear started.
        :param limit: The most entries to return *for each DAG*, so that a busy DAG does not hide a quiet one.
        :param where: Only entries that meet this, such as `HistoryFilter.covers`. Others do not count for ``limit``.
        """
        dag_run = "" if run_id is None else f"-{short_hash(run_id)}-"
        first, end = timestamp(since) if since else "", timestamp(before) if before else None
        found: list[Entry] = []
        for dag_id in self._chosen(dag_ids):
            names = [name for name in self.names(dag_id) if dag_run in name and name >= first]
            found += self._read_newest(dag_id, [name for name in names if not end or name < end], limit, where)
        return one_for_each_job(found)

    def _chosen(self, dag_ids: DagIds) -> list[str | None]:
        wanted = None if dag_ids is None else set(dag_ids)
        return [dag_id for dag_id in self.dag_ids() if wanted is None or dag_id in wanted]

    def _of_dags(self, scope: HistoryFilter, dag_ids: DagIds) -> list[DagHistory]:
        """Return the history of each DAG that may have checked the filter's contract or class."""
        chosen = self._chosen(dag_ids)
        if len(chosen) > 1 and (name := scope.contract or scope.class_iri):
            chosen = dags_with(self.store, chosen, [name]) or chosen
        with ThreadPoolExecutor(_READER_THREADS) as pool:
            return list(pool.map(self.of_dag, chosen))

    def _catch_up(self, dag_id: str | None, names: list[str], at_hand: Mapping[str, Entry]) -> DagHistory:
        """Return a DAG's history for a listing, from the summary that lacks the fewest of its entries."""
        cached = self._dags.get(dag_id)
        if cached and cached.names == names:
            return cached
        summaries = [cached.summary] if cached else []
        if not cached or (lacking := cached.summary.lacks(names)) is None or len(set(lacking) - at_hand.keys()) > 1:
            summaries.append(Summary.load(self.store, dag_id))
            self._in_contents[dag_id] = names_in(summaries[-1].entries.values())
            if summaries[-1].lacks(names) is None:  # It may have been written after the listing.
                names = self.names(dag_id)
        options = ((each, each.lacks(names)) for each in (*summaries, Summary(dag_id)))
        summary, lacking = min(((each, rest) for each, rest in options if rest is not None), key=lambda o: len(o[1]))
        with ThreadPoolExecutor(_READER_THREADS) as pool:
            read = pool.map(lambda name: at_hand.get(name) or self._read_if_stored(dag_id, name), lacking)
            found = {name: entry for name, entry in zip(lacking, read, strict=True) if entry}
        self._dags[dag_id] = dag = DagHistory(names, summary.with_entries(found, names))
        return dag

    def _lines(self, dag: DagHistory, scope: HistoryFilter, limit: int) -> Iterable[Line]:
        entries = dag.recent if limit <= RECENT else self._newest(dag, scope, limit)
        runs: dict[Place, list[tuple[Entry, TableEntry]]] = defaultdict(list)
        for entry in entries:
            for table in entry.tables:
                runs[place(entry, table)].append((entry, table))
        replaced = replacements(entries)
        for state in dag.states:
            entry, table = state.newest.entry, state.newest.table
            if scope.matches(entry, table):
                builder = SeriesBuilder(scope, self.plan, dag.steps, replaced)
                built = (builder.point(each, [own]) for each, own in runs[state.place][-limit - 1 :])
                points = [point for point in built if point][-limit:]
                point = next((each for each in points if each.entry.run == entry.run), None)
                if point := point or SeriesBuilder(scope, self.plan, dag.steps, replaced).point(entry, [table]):
                    yield Line(state, points, point)
                elif points:  # The state's run lacks the check or the property that is followed.
                    yield Line(state, points, points[-1])

    def _newest(self, dag: DagHistory, scope: HistoryFilter, limit: int | None) -> list[Entry]:
        """Return a DAG's newest entries that have a matching table, oldest first."""
        found = [entry for entry in dag.recent if scope.covers(entry)]
        if dag.is_whole or len(found) < RECENT or (limit is not None and limit <= RECENT):
            return found[-limit:] if limit else found
        return one_for_each_job(self._read_newest(dag.summary.dag_id, dag.names, limit, scope.covers))

    def _read_newest(
        self, dag_id: str | None, names: Sequence[str], limit: int | None, where: Callable[[Entry], bool] | None
    ) -> list[Entry]:
        """Read the named entries from the last backwards, until ``limit`` of them meet ``where``."""
        kept: list[Entry] = []
        newest_first, step = names[::-1], max(len(names) if limit is None else limit, _READER_THREADS)
        at_hand = self._dags[dag_id].summary.entries if dag_id in self._dags else {}
        with ThreadPoolExecutor(_READER_THREADS) as pool:
            for start in range(0, len(names), step):
                batch = newest_first[start : start + step]
                read = pool.map(lambda name: at_hand.get(name) or self._read_if_stored(dag_id, name), batch)
                kept += [entry for entry in read if entry and (where is None or where(entry))]
                if limit is not None and len(kept) >= limit:
                    break
        return kept[:limit]

    def _read_if_stored(self, dag_id: str | None, name: str) -> Entry | None:
        try:
            entry = self._entry(f"{history_folder(dag_id)}/{name}")
        except NotStored:  # It was pruned after the listing.
            return None
        return entry if entry.dag_id == dag_id else None  # On a disk that ignores case, two DAGs can share a folder.

    def _read(self, path: str) -> Entry:
        try:
            return Entry.from_json(self.store.read(path))
        except FormatError as error:  # Skipping it could leave an older pass as the latest verdict.
            raise InputError(f"{self.store.location(path)}: {error}. Delete it to read the rest.") from error


def _with_loads(point: Point, loads: Mapping[str, tuple[Load, ...]]) -> Point:
    return replace(point, loads=loads.get(point.entry.run))


def _bad(states: Iterable[TableState]) -> list[SliceResult]:
    return [each for state in states for each in state.not_good]


def _urgency(state: TableState) -> tuple[int, bool, str, str]:
    return -state.verdict.rank, not state.held, state.newest.table.table, state.dag_id or ""
