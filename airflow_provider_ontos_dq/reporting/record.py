"""Keeping a run for people: its page, and its entry in the history."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ..errors import NotStored, OntosDqError
from ..history.entry import Entry, Task
from ..history.index import History, page_path
from ..history.series import Point, place
from ..runner.plan import Plan
from ..runner.report import Report
from ..store.base import Store
from .cards import Executed
from .html import encoded
from .page import render_page

log = logging.getLogger(__name__)

_EARLIER_RUNS = 60
_MOST_ENTRIES_READ = 300


def _origin_path(plan_id: str) -> str:
    return f"plans/{plan_id}/ontos.json"


def _executed_path(run: str) -> str:
    return f"runs/{run}/executed.json"


def remember_ontos(store: Store, plan: Plan, url: str) -> None:
    """Note which Ontos a plan came from, for the links of its pages. The address is no part of the plan."""
    try:
        store.write(_origin_path(plan.id), json.dumps({"format": 1, "url": url}).encode())
    except (OntosDqError, OSError) as error:
        log.warning("The pages of plan %s will have no links to Ontos. %s", plan.id, error)


def _if_stored(store: Store, path: str, key: str) -> Any:
    with suppress(NotStored, ValueError, KeyError, TypeError):
        return json.loads(store.read(path))[key]
    return None


def _trend(history: History, entry: Entry) -> Sequence[Point]:
    """Only of the entry's own DAG, since whoever may see this page need not have access to another."""
    places = {place(entry, table) for table in entry.tables}
    try:
        for limit in (_EARLIER_RUNS, _MOST_ENTRIES_READ):  # The second look is for a DAG with many gates.
            recent = history.entries([entry.task.dag_id if entry.task else None], before=entry.time, limit=limit)
            earlier = [other for other in recent if any(place(other, table) in places for table in other.tables)]
            if len(earlier) == len(recent):
                break
        return history.series([*earlier[-_EARLIER_RUNS:], entry])
    except (OntosDqError, OSError) as error:
        log.warning("The report's page will have no history. %s", error)
        return ()


def stored_page(store: Store, plan: Plan, report: Report, entry: Entry) -> str:
    """The page, with all that the store knows about the run."""
    return render_page(
        plan,
        report,
        executed=_if_stored(store, _executed_path(report.run), "tables"),
        links=entry.links,
        ontos_url=_if_stored(store, _origin_path(plan.id), "url"),
        points=_trend(History(store), entry),
    )


def save_executed(store: Store, run: str, executed: Executed) -> None:
    """For a run that was not a job. A job writes this file itself."""
    store.write(_executed_path(run), json.dumps({"format": 1, "tables": executed}, indent=1).encode())


@contextmanager
def _optional_step(what: str, run: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_bug = not isinstance(error, OntosDqError | OSError)
        log.warning("The %s of run %s was not stored. Its verdict stands. %s", what, run, error, exc_info=is_bug)


def record_run(
    store: Store, report: Report, *, task: Task | None = None, links: Mapping[str, str] | None = None
) -> str | None:
    """Add a report to the history, store its page beside it, and give the page's location. The plan must be stored.

    It never raises, since a verdict must not depend on it: a failure is logged, and with no page it gives None.
    Repeating is harmless.
    """
    with _optional_step("page", report.run):
        plan, history, path = store.load_plan(report.plan), History(store), page_path(report.run)
        entry, recorded = Entry.of(plan, report, task, links), False
        with _optional_step("history entry", report.run):
            if not (recorded := history.is_recorded(entry)):
                history.record(entry)
        folder, _, name = path.rpartition("/")
        if not recorded or name not in store.names(folder):
            store.write(path, encoded(stored_page(store, plan, report, entry)))
        log.info("The report's page is %s", store.location(path))
        return store.location(path)
    return None
