"""Runs the doctor's job, compares its answers with the known ones, and removes what it made."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from ..backends.base import Backend, JobHandle, JobState, Phase
from ..backends.engines import Databricks, Engine
from ..errors import InputError, NotStored, OntosDqError, ServiceError
from ..model.codec import FormatError, load_document
from ..runner.jobs.self_test_documents import FORMAT, Answer, Answers, SelfTest
from ..store.layout import answers_path
from ..workspace import Refused, Workspace
from .findings import Finding, Outcome
from .scenarios import Places, Trial, trials
from .services import Grants, compute_remedy, describe_compute

log = logging.getLogger(__name__)

_POLL_INTERVAL = 5
_CANCEL_PATIENCE = 60
_WRONG_ANSWER = "Do not gate on this compute yet. Try another runtime or environment, and report this output as a bug."


@dataclass(kw_only=True)
class SelfTestJob:
    """One job with all the scenarios. It works in the store's folder of ``run``, which the caller removes."""

    engine: Engine
    backend: Backend
    workspace: Workspace | None
    run: str
    places: Places
    readable_tables: Sequence[str]
    grants: Grants
    """For the principal that the job runs as."""

    def findings(self) -> list[Finding]:
        chosen = trials(self.places)
        test = SelfTest(
            self.backend.engine_kind, tuple(trial.scenario for trial in chosen), tuple(self.readable_tables)
        )
        log.info("Running a small job on %s.", self._compute)
        try:
            handle = self.backend.start_self_test(self.run, test)
        except (InputError, ServiceError) as error:
            return [Finding("job", Outcome.FAILED, f"It cannot start on {self._compute}. {error}", self._remedy())]
        made = [table for scenario in test.scenarios for table in scenario.catalog_tables]
        try:
            answers = self._answers(handle, self.backend.wait(handle, _POLL_INTERVAL))
        except BaseException:
            self._stop(handle)
            for finding in self._drop(made):
                log.warning("%s", finding)
            raise
        if isinstance(answers, Finding):
            self._stop(handle)
            return [answers, *self._drop(made)]
        versions = ", ".join(f"{name} {version}" for name, version in answers.versions.items())
        return [
            Finding("job", Outcome.OK, f"It ran on {self._compute}, with {versions}."),
            *(each for trial in chosen for each in self._compare(trial, answers.scenarios[trial.scenario.name])),
            *(self._readable(table, answers.read_errors[table]) for table in self.readable_tables),
            *self._drop(list(answers.drop_errors)),
        ]

    @property
    def _compute(self) -> str:
        return describe_compute(self.engine) if isinstance(self.engine, Databricks) else "the local engine"

    def _remedy(self, code: str = "") -> str:
        return compute_remedy(self.engine, code) if isinstance(self.engine, Databricks) else ""

    def _answers(self, handle: JobHandle, state: JobState) -> Answers | Finding:
        if state.phase is not Phase.SUCCEEDED:
            page = f" See {handle.url}" if handle.url else ""
            return Finding("job", Outcome.FAILED, f"{state.error}{page}", self._remedy(state.code))
        try:
            return load_document(Answers, self.backend.store.read(answers_path(self.run)), FORMAT)
        except (NotStored, FormatError) as error:
            message = f"It succeeded, but its answers cannot be read from the store: {error}"
            return Finding("job", Outcome.FAILED, message, self._grants_on_the_store())

    def _compare(self, trial: Trial, answer: Answer) -> Iterator[Finding]:
        name = trial.scenario.name
        if answer.unsupported:
            yield Finding(name, Outcome.SKIPPED, f"This engine has no {name}. Its error was: {answer.unsupported}")
        elif answer.setup_error:
            schema = self.places.scratch_schema if trial.scenario.catalog_tables else None
            remedy = self.grants.on_schema(schema) if schema else self._grants_on_the_store()
            yield Finding(name, Outcome.FAILED, f"The job cannot make its table. {answer.setup_error}", remedy)
        elif wrong := [(case, found) for case in trial.cases if (found := case.observe(answer)) != case.expected]:
            for case, found in wrong:
                message = f"{case.name}. Expected {case.expected}; got {found}."
                yield Finding(name, Outcome.FAILED, message, _WRONG_ANSWER if case is wrong[-1][0] else "")
        else:
            yield Finding(name, Outcome.OK, f"Right answers: {len(trial.cases)} of {len(trial.cases)}.")

    def _grants_on_the_store(self) -> str:
        return self.grants.on_volume(self.backend.store.root) if isinstance(self.engine, Databricks) else ""

    def _readable(self, table: str, error: str) -> Finding:
        if error:
            return Finding(
                "table", Outcome.FAILED, f"The job cannot read {table}. {error}", self.grants.on_table(table)
            )
        return Finding("table", Outcome.OK, f"The job can read {table}.")

    def _stop(self, handle: JobHandle) -> None:
        """Cancel the job if it still runs, and wait for its end, so that it writes nothing after the cleaning up."""
        deadline = time.monotonic() + _CANCEL_PATIENCE
        with suppress(OntosDqError):
            self.backend.cancel(handle)
            while not self.backend.poll(handle).done and time.monotonic() < deadline:
                time.sleep(0.5)

    def _drop(self, tables: Sequence[str]) -> list[Finding]:
        """Drop tables that the job may have left, through Unity Catalog's API. Returns the failures."""
        left = []
        for table in tables:
            try:
                if self.workspace:
                    self.workspace.call("DELETE", f"2.1/unity-catalog/tables/{quote(table)}", attempts=3)
            except ServiceError as error:
                if not (isinstance(error, Refused) and error.missing):
                    message = f"The table {table} may be left. {error}"
                    left.append(Finding("cleaning up", Outcome.FAILED, message, f"DROP TABLE IF EXISTS {table};"))
        return left
