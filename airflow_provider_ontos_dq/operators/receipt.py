"""What one task hands to the next through XCom: locations and a verdict, never rules or rows."""

from __future__ import annotations

import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..runner.codec import FormatError, encode, load_document

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

    from ..runner.report import Report
    from ..store.base import Store

FORMAT = 1
RETURN_VALUE = "return_value"


@dataclass(frozen=True)
class Origin:
    """A task instance."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int = -1

    @classmethod
    def of(cls, context: Context) -> Origin:
        ti = context["ti"]
        return cls(ti.dag_id, ti.run_id, ti.task_id, -1 if ti.map_index is None else ti.map_index)

    def pushed(self, context: Context) -> object:
        """What it has returned or pushed in the DAG run of ``context``, perhaps before a clear."""
        return context["ti"].xcom_pull(task_ids=self.task_id, key=RETURN_VALUE, map_indexes=self.map_index)

    def state(self, context: Context) -> str | None:
        """Its state now, if it is in the DAG run of ``context``. Clearing a task resets this, but not its XCom."""
        here = Origin.of(context)
        if (self.dag_id, self.run_id) != (here.dag_id, here.run_id):
            return None
        ti: Any = context["ti"]
        if hasattr(ti, "get_task_states"):
            return self.state_from(ti)
        dag_run: Any = context["dag_run"]  # Airflow 2
        found = dag_run.get_task_instance(self.task_id, map_index=self.map_index)
        return _name_of(found and found.state)

    def state_from(self, runtime: Any) -> str | None:
        """Its state now, asked through Airflow 3's task instance or that class."""
        runs = runtime.get_task_states(self.dag_id, self.map_index, task_ids=[self.task_id], run_ids=[self.run_id])
        return _name_of(next(iter(runs.get(self.run_id, {}).values()), None))


def _name_of(state: object) -> str | None:
    return str(getattr(state, "value", state)) if state else None


@dataclass(frozen=True)
class Receipt:
    origin: Origin
    """The task that pushed it."""
    store: str
    plan: str
    """The plan's id."""
    store_conn_id: str | None = None
    compiled: str | None = None
    """Names one execution of the compile task."""
    partition: str | None = None
    """The compile task's last partition: what a broken report is about when the run task dies without a trace."""
    started_by: str | None = None
    """The task to clear for a fresh check."""
    engine: Mapping[str, Any] | None = None
    """As much of the engine as it takes to follow the job."""
    job: Mapping[str, Any] | None = None
    links: Mapping[str, str] = field(default_factory=dict)
    run: str | None = None
    """The run whose report holds the verdict. None until there is one."""
    report: str | None = None
    """Where that report is."""
    page: str | None = None
    """Where its HTML page is, if that could be stored."""
    verdict: str | None = None
    score: float | None = None

    @classmethod
    def read(cls, value: object, argument: str) -> Receipt:
        try:
            return load_document(cls, json.dumps(value), FORMAT)
        except (FormatError, TypeError) as error:
            raise InputError(
                f"The argument {argument!r} is not the result of one of this provider's tasks. "
                f"Write {argument}=task.output, and check that the task has run."
            ) from error

    def to_xcom(self) -> dict[str, Any]:
        return {"format": FORMAT, **encode(self)}

    def push(self, context: Context) -> None:
        """Push it now. Unlike a returned value, it then outlives the task's failure."""
        context["ti"].xcom_push(key=RETURN_VALUE, value=self.to_xcom())

    def open_store(self) -> Store:
        from ..hooks.databricks import get_store

        return get_store(self.store, self.store_conn_id)

    def with_failure(self, partitions: Sequence[str], reason: str) -> Receipt:
        """Stores a broken report for a failure that has no job."""
        from ..runner.report import Report

        store = self.open_store()
        report = Report.broken(store.load_plan(self.plan), f"broken-{uuid.uuid4().hex}", partitions, reason)
        store.save_report(report)
        return self.with_report(store, report)

    def with_report(self, store: Store, report: Report) -> Receipt:
        """Every report that a task collects passes through here, and so gets its page and its entry in the history."""
        from ..history.entry import Task
        from ..reporting.record import record_run
        from ..store.base import report_path

        page = record_run(store, report, task=Task(**vars(self.origin)), links=self.links)
        location = store.location(report_path(report.run))
        return replace(
            self, run=report.run, report=location, page=page, verdict=report.verdict.value, score=report.score
        )
