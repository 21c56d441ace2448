"""The XCom value that one task hands to the next, and what Airflow knows of the task instances that pushed them.

The value holds locations and a verdict, never rules or rows.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..history.entry import TaskRef
from ..model.codec import FormatError, as_document, load_document

if TYPE_CHECKING:
    from ..compat import Context
    from ..history.index import History
    from ..model.report import Report
    from ..store.base import Store

FORMAT = 1
RETURN_VALUE = "return_value"


@dataclass(frozen=True, kw_only=True)
class RunXCom:
    """The value that a task returns, whose fields are its XCom keys.

    Compiling sets ``plan``, starting the job sets ``job``, and the job's end sets ``report`` and ``verdict``.
    """

    origin: TaskRef
    """The task that pushed it."""
    store: str
    plan: str
    """The plan's id."""
    store_conn_id: str | None = None
    compiled: str | None = None
    """Identifies one execution of the compile task."""
    compiled_by: str | None = None
    """That task's id, by which the history knows that a cleared run takes the place of a failed compile."""
    ontos_url: str | None = None
    """The Ontos that it compiled from, or an empty string if it read only files."""
    partition: str | None = None
    """The compile task's last partition. A broken report uses it if the run task fails without pushing an XCom."""
    started_by: str | None = None
    """The task to clear for a fresh check."""
    engine: Mapping[str, Any] | None = None
    """The engine settings that are needed to poll and cancel the job."""
    job: Mapping[str, Any] | None = None
    recheck: bool = False
    rechecked: tuple[str, ...] = ()
    """The partitions that the job checks because a gate holds them, or they got late rows. The rest are its own."""
    links: Mapping[str, str] = field(default_factory=dict)
    run: str | None = None
    """The run whose report holds the verdict. None until there is one."""
    report: str | None = None
    """Where that report is."""
    page: str | None = None
    """Where its HTML page is, if that could be stored."""
    verdict: str | None = None
    score: float | None = None
    closed: bool = False
    """The task failed because of this verdict, so its report stands."""

    @classmethod
    def read(cls, value: object, argument: str) -> RunXCom:
        """Parse an upstream task's output. ``argument`` is the operator's argument that an error names."""
        try:
            return load_document(cls, json.dumps(value), FORMAT)
        except (FormatError, TypeError) as error:
            raise InputError(
                f"The argument {argument!r} is not the result of one of this provider's tasks. "
                f"Write {argument}=task.output, and check that the task has run."
            ) from error

    @property
    def upstream(self) -> tuple[str | None, ...]:
        """The ids of the tasks that compiled the plan and started the job, where there are any."""
        return self.compiled_by, self.started_by

    def to_xcom(self) -> dict[str, Any]:
        return as_document(self, FORMAT)

    def push(self, context: Context) -> None:
        """Push this value at once. Unlike a returned value, it is then kept if the task fails."""
        context["ti"].xcom_push(key=RETURN_VALUE, value=self.to_xcom())

    def open_store(self) -> Store:
        from ..hooks.databricks import get_store

        return get_store(self.store, self.store_conn_id)

    def with_failure(self, partitions: Sequence[str], reason: str) -> RunXCom:
        """Store a broken report for a failure that has no job, and return a copy that points to it."""
        from ..workflow.record import save_broken_report

        store = self.open_store()
        return self.with_report(store, save_broken_report(store, self.plan, partitions, reason))

    def with_report(self, store: Store, report: Report, history: History | None = None) -> RunXCom:
        """Store the report's page and history entry, and return a copy that points to the report."""
        from ..store.layout import report_path
        from ..workflow.record import record_run

        others = tuple(dict.fromkeys((*self.rechecked, *report.late)))
        page = record_run(
            store,
            report,
            task=self.origin,
            links=self.links,
            upstream=self.upstream,
            rechecked=others,
            history=history,
            ontos_url=self.ontos_url,
        )
        location = store.location(report_path(report.run))
        return replace(
            self,
            rechecked=others,
            run=report.run,
            report=location,
            page=page,
            verdict=report.verdict.value,
            score=report.score,
            closed=False,
        )


def this_task(context: Context) -> TaskRef:
    ti = context["ti"]
    return TaskRef(ti.dag_id, ti.run_id, ti.task_id, -1 if ti.map_index is None else ti.map_index)


def is_last_try(context: Context) -> bool:
    return bool(context["ti"].try_number > (context["ti"].max_tries or 0))


def pushed_by(task: TaskRef, context: Context) -> object:
    """Return what a task has returned or pushed in this DAG run, which may be from before it was cleared."""
    return context["ti"].xcom_pull(task_ids=task.task_id, key=RETURN_VALUE, map_indexes=task.map_index)


def state_of(task: TaskRef, context: Context) -> str | None:
    """Return a task's current state, or None if it is in another DAG run. A clear resets this, but not its XCom."""
    here = this_task(context)
    if (task.dag_id, task.run_id) != (here.dag_id, here.run_id):
        return None
    ti: Any = context["ti"]
    if hasattr(ti, "get_task_states"):
        return state_through(ti, task)
    dag_run: Any = context["dag_run"]  # Airflow 2
    found = dag_run.get_task_instance(task.task_id, map_index=task.map_index)
    return _state_name(found and found.state)


def states_of_all(task_id: str, context: Context) -> set[str | None]:
    """Return the states of every instance of a mapped task in this DAG run."""
    ti: Any = context["ti"]
    if hasattr(ti, "get_task_states"):
        runs = ti.get_task_states(ti.dag_id, task_ids=[task_id], run_ids=[ti.run_id])
        return set(map(_state_name, runs.get(ti.run_id, {}).values()))
    dag_run: Any = context["dag_run"]  # Airflow 2
    return {_state_name(each.state) for each in dag_run.get_task_instances() if each.task_id == task_id}


def state_through(runtime: Any, task: TaskRef) -> str | None:
    """Return a task's current state, asked through Airflow 3's ``RuntimeTaskInstance`` or an instance of it."""
    runs = runtime.get_task_states(task.dag_id, task.map_index, task_ids=[task.task_id], run_ids=[task.run_id])
    return _state_name(next(iter(runs.get(task.run_id, {}).values()), None))


def _state_name(state: object) -> str | None:
    return str(getattr(state, "value", state)) if state else None
