"""A started job, as the run operator, the sensor and the trigger follow it. Every wait ends in `Job.finish`."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..backends.base import Backend, JobHandle, JobState
from ..backends.engines import engine_from_json
from ..compat import AirflowException
from ..errors import InputError
from ..hooks.databricks import get_backend
from .instances import this_task
from .xcom import RunXCom

if TYPE_CHECKING:
    from ..compat import Context

log = logging.getLogger(__name__)


class Job:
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
        from ..reporting.text import render_report

        report = self.backend.collect(self.handle, state)
        xcom = replace(self.xcom, origin=this_task(context)).with_report(self.backend.store, report)
        if not report.error:
            log.info("%s", render_report(report))
            return xcom.to_xcom()
        if state.trace:
            log.error("The job's output ends:\n%s", state.trace)
        xcom.push(context)
        page = f"\nSee {self.handle.url}" if self.handle.url else ""
        raise failure(
            f"The job broke: {report.error}{page}\n"
            f"To start a new one, clear {xcom.started_by} with its downstream tasks."
        )
