"""Records a finished run in the store, and gives a new run what the store knows from earlier ones."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from ..errors import OntosDqError
from ..history.entry import Entry, TaskRef
from ..history.index import History
from ..model.plan import Plan
from ..model.report import ExecutedRules, Report, executed_to_json
from ..model.spec import RunSpec
from ..reporting.html import encoded
from ..reporting.page import stored_page
from ..state.measured_values import keep_measured_values, with_earlier_values
from ..store.base import Store
from ..store.layout import executed_path, page_path
from .removed_checks import with_removed_checks

log = logging.getLogger(__name__)


@contextmanager
def _optional_step(what: str, run: str) -> Iterator[None]:
    """Log a failure of the enclosed step as a warning, and go on."""
    try:
        yield
    except Exception as error:
        is_bug = not isinstance(error, OntosDqError | OSError)
        log.warning("The %s of run %s was not stored. Its verdict stands. %s", what, run, error, exc_info=is_bug)


def record_run(
    store: Store,
    report: Report,
    *,
    task: TaskRef | None = None,
    links: Mapping[str, str] | None = None,
    upstream: Sequence[str | None] = (),
    rechecked: Sequence[str] = (),
    history: History | None = None,
    ontos_url: str | None = None,
) -> str | None:
    """Add a report to the history, store its page beside it, and return the page's location. The plan must be stored.

    It never raises, since a verdict must not depend on it: a failure is logged, and with no page it returns None.
    Repeating is harmless. ``upstream`` has the ids of the tasks that compiled the plan and started the job.
    ``rechecked`` has the partitions that ``recheck`` added to the run. `stored_page` explains the last two.
    """
    with _optional_step("page", report.run):
        history, path = history or History(store), page_path(report.run)
        plan = history.plan(report.plan)
        entry, recorded = Entry.of(plan, report, task, links, upstream, rechecked), False
        with _optional_step("baseline", report.run):
            keep_measured_values(plan, report, store)
        with _optional_step("history entry", report.run):
            recorded = not history.record(entry)
        folder, _, name = path.rpartition("/")
        if not recorded or name not in store.names(folder):
            store.write(path, encoded(stored_page(store, plan, report, entry, history, ontos_url=ontos_url)))
        log.info("The report's page is %s", store.location(path))
        return store.location(path)
    return None


def save_report(store: Store, report: Report, executed: ExecutedRules) -> None:
    """Store the files of a run that was not a job. A job writes these itself."""
    store.write(executed_path(report.run), executed_to_json(executed).encode())
    store.save_report(report)


def save_broken_report(store: Store, plan_id: str, partitions: Sequence[str], reason: str) -> Report:
    """Store and return a broken report for a failure that has no job, so that it can be published."""
    report = Report.broken(store.load_plan(plan_id), f"broken-{uuid.uuid4().hex}", partitions, reason)
    store.save_report(report)
    return report


def with_stored_knowledge(spec: RunSpec, plan: Plan, history: History, task: TaskRef | None = None) -> RunSpec:
    """Return the specification with its baselines, and with the checks that the plan has lost.

    Call it once the run has its name. The store can change between two tries of a task, which must have the same key.
    """
    return with_removed_checks(with_earlier_values(spec, plan, history.store), plan, history, task)
