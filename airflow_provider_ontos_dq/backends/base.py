"""The interface of a backend. It starts one job for each run key, and accepts only that job's own report.

::

    handle = backend.start(RunSpec(run=key, plan=plan.id, engine_kind=backend.engine_kind, partitions=...))
    state = backend.wait(handle)       # or poll until ``state.done``, from any process
    report = backend.collect(handle, state)
"""

from __future__ import annotations

import json
import logging
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, ClassVar

from ..errors import InputError, NotStored, OntosDqError, ServiceError
from ..history.index import History
from ..http import is_transient
from ..model.codec import FormatError, StrEnum, as_document, decode, digest, dump_document, encode, load_document
from ..model.periods import Grain, from_runs, in_runs
from ..model.plan import Plan
from ..model.report import Report
from ..model.spec import EngineKind, RunSpec
from ..runner.jobs.self_test_documents import SelfTest
from ..store.base import Store
from ..store.layout import CANCELLED, job_path, plan_path_from_run, run_file, run_folder, self_test_path, spec_path
from .acceptance import accepted_report, broken_report

log = logging.getLogger(__name__)

FORMAT = 1


class Phase(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    UNKNOWN = "unknown"
    """The service did not answer, or named a state that this release does not know. Poll again."""
    SUCCEEDED = "succeeded"
    """The job ran to its end. Its report says whether the data is good."""
    BROKEN = "broken"


@dataclass(frozen=True)
class JobHandle:
    """Identifies a job. With the engine and the store, it lets another process follow the job."""

    run: str
    """The job's folder under ``runs/`` in the store."""
    id: str
    """The Databricks run id, or the host of a local process."""
    plan: str
    partitions: tuple[str, ...]
    deadline: float
    """Seconds since the epoch. `Backend.poll` cancels a job that has not ended by then."""
    url: str | None = None
    """The run's page, if it has one."""

    def to_json(self) -> dict[str, Any]:
        """Return the handle as JSON values, with consecutive partitions written as their first and their number.

        Written out, ten years of days would not fit in a trigger's row in MySQL.
        """
        data = as_document(self, FORMAT)
        if 2 * len(runs := in_runs(self.partitions)) <= len(self.partitions) and runs:
            data["partitions"] = {"runs": [list(run) for run in runs]}
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> JobHandle:
        if isinstance(short := data.get("partitions"), Mapping):
            runs = short.get("runs") or [(short["first"], short["days"])]  # Version 0.1 wrote one run, of days.
            data = {**data, "partitions": from_runs(runs)}
        return load_document(cls, json.dumps(data), FORMAT)


@dataclass(frozen=True, kw_only=True)
class JobState:
    phase: Phase = field(kw_only=False)
    detail: str = ""
    """The state in the service's words, for logs."""
    error: str = ""
    """The job's own error, when it is broken."""
    trace: str = ""
    """The end of a broken job's traceback or log. For the task's log; it is not put in the report."""
    url: str | None = None
    started: float | None = None
    """Seconds since the epoch."""
    code: str = ""
    """Databricks' code for why a broken job ended, such as ``LIBRARY_INSTALLATION_ERROR``."""

    @property
    def done(self) -> bool:
        return self.phase in (Phase.SUCCEEDED, Phase.BROKEN)

    def to_json(self) -> dict[str, Any]:
        return dict(encode(self))

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> JobState:
        return decode(cls, data)


def identity_of(spec: RunSpec) -> Any:
    """Return what two tries of a task must have in common to share a job.

    Version 0.1 did not write the grain of a day, and a retry after an upgrade rejoins its job too.
    """
    is_daily = spec.partitioning.size is Grain.DAY
    return encode(replace(spec, partitioning=replace(spec.partitioning, grain=None)) if is_daily else spec)


def seconds(name: str, value: float | timedelta, *, least: float = 1) -> float:
    """Return an engine's duration in seconds. Raises `InputError` if it is not a number or is out of range."""
    amount = value.total_seconds() if isinstance(value, timedelta) else value
    if not isinstance(amount, int | float) or not least <= amount <= timedelta(days=365).total_seconds():
        raise InputError(f"The engine's {name} is {value!r}. Give a number of seconds, from {least} up to a year.")
    return amount


class Backend(ABC):
    """Starts, polls and cancels jobs on one engine. Every call blocks on I/O, so a trigger runs them in a thread."""

    engine_kind: ClassVar[EngineKind]

    def __init__(self, store: Store, tables: Mapping[str, str]) -> None:
        self.store = store
        self.history = History(store)
        """What was read of it to start a job need not be read again to record the report."""
        self.load_plan = self.history.plan
        """A plan's id is the hash of its content, so one reading serves."""
        self._tables = tables

    def start(
        self, spec: RunSpec, inform: Callable[[RunSpec, Plan, Store], RunSpec] | None = None, *, is_new: bool = False
    ) -> JobHandle:
        """Start the job for a run key, or rejoin it. The plan must be in the store.

        ``spec.run`` is the key: any text, the same for every retry and new for every fresh check.
        The same key and specification give the job in flight, or the one that succeeded. After a job that broke,
        was cancelled or left no sound report they give a new one. One call starts at most one job.
        The backend fills in the kind of engine, the plan's path and the engine's tables. ``inform`` adds what the
        store knows from earlier runs. That may change between tries, so the key leaves it out. ``is_new`` says that the
        key has just been made, so that there is no job to look for.
        """
        plan = self.load_plan(spec.plan)  # A job without its plan would be paid for and break.
        series = self.series_of(spec)
        earlier = [] if is_new else self.jobs_in(series)
        if earlier and self._can_rejoin(earlier[-1]):
            log.info("Rejoining the job of run %s", earlier[-1].run)
            return earlier[-1]
        run = f"{series}-{len(earlier) + 1}"
        spec = replace(self._complete(spec), run=run, series=series if spec.results_table else None)
        spec = inform(spec, plan, self.store) if inform else spec
        self.store.write(spec_path(run), spec.to_json().encode())
        handle = self._launch(spec)
        for _ in range(2):  # A clear finds the job to cancel only by this record.
            try:
                self.store.write(job_path(run), dump_document(handle, FORMAT).encode())
                break
            except (OntosDqError, OSError) as error:  # To fail now would leave the job running, with nobody waiting.
                log.warning("The job of run %s has started, but the store did not record that. %s", run, error)
        return handle

    def series_of(self, spec: RunSpec) -> str:
        """Return the name that the jobs of a run key and a specification share. Each run adds its number to it."""
        readable = re.sub(r"[^a-z0-9]+", "-", spec.run.lower())[:60].strip("-") or "run"
        return f"{readable}-{digest(identity_of(self._complete(spec)))[:20]}"

    def jobs_in(self, series: str) -> list[JobHandle]:
        """Return the recorded jobs of a series, oldest first."""
        jobs: list[JobHandle] = []
        with suppress(NotStored, FormatError):
            while True:
                jobs.append(load_document(JobHandle, self.store.read(job_path(f"{series}-{len(jobs) + 1}")), FORMAT))
        return jobs

    def start_self_test(self, run: str, test: SelfTest) -> JobHandle:
        """Start the doctor's job on the engine's compute. It works in the folder of ``run``, and is polled as usual."""
        self.store.write(self_test_path(run), dump_document(test).encode())
        return self._launch_self_test(run)

    def poll(self, handle: JobHandle) -> JobState:
        """Return the job's state. Throttling and outages give `Phase.UNKNOWN`; other refusals raise `ServiceError`.

        Past the handle's deadline the job is cancelled and counts as broken, so every wait has an end.
        """
        try:
            state = self._state(handle)
        except ServiceError as error:
            if not is_transient(error):
                raise
            state = JobState(Phase.UNKNOWN, detail=str(error), url=handle.url)
        if state.done or time.time() < handle.deadline:
            return state
        return self.abandon(handle, f"The job did not end within the engine's timeout. Last state: {state.detail}")

    def wait(self, handle: JobHandle, interval: float = 10) -> JobState:
        """Poll until the job has ended: often at first, then every ``interval`` seconds."""
        pause, detail = min(0.05, interval), None
        while not (state := self.poll(handle)).done:
            if state.detail != detail:
                detail = state.detail
                log.info("Run %s: %s", handle.run, detail)
            time.sleep(pause)
            pause = min(pause * 1.3, interval)
        return state

    def cancel(self, handle: JobHandle) -> None:
        """Ask for the job to be stopped, and return at once. Harmless when it has ended."""
        self._cancel(handle)
        # A job takes a while to die, and a retry must not rejoin it meanwhile.
        self.store.write(run_file(handle.run, CANCELLED), b"")

    def abandon(self, handle: JobHandle, reason: str) -> JobState:
        """Give up waiting: cancel the job if that is possible, and return a broken state for `collect`."""
        try:
            self.cancel(handle)
        except ServiceError as error:
            reason += f" It could not be cancelled, so its own timeout will end it. {error}"
        return JobState(Phase.BROKEN, detail="abandoned", error=reason, url=handle.url)

    def collect(self, handle: JobHandle, state: JobState) -> Report:
        """Return the report of a job that has ended. ``store.load_report(report.run)`` returns it again.

        A broken job, or a report that is missing, cut off, stale, foreign or incomplete, gives a broken report with
        the reason in `Report.error`. That one is stored under a run name of its own, where the job cannot overwrite it.
        """
        plan = self.load_plan(handle.plan)
        if state.phase is Phase.SUCCEEDED:
            try:
                return accepted_report(self.store, plan, handle.run, handle.partitions, state.started)
            except (InputError, NotStored) as error:
                reason = f"The job succeeded, but its report cannot be used. {error}"
        else:
            reason = state.error or f"The job has not succeeded: it is {state.phase}."
        return broken_report(self.store, plan, handle.run, handle.partitions, state.started, reason)

    def _complete(self, spec: RunSpec) -> RunSpec:
        tables = {**self._tables, **spec.tables}
        return replace(spec, engine_kind=self.engine_kind, plan_path=plan_path_from_run(spec.plan), tables=tables)

    def _can_rejoin(self, handle: JobHandle) -> bool:
        state = self.poll(handle)
        if CANCELLED in self.store.names(run_folder(handle.run)):
            return False  # Even if it ended in time: on Airflow 2 this is all that tells some clears from a retry.
        return not self.collect(handle, state).error if state.phase is Phase.SUCCEEDED else not state.done

    @abstractmethod
    def _launch(self, spec: RunSpec) -> JobHandle:
        """Start the job of a stored specification. Called again for the same run, it starts no second one."""

    @abstractmethod
    def _launch_self_test(self, run: str) -> JobHandle: ...

    @abstractmethod
    def _state(self, handle: JobHandle) -> JobState: ...

    @abstractmethod
    def _cancel(self, handle: JobHandle) -> None: ...
