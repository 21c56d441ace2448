"""The held slices as people are shown them: the gates' own lists, and the bad slices of runs with no decision.

This is the only place where a verdict stands in for a decision. Earlier versions stored none.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ..decisions.ledger import DagIds, Ledger
from ..model.decision import Gate, HeldSlice, Place
from ..model.slicing import Slice
from ..model.verdicts import worst
from ..wording import listed
from .entry import Entry, PartitionResult, place
from .results import SliceResult, TableState


def held_slices(ledger: Ledger, dag_ids: DagIds, bad: Sequence[SliceResult]) -> list[HeldSlice]:
    """Return what some DAGs hold back, and what they have since offered or dismissed, from old to new.

    :param bad: Their results that stand as failed or broken. Those on which no gate has decided count as held.
    """
    found, decided = ledger.held_and_bad_runs(dag_ids, ended=True)
    known = defaultdict(list)
    for each in found:
        known[each.gate.dag_id, each.place, each.slice.partition].append(each.ended_at)
    for each in (_stand_in(result) for result in bad if result.entry.run not in decided and not result.is_premature):
        ends = known[each.gate.dag_id, each.place, each.slice.partition]
        if all(end is not None and end < each.checked_at for end in ends):
            found.append(each)
    return sorted(found, key=lambda each: (each.slice.order, each.key, each.gate.label))


def _stand_in(result: SliceResult) -> HeldSlice:
    entry, table, task = result.entry, result.table, result.entry.task
    failing = f"Did not pass: {listed(result.failing, 5)}." if result.failing else ""
    why = entry.error or failing or table.reason or f"Its verdict is {result.verdict}."
    return HeldSlice(
        contract=table.contract,
        schema=table.schema,
        table=table.table,
        environment=entry.environment,
        slice=Slice.named(result.partition),
        verdict=result.verdict,
        why=f"In {listed(result.segments, 3, '; ')}. {why}" if result.segments else why,
        at_fault=True,
        is_empty=result.outcome.has_rows is False,
        selection=table.selection.standing.label,
        gate=Gate(task.dag_id, task.task_id, task.map_index) if task else Gate(),
        since=entry.time.isoformat(),
        run=entry.run,
        checked_at=entry.time.isoformat(),
        dag_runs=(task.run_id,) if task else (),
    )


def with_held(
    states: Iterable[TableState], held: Iterable[HeldSlice], entry_of: Callable[[str], Entry | None]
) -> list[TableState]:
    """Return one DAG's states with its held slices. ``entry_of`` gives a run's entry, if the history has it."""
    found: dict[Place, dict[tuple[str, str | None], list[HeldSlice]]] = defaultdict(lambda: defaultdict(list))
    for each in held:
        found[each.place][each.run, each.slice.partition].append(each)

    def completed(state: TableState) -> TableState:
        standing = {(each.entry.run, each.partition): each for each in (state.newest, *state.bad)}
        results = []
        for key, slices in found[state.place].items():
            if result := standing.get(key) or _result(entry_of(key[0]), slices):
                segments = tuple(Slice(segment=each.slice.segment).label for each in slices if each.slice.segment)
                outcome = replace(result.outcome, segments=tuple(dict.fromkeys(segments)) or result.segments)
                results.append(replace(result, outcome=outcome, holds=tuple(slices)))
        return replace(state, held=tuple(sorted(results, key=lambda each: each.order, reverse=True)))

    return list(map(completed, states))


def _result(entry: Entry | None, slices: Sequence[HeldSlice]) -> SliceResult | None:
    """Return what a run found in the partition of some held slices."""
    name = slices[0].slice.partition
    table = entry and next((each for each in entry.tables if place(entry, each) == slices[0].place), None)
    if not (entry and table):
        return None
    outcome = dict(entry.outcomes_of(table)).get(name) or PartitionResult(worst(each.verdict for each in slices))
    return SliceResult(entry, table, name, outcome, {})
