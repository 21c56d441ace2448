"""Starts a task's job. A retry rejoins the running job, and a clear starts a new one.

Airflow keeps nothing that tells the two apart: XCom is wiped for both, and the task state store survives both. So each
task instance has a small file in the store. The tries between two clears share the run key in that file.
"""

from __future__ import annotations

import logging
import uuid
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from functools import partial
from typing import TYPE_CHECKING, Any

from ..backends.base import Backend, JobHandle, identity_of, keeping_the_job
from ..errors import InputError, NotStored, OntosDqError
from ..model.codec import FormatError, digest, dump_document, encode, load_document
from ..model.periods import utc_text
from ..model.spec import RunSpec
from ..store.layout import task_job_path
from ..workflow.knowledge import with_stored_knowledge
from .instances import is_last_try, this_task

if TYPE_CHECKING:
    from ..compat import Context

log = logging.getLogger(__name__)

FORMAT = 1


@dataclass(frozen=True)
class _TaskJob:
    """The stored record of the job that a task instance started."""

    fingerprint: str = field(metadata={"key": "mark"})
    """It changes when the task is cleared, its DAG run is made anew, or its settings change."""
    key: str
    job: JobHandle | None = None
    started: str | None = None
    """When the first of these tries began. It is the run's clock, unless the user gives one."""


def start_or_rejoin(backend: Backend, spec: RunSpec, context: Context) -> JobHandle:
    """Start the job of this task instance, or rejoin it. A job left from before a clear is cancelled."""
    task = this_task(context)
    path = task_job_path(digest(encode(task))[:32])
    fingerprint = digest([context["ti"].max_tries, str(context["dag_run"].start_date), identity_of(spec)])
    current = _load(backend, path)
    if current is None or current.fingerprint != fingerprint or not _is_retry(context):
        _cancel(backend, current)
        current = _TaskJob(
            fingerprint,
            f"{uuid.uuid4().hex[:8]}-{task.dag_id}-{task.run_id}",
            started=utc_text(datetime.now(timezone.utc)),
        )
        _save(backend, path, current)  # Before the job: if the reply to submit is lost, the retry has the same key.
    try:
        keyed = replace(spec, run=current.key, as_of=spec.as_of or current.started)
        job = backend.start(keyed, partial(with_stored_knowledge, task=task))
    except OntosDqError as error:
        if isinstance(error, InputError) or is_last_try(context):
            _cancel(backend, current)
        raise
    with keeping_the_job(job):
        _save(backend, path, replace(current, job=job))
    return job


def _is_retry(context: Context) -> bool:
    """Return True if this try follows a failed one. A clear sets ``max_tries`` to the tries so far plus the retries.

    Nothing else tells a retry from a clear. To the history and to the marks, both are the same `TaskRef` again.
    """
    ti: Any = context["ti"]
    return bool(0 <= ti.max_tries + 1 - ti.try_number < (context["task"].retries or 0))


def _load(backend: Backend, path: str) -> _TaskJob | None:
    try:
        return load_document(_TaskJob, backend.store.read(path), FORMAT)
    except (NotStored, FormatError):
        return None


def _save(backend: Backend, path: str, current: _TaskJob) -> None:
    backend.store.write(path, dump_document(current, FORMAT).encode())


def _cancel(backend: Backend, previous: _TaskJob | None) -> None:
    """Cancel the job from before a clear, in case it is still running."""
    if previous and previous.job:
        try:
            backend.cancel(previous.job)
        except OntosDqError as error:
            log.warning(
                "The job of run %s cannot be cancelled. Its own timeout will end it. %s", previous.job.run, error
            )
