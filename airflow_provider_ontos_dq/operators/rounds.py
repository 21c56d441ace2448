"""Telling a retry, which rejoins the job in flight, from a clear, which checks the data afresh.

Airflow keeps nothing that does this: XCom is wiped for both, and the task state store survives both. So each task
instance has a small file in the store. The tries between two clears are a round, and share the run key in that file.
"""

from __future__ import annotations

import json
import logging
import uuid
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ..backends.base import Backend, JobHandle, keeping_the_job
from ..errors import InputError, NotStored, OntosDqError
from ..runner.codec import FormatError, digest, encode, load_document
from ..runner.spec import RunSpec
from .base import is_last_try
from .receipt import Origin

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

log = logging.getLogger(__name__)

FORMAT = 1


@dataclass(frozen=True)
class _Round:
    mark: str
    """Changes when the task is cleared, its DAG run is made anew, or it is asked for something else."""
    key: str
    job: JobHandle | None = None


def start_or_rejoin(backend: Backend, spec: RunSpec, context: Context) -> JobHandle:
    """Start the job of this task instance, or rejoin it. A job left over from before a clear is cancelled."""
    ti: Any = context["ti"]
    path = f"tasks/{digest(encode(Origin.of(context)))[:32]}.json"
    mark = digest([ti.max_tries, str(context["dag_run"].start_date), encode(spec)])
    # A clear sets max_tries to the tries so far plus the task's retries.
    is_retry = 0 <= ti.max_tries + 1 - ti.try_number < (context["task"].retries or 0)

    current = _load(backend, path)
    if current is None or current.mark != mark or not is_retry:
        _cancel(backend, current)
        current = _Round(mark, f"{uuid.uuid4().hex[:8]}-{ti.dag_id}-{ti.run_id}")
        _save(backend, path, current)  # Before the job: if the reply to submit is lost, the retry has the same key.
    try:
        job = backend.start(replace(spec, run=current.key))
    except OntosDqError as error:
        if isinstance(error, InputError) or is_last_try(context):
            _cancel(backend, current)
        raise
    with keeping_the_job(job):
        _save(backend, path, replace(current, job=job))
    return job


def _load(backend: Backend, path: str) -> _Round | None:
    try:
        return load_document(_Round, backend.store.read(path), FORMAT)
    except (NotStored, FormatError):
        return None


def _save(backend: Backend, path: str, current: _Round) -> None:
    backend.store.write(path, json.dumps({"format": FORMAT, **encode(current)}).encode())


def _cancel(backend: Backend, over: _Round | None) -> None:
    """Cancel the job of a round that is over, in case it is still running."""
    if over and over.job:
        try:
            backend.cancel(over.job)
        except OntosDqError as error:
            log.warning("The job of run %s cannot be cancelled. Its own timeout will end it. %s", over.job.run, error)
