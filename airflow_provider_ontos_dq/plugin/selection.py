"""Which recorded results a view shows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..history.entry import Entry, TableEntry, Task
from ..history.index import History
from ..history.series import Point, Scope, latest, place
from ..runner.codec import encode
from ..runner.report import Verdict

_RANK = {verdict: rank for rank, verdict in enumerate(Verdict)}


def task_of(entry: Entry) -> Task:
    assert entry.task, "Only the entries of DAGs are read."
    return entry.task


@dataclass(frozen=True)
class Standing:
    """A table's newest result in one DAG and environment."""

    entry: Entry
    table: TableEntry
    points: Sequence[Point]

    @property
    def since(self) -> Entry | None:
        """The first of the runs in a row with this verdict, if an earlier run had another."""
        for before, point in reversed(list(zip(self.points, self.points[1:], strict=False))):
            if before.verdict is not point.verdict:
                return point.entry
        return None

    def to_json(self) -> dict[str, Any]:
        table, since = self.table, self.since
        return {
            **self.points[-1].to_json(),
            **{name: getattr(table, name) for name in ("contract", "contract_name", "schema", "table", "classes")},
            "rows": table.rows,
            "reason": self.entry.error or table.reason,
            "not_passed": encode(table.trouble),
            "since": since and since.started_at,
        }


def standings(history: History, entries: Sequence[Entry], scope: Scope) -> list[Standing]:
    """The worst first. DAGs are kept apart, so that a pass on demand does not hide the daily load's failure."""
    by_dag, by_place = defaultdict(list), defaultdict(list)
    for entry in entries:
        by_dag[task_of(entry).dag_id].append(entry)
        for table in scope.tables(entry):
            by_place[task_of(entry).dag_id, place(entry, table)].append(entry)
    found = [
        Standing(
            each.entry,
            each.table,
            history.series(
                by_place[dag_id, place(each.entry, each.table)], Scope(each.table.contract, each.table.schema)
            ),
        )
        for dag_id, own in sorted(by_dag.items())
        for each in latest(own, scope)
    ]
    return sorted(found, key=lambda standing: (-_RANK[standing.table.verdict], standing.table.table))


def _group(task_id: str) -> str:
    return task_id.rpartition(".")[0]


def in_force(entries: Sequence[Entry]) -> list[Entry]:
    """Of one DAG run's entries, those that no retry or clear has replaced. The worst first."""
    newest = {
        (
            _group(task_of(entry).task_id),
            task_of(entry).map_index,
            frozenset(place(entry, table) for table in entry.tables),
            frozenset(entry.partitions),
        ): entry
        for entry in entries
    }
    return sorted(newest.values(), key=lambda entry: (_RANK[entry.verdict], entry.time), reverse=True)


def nearest(entries: Sequence[Entry], task_id: str, map_index: int) -> Entry:
    """The first entry of a task's own group, or else the first of all."""
    wanted = _group(task_id), map_index
    return next((e for e in entries if (_group(task_of(e).task_id), task_of(e).map_index) == wanted), entries[0])
