"""The trigger that waits for a job without holding a worker."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from ..tasks.job import Job
from ..tasks.xcom import RunXCom, state_through

T = TypeVar("T")

_LEAST_WAIT = 10
"""Seconds before the trigger may fire, unless ``poll_interval`` is shorter.

Airflow's scheduler can take the end of the process that deferred a task for the end of the resumed one, and fail the
task (apache/airflow 66374, 67287 and 72716). The wait makes that rare, but only a retry recovers from it.
"""


async def _in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Run blocking code in a thread from which it may read Airflow's connections.

    `asyncio.to_thread` would not do. On Airflow 3.0 to 3.2.1 the request for a connection would then run on a second
    event loop, and its unread answer would crash the triggerer, with every other trigger in it.
    """
    return await sync_to_async(function, thread_sensitive=False)(*arguments)


class DqxRunTrigger(BaseTrigger):
    """Fires when the job has ended. Nothing is cancelled when the triggerer stops: another one takes over.

    :param run: The XCom of the task that started the job.
    :param poll_interval: The longest pause between two polls, in seconds.
    :param deadline: When to give up and cancel the job, in seconds since the epoch.
    """

    def __init__(self, run: dict[str, Any], poll_interval: float, deadline: float | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.xcom = run
        self.poll_interval = poll_interval
        self.deadline = deadline

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"run": self.xcom, "poll_interval": self.poll_interval, "deadline": self.deadline}
        return "airflow_provider_ontos_dq.triggers.DqxRunTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        earliest = time.monotonic() + min(self.poll_interval, _LEAST_WAIT)
        job = await _in_thread(self._job)
        pause, timed_out = min(0.25, self.poll_interval), False
        while not (state := await _in_thread(job.poll)).done:
            if timed_out := self.deadline is not None and time.time() >= self.deadline:
                state = await _in_thread(job.abandon, "The task timed out while it waited for the job.")
                break
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, self.poll_interval)
        await asyncio.sleep(max(0, earliest - time.monotonic()))
        payload = {"run": self.xcom, "state": state.to_json(), "timed_out": timed_out}
        yield TriggerEvent(payload)  # type: ignore[no-untyped-call]

    async def on_kill(self) -> None:
        """Cancel the job, unless its task is still waiting.

        Airflow 3.3 calls this when a user fails or clears the task, but also when it has moved the trigger to another
        triggerer.
        """
        if await _in_thread(self._is_still_deferred):
            self.log.info("The task still waits, with another trigger or triggerer. The job is left running.")
        else:
            await _in_thread(lambda: self._job().abandon("The task was stopped."))

    def _is_still_deferred(self) -> bool:
        """Return True if the task is deferred. If it was cleared meanwhile, its new try has cancelled this job."""
        try:
            from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

            return state_through(RuntimeTaskInstance, RunXCom.read(self.xcom, "run").origin) == "deferred"
        except Exception as error:
            self.log.warning("The task's state cannot be read, so it counts as stopped: %s", error)
            return False

    def _job(self) -> Job:
        return Job(RunXCom.read(self.xcom, "run"))
