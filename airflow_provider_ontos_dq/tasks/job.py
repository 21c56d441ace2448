"""Starts a task's job, and follows it for the run operator, the sensor and the trigger.

A retry rejoins the running job, and a clear starts a new one. Airflow keeps nothing that tells the two apart: XCom is
wiped for both, and the task state store survives both. So each task instance has a small file in the store. The tries
between two clears share the run key in that file.
"""

from __future__ import annotations

import logging
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from ..backends.base import Backend, JobHandle, JobState, identity_of
from ..backends.engines import engine_from_json
from ..compat import AirflowException
from ..decisions.ledger import Ledger
from ..errors import InputError, NotStored, OntosDqError
from ..hooks.databricks import get_backend
from ..model.codec import FormatError, digest, dump_document, encode, load_document
from ..model.decision import Gate, GateSettings
from ..model.periods import utc_text
from ..model.spec import RunSpec
from ..reporting.text import render_report
from ..store.layout import task_job_path
from ..wording import listed
from ..workflow.deciding import has_passing_table, with_gates, with_held
from ..workflow.record import with_stored_knowledge
from .deciding import gate_of
from .xcom import RunXCom, is_last_try, this_task

if TYPE_CHECKING:
    from ..compat import Context
    from ..model.plan import Plan
    from ..store.base import Store

log = logging.getLogger(__name__)
FORMAT = 1


class Job:
    """A started job. Every wait for it ends in `finish`."""

    def __init__(self, xcom: RunXCom, backend: Backend | None = None) -> None:
        if xcom.job is None or xcom.engine is None:
            raise InputError(f"{xcom.origin.task_id} started no job. Pass the output of a DqxRunOperator.")
        self.xcom = xcom
        self.handle = JobHandle.from_json(xcom.job)
        self.backend = backend or get_backend(engine_from_json(xcom.engine), xcom.store, xcom.store_conn_id)

    def poll(self) -> JobState:
        return self.backend.poll(self.handle)

    def abandon(self, reason: str) -> JobState:
        """Cancel the job, and count it as broken."""
        log.warning("Cancelling the job of run %s. %s", self.handle.run, reason)
        return self.backend.abandon(self.handle, reason)

    def finish(self, context: Context, state: JobState, failure: type[Exception] = AirflowException) -> dict[str, Any]:
        """The task's result. For a broken job the result is pushed, and ``failure`` raised with the job's error."""
        report = self.backend.collect(self.handle, state)
        xcom = replace(self.xcom, origin=this_task(context))
        xcom = xcom.with_report(self.backend.store, report, self.backend.history)
        if not report.error:
            log.info("%s", render_report(report))
            return xcom.to_xcom()
        if state.trace:
            log.error("The job's output ends:\n%s", state.trace)
        xcom.push(context)
        task: Any = context["task"]
        task._hold_broken_run(xcom)
        page = f"\nSee {self.handle.url}" if self.handle.url else ""
        raise failure(
            f"The job broke: {report.error}{page}\n"
            f"To start a new one, clear {xcom.started_by} with its downstream tasks."
        )


@dataclass(frozen=True)
class _TaskJob:
    """The stored record of what a task instance is about to start."""

    fingerprint: str = field(metadata={"key": "mark"})
    """It changes when the task is cleared, its DAG run is made anew, or its settings change."""
    key: str
    job: JobHandle | None = None
    """The newest job. `_load` finds it by the series, and earlier versions stored it."""
    started: str | None = None
    """When the first of these tries began. It is the run's clock, unless the user gives one."""
    rechecked: tuple[str, ...] = ()
    """The held partitions that these tries check too. Other DAG runs change what is held, and a retry must rejoin."""
    settings: str = ""
    """A hash of the specification, without those partitions."""
    series: str = ""


def start_or_rejoin(
    backend: Backend,
    spec: RunSpec,
    context: Context,
    held: Callable[[], tuple[str, ...]] | None = None,
    gates: Iterable[tuple[Gate, GateSettings]] = (),
) -> tuple[JobHandle, tuple[str, ...]]:
    """Start the job of this task instance, or rejoin it. A job left from before a clear is cancelled.

    ``held`` gives the partitions to check beside the run's own. Those that the job has are returned with it.
    """
    task = this_task(context)
    path = task_job_path(digest(encode(task))[:32])
    identity = identity_of(spec)
    loop = cast(Any, context).get("loop")  # The passes of a loop, in Airflow 3.4, have the same names and tries.
    own_pass = [str(loop.region_id), loop.index] if loop else []
    fingerprint = digest([context["ti"].max_tries, str(context["dag_run"].start_date), identity, *own_pass])

    def keyed(current: _TaskJob) -> RunSpec:
        return replace(with_held(spec, current.rechecked), run=current.key, as_of=spec.as_of or current.started)

    def stored_form(current: _TaskJob) -> bytes:
        return dump_document(replace(current, series=backend.series_of(keyed(current))), FORMAT).encode()

    @cache
    def new() -> _TaskJob:
        return _TaskJob(
            fingerprint,
            f"{uuid.uuid4().hex[:8]}-{task.dag_id}-{task.run_id}",
            started=utc_text(datetime.now(timezone.utc)),
            rechecked=held() if held else (),
            settings=digest(identity),
        )

    # The record comes before the job: if the reply to submit is lost, the retry has the same key.
    # A first try finds one only in a loop, or if its DAG run was deleted and made again.
    is_first = context["ti"].try_number == 1 and backend.store.create(path, stored_form(new()))
    current = None if is_first else _load(backend, path)
    is_same = current and current.settings == digest(identity) and not has_passing_table(spec)
    if is_same and current and current.job and _is_released(backend, current.job, context):
        log.info("What this task held back in run %s is released, so the data is not checked again.", current.job.run)
        return current.job, current.rechecked
    if current is None or current.fingerprint != fingerprint or not _is_retry(context):
        _cancel(backend, current)
        current = new()
    if not is_first and current.series != backend.series_of(keyed(current)):
        backend.store.write(path, stored_form(current))
    if current.rechecked:
        log.info("These held partitions are checked again: %s.", listed(current.rechecked, 20))

    def informed(spec: RunSpec, plan: Plan, store: Store) -> RunSpec:
        spec = with_stored_knowledge(spec, plan, backend.history, task)
        spec = with_gates(spec, store, gates, task.run_id, current.rechecked)
        return replace(spec, fingerprints=True) if held else spec

    try:
        return backend.start(keyed(current), informed, is_new=is_first), current.rechecked
    except OntosDqError as error:
        if isinstance(error, InputError) or is_last_try(context):
            _cancel(backend, current)
        raise


def _is_released(backend: Backend, job: JobHandle, context: Context) -> bool:
    """Return True if this task is itself the gate, and all that it held back for a job's report waits to be offered.

    A release covers one report, so the clear that follows it must not make another.
    """
    held = Ledger(backend.store).holdings(gate_of(context["task"], context)).held
    releases = [each.release for each in held if each.run == job.run and each.at_fault]
    return bool(releases) and all(releases)


def _is_retry(context: Context) -> bool:
    """Return True if this try follows a failed one. A clear sets ``max_tries`` to the tries so far plus the retries.

    Nothing else tells a retry from a clear. To the history and to the marks, both are the same `TaskRef` again.
    """
    ti: Any = context["ti"]
    return bool(0 <= ti.max_tries + 1 - ti.try_number < (context["task"].retries or 0))


def _load(backend: Backend, path: str) -> _TaskJob | None:
    try:
        found = load_document(_TaskJob, backend.store.read(path), FORMAT)
    except (NotStored, FormatError):
        return None
    jobs = backend.jobs_in(found.series) if found.series else []
    return replace(found, job=jobs[-1]) if jobs else found


def _cancel(backend: Backend, previous: _TaskJob | None) -> None:
    """Cancel the job from before a clear, in case it is still running."""
    if previous and previous.job:
        try:
            backend.cancel(previous.job)
        except OntosDqError as error:
            log.warning(
                "The job of run %s cannot be cancelled. Its own timeout will end it. %s", previous.job.run, error
            )
