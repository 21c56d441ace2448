"""The sensor that waits for a job that another task started."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from ..compat import (
    AirflowFailException,
    AirflowSensorTimeout,
    AirflowSkipException,
    BaseSensorOperator,
    PokeReturnValue,
    conf,
)
from ..operators.waiting import WaitingOperator
from ..tasks.base import no_retry_on_bad_input
from ..tasks.xcom import RunXCom, this_task

if TYPE_CHECKING:
    from ..compat import Context, XComArg


class DqxRunSensor(WaitingOperator, BaseSensorOperator):
    """Wait for the job of a ``DqxRunOperator(wait=False)``, by poke, reschedule or deferral.

    A broken job fails the sensor with the job's own error. It is not retried, as only the run task can start a new
    job. When the sensor times out, it cancels the job.

    :param run: The output of the `DqxRunOperator`. (templated)
    :param fail_on: ``error``, ``warn`` or ``never``, as for `DqxRunOperator`.
    :param deferrable: Wait in the triggerer.
    :param poke_interval: The pause between two polls, in seconds or as a ``timedelta``.
    """

    template_fields: Sequence[str] = ("run",)

    _broken_job = AirflowFailException
    _timed_out = AirflowSensorTimeout

    def __init__(
        self,
        *,
        run: XComArg,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        poke_interval: timedelta | float = 30,
        **kwargs: Any,
    ) -> None:
        super().__init__(poke_interval=poke_interval, **kwargs)
        self.run = run
        self.deferrable = deferrable

    def execute(self, context: Context) -> Any:
        from ..tasks.job import Job

        with no_retry_on_bad_input():
            job = Job(replace(RunXCom.read(self.run, "run"), origin=this_task(context)))
        self._track_job(context, job)
        try:
            with self._cancel_job_on_abort(context, job):
                if self.deferrable and not job.poll().done:
                    self._defer(job, self.poke_interval, self.timeout)
                result = super().execute(context)
        except (AirflowSensorTimeout, AirflowSkipException):  # soft_fail turns a timeout into a skip.
            job.abandon("The sensor gave up waiting.")
            raise
        return self._gated(context, result)

    def poke(self, context: Context) -> PokeReturnValue:
        from ..tasks.job import Job

        job = self._job or Job(RunXCom.read(self.run, "run"))
        state = job.poll()
        if not state.done:
            self.log.info("Run %s: %s", job.handle.run, state.detail)
            return PokeReturnValue(False)
        return PokeReturnValue(True, job.finish(context, state, self._broken_job))
